-- For test_analyst_queries.py, over the tables of analyst_tables.sql.

-- pass: revenue by category
SELECT p.category, sum(i.quantity * i.unit_price) AS revenue, count(DISTINCT o.order_id) AS orders
FROM orders o JOIN order_items i USING (order_id) JOIN products p USING (product_id) GROUP BY 1;

-- pass: margin
SELECT p.category, sum(i.quantity * (i.unit_price - p.unit_cost)) AS margin,
  sum(i.quantity * p.weight_kg) AS kg
FROM products p JOIN order_items i USING (product_id) GROUP BY 1;

-- pass: average discount from the list price
SELECT avg(1 - i.unit_price / p.list_price), avg(p.list_price - i.unit_price)
FROM order_items i JOIN products p USING (product_id);

-- pass: weighted average price
SELECT sum(p.list_price * i.quantity) / sum(i.quantity)
FROM order_items i JOIN products p USING (product_id);

-- pass: average list price of what was sold, from orders
SELECT o.status, avg(p.list_price)
FROM orders o JOIN order_items i USING (order_id) JOIN products p USING (product_id) GROUP BY 1;

-- pass: average list price of what was sold, from products
SELECT p.category, avg(p.list_price) FROM products p JOIN order_items i USING (product_id) GROUP BY 1;

-- refuse: average list price, over tags
SELECT avg(p.list_price) FROM products p JOIN product_tags t USING (product_id);

-- refuse: the elements of an order's list, over its lines
SELECT count(*) FROM (
  SELECT i.quantity, unnest([o.status, o.currency]) FROM orders o JOIN order_items i USING (order_id));

-- pass: match rate
SELECT count(c.id) / count(*) FROM orders o LEFT JOIN customers c ON c.id = o.customer_id;

-- pass: age of the buyer of the average order
SELECT o.status, avg(c.age), median(c.age) FROM orders o JOIN customers c ON c.id = o.customer_id
GROUP BY 1;

-- pass: days from signing up to ordering
SELECT c.country, avg(o.order_date - c.signed_up), avg(date_diff('day', c.signed_up, o.order_date))
FROM customers c JOIN orders o ON o.customer_id = c.id GROUP BY 1;

-- pass: the products of each order
SELECT o.order_id, string_agg(p.name, ', ' ORDER BY p.name)
FROM orders o JOIN order_items i USING (order_id) JOIN products p USING (product_id) GROUP BY 1;

-- pass: customers with their orders, including none
SELECT c.name, c.credit_limit, count(o.order_id), coalesce(sum(o.total), 0)
FROM customers c LEFT JOIN orders o ON o.customer_id = c.id GROUP BY c.id, c.name, c.credit_limit;

-- pass: what is still due on each order
SELECT o.order_id, max(o.total) - coalesce(sum(p.amount), 0) AS due
FROM orders o LEFT JOIN payments p USING (order_id) GROUP BY 1;

-- pass: what is still due in all
SELECT sum(due) FROM (
  SELECT o.order_id, o.total - coalesce(sum(p.amount), 0) AS due
  FROM orders o LEFT JOIN payments p USING (order_id) GROUP BY o.order_id, o.total);

-- pass: two facts, each summed before the join
WITH paid AS (SELECT order_id, sum(amount) AS paid FROM payments GROUP BY 1),
refunded AS (SELECT order_id, sum(amount) AS refunded FROM refunds GROUP BY 1)
SELECT o.status, sum(o.total), sum(paid), sum(o.total - coalesce(refunded, 0))
FROM orders o LEFT JOIN paid USING (order_id) LEFT JOIN refunded USING (order_id) GROUP BY 1;

-- pass: monthly recurring revenue over a generated spine
SELECT m::DATE AS month, sum(s.mrr), count(*), count(s.subscription_id)
FROM generate_series(DATE '2024-01-01', DATE '2024-06-01', INTERVAL 1 MONTH) t(m)
LEFT JOIN subscriptions s ON s.start_date <= m AND (s.end_date IS NULL OR s.end_date > m)
GROUP BY 1;

