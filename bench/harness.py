"""Times commands, compares their answers, and reports ratios against targets."""

import functools
import importlib
import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import duckdb

ROOT = Path(__file__).resolve().parent.parent
LAKEKEY = Path(os.environ.get("LAKEKEY_BIN", ROOT / "build/bin/lakekey")).resolve()
#: A command is not run again once its runs have taken this long.
SLOW_SECONDS = 15


@dataclass(frozen=True)
class Run:
    engine: str
    seconds: float
    peak_bytes: int | None
    report: dict[str, Any]
    answer: object = None
    bytes_written: int | None = None


@dataclass(frozen=True)
class Job:
    """What engines are timed on. Each run starts from a fresh `Bench.work` folder."""

    name: str
    #: Reduces what a run printed and wrote to a value on which all engines must agree.
    answer: Callable[[Run], object]
    prepare: Callable[[], None] = lambda: None


def package() -> Any:
    """The Python package that was built beside the program."""
    sys.path.insert(0, str(LAKEKEY.parent.parent / "python"))
    return importlib.import_module("lakekey")


def digest(relation: duckdb.DuckDBPyRelation) -> object:
    """A fingerprint of all values of all rows, in any order."""
    return relation.aggregate(f"count(*), sum(hash({', '.join(relation.columns)}))").fetchall()


