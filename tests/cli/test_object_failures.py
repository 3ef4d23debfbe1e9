"""Stores that fail, lie or refuse, and the credentials that they are shown."""

import base64
import json
import os
import subprocess
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlparse

import pytest
from delta_tables import rows
from merging import RULE, START, STORED
from remote import each_store, on

from bench import stores
from bench.proxy import BUSY, Loss, Reply

FROM_STDIN = ("-", "--input-format", "csv")
UPDATE = "k,v,x\n1,6,z\n"
DENIED = Reply(403, b"<Error><Code>AccessDenied</Code><Message>Access Denied</Message></Error>")
with_commits = pytest.mark.parametrize("kind", on("s3", "azure"))


def merge(lakekey, remote, csv=UPDATE, **options):
    return lakekey.json("merge", remote / "t", *FROM_STDIN, *RULE, input=csv, **options)


def is_commit(request):
    return request.method == "PUT" and request.path.endswith(".json")


def in_turn(is_chosen, *fates):
    """The last fate is that of all further chosen requests."""
    left = list(fates)
    return lambda request: (left.pop(0) if left[1:] else left[0]) if is_chosen(request) else None


@pytest.fixture
def remote(lakekey, remote_on, kind):
    """With the table `t`."""
    remote = remote_on(kind)
    merge(lakekey, remote, START)
    return remote


@with_commits
def test_a_commit_whose_reply_is_lost_counts_once(lakekey, remote):
    remote.proxy.meddle = in_turn(is_commit, BUSY, Reply(500), Reply(429), Loss.WHOLE_REPLY, None)
    assert (
        lakekey.json("cat", *FROM_STDIN, "-o", remote / "t", "--append", input="k\n9\n")["version"]
        == 1
    )
    assert lakekey("cat", remote / "t").stdout == START + "9,,\n"


@with_commits
@pytest.mark.parametrize("lands", [False, True])
def test_a_commit_in_doubt_keeps_its_files(lakekey, remote, lands):
    def go_down(request):
        if is_commit(request):
            remote.proxy.meddle = lambda _: BUSY
            return Loss.WHOLE_REPLY if lands else BUSY
        return None

    remote.proxy.meddle = go_down
    error = merge(lakekey, remote, env={"LAKEKEY_STORE_ATTEMPTS": "2"}, status=2)["error"]
    assert error["kind"] == "in_doubt"
    assert not any(request.method == "DELETE" for request in remote.proxy.requests)
    remote.proxy.meddle = lambda _: None
    assert merge(lakekey, remote)["unchanged" if lands else "updated"] == 1
    assert lakekey("cat", remote / "t").stdout == "k,v,x\n2,5,b\n3,5,c\n1,6,z\n"


@with_commits
@pytest.mark.parametrize("ending", [".json", ".parquet", ".bin"])
def test_a_refused_write_leaves_nothing(lakekey, remote, ending):
    before = remote.names()
    remote.proxy.meddle = in_turn(lambda r: r.method == "PUT" and r.path.endswith(ending), DENIED)
    error = merge(lakekey, remote, status=2)["error"]
    assert (error["kind"], "credentials" in error["hint"]) == ("io", True)
    assert remote.names() == before


@pytest.mark.parametrize("kind", ["s3"])
@pytest.mark.parametrize("way", ["ignores", "rejects"])
def test_a_store_without_conditional_puts_is_refused(lakekey, remote, way):
    def meddle(request):
        if "if-none-match" not in request.headers:
            return None
        if way == "rejects":
            return Reply(501)
        return remote.delete(request.path.partition(f"{remote.prefix}/")[2])

    before = remote.names()
    remote.proxy.meddle = meddle
    assert "conditional puts" in merge(lakekey, remote, status=2)["error"]["message"]
    assert remote.names() == before
    assert rows(remote / "t", store=remote.for_delta_rs) == STORED


@pytest.mark.xdist_group("gcs")
def test_googles_emulator_fails_the_test_of_conditional_puts(lakekey, remote_on):
    remote = remote_on("gcs")
    assert "conditional puts" in merge(lakekey, remote, status=2)["error"]["message"]
    assert not remote.names()


@pytest.mark.parametrize("kind", ["s3"])
def test_a_reader_who_may_not_write_keeps_proofs_at_home(lakekey, remote):
    remote.proxy.meddle = in_turn(lambda request: request.method not in ("GET", "HEAD"), DENIED)
    results = [lakekey("check", remote / "t", "--key", "x", "--json") for _ in range(2)]
    assert [json.loads(result.stdout)["rows_scanned"] for result in results] == [3, 0]
    assert not results[0].stderr
    assert any(Path(os.environ["XDG_CACHE_HOME"]).rglob("*.proof"))