-- pass: monthly recurring revenue by country, over a cross join
WITH months AS (SELECT DISTINCT month FROM calendar)
SELECT month, c.country, sum(s.mrr)
FROM months CROSS JOIN subscriptions s JOIN customers c ON c.id = s.customer_id
WHERE month BETWEEN s.start_date AND coalesce(s.end_date, DATE '9999-12-31') GROUP BY ALL;

-- pass: the average of daily recurring revenue
SELECT month, avg(mrr) FROM (
  SELECT day, month, sum(mrr) AS mrr FROM calendar
  JOIN subscriptions ON day >= start_date AND day < coalesce(end_date, DATE '2030-01-01')
  GROUP BY ALL) GROUP BY 1;

-- pass: a rolling week by a range join
SELECT c.day, sum(o.total) FROM calendar c
LEFT JOIN orders o ON o.order_date BETWEEN c.day - 6 AND c.day GROUP BY 1;

-- pass: a rolling week and a running total by windows
WITH daily AS (SELECT order_date, sum(total) AS revenue FROM orders GROUP BY 1)
SELECT day, avg(coalesce(revenue, 0)) OVER (ORDER BY day ROWS 6 PRECEDING),
  sum(revenue) OVER (ORDER BY day)
FROM calendar LEFT JOIN daily ON order_date = day;

-- pass: a running total by a self join
SELECT a.order_id, sum(b.total) FROM orders a
JOIN orders b ON b.customer_id = a.customer_id AND b.order_date <= a.order_date GROUP BY 1;

-- pass: totals by tag
SELECT t.tag, sum(i.quantity * i.unit_price) FROM order_items i
JOIN product_tags t USING (product_id) GROUP BY 1;

-- pass: products that are bought together
SELECT a.product_id, b.product_id, count(*) FROM order_items a
JOIN order_items b ON b.order_id = a.order_id AND a.product_id < b.product_id GROUP BY 1, 2;

-- pass: cohort retention
WITH firsts AS (
  SELECT customer_id, date_trunc('month', min(order_date))::DATE AS cohort FROM orders GROUP BY 1),
sizes AS (SELECT cohort, count(*) AS size FROM firsts GROUP BY 1)
SELECT cohort, date_diff('month', cohort, order_date) AS age, count(DISTINCT customer_id) / size,
  sum(total) / size
FROM orders JOIN firsts USING (customer_id) JOIN sizes USING (cohort) GROUP BY cohort, age, size;

-- pass: a funnel
SELECT count(DISTINCT v.customer_id), count(DISTINCT c.customer_id), count(DISTINCT o.customer_id)
FROM events v
LEFT JOIN events c ON c.customer_id = v.customer_id AND c.kind = 'cart' AND c.event_date >= v.event_date
LEFT JOIN orders o ON o.customer_id = c.customer_id AND o.order_date >= c.event_date
WHERE v.kind = 'view';

-- pass: currency conversion as of the order
SELECT o.currency, sum(o.total * r.rate), avg(r.rate) FROM orders o
ASOF JOIN fx_rates r ON r.currency = o.currency AND o.order_date >= r.rate_date GROUP BY 1;

-- pass: currency conversion by a lateral join
SELECT sum(o.total * r.rate) FROM orders o, LATERAL (
  SELECT rate FROM fx_rates f WHERE f.currency = o.currency AND f.rate_date <= o.order_date
  ORDER BY rate_date DESC LIMIT 1) r;

-- pass: the tier at the time of the order
SELECT d.tier, sum(o.total), count(*) FROM orders o JOIN dim_customer d
  ON d.customer_id = o.customer_id AND o.order_date >= d.valid_from
  AND o.order_date < coalesce(d.valid_to, DATE '9999-12-31') GROUP BY 1;

-- pass: the current tier, filtered outside
SELECT "t0"."tier", SUM("t0"."total") AS "sum:total:ok" FROM (
  SELECT o.total, d.tier, d.is_current FROM orders o JOIN dim_customer d USING (customer_id)) "t0"
WHERE "t0"."is_current" GROUP BY 1;

-- pass: versions of each customer
SELECT c.name, count(*) FROM customers c JOIN dim_customer d ON d.customer_id = c.id GROUP BY 1;

