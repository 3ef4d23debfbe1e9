-- For test_guard_corpus.py, which has the tables. Each query follows its verdict and a title.

-- refused: two terms of different grains
SELECT sum(o.total - coalesce(r.amount, 0)) FROM orders o LEFT JOIN refunds r USING (order_id);

-- refused: two terms, computed in a subquery
SELECT sum(net) FROM (SELECT round(o.total - coalesce(r.amount, 0), 2) AS net
  FROM orders o LEFT JOIN refunds r USING (order_id));

-- refused: two terms under a factor
SELECT sum(1.2 * (l.qty * l.price + o.shipping)) FROM lines l JOIN orders o USING (order_id);

-- refused: the first of two alternatives
SELECT sum(coalesce(r.amount, o.total)) FROM orders o JOIN lines l USING (order_id)
LEFT JOIN refunds r ON r.order_id = o.order_id AND r.refund_id = 99;

-- silent: a margin, whose terms are all per line
SELECT sum(l.qty * (l.price - p.cost)) FROM lines l JOIN products p USING (product_id);

-- silent: a fee on the first line only
SELECT sum(l.qty * l.price + if(l.line_no = 1, o.shipping, 0)) FROM orders o JOIN lines l USING (order_id);

-- silent: a fee on the first row of each order
SELECT sum(shipping * (n = 1)::INT) FROM (SELECT o.shipping,
  row_number() OVER (PARTITION BY order_id) AS n FROM orders o JOIN lines USING (order_id));

-- silent: a total divided by its number of copies
SELECT sum(total / n) FROM (SELECT o.total, count(*) OVER (PARTITION BY order_id) AS n
  FROM orders o JOIN lines USING (order_id));

-- refused: a total divided by the wrong count
SELECT sum(o.total / c.n) FROM orders o JOIN lines USING (order_id) JOIN tags USING (order_id)
JOIN (SELECT order_id, count(*) AS n FROM lines GROUP BY 1) c USING (order_id);

-- silent: only values of 0 are repeated
SELECT sum(o.shipping) FROM orders o JOIN lines USING (order_id) WHERE order_id > 1;

-- silent: days between two grains
SELECT sum(r.refunded - o.ordered), avg(r.refunded - o.ordered) FROM orders o JOIN refunds r USING (order_id);

-- silent: deviations from a mean
SELECT sum(power(total - m, 2)), sum(total - m) FROM orders, (SELECT avg(total) AS m FROM orders);

-- refused: a flag of a staging model, after a join
WITH stg AS (SELECT order_id, CASE WHEN status = 'paid' THEN 1 ELSE 0 END AS is_paid FROM orders)
SELECT sum(is_paid) FROM stg JOIN lines USING (order_id);

-- refused: a group's total on each of its rows
SELECT sum(spent) FROM orders JOIN (SELECT customer_id, sum(total) AS spent FROM orders GROUP BY 1) USING (customer_id);

-- refused: a window's total, with no join
SELECT sum(spent) FROM (SELECT sum(total) OVER (PARTITION BY customer_id) AS spent FROM orders);

-- refused: the grand total on every row
SELECT sum(spent) FROM (SELECT sum(total) OVER () AS spent FROM orders);

-- refused: running totals
SELECT sum(so_far) FROM (SELECT sum(total) OVER (ORDER BY ordered) AS so_far FROM orders);

-- silent: a window's total, once for each partition
SELECT sum(spent) FROM (SELECT DISTINCT customer_id, sum(total) OVER (PARTITION BY customer_id) AS spent FROM orders);

-- silent: a window's total, from the first row of each partition
SELECT sum(spent) FROM (SELECT sum(total) OVER (PARTITION BY customer_id) AS spent FROM orders
  QUALIFY row_number() OVER (PARTITION BY customer_id ORDER BY ordered) = 1);

-- silent: a window's total, averaged within its partition
SELECT customer_id, avg(spent) FROM (SELECT *, sum(total) OVER (PARTITION BY customer_id) AS spent FROM orders) GROUP BY 1;

