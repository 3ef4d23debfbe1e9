"""Commands on URLs: what they read and write, and how much they ask of a store."""

import contextlib
import gzip
import io
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from delta_tables import rows
from deltalake import write_deltalake
from deltalake.exceptions import CommitFailedError
from merging import RULE, START, STORED, counts
from remote import Mirror, each_store, obey_conditions, on

from bench.proxy import unreliable

FROM_STDIN = ("-", "--input-format", "csv")


@pytest.fixture
def s3(remote_on):
    return remote_on("s3")


@pytest.fixture
def anywhere(remote_on, kind):
    remote = remote_on(kind)
    remote.proxy.meddle = unreliable(kind, share=0.1)
    if kind == "gcs":
        obey_conditions(remote)
    return remote


def rows_of(s3):
    return rows(s3 / "t", store=s3.for_delta_rs)


def they_append(s3, k):
    row = pa.table({"k": [k], "v": [1], "x": ["z"]})
    write_deltalake(s3 / "t", row, mode="append", storage_options=s3.for_delta_rs)


def parquet(table, **options):
    sink = io.BytesIO()
    pq.write_table(table, sink, **options)
    return sink.getvalue()


def noise(count, seed=0):
    keys, values = np.random.default_rng(seed).integers(0, 2**62, (2, count))
    return pa.table({"k": keys, "v": values, "w": values[::-1]})


def fetched(remote, ending=".parquet"):
    """The reads of such objects since the last call."""
    requests, remote.proxy.requests = remote.proxy.requests, []
    return [each for each in requests if each.method == "GET" and each.path.endswith(ending)]


@each_store
def test_files_folders_and_globs_are_read(lakekey, anywhere):
    anywhere.write("in/day=1/a b+é%20.csv", "k\n1\n")
    anywhere.write("in/day=2/b.csv.gz", gzip.compress(b"k\n2\n"))
    anywhere.write("in/_SUCCESS", "")
    anywhere.write("input.parquet", parquet(pa.table({"k": [3, 3]})))
    assert lakekey("cat", anywhere / "in").stdout == "k,day\n1,1\n2,2\n"
    assert lakekey("cat", anywhere / "in/*/b.*").stdout == "k,day\n2,2\n"
    assert lakekey("cat", anywhere / "in/day=1/a b+é%20.csv").stdout == "k\n1\n"
    assert lakekey.json("check", anywhere / "input.parquet", "--key", "k", status=1)["rows"] == 2
    for missing in ("i", "in.csv", "in/*.json"):
        assert lakekey.json("cat", anywhere / missing, status=2)["error"]["kind"] == "not_found"


@each_store
def test_a_file_is_written_whole_and_replaced_only_when_asked(lakekey, anywhere):
    large = noise(400_000)
    pq.write_table(large, lakekey.folder / "large.parquet")
    lakekey("cat", "large.parquet", "-o", anywhere / "out.parquet")
    assert len(written := anywhere.read("out.parquet")) > 8 << 20
    assert pq.read_table(pa.BufferReader(written)).equals(large)
    small = ("cat", *FROM_STDIN, "-o", anywhere / "out.parquet")
    assert "--overwrite" in lakekey(*small, input=START, status=2).stderr
    lakekey(*small, "--overwrite", input=START)
    assert lakekey("cat", anywhere / "out.parquet").stdout == START

    folder = ("cat", *FROM_STDIN, "-o", anywhere / "folder", "--format", "parquet")
    lakekey(*folder, input=START)
    assert "Delta table" in lakekey(*folder, "--overwrite", input=START, status=2).stderr
    assert anywhere.names() == {"out.parquet", "folder/part-00000.parquet"}


