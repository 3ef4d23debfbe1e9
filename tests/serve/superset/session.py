"""Uses Superset's API as its pages do, on the server at each URL, and writes results.json.

usage: session.py URL...

Superset runs in this process, with its own state in the current folder.
"""

import json
import os
import secrets
import sys
from pathlib import Path

PASSWORD = secrets.token_hex()
Path("settings.py").write_text(f"""
SECRET_KEY = {secrets.token_hex()!r}
WTF_CSRF_ENABLED = TALISMAN_ENABLED = RATELIMIT_ENABLED = False
""")
os.environ |= {
    "SUPERSET_HOME": str(Path.cwd()),
    "SUPERSET_CONFIG_PATH": str(Path("settings.py").absolute()),
    "SCARF_ANALYTICS": "false",
    "DO_NOT_TRACK": "1",
}

import prison  # noqa: E402
from flask_appbuilder import Model  # noqa: E402
from superset import appbuilder, db, security_manager  # noqa: E402
from superset.app import create_app  # noqa: E402

GRAINS = "PT1S PT30S PT1M PT5M PT15M PT30M PT1H P1D P1W P1M P3M P1Y".split()  # noqa: SIM905
JOIN = "SELECT o.*, d.{} FROM orders o JOIN {} d ON o.{key} = d.{key}"


def start():
    app = create_app()
    with app.app_context():
        # The tables as they are today, without years of migrations.
        Model.metadata.create_all(db.engine)
        appbuilder.add_permissions(update_perms=True)
        security_manager.sync_role_definitions()
        admin = security_manager.find_role("Admin")
        security_manager.add_user("admin", "A", "A", "admin@example.com", admin, PASSWORD)
    client = app.test_client()
    client.post("/login/", data={"username": "admin", "password": PASSWORD})
    return client


def call(path, body=None, **query):
    """The JSON of an answer, which must be a success."""
    method = client.get if body is None else client.post
    answer = method(f"/api/v1/{path}", json=body, query_string=query)
    assert answer.status_code < 300, (path, answer.text)
    return answer.json


def metric(aggregate, column):
    label = f"{aggregate}({column})"
    simple = {"expressionType": "SIMPLE", "column": {"column_name": column}}
    return simple | {"aggregate": aggregate, "label": label}


def expression(sql, label):
    return {"expressionType": "SQL", "sqlExpression": sql, "label": label}


def axis(column, grain):
    return expression(column, column) | {"columnType": "BASE_AXIS", "timeGrain": grain}


def where(column, op, value=None):
    return {"col": column, "op": op, "val": value}


def chart(dataset, **query):
    """Its columns and rows, or the error that it shows."""
    body = {"datasource": {"id": dataset, "type": "table"}, "queries": [query], "force": True}
    answer = client.post("/api/v1/chart/data", json=body)
    if answer.status_code != 200:
        return {"error": answer.text}
    [result] = answer.json["result"]
    rows = sorted(result["data"], key=repr) if "orderby" not in query else result["data"]
    return {"columns": result["colnames"], "types": result["coltypes"], "rows": rows}


