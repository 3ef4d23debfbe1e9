"""Tables that say where their files go, and how they are sorted."""

import pyarrow as pa
import pytest
from iceberg_writing import files_of, named_files, own_rows, parquet, rows_of
from pyiceberg.transforms import IdentityTransform

VACUUM = ("--apply", "--retain-hours", "0", "--force")


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("place", ["else where%41", "{table}/data/own"])
def test_files_go_where_the_table_says(lakekey, ice, version, place):
    folder = lakekey.folder / place.format(table=ice.location / "t")
    properties = {"write.data.path": f"{folder}/d/", "write.metadata.path": f"{folder}/m"}
    ice.create("t", pa.table({"id": [1, 2], "v": [0, 0]}), properties=properties)
    if version == 3:
        lakekey("table", "alter", ice / "t", "--property", "format-version=3")
    for value in (1, 2):
        batch = parquet(lakekey.folder, "a.parquet", id=[2, 3], v=[value] * 2)
        lakekey("merge", ice / "t", batch, "--key", "id")
    before = {path for path in named_files(ice.load("t")) if path.suffix != ".json"}
    assert {(path.suffix == ".avro", path.parent) for path in before} == {
        (False, folder / "d"),
        (True, folder / "m"),
    }

    anothers = lakekey.folder / parquet(lakekey.folder, f"{folder}/d/anothers.parquet", id=[1])
    lakekey("table", "vacuum", ice / "t", *VACUUM)
    after = named_files(ice.load("t"))
    assert before - after
    assert {path for path in before if path.exists()} == before & after
    assert anothers.exists() == ("{table}" not in place)
    assert rows_of(ice.read("t")) == own_rows(lakekey, ice / "t") == [(1, 0), (2, 2), (3, 2)]


def test_a_relative_folder_is_refused(lakekey, ice):
    batch = parquet(lakekey.folder, "a.parquet", id=[1])
    refused = lakekey("cat", batch, "-o", ice / "t", "--property=write.data.path=d", status=2)
    assert "an absolute path" in refused.stderr
    ice.create("t", schema=pa.schema({"id": pa.int64()}), properties={"write.data.path": "d"})
    refused = lakekey("cat", batch, "-o", ice / "t", "--append", status=2)
    assert "write.data.path" in refused.stderr


def test_a_sort_order_stays_and_no_file_claims_it(lakekey, ice):
    table = ice.create("t", schema=pa.schema({"id": pa.int64()}))
    table.update_sort_order().asc("id", IdentityTransform()).commit()
    lakekey("merge", ice / "t", parquet(lakekey.folder, "a.parquet", id=[3, 1]), "--key", "id")
    table = ice.load("t")
    assert len(table.sort_order().fields) == 1
    assert [file.sort_order_id for file in files_of(table)] == [None]