-- pass: actuals against targets
WITH actual AS (
  SELECT c.country, date_trunc('month', o.order_date)::DATE AS month, sum(o.total) AS revenue
  FROM orders o JOIN customers c ON c.id = o.customer_id GROUP BY ALL)
SELECT country, sum(revenue), sum(target), sum(revenue - target)
FROM targets FULL JOIN actual USING (country, month) GROUP BY ROLLUP (country);

-- pass: shares of the total
SELECT p.category, sum(i.quantity), sum(i.quantity) / sum(sum(i.quantity)) OVER (),
  sum(i.quantity) / (SELECT sum(quantity) FROM order_items)
FROM order_items i JOIN products p USING (product_id) GROUP BY 1;

-- pass: the shipping fee shared out by value
SELECT product_id, sum(shipping_fee * value / order_value) FROM (
  SELECT i.product_id, o.shipping_fee, i.quantity * i.unit_price AS value,
    sum(i.quantity * i.unit_price) OVER (PARTITION BY o.order_id) AS order_value
  FROM orders o JOIN order_items i USING (order_id)) GROUP BY 1;

-- pass: the shipping fee shared out evenly
WITH n AS (SELECT order_id, count(*) AS lines FROM order_items GROUP BY 1)
SELECT p.category, sum(o.shipping_fee / n.lines)
FROM order_items i JOIN orders o USING (order_id) JOIN n USING (order_id)
JOIN products p USING (product_id) GROUP BY 1;

-- pass: the shipping fee on the first line only
SELECT sum(i.quantity * i.unit_price + CASE WHEN i.line_number = 1 THEN o.shipping_fee ELSE 0 END)
FROM orders o JOIN order_items i USING (order_id);

-- pass: a symmetric aggregate
SELECT o.status, COALESCE(SUM(DISTINCT (CAST(FLOOR(COALESCE(o.total, 0) * 1000) AS HUGEINT)
    + CAST(hash(o.order_id) AS HUGEINT))) - SUM(DISTINCT CAST(hash(o.order_id) AS HUGEINT)), 0) / 1000,
  COALESCE(SUM(i.quantity), 0)
FROM orders AS o LEFT JOIN order_items AS i ON o.order_id = i.order_id GROUP BY 1;

-- pass: a level-of-detail expression
SELECT t0.status, SUM(t1.lifetime) FROM (SELECT status, customer_id FROM orders GROUP BY 1, 2) t0
INNER JOIN (SELECT customer_id, SUM(total) AS lifetime FROM orders GROUP BY 1) t1
  ON t0.customer_id IS NOT DISTINCT FROM t1.customer_id GROUP BY 1;

-- pass: a measure at its own grain, as a BI tool's relationships ask for it
SELECT t0.category, SUM(t0.total) FROM (
  SELECT p.category, o.order_id, MIN(o.total) AS total FROM orders o
  LEFT JOIN order_items i ON o.order_id = i.order_id LEFT JOIN products p ON i.product_id = p.product_id
  GROUP BY 1, 2) t0 GROUP BY 1;

-- pass: a probe of a wrong query's columns
SELECT * FROM (SELECT status, sum(total) FROM orders JOIN order_items USING (order_id) GROUP BY 1) "_"
WHERE 0 = 1;

-- pass: a ledger
SELECT order_id, sum(amount) FROM (
  SELECT order_id, total AS amount FROM orders UNION ALL SELECT order_id, shipping_fee FROM orders
  UNION ALL SELECT order_id, -amount FROM payments UNION ALL SELECT order_id, amount FROM refunds)
GROUP BY 1;

-- pass: movements of recurring revenue
SELECT day, sum(change), sum(sum(change)) OVER (ORDER BY day), count(*) FROM (
  SELECT start_date AS day, mrr AS change FROM subscriptions
  UNION ALL SELECT end_date, -mrr FROM subscriptions WHERE end_date IS NOT NULL) GROUP BY 1;

-- pass: overlapping periods, each under its label
SELECT period, sum(total), count(*) FROM (
  SELECT 'year' AS period, total FROM orders
  UNION ALL SELECT 'June', total FROM orders WHERE order_date >= '2024-06-01') GROUP BY 1;

