"""Prints as JSON what pandas reads from the server at each URL.

usage: read_frames.py QUERY URL...
"""

# pandas needs sqlite3, and that needs the environment's C++ library. It cannot be imported once a
# wheel has loaded the system's older one, as has happened in pytest's own process.
import sqlite3  # noqa: F401

# isort: split
import datetime as dt
import json
import sys

import adbc_driver_postgresql.dbapi as adbc
import pandas as pd
import sqlalchemy as sa


def read(query, url):
    engine = sa.create_engine(url.replace("postgresql", "postgresql+psycopg"))
    late = sa.text("SELECT order_id, amount FROM orders WHERE day > :day ORDER BY 1")
    with engine.connect() as db, adbc.connect(url) as arrow_db:
        frames = {
            "query": pd.read_sql(query, db),
            "parameters": pd.read_sql(late, db, params={"day": dt.date(2024, 12, 1)}),
            "chunks": pd.concat(pd.read_sql(query, db, chunksize=4)),
            "table": pd.read_sql("orders", db).sort_values("order_id"),
            "schema": pd.read_sql_table("lines", db, schema="Back Office").sort_values("user"),
            "ADBC query": pd.read_sql(query, arrow_db),
            "ADBC table": pd.read_sql("customers", arrow_db).sort_values("customer_id"),
        }
    return {name: f"{frame.dtypes}\n{frame.to_csv(index=False)}" for name, frame in frames.items()}


json.dump([read(sys.argv[1], url) for url in sys.argv[2:]], sys.stdout)
