"""An Iceberg table as pyiceberg reads it, and what other engines and people do to one."""

import shutil
from datetime import UTC, datetime

import duckdb
import pyarrow as pa
from pyiceberg.exceptions import NoSuchTableError
from pyiceberg.expressions import In
from pyiceberg.io.pyarrow import _dataframe_to_data_files
from pyiceberg.table.snapshots import Operation, Summary
from pyiceberg.table.update import AddSnapshotUpdate
from tables import COLUMNS, Table, arrow, local


class IcebergTable(Table):
    """Its versions are sequence numbers."""

    def __init__(self, history, name, columns=COLUMNS):
        super().__init__(history, None, name, columns)
        self.namespace = history.namespace
        self._read = None

    @property
    def path(self):
        return self.namespace / self.name

    def load(self):
        try:
            return self.namespace.load(self.name)
        except NoSuchTableError:
            return None

    def version(self):
        table = self.load()
        return table and getattr(table.current_snapshot(), "sequence_number", 0)

    def forget(self):
        self._read = None

    def read(self):
        """A snapshot that was read before is only checked for its files."""
        if (table := self.load()) is None or (snapshot := table.current_snapshot()) is None:
            return []
        if self._read is None or self._read[0] != snapshot.snapshot_id:
            tasks = table.scan().plan_files()
            files = [file.file_path for task in tasks for file in (task.file, *task.delete_files)]
            files += [
                snapshot.manifest_list,
                *(m.manifest_path for m in snapshot.manifests(table.io)),
            ]
            self._read = snapshot.snapshot_id, files, self.tuples(table.scan().to_arrow())
        for file in self._read[1]:
            assert table.io.new_input(file).exists(), f"{file} is gone"
        return list(self._read[2])

    def scan(self):
        self.forget()
        return self.read()

    def is_whole(self, version=None):
        return version is None or self.find(version) is not None

    def find(self, version):
        return next((s for s in self.load().snapshots() if s.sequence_number == version), None)

    def append(self, rows):
        batch = arrow(rows)
        table = self.load() or self.namespace.create(self.name, schema=batch.schema)
        table.append(batch.select(table.schema().column_names))

    def select(self, items, condition):
        rows = duckdb.from_arrow(self.load().scan().to_arrow())
        return pa.table(rows.filter(condition).project(items))

    def delete(self, condition):
        column = condition.split()[0]
        if values := self.select(column, condition)[0].to_pylist():
            self.load().delete(In(column, values))

    def update(self, v, condition="true"):
        """`condition` is on k."""
        table, rows = self.load(), self.select(f"* REPLACE ({v} AS v)", condition)
        if len(rows):
            table.overwrite(rows.cast(table.schema().as_arrow()), In("k", rows["k"].to_pylist()))

    def compact(self):
        """pyiceberg has no compaction, so its overwrite is relabelled as one."""
        table = self.load()
        tasks, rows = table.scan().plan_files(), table.scan().to_arrow()
        if len(tasks) < 2 or not len(rows):
            return
        with table.transaction() as transaction:
            with transaction.update_snapshot().overwrite() as rewrite:
                for task in tasks:
                    rewrite.delete_data_file(task.file)
                for file in _dataframe_to_data_files(table.metadata, rows, table.io):
                    rewrite.append_data_file(file)
            transaction._updates = tuple(map(as_compaction, transaction._updates))

    def enable_change_feed(self):
        """Every Iceberg table has one."""

    def restore(self, version):
        self.load().manage_snapshots().set_current_snapshot(self.find(version).snapshot_id).commit()
        self.rows = self.read()

    def clean_log(self):
        """Expires all snapshots but the current one."""
        self.load().maintenance.expire_snapshots().older_than(datetime.now(UTC)).commit()

    def remove(self):
        if table := self.load():
            self.namespace.catalog.drop_table(table.name())
            shutil.rmtree(local(table.location()))
        self.rows = []


def as_compaction(update):
    if not isinstance(update, AddSnapshotUpdate):
        return update
    summary = Summary(Operation.REPLACE, **update.snapshot.summary.additional_properties)
    return AddSnapshotUpdate(snapshot=update.snapshot.model_copy(update={"summary": summary}))
