"""A PostgreSQL server of its own on a loopback port, for tests and benchmarks."""

import os
import pwd
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psycopg
from psycopg.rows import TupleRow

from tools.ports import free_port

PREFIX = Path(sys.prefix)
#: What initdb and the server read beside their programs and libraries.
SUPPORT = (
    "lib/plpgsql.so lib/dict_snowball.so lib/utf8_and_*.so share/postgres.bki share/*.sql "
    "share/p*.conf.sample share/sql_features.txt share/timezonesets/* share/tsearch_data/* "
    "share/extension/plpgsql* lib/pgoutput.so lib/hstore.so share/extension/hstore*"
)


def copy_installation(target: Path) -> Path:
    """Enough of the environment to run the server, for a user who may not enter the original."""
    files = {PREFIX / "bin/initdb", PREFIX / "bin/postgres"}
    needed = subprocess.check_output(["ldd", *files], text=True)
    files |= {Path(os.path.normpath(path)) for path in re.findall(r"=> (/.*) \(", needed)}
    files |= {path for pattern in SUPPORT.split() for path in PREFIX.glob(pattern)}
    for file in files:
        if file.is_relative_to(PREFIX):
            copy = target / file.relative_to(PREFIX)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)
    for path in [target, *target.rglob("*")]:
        path.chmod(0o755)
    return target


class Server:
    """It has no Unix socket. Only `postgres` gets in without a password."""

    def __init__(self, folder: Path, settings: dict[str, str]) -> None:
        self.folder, self.data, self.log = folder, folder / "data", folder / "log"
        self.settings = settings
        self.process: subprocess.Popen[bytes] | None = None
        self._as_owner: dict[str, Any] = {"cwd": folder, "env": {"TZ": "GMT"}}
        self._prefix = PREFIX
        if not (PREFIX / "bin/postgres").exists():
            raise FileNotFoundError(f"PostgreSQL is not in {PREFIX}: ./dev test installs it")
        if os.geteuid() == 0:  # The server refuses to run as root.
            nobody = pwd.getpwnam("nobody")
            os.chown(folder, nobody.pw_uid, nobody.pw_gid)
            self._as_owner |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            try:
                self._run(PREFIX / "bin/postgres", "--version")
            except (PermissionError, subprocess.CalledProcessError):
                self._prefix = copy_installation(folder / "installation")
        initdb = self._prefix / "bin/initdb"
        self._run(initdb, self.data, "-U", "postgres", "-E", "UTF8", "--no-locale", "--no-sync")
        (self.data / "pg_hba.conf").write_text(
            "host all postgres 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n"
        )
        self.port = free_port()

    def _run(self, *command: str | Path) -> None:
        """As the user who owns the server's files."""
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, **self._as_owner)

    def url(self, database: str = "postgres", user: str = "postgres") -> str:
        return f"postgresql://{user}@127.0.0.1:{self.port}/{database}"

    def connect(self, database: str = "postgres") -> psycopg.Connection[TupleRow]:
        return psycopg.connect(self.url(database), autocommit=True, sslmode="disable")

    def start(self) -> None:
        settings = self.settings | {
            "listen_addresses": "127.0.0.1",
            "port": str(self.port),
            "unix_socket_directories": "",
        }
        command = [str(self._prefix / "bin/postgres"), "-D", str(self.data)]
        command += [f"--{name}={value}" for name, value in settings.items()]
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log, **self._as_owner)
        # The file says when this very server has the port.
        status, deadline = self.data / "postmaster.pid", time.monotonic() + 120
        while not (status.exists() and "\nready" in status.read_text()):
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"PostgreSQL did not start:\n{self.log.read_text()}")
            time.sleep(0.02)

    def stop(self, how: signal.Signals = signal.SIGQUIT) -> None:
        """SIGQUIT is a crash, from which the next start recovers. SIGINT shuts down in order."""
        if self.process:
            self.process.send_signal(how)
            self.process.wait()
            self.process = None


@contextmanager
def running(settings: dict[str, str]) -> Iterator[Server]:
    """It also clears libpq's variables, which could lead a client to another server."""
    for name in [name for name in os.environ if name.startswith("PG")]:
        del os.environ[name]
    # Root's own temporary folder may be closed to the user that the server runs as.
    parent = "/tmp" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory(prefix="lakekey-postgres-", dir=parent) as folder:
        server = Server(Path(folder), settings)
        try:
            server.start()
            yield server
        finally:
            server.stop()
