-- Long reports over the tables of retail.py, with a blank line between them.

-- A BI tool's wide view of one fact: 24 joins.
SELECT dp.department, cr.region AS customer_region, sr.region AS store_region, d.year,
  count(*) AS lines, sum(s.net_paid) AS paid, sum(s.quantity * i.unit_cost) AS cost,
  sum(r.refund) AS refunded, count(p.promotion_id) AS promoted, max(b.brand) AS last_brand,
  max(why.reason) AS last_reason, max(rd.day) AS last_return
FROM store_sales s
JOIN dates d ON d.date_id = s.sold_date_id
JOIN items i ON i.item_id = s.item_id
JOIN brands b ON b.brand_id = i.brand_id
JOIN categories ct ON ct.category_id = i.category_id
JOIN departments dp ON dp.department_id = ct.department_id
JOIN customers c ON c.customer_id = s.customer_id
JOIN dates fd ON fd.date_id = c.first_date_id
JOIN addresses ca ON ca.address_id = c.address_id
JOIN states cs ON cs.state_id = ca.state_id
JOIN regions cr ON cr.region_id = cs.region_id
JOIN households ch ON ch.household_id = c.household_id
JOIN income_bands ci ON ci.income_band_id = ch.income_band_id
JOIN demographics cd ON cd.demographic_id = c.demographic_id
JOIN households sh ON sh.household_id = s.household_id
JOIN income_bands si ON si.income_band_id = sh.income_band_id
JOIN demographics sd ON sd.demographic_id = s.demographic_id
JOIN stores st ON st.store_id = s.store_id
JOIN addresses sa ON sa.address_id = st.address_id
JOIN states ss ON ss.state_id = sa.state_id
JOIN regions sr ON sr.region_id = ss.region_id
LEFT JOIN promotions p ON p.promotion_id = s.promotion_id
LEFT JOIN store_returns r ON r.order_number = s.order_number AND r.line_number = s.line_number
LEFT JOIN reasons why ON why.reason_id = r.reason_id
LEFT JOIN dates rd ON rd.date_id = r.returned_date_id
WHERE d.year IN (2022, 2023) AND fd.year < 2024 AND cd.marital = 'M' AND sd.marital <> 'M'
  AND ci.upper_bound > 30000 AND si.upper_bound > 30000
GROUP BY ALL;

-- A WITH clause of 20 joins, compared with itself a year later.
WITH shipped AS (
  SELECT ct.category, w.warehouse_name, d.year, count(*) AS lines, sum(s.net_paid) AS paid,
    sum(r.refund) AS refunded
  FROM catalog_sales s, catalog_returns r, dates d, dates sd, dates fd, items i, categories ct,
    brands b, customers c, addresses ca, states cs, addresses ta, states ts, households h,
    income_bands ib, demographics cd, demographics dd, warehouses w, ship_modes m,
    call_centers cc, promotions p
  WHERE r.order_number = s.order_number AND r.line_number = s.line_number
    AND d.date_id = s.sold_date_id AND sd.date_id = s.ship_date_id AND fd.date_id = c.first_date_id
    AND i.item_id = s.item_id AND ct.category_id = i.category_id AND b.brand_id = i.brand_id
    AND c.customer_id = s.customer_id AND ca.address_id = c.address_id
    AND cs.state_id = ca.state_id AND ta.address_id = s.address_id AND ts.state_id = ta.state_id
    AND h.household_id = s.household_id AND ib.income_band_id = h.income_band_id
    AND cd.demographic_id = c.demographic_id AND dd.demographic_id = s.demographic_id
    AND w.warehouse_id = s.warehouse_id AND m.ship_mode_id = s.ship_mode_id
    AND cc.call_center_id = s.call_center_id AND p.promotion_id = s.promotion_id
    AND cs.region_id = 1 AND ts.region_id <> 1 AND cd.marital = 'M' AND dd.marital <> 'M'
    AND i.list_price BETWEEN 20 AND 80
  GROUP BY ALL)
SELECT a.category, a.warehouse_name, a.lines, b.lines, a.paid, b.paid, b.refunded - a.refunded
FROM shipped a JOIN shipped b USING (category, warehouse_name)
WHERE a.year = 2022 AND b.year = 2023;

