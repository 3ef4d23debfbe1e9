"""What only Iceberg's catalogs have: refs, schemas, staged tables and transactions."""

import json

import numpy as np
import pyarrow as pa
import pytest
from gate_lakes import SCHEMA, Refused, proxy_to, rows_of, send
from pyiceberg.catalog.rest import RestCatalog
from pyiceberg.exceptions import BadRequestError
from pyiceberg.types import StringType

from bench.proxy import Reply

KEY = ("--key", "id")
DECLARED = {"lakekey.key": json.dumps({"version": 1, "columns": ["id"]})}


@pytest.fixture
def lake(iceberg_lake):
    return iceberg_lake


def refused(text):
    return pytest.raises(BadRequestError, match=text)


def move_main(lake, table, snapshot):
    ref = {"ref-name": "main", "type": "branch", "snapshot-id": snapshot}
    body = {"requirements": [], "updates": [{"action": "set-snapshot-ref"} | ref]}
    return send(lake.gate.url, "POST", lake.path(table), body)


def held_back(lake, write):
    """The body of the commit that `write` sends to a URL, which gets no further."""
    bodies = []

    def keep(request):
        if request.method == "POST":
            bodies.append(json.loads(request.body))
            return Reply(502)
        return None

    with proxy_to(lake.upstream) as front, pytest.raises(Exception, match=r"502|Gateway"):
        front.meddle = keep
        write(front.url)
    return bodies[0]


def test_rollbacks_and_merges_of_branches(lake):
    lake.create("t", [1, 1])
    dirty = lake.load("t").current_snapshot().snapshot_id
    lake.overwrite("t", [1])
    clean = lake.load("t").current_snapshot().snapshot_id
    lake.lakekey("key", "add", lake / "t", *KEY)
    status, _, text = move_main(lake, "t", dirty)
    assert status == 400 and "id=1" in text
    assert move_main(lake, "t", clean)[0] == 200
    for branch, key, status in (("bad", 1, 400), ("good", 2, 200)):
        lake.load("t").manage_snapshots().create_branch(clean, branch).commit()
        lake.load("t").append(rows_of([key]), branch=branch)
        assert move_main(lake, "t", lake.load("t").refs()[branch].snapshot_id)[0] == status
    assert lake.ids("t") == [1, 2]


def test_a_rollback_mends_a_table_that_cannot_be_read(lake):
    lake.create("t", [1], *KEY)
    good = lake.load("t").current_snapshot().snapshot_id
    lake.append("t", [2], via=lake.upstream)
    lake.load("t").io.delete(lake.load("t").current_snapshot().manifest_list)
    assert move_main(lake, "t", good)[0] == 200
    assert lake.ids("t") == [1]


def test_a_key_follows_its_column_and_keeps_it(lake, ice):
    ice.create("t", rows_of([1]))
    lake.lakekey("key", "add", lake / "t", *KEY)
    with lake.load("t").update_schema() as update:
        update.rename_column("id", "number").add_column("note", StringType())
    with refused("number=1"):
        lake.load("t").append(rows_of([1]).rename_columns({"id": "number"}))
    with refused("no longer declare"), lake.load("t").update_schema() as update:
        update.delete_column("number")
    with refused("no longer declare"), lake.load("t").transaction() as transaction:
        transaction.remove_properties("lakekey.key")
    with lake.load("t").transaction() as transaction:
        transaction.set_properties(owner="sales")


def test_an_identifier_is_a_key_and_must_hold_when_it_is_set(lake, ice):
    required = SCHEMA.set(0, SCHEMA.field(0).with_nullable(False))
    ice.create("t", rows_of([1, 1]).cast(required))
    with refused("id=1"), lake.load("t").update_schema() as update:
        update.set_identifier_fields("id")
    lake.load("t").overwrite(rows_of([1]).cast(required))
    with lake.load("t").update_schema() as update:
        update.set_identifier_fields("id")
    with refused("id=1"):
        lake.load("t").append(rows_of([1]).cast(required))
    with refused("no longer declare"), lake.load("t").update_schema() as update:
        update.set_identifier_fields()


def test_a_table_is_checked_as_it_is_created(lake, ice):
    def create(rows, stage_via):
        name = f"{ice.name}.t"
        staging = RestCatalog("ice", uri=stage_via)
        with staging.create_table_transaction(name, SCHEMA, properties=DECLARED) as transaction:
            transaction.append(rows_of(rows))
            staging.uri = lake.gate.url

    with refused("id=1"):
        create([1, 1], lake.gate.url)
    with refused("did not begin through this gate"):
        create([1], lake.upstream)
    with proxy_to(lake.gate.url) as spy:
        bodies = []
        spy.meddle = lambda request: bodies.append(request.body)
        lake.gate = spy
        create([1], spy.url)
        assert lake.ids("t") == [1]
        # The credentials of the staging must not serve whoever learns the table's id later.
        status, _, text = send(spy.url, "POST", lake.path("t"), bodies[-1])
        assert status == 400 and "did not begin through this gate" in text


