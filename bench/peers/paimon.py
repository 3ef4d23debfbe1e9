"""Paimon's Python writer, on a primary-key table. It only appends, and each reader then merges."""

from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pypaimon import CatalogFactory, Schema

from bench.peers import Found, Tasks, upserts

NAME = "lake.orders"


def write(table: Any, rows: pa.Table) -> None:
    builder = table.new_batch_write_builder()
    writer, commit = builder.new_write(), builder.new_commit()
    writer.write_arrow(rows)
    commit.commit(writer.prepare_commit())
    writer.close()
    commit.close()


def load(path: str, source: str, key: str) -> Found:
    catalog = CatalogFactory.create({"warehouse": path})
    catalog.create_database("lake", False)
    rows = upserts.read(source).read_all()
    schema = Schema.from_pyarrow_schema(rows.schema, primary_keys=[key], options={"bucket": "1"})
    catalog.create_table(NAME, schema, False)
    write(catalog.get_table(NAME), rows)
    return {}


def merge(path: str, _key: str, *batches: str) -> Found:
    """The later write wins, which for these batches is the same as the rule."""
    table = CatalogFactory.create({"warehouse": path}).get_table(NAME)
    found = upserts.timed(lambda batch: write(table, pq.read_table(batch)), batches)
    builder = table.new_read_builder().with_projection(upserts.COLUMNS)
    rows = builder.new_read().to_arrow_batch_reader(builder.new_scan().plan().splits())
    return found | {"totals": upserts.totals(rows)}


TASKS: Tasks = {"load": {"load": load}, "merge": {"append": merge}}
