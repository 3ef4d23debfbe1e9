"""diff against a plain model and DuckDB, and its change files through merge and cdc."""

import itertools
import random
import shlex
from collections import Counter, defaultdict

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from delta_tables import append, load, rows
from deltalake import write_deltalake

everywhere = pytest.mark.also_on("s3", "iceberg")
COUNTS = ("inserted", "updated", "deleted", "unchanged", "repeated_keys")
COLUMNS = ("k", "n", "s", "l")
PATHS = [
    (),
    ("--stress-spill",),
    ("--stress-collide",),
    ("--stress-force", "aligned"),
    ("--stress-force", "aligned", "--stress-spill", "--threads", "3"),
]


def expected(before, after, names=COLUMNS):
    """The counts for rows whose first value is the key."""
    sides = defaultdict(lambda: ([], []))
    for side, some in enumerate((before, after)):
        for row in some:
            sides[row[0]][side].append(row)
    counts, columns = dict.fromkeys(COUNTS, 0), Counter()
    for old, new in sides.values():
        is_same = Counter(map(repr, old)) == Counter(map(repr, new))
        kind = "updated" if old and new else "deleted" if old else "inserted"
        counts["unchanged" if is_same else kind] += 1
        counts["repeated_keys"] += len(old) > 1 or len(new) > 1
        if len(old) == len(new) == 1:
            columns.update(name for name, a, b in zip(names, *old, *new, strict=True) if a != b)
    return counts | {"columns": dict(columns)}


def check(lakekey, wanted, *args):
    differs = wanted["inserted"] + wanted["updated"] + wanted["deleted"] > 0
    report = lakekey.json("diff", *args, status=int(differs))
    assert {name: report[name] for name in wanted} == wanted, args
    return report


def random_row(rng, key):
    text = rng.choice([None, "", "a", "ab", "b" * 70])
    return key, rng.choice([None, 0, 1]), text, rng.choice([None, [], [None], [1, 2]])


def edited(rng, before, keys):
    after = []
    for row in before:
        other, column = random_row(rng, row[0]), rng.randrange(1, 40)
        changed = tuple(other[i] if i == column else value for i, value in enumerate(row))
        after += [changed] * (rng.random() > 0.03)
        after += [random_row(rng, next(keys))] * (rng.random() < 0.03)
    return after


def write(lakekey, name, some, **options):
    columns = dict(zip(COLUMNS, map(list, zip(*some, strict=True)), strict=True))
    pq.write_table(pa.table(columns), lakekey.folder / name, **options)


def select(lakekey, **queries):
    for name, sql in queries.items():
        duckdb.sql(sql).write_parquet(str(lakekey.folder / f"{name}.parquet"))


def apply(lakekey, report):
    lakekey(*shlex.split(report["command"])[1:])


@pytest.mark.parametrize("seed", range(6))
def test_every_path_agrees_with_the_model(lakekey, seed):
    rng = random.Random(seed)
    keys = (f"key {n}" if seed % 2 else n for n in rng.sample(range(10**6), 2000))
    before = [random_row(rng, key) for key in [None, *(next(keys) for _ in range(700))]]
    if seed >= 3:
        before += [rng.choice([row, random_row(rng, row[0])]) for row in rng.sample(before, 30)]
    after = edited(rng, before, keys)
    if seed % 3 == 1:
        rng.shuffle(after)
    elif seed % 3 == 2:
        after = after[400:] + after[:400]
    write(lakekey, "a.parquet", before, row_group_size=90)
    write(lakekey, "b.parquet", after, row_group_size=130, use_dictionary=False)
    args = ("a.parquet", "b.parquet", "--key", "k")
    reports = [check(lakekey, expected(before, after), *args, *flags) for flags in PATHS]
    assert all(report["examples"] == reports[0]["examples"] for report in reports)
    write(lakekey, "few.parquet", before[:40])
    check(lakekey, expected(before[:40], after), "few.parquet", *args[1:])
    check(lakekey, expected(after, before[:40]), "b.parquet", "few.parquet", *args[2:])