@each_store
def test_a_tables_life(lakekey, anywhere):
    table = anywhere / "t"
    checkpoints = ("--property", "delta.checkpointInterval=2")
    lakekey("merge", table, *FROM_STDIN, *RULE, "--partition-by", "x", *checkpoints, input=START)
    for batch in ("1,6,a/b é", "4,1,a", "2,6,a"):
        lakekey("merge", table, *FROM_STDIN, input=f"k,v,x\n{batch}\n")
    lakekey("table", "compact", table)
    vacuum = ("table", "vacuum", table, "--apply", "--retain-hours", 0, "--force")
    assert any(name.startswith("x=a/") for name in lakekey.json(*vacuum)["files"])
    assert lakekey.json("check", table)["distinct_keys"] == 4
    Mirror(lakekey.folder, anywhere).pull()
    assert rows(lakekey.folder / "t") == [(1, 6, "a/b é"), (2, 6, "a"), (3, 5, "c"), (4, 1, "a")]


def test_delta_rs_shares_a_table(lakekey, s3):
    lakekey("merge", s3 / "t", *FROM_STDIN, *RULE, input=START)

    def theirs():
        for k in range(10, 15):
            # delta-rs gives up on an append, and leaves nothing, if a merge deletes rows first.
            while True:
                with contextlib.suppress(CommitFailedError):
                    they_append(s3, k)
                    break

    with ThreadPoolExecutor() as pool:
        appending = pool.submit(theirs)
        for v in range(6, 11):
            lakekey("merge", s3 / "t", *FROM_STDIN, input=f"k,v,x\n1,{v},a\n")
        appending.result()
    assert rows_of(s3) == [(1, 10, "a"), *STORED[1:], *((k, 1, "z") for k in range(10, 15))]
    assert lakekey.json("check", (s3 / "t/").replace("s3:", "s3a:"))["rows"] == 8


def test_cdc_keeps_its_state_in_the_store(lakekey, s3):
    cdc = ("cdc", s3 / "t", s3 / "events", "--key=k", "--sequence-by=s", "--delete-when=x IS NULL")
    s3.write("events/1.csv", "k,s,x\n1,1,a\n2,5,\n")
    lakekey(*cdc)
    s3.write("events/2.csv", "k,s,x\n1,2,b\n2,4,late\n")
    assert counts(lakekey.json(*cdc)) == {"updated": 1, "stale": 1}
    assert rows_of(s3) == [(1, 2, "b")]


def test_a_stream_reads_each_object_once(lakekey, s3):
    stream = ("stream", s3 / "in", "-o", s3 / "t", "--key=k", "--ttl=1h", "--once", "--checkpoint")
    s3.write("in/1.csv", "k\n1\n1\n2\n")
    assert lakekey.json(*stream, "state")["rows_out"] == 2
    s3.write("in/2.csv", "k\n2\n3\n")
    assert lakekey.json(*stream, "state")["rows_in"] == 2
    assert rows_of(s3) == [(1,), (2,), (3,)]
    assert "local folder" in lakekey(*stream, s3 / "state", status=2).stderr
    to_folder = (*stream[:3], s3 / "files", *stream[4:], "other", "--format=parquet")
    assert "renaming" in lakekey(*to_folder, status=2).stderr


@pytest.mark.parametrize("kind", on("s3", "azure"))
def test_a_listing_goes_on_past_its_first_page(lakekey, remote_on, kind):
    remote = remote_on(kind)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: remote.write(f"in/_{n}", ""), range(1000)))
    remote.write("in/0.csv", "k\n1\n")
    remote.write("in/z.csv", "k\n2\n")
    assert lakekey("cat", remote / "in").stdout == "k\n1\n2\n"


def test_check_fetches_the_key_column_once_and_many_pieces_at_a_time(lakekey, s3):
    for n in range(8):
        s3.write(f"in/{n}.parquet", parquet(noise(100_000, n % 7), use_dictionary=False))
    together = threading.Barrier(4)

    def meet(request):
        if request.path.endswith(".parquet") and not met.is_set():
            together.wait(timeout=20)
            met.set()

    met = threading.Event()
    s3.proxy.meddle = meet
    report = lakekey.json("check", s3 / "in", "--key", "k", "--threads", 1, status=1)
    assert (report["surplus_rows"], met.is_set()) == (100_000, True)
    reads = fetched(s3)
    assert len(reads) == 8 * 2
    assert sum(read.bytes_fetched for read in reads) < 1.1 * 8 * 800_000
    assert lakekey.json("dedup", s3 / "in", "--exact", "--dry-run")["removed"] == 100_000
    assert len(fetched(s3)) == 8 * 2


