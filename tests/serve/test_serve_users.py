"""A file of users, the log, and failed logins."""

import json
import os
import signal
import socket
import struct
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from psycopg import errors

pytestmark = pytest.mark.xdist_group("serve")


@pytest.fixture(scope="module")
def verifiers(lakekey_binary, postgres):
    """Each user's password is the name with a 1 after it. Postgres has made Bo's."""
    made = {
        name: subprocess.check_output([lakekey_binary, "verifier"], input=f"{name}1\n", text=True)
        for name in ("ada", "cy")
    }
    with postgres.connect() as db, db.transaction(force_rollback=True):
        db.execute("SET LOCAL scram_iterations = 5000; CREATE ROLE serve_bo PASSWORD 'bo1'")
        query = "SELECT rolpassword FROM pg_authid WHERE rolname = 'serve_bo'"
        [[made["bo"]]] = db.execute(query)
    return {name: verifier.strip() for name, verifier in made.items()}


@pytest.fixture
def users(tmp_path, verifiers):
    """Writes the file, from each name's tables."""

    def write(**tables):
        lines = (f"{name} {verifiers[name]}  {only}\n" for name, only in tables.items())
        (tmp_path / "users").write_text("# The team\n\n" + "".join(lines))
        return tmp_path / "users"

    return write


def log_in(server, name, password=None):
    return server.connect(user=name, password=password or f"{name}1")


def failure(server, name, password="wrong"):
    """The server's words, and how long they took."""
    began = time.monotonic()
    with pytest.raises(psycopg.OperationalError) as refusal:
        log_in(server, name, password)
    return str(refusal.value), time.monotonic() - began


def challenge(server, name):
    """The salt and the iterations that a name is offered."""

    def message(kind, body):
        return kind + struct.pack(">i", len(body) + 4) + body

    first = b"n,,n=,r=abc"
    with socket.create_connection(("127.0.0.1", server.port), timeout=60) as client:
        client.sendall(message(b"", struct.pack(">i", 3 << 16) + f"user\0{name}\0\0".encode()))
        client.sendall(message(b"p", b"SCRAM-SHA-256\0" + struct.pack(">i", len(first)) + first))
        client.shutdown(socket.SHUT_WR)
        return client.makefile("rb").read().partition(b",s=")[2].split(b",i=")


def test_each_user_has_a_password_and_tables(serve, users):
    with serve("--users", users(ada="*", bo="people(name), sales")) as server:
        for _ in range(2):
            with log_in(server, "ada") as db:
                assert len(db.execute("SELECT * FROM people").fetchone()) == 3
                assert db.execute("SELECT max(pin) FROM people").fetchone() == ("s3cret",)
            with log_in(server, "bo") as db:
                assert len(db.execute("SELECT * FROM people").fetchone()) == 1
                assert db.execute("SHOW TABLES").fetchall() == [("people",), ("sales",)]
                with pytest.raises(errors.UndefinedColumn):
                    db.execute("SELECT max(pin) FROM people")
                with pytest.raises(errors.UndefinedTable) as missing:
                    db.execute("SELECT * FROM countrie")
                assert "countries" not in str(missing.value)
                with pytest.raises(psycopg.Error):
                    db.execute("SET ROLE ada")
        assert "password" in failure(server, "bo", "ada1")[0]


def test_postgres_takes_our_verifier(postgres, verifiers):
    with postgres.connect() as db:
        db.execute(f"CREATE ROLE serve_ada LOGIN PASSWORD '{verifiers['ada']}'")
        psycopg.connect(postgres.url(user="serve_ada"), password="ada1").close()
        db.execute("DROP ROLE serve_ada")


def test_nothing_tells_which_users_exist(serve, users):
    names = ["ada", "bo", *(f"nobody{n}" for n in range(30))]
    offers = []
    for _ in range(2):
        with serve("--users", users(ada="*", bo="*")) as server:
            offers.append([challenge(server, name) for name in names])
            assert failure(server, "ada")[0] == failure(server, "nobody", "ada1")[0]
    assert offers[0] == offers[1]
    assert len({salt for salt, _ in offers[0]}) == len(names)
    shapes = [(len(salt), iterations) for salt, iterations in offers[0]]
    assert set(shapes[2:]) == set(shapes[:2])


