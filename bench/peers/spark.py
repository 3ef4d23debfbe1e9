"""Spark with Delta Lake, in a session that has already run each kind of job."""

import atexit
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.avro.functions import from_avro
from pyspark.sql.functions import expr, from_json
from pyspark.sql.streaming.stateful_processor import StatefulProcessor, StatefulProcessorHandle

from bench.peers import Found, Tasks
from lakekey.spark import dedup_in_place
from tools import spark

KAFKA_JARS = spark.JARS.with_name("spark-kafka-jars")


def warm_up() -> None:
    scratch = Path(tempfile.mkdtemp(prefix="lakekey-spark-"))
    atexit.register(shutil.rmtree, scratch, ignore_errors=True)
    partitions = str(4 * len(os.sched_getaffinity(0)))
    settings = {"spark.driver.memory": "8g", "spark.sql.shuffle.partitions": partitions}
    settings["spark.driver.extraClassPath"] = f"{spark.JARS}/*:{KAFKA_JARS}/*"
    spark.start(scratch, settings).sql(
        f"""CREATE TABLE delta.`{scratch}/warm` USING delta
            TBLPROPERTIES (delta.enableDeletionVectors = true)
            AS SELECT id % 90000 AS k, now() AS updated_at, id AS ingest_id FROM range(100000)"""
    )
    dedup(f"{scratch}/warm", "k")
    window_and_overwrite(f"{scratch}/warm", "k")
    with_lakekey(f"{scratch}/warm", "k")
    SparkSession.active().sql(
        "SELECT id * 200 AS k, now() AS updated_at, id AS ingest_id FROM range(1000)"
    ).write.parquet(f"{scratch}/batch")
    merge(f"{scratch}/warm", f"{scratch}/batch", "k")


def dedup(path: str, key: str) -> Found:
    """Deletes the losers by deletion vectors. It leans on ingest_id being unique."""
    SparkSession.active().sql(
        f"""MERGE INTO delta.`{path}` AS t USING (
                SELECT ingest_id FROM (
                    SELECT ingest_id, row_number() OVER (
                        PARTITION BY {key} ORDER BY updated_at DESC, ingest_id DESC) AS place
                    FROM delta.`{path}`)
                WHERE place > 1) AS losers
            ON t.ingest_id = losers.ingest_id WHEN MATCHED THEN DELETE"""
    )
    return {}


def window_and_overwrite(path: str, key: str) -> None:
    SparkSession.active().sql(
        f"""SELECT * EXCEPT (place) FROM (
                SELECT *, row_number() OVER (
                    PARTITION BY {key} ORDER BY updated_at DESC, ingest_id DESC) AS place
                FROM delta.`{path}`)
            WHERE place = 1"""
    ).write.format("delta").mode("overwrite").save(path)


def with_lakekey(path: str, key: str) -> None:
    dedup_in_place(SparkSession.active(), path, key=key, latest="updated_at,ingest_id")


def shuffling(work: Callable[[str, str], None], path: str, key: str) -> Found:
    def written() -> int:
        context = SparkSession.active().sparkContext._jsc.sc()
        context.listenerBus().waitUntilEmpty()
        return int(context.statusStore().executorList(True).head().totalShuffleWrite())

    before = written()
    work(path, key)
    return {"shuffle_bytes": written() - before}


def merge(path: str, batch: str, key: str) -> Found:
    SparkSession.active().sql(
        f"""MERGE INTO delta.`{path}` AS t USING parquet.`{batch}` AS s ON t.{key} = s.{key}
            WHEN MATCHED AND (s.updated_at, s.ingest_id) > (t.updated_at, t.ingest_id)
            THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *"""
    )
    return {}


class FirstRow(StatefulProcessor):
    def init(self, handle: StatefulProcessorHandle) -> None:
        self.seen = handle.getValueState("seen", "seen boolean", ttlDurationMs=86_400_000)

    def handleInputRows(
        self, _key: Any, rows: Iterator[pd.DataFrame], _timers: Any, /
    ) -> Iterator[pd.DataFrame]:
        if not self.seen.exists():
            self.seen.update((True,))
            yield next(rows).head(1)

    def close(self) -> None:
        pass


def within_watermark(rows: DataFrame) -> DataFrame:
    return rows.withWatermark("updated_at", "400 days").dropDuplicatesWithinWatermark(
        ["order_uuid"]
    )


def state_in_pandas(rows: DataFrame) -> DataFrame:
    return rows.groupBy("order_uuid").transformWithStateInPandas(
        FirstRow(), rows.schema, "append", "processingTime"
    )