-- silent: the average of rolling sums
SELECT avg(recent) FROM (SELECT sum(total) OVER (ORDER BY ordered ROWS 1 PRECEDING) AS recent FROM orders);

-- refused: a correlated total on each row
SELECT sum((SELECT sum(total) FROM orders x WHERE x.customer_id = o.customer_id)) FROM orders o;

-- silent: a correlated total for each parent
SELECT sum((SELECT sum(amount) FROM refunds r WHERE r.order_id = o.order_id)) FROM orders o;

-- refused: a lateral total on each row
SELECT sum(spent) FROM orders o, LATERAL (SELECT sum(total) AS spent FROM orders x WHERE x.customer_id = o.customer_id);

-- refused: subtotal rows
SELECT sum(t) FROM (SELECT status, sum(total) AS t FROM orders GROUP BY ROLLUP (status));

-- refused: subtotal rows of counts
SELECT sum(n) FROM (SELECT count(*) AS n FROM orders GROUP BY GROUPING SETS (status, customer_id));

-- refused: subtotal rows of distinct counts
SELECT sum(n) FROM (SELECT count(DISTINCT order_id) AS n FROM orders GROUP BY ROLLUP (status));

-- silent: one level of a rollup
SELECT sum(t) FROM (SELECT grouping(status) AS g, sum(total) AS t FROM orders GROUP BY ROLLUP (status)) WHERE g = 0;

-- silent: a rollup, summed level by level
SELECT g, sum(t) FROM (SELECT grouping(status) AS g, sum(total) AS t FROM orders GROUP BY ROLLUP (status)) GROUP BY g;

-- refused: a share of a total that has subtotals in it
SELECT status, sum(total) / sum(sum(total)) OVER () FROM orders GROUP BY ROLLUP (status);

-- refused: totals by tag, added up
SELECT sum(t) FROM (SELECT tag, sum(total) AS t FROM orders JOIN tags USING (order_id) GROUP BY 1);

-- silent: totals by tag and status, added up by tag
SELECT tag, sum(t) FROM (SELECT tag, status, sum(total) AS t FROM orders JOIN tags USING (order_id) GROUP BY ALL) GROUP BY 1;

-- silent: totals by tag without their grand total
FROM (SELECT tag, sum(total) FROM orders JOIN tags USING (order_id) GROUP BY ROLLUP (tag)) WHERE tag IS NOT NULL;

-- refused: overlapping extracts
SELECT sum(total) FROM (FROM orders WHERE total > 40 UNION ALL FROM orders WHERE status = 'paid');

-- refused: details and their total
SELECT sum(t) FROM (SELECT status, sum(total) AS t FROM orders GROUP BY 1 UNION ALL SELECT 'all', sum(total) FROM orders);

-- refused: overlapping extracts of a WITH clause
WITH v AS (SELECT order_id, qty * price AS value FROM lines)
SELECT sum(value) FROM (FROM v WHERE order_id <= 2 UNION ALL FROM v WHERE order_id >= 2);

-- silent: extracts that do not overlap
SELECT sum(total), count(*) FROM (FROM orders WHERE status = 'paid' UNION ALL FROM orders WHERE status <> 'paid');

-- silent: overlapping extracts, merged
SELECT sum(total) FROM (FROM orders WHERE total > 40 UNION FROM orders WHERE status = 'paid');

-- silent: two columns of one table
SELECT sum(x) FROM (SELECT total AS x FROM orders UNION ALL SELECT shipping FROM orders);

-- silent: two kinds of event of one table
SELECT day, count(*) FROM (SELECT started AS day FROM subscriptions UNION ALL SELECT ended FROM subscriptions) GROUP BY 1;

-- silent: products over a union of facts
SELECT sum(u.n * p.cost) FROM (SELECT product_id, qty AS n FROM lines UNION ALL SELECT product_id, qty FROM dirty_lines WHERE order_id = 2) u
JOIN products p USING (product_id);

-- refused: two versions of a price
SELECT sum(l.qty * p.price) FROM lines l JOIN dim_product p USING (product_id);

