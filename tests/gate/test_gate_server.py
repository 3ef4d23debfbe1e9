"""The gate as a proxy, in front of a mock: what passes, where it listens, and its limits."""

import http.client
import json
import socket
import ssl
import subprocess

import pytest
from gate_lakes import send

from bench.proxy import Proxy, Reply


@pytest.fixture
def catalog():
    """It answers with `reply`, and keeps the bodies that it gets."""
    with Proxy(0) as mock:
        mock.url = f"http://127.0.0.1:{mock.server_port}/base"
        mock.reply, mock.bodies = Reply(200, b"{}"), []
        mock.meddle = lambda request: mock.bodies.append(request.body) or mock.reply
        yield mock


def test_other_calls_pass_as_they_are(catalog, start_gate):
    gate = start_gate(catalog.url)
    headers = {"Authorization": "Bearer a%0d%0aX: b" + "c" * 10_000, "X-Tenant": "a%2Fb"}
    catalog.reply = Reply(418, b"tea", {"etag": '"7"', "content-type": "text/x-tea"})
    for method, target, body in (
        ("GET", "/v1/namespaces/a%1Fb/tables?pageToken=a%2Bb+c", None),
        ("HEAD", "/v1/namespaces/a/tables/t", None),
        ("DELETE", "/v1/namespaces/a/tables/t?purgeRequested=true", None),
        ("POST", "/v1/oauth/tokens", "grant_type=client_credentials&client_secret=s"),
        ("POST", "/v1/namespaces/a/properties", '{"updates":  {"a": "b"}}'),
        ("POST", "/v1/namespaces/a/views/v", '{"updates": [{"action": "set-location"}]}'),
    ):
        status, got, text = send(gate.url, method, target, body, headers)
        assert (status, got["etag"], got["content-type"]) == (418, '"7"', "text/x-tea")
        assert text == ("" if method == "HEAD" else "tea")
        request = catalog.requests[-1]
        assert (request.method, request.path) == (method, "/base" + target)
        assert catalog.bodies[-1] == (body or "").encode()
        assert all(request.headers[name.lower()] == value for name, value in headers.items())
    assert gate.output() == ""


def test_nothing_leads_an_engine_around_it(catalog, start_gate):
    gate = start_gate(catalog.url)
    for uri, kept in (
        (catalog.url, {}),
        ("https://catalog.invalid/", {}),
        (catalog.url + "/main", {"uri": gate.url + "/main"}),
    ):
        settings = {"uri": uri, "prefix": "p"}
        catalog.reply = Reply(
            200, json.dumps({"defaults": settings, "overrides": settings}).encode()
        )
        config = json.loads(send(gate.url, "GET", "/v1/config?warehouse=w")[2])
        assert config["defaults"] == config["overrides"] == kept | {"prefix": "p"}
    for location, expected in (
        (catalog.url + "/v2/x", (307, gate.url + "/v2/x")),
        ("/base/v2/x", (307, gate.url + "/v2/x")),
        (catalog.url + "ment/x", (502, None)),
        ("//catalog.invalid/base/x", (502, None)),
        ("https://catalog.invalid/base/x", (502, None)),
    ):
        catalog.reply = Reply(307, b"", {"location": location})
        status, headers, _ = send(gate.url, "GET", "/v1/x")
        assert (status, headers["location"]) == expected


def test_no_call_leaves_the_upstreams_path(catalog, start_gate):
    gate = start_gate(catalog.url, "--mode", "warn")
    for target in ("/../x", "/%2e%2e/x", "/a/..%2f..%2fx", "x"):
        assert send(gate.url, "GET", target)[0] == 400
    assert not catalog.requests


def test_the_older_commit_api_is_refused_by_name(catalog, start_gate):
    gate, path = start_gate(catalog.url), "/api/2.1/unity-catalog/delta/preview/commits"
    status, _, text = send(gate.url, "POST", path, {"commit_info": {"version": 1}})
    assert status == 400 and "delta/preview/commits" in text
    assert send(gate.url, "POST", path, {"latest_backfilled_version": 1})[0] == 200


def test_a_catalog_that_is_down(start_gate):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        gate = start_gate(f"http://127.0.0.1:{closed.getsockname()[1]}")
        assert send(gate.url, "GET", "/v1/config")[0] == 502
        assert send(gate.url, "POST", "/v1/namespaces/a/tables/t", {"updates": []})[0] == 503


@pytest.mark.parametrize(
    ("flags", "text"),
    [
        (["--upstream", "http://127.0.0.1:1", "--host", "0.0.0.0"], "only with TLS"),
        (["--upstream", "http://catalog.invalid"], "--allow-http"),
        (["--upstream", "https://ann:secret@catalog.invalid"], "without a password"),
        (["--upstream", "http://127.0.0.1:1", "--tls-key", "k"], "go together"),
        (["--upstream", "http://127.0.0.1:1", "--tls-key", "k", "--tls-cert", "c"], "in PEM"),
        (["--upstream", "http://127.0.0.1:1", "--port", "70000"], "no port"),
        (["--upstream", "http://127.0.0.1:1", "--allow-location", "data"], "not absolute"),
        ([], "--upstream"),
    ],
)
def test_unsafe_or_wrong_options(lakekey, flags, text):
    said = lakekey("gate", *flags, status=2).stderr
    assert text in said and "secret" not in said


def test_a_port_is_not_shared(lakekey, catalog, start_gate):
    flags = ("--upstream", catalog.url, "--port", start_gate(catalog.url).port)
    assert "cannot listen" in lakekey("gate", *flags, status=2).stderr


def test_tls(catalog, start_gate, tmp_path):
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=gate -addext subjectAltName=IP:127.0.0.1"
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    command = ["openssl", *request.split(), "-out", cert, "-keyout", key]
    subprocess.run(command, check=True, capture_output=True)
    gate = start_gate(catalog.url, "--tls-cert", cert, "--tls-key", key)
    with pytest.raises((OSError, http.client.HTTPException)):
        send(gate.url, "GET", "/v1/config")
    assert not catalog.requests
    catalog.reply = Reply(200, b"x" * 5_000_000)
    trust = ssl.create_default_context(cafile=cert)
    connection = http.client.HTTPSConnection("127.0.0.1", gate.port, context=trust)
    for _ in range(2):
        connection.request("POST", "/v1/x", b"y" * 1_000_000)
        assert connection.getresponse().read() == catalog.reply.body
    connection.close()
    assert catalog.bodies == [b"y" * 1_000_000] * 2


def test_limits(catalog, start_gate):
    gate = start_gate(catalog.url, "--max-body", "1kB")
    assert send(gate.url, "POST", "/v1/x", "y" * 2000)[0] == 413
    assert not catalog.requests

    gate = start_gate(catalog.url, "--max-connections", "1")
    with (
        socket.create_connection(("127.0.0.1", gate.port)),
        pytest.raises((OSError, http.client.HTTPException)),
    ):
        send(gate.url, "GET", "/v1/x")

    # A request that never ends, however steadily it comes.
    gate = start_gate(catalog.url, "--timeout", "300ms")
    with socket.create_connection(("127.0.0.1", gate.port), timeout=0.05) as slow:
        slow.sendall(b"GET /v1/x HTTP/1.1\r\nX-Slow: ")
        for _ in range(2000):
            try:
                slow.sendall(b"a")
                if not slow.recv(4096):
                    break
            except TimeoutError:
                continue
            except ConnectionError:
                break
        else:
            pytest.fail("the connection stayed open")
    assert not catalog.requests