def stream(dedup: Callable[[DataFrame], DataFrame], source: str, out: str, state: str) -> Found:
    """One file a batch, as lakekey takes them."""
    session = SparkSession.active()
    for name, value in {
        "stateStore.providerClass": (
            "org.apache.spark.sql.execution.streaming.state.RocksDBStateStoreProvider"
        ),
        "stateStore.rocksdb.changelogCheckpointing.enabled": "true",
        "stateStore.rocksdb.trackTotalNumberOfRows": "false",
        "noDataMicroBatches.enabled": "false",
    }.items():
        session.conf.set(f"spark.sql.streaming.{name}", value)
    session.conf.set("spark.sql.shuffle.partitions", str(len(os.sched_getaffinity(0))))
    files = session.readStream.schema(session.read.parquet(source).schema)
    rows = dedup(files.option("maxFilesPerTrigger", 1).parquet(source)).writeStream
    rows.option("checkpointLocation", state).trigger(availableNow=True).start(
        out, "parquet"
    ).awaitTermination()
    return {}


def changes_of(messages: DataFrame, avro_schema: str) -> DataFrame:
    """Debezium's events for the Orders, as their columns, `op` and `lsn`."""
    if avro_schema:
        event, amount = from_avro(expr("substring(value, 6)"), avro_schema), "after.amount"
    else:
        row = """order_uuid string, updated_at string, ingest_id long, customer_id long,
                 country_id int, amount binary, status string, email string, discount double"""
        event = from_json(
            expr("string(value)"),
            f"""before struct<order_id long>, after struct<order_id long, {row}>,
                source struct<lsn long>, op string""",
        )
        # No amount is negative.
        amount = "cast(conv(hex(after.amount), 16, 10) AS decimal(12, 0)) * 0.01"
    plain = ("order_uuid", "ingest_id", "customer_id", "country_id", "status", "email", "discount")
    # inline keeps the optimiser from decoding a message once for each field.
    envelopes = messages.where("value IS NOT NULL").select(event.alias("event"))
    return envelopes.selectExpr("inline(array(event))").selectExpr(
        "coalesce(after.order_id, before.order_id) AS order_id",
        "timestamp(after.updated_at) AS updated_at",
        f"cast({amount} AS decimal(12, 2)) AS amount",
        *(f"after.{name}" for name in plain),
        "op",
        "source.lsn",
    )


LATEST = {
    "window": """SELECT * FROM (
                     SELECT *, row_number() OVER (PARTITION BY order_id ORDER BY lsn DESC) AS place
                     FROM changes)
                 WHERE place = 1""",
    "max-by": """SELECT latest.* FROM (
                     SELECT max_by(struct(*), lsn) AS latest FROM changes GROUP BY order_id)""",
}


def debezium(latest: str, path: str, broker: str, topic: str, avro_schema: str) -> Found:
    """All events in one batch, and so in one MERGE with deletion vectors. Unlike cdc it keeps no
    LSN and no tombstone, so a later batch could not tell a replay."""

    def merge_batch(batch: DataFrame, _number: int) -> None:
        changes_of(batch, avro_schema).createOrReplaceTempView("changes")
        batch.sparkSession.sql(
            f"""MERGE INTO delta.`{path}` AS t USING ({latest}) AS s ON t.order_id = s.order_id
                WHEN MATCHED AND s.op = 'd' THEN DELETE
                WHEN MATCHED THEN UPDATE SET *
                WHEN NOT MATCHED AND s.op <> 'd' THEN INSERT *"""
        )

    options = {"kafka.bootstrap.servers": broker, "subscribe": topic, "startingOffsets": "earliest"}
    options |= {"kafka.max.poll.records": "10000", "kafka.enable.metrics.push": "false"}
    messages = SparkSession.active().readStream.format("kafka").options(**options).load()
    writer = messages.writeStream.foreachBatch(merge_batch).trigger(availableNow=True)
    writer.option("checkpointLocation", f"{path}-checkpoint").start().awaitTermination()
    return {}


def open_table(path: str) -> Found:
    [detail] = SparkSession.active().sql(f"DESCRIBE DETAIL delta.`{path}`").collect()
    return {"files": detail.numFiles}


TASKS: Tasks = {
    "dedup": {"merge-delete": dedup},
    "rewrite": {"window-overwrite": partial(shuffling, window_and_overwrite)},
    "cluster": {"lakekey": partial(shuffling, with_lakekey)},
    "merge": {"merge": merge},
    "stream": {
        "within-watermark": partial(stream, within_watermark),
        "state-in-pandas": partial(stream, state_in_pandas),
    },
    "debezium": {name: partial(debezium, latest) for name, latest in LATEST.items()},
    "open": {"describe-detail": open_table},
}
