"""An Iceberg table that cdc keeps, with its two side tables.

It has applied events/1.csv, which writes the key 1 at sequence 5 and deletes the key 2 at 9.
"""

import json
import tarfile
from pathlib import Path

import fastavro
import pytest

WRITTEN_AT = "file:///sample"


def relocate(path, location):
    """Iceberg's paths are absolute, and a list has the sizes of its manifests."""
    with path.open("rb") as file:
        reader = fastavro.reader(file)
        records = list(reader)
    for record in records:
        if "data_file" in record:
            entry = record["data_file"]
            entry["file_path"] = entry["file_path"].replace(WRITTEN_AT, location)
        else:
            record["manifest_path"] = record["manifest_path"].replace(WRITTEN_AT, location)
            manifest = path.with_name(Path(record["manifest_path"]).name)
            record["manifest_length"] = manifest.stat().st_size
    header = {key: value for key, value in reader.metadata.items() if not key.startswith("avro.")}
    with path.open("wb") as file:
        fastavro.writer(file, json.loads(reader.metadata["avro.schema"]), records, metadata=header)


@pytest.fixture(autouse=True)
def sample(lakekey, ice):
    with tarfile.open(Path(__file__).parent / "iceberg/v1.tar.xz") as archive:
        archive.extractall(lakekey.folder, filter="data")
    location = ice.location.as_uri()
    for pattern in ("*/metadata/*-m0.avro", "*/metadata/*-list.avro"):
        for path in ice.location.glob(pattern):
            relocate(path, location)
    for path in ice.location.glob("*/metadata/*.metadata.json"):
        path.write_text(path.read_text().replace(WRITTEN_AT, location))
        ice.catalog.register_table(f"{ice.name}.{path.parent.parent.name}", path.as_uri())


def test_cdc_goes_on_from_its_files_and_tombstones(lakekey, ice):
    (lakekey.folder / "events/1.csv").unlink()
    (lakekey.folder / "events/2.csv").write_text("id,v,seq,op\n1,late,4,u\n2,late,8,u\n3,new,1,u\n")
    assert "Applied 3 events" in lakekey("cdc", ice / "t", "events", "--except", "op,seq").stdout
    assert ice.read("t").sort_by("id").to_pydict() == {"id": [1, 3], "v": ["a", "new"]}
