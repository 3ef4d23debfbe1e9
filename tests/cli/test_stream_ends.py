"""The sources and sinks of `stream`, other than Kafka."""

import gzip
import io
import itertools
import json
import os
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from delta_tables import append, rows, version
from deltalake import DeltaTable
from streaming import (
    FOLDER,
    RULE,
    counts,
    drop,
    events,
    following,
    jsonl,
    numbers,
    once,
    refusal,
)

FROM_STDIN = ("stream", "-", *RULE, "--input-format")
FROM_TABLE = ("stream", "source", "-o", "out", *RULE)


def parquet(records):
    buffer = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(records), buffer)
    return buffer.getvalue()


def csv(records):
    return "k,t,n\n" + "".join(f"{r['k']},{r['t']},{r['n']}\n" for r in records)


ENCODINGS = {
    "parquet": parquet,
    "jsonl": lambda records: jsonl(records).encode(),
    "csv": lambda records: csv(records).encode(),
    "csv.gz": lambda records: gzip.compress(csv(records).encode()),
}


@pytest.mark.parametrize("ending", ENCODINGS)
def test_each_file_is_read_once_in_any_order_of_names(lakekey, ending):
    (lakekey.folder / "in").mkdir()
    assert counts(once(lakekey)) == (0, 0, 0, 0, 0)
    drop(lakekey, f"m.{ending}", ENCODINGS[ending](events("a@0 b@0 a@1 c@1 d@1")))
    assert counts(once(lakekey, "--batch-rows=2")) == (5, 4, 1, 0, 4)
    drop(lakekey, f"a.{ending}", ENCODINGS[ending](events("a@2 e@2", 5)))
    assert counts(once(lakekey)) == (2, 1, 1, 0, 5)
    assert counts(once(lakekey)) == (0, 0, 0, 0, 5)
    assert numbers(lakekey.folder / "out") == [0, 1, 3, 4, 6]


@pytest.mark.parametrize("ending", ENCODINGS)
@pytest.mark.parametrize("stays_open", [True, False])
def test_a_file_that_is_written_bit_by_bit_gives_each_row_once(lakekey, ending, stays_open):
    content = ENCODINGS[ending](events("a@0 b@0 c@0 d@0"))
    path = drop(lakekey, f"a.{ending}", b"")
    taken = 0
    with path.open("ab") as writer:
        if not stays_open:
            writer.close()
        for begin, end in itertools.pairwise([0, 3, 9, 15, len(content) - 4, len(content)]):
            with path.open("ab") as more:
                more.write(content[begin:end])
            taken += once(lakekey)["rows_in"]
    assert taken == 4
    assert rows(lakekey.folder / "out") == [(k, 0, n) for n, k in enumerate("abcd")]


def test_a_last_line_waits_for_its_writer_but_needs_no_line_break(lakekey):
    path = drop(lakekey, "a.csv", "k,t,n\na,0,0\nb,0,1")
    with path.open("a") as writer:
        assert once(lakekey)["rows_in"] == 1
        writer.write("2")
    once(lakekey)
    assert numbers(lakekey.folder / "out") == [0, 12]


def test_a_file_that_stays_unreadable_is_an_error(lakekey):
    path = drop(lakekey, "a.parquet", parquet(events("a@0"))[:-9])
    assert "in/a.parquet is left until it is complete" in lakekey(*FOLDER, "--once").stderr
    os.utime(path, (0, 0))
    assert "in/a.parquet" in refusal(lakekey)


def test_a_file_that_is_replaced_by_other_rows_is_read_from_its_start(lakekey):
    drop(lakekey, "a.jsonl", events("a@0"))
    once(lakekey)
    drop(lakekey, "a.jsonl", events("b@0 c@0", 1))
    assert "was replaced by a file with other rows" in lakekey(*FOLDER, "--once").stderr
    assert numbers(lakekey.folder / "out") == [0, 1, 2]


@pytest.mark.parametrize("ending", ["parquet", "jsonl"])
def test_hive_folders_become_columns(lakekey, ending):
    drop(lakekey, f"shop=x/a.{ending}", ENCODINGS[ending](events("a@0 a@1")))
    drop(lakekey, f"shop=y/a.{ending}", ENCODINGS[ending](events("a@0", 2)))
    once(lakekey, "--key=shop", "--partition-by=shop")
    assert rows(lakekey.folder / "out", "shop, n") == [("x", 0), ("y", 2)]
    assert DeltaTable(lakekey.folder / "out").metadata().partition_columns == ["shop"]


