-- For test_analyst_queries.py, over the tables of clinic_tables.sql.

-- refuse: owed less received
SELECT sum(v.owed - coalesce(r.got, 0)) FROM visits v LEFT JOIN remits r USING (ref);

-- refuse: owed less received, through a view of the join
WITH j AS (SELECT v.*, r.got FROM remits r RIGHT JOIN visits v USING (ref))
SELECT route, sum(-(coalesce(got, 0) - owed) / 100.0) FROM j GROUP BY 1;

-- refuse: owed less received, as an absolute value
SELECT sum(abs(v.owed - r.got)) FROM remits r JOIN visits v USING (ref);

-- refuse: owed less received, clamped by CASE
SELECT sum(CASE WHEN v.owed > r.got THEN v.owed - r.got ELSE 0 END)
FROM remits r JOIN visits v USING (ref);

-- refuse: the average visit, over its treatments
SELECT avg(v.owed) FROM treatments t JOIN visits v USING (ref);

-- refuse: the median visit, over its remittances
SELECT v.route, median(v.mins) FROM remits r JOIN visits v USING (ref) GROUP BY 1;

-- refuse: the average run, over its lines
SELECT avg(r.km) FROM run_lines l JOIN runs r USING (run_no);

-- refuse: minutes over treatments, with a harmless outer join
SELECT p.district, sum(v.mins) FROM visits v JOIN treatments t USING (ref)
LEFT JOIN patients p USING (mrn) GROUP BY 1;

-- refuse: two prices
SELECT sum(t.doses * b.tariff) FROM treatments t JOIN price_book b USING (cpt);

-- refuse: two prices for one treatment
SELECT sum(t.doses * b.tariff) FROM treatments t JOIN price_book b USING (cpt)
WHERE t.ref = 10 AND t.step = 1;

-- refuse: two prices for one treatment, prices first
SELECT sum(b.tariff * t.doses) FROM price_book b JOIN treatments t USING (cpt) WHERE t.ref = 10;

-- refuse: two prices, visit by visit
SELECT t.ref, sum(t.doses * b.tariff) FROM treatments t JOIN price_book b USING (cpt) GROUP BY 1;

-- refuse: two prices for a total of doses
SELECT sum(t.n * b.tariff) FROM (SELECT cpt, sum(doses) AS n FROM treatments GROUP BY 1) t
JOIN price_book b USING (cpt);

-- refuse: an excess less what is owed, clamped at zero
SELECT sum(greatest(p.excess - v.owed, 0)) FROM patients p JOIN visits v USING (mrn);

-- pass: what is owed beyond the excess, visit by visit
SELECT sum(greatest(v.owed - p.excess, 0)) FROM visits v JOIN patients p USING (mrn);

-- refuse: a window's total, kept by a finer group
SELECT sum(x) FROM (
  SELECT max(t) AS x FROM (SELECT *, sum(owed) OVER (PARTITION BY mrn) AS t FROM visits)
  GROUP BY mrn, route, badge);

-- pass: a window's total, kept by its own group
SELECT sum(x) FROM (
  SELECT max(t) AS x FROM (SELECT *, sum(owed) OVER (PARTITION BY mrn) AS t FROM visits)
  GROUP BY mrn);

-- refuse: a window's totals by diagnosis, summed
SELECT sum(x) FROM (
  SELECT DISTINCT icd, sum(owed) OVER (PARTITION BY icd) AS x FROM visits JOIN diagnoses USING (ref));

-- pass: a window's totals by diagnosis, each on its own
SELECT icd, sum(x) FROM (
  SELECT DISTINCT icd, sum(owed) OVER (PARTITION BY icd) AS x FROM visits JOIN diagnoses USING (ref))
GROUP BY 1;

-- refuse: an average whose zeros are repeated
SELECT avg(CASE WHEN t.ref % 3 = 0 AND t.ref % 2 = 0 THEN 1 ELSE 0 END)
FROM treatments t JOIN diagnoses d USING (ref);

-- refuse: the scheme with no period, joined within a subquery
SELECT c.scheme, sum(t.doses) FROM treatments t
JOIN (SELECT ref, scheme FROM visits JOIN cover USING (mrn)) c USING (ref) GROUP BY 1;

-- refuse: owed less received, where max takes a stored total once
SELECT sum(v.x - r.got) FROM remits r JOIN (
  SELECT ref + 0 AS ref, max(owed) AS x FROM visits JOIN treatments USING (ref) GROUP BY 1) v
USING (ref);

-- pass: days since the first visit, and minutes above the usual
SELECT sum(v.seen - f.day), sum(v.mins - f.usual) FROM visits v
JOIN (SELECT mrn, min(seen) AS day, avg(mins) AS usual FROM visits GROUP BY 1) f USING (mrn);

