"""Tables in stores, reached only with the credentials that the catalog vends."""

import json
import re
import subprocess
import time
from os import environ
from pathlib import Path

import pytest
from remote import obey_conditions
from unity_catalog import GOOGLE_TOKEN

from bench.proxy import Reply

pytestmark = pytest.mark.xdist_group("s3")
CSV = ("-", "--input-format", "csv")
VENDING = "temporary-table-credentials"
EXPIRED = Reply(400, b"<Error><Code>ExpiredToken</Code><Message>Expired</Message></Error>")


def key_of(request):
    return re.search(r"Credential=(\w+)/", request.headers["authorization"])[1]


def operations(gateway):
    """Collects what each request for credentials is for."""
    asked = []

    def note(request):
        if VENDING in request.path:
            asked.append(json.loads(request.body)["operation"])

    gateway.meddle = note
    return asked


@pytest.fixture
def s3(lent_on):
    return lent_on("s3")


@pytest.fixture
def table(lakekey, schema, s3, gateway):
    name = schema.register("t", s3 / "t")
    lakekey("merge", name, *CSV, "--key", "id", input="id,v\n1,a\n2,b\n")
    gateway.requests.clear()
    s3.proxy.requests.clear()
    return name


@pytest.mark.parametrize("kind", ["s3", "azure", "gcs"])
def test_each_store_takes_the_credentials_of_the_catalog(lakekey, schema, lent_on, kind, tmp_path):
    remote = lent_on(kind)
    table = schema.register("t", remote / "t")
    lakekey("cat", *CSV, "-o", "t", input="id\n1\n")
    for file in filter(Path.is_file, (tmp_path / "t").rglob("*")):
        remote.write(file.relative_to(tmp_path), file.read_bytes())
    assert lakekey("cat", table).stdout == "id\n1\n"
    if kind == "gcs":
        # Its emulator asks for no credentials.
        sent = {request.headers["authorization"] for request in remote.proxy.requests}
        assert sent == {f"Bearer {GOOGLE_TOKEN}"}
        obey_conditions(remote)
    lakekey("merge", table, *CSV, "--key", "id", input="id\n2\n")
    assert "t/_delta_log/00000000000000000001.json" in remote.names()
    assert sorted(lakekey("cat", table).stdout.split()) == ["1", "2", "id"]
    if kind != "gcs":
        assert "HTTP 403" in lakekey("cat", remote / "t", status=2).stderr


def test_each_table_has_its_own_credentials(lakekey, schema, s3, table, gateway):
    child = schema.register("t2", s3 / "t2")
    asked = operations(gateway)
    lakekey("cat", table, "-o", child)
    assert sorted(asked) == ["READ", "READ", "READ_WRITE"]
    lakekey("key", "add", child, "--references", f"id={table}")
    joined = "SELECT count(*) FROM t JOIN t2 USING (id)"
    assert lakekey.json("sql", joined, "--lake", schema.url)["rows"] == [[2]]
    # They are not used for a path, even the table's own.
    lakekey("cat", table, "-o", s3 / "t/copy.csv", status=2)


def test_a_reader_needs_no_right_to_write(lakekey, s3, table, gateway):
    denied = Reply(403, b'{"message": "Access denied"}')
    gateway.meddle = lambda request: denied if b"READ_WRITE" in request.body else None
    before = s3.stamps()
    first = lakekey("check", table, "--key", "v")
    assert "warning" not in first.stderr
    assert lakekey.json("check", table, "--key", "v")["rows_scanned"] == 0
    assert list(Path(environ["XDG_CACHE_HOME"]).glob("lakekey/*/*"))
    said = lakekey("merge", table, *CSV, input="id,v\n3,c\n", status=2).stderr
    assert f"cannot get credentials to write to {table}: Access denied" in said
    assert s3.stamps() == before


def test_credentials_are_renewed_before_they_expire(lakekey, s3, table, gateway):
    ends, late = {}, []

    def shorten(grant):
        end = time.time() + 2.5
        ends[grant["aws_temp_credentials"]["access_key_id"]] = end
        grant["expiration_time"] = int(end * 1000)

    def dawdle(request):
        late.append(time.time() > ends[key_of(request)])
        time.sleep(0.3)

    gateway.edit(VENDING, shorten)
    s3.proxy.meddle = dawdle
    assert lakekey.json("merge", table, *CSV, input="id,v\n3,c\n")["inserted"] == 1
    assert len(ends) > 2 and not any(late)


