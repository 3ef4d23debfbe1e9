"""Checks that read only what has changed, and the maintenance of the key index."""

import json
import os
import random
import shutil
import subprocess

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from delta_tables import actions, append, cached, files, load, rows, version
from deltalake import DeltaTable, QueryBuilder, write_deltalake
from merging import RULE, counts, either_way, merge, start

HUNDRED = "k,v\n" + "".join(f"{k},{k % 10}\n" for k in range(100))


def check(lakekey, *flags, status=0):
    return lakekey.json("check", "t", *flags, status=status)


def scanned(lakekey, *flags, status=0):
    return check(lakekey, *flags, status=status)["rows_scanned"]


def test_a_check_reads_only_added_keys(lakekey):
    table = start(lakekey, csv=HUNDRED)
    assert scanned(lakekey) == 0
    append(table, k=[100, 101, 102], v=[0, 0, 0])
    assert [scanned(lakekey), scanned(lakekey), scanned(lakekey, "--full")] == [3, 0, 103]
    append(table, k=[7, 200, 200], v=[0, 0, 0])
    found = check(lakekey, status=1)
    assert (found["rows_scanned"], found["duplicate_keys"], found["distinct_keys"]) == (3, 2, 104)
    assert found | {"rows_scanned": 106} == check(lakekey, "--full", status=1)
    assert check(lakekey, "--version", 1)["rows"] == 103


@pytest.mark.parametrize(("count", "runs"), [(100, 1), (1_000_001, 0)])
def test_an_undeclared_key_is_indexed_if_it_is_small_or_checked_again(lakekey, count, runs):
    table = lakekey.folder / "t"
    append(table, k=range(count))
    assert [scanned(lakekey, "--key=k"), scanned(lakekey, "--key=k")] == [count, 0]
    assert len(cached(table, ".run")) == runs
    append(table, k=[-1])
    check(lakekey, "--key=k")
    append(table, k=[7])
    found = check(lakekey, "--key=k", status=1)
    assert (found["duplicate_keys"], found["rows_scanned"]) == (1, 1)


def test_a_data_file_is_read_again_if_it_has_been_written(lakekey):
    table = start(lakekey, csv=HUNDRED)
    for file in table.glob("*.parquet"):
        file.write_bytes(b"")
    check(lakekey, status=2)


def test_rows_that_a_restore_revives_count_as_added(lakekey):
    table = start(lakekey, csv=HUNDRED)
    append(table, k=[7, 100], v=[0, 0])
    lakekey("dedup", "t", "--in-place")
    check(lakekey)
    lakekey("table", "restore", "t", "--version", 1)
    found = check(lakekey, status=1)
    assert (found["duplicate_keys"], found["rows_scanned"]) == (1, 1)


def test_null_keys_are_remembered_and_follow_their_rows(lakekey):
    table = load(lakekey, HUNDRED + ",1\n,2\n", "--deletion-vectors", "on")
    lakekey("key", "add", "t", *RULE, "--allow-null")

    def seen(*flags, status=0):
        found = check(lakekey, *flags, status=status)
        return found["null_key_rows"], found["rows_scanned"]

    assert seen() == (2, 0)
    append(table, k=[None, 100], v=[3, 3])
    assert [seen(), seen()] == [(3, 2), (3, 0)]
    assert seen("--key", "k", status=1) == seen("--key", "k", "--allow-null") == (3, 0)
    lakekey("dedup", "t", "--in-place", "--null-keys", "group")
    assert seen() == (1, 0)
    lakekey("table", "restore", "t", "--version", 2)
    assert seen() == (3, 2)


@pytest.fixture
def parents(lakekey):
    """Ids 0 to 11, of which the rows of `t` refer to 0 to 9."""
    start(lakekey, csv=HUNDRED)
    (lakekey.folder / "p.csv").write_text("id,name\n" + "".join(f"{i},a\n" for i in range(12)))
    lakekey("merge", "p", "p.csv", "--key", "id")
    lakekey("key", "add", "t", "--references", "v=p(id)")
    # The parent's rows may then go, as they may by another engine.
    lakekey("key", "drop", "p", "--child", "t")

    def change(csv, *flags):
        lakekey("merge", "p", "-", "--input-format", "csv", *flags, input=f"id,name\n{csv}\n")

    return change


def test_a_reference_is_reopened_only_by_what_could_break_it(lakekey, parents):
    assert scanned(lakekey) == 0
    append(lakekey.folder / "t", k=[100, 101], v=[3, None])
    assert scanned(lakekey) == 2 + 2
    parents("50,new")
    assert scanned(lakekey) == 0
    parents("3,renamed")
    assert [scanned(lakekey), scanned(lakekey)] == [1, 0]
    parents("11,", "--delete-when", "true")
    assert [scanned(lakekey), scanned(lakekey)] == [1 + 102, 0]
    parents("3,", "--delete-when", "true")
    assert check(lakekey, status=1)["orphan_rows"] == 11
    parents("3,back")
    append(lakekey.folder / "t", k=[102], v=[77])
    assert check(lakekey, status=1)["orphan_rows"] == 1


