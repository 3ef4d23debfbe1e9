"""Prints as JSON what the ODBC driver learns from the server at a URL, and how a query ends.

usage: odbc.py URL QUERY
"""

import datetime as dt
import json
import sys
from decimal import Decimal
from urllib.parse import urlsplit

import pyodbc

url = urlsplit(sys.argv[1])
db = pyodbc.connect(
    driver=f"{sys.prefix}/lib/psqlodbcw.so",
    server=url.hostname,
    port=url.port,
    database=url.path[1:],
    uid=url.username,
)
cursor = db.cursor()


def rows(result, without=()):
    names = [column[0] for column in result.description]
    return [
        {name: repr(value) for name, value in zip(names, row, strict=True) if name not in without}
        for row in result.fetchall()
    ]


found = {
    "tables": rows(cursor.tables(tableType="TABLE")),
    "columns": rows(cursor.columns("orders"), without=["table oid"]),
    "primary": rows(cursor.primaryKeys("orders")),
    "false": rows(cursor.primaryKeys("regions", schema="public")),
    "imported": rows(cursor.foreignKeys(foreignTable="orders")),
    "exported": rows(cursor.foreignKeys(table="orders")),
    "indexes": rows(cursor.statistics("lines", schema="Back Office")),
    "procedures": rows(cursor.procedures(schema="public")),
    "types": rows(cursor.getTypeInfo()),
    "orders": rows(cursor.execute("SELECT * FROM orders ORDER BY order_id")),
    # The rest needs the table that each column comes from, which serve does not send.
    "description": [repr((name, kind, scale)) for name, kind, *_, scale, _ in cursor.description],
    "filtered": rows(
        cursor.execute(
            """SELECT {fn ucase(status)} AS status, {fn year(day)} AS y, sum(amount) AS total,
                 sum(quantity) / count(*) AS each
               FROM orders WHERE day >= ? AND amount > ? AND status <> ? AND quantity < ?
                 AND ordered_at < {ts '2025-01-01 00:00:00'}
               GROUP BY 1, 2 ORDER BY 1, 2""",
            dt.date(2023, 12, 1),
            Decimal("10.5"),
            "open",
            30,
        )
    ),
}
try:
    found["ending"] = len(cursor.execute(sys.argv[2]).fetchall())
except pyodbc.Error as error:
    found["ending"] = " ".join(error.args)
json.dump(found, sys.stdout)