@pytest.mark.parametrize("refusal", [EXPIRED, Reply(403)])
def test_credentials_that_end_early_are_renewed(lakekey, s3, table, refusal):
    revoked = set()

    def revoke_at_the_commit(request):
        if request.method == "PUT" and request.path.endswith("01.json") and not revoked:
            revoked.add(key_of(request))
        return refusal if key_of(request) in revoked else None

    s3.proxy.meddle = revoke_at_the_commit
    assert lakekey.json("merge", table, *CSV, input="id,v\n3,c\n")["version"] == 1
    assert revoked


def test_a_commit_that_is_refused_for_good_is_not_in_doubt(lakekey, s3, table):
    s3.proxy.meddle = lambda r: EXPIRED if r.method == "PUT" and "_delta_log" in r.path else None
    before = s3.names()
    error = lakekey.json("merge", table, *CSV, input="id,v\n3,c\n", status=2)["error"]
    assert error["kind"] == "io" and "the catalog's credentials" in error["hint"]
    assert s3.names() == before


def test_a_failed_renewal_matters_only_once_credentials_expire(lakekey, s3, table, gateway):
    def lend_once(seconds):
        gateway.requests.clear()
        gateway.edit(VENDING, lambda g: g.update(expiration_time=int(time.time() + seconds) * 1000))
        lend = gateway.meddle
        gateway.meddle = lambda r: Reply(403) if r in gateway.asked(VENDING)[1:] else lend(r)

    def wait_once(seconds):
        pauses = [seconds]
        s3.proxy.meddle = lambda _: time.sleep(pauses.pop()) if pauses else None

    lend_once(8)
    wait_once(4.1)
    assert lakekey("cat", table).stdout == "id,v\n1,a\n2,b\n"
    assert len(gateway.asked(VENDING)) > 1
    gateway.meddle = lambda _: None
    lend_once(1)
    wait_once(1.1)
    assert "credentials were not renewed" in lakekey("cat", table, status=2).stderr


def test_no_secret_reaches_the_output_or_the_table(lakekey, s3, table, gateway):
    secrets = [gateway.catalog.token]
    gateway.edit(VENDING, lambda grant: secrets.extend(grant["aws_temp_credentials"].values()))
    done = lakekey("merge", table, *CSV, input="id,v\n3,c\n")
    s3.proxy.meddle = lambda _: Reply(403)
    failed = lakekey("cat", table, status=2)
    seen = (done.stdout + done.stderr + failed.stderr).encode()
    seen += b"".join(map(s3.read, s3.stamps()))
    assert len(secrets) > 6 and not any(secret.encode() in seen for secret in secrets if secret)
    assert not any(secrets[0] in str(request.headers) for request in s3.proxy.requests)


def test_unknown_credentials_are_not_replaced_by_our_own(lakekey, s3, table, gateway):
    gateway.edit(VENDING, lambda grant: grant.pop("aws_temp_credentials"))
    assert "none of a kind that lakekey knows" in lakekey("cat", table, status=2).stderr
    assert not s3.proxy.requests


def test_a_log_may_name_its_files_in_full(lakekey, s3, table):
    commit = "t/_delta_log/00000000000000000000.json"
    s3.write(commit, s3.read(commit).decode().replace('"path":"', f'"path":"{s3 / "t"}/'))
    assert b"s3://" in s3.read(commit)
    assert lakekey("cat", table).stdout == "id,v\n1,a\n2,b\n"


def test_a_running_command_notices_that_a_name_has_moved(lakekey, schema, s3, table):
    lakekey("cat", *CSV, "-o", schema.register("other", s3 / "other"), input="id,v\n9,z\n")
    follow = ("stream", table, "-o", "-", "--key", "id", "--ttl", "1h", "--checkpoint", "state")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(lakekey.command(*follow), cwd=lakekey.folder, **pipes) as stream:
        try:
            assert [stream.stdout.readline() for _ in range(3)] == ["id,v\n", "1,a\n", "2,b\n"]
            schema.drop("t")
            schema.drop("other")
            schema.register("t", s3 / "other")
            assert stream.wait(30) == 2
            assert table in stream.stderr.read()
        finally:
            stream.kill()