@pytest.mark.parametrize("order", ["i", "hash(i, 1)"])
def test_large_sides_agree_with_duckdb_within_a_small_limit(lakekey, order):
    columns = "md5(i::TEXT) AS k, i % 7 AS part"
    select(
        lakekey,
        a=f"SELECT {columns}, i AS n, 'x' || i % 9 AS s FROM range(300000) t(i)",
        b=f"""SELECT {columns}, i + (i % 101 = 0)::INT AS n, nullif('x' || i % 9, 'x' || i % 97) s
              FROM range(900, 301000) t(i) WHERE i % 333 > 0 ORDER BY {order}""",
    )
    inserted, deleted, n, s, unchanged, keys = duckdb.sql(f"""
        SELECT count_if(a.k IS NULL), count_if(b.k IS NULL), count_if(a.n != b.n),
          count_if(a.k = b.k AND b.s IS NULL), count_if(a.n = b.n AND a.s = b.s), count(*)
        FROM '{lakekey.folder}/a.parquet' a FULL JOIN '{lakekey.folder}/b.parquet' b ON a.k = b.k
        """).fetchall()[0]
    wanted = {"inserted": inserted, "deleted": deleted, "unchanged": unchanged}
    wanted |= {"updated": keys - sum(wanted.values()), "columns": {"n": n, "s": s}}
    check(lakekey, wanted, "a.parquet", "b.parquet", "--key", "part,k", "--memory-limit", "16MB")


@everywhere
def test_any_two_versions_agree_with_the_model(lakekey):
    rng = random.Random(1)
    table, versions = lakekey.folder / "t", {}
    for _ in range(3):
        batch = {rng.randrange(60): rng.randrange(-1, 3) for _ in range(30)}
        lines = "".join(f"{k},{n}\n" for k, n in batch.items())
        (lakekey.folder / "batch.csv").write_text("k,n\n" + lines)
        flags = ("--key", "k", "--delete-when", "n < 0", "--deletion-vectors", "on")
        version = lakekey.json("merge", "t", "batch.csv", *flags)["version"]
        versions[version] = rows(table)
    (key, n), *_ = rows(table)
    append(table, k=[key, 99], n=[n + 1, 0])
    versions[version + 1] = rows(table)
    version = lakekey.json("dedup", "t", "--key", "k", "--latest", "n", "--in-place")["version"]
    versions[version] = rows(table)
    versions[lakekey.json("table", "compact", "t")["version"]] = rows(table)
    numbers = list(versions)
    assert len(numbers) == 6
    for first, last in [*itertools.pairwise(numbers), (0, numbers[-1]), (3, 1)]:
        wanted = expected(versions[first], versions[last], ("k", "n"))
        check(lakekey, wanted, "t", "--key", "k", "--from", first, "--to", last)


def test_versions_read_only_what_changed(lakekey):
    select(lakekey, a="SELECT i AS k, md5(i::TEXT) AS s FROM range(300000) t(i)")
    lakekey("cat", "a.parquet", "-o", "t", "--deletion-vectors", "on")
    version = lakekey.json("key", "add", "t", "--key", "k")["version"]
    lakekey("merge", "t", "-", "--input-format", "csv", input="k,s\n5,x\n-1,y\n")
    wanted = {"inserted": 1, "updated": 1, "deleted": 0, "unchanged": 299_999}
    assert check(lakekey, wanted, "t", "--from", version)["bytes_read"] < 1_000_000


def test_a_renamed_or_added_column_changes_no_row_between_versions(lakekey):
    load(lakekey, "k,a,b\n1,1,1\n2,2,2\n", "--property", "delta.columnMapping.mode=name")
    lakekey("table", "alter", "t", "--rename", "a=c")
    lakekey("table", "alter", "t", "--rename", "k=id")
    report = lakekey.json("diff", "t", "--from", 0, "--key", "id")
    assert [(c["before"], c["after"]) for c in report["renamed_columns"]] == [
        ("k", "id"),
        ("a", "c"),
    ]
    lakekey("table", "alter", "t", "--drop", "b")
    batch = ("--input-format", "csv", "--key", "id", "--evolve-schema")
    lakekey("merge", "t", "-", *batch, input="id,b,d\n2,2,5\n")
    wanted = {"inserted": 0, "updated": 2, "deleted": 0, "columns": {"b": 1, "d": 1}}
    check(lakekey, wanted | {"added_columns": ["d"]}, "t", "--from", 0, "--key", "id")


