-- The tables of clinic_queries.sql. Their columns' names do not say what adds up.

CREATE TEMP TABLE numbers AS SELECT range::INTEGER AS i FROM range(1, 401);

CREATE TABLE patients AS
SELECT i AS mrn, 'Patient ' || i AS called, ['N', 'S', 'W'][i % 3 + 1] AS district,
  18 + i % 60 AS years, 100 * (1 + i % 5) AS excess, DATE '2023-06-01' + i * 3 AS enrolled
FROM numbers WHERE i <= 50;

CREATE TABLE cover AS
SELECT i AS mrn, ['basic', 'plus'][v + 1] AS scheme, 10 + 5 * v + i % 3 AS copay,
  [DATE '2020-01-01', DATE '2024-03-01'][v + 1] AS since,
  [DATE '2024-03-01', NULL][v + 1] AS until
FROM numbers, (VALUES (0), (1)) t(v) WHERE i <= 50;

CREATE TABLE postings AS
SELECT i AS badge, ['east', 'west'][(i + v) % 2 + 1] AS wing, v = 1 AS is_current
FROM numbers, (VALUES (0), (1)) t(v) WHERE i <= 10;

CREATE TABLE staff AS
SELECT i AS badge, 'Doctor ' || i AS called, nullif(i // 2, 0) AS reports_to,
  'unit ' || i % 3 AS ward, 5000 + 100 * i AS stipend
FROM numbers WHERE i <= 10;

CREATE TABLE visits AS
SELECT i AS ref, nullif(i * 7 % 46, 0) AS mrn, i % 10 + 1 AS badge,
  DATE '2024-01-01' + i * 11 % 170 AS seen, ['walk-in', 'booked'][i % 2 + 1] AS route,
  10 + i % 50 AS mins, (40 + i * 13 % 300)::DECIMAL(9, 2) AS owed
FROM numbers WHERE i <= 180;

CREATE TABLE treatments AS
SELECT i AS ref, n AS step, 'T' || (i + n * 5) % 12 AS cpt, 1 + (i + n) % 3 AS doses
FROM numbers, (VALUES (1), (2), (3)) t(n) WHERE i <= 180 AND n <= 1 + i % 3;

CREATE TABLE formulary AS
SELECT 'T' || i - 1 AS cpt, 'Drug ' || i AS label, 'class ' || i % 4 AS family,
  (3 + 2 * i)::DECIMAL(9, 2) AS tariff, 0.25 * i AS weight
FROM numbers WHERE i <= 12;

-- T3 is there twice.
CREATE TABLE price_book AS
SELECT cpt, tariff, weight FROM formulary UNION ALL SELECT 'T3', 99, 2.5;

CREATE TABLE diagnoses AS
SELECT i AS ref, 'D' || (i + n) % 7 AS icd, (1 / (1 + i % 2))::DECIMAL(4, 2) AS part,
  1 AS weight
FROM numbers, (VALUES (1), (2)) t(n) WHERE i <= 180 AND n <= 1 + i % 2;

CREATE TABLE remits AS
SELECT i AS slip, i * 2 // 3 + 1 AS ref, ['state', 'self'][i % 2 + 1] AS payer,
  (10 + i % 40)::DECIMAL(9, 2) AS got
FROM numbers WHERE i <= 240;

CREATE TABLE runs AS
SELECT i AS run_no, ['van', 'bike'][i % 2 + 1] AS mode, 5 + i % 30 AS km FROM numbers WHERE i <= 40;

CREATE TABLE run_lines AS
SELECT i AS run_no, n AS line_no, 'T' || (i + n) % 12 AS cpt, n + i % 4 AS boxes
FROM numbers, (VALUES (1), (2), (3)) t(n) WHERE i <= 40 AND n <= 1 + i % 3;

CREATE TABLE stays AS
SELECT i AS stay_no, i % 30 + 1 AS mrn, 80 + 10 * (i % 4) AS nightly,
  DATE '2024-01-01' + i * 2 AS admitted, if(i % 9 = 0, NULL, admitted + 3 + i % 11) AS released
FROM numbers WHERE i <= 60;

CREATE TABLE days AS
SELECT DATE '2023-12-31' + i AS d, date_trunc('month', d)::DATE AS m FROM numbers WHERE i <= 182;

CREATE TABLE plan AS
SELECT district, make_date(2024, i, 1) AS m, 900 + 40 * i AS goal
FROM numbers, unnest(['N', 'S', 'W']) t(district) WHERE i <= 6;

-- Sample 7 was loaded twice, and sample 9 again with another reading.
CREATE TABLE samples AS
SELECT i AS sample_id, i % 180 + 1 AS ref, i % 17 + 1 AS ml FROM numbers
UNION ALL VALUES (7, 8, 8), (9, 10, 3);
