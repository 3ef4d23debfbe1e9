"""Lakes that another engine writes to, and a webhook, for the tests of watch."""

import contextlib
import json
import signal
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pyarrow as pa
from deltalake import DeltaTable, QueryBuilder, write_deltalake

SECRET = "T0-B0-s3cr3t"


def batch(ids, **columns):
    ids = list(ids)
    return pa.table({"id": pa.array(ids, pa.int64()), "seq": [1] * len(ids)} | columns)


class Lake:
    """Its writes return the version that they made."""

    def watch(self, *flags, **options):
        return self.lakekey.json("watch", self.url, "--once", *flags, **options)

    def declare(self, name, *flags):
        return self.lakekey.json("key", "add", self / name, *flags)["version"]

    def create(self, name, ids=range(100), *flags):
        self.append(name, batch(ids))
        return self.declare(name, "--key", "id", *flags)

    def results(self, **wanted):
        rows = sorted(self.read(self.results_name), key=lambda row: row["sequence"])
        return [row for row in rows if all(row[name] == wanted[name] for name in wanted)]


class DeltaLake(Lake):
    results_name, quarantine, writer = "_watch", "_removed-{}", "delta-rs"

    def __init__(self, lakekey, url, store=None):
        self.lakekey, self.url, self.store = lakekey, str(url), store

    def __truediv__(self, name):
        return f"{self.url}/{name}"

    def load(self, name):
        return DeltaTable(self / name, storage_options=self.store)

    def append(self, name, rows, **options):
        write_deltalake(self / name, rows, mode="append", storage_options=self.store, **options)
        return self.load(name).version()

    def delete(self, name, where):
        self.load(name).delete(where)
        return self.load(name).version()

    def read(self, name):
        query = QueryBuilder().register("t", self.load(name))
        return pa.table(query.execute("SELECT * FROM t").read_all()).to_pylist()


class IcebergLake(Lake):
    results_name, quarantine, writer = "lakekey_watch", "lakekey_removed_{}", ""

    def __init__(self, lakekey, namespace):
        self.lakekey, self.url, self.namespace = lakekey, namespace.url, namespace

    def __truediv__(self, name):
        return self.namespace / name

    def load(self, name):
        return self.namespace.load(name)

    def append(self, name, rows, **options):
        if not self.namespace.catalog.table_exists(f"{self.namespace.name}.{name}"):
            self.namespace.create(name, schema=rows.schema)
        self.load(name).append(rows, **options)
        return self.load(name).current_snapshot().snapshot_id

    def delete(self, name, where):
        self.load(name).delete(where)
        return self.load(name).current_snapshot().snapshot_id

    def read(self, name):
        return self.namespace.read(name).to_pylist()


def alerts(report, *fields):
    fields = fields or ("table", "alert", "commit_version")
    return [tuple(alert[field] for field in fields) for alert in report["alerts"]]


class Webhook(ThreadingHTTPServer):
    """`answer` gives the status for each post. Its replies repeat the path, as some servers do."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Receiver)
        self.url = f"http://127.0.0.1:{self.server_port}/services/{SECRET}"
        self.posts, self.accepted, self.answer = [], [], lambda: 200
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def alerts(self):
        return [alert for post in self.accepted for alert in alerts(post)]


class _Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.posts.append(body)
        is_for_slack = self.headers["Content-Type"] == "application/json" and body["text"]
        status = self.server.answer() if is_for_slack else 400
        if status == 200:
            self.server.accepted.append(body)
        with contextlib.suppress(OSError):
            self.send_response_only(status)
            self.send_header("Content-Length", str(len(self.path)))
            self.end_headers()
            self.wfile.write(self.path.encode())


@contextlib.contextmanager
def running(lake, *flags):
    """A watcher that looks all the time. Unless it was killed, it must end well."""
    command = lake.lakekey.command("watch", lake.url, "--interval", "20ms", "--json", *flags)
    with subprocess.Popen(
        command, cwd=lake.lakekey.folder, stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            yield process
        finally:
            process.terminate()
            process.communicate(timeout=120)
        assert process.returncode in (0, -signal.SIGKILL)


def next_line(process):
    return json.loads(process.stdout.readline())


def wait_until(is_so):
    deadline = time.monotonic() + 120
    while not is_so():
        assert time.monotonic() < deadline
        time.sleep(0.02)
