"""Integers, floats and NUMERIC against PostgreSQL: each value's text, or else the error's code."""

import random
import subprocess
from contextlib import contextmanager
from decimal import Decimal
from itertools import product

import psycopg
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tools.serving import serving


def each(text):
    return [item.strip() for item in text.split(";")]


NUMBERS = each("""0; 0.000; 1; -1; 1.0; 2; -2; 3; 10; 0.5; -0.5; 1.5; 2.5; -2.50; 0.1; 0.9; 1.1;
    0.99999999; 1.000000000001; 7; 30; 45; 90; -135; 100.0; 9999; 10000; 0.0001; 0.00009999;
    123456.789; -32768; 32767.5; 2147483647; -2147483648; 9223372036854775807; -9223372036854775808;
    1e23; 33554448; 1e-40; 1e308; 5e-324; NaN; Infinity; -Infinity;
    170141183460469231731687303715884105728; -0.33333333333333333333333333333333333333333333""")
SPELLINGS = each("""+3; -0; 1_000; 1__0; _1; 1_; 0x1F; 0X_ff; -0o17; 0b102; 0x; .5; 5.; .; 1._5;
    1e3; 1E+2; 1e; 1e-3; 1.5e1_0; 1e200000; 1e-20000; 0e999; inf; +Infinity; -INF; nan; -nan; ; abc;
    1 2; 32768; 1e39; 1e-46; 007; ²""")
FORMATS = each("""999; 9,999.99; FM999,999,990.00; 0000; FM9990.999; S999D9; 999S; FM9.99S; 999MI;
    MI999; FM999PL; SG99; 999PR; FM999.9PR; 9G999G999; 990.0%; 9.99EEEE; 9EEEE; FM00; 999th;
    FM99999TH; L999; RN; FMrn; 99V9; .99; FM.99; 9.; "a\\"9"9é; 99999999999999999999.999999;
    FM9999999.0000009; 909.09; B999C; ; 9.9.9; S9S; 9PR9; 9EEEE9; RN.9""")
FORMATTED = [" 3", *each("1,234.50; -12; <5>; 12-; $1; 1st; XIV; iiii; .5; +7.125; ; é1")]
TYPES = {
    "smallint": pa.int16(),
    "integer": pa.int32(),
    "bigint": pa.int64(),
    "numeric(4,4)": pa.decimal128(4, 4),
    "numeric(12,2)": pa.decimal128(12, 2),
    "numeric(18,0)": pa.decimal128(18, 0),
    "numeric(38,10)": pa.decimal128(38, 10),
    "numeric(38,30)": pa.decimal128(38, 30),
    "float8": pa.float64(),
    "text": pa.string(),
}
#: The columns of the table "typed", with the most digits and the places of their values.
TYPED = {
    "sm": ("smallint", 4, 0),
    "i": ("integer", 9, 0),
    "big": ("bigint", 19, 0),
    "rate": ("numeric(4,4)", 4, 4),
    "n": ("numeric(12,2)", 12, 2),
    "whole": ("numeric(18,0)", 18, 0),
    "wide": ("numeric(38,10)", 19, 10),
    "fine": ("numeric(38,30)", 38, 30),
    "f": ("float8", 9, 3),
}


