"""pg_catalog and information_schema, against PostgreSQL's with the same tables and keys."""

import re
import subprocess
from pathlib import Path

import psycopg
import pytest
from psycopg import errors

from tools.postgres import PREFIX
from tools.serving import serving

pytestmark = pytest.mark.xdist_group("serve")

BROWSING = Path(__file__).with_name("browsing")
OURS = "(2200, '\"Back Office\"'::regnamespace)"
TABLES = f"(SELECT oid FROM pg_class WHERE relnamespace IN {OURS})"
SCHEMAS = "('public', 'Back Office')"
#: Which rows to compare, and the columns in which a lake differs or that hold arbitrary numbers.
RELATIONS = {
    "pg_class": (
        f"relnamespace IN {OURS} AND EXISTS (SELECT FROM pg_index)",
        "oid relnamespace reltype relowner relfilenode relpages reltuples reltoastrelid "
        "relfrozenxid relminmxid",
    ),
    "pg_attribute": (
        f"attnum > 0 AND attrelid IN {TABLES} AND EXISTS (SELECT FROM pg_index)",
        "attrelid",
    ),
    "pg_constraint": (
        f"connamespace IN {OURS}",
        "oid connamespace conrelid conindid confrelid conpfeqop conppeqop conffeqop",
    ),
    "pg_index": (f"indrelid IN {TABLES}", "indexrelid indrelid"),
    "pg_indexes": (f"schemaname IN {SCHEMAS}", ""),
    "pg_tables": (f"schemaname IN {SCHEMAS} AND EXISTS (SELECT FROM pg_index)", ""),
    "pg_database": ("datname = 'shop'", "oid datdba datfrozenxid datminmxid"),
    "pg_type": ("oid IN ({oids})", ""),
    "pg_proc": ("oid IN ({oids})", "provolatile prosupport"),
    "pg_opclass": ("oid IN ({oids})", "opcfamily opckeytype"),
    "pg_am": ("oid IN ({oids})", ""),
    "pg_collation": ("oid IN ({oids})", ""),
    "pg_tablespace": ("oid IN ({oids})", ""),
    "information_schema.character_sets": ("true", ""),
    "information_schema.schemata": (f"schema_name IN {SCHEMAS}", ""),
    "information_schema.tables": (f"table_schema IN {SCHEMAS}", "is_insertable_into"),
    "information_schema.columns": (f"table_schema IN {SCHEMAS}", "is_updatable"),
    **{
        f"information_schema.{name}": (f"constraint_schema IN {SCHEMAS}", "")
        for name in (
            "table_constraints",
            "key_column_usage",
            "constraint_column_usage",
            "constraint_table_usage",
            "referential_constraints",
            "check_constraints",
        )
    },
}
ANSWERED = r"""
    'orders'::regclass, ' PUBLIC . "orders" '::regclass, 'shop."Back Office".lines'::regclass
    'pg_class'::regclass::oid, 'information_schema.tables'::regclass, 'orders_pkey'::regclass
    0::regclass, 5::regclass, '-'::regtype::oid, '1259'::regclass, 99999::regtype, 2200::regnamespace
    to_regclass('lines'), to_regclass('a b'), to_regclass('Orders'), to_regnamespace('"Back Office"')
    to_regclass(n), to_regnamespace(n), to_regrole(n) FROM (VALUES ('orders'), ('lakekey')) v(n)
    'postgres'::regrole, 'int4in'::regproc::oid, 750::regproc, ARRAY['orders'::regclass]
    'int'::regtype, 'varchar(3)[]'::regtype::oid, '"char"'::regtype, to_regtype('hstore'), 'trigger'::regtype
    pg_typeof(amount), pg_typeof(tags)::text, current_user FROM orders WHERE order_id = 1
    DISTINCT kind FROM (SELECT pg_typeof(day) AS kind FROM orders) kinds
    format_type(t, m) FROM unnest('{0,23,25,1014,1042,1043,1083,1184,1231,99999}'::oid[]) t, unnest('{NULL,-1,5}'::int[]) m, pg_am WHERE amname = 'heap' ORDER BY t, m
    format_type(1700, 657410), format_type(1186, 458751), format_type(1186, 470286339)
    (-1)::oid, '-1'::oid, ' 0x10 '::oid, '010'::oid, 4294967295::oid::int4, 7::oid::int8
    n::oid, n::oid::int4, n::text::oid FROM (VALUES (-2), (3)) v(n)
    'abc'::"char", ''::"char"::int4, '\101'::"char", 65::"char", 'a'::"char"::text || 'b'
    '1 2'::int2vector, ('5 6'::oidvector)[0], '1 2'::int2vector::text
    pg_size_pretty(n) FROM unnest('{0,10239,10240,-10485247,10485248,9223372036854775807}'::int8[]) n
    current_schemas(true), current_schemas(false), current_catalog, current_role, system_user
    current_setting('DATESTYLE'), current_setting('nothing', true), set_config('jit', 'off', false)
    current_setting(n, true) FROM (VALUES ('integer_datetimes'), ('nothing')) v(n)
    pg_get_indexdef('orders_pkey'::regclass, n, p) FROM generate_series(0, 2) n, unnest('{t,f}'::bool[]) p ORDER BY n, p
    pg_get_indexdef('orders'::regclass), pg_get_constraintdef(5), pg_get_userbyid(5)
    pg_table_is_visible('orders'::regclass), pg_table_is_visible('"Back Office".lines'::regclass), pg_table_is_visible(5)
    pg_get_function_arguments(1701), pg_get_function_result(2400), pg_encoding_to_char(6)
    has_table_privilege('orders', 'insert, SELECT'), has_table_privilege(5, 'select')
    has_column_privilege('orders', 'day', 'select'), has_column_privilege('orders', 99::int2, 'select')
    has_database_privilege('shop', 'connect'), has_type_privilege('int4', 'usage'), pg_has_role('postgres', 'member')
    * FROM pg_options_to_table(ARRAY['a=b=c', 'd'])
    * FROM pg_partition_ancestors('orders')
    relname, relkind FROM pg_class WHERE relname = 'lines_key'
    relname, tableoid FROM pg_class WHERE oid = 'orders_pkey'::regclass
    relname FROM pg_class WHERE relkind = 'i' AND relnamespace = 2200 ORDER BY 1
    relnatts FROM pg_class WHERE relname = 'orders'
    * FROM pg_timezone_names WHERE name IN ('Asia/Kolkata', 'America/Lima', 'UTC') ORDER BY name
"""  # noqa: E501
FAILING = """
    'lines'::regclass
    'nowhere.orders'::regclass
    'a b'::regclass
    '"orders'::regclass
    'a.b.c.d'::regclass
    'other.public.orders'::regclass
    '1259'::text::regclass
    n::regclass FROM (VALUES ('orders'), ('nothing')) v(n)
    'a.b'::regnamespace
    'nowhere'::regnamespace
    'nobody'::regrole
    'nothing'::regtype
    (-1)::int8::oid
    '4294967296'::oid
    'x'::oid
    200::"char"
    current_setting('nothing')
    has_table_privilege('orders', 'fly')
    has_table_privilege('nobody', 'orders', 'select')
    has_column_privilege('orders', 'nothing', 'select')
    has_schema_privilege('nowhere', 'usage')
    has_database_privilege('nowhere', 'connect')
"""