-- refused: two versions of a price, for one order
SELECT sum(l.qty * p.price) FROM lines l JOIN dim_product p USING (product_id) WHERE order_id = 1;

-- refused: two versions of a price, each in its own group
SELECT p.price, sum(l.qty * p.price) FROM lines l JOIN dim_product p USING (product_id) GROUP BY 1;

-- refused: two versions of a price, counted
SELECT count(*) FROM lines l JOIN dim_product p USING (product_id) WHERE order_id = 1;

-- refused: two versions of a price, averaged
SELECT avg(p.price) FROM lines l JOIN dim_product p USING (product_id) WHERE order_id = 1;

-- refused: two rates in a table with no key
SELECT sum(o.total * r.rate) FROM orders o JOIN rates r USING (status) WHERE order_id = 1;

-- refused: two price lists, end to end
SELECT sum(l.qty * p.price) FROM lines l JOIN (SELECT product_id, cost AS price FROM products
  UNION ALL SELECT product_id, price FROM dim_product WHERE product_id > 1) p USING (product_id);

-- silent: a product that has one version
SELECT sum(l.qty * p.price) FROM lines l JOIN dim_product p USING (product_id) WHERE product_id = 2;

-- silent: the latest version
SELECT sum(l.qty * p.price), avg(p.price) FROM lines l
JOIN (FROM dim_product QUALIFY row_number() OVER (PARTITION BY product_id ORDER BY updated_at DESC) = 1) p USING (product_id);

-- silent: a weighted bridge
SELECT sum(o.total * a.share) FROM orders o JOIN owners a USING (customer_id);

-- refused: a bridge without its weights
SELECT sum(o.total) FROM orders o JOIN owners a USING (customer_id);

-- refused: a chasm with a harmless outer join
SELECT count(*) FROM lines l JOIN refunds r USING (order_id) LEFT JOIN customers c ON c.id = 99;

-- refused: a product with a harmless outer join
SELECT sum(o.total * coalesce(c.age, 1)) FROM orders o JOIN lines USING (order_id) LEFT JOIN customers c ON c.id = 99;

-- warned: a fact that was loaded twice
SELECT sum(amount) FROM payments;

-- warned: a fact that was loaded twice, by group
SELECT status, sum(amount) FROM payments JOIN orders USING (order_id) GROUP BY 1;

-- warned: lines that repeat their number
SELECT sum(qty) FROM dirty_lines;

-- warned: two versions of a row, with no join
SELECT avg(price) FROM dim_product;

-- silent: the repeats are filtered out
SELECT sum(amount) FROM payments WHERE payment_id > 1;

-- silent: the repeats are filtered out from outside
FROM (SELECT order_id, sum(amount) FROM payments GROUP BY 1) WHERE order_id = 2;

-- silent: the repeats are masked
SELECT sum(amount * (n = 1)::INT), sum(CASE WHEN n = 1 THEN amount ELSE 0 END)
FROM (SELECT *, row_number() OVER (PARTITION BY payment_id) AS n FROM payments);

-- warned: one of two versions gives 0
SELECT sum(price - 100) FROM dim_product;

-- silent: the repeats are merged
SELECT sum(amount) FROM (SELECT DISTINCT * FROM payments);

-- silent: the repeats are looked for
SELECT payment_id, count(*) FROM payments GROUP BY 1 HAVING count(*) > 1;

-- silent: the repeats are measured
SELECT count(*), count(DISTINCT payment_id) FROM payments;

-- silent: a table of versions, each once
SELECT tier, count(*) FROM customer_history GROUP BY 1;

-- refused: a pivot of a repeated total
PIVOT (SELECT status, total, qty > 0 AS sold FROM orders JOIN lines USING (order_id)) ON sold IN (true) USING sum(total);

-- silent: a pivot by tag
PIVOT (SELECT status, total, tag FROM orders JOIN tags USING (order_id)) ON tag IN ('gift', 'rush') USING sum(total), count(*) AS n;