-- refuse: two weights in kilograms
SELECT sum(t.doses * b.weight) FROM treatments t JOIN price_book b USING (cpt);

-- refuse: weights that do not share anything out
SELECT sum(t.doses * d.weight) FROM treatments t JOIN diagnoses d USING (ref);

-- refuse: a copayment with no period, for one visit
SELECT sum(v.mins * c.copay) FROM visits v JOIN cover c USING (mrn) WHERE v.ref = 5;

-- refuse: the scheme with no period
SELECT c.scheme, sum(v.owed) FROM visits v JOIN cover c USING (mrn) GROUP BY 1;

-- refuse: visits by scheme with no period
SELECT c.scheme, count(*) FROM visits v JOIN cover c USING (mrn) GROUP BY 1;

-- refuse: the wing with no current flag
SELECT w.wing, sum(v.mins) FROM visits v JOIN postings w USING (badge) GROUP BY 1;

-- refuse: a patient's total, summed over visits
SELECT sum(s.x) FROM visits v
JOIN (SELECT mrn, sum(owed) AS x FROM visits GROUP BY 1) s USING (mrn);

-- refuse: a scalar subquery's total, summed over visits
SELECT sum((SELECT sum(owed) FROM visits w WHERE w.mrn = v.mrn)) FROM visits v;

-- refuse: a running total, summed
SELECT sum(x) FROM (SELECT sum(owed) OVER (ORDER BY ref) AS x FROM visits);

-- refuse: a window's count, summed
SELECT route, sum(n) FROM (SELECT route, count(*) OVER (PARTITION BY mrn) AS n FROM visits)
GROUP BY 1;

-- refuse: grouping sets, summed
SELECT sum(x) FROM (
  SELECT route, badge, sum(mins) AS x FROM visits GROUP BY GROUPING SETS ((route), (badge)));

-- refuse: a total row in a union, summed
SELECT sum(x) FROM (
  SELECT route, sum(owed) AS x FROM visits GROUP BY 1
  UNION ALL SELECT 'all', sum(owed) FROM visits);

-- refuse: a share of a total that includes its subtotals
SELECT route, x / sum(x) OVER () FROM (
  SELECT route, sum(owed) AS x FROM visits GROUP BY ROLLUP (route));

-- refuse: totals by diagnosis, summed
SELECT sum(x) FROM (
  SELECT icd, sum(owed) AS x FROM visits JOIN diagnoses USING (ref) GROUP BY 1);

-- refuse: segments that overlap
WITH a AS (FROM visits WHERE mins > 30), b AS (FROM visits WHERE route = 'booked')
SELECT avg(owed) FROM (FROM a UNION ALL BY NAME FROM b);

-- refuse: three extracts, of which the first and the last overlap
SELECT sum(owed) FROM (
  SELECT owed FROM visits WHERE ref <= 60 UNION ALL SELECT got FROM remits
  UNION ALL SELECT owed::DOUBLE FROM visits WHERE ref >= 60);

-- refuse: a chasm, counted
SELECT count(*) FROM treatments t JOIN remits r USING (ref);

-- refuse: a join on a condition with OR
SELECT sum(v.owed) FROM visits v JOIN staff s ON s.badge = v.badge OR s.reports_to = v.badge;

-- refuse: a goal over visits
SELECT g.district, sum(g.goal), sum(v.owed) FROM visits v JOIN patients p USING (mrn)
JOIN plan g ON g.district = p.district AND g.m = date_trunc('month', v.seen) GROUP BY 1;

-- refuse: an unpivot that repeats a third column
SELECT sum(excess) FROM (
  UNPIVOT (SELECT mrn, excess, years, mrn * 2 AS twice FROM patients) ON years, twice);

-- refuse: a pivot that finds its own values
PIVOT (SELECT v.route, v.owed, t.doses > 0 AS given FROM visits v JOIN treatments t USING (ref))
ON route USING sum(owed) GROUP BY given;

-- refuse: every numeric column
SELECT sum(COLUMNS('mins|doses')) FROM visits JOIN treatments USING (ref);

-- refuse: a method call
SELECT v.owed.sum().round(1) FROM visits v JOIN treatments t USING (ref);

-- refuse: a field of a whole row
SELECT sum(x.v.owed) FROM (SELECT v, t FROM visits v JOIN treatments t USING (ref)) x;

-- refuse: a list that is spread again
SELECT sum(owed) FROM (
  SELECT ref, any_value(owed) AS owed, list(cpt) AS codes FROM visits JOIN treatments USING (ref)
  GROUP BY 1), unnest(codes);

-- refuse: a value kept by DISTINCT beside a finer column
SELECT sum(owed) FROM (SELECT DISTINCT ref, owed, cpt FROM visits JOIN treatments USING (ref));

