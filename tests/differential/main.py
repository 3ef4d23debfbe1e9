"""Compares `serve` with a real PostgreSQL on random typed expressions and queries."""

import argparse
import re
import sys
import tempfile
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path

import psycopg
from pg_comparison import BROKEN, DIFFERENT, OUTCOMES, REFUSED, comparing
from pg_expressions import TOPICS

from bench.harness import LAKEKEY
from tools.postgres import running


def print_examples(comparison, most):
    for outcome in (REFUSED, BROKEN, DIFFERENT):
        kinds = defaultdict(list)
        for account, where in comparison.examples[outcome]:
            # Examples are alike if they have one error, or else call the same functions.
            kind = re.sub(r'".*"|\d+', "", account.ours.error)[:60]
            kind = kind or " ".join(re.findall(r"\w+\(|::\w+", account.sql)[:2])
            kinds[kind].append((account, where))
        for alike in sorted(kinds.values(), key=len, reverse=True)[:most]:
            account, where = min(alike, key=lambda example: len(example[0].sql))
            print(f"{len(alike)} like this, {outcome} ({where}):\n{account}\n")


def main():
    parser = argparse.ArgumentParser(prog="./dev differential", description=__doc__)
    topics = [*TOPICS, "queries"]
    parser.add_argument("--statements", type=int, default=10_000, help="default: %(default)s")
    parser.add_argument("--seed", type=int, default=0, help="of the first statement")
    parser.add_argument("--topics", nargs="+", choices=topics, default=topics)
    parser.add_argument("--nested", nargs="*", choices=TOPICS, default=TOPICS, help="in operands")
    parser.add_argument("--show", type=int, default=20, help="kinds of each failure")
    parser.add_argument("--postgres", metavar="URL", help="a running server with the C locale")
    args = parser.parse_args()
    with ExitStack() as stack:
        url = args.postgres or stack.enter_context(running({})).url()
        judge = stack.enter_context(psycopg.connect(url, autocommit=True))
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        comparison = stack.enter_context(comparing(LAKEKEY, folder, judge))
        comparison.run(range(args.seed, args.seed + args.statements), args.topics, args.nested)
    print_examples(comparison, args.show)
    print(f"{' '.join(f'{topic:>8}' for topic in args.topics)}      all")
    for outcome in OUTCOMES:
        counts = [comparison.counts[topic, outcome] for topic in args.topics]
        print(f"{' '.join(f'{count:8,}' for count in [*counts, sum(counts)])}  {outcome}")
    print(f"Answered: {comparison.share_answered():.2%} of those that PostgreSQL answers")
    sys.exit(comparison.total(DIFFERENT, BROKEN) > 0)


if __name__ == "__main__":
    main()
