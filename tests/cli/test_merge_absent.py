"""What a merge does with a field that a record lacks does not depend on the other records."""

import json
import random

import pytest

pytestmark = pytest.mark.also_on("iceberg")


def merge(lakekey, records, *flags, **options):
    lines = "".join(json.dumps(record) + "\n" for record in records)
    (lakekey.folder / "in.jsonl").write_text(lines)
    return lakekey("merge", "t", "in.jsonl", "--key", "k", *flags, **options)


def stored(lakekey):
    lines = lakekey("cat", "t", "--format", "jsonl").stdout.splitlines()
    return {record["k"]: record for record in map(json.loads, lines)}


def test_a_value_is_not_erased_on_a_guess(lakekey):
    merge(lakekey, [{"k": 1, "a": "x", "s": 5}, {"k": 2, "a": None, "s": 5}], "--latest", "s")
    before = stored(lakekey)
    error = merge(lakekey, [{"k": 3, "a": "y", "s": 6}, {"k": 1, "s": 6}], status=2).stderr
    assert "line 2 lacks the field a" in error
    assert "--absent keep" in error
    assert stored(lakekey) == before
    # It makes no difference to a stale record, to a stored NULL, or to a new key.
    merge(
        lakekey, [{"k": 1, "s": 4}, {"k": 2, "s": 6}, {"k": 3, "s": 6}, {"k": 4, "a": "z", "s": 6}]
    )
    assert {k: row["a"] for k, row in stored(lakekey).items()} == {1: "x", 2: None, 3: None, 4: "z"}


@pytest.mark.parametrize("absent", ["keep", "null"])
@pytest.mark.parametrize(("keys", "size"), [(8, 1), (8, 8), (70_000, 70_000)])
def test_batches_do_not_change_what_absence_means(lakekey, absent, keys, size):
    rng = random.Random(keys)
    old = {k: {"k": k, "a": f"a{k}", "n": k, "l": [k]} for k in range(keys - 2)}
    merge(lakekey, old.values())
    new = {"a": "new", "n": -1, "l": [-1, -2]}
    records = [
        {"k": k} | {name: rng.choice([new[name], None]) for name in new if rng.random() < 0.5}
        for k in rng.sample(range(keys), keys)
    ]
    for first in range(0, keys, size):
        merge(lakekey, records[first : first + size], "--absent", absent)
    kept = old if absent == "keep" else {}
    assert stored(lakekey) == {
        record["k"]: dict.fromkeys(new) | kept.get(record["k"], {}) | record for record in records
    }


def test_files_with_different_columns_are_records_too(lakekey):
    merge(lakekey, [{"k": k, "a": "x", "b": "x"} for k in (1, 2)])
    (lakekey.folder / "in").mkdir()
    (lakekey.folder / "in/1.csv").write_text("k,a\n1,y\n")
    (lakekey.folder / "in/2.csv").write_text("K,B\n2,x\n")
    assert "lacks the field" in lakekey("merge", "t", "in", status=2).stderr
    assert lakekey.json("merge", "t", "in", "--absent", "keep")["unchanged"] == 1
    assert stored(lakekey) == {1: {"k": 1, "a": "y", "b": "x"}, 2: {"k": 2, "a": "x", "b": "x"}}
