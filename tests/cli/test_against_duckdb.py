"""dedup and check on random tables, judged by DuckDB, down each of the kernel's paths."""

import json
import random
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from itertools import pairwise

import duckdb
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

PATHS = [["--threads", "3"], ["--threads", "1"], ["--stress-spill"], ["--stress-collide"]]
FAST_PATHS = [
    ["--stress-force", f"{name},copy-pages"]
    for name in ("sorted", "dense", "aggregate", "tally", "hot-key", "hash-filter")
] + [["--stress-force", "word-count,hot-key", "--stress-spill"]]
PATHS += FAST_PATHS
NAN, INF = float("nan"), float("inf")
WORDS = ["", "a", "ab", "a\0", "a\0b", "\0", "b", "a ", "A", "é", "x" * 40, "x" * 40 + "y"]
DAYS = [date(1969, 12, 31), date(1970, 1, 1), date(2024, 2, 29), date(9999, 12, 31)]
MOMENTS = [datetime(1970, 1, 1) + timedelta(microseconds=n) for n in (-1, 0, 1, 700, 2**50)]
PAIRS = [{"x": x, "y": y} for x in (None, 0, 1) for y in (None, "", "a")]

# Few values of each type, and those that a careless encoding would confuse.
TYPES = {
    "int8": (pa.int8(), [-128, -1, 0, 1, 127]),
    "int32": (pa.int32(), [-(2**31), -1, 0, 1, 256, 2**31 - 1]),
    "int64": (pa.int64(), [-(2**63), -1, 0, 1, 2**32, 2**53, 2**53 + 1, 2**63 - 1]),
    "uint64": (pa.uint64(), [0, 1, 2**63 - 1, 2**63, 2**64 - 1]),
    "many": (pa.int64(), list(range(-100, 100))),
    "float": (pa.float32(), [NAN, -NAN, 0.0, -0.0, 1.5, -1.5, INF, -INF]),
    "double": (pa.float64(), [NAN, -NAN, 0.0, -0.0, 5e-324, -2.5, 0.1 + 0.2, 0.3, INF, -INF]),
    "decimal": (pa.decimal128(9, 2), [Decimal(n) / 100 for n in (-256, -1, 0, 1, 255, 256)]),
    "wide": (pa.decimal128(38, 0), [Decimal(n) for n in (-(2**64), -1, 0, 2**64, 2**64 + 1)]),
    "bool": (pa.bool_(), [False, True]),
    "date": (pa.date32(), DAYS),
    "time": (pa.time64("us"), [time(0), time(0, 0, 0, 1), time(23, 59, 59)]),
    "timestamp": (pa.timestamp("us"), MOMENTS),
    "instant": (pa.timestamp("us", "UTC"), [moment.replace(tzinfo=UTC) for moment in MOMENTS]),
    "string": (pa.string(), WORDS),
    "large": (pa.large_string(), WORDS),
    "view": (pa.string_view(), WORDS),
    "dictionary": (pa.dictionary(pa.int32(), pa.string()), WORDS),
    "binary": (pa.binary(), [b"", b"\0", b"\0\0", b"\0\xff", b"\xff", b"a"]),
    "fixed": (pa.binary(3), [b"\0\0\0", b"\0\0\1", b"\xff\0\0", b"abc"]),
    "list": (pa.list_(pa.string()), [[], [None], [""], ["", ""], ["a", "b"], ["ab"], ["a", None]]),
    "doubles": (pa.list_(pa.float64()), [[0.0], [-0.0], [NAN], [-NAN], [], [1.0, NAN]]),
    "struct": (pa.struct({"x": pa.int32(), "y": pa.string()}), PAIRS),
}
# SQL engines disagree about where a NULL inside a list or struct sorts.
ORDERED = [name for name, (kind, _) in TYPES.items() if not pa.types.is_nested(kind)]
TEXT_TYPES = {
    "int64": TYPES["int64"],
    "many": TYPES["many"],
    "bool": TYPES["bool"],
    "date": TYPES["date"],
    "string": (pa.string(), ["a", "A", "ab", "a b", 'a"b', "a,b", "a\nb", "é", "x" * 40]),
}
CASES = [("parquet", name) for name in TYPES] + [
    (ending, name) for ending in ("csv", "jsonl") for name in TEXT_TYPES
]
MODES = ["last", "first", "all", "error", "drop-all", "default"]


def column(rng, kind, values, rows):
    nulls = rng.choice([0, 0.1, 0.3])
    return pa.array(
        [None if rng.random() < nulls else rng.choice(values) for _ in range(rows)], kind
    )


def make_table(rng, ending, first):
    """Key columns k0.., order columns o0 and o1, and `row`, each row's position."""
    types = TYPES if ending == "parquet" else TEXT_TYPES
    rows = rng.choice([40, 400, 1500])
    key = [first, *rng.choices(list(types), k=rng.choice([0, 0, 1, 2]))]
    orders = [name for name in ORDERED if name in types]
    columns = {f"k{i}": types[name] for i, name in enumerate(key)} | {
        # So that every type is an order as well as a key.
        "o0": types[first if first in orders else rng.choice(orders)],
        "o1": types[rng.choice(orders)],
        "n": (pa.int64(), range(-12, 12)),
        "origin": (pa.string(), ["crm", "erp", "web"]),
    }
    table = pa.table({name: column(rng, *spec, rows) for name, spec in columns.items()})
    return table.append_column("row", pa.array(range(rows))), [f"k{i}" for i in range(len(key))]