-- pass: the payroll under each manager
WITH RECURSIVE chain AS (
  SELECT employee_id AS boss, employee_id, salary FROM employees
  UNION ALL
  SELECT c.boss, e.employee_id, e.salary FROM chain c JOIN employees e ON e.manager_id = c.employee_id)
SELECT boss, sum(salary), count(*) FROM chain GROUP BY 1;

-- pass: sales by level of the organisation
WITH RECURSIVE org AS (
  SELECT employee_id, 1 AS level FROM employees WHERE manager_id IS NULL
  UNION ALL SELECT e.employee_id, level + 1 FROM employees e JOIN org ON e.manager_id = org.employee_id)
SELECT level, sum(o.total) FROM org JOIN orders o USING (employee_id) GROUP BY 1;

-- pass: a pivot
PIVOT (SELECT c.country, o.status, o.total FROM orders o JOIN customers c ON c.id = o.customer_id)
ON status IN ('open', 'paid') USING sum(total) GROUP BY country;

-- pass: orders above their customer's average
SELECT count(*), sum(o.total), avg(o.total - a.usual), sum(o.total - a.usual) FROM orders o
JOIN (SELECT customer_id, avg(total) AS usual FROM orders GROUP BY 1) a USING (customer_id)
WHERE o.total > a.usual;

-- pass: the gaps between orders
SELECT customer_id, avg(order_date - previous), sum(total - previous_total) FROM (
  SELECT *, lag(order_date) OVER w AS previous, lag(total) OVER w AS previous_total FROM orders
  WINDOW w AS (PARTITION BY customer_id ORDER BY order_date, order_id)) GROUP BY 1;

-- pass: a grid with its gaps filled
SELECT m.month, k.category, coalesce(sum(s.quantity), 0), count(s.order_id)
FROM (SELECT DISTINCT month FROM calendar) m CROSS JOIN (SELECT DISTINCT category FROM products) k
LEFT JOIN (
  SELECT i.*, p.category, date_trunc('month', o.order_date) AS month
  FROM order_items i JOIN orders o USING (order_id) JOIN products p USING (product_id)) s
  ON s.month = m.month AND s.category = k.category GROUP BY 1, 2;

-- pass: a histogram from a list of bands
SELECT band, count(*), sum(total) FROM orders
JOIN (VALUES ('low', 0, 99), ('mid', 100, 199), ('high', 200, 999)) b(band, low, high)
  ON total BETWEEN low AND high GROUP BY 1;

-- pass: scenarios
SELECT scenario, sum(total * uplift) FROM orders, (VALUES ('flat', 1.0), ('up', 1.1)) s(scenario, uplift)
GROUP BY 1;

-- pass: the correlation of age and spending
SELECT corr(c.age, o.total), regr_slope(o.total, c.age), arg_max(c.name, o.total * 1000 + o.order_id)
FROM orders o JOIN customers c ON c.id = o.customer_id;

-- pass: counts of tests on the one side
SELECT count_if(c.country = 'US'), sum((c.age > 30)::INTEGER), avg(if(o.status = 'paid', 1, 0))
FROM orders o JOIN customers c ON c.id = o.customer_id;

-- pass: a stated grain
SELECT sum(p.list_price /* grain: i */) FROM order_items i JOIN products p USING (product_id);

-- refuse: order totals by category
SELECT p.category, sum(o.total) FROM orders o JOIN order_items i USING (order_id)
JOIN products p USING (product_id) GROUP BY 1 UNION ALL
SELECT 'all', sum(o.total) FROM orders o JOIN order_items i USING (order_id);

-- refuse: the average order, over its lines
SELECT avg(o.total) FROM order_items i JOIN orders o USING (order_id);

-- refuse: the number of orders, over their lines
SELECT c.country, count(o.order_id), sum(i.quantity) FROM customers c
JOIN orders o ON o.customer_id = c.id JOIN order_items i USING (order_id) GROUP BY 1;

-- refuse: the number of customers, over their orders
SELECT c.country, count(c.id) FROM customers c LEFT JOIN orders o ON o.customer_id = c.id GROUP BY 1;

-- refuse: a chasm trap
SELECT o.order_id, sum(p.amount), sum(r.amount) FROM orders o
LEFT JOIN payments p USING (order_id) LEFT JOIN refunds r USING (order_id) GROUP BY 1;

