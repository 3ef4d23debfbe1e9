"""What the tests of writing share."""

import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg.manifest import DataFileContent


def path_of(uri):
    return Path(uri.removeprefix("file://").removeprefix("file:"))


def entries(table):
    """The live data and delete files of a pyiceberg table."""
    manifests = table.current_snapshot().manifests(table.io)
    return [entry.data_file for each in manifests for entry in each.fetch_manifest_entry(table.io)]


def files_of(table, content=DataFileContent.DATA):
    return [file for file in entries(table) if file.content == content]


def rows_of(arrow):
    return sorted((tuple(row.values()) for row in arrow.to_pylist()), key=repr)


def own_rows(lakekey, name):
    lines = lakekey("cat", name, "--format", "jsonl").stdout.splitlines()
    return sorted((tuple(json.loads(line).values()) for line in lines), key=repr)


def parquet(folder, name, /, **columns):
    (folder / name).parent.mkdir(exist_ok=True)
    pq.write_table(pa.table(columns), folder / name)
    return name


def named_files(table):
    """Every file that the table's metadata leads to."""
    names = {table.metadata_location, *(log.metadata_file for log in table.metadata.metadata_log)}
    for snapshot in table.snapshots():
        names.add(snapshot.manifest_list)
        for manifest in snapshot.manifests(table.io):
            names.add(manifest.manifest_path)
            names |= {each.data_file.file_path for each in manifest.fetch_manifest_entry(table.io)}
    return {path_of(name) for name in names}


def remove_unnamed_files(ice):
    """As S3 Tables does, which spares no hidden folder."""
    tables = [ice.catalog.load_table(name) for name in ice.catalog.list_tables(ice.name)]
    kept = set().union(*map(named_files, tables))
    for path in ice.location.rglob("*"):
        if path.is_file() and path not in kept:
            path.unlink()
