"""dedup copies the pages of a row group that has no loser."""

import struct
from decimal import Decimal

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

FORCED = ["--stress-force", "copy-pages"]


def rows(count, first=0):
    numbers = range(first, first + count)
    return pa.table(
        {
            "id": pa.array(numbers, pa.int64()),
            "name": [None if n % 7 == 0 else f"name {n * n % 1009}" for n in numbers],
            "kind": [("a", "b", "")[n % 3] for n in numbers],
            "small": pa.array([n % 200 - 100 for n in numbers], pa.int8()),
            "flag": [n % 5 == 0 for n in numbers],
            "share": [(-0.0, 1.5, None)[n % 3] for n in numbers],
            "amount": pa.array([Decimal(n) / 100 for n in numbers], pa.decimal128(12, 2)),
            "at": pa.array(numbers, pa.timestamp("us", "UTC")),
            "nothing": pa.nulls(count, pa.string()),
        }
    )


def page_bytes(path, group, name):
    """Before compression, and with page headers."""
    file = pq.ParquetFile(path)
    chunk = file.metadata.row_group(group).column(file.schema_arrow.get_field_index(name))
    return chunk.total_uncompressed_size


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"use_dictionary": False, "data_page_size": 500, "write_batch_size": 37},
        {"dictionary_pagesize_limit": 800, "write_batch_size": 50, "write_page_checksum": True},
        {"data_page_version": "1.0"},
        {"compression": "zstd"},
        {"store_decimal_as_integer": True},
        {"use_deprecated_int96_timestamps": True},
        {"use_dictionary": False, "column_encoding": {"id": "DELTA_BINARY_PACKED"}},
    ],
)
@pytest.mark.parametrize("out", [["out.parquet"], ["out", "--format", "parquet"]])
def test_rows_and_statistics_are_those_of_a_rewrite(lakekey, tmp_path, options, out):
    (tmp_path / "in").mkdir()
    # The second row group loses a row, and the second file has other types and another order.
    late = pa.concat_tables([rows(1, 1500), rows(1999, 3000)])
    late = late.set_column(3, "small", late["small"].cast(pa.int16()))
    pq.write_table(rows(3000), tmp_path / "in/a.parquet", row_group_size=1000, **options)
    pq.write_table(late.select(late.column_names[::-1]), tmp_path / "in/b.parquet", **options)
    lakekey("dedup", "in", "--key", "id", "-o", "plain.parquet")
    lakekey("dedup", "in", "--key", "id", "-o", *out, *FORCED)

    [path] = (tmp_path / "out").iterdir() if len(out) > 1 else [tmp_path / out[0]]
    file = pq.ParquetFile(path, page_checksum_verification=True)
    expected = pq.read_table(tmp_path / "plain.parquet")
    assert file.read().equals(expected)
    assert duckdb.sql(f"FROM '{path}' EXCEPT ALL FROM expected").fetchall() == []
    sizes = [file.metadata.row_group(i).num_rows for i in range(file.num_row_groups)]
    assert sizes == [1000, 999, 1000, 2000]
    for group in range(4):
        for i, values in enumerate(file.read_row_group(group).to_pydict().values()):
            chunk = file.metadata.row_group(group).column(i)
            present = [value for value in values if value is not None]
            assert chunk.has_offset_index
            if chunk.physical_type == "INT96":
                continue
            assert chunk.statistics.null_count == len(values) - len(present)
            if present and chunk.path_in_schema != "amount":
                assert (chunk.statistics.min, chunk.statistics.max) == (min(present), max(present))


@pytest.mark.parametrize("version", ["1.0", "2.0"])
@pytest.mark.parametrize("nullable", [True, False])
def test_large_row_groups_are_copied_without_being_asked(lakekey, tmp_path, version, nullable):
    schema = pa.schema([("id", pa.int64(), nullable), ("kind", pa.string(), nullable)])
    ids = [n * 0x9E3779B97F4A7C15 % 2**63 for n in range(70_000)]
    table = pa.table([ids, ["some text"] * 70_000], schema=schema)
    pq.write_table(table, tmp_path / "in.parquet", use_dictionary=False, data_page_version=version)
    lakekey("dedup", "in.parquet", "--key", "id", "-o", "out.parquet")
    assert pq.read_table(tmp_path / "out.parquet").equals(table)
    # lakekey's own encoder would have used a dictionary.
    assert page_bytes(tmp_path / "out.parquet", 0, "kind") > 70_000 * len("some text")


def test_false_statistics_are_neither_believed_nor_copied(lakekey, tmp_path):
    path = tmp_path / "in.parquet"
    pq.write_table(pa.table({"id": [111_111, 5, 999_999, 7, 8, 7]}), path, row_group_size=3)
    data = path.read_bytes()
    footer = len(data) - 8 - struct.unpack("<I", data[-8:-4])[0]
    lie = data[footer:].replace(struct.pack("<q", 999_999), struct.pack("<q", 6))
    path.write_bytes(data[:footer] + lie)
    assert pq.read_metadata(path).row_group(0).column(0).statistics.max == 6
    lakekey("dedup", "in.parquet", "--key", "id", "-o", "out.parquet", *FORCED)
    found = pq.read_table(tmp_path / "out.parquet", filters=[("id", ">", 6)])
    assert found["id"].to_pylist() == [111_111, 999_999, 8, 7]


def test_a_page_that_fails_its_checksum_is_not_copied(lakekey, tmp_path):
    path = tmp_path / "in.parquet"
    table = pa.table({"id": [1, 2], "note": ["a first text", "quite another one"]})
    pq.write_table(table, path, write_page_checksum=True, write_statistics=False)
    path.write_bytes(path.read_bytes().replace(b"quite", b"quiet"))
    error = lakekey.json("dedup", "in.parquet", "--key", "id", "-o", "o.parquet", *FORCED, status=2)
    assert "in.parquet" in error["error"]["message"]
    assert "checksum" in error["error"]["message"]
    assert not (tmp_path / "o.parquet").exists()