-- refuse: the shipping fee on every line
SELECT round(sum(i.quantity * i.unit_price + o.shipping_fee) * 1.2, 2)
FROM orders o JOIN order_items i USING (order_id) LEFT JOIN customers c ON c.id = o.customer_id;

-- refuse: what is still due, clamped at zero
SELECT sum(greatest(o.total - coalesce(p.amount, 0), 0)) FROM orders o LEFT JOIN payments p USING (order_id);

-- refuse: targets joined to orders
SELECT t.country, sum(o.total) / sum(t.target) FROM orders o JOIN customers c ON c.id = o.customer_id
JOIN targets t ON t.country = c.country AND t.month = date_trunc('month', o.order_date) GROUP BY 1;

-- refuse: currency conversion with no date
SELECT sum(o.total * r.rate) FROM orders o JOIN fx_rates r USING (currency);

-- refuse: currency conversion of one order with no date
SELECT sum(o.total * r.rate) FROM orders o JOIN fx_rates r USING (currency) WHERE order_id = 7;

-- refuse: the tier with no period
SELECT d.tier, sum(o.total) FROM orders o JOIN dim_customer d USING (customer_id) GROUP BY 1;

-- refuse: a period that includes both of its ends
SELECT sum(e.n) FROM (SELECT customer_id, event_date, count(*) AS n FROM events GROUP BY ALL) e
JOIN dim_customer d ON d.customer_id = e.customer_id
  AND e.event_date BETWEEN d.valid_from AND coalesce(d.valid_to, DATE '9999-12-31');

-- refuse: totals by tag with a grand total
SELECT t.tag, sum(i.quantity) FROM order_items i JOIN product_tags t USING (product_id)
GROUP BY ROLLUP (t.tag);

-- refuse: several tags in a filter
SELECT sum(i.quantity) FROM order_items i JOIN product_tags t USING (product_id)
WHERE t.tag IN ('eco', 'sale');

-- refuse: lifetime value summed over orders
SELECT status, sum(lifetime) FROM (
  SELECT *, sum(total) OVER (PARTITION BY customer_id) AS lifetime FROM orders) GROUP BY 1;

-- refuse: a report with subtotals, summed by a dashboard
SELECT SUM("revenue") FROM (
  SELECT status, currency, sum(total) AS revenue FROM orders GROUP BY CUBE (status, currency)) "custom";

-- refuse: overlapping extracts
SELECT count(*) FROM (
  SELECT * FROM orders WHERE order_date < '2024-04-01'
  UNION ALL SELECT * FROM orders WHERE order_date >= '2024-03-01');

-- refuse: revenue after any earlier view
SELECT sum(o.total) FROM orders o
JOIN events e ON e.customer_id = o.customer_id AND e.event_date <= o.order_date WHERE e.kind = 'view';

-- refuse: salaries over sales
SELECT e.department, sum(e.salary), sum(o.total) FROM employees e JOIN orders o USING (employee_id)
GROUP BY 1;

-- refuse: the payroll over every chain of command
WITH RECURSIVE chain AS (
  SELECT employee_id AS boss, employee_id, salary FROM employees
  UNION ALL
  SELECT c.boss, e.employee_id, e.salary FROM chain c JOIN employees e ON e.manager_id = c.employee_id)
SELECT sum(salary) FROM chain;

-- refuse: a pivot of order totals over lines
PIVOT (SELECT o.status, o.total, i.quantity > 0 AS sold FROM orders o JOIN order_items i USING (order_id))
ON sold IN (true) USING sum(total) GROUP BY status;

-- refuse: an inflated total that only ranks
SELECT c.name FROM customers c JOIN orders o ON o.customer_id = c.id JOIN payments p USING (order_id)
GROUP BY 1 ORDER BY sum(o.total) DESC LIMIT 5;

-- refuse: an inflated total in a list
SELECT list_sum(list(o.total)) FROM orders o JOIN order_items i USING (order_id);

-- refuse: an average over the rows of a ROLLUP
SELECT avg(revenue) FROM (SELECT status, sum(total) AS revenue FROM orders GROUP BY ROLLUP (status));

