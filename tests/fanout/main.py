"""Compares the fan-out guard with an oracle that carries row identities through random queries."""

import argparse
import multiprocessing
import os
import sys
import tempfile
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

from comparison import ERROR, FAILURES, Failure, Tally, Trial, query_that_fits, try_shop

QUERIES_IN_A_SHOP = 200
VERDICTS = ["queries", "must pass", "must refuse", "must warn", "may warn", "open"]


def print_by_construct(counts):
    columns = VERDICTS + [kind for n, kind in enumerate(FAILURES) if n < 4 or counts["all", kind]]
    print(f"| Construct | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    for topic in sorted({topic for topic, _ in counts}, key=lambda t: (t == "all", t.lower())):
        print(f"| {topic} | {' | '.join(f'{counts[topic, column]:,}' for column in columns)} |")
    print()


def print_totals(counts):
    checks = sorted({what for _, what in counts} - {*VERDICTS, *FAILURES})
    for what in VERDICTS + checks + FAILURES:
        print(f"{counts['all', what]:>9,} {what}")


def replay(seed, number):
    with tempfile.TemporaryDirectory() as folder:
        trial = Trial(seed, Path(folder))
        query, expected = query_that_fits(trial, number)
        for table in sorted(query.tables, key=lambda table: table.name):
            print(table.describe())
        print(f"{query.sql}\noracle: {expected.name}: {expected.reasons()}\n{expected.rows}")
    return try_shop(seed, [number]).failures


def try_in_child(shops, journal):
    """A query that crashes the child process is a failure. The next shop gets a new process."""
    tally, waiting = Tally(), list(shops)
    while waiting:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as child:
            try:
                while waiting:
                    seed, numbers, thorough_every = waiting.pop(0)
                    journal.write_text("0\n(while the tables were written)")
                    tally.add(
                        child.submit(try_shop, seed, numbers, thorough_every, journal).result()
                    )
            except BrokenExecutor:
                number, _, sql = journal.read_text().partition("\n")
                tally.failures.append(Failure(ERROR, seed, int(number), sql, "the process crashed"))
                tally.counts["all", ERROR] += 1
    return tally


def main():
    parser = argparse.ArgumentParser(prog="./dev fanout", description=__doc__)
    parser.add_argument("--queries", type=int, default=10_000, help="default: %(default)s")
    parser.add_argument("--seed", type=int, default=1, help="of the first schema")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)), help="processes")
    parser.add_argument(
        "--per-schema", type=int, default=QUERIES_IN_A_SHOP, help="queries; default: %(default)s"
    )
    parser.add_argument(
        "--thorough-every",
        type=int,
        default=10,
        metavar="N",
        help="also run each Nth query in DuckDB, and under --on-fanout fix; default: %(default)s",
    )
    parser.add_argument("--show", type=int, default=3, help="the shortest failures of each kind")
    parser.add_argument("--brief", action="store_true", help="leave out the counts by construct")
    parser.add_argument("--query", type=int, help="print one query of --seed, with its tables")
    args = parser.parse_args()
    if args.query is not None:
        sys.exit("\n".join(map(str, replay(args.seed, args.query))) or 0)
    shops = [
        (seed, range(min(args.per_schema, args.queries - done)), args.thorough_every)
        for seed, done in enumerate(range(0, args.queries, args.per_schema), args.seed)
    ]
    tally = Tally()
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(args.jobs) as jobs:
        os.environ["XDG_CACHE_HOME"] = os.environ["TMPDIR"] = scratch
        shares = [shops[job :: args.jobs] for job in range(args.jobs)]
        journals = [Path(scratch, f"journal-{job}") for job in range(args.jobs)]
        for part in jobs.map(try_in_child, shares, journals):
            tally.add(part)
    for kind in FAILURES:
        found = [failure for failure in tally.failures if failure.kind == kind]
        for failure in sorted(found, key=lambda failure: len(failure.sql))[: args.show]:
            print(failure, end="\n\n")
    if not args.brief:
        print_by_construct(tally.counts)
    print_totals(tally.counts)
    sys.exit(bool(tally.failures))


if __name__ == "__main__":
    main()
