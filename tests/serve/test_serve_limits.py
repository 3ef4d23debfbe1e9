"""What a client cannot do: write, reach outside the lake, get in unasked or hold others up."""

import contextlib
import random
import socket
import struct
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from psycopg import errors

from tools.serving import serving

pytestmark = pytest.mark.xdist_group("serve")

ENDLESS = "SELECT max(a | b) FROM generate_series(1, 1000000) a, generate_series(1, 10000000) b"


def message(kind, body=b""):
    return kind + struct.pack(">i", len(body) + 4) + body


STARTUP = message(b"", struct.pack(">i", 3 << 16) + b"user\0u\0\0")


def dial(server, sent=b""):
    client = socket.create_connection(("127.0.0.1", server.port), timeout=60)
    client.sendall(sent)
    return client


def replies(server, sent):
    """All that the server says before it hangs up."""
    with dial(server, sent) as client:
        return client.makefile("rb").read()


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    """The flags of a server with a password and TLS, and the options of a client that checks it."""
    folder = tmp_path_factory.mktemp("tls")
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=lake -addext subjectAltName=IP:127.0.0.1"
    command = ["openssl", *request.split(), "-out", "cert.pem", "-keyout", "key.pem"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    (folder / "password").write_text("pass w0rd\r\n")
    files = {"--tls-cert": "cert.pem", "--tls-key": "key.pem", "--password-file": "password"}
    flags = [part for flag, name in files.items() for part in (flag, folder / name)]
    return flags, {"sslmode": "verify-full", "sslrootcert": folder / "cert.pem"}


def test_a_password_and_tls_let_in_only_who_has_both(serve, secured):
    flags, tls = secured
    with serve(*flags) as server:
        for binding in ("require", "disable"):
            with server.connect(password="pass w0rd", channel_binding=binding, **tls) as db:
                assert db.execute("SELECT count(*) FROM sales").fetchone() == (3,)
        with pytest.raises(psycopg.OperationalError, match="password"):
            server.connect(password="pass word", **tls)
        with pytest.raises(psycopg.OperationalError, match="needs TLS"):
            server.connect(password="pass w0rd", sslmode="disable")


def test_the_password_may_come_from_the_environment(serve, monkeypatch):
    monkeypatch.setenv("LAKEKEY_SERVE_PASSWORD", "s3cret")
    with serve() as server:
        server.connect(password="s3cret", require_auth="scram-sha-256").close()
        assert b"SELECT" not in replies(server, STARTUP + message(b"Q", b"SELECT 1\0"))


def test_a_server_that_cannot_be_safe_does_not_start(lakekey, lake, secured, server):
    flags, _ = secured
    for given, text in [
        (["--host", "0.0.0.0"], "needs a password and TLS"),
        (["--host", "::", *flags[:4]], "needs a password and TLS"),
        (["--host", "0.0.0.0", *flags[4:]], "needs a password and TLS"),
        (flags[:2], "--tls-key"),
        ([*flags[:3], flags[5]], "cannot use the certificate"),
        (["--password-file", "/dev/null"], "holds no password"),
        (["--only", "people(nothing)"], "nothing"),
        (["--port", server.port], "choose another --port"),
    ]:
        assert text in lakekey("serve", "--lake", lake, *given, status=2).stderr


@pytest.mark.parametrize(
    "sql",
    [
        "INSERT INTO people VALUES (3, 'Cy', '')",
        "WITH gone AS (DELETE FROM people RETURNING *) SELECT * FROM gone",
        "SELECT * INTO copied FROM people",
        "CREATE TABLE t AS SELECT 1",
        "COPY people TO '{outside}/copy.csv'",
        "COPY people TO PROGRAM 'cat'",
        "COPY people FROM '{outside}/people.csv'",
        "COPY (DELETE FROM people RETURNING *) TO STDOUT",
        "COPY linked TO STDOUT",
        "EXPLAIN ANALYZE DELETE FROM people",
        "PREPARE p AS DELETE FROM people",
        "ATTACH '{outside}/other.db'",
        "SET enable_external_access = true",
        "SET server_version = 1",
        "PRAGMA threads = 1",
        "SELECT * FROM linked",
        "SELECT * FROM '{outside}/people.csv'",
        'SELECT * FROM "../people.csv"',
        "SELECT * FROM pg_class, read_csv('{outside}/people.csv')",
        "SELECT version() FROM read_text('{outside}/people.csv')",
        'SELECT version() FROM "pg_/../../people.csv"',
        "SELECT version() FROM duckdb_settings()",
        "SELECT version() FROM duckdb_views, (WITH duckdb_views AS (SELECT 1) SELECT 1)",
        "DECLARE c CURSOR WITH HOLD FOR DELETE FROM people",
    ],
)
def test_clients_only_read_the_lake(db, lake, sql):
    with pytest.raises(psycopg.DatabaseError) as refusal:
        db.execute(sql.format(outside=lake.parent))
    assert not refusal.value.sqlstate.startswith("XX")
    assert "s3cret" not in str(refusal.value)
    assert db.execute("SELECT count(*) FROM people").fetchone() == (2,)


def test_what_is_not_listed_is_not_there(serve):
    with serve("--only", "people(name),sales") as server, server.connect() as db:
        assert db.execute("SELECT * FROM people ORDER BY 1").fetchall() == [("Ada",), ("Bo",)]
        columns = "SELECT column_name FROM information_schema.columns WHERE table_name <> 'sales'"
        assert db.execute(columns).fetchall() == [("name",)]
        assert db.execute("SELECT conname FROM pg_constraint").fetchall() == [("sales_pkey",)]
        with pytest.raises(errors.UndefinedTable):
            db.execute("SELECT * FROM countries")


def test_a_query_is_cancelled_and_the_connection_lives(db):
    done = threading.Event()

    def cancel():
        while not done.wait(0.05):
            db.cancel_safe()

    with ThreadPoolExecutor() as pool:
        pool.submit(cancel)
        try:
            for sql in (ENDLESS, f"{ENDLESS}, pg_type"):
                with pytest.raises(errors.QueryCanceled, match="cancelled"):
                    db.execute(sql)
        finally:
            done.set()
    assert db.execute("SELECT 1").fetchone() == (1,)


def test_time_rows_and_memory_are_limited(serve):
    with serve("--timeout", "3s", "--max-rows", 5, "--memory-limit", "200MB") as server:
        with server.connect() as db:
            assert len(db.execute("SELECT generate_series(1, 5)").fetchall()) == 5
            with pytest.raises(errors.ProgramLimitExceeded, match="more than 5 rows"):
                db.execute("SELECT generate_series(1, 6)")
            db.execute("SET statement_timeout = 0")
            assert db.execute("SHOW statement_timeout").fetchone() == ("3s",)
            db.execute("SET statement_timeout = '100ms'")
            with pytest.raises(errors.QueryCanceled, match=r"time limit of 0\.1 s"):
                db.execute(ENDLESS)
        with server.connect() as db, pytest.raises(psycopg.OperationalError, match="memory"):
            db.execute("SELECT repeat(repeat('x', 1000), 1000000)")
        with server.connect() as db, pytest.raises(errors.ProgramLimitExceeded, match="4 MiB"):
            db.execute(f"SELECT {', '.join(['%(x)s'] * 1000)}", {"x": "x" * 1_000_000})
        assert b"may have 4,194,304" in replies(server, STARTUP + b"Q\x7f\xff\xff\xff")


def test_idlers_and_slow_readers_hold_up_nobody(serve):
    long_result = message(b"Q", b"SELECT md5(n::text) FROM generate_series(1, 500000) n\0")
    with serve("--max-connections", 2) as server, contextlib.ExitStack() as clients:
        slow = clients.enter_context(dial(server, STARTUP + long_result))
        assert len(slow.makefile("rb").read(5000)) == 5000
        for _ in range(50):
            clients.enter_context(dial(server, STARTUP[:6]))
        db = clients.enter_context(server.connect())
        assert db.execute("SELECT count(*) FROM sales").fetchone() == (3,)
        with pytest.raises(psycopg.OperationalError, match="already has 2 connections"):
            server.connect()


def test_a_silent_client_is_dropped_and_no_files_are_left(serve, tmp_path):
    with serve("--idle-timeout", "100ms", "--temp-dir", tmp_path) as server:
        assert replies(server, STARTUP).endswith(message(b"Z", b"I"))
    assert list(tmp_path.iterdir()) == []


def test_mangled_logins_get_an_error_or_silence(serve, secured):
    first = b"n,,n=,r=abcdef"
    login = STARTUP + message(b"p", b"SCRAM-SHA-256\0" + struct.pack(">i", len(first)) + first)
    login += message(b"p", b"c=biws,r=abcdef,p=AAAA")
    rng = random.Random(11)
    with serve(*secured[0][4:]) as server:
        for _ in range(150):
            mangled = bytearray(login)
            for _ in range(rng.randint(1, 3)):
                mangled[rng.randrange(len(mangled))] = rng.choice(
                    [0, 44, 61, 255, rng.randrange(256)]
                )
            with dial(server, mangled) as client, contextlib.suppress(ConnectionResetError):
                client.shutdown(socket.SHUT_WR)
                said = client.makefile("rb").read()
                assert message(b"R", bytes(4)) not in said
                assert b"XX000" not in said
        server.connect(password="pass w0rd").close()


def test_clients_see_whole_versions_while_merges_commit(lakekey):
    def merge(round_):
        rows = "".join(f"{n},{round_}\n" for n in range(100))
        flags = ["--input-format", "csv", "--key", "id", "--latest", "round"]
        lakekey("merge", "lake/t", "-", *flags, input=f"id,round\n{rows}")

    def read(server):
        with server.connect() as db:
            seen = 0
            while seen < 5:
                query = "SELECT count(*), min(a.round), max(b.round) FROM t a JOIN t b USING (id)"
                count, least, most = db.execute(query).fetchone()
                assert (count, least) == (100, most) and most >= seen
                seen = most

    merge(0)
    with ThreadPoolExecutor() as pool, serving(lakekey.binary, lakekey.folder / "lake") as server:
        readers = [pool.submit(read, server) for _ in range(3)]
        for round_ in range(1, 6):
            merge(round_)
        for reader in readers:
            reader.result()