@pytest.fixture(scope="module")
def both(shop):
    with (
        psycopg.connect(shop.ours, autocommit=True) as ours,
        psycopg.connect(shop.theirs, autocommit=True, options="-c jit=off") as theirs,
    ):
        yield ours, theirs


def answer(db, sql):
    """The columns' names and types and the text of each value, or else the SQLSTATE."""
    try:
        result = db.execute(sql).pgresult
    except psycopg.Error as error:
        print(error)
        return error.sqlstate
    columns = range(result.nfields)
    rows = [[result.get_value(row, column) for column in columns] for row in range(result.ntuples)]
    return [(result.fname(column).decode(), result.ftype(column)) for column in columns], rows


def test_every_relation_has_the_columns_that_postgres_gives_it(both):
    ours, theirs = both
    listed = theirs.execute("""
        SELECT oid::regclass::text FROM pg_class WHERE relkind IN ('r', 'v')
          AND relnamespace::regnamespace::text IN ('pg_catalog', 'information_schema')""")
    names = [name for (name,) in listed]
    known = ours.execute("SELECT n FROM unnest(%s::text[]) n WHERE to_regclass(n) > 0", [names])
    names = [name for (name,) in known]
    assert len(names) > 80 and set(RELATIONS) < set(names)
    for name in names:
        assert answer(ours, f"TABLE {name}")[0] == answer(theirs, f"TABLE {name} LIMIT 0")[0], name


