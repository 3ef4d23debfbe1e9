"""Each command as a function: its keywords, its report and its failures."""

import inspect
import json
import pickle
import signal
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import psycopg
import pyarrow as pa
import pytest
from tune.made_up_logs import write_example

import lakekey as lk
from tools.serving import Endpoint

RULE = {"key": "order_id", "latest": ["updated_at", "ingest_id"]}


def whole(report):
    """The report, whose class must declare just the fields that it has."""
    declared = set(inspect.get_annotations(type(report))) | (
        {"rows"} if isinstance(report, lk.reports.SqlReport) else set()
    )
    assert report.to_dict().keys() == declared
    assert repr(report)
    return report


@pytest.mark.filterwarnings("ignore::lakekey.LakekeyWarning")
def test_a_tables_life(lakekey):
    report = whole(lk.check(Path("orders.csv"), key=["order_id"], examples=1))
    assert not report
    in_shell = lakekey.json("check", "data/orders.csv", "--key=order_id", "--examples=1", status=1)
    assert report.to_dict() == json.loads(json.dumps(in_shell).replace("data/", ""))
    assert whole(lk.cat("orders.csv", output="t", properties={"owner": "a=b"})).rows == 10
    assert whole(lk.dedup("t", **RULE, dry_run=True)).examples[0]["rows"] == 3
    assert lk.dedup("t", **RULE, in_place=True, deletion_vectors=True, quarantine="q").removed == 4
    assert whole(lk.key.add("t", **RULE)).rule["latest"] == "updated_at,ingest_id"
    assert lk.key.show("t").key == ["order_id"]
    assert "RELY" in whole(lk.key.export("t", name="a.b.c")).statements[-1]
    assert whole(lk.merge("t", "changes.csv", txn="job:1")).inserted == 1
    assert lk.merge("t", "changes.csv", txn="job:1").skipped
    assert lk.check("t", memory_limit=64_000_000, threads=1)
    assert whole(lk.audit("t", no_samples=True)).tables[0]["keys"][0]["declared"]
    described = whole(lk.table.describe("t"))
    assert (described.properties["owner"], "deletionVectors" in described.features) == ("a=b", True)
    assert whole(lk.profile("t", stats=["count"], min_unique=0.9)).to_arrow()[
        "order_id"
    ].to_pylist() == ["7"]
    assert whole(lk.table.compact("t")).rows_purged > 0
    assert len(whole(lk.table.history("t", limit=2)).commits) == 2
    assert whole(lk.table.vacuum("t", retain_hours=0, force=True)).files
    assert lk.key.drop("t").key == []
    assert whole(lk.table.restore("t", version=0)).committed
    assert (lk.cat("t").rows, lk.cat("t", version=1).rows) == (10, 6)
    views = {"key": "view_id", "ttl": timedelta(hours=1), "checkpoint": "state", "once": True}
    batches = []
    streamed = whole(lk.stream("views.csv", output="v", **views, on_batch=batches.append))
    assert streamed.rows_out == sum(batch.rows_out for batch in batches) == lk.cat("v").rows < 9


def test_sync_takes_rows(postgres, database):
    target = {"to": postgres.url(database), "table": "t", "key": "k", "latest": "v"}
    rows = pa.table({"k": [1, 1, 2], "v": [2, 1, 3]})
    assert whole(lk.sync(rows, **target)).upserted == 2
    with postgres.connect(database) as connection:
        assert connection.execute("TABLE t ORDER BY k").fetchall() == [(1, 2), (2, 3)]
    assert whole(lk.verify_sync(rows, **target))
    assert not lk.verify_sync(rows.slice(1), **target)


def test_sql_joins_rows_in_memory_to_the_lake():
    query = "SELECT sum(amount) AS total FROM sales JOIN country USING (country_id)"
    with pytest.raises(lk.ViolationError, match="10000 becomes 20000"):
        lk.sql(query)
    fixed = lk.dedup("country.csv")
    assert whole(lk.sql(query, tables={"country": fixed})).rows == [[10000]]
    twice = pa.concat_tables([fixed.to_arrow()] * 2)
    with pytest.raises(lk.ViolationError, match="inflated"):
        lk.sql(query, tables={"country": twice})
    assert lk.sql(query, tables={"country": twice}, on_fanout="fix", quiet=True).rows == [[10000]]
    assert lk.sql(query, explain=True, quiet=True).joins[0]["cardinality"] != "many-to-one"
    with pytest.raises(lk.UsageError, match="does not end in a query"):
        lk.sql("")


