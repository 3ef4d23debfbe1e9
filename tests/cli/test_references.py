"""What a parent knows of its children, and which writes to it that stops."""

import json
import shlex
import shutil

import pyarrow as pa
import pytest
from delta_tables import append, load, refused, rows, version
from deltalake import DeltaTable, write_deltalake
from families import shop

REFER = ("key", "add", "orders", "--references", "customer=customers(id)")
on_iceberg = pytest.mark.also_on("iceberg")


def batch(lakekey, csv):
    (lakekey.folder / "batch.csv").write_text(csv)
    return "batch.csv"


def merge_delete(lakekey, key, table="customers"):
    return ("merge", table, batch(lakekey, f"id\n{key}\n"), "--delete-when", "true")


def children(lakekey, table="customers"):
    return lakekey.json("key", "show", table)["children"]


def last_command(message):
    return shlex.split(message.strip().rpartition("lakekey ")[2])


@on_iceberg
def test_a_parent_lists_a_child_while_it_has_a_reference(lakekey):
    customers, _ = shop(lakekey)
    assert children(lakekey) == ["orders"]
    assert "child orders" in lakekey("key", "show", "customers").stdout
    listed = version(customers)
    lakekey(*REFER)
    assert version(customers) == listed
    lakekey("key", "drop", "customers")
    assert children(lakekey) == ["orders"]
    lakekey("key", "drop", "orders", "--references", "customer")
    assert children(lakekey) == []
    lakekey(*merge_delete(lakekey, 1), "--key", "id")


@on_iceberg
def test_a_false_reference_leaves_the_parent_alone(lakekey):
    load(lakekey, "id\n1\n", name="customers")
    load(lakekey, "id,customer\n10,2\n", name="orders")
    refused(lakekey, *REFER, status=1)


@on_iceberg
@pytest.mark.parametrize("flags", [(), ("--dry-run",)])
def test_a_merge_deletes_no_row_that_has_children(lakekey, flags):
    shop(lakekey)
    message = refused(lakekey, *merge_delete(lakekey, 1), *flags, status=1)
    assert "2 rows of orders" in message
    assert "customer=1 is in 2 rows" in message
    missing = ("merge", "customers", batch(lakekey, "id\n1\n3\n"), "--delete-missing")
    assert "1 row of orders" in refused(lakekey, *missing, *flags, status=1)
    assert lakekey.json(*merge_delete(lakekey, 3), *flags)["deleted"] == 1


@on_iceberg
def test_a_referenced_value_may_move_to_another_row_but_not_vanish(lakekey):
    customers, _ = shop(lakekey)
    load(lakekey, "address\nbob@x\n", name="letters")
    lakekey("key", "add", "letters", "--references", "address=customers(email)")
    update = ("merge", "customers", batch(lakekey, "id,email\n3,rob@x\n"))
    assert "1 row of letters" in refused(lakekey, *update, status=1)
    lakekey("merge", "customers", batch(lakekey, "id,email\n3,ann@x\n2,bob@x\n"))
    assert rows(customers) == [(1, "Ann@x"), (2, "bob@x"), (3, "ann@x")]


@on_iceberg
def test_a_twin_that_stays_keeps_the_children(lakekey):
    customers, _ = shop(lakekey)
    append(customers, id=[1], email=["new@x"])
    lakekey("dedup", "customers", "--key", "id", "--ties", "last", "--in-place")
    append(customers, id=[1], email=["newer@x"])
    assert "orphan" in refused(lakekey, "dedup", "customers", "--drop-all", "--in-place", status=1)


@on_iceberg
def test_earlier_orphans_stop_nothing(lakekey):
    _, orders = shop(lakekey)
    append(orders, id=[14], customer=[99])
    lakekey(*merge_delete(lakekey, 3))