-- Customers who moved to the web: one union of three facts, used six times.
WITH spend AS (
  SELECT c.customer_id, d.year, 'store' AS channel, sum(s.net_paid) AS paid
  FROM store_sales s JOIN customers c USING (customer_id) JOIN dates d ON d.date_id = s.sold_date_id
  GROUP BY ALL
  UNION ALL
  SELECT c.customer_id, d.year, 'catalog', sum(s.net_paid)
  FROM catalog_sales s JOIN customers c USING (customer_id)
  JOIN dates d ON d.date_id = s.sold_date_id GROUP BY ALL
  UNION ALL
  SELECT c.customer_id, d.year, 'web', sum(s.net_paid)
  FROM web_sales s JOIN customers c USING (customer_id) JOIN dates d ON d.date_id = s.sold_date_id
  GROUP BY ALL)
SELECT st.state, count(*) AS customers, sum(w2.paid - w1.paid) AS web_growth,
  sum(s2.paid - s1.paid) AS store_growth, sum(c2.paid - c1.paid) AS catalog_growth
FROM spend s1
JOIN spend s2 ON s2.customer_id = s1.customer_id AND s2.channel = 'store' AND s2.year = 2023
JOIN spend c1 ON c1.customer_id = s1.customer_id AND c1.channel = 'catalog' AND c1.year = 2022
JOIN spend c2 ON c2.customer_id = s1.customer_id AND c2.channel = 'catalog' AND c2.year = 2023
JOIN spend w1 ON w1.customer_id = s1.customer_id AND w1.channel = 'web' AND w1.year = 2022
JOIN spend w2 ON w2.customer_id = s1.customer_id AND w2.channel = 'web' AND w2.year = 2023
JOIN customers c ON c.customer_id = s1.customer_id
JOIN addresses a ON a.address_id = c.address_id
JOIN states st ON st.state_id = a.state_id
WHERE s1.channel = 'store' AND s1.year = 2022 AND w2.paid > w1.paid
GROUP BY ALL;

-- Sales and returns of every outlet: a union of six facts, rolled up.
WITH ledger AS (
  SELECT 'store' AS channel, store_name AS outlet, date_id, paid, refund FROM (
    SELECT store_id, sold_date_id AS date_id, net_paid AS paid, 0 AS refund FROM store_sales
    UNION ALL SELECT store_id, returned_date_id, 0, refund FROM store_returns)
  JOIN stores USING (store_id)
  UNION ALL
  SELECT 'catalog', call_center_name, date_id, paid, refund FROM (
    SELECT call_center_id, sold_date_id AS date_id, net_paid AS paid, 0 AS refund FROM catalog_sales
    UNION ALL SELECT call_center_id, returned_date_id, 0, refund FROM catalog_returns)
  JOIN call_centers USING (call_center_id)
  UNION ALL
  SELECT 'web', web_site_name, date_id, paid, refund FROM (
    SELECT web_site_id, sold_date_id AS date_id, net_paid AS paid, 0 AS refund FROM web_sales
    UNION ALL SELECT web_site_id, returned_date_id, 0, refund FROM web_returns)
  JOIN web_sites USING (web_site_id))
SELECT channel, outlet, sum(paid) AS paid, sum(refund) AS refunded, sum(paid - refund) AS net
FROM ledger JOIN dates USING (date_id)
WHERE year = 2023 AND quarter = 3
GROUP BY ROLLUP (channel, outlet);

-- Items that every channel sells, in categories that sell above the average.
WITH everywhere AS (
  SELECT item_id FROM store_sales JOIN dates ON date_id = sold_date_id WHERE year = 2023
  INTERSECT SELECT item_id FROM catalog_sales JOIN dates ON date_id = sold_date_id WHERE year = 2023
  INTERSECT SELECT item_id FROM web_sales JOIN dates ON date_id = sold_date_id WHERE year = 2023),