SAME = {
    "1::INT": "1.00::DECIMAL(9, 2)",
    "9007199254740992::BIGINT": "9007199254740992::DOUBLE",
    "0.1::FLOAT": "0.1::DECIMAL(3, 1)",
    "0.3::DOUBLE": "0.30::DECIMAL(5, 2)",
    "'NaN'::DOUBLE": "-'NaN'::FLOAT",
    "0::DOUBLE": "-(0::DOUBLE)",
    "[0::DOUBLE, 'NaN']": "[-(0::DOUBLE), 'NaN']",
    "NULL::INT": "NULL::TEXT",
    "'7'": "7",
    "DATE '2024-01-02'": "TIMESTAMP '2024-01-02'",
    "TIMESTAMP_MS '2024-01-02 03:04:05.6'": "TIMESTAMP_NS '2024-01-02 03:04:05.6'",
    "MAP {'a': 1, 'b': 2}": "MAP {'b': 2, 'a': 1}",
    "{'x': 1, 'Y': [1]}": "{'y': [1::BIGINT], 'x': 1, 'z': NULL::INT}",
}
DIFFERENT = {
    "1::INT": "1.01::DECIMAL(9, 2)",
    "9007199254740993::BIGINT": "9007199254740992::DOUBLE",
    "0.1::FLOAT": "0.1::DOUBLE",
    "'NaN'::DOUBLE": "NULL::DOUBLE",
    "'007'": "7",
    "'abc'": "NULL::INT",
    "''": "NULL::TEXT",
    "true": "false",
    "TIMESTAMP '9999-12-31'": "TIMESTAMP_NS '2024-01-02'",
    "TIMESTAMP '2024-01-02'": "TIMESTAMP_NS '2024-01-02 00:00:00.000000001'",
    "[1, 2]": "[2, 1]",
    "[]::INT[]": "NULL::INT[]",
    "{'x': NULL::INT}": "NULL::STRUCT(x INT)",
    "{'x': 1}": "1",
}


def test_values_are_compared_exactly_across_types(lakekey):
    pairs = [*SAME.items(), *DIFFERENT.items()]
    for side, name in enumerate("ab"):
        items = [f"{pair[side]} AS {'cC'[side]}{i}" for i, pair in enumerate(pairs)]
        items = items[:: 1 - 2 * side]
        select(lakekey, **{name: f"SELECT range AS k, {', '.join(items)} FROM range(10)"})
    for sides in (("a.parquet", "b.parquet"), ("b.parquet", "a.parquet")):
        columns = lakekey.json("diff", *sides, "--key", "k", status=1)["columns"]
        assert {pairs[int(name[1:])]: count for name, count in columns.items()} == dict.fromkeys(
            DIFFERENT.items(), 10
        )


@pytest.mark.parametrize("ending", ["csv", "jsonl"])
def test_an_export_matches_its_table(lakekey, ending):
    values = [
        *SAME,
        "'007'",
        "'1.50'",
        "''",
        r"'\x00\xff'::BLOB",
        "TIMESTAMPTZ '2024-01-02 03:04+01'",
    ]
    values = [value for value in values if "_MS" not in value]
    items = ", ".join(f"CASE WHEN range > 0 THEN {v} END AS c{i}" for i, v in enumerate(values))
    select(lakekey, a=f"SELECT range AS k, DATE '2024-01-02' AS d, {items} FROM range(3)")
    lakekey("cat", "a.parquet", "-o", "t")
    lakekey("cat", "t", "-o", f"t.{ending}")
    for sides in (("t", f"t.{ending}"), (f"t.{ending}", "t"), (f"t.{ending}",) * 2):
        assert lakekey.json("diff", *sides, "--key", "k,d")["unchanged"] == 3