-- refuse: visits under every superior
WITH RECURSIVE up AS (
  SELECT badge, badge AS chief FROM staff
  UNION ALL SELECT up.badge, s.reports_to FROM up JOIN staff s ON s.badge = up.chief
  WHERE s.reports_to IS NOT NULL)
SELECT sum(v.owed) FROM visits v JOIN up USING (badge);

-- refuse: an inflated total in a filter
SELECT count(*) FROM patients WHERE mrn IN (
  SELECT mrn FROM visits JOIN remits USING (ref) GROUP BY 1 HAVING sum(owed) > 900);

-- warn: repeats in a table that is read alone
SELECT sum(ml) FROM samples;

-- warn: repeats in the fact table
SELECT v.route, count(*), avg(s.ml) FROM samples s JOIN visits v USING (ref) GROUP BY 1;

-- pass: rows that miss the repeats
SELECT sum(ml) FROM samples WHERE sample_id > 20;

-- pass: looking for the repeats
SELECT sample_id, count(*) FROM samples GROUP BY 1 HAVING count(*) > 1;

-- pass: doses at the tariff
SELECT f.family, sum(t.doses * f.tariff), sum(t.doses * f.weight)
FROM formulary f JOIN treatments t USING (cpt) GROUP BY 1;

-- pass: doses at the one price that they meet
SELECT sum(t.doses * b.tariff) FROM treatments t JOIN price_book b USING (cpt) WHERE cpt <> 'T3';

-- pass: doses at the price that a filter chooses
SELECT sum(t.doses * b.tariff) FROM treatments t JOIN price_book b USING (cpt) WHERE b.tariff < 90;

-- pass: minutes at the copayment of the day
SELECT sum(v.mins * c.copay), avg(c.copay) FROM visits v JOIN cover c
  ON c.mrn = v.mrn AND v.seen >= c.since AND (v.seen < c.until OR c.until IS NULL);

-- pass: the scheme of the day
SELECT c.scheme, sum(v.owed) FROM visits v ASOF JOIN cover c ON c.mrn = v.mrn AND v.seen >= c.since
GROUP BY 1;

-- pass: today's copayment
SELECT c.scheme, sum(v.mins * c.copay), avg(c.copay) FROM visits v JOIN cover c USING (mrn)
WHERE c.until IS NULL GROUP BY 1;

-- pass: the current wing
SELECT w.wing, sum(v.mins), count(w.badge) FROM visits v
LEFT JOIN postings w ON w.badge = v.badge AND w.is_current GROUP BY 1;

-- pass: the latest scheme by a window
SELECT c.scheme, sum(v.owed), avg(c.copay) FROM visits v JOIN (
  FROM cover QUALIFY row_number() OVER (PARTITION BY mrn ORDER BY since DESC) = 1) c USING (mrn)
GROUP BY 1;

-- pass: the latest scheme by a subquery
SELECT sum(v.owed), avg(c.copay) FROM visits v JOIN cover c USING (mrn)
WHERE c.since = (SELECT max(since) FROM cover d WHERE d.mrn = c.mrn);

-- pass: the average tariff of what was given
SELECT v.route, avg(f.tariff), string_agg(f.label, ',' ORDER BY f.label)
FROM visits v JOIN treatments t USING (ref) JOIN formulary f USING (cpt) GROUP BY 1;

-- pass: a match rate, and the age at a visit
SELECT count(p.mrn) / count(*), avg(p.years), avg(v.seen - p.enrolled)
FROM visits v LEFT JOIN patients p USING (mrn);

-- pass: a match rate of treatments
SELECT count(v.ref) / count(*) FROM treatments t LEFT JOIN visits v USING (ref);

-- pass: minutes for each dose
SELECT avg(v.mins / t.doses), corr(v.mins, t.doses) FROM treatments t JOIN visits v USING (ref);

-- pass: doses shared out among diagnoses
SELECT sum(t.doses * d.part) FROM treatments t JOIN diagnoses d USING (ref);

-- pass: what is owed, shared out among diagnoses
SELECT d.icd, sum(v.owed * d.part) FROM visits v JOIN diagnoses d USING (ref) GROUP BY ROLLUP (1);

-- pass: doses shared out by weights that are scaled to one
SELECT sum(t.doses * d.w) FROM treatments t
JOIN (SELECT ref, weight / sum(weight) OVER (PARTITION BY ref) AS w FROM diagnoses) d USING (ref);

-- pass: totals by diagnosis
SELECT d.icd, sum(v.owed), avg(v.mins), count(*) FROM visits v JOIN diagnoses d USING (ref)
GROUP BY 1;

-- pass: doses by diagnosis
SELECT d.icd, sum(t.doses * f.tariff), count(*) FROM treatments t JOIN formulary f USING (cpt)
JOIN diagnoses d USING (ref) GROUP BY 1;