-- refuse: an average of averages, subtotals included
SELECT status, avg(avg(total)) OVER () FROM orders GROUP BY ROLLUP (status);

-- refuse: a sum of maximums, subtotals included
SELECT sum(top) FROM (SELECT status, max(total) AS top FROM orders GROUP BY ROLLUP (status));

-- pass: an average over one level of a ROLLUP
SELECT avg(revenue) FROM (SELECT status, sum(total) AS revenue FROM orders GROUP BY ROLLUP (status))
WHERE status IS NOT NULL;

-- pass: an average for each level of a CUBE
SELECT level, avg(revenue) FROM (
  SELECT grouping(status, currency) AS level, sum(total) AS revenue
  FROM orders GROUP BY CUBE (status, currency)) GROUP BY 1;

-- pass: a list of the rows of a ROLLUP
SELECT list(revenue ORDER BY revenue)::VARCHAR
FROM (SELECT status, count(*) AS revenue FROM orders GROUP BY ROLLUP (status));

-- refuse: an order's total, averaged for each of its lines and summed
SELECT sum(total) FROM (
  SELECT i.order_id, i.line_number, avg(o.total) AS total
  FROM orders o JOIN order_items i USING (order_id) GROUP BY 1, 2);

-- pass: an order's total, averaged over its lines and summed
SELECT sum(total) FROM (
  SELECT o.order_id, avg(o.total) AS total
  FROM orders o JOIN order_items i USING (order_id) GROUP BY 1);

-- refuse: an order's total, as the maximum of each line's window
SELECT sum(total) FROM (
  SELECT max(o.total) OVER (PARTITION BY i.order_id, i.line_number) AS total
  FROM orders o JOIN order_items i USING (order_id));

-- refuse: the previous total, over lines
SELECT sum(previous) FROM (
  SELECT lag(o.total) OVER (ORDER BY o.order_id, i.line_number) AS previous
  FROM orders o JOIN order_items i USING (order_id));

-- pass: the change from the previous order
SELECT sum(total - previous) FROM (
  SELECT o.total, lag(o.total) OVER (PARTITION BY c.id ORDER BY o.order_id) AS previous
  FROM orders o JOIN customers c ON c.id = o.customer_id);

-- pass: the previous month's revenue
SELECT sum(previous) FROM (
  SELECT lag(sum(total)) OVER (ORDER BY extract(month FROM order_date)) AS previous
  FROM orders GROUP BY extract(month FROM order_date));

-- refuse: a list's sum of a customer's number and an order's
SELECT sum(list_sum([c.credit_limit, o.total])) FROM customers c JOIN orders o ON c.id = o.customer_id;

-- pass: a list's sum of an order's numbers
SELECT sum(list_sum([o.shipping_fee, o.total])) FROM customers c JOIN orders o ON c.id = o.customer_id;

-- refuse: the rows of a chasm, for each element of a constant list
SELECT count(*) FROM (
  SELECT unnest([1, 2]) FROM order_items i JOIN payments p USING (order_id));

-- pass: the rows of a fan, for each element of a constant list
SELECT side, count(*) FROM (
  SELECT unnest(['debit', 'credit']) AS side FROM orders o LEFT JOIN payments p USING (order_id))
GROUP BY 1;

-- pass: the average of a subquery's attribute with a default
SELECT avg(p.heavy) FROM order_items i JOIN (
  SELECT product_id, CASE WHEN weight_kg > 4 THEN weight_kg ELSE 0 END AS heavy FROM products) p
USING (product_id);

-- pass: rolling totals that do not overlap
SELECT sum(week) FROM (
  SELECT order_id, sum(total) OVER (ORDER BY order_id ROWS 6 PRECEDING) AS week FROM orders)
WHERE order_id % 7 = 0;

-- refuse: rolling totals that overlap
SELECT sum(week) FROM (
  SELECT order_id, sum(total) OVER (ORDER BY order_id ROWS 6 PRECEDING) AS week FROM orders)
WHERE order_id % 6 = 0;

