"""Tables that took Debezium's events when only a sequence was stored with each, and no position.

All have the key k and a column x.

- `postgres` and, under SCD 2, `history`: keys 1 and 2 from a snapshot at LSN 500, and then an
  update of 2 to "b" at 700.
- `mysql`: a truncate at bin.999999:100, and key 1 as "b" at bin.999999:400.
- `sqlserver`: key 1 as "a" and then "b", both at the time 1000.
- `nested`: key 1, whose x is an array of dates that was stored as its numbers.
"""

import json
import tarfile
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def sample(lakekey):
    with tarfile.open(Path(__file__).parent / "debezium/v1.tar.xz") as archive:
        archive.extractall(lakekey.folder, filter="data")


def apply(lakekey, table, *events, status=0):
    text = "".join(json.dumps(event) + "\n" for event in events)
    lakekey("cdc", table, "-", "--debezium", input=text, status=status)
    return sorted(lakekey("cat", table).stdout.split()[1:])


def update(k, x, **source):
    return {"op": "u", "after": {"k": k, "x": x}, "source": source}


def postgres(k, x, last_commit, lsn):
    return update(
        k, x, connector="postgresql", lsn=lsn, sequence=json.dumps([last_commit, str(lsn)])
    )


@pytest.mark.parametrize("last_commit", [None, "510"])
def test_a_transaction_that_was_open_during_the_snapshot_is_applied(lakekey, last_commit):
    events = [postgres(1, "new", last_commit, 400), postgres(2, "stale", "520", 600)]
    assert apply(lakekey, "postgres", *events) == ["1,new", "2,b"]
    versions = ["1,a,500,501", "1,new,501,", "2,a,500,600", "2,b,700,", "2,stale,600,700"]
    assert apply(lakekey, "history", *events, postgres(2, "b", "650", 700)) == versions


def test_a_binlog_number_outgrows_the_stored_ones(lakekey):
    def mysql(k, x, file, pos):
        return update(k, x, connector="mysql", server_id=1, file=f"bin.{file}", pos=pos, row=0)

    assert apply(lakekey, "mysql", mysql(1, "a", 999999, 300), mysql(2, "a", 999999, 50)) == ["1,b"]
    assert apply(lakekey, "mysql", mysql(1, "failover", "000007", 4), status=2) == ["1,b"]
    assert apply(lakekey, "mysql", mysql(1, "c", 10**6, 4), mysql(2, "c", 10**6, 9)) == [
        "1,c",
        "2,c",
    ]


def test_sql_server_goes_on_by_its_lsns(lakekey):
    def change(x, ms, number):
        lsn = f"00000027:00000ac0:000{number}"
        return update(1, x, connector="sqlserver", ts_ms=ms, commit_lsn=lsn, change_lsn=lsn)

    assert apply(lakekey, "sqlserver", change("a", 1000, 1), status=2) == ["1,b"]
    assert apply(lakekey, "sqlserver", change("a", 1000, 1), change("b", 1000, 2)) == ["1,b"]
    assert apply(lakekey, "sqlserver", change("d", 2000, 4)) == ["1,d"]
    assert apply(lakekey, "sqlserver", change("c", 2000, 3)) == ["1,d"]


def test_a_nested_column_keeps_the_encoding_that_it_has(lakekey):
    days = {
        "field": "x",
        "type": "array",
        "items": {"type": "int32", "name": "io.debezium.time.Date"},
    }
    schema = {"fields": [{"field": "after", "fields": [days]}]}
    assert apply(lakekey, "nested", {"schema": schema, "payload": update(1, [2], lsn=2)}) == [
        "1,[2]"
    ]
