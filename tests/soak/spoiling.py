"""Runs the program with one of its storage calls spoiled, through the fork server in faults.cc."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

LIBRARIES = ("libduckdb.so", "librocksdb.so", "libpq.so")


@dataclass
class Ending:
    status: int
    report: dict
    calls: int
    #: Whether the program got as far as the fault.
    struck: bool
    #: Whether it stopped with exit 2 although no call had failed.
    is_refusal: bool

    @property
    def error(self):
        return self.report.get("error") or {}

    def may_have_written(self, table):
        """For a failure: whether it could not say if its commit was made, or says that it was."""
        steps = [step for step in self.report.get("steps", []) if step["table"] == table]
        errors = [self.error, *(step.get("error") or {} for step in steps)]
        return (
            self.status == -signal.SIGKILL
            or any(error.get("kind") == "in_doubt" for error in errors)
            or any(step["status"] == "done" for step in steps)
        )


class Program:
    def __init__(self, server, output):
        self.server, self.output = server, output

    def ask(self, *fields):
        print(*fields, "", sep="\t", file=self.server.stdin, flush=True)
        return self.server.stdout.readline()

    def run(self, folder, arguments, fault, at, meanwhile):
        """`meanwhile` is called while the fault "pause" holds the program still."""
        reply = self.ask(folder, self.output, fault, at, *arguments, "--json", "--quiet")
        if reply == "paused\n":
            try:
                meanwhile()
            finally:
                reply = self.ask()
        status, calls = map(int, reply.split())
        report, struck = json.loads(self.output.read_text() or "{}"), 0 < at <= calls
        is_spoiled = struck and fault not in ("none", "pause")
        assert status in (0, 1, 2) or (is_spoiled and status == -signal.SIGKILL), status
        return Ending(status, report, calls, struck, status == 2 and not is_spoiled)


@contextmanager
def serving(binary):
    with (
        tempfile.NamedTemporaryFile(prefix="lakekey-soak-report-") as output,
        subprocess.Popen(
            [binary, *(f"{sys.prefix}/lib/{library}" for library in LIBRARIES)],
            env=os.environ | {"LD_PRELOAD": str(binary.parent / "liblakekey_faults.so")},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
        ) as server,
    ):
        yield Program(server, Path(output.name))