def write(rng, table, folder, ending):
    folder.mkdir()
    cuts = [0, *sorted(rng.choices(range(len(table)), k=rng.randrange(4))), len(table)]
    for i, (begin, end) in enumerate(pairwise(cuts)):
        piece, path = table[begin:end], folder / f"{i}.{ending}"
        if ending == "parquet":
            pq.write_table(
                piece,
                path,
                row_group_size=rng.choice([17, 200, 5000]),
                use_dictionary=rng.random() < 0.5,
            )
        elif ending == "csv":
            pyarrow.csv.write_csv(piece, path)
        else:
            path.write_text("".join(json.dumps(r, default=str) + "\n" for r in piece.to_pylist()))


def judge(**tables):
    db = duckdb.connect(config={"threads": 1})
    for name, table in tables.items():
        db.from_arrow(table).create(name)
    return db


def make_rule(rng):
    """The flags, and the same order in SQL."""
    flags, order = [], []
    if rng.random() < 0.3:
        flags += ["--prefer", "origin=web,crm"]
        order.append("CASE origin WHEN 'web' THEN 0 WHEN 'crm' THEN 1 ELSE 2 END")
    terms = rng.choice([["o0"], ["o0", "o1"], ["o0", "o1"], ["abs(n) % 3", "o0"], []])
    if terms and rng.random() < 0.4:
        return [*flags, "--latest", ",".join(terms)], order + [f"{t} DESC" for t in terms]
    terms = [
        t + rng.choice(["", " asc", " desc", " nulls first", " desc nulls first"]) for t in terms
    ]
    return flags + (["--order-by", ", ".join(terms)] if terms else []), order + terms


def positions(path):
    return pq.read_table(path, columns=["row"])["row"].to_pylist()


@pytest.mark.parametrize(("ending", "first"), CASES)
def test_dedup_keeps_what_a_window_query_keeps(lakekey, tmp_path, ending, first):
    number = CASES.index((ending, first))
    rng = random.Random(number)
    table, key = make_table(rng, ending, first)
    write(rng, table, tmp_path / "in", ending)
    mode = MODES[number % len(MODES)]
    flags, order = (["--drop-all"], []) if mode == "drop-all" else make_rule(rng)
    if mode not in ("drop-all", "default"):
        flags += ["--ties", mode]
    nulls = rng.choice(["group", "group", "keep"])
    where = rng.choice(["true", "true", "true", "n > -6 or origin = 'crm'"])
    flags += ["--null-keys", nulls] + ([] if where == "true" else ["--where", where])

    def window(*last):
        return f"(PARTITION BY {', '.join(key)} ORDER BY {', '.join(['1 + 0', *order, *last])})"

    exempt = " OR ".join(f"{k} IS NULL" for k in key) if nulls == "keep" else "false"
    wins = {
        "drop-all": f"count(*) OVER (PARTITION BY {', '.join(key)}) = 1",
        "first": f"row_number() OVER {window('row')} = 1",
        "all": f"rank() OVER {window()} = 1",
        "error": f"rank() OVER {window()} = 1",
    }.get(mode, f"row_number() OVER {window('row DESC')} = 1")
    db = judge(t=table)
    db.sql(f"CREATE TABLE v AS SELECT *, {exempt} OR {wins} AS kept FROM t WHERE {where}")
    verdicts = db.sql("SELECT row, kept FROM v ORDER BY row").fetchall()
    kept = [row for row, is_kept in verdicts if is_kept]
    removed = [row for row, is_kept in verdicts if not is_kept]
    winners = f"FROM v WHERE kept AND NOT ({exempt}) GROUP BY {', '.join(key)}"
    tied = db.sql(f"SELECT 1 {winners} HAVING count(*) > 1").fetchall()

    command = ["dedup", "in", "--key", ",".join(key), *flags]
    for i, path in enumerate(PATHS):
        out, quarantine = tmp_path / f"out{i}.parquet", tmp_path / f"removed{i}.parquet"
        arguments = [*command, *path, "-o", out, "--quarantine", quarantine]
        if mode == "error" and tied:
            error = lakekey.json(*arguments, status=1)["error"]
            assert f"for {len(tied)} key" in error["message"]
            assert not out.exists()
            assert not quarantine.exists()
            continue
        report = lakekey.json(*arguments)
        assert (positions(out), positions(quarantine)) == (kept, removed), arguments
        counts = [report[name] for name in ("rows_in", "rows_out", "removed")]
        assert counts == [len(verdicts), len(kept), len(removed)]
        if ending == "parquet" and path is PATHS[0]:
            rows = table.to_pylist()
            # repr tells -0.0 from 0.0, and lets NaN equal itself.
            assert repr(pq.read_table(out).to_pylist()) == repr([rows[row] for row in kept])