-- refused: a pivot by tag, added across
SELECT sum(x) FROM (UNPIVOT (PIVOT (SELECT status, total, tag FROM orders JOIN tags USING (order_id))
  ON tag IN ('gift', 'rush') USING sum(total)) ON gift, rush INTO NAME tag VALUE x);

-- silent: unpivoted values
SELECT sum(value), count(*) FROM (UNPIVOT orders ON total, shipping);

-- refused: a column beside unpivoted values
SELECT sum(total) FROM orders UNPIVOT (id FOR kind IN (order_id, customer_id));

-- silent: unpivoted columns, by a pattern
SELECT name, sum(value) FROM (UNPIVOT (SELECT order_id, total, shipping FROM orders) ON COLUMNS(* EXCLUDE order_id)) GROUP BY 1;

-- refused: columns by a pattern
SELECT sum(COLUMNS('^(total|qty)$')) FROM orders JOIN lines USING (order_id);

-- silent: columns by a lambda
SELECT sum(COLUMNS(lambda c: c IN ('qty', 'price'))), max(COLUMNS(* EXCLUDE status)) FROM orders JOIN lines USING (order_id);

-- silent: unpacked columns
SELECT sum(coalesce(*COLUMNS(['qty', 'price']))) FROM orders JOIN lines USING (order_id) WHERE COLUMNS('^t') > 0;

-- refused: whole rows
SELECT list(o) FROM orders o JOIN lines l USING (order_id);

-- silent: whole rows of the many side
SELECT order_id, len(list(l)), count(l) FROM orders o JOIN lines l USING (order_id) GROUP BY 1;

-- refused: a method call
SELECT o.total.round(1).sum() FROM orders o JOIN lines l USING (order_id);

-- silent: method calls on the many side
SELECT status.upper(), l.qty.sum() FROM orders o JOIN lines l USING (order_id) GROUP BY 1;

