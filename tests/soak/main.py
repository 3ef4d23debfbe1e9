"""Plays seeded histories with kills, failed storage calls, a full disk, rival writers, and all that
people do to files and tables between runs."""

import argparse
import os
import shutil
import sys
import tempfile
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from types import SimpleNamespace

import psycopg
import spoiling
from ingest_jobs import Changes, MergedFiles, Pipeline, TopicChanges, Views
from kafka_broker import Topic
from playing import History
from pyiceberg.catalog.rest import RestCatalog
from table_jobs import Items, Orders

from tools import iceberg, kafka
from tools.postgres import running

STEPS_IN_A_HISTORY = 200
#: A history has two of these, in turn, so that each job lives through many events.
JOBS = (Orders, MergedFiles, Changes, Views, Pipeline, Items)
MEMORY_DISK = Path("/dev/shm")


def play(binary, url, broker, catalog_url, seed, steps):
    """The counts of one history, and its failure if it has one."""
    kinds = [JOBS[seed % len(JOBS)], JOBS[(seed + 1) % len(JOBS)]]
    catalog = catalog_url and RestCatalog(iceberg.NAME, uri=catalog_url)
    if broker and not catalog and seed % 10 == 0:
        kinds.append(partial(TopicChanges, topic=Topic(broker, 2)))
    parent = MEMORY_DISK if os.access(MEMORY_DISK, os.W_OK) else None
    folder = Path(tempfile.mkdtemp(prefix=f"lakekey-soak-{seed}-", dir=parent)).resolve()
    with spoiling.serving(binary) as program, psycopg.connect(url, autocommit=True) as postgres:
        history = History(program, folder, postgres, seed, catalog)
        try:
            history.play(kinds, steps)
        except Exception:
            return history.counts, f"seed {seed} failed, in {folder}:\n{traceback.format_exc(-2)}"
    shutil.rmtree(folder)
    return history.counts, None


def print_counts(counts):
    for group in ("steps", "faults", "events", "refusals"):
        own = {name: count for (of, name), count in sorted(counts.items()) if of == group and count}
        print(f"{sum(own.values()):9,} {group}")
        for name, count in own.items():
            print(f"{count:13,} {name}")


def main():
    parser = argparse.ArgumentParser(prog="./dev soak", description=__doc__)
    parser.add_argument("--steps", type=int, default=10_000, help="default: %(default)s")
    parser.add_argument("--seed", type=int, default=1, help="of the first history")
    parser.add_argument("--jobs", type=int, default=1, help="how many histories run at once")
    parser.add_argument("--kafka", action="store_true", help="every tenth history has a topic too")
    parser.add_argument("--iceberg", action="store_true", help="Iceberg tables, beside pyiceberg")
    args = parser.parse_args()
    binary = Path(os.environ.get("LAKEKEY_BIN", "build/bin/lakekey")).resolve()
    starts = range(0, args.steps, STEPS_IN_A_HISTORY)
    lengths = [min(STEPS_IN_A_HISTORY, args.steps - start) for start in starts]
    counts, failures, broker, catalog_url = Counter(), 0, None, None
    with ExitStack() as stack:
        postgres = stack.enter_context(running({"fsync": "off"}))
        if args.kafka:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            server = stack.enter_context(kafka.running(folder))
            # A worker needs only its address, and cannot be sent its process.
            broker = SimpleNamespace(plain=server.plain, client=server.client)
        if args.iceberg:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            catalog_url = stack.enter_context(iceberg.running(folder))
            os.environ[iceberg.URI_VARIABLE] = catalog_url
        pool = stack.enter_context(ProcessPoolExecutor(args.jobs, get_context("spawn")))
        seeds = range(args.seed, args.seed + len(lengths))
        for more, failure in pool.map(
            partial(play, binary, postgres.url(), broker, catalog_url), seeds, lengths
        ):
            counts += more
            failures += failure is not None
            done = sum(count for (group, _), count in counts.items() if group == "steps")
            print(failure or f"{done:,} steps", file=sys.stderr, flush=True)
    print_counts(counts)
    sys.exit(f"{failures} histories failed" if failures else 0)


if __name__ == "__main__":
    main()
