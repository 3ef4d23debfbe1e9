"""A history key through a table's handle."""

import pyarrow as pa
import pytest
from deltalake import write_deltalake

import lakekey as lk


def versions(*rows):
    return pa.table([*zip(*rows, strict=True)], schema=pa.schema(dict.fromkeys("kfe", pa.int64())))


def test_a_handle_declares_enforces_and_checks_a_history():
    write_deltalake("t", versions((1, 1, 4), (1, 5, None)))
    table = lk.Table("t")
    assert table.add_key(key="k", history=["f", "e"]).history["inclusive_end"]
    with pytest.raises(lk.ViolationError, match="more than one open version"):
        table.merge(versions((1, 9, None)), key=["k", "f"])
    table.merge(versions((1, 5, 8), (1, 9, None)), key=["k", "f"])
    assert table.check().holds
    write_deltalake("t", versions((1, 8, 8)), mode="append")
    assert table.check().history_fault == "1 key has versions that overlap"
