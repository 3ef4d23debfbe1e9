"""Row copies of version 1.

`t` has had `cdc --scd 2 --stress-force row-copies` of the 40 events in `first.parquet`, whose
columns are of every kind that a block stores.
"""

import itertools
import struct
import tarfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import DeltaTable, QueryBuilder


def copies(folder):
    return sorted(folder.glob("t/_lakekey_state/*/_lakekey/*/*.rows"))


def reseeded(copy, old_name, new_name):
    """The bytes of a copy of three blocks, with the checksums that go with another name."""
    old, new = (int(name[:20]) for name in (old_name, new_name))
    data = bytearray(copy)
    for block, (_, end) in enumerate(itertools.pairwise(struct.unpack("<4Q", copy[-32:]))):
        (checksum,) = struct.unpack_from("<Q", data, end - 8)
        struct.pack_into("<Q", data, end - 8, checksum ^ (old + block) ^ (new + block))
    return bytes(data)


def test_versions_are_closed_from_a_stored_copy(lakekey):
    with tarfile.open(Path(__file__).parent / "row_copies/v1.tar.xz") as archive:
        archive.extractall(lakekey.folder, filter="data")
    first = pq.read_table(lakekey.folder / "first.parquet")

    def apply(rows, s):
        rows = rows.set_column(1, "s", pa.array([s] * len(rows)))
        pq.write_table(rows, lakekey.folder / f"{s}.parquet")
        lakekey("cdc", "t", f"{s}.parquet", "--stress-force=row-copies")

    # Unpacking gives the data file a new stamp, so its copy is wanted under another name.
    (stored,) = copies(lakekey.folder)
    sample = stored.read_bytes()
    apply(first.slice(0, 1).set_column(0, "k", pa.array([-1])), 2)
    copy = max(copies(lakekey.folder), key=lambda each: each.stat().st_size)
    copy.write_bytes(reseeded(sample, stored.name, copy.name))

    apply(first.slice(10, 25).set_column(2, "flag", pa.array([None] * 25, pa.bool_())), 3)
    assert copy.exists()
    query = f"""SELECT {", ".join(first.column_names)} FROM t WHERE "__END_AT" = 3 ORDER BY k"""
    found = QueryBuilder().register("t", DeltaTable(lakekey.folder / "t")).execute(query)
    assert pa.table(found.read_all()).to_pylist() == first.slice(10, 25).to_pylist()
