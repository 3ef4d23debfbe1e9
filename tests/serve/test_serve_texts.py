"""Text, patterns, arrays and JSON give what PostgreSQL gives."""

import datetime as dt
import os
import re
import subprocess
from decimal import Decimal
from pathlib import Path
from random import Random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pg_comparison import ask
from pg_listed import difference, listed_statements

from tools.serving import serving

PATTERNS = int(os.environ.get("LAKEKEY_TEST_PATTERNS", "600"))
ATOMS = r"a a a b b c A é . . [ab] [^a] [a-c] \w \W \s \d \n \1 \2"
CONSTRAINTS = r"^ $ \m \M \y \Y \A \Z"
QUANTIFIERS = "* * + + ? *? +? ?? {2} {0} {1} {1,1} {1,1}? {0,2} {1,2}? {2,}"
BRACKETS = ["("] * 9 + ["(?:"] * 3 + ["(?=", "(?!", "(?<=", "(?<!"]
#: Pieces whose meaning depends on their neighbours.
SYNTAX = [
    *"[[]]^-\\(){},|*?:.=# a1b2",
    "[:alpha:]",
    "[.a.]",
    "[=a=]",
    "(?",
    "\\d",
    "\\x",
    "\\0",
    "\\c",
]

DOCUMENTS = [
    '{"a": [1, 2.5, [3], {"b": "abc"}, null], "b": {"a": -1.50, "b": true}}',
    '[{"a": 1, "b": [0, 2]}, {"a": "ab"}, [[{"a": 2}]], []]',
    "[2, 1]",
    "1",
    '"ab"',
]
#: X stands for an operand, and T for a test.
PATH_STEPS = (
    ".a ; .a ; .b ; .* ; [*] ; [*] ; .** ; [0] ; [last] ; [1 to 5, 0] ; .size() ; .type() ; "
    ".abs() ; .floor() ; [X] ; ? (T) ; ? (T) ; ? (T)"
)
PATH_TESTS = (
    'X == X ; X != X ; X < X ; X >= X ; X > X ; exists (X) ; X starts with "a" ; '
    'X like_regex "B$" flag "i" ; (T && T) ; (T || T) ; !(T) ; (T) is unknown'
)


def test_awkward_expressions_give_the_same_value_type_or_sqlstate(both):
    statements = listed_statements(Path(__file__).with_name("texts.txt"))
    differences = "".join(difference(both, sql) for sql in statements)
    assert not differences, differences


def random_pattern(random, depth=2):
    def count():
        return random.choice(QUANTIFIERS.split()) if random.random() < 0.6 else ""

    def item():
        if random.random() < 0.08:
            return random.choice(CONSTRAINTS.split())
        if depth == 0 or random.random() < 0.55:
            return random.choice(ATOMS.split()) + count()
        bracket = random.choice(BRACKETS)
        quantifier = count() if bracket in ("(", "(?:") else ""
        return f"{bracket}{random_pattern(random, depth - 1)}){quantifier}"

    def branch():
        return "".join(item() for _ in range(random.choice([0, 1, 1, 2, 2, 2, 3, 3])))

    return "|".join(branch() for _ in range(random.choice([1, 1, 1, 2])))


def never_empty(pattern):
    """If it has a back reference, since it would otherwise be refused."""
    return f"(?:{pattern})." if re.search(r"\\\d", pattern) else pattern


def array_of(texts):
    return "{" + ",".join('"' + re.sub(r'["\\]', r"\\\g<0>", text) + '"' for text in texts) + "}"