@pytest.mark.parametrize("relation", RELATIONS)
def test_a_relation_has_the_rows_that_postgres_gives_it(both, relation):
    condition, skipped = RELATIONS[relation]
    if "{oids}" in condition:
        oids = both[0].execute(f"SELECT string_agg(oid::text, ', ') FROM {relation}").fetchone()[0]
        condition = condition.format(oids=oids)

    def rows(db):
        columns, found = answer(db, f"SELECT * FROM {relation} WHERE {condition}")
        names = [name for name, _ in columns]
        records = (zip(names, row, strict=True) for row in found)
        return sorted(({k: v for k, v in r if k not in skipped.split()} for r in records), key=repr)

    ours, theirs = map(rows, both)
    assert theirs and ours == theirs


@pytest.mark.parametrize("line", (ANSWERED.rstrip() + FAILING).strip("\n").splitlines())
def test_functions_and_casts(both, line):
    ours, theirs = (answer(db, f"SELECT {line}") for db in both)
    assert isinstance(theirs, str) == (line in FAILING.splitlines())
    assert ours == theirs


def browsing_queries():
    for file in sorted(BROWSING.glob("*.sql")):
        for number, sql in enumerate(file.read_text().split(";\n")[:-1], 1):
            yield pytest.param(sql, id=f"{file.stem}-{number}")


@pytest.mark.parametrize("sql", list(browsing_queries()))
def test_what_tools_ask_to_start_and_browse(both, sql):
    """Each file has queries of our own with the relations and constructs that one tool uses."""
    ours, theirs = (answer(db, sql) for db in both)
    assert theirs[1] and not isinstance(theirs, str)
    assert ours == theirs


@pytest.mark.parametrize(
    "command",
    [
        *(rf"\d{more} {name}" for more in ("", "+") for name in ("orders", "customers", "regions")),
        r'\d "Back Office".lines',
        r"\d orders_pkey",
        *(rf"\d{kind}" for kind in ("", *"tivmsfTDEp", "y", "a", "Rp", "X", "rds", "dp")),
        r"\dn+ B*",
        r'\dn "Back Office"',
        r"\l shop",
    ],
)
def test_psql_shows_the_same(shop, command):
    def ask(url):
        shown = subprocess.run(
            [PREFIX / "bin/psql", "-X", url, "-c", command],
            capture_output=True,
            text=True,
            check=True,
        )
        return re.sub(r" +", " ", shown.stdout + shown.stderr)

    assert "ERROR" not in shop.same(ask)


def test_a_user_may_read_and_do_nothing_else(db):
    allowed = """SELECT has_table_privilege('sales', 'select'),
      has_schema_privilege('shop', 'usage'), has_database_privilege('lake', 'connect')"""
    denied = """SELECT has_table_privilege('sales', 'insert, update, select with grant option'),
      has_any_column_privilege('sales', 'update'), pg_has_role('lakekey', 'member'),
      has_schema_privilege('public', 'create'), has_database_privilege('lake', 'temp')"""
    assert set(db.execute(allowed).fetchone()) == {True}
    assert set(db.execute(denied).fetchone()) == {False}
    grants = "SELECT DISTINCT grantee, privilege_type FROM information_schema.table_privileges"
    assert db.execute(grants).fetchall() == [("analyst", "SELECT")]
    with pytest.raises(errors.FeatureNotSupported, match="set_config"):
        db.execute("SELECT set_config('search_path', 'shop', false)")


