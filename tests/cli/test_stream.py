"""The rule of `stream`, its state, and what it quarantines."""

import json
import time
from random import Random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from delta_tables import rows
from deltalake import write_deltalake
from streaming import (
    FOLDER,
    Model,
    counts,
    drop,
    events,
    numbers,
    once,
    random_events,
    refusal,
)

BY_CLOCK = ("stream", "in", "-o", "out", "--key", "k", "--checkpoint", "state")
PATHS = ("stored-keys", "cached-keys", "cached-keys,read-ahead", "read-ahead", "filtered-keys")


@pytest.mark.parametrize("seed", range(18))
def test_any_batches_and_runs_give_what_the_model_does(lakekey, seed):
    random = Random(seed)
    late = ("emit", "drop", "quarantine")[seed % 3]
    lateness = random.choice([0, 4, 10, 25])
    model = Model(lateness=lateness, emits_late=late == "emit")
    flags = ["--late", late, "--lateness", f"{lateness}s", "--quarantine", "quarantined"]
    flags += ["--quarantine-duplicates", "--format", random.choice(["delta", "parquet"])]
    first = 0
    for run in range(4):
        batch = random_events(random, random.randint(10, 50), first)
        for event in random.sample(batch, 4):
            event["t"] += random.choice([0, 15, 40, 10**6, 10**10])
        first += len(batch)
        drop(lakekey, f"{run}.jsonl", batch)
        stress = random.choice([[], ["--stress-collide"], ["--threads=1"]])
        stress += ["--stress-force", PATHS[(seed // 3 + run) % len(PATHS)]]
        report = once(lakekey, *flags, "--batch-rows", random.choice([3, 7, 20, 1000]), *stress)
        before = {fate: len(members) for fate, members in model.fates.items()}
        model.take(batch)
        assert report["duplicates"] == len(model.fates["duplicate"]) - before["duplicate"]
        assert report["late"] == len(model.fates["late"]) - before["late"]
        assert report["state_keys"] == model.state_keys()
    assert numbers(lakekey.folder / "out") == model.output()
    quarantined = [(n, "duplicate") for n in model.fates["duplicate"]]
    quarantined += [(n, "late") for n in model.fates["late"] if late == "quarantine"]
    assert rows(lakekey.folder / "quarantined", "n, _lakekey_reason") == sorted(quarantined)


@pytest.mark.parametrize("memory", ["64MB", "4GB"])
def test_keys_are_remembered_as_the_state_outgrows_its_copy_in_memory(lakekey, memory):
    random = Random(memory)
    seen = {}
    for run, count in enumerate([20_000, 20_000, 80_000]):
        first = run * 100_000
        keys = [f"{random.randrange(150_000):0150}" for _ in range(count)]
        for n, key in enumerate(keys, first):
            seen.setdefault(key, n)
        table = pa.table({"k": keys, "t": [1] * count, "n": range(first, first + count)})
        pq.write_table(table, lakekey.folder / "rows")
        drop(lakekey, f"{run}.parquet", (lakekey.folder / "rows").read_bytes())
        report = once(lakekey, "--format=parquet", "--batch-rows=9000", "--memory-limit", memory)
        assert report["state_keys"] == len(seen)
    assert numbers(lakekey.folder / "out") == sorted(seen.values())


def test_a_batch_is_committed_although_the_one_read_ahead_of_it_fails(lakekey):
    drop(lakekey, "0.jsonl", [*events("a@0 b@0 c@0 d@0"), "{bad", *events("e@0", 4)])
    flags = ("--batch-rows=2", "--stress-force=cached-keys,read-ahead")
    assert "line 5" in refusal(lakekey, *flags)
    assert numbers(lakekey.folder / "out") == [0, 1, 2, 3]
    assert once(lakekey, *flags, "--quarantine=bad.jsonl")["rows_in"] == 2
    assert numbers(lakekey.folder / "out") == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(
    ("given", "emitted", "late"),
    [
        ("a@0 a@9 a@10", [0, 2], 0),
        ("a@0 a@6 a@12 a@18", [0, 2], 0),  # A duplicate does not extend the window.
        ("a@20 a@11 a@10", [0, 2], 0),  # It reaches back as far as forward.
        ("a@0 a@15 a@6", [0, 1], 0),  # An earlier time of the key still counts.
        ("a@0 b@19 a@1", [0, 1], 0),  # Behind the watermark, but remembered.
        ("a@0 b@20 a@1", [0, 1, 2], 1),
        ("a@30 b@20 c@19", [0, 1, 2], 1),
    ],
)
def test_edges_of_the_window(lakekey, given, emitted, late):
    drop(lakekey, "a.jsonl", events(given))
    assert once(lakekey)["late"] == late
    assert numbers(lakekey.folder / "out") == emitted


def test_a_time_next_year_makes_nothing_late_and_expired_keys_are_freed(lakekey):
    drop(lakekey, "1.jsonl", events("a@0 c@1 c@45 a@60"))
    assert counts(once(lakekey, "--late=drop")) == (4, 4, 0, 0, 2)
    drop(lakekey, "2.jsonl", events(f"z@{int(time.time()) + 365 * 86400} b@61 b@62", 4))
    report = once(lakekey, "--late=drop")
    assert counts(report) == (3, 2, 1, 0, 4)
    assert report["watermark"].startswith("1970-01-01T00:00:52")
    assert numbers(lakekey.folder / "out") == [0, 1, 2, 3, 4, 5]


@pytest.mark.parametrize("batch_rows", [1, 100])
@pytest.mark.parametrize(
    ("given", "emitted", "watermark"),
    [
        ("a@20 b@21 z@9000 a@22 c@23", [0, 1, 2, 4], "00:00:13"),
        ("z@9000 a@20 b@21 a@22", [0, 1, 2], "00:00:12"),
        ("z@9000 z@9000 z@9001 a@20 a@21", [0, 3], "00:00:11"),
        ("a@20 b@21 z@9000 z@9000 a@22 z@9000 b@23", [0, 1, 2], "00:00:13"),
        ("a@20 b@21 y@9000 c@19 z@9001 a@22", [0, 1, 2, 3, 4], "00:00:12"),
        ("a@20 b@21 y@9000 z@9001 a@22", [0, 1, 2, 3], "02:29:51"),  # A real jump.
        ("a@20 b@21 y@9000 a@22 c@0 z@9001", [0, 1, 2, 5], "02:29:51"),  # With stragglers.
        ("a@100 a@200 a@300 a@400", [0, 1, 2, 3], "00:04:50"),  # Each row is far ahead.
    ],
)
def test_one_event_far_ahead_does_not_move_the_watermark(
    lakekey, given, emitted, watermark, batch_rows
):
    all_events = events(given)
    for run, part in enumerate([all_events[:3], all_events[3:]]):
        drop(lakekey, f"{run}.jsonl", part)
        report = once(lakekey, "--late=drop", "--batch-rows", batch_rows)
    assert numbers(lakekey.folder / "out") == emitted
    assert watermark in report["watermark"]


def test_an_event_far_ahead_makes_nothing_late_under_a_long_ttl(lakekey):
    drop(lakekey, "1.jsonl", events("a@0 b@1 z@86400 c@2"))
    flags = ("--ttl=forever", "--event-time=t", "--lateness=1m", "--late=drop")
    assert counts(once(lakekey, *flags, command=BY_CLOCK)) == (4, 4, 0, 0, 4)


@pytest.mark.parametrize(
    ("times", "flags"),
    [
        (["2024-03-09T10:00:00Z", "2024-03-09T12:00:09+02:00", "2024-03-09T10:00:10Z"], []),
        ([5000, 14999, 15000], ["--time-unit=ms"]),
        ([0.5, 10.25, 10.5], []),
    ],
)
def test_kinds_of_event_time(lakekey, times, flags):
    drop(lakekey, "a.jsonl", [{"k": 1, "t": t, "n": n} for n, t in enumerate(times)])
    once(lakekey, *flags)
    assert numbers(lakekey.folder / "out") == [0, 2]


def test_milliseconds_taken_for_seconds_are_refused(lakekey):
    drop(lakekey, "a.jsonl", events("a@1710000000000"))
    assert "--time-unit" in refusal(lakekey)


def test_without_event_time_the_clock_decides(lakekey):
    drop(lakekey, "1.jsonl", events("a@0 b@0 a@9999"))
    assert counts(once(lakekey, "--ttl=1h", command=BY_CLOCK)) == (3, 2, 1, 0, 2)
    drop(lakekey, "2.jsonl", events("a@0", 3))
    assert counts(once(lakekey, "--ttl=1h", command=BY_CLOCK)) == (1, 0, 1, 0, 2)
    time.sleep(0.06)
    drop(lakekey, "3.jsonl", events("a@0 a@0", 4))
    assert counts(once(lakekey, "--ttl=50ms", command=BY_CLOCK)) == (2, 1, 1, 0, 1)
    assert numbers(lakekey.folder / "out") == [0, 1, 4]


def test_forever_must_be_asked_for_and_forgets_nothing(lakekey):
    drop(lakekey, "1.jsonl", events("a@0 b@1000000000 a@1000000000 c@0"))
    assert "--ttl forever" in refusal(lakekey, command=BY_CLOCK)
    report = once(lakekey, "--ttl=forever", "--event-time=t", command=BY_CLOCK)
    assert counts(report) == (4, 3, 1, 0, 3)


def test_a_key_of_two_columns_is_not_their_text_joined(lakekey):
    drop(lakekey, "1.csv", "k,j,t,n\nab,c,0,0\na,bc,0,1\nab,c,0,2\n")
    once(lakekey, "--key=j")
    assert numbers(lakekey.folder / "out") == [0, 1]


def test_expired_keys_leave_the_disk(lakekey):
    (lakekey.folder / "in").mkdir()
    sizes = []
    for step in range(8):
        keys = range(step * 20_000, (step + 1) * 20_000)
        table = pa.table({"k": keys, "t": [step * 20] * len(keys)})
        pq.write_table(table, lakekey.folder / f"in/{step}.parquet")
        assert once(lakekey, "--batch-rows=5000")["state_keys"] == 20_000
        sizes.append(sum(path.stat().st_size for path in lakekey.folder.glob("state/**/*.sst")))
    assert max(sizes) < 3 * sizes[0]
    pq.write_table(pa.table({"k": [-1, -2], "t": [10_000] * 2}), lakekey.folder / "in/last.parquet")
    report = once(lakekey)
    assert report["state_keys"] == 2
    assert report["state_bytes"] < sizes[0] / 20


def test_a_batch_that_spans_many_windows_counts_its_keys_exactly(lakekey):
    drop(lakekey, "1.csv", "k,t\n" + "".join(f"{t},{t}\n" for t in range(100_003)))
    assert once(lakekey)["state_keys"] == 20


BAD_LINES = [
    b'{"k": "x", "t": 1, "n"',
    b"[1]",
    b'{"k": "\xff", "t": 1}',
    b'{"k": "y", "t": 1, "n": "many"}',
    b'{"k": "y", "t": "noon", "n": 9}',
]


@pytest.mark.parametrize("line", BAD_LINES)
def test_a_malformed_record_stops_the_stream_at_its_line(lakekey, line):
    drop(lakekey, "1.jsonl", events("a@0"))
    once(lakekey)
    drop(lakekey, "2.jsonl", b'{"k": "b", "t": 1, "n": 1}\n\n' + line + b"\n")
    message = refusal(lakekey)
    assert "in/2.jsonl, line 3: " in message
    assert "--quarantine" in message
    assert numbers(lakekey.folder / "out") == [0]
    assert once(lakekey, "--quarantine=quarantined")["rejected"] == 1
    assert numbers(lakekey.folder / "out") == [0, 1]


def test_a_quarantine_keeps_malformed_bytes_and_whole_rows(lakekey):
    drop(lakekey, "1.jsonl", events("a@0"))
    once(lakekey)
    more = [b'{"t": 1, "n": 1}', b'{"k": "b", "n": 2}', b'{"k": "b", "t": 1, "n": 3}', b""]
    drop(lakekey, "2.jsonl", b"\n".join(BAD_LINES + more))
    report = once(lakekey, "--quarantine=quarantined")
    assert (report["rows_in"], report["rows_out"], report["rejected"]) == (8, 1, 7)
    quarantined = lakekey.folder / "quarantined"
    reasons = [(1, "null_key"), (2, "null_time")] + [(None, "malformed")] * 5
    assert rows(quarantined, "n, _lakekey_reason") == reasons
    records = rows(quarantined, "_lakekey_error, _lakekey_record, _lakekey_bytes")[:5]
    for line, (error, text, raw) in enumerate(records):
        assert error.startswith(f"in/2.jsonl, line {line + 1}: ")
        assert (raw or text.encode()) == BAD_LINES[line]


@pytest.mark.parametrize(
    ("name", "text", "bad"),
    [
        ("a.jsonl", 'oops\n{"k": "a", "t": 0, "n": 0}\n{"k": "b", "t": 0, "n": 1}\n', "oops"),
        ("a.csv", 'k,t,n\n"a\nb",0,0\nc,0,7,7\nd,0,1\n', "c,0,7,7"),
        ("a.csv", 'k,t,n\na,0,0\n"c,0,7\nd,0,1\n', '"c,0,7'),
    ],
)
def test_a_first_batch_can_have_a_malformed_record(lakekey, name, text, bad):
    drop(lakekey, name, text)
    once(lakekey, "--quarantine=quarantined.jsonl")
    assert numbers(lakekey.folder / "out") == [0, 1]
    assert json.loads((lakekey.folder / "quarantined.jsonl").read_text())["_lakekey_record"] == bad


def test_a_null_key_is_refused_by_default(lakekey):
    drop(lakekey, "a.csv", "k,t,n\na,0,0\n,1,1\n")
    assert "in/a.csv, line 3: the key (k) is NULL" in refusal(lakekey, status=1)
    assert not (lakekey.folder / "out").exists()


@pytest.mark.parametrize("sink", ["delta", "parquet"])
def test_a_new_field_stops_the_stream_until_it_may_evolve(lakekey, sink):
    flags = ("--format", sink, "--quarantine=quarantined")
    drop(lakekey, "1.jsonl", events("a@0"))
    once(lakekey, *flags)
    drop(lakekey, "2.jsonl", [{"k": "b", "t": 0, "n": 1, "extra": "x"}])
    assert "a new field, extra\nadd --evolve-schema" in refusal(lakekey, *flags)
    once(lakekey, *flags, "--evolve-schema")
    drop(lakekey, "3.jsonl", [{"n": 2, "t": 0, "k": "c"}])
    once(lakekey, *flags)
    lines = lakekey("cat", "out").stdout.split()
    assert sorted(lines) == ["a,0,0,", "b,0,1,x", "c,0,2,", "k,t,n,extra"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("-o out --checkpoint s --late drop", "add --event-time"),
        ("-o out --checkpoint s --quarantine-duplicates", "add --quarantine"),
        ("-o out --checkpoint s --quarantine q.parquet", "a .jsonl or .csv file"),
        ("-o out --checkpoint s --start latest", "for a Kafka source"),
        ("-o out.csv --checkpoint s", "cannot add batches"),
        ("-o in/out --checkpoint s", "would read what it writes"),
        ("-o out --checkpoint in/s", "taken for data"),
        ("-o out --checkpoint out/s", "taken for data"),
        ("-o out", "add --checkpoint"),
    ],
)
def test_usage(lakekey, arguments, message):
    drop(lakekey, "1.jsonl", events("a@0"))
    command = ("stream", "in", "--key=k", "--ttl=1h", *arguments.split())
    assert message in refusal(lakekey, command=command)


def test_a_checkpoint_may_hide_in_the_output(lakekey):
    drop(lakekey, "1.jsonl", events("a@0 a@1"))
    once(lakekey, command=(*FOLDER[:-1], "out/_checkpoint"))
    assert numbers(lakekey.folder / "out") == [0]


@pytest.mark.parametrize("kind", ["parquet", "delta"])
def test_a_bad_value_of_a_typed_source_is_quarantined(lakekey, kind):
    source = lakekey.folder / "in"
    good = {"k": ["a"], "t": [0], "n": [0]}
    bad = {"k": list("bcd"), "t": [1, 2**60, 2], "n": [2**40, 2, 3]}
    for number, columns in enumerate([good, bad]):
        if kind == "delta":
            write_deltalake(source, pa.table(columns), mode="append")
        else:
            source.mkdir(exist_ok=True)
            pq.write_table(pa.table(columns), source / f"{number}.parquet")
        if number == 1:
            assert "--quarantine" in refusal(lakekey, "--types=n=integer")
        once(lakekey, "--types=n=integer", "--quarantine=aside", "--batch-rows=2")
    assert numbers(lakekey.folder / "out") == [0, 3]
    records = rows(lakekey.folder / "aside", "_lakekey_record")
    assert [json.loads(record)["k"] for (record,) in records] == ["b", "c"]
