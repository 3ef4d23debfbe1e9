"""Where a catalog's settings come from, and how lakekey signs in. pyiceberg and botocore judge."""

import os
import re
import subprocess
import sys
import time
from urllib.parse import parse_qs, parse_qsl, quote, urlsplit

import pyarrow as pa
import pytest
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from iceberg_front import as_json, configure, error_of, failure
from pyiceberg.catalog.rest import RestCatalog

import lakekey as package
from tools.iceberg import URI_VARIABLE, Namespace

pytestmark = pytest.mark.xdist_group("iceberg")

ROWS = pa.table({"k": [1, 2]})
SECRET = "s3cr:et/+ä"


def write_settings(folder, text):
    folder.mkdir(exist_ok=True)
    (folder / ".pyiceberg.yaml").write_text(text)


def test_settings_are_found_where_pyiceberg_finds_them(lakekey, ice, front):
    ice.create("t", schema=ROWS.schema)
    del os.environ[URI_VARIABLE]
    places = [lakekey.folder, lakekey.folder / "home", lakekey.folder / "own"]
    os.environ.update(HOME=str(places[1]), PYICEBERG_HOME=str(places[2]))
    judge = "from pyiceberg.utils.config import Config\n"
    judge += "print(Config().get_catalog_config('ice')['token'])"

    def token():
        lakekey("table", "describe", ice / "t")
        assert front.requests[-1].headers["x-team"] == "007"
        theirs = subprocess.check_output(
            [sys.executable, "-c", judge], cwd=lakekey.folder, text=True
        )
        assert front.requests[-1].headers["authorization"] == f"Bearer {theirs.strip()}"
        return theirs.strip()

    for place in places:
        settings = f"URI: {front.url}\n    token: '{place.name}' # Mine\n    header.X-Team: 007"
        write_settings(place, f"catalog:\n  other:\n    type: hive\n  Ice:\n    {settings}\n")
        assert token() == place.name
    os.environ.update(pyiceberg_catalog__ice__token="variable")
    assert token() == "variable"


@pytest.mark.parametrize(
    ("text", "naming"),
    [
        ("catalog:\n  x:\n    token: 'hunter2\\\n  : [", "line"),
        ("catalog: hunter2", "line 1"),
        ("catalog:\n  x: &a\n    uri: hunter2\n    b: *a\n", "line"),
        ("[" * 100_000, "line"),
        ("catalog:\n  x:\n    uri: thrift://127.0.0.1:1", "hive"),
        ("catalog:\n  x:\n    type: glue", "rest.signing-name"),
        ("catalog:\n  x:\n    uri: http://me:hunter2@127.0.0.1:1", "without a password"),
        ('catalog:\n  x:\n    uri: URL\n    token: "hunter2\\r\\nX: y"', "control character"),
        ("catalog:\n  x:\n    uri: URL\n    auth:\n      type: google", "google"),
        ("catalog:\n  x:\n    uri: URL\n    auth:\n      type: basic", "auth.basic."),
    ],
    ids=range(10),
)
def test_bad_settings_are_named_without_their_secrets(lakekey, front, text, naming):
    write_settings(lakekey.folder, text.replace("URL", front.url))
    os.environ["PYICEBERG_HOME"] = str(lakekey.folder)
    message = error_of(lakekey, "cat", "iceberg://x.a.t")
    assert naming in message
    assert "hunter2" not in message
    assert not front.requests


@pytest.mark.parametrize("setting", ["token", "credential", "header__authorization"])
def test_a_secret_is_sent_in_the_clear_only_if_that_is_allowed(lakekey, front, setting):
    # lakekey does not take this name for loopback. Its requests go to the test's own proxy.
    os.environ["http_proxy"] = front.url
    configure(uri=f"http://ice.localhost:{front.server_port}", **{setting: "hunter2"})
    front.on("", lambda _: failure(400, "it arrived"))
    assert "unencrypted" in error_of(lakekey, "cat", "iceberg://ice.a.t")
    assert not front.requests
    configure(lakekey__allow_http="true")
    assert "HTTP 400" in error_of(lakekey, "cat", "iceberg://ice.a.t")


class TokenServer:
    """Issues tokens, and has the catalog refuse all but the last."""

    def __init__(self, front, path, life=3600):
        self.asked, self.valid, self.life = [], None, life
        front.on("/v1/", self.check)
        front.on(f"POST {path}", self.issue)

    def issue(self, request):
        self.asked.append((parse_qs(request.body.decode()), request.headers.get("authorization")))
        self.valid = f"token-{len(self.asked)}"
        return as_json(
            {"access_token": self.valid, "token_type": "bearer", "expires_in": self.life}
        )

    def check(self, request):
        sent = request.headers.get("authorization")
        return None if sent == f"Bearer {self.valid}" else failure(401, f"{sent} is not valid")


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("way", ["default", "stated", "auth"])
def test_a_token_is_asked_for_as_pyiceberg_asks(lakekey, ice, front, way):
    ice.create("t", schema=ROWS.schema)
    url = f"{front.url}/{'v1/oauth/tokens' if way == 'default' else 'token'}"
    oauth2 = {"client_id": "me", "client_secret": SECRET, "token_url": url, "scope": "a b"}
    settings = {
        "default": {"credential": f"me:{SECRET}"},
        "stated": {
            "credential": "alone",
            "oauth2-server-uri": url,
            "scope": "a b",
            "audience": "c",
        },
        "auth": {"auth": {"type": "oauth2", "oauth2": oauth2}},
    }[way]
    tokens = TokenServer(front, urlsplit(url).path)
    write_settings(lakekey.folder, f"catalog:\n  ice: {settings}")
    lakekey("table", "describe", ice / "t", env={"PYICEBERG_HOME": "."})
    assert len(tokens.asked) == 1
    RestCatalog("ice", uri=front.url, **settings)
    assert tokens.asked[0] == tokens.asked[1]