def test_a_failed_pipeline_raises_with_its_report():
    Path("p.sql").write_text(
        "CREATE MATERIALIZED VIEW a AS SELECT ${n} AS n;"
        "CREATE MATERIALIZED VIEW b (CONSTRAINT small EXPECT (n < 5) "
        "ON VIOLATION FAIL UPDATE) AS SELECT * FROM a"
    )
    assert len(whole(lk.run("p.sql", lake="good", params={"n": 1})).steps) == 2
    with pytest.raises(lk.ViolationError, match="small") as failure:
        lk.run(["p.sql"], lake="bad", params={"n": 7})
    assert [step["status"] for step in failure.value.report.steps] == ["done", "failed"]


def test_tune_takes_one_log_or_several():
    write_example(Path())
    assert whole(lk.tune("before")).findings[0]["value"] == 3000
    assert lk.tune(["before"] * 2, compare="after").comparison["verdict"] == "keep"


def test_mcp_answers_on_standard_output():
    hello = {
        "protocolVersion": "2025-06-18",
        "capabilities": {},
        "clientInfo": {"name": "t", "version": "1"},
    }
    request = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello})
    program = f"import sys; sys.path[:] = {sys.path}; import lakekey; lakekey.mcp('.', max_rows=5)"
    answer = subprocess.check_output(
        [sys.executable, "-c", program], input=request + "\n", text=True
    )
    assert json.loads(answer)["result"]["serverInfo"]["name"] == "lakekey"