-- pass: beds in use each night
SELECT d, count(s.stay_no), sum(s.nightly), avg(p.years) FROM days
LEFT JOIN stays s ON d >= s.admitted AND d < coalesce(s.released, DATE '2025-01-01')
LEFT JOIN patients p USING (mrn) GROUP BY 1;

-- pass: a rolling four weeks
SELECT a.d, sum(b.x), avg(b.x) FROM days a
JOIN (SELECT seen, sum(owed) AS x FROM visits GROUP BY 1) b ON b.seen > a.d - 28 AND b.seen <= a.d
GROUP BY 1;

-- pass: this month against the last
WITH x AS (SELECT date_trunc('month', seen) AS m, sum(owed) AS o FROM visits GROUP BY 1)
SELECT sum(a.o - b.o) FROM x a JOIN x b ON b.m + INTERVAL 1 MONTH = a.m;

-- pass: one diagnosis, chosen outside
SELECT sum("q"."owed") FROM (SELECT * FROM visits JOIN diagnoses USING (ref)) "q"
WHERE ("q"."icd" = 'D3');

-- pass: one diagnosis's total, chosen two levels outside
SELECT sum(x) FROM (FROM (
  SELECT icd, route, sum(owed) AS x FROM visits JOIN diagnoses USING (ref) GROUP BY ALL))
WHERE icd IN ('D3');

-- pass: the detail rows of a rollup
SELECT sum(x) FROM (SELECT route, sum(owed) AS x FROM visits GROUP BY ROLLUP (route))
WHERE route IS NOT NULL;

-- pass: a probe with false
SELECT * FROM (SELECT sum(owed) FROM visits JOIN remits USING (ref)) t WHERE false;

-- pass: one row for each window's total
SELECT sum(x) FROM (SELECT DISTINCT mrn, sum(owed) OVER (PARTITION BY mrn) AS x FROM visits);

-- pass: a window's total on its first row
SELECT sum(x) FROM (
  SELECT sum(owed) OVER (PARTITION BY mrn) AS x, row_number() OVER (PARTITION BY mrn ORDER BY ref) n
  FROM visits) WHERE n = 1;

-- pass: shares of a window's total
SELECT route, sum(owed / x) FROM (SELECT *, sum(owed) OVER () AS x FROM visits) GROUP BY 1;

-- pass: what is owed, spread evenly over treatments
SELECT sum(x) FROM (
  SELECT v.owed / count(*) OVER (PARTITION BY ref) AS x FROM visits v JOIN treatments USING (ref));

-- pass: a lateral total
SELECT sum(v.owed - coalesce(r.x, 0)) FROM visits v,
LATERAL (SELECT sum(got) AS x FROM remits WHERE ref = v.ref) r;

-- pass: a symmetric aggregate by hash
SELECT sum(DISTINCT md5_number(v.ref::VARCHAR)::DOUBLE * 0 + v.ref * 1000 + v.mins)
  - sum(DISTINCT v.ref * 1000), sum(t.doses) FROM visits v JOIN treatments t USING (ref);

-- pass: extracts that do not overlap
SELECT sum(owed), count(*) FROM (
  FROM visits WHERE seen < '2024-03-01' UNION ALL FROM visits WHERE seen >= '2024-03-01');

-- pass: extracts that overlap, without their repeats
SELECT sum(owed) FROM (FROM visits WHERE mins > 30 UNION FROM visits WHERE route = 'booked');

-- pass: the rows of an unpivot that also keeps one of its columns
SELECT count(*) FROM (UNPIVOT (SELECT mins AS kept, mins, owed FROM visits) ON mins, owed);

-- pass: an unpivot
SELECT name, sum(value), avg(value) FROM (UNPIVOT visits ON mins, owed) GROUP BY 1;

-- pass: a pivot that finds its own values
PIVOT (SELECT p.district, v.route, v.owed FROM visits v JOIN patients p USING (mrn))
ON route USING sum(owed) GROUP BY district;

-- pass: a pivot of a WITH clause, on two columns, in a subquery
WITH j AS (SELECT p.district, v.route, v.badge % 2 AS odd, v.mins FROM visits v JOIN patients p USING (mrn))
SELECT sum(booked_1_x) FROM (PIVOT j ON route, odd USING sum(mins) AS x, count(*) AS n);

-- pass: visits under each superior
WITH RECURSIVE up AS (
  SELECT badge, badge AS chief FROM staff
  UNION ALL SELECT up.badge, s.reports_to FROM up JOIN staff s ON s.badge = up.chief
  WHERE s.reports_to IS NOT NULL)
SELECT chief, sum(v.owed) FROM visits v JOIN up USING (badge) GROUP BY 1;

-- pass: a stated grain for nights
SELECT m, sum(s.nightly /* grain: s, days */) FROM days
JOIN stays s ON d >= s.admitted AND d < s.released GROUP BY 1;
