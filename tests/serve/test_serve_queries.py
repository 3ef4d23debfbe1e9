"""Values, parameters, cursors and names, with a real PostgreSQL as the judge."""

import datetime as dt
import uuid
from decimal import Decimal

import pyarrow as pa
import pytest
from deltalake import write_deltalake
from psycopg import errors

from tools.serving import serving

pytestmark = pytest.mark.xdist_group("serve")

VALUES = {
    "boolean": ["true", "false"],
    "smallint": ["-32768", "0"],
    "integer": ["2147483647"],
    "bigint": ["-9223372036854775808"],
    "real": ["0.1", "1e-30", "NaN", "1000000", "123456"],
    "double precision": ["0.1", "1e15", "1e14", "-Infinity", "5e-324", "0.0001", "0.00001"],
    "numeric(20,6)": ["0", "-0.000001", "10000", "12345678.9", "0.5"],
    "numeric(38,0)": ["9" * 38, "100000000"],
    "text": ["", "naïve ''x'' \\ 😀"],
    "date": ["2026-02-03", "0001-01-01", "1969-12-31", "12345-06-07", "0044-03-15 BC", "-infinity"],
    "time": ["00:00:00", "23:59:59.000100"],
    "timestamp": ["2026-02-03 04:05:06.7", "1900-01-01 00:00:00", "infinity"],
    "timestamptz": ["2026-02-03 04:05:06+02"],
    "interval": ["1 year 2 months -3 days 04:05:06.5", "0 seconds", "-1 second", "1 day"],
    "bytea": ["abc", ""],
    "numeric": ["NaN", "Infinity", "-Infinity", "1e50", "-0.000000000012300"],
    "uuid": ["a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"],
    "char(3)": ["a"],
    "json": ['{"a":  1}'],
    "jsonb": ['{"b": 1, "a": [1.50]}'],
    "oid": ["4000000000"],
    "interval[]": ["{1 day,NULL,-4000000 hours}"],
    "numeric[]": ["{1.50,NULL,NaN}"],
    "timestamptz[]": ['{"2026-02-03 04:05:06+02",infinity}'],
}
EXPRESSIONS = [
    *(f"CAST('{text}' AS {kind})" for kind, texts in VALUES.items() for text in texts),
    *(f"CAST(NULL AS {kind})" for kind in VALUES),
    """ARRAY['a', 'b c', NULL, '', 'NULL', '"\\']::text[]""",
    "ARRAY[1, NULL]::bigint[]",
    "ARRAY[]::integer[]",
    "'abc' ~ 'b'",
    "'abc' !~* '^A'",
    "'a_c' LIKE 'a\\_c'",
    "2 = ANY('{1,2}'::int[])",
    "'0.1'::float",
    "(SELECT x FROM (VALUES (1), (NULL)) t(x) ORDER BY x DESC LIMIT 1)",
]
PARAMETERS = [
    *(True, -5, 2**40, 10**30, 0.1, float("inf"), Decimal("-12.3400"), Decimal("1E+5"), None),
    *("it's; -- $1 \\", b"\x00\xff'", dt.date(1999, 12, 31), dt.time(1, 2, 3, 4)),
    *(dt.datetime(2026, 2, 3, 4, 5, 6, 7), dt.datetime(2026, 2, 3, tzinfo=dt.UTC)),
    *(dt.timedelta(days=-1, seconds=5), [1, None, 3], [Decimal("1.5"), Decimal("22.5")]),
]


@pytest.fixture
def judge(postgres):
    with postgres.connect() as connection:
        connection.execute("SET TimeZone = 'UTC'")
        yield connection


@pytest.mark.parametrize("binary", [False, True])
def test_values_have_the_types_and_bytes_that_postgres_gives_them(db, judge, binary):
    def cells(connection):
        connection.execute("SET TIME ZONE 'Asia/Kolkata'")
        result = connection.execute(f"SELECT {', '.join(EXPRESSIONS)}", binary=binary).pgresult
        return {sql: (result.ftype(i), result.get_value(0, i)) for i, sql in enumerate(EXPRESSIONS)}

    assert cells(db) == cells(judge)