@pytest.mark.parametrize(("ending", "first"), CASES)
def test_check_counts_what_group_by_counts(lakekey, tmp_path, ending, first):
    rng = random.Random(f"{ending} {first}")
    table, key = make_table(rng, ending, first)
    parent = table.select(key)[: rng.choice([3, 30])]
    write(rng, table, tmp_path / "in", ending)
    write(rng, parent.append_column("pad", pa.array(range(len(parent)))), tmp_path / "p", ending)
    names = ",".join(key)
    whole = " AND ".join(f"t.{k} IS NOT NULL" for k in key)
    equal = " AND ".join(f"t.{k} IS NOT DISTINCT FROM p.{k}" for k in key)
    db = judge(t=table, p=parent)
    sizes = [
        n for (n,) in db.sql(f"SELECT count(*) FROM t WHERE {whole} GROUP BY {names}").fetchall()
    ]
    orphans = db.sql(
        f"SELECT count(*) FROM t ANTI JOIN p ON {equal} WHERE {whole} GROUP BY {names}"
    ).fetchall()
    repeated = sorted((n for n in sizes if n > 1), reverse=True)
    expected = {
        "holds": len(sizes) == len(table) and not orphans,
        "rows": len(table),
        "distinct_keys": len(sizes),
        "duplicate_keys": len(repeated),
        "surplus_rows": sum(sizes) - len(sizes),
        "null_key_rows": len(table) - sum(sizes),
        "orphan_rows": sum(n for (n,) in orphans),
    }
    command = ["check", "in", "--key", names, "--references", f"{names}=p"]
    first_report, *others = (
        lakekey.json(*command, *path, status=0 if expected["holds"] else 1) for path in PATHS
    )
    assert {name: first_report[name] for name in expected} == expected
    assert [example["rows"] for example in first_report["examples"]] == repeated[:5]
    assert first_report["references"][0]["orphan_keys"] == len(orphans)
    assert others == [first_report] * len(others)


@pytest.mark.parametrize("ending", ["parquet", "csv", "jsonl"])
def test_whole_row_dedup_keeps_what_distinct_keeps(lakekey, tmp_path, ending):
    rng = random.Random(ending)
    types = TYPES if ending == "parquet" else TEXT_TYPES
    columns = {name: column(rng, *spec, 60).to_pylist() for name, spec in types.items()}
    picks = rng.choices(range(60), k=300)
    table = pa.table(
        {name: pa.array([columns[name][i] for i in picks], types[name][0]) for name in types}
    )
    write(rng, table, tmp_path / "in", ending)
    [(distinct,)] = judge(t=table).sql("SELECT count(*) FROM (SELECT DISTINCT * FROM t)").fetchall()
    for path in PATHS:
        assert lakekey.json("check", "in", "--exact", *path, status=1)["distinct_keys"] == distinct
        out = f"out.{ending}"
        assert lakekey.json("dedup", "in", "-o", out, "--overwrite", *path)["rows_out"] == distinct
        assert lakekey.json("check", out, "--exact")["rows"] == distinct


@pytest.mark.parametrize("key", ["id", "name", "shop,id"])
def test_many_batches_and_partitions(lakekey, tmp_path, key):
    """Too many keys for one hash to serve them all, so this leaves out --stress-collide."""
    db = judge()
    db.sql(
        """CREATE TABLE t AS SELECT range AS row, nullif(hash(range) % 60000, 7)::BIGINT AS id,
           md5(id::VARCHAR) AS name, 's' || range % 3 AS shop, (hash(range, 1) % 4)::INT AS v
           FROM range(80000)"""
    )
    pq.write_table(db.table("t").to_arrow_table(), tmp_path / "in.parquet", row_group_size=35_000)
    kept = (
        db.sql(
            f"""SELECT row FROM t QUALIFY row_number() OVER (PARTITION BY {key}
            ORDER BY v DESC, row DESC) = 1 ORDER BY row"""
        )
        .to_arrow_table()["row"]
        .to_pylist()
    )
    command = ["dedup", "in.parquet", "--key", key, "--latest", "v", "--overwrite"]
    for path in PATHS[:3] + FAST_PATHS:
        lakekey(*command, *path, "-o", "out.parquet")
        assert positions(tmp_path / "out.parquet") == kept


def test_uuids_differ_in_every_character(lakekey, tmp_path):
    base = "0f3a9c1e-57bd-4e28-a6d0-9b81c4f2e735"
    texts = {base[:i] + c + base[i + 1 :] for i in range(36) for c in "0123456789abcdefAF/:`g-"}
    texts |= {base[:-1], base + "0", ""}
    keys = [*sorted(texts), None, base, base, base.upper(), base.upper()]
    pq.write_table(pa.table({"id": keys}), tmp_path / "in.parquet")
    command = ["check", "in.parquet", "--key", "id", "--stress-force"]
    report = lakekey.json(*command, "word-count", status=1)
    assert (report["distinct_keys"], report["duplicate_keys"]) == (len(texts) + 1, 2)
    assert report == lakekey.json(*command, "hash-filter", status=1)