def test_a_merge_fetches_a_little_of_the_index_and_none_of_the_data(lakekey, s3):
    stored = noise(300_000)
    pq.write_table(stored, lakekey.folder / "in.parquet")
    lakekey("merge", s3 / "t", "in.parquet", *RULE)
    index_bytes = sum(size for name, (size, _) in s3.stamps().items() if name.endswith(".run"))
    s3.proxy.requests.clear()
    batch = f"k,v,w\n{stored['k'][7]},{2**62},0\n1,1,1\n"
    report = lakekey.json("merge", s3 / "t", *FROM_STDIN, input=batch)
    assert counts(report) == {"inserted": 1, "updated": 1}
    assert sum(each.bytes_fetched for each in s3.proxy.requests) < index_bytes / 10
    assert len(s3.proxy.requests) < 30


def test_the_files_of_many_partitions_are_sent_together(lakekey, s3):
    together = threading.Barrier(4)

    def meet(request):
        if request.method == "PUT" and request.path.endswith(".parquet"):
            together.wait(timeout=20)

    s3.proxy.meddle = meet
    write = ("cat", *FROM_STDIN, "-o", s3 / "t", "--partition-by", "p", "--threads", 1)
    lakekey(*write, input="k,p\n1,1\n2,2\n3,3\n4,4\n")
    assert rows_of(s3) == [(n, n) for n in range(1, 5)]


@pytest.mark.parametrize(
    "info",
    [
        {"engineInfo": "Apache-Spark/4.0.1 Delta-Lake/4.0.0"},
        {"engineInfo": "Databricks-Runtime/15.4.x-scala2.12"},
        {"isBlindAppend": True},
    ],
    ids=["spark", "databricks", "old spark"],
)
def test_a_table_that_spark_wrote_to_needs_a_flag(lakekey, s3, info):
    lakekey("cat", *FROM_STDIN, "-o", s3 / "t", input=START + "3,6,d\n")
    commit = {"commitInfo": {"timestamp": int(time.time() * 1000), "operation": "WRITE"} | info}
    s3.write(f"t/_delta_log/{1:020}.json", json.dumps(commit))
    they_append(s3, 4)
    fix = ("dedup", s3 / "t", *RULE, "--in-place")
    append = ("cat", *FROM_STDIN, "-o", s3 / "t", "--append")
    before = s3.names()
    for command in ((*fix, "--quarantine", s3 / "q"), append, ("table", "compact", s3 / "t")):
        error = lakekey.json(*command, input=START, status=2)["error"]
        assert "version 1" in error["message"]
        assert "--allow-spark-writers" in error["hint"]
    assert lakekey.json(*fix, "--dry-run")["removed"] == 1
    assert s3.names() == before
    assert lakekey.json(*fix, "--allow-spark-writers", "--quarantine", s3 / "q")["version"] == 3
    lakekey(*append, input=START, status=2)


@pytest.mark.parametrize(("kind", "status"), [("s3", 2), ("azure", 0)])
def test_spark_is_minded_when_it_wins_a_race_on_s3_alone(lakekey, remote_on, kind, status):
    remote, commit = remote_on(kind), f"t/_delta_log/{1:020}.json"
    append = ("cat", *FROM_STDIN, "-o", remote / "t", "--append")
    lakekey(*append, input=START)

    def win(request):
        if request.method == "PUT" and request.path.endswith(commit):
            remote.write(commit, json.dumps({"commitInfo": {"engineInfo": "Apache-Spark/4.0.1"}}))

    remote.proxy.meddle = win
    lakekey(*append, input=START, status=status)
    assert lakekey.json("table", "describe", remote / "t")["rows"] == (3 if status else 6)