def test_text_that_does_not_fit_is_a_difference(lakekey):
    load(lakekey, "k,n\n7,1.50\n8,2.00\n9,\n")
    (lakekey.folder / "b.csv").write_text("k,n\n7,1.5\n8,2.001\n9,N/A\n007,1\n")
    wanted = {"inserted": 1, "updated": 2, "deleted": 0, "unchanged": 1}
    report = check(lakekey, wanted, "t", "b.csv", "--key", "k")
    assert report["examples"][2]["changes"] == [{"column": "n", "before": None, "after": "N/A"}]
    lenient = ("--null", "N/A", "--tolerance", "0.001")
    check(lakekey, wanted | {"updated": 0, "unchanged": 3}, "t", "b.csv", "--key", "k", *lenient)


def test_a_whole_column_of_text_settles_how_its_values_are_read(lakekey):
    load(lakekey, "k,day,n,v\n1,2024-03-02,1234.0,1\n2,2024-03-13,1234.5,x\n")
    files = {
        "b.csv": 'k,day,n,v\n1,02/03/2024,"1,234",1\n2,13/03/2024,"1,234.5",x\n',
        "mixed.jsonl": '{"k": 1, "v": 1}\n{"k": 2, "v": "x"}\n',
    }
    for name, text in files.items():
        (lakekey.folder / name).write_text(text)
    assert lakekey.json("diff", "t", "b.csv", "--key", "k")["unchanged"] == 2
    for other in ("t", "b.csv"):
        assert lakekey.json("diff", other, "mixed.jsonl", "-k", "k", "--columns", "v")["matches"]
    assert "several kinds" in lakekey("diff", "b.csv", "mixed.jsonl", "-k", "v", status=2).stderr


@pytest.mark.parametrize(
    ("flags", "changed"),
    [
        ("", "money real big n at"),
        ("--tolerance 0.01", "big n at"),
        ("--tolerance 0.0099", "money big n at"),
        ("--tolerance 1%", "n at"),
        ("--tolerance big=1,n=1,at=1ms", "money real"),
        ("--tolerance 5,big=0.9,at=999us", "big n at"),
        ("--ignore money,AT", "real big n"),
        ("--columns n", "n"),
    ],
)
def test_tolerances_and_ignored_columns(lakekey, flags, changed):
    row = "SELECT 1 k, {}::DECIMAL(9, 2) money, {}::DOUBLE AS real, {} big, {} n"
    row += ', TIMESTAMP {} AS "at"'
    big = f"{10**30}::DECIMAL(38, 0)"
    select(
        lakekey,
        a=row.format(1, 0.3, big, 1000, "'2024-01-01'"),
        b=row.format(1.01, "0.1::DOUBLE + 0.2", f"{big} + 1", 1001, "'2024-01-01 00:00:00.001'"),
    )
    report = lakekey.json("diff", "a.parquet", "b.parquet", "--key", "k", *flags.split(), status=1)
    assert list(report["columns"]) == changed.split()


@everywhere
@pytest.mark.parametrize("output", ["changes.parquet", "changes.csv"])
def test_the_printed_merge_makes_a_equal_b(lakekey, output):
    load(lakekey, "k,v,s,gone\n1,5,a,1\n2,5,007,1\n3,5,c,1\n4,5,d,1\n,5,e,1\n")
    lakekey("key", "add", "t", "--key", "k", "--allow-null", "--latest", "v")
    (lakekey.folder / "b.csv").write_text("text,K,v,new\na,1,5,\n007,2,4,\n,3,5,x\nf,6,1,\ne,,5,\n")
    args = ("t", "b.csv", "--rename", "s=text")
    wanted = {"inserted": 1, "updated": 2, "deleted": 1, "dropped_columns": ["gone"]}
    apply(lakekey, check(lakekey, wanted, *args, "-o", output))
    assert rows(lakekey.folder / "t", "k, v, s, new") == [
        (1, 5, "a", None),
        (2, 4, "007", None),
        (3, 5, None, "x"),
        (6, 1, "f", None),
        (None, 5, "e", None),
    ]
    assert lakekey.json("diff", *args, "--ignore", "gone")["matches"]


