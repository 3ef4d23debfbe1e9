"""get, and the KEYS that it shares with delete and forget."""

import json
import random
import shutil

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from delta_tables import append, load

everywhere = pytest.mark.also_on("s3", "iceberg")


def get(lakekey, *flags, keys=(), status=0):
    """The rows and the report."""
    result = lakekey("get", "t", "--json", "--format", "jsonl", *flags, "--", *keys, status=status)
    rows = [tuple(json.loads(line).values()) for line in result.stdout.splitlines()]
    return rows, json.loads(result.stderr.splitlines()[-1])


def refusal(lakekey, *args):
    error = lakekey.json("get", "t", *args, status=2)["error"]
    return f"{error['message']}\n{error['hint']}"


def keyed(lakekey, csv, key="k", *flags):
    table = load(lakekey, csv, *flags)
    lakekey("key", "add", "t", "--key", key)
    return table


@everywhere
def test_every_version_gives_the_rows_of_a_model(lakekey):
    rng = random.Random(5)
    model, versions = {}, {}
    for step in range(3):
        batch = {rng.randrange(-60, 60): rng.randrange(-2, 9) for _ in range(50)}
        lines = "".join(f"{k},{v}\n" for k, v in batch.items())
        (lakekey.folder / "batch.csv").write_text("k,v\n" + lines)
        report = lakekey.json("merge", "t", "batch.csv", "--key", "k", "--delete-when", "v < 0")
        model = {k: v for k, v in (model | batch).items() if v >= 0}
        versions[report["version"]] = model
        if step == 1:
            lakekey("key", "add", "t", "--key", "k")
    for version, model in versions.items():
        keys = rng.choices(range(-60, 60), k=40)
        rows, report = get(lakekey, "--key", "k", "--version", version, keys=keys, status=1)
        assert rows == [(k, model[k]) for k in dict.fromkeys(keys) if k in model]
        assert (report["found"], report["missing"]) == (len(rows), len(set(keys) - set(model)))


@pytest.mark.parametrize("index", ["fresh", "stale", "gone", "damaged"])
def test_the_state_of_the_index_does_not_matter(lakekey, index):
    table = keyed(lakekey, "k,v\n1,a\n2,b\n")
    append(table, k=[3, 1], v=["c", "again"])
    if index == "fresh":
        lakekey("merge", "t", "in.csv", status=1)
        lakekey("check", "t", status=1)
    elif index == "gone":
        shutil.rmtree(table / "_lakekey")
    elif index == "damaged":
        for run in table.glob("_lakekey/*/*.run"):
            run.write_bytes(b"\xff" * 20 + run.read_bytes()[20:])
    before = set(table.rglob("*"))
    rows, report = get(lakekey, keys=[3, 1, 4], status=1)
    assert rows == [(3, "c"), (1, "a"), (1, "again")]
    assert (report["found"], report["missing"], report["rows"]) == (2, 1, 3)
    assert report["missing_keys"] == [{"k": 4}]
    assert "is not unique" in report["warnings"][0]
    assert set(table.rglob("*")) <= before


def test_one_key_reads_little_and_many_keys_match_duckdb(lakekey):
    rows = "SELECT (hash(i) >> 2)::BIGINT AS k, md5(i::TEXT) AS v FROM range(300000) t(i)"
    duckdb.sql(rows).write_parquet(str(lakekey.folder / "in.parquet"))
    lakekey("cat", "in.parquet", "-o", "t")
    lakekey("key", "add", "t", "--key", "k")
    wanted = duckdb.sql(f"{rows} WHERE i % 20 = 7").fetchall()
    found, report = get(lakekey, keys=[wanted[9000][0]])
    assert found == [wanted[9000]] and 0 < report["bytes_read"] < 400_000
    pq.write_table(pa.table({"K": [k for k, _ in wanted]}), lakekey.folder / "keys.parquet")
    assert get(lakekey, "--keys", "keys.parquet")[0] == wanted


def test_text_keys_are_taken_as_they_are(lakekey):
    keys = ["007", "7", "", " a", "[x,y]", "[[aa]]", "++", 'a,"b"', "-x", "--json", "get", "é\n"]
    pq.write_table(pa.table({"k": keys}), lakekey.folder / "in.parquet")
    lakekey("cat", "in.parquet", "-o", "t")
    assert get(lakekey, "--key", "k", keys=keys)[0] == [(k,) for k in keys]
    assert get(lakekey, "--key", "k", *keys[:8], keys=keys[8:])[0] == [(k,) for k in keys]


@everywhere
def test_a_composite_key_is_one_csv_record(lakekey):
    keyed(lakekey, 'b,a,v\n"x,""y""",-1,1\n"",2,2\nz,2,3\n', "a,b")
    rows, _ = get(lakekey, "--columns", "v", '-1,"x,""y"""', '2,""', "2,z")
    assert rows == [(1,), (2,), (3,)]
    assert get(lakekey, "--key", "b,a", "--columns", "v,a", keys=["z,2"])[0] == [(3, 2)]
    assert "has 1 part, but the key (a, b) has 2" in refusal(lakekey, "--key", "a,b", "2")
    assert "not one CSV record" in refusal(lakekey, "--key", "a,b", '2,"z')