-- refused: a column by its number
SELECT sum(#5) FROM orders o JOIN lines l ON l.order_id = o.order_id;

-- refused: the left of an intersection
SELECT sum(total) FROM (SELECT total, line_no FROM orders JOIN lines USING (order_id) INTERSECT SELECT 100, unnest([1, 2]));

-- silent: a difference that leaves one row of each order
SELECT sum(total) FROM (SELECT total, line_no FROM orders JOIN lines USING (order_id)
  EXCEPT SELECT total, line_no FROM orders JOIN lines USING (order_id) WHERE line_no > 1);

-- refused: a value that a recursion passes on
WITH RECURSIVE r AS (SELECT total, 1 AS n FROM orders UNION ALL SELECT total, n + 1 FROM r WHERE n < 3) SELECT sum(total) FROM r;

-- silent: a value that a recursion passes on, round by round
WITH RECURSIVE r AS (SELECT total, 1 AS n FROM orders UNION ALL SELECT total, n + 1 FROM r WHERE n < 3) SELECT n, sum(total) FROM r GROUP BY n;

-- refused: a part that two paths reach
WITH RECURSIVE r(id, cost) AS (SELECT 1, 0 UNION ALL
  SELECT p.product_id, p.cost FROM r JOIN parts ON parent = r.id JOIN products p ON p.product_id = child) SELECT sum(cost) FROM r;

-- silent: quantities multiplied along the paths
WITH RECURSIVE r(id, n) AS (SELECT 1, 1::BIGINT UNION ALL SELECT child, r.n * parts.n FROM r JOIN parts ON parent = r.id)
SELECT id, sum(n) FROM r GROUP BY 1;

-- silent: recurring revenue over a recursive spine
WITH RECURSIVE months(m) AS (SELECT DATE '2024-01-01' UNION ALL SELECT (m + INTERVAL 1 MONTH)::DATE FROM months WHERE m < '2024-05-01')
SELECT m, sum(mrr), count(*) FROM months JOIN subscriptions ON started <= m AND m < ended GROUP BY 1;

-- silent: recurring revenue over a lateral series
SELECT m, sum(mrr) FROM subscriptions, generate_series(started, ended, INTERVAL 1 MONTH) t(m) GROUP BY 1;

-- refused: recurring revenue without its month
SELECT year(m), sum(mrr) FROM subscriptions, generate_series(started, ended, INTERVAL 1 MONTH) t(m) GROUP BY 1;

-- silent: totals by the elements of a list
SELECT word, sum(total) FROM (SELECT total, unnest([status, 'all']) AS word FROM orders) GROUP BY 1;

-- silent: a window by tag
SELECT sum(total) OVER (PARTITION BY tag) FROM orders JOIN tags USING (order_id);

-- silent: a window whose frames each have a row once
SELECT sum(mrr) OVER (ORDER BY m RANGE CURRENT ROW)
FROM subscriptions, generate_series(started, ended, INTERVAL 1 MONTH) t(m);

-- refused: a lateral median on each row
SELECT sum(m) FROM orders o,
  LATERAL (SELECT median(total) AS m FROM orders x WHERE x.customer_id = o.customer_id);

-- refused: a field of a whole row
SELECT sum(o['total']) FROM orders o JOIN lines l USING (order_id);

-- silent: a match rate
SELECT count(c.id) / count(*), count(c.name) FROM orders o LEFT JOIN customers c ON c.id = o.customer_id;

-- silent: a match rate by a right join
SELECT count(c.id) FROM customers c RIGHT JOIN orders o ON c.id = o.customer_id;

-- silent: attributes of a dimension, through a view
WITH dim AS (SELECT DISTINCT product_id AS id, name, cost FROM products)
SELECT avg(cost), median(cost), length(string_agg(name, ', ')) FROM lines JOIN dim ON id = product_id;

-- silent: an attribute two joins away
SELECT avg(c.age) FROM lines JOIN orders o USING (order_id) JOIN customers c ON c.id = o.customer_id;

-- refused: an attribute at a grain that a later join repeats
SELECT avg(c.age) FROM orders o JOIN customers c ON c.id = o.customer_id JOIN lines USING (order_id);

-- refused: an attribute of the first table
SELECT avg(c.age) FROM customers c JOIN orders o ON c.id = o.customer_id;

-- refused: a sum of an attribute
SELECT sum(p.cost) FROM lines JOIN products p USING (product_id);

-- silent: the average of one order, for each order
SELECT order_id, avg(total) FROM orders JOIN lines USING (order_id) GROUP BY 1;

-- silent: a filter outside the join
SELECT sum(total) FROM (FROM orders JOIN lines USING (order_id)) "_" WHERE "_".line_no = 1;

-- silent: a filter outside the aggregate
SELECT "t"."s" FROM (SELECT status, sum(total) AS s FROM orders JOIN lines USING (order_id) GROUP BY 1) "t" WHERE "t"."status" = 'open';

-- silent: a filter in HAVING
SELECT status, sum(total) FROM orders JOIN lines USING (order_id) GROUP BY 1 HAVING status = 'open';

-- refused: a filter on the inflated total
FROM (SELECT status, sum(total) AS s FROM orders JOIN lines USING (order_id) GROUP BY 1) WHERE s < 200;

-- refused: a filter after a window has seen the total
FROM (SELECT status, rank() OVER (ORDER BY sum(total)) FROM orders JOIN lines USING (order_id) GROUP BY 1) WHERE status = 'open';

-- silent: a probe with no rows
SELECT * FROM (SELECT sum(total) FROM orders JOIN lines USING (order_id)) "$Table" LIMIT 0;

-- silent: a probe that is false
SELECT TRUE AS "_" FROM (SELECT sum(total) FROM orders JOIN lines USING (order_id)) s WHERE 1 <> 1;

-- silent: a symmetric aggregate
SELECT (SUM(DISTINCT CAST(FLOOR(COALESCE(o.total, 0) * 1000000) AS DECIMAL(38, 0)) + md5_number_lower(o.order_id::TEXT))
  - SUM(DISTINCT md5_number_lower(o.order_id::TEXT))) / 1000000, SUM(l.qty) FROM orders o LEFT JOIN lines l ON o.order_id = l.order_id;

-- silent: a fixed level of detail, as a share
SELECT o.status, SUM(o.total / NULLIF(t0.m, 0)), MIN(t0.m) FROM orders o
INNER JOIN (SELECT customer_id, SUM(total) AS m FROM orders GROUP BY 1) t0 ON o.customer_id IS NOT DISTINCT FROM t0.customer_id GROUP BY 1;

-- silent: a level of detail that includes a dimension
SELECT t1.status, AVG(t1.m) FROM (SELECT status, customer_id, SUM(total) AS m FROM orders GROUP BY 1, 2) t1 GROUP BY 1;

-- silent: a relationship, with each measure at its own grain
SELECT SUM(t.total) FROM (SELECT o.order_id, MIN(o.total) AS total FROM orders o LEFT JOIN lines l USING (order_id) GROUP BY 1) t;

-- refused: a relationship that keeps the finer key
SELECT SUM(t.total) FROM (SELECT l.order_id, l.line_no, MIN(o.total) AS total FROM orders o JOIN lines l USING (order_id) GROUP BY 1, 2) t;

-- silent: history on its period
SELECT tier, sum(total), count(*) FROM orders o JOIN customer_history h ON h.customer_id = o.customer_id
  AND ordered >= valid_from AND ordered < coalesce(valid_to, DATE '9999-01-01') GROUP BY 1;

-- silent: an attribute of the current version
SELECT length(string_agg(tier)) FROM orders o
LEFT JOIN customer_history h ON h.customer_id = o.customer_id AND h.valid_to IS NULL;

-- silent: history as of a date
SELECT tier, sum(total) FROM orders o ASOF JOIN customer_history h ON h.customer_id = o.customer_id AND ordered >= valid_from GROUP BY 1;

-- silent: history over a spine
SELECT m, tier, sum(mrr) FROM range(DATE '2024-01-01', DATE '2024-05-01', INTERVAL 1 MONTH) t(m)
JOIN customer_history h ON m >= valid_from AND m < coalesce(valid_to, DATE '9999-01-01')
JOIN subscriptions s USING (customer_id) GROUP BY ALL;

-- refused: history without its period
SELECT tier, sum(total) FROM orders JOIN customer_history USING (customer_id) GROUP BY 1;

-- refused: history without its period, counted
SELECT tier, count(*) FROM orders JOIN customer_history USING (customer_id) GROUP BY 1;

-- refused: history with half of its period
SELECT tier, sum(total) FROM orders o JOIN customer_history h ON h.customer_id = o.customer_id AND ordered >= valid_from GROUP BY 1;

-- silent: a listing over a range join
SELECT * FROM orders JOIN subscriptions ON ordered BETWEEN started AND ended;

-- warned: a listing of a chasm
SELECT * FROM lines JOIN refunds USING (order_id);

-- silent: a stated grain
SELECT sum(p.cost /* grain: l */) FROM lines l JOIN products p USING (product_id) HAVING sum(p.cost) > 0;

-- silent: a stated grain within a subquery
SELECT sum(cost /* GRAIN: lines */) FROM (FROM lines JOIN products USING (product_id));

-- silent: a stated grain in the place of a guessed key
SELECT sum(amount /* grain: payments */) FROM payments;

-- silent: a stated grain of pairs
SELECT count(* /* grain: l, r */) FROM lines l JOIN refunds r USING (order_id);

-- silent: a stated grain of a window
SELECT sum(p.cost /* grain: l */) OVER () FROM lines l JOIN products p USING (product_id);

-- silent: a stated grain of groups
SELECT sum(sum(total) /* grain: tags */) OVER () FROM orders JOIN tags USING (order_id) GROUP BY tag;

-- silent: a stated grain of a union
SELECT sum(total /* grain: twice */) FROM (FROM orders UNION ALL FROM orders) twice;

-- refused: a stated grain that is repeated too
SELECT sum(p.cost /* grain: l */) FROM lines l JOIN products p USING (product_id) JOIN refunds USING (order_id);

-- refused: a stated grain of another aggregate
SELECT sum(p.cost /* grain: l */), sum(p.cost) FROM lines l JOIN products p USING (product_id);