@on_iceberg
@pytest.mark.parametrize("csv", ["id,email\n1,a\n", "email\na\n", "id,email\nx1,a\nx2,b\n"])
def test_an_overwrite_keeps_the_values_that_are_referred_to(lakekey, csv):
    shop(lakekey)
    lakekey("key", "drop", "customers")
    overwrite = ("-o", "customers", "--overwrite")
    assert "of orders" in refused(lakekey, "cat", batch(lakekey, csv), *overwrite, status=1)
    lakekey("cat", batch(lakekey, "id,name\n2,b\n1,a\n"), *overwrite)
    assert children(lakekey) == ["orders"]


@on_iceberg
def test_a_restore_keeps_the_list_and_the_parents(lakekey):
    customers, _ = shop(lakekey)
    lakekey("merge", "customers", batch(lakekey, "id,email\n4,d\n"))
    lakekey("merge", "orders", batch(lakekey, "id,customer\n14,4\n"))
    restore = ("table", "restore", "customers", "--version", 0)
    assert "1 row of orders" in refused(lakekey, *restore, status=1)
    assert "orphans 1 row of orders" in lakekey(*restore, "--force").stderr
    assert len(rows(customers)) == 3
    assert children(lakekey) == ["orders"]


@on_iceberg
def test_a_restored_reference_is_listed_again(lakekey):
    shop(lakekey)
    lakekey("key", "drop", "orders")
    lakekey("table", "restore", "orders", "--version", 1)
    assert children(lakekey) == ["orders"]


def test_a_moved_or_copied_lake_guards_its_own_children(lakekey):
    shop(lakekey)
    for name in ("customers", "orders"):
        shutil.copytree(lakekey.folder / name, lakekey.folder / "copy" / name)
    assert "copy/orders" in refused(lakekey, "delete", "copy/customers", 1, status=1)
    lakekey("delete", "copy/customers", 1, "--cascade")
    assert [len(rows(lakekey.folder / name)) for name in ("orders", "copy/orders")] == [4, 2]


def test_the_copy_of_a_parent_has_no_children(lakekey):
    customers, orders = shop(lakekey)
    shutil.copytree(customers, lakekey.folder / "backup")
    assert lakekey.json("delete", "backup", 1, "--cascade")["cascaded"] == 0
    assert len(rows(orders)) == 4


def test_the_copy_of_a_child_is_never_changed(lakekey):
    _, orders = shop(lakekey)
    shutil.copytree(orders, lakekey.folder / "backup")
    message = refused(lakekey, "delete", "customers", 1, "--cascade", status=1)
    assert "2 rows of backup" in message
    lakekey(*last_command(message))
    lakekey("delete", "customers", 1, "--cascade")
    assert (len(rows(orders)), len(rows(lakekey.folder / "backup"))) == (2, 4)


@on_iceberg
def test_a_reference_that_the_parent_was_never_told_of(lakekey):
    """As the first release declared them."""
    customers, _ = shop(lakekey)
    lakekey("key", "drop", "customers", "--child", "orders")
    assert children(lakekey) == []
    dedup = ("dedup", "customers", "--key", "lower(email)", "--latest", "id", "--in-place")
    assert "does not list" in refused(lakekey, *dedup, "--repoint", status=1)
    message = refused(lakekey, "delete", "customers", "--cascade", 1, status=1)
    assert "lakekey key add orders --references" in message
    lakekey(*merge_delete(lakekey, 2))
    assert len(rows(customers)) == 2
    assert "lists no child" in refused(
        lakekey, "key", "drop", "customers", "--child", "orders", status=2
    )


def test_a_child_that_is_gone_or_made_anew(lakekey):
    _, orders = shop(lakekey)
    shutil.rmtree(orders)
    assert "orders, which is gone" in lakekey("delete", "customers", 1).stderr
    load(lakekey, "id,customer\n10,2\n", name="orders")
    assert lakekey("delete", "customers", 2, "--cascade").stderr == ""
    assert rows(orders) == [(10, 2)]