def _bytes_under(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def _meter(engine: str, command: Sequence[object], statuses: Sequence[int]) -> Run:
    meter = [sys.executable, "-S", str(ROOT / "bench/meter.py"), *map(str, command)]
    result = subprocess.run(meter, cwd=ROOT, capture_output=True, text=True, check=False)
    if result.returncode not in statuses:
        sys.exit(f"{engine} failed: {' '.join(meter[3:])}\n{result.stdout}{result.stderr}")
    output, _, figures = result.stdout.rstrip().rpartition("\n")
    seconds, peak_bytes = figures.split()
    return Run(engine, float(seconds), int(peak_bytes), json.loads(output))


def _peer_command(engine: str, task: str) -> list[str]:
    return [sys.executable, "-m", "bench.peers", engine, task]


def _spellings(engine: str, task: str) -> list[str]:
    return subprocess.check_output(_peer_command(engine, task), cwd=ROOT, text=True).split()


def _peer_once(engine: str, task: str, spelling: str, args: Sequence[object]) -> Run:
    run = _meter(f"{engine} ({spelling})", [*_peer_command(engine, task), spelling, *args], (0,))
    # Spark's memory is in a JVM that the meter does not see.
    peak_bytes = None if engine == "spark" else run.peak_bytes
    return replace(run, seconds=run.report.pop("seconds"), peak_bytes=peak_bytes)


@dataclass
class Bench:
    """The settings and results of one invocation."""

    rows: int
    repeats: int
    work: Path
    engines: Sequence[str]
    every_spelling: bool
    _answers: dict[str, Run] = field(default_factory=dict)
    _run_lines: list[str] = field(default_factory=list)
    _target_lines: list[str] = field(default_factory=list)
    _traffic_lines: list[str] = field(default_factory=list)

    def lakekey(self, job: Job, *args: object, label: str = "lakekey") -> Run | None:
        """Times the whole process. None if lakekey is not among the chosen engines."""
        if "lakekey" not in self.engines:
            return None
        return self._time(job, lambda: self.once(*args, label=label))

    def once(self, *args: object, label: str = "lakekey") -> Run:
        """Times one command on whatever the work folder holds, and does not report it."""
        return _meter(label, [LAKEKEY, *args, "--json"], (0, 1))

    def start(self, job: Job) -> int:
        """Readies the work folder, and returns its size."""
        shutil.rmtree(self.work)
        self.work.mkdir()
        job.prepare()
        os.sync()  # No engine pays for writing out another's pages.
        return _bytes_under(self.work)

    def peer(self, job: Job, engine: str, task: str, fastest: str, *args: object) -> Run | None:
        """Times a task of bench.peers.ENGINE from within its process, after its imports."""
        if engine not in self.engines:
            return None
        spellings = _spellings(engine, task) if self.every_spelling else [fastest]
        runs = [
            self._time(job, functools.partial(_peer_once, engine, task, spelling, args))
            for spelling in spellings
        ]
        return min(runs, key=lambda run: run.seconds)

    def call(self, job: Job, engine: str, work: Callable[[], object]) -> Run:
        """Times a peer that this process calls."""

        def once() -> Run:
            began = time.perf_counter()
            work()
            return Run(engine, time.perf_counter() - began, None, {})

        return self._time(job, once)

    def fastest_peer(
        self, job: Job, task: str, spellings: Sequence[tuple[str, str]], *args: object
    ) -> Run | None:
        """Tries each engine and spelling once, and gives only the fastest its other runs."""
        if self.every_spelling:
            spellings = [(e, name) for e in dict(spellings) for name in _spellings(e, task)]
        ways = [
            functools.partial(_peer_once, engine, task, spelling, args)
            for engine, spelling in spellings
            if engine in self.engines
        ]
        trials = [(self._time(job, once, repeats=1), once) for once in ways]
        if not trials:
            return None
        best, once = min(trials, key=lambda trial: trial[0].seconds)
        if self.repeats == 1 or best.seconds > SLOW_SECONDS / self.repeats:
            return best
        runs = [best, *self._runs(job, once, self.repeats - 1)]
        best = replace(best, seconds=statistics.median_low(run.seconds for run in runs))
        self.record(job, replace(best, engine=f"{best.engine}, median"))
        return best

    def _runs(self, job: Job, once: Callable[[], Run], repeats: int) -> list[Run]:
        runs = []
        spent = 0.0
        for _ in range(repeats):
            bytes_before = self.start(job)
            began = time.perf_counter()
            run = once()
            spent += time.perf_counter() - began
            runs.append(replace(run, bytes_written=_bytes_under(self.work) - bytes_before))
            if spent > SLOW_SECONDS:
                break
        return runs

    def _time(self, job: Job, once: Callable[[], Run], repeats: int | None = None) -> Run:
        runs = self._runs(job, once, repeats or self.repeats)
        run = replace(
            runs[-1],
            seconds=statistics.median_low(run.seconds for run in runs),
            peak_bytes=runs[-1].peak_bytes and max(run.peak_bytes or 0 for run in runs),
            answer=job.answer(runs[-1]),
        )
        first = self._answers.setdefault(job.name, run)
        if run.answer != first.answer:
            sys.exit(f"{job.name}: {run.engine} gave {run.answer}, {first.engine} {first.answer}")
        self.record(job, run)
        return run

    def record(self, job: Job, run: Run) -> None:
        sizes = [f"{n / 1e6:,.1f}" if n else "" for n in (run.peak_bytes, run.bytes_written)]
        line = f"| {job.name} | {run.engine} | {run.seconds:.3f} | {' | '.join(sizes)} |"
        print(line, file=sys.stderr)
        self._run_lines.append(line)

    def traffic(self, job: Job, run: Run, requests: int, fetched: int, sent: int) -> None:
        """What a run asked of an object store, in requests and bytes."""
        figures = f"{requests:,} | {fetched / 1e6:,.1f} | {sent / 1e6:,.1f}"
        self._traffic_lines.append(f"| {job.name} | {run.engine} | {figures} |")

    def measure(self, job: Job, what: str, value: float) -> None:
        """A figure that has no target."""
        self._target_lines.append(f"| {job.name} | {what} | {value:.3g} | | |")

    def at_least(self, job: Job, what: str, value: float, target: float) -> None:
        self._target(job, what, value, f"≥ {target:g}", value >= target)

    def at_most(self, job: Job, what: str, value: float, target: float) -> None:
        self._target(job, what, value, f"≤ {target:g}", value <= target)

    def _target(self, job: Job, what: str, value: float, target: str, met: bool) -> None:
        verdict = "met" if met else "**missed**"
        self._target_lines.append(f"| {job.name} | {what} | {value:.3g} | {target} | {verdict} |")

    def markdown(self) -> str:
        lines = ["| Job | Engine | Seconds | Peak MB | Written MB |", "|---|---|--:|--:|--:|"]
        lines += self._run_lines
        if self._traffic_lines:
            lines += ["", "| Job | Engine | Requests | Fetched MB | Sent MB |"]
            lines += ["|---|---|--:|--:|--:|", *self._traffic_lines]
        if self._target_lines:
            lines += ["", "| Job | Measure | Value | Target | |", "|---|---|--:|--:|---|"]
            lines += self._target_lines
        return "\n".join(lines)


Case = Callable[[Bench], None]
