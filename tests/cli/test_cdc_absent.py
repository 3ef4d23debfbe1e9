"""cdc --absent: a field that an event lacks means the same in every run."""

import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from connectors import lines
from delta_tables import rows

pytestmark = pytest.mark.also_on("iceberg")

RULE = ("--key=k", "--sequence-by=s", "--delete-when=gone", "--input-format=jsonl")
FIRST = {"k": 0, "s": 0, "a": "a", "b": "b", "gone": False}


def apply(lakekey, events, *flags, status=0):
    return lakekey("cdc", "t", "-", *RULE, *flags, input=lines(events), status=status)


def table(lakekey):
    return rows(lakekey.folder / "t", "k, a, b")


def model(events, keeps):
    found = {}
    for event in sorted(events, key=lambda event: event["s"]):
        old = found.pop(event["k"], {})
        if not event["gone"]:
            found[event["k"]] = (old if keeps else {}) | event
    return [(k, row.get("a"), row.get("b")) for k, row in sorted(found.items())]


@pytest.mark.parametrize("size", [2, 9])
@pytest.mark.parametrize("choice", ["keep", "null"])
@pytest.mark.parametrize("stored", [[], ["--except=s", "--stress-spill"]])
def test_the_rows_do_not_depend_on_the_runs(lakekey, choice, size, stored):
    chance = random.Random(size)
    events = []
    for s in chance.sample(range(1, 100), 4 * size):
        values = {
            name: chance.choice([None, f"{name}{s}"])
            for name in chance.sample("ab", chance.randint(0, 2))
        }
        events.append({"k": chance.randrange(4), "s": s, "gone": chance.random() < 0.15} | values)
    apply(lakekey, [FIRST], f"--absent={choice}", *stored)
    for first in range(0, len(events), size):
        apply(lakekey, events[first : first + size], *stored)
    assert table(lakekey) == model([FIRST, *events], choice == "keep")


@pytest.mark.parametrize("kind", [[], ["--except=s"], ["--scd=2"]])
@pytest.mark.parametrize("choice", ["keep", "null"])
def test_a_run_stops_only_where_the_choice_matters(lakekey, kind, choice):
    lacking = {"k": 0, "s": 2, "a": "z", "gone": False}
    assert "--absent keep" in apply(lakekey, [FIRST, lacking], *kind, status=2).stderr
    deleted = {"k": 2, "s": 5, "gone": True}
    apply(lakekey, [FIRST, {"k": 1, "s": 1, "a": "x", "gone": False}, deleted], *kind)
    apply(lakekey, [lacking | {"k": 1}], *kind)
    for others in ([], [FIRST | {"k": 3}]):
        assert "the field b" in apply(lakekey, [lacking, *others], *kind, status=2).stderr
    apply(lakekey, [lacking, FIRST | {"k": 2}], f"--absent={choice}", *kind)
    found = set(table(lakekey))
    if kind == ["--scd=2"]:
        assert (0, "z", "b" if choice == "keep" else None) in found
    else:
        kept = "b" if choice == "keep" else None
        assert found == {(0, "z", kept), (1, "z", None)}
    other = "null" if choice == "keep" else "keep"
    assert "cannot change" in apply(lakekey, [], f"--absent={other}", status=2).stderr


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_files_with_different_columns_follow_the_choice(lakekey, ending):
    (lakekey.folder / "drops").mkdir()
    for name, row in [
        ("1", {"k": 0, "s": 1, "a": "a", "b": "b"}),
        ("2", {"k": 0, "s": 2, "a": "z"}),
    ]:
        path = lakekey.folder / f"drops/{name}.{ending}"
        if ending == "csv":
            path.write_text(f"{','.join(row)}\n{','.join(map(str, row.values()))}\n")
        else:
            pq.write_table(pa.Table.from_pylist([row]), path)
    command = ("cdc", "t", "drops", *RULE[:2])
    assert "--absent" in lakekey(*command, status=2).stderr
    lakekey(*command, "--absent=keep")
    assert table(lakekey) == [(0, "z", "b")]
