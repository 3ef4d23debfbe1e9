"""The syntax, scopes and clauses of PostgreSQL's SELECT, with the real server as the judge."""

import re
from pathlib import Path

import pytest
from pg_comparison import ask, comparing

LINES = Path(__file__).with_name("pg_forms.sql").read_text().splitlines()
RECORD, FIRST_USER_OID = 2249, 16384
STATEMENTS = [line for line in LINES if line and not line.startswith("--")]


@pytest.fixture(scope="module")
def servers(lakekey_binary, postgres, tmp_path_factory):
    with (
        postgres.connect() as judge,
        comparing(lakekey_binary, tmp_path_factory.mktemp("forms"), judge) as comparison,
    ):
        yield comparison.ours, judge


def outcome(db, sql, values=()):
    answer = ask(db, sql, values)
    if answer.error:
        return answer.state
    described = db.pgconn.describe_prepared(b"")
    modifiers = [described.fmod(n) for n in range(described.nfields)]
    is_ordered = re.search(r"ORDER BY [^()]*$", sql)
    rows = answer.rows if is_ordered else sorted(answer.rows, key=repr)
    # A table's own row type has a number that is particular to the database.
    columns = [(name, RECORD if oid >= FIRST_USER_OID else oid) for name, oid in answer.columns]
    return answer.parameters, columns, modifiers, rows


@pytest.mark.parametrize("sql", STATEMENTS, ids=range(len(STATEMENTS)))
def test_statement(servers, sql):
    ours, judge = servers
    if sql.startswith("!"):
        assert not ask(judge, sql[1:]).error
        assert outcome(ours, sql[1:]) == "0A000"
    else:
        assert outcome(ours, sql) == outcome(judge, sql)


@pytest.mark.parametrize(
    ("sql", "values"),
    [
        ("SELECT $1", ["a"]),
        ("SELECT $1 + 1, $2::date, $3 || 'a', $1", ["1", "2024-01-31", "b"]),
        (
            "SELECT id FROM t WHERE n > $1 AND d BETWEEN $2 AND $3",
            ["1.5", "2000-01-01", "2030-1-1"],
        ),
        ("SELECT id FROM t WHERE k IN ($1, $2) AND id = ANY ($3)", ["1", "2", "{0,1,2,3}"]),
        ("SELECT id FROM t WHERE u::varchar = $1 OR $2 = ANY (xs)", ["a", "7"]),
        ("SELECT id FROM t ORDER BY id LIMIT $1 OFFSET $2", ["2", "1"]),
        ("SELECT coalesce(n, $1), CASE WHEN $2 THEN k ELSE $3 END FROM t", ["0.5", "t", "4"]),
        ("SELECT k / $1, count(*) FROM t GROUP BY k / $1", ["2"]),
        ("SELECT k FROM g UNION SELECT $1", ["9"]),
        ("SELECT CASE WHEN $1 = 0 THEN 0 ELSE 10 / $1 END", ["0"]),
        (
            "SELECT date_trunc($1, ts), sum(id) OVER (ORDER BY id ROWS $2 PRECEDING) FROM t",
            ["day", "1"],
        ),
        ("SELECT $1 IS NULL", ["a"]),
        ("SELECT concat($1)", ["a"]),
        ("SELECT $2::int", ["1", "2"]),
        ("SELECT $1 + $2", ["1", "2"]),
        ("SELECT $1::int", ["a"]),
    ],
)
def test_parameters_get_the_types_that_postgres_infers(servers, sql, values):
    ours, judge = servers
    assert outcome(ours, sql, values) == outcome(judge, sql, values)


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT 'é', nothing FROM t",
        "SELECT 1 +\n FROM t",
        "SELECT id FROM t WHERE s > 1",
        "SELECT * FROM g JOIN nothing ON true",
        "SELECT k, id FROM t GROUP BY k",
        "SELECT 1, 'x'::int",
        "SELECT (1",
    ],
)
def test_an_error_has_postgres_s_position(servers, sql):
    ours, theirs = (db.pgconn.exec_(sql.encode()).error_field(ord("P")) for db in servers)
    assert theirs is not None
    assert ours == theirs


def chained(step, count):
    steps = (f"q{n + 1} AS (SELECT {step} AS x FROM q{n})" for n in range(count))
    return f"WITH q0 AS (SELECT k AS x FROM g), {', '.join(steps)} SELECT x FROM q{count}"


def nested(pattern, depth, core="k"):
    before, after = pattern.split("@")
    return before * depth + core + after * depth


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT " + nested("(@)", 2000),
        "SELECT " + nested("NOT @", 2000, "true"),
        "SELECT " + nested("@ + 1", 2000),
        "SELECT " + nested("@::int", 2000),
        "SELECT " + nested("ARRAY[@]", 2000),
        "SELECT " + nested("CASE WHEN true THEN @ END", 2000),
        nested("SELECT * FROM (@) q", 290, "SELECT 1"),
        nested("@ EXCEPT SELECT 1", 2000, "SELECT 1"),
        nested("@ UNION ALL SELECT 1", 2000, "SELECT 1"),
        nested("@ CROSS JOIN g", 2000, "SELECT 1 FROM g"),
        nested("@, CUBE (k, name, rate)", 9, "SELECT 1 FROM g GROUP BY k"),
        chained("x", 600),
        "SELECT 1 WINDOW w0 AS (), " + ", ".join(f"w{n + 1} AS (w{n})" for n in range(600)),
        # Each level repeats its operand.
        chained("ROW(x, x)", 60),
        f"SELECT {nested('CASE @ WHEN 1 THEN 1 WHEN 2 THEN 2 END', 60)} FROM g",
        f"SELECT {nested('(@ BETWEEN SYMMETRIC true AND false)', 60, '(k = 1)')} FROM g",
        f"SELECT {nested('(SELECT @)', 16)} FROM g",
        f"SELECT {nested('(SELECT (ROW(@)).*)', 14)} FROM g",
    ],
    ids=range(18),
)
def test_a_query_past_the_limits_is_refused(servers, sql):
    ours, _ = servers
    assert ask(ours, sql).state == "54001"


@pytest.mark.parametrize(
    "expression",
    [
        nested("(@ + 1)", 200),
        nested("nullif(@, 0)", 60),
        nested("coalesce(@ / 1, 0.5)", 30, "rate"),
        nested("greatest(@ / 1, 0.5)", 15, "rate"),
        nested("(SELECT @)", 6),
        f"k IN ({', '.join(map(str, range(2, 3000)))})",
        " OR ".join(f"k = {n}" for n in range(2, 1000)),
    ],
    ids=range(7),
)
def test_a_large_query_within_the_limits_is_answered(servers, expression):
    ours, theirs = (outcome(db, f"SELECT {expression} FROM g") for db in servers)
    assert not isinstance(theirs, str)
    assert ours == theirs