def test_a_key_of_any_type_is_spelled_as_cat_prints_it(lakekey):
    columns = {
        "d": "DATE '2024-02-29'",
        "ts": "TIMESTAMP '2024-03-01 10:00:00.25'",
        "tz": "TIMESTAMPTZ '2024-03-01 10:00:00+02'",
        "money": "-1.50::DECIMAL(9, 2)",
        "f": "0.1::FLOAT",
        "nan": "'NaN'::DOUBLE",
        "b": "true",
        "bytes": r"'\x00\xff'::BLOB",
        "s": "{'x': 1, 'y': 'a,b'}",
    }
    select = ", ".join(f"{sql} AS {name}" for name, sql in columns.items())
    duckdb.sql(f"SELECT {select}").write_parquet(str(lakekey.folder / "in.parquet"))
    lakekey("cat", "in.parquet", "-o", "t")
    printed = lakekey("cat", "t").stdout
    header, record = printed.splitlines()
    assert lakekey("get", "t", "--key", header, record).stdout == printed
    piped = lakekey(*f"get t --key {header} --keys - --input-format csv".split(), input=printed)
    assert piped.stdout == printed


@pytest.mark.parametrize("value", ["abc", "007", "1.5", "", "99999999999999999999"])
def test_a_value_that_is_none_of_the_type_is_refused(lakekey, value):
    keyed(lakekey, "k\n7\n")
    assert "a key cannot be a value of k" in refusal(lakekey, "7", value)


def test_null_matches_only_when_asked(lakekey):
    load(lakekey, "a,b\n1,\n1,x\n")
    assert get(lakekey, "--key", "a,b", keys=["1,"], status=1)[0] == []
    assert get(lakekey, "--key", "a,b", "--null-keys", "group", keys=["1,"])[0] == [(1, None)]
    lakekey("get", "t", "--key", "a,b", "--null-keys", "reject", "1,", status=1)


def test_a_source_of_keys(lakekey):
    keyed(lakekey, "k,v\n007,1\n7,2\n")
    for name, text in {"named": "x,k\n1,007\n", "bare": "007\n", "empty": ""}.items():
        (lakekey.folder / f"{name}.csv").write_text(text)
    assert get(lakekey, "--keys", "named.csv")[0] == [("007", 1)]
    assert get(lakekey, "--keys", "bare.csv", "--no-header")[0] == [("007", 1)]
    shutil.rmtree(lakekey.folder / "t/_lakekey")
    assert get(lakekey, "--keys", "bare.csv", "--no-header")[0] == [("007", 1)]
    assert get(lakekey, "--keys", "empty.csv")[1]["found"] == 0
    assert "--no-header" in refusal(lakekey, "--keys", "bare.csv")
    assert "both values and --keys" in refusal(lakekey, "7", "--keys", "named.csv")
    assert "no keys are given" in refusal(lakekey)


def test_other_columns_and_expressions(lakekey):
    load(lakekey, "k,email\n1,Ada@x\n2,ada@X\n3,bo@x\n")
    assert "declares no key" in refusal(lakekey, "1")
    rows, report = get(lakekey, "--key", "lower(email)", "--columns", "k", keys=["ada@x"])
    assert rows == [(1,), (2,)] and report["warnings"] == []
    (lakekey.folder / "keys.csv").write_text("email\nBO@X\n")
    assert get(lakekey, "--key", "lower(email)", "--keys", "keys.csv")[0] == [(3, "bo@x")]
    assert 'did you mean "email"?' in refusal(lakekey, "--key", "emial", "x")


def test_further_keys_bring_their_filters_and_indexes(lakekey):
    keyed(lakekey, "k,email,code,gone\n1,Ada@x,a,true\n2,ada@X,a,false\n3,bo@x,b,false\n")
    for parts in ("lower(email)", "code"):
        lakekey("key", "add", "t", "--unique", parts, "--where", "NOT gone")
    for path in ("index-runs", "index-scan"):
        flags = ("--columns", "k", "--stress-force", path)
        assert get(lakekey, "--key", "LOWER( email )", *flags, keys=["ada@x"])[0] == [(2,)]
        assert get(lakekey, "--key", "code", *flags, keys=["b", "a"])[0] == [(3,), (2,)]
        assert get(lakekey, "--key", "code", "--null-keys", "group", *flags, "a")[0] == [(2,)]


def test_missing_keys_are_named_beside_the_rows(lakekey):
    keyed(lakekey, "k,v\n1,a\n")
    result = lakekey("get", "t", "2", "1", "-3", "2", status=1)
    assert (result.stdout, result.stderr) == ("k,v\n1,a\n", "No row for 2 of 3 keys: k=2; k=-3\n")
    assert lakekey("get", "t", "2", status=1).stdout == "k,v\n"