@pytest.mark.parametrize("how", ["vacuumed", "replaced", "restored"])
def test_a_parent_lost_without_a_trace_still_orphans_its_rows(lakekey, parents, how):
    if how == "vacuumed":
        parents("3,", "--delete-when", "true")
        lakekey("table", "compact", "p")
        lakekey("table", "vacuum", "p", "--apply", "--retain-hours", 0, "--force")
    elif how == "replaced":
        shutil.rmtree(lakekey.folder / "p/_delta_log")
        append(lakekey.folder / "p", id=[0, 1, 2, 4, 5, 6, 7, 8, 9])
    else:
        parents("3,", "--delete-when", "true")
        parents("3,back")
        check(lakekey)
        lakekey("table", "restore", "p", "--version", 3)
    assert check(lakekey, status=1)["orphan_rows"] == 10


def test_a_parent_that_loses_its_partitioning_is_judged_afresh(lakekey):
    start(lakekey, csv="k,v\n1,1\n2,2\n")
    parent = load(lakekey, "id,name\n1,a\n2,b\n", "--partition-by", "id", name="p")
    lakekey("key", "add", "t", "--references", "v=p(id)")
    lakekey("key", "drop", "p", "--child", "t")
    load(lakekey, "id,name\n1,a\n", "--overwrite", "--partition-by", "name", name="p")
    assert DeltaTable(parent).metadata().partition_columns == ["name"]
    assert check(lakekey, status=1)["orphan_rows"] == 1


def test_a_read_only_table_is_remembered_in_the_cache_folder(lakekey):
    table = start(lakekey, csv=HUNDRED)
    append(table, k=[100], v=[0])
    before = cached(table)
    folders = [table, *(path for path in table.rglob("*") if path.is_dir())]
    # Permissions bind root only once it has given up the right to override them.
    launcher = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    env = os.environ | {"XDG_CACHE_HOME": str(lakekey.folder / "cache")}
    for folder in folders:
        folder.chmod(0o555)
    try:
        for count in (1, 0):
            command = [*launcher, lakekey.binary, "check", table, "--json"]
            result = subprocess.run(command, env=env, capture_output=True, text=True, check=True)
            assert (json.loads(result.stdout)["rows_scanned"], result.stderr) == (count, "")
    finally:
        for folder in folders:
            folder.chmod(0o755)
    assert cached(table) == before
    assert {path.suffix for path in lakekey.folder.glob("cache/lakekey/*/*")} == {".proof", ".run"}


@either_way
def test_compaction_keeps_the_rows_the_proof_and_the_index(lakekey, vectors):
    table = start(lakekey, "--partition-by", "v", "--deletion-vectors", vectors, csv=HUNDRED)
    merge(lakekey, "k,v\n1,2\n100,2\n")
    expected, before = rows(table), files(table)
    dry = lakekey.json("table", "compact", "t", "--dry-run")
    assert files(table) == before
    report = lakekey.json("table", "compact", "t")
    purged = 1 if vectors == "on" else 0
    assert (report["rows_purged"], report["files_removed"]) == (purged, 2 + purged)
    assert dry["files_removed"] == report["files_removed"]
    assert not any(file["dataChange"] for file in actions(table, "add") + actions(table, "remove"))
    assert (rows(table), len(DeltaTable(table).file_uris())) == (expected, 10)
    assert lakekey.json("table", "compact", "t")["version"] == report["version"]
    assert scanned(lakekey) == 0
    append(table, k=[100], v=[5])
    assert scanned(lakekey, status=1) == 1
    lakekey("table", "compact", "t")
    assert check(lakekey, status=1)["duplicate_keys"] == 1


@pytest.mark.parametrize("automatic", [True, False])
def test_runs_are_joined_as_they_pile_up_and_files_if_the_table_asks(lakekey, automatic):
    table = start(
        lakekey,
        "--property",
        f"delta.autoOptimize.autoCompact={str(automatic).lower()}",
        csv=HUNDRED,
    )
    for step in range(34):
        assert merge(lakekey, f"k,v\n{step},10\n{100 + step},10\n") == {"inserted": 1, "updated": 1}
        assert len(cached(table, ".run")) <= 8
    assert len(DeltaTable(table).file_uris()) == (4 if automatic else 35)
    assert version(table) == 34 + automatic
    assert rows(table) == [(k, k % 10 if 34 <= k < 100 else 10) for k in range(134)]
    assert (scanned(lakekey), len(cached(table, ".proof"))) == (0, 1)


