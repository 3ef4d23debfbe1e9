"""A proof, a run or an audit's answer counts only while the files behind it are as they were."""

import io
import os
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from delta_tables import refused, rows
from deltalake import convert_to_deltalake, write_deltalake
from merging import merge, start
from remote import obey_conditions, on

IDS = [1001, 1002, 1003]
REPEATED = [1001, 1001, 1003]


def parquet_of(ids, padding=0):
    """As many ids always give as many bytes."""
    table = pa.table({"k": ids, "x": [" " * padding] * len(ids)})
    out = io.BytesIO()
    pq.write_table(table, out, compression="none", use_dictionary=False, write_statistics=False)
    return out.getvalue()


def make(lakekey, name="t", padding=0):
    """A table of another engine's, with a proven key. Returns its one data file."""
    table = lakekey.folder / name
    table.mkdir(parents=True)
    (table / "a.parquet").write_bytes(parquet_of(IDS, padding))
    convert_to_deltalake(table)
    lakekey("key", "add", name, "--key", "k")
    assert lakekey.json("check", name)["rows_scanned"] == 0
    return table / "a.parquet"


def overwrite(file, content):
    """Neither its size nor its modification time shows it."""
    before = file.stat()
    assert len(content) == before.st_size
    file.write_bytes(content)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize(
    "command",
    [
        "check t",
        "key export t",
        "key add t --key k --allow-null",
        "merge t new.csv",
        "check child",
    ],
)
@pytest.mark.parametrize("lost", ["part-*.parquet", "deletion_vector_*"])
def test_a_missing_file_is_an_error(lakekey, command, lost):
    table = start(lakekey, "--deletion-vectors", "on")
    merge(lakekey, "k,v,x\n2,6,new\n")
    (lakekey.folder / "new.csv").write_text("k,v,x\n9,1,z\n")
    lakekey("cat", "t", "-o", "child")
    lakekey("key", "add", "child", "--references", "k=t(k)")
    file = min(table.glob(lost))
    file.unlink()
    assert f"{file.name} is missing" in refused(lakekey, *command.split(), status=2)


def test_a_changed_deletion_vector_is_read_again(lakekey):
    table = start(lakekey, "--deletion-vectors", "on")
    merge(lakekey, "k,v,x\n2,6,new\n")
    [vector] = table.glob("deletion_vector_*")
    overwrite(vector, vector.read_bytes()[:-5] + b"\7" * 5)
    assert "checksum" in refused(lakekey, "check", "t", status=2)


@pytest.mark.parametrize("padding", [0, 2_000_000], ids=["small", "large"])
def test_a_file_that_now_repeats_a_key(lakekey, padding):
    overwrite(make(lakekey, "lake/t", padding), parquet_of(REPEATED, padding))
    assert lakekey.json("check", "lake/t", status=1)["duplicate_keys"] == 1
    assert lakekey.json("key", "export", "lake/t", status=1)["statements"] == []
    (lakekey.folder / "new.csv").write_text("k,x\n7,a\n")
    assert "1001" in refused(lakekey, "merge", "lake/t", "new.csv", status=1)
    assert "is false" in lakekey("sql", "SELECT sum(k) FROM t", "--lake", "lake", status=1).stderr


def test_a_merge_finds_the_keys_that_a_file_holds_now(lakekey):
    file = make(lakekey)
    overwrite(file, parquet_of([1003, 1007, 1001]))
    assert merge(lakekey, "k,x\n1007,new\n1002,new\n") == {"updated": 1, "inserted": 1}
    assert rows(file.parent) == [(1001, ""), (1002, "new"), (1003, ""), (1007, "new")]


@pytest.mark.parametrize("changed", ["parent", "child"])
def test_a_reference_is_proven_again(lakekey, changed):
    files = {name: make(lakekey, name) for name in ("parent", "child")}
    lakekey("key", "add", "child", "--references", "k=parent(k)")
    assert lakekey.json("check", "child")["rows_scanned"] == 0
    overwrite(files[changed], parquet_of([1001, 1002, 1009]))
    assert lakekey.json("check", "child", status=1)["orphan_rows"] == 1


def test_audit_reads_a_changed_table_again(lakekey):
    file = make(lakekey, "lake/t")
    (plain := lakekey.folder / "lake/u.csv").write_text("id\n1\n2\n")
    lakekey("audit", "lake")
    assert [table["unchanged"] for table in lakekey.json("audit", "lake")["tables"]] == [True] * 2
    overwrite(file, parquet_of(REPEATED))
    overwrite(plain, b"id\n1\n1\n")
    findings = lakekey.json("audit", "lake", status=1)["findings"]
    assert {finding["table"] for finding in findings} == {"t", "u"}
    file.unlink()
    assert not lakekey.json("audit", "lake")["complete"]


def test_an_audit_without_samples_stores_none(lakekey):
    make(lakekey, "lake/t")
    cache = lakekey.folder / "cache"
    lakekey("audit", "lake", "--no-samples", env={"XDG_CACHE_HOME": str(cache)})
    assert not cache.exists()


@pytest.mark.parametrize(("padding", "scanned"), [(0, 0), (2_000_000, 3)], ids=["small", "large"])
def test_a_copy_is_quick_after_one_check(lakekey, padding, scanned):
    table = make(lakekey, padding=padding).parent
    for name in ("copy", "altered"):
        shutil.copytree(table, lakekey.folder / name)
    assert [lakekey.json("check", "copy")["rows_scanned"] for _ in range(2)] == [scanned, 0]
    write_deltalake(lakekey.folder / "copy", pa.table({"k": [5], "x": [""]}), mode="append")
    assert lakekey.json("check", "copy")["rows_scanned"] == 1
    table.rename(lakekey.folder / "moved")
    assert lakekey.json("check", "moved")["rows_scanned"] == 0
    overwrite(lakekey.folder / "altered/a.parquet", parquet_of(REPEATED, padding))
    lakekey("check", "altered", status=1)


@pytest.mark.parametrize("kind", on("s3", "azure", "gcs"))
def test_objects_are_listed_and_not_asked_for_one_by_one(lakekey, remote_on, kind):
    remote = remote_on(kind)
    if kind == "gcs":
        obey_conditions(remote)
    days = "k,día\n" + "".join(f"{k},{k}\n" for k in range(40))
    stdin = ("-", "--input-format", "csv")
    lakekey("merge", remote / "t", *stdin, "--key", "k", "--partition-by", "día", input=days)
    remote.proxy.requests.clear()
    assert lakekey.json("check", remote / "t")["rows_scanned"] == 0
    assert len(remote.proxy.requests) < 20
    first, second, *_ = sorted(name for name in remote.names() if name.endswith(".parquet"))
    remote.write(first, remote.read(second))
    assert lakekey.json("check", remote / "t", status=1)["duplicate_keys"] == 1
    remote.delete(first)
    assert "is missing" in lakekey("check", remote / "t", status=2).stderr