-- pass: the cells of an UNPIVOT of two tables' columns
SELECT count(*) FROM (
  UNPIVOT (SELECT i.order_id, i.unit_price, p.list_price FROM order_items i JOIN products p USING (product_id))
  ON unit_price, list_price);

-- refuse: order totals by product from a scalar subquery, added up
SELECT sum((SELECT sum(o.total) FROM orders o JOIN order_items i USING (order_id)
  WHERE i.product_id = p.product_id)) FROM products p;

-- pass: quantities by product from a scalar subquery, added up
SELECT sum((SELECT sum(i.quantity) FROM orders o JOIN order_items i USING (order_id)
  WHERE i.product_id = p.product_id)) FROM products p;

-- refuse: running totals from a scalar subquery, added up
SELECT sum((SELECT sum(e.total) FROM orders e WHERE e.order_date <= o.order_date)) FROM orders o;

-- pass: the mean of running totals from a scalar subquery
SELECT avg((SELECT sum(e.total) FROM orders e WHERE e.order_date <= o.order_date)) FROM orders o;

-- pass: two scalar subqueries, added up
SELECT c.country, sum(coalesce((SELECT sum(o.total) FROM orders o WHERE o.customer_id = c.id), 0)
  - (SELECT count(*) FROM orders o WHERE o.customer_id = c.id)) FROM customers c GROUP BY 1;

-- pass: a scalar subquery of a group, added up
SELECT sum(n) FROM (
  SELECT (SELECT count(*) FROM orders o WHERE o.customer_id = d.customer_id) AS n
  FROM dim_customer d GROUP BY d.customer_id) per_customer;

-- refuse: a scalar subquery's total in both sides of a union
WITH spent AS (
  SELECT c.age, (SELECT sum(o.total) FROM orders o WHERE o.customer_id = c.id) AS total FROM customers c)
SELECT sum(total) FROM (
  SELECT total FROM spent WHERE age > 30 UNION ALL SELECT total FROM spent WHERE age < 40) both_sides;

-- pass: a scalar subquery's total in one side of a union each
WITH spent AS (
  SELECT c.age, (SELECT sum(o.total) FROM orders o WHERE o.customer_id = c.id) AS total FROM customers c)
SELECT sum(total) FROM (
  SELECT total FROM spent WHERE age > 30 UNION ALL SELECT total FROM spent WHERE age <= 30) both_sides;

-- refuse: distinct counts in both sides of a union
WITH days AS (SELECT order_date, count(DISTINCT customer_id) AS buyers FROM orders GROUP BY 1)
SELECT sum(buyers) FROM (
  SELECT buyers FROM days WHERE order_date > DATE '2024-02-01'
  UNION ALL SELECT buyers FROM days WHERE order_date < DATE '2024-03-01') both_sides;

-- pass: distinct counts in one side of a union each
WITH days AS (SELECT order_date, count(DISTINCT customer_id) AS buyers FROM orders GROUP BY 1)
SELECT sum(buyers) FROM (
  SELECT buyers FROM days WHERE order_date > DATE '2024-02-01'
  UNION ALL SELECT buyers FROM days WHERE order_date <= DATE '2024-02-01') both_sides;

-- refuse: distinct counts that an UNPIVOT of other columns repeats
SELECT sum(buyers) FROM (UNPIVOT (
  SELECT order_date, count(DISTINCT customer_id) AS buyers, sum(total) AS goods, sum(shipping_fee) AS fees
  FROM orders GROUP BY 1) ON goods, fees);

-- pass: the same, by the unpivoted column
SELECT name, sum(buyers) FROM (UNPIVOT (
  SELECT order_date, count(DISTINCT customer_id) AS buyers, sum(total) AS goods, sum(shipping_fee) AS fees
  FROM orders GROUP BY 1) ON goods, fees) GROUP BY 1;

-- refuse: a largest order that an UNPIVOT of other columns repeats
SELECT sum(largest) FROM (UNPIVOT (
  SELECT order_date, max(total) AS largest, sum(total) AS goods, sum(shipping_fee) AS fees
  FROM orders GROUP BY 1) ON goods, fees);

-- refuse: a scalar maximum that an UNPIVOT of other columns repeats
SELECT sum(largest) FROM (UNPIVOT (
  SELECT c.age, c.credit_limit, (SELECT max(o.total) FROM orders o WHERE o.customer_id = c.id) AS largest
  FROM customers c) ON age, credit_limit);