@with_commits
@pytest.mark.parametrize("count", [1, 20_000], ids=["one request", "parts"])
def test_an_output_knows_its_own_lost_reply_from_a_rival(lakekey, remote_on, kind, count):
    remote, csv = remote_on(kind), "k\n" + "12345\n" * count
    write = ("cat", *FROM_STDIN, "-o")
    remote.proxy.meddle = in_turn(lambda r: "if-none-match" in r.headers, Loss.WHOLE_REPLY, None)
    lakekey(*write, remote / "ours.csv", input=csv)
    assert remote.read("ours.csv").decode() == csv

    # A copy, since Azure refuses a rival's blocks whose ids differ in length from those staged.
    remote.write("theirs", "theirs")
    copy = (f"{remote.prefix}/theirs", f"{remote.prefix}/b.csv")
    remote.proxy.meddle = lambda r: "if-none-match" in r.headers and remote.files.copy_file(*copy)
    assert lakekey.json(*write, remote / "b.csv", input=csv, status=2)["error"]["kind"] == "exists"
    assert remote.read("b.csv") == b"theirs"


@each_store
def test_a_reply_that_is_cut_short_is_asked_for_again(lakekey, remote_on, kind):
    remote = remote_on(kind)
    remote.write("in/a.csv", START)
    seen = set()

    def cut_each_once(request):
        is_new = (name := (request.method, request.path)) not in seen
        seen.add(name)
        return Loss.HALF_THE_BODY if is_new else None

    remote.proxy.meddle = cut_each_once
    assert lakekey("cat", remote / "in").stdout == START


@with_commits
def test_an_object_that_changes_while_it_is_read_is_an_error(lakekey, remote_on, kind):
    remote = remote_on(kind)
    remote.write("a.csv", "k\n1\n")
    remote.proxy.meddle = lambda r: (
        r.method == "GET" and r.path.endswith("a.csv") and remote.write("a.csv", "k\n2\n3\n")
    )
    assert "changed while" in lakekey("cat", remote / "a.csv", status=2).stderr


@pytest.mark.parametrize("url", ["s3://b/t", "gs://b/t", "abfss://b@tester.dfs.core.windows.net/t"])
def test_a_store_that_is_not_there_is_named(lakekey, url):
    error = lakekey.json("cat", url, status=2, timeout=30)["error"]
    assert url in error["message"]
    assert "endpoint" in error["hint"]


@pytest.mark.parametrize(
    ("url", "advice"),
    [
        ("hdfs://b/t", "s3://"),
        ("s3:///t", "BUCKET"),
        ("s3://me:hunter2@b/t", "environment"),
        ("s3://b/t?X-Amz-Signature=hunter2", "environment"),
        ("abfss://b/t", "CONTAINER@ACCOUNT"),
        ("abfss://b@tester.dfs.core.windows.net/t?sv=1&sig=hunter2", "environment"),
        ("abfss://b@localhost/t", "AZURE_STORAGE_ENDPOINT"),
    ],
)
def test_a_bad_url_is_explained_without_its_secret(lakekey, url, advice):
    (lakekey.folder / "a.csv").write_text(START)
    for command in (("cat", url), ("cat", "a.csv", "-o", url), ("merge", url, "a.csv", *RULE)):
        message = lakekey(*command, status=2).stderr
        assert advice in message
        assert "hunter2" not in message


@with_commits
def test_a_wrong_key_or_bucket_is_not_tried_again(lakekey, remote_on, kind):
    remote, wrong = remote_on(kind), base64.b64encode(b"hunter2").decode()
    keys = dict.fromkeys(("AWS_SECRET_ACCESS_KEY", "AZURE_STORAGE_ACCOUNT_KEY"), wrong)
    message = lakekey("cat", remote / "t", env=keys, status=2).stderr
    assert ("credentials" in message, wrong in message) == (True, False)
    # A refusal may mean that the object is missing, so a listing follows it.
    assert len(remote.proxy.requests) <= 3
    elsewhere = (remote / "t").replace(stores.BUCKET, "pond", 1)
    assert lakekey.json("cat", elsewhere, status=2)["error"]["kind"] == "not_found"


def test_an_aws_profile_gives_the_keys(lakekey, remote_on):
    remote = remote_on("s3")
    remote.write("a.csv", START)
    keys = {"AccessKeyId": os.environ.pop("AWS_ACCESS_KEY_ID"), "Version": 1}
    keys["SecretAccessKey"] = os.environ.pop("AWS_SECRET_ACCESS_KEY")
    (lakekey.folder / "keys.json").write_text(json.dumps(keys))
    (lakekey.folder / "config").write_text("[profile work]\ncredential_process = cat keys.json\n")
    profile = {"AWS_CONFIG_FILE": "config", "AWS_PROFILE": "work"}
    assert lakekey("cat", remote / "a.csv", env=profile).stdout == START