sales AS (
  SELECT 'store' AS channel, item_id, sold_date_id, quantity FROM store_sales
  UNION ALL SELECT 'catalog', item_id, sold_date_id, quantity FROM catalog_sales
  UNION ALL SELECT 'web', item_id, sold_date_id, quantity FROM web_sales),
usual AS (
  SELECT avg(quantity * list_price) AS line_value
  FROM sales JOIN items USING (item_id) JOIN dates ON date_id = sold_date_id WHERE year >= 2022),
november AS (
  SELECT channel, department, category, brand, sum(quantity * list_price) AS value, count(*) AS n
  FROM sales JOIN items USING (item_id) JOIN brands USING (brand_id)
  JOIN categories USING (category_id) JOIN departments USING (department_id)
  JOIN dates ON date_id = sold_date_id
  WHERE year = 2023 AND month = 11 AND item_id IN (FROM everywhere)
  GROUP BY ALL HAVING sum(quantity * list_price) > (FROM usual))
SELECT channel, department, category, sum(value) AS value, sum(n) AS lines
FROM november GROUP BY ROLLUP (channel, department, category);

-- Drilling across seven facts, each summed to the same grain first.
WITH item_dim AS (
  SELECT item_id, category, department FROM items
  JOIN categories USING (category_id) JOIN departments USING (department_id)),
period AS (SELECT date_id, quarter FROM dates WHERE year = 2023),
ss AS (SELECT category, quarter, sum(net_paid) AS v FROM store_sales JOIN item_dim USING (item_id)
  JOIN period ON date_id = sold_date_id GROUP BY ALL),
cs AS (SELECT category, quarter, sum(net_paid) AS v FROM catalog_sales JOIN item_dim USING (item_id)
  JOIN period ON date_id = sold_date_id GROUP BY ALL),
ws AS (SELECT category, quarter, sum(net_paid) AS v FROM web_sales JOIN item_dim USING (item_id)
  JOIN period ON date_id = sold_date_id GROUP BY ALL),
sr AS (SELECT category, quarter, sum(refund) AS v FROM store_returns JOIN item_dim USING (item_id)
  JOIN period ON date_id = returned_date_id GROUP BY ALL),
cr AS (SELECT category, quarter, sum(refund) AS v FROM catalog_returns JOIN item_dim USING (item_id)
  JOIN period ON date_id = returned_date_id GROUP BY ALL),
wr AS (SELECT category, quarter, sum(refund) AS v FROM web_returns JOIN item_dim USING (item_id)
  JOIN period ON date_id = returned_date_id GROUP BY ALL),
stock AS (SELECT category, quarter, max(on_hand) AS v FROM inventory JOIN item_dim USING (item_id)
  JOIN period USING (date_id) GROUP BY ALL)
SELECT quarter, sum(ss.v + coalesce(cs.v, 0) + coalesce(ws.v, 0)) AS paid,
  sum(coalesce(sr.v, 0) + coalesce(cr.v, 0) + coalesce(wr.v, 0)) AS refunded, max(stock.v) AS peak
FROM ss LEFT JOIN cs USING (category, quarter) LEFT JOIN ws USING (category, quarter)
LEFT JOIN sr USING (category, quarter) LEFT JOIN cr USING (category, quarter)
LEFT JOIN wr USING (category, quarter) LEFT JOIN stock USING (category, quarter)
GROUP BY quarter;

-- A dashboard of eight tiles, each a star join of its own.
WITH visits AS (
  SELECT s.net_paid, d.weekday, d.year, h.vehicles, st.store_name
  FROM store_sales s JOIN dates d ON d.date_id = s.sold_date_id
  JOIN households h USING (household_id) JOIN stores st USING (store_id))
SELECT * FROM
  (SELECT count(*) AS monday FROM visits WHERE weekday = 'Monday' AND year = 2023),
  (SELECT count(*) AS tuesday FROM visits WHERE weekday = 'Tuesday' AND year = 2023),
  (SELECT count(*) AS friday FROM visits WHERE weekday = 'Friday' AND year = 2023),
  (SELECT count(*) AS saturday FROM visits WHERE weekday = 'Saturday' AND year = 2023),
  (SELECT sum(net_paid) AS no_car FROM visits WHERE vehicles = 0),
  (SELECT sum(net_paid) AS one_car FROM visits WHERE vehicles = 1),
  (SELECT sum(net_paid) AS flagship FROM visits WHERE store_name = 'store 1'),
  (SELECT sum(net_paid) AS last_year FROM visits WHERE year = 2022);

