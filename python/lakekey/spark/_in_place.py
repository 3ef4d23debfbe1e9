"""Carries the packets of src/apps/spark between its steps, through Spark's shuffle."""

import json
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, TypeAlias, Unpack

from pyspark import RDD, SparkContext
from pyspark.sql import SparkSession

from lakekey import _native, errors
from lakekey import options as o
from lakekey._call import Listener
from lakekey._values import flatten
from lakekey.reports import DedupReport, Report

PARTITION_BYTES = 200_000_000
_ATTEMPTS = 3

#: An error travels to the driver as a packet, since running its task again would not help.
Packet: TypeAlias = tuple[int, bytes | errors.Error]


class ClusterReport(DedupReport):
    #: Of keys, order values and positions, before compression.
    measured_bytes: int
    partitions: int
    tasks: int


@dataclass(frozen=True)
class _Job:
    serialized: bytes
    allow_spark_writers: bool
    partitions: int = 0
    tasks: int = 0
    #: Of the steps that the driver runs.
    warnings: list[str] = field(default_factory=list)

    def step(
        self, name: str, packets: Iterable[Packet], threads: int = 0
    ) -> list[tuple[int, bytes]]:
        inbox = []
        for _, packet in packets:
            if isinstance(packet, errors.Error):
                raise packet
            inbox.append(packet)
        listener = Listener(Report)

        def listen(event: str, data: bytes, text: bytes) -> bool:
            if event == "warning":
                self.warnings.append(text.decode(errors="replace"))
            return listener(event, data, text)

        return _native.run_step(
            listen, name, self.serialized, tuple(inbox), threads, self.allow_spark_writers
        )

    def in_executor(self, name: str, packets: list[Packet]) -> Iterator[Packet]:
        try:
            yield from self.step(name, packets, threads=1)
        except errors.Error as error:
            if error.kind == "io":
                raise
            yield self.partitions + self.tasks, error

    def in_tasks(self, name: str, inboxes: RDD[Packet]) -> RDD[Packet]:
        def run(index: int, packets: Iterable[Packet]) -> Iterable[Packet]:
            return self.in_executor(name, list(packets)) if index < self.tasks else []

        return inboxes.mapPartitionsWithIndex(run)

    def reduced(self, shuffled: RDD[Packet]) -> RDD[Packet]:
        """The inbox of each task, and last that of the driver."""

        def run(packets: Iterable[Packet]) -> Iterator[Packet]:
            blocks = []
            for packet in packets:
                if packet[0] < self.partitions:
                    blocks.append(packet)
                else:
                    yield packet
            yield from self.in_executor("pick_losers", blocks)

        results = shuffled.partitionBy(self.partitions, int).mapPartitions(run)
        return results.partitionBy(self.tasks + 1, lambda to: to - self.partitions)

    def for_driver(self, inboxes: RDD[Packet]) -> list[Packet]:
        return inboxes.context.runJob(inboxes, list, [self.tasks])


def _attempt(context: SparkContext, request: _Job) -> ClusterReport | None:
    (_, planned), (_, sizes), *tasks = request.step("plan", [])
    partitions, measured_bytes = map(int, sizes.split())
    job = _Job(planned, request.allow_spark_writers, partitions, len(tasks))
    notes: list[Packet] = []
    if tasks:
        # Spark keeps what was shuffled, so the three uses of these inboxes read the keys once.
        inboxes = job.reduced(job.in_tasks("shuffle_keys", context.parallelize(tasks, len(tasks))))
        notes += job.for_driver(inboxes)
        if job.step("check_rule", notes):
            notes += job.for_driver(job.reduced(job.in_tasks("shuffle_ties", inboxes)))
            job.step("check_rule", notes)
        notes += job.in_tasks("stage", inboxes).collect()
    for _, report in job.step("commit", notes):
        fields = json.loads(report)
        fields |= {
            "measured_bytes": measured_bytes,
            "partitions": job.partitions,
            "tasks": job.tasks,
            "warnings": list(dict.fromkeys(request.warnings + job.warnings)),
        }
        return ClusterReport(fields, _summary(fields))
    return None


def _summary(report: dict[str, Any]) -> str:
    text = "Would remove" if report["dry_run"] else "Removed"
    text += " {removed:,} of {rows_in:,} rows, leaving {rows_out:,}.\n"
    if report["ties_by_position"]:
        text += "Keys whose winner the position decided: {ties_by_position:,}.\n"
    if report["undo_version"] is None:
        text += "Nothing was committed.\n"
    else:
        text += "Committed version {version}. To undo, restore version {undo_version}.\n"
    return text.format_map(report)


def dedup_in_place(
    spark: SparkSession,
    table: o.Path,
    *,
    key: o.Names | None = None,
    exact: bool = False,
    drop_all: bool = False,
    null_keys: o.NullKeys | None = None,
    where: str | None = None,
    deletion_vectors: bool | None = None,
    dry_run: bool = False,
    allow_spark_writers: bool = False,
    partition_bytes: int = PARTITION_BYTES,
    **rule: Unpack[o.Rule],
) -> ClusterReport:
    """What lakekey.dedup(table, in_place=True) does, with the executors doing the work."""
    if unknown := rule.keys() - o.Rule.__annotations__.keys():
        raise errors.usage(f"dedup_in_place has no option {min(unknown)}", "see docs/spark.md")
    if partition_bytes < 1:
        raise errors.usage(f"partition_bytes cannot be {partition_bytes}", "leave it out")
    path = os.fspath(table)
    context = spark.sparkContext
    keywords = {
        "source": path if "://" in path else os.path.abspath(path),
        "key": key,
        "exact": bool(exact),
        "drop_all": bool(drop_all),
        "null_keys": null_keys,
        "where": where,
        "deletion_vectors": deletion_vectors,
        "dry_run": bool(dry_run),
        **rule,
    }
    request = _native.make_job(
        Listener(Report), flatten(keywords), partition_bytes, context.defaultParallelism
    )
    for _ in range(_ATTEMPTS):
        if report := _attempt(context, _Job(request, allow_spark_writers)):
            return report
    raise errors.ConflictError(
        "conflict",
        f"other writers changed rows of {path} during each of {_ATTEMPTS} attempts",
        "run it again when the table only gets appends",
    )