def test_a_transaction_is_judged_as_a_whole(lake, ice):
    lake.create("p", [1], *KEY)
    lake.create("c", [(10, "", 1)], *KEY, "--references", f"parent={lake / 'p'}(id)")

    def commit(method, **tables):
        changes = [
            held_back(lake, lambda via, t=table, r=rows: method(t, r, via))
            | {"identifier": {"namespace": [ice.name], "name": table}}
            for table, rows in tables.items()
        ]
        body = {"table-changes": changes}
        status, _, text = send(lake.gate.url, "POST", "/v1/transactions/commit", body)
        return text if status >= 300 else None

    assert commit(lake.append, c=[(11, "", 2)], p=[2]) is None
    assert "id=10" in commit(lake.append, p=[3], c=[(10, "", 3)])
    assert "parent=4" in commit(lake.append, c=[(12, "", 4)], p=[3])
    assert "parent=1" in commit(lake.overwrite, p=[2], c=[(10, "", 1)])
    assert (lake.ids("p"), lake.ids("c")) == ([1, 2], [10, 11])
    assert commit(lake.overwrite, p=[5], c=[(10, "", 5)]) is None


def test_what_is_not_understood_is_refused(lake):
    lake.create("t", [1], *KEY)
    path, duplicate = lake.path("t"), held_back(lake, lambda via: lake.append("t", [1], via))
    registration = {"name": "t", "metadata-location": "/x", "overwrite": True}
    for method, target, body in (
        ("POST", path + "/", duplicate),
        ("POST", path.replace("/tables/", "//tables//"), duplicate),
        ("POST", path.replace("/tables/", "/tables;a=b/"), duplicate),
        ("POST", path.replace("/tables/", "/%74ables/"), duplicate),
        ("POST", path.replace("/tables/", "/views/../tables/"), duplicate),
        ("POST", path + "?a=b", duplicate),
        ("PUT", path, duplicate),
        ("POST", path, json.dumps(duplicate) + "x"),
        ("POST", path, json.dumps(duplicate).encode("utf-16")),
        ("POST", path, json.dumps(duplicate).replace("add-snapshot", "ADD-SNAPSHOT")),
        ("POST", path, "[" * 100_000),
        ("POST", path, {"updates": [{"action": "set-location", "location": "/elsewhere"}]}),
        ("POST", path, {"updates": [7]}),
        ("POST", path.replace("tables/t", "register"), registration),
    ):
        status, _, text = send(lake.gate.url, method, target, body)
        assert status == 400 and "message" in json.loads(text)["error"], (target, body)
    assert lake.ids("t") == [1]


def test_a_caller_who_may_not_load_the_table_learns_nothing_of_it(lake):
    lake.create("t", [4711], *KEY)
    duplicate = held_back(lake, lambda via: lake.append("t", [4711], via))
    with proxy_to(lake.upstream) as front:
        gate = lake.start_gate(front.url)

        def check_token(request):
            token = request.headers.get("authorization")
            return None if token == "Bearer right-secret" else Reply(401, f"not {token}".encode())

        front.meddle = check_token
        for token, expected in (("right-secret", 400), ("wrong-secret", 401)):
            headers = {"Authorization": f"Bearer {token}"}
            status, _, text = send(gate.url, "POST", lake.path("t"), duplicate, headers)
            assert (status, "id=4711" in text) == (expected, expected == 400)
        assert "-secret" not in gate.output()
        front.meddle = lambda request: Reply(500) if request.method == "GET" else None
        assert send(gate.url, "POST", lake.path("t"), duplicate)[0] == 503
        assert not [request for request in front.requests if request.method == "POST"]


def test_a_check_that_runs_out_of_time_is_refused(lake):
    lake.create("t", [1], *KEY)
    valid = held_back(lake, lambda via: lake.append("t", [2], via))
    with proxy_to(lake.upstream) as front:
        gate = lake.start_gate(front.url, "--timeout", "2s")
        front.delay_seconds = 2.1
        status, _, text = send(gate.url, "POST", lake.path("t"), valid)
    assert status == 503 and "ran out of time" in text
    assert lake.ids("t") == [1]


def test_nested_namespaces(lake, ice):
    ice.catalog.create_namespace((ice.name, "eu"), {"location": f"file://{ice.location}/eu"})
    lake.create("eu.p", [1], *KEY)
    lake.create("c", [(10, "", 1)], "--references", f"parent={lake / 'eu.p'}(id)")
    lake.append("eu.p", [2])
    lake.append("c", [(11, "", 2)])
    with pytest.raises(Refused, match="would orphan"):
        lake.overwrite("eu.p", [1])


def test_the_filters_of_a_large_index_are_kept_and_still_find_each_key(lake, ice):
    """Only a run of over 256 segments has them kept."""
    ids = np.random.default_rng(1).permutation(7_000_000) * 2_000_000_014
    ice.create("t", pa.table({"id": ids}))
    lake.lakekey("key", "add", lake / "t", *KEY)
    for start in (0, 5000, 10_000):
        some = ids[start : start + 5000]
        lake.load("t").append(pa.table({"id": some + 1}))
        with refused("5,000 repeated values"):
            lake.load("t").append(pa.table({"id": some}))
