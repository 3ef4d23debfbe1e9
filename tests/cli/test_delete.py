"""`delete`, apart from the histories in test_reference_histories.py."""

import pyarrow as pa
import pytest
from delta_tables import actions, append, files, load, refused, rows, version
from deltalake import DeltaTable
from families import shop
from merging import either_way

on_iceberg = pytest.mark.also_on("iceberg")
CHANGES = ("--property", "delta.enableChangeDataFeed=true")


def counts(report):
    return report["deleted"], report["missing"], report["cascaded"]


@either_way
@pytest.mark.also_on("iceberg", "s3")
def test_rows_go_by_key_and_a_rerun_changes_nothing(lakekey, vectors):
    _, orders = shop(lakekey, "--deletion-vectors", vectors)
    command = ("delete", "orders", "--threads", 2, 10, 12, 12, 99)
    report = lakekey.json(*command)
    assert (counts(report), report["version"]) == ((2, 1, 0), version(orders))
    assert (report["bytes_to_rewrite"] == 0) == (vectors == "on")
    assert rows(orders) == [(11, 1), (13, None)]
    again = lakekey.json(*command)
    assert (counts(again), again["committed"]) == ((0, 3, 0), False)
    assert again["version"] == report["version"]


@on_iceberg
def test_another_key_takes_all_of_its_rows_and_null_only_if_asked(lakekey):
    _, orders = shop(lakekey)
    (lakekey.folder / "keys.csv").write_text("customer,why\n1,a\n,b\n")
    command = ("delete", "orders", "--keys", "keys.csv", "--key", "customer")
    assert counts(lakekey.json(*command)) == (2, 1, 0)
    assert counts(lakekey.json(*command, "--null-keys", "group")) == (1, 1, 0)
    assert rows(orders) == [(12, 2)]


@on_iceberg
def test_a_dry_run_says_what_a_cascade_would_take(lakekey):
    shop(lakekey)
    assert "--cascade" in refused(lakekey, "delete", "customers", "--dry-run", 1, status=1)
    before = files(lakekey.folder)
    planned = lakekey.json("delete", "customers", "--dry-run", "--cascade", 1)
    assert files(lakekey.folder) == before
    assert planned["children"] == [{"table": "orders", "rows": 2, "version": None}]
    assert counts(planned) == counts(lakekey.json("delete", "customers", "--cascade", 1))


@either_way
def test_the_change_feed_has_the_rows_and_the_log_has_no_key(lakekey, vectors):
    customers, orders = shop(lakekey, *CHANGES, "--deletion-vectors", vectors)
    lakekey("delete", "customers", "Ann@x", "--key", "email", "--cascade")
    for table, ids in ((customers, [1]), (orders, [10, 11])):
        feed = pa.table(DeltaTable(table).load_cdf(starting_version=version(table)).read_all())
        assert sorted(feed["id"].to_pylist()) == ids
        assert set(feed["_change_type"].to_pylist()) == {"delete"}
    assert "Ann@x" not in str(actions(customers, "commitInfo"))


@on_iceberg
def test_a_step_of_a_job_is_done_once(lakekey):
    customers, _ = shop(lakekey)
    command = ("delete", "customers", "--txn", "nightly:1", 3)
    assert lakekey.json(*command)["deleted"] == 1
    append(customers, id=[3], email=["back@x"])
    assert lakekey.json(*command)["skipped"]
    assert len(rows(customers)) == 3


def test_a_cascade_that_cannot_finish_does_not_begin(lakekey):
    shop(lakekey)
    load(lakekey, "order_id\n10\n", name="lines")
    lakekey("key", "add", "lines", "--references", "order_id=orders(id)")
    lakekey("table", "alter", "orders", "--property", "delta.appendOnly=true")
    assert "append-only" in refused(lakekey, "delete", "customers", 1, "--cascade", status=2)


def test_a_table_that_cdc_keeps_takes_only_events(lakekey):
    shop(lakekey)
    (lakekey.folder / "events.csv").write_text("id,seq,customer\n1,1,3\n")
    lakekey("cdc", "visits", "events.csv", "--key", "id", "--sequence-by", "seq")
    lakekey("key", "add", "visits", "--references", "customer=customers(id)")
    assert "as an event" in refused(lakekey, "delete", "visits", 1, status=2)
    assert "visits is kept" in refused(lakekey, "delete", "customers", 3, "--cascade", status=2)


def test_a_chain_is_followed_up_to_the_limit(lakekey):
    table = load(lakekey, "id,up\n0,0\n" + "".join(f"{i + 1},{i}\n" for i in range(1001)))
    lakekey("key", "add", "t", "--key", "id", "--references", "up=t(id)")
    assert "1,000 levels" in refused(lakekey, "delete", "t", 0, "--cascade", status=2)
    assert counts(lakekey.json("delete", "t", 990, "--cascade")) == (1, 0, 11)
    assert counts(lakekey.json("delete", "t", 988, 989)) == (2, 0, 0)
    assert len(rows(table)) == 988


@pytest.mark.parametrize(
    ("words", "naming"),
    [
        (("t", 1), "--key"),
        (("t", "--key", "k"), "no keys"),
        (("t", "x", "--key", "k"), "x"),
        (("in.csv", 1, "--key", "k"), "in.csv"),
    ],
)
def test_mistakes_are_named(lakekey, words, naming):
    load(lakekey, "k\n1\n")
    assert naming in refused(lakekey, "delete", *words, status=2)