def test_a_delta_table_gives_its_rows_and_then_its_appends(lakekey):
    source = lakekey.folder / "source"
    append(source, k=["a", "b", "a"], t=[0, 0, 1], n=[0, 1, 2])
    assert once(lakekey, "--batch-rows=2", command=FROM_TABLE)["rows_in"] == 3
    append(source, k=["b", "c"], t=[2, 2], n=[3, 4])
    DeltaTable(source).optimize.compact()
    with following(lakekey, *FROM_TABLE) as stream:
        stream.take(2)
        append(source, k=["d"], t=[2], n=[5])
        assert stream.take(1)["lag"] == 0
        stream.stop()
    assert numbers(lakekey.folder / "out") == [0, 1, 4, 5]
    DeltaTable(source).delete("n = 0")
    assert "no append-only source" in refusal(lakekey, command=FROM_TABLE)
    shutil.rmtree(source)
    append(source, k=["z"], t=[0], n=[9])
    assert "has been replaced" in refusal(lakekey, command=FROM_TABLE)


@pytest.mark.parametrize(
    ("kind", "given", "kept"),
    [
        ("csv", "k,t,x\n007,0,1.50\n7,1,\n007,2,3", "k,t,x\n007,0,1.50\n7,1,\n"),
        (
            "jsonl",
            '{"k":1,"t":0,"x":1.50}\n{"k":1,"t":1,"x":2}\n{"k":2,"t":1,"y":[1]}\n',
            '{"k":1,"t":0,"x":1.50}\n{"k":2,"t":1,"y":[1]}\n',
        ),
    ],
)
def test_stdin_to_stdout_keeps_the_spelling(lakekey, kind, given, kept):
    command = (*FROM_STDIN, kind, "-o", "-", "--format", kind, "--batch-rows=1", "--once")
    result = lakekey(*command, "--json", input=given)
    assert result.stdout == kept
    assert counts(json.loads(result.stderr)) == (3, 2, 1, 0, 2)
    assert lakekey(*command, input=given).stdout == ""


def test_stdin_is_followed_in_full_batches_and_a_stop_keeps_what_was_read(lakekey):
    with following(lakekey, *FROM_STDIN, "jsonl", "-o", "out", "--batch-rows=2") as stream:
        stream.process.stdin.write(jsonl(events(" ".join(f"k{n}@0" for n in range(20)))))
        stream.process.stdin.flush()
        assert stream.batch()["rows_in"] == 2
        stream.stop()
    assert numbers(lakekey.folder / "out") == list(range(20))


def test_a_follower_prints_a_line_for_each_batch_and_stops_cleanly(lakekey):
    drop(lakekey, "1.jsonl", events("a@0 a@1 b@20 c@0"))
    with following(lakekey, *FOLDER, "--batch-rows=3") as stream:
        first, second = stream.batch(), stream.batch()
        drop(lakekey, "2.jsonl", events("b@21", 4))
        third = stream.batch()
        assert stream.stop() == ""
    assert [counts(first), counts(second), counts(third)] == [
        (3, 2, 1, 0, 1),
        (1, 1, 0, 1, 1),
        (1, 0, 1, 0, 1),
    ]
    assert [report["version"] for report in (first, second, third)] == [0, 1, None]
    assert first["lag"] > second["lag"] == 0 < first["state_bytes"]
    assert once(lakekey)["rows_in"] == 0


def test_a_long_run_checkpoints_the_log_of_its_table(lakekey):
    drop(lakekey, "1.jsonl", events(" ".join(f"k{n}@0" for n in range(23))))
    once(lakekey, "--batch-rows=1")
    out = lakekey.folder / "out"
    assert version(out) == 22
    assert (out / f"_delta_log/{20:020}.checkpoint.parquet").exists()
    for old in range(20):
        (out / f"_delta_log/{old:020}.json").unlink()
    drop(lakekey, "2.jsonl", events("k0@0 z@0", 23))
    once(lakekey)
    assert numbers(out) == [*range(23), 24]


def test_a_table_that_exists_gives_its_types_and_keeps_its_key(lakekey):
    out = lakekey.folder / "out"
    append(out, k=["z"], t=pa.array([0], pa.int32()), n=[9], note=["old"])
    lakekey("key", "add", "out", "--key=k")
    drop(lakekey, "1.csv", "k,t,n\n007,0,0\n7,0,1\n")
    once(lakekey)
    assert rows(out) == [("007", 0, 0, None), ("7", 0, 1, None), ("z", 0, 9, "old")]
    drop(lakekey, "2.csv", "k,t,n\n7,50,2\n")
    refusal(lakekey, status=1)
    assert numbers(out) == [0, 1, 9]


def test_files_may_be_removed_from_a_parquet_folder(lakekey):
    drop(lakekey, "1.jsonl", events("a@0 b@0"))
    once(lakekey, "--format=parquet")
    (part,) = lakekey.folder.glob("out/*.parquet")
    part.unlink()
    drop(lakekey, "2.jsonl", events("a@1 c@0", 2))
    once(lakekey, "--format=parquet")
    assert numbers(lakekey.folder / "out") == [3]
