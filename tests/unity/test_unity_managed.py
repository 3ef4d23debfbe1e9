"""A table whose commits count only once the catalog has ratified them."""

import json
import uuid

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from unity_catalog import FIELD, MANAGED

pytestmark = pytest.mark.xdist_group("s3")
COLUMNS = {"type": "struct", "fields": [FIELD]}
START_MS = 1_700_000_000_000


class Writer:
    """Follows the catalog's protocol for managed tables. Each commit adds a file of ids."""

    def __init__(self, schema, remote):
        self.remote, self.name = remote, schema / "m"
        self.send = lambda path, body: schema.server.send(
            "POST", f"delta/v1/catalogs/main/schemas/{schema.name}/{path}", body
        )
        staging = self.send("staging-tables", {"name": "m"})
        self.id, self.location = staging["table-id"], staging["location"]
        self.folder = self.location.removeprefix(remote / "")
        protocol = staging["required-protocol"]
        properties = {k: v for k, v in staging["required-properties"].items() if v is not None}
        metadata = {"id": self.id, "format": {"provider": "parquet"}, "partitionColumns": []}
        metadata |= {"schemaString": json.dumps(COLUMNS), "configuration": properties}
        in_log = {"minReaderVersion": 3, "minWriterVersion": 7}
        in_log |= {f"{role}Features": protocol[f"{role}-features"] for role in ("reader", "writer")}
        self.publish(0, self.commit(0, [1], {"protocol": in_log}, {"metaData": metadata}))
        table = {"name": "m", "table-type": "MANAGED", "location": self.location}
        table |= {"columns": COLUMNS, "protocol": protocol, "properties": properties}
        self.send("tables", table | {"last-commit-timestamp-ms": START_MS})

    def commit(self, version, ids, *actions):
        data, path = pa.BufferOutputStream(), f"{uuid.uuid4()}.parquet"
        pq.write_table(pa.table({"id": ids}), data)
        content = data.getvalue().to_pybytes()
        self.remote.write(f"{self.folder}/{path}", content)
        time = START_MS + version
        info = {"inCommitTimestamp": time, "txnId": str(uuid.uuid4()), "operation": "WRITE"}
        add = {"path": path, "size": len(content), "modificationTime": time}
        add |= {"partitionValues": {}, "dataChange": True}
        return "\n".join(map(json.dumps, [{"commitInfo": info}, *actions, {"add": add}]))

    def publish(self, version, text):
        self.remote.write(f"{self.folder}/_delta_log/{version:020}.json", text)

    def stage(self, version, text):
        name = f"{version:020}.{uuid.uuid4()}.json"
        self.remote.write(f"{self.folder}/_delta_log/_staged_commits/{name}", text)
        return name

    def update(self, update):
        same = {"type": "assert-table-uuid", "uuid": self.id}
        self.send("tables/m", {"requirements": [same], "updates": [update]})

    def ratify(self, version, text):
        name, time = self.stage(version, text), START_MS + version
        file = {"file-name": name, "file-size": len(text), "file-modification-timestamp": time}
        self.update(
            {"action": "add-commit", "commit": {"version": version, "timestamp": time} | file}
        )
        return name

    def let_go(self, version):
        self.update(
            {"action": "set-latest-backfilled-version", "latest-published-version": version}
        )


@pytest.fixture
def writer(schema, lent_on):
    return Writer(schema, lent_on("s3", MANAGED))


def ids(lakekey, writer, *flags):
    return [int(line) for line in lakekey("cat", writer.name, *flags).stdout.split()[1:]]


def test_only_ratified_commits_count(lakekey, writer):
    assert ids(lakekey, writer) == [1]
    first = writer.commit(1, [2])
    staged = writer.ratify(1, first)
    writer.stage(2, writer.commit(2, [-1]))
    writer.ratify(2, writer.commit(2, [2, 3]))
    for version in (2, 3):
        writer.publish(version, writer.commit(version, [-version]))
    assert ids(lakekey, writer) == [1, 2, 2, 3]
    assert ids(lakekey, writer, "--version", 1) == [1, 2]
    assert "has no version 3" in lakekey("cat", writer.name, "--version", 3, status=2).stderr
    assert lakekey("table", "history", writer.name).stdout.count("WRITE") == 3

    writer.publish(1, first)
    writer.let_go(1)
    writer.remote.delete(f"{writer.folder}/_delta_log/_staged_commits/{staged}")
    report = lakekey.json("check", writer.name, "--key", "id", status=1)
    assert (report["version"], report["surplus_rows"]) == (2, 1)
    lake = writer.name.removesuffix(".m")
    assert lakekey.json("sql", "SELECT max(id) FROM m", "--lake", lake)["rows"] == [[3]]


def test_a_lost_commit_does_not_pass_for_an_older_version(lakekey, writer):
    commit = writer.commit(1, [2])
    writer.ratify(1, commit)
    writer.publish(1, commit)
    writer.let_go(1)
    writer.remote.delete(f"{writer.folder}/_delta_log/{1:020}.json")
    assert "but its log does not" in lakekey("cat", writer.name, status=2).stderr


def test_a_commit_publishes_those_of_other_writers(lakekey, writer):
    theirs = writer.commit(1, [2])
    writer.ratify(1, theirs)
    lakekey("merge", writer.name, "-", "--input-format", "csv", "--key", "id", input="id\n2\n3\n")
    assert writer.remote.read(f"{writer.folder}/_delta_log/{1:020}.json").decode() == theirs
    assert sorted(ids(lakekey, writer)) == [1, 2, 3]
    assert lakekey.json("check", writer.name, "--key", "id")["rows_scanned"] == 0


def test_it_is_not_read_without_the_word_of_the_catalog(lakekey, writer, gateway):
    gateway.edit("tables/main.", lambda info: info.update(properties={}))
    assert "the Delta feature catalogManaged" in lakekey("cat", writer.name, status=2).stderr


@pytest.mark.parametrize(
    ("kind", "command", "said"),
    [
        (
            "MANAGED",
            ["table", "compact"],
            "a managed table without the Delta feature catalogManaged",
        ),
        ("VIEW", ["cat"], "it is a view"),
    ],
)
def test_other_types_are_refused_by_name(lakekey, schema, gateway, kind, command, said):
    table = schema.register("t")
    lakekey("cat", "-", "--input-format", "csv", "-o", table, input="id\n1\n")
    gateway.edit("tables/main.", lambda info: info.update(table_type=kind))
    assert said in lakekey(*command, table, status=2).stderr
