"""lakekey.spark on real Spark, whose executors are processes of their own."""

import functools
import os
import re
import shutil
import signal
import time
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from unittest import mock

import cluster
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, QueryBuilder
from pyspark import TaskContext

import lakekey as lk
from lakekey import spark as lks
from lakekey.spark._in_place import _Job

pytestmark = [
    pytest.mark.xdist_group("cluster"),
    pytest.mark.filterwarnings("ignore::lakekey.LakekeyWarning"),
]


@pytest.fixture(scope="module")
def on_driver(tmp_path_factory):
    with cluster.running(tmp_path_factory.mktemp("cluster")) as run:
        yield run


def orders(part, rows):
    """A fifth of them have one key."""
    random = np.random.default_rng(part)
    k = np.where(random.random(rows) < 0.2, 0, random.integers(0, 3 * rows, rows))
    return pa.table({"id": np.arange(rows) + part * rows, "k": k, "v": random.integers(0, 3, rows)})


def ids(table):
    rows = QueryBuilder().register("t", DeltaTable(table)).execute("SELECT id FROM t ORDER BY id")
    return pa.table(rows.read_all())["id"].to_pylist()


def die_once_done(marker, packets):
    """Kills the executor of a task that has written its deletion vectors, but not reported them."""
    packets = list(packets)
    if TaskContext.get().partitionId() == 1 and not marker.exists():
        marker.touch()
        # The worker's parent is PySpark's daemon, and that one's is the executor.
        executor = Path(f"/proc/{os.getppid()}/stat").read_text().rpartition(")")[2].split()[1]
        assert "CoarseGrainedExecutorBackend" in Path(f"/proc/{executor}/cmdline").read_text()
        os.kill(int(executor), signal.SIGKILL)
        os._exit(1)
    return packets


def test_in_place_outlives_an_executor(on_driver, tmp_path):
    table, copy = tmp_path / "t", tmp_path / "copy"
    for part in range(8):
        lk.cat(orders(part, 20_000), output=table, append=part > 0, deletion_vectors=True)
    shutil.copytree(table, copy)

    def job(spark):
        with pytest.raises(lk.ViolationError, match="no rule says which to keep"):
            lks.dedup_in_place(spark, table, key="k")
        in_tasks = _Job.in_tasks

        def with_a_death(job, name, inboxes):
            results = in_tasks(job, name, inboxes)
            dying = functools.partial(die_once_done, tmp_path / "died")
            return results.mapPartitions(dying) if name == "stage" else results

        with mock.patch.object(_Job, "in_tasks", with_a_death):
            return lks.dedup_in_place(spark, table, key="k", latest="v", partition_bytes=1_500_000)

    report = on_driver(job)
    expected = lk.dedup(copy, key="k", latest="v", in_place=True)
    assert (report.tasks, report.partitions, report.version) == (4, 3, 8)
    assert (report.removed, report.ties_by_position) == (
        expected.removed,
        expected.ties_by_position,
    )
    assert ids(table) == ids(copy)
    # What the dead task wrote is in no version, and a vacuum takes it.
    [orphan, *_] = lk.table.vacuum(table, retain_hours=0, force=True, apply=True).files
    assert orphan.startswith("deletion_vector_")
    assert ids(table) == ids(copy)


def test_frames_get_the_answers_of_one_machine(on_driver, tmp_path):
    rows = orders(0, 600)
    keys = [
        None if k == 1 or i < 2 else float(k or [0.0, -0.0, np.nan][i % 3])
        for i, k in enumerate(rows["k"].to_pylist())
    ]
    rows = rows.set_column(1, "the.k", pa.array(keys)).append_column(
        "price", pa.array([[Decimal("1.50")]] * 600)
    )
    cases = [
        {"latest": "v"},
        {"prefer": {"v": [1]}, "ties": "first", "null_keys": "keep"},
        {"order_by": "v", "ties": "all"},
        {"drop_all": True},
    ]

    def job(spark):
        spark.conf.set("spark.sql.execution.arrow.maxRecordsPerBatch", "100")
        frame = spark.createDataFrame(rows)
        with pytest.raises(lk.UsageError, match="no column 'kk'"):
            lks.check(frame, key="kk")
        with pytest.raises(lk.UsageError, match='"w"'):
            lks.dedup(frame, key="v", latest="w")
        with pytest.raises(lk.Error, match="collation"):
            lks.dedup(spark.sql("SELECT 'a' COLLATE UTF8_LCASE AS k"))
        kept = [lks.dedup(frame, key="THE.K", partitions=2, **case).toArrow() for case in cases]
        return lks.check(frame, key="the.k"), kept, lks.dedup(frame.select("v")).toArrow()

    checked, kept, distinct = on_driver(job)
    expected = lk.check(rows, key='"the.k"').to_dict()
    for report in (checked.to_dict(), expected):
        assert report.keys() == expected.keys()
    for name in (
        "holds",
        "rows",
        "distinct_keys",
        "duplicate_keys",
        "surplus_rows",
        "null_key_rows",
    ):
        assert getattr(checked, name) == expected[name]
    assert checked.examples[0]["rows"] == expected["examples"][0]["rows"]
    for case, found in zip(cases, kept, strict=True):
        alone = lk.dedup(rows, key='"the.k"', **case).to_arrow()
        assert repr(found.sort_by("id").to_pylist()) == repr(alone.to_pylist())
    assert sorted(distinct["v"].to_pylist()) == [0, 1, 2]