def test_random_patterns_match_and_capture_the_same(both):
    random = Random(1)
    differences = ""
    for _ in range(PATTERNS // 200):
        options = random.choices(["", "(?i)", "(?n)"], [8, 1, 1], k=200)
        patterns = [option + never_empty(random_pattern(random)) for option in options]
        valid = [p for p in patterns if not ask(both.judge, "SELECT '' ~ $1", [p]).error]
        assert len(valid) > 100
        texts = ["".join(random.choices("aaaabbbcAé \n1", k=size)) for size in range(10)]
        differences += difference(
            both,
            """SELECT p, s, regexp_match(s, p), regexp_replace(s, p, '<\\&>', 'g')
               FROM unnest($1::text[]) p, unnest($2::text[]) s""",
            [array_of(valid), array_of(texts)],
        )
        # A constant pattern goes to DuckDB, if that has all of its parts.
        tests = ", ".join(f"CASE WHEN s ~ '{p}' THEN '{p}' END" for p in valid)
        sql = f"SELECT s, unnest(ARRAY[{tests}]) FROM unnest($1::text[]) s"
        differences += difference(both, sql, [array_of(texts)]).replace(tests, "…")
    assert not differences, differences


def test_random_syntax_is_read_or_rejected_alike(both):
    random = Random(2)
    sql = "SELECT regexp_replace('a1-b]^[2 {a},\\aab:=.#', $1, '<\\&>', 'g')"
    differences = ""
    for _ in range(PATTERNS // 2):
        pattern = random.choice(["", "", "[", "(?x)"]) + "".join(random.choices(SYNTAX, k=5))
        theirs, ours = (ask(db, sql, [pattern]) for db in (both.judge, both.ours))
        if (theirs.state, theirs.rows) != (ours.state, ours.rows) and ours.state != "0A000":
            differences += f"{pattern}: {theirs} {theirs.rows}, but {ours} {ours.rows}\n"
    assert not differences, differences


def random_path(random, depth=2, start="$"):
    def operand(at):
        if depth > 0 and random.random() < 0.6:
            return random_path(random, depth - 1, random.choice([at, at, at, "$", "$v"]))
        return random.choice(["1", "2.50", "0", '"ab"', "null", "true", at, at])

    def test(at):
        form = random.choice(PATH_TESTS.split(" ; "))
        return re.sub("[XT]", lambda hole: (operand if hole[0] == "X" else test)(at), form)

    def step():
        form = random.choice(PATH_STEPS.split(" ; ")[: None if depth else -4])
        return re.sub("[XT]", lambda hole: operand(start) if hole[0] == "X" else test("@"), form)

    heads = [lambda: start] * 10 + [
        lambda: f"({operand(start)} {random.choice('+-*/%')} {operand(start)})",
        lambda: f"(-{operand(start)})",
        lambda: f"({test(start)}).type()",
    ]
    return random.choice(heads)() + "".join(step() for _ in range(random.choice([0, 1, 1, 2, 2])))


def test_random_json_paths_find_the_same_items(both):
    random = Random(3)
    paths = [random.choice(["", "strict "]) + random_path(random) for _ in range(PATTERNS)]
    arguments = """j, p, '{"v": [1, "ab"]}'"""
    differences = difference(
        both,
        f"""SELECT j, text, jsonb_path_query_array({arguments}, true),
                   jsonb_path_exists({arguments}, true)
            FROM unnest($1::jsonb[]) j,
                 (SELECT text, text::jsonpath p FROM unnest($2::text[]) text) q""",
        [array_of(DOCUMENTS), array_of(paths)],
    )
    for path in paths[: PATTERNS // 6]:
        sql = f"""SELECT jsonb_path_query_array({arguments})
                  FROM (SELECT $1::jsonb, '{path}'::jsonpath) q (j, p)"""
        differences += difference(both, sql, [random.choice(DOCUMENTS)])
    assert not differences, differences


@pytest.mark.parametrize(
    ("expression", "named"),
    [
        ("'{{1},{2}}'::int[]", "more than one dimension"),
        ("array_agg(ARRAY[1])", "more than one dimension"),
        ("'[0:1]={1,2}'::int[]", "does not start at 1"),
        ("'3 4'::int2vector::int2[] = '{3,4}'", "starts at 0"),
        ("'3 4'::int2vector || 1", "starts at 0"),
        ("'a' ~ '(?e)a'", "option b or e"),
        ("' ' ~ '[[.space.]]'", "collating element"),
        ("'a' ~ '(a*)\\1'", "back reference"),
        ("convert_to('é', 'LATIN1')", "LATIN1"),
        ("get_bit('101', 0)", "get_bit"),
        ("normalize('a')", "normalize"),
        ("'$.a'::jsonpath", "text of a jsonpath"),
        ("jsonb_path_query('{}', '$.keyvalue()')", "keyvalue"),
        ("jsonb_populate_record(ROW(1), '{}')", "jsonb_populate_record"),
    ],
)
def test_what_is_not_translated_is_refused_by_name(both, expression, named):
    assert not ask(both.judge, f"SELECT {expression}").error
    answer = ask(both.ours, f"SELECT {expression}")
    assert answer.state == "0A000"
    assert re.search(named, answer.error)


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("repeat('[', 100000)::jsonb", "nested over 1,000 deep"),
        ("'a' ~ repeat('(', 10000)", "nested over 100 deep"),
        ("'a' ~ '((a{255}){255}){255}'", "too complex"),
    ],
)
def test_input_past_a_limit_is_an_error(both, expression, message):
    assert message in ask(both.ours, f"SELECT {expression}").error


def test_nested_columns_are_the_jsonb_that_sync_would_store(lakekey_binary, both, tmp_path):
    moment = dt.datetime(2024, 3, 5, 14, 7, 0, 500000)
    point = {
        "text": 'a"é',
        "cents": Decimal("0.50"),
        "wide": Decimal("12345678901234567890.10"),
        "ratios": [1.0, float("nan"), 1e-7, None],
        "day": moment.date(),
        "clock": moment.time(),
        "local": moment,
        "instant": moment.replace(tzinfo=dt.UTC),
        "bytes": b"\xff\0",
        "inner": {"ok": True, "grid": [[1], [], None]},
    }
    counts = pa.map_(pa.int32(), pa.list_(pa.string()))
    table = pa.table(
        {
            "point": [point, None, dict.fromkeys(point)],
            "points": [[point, None], [], None],
            "counts": pa.array([[(10, ["x"]), (9, None)], [], None], counts),
        }
    )
    pq.write_table(table, tmp_path / "nested.parquet")
    command = [lakekey_binary, "cat", tmp_path / "nested.parquet", "--format", "jsonl"]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    columns = ", ".join(f"nullif(j -> '{name}', 'null') AS {name}" for name in table.column_names)
    query = "SELECT *, point ->> 'text', counts ? '9', point #> '{inner,grid,0}' FROM "
    source = f"(SELECT {columns} FROM (VALUES ($1::jsonb), ($2), ($3)) v (j)) nested"
    theirs = ask(both.judge, query + source, lines)
    with serving(lakekey_binary, tmp_path) as server, server.connect() as db:
        ours = ask(db, query + "nested")
    assert (ours.error, ours.columns, ours.rows) == ("", theirs.columns, theirs.rows)
    assert len(theirs.rows) == 3


@pytest.mark.parametrize(
    ("aggregate", "spelled"),
    [
        ("string_agg(upper(s.amount::text), ',')", "string_agg(upper("),
        ("json_agg(s.amount)", "array_agg(s.amount) is inflated"),
        ("sum((to_json(ARRAY[s.amount]) ->> 0)::numeric)", "->> 0"),
        ("sum(CASE WHEN s.amount::text ~ '(.)\\1' THEN s.amount END)", "regexp_like("),
    ],
)
def test_the_guard_sees_through_the_runtime_s_functions(db, aggregate, spelled):
    answer = ask(db, f"SELECT {aggregate} FROM sales s JOIN shop.lines USING (sale_id)")
    assert answer.state == "21000"
    assert spelled in answer.error
    assert "pg_" not in answer.error


def test_constant_patterns_and_equality_stay_duckdb_s_own(both):
    tests = "s = 'a' AND s::varchar IN ('a', 'b') AND s LIKE '%' || 'a_' AND s ~* '^a' AND s < u"
    plan = str(both.ours.execute(f"EXPLAIN VERBOSE SELECT id FROM t WHERE {tests}").fetchall())
    assert "LIKE" in plan
    assert "pg_" not in plan
