"""`stream` across kills, rivals, and checkpoints that are lost, stale or damaged."""

import json
import shutil
from random import Random

import pytest
from delta_tables import rows
from streaming import (
    FOLDER,
    Model,
    drop,
    events,
    following,
    kill_at_random,
    numbers,
    once,
    random_events,
    refusal,
)

SINKS = pytest.mark.parametrize("sink", ["--format=delta", "--format=parquet"])


@pytest.mark.parametrize(
    ("sink", "quarantined"), [("delta", "quarantined.jsonl"), ("parquet", "quarantined")]
)
def test_a_hundred_kills_lose_and_repeat_nothing(lakekey, sink, quarantined):
    random = Random(sink)
    model = Model()
    malformed = []

    def feed():
        batch = random_events(random, 23, 23 * len(malformed))
        model.take(batch)
        malformed.append(f"bad {len(malformed):03}")
        drop(lakekey, f"{len(malformed):03}.jsonl", [*batch[:5], malformed[-1], *batch[5:]])

    command = (*FOLDER, "--format", sink, "--quarantine", quarantined, "--quarantine-duplicates")
    kill_at_random(lakekey, (*command, "--batch-rows=8"), random, 100, feed)
    assert once(lakekey, command=command)["state_keys"] == model.state_keys()
    assert numbers(lakekey.folder / "out") == model.output()
    if quarantined.endswith(".jsonl"):
        lines = map(json.loads, (lakekey.folder / quarantined).read_text().splitlines())
        kept = [(line.get("n"), line.get("_lakekey_record")) for line in lines]
    else:
        kept = rows(lakekey.folder / quarantined, "n, _lakekey_record")
    assert [n for n, record in kept if record is None] == model.fates["duplicate"]
    assert [record for _, record in kept if record is not None] == malformed


def test_a_batch_whose_commit_fails_leaves_nothing_in_the_quarantine_after_the_retry(lakekey):
    flags = ("--quarantine=quarantined", "--quarantine-duplicates")
    drop(lakekey, "1.jsonl", events("a@0"))
    once(lakekey, *flags)
    lakekey("key", "add", "out", "--key=k")
    drop(lakekey, "2.jsonl", events("a@1 a@15", 1))
    refusal(lakekey, *flags, status=1)
    lakekey("key", "drop", "out")
    once(lakekey, *flags)
    assert numbers(lakekey.folder / "out") == [0, 2]
    assert numbers(lakekey.folder / "quarantined") == [1]


@pytest.mark.parametrize(
    ("name", "is_cut"),
    [("aside", False), ("aside.jsonl", False), ("aside.jsonl", True), ("other.jsonl", False)],
)
def test_a_quarantine_that_has_moved_is_rolled_back_and_no_other(lakekey, name, is_cut):
    first = name.replace("other", "aside")
    drop(lakekey, "1.jsonl", events("a@0"))
    once(lakekey)
    lakekey("key", "add", "out", "--key=k")
    drop(lakekey, "2.jsonl", events("a@1 a@15", 1))
    refusal(lakekey, f"--quarantine={first}", "--quarantine-duplicates", status=1)
    lakekey("key", "drop", "out")
    if is_cut:
        (lakekey.folder / first).write_bytes((lakekey.folder / first).read_bytes()[:12])
    (lakekey.folder / "moved").mkdir()
    (lakekey.folder / first).rename(lakekey.folder / "moved" / first)
    (lakekey.folder / "moved" / "other.jsonl").write_text('{"n": 7}\n')
    once(lakekey, f"--quarantine=moved/{name}", "--quarantine-duplicates")
    lines = lakekey("cat", f"moved/{name}", "--format=jsonl").stdout.splitlines()
    assert [json.loads(line)["n"] for line in lines] == ([1] if name == first else [7, 1])


def two_batches(lakekey, sink):
    """Leaves a copy of the checkpoint as it was between them, in `earlier`."""
    drop(lakekey, "1.jsonl", events("a@0"))
    once(lakekey, sink)
    shutil.copytree(lakekey.folder / "state", lakekey.folder / "earlier")
    drop(lakekey, "2.jsonl", events("b@0", 1))
    once(lakekey, sink)


