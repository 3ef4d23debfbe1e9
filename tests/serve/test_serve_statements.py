"""Statements other than queries, with a real PostgreSQL as the judge."""

import psycopg
import pytest
from psycopg import errors

pytestmark = pytest.mark.xdist_group("serve")


@pytest.fixture
def judge(postgres):
    with psycopg.connect(postgres.url(), autocommit=True, options="-c TimeZone=UTC") as connection:
        yield connection


@pytest.mark.parametrize(
    "script",
    [
        ["", ";", "-- nothing", "SELECT 1 AS a; SELECT 2 AS b WHERE false"],
        ["BEGIN", "SELEC", "SELECT 1", "COMMIT", "SELECT 1"],
        ["BEGIN READ ONLY", "SAVEPOINT a", "SELECT * FROM nowhere", "ROLLBACK TO a", "RELEASE a"],
        ["SAVEPOINT a", "START TRANSACTION", "RELEASE SAVEPOINT b", "ABORT"],
        ["SET application_name = 'a'", "BEGIN", "SET application_name TO b", "ROLLBACK"],
        ["BEGIN", "SET LOCAL application_name = 'a'", "SHOW application_name", "END"],
        ["SET application_name = 'a'", "RESET application_name", "SHOW nonsense", "DISCARD ALL"],
        ["SET application_name = 'a'; SELECT 1 / 0", "SET LOCAL application_name = 'b'"],
        [
            *("BEGIN", "SAVEPOINT a", "SET LOCAL application_name = 'a'", "ROLLBACK TO a"),
            *(r"SET application_name = E'b\x41'", "COMMIT AND CHAIN", "RESET ALL", "COMMIT"),
        ],
        [
            *("SET TIME ZONE 'europe/paris'", "SHOW TIME ZONE", "SET TIME ZONE 'Mars/Base'"),
            "SELECT timestamptz '2026-07-01 12:00'::text, timestamptz '2026-07-01 23:00Z'::date",
            *("SET TIME ZONE -7", "SET TIME ZONE 5.5", "SET timezone TO 'UTC+2'"),
            *("SET TIME ZONE INTERVAL '-08:00' HOUR TO MINUTE", "SET SESSION TIMEZONE TO utc"),
            *("BEGIN", "SET LOCAL TIME ZONE 'Asia/Tokyo'", "COMMIT", "SET TIME ZONE LOCAL"),
        ],
        [
            *("SET DateStyle = 'ISO'", "SET extra_float_digits = 2", "SET ROLE NONE"),
            *("SET statement_timeout = '1.5s'", "SHOW statement_timeout", "SET lock_timeout = x"),
            *("SET NAMES 'utf8'", "SET row_security = false", "SHOW row_security"),
            *("SET app.tenant = 7", "SHOW app.tenant", "SET SESSION AUTHORIZATION DEFAULT"),
            *("""SET search_path = "$user", 'A b', Public""", "SHOW search_path"),
        ],
        [
            *("BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY", "SHOW transaction_isolation"),
            *("SELECT 1", "SET TRANSACTION ISOLATION LEVEL READ COMMITTED", "ROLLBACK"),
            "SET SESSION CHARACTERISTICS AS TRANSACTION ISOLATION LEVEL SERIALIZABLE",
            *("SHOW TRANSACTION ISOLATION LEVEL", "SELECT 1", "BEGIN ISOLATION LEVEL NONE"),
        ],
        [
            "PREPARE p (int, numeric(3, 1)) AS SELECT $1 / 2, $2, $3 || 'x', $1 + $4",
            *("EXECUTE p (7, 1.255, 'a', NULL)", "EXECUTE p (1 + 1.5, '2', 3, (-4))"),
            *("EXECUTE p (1)", "EXECUTE p (1, 2, 3, 4, 5)", "EXECUTE p (true, 1, 1, 1)"),
            *("EXECUTE p ('x', 1, 1, 1)", "PREPARE p AS SELECT 1", "PREPARE q AS SELECT nope"),
            *("PREPARE r AS VALUES (1)", "EXECUTE r", "DEALLOCATE p", "DEALLOCATE p", "EXECUTE p"),
        ],
        ["DECLARE c CURSOR FOR SELECT 1", "FETCH c", "SELECT $1", "SELECT nope"],
        [
            "BEGIN",
            "DECLARE c NO SCROLL CURSOR FOR SELECT * FROM generate_series(1, 9)",
            "DECLARE h CURSOR WITH HOLD FOR SELECT * FROM generate_series(1, 3)",
            *("FETCH c", "FETCH 2 FROM c", "MOVE FORWARD 3 IN c", "FETCH ALL c", "FETCH NEXT c"),
            *("COMMIT", "FETCH 5 h", "CLOSE h", "FETCH h", "FETCH c", "CLOSE c"),
        ],
    ],
)
def test_statements_end_as_they_do_in_postgres(db, judge, script):
    def outcome(connection, sql):
        try:
            cursor = connection.execute(sql)
            result = cursor.statusmessage, cursor.description and cursor.fetchall()
        except psycopg.Error as error:
            result = error.sqlstate
        info = connection.info
        reported = [info.parameter_status(name) for name in ("application_name", "TimeZone")]
        return sql, result, info.transaction_status, reported

    assert [outcome(db, sql) for sql in script] == [outcome(judge, sql) for sql in script]


