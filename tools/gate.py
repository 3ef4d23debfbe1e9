"""`lakekey gate` on loopback, for tests and benchmarks."""

import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any, Self


class Gate:
    def __init__(self, program: Path, upstream: str, *flags: object) -> None:
        self._folder = tempfile.TemporaryDirectory()
        self._log, self._stderr = Path(self._folder.name, "log"), Path(self._folder.name, "stderr")
        arguments = [program, "gate", "--upstream", upstream, "--json", "--log", self._log, *flags]
        self._command = list(map(str, arguments))
        self.port = 0
        self._start()

    def _start(self) -> None:
        with self._stderr.open("a") as stderr:
            self.process = subprocess.Popen(
                [*self._command, "--port", str(self.port)], stdout=subprocess.PIPE, stderr=stderr
            )
        assert self.process.stdout
        first = json.loads(self.process.stdout.readline())
        assert "port" in first, first
        self.port = first["port"]

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    def kill_and_restart(self) -> None:
        self.process.kill()
        self.process.communicate()
        self._start()

    def log(self) -> list[dict[str, Any]]:
        return [json.loads(line) for line in self._log.read_text().splitlines()]

    def output(self) -> str:
        """All that it has written to its log and to standard error."""
        return self._log.read_text() + self._stderr.read_text()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.terminate()
        self.process.communicate()
        with self._folder:
            assert self.process.returncode == 0, self.output()
