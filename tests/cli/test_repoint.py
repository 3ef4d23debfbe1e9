"""`dedup --map` and `--repoint`."""

import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from delta_tables import append, files, load, refused, rows, version
from deltalake import DeltaTable, write_deltalake
from families import shop

on_iceberg = pytest.mark.also_on("iceberg")
BY_EMAIL = ("dedup", "customers", "--key", "lower(email)", "--latest", "id")
IN_PLACE = (*BY_EMAIL, "--in-place")
REPOINT = (*IN_PLACE, "--repoint")
MAP = "loser_id,loser_email,winner_id,winner_email\n1,Ann@x,2,ann@x\n"


@pytest.mark.also_on("iceberg", "s3")
def test_two_customers_become_one_with_all_of_their_orders(lakekey):
    customers, orders = shop(lakekey)
    assert "--repoint" in refused(lakekey, *IN_PLACE, "--map", "map.csv", status=1)
    before = files(lakekey.folder)
    assert lakekey.json(*REPOINT, "--map", "map.csv", "--dry-run")["repointed"] == 2
    assert files(lakekey.folder) == before
    report = lakekey.json(*REPOINT, "--map", "map.csv")
    assert (report["removed"], report["repointed"]) == (1, 2)
    assert [(child["table"], child["rows"]) for child in report["children"]] == [("orders", 2)]
    assert rows(customers) == [(2, "ann@x"), (3, "bob@x")]
    assert rows(orders) == [(10, 2), (11, 2), (12, 2), (13, None)]
    for flags in ((), ("--overwrite",)):
        assert lakekey.json(*REPOINT, "--map", "map.csv", *flags)["repointed"] == 0
        assert (lakekey.folder / "map.csv").read_text() == MAP


@pytest.mark.parametrize("name", ["map.csv", "map.parquet", "map"])
def test_the_map_of_an_interrupted_run_is_accepted_and_no_other(lakekey, name):
    shop(lakekey)
    lakekey(*BY_EMAIL, "-o", "copy.csv", "--map", name)
    other = ("dedup", "customers", "--key", "lower(email)", "--order-by", "id", "--in-place")
    assert "--overwrite" in refused(lakekey, *other, "--repoint", "--map", name, status=2)
    assert lakekey.json(*REPOINT, "--map", name)["repointed"] == 2
    assert lakekey("cat", name, "--format", "csv").stdout == MAP


@pytest.mark.parametrize("flags", [(), ("--stress-spill",), ("--stress-collide", "--threads", 1)])
def test_the_map_pairs_each_loser_with_its_winner_in_input_order(lakekey, flags):
    draw = random.Random(1)
    people = [
        {"k": draw.choice([None, "hot", "hot", str(draw.randrange(200))]), "v": v, "tags": [v]}
        for v in draw.sample(range(1500), 1500)
    ]
    pq.write_table(pa.Table.from_pylist(people), lakekey.folder / "in.parquet", row_group_size=400)
    command = ("dedup", "in.parquet", "--key", "k", "--latest", "v", "--where", "v > 9", *flags)
    lakekey(*command, "-o", "out.parquet", "--map", "map.parquet")
    people = [row for row in people if row["v"] > 9]
    best = {row["k"]: row for row in sorted(people, key=lambda row: row["v"])}
    assert pq.read_table(lakekey.folder / "map.parquet").to_pylist() == [
        {f"loser_{name}": row[name] for name in row}
        | {f"winner_{name}": best[row["k"]][name] for name in row}
        for row in people
        if row is not best[row["k"]]
    ]


def test_the_map_of_text_keeps_its_spelling(lakekey):
    command = ("dedup", "-", "--key", "k", "-o", "out.csv", "--overwrite", "--map", "-", "-q")
    command += ("--input-format", "csv")
    header = "loser_k,loser_v,winner_k,winner_v\n"
    assert lakekey(*command, input="k,v\n07,1.50\n07,2.0\n").stdout == f"{header}07,1.50,07,2.0\n"
    assert lakekey(*command, input="k,v\n1,2\n").stdout == header
    assert lakekey(*command, input="").stdout == ""


@pytest.mark.parametrize(
    ("words", "naming"),
    [
        ((*BY_EMAIL, "-o", "out.csv", "--repoint"), "--in-place"),
        ((*IN_PLACE, "--map", "m.csv", "--ties", "all"), "one winner"),
        (("dedup", "customers", "--in-place", "--repoint", "--drop-all"), "one winner"),
        (("dedup", "customers", "--in-place", "--exact", "--map", "m.csv"), "--key"),
        ((*IN_PLACE, "--map", "customers/m.csv"), "inside"),
        ((*IN_PLACE, "--map", "m.csv", "--quarantine", "m.csv"), "same place"),
        ((*REPOINT, "--map", "orders", "--overwrite"), "no map"),
        ((*REPOINT, "--map", "-"), "pipe"),
    ],
)
def test_mistakes_are_named(lakekey, words, naming):
    shop(lakekey)
    before = files(lakekey.folder)
    assert naming in lakekey(*words, status=2).stderr
    assert files(lakekey.folder) == before