@pytest.mark.parametrize(
    "sql",
    [
        *(
            f"SELECT id FROM t WHERE {condition} ORDER BY id"
            for condition in [
                *(
                    f"s LIKE {pattern}"
                    for pattern in (r"'a\_b'::text", r"'a' || '\_b'", "p", "'a_b'")
                ),
                *(rf"s {like} 'A\_B'" for like in ("ILIKE", "NOT ILIKE", "NOT LIKE", "~~*")),
                *(f"n {test}" for test in ("> '1.249'", "= '1.251'", "IN ('1.251', '2')")),
                *("n BETWEEN '1.251' AND '9'", "'1.254' <= n", "n + '0.001' > 1.25", "s < '1.5'"),
                *("id = ANY('{1,3}')", "s = ANY('{a_b}'::character varying[])", "s = ANY('{}')"),
                *("id <> ALL(CAST('{1,2}' AS int[]))", "p = '1.50'"),
            ]
        ),
        "SELECT count(*), sum(n), max(id)::text, 1 + 1, (SELECT min(id) FROM t) FROM t",
        "SELECT coalesce(n, 0), *, CASE WHEN true THEN 1 END, lower(s) FROM t ORDER BY id",
        "SELECT g, generate_series(1, 2) FROM generate_series(1, 2) g ORDER BY 1, 2",
        "SELECT d::date FROM generate_series(date '2024-01-01', date '2024-01-02', "
        "interval '1 day') d",
        "SELECT x FROM unnest(ARRAY[1, 2]) x",
        "SELECT numeric '1.23456' AS a, float '0.1234567891234' AS b",
        r"SELECT '\x4142'::bytea AS a, bytea '\x00' AS b",
        "SELECT percentile_cont(0.25) WITHIN GROUP (ORDER BY n) AS p FROM t",
        "SELECT extract(second FROM timestamp '2024-01-01 00:00:12.5') AS s",
    ],
)
def test_queries_give_the_names_and_rows_that_postgres_does(db, judge, sql):
    table = r"""WITH t (id, s, n, p) AS (VALUES (1, 'a_b', 1.25::numeric(18,2), 'a\_b'),
                (2, 'axb', 2, 'a\_b'), (3, '1.25', 0.01, '1.5')) """

    def result(connection):
        cursor = connection.execute(table + sql)
        return [column.name for column in cursor.description], cursor.fetchall()

    assert result(db) == result(judge)


@pytest.mark.parametrize("style", ["%t", "%b"])
def test_parameters_come_back_as_they_were_sent(db, style):
    sql = f"SELECT {', '.join([style] * len(PARAMETERS))}"
    assert list(db.execute(sql, PARAMETERS).fetchone()) == PARAMETERS
    token = uuid.uuid4()
    assert str(db.execute(f"SELECT {style}", [token]).fetchone()[0]) == str(token)
    chosen = (
        f"SELECT name FROM people WHERE name = ANY({style}) AND person_id < {style} LIMIT {style}"
    )
    assert db.execute(chosen, [["Bo", "'"], 5, 1]).fetchall() == [("Bo",)]


def test_a_carriage_return_ends_a_comment(db, judge):
    sql = "SELECT 1 -- none\rWHERE false"
    assert db.execute(sql).fetchall() == judge.execute(sql).fetchall() == []


@pytest.mark.parametrize("binary", [False, True])
def test_every_type_is_read_as_a_parameter(db, judge, binary):
    sent = judge.execute(f"SELECT {', '.join(EXPRESSIONS)}", binary=binary).pgresult
    values = [sent.get_value(0, i) for i in range(sent.nfields)]
    types = [sent.ftype(i) for i in range(sent.nfields)]
    sql = f"SELECT {', '.join(f'${i + 1}' for i in range(len(values)))}".encode()
    back = db.pgconn.exec_params(sql, values, types, [binary] * len(values), binary)
    assert [back.get_value(0, i) for i in range(back.nfields)] == values, back.error_message


def test_nested_values_are_json(lakekey):
    write_deltalake(lakekey.folder / "t", pa.table({"a": [{"a": [1, 2]}], "b": [[[1], []]]}))
    with serving(lakekey.binary, lakekey.folder) as server, server.connect() as db:
        assert db.execute("SELECT * FROM t").fetchone() == ({"a": [1, 2]}, [[1], []])


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT $1::int, $2::bigint[], $3::timestamp with time zone, $4::date",
        "SELECT $1, id + $2 FROM t WHERE d >= $3 AND n < $4 AND s LIKE $5 LIMIT $6 OFFSET $7",
        "SELECT coalesce(n, $1), lower($2) FROM t WHERE id = ANY($3) OR id IN ($4, $5) OR $6",
        "SELECT CASE WHEN id BETWEEN $1 AND $2 THEN d ELSE $3 END FROM t",
    ],
)
def test_parameters_get_the_types_that_postgres_infers(db, judge, sql):
    def described(connection):
        table = "WITH t (id, s, n, d) AS (VALUES (1, 'a'::text, 1.5, date '2026-01-01')) "
        assert connection.pgconn.prepare(b"q", (table + sql).encode()).error_message == b""
        found = connection.pgconn.describe_prepared(b"q")
        columns = [(found.fname(i), found.ftype(i)) for i in range(found.nfields)]
        return [found.param_type(i) for i in range(found.nparams)], columns

    assert described(db) == described(judge)