-- Months that stand out from their neighbours: windows over totals, used three times.
WITH monthly AS (
  SELECT category, store_name, year * 12 + month AS period, sum(net_paid) AS paid,
    sum(sum(net_paid)) OVER (PARTITION BY category, store_name, year) AS yearly
  FROM store_sales JOIN dates ON date_id = sold_date_id JOIN items USING (item_id)
  JOIN categories USING (category_id) JOIN stores USING (store_id)
  WHERE year BETWEEN 2022 AND 2023
  GROUP BY category, store_name, year, month)
SELECT m.category, count(*) AS peaks, sum(m.paid) AS paid, sum(m.paid - before.paid) AS rise
FROM monthly m
JOIN monthly before ON before.category = m.category AND before.store_name = m.store_name
  AND before.period = m.period - 1
JOIN monthly later ON later.category = m.category AND later.store_name = m.store_name
  AND later.period = m.period + 1
WHERE m.paid > before.paid AND m.paid > later.paid AND m.paid * 11 > m.yearly
GROUP BY ALL;

-- The margin of each channel after returns: three facts joined to their returns, 21 joins.
WITH margins AS (
  SELECT 'store' AS channel, region, medium, net_profit - coalesce(refund, 0) AS margin
  FROM store_sales s LEFT JOIN store_returns USING (order_number, line_number)
  JOIN dates ON date_id = sold_date_id JOIN items i ON i.item_id = s.item_id
  JOIN promotions USING (promotion_id) JOIN addresses USING (address_id)
  JOIN states USING (state_id) JOIN regions USING (region_id)
  WHERE year = 2023 AND list_price > 50
  UNION ALL
  SELECT 'catalog', region, medium, net_profit - coalesce(refund, 0)
  FROM catalog_sales s LEFT JOIN catalog_returns USING (order_number, line_number)
  JOIN dates ON date_id = sold_date_id JOIN items i ON i.item_id = s.item_id
  JOIN promotions USING (promotion_id) JOIN addresses USING (address_id)
  JOIN states USING (state_id) JOIN regions USING (region_id)
  WHERE year = 2023 AND list_price > 50
  UNION ALL
  SELECT 'web', region, medium, net_profit - coalesce(refund, 0)
  FROM web_sales s LEFT JOIN web_returns USING (order_number, line_number)
  JOIN dates ON date_id = sold_date_id JOIN items i ON i.item_id = s.item_id
  JOIN promotions USING (promotion_id) JOIN addresses USING (address_id)
  JOIN states USING (state_id) JOIN regions USING (region_id)
  WHERE year = 2023 AND list_price > 50)
SELECT channel, region, medium, sum(margin) AS margin, count(*) AS lines
FROM margins GROUP BY CUBE (channel, region, medium);

-- Orders that met low stock: a join of two facts on a composite key.
WITH stock AS (
  SELECT item_id, warehouse_id, year, month, min(on_hand) AS lowest
  FROM inventory JOIN dates USING (date_id) GROUP BY ALL),
demand AS (
  SELECT item_id, warehouse_id, ship_mode_id, sold_date_id, quantity, net_paid FROM catalog_sales
  UNION ALL
  SELECT item_id, warehouse_id, ship_mode_id, sold_date_id, quantity, net_paid FROM web_sales)
SELECT warehouse_name, carrier, department, count(*) AS lines, sum(net_paid) AS at_risk,
  avg(list_price) AS usual_price
FROM demand
JOIN dates ON date_id = sold_date_id
JOIN stock USING (item_id, warehouse_id, year, month)
JOIN items USING (item_id) JOIN categories USING (category_id)
JOIN departments USING (department_id) JOIN warehouses USING (warehouse_id)
JOIN ship_modes USING (ship_mode_id)
WHERE lowest < quantity * 5 AND year = 2023
GROUP BY ALL;