def test_a_token_is_renewed_when_it_is_refused_and_before_it_expires(ice, front):
    ice.create("t", ROWS)
    tokens = TokenServer(front, "/v1/oauth/tokens")
    configure(credential="me:secret")
    package.check(ice / "t", key="k")
    package.check(ice / "t", key="k")
    assert len(tokens.asked) == 1

    def revoke(_):
        if len(tokens.asked) == 1:
            tokens.valid, tokens.life = None, 0.2

    front.on("POST /v1/namespaces", revoke)
    package.merge(ice / "t", pa.table({"k": [3]}), key="k")
    assert ice.read("t").num_rows == 3
    time.sleep(0.1)
    old, front.requests = tokens.valid, []
    package.check(ice / "t", key="k")
    assert f"Bearer {old}" not in [each.headers.get("authorization") for each in front.requests]


def test_a_password_and_a_tables_own_token(lakekey, ice, front):
    ice.create("t", ROWS)
    configure(auth__type="basic", auth__basic__username="me", auth__basic__password="pw")
    front.edit("GET /v1/namespaces", lambda reply: reply.update(config={"token": "of-the-table"}))
    lakekey("cat", ice / "t", "-o", ice / "t", "--append")
    assert front.requests[0].headers["authorization"] == "Basic bWU6cHc="
    assert [each.headers["authorization"] for each in front.asked("POST")] == [
        "Bearer of-the-table"
    ]


@pytest.mark.parametrize("refusing", ["/v1/oauth/tokens", "/v1/config", "/v1/namespaces"])
def test_what_a_server_quotes_is_masked(lakekey, front, refusing):
    def quoting(request):
        text = f"{request.headers} {request.body.decode()} {SECRET}"
        return as_json({"error": {"message": text}, "error_description": text}, 403)

    TokenServer(front, "/v1/oauth/tokens")
    front.on(refusing, quoting)
    configure(credential=f"me:{SECRET}", header__x_api_key="key-of-mine")
    message = error_of(lakekey, "cat", "iceberg://ice.a.t")
    assert "***" in message
    assert "HTTP 403" in message
    for secret in (SECRET, quote(SECRET, safe=""), "token-1", "key-of-mine"):
        assert secret not in message


def signature_fault(request, keys, region, service):
    """What botocore makes of a request whose signature differs from its own."""
    stated = re.fullmatch(
        r"AWS4-HMAC-SHA256 Credential=(\S+), ?SignedHeaders=(\S+), ?Signature=(\w+)",
        request.headers["authorization"],
    )
    url = urlsplit(request.path)
    theirs = AWSRequest(
        request.method,
        f"http://{request.headers['host']}{url.path}",
        {name: request.headers[name] for name in stated[2].split(";")},
        request.body,
        dict(parse_qsl(url.query, keep_blank_values=True)),
    )
    theirs.context["timestamp"] = request.headers["x-amz-date"]
    signer = SigV4Auth(keys, service, region)
    signer.headers_to_sign = lambda signed: signed.headers
    canonical = signer.canonical_request(theirs)
    signature = signer.signature(signer.string_to_sign(theirs, canonical), theirs)
    is_right = (stated[1], stated[3]) == (signer.scope(theirs), signature)
    has_token = request.headers.get("x-amz-security-token") == keys.token
    return None if is_right and has_token else failure(403, canonical)


@pytest.mark.parametrize("source", ["environment", "settings", "profile"])
def test_requests_are_signed_as_botocore_signs_them(lakekey, ice, front, source):
    keys = Credentials("AKID", "se/cr+et", None if source == "profile" else "to/ken+=")
    arn = "arn:aws:s3tables:eu-west-1:111122223333:bucket/lake"
    prefix = quote(arn, safe="")
    configure(rest__sigv4_enabled="True", rest__signing_name="s3tables", warehouse=arn)
    if source == "environment":
        os.environ.update(AWS_ACCESS_KEY_ID="AKID", AWS_SECRET_ACCESS_KEY=keys.secret_key)
        os.environ.update(AWS_SESSION_TOKEN=keys.token, AWS_REGION="eu-west-1")
    elif source == "settings":
        configure(client__access_key_id="AKID", client__secret_access_key=keys.secret_key)
        configure(client__session_token=keys.token, rest__signing_region="eu-west-1")
    else:
        file = lakekey.folder / "credentials"
        file.write_text(f"[lake]\naws_access_key_id=AKID\naws_secret_access_key={keys.secret_key}")
        os.environ["AWS_SHARED_CREDENTIALS_FILE"] = str(file)
        configure(client__profile_name="lake", client__region="eu-west-1")

    def as_aws(request):
        if fault := signature_fault(request, keys, "eu-west-1", "s3tables"):
            return fault
        request.path = request.path.replace(f"/{prefix}", "").replace("%1F", "%2E")
        is_config = request.path.startswith("/v1/config")
        return as_json({"defaults": {"prefix": prefix}, "overrides": {}}) if is_config else None

    front.on("", as_aws)
    inner = Namespace(ice.catalog, lakekey.folder / "inner", f"{ice.name}.eu")
    lakekey("cat", "-", "--input-format=csv", "-o", inner / "t", input="k\nü\n")
    assert "t" in lakekey("sql", "SHOW TABLES", "--lake", inner.url).stdout.split()[1]
    assert inner.read("t").to_pylist() == [{"k": "ü"}]