def test_a_bucket_in_another_region_is_followed(lakekey, remote_on):
    remote = remote_on("s3")
    remote.write("a.csv", START)
    moved = Reply(301, headers={"x-amz-bucket-region": "eu-west-1"})
    remote.proxy.meddle = in_turn(lambda r: "/eu-west-1/" not in r.headers["authorization"], moved)
    assert lakekey("cat", remote / "a.csv").stdout == START


@pytest.mark.xdist_group("azure")
def test_an_azure_connection_string_will_do(lakekey, remote_on):
    remote = remote_on("azure")
    remote.write("a.csv", START)
    text = f"AccountName={stores.ACCOUNT};AccountKey={stores.SECRET};"
    text += f"BlobEndpoint={os.environ['AZURE_STORAGE_ENDPOINT']}"
    settings = {"AZURE_STORAGE_CONNECTION_STRING": text, "AZURE_STORAGE_ACCOUNT_KEY": "d3Jvbmc="}
    assert lakekey("cat", remote / "a.csv", env=settings).stdout == START


@pytest.mark.xdist_group("gcs")
def test_a_google_service_account_signs_for_its_token(lakekey, remote_on):
    def openssl(*args, **options):
        return subprocess.check_output(["openssl", *args], cwd=lakekey.folder, **options)

    def decode(text):
        return base64.urlsafe_b64decode(text + "==")

    remote, assertions = remote_on("gcs"), []
    remote.write("a.csv", START)
    openssl("genpkey", "-quiet", "-algorithm", "RSA", "-out", "key.pem")
    account = {
        "type": "service_account",
        "client_email": "me@example.com",
        "private_key": (lakekey.folder / "key.pem").read_text(),
        "token_uri": f"{os.environ['STORAGE_EMULATOR_HOST']}/token",
    }
    (lakekey.folder / "account.json").write_text(json.dumps(account))

    def guard(request):
        if request.path == "/token":
            assertions.extend(parse_qs(request.body.decode())["assertion"])
            return Reply(200, b'{"access_token": "granted", "expires_in": 3600}')
        return None if request.headers.get("authorization") == "Bearer granted" else Reply(401)

    remote.proxy.meddle = guard
    settings = {"GOOGLE_OAUTH_ACCESS_TOKEN": "", "GOOGLE_APPLICATION_CREDENTIALS": "account.json"}
    assert lakekey("cat", remote / "a.csv", env=settings).stdout == START
    [(signed, _, signature)] = [assertion.rpartition(".") for assertion in assertions]
    assert json.loads(decode(signed.partition(".")[2]))["iss"] == account["client_email"]
    assert openssl("dgst", "-sha256", "-sign", "key.pem", input=signed.encode()) == decode(
        signature
    )


@pytest.mark.xdist_group("s3")
def test_credentials_for_the_prefix_of_a_table_are_enough(lakekey, remote_on):
    """As Amazon answers a policy for t/*, under which a missing object is denied too."""
    remote = remote_on("s3")
    inside = f"{remote.prefix}/t/"

    def confine(request):
        url = urlparse(request.path)
        key = unquote(url.path).partition(f"/{stores.BUCKET}/")[2]
        if not (key or parse_qs(url.query).get("prefix", [""])[0]).startswith(inside):
            return DENIED
        is_read = key and request.method in ("GET", "HEAD")
        return DENIED if is_read and not remote.files.get_file_info(key).is_file else None

    remote.proxy.meddle = confine
    merge(lakekey, remote, START)
    assert merge(lakekey, remote)["updated"] == 1
    lakekey("table", "vacuum", remote / "t", "--apply", "--retain-hours", 0, "--force")
    assert lakekey.json("check", remote / "t")["rows_scanned"] == 0
    assert "t/_lakekey/conditional-put" in remote.stamps()
    # An object that is there and denied does not pass for a missing one.
    commit = f"/{stores.BUCKET}/{inside}_delta_log/{1:020}.json"
    remote.proxy.meddle = lambda request: DENIED if request.path == commit else confine(request)
    assert "HTTP 403" in lakekey("cat", remote / "t", status=2).stderr


@pytest.mark.parametrize("kind", on("azure"))
@pytest.mark.parametrize("reply", [None, Reply(400), Reply(200, b"<EnumerationResults/>")])
def test_azure_is_asked_for_a_log_from_its_checkpoint(lakekey, remote, reply):
    """A service may also refuse that, or find nothing."""
    for version in range(1, 210):
        remote.write(f"t/_delta_log/{version:020}.json", '{"commitInfo": {}}')
    merge(lakekey, remote)
    remote.proxy.requests.clear()
    remote.proxy.meddle = lambda request: reply if "startFrom" in request.path else None
    assert lakekey.json("table", "describe", remote / "t")["version"] == 210
    starts = [parse_qs(urlparse(r.path).query).get("startFrom") for r in remote.proxy.requests]
    assert [f"{remote.prefix}/t/_delta_log/{1:019}"] in starts