def test_random_changes_apply_through_merge_and_cdc(lakekey):
    rng = random.Random(2)
    keys = iter(range(1000))
    before = [random_row(rng, key) for key in [None, *(next(keys) for _ in range(300))]]
    write(lakekey, "a.parquet", before)
    write(lakekey, "b.parquet", [(None, 7, "", []), *edited(rng, before[1:], keys)])
    lakekey("cat", "a.parquet", "-o", "t")
    apply(lakekey, lakekey.json("diff", "t", "b.parquet", "-k", "k", "-o", "c.parquet", status=1))
    assert sorted(map(repr, rows(lakekey.folder / "t"))) == sorted(
        repr(tuple(row.values())) for row in pq.read_table(lakekey.folder / "b.parquet").to_pylist()
    )
    (lakekey.folder / "none.csv").touch()
    (lakekey.folder / "feed").mkdir()
    known = ("--key", "k", "--where", "k IS NOT NULL")
    for number, sides in enumerate([("none.csv", "a.parquet"), ("a.parquet", "b.parquet")]):
        lakekey("diff", *sides, *known, "-o", f"feed/{number}.parquet", status=1)
    events = (
        "--sequence-by",
        "_file",
        "--delete-when",
        "_change = 'delete'",
        "--except",
        "_change",
    )
    lakekey("cdc", "replica", "feed", "--key", "k", *events)
    assert lakekey.json("diff", "replica", "b.parquet", *known)["unchanged"] > 250


def test_repeated_keys_are_reported_even_if_nothing_differs(lakekey):
    write_deltalake(lakekey.folder / "t", pa.table({"k": [1, 1, 2], "n": [1, 2, 3]}))
    (lakekey.folder / "b.csv").write_text("k,n\n1,2\n2,3\n1,1\n")
    report = lakekey.json("diff", "t", "b.csv", "--key", "k", "-o", "c.csv")
    assert (report["unchanged"], report["repeated_keys"], report["command"]) == (2, 1, None)
    assert report["examples"] == [
        {"kind": "repeated", "key": {"k": 1}, "rows_before": 2, "rows_after": 2, "changes": []}
    ]
    assert "t has 1 key in more than one row" in report["warnings"]


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ("t", "nothing to compare with"),
        ("t in.csv", "neither side declares a key"),
        ("in.csv --from 0 -k k", "in.csv is not a table"),
        ("t --from 9 -k k", "version 9"),
        ("t in.csv -k k --ignore ss", 'did you mean "s"?'),
        ("t in.csv -k k --types ss=text", 'did you mean "s"?'),
        ("t in.csv -k k --tolerance x", "is not a tolerance"),
        ("t in.csv -k k --tolerance k=1", "a key cannot have a tolerance"),
        ("t in.csv -k k --tolerance s=1s", "cannot have that tolerance"),
        ("- - -k k", "only one side"),
    ],
)
def test_mistakes_are_named(lakekey, args, message):
    load(lakekey, "k,s\n1,a\n")
    assert message in lakekey("diff", *args.split(), status=2).stderr


def test_the_name_of_a_maps_entries_is_no_part_of_its_type(lakekey, tmp_path):
    table = pa.table({"k": [1], "m": pa.array([[("a", 1)]], pa.map_(pa.string(), pa.int64()))})
    write_deltalake(tmp_path / "t", table)
    pq.write_table(table, tmp_path / "copy.parquet")
    report = lakekey.json("diff", "t", "copy.parquet", "--key", "k")
    assert report["matches"] and report["retyped_columns"] == []


def test_no_merge_is_offered_that_would_delete_a_row_outside_the_filter(lakekey):
    (lakekey.folder / "a.csv").write_text("k,status\n1,open\n2,open\n")
    (lakekey.folder / "b.csv").write_text("k,status\n1,paid\n2,open\n")
    flags = ("--key", "k", "--where", "status = 'open'", "-o", "changes.csv")
    report = lakekey.json("diff", "a.csv", "b.csv", *flags, status=1)
    assert report["deleted"] == 1 and not report["command"]
    assert "may only have left --where" in report["warnings"][0]
