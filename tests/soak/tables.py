"""A Delta table as delta-rs reads it, and what other engines and people do to one."""

import json
import shutil
import time
import uuid
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import DeltaTable, write_deltalake

COLUMNS = ("k", "v", "id")


def arrow(rows):
    return pa.table([pa.array(column, pa.int64()) for column in zip(*rows, strict=True)], COLUMNS)


def local(uri):
    return unquote(uri).rsplit("file:", 1)[-1].replace("///", "/")


class Table:
    def __init__(self, history, area, name, columns=COLUMNS):
        self.history, self.area, self.name, self.columns = history, area, name, columns
        #: What the model says that it holds.
        self.rows = []
        #: The jobs that read it.
        self.readers = []
        self._opened = self._delta = None
        self._files = {}

    @property
    def path(self):
        return self.history.place(self.area) / self.name

    @property
    def log(self):
        return self.path / "_delta_log"

    def version(self):
        """None if there is no table."""
        return self.delta().version() if any(self.log.glob("*.json")) else None

    def delta(self):
        if self._opened != self.path:
            self._opened, self._delta = self.path, DeltaTable(self.path)
        self._delta.update_incremental()
        return self._delta

    def forget(self):
        self._opened, self._files = None, {}

    def read(self):
        """delta-rs names the files and their deleted rows, and each file is decoded once."""
        if self.version() is None:
            return []
        masks = {}
        if "deletionVectors" in (self._delta.protocol().reader_features or []):
            vectors = pa.table(self._delta.deletion_vectors().read_all()).to_pydict()
            masks = {Path(uri).name: mask for uri, mask in zip(*vectors.values(), strict=True)}
        rows = []
        for uri in self._delta.file_uris():
            file = Path(local(uri))
            assert file.exists(), f"{file} is gone"
            if file.name not in self._files:
                self._files[file.name] = self.tuples(pq.ParquetFile(file).read(use_threads=False))
            mask = masks.get(file.name, [])
            rows += [row for i, row in enumerate(self._files[file.name]) if mask[i : i + 1] != [0]]
        return rows

    def is_whole(self, version=None):
        """Whether its files are all in its folder. delta-rs cannot rewrite a shallow clone's."""
        table = self.delta() if version is None else DeltaTable(self.path, version=version)
        return all(local(uri).startswith(str(self.path)) for uri in table.file_uris())

    def scan(self):
        """The same rows through a new handle and delta-rs's own scan, which costs far more."""
        self.forget()
        if self.version() is None or not self.is_whole():
            return self.read()
        return self.tuples(pa.table(self._delta.scan().read_all()))

    def tuples(self, found):
        return [tuple(row.get(name) for name in self.columns) for row in found.to_pylist()]

    def tell_readers(self, event):
        for reader in self.readers:
            reader.doubt = event

    def append(self, rows):
        write_deltalake(
            self.path if self.version() is None else self._delta, arrow(rows), mode="append"
        )

    def delete(self, condition):
        self.delta().delete(condition)

    def update(self, v, condition=None):
        self.delta().update({"v": v}, predicate=condition)

    def compact(self):
        self.delta().optimize.compact()

    def enable_change_feed(self):
        self.delta().alter.set_table_properties({"delta.enableChangeDataFeed": "true"})

    def restore(self, version):
        self.delta().restore(version)
        self.forget()
        self.rows = self.read()

    def expire_transactions(self):
        retention = {"delta.setTransactionRetentionDuration": "interval 1 millisecond"}
        self.delta().alter.set_table_properties(retention)
        time.sleep(0.002)
        self.delta().create_checkpoint()

    def clean_log(self):
        """Leaves a checkpoint and its commit, as the clean-up does once the others are old."""
        self.delta().create_checkpoint()
        for file in self.log.glob("0*"):
            if int(file.name[:20]) < self._delta.version():
                file.unlink()
        self.forget()

    def remove(self):
        shutil.rmtree(self.path, ignore_errors=True)
        self.forget()
        self.rows = []

    def clone_in_place(self, origin, is_shallow):
        """Moves the table to `origin`, and puts in its place a clone with a log like Spark's."""
        self.delta().create_checkpoint()
        version = self._delta.version()
        self.path.rename(origin)
        self.log.mkdir(parents=True)
        for file in origin.glob("*.bin" if is_shallow else "*.*"):
            shutil.copyfile(file, self.path / file.name)
        source = {"source": f"delta.`{origin}`", "sourceVersion": version, "isShallow": is_shallow}
        commit = {"timestamp": time.time_ns() // 10**6, "operationParameters": source}
        actions = [{"commitInfo": commit | {"operation": "CLONE"}}]
        checkpoint = pq.read_table(origin / f"_delta_log/{version:020}.checkpoint.parquet")
        for kind in ("protocol", "metaData", "add"):
            for action in filter(None, checkpoint[kind].to_pylist(maps_as_pydicts="strict")):
                if kind == "metaData":
                    action["id"] = str(uuid.uuid4())
                if kind == "add":
                    action["dataChange"] = True
                    if is_shallow and not action["path"].startswith("file:"):
                        action["path"] = (origin / action["path"]).as_uri()
                actions.append({kind: {k: v for k, v in action.items() if v is not None}})
        (self.log / f"{0:020}.json").write_text("".join(json.dumps(a) + "\n" for a in actions))
        self.forget()


class PostgresTable:
    def __init__(self, connection, name):
        self.connection, self.name, self.rows = connection, name, []

    def read(self):
        if not self.connection.execute("SELECT to_regclass(%s)", [self.name]).fetchone()[0]:
            return []
        return self.connection.execute(f"SELECT k, v, id FROM {self.name}").fetchall()

    scan = read

    def version(self):
        return None
