-- The tables of analyst_queries.sql.

CREATE TEMP TABLE numbers AS SELECT range::INTEGER AS i FROM range(1, 401);

CREATE TABLE customers AS
SELECT i AS id, 'Customer ' || i AS name, ['US', 'DE', 'FR'][i % 3 + 1] AS country,
  20 + i % 45 AS age, 500 * (1 + i % 4) AS credit_limit, DATE '2023-10-01' + i * 2 AS signed_up
FROM numbers WHERE i <= 40;

CREATE TABLE dim_customer AS
SELECT i * 2 + v AS customer_sk, i AS customer_id, ['basic', 'gold'][v + 1] AS tier,
  [DATE '2020-01-01', DATE '2024-03-01'][v + 1] AS valid_from,
  [DATE '2024-03-01', NULL][v + 1] AS valid_to, v = 1 AS is_current
FROM numbers, (VALUES (0), (1)) t(v) WHERE i <= 40;

CREATE TABLE products AS
SELECT i AS product_id, 'Product ' || i AS name, 'cat ' || i % 4 AS category,
  (5 + i * 3)::DECIMAL(9, 2) AS list_price, (2 + i)::DECIMAL(9, 2) AS unit_cost,
  0.5 * i AS weight_kg
FROM numbers WHERE i <= 15;

CREATE TABLE product_tags AS
SELECT i AS product_id, tag
FROM numbers, unnest(['eco', 'new', 'sale']) t(tag) WHERE i <= 15 AND (i + ascii(tag)) % 4 > 0;

CREATE TABLE employees AS
SELECT i AS employee_id, 'Employee ' || i AS name, nullif(i // 2, 0) AS manager_id,
  'dept ' || i % 3 AS department, 40000 + i * 1000 AS salary
FROM numbers WHERE i <= 12;

CREATE TABLE orders AS
SELECT i AS order_id, nullif(i * 7 % 36, 0) AS customer_id, i % 12 + 1 AS employee_id,
  DATE '2024-01-01' + i * 13 % 170 AS order_date, ['paid', 'paid', 'open'][i % 3 + 1] AS status,
  ['EUR', 'USD'][i % 2 + 1] AS currency, (30 + i * 17 % 200)::DECIMAL(9, 2) AS total,
  (1 + i % 6)::DECIMAL(9, 2) AS shipping_fee
FROM numbers WHERE i <= 200;

CREATE TABLE order_items AS
SELECT i AS order_id, n AS line_number, (i + n * 4) % 15 + 1 AS product_id,
  1 + (i + n) % 4 AS quantity, (4 + (i * n) % 30)::DECIMAL(9, 2) AS unit_price
FROM numbers, (VALUES (1), (2), (3)) t(n) WHERE i <= 200 AND n <= 1 + i % 3;

CREATE TABLE payments AS
SELECT i AS payment_id, i * 2 // 3 + 1 AS order_id, ['card', 'cash'][i % 2 + 1] AS method,
  (10 + i % 50)::DECIMAL(9, 2) AS amount
FROM numbers WHERE i <= 270;

CREATE TABLE refunds AS
SELECT i AS refund_id, (i // 2 + 1) * 5 AS order_id, (3 + i % 9)::DECIMAL(9, 2) AS amount
FROM numbers WHERE i <= 30;

CREATE TABLE subscriptions AS
SELECT i AS subscription_id, i % 25 + 1 AS customer_id, 10 * (1 + i % 5) AS mrr,
  DATE '2024-01-01' + i * 2 AS start_date, if(i % 3 = 0, NULL, start_date + 75) AS end_date
FROM numbers WHERE i <= 50;

CREATE TABLE events AS
SELECT i AS event_id, i % 37 + 1 AS customer_id, ['view', 'cart', 'view'][i % 3 + 1] AS kind,
  DATE '2024-01-01' + i % 150 AS event_date
FROM numbers;

CREATE TABLE calendar AS
SELECT DATE '2023-12-31' + i AS day, date_trunc('month', day)::DATE AS month
FROM numbers WHERE i <= 182;

CREATE TABLE fx_rates AS
SELECT currency, DATE '2024-01-01' + (i - 1) * 7 AS rate_date, (1 + i / 100)::DECIMAL(6, 3) AS rate
FROM numbers, unnest(['EUR', 'USD']) t(currency) WHERE i <= 26;

CREATE TABLE targets AS
SELECT country, make_date(2024, i, 1) AS month, 1000 + 50 * i AS target
FROM numbers, unnest(['US', 'DE', 'FR']) t(country) WHERE i <= 6;