@on_iceberg
@pytest.mark.parametrize("key", [("--key", "customer"), ("--unique", "customer + 0")])
def test_no_child_moves_if_one_would_repeat_its_key(lakekey, key):
    shop(lakekey)
    load(lakekey, "customer,theme\n1,dark\n2,light\n", name="profiles")
    lakekey("key", "add", "profiles", *key, "--references", "customer=customers(id)")
    message = refused(lakekey, *REPOINT, "--map", "map.csv", status=1)
    assert "cannot move the rows of profiles" in message
    lakekey("delete", "profiles", "--key", "customer", 1)
    lakekey(*REPOINT)


def test_a_move_breaks_no_other_reference(lakekey):
    shop(lakekey)
    load(lakekey, "customer,n\n1,7\n", name="addresses")
    lakekey("key", "add", "addresses", "--references", "customer=customers(id)")
    load(lakekey, "customer,n\n1,7\n", name="parcels")
    lakekey("key", "add", "parcels", "--references", "customer,n=addresses")
    assert "orphan 1 row of parcels" in refused(lakekey, *REPOINT, status=1)
    lakekey("key", "drop", "parcels")
    lakekey("key", "add", "addresses", "--references", "customer,n=parcels")
    assert "customer,n=parcels" in refused(lakekey, *REPOINT, status=1)


def test_a_move_breaks_no_check_constraint(lakekey):
    _, orders = shop(lakekey)
    DeltaTable(orders).alter.add_constraint({"c": "id > 11 OR customer = 1"})
    assert "cannot move the rows of orders" in refused(lakekey, *REPOINT, status=1)


@pytest.mark.parametrize(
    ("csv", "naming"),
    [("5,a\n,a\n", "has a NULL in (code)"), ("5,a\n6,a\n5,b\n7,b\n", "different winners")],
)
def test_a_child_with_no_one_place_to_go_is_refused(lakekey, csv, naming):
    load(lakekey, f"code,email\n{csv}", name="customers")
    load(lakekey, "code\n5\n", name="orders")
    lakekey("key", "add", "orders", "--references", "code=customers")
    command = ("dedup", "customers", "--key", "email", "--ties", "last", "--in-place", "--repoint")
    assert naming in refused(lakekey, *command, status=1)


def test_an_earlier_fault_of_the_child_stops_nothing(lakekey):
    _, orders = shop(lakekey)
    append(orders, id=[10], customer=[99])
    assert lakekey.json(*REPOINT)["repointed"] == 2


def test_composite_text_references_move_between_partitions_as_updates(lakekey):
    load(lakekey, "shop,code,email\na,x,ann\nb,y,ann\nb,x,bob\n", name="customers")
    orders = lakekey.folder / "orders"
    held = {
        "id": [1, 2, 3],
        "code": ["x", "x", None],
        "shop": ["a", "b", "a"],
        "tags": [[1], [], []],
    }
    settings = {"delta.enableChangeDataFeed": "true"}
    write_deltalake(orders, pa.table(held), partition_by="shop", configuration=settings)
    lakekey("key", "add", "orders", "--references", "shop,code=customers")
    lakekey("dedup", "customers", "--key", "email", "--ties", "last", "--in-place", "--repoint")
    assert rows(orders) == [(1, "y", "b", [1]), (2, "x", "b", []), (3, None, "a", [])]
    feed = pa.table(DeltaTable(orders).load_cdf(starting_version=version(orders)).read_all())
    changes = sorted((row["_change_type"], row["code"]) for row in feed.to_pylist())
    assert changes == [("update_postimage", "y"), ("update_preimage", "x")]


def test_a_moved_row_keeps_its_identity_and_is_computed_anew(lakekey):
    shop(lakekey)
    (lakekey.folder / "p.sql").write_text("""
        CREATE TABLE visits (id BIGINT GENERATED ALWAYS AS IDENTITY,
          customer BIGINT REFERENCES customers, twice BIGINT GENERATED ALWAYS AS (customer * 2));
        INSERT INTO visits (customer) VALUES (1)""")
    lakekey("run", "p.sql", "--lake", ".")
    lakekey(*REPOINT)
    assert lakekey("cat", "visits", "--format", "csv").stdout == "id,customer,twice\n1,2,4\n"
