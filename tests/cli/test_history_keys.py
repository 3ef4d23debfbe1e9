"""History keys on SCD 2 tables that other engines wrote, against a plain model and PostgreSQL."""

import itertools
import random
import shlex
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import psycopg
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from delta_tables import append, refused, rows

ADD = ("key", "add", "t", "--key", "k", "--history", "f,e")
FAR = 10**6


def day(n):
    return date(9999, 12, 31) if n == FAR else date(2024, 1, 28) + timedelta(n)


def instant(n):
    return datetime.combine(day(n), datetime.min.time(), UTC)


STRUCT = pa.struct([("at", pa.int64()), ("lsn", pa.string())])
#: The type of a bound, and its value for a small number or FAR.
BOUNDS = {
    "date": (pa.date32(), day),
    "timestamp": (pa.timestamp("us", "UTC"), instant),
    "integer": (pa.int32(), lambda n: 2**31 - 1 if n == FAR else n - 3),
    "yyyymmdd": (pa.int64(), lambda n: int(f"{day(n):%Y%m%d}")),
    "decimal": (pa.decimal128(38, 0), lambda n: Decimal(10**20 + n)),
    "date text": (pa.string(), lambda n: f"{day(n):%d %b %Y}"),
    "number text": (pa.string(), lambda n: str(n + 5)),
    "struct": (STRUCT, lambda n: {"at": n // 2, "lsn": "ab"[n % 2]}),
}
FLAGS = [(False, True), (0, 1), ("N", "Y"), ("False", "True")]


def columns(versions, bound="integer", inclusive=False, flags=FLAGS[0]):
    """Versions are (key, start, end, is current), and exclude their end."""
    kind, spell = BOUNDS[bound]
    keys, starts, ends, current = zip(*versions, strict=True)
    ends = [end if end in (None, FAR) else end - inclusive for end in ends]
    return {
        "k": pa.array(keys, pa.int64()),
        "f": pa.array([None if n is None else spell(n) for n in starts], kind),
        "e": pa.array([None if n is None else spell(n) for n in ends], kind),
        "c": [flags[each] for each in current],
    }


def is_broken(versions):
    spans = [
        (-FAR if start is None else start, FAR if end is None else end, current)
        for _, start, end, current in versions
    ]
    if any(end < start for start, end, _ in spans) or sum(span[2] for span in spans) > 1:
        return True
    held = sorted(span for span in spans if span[0] < span[1])
    pairs = itertools.combinations(held, 2)
    return any(later[0] < earlier[1] or earlier[2] for earlier, later in pairs)


def broken_keys(versions):
    keys = {version[0] for version in versions}
    return {key for key in keys if is_broken([each for each in versions if each[0] == key])}


def random_history(rng, key, flagged=True):
    """Mostly sound, with gaps and empty versions."""
    times = sorted(rng.choices(range(1, 12), k=rng.randrange(1, 5)))
    last = rng.choice([None, None, FAR, 12])
    versions = [[key, *span, False] for span in itertools.pairwise([*times, last])]
    versions[-1][3] = flagged
    if rng.random() < 0.5:
        field = rng.choice([1, 2, 3] if flagged else [1, 2])
        rng.choice(versions)[field] = field == 3 or rng.choice([None, *range(1, 12)])
    return [tuple(version) for version in versions]


def reported(lakekey, expected, *flags):
    report = lakekey.json("check", "t", "--examples", 1000, *flags, status=int(bool(expected)))
    assert report["overlapping_keys"] == len(report["overlap_examples"])
    return {example["key"]["k"] for example in report["overlap_examples"]}


@pytest.mark.parametrize(
    ("bound", "inclusive"),
    [each for each in itertools.product(BOUNDS, [False, True]) if each != ("struct", True)],
)
def test_check_agrees_with_the_model_in_every_type_and_convention(lakekey, bound, inclusive):
    rng = random.Random(f"{bound}{inclusive}")
    style = (bound, inclusive, rng.choice(FLAGS))
    append(lakekey.folder / "t", **columns([(0, 1, 4, False), (0, 4, None, True)], *style))
    assert lakekey.json(*ADD, "--current", "c")["history"]["inclusive_end"] == inclusive
    versions = [version for key in range(1, 300) for version in random_history(rng, key)]
    rng.shuffle(versions)
    append(lakekey.folder / "t", **columns(versions, *style))
    expected = broken_keys(versions)
    assert 30 < len(expected) < 200
    assert reported(lakekey, expected) == expected
    assert reported(lakekey, expected, "--full", "--stress-spill", "--stress-collide") == expected


@pytest.mark.parametrize("inclusive", [False, True])
def test_check_agrees_with_an_exclusion_constraint(lakekey, postgres, database, inclusive):
    rng = random.Random(inclusive)
    histories = [random_history(rng, key, flagged=False) for key in range(1, 300)]
    append(lakekey.folder / "t", **columns([(0, 1, None, False)], "date"))
    lakekey(*ADD, "--period-end", "inclusive" if inclusive else "exclusive")
    append(lakekey.folder / "t", **columns([*itertools.chain(*histories)], "date", inclusive))
    expected = set()
    with postgres.connect(database) as db:
        db.execute("CREATE EXTENSION btree_gist")
        apart = f"EXCLUDE USING gist (k WITH =, daterange(f, e + {int(inclusive)}) WITH &&)"
        db.execute(f"CREATE TABLE t (k int, f date, e date, {apart})")
        for history in histories:
            values = [columns(history, "date", inclusive)[name].to_pylist() for name in "kfe"]
            try:
                db.execute(
                    "INSERT INTO t SELECT * FROM unnest(%s::int[], %s::date[], %s::date[])", values
                )
            except (psycopg.errors.ExclusionViolation, psycopg.errors.DataException):
                expected.add(history[0][0])
    assert len(expected) > 30
    assert reported(lakekey, expected) == expected


def test_a_key_with_more_versions_than_fit_in_memory_is_checked_whole(lakekey):
    versions = [(key, n, n + 1, False) for key in (1, 2) for n in range(500)]
    random.Random(0).shuffle(versions)
    append(lakekey.folder / "t", **columns(versions))
    lakekey(*ADD, "--stress-spill")
    append(lakekey.folder / "t", **columns([(2, 377, 378, False)]))
    assert reported(lakekey, {2}, "--stress-spill") == {2}


@pytest.mark.also_on("iceberg", "s3")
def test_a_check_reads_only_the_keys_that_gained_a_version(lakekey):
    table = lakekey.folder / "t"
    append(table, **columns([(key, n, n + 1, False) for key in range(500) for n in range(4)]))
    lakekey(*ADD)
    lakekey("check", "t")
    assert lakekey.json("check", "t")["rows_scanned"] == 0
    append(table, **columns([(7, 4, None, True)]))
    assert 0 < lakekey.json("check", "t")["rows_scanned"] < 10
    append(table, **columns([(7, 9, FAR, True)]))
    report = lakekey.json("check", "t", status=1)
    assert report["history_fault"] == "1 key has more than one open version"
    assert report["rows_scanned"] < 10


@pytest.mark.also_on("iceberg")
@pytest.mark.parametrize("seed", range(2))
def test_a_writer_refuses_just_the_batches_that_the_model_does(lakekey, seed):
    rng = random.Random(seed)
    state = {(key, 0): (key, 0, None, True) for key in range(3)}
    append(lakekey.folder / "t", **columns(state.values()))
    lakekey(*ADD, "--current", "c")
    outcomes = set()
    for now in range(1, 13):
        key, start = max(each for each in state if each[0] == now % 3)
        batch = [(key, now, None, True)]
        if now % 4:
            batch.append((key, start, now + (rng.random() < 0.2), rng.random() < 0.2))
        pq.write_table(pa.table(columns(batch)), lakekey.folder / "batch.parquet")
        after = state | {version[:2]: version for version in batch}
        is_sound = not broken_keys([*after.values()])
        if now % 8 == 0:
            command = ("cat", "batch.parquet", "-o", "t", "--append")
        else:
            command = ("merge", "t", "batch.parquet", "--key", "k,f")
        if is_sound:
            lakekey(*command)
            state = after
        else:
            assert f"k={key}" in refused(lakekey, *command, status=1)
        outcomes.add(is_sound)
    assert outcomes == {True, False}
    assert rows(lakekey.folder / "t", "k, f + 3 AS f") == sorted(state)
    lakekey("check", "t", "--full")


@pytest.mark.parametrize("vectors", ["on", "off"])
def test_a_broken_table_is_repaired_one_key_at_a_time(lakekey, vectors):
    append(lakekey.folder / "t", **columns([(1, 0, None, False), (2, 0, None, False)]))
    lakekey(*ADD, "--deletion-vectors", vectors)
    append(lakekey.folder / "t", **columns([(1, 5, None, False), (2, 5, None, False)]))
    for key, left in ((1, {2}), (2, set())):
        pq.write_table(pa.table(columns([(key, 0, 5, False)])), lakekey.folder / "batch.parquet")
        lakekey("merge", "t", "batch.parquet", "--key", "k,f")
        assert reported(lakekey, left) == left


@pytest.mark.also_on("iceberg")
@pytest.mark.parametrize(
    "style", [("date", True, FLAGS[2]), ("timestamp", False, FLAGS[1]), ("struct", False, FLAGS[0])]
)
def test_the_hint_writes_a_copy_that_holds_and_has_every_row(lakekey, style):
    sound = [(key, *span) for key in range(9) for span in [(1, 5, False), (5, None, True)]]
    faults = [(1, 8, None, True), (2, 3, 7, False), (3, 5, None, True), (4, 7, 7, False)]
    append(lakekey.folder / "t", **columns(sound + faults, *style))
    message = refused(lakekey, *ADD, "--current", "c", status=1)
    assert "2 keys have more than one open version, and 1 key has versions that overlap" in message
    if "--lake" not in message:
        lakekey(*shlex.split(message.rpartition("lakekey ")[2]))
        lakekey("key", "add", "repaired-t", *ADD[3:], "--current", "c")
        assert lakekey.json("check", "repaired-t")["rows"] == len(sound + faults)
    else:
        words = shlex.split(message.rpartition("lakekey ")[2])
        words[words.index("--lake") + 1] = "."
        lakekey(*words[:-1], "copy.parquet")
        assert pq.read_table(lakekey.folder / "copy.parquet").num_rows == len(sound + faults)


@pytest.mark.also_on("iceberg")
def test_nothing_takes_a_history_key_for_a_unique_one(lakekey):
    history = columns([(1, 1, 5, False), (1, 5, None, True), (2, 1, None, True)])
    append(lakekey.folder / "t", **history)
    pq.write_table(pa.table(history).slice(2), lakekey.folder / "batch.parquet")
    assert lakekey.json(*ADD)["key"] in (None, [])
    assert lakekey.json("dedup", "t", "--in-place")["removed"] == 0
    refused(lakekey, "merge", "t", "batch.parquet", status=2)
    for command in (("dedup", "t", "--in-place"), ("merge", "t", "batch.parquet")):
        assert "versions" in refused(lakekey, *command, "--key", "K", "--latest", "f", status=1)
    joined = "SELECT sum(b.k) FROM 'batch.parquet' b JOIN t ON t.k = b.k - 1"
    lakekey("sql", joined, "--lake", ".", status=1)


def test_a_null_key_needs_allow_null_and_is_then_exempt(lakekey):
    append(lakekey.folder / "t", **columns([(None, 1, None, True)] * 2 + [(1, 1, None, True)]))
    assert "--allow-null" in refused(lakekey, *ADD, status=1)
    lakekey(*ADD, "--allow-null")
    append(lakekey.folder / "t", **columns([(None, 2, None, True)]))
    lakekey("check", "t")


@pytest.mark.parametrize(
    ("changed", "problem"),
    [
        ({"f": ["01/02/2024"], "e": [""]}, "one reading"),
        ({"f": [day(0)]}, "cannot be the start and the end"),
        ({"c": ["maybe"]}, "a flag such as Y or N"),
        ({"c": [2]}, "1 or 0"),
        ({"c": [day(0)]}, "cannot mark the current version"),
    ],
)
def test_what_is_no_period_or_flag_is_refused(lakekey, changed, problem):
    append(lakekey.folder / "t", **columns([(1, 1, 2, True)]) | changed)
    assert problem in refused(lakekey, *ADD, "--current", "c", status=2)