def draw_charts(orders, joined, dirty):
    total, by_status = metric("SUM", "amount"), {"columns": ["status"]}
    aggregates = [
        metric(aggregate, column)
        for aggregate in ("SUM", "AVG", "MIN", "MAX", "COUNT", "COUNT_DISTINCT")
        for column in ("amount", "quantity", "weight")
    ]
    filters = {
        "range of days": [where("day", "TEMPORAL_RANGE", "2024-02-01 : 2024-09-15")],
        "range of times": [where("ordered_at", "TEMPORAL_RANGE", "2024-02-01T10:30 : 2024-09-15")],
        "range of instants": [where("paid_at", "TEMPORAL_RANGE", "2024-02-01 : 2024-03-01")],
        "list": [where("status", "IN", ["paid", "Returned"]), where("region_id", "NOT IN", [2])],
        "comparisons": [where("amount", ">=", 100.5), where("quantity", "!=", 7)],
        "patterns": [where("status", "ILIKE", "%RE%"), where("status", "LIKE", "R_t%")],
        "nulls": [where("is_gift", "IS TRUE"), where("rating", "IS NOT NULL")],
    }
    ranked = {"metrics": [total], "orderby": [[total, False]]}
    return {
        **{
            f"{column} by {grain}": chart(orders, columns=[axis(column, grain)], metrics=[total])
            for column in ("ordered_at", "paid_at", "day")
            for grain in (GRAINS[-5:] if column == "day" else GRAINS)
        },
        **{
            name: chart(orders, metrics=["count", total], filters=tests, **by_status)
            for name, tests in filters.items()
        },
        "aggregates": chart(orders, metrics=aggregates, **by_status),
        "bins": chart(
            orders,
            columns=[expression("(quantity / 10) * 10", "bin")],
            metrics=[expression("sum(amount) / count(*)", "each")],
            extras={"having": "count(*) > 20", "where": "extract(dow FROM day) < 6"},
        ),
        "raw rows": chart(
            orders,
            columns=["order_id", "day", "paid_at", "amount", "rating", "is_gift", "tags"],
            orderby=[["order_id", False]],
            row_limit=20,
            row_offset=5,
        ),
        "top 3": chart(joined, columns=["name"], row_limit=3, **ranked),
        "top 3 series": chart(
            joined,
            columns=[axis("ordered_at", "P3M"), "name"],
            metrics=[total],
            series_columns=["name"],
            series_limit=3,
            series_limit_metric=total,
        ),
        "dirty": chart(dirty, columns=["region"], **ranked),
    }


def explore(name, url):
    settings = {"database_name": name, "sqlalchemy_uri": url}
    call("database/test_connection/", settings)
    database = call("database/", settings)["id"]

    def add(table, **more):
        body = {"database": database, "schema": "public", "table_name": table, **more}
        return call("dataset/", body)["id"]

    def columns(dataset):
        found = call(f"dataset/{dataset}")["result"]["columns"]
        return sorted(
            [column["column_name"], column["type"], column["is_dttm"]] for column in found
        )

    orders = add("orders")
    joined = add("named", sql=JOIN.format("name", "customers", key="customer_id"))
    # To add a dataset Superset runs its query, so this one gets its duplicates afterwards.
    distinct = "(SELECT DISTINCT * FROM regions)"
    dirty = add("placed", sql=JOIN.format("region", distinct, key="region_id"))
    doubling = JOIN.format("region", "regions", key="region_id")
    assert client.put(f"/api/v1/dataset/{dirty}", json={"sql": doubling}).status_code == 200
    tables = call(f"database/{database}/tables/", q=prison.dumps({"schema_name": "public"}))
    about = call(f"database/{database}/table_metadata/", name="orders", schema="public")
    lab = {"database_id": database, "schema": "Back Office", "runAsync": False}
    lab["sql"] = 'SELECT "Line No", count(*) AS n FROM lines GROUP BY 1 ORDER BY 1'
    doubling_lab = lab | {"schema": "public", "sql": doubling}
    return {
        "schemas": sorted(call(f"database/{database}/schemas/")["result"]),
        "tables": [table["value"] for table in tables["result"]],
        "metadata": {part: about[part] for part in ("columns", "primaryKey", "foreignKeys")},
        "columns": [columns(orders), columns(joined)],
        "values": sorted(call(f"datasource/table/{joined}/column/name/values/")["result"]),
        "SQL Lab": call("sqllab/execute/", lab)["data"],
        "dirty in SQL Lab": client.post("/api/v1/sqllab/execute/", json=doubling_lab).text,
        "charts": draw_charts(orders, joined, dirty),
    }


client = start()
results = [explore(f"server {number}", url) for number, url in enumerate(sys.argv[1:])]
Path("results.json").write_text(json.dumps(results))