-- refuse: rolling totals of different partitions that share an order
SELECT sum(rolling) FROM (
  SELECT sum(o.total) OVER (PARTITION BY i.order_id, i.line_number ORDER BY o.order_date) AS rolling
  FROM orders o JOIN order_items i USING (order_id)) lines;

-- pass: the last running total of each customer, added up
SELECT sum(running) FROM (
  SELECT sum(total) OVER (PARTITION BY customer_id ORDER BY order_id) AS running,
    row_number() OVER (PARTITION BY customer_id ORDER BY order_id DESC) AS nth FROM orders) o WHERE nth = 1;

-- refuse: an order's total that a scalar subquery reaches from each payment
SELECT sum((SELECT o.total FROM orders o JOIN payments q USING (order_id)
  WHERE q.payment_id = p.payment_id)) FROM payments p;

-- pass: a first line that a scalar subquery reaches from each order
SELECT sum((SELECT i.quantity * p.list_price FROM order_items i JOIN products p USING (product_id)
  WHERE i.order_id = o.order_id AND i.line_number = 1)) FROM orders o;

-- refuse: a month's total, looked up for each day
SELECT sum((SELECT sum(o.total) FROM orders o
  WHERE date_trunc('month', o.order_date) = date_trunc('month', c.day))) FROM calendar c;

-- pass: a month's total, looked up by its bounds
SELECT sum((SELECT sum(o.total) FROM orders o
  WHERE o.order_date >= m.month AND o.order_date < m.month + INTERVAL 1 MONTH))
FROM (SELECT DISTINCT month FROM calendar) m;

-- refuse: totals by tag from a lateral subquery with EXISTS, added up
SELECT sum(x.quantity) FROM (SELECT DISTINCT tag FROM product_tags) g, LATERAL (
  SELECT sum(i.quantity) AS quantity FROM order_items i
  WHERE EXISTS (SELECT 1 FROM product_tags t WHERE t.tag = g.tag AND t.product_id = i.product_id)) x;

-- refuse: totals by tag from nested scalar subqueries, added up
SELECT sum((SELECT sum((SELECT sum(i.quantity) FROM order_items i WHERE i.product_id = t.product_id))
  FROM product_tags t WHERE t.tag = g.tag)) FROM (SELECT DISTINCT tag FROM product_tags) g;

-- pass: totals by customer from nested scalar subqueries, added up
SELECT sum((SELECT sum((SELECT sum(i.quantity) FROM order_items i WHERE i.order_id = o.order_id))
  FROM orders o WHERE o.customer_id = c.id)) FROM customers c;

-- refuse: a running total of totals by tag
SELECT t.tag, sum(sum(i.quantity)) OVER (ORDER BY t.tag)
FROM order_items i JOIN product_tags t USING (product_id) GROUP BY 1;

-- pass: a running total of each tag
SELECT t.tag, i.line_number, sum(sum(i.quantity)) OVER (PARTITION BY t.tag ORDER BY i.line_number)
FROM order_items i JOIN product_tags t USING (product_id) GROUP BY 1, 2;

-- refuse: the mean order of each product times its count, added up
SELECT sum(mean * n) FROM (SELECT avg(o.total) AS mean, count(*) AS n
  FROM orders o JOIN order_items i USING (order_id) GROUP BY i.product_id) products;

-- pass: the mean price of each order times its count, added up
SELECT sum(mean * n) / sum(n) FROM (SELECT avg(p.list_price) AS mean, count(*) AS n
  FROM order_items i JOIN products p USING (product_id) GROUP BY i.order_id) orders;

-- refuse: lists of order totals by product, added up
SELECT sum(list_sum(totals)) FROM (SELECT list(o.total) AS totals
  FROM orders o JOIN order_items i USING (order_id) GROUP BY i.product_id) products;

-- pass: an UNPIVOT of two maximums, added up
SELECT sum(value) FROM (UNPIVOT (
  SELECT order_date, max(total) AS goods, max(shipping_fee) AS fees FROM orders GROUP BY 1) ON goods, fees);