@SINKS
@pytest.mark.parametrize("lost", ["state", "state/keys"])
def test_a_lost_checkpoint_never_writes_a_row_twice(lakekey, sink, lost):
    two_batches(lakekey, sink)
    shutil.rmtree(lakekey.folder / lost)
    for _ in range(2):
        assert "could write them again" in refusal(lakekey, sink)
    assert numbers(lakekey.folder / "out") == [0, 1]


@SINKS
def test_a_stale_checkpoint_is_refused(lakekey, sink):
    two_batches(lakekey, sink)
    message = refusal(lakekey, sink, command=(*FOLDER[:-1], "earlier"))
    assert "of batch 1, and the output's of batch 2" in message
    assert numbers(lakekey.folder / "out") == [0, 1]
    assert once(lakekey, sink)["rows_in"] == 0


@SINKS
def test_a_lost_output_is_refused(lakekey, sink):
    two_batches(lakekey, sink)
    shutil.rmtree(lakekey.folder / "out")
    assert "does not go with out" in refusal(lakekey, sink)


def test_a_restored_table_goes_with_the_checkpoint_of_that_time(lakekey):
    two_batches(lakekey, "--format=delta")
    lakekey("table", "restore", "out", "--version=0")
    assert "does not go with out" in refusal(lakekey)
    once(lakekey, command=(*FOLDER[:-1], "earlier"))
    assert numbers(lakekey.folder / "out") == [0, 1]


@SINKS
def test_a_second_stream_shares_an_output_when_asked(lakekey, sink):
    two_batches(lakekey, sink)
    other = ("stream", "-", "--input-format=csv", *FOLDER[2:-1], "other", sink)
    once(lakekey, "--new-stream", command=other, input="k,t,n\nc,0,2\n")
    once(lakekey, command=other, input="k,t,n\nd,0,3\n")
    drop(lakekey, "3.jsonl", events("e@0", 4))
    once(lakekey, sink)
    assert numbers(lakekey.folder / "out") == [0, 1, 2, 3, 4]


@SINKS
def test_a_second_process_is_refused_on_the_checkpoint_or_a_copy(lakekey, sink):
    drop(lakekey, "1.jsonl", events("a@0"))
    once(lakekey, sink)
    shutil.copytree(lakekey.folder / "state", lakekey.folder / "copy")
    copy = ("stream", "-", "--input-format=csv", *FOLDER[2:-1], "copy", sink)
    with following(lakekey, *copy) as rival:
        rival.process.stdin.write("k,t,n\na,0,7\n")
        rival.process.stdin.flush()
        rival.take(1)
        assert "another process is using the checkpoint" in refusal(lakekey, command=copy)
        drop(lakekey, "2.jsonl", events("b@0", 1))
        once(lakekey, sink)
        output, _ = rival.process.communicate("b,0,1\n")
    assert "another process is writing this stream" in json.loads(output)["error"]["message"]
    assert numbers(lakekey.folder / "out") == [0, 1]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--key n --event-time t --ttl 10s", "with --key k"),
        ("--key k --ttl 10s", "with --event-time t"),
        ("--key k --event-time t --ttl 10s --time-unit ms", "another --time-unit"),
        ("--key k --event-time t --ttl 11s", "a TTL of 10s"),
    ],
)
def test_a_changed_rule_is_refused(lakekey, flags, message):
    drop(lakekey, "1.jsonl", events("a@0"))
    once(lakekey)
    command = ("stream", "in", "-o", "out", "--checkpoint=state", *flags.split())
    assert message in refusal(lakekey, command=command)


@pytest.mark.parametrize("is_same_file", [True, False])
def test_a_file_that_a_failed_ingestion_deleted_is_linked_again(lakekey, is_same_file):
    two_batches(lakekey, "--format=delta")
    older, *_, newest = sorted(lakekey.folder.glob("state/keys/*.sst"))
    shutil.copy(newest if is_same_file else older, lakekey.folder / "state/pending.sst")
    newest.unlink()
    if is_same_file:
        assert once(lakekey)["rows_in"] == 0
    else:
        assert "is damaged" in refusal(lakekey)


def test_a_damaged_checkpoint_is_an_error(lakekey):
    two_batches(lakekey, "--format=delta")
    for path in lakekey.folder.glob("state/keys/*.sst"):
        path.write_bytes(bytes(path.stat().st_size))
    assert "is damaged" in refusal(lakekey)
    assert numbers(lakekey.folder / "out") == [0, 1]