def test_the_backend_is_the_one_that_the_client_was_told_of(db):
    pids = "SELECT pid, pg_backend_pid() FROM pg_stat_activity"
    assert db.execute(pids).fetchall() == [(db.info.backend_pid, db.info.backend_pid)]


def test_the_size_of_a_table_is_that_of_its_files(db, lake):
    [file] = (lake / "people").glob("*.parquet")
    sizes = "SELECT pg_relation_size('people'), pg_relation_size('rates')"
    assert db.execute(sizes).fetchone() == (file.stat().st_size, None)


def test_nothing_tells_of_what_is_hidden(shop, lakekey_binary):
    numbers = """SELECT 'regions'::regclass::oid, 'customers_pkey'::regclass::oid,
                   '"Back Office"'::regnamespace::oid, oid
                 FROM pg_constraint WHERE conname = 'orders_customer_id_customers_fkey'"""
    with psycopg.connect(shop.ours) as db:
        table, index, schema, foreign_key = db.execute(numbers).fetchone()
    only = "customers(name),orders(order_id,customer_id)"
    with serving(lakekey_binary, shop.lake, "--only", only) as server, server.connect() as db:
        probes = f"""SELECT to_regclass('regions'), to_regnamespace('"Back Office"'),
            to_regclass('customers_pkey'), pg_get_indexdef({index}), pg_relation_size({table}),
            pg_get_constraintdef({foreign_key}), pg_table_is_visible({table}),
            has_table_privilege({table}, 'select'), has_schema_privilege({schema}, 'usage'),
            has_column_privilege('customers', 2::int2, 'select'), pg_relation_size('customers'),
            nullif({table}::regclass::text, '{table}')"""
        assert set(db.execute(probes).fetchone()) == {None}
        with pytest.raises(errors.UndefinedColumn):
            db.execute("SELECT has_column_privilege('customers', 'segment', 'select')")
        names = [*RELATIONS, "pg_namespace", "pg_stat_user_tables", "pg_stat_user_indexes"]
        names += ["information_schema.column_privileges"]
        everything = str([db.execute(f"TABLE {name}").fetchall() for name in names])
    assert "orders_pkey" in everything
    assert not re.search("regions|Back Office|segment|status|customers_|_fkey", everything)


def test_each_user_has_a_catalog_of_their_own(lakekey_binary, serve, tmp_path):
    verifier = subprocess.check_output(
        [lakekey_binary, "verifier"], input="open", text=True
    ).strip()
    (tmp_path / "users").write_text(f"ada {verifier} people(name)\nbo {verifier} shop.lines\n")
    queries = [
        "SELECT attrelid::regclass || ' ' || attname FROM pg_attribute WHERE attnum = 1",
        "SELECT rolname FROM pg_roles WHERE rolcanlogin",
        "SELECT count(*) FROM pg_roles",
        "SELECT to_regclass('people')",
        "SELECT current_user",
    ]
    expected = {
        "ada": ["people name", "ada", 2, "people", "ada"],
        "bo": ["shop.lines sale_id", "bo", 2, None, "bo"],
    }
    with serve("--users", tmp_path / "users") as server:
        for user in ("ada", "bo", "ada"):
            with server.connect(user=user, password="open") as db:
                assert [one for sql in queries for (one,) in db.execute(sql)] == expected[user]


def test_a_relation_that_is_missing_is_refused_by_name(db):
    for name in ("pg_catalog.pg_authid", "information_schema.sql_features"):
        with pytest.raises(errors.FeatureNotSupported, match=name):
            db.execute(f"TABLE {name}")


@pytest.mark.parametrize(
    "source",
    ["lake_relations", '"pg_catalog.pg_class"', "duckdb_tables", "catalog_setting('a', true)"],
)
def test_what_the_catalog_is_made_of_cannot_be_named(db, source):
    db.execute("TABLE pg_class")
    with pytest.raises((errors.UndefinedTable, errors.UndefinedFunction, errors.NotSupportedError)):
        db.execute(f"SELECT * FROM pg_class, {source}")