def test_vacuum_clears_dead_index_files_and_no_others(lakekey):
    def vacuum(*flags):
        return {table / name for name in lakekey.json("table", "vacuum", "t", *flags)["files"]}

    table = start(lakekey, csv=HUNDRED)
    of_another_table = set(cached(table))
    shutil.rmtree(table / "_delta_log")
    append(table, k=[1], v=[1])
    lakekey("key", "add", "t", *RULE)
    check(lakekey)
    overwritten = set(cached(table, ".run")) - of_another_table
    write_deltalake(table, pa.table({"k": [2], "v": [2]}), mode="overwrite")
    [cache_dir] = {path.parent for path in overwritten}
    elsewhere = lakekey.folder / "elsewhere"
    elsewhere.mkdir()
    (table / "_lakekey/link").symlink_to(elsewhere)
    for path in (cache_dir / "abandoned.run", elsewhere / "mine", table / "_lakekey/notes"):
        path.write_text("text")
        os.utime(path, (1, 1))
    (cache_dir / "being-written.run").write_text("text")
    dead = of_another_table | overwritten | {cache_dir / "abandoned.run"}
    before = set(cached(table))
    assert vacuum() == dead == vacuum("--apply")
    assert set(cached(table)) == before - dead
    check(lakekey)
    assert vacuum() == set()


@pytest.fixture(scope="module")
def large(lakekey_binary, tmp_path_factory):
    """A table whose run has many segments, and whose keys are of many lengths."""
    folder = tmp_path_factory.mktemp("large")
    keys = [f"{k * 2654435761:x}{'-' * (k % 7)}" for k in range(60_000)]
    table = pa.table({"k": keys, "v": [5] * len(keys), "x": [key * 3 for key in keys]})
    pq.write_table(table, folder / "all.parquet")
    subprocess.run([lakekey_binary, "merge", "t", "all.parquet", *RULE], cwd=folder, check=True)
    return folder / "t", keys


@pytest.mark.parametrize(
    ("flags", "count"),
    [
        (("--threads", 1), 3000),
        (("--stress-spill",), 300),
        (("--memory-limit", "16MB"), 60_000),
    ],
    ids=str,
)
def test_a_large_merge_is_the_same_under_stress_and_damage(lakekey, large, flags, count):
    table, keys = shutil.copytree(large[0], lakekey.folder / "t"), large[1]
    rng = random.Random(count)
    model = {key: (key, 5, key * 3) for key in keys}
    for damaged in (False, True):
        if damaged:
            run = max(cached(table, ".run"), key=lambda path: path.stat().st_size)
            data = bytearray(run.read_bytes())
            for at in rng.sample(range(len(data) // 2, len(data) - 4096), 200):
                data[at] ^= 1
            run.write_bytes(data)
        batch = {key: rng.randrange(4, 8) for key in rng.sample(keys, count)}
        batch |= {f"new {damaged} {i}": 1 for i in range(count // 3)}
        pq.write_table(
            pa.table({"k": list(batch), "v": list(batch.values())}), table.parent / "b.parquet"
        )
        found = counts(lakekey.json("merge", "t", "b.parquet", *flags))
        assert found["stale"] == sum(v < model[k][1] for k, v in batch.items() if k in model)
        for key, v in batch.items():
            _, old, x = model.get(key, (key, v, None))
            model[key] = (key, max(v, old), x)
    query = QueryBuilder().register("t", DeltaTable(table)).execute("SELECT * FROM t ORDER BY k")
    columns = pa.table(query.read_all()).to_pydict().values()
    assert list(zip(*columns, strict=True)) == sorted(model.values())


def test_pairs_that_spill_keep_each_rows_own_columns(lakekey):
    """At this limit the pairs of 100,000 rows go to disk, in several pieces for each range."""
    keys = list(range(100_000))
    pq.write_table(pa.table({"k": keys, "v": keys, "x": keys}), lakekey.folder / "all.parquet")
    lakekey("merge", "t", "all.parquet", *RULE)
    random.Random(1).shuffle(keys)
    batch = pa.table({"k": keys, "v": [k + k % 3 - 1 for k in keys]})
    pq.write_table(batch, lakekey.folder / "b.parquet")
    found = counts(lakekey.json("merge", "t", "b.parquet", "--memory-limit", "16MB"))
    assert found == {"stale": 33_334, "unchanged": 33_333, "updated": 33_333}
    assert rows(lakekey.folder / "t") == [(k, k + k % 3 // 2, k) for k in sorted(keys)]


@pytest.mark.parametrize("repeats", [0, 100_000])
def test_keys_that_spill_are_still_looked_up_in_the_runs(lakekey, repeats):
    table = start(lakekey, csv=HUNDRED)
    keys = [*range(50, 100_000), *[7] * repeats]
    append(table, k=keys, v=[0] * len(keys))
    found = check(lakekey, "--memory-limit", "16MB", status=1)
    assert (found["rows_scanned"], found["distinct_keys"]) == (len(keys), 100_000)
    assert found["duplicate_keys"] == 50 + bool(repeats)
