"""Proofs of version 3, which are chains of files.

`child` has the unique key `id`, with one NULL, and refers to `parent`. Each has had merges and a
check under `--stress-force proof-chain`. After the last proof, the parent's row 3 was updated.
"""

import tarfile
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def sample(lakekey):
    with tarfile.open(Path(__file__).parent / "index/v3.tar.xz") as archive:
        archive.extractall(lakekey.folder, filter="data")


def test_only_the_row_that_the_parent_lost_is_read(lakekey):
    assert len(list(lakekey.folder.glob("child/_lakekey/*/*.proof"))) > 2
    assert lakekey.json("check", "parent")["rows_scanned"] == 0
    report = lakekey.json("check", "child")
    assert (report["rows"], report["null_key_rows"], report["rows_scanned"]) == (5, 1, 1)