def drop(folder, name, **columns):
    folder.mkdir(exist_ok=True)
    pq.write_table(pa.table(columns), folder / f"{name}.parquet")


def drain(rows, checkpoint, sink):
    query = rows.writeStream.option("checkpointLocation", str(checkpoint)).foreachBatch(sink)
    query.trigger(availableNow=True).start().awaitTermination()


def test_sinks_skip_a_batch_that_is_replayed(on_driver, tmp_path):
    def job(spark):
        # With no order, or an equal one, a replay would overwrite what came after it.
        merge = lks.merge_sink(tmp_path / "merged", key="k", quiet=True)
        cdc = lks.cdc_sink(tmp_path / "changed", key="k", sequence_by="s", quiet=True)
        seen = []

        def both(batch, number):
            seen.append(number)
            merge(batch, number)
            cdc(batch, number)

        drain(
            spark.readStream.schema("k long, s long, x string").parquet(str(tmp_path / "in")),
            tmp_path / "state",
            both,
        )
        return seen

    drop(tmp_path / "in", 0, k=[1, 2], s=[1, 1], x=["a", "b"])
    assert on_driver(job) == [0]
    later = pa.table({"k": [1], "s": [1], "x": ["later"]})
    lk.merge(tmp_path / "merged", later)
    lk.cdc(tmp_path / "changed", later)
    shutil.rmtree(tmp_path / "state/commits")  # As if it had died just after the sink's commit.
    drop(tmp_path / "in", 1, k=[3], s=[1], x=["c"])
    assert on_driver(job) == [0, 1]
    for table in ("merged", "changed"):
        assert lk.cat(tmp_path / table).to_arrow().sort_by("k")["x"].to_pylist() == [
            "later",
            "b",
            "c",
        ]


def test_first_occurrences_are_remembered_for_the_ttl(on_driver, tmp_path):
    at = datetime(2024, 1, 1, 0, 0, 0, 123_456, UTC)

    def run(name, ttl, keys, numbers):
        drop(tmp_path / "in", name, k=keys, n=pa.array(numbers, pa.int64()), at=[at] * len(keys))

        def job(spark):
            rows = spark.readStream.schema("k string, n long, at timestamp").parquet(
                str(tmp_path / "in")
            )
            out = []
            drain(
                lks.first_occurrences(rows, key="k", ttl=ttl),
                tmp_path / "state",
                lambda batch, _: out.extend(batch.toArrow().to_pylist()),
            )
            return out

        found = on_driver(job)
        assert all(row["at"] == at for row in found)
        return {row["k"]: row["n"] for row in found}

    hour = timedelta(hours=1)
    assert run(0, hour, ["a", "b", "a"], [2**53 + 1, None, 3]) == {"a": 2**53 + 1, "b": None}
    emitted_by = time.time()
    time.sleep(2)
    assert run(1, hour, ["a", "c"], [4, 5]) == {"c": 5}
    # This TTL has passed since a was emitted, whenever its duplicate came.
    assert run(2, timedelta(seconds=time.time() - emitted_by), ["a"], [6]) == {"a": 6}


def test_the_examples_of_the_manual(on_driver, tmp_path):
    page = (Path(__file__).resolve().parents[2] / "docs/spark.md").read_text()
    blocks = re.findall(r"^```python\n(.*?)^```", page, re.MULTILINE | re.DOTALL)
    on_driver(lambda spark: exec("\n".join(blocks), {"spark": spark, "lake": tmp_path}))
    assert lk.check(tmp_path / "orders", key="id")
