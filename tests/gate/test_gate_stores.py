"""Tables in a bucket, which the gate reaches with what the catalog vends to each caller."""

import json
import os

import pytest
from gate_lakes import proxy_to, send
from unity_catalog import forget_store_credentials

from bench import stores
from bench.proxy import Proxy, Reply
from tools.iceberg import Namespace

pytestmark = pytest.mark.xdist_group("s3")
UNIQUE = {"version": 1, "columns": ["id"], "parts": ["$1"]}
CSV = ("-", "--input-format", "csv")


def keys(secret):
    return {"s3.access-key-id": stores.ACCOUNT, "s3.secret-access-key": secret}


def test_iceberg(lakekey, iceberg_catalog, remote_on, start_gate):
    remote = remote_on("s3")
    table = Namespace(iceberg_catalog, remote.url) / "t"
    lakekey("merge", table, *CSV, "--key", "id", input="id\n1\n")
    forget_store_credentials()

    def vend(request):
        if "/tables/" not in request.path or request.method != "GET":
            return None
        reply = json.loads(send(iceberg_catalog.uri, "GET", request.path)[2])
        reply["storage-credentials"] = [{"prefix": remote / "t", "config": keys(stores.SECRET)}]
        return Reply(200, json.dumps(reply).encode())

    with proxy_to(iceberg_catalog.uri) as behind:
        behind.meddle = vend
        os.environ["PYICEBERG_CATALOG__ICE__URI"] = start_gate(behind.url).url
        lakekey("merge", table, *CSV, input="id\n2\n")
        lakekey("merge", table, *CSV, input="id\n3\n")
        assert lakekey("cat", table).stdout.split() == ["id", "1", "2", "3"]
        behind.meddle = lambda _: None
        update = {"action": "set-properties", "updates": {"lakekey.unique.1": json.dumps(UNIQUE)}}
        path = "/v1/namespaces/{}/tables/{}".format(*table.split(".")[1:])
        gate = os.environ["PYICEBERG_CATALOG__ICE__URI"]
        assert send(gate, "POST", path, {"updates": [update]})[0] == 503


def test_delta(lakekey, remote_on, start_gate):
    """The catalog is a mock, which vends the right secret only for the right token."""
    remote = remote_on("s3")
    lakekey("merge", remote / "t", *CSV, "--key", "id", input="id\n1\n")
    [add] = [
        action["add"]
        for action in map(json.loads, remote.read(f"t/_delta_log/{0:020}.json").splitlines())
        if "add" in action
    ]
    remote.write("t/copy.parquet", remote.read(f"t/{add['path']}"))
    copy = {"add": add | {"path": "copy.parquet"}}
    for name, actions in (("again", [copy]), ("instead", [{"remove": add}, copy])):
        remote.write(f"t/_delta_log/_staged_commits/{name}", "\n".join(map(json.dumps, actions)))
    forget_store_credentials()

    def answer(request):
        secret = stores.SECRET if request.headers["authorization"] == "right" else "wrong"
        metadata = {"table-uuid": "u", "table-type": "MANAGED", "location": remote / "t"}
        reply = {
            "metadata": metadata | {"properties": {"lakekey.key": ""}},
            "latest-table-version": 0,
            "storage-credentials": [{"prefix": remote / "t", "config": keys(secret)}],
        }
        return Reply(200, json.dumps(reply).encode())

    def commit(file, token):
        update = {"action": "add-commit", "commit": {"version": 1, "file-name": file}}
        path = "/delta/v1/catalogs/c/schemas/s/tables/t"
        return send(gate.url, "POST", path, {"updates": [update]}, {"Authorization": token})

    with Proxy(0) as catalog:
        catalog.meddle = answer
        gate = start_gate(f"http://127.0.0.1:{catalog.server_port}")
        status, _, text = commit("again", "right")
        assert status == 400 and "id=1" in text
        status, _, text = commit("again", "another")
        assert status == 503 and "id=1" not in text
        assert commit("instead", "right")[0] == 200
        assert stores.SECRET not in gate.output()
