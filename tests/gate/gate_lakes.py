"""Each kind of catalog, with a writer that knows nothing of keys."""

import functools
import http.client
import json
import time
import uuid
from pathlib import Path
from urllib.parse import urlsplit

import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg.catalog.rest import RestCatalog
from pyiceberg.exceptions import BadRequestError, CommitFailedException, ForbiddenError
from unity_catalog import API, Schema

from bench.proxy import Proxy

SCHEMA = pa.schema([("id", pa.int64()), ("v", pa.string()), ("parent", pa.int64())])


class Refused(Exception):
    pass


class LostRace(Exception):
    pass


def rows_of(rows):
    """A row is an id, or a tuple of its first columns."""
    tuples = [row if isinstance(row, tuple) else (row,) for row in rows]
    return pa.Table.from_pylist([dict(zip(SCHEMA.names, t, strict=False)) for t in tuples], SCHEMA)


def send(url, method, path, body=None, headers=None):
    """The reply's status, headers and body."""
    connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=120)
    try:
        text = json.dumps(body) if isinstance(body, dict) else body
        connection.request(
            method, path, text, {"Content-Type": "application/json"} | (headers or {})
        )
        reply = connection.getresponse()
        return reply.status, reply.headers, reply.read().decode()
    finally:
        connection.close()


def proxy_to(url):
    proxy = Proxy(urlsplit(url).port)
    proxy.url = f"http://127.0.0.1:{proxy.server_port}"
    return proxy


class Lake:
    """`via` is the URL of a gate or of the catalog itself, and by default that of `gate`."""

    def __init__(self, lakekey, start_gate, names, upstream):
        self.lakekey, self.start_gate, self.names = lakekey, start_gate, names
        self.upstream = upstream

    @functools.cached_property
    def gate(self):
        return self.start_gate(self.upstream)

    def __truediv__(self, table):
        return self.names / table

    def create(self, table, rows, *declaration):
        pq.write_table(rows_of(rows), self.lakekey.folder / "rows.parquet")
        self.lakekey("cat", "rows.parquet", "-o", self / table)
        if declaration:
            self.lakekey("key", "add", self / table, *declaration)

    def ids(self, table):
        lines = self.lakekey("cat", self / table, "--format", "jsonl").stdout.splitlines()
        return sorted(json.loads(line)["id"] for line in lines)

    def append(self, table, rows, via=None):
        self.write(table, rows, False, via or self.gate.url)

    def overwrite(self, table, rows, via=None):
        self.write(table, rows, True, via or self.gate.url)


class IcebergLake(Lake):
    def __init__(self, lakekey, start_gate, namespace):
        super().__init__(lakekey, start_gate, namespace, namespace.catalog.uri)

    def load(self, table, via=None):
        return RestCatalog("ice", uri=via or self.gate.url).load_table(f"{self.names.name}.{table}")

    def environment(self, via):
        return {"PYICEBERG_CATALOG__ICE__URI": via}

    def path(self, table):
        return f"/v1/namespaces/{self.names.name}/tables/{table}"

    def write(self, table, rows, overwrites, via):
        try:
            loaded = self.load(table, via)
            (loaded.overwrite if overwrites else loaded.append)(rows_of(rows))
        except (BadRequestError, ForbiddenError) as error:
            raise Refused(str(error)) from None
        except CommitFailedException:
            raise LostRace from None

    def add_file(self, table, file):
        try:
            self.load(table).add_files([f"file://{file}"])
        except BadRequestError as error:
            raise Refused(str(error)) from None

    def folder(self, table):
        return self.names.location / table

    def ids_of_each_version(self, table):
        """As pyiceberg reads them. Each commit must have been an append."""
        loaded, known = self.load(table, self.upstream), {}
        for snapshot in loaded.snapshots():
            for manifest in (manifests := snapshot.manifests(loaded.io)):
                if manifest.manifest_path not in known:
                    entries = manifest.fetch_manifest_entry(loaded.io)
                    known[manifest.manifest_path] = ids_in(e.data_file.file_path for e in entries)
            yield [id for manifest in manifests for id in known[manifest.manifest_path]]