def typed_rows(count, rng):
    def value(kind, digits, places):
        if rng.random() < 0.1:
            return None
        size = 10 ** rng.choice([digits, rng.randint(0, digits)])
        number = rng.choice([rng.randrange(size), size - 1, size // 10, size // 2])
        number = (min(number, 2**63 - 1) if kind == "bigint" else number) * rng.choice([1, 1, -1])
        exact = Decimal(f"{number}e-{places}")
        return exact if "numeric" in kind else float(exact) if places else number

    return [[value(*column) for column in TYPED.values()] for _ in range(count)]


def make_tables():
    texts = {"a": "text", "b": "text"}
    return {
        "singles": ({"a": "text"}, [[text] for text in NUMBERS]),
        "spellings": ({"a": "text"}, [[text] for text in [" 12\t\n", *SPELLINGS]]),
        "pairs": (texts, list(product(NUMBERS, NUMBERS))),
        "formats": (texts, list(product(NUMBERS, FORMATS))),
        "formatted": (texts, list(product(FORMATTED, FORMATS))),
        "typed": (
            {name: kind for name, (kind, *_) in TYPED.items()},
            typed_rows(200, random.Random(1)),
        ),
    }


def answer(db, sql):
    """The columns' types and the rows' text, or an error's code and message."""
    result = db.pgconn.exec_(sql.encode())
    if state := result.error_field(psycopg.pq.DiagnosticField.SQLSTATE):
        return state.decode(), result.get_error_message()
    width = range(result.nfields)
    rows = [tuple(result.get_value(row, n) for n in width) for row in range(result.ntuples)]
    return [result.ftype(n) for n in width], rows


class Servers:
    def __init__(self, ours, theirs):
        self.ours, self.theirs = ours, theirs

    def check(self, sql):
        expected, found = answer(self.theirs, sql), answer(self.ours, sql)
        assert found[0] == expected[0], (sql[:100], found[1][:200], expected[1][:200])
        if isinstance(expected[0], list):
            different = [(a, b) for a, b in zip(found[1], expected[1], strict=True) if a != b]
            assert not different, (sql, len(different), different[:5])
        return expected

    def answered(self, sql):
        types, rows = self.check(sql)
        assert isinstance(types, list), (sql, rows)

    def check_rows(self, expression, table):
        """Compares all rows that PostgreSQL answers, and one for each error that it gives."""
        self.theirs.execute(
            f"""CREATE OR REPLACE FUNCTION pg_temp.failure(t {table}) RETURNS text AS $body$ BEGIN
                PERFORM {expression} FROM (SELECT t.*) one; RETURN NULL;
                EXCEPTION WHEN data_exception OR syntax_error OR feature_not_supported THEN
                RETURN regexp_replace(SQLERRM, '".*"', ''); END $body$ LANGUAGE plpgsql"""
        )
        query = f"SELECT pg_temp.failure(t), array_agg(id) FROM {table} t GROUP BY 1"
        groups = dict(self.theirs.execute(query).fetchall())
        for failure, ids in groups.items():
            chosen = {ids[0], ids[-1]} if failure else ids
            # As one text, since a long list takes long to plan.
            marks = "".join("y" if n in chosen else "n" for n in range(max(chosen) + 1))
            rows = f"(SELECT * FROM {table} WHERE substr('{marks}', id + 1, 1) = 'y' OFFSET 0) t"
            self.check(f"SELECT {expression}, t.* FROM {rows} ORDER BY id")
        assert None in groups, expression


@contextmanager
def loaded(program, lake, judge, tables):
    for name, (kinds, values) in tables.items():
        columns = {"id": "integer", **kinds}
        rows = [(number, *row) for number, row in enumerate(values)]
        schema = pa.schema((column, TYPES[kind]) for column, kind in columns.items())
        pq.write_table(pa.table(list(zip(*rows, strict=True)), schema), lake / f"{name}.parquet")
        definitions = ", ".join(f"{column} {kind}" for column, kind in columns.items())
        judge.execute(f"CREATE TEMPORARY TABLE {name} ({definitions})")
        with judge.cursor().copy(f"COPY {name} FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)
    # To sort its groups, PostgreSQL would add floats up in another order.
    judge.execute("SET enable_sort = off; SET jit = off")
    with serving(program, lake) as server, server.connect() as ours:
        yield Servers(ours, judge)


@pytest.fixture(scope="module")
def servers(lakekey_binary, postgres, tmp_path_factory):
    lake = tmp_path_factory.mktemp("numbers")
    with postgres.connect() as judge, loaded(lakekey_binary, lake, judge, make_tables()) as both:
        yield both


def calls(names, arguments):
    return [f"{name}({arguments})" for name in names.split()]


def operations(symbols, kinds):
    return [f"a::{kind} {symbol} b::{kind}" for symbol in symbols.split() for kind in kinds.split()]


ROW_BY_ROW = {
    "spellings": [f"a::{kind}" for kind in ("int2", "int8", "numeric", "float4", "float8")],
    "singles": [
        *calls(
            "abs sign round trunc ceil floor sqrt exp ln log scale min_scale trim_scale -",
            "a::numeric",
        ),
        *calls(
            """sign round trunc ceil floor sqrt cbrt exp ln log gamma lgamma erf degrees radians
            sin cot asin acos sind cosd tand cotd asind acosd atand cosh acosh atanh""",
            "a::float8",
        ),
        *calls("abs - ~ to_hex to_bin", "a::int"),
        *each("""a::numeric::int2; a::numeric::int8; a::numeric::float4; a::numeric::float8;
            a::float8::int; a::float8::int8; a::float8::float4; a::float8::numeric;
            a::float4::numeric; a::float4::float8; a::float4::text; a::float8::text; a::int8::int2;
            a::int8::float4; a::numeric(6,2); a::numeric(3,-2); a::numeric(2,5);
            factorial(a::int2 % 200); width_bucket(a::numeric, ARRAY[-1, 0.5, 2, 1e9])"""),
    ],
    "pairs": [
        *operations("+ - * / %", "int2 int8 numeric"),
        *operations("+ * /", "float4 float8"),
        *operations("< =", "numeric"),
        *operations("^", "float8"),
        *calls("div gcd lcm log", "a::numeric, b::numeric"),
        *calls("gcd lcm", "a::int, b::int"),
        *each("""a::int / b::int2; a::int2 << b::int; a::int8 >> b::int; a::int # b::int2;
            a::float4 - b::float8;
            CASE WHEN length(b) NOT IN (4, 5, 6) THEN a::numeric ^ b::numeric END;
            round(a::numeric, b::int2 % 500); trunc(a::numeric, b::int2 % 500);
            atan2d(a::float8, b::float8); width_bucket(a::numeric, b::numeric, 10, 7);
            width_bucket(a::float8, 3, b::float8, 2147483647)"""),
    ],
    # Where V takes an integer out of range, PostgreSQL wraps it round, and serve fails.
    "formats": [
        "to_char(CASE WHEN b = '99V9' THEN a::int2 ELSE a::int END, b)",
        *(f"to_char(a::{kind}, b)" for kind in ("int8", "numeric", "float4", "float8")),
    ],
    "formatted": ["to_number(a, b)"],
    "typed": each("""sm + 1; sm * sm; (i / 10) * 10; i % 7; big - i; rate::text; n + rate;
        whole + whole; whole - 1; n - 0.001; wide + big; fine + n; n * i; n * rate; n * n * n;
        big * whole; wide * rate; fine * 2; n * (1 - rate) * (1 + rate); n / i; i / 3.0; n / 100.0;
        big / 100.0; whole / 8; whole / 0.25; rate / -1000; wide / 1024; big / 1e6 / 2;
        (n / 100.0) * i + 1; coalesce(n, 0) / 10; coalesce(whole, 0.001) / 2;
        coalesce(n, 0) * coalesce(rate, 1) - coalesce(i, 0.5); -coalesce(n, 0); abs(n / 4);
        n % rate; round(n); round(n, 1); round(rate, 3); round(n, 5); round(n, -2);
        round(whole, 30); trunc(wide, 4); ceil(rate); floor(fine); round(big, 2);
        round(n / 100.0, 3); n::numeric(8,1); n::numeric(20,5); rate::numeric(3,3); n::int;
        wide::float8; n::float8; n::float4; big::float8; f::numeric(12,2); n > 0.001; big < 1.5;
        fine < n; n / 3 > rate; n / 100.0 = rate; scale(n / 100.0); sqrt(abs(n)); ln(abs(wide));
        floor(n / 300) * 300; ceil(big / -7.0); trunc(wide / n, 3); round(whole / rate, 2);
        power(rate, 3); power(abs(n), rate); exp(rate * 50)"""),
}


@pytest.mark.parametrize("table", ROW_BY_ROW)
def test_expressions_give_postgres_s_value_or_its_error(servers, table):
    for expression in ROW_BY_ROW[table]:
        servers.check_rows(expression, table)


def test_constants(servers):
    constants = """7 / 2; -7 / 2; 7 % -3; 1 / 3.0; 2 ^ 10; 2.0 ^ 10; 0.1 + 0.2; 1e3; 1.50e-3; .5;
        -0.0; 0x1F; 1_000.5; 2147483648; -2147483648; 9223372036854775808; 2.5::int;
        2.5::float8::int; 1.1::real::float8; 1.1::real::numeric; round(2.5); round(2.5::float8);
        round(1234.5678, -2); round(1.005 / 1, 2); 1.10::text; '-0'::float8; @ -5; |/ 2; ||/ 27;
        pi(); 1234.5::numeric(5); 1e40 * 1e40; 1e-37 * 0.5; 'NaN'::numeric(5,2); log(2, 8);
        power(2, 0.5); 10::numeric ^ 5000 % 7; 5 & 3 | 8; +1.5; random(3, 3); random() < 1;
        NULL::numeric / 0; NULL::int / 0;
        100.0 * NULL::int / 4"""
    servers.answered(f"SELECT {', '.join(each(constants))}")
    errors = """1 / 0; 1.0 / 0; 5 % 0; 1::float8 / 0; 32767::int2 + 1::int2; 2147483647 + 1;
        'abc'::int; 70000::int2; 1234.5::numeric(4,1); ln(0); sqrt(-1.0); 1e308::float8 * 10;
        10::numeric ^ 200000; random(2, 1); round(1.5::float8, 1); 1.5::float8 % 2"""
    for error in each(errors):
        assert isinstance(servers.check(f"SELECT {error}")[0], str), error


@pytest.mark.parametrize(
    "argument",
    each("""sm; big; n; fine; n * i; n / 100.0; (n + 0.001) / nullif(i, 0);
        CASE WHEN id % 10 = 1 THEN n ELSE 0 END;
        CASE WHEN id = 3 THEN 'NaN' WHEN id % 10 = 4 THEN 'Infinity' ELSE n END; f; f::real"""),
)
def test_aggregates(servers, argument):
    aggregates = calls("sum avg stddev stddev_pop variance var_pop", argument)
    filtered = [f"{call} FILTER (WHERE id < 12)" for call in aggregates]
    ordered = [
        f"{call} WITHIN GROUP (ORDER BY {argument} {direction})"
        for call in each(
            "percentile_cont(0.3); percentile_disc(0.5); percentile_disc(0.55); mode()"
        )
        for direction in ("", "DESC")
        if "CASE WHEN id %" not in argument
    ]
    for rest in ("", "WHERE id < 0", "GROUP BY id % 10 ORDER BY id % 10"):
        for items in filter(None, [aggregates + filtered, ordered]):
            servers.answered(f"SELECT {', '.join(items)} FROM typed {rest}")
    if argument.startswith("f") and argument != "fine":
        return
    frames = """; PARTITION BY id % 3; ORDER BY id; ORDER BY id ROWS 2 PRECEDING; RANGE CURRENT ROW;
        ORDER BY id GROUPS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING;
        ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING EXCLUDE CURRENT ROW"""
    windows = [f"{call} OVER ({frame})" for call in aggregates[:3] for frame in each(frames)]
    servers.answered(f"SELECT {', '.join(windows)} FROM typed ORDER BY id")


def test_other_aggregates_and_series(servers):
    regressions = """corr covar_pop covar_samp regr_avgx regr_avgy regr_count regr_intercept regr_r2
        regr_slope regr_sxx regr_sxy regr_syy"""
    queries = f"""SELECT {", ".join(calls(regressions, "f, n"))} FROM typed
            GROUP BY id / 5 ORDER BY id / 5;
        SELECT {", ".join(calls(regressions, "a::float8, 1"))} FROM singles GROUP BY id ORDER BY id;
        SELECT bit_and(sm), bit_or(i), bit_xor(big), avg(DISTINCT sm),
            sum(f ORDER BY id DESC) FROM typed;
        SELECT sum(DISTINCT a::numeric), avg(DISTINCT a::numeric) FROM singles WHERE id < 20;
        SELECT percentile_cont(ARRAY[0, 0.25, NULL, 1]) WITHIN GROUP (ORDER BY f),
            percentile_disc('{{0.07,0.9}}'::float8[]) WITHIN GROUP (ORDER BY i::text) FROM typed;
        SELECT mode() WITHIN GROUP (ORDER BY CASE WHEN id > 30 THEN 'NaN' ELSE a::float8 END)
            FROM singles;
        SELECT id FROM singles ORDER BY a::numeric, id;
        SELECT * FROM generate_series(5, 1, -2); SELECT * FROM generate_series(1, 2, 0.25);
        SELECT generate_series(2147483646, 2147483647), generate_series(3000000000, 3000000002)"""
    for query in each(queries):
        servers.answered(query)
    errors = """SELECT sum(1e308::float8 + id) FROM typed; SELECT generate_series(1, 2, 0);
        SELECT percentile_cont(2) WITHIN GROUP (ORDER BY f) FROM typed"""
    for query in each(errors):
        assert isinstance(servers.check(query)[0], str), query


MEASURES = each("""sum(o.total); sum(o.total / 100.0); sum(o.total / 3); sum(o.items / 2);
    sum(o.weight * 2); sum(o.weight::real); sum(l.qty * p.price); sum(l.qty * o.total);
    sum(o.total - l.qty * p.price); sum(o.total / 3 - l.qty); sum(o.weight + l.qty);
    sum(-(o.total / 3)); sum(o.weight::numeric); sum(CASE WHEN l.qty > 5 THEN o.total ELSE 0 END);
    sum(CASE WHEN l.qty > 5 THEN o.total / 3 ELSE 0 END);
    sum(CASE WHEN l.qty < 5 THEN o.total ELSE 0 END); sum(p.price); avg(p.price); avg(p.price / 3);
    stddev(p.price); round(avg(o.total), 2); avg(o.weight); variance(o.total);
    sum(p.price / 3 /* grain: l */); avg(o.total /* grain: l */); corr(o.total, o.weight);
    sum(round(o.total / 3, 1));
    max(o.total / 3); sum(DISTINCT o.total / 3)""")
JOINED = "FROM lines l JOIN orders o USING (order_id) JOIN products p USING (product_id)"


@pytest.fixture(scope="module")
def star(tmp_path_factory):
    """The first order has two lines, and the first product is on two."""
    lake = tmp_path_factory.mktemp("star")
    money = pa.decimal128(12, 2)
    tables = {
        "orders": {
            "order_id": [1, 2],
            "total": pa.array([Decimal("100.10"), Decimal(7)], money),
            "items": [4, 6],
            "weight": [1.5, 4.0],
        },
        "products": {"product_id": [1, 2], "price": pa.array([Decimal("2.50"), Decimal(9)], money)},
        "lines": {"order_id": [1, 1, 2], "product_id": [1, 2, 1], "qty": [1, 2, 8]},
    }
    for name, columns in tables.items():
        pq.write_table(pa.table(columns), lake / f"{name}.parquet")
    return lake


@pytest.mark.parametrize("policy", ["refuse", "fix"])
def test_the_guard_judges_as_it_does_in_duckdb_s_sql(lakekey_binary, star, policy):
    with serving(lakekey_binary, star, "--on-fanout", policy) as server, server.connect() as db:
        for measure in MEASURES:
            query = f"SELECT {measure} {JOINED}"
            command = [
                lakekey_binary,
                "sql",
                query,
                "--lake",
                star,
                "--on-fanout",
                policy,
                "--strict",
            ]
            plain = subprocess.run(command, capture_output=True, text=True, check=False)
            state, found = answer(db, query)
            if plain.returncode == 1:
                assert state == "21000", (measure, found)
                assert "pg_" not in found
            else:
                assert isinstance(state, list), (measure, found)
                expected = float(plain.stdout.splitlines()[-1])
                assert float(found[0][0]) == pytest.approx(expected, abs=0.005), measure


def test_a_refusal_is_in_the_user_s_words_and_a_repair_is_exact(lakekey_binary, star):
    with serving(lakekey_binary, star) as server, server.connect() as db:
        assert (
            "avg((o.total / 100.0)) is " in answer(db, f"SELECT avg(o.total / 100.0) {JOINED}")[1]
        )
        message = answer(db, f"SELECT sum(o.total / 3) {JOINED}")[1]
        assert "a total of 35.7000000000000000 becomes 69.0666666666666667" in message
        assert "avg(o.total) OVER () is " in answer(db, f"SELECT avg(o.total) OVER () {JOINED}")[1]
    with serving(lakekey_binary, star, "--on-fanout", "fix") as server, server.connect() as db:
        repaired = answer(db, f"SELECT sum(l.qty - o.total / 3), avg(o.total) {JOINED}")[1]
        # The terms of this sum have fewer places than it has, or are floats.
        whole = "sum((o.total - l.qty)::numeric(20,4))"
        items = f"{whole} * 2, {whole} / 100.0, sum((o.total - l.qty) / 100.0) * 2"
        scaled = db.execute(f"SELECT {items} {JOINED}").fetchone()
    assert scaled == (Decimal("192.2"), Decimal("0.961"), Decimal("1.922"))
    assert repaired == [(b"-24.7000000000000000", b"53.5500000000000000")]