def test_sighup_ends_just_the_connections_whose_line_has_changed(serve, users):
    with serve("--users", users(ada="*", bo="*")) as server:
        ada, bo = log_in(server, "ada"), log_in(server, "bo")
        bo.execute("SELECT max(pin) FROM people")
        users(ada="*", bo="people(name)", cy="*")
        os.kill(server.pid, signal.SIGHUP)
        cy = log_in(server, "cy")
        with pytest.raises(psycopg.OperationalError):
            bo.execute("SELECT 1")
        with log_in(server, "bo") as bo, pytest.raises(errors.UndefinedColumn):
            bo.execute("SELECT max(pin) FROM people")
        users(ada="*")
        os.kill(server.pid, signal.SIGHUP)
        assert "password" in failure(server, "cy", "cy1")[0]
        with pytest.raises(psycopg.OperationalError):
            cy.execute("SELECT 1")
        with ada:
            assert ada.execute("SELECT 1").fetchone() == (1,)


def test_a_broken_file_changes_nothing(serve, users, capfd):
    with serve("--users", file := users(ada="*")) as server, log_in(server, "ada") as db:
        for spoil in (lambda: file.write_text("ada hunter2 *\n"), file.unlink):
            spoil()
            os.kill(server.pid, signal.SIGHUP)
            log_in(server, "ada").close()
            assert db.execute("SELECT 1").fetchone() == (1,)
    said = capfd.readouterr().err
    assert said.count("the users stay as they were") == 2
    assert "line 1" in said and "hunter2" not in said


def test_a_server_with_unusable_users_does_not_start(lakekey, lake, users, verifiers):
    file, ada = users(), f"ada {verifiers['ada']}"
    for text, flags, problem in [
        ("", [], "lists no user"),
        (ada, [], "no list of tables"),
        (f"{ada} people(name", [], "no list of tables"),
        (f"{ada[:-3]} *", [], "no SCRAM-SHA-256 verifier"),
        (f"{ada} *\n{ada} *", [], "line 2"),
        (f"{ada} people(nothing)", [], "for the user ada"),
        (f"{ada} *", ["--only", "people"], "--only"),
        (f"{ada} *", ["--password-file", file], "shared"),
    ]:
        file.write_text(text)
        assert problem in lakekey("serve", "--lake", lake, "--users", file, *flags, status=2).stderr


def test_repeated_failures_are_slowed_and_lock_nobody_out(serve, users):
    with serve("--users", users(ada="*", bo="*")) as server, ThreadPoolExecutor(40) as pool:
        assert [failure(server, "ada")[1] for _ in range(4)][-1] >= 0.25
        began = time.monotonic()
        log_in(server, "ada").close()
        assert time.monotonic() - began >= 0.5
        guesses = [pool.submit(failure, server, "mallory") for _ in range(40)]
        for name in ("ada", "bo"):
            log_in(server, name).close()
        assert not all(guess.done() for guess in guesses)


def test_the_log_has_each_query_and_failed_login(serve, users, doubled, tmp_path):
    with serve("--users", users(ada="*"), "--log", log := tmp_path / "log") as server:
        with log_in(server, "ada") as db:
            db.execute("SELECT pin FROM people WHERE person_id > %s", [0])
            for sql in (doubled, "SELECT * FROM nowhere", "ALTER USER ada PASSWORD 'hunter2'"):
                with pytest.raises(psycopg.Error):
                    db.execute(sql)
        failure(server, "ada")
        failure(server, "hunter2")
    lines = [json.loads(line) for line in log.read_text().splitlines()]
    assert lines[0] == lines[0] | {"format": 1, "parameters": ["0"], "address": "127.0.0.1"}
    assert [(line.get("user"), line["outcome"], line.get("rows")) for line in lines] == [
        ("ada", "ok", 2),
        *(("ada", outcome, None) for outcome in ("violation", "not_found", "usage", "denied")),
        (None, "denied", None),
    ]
    assert lines[1]["sql"] == doubled
    assert "s3cret" not in log.read_text() and "hunter2" not in log.read_text()


def test_a_query_that_cannot_be_logged_is_not_answered(serve):
    with serve("--log", "/dev/full") as server, server.connect() as db:
        with pytest.raises(errors.IoError, match="the log"):
            db.execute("SELECT 1")
        assert db.execute("SHOW lc_collate").fetchone() == ("C",)


def test_a_client_inherits_nothing_from_the_last(server):
    for _ in range(3):
        with server.connect() as db:
            assert db.execute("SHOW TimeZone").fetchone() == ("UTC",)
            db.execute("PREPARE p AS SELECT 1; DECLARE c CURSOR WITH HOLD FOR SELECT 1")
            db.execute(
                "SET TIME ZONE 'Asia/Tokyo'; BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1"
            )