def ids_in(files):
    paths = (str(file).removeprefix("file://") for file in files)
    return [id for path in paths for id in pq.read_table(path).column(0).to_pylist()]


class DeltaLake(Lake):
    """Its writer follows the protocol of managed tables by hand, since delta-rs has none."""

    def __init__(self, lakekey, start_gate, gateway):
        self.server = gateway.catalog
        schema = Schema(self.server, lakekey.folder, managed_on_disk=True)
        super().__init__(lakekey, start_gate, schema, f"http://127.0.0.1:{self.server.port}")

    def environment(self, via):
        return {"DATABRICKS_HOST": via}

    def path(self, table):
        return f"{API}delta/v1/catalogs/main/schemas/{self.names.name}/tables/{table}"

    def ask(self, via, table, body=None):
        token = {"Authorization": f"Bearer {self.server.token}"}
        status, _, text = send(via, "POST" if body else "GET", self.path(table), body, token)
        if status in (409, 429):
            raise LostRace
        if status in (400, 403):
            raise Refused(json.loads(text)["error"]["message"])
        if status != 200:
            raise ConnectionError(text)
        return json.loads(text)

    def folder(self, table):
        return Path(urlsplit(self.ask(self.upstream, table)["metadata"]["location"]).path)

    def commits(self, table):
        """The actions of each version, all of which it first publishes."""
        loaded = self.ask(self.upstream, table)
        log = Path(urlsplit(loaded["metadata"]["location"]).path, "_delta_log")
        for commit in loaded.get("commits") or []:
            published = log / f"{commit['version']:020}.json"
            try:
                published.hardlink_to(log / "_staged_commits" / commit["file-name"])
            except FileExistsError:
                continue
        latest = loaded["latest-table-version"]
        if len(loaded.get("commits") or []) > 4:
            update = {"action": "set-latest-backfilled-version", "latest-published-version": latest}
            self.update(self.upstream, table, loaded, update)
        texts = ((log / f"{version:020}.json").read_text() for version in range(latest + 1))
        return loaded, [list(map(json.loads, text.splitlines())) for text in texts]

    def update(self, via, table, loaded, update):
        same = {"type": "assert-table-uuid", "uuid": loaded["metadata"]["table-uuid"]}
        self.ask(via, table, {"requirements": [same], "updates": [update]})

    @staticmethod
    def live_files(commits):
        live = {}
        for action in (action for actions in commits for action in actions):
            if "remove" in action:
                del live[action["remove"]["path"]]
            elif "add" in action:
                live[action["add"]["path"]] = action["add"]
        return live

    def write(self, table, rows, overwrites, via, file=None):
        loaded, commits = self.commits(table)
        folder = Path(urlsplit(loaded["metadata"]["location"]).path)
        if not file:
            pq.write_table(rows_of(rows), folder / (file := f"{uuid.uuid4()}.parquet"))
        now = max(int(time.time() * 1000), commits[-1][0]["commitInfo"]["inCommitTimestamp"] + 1)
        facts = {"partitionValues": {}, "modificationTime": now, "dataChange": True}
        actions = [
            {"commitInfo": {"inCommitTimestamp": now, "txnId": str(uuid.uuid4())}},
            *({"remove": old} for old in self.live_files(commits).values() if overwrites),
            {"add": {"path": str(file), "size": (folder / file).stat().st_size} | facts},
        ]
        name = f"{len(commits):020}.{uuid.uuid4()}.json"
        text = "".join(json.dumps(action) + "\n" for action in actions)
        (folder / "_delta_log/_staged_commits").mkdir(exist_ok=True)
        (folder / "_delta_log/_staged_commits" / name).write_text(text)
        staged = {"file-name": name, "file-size": len(text), "file-modification-timestamp": now}
        commit = {"version": len(commits), "timestamp": now} | staged
        self.update(via, table, loaded, {"action": "add-commit", "commit": commit})

    def add_file(self, table, file):
        self.write(table, None, False, self.gate.url, file)

    def ids_of_each_version(self, table):
        folder, ids = self.folder(table), []
        for actions in self.commits(table)[1]:
            ids = ids + ids_in(folder / path for path in self.live_files([actions]))
            yield ids