def test_parameters_are_constants_to_the_guard_and_to_file_skipping(lakekey):
    for ids in ([1, 2], [3, 4]):
        write_deltalake(lakekey.folder / "t", pa.table({"n": ids}), mode="append")
    write_deltalake(lakekey.folder / "u", pa.table({"m": [1, 1, 3], "kind": ["a", "b", "a"]}))
    with serving(lakekey.binary, lakekey.folder) as server, server.connect() as db:
        plan = db.execute("EXPLAIN SELECT * FROM t WHERE n = %s", [3]).fetchone()
        assert plan == ("Reads t at version 1: 1 of 2 files",)
        total = "SELECT sum(n) FROM t JOIN u ON n = m WHERE n = %s"
        assert db.execute(total, [3]).fetchone() == (3,)
        with pytest.raises(errors.CardinalityViolation):
            db.execute(total, [1])


def test_a_statement_is_described_before_it_has_values(db):
    db.pgconn.prepare(b"q", b"SELECT name, person_id + $1 AS n FROM people WHERE name = $2", [23])
    described = db.pgconn.describe_prepared(b"q")
    assert [described.param_type(i) for i in range(described.nparams)] == [23, 25]
    assert [(described.fname(i), described.ftype(i)) for i in (0, 1)] == [(b"name", 25), (b"n", 20)]
    assert db.pgconn.exec_prepared(b"q", [b"4", b"Bo"]).get_value(0, 1) == b"6"


@pytest.mark.parametrize("binary", [False, True])
def test_a_named_cursor_pages_through_a_long_result(db, binary):
    with db.transaction(), db.cursor("pages", binary=binary) as cursor:
        cursor.itersize = 30_000
        cursor.execute("SELECT n, ARRAY[n] FROM generate_series(0, %s) n", [99_999])
        assert list(cursor) == [(n, [n]) for n in range(100_000)]


def test_an_error_skips_the_rest_of_a_pipeline(db):
    with pytest.raises(errors.UndefinedTable, match="sale"), db.pipeline():
        cursors = [
            db.execute(f"SELECT count(*) FROM {name}") for name in ("sales", "sale", "sales")
        ]
        cursors[2].fetchall()
    assert db.execute("SELECT 1").fetchall() == [(1,)]


def test_names_follow_the_schemas_and_the_search_path(db):
    for name in ("public.people", "lake.public.people", '"people"', "PEOPLE"):
        assert db.execute(f"SELECT max({name}.person_id) FROM {name}").fetchone() == (2,)
    assert db.execute('SELECT pay FROM "hr.2026"."pay roll"').fetchone() == (7,)
    with pytest.raises(errors.UndefinedTable, match=r"did you mean shop\.lines"):
        db.execute("SELECT * FROM lines")
    with pytest.raises(errors.UndefinedTable, match="did you mean people"):
        db.execute('SELECT * FROM "People"')
    assert ('"hr.2026"."pay roll"',) in db.execute("SHOW TABLES").fetchall()
    db.execute("SET search_path TO shop, public")
    assert db.execute("SELECT count(*), current_date IS NULL FROM lines").fetchone() == (3, False)
    who = "SELECT current_schema(), current_user, pg_catalog.current_database(), version()"
    assert db.execute(who).fetchone() == ("shop", "analyst", "lake", "PostgreSQL 18.0 (lakekey)")
    assert db.execute("SELECT max(person_id) AS version FROM people").fetchone() == (2,)


def test_each_query_sees_the_latest_tables_and_keys(lakekey):
    (lake := lakekey.folder / "lake").mkdir()
    keys = "SELECT conname FROM pg_constraint"
    with serving(lakekey.binary, lake) as server, server.connect(autocommit=False) as db:
        assert db.execute("SELECT tablename FROM pg_tables").fetchall() == []
        write_deltalake(lake / "t", pa.table({"id": [1, 2]}))
        lakekey("key", "add", "lake/t", "--key", "id")
        (lake / "broken.parquet").write_text("no Parquet")
        assert db.execute(keys).fetchall() == [("t_pkey",)]
        assert db.execute("SELECT max(id) FROM t", prepare=True).fetchone() == (2,)
        write_deltalake(lake / "t", pa.table({"id": [2, 3]}), mode="append")
        assert db.execute("SELECT max(id) FROM t", prepare=True).fetchone() == (3,)
        assert db.execute(keys).fetchall() == []