def test_serve_answers_until_it_is_interrupted():
    program = f"import sys; sys.path[:] = {sys.path}; import lakekey; lakekey.serve('.', port=0)"
    with subprocess.Popen(
        [sys.executable, "-c", program], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as python:
        try:
            endpoint = Endpoint(int(python.stdout.readline().split()[-1]), python.pid)
            with endpoint.connect() as db:
                assert db.execute("SELECT sum(amount) FROM sales").fetchone() == (10_000,)
        finally:
            python.send_signal(signal.SIGINT)
        assert "KeyboardInterrupt" in python.stderr.read()
    with pytest.raises(psycopg.OperationalError, match="refused"):
        endpoint.connect()


@pytest.mark.parametrize(
    ("source", "keywords", "error", "text"),
    [
        ("orders.csv", {"key": "orderid"}, lk.UsageError, "did you mean .*order_id"),
        ("orders.csv", {"kee": "order_id"}, lk.UsageError, "no keyword kee.*did you mean key"),
        ("orders.csv", {"where": ["a", "b"]}, lk.UsageError, "has 2 values"),
        ("orders.csv", {"where": True}, lk.UsageError, "cannot be true"),
        ("orders.csv", {"exact": "no"}, lk.UsageError, "True or False"),
        ("orders.csv", {"prefer": {"status": []}}, lk.UsageError, "empty list"),
        ("orders.csv", {"prefer": {"a": "x", "b": "y"}}, lk.UsageError, "has 2 values"),
        (None, {}, lk.UsageError, "source is missing"),
        ("orders.csv", {"key": []}, lk.UsageError, "empty list"),
        ("orders.csv", {"where": ""}, lk.UsageError, "is empty"),
        ("orders.csv", {"where": "status = 'a\0b'"}, lk.UsageError, "NUL"),
        ("orders.csv", {"output": "sales.csv"}, lk.ExistsError, "overwrite=True"),
        ("--help", {}, lk.NotFoundError, "--help"),
        ([1, 2], {}, lk.UsageError, "a list is neither"),
        (
            pa.table({"k": [None, 1]}),
            {"key": "k", "null_keys": "reject"},
            lk.ViolationError,
            "row 1",
        ),
        (pa.table({"k": [1]}), {"in_place": True}, lk.UsageError, "needs a Delta table"),
    ],
)
def test_exceptions_carry_the_hint(source, keywords, error, text):
    with pytest.raises(error, match=f"(?s){text}") as failure:
        lk.dedup(source, **keywords)
    copy = pickle.loads(pickle.dumps(failure.value))
    assert (type(copy), copy.hint) == (error, failure.value.hint)
    assert copy.hint and str(copy).endswith(copy.hint)


def test_awkward_text_is_passed_as_it_is():
    rows = pa.table({"a,b": [1, 1, 1], "from": ["x,y", "it's", "-z"], "n": [1, 2, 3]})
    lk.cat(rows, output="-é t.csv")
    for best, n in (("x,y", 1), ("it's", 2), ("-z", 3)):
        kept = lk.dedup(
            "-é t.csv",
            key=['"a,b"'],
            prefer={"from": [best]},
            types={"a,b": "tinyint"},
            where="-n < 0",
        ).to_arrow()
        assert (kept["n"].to_pylist(), kept["a,b"].type) == ([n], pa.int8())


def test_a_table_must_be_a_path():
    with pytest.raises(TypeError):
        lk.merge(["t"], "changes.csv", key="order_id")
    assert not Path("t").exists()


def test_forget_erases_only_with_apply():
    lk.merge("t", pa.table({"id": [1, 2, 3]}), key="id")
    assert whole(lk.forget("t", [1])).dry_run
    assert lk.forget("t", [1], apply=True).erased_rows == 1
    table = lk.Table("t")
    assert table.cat().rows == 2
    assert table.forget(pa.table({"id": [2]}), apply=True).remaining == []
    assert table.cat().to_arrow()["id"].to_pylist() == [3]


def test_vacuum_deletes_only_with_apply():
    for _ in range(2):
        lk.cat("sales.csv", output="t", overwrite=True)
    for keywords in ({}, {"dry_run": False}, {"apply": False}, {"apply": True, "dry_run": True}):
        assert lk.table.vacuum("t", retain_hours=0, force=True, **keywords).dry_run
    assert not lk.table.vacuum("t", retain_hours=0, force=True, apply=True).dry_run


def test_a_server_is_not_started_with_a_bad_value():
    with pytest.raises(lk.UsageError, match="whole number"):
        lk.serve(".", port=-1)


def test_warnings_point_at_the_caller():
    rows = pa.table({"k": pa.nulls(2, pa.int64())})
    with pytest.warns(lk.LakekeyWarning, match="NULL keys count as equal") as caught:
        lk.dedup(rows, key="k")
    assert caught[0].filename == __file__


@pytest.mark.filterwarnings("error")
def test_a_report_has_the_warnings_of_a_quiet_call():
    rows = pa.table({"k": pa.nulls(2, pa.int64())})
    [warning] = lk.dedup(rows, key="k", quiet=True).warnings
    assert "NULL keys count as equal" in warning


def test_assert_unique():
    lk.assert_unique("sales.csv", exact=True)
    with pytest.raises(AssertionError, match=r"(?s)3 keys repeated.*1001") as failure:
        lk.assert_unique("orders.csv", "order_id")
    assert failure.value.report.surplus_rows == 4
    nulls = pa.table({"k": [1, None]})
    lk.assert_unique(nulls, "k", allow_null=True)
    with pytest.raises(AssertionError, match="NULL"):
        lk.assert_unique(nulls, "k")


@pytest.mark.filterwarnings("ignore::lakekey.LakekeyWarning")
def test_create_auto_cdc_flow():
    def flow(target, *events, **more):
        names = ["user id", "city", "op", "day", "n"]
        source = pa.Table.from_pylist([dict(zip(names, each, strict=True)) for each in events])
        return lk.create_auto_cdc_flow(
            target=target,
            source=source,
            keys=["user id"],
            sequence_by=more.pop("sequence_by", "STRUCT(day, n)"),
            apply_as_deletes="op = 'DELETE'",
            except_column_list=["op", "day", "n"],
            **more,
        )

    def rows(table):
        return sorted(tuple(row.values()) for row in lk.cat(table).to_arrow().to_pylist())

    events = [(1, "b", "UPDATE", 2, 1), (1, "a", "INSERT", 1, 9), (2, "c", "DELETE", 3, 1)]
    flow("latest", *events)
    assert flow("latest", (2, "late", "INSERT", 2, 1)).stale == 1
    assert flow("latest", (3, "d", "INSERT", 1, 1), name="fill", once=True).inserted == 1
    assert flow("latest", (4, "e", "INSERT", 1, 1), name="fill", once=True).skipped
    assert rows("latest") == [(1, "b"), (3, "d")]
    flow("history", *events, sequence_by="day", stored_as_scd_type="2")
    assert rows("history") == [(1, "a", 1, 2), (1, "b", 2, None)]
    with pytest.raises(lk.UsageError, match="sequence_by takes text"):
        flow("other", *events, sequence_by=object())
