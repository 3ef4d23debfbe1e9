"""Spark with Iceberg's runtime, as a judge in tests and a peer in benchmarks.

It is another version than the Spark of tools/spark.py, so it runs in a process of its own.

usage: python -m tools.iceberg_spark SOCKET SETTINGS_AS_JSON
"""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from multiprocessing.connection import Client, Connection, Listener
from pathlib import Path
from typing import Any

import pyarrow as pa

SHARE = Path(sys.prefix) / "share/lakekey"
FOR_SMALL_TABLES = {
    "spark.master": "local[1]",
    "spark.driver.memory": "2g",
    "spark.driver.extraJavaOptions": (
        "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:ReservedCodeCacheSize=512m"
    ),
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.codegen.cache.maxEntries": "2000",
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.codegen.factoryMode": "NO_CODEGEN",
    "spark.sql.shuffle.partitions": "1",
}


class SparkError(Exception):
    pass


class Spark:
    """The client. Each one has a session of its own."""

    def __init__(self, socket: str) -> None:
        self.connection = Client(socket)

    def add_catalog(self, name: str, uri: str, **properties: str) -> None:
        self._call("add_catalog", name, {"uri": uri} | properties)

    def sql(self, statement: str) -> list[dict[str, Any]]:
        rows: list[dict[str, Any]] = self._call("sql", statement)
        return rows

    def arrow(self, query: str) -> pa.Table:
        return self._call("arrow", query)

    def stream_into(self, table: str, folder: Path) -> None:
        self._call("stream_into", table, str(folder))

    def upsert_as_flink(
        self, table: str, keys: pa.Table, rows: pa.Table | None = None, partition: str = ""
    ) -> None:
        """One commit, by Iceberg's own library, of an equality delete file and a file of rows.
        Columns are top-level ones, by name. `partition` is a path such as "region=east"."""
        self._call("upsert_as_flink", table, keys, rows, partition)

    def _call(self, *request: object) -> Any:
        self.connection.send(request)
        failure, result = self.connection.recv()
        if failure:
            raise SparkError(failure)
        return result


@contextlib.contextmanager
def running(settings: dict[str, str]) -> Iterator[Spark]:
    """LAKEKEY_ICEBERG_SPARK names the socket of one that is running already."""
    if socket := os.environ.get("LAKEKEY_ICEBERG_SPARK"):
        yield Spark(socket)
        return
    if not (SHARE / "iceberg-spark/pyspark").is_dir():
        raise FileNotFoundError(f"Spark is not in {SHARE}/iceberg-spark: ./dev test fetches it")
    # The path of a socket must be short.
    with tempfile.TemporaryDirectory() as scratch:
        socket = f"{scratch}/socket"
        root = Path(__file__).resolve().parent.parent
        with subprocess.Popen(
            [sys.executable, "-m", "tools.iceberg_spark", socket, json.dumps(settings)],
            cwd=scratch,
            env=os.environ | {"PYTHONPATH": f"{SHARE}/iceberg-spark:{root}"},
        ) as server:
            try:
                while not os.path.exists(socket):
                    if server.poll() is not None:
                        raise RuntimeError("Spark did not start")
                    time.sleep(0.1)
                yield Spark(socket)
            finally:
                server.terminate()  # Its JVM ends with it.


class _Session:
    """What a client's calls do, in Spark's process."""

    def __init__(self, spark: Any) -> None:
        self.spark = spark

    def serve(self, connection: Connection) -> None:
        self.spark._jvm.org.apache.spark.sql.SparkSession.setActiveSession(
            self.spark._jsparkSession
        )
        with connection, contextlib.suppress(EOFError, OSError):
            while True:
                method, *arguments = connection.recv()
                reply: tuple[str | None, object]
                try:
                    reply = None, getattr(self, method)(*arguments)
                except Exception as error:
                    reply = f"{type(error).__name__}: {str(error)[:3000]}", None
                connection.send(reply)

    def add_catalog(self, name: str, properties: dict[str, str]) -> None:
        self.spark.conf.set(f"spark.sql.catalog.{name}", "org.apache.iceberg.spark.SparkCatalog")
        fixed = {
            "type": "rest",
            "cache-enabled": "false",
            "rest-metrics-reporting-enabled": "false",
        }
        for key, value in (fixed | properties).items():
            self.spark.conf.set(f"spark.sql.catalog.{name}.{key}", value)

    def sql(self, statement: str) -> list[dict[str, Any]]:
        return [row.asDict(recursive=True) for row in self.spark.sql(statement).collect()]

    def arrow(self, query: str) -> pa.Table:
        return self.spark.sql(query).toArrow()

    def stream_into(self, table: str, folder: str) -> None:
        from tools import spark as local_spark

        local_spark.stream_into(self.spark, table, "iceberg", folder)

    def upsert_as_flink(
        self, name: str, keys: pa.Table, rows: pa.Table | None, partition: str
    ) -> None:
        import pyarrow.parquet as pq

        iceberg = self.spark._jvm.org.apache.iceberg
        table = iceberg.spark.Spark3Util.loadIcebergTable(self.spark._jsparkSession, name)

        def field_id(column: str) -> int:
            return int(table.schema().findField(column).fieldId())

        def written(builder: Any, content: pa.Table) -> Any:
            uri = f"{table.location()}/data/flink-{time.time_ns()}.parquet"
            path = Path(uri.removeprefix("file:"))
            path.parent.mkdir(parents=True, exist_ok=True)
            schema = pa.schema(
                field.with_metadata({"PARQUET:field_id": str(field_id(field.name))})
                for field in content.schema
            )
            pq.write_table(pa.table(content.columns, schema=schema), path)
            builder.withPath(uri).withFormat("PARQUET").withRecordCount(len(content))
            if partition:
                builder.withPartitionPath(partition)
            return builder.withFileSizeInBytes(path.stat().st_size).build()

        gateway = self.spark.sparkContext._gateway
        ids = gateway.new_array(gateway.jvm.int, keys.num_columns)
        for i, column in enumerate(keys.column_names):
            ids[i] = field_id(column)
        deletes = iceberg.FileMetadata.deleteFileBuilder(table.spec()).ofEqualityDeletes(ids)
        delta = table.newRowDelta().addDeletes(written(deletes, keys))
        if rows is not None:
            delta.addRows(written(iceberg.DataFiles.builder(table.spec()), rows))
        delta.commit()


def _main(socket: str, settings: dict[str, str]) -> None:
    from tools import spark as local_spark

    os.environ["SPARK_HOME"] = f"{SHARE}/iceberg-spark/pyspark"
    (runtime,) = SHARE.glob("iceberg-jars/iceberg-spark-runtime*.jar")
    iceberg = {
        "spark.driver.extraClassPath": str(runtime),
        "spark.sql.catalog.spark_catalog": "builtin",
        "spark.sql.extensions": "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
    }
    spark = local_spark.start(Path(socket).parent, iceberg | settings)
    with Listener(socket) as listener:
        while True:
            connection = listener.accept()
            session = _Session(spark.newSession())
            threading.Thread(target=session.serve, args=(connection,), daemon=True).start()


if __name__ == "__main__":
    _main(sys.argv[1], json.loads(sys.argv[2]))