def test_an_error_has_its_place(db, judge):
    def place(connection, sql):
        with pytest.raises(psycopg.Error) as failure:
            connection.execute(sql)
        return failure.value.diag.statement_position

    for sql in ("SELECT 'é'; SELECT nope", "COPY (SELECT nope) TO STDOUT", "SET a.b = 1 2"):
        assert place(db, sql) == place(judge, sql)


def test_settings_are_honoured_or_refused(server):
    options = r"-c TimeZone=Asia/Tokyo -c application_name=my\ tool -c DateStyle=German"
    with server.connect(options=options) as db:
        shown = ["TimeZone", "application_name", "DateStyle", "lc_collate"]
        values = [db.execute(f"SHOW {name}").fetchone()[0] for name in shown]
        assert values == ["Asia/Tokyo", "my tool", "ISO, MDY", "C"]
        for setting in ("DateStyle = ISO, DMY", "extra_float_digits = 0", "bytea_output = escape"):
            with pytest.raises(psycopg.Error, match=setting.split()[0]):
                db.execute(f"SET {setting}")
    with pytest.raises(psycopg.OperationalError, match="Mars"):
        server.connect(options="-c TimeZone=Mars")


def test_now_is_the_start_of_the_transaction(db):
    with db.transaction():
        first, second = (db.execute("SELECT now()").fetchone() for _ in range(2))
    assert first == second < db.execute("SELECT now()").fetchone()


COPIED = r"""SELECT * FROM (VALUES (1, E'a\tb\\c\n\r\b', 1.50, ARRAY['x y']), (2, '', NULL, '{}'),
             (NULL, 'say "a,b;c" ''d''', -3, NULL), (4, 'null', 0, '{NULL}')) t (id, "a,b", n, l)"""


@pytest.mark.parametrize(
    "sql",
    [
        *(
            f"COPY ({COPIED}) TO STDOUT {options}"
            for options in [
                *("", "(FORMAT binary)", "BINARY", "(FORMAT csv, HEADER)", "(HEADER on, NULL '')"),
                *("(DELIMITER ',')", r"(FORMAT 'csv', DELIMITER E'\t', NULL 'null', HEADER 0)"),
                r"(FORMAT csv, QUOTE '''', ESCAPE '\', FORCE_QUOTE (id, n), ENCODING 'UTF8')",
                *("WITH CSV HEADER DELIMITER AS ';' FORCE QUOTE *", "CSV FORCE QUOTE id NULL 'x'"),
                *("(FORMAT xml)", "(FORMAT binary, NULL '')", "(FORMAT binary, HEADER)"),
                *("(DELIMITER 'ab')", "(DELIMITER 'a')", "(QUOTE '|')", "(HEADER MATCH)"),
                *("(FORMAT csv, DELIMITER '\"')", "(NULL 'a|b', DELIMITER '|')", "(HEADER 2)"),
                *("(HEADER, HEADER)", "(nonsense)", "(FORMAT csv, FORCE_QUOTE (x))", "(FREEZE)"),
            ]
        ),
        r"COPY (SELECT '\.') TO STDOUT CSV",
        "COPY (SELECT 1 WHERE false) TO STDOUT BINARY",
        "COPY (SELECT generate_series(1, 5000)) TO STDOUT BINARY",
    ],
    ids=lambda sql: sql.replace(COPIED, "..."),
)
def test_copy_sends_the_messages_that_postgres_does(db, judge, sql):
    def messages(connection):
        cursor = connection.cursor()
        try:
            with cursor.copy(sql) as copy:
                sent = [bytes(message) for message in copy]
        except psycopg.Error as error:
            return error.sqlstate
        return sent, cursor.rowcount

    assert messages(db) == messages(judge)


def test_copy_reads_tables_through_the_guard(db, doubled):
    with db.cursor().copy('COPY shop.lines (note, "Line No") TO STDOUT') as copy:
        assert sorted(copy.rows()) == [("a", "1"), ("b", "2"), ("c", "1")]
    with pytest.raises(errors.CardinalityViolation):
        db.execute(f"COPY ({doubled}) TO STDOUT")


def test_explain_shows_what_is_read_and_proven(db, lake, doubled):
    def plan(sql):
        return "\n".join(line for (line,) in db.execute(f"EXPLAIN {sql}"))

    safe = "SELECT name, sum(amount) FROM sales JOIN people USING (person_id) GROUP BY 1"
    assert "Reads people at version" in plan(safe) and "-to-one" in plan(safe)
    assert "Rows: 2\nExecution Time" in plan(f"ANALYZE {safe}")
    assert "Warning: sum(s.amount) is inflated" in plan(doubled)
    with pytest.raises(errors.CardinalityViolation):
        plan(f"(ANALYZE, COSTS off) {doubled}")
    db.execute(f"PREPARE p AS {safe}")
    verbose = plan("(VERBOSE) EXECUTE p")
    assert "DuckDB SQL" in verbose and str(lake) not in verbose
    [[[answer]]] = db.execute(f"EXPLAIN (FORMAT JSON, ANALYZE) {safe}").fetchall()
    assert answer["Plan"]["Actual Rows"] == 2
