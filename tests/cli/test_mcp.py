"""`mcp` as an assistant meets it, through the official client."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from assistant import connect
from deltalake import write_deltalake
from jsonschema import Draft202012Validator

pytestmark = pytest.mark.xdist_group("mcp")

DOUBLED = "SELECT sum(amount) FROM sales JOIN countries USING (country_id)"
PRIVATE = "s3cret"
FILES = {
    "sales.csv": "sale_id,country_id,person_id,amount\n1,1,1,6000\n2,1,2,4000\n",
    "countries.csv": "country_id,country\n1,Chile\n1,Chile\n2,Peru\n",
    "refunds.csv": "sale_id,refund\n1,5\n1,7\n3,9\n",
    "hr/pay roll.csv": f"person_id,note\n1,{PRIVATE}\n",
    "../people.csv": f"person_id,name,pin\n1,Ada,{PRIVATE}1\n2,Bo,{PRIVATE}2\n",
    "../visits.csv": "visit_id,guest\n1,1\n2,1\n",
    "../moves.csv": "person_id,city,seq\n1,Lima,1\n1,Cusco,2\n2,Arica,1\n",
}
COMMANDS = [
    "cat people.csv -o lake/people",
    "key add lake/people --key person_id --latest pin",
    "cat visits.csv -o lake/visits",
    "key add lake/visits --references guest=lake/people(person_id)",
    "cdc lake/homes moves.csv --key person_id --sequence-by seq --scd 2",
]


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture(scope="module")
def lake(lakekey_binary, tmp_path_factory):
    """No test may change it, or leave a proof in it."""
    lake = tmp_path_factory.mktemp("mcp") / "lake"
    (lake / "hr").mkdir(parents=True)
    for name, text in FILES.items():
        (lake / name).write_text(text)
    for command in COMMANDS:
        subprocess.run([lakekey_binary, *command.split(), "-q"], cwd=lake.parent, check=True)
    for cache in list(lake.glob("*/_lakekey")):
        shutil.rmtree(cache)
    rooms = pa.table({"room_id": [1, 1, None], "pin": [PRIVATE] * 3})
    write_deltalake(lake / "rooms", rooms, partition_by="pin")
    pq.write_to_dataset(rooms, lake / "desks", partition_cols=["pin"])
    (lake / "linked.csv").symlink_to(lake.parent / "people.csv")
    before = contents(lake.parent)
    yield lake
    assert contents(lake.parent) == before


@pytest.fixture(scope="module")
def ask(lakekey_binary, lake):
    with connect(lakekey_binary, "mcp", "--lake", lake) as assistant:
        yield assistant


@pytest.fixture(scope="module")
def narrow(lakekey_binary, lake):
    only = "sales,people(person_id,name),visits(visit_id),rooms(room_id),desks(room_id)"
    with connect(lakekey_binary, "mcp", "--lake", lake, "--only", only) as assistant:
        yield assistant


@pytest.mark.parametrize(("mode", "revision"), [("legacy", "2025-11-25"), ("auto", "2026-07-28")])
def test_the_documented_set_up_works_in_both_eras(lakekey_binary, lake, tmp_path, mode, revision):
    page = (Path(__file__).parents[2] / "docs/mcp.md").read_text()
    entry = json.loads(re.search(r"```json\n(.*?)```", page, re.DOTALL)[1])["mcpServers"]["lake"]
    paths = {"lakekey": lakekey_binary, "lake": lake, "calls.jsonl": tmp_path / "log"}
    words = [paths.get(w.removeprefix("/path/to/"), w) for w in [entry["command"], *entry["args"]]]
    with connect(*words, mode=mode) as assistant:
        assert assistant.client.protocol_version == revision
        assert assistant.client.server_info.name == "lakekey"
        assert "list_tables" in assistant.client.instructions
        tools = assistant.tools()
        assert assistant.rows("SELECT max(country) FROM countries") == [["Peru"]]
        assistant.error("query", sql=DOUBLED)
    assert [tool.name for tool in tools] == re.findall(r"^\| `(\w+)` \| `", page, re.MULTILINE)
    for tool in tools:
        Draft202012Validator.check_schema(tool.input_schema)
        assert tool.annotations.read_only_hint
    log = (tmp_path / "log").read_text()
    lines = [json.loads(line) for line in log.splitlines()]
    assert [(line["outcome"], line.get("rows")) for line in lines] == [
        ("ok", 1),
        ("violation", None),
    ]
    assert lines[1]["arguments"] == {"sql": DOUBLED}
    assert "Peru" not in log


def test_every_listed_table_can_be_described_and_queried(ask):
    tables = {table["name"]: table for table in ask("list_tables")["tables"]}
    assert (
        " ".join(tables) == 'countries desks homes hr."pay roll" people refunds rooms sales visits'
    )
    assert tables["people"] == {"name": "people", "format": "delta", "key": ["person_id"]}
    for name in tables:
        assert ask.rows(f"SELECT count(* /* grain: t */) FROM {name} t") == [
            [ask("describe_table", table=name)["rows"]]
        ]
    assert [table["name"] for table in ask("list_tables", containing="SAL")["tables"]] == ["sales"]


def test_joins_that_are_called_safe_are_the_ones_that_run(ask):
    sales = ask("describe_table", table="sales")
    assert sales["columns"][3] == {"name": "amount", "type": "BIGINT", "examples": [6000, 4000]}
    assert {join["table"]: join["cardinality"] for join in sales["joins"]} == {
        "countries": "many-to-many",
        "homes": "one-to-one",
        'hr."pay roll"': "one-to-one",
        "people": "one-to-one",
        "refunds": "one-to-many",
    }
    assert sales["joins_complete"]
    for join in sales["joins"]:
        sql = f"SELECT sum(amount) FROM sales LEFT JOIN {join['table']} ON {join['on']}"
        if join["safe"]:
            assert ask.rows(sql) == [[10000]]
        else:
            assert ask.error("query", sql=sql).startswith("Refused")


def test_declarations_are_described(ask):
    people = ask("describe_table", table="people")
    assert (people["key"]["columns"], people["key"]["holds"]) == (["person_id"], True)
    [join] = ask("describe_table", table="visits")["joins"]
    assert (join["on"], join["basis"]) == ("visits.guest = people.person_id", "declared")
    assert "__END_AT IS NULL" in ask("describe_table", table="homes")["history"]


def test_each_repair_that_a_refusal_names_works(ask):
    refusal = ask.error("query", sql=DOUBLED)
    assert all(words in refusal for words in ("countries", "country_id", "EXISTS", '"fix": true'))
    fixed = ask("query", sql=DOUBLED, fix=True)
    assert fixed["rows"] == [[10000]]
    assert "countries" in fixed["warnings"][0]
    for repaired in (
        "SELECT sum(amount) FROM sales s"
        " WHERE EXISTS (FROM countries c WHERE c.country_id = s.country_id)",
        "WITH r AS (SELECT sale_id, sum(refund) FROM refunds GROUP BY 1)"
        " SELECT sum(amount) FROM sales LEFT JOIN r USING (sale_id)",
    ):
        assert ask.rows(repaired) == [[10000]]
    fan_trap = "SELECT sum(amount) FROM sales JOIN refunds USING (sale_id)"
    stated = re.search(r"write (sum.*)", ask.error("query", sql=fan_trap))[1]
    inflated = ask.rows(fan_trap.replace("sum(amount)", stated))
    assert ask("query", sql=fan_trap, fix=True)["rows"] < inflated
    assert "refunds" in ask("query", sql=fan_trap, fix=True, explain=True)["fixed_sql"]
    beyond_fixing = "SELECT sum(amount) FROM (FROM sales UNION ALL FROM sales)"
    assert '"fix": true' not in ask.error("query", sql=beyond_fixing, fix=True)
    [join] = ask("query", sql=DOUBLED, explain=True)["joins"]
    assert join["cardinality"] == "many-to-many"


def test_it_is_strict_unless_told_otherwise(ask, lakekey_binary, lake):
    sql = "SELECT amount, country FROM sales JOIN countries USING (country_id)"
    assert ask.error("query", sql=sql).startswith("Refused")
    with connect(lakekey_binary, "mcp", "--lake", lake, "--no-strict") as lenient:
        answer = lenient("query", sql=sql)
    assert answer["row_count"] == 4
    assert answer["warnings"]


def test_databricks_dialect(lakekey_binary, lake):
    with connect(lakekey_binary, "mcp", "--lake", lake, "--dialect", "databricks") as assistant:
        [table] = assistant("list_tables", containing="pay")["tables"]
        assert assistant.rows(f'SELECT nvl(NULL, "x") FROM {table["name"]}') == [["x"]]
        assert assistant("describe_table", table=table["name"])["rows"] == 1


def test_values_keep_their_digits(ask):
    sql = (
        "SELECT 1.10::DECIMAL(5,2), 9007199254740993, 'nan'::DOUBLE, [1, NULL], {'a': 'é\n'}, NULL"
    )
    assert ask.rows(sql) == [["1.10", 2**53 + 1, "NaN", [1, None], {"a": "é\n"}, None]]
    assert int(ask.rows(f"SELECT {10**30 + 1}::HUGEINT")[0][0]) == 10**30 + 1


def test_check_and_profile(ask):
    assert all(ask("check", table=name)["holds"] for name in ("people", "visits", "homes"))
    assert ask("check", table="countries", key=["country_id"])["duplicate_keys"] == 1
    assert ask("check", table="countries", key=["country_id"], where="country = 'Peru'")["holds"]
    orphans = ask("check", table="refunds", references=["sale_id=sales"])["references"][0]
    assert (orphans["parent"], orphans["orphan_rows"]) == ("sales", 1)
    profile = ask("profile", table="countries", stats=["count", "max"])
    assert (profile["identical_rows"], profile["columns"][1]["max"]) == (1, "Peru")
    assert profile["candidate_keys"][0]["columns"] == ["country_id"]
    assert ask("profile", table="people")["key"]["holds"]
    assert not ask("profile", table="people", find_keys=False)["candidate_keys"]


@pytest.mark.parametrize(
    ("tool", "arguments", "words"),
    [
        ("query", {}, "sql is missing"),
        ("query", {"sql": 1}, "must be a string"),
        ("query", {"query": "SELECT 1"}, "takes sql"),
        ("query", {"sql": "SELECT 1; SELECT 2"}, "more than one query"),
        ("query", {"sql": "SELECT amuont FROM sales"}, "amount"),
        ("query", {"sql": "FROM sale"}, "did you mean sales"),
        ("describe_table", {"table": "sale"}, "did you mean sales"),
        ("describe_table", {"table": ""}, "no table"),
        ("check", {"table": "sales"}, "declares no key"),
        ("check", {"table": "sales", "key": "sale_id"}, "an array"),
        ("profile", {"table": "sales", "stats": ["maen"]}, "did you mean mean"),
    ],
)
def test_slips_are_explained_to_the_model(ask, tool, arguments, words):
    assert words in ask.error(tool, **arguments)


@pytest.mark.parametrize(
    "sql",
    [
        "DELETE FROM people",
        "CREATE TABLE t AS SELECT 1",
        "COPY sales TO '{lake}/copy.csv'",
        "ATTACH '{lake}/new.db'",
        "SET enable_external_access = true",
        "FROM '{outside}'",
        "FROM '../people.csv'",
        "FROM read_csv('{outside}')",
        "FROM read_text('{outside}')",
        "FROM glob('{lake}/../*')",
        "FROM query('FROM ''{outside}''')",
        "FROM linked",
        "FROM duckdb_settings()",
        "SELECT current_setting('temp_directory')",
    ],
)
def test_queries_only_read_and_only_the_lake(ask, lake, sql):
    sql = sql.format(lake=lake, outside=lake.parent / "people.csv")
    assert PRIVATE not in ask.error("query", sql=sql)


def test_other_tools_stay_in_the_lake_too(ask, lake):
    outside = lake.parent / "people.csv"
    for name in (str(outside), f'"{outside}"', '"..".people', "linked"):
        assert "no table" in ask.error("profile", table=name)
        assert "no table" in ask.error("check", table="sales", references=[f"person_id={name}"])
    condition = f"EXISTS (FROM read_csv('{outside}'))"
    assert PRIVATE not in ask.error("profile", table="sales", where=condition)


def test_a_table_whose_files_lie_outside_is_refused(lakekey, lake):
    (lakekey.folder / "t").mkdir()
    (lakekey.folder / "t/part-0.csv").symlink_to(lake.parent / "people.csv")
    with connect(lakekey.binary, "mcp", "--lake", lakekey.folder) as assistant:
        assert "outside the lake" in assistant.error("query", sql="FROM t")
        assert "outside the lake" in assistant.error("profile", table="t")


def test_what_is_not_listed_is_in_no_answer(narrow):
    tables = narrow("list_tables")
    names = [table["name"] for table in tables["tables"]]
    assert names == ["desks", "people", "rooms", "sales", "visits"]
    answers = [tables, narrow("check", table="people")]
    for name in names:
        answers += [narrow(tool, table=name) for tool in ("describe_table", "profile")]
        answers += [narrow("query", sql=f"SELECT *, t FROM {name} t")]
    for name in ("rooms", "desks"):
        answers += [narrow("check", table=name, key=[key]) for key in ("room_id", "_file")]
    assert not re.search(rf"{PRIVATE}|\bpin|guest|countries", json.dumps(answers))
    assert narrow.rows("FROM people ORDER BY 1") == [[1, "Ada"], [2, "Bo"]]


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("query", {"sql": "FROM countries"}),
        ("query", {"sql": "SELECT pin FROM people"}),
        ("query", {"sql": "SELECT name FROM people WHERE pin > ''"}),
        ("query", {"sql": "SELECT pin FROM people AT (VERSION => 0)"}),
        ("query", {"sql": "SELECT pin FROM rooms"}),
        ("query", {"sql": f'FROM desks."pin={PRIVATE}"'}),
        ("describe_table", {"table": "countries"}),
        ("check", {"table": "people", "key": ["pin"]}),
        ("check", {"table": "people", "key": ["upper(pin)"]}),
        ("check", {"table": "people", "where": "pin > ''"}),
        ("check", {"table": "people", "references": ["name=people(pin)"]}),
        ("check", {"table": "sales", "references": ["country_id=countries"]}),
        ("check", {"table": "visits"}),
        ("profile", {"table": "people", "columns": ["pin"]}),
        ("profile", {"table": "rooms", "key": ["pin"]}),
    ],
)
def test_what_is_not_listed_cannot_be_asked_for(narrow, tool, arguments):
    assert narrow.error(tool, **arguments).startswith("Error")


def test_rows_and_bytes_are_bounded(ask):
    answer = ask("query", sql="FROM range(1000000000000)")
    assert (answer["rows"], answer["truncated"]) == ([[i] for i in range(200)], True)
    assert "LIMIT" in answer["warnings"][0]
    assert not ask("query", sql="FROM range(200)")["truncated"]
    wide = ask("query", sql="SELECT repeat('x', 10000) FROM range(50)")
    assert (wide["row_count"], wide["truncated"]) == (6, True)
    assert "left(column" in ask.error("query", sql="SELECT repeat('x', 100000)")
    assert len(ask.error("query", sql="SELECT error(repeat('x', 1000000))")) < 64_000


@pytest.mark.parametrize(
    ("limit", "sql", "words"),
    [
        ("--timeout=3s", "SELECT sleep_ms(100000)", "time limit of 3 s"),
        (
            "--memory-limit=200MB",
            "SELECT length(repeat('x', 2000000000 + i)) FROM range(1) t(i)",
            "memory",
        ),
    ],
)
def test_a_call_past_a_limit_ends_alone(lakekey_binary, lake, tmp_path, limit, sql, words):
    with connect(lakekey_binary, "mcp", "--lake", lake, limit, "--temp-dir", tmp_path) as assistant:
        assert words in assistant.error("query", sql=sql)
        assert not list(tmp_path.iterdir())
        assert assistant.rows("SELECT 1") == [[1]]


def test_each_call_sees_the_latest_version(lakekey):
    with connect(lakekey.binary, "mcp", "--lake", lakekey.folder) as assistant:
        assert assistant("list_tables") == {"tables": [], "warnings": []}
        for rows in (1, 2):
            write_deltalake(lakekey.folder / "t", pa.table({"id": [1]}), mode="append")
            assert assistant.rows("SELECT count(* /* grain: t */) FROM t") == [[rows]]
