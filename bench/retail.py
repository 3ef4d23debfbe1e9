"""A retailer's warehouse with three sales channels, and long reports over it.

No key is declared. Every key holds, and every report counts each value once.
"""

from pathlib import Path

import duckdb

from bench.tpch import script_queries, write_lake

QUERIES = script_queries(Path(__file__).with_suffix(".sql"))
DAYS = 1461
#: Sales at scale 1.
CHANNELS = {"store": 2_400_000, "catalog": 1_200_000, "web": 600_000}
OUTLETS = {"store": "store_id", "catalog": "call_center_id", "web": "web_site_id"}


def _selects(scale: float) -> dict[str, str]:
    """Each table as a query. `pick(i, salt, n)` is a repeatable number from 1 to n."""
    items, customers = max(200, int(18_000 * scale)), max(500, int(100_000 * scale))
    addresses = customers // 2

    def rows(count: int, columns: str) -> str:
        return f"SELECT {columns} FROM range(1, {count + 1}) t(i)"

    def outlet(name: str, count: int) -> str:
        return rows(
            count,
            f"i AS {name}_id, '{name} ' || i AS {name}_name, pick(i, 1, {addresses}) AS address_id",
        )

    day = "(DATE '2020-12-31' + i::INTEGER)"
    tables = {
        "dates": rows(
            DAYS + 60,
            f"""i AS date_id, {day} AS day, year({day}) AS year, quarter({day}) AS quarter,
            month({day}) AS month, i // 7 AS week_number, dayname({day}) AS weekday""",
        ),
        "departments": rows(5, "i AS department_id, 'department ' || i AS department"),
        "categories": rows(
            20, "i AS category_id, 'category ' || i AS category, i % 5 + 1 AS department_id"
        ),
        "brands": rows(100, "i AS brand_id, 'brand ' || i AS brand"),
        "items": rows(
            items,
            """i AS item_id, 'item ' || i AS item_name, pick(i, 1, 100) AS brand_id,
            pick(i, 2, 20) AS category_id, money(i, 3, 100) AS list_price,
            money(i, 4, 50) AS unit_cost""",
        ),
        "regions": rows(4, "i AS region_id, 'region ' || i AS region"),
        "states": rows(40, "i AS state_id, 'state ' || i AS state, i % 4 + 1 AS region_id"),
        "addresses": rows(
            addresses,
            "i AS address_id, 'city ' || pick(i, 1, 300) AS city, pick(i, 2, 40) AS state_id",
        ),
        "income_bands": rows(10, "i AS income_band_id, i * 15000 AS upper_bound"),
        "households": rows(
            720, "i AS household_id, pick(i, 1, 10) AS income_band_id, i % 5 AS vehicles"
        ),
        "demographics": rows(
            2000, "i AS demographic_id, 'level ' || i % 7 AS education, 'MSD'[i % 3 + 1] AS marital"
        ),
        "customers": rows(
            customers,
            f"""i AS customer_id, 'customer ' || i AS customer_name,
            pick(i, 1, {addresses}) AS address_id, pick(i, 2, 720) AS household_id,
            pick(i, 3, 2000) AS demographic_id, pick(i, 4, {DAYS}) AS first_date_id""",
        ),
        "stores": outlet("store", 12),
        "call_centers": outlet("call_center", 6),
        "web_sites": outlet("web_site", 30),
        "warehouses": outlet("warehouse", 5),
        "promotions": rows(300, "i AS promotion_id, ['mail', 'tv', 'radio'][i % 3 + 1] AS medium"),
        "ship_modes": rows(20, "i AS ship_mode_id, 'carrier ' || i % 6 AS carrier"),
        "reasons": rows(35, "i AS reason_id, 'reason ' || i AS reason"),
        "inventory": f"""SELECT w * 28 AS date_id, i AS item_id, h AS warehouse_id,
            pick(i * 1000 + w, h, 500) AS on_hand
            FROM range(1, 53) a(w), range(1, {items + 1}, 2) b(i), range(1, 6) c(h)""",
    }
    for salt, (channel, size) in enumerate(CHANNELS.items(), 1):
        sales, order = max(2000, int(size * scale)), f"i // 6 * 3 + {salt}"
        outlets = {"store": 12, "catalog": 6, "web": 30}[channel]
        tables[f"{channel}_sales"] = rows(
            sales,
            f"""i // 6 AS order_number, i % 6 + 1 AS line_number,
            i // 6 * 6 * {DAYS} // {sales + 1} + 1 AS sold_date_id,
            sold_date_id + pick(i, 1, 20) AS ship_date_id,
            pick({order}, 2, {customers}) AS customer_id,
            pick({order}, 3, {addresses}) AS address_id,
            pick({order}, 4, 720) AS household_id, pick({order}, 5, 2000) AS demographic_id,
            pick({order}, 6, {outlets}) AS {OUTLETS[channel]},
            pick(i * 3 + {salt}, 7, {items}) AS item_id,
            nullif(pick(i, 8, 301) - 1, 0) AS promotion_id, pick(i, 9, 5) AS warehouse_id,
            pick(i, 10, 20) AS ship_mode_id, pick(i, 11, 20) AS quantity,
            money(i, 12, 900) AS net_paid, money(i, 13, 200) - 60 AS net_profit""",
        )
        tables[f"{channel}_returns"] = f"""
            SELECT order_number, line_number, item_id, customer_id, {OUTLETS[channel]},
              ship_date_id + 10 AS returned_date_id, pick(order_number, 1, 35) AS reason_id,
              (quantity + 1) // 2 AS returned_quantity, (net_paid / 2)::DECIMAL(9, 2) AS refund
            FROM {channel}_sales WHERE pick(order_number * 6 + line_number, 2, 10) = 1"""
    return tables


def make_lake(lakekey: Path, scale: float, folder: Path) -> None:
    db = duckdb.connect()
    db.execute(
        """CREATE MACRO pick(i, salt, n) AS
             (hash(i * 64 + salt) % n::UBIGINT)::BIGINT + 1;
           CREATE MACRO money(i, salt, n) AS (pick(i, salt, n * 100) / 100)::DECIMAL(9, 2)"""
    )
    for name, select in _selects(scale).items():
        db.execute(f"CREATE TABLE {name} AS {select}")
    write_lake(lakekey, db, folder)
