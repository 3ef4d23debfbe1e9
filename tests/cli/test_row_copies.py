"""The copies from which SCD 2 reads the stored events of a few keys."""

import datetime
import decimal
import random
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, QueryBuilder

KEYS = 40_007
POINT = pa.struct({"x": pa.int16(), "tags": pa.list_(pa.string())})
COLUMNS = {
    "flag": (pa.bool_(), lambda n: n % 3 == 0),
    "tiny": (pa.int8(), lambda n: n % 256 - 128),
    "wide": (pa.int64(), lambda n: n * 0x9E3779B97F4A7C15 % 2**64 - 2**63),
    "ratio": (pa.float32(), lambda n: n / 8 - 100),
    "price": (pa.decimal128(30, 2), lambda n: decimal.Decimal((n % 7 - 3) * 10**24 + n)),
    "day": (pa.date32(), lambda n: datetime.date.fromordinal(700_000 + n)),
    "kind": (pa.string(), lambda n: "abc"[: n % 4]),
    "text": (pa.binary(), lambda n: random.Random(n).randbytes(n % 300)),
    "points": (pa.list_(POINT), lambda n: [{"x": -n % 99, "tags": ["é"] * (n % 3)}, None][: n % 5]),
    "pairs": (pa.map_(pa.string(), pa.int32()), lambda n: [(str(n), n or None)] * (n % 2)),
}


def events(keys, s):
    """Each column has its NULLs in other rows."""
    columns = {
        name: pa.array([None if (k + s) % (i + 5) == 0 else make(k + s) for k in keys], kind)
        for i, (name, (kind, make)) in enumerate(COLUMNS.items())
    }
    return pa.table({"k": list(keys), "s": [s] * len(keys)} | columns)


def copies(table):
    return sorted(table.glob("_lakekey_state/*/_lakekey/*/*.rows"))


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    file = tmp_path_factory.mktemp("events") / "first.parquet"
    pq.write_table(events(range(KEYS), 1), file, row_group_size=9001)
    return file


@pytest.fixture
def table(lakekey, first):
    lakekey("cdc", "t", first, "--key=k", "--sequence-by=s", "--scd=2", "--threads=1")
    assert copies(lakekey.folder / "t")
    return lakekey.folder / "t"


def close_versions(lakekey, keys, *flags, more=None):
    """Returns the bytes read, having compared the closed versions with their first events."""
    rows = events(keys, 2)
    pq.write_table(
        rows.append_column(*more) if more else rows, lakekey.folder / f"{keys[0]}.parquet"
    )
    report = lakekey.json("cdc", "t", f"{keys[0]}.parquet", *flags)
    query = f"""SELECT k, s, {", ".join(COLUMNS)} FROM t
                WHERE "__END_AT" = 2 AND k IN ({", ".join(map(str, keys))}) ORDER BY k"""
    found = QueryBuilder().register("t", DeltaTable(lakekey.folder / "t")).execute(query)
    assert pa.table(found.read_all()).to_pylist() == events(keys, 1).to_pylist()
    return report["bytes_read"]


def test_a_batch_reads_its_own_events_and_survives_the_loss_of_the_copies(lakekey, table):
    with_copies = close_versions(lakekey, [*range(0, KEYS, 401), KEYS - 2, KEYS - 1])
    for damage in (lambda data: data[:-100], lambda data: bytes(len(data) // 2) + data):
        before = copies(table)
        for copy in before:
            copy.write_bytes(damage(copy.read_bytes()))
        start = len(list(lakekey.folder.glob("*.parquet")))
        assert close_versions(lakekey, range(start, KEYS - 2, 401)) > 4 * with_copies
        assert len(copies(table)) == len(before)
        assert not set(copies(table)) & set(before)


def test_the_copies_follow_a_new_column(lakekey, table):
    before = copies(table)
    slow = close_versions(lakekey, range(0, KEYS, 401), "--evolve-schema", more=("n", [[7] * 100]))
    assert not set(copies(table)) & set(before)
    assert close_versions(lakekey, range(1, KEYS, 401), more=("n", [[7] * 100])) * 4 < slow


def test_vacuum_keeps_one_copy_of_a_live_file_and_a_purge_none(lakekey, table):
    kept = copies(table)
    shutil.copy(kept[0], kept[0].with_name(f"{1:020}-gone.rows"))
    lakekey("table", "vacuum", "t", "--apply")
    assert copies(table) == kept
    lakekey("cdc", "t", "--purge", "k = 299")
    assert copies(table) == []
