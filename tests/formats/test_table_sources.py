"""Progress of format version 1 in source tables, which it knew by a path that has since changed.

`source` has the rows 1 and 2, which the stream `whole`, the pipeline and `replica` have read.
`holed` has 1, and then 2, 3, a NULL key and 4. That key stopped the stream `first` within its first
version, and `later` within an append.
"""

import tarfile
from pathlib import Path

import pytest

STREAM = "stream {0} -o {1} --checkpoint {1}-state --key k --event-time t --ttl 1s --once"


@pytest.fixture(autouse=True)
def sample(lakekey):
    with tarfile.open(Path(__file__).parent / "table_sources/v1.tar.xz") as archive:
        archive.extractall(lakekey.folder, filter="data")


def keys(lakekey, table):
    return sorted(int(row.split(",")[0]) for row in lakekey("cat", table).stdout.split()[1:])


@pytest.mark.parametrize(
    ("command", "table"),
    [
        (STREAM.format("source", "whole"), "whole"),
        ("run pipeline.sql --lake lake", "lake/t"),
        ("cdc replica source", "replica"),
    ],
)
def test_only_the_new_commits_are_read(lakekey, command, table):
    for k in (3, 4):
        lakekey(
            "cat", "-", "--input-format=csv", "-o", "source", "--append", input=f"k,t\n{k},{k}0"
        )
        assert lakekey.json(*command.split()).get("source_rows", 1) == 1
    assert keys(lakekey, table) == [1, 2, 3, 4]


@pytest.mark.parametrize("output", ["first", "later"])
def test_a_version_that_was_read_in_part_is_finished(lakekey, output):
    assert len(keys(lakekey, output)) in (2, 3)
    lakekey(*STREAM.format("holed", output).split(), "--quarantine=bad.jsonl")
    assert keys(lakekey, output) == [1, 2, 3, 4]
