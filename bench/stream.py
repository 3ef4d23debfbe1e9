"""Streams of Orders, against Spark's stateful operators on RocksDB."""

import json
import statistics
import subprocess
import time
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from bench import orders
from bench.harness import LAKEKEY, Bench, Case, Job, Run, digest

# Longer than the year that the Orders span, so every repeat is a duplicate and no row is late.
WINDOW = ("--event-time", "updated_at", "--ttl", "400d")


def first_files(rows: int) -> Path:
    """The start of the Orders, in five files."""

    def write(folder: Path) -> None:
        folder.mkdir()
        whole = pa.concat_tables(orders.chunks(rows))
        for number in range(5):
            part = whole.slice(number * rows // 5, rows // 5)
            pq.write_table(part, folder / f"part-{number}.parquet", row_group_size=500_000)

    return orders.cached(f"five-files-{orders.label(rows)}", write)


def against_spark(bench: Bench, rows: int, spelling: str, speed_up: float | None) -> None:
    source = first_files(rows)
    out, state = bench.work / "out", bench.work / "state"
    # Spark may keep any of a key's rows within one batch.
    job = Job(
        f"stream {rows:,} orders",
        lambda _: digest(duckdb.read_parquet(f"{out}/*.parquet").select("order_uuid")),
        lambda: orders.warm(source),
    )
    flags = ("--key", "order_uuid", *WINDOW, "--checkpoint", state, "--once")
    ours = bench.lakekey(job, "stream", source, "-o", out, "--format", "parquet", *flags)
    peer = bench.peer(job, "spark", "stream", spelling, source, out, state)
    if ours and peer and speed_up:
        bench.at_least(
            job, f"times faster than {peer.engine}", peer.seconds / ours.seconds, speed_up
        )


def distinct_keys(rows: int) -> Path:
    """Files of keys that never repeat, at one a millisecond."""

    def write(folder: Path) -> None:
        folder.mkdir()
        for first in range(0, rows, orders.FILE_ROWS):
            numbers = np.arange(first, min(first + orders.FILE_ROWS, rows))
            columns = {
                "order_uuid": orders.uuids(numbers.astype(np.uint64)),
                "at": pa.array(numbers, pa.timestamp("ms", "UTC")),
            }
            file = folder / f"part-{first:012}.parquet"
            pq.write_table(pa.table(columns), file, use_dictionary=False, compression="none")

    return orders.cached(f"distinct-{orders.label(rows)}", write)


def follow(bench: Bench, job: Job, rows: int, ttl: str) -> tuple[list[float], list[int], int]:
    """Each batch's rows a second and state bytes, and the peak memory, under a 512 MB limit."""
    bench.start(job)
    command = [LAKEKEY, "stream", distinct_keys(rows), "-o", bench.work / "out", "--json"]
    command += ["--format", "parquet", "--key", "order_uuid", "--event-time", "at", "--ttl", ttl]
    command += ["--checkpoint", bench.work / "state", "--memory-limit", "512MB"]
    rates, sizes, done = [], [], 0
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout
        began = last = time.perf_counter()
        while done < rows:
            batch = json.loads(process.stdout.readline())
            now = time.perf_counter()
            assert batch["rows_out"] == batch["rows_in"], batch
            rates.append(batch["rows_in"] / (now - last))
            sizes.append(batch["state_bytes"])
            done, last = done + batch["rows_in"], now
        status = Path(f"/proc/{process.pid}/status").read_text()
        process.terminate()
    peak_bytes = 1024 * int(status.split("VmHWM:")[1].split()[0])
    bench.record(job, Run(f"lakekey, TTL {ttl}", last - began, peak_bytes, {}, None, max(sizes)))
    return rates, sizes, peak_bytes


def many_keys(bench: Bench) -> None:
    rows = bench.rows * 5 // 2
    job = Job(f"stream {rows:,} distinct keys", lambda _: None)
    if "lakekey" not in bench.engines:
        return
    rates, _, peak_bytes = follow(bench, job, rows, "forever")
    tenth = max(1, len(rates) // 10)
    start, end = (statistics.harmonic_mean(part) for part in (rates[:tenth], rates[-tenth:]))
    bench.at_least(job, "rows a second, last tenth over first", end / start, 0.5)
    bench.at_most(job, "MB resident", peak_bytes / 1e6, 512)


def expiry(bench: Bench) -> None:
    rows = bench.rows * 5 // 2
    job = Job(f"stream {rows:,} distinct keys", lambda _: None)
    if "lakekey" not in bench.engines:
        return
    # With the lateness, a key is kept for a tenth of the stream.
    _, sizes, _ = follow(bench, job, rows, f"{rows // 20}ms")
    half = (len(sizes) + 1) // 2
    growth = max(sizes[-half:]) / max(sizes[:half])
    bench.at_most(job, "largest state, second half over first", growth, 1.2)


CASES: dict[str, Case] = {
    "watermark": lambda bench: against_spark(bench, bench.rows // 4, "within-watermark", 15),
    "pandas": lambda bench: against_spark(bench, bench.rows // 1000, "state-in-pandas", None),
    "many-keys": many_keys,
    "expiry": expiry,
}