def test_a_child_that_cannot_be_read_stops_only_deletes(lakekey):
    _, orders = shop(lakekey)
    max((orders / "_delta_log").glob("*.json")).write_text("{")
    update = lakekey("merge", "customers", batch(lakekey, "id,email\n1,new@x\n"))
    assert "cannot tell" in update.stderr
    message = refused(lakekey, "delete", "customers", 3, status=2)
    assert "cannot tell whether rows of orders" in message
    lakekey(*last_command(message))
    lakekey("delete", "customers", 3)


def test_a_renamed_parent_column_is_no_way_round(lakekey):
    shop(lakekey)
    lakekey("table", "alter", "customers", "--rename", "id=number")
    assert "no longer has" in refused(lakekey, "delete", "customers", 1, status=2)
    lakekey("key", "add", "orders", "--references", "customer=customers(number)")
    assert "orphan" in refused(lakekey, "delete", "customers", 1, status=1)


def test_a_parent_that_is_a_file_or_cannot_be_written(lakekey):
    load(lakekey, "id,customer\n10,1\n", name="orders")
    (lakekey.folder / "customers.csv").write_text("id\n1\n")
    assert (
        lakekey("key", "add", "orders", "--references", "customer=customers.csv(id)").stderr == ""
    )
    customers = load(lakekey, "id\n1\n", name="customers")
    protocol = {"minReaderVersion": 1, "minWriterVersion": 7, "writerFeatures": ["unheardOf"]}
    (customers / "_delta_log" / f"{1:020}.json").write_text(json.dumps({"protocol": protocol}))
    assert "customers was not told of its child orders" in lakekey(*REFER).stderr
    assert lakekey.json("check", "orders")["references"][0]["parent"] == "customers"


@pytest.mark.parametrize(("child", "parent"), [("int32", "int64"), ("int64", "int16")])
def test_the_sides_may_have_different_types(lakekey, child, parent):
    customers = pa.table({"id": pa.array([1, 2, 3], parent), "email": ["a", "a", "b"]})
    write_deltalake(lakekey.folder / "customers", customers)
    orders = lakekey.folder / "orders"
    write_deltalake(orders, pa.table({"customer": pa.array([1, 3, None], child)}))
    lakekey(*REFER)
    lakekey("dedup", "customers", "--key", "email", "--latest", "id", "--in-place", "--repoint")
    lakekey("delete", "customers", 3, "--key", "id", "--cascade")
    assert rows(orders) == [(2,), (None,)]
    assert pa.schema(DeltaTable(orders).schema().to_arrow()).field(0).type == child


@on_iceberg
def test_cdc_reports_the_orphans_that_it_makes(lakekey):
    events = ("--key", "id", "--sequence-by", "seq", "--delete-when", "op = 'd'")
    lakekey("cdc", "customers", batch(lakekey, "id,seq,op\n1,1,i\n2,1,i\n"), *events)
    load(lakekey, "id,customer\n10,1\n11,1\n", name="orders")
    lakekey(*REFER)
    (lakekey.folder / "more.csv").write_text("id,seq,op\n1,2,d\n2,2,d\n")
    result = lakekey("cdc", "customers", "more.csv", *events, "--json")
    report = json.loads(result.stdout)
    assert (report["deleted"], report["orphaned_rows"]) == (2, 2)
    assert "orphans 2 rows of orders" in result.stderr


def test_a_pipeline_lists_its_children_and_reports_the_orphans_left_at_its_end(lakekey):
    def run(script):
        (lakekey.folder / "p.sql").write_text(script)
        return lakekey.json("run", "p.sql", "--lake", ".")["warnings"]

    run("""CREATE TABLE customers (id INT PRIMARY KEY);
        CREATE TABLE orders (id INT, customer INT REFERENCES customers);
        INSERT INTO customers VALUES (1), (2); INSERT INTO orders VALUES (10, 1), (11, 2)""")
    assert children(lakekey) == ["orders"]
    assert not run("DELETE FROM customers WHERE id = 1; DELETE FROM orders WHERE customer = 1")
    [warning] = run("CREATE OR REPLACE TABLE customers AS SELECT 3 AS id")
    assert "orphans 1 row of orders" in warning
    assert children(lakekey) == ["orders"]
