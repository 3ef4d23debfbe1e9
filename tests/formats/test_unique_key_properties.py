"""A table whose key is lower(code), with two further keys, and their runs and proofs."""

import tarfile
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def sample(lakekey):
    with tarfile.open(Path(__file__).with_name("unique_keys") / "v1.tar.xz") as archive:
        archive.extractall(lakekey.folder, filter="data")


def test_the_declarations_and_their_proofs(lakekey):
    shown = lakekey.json("key", "show", "t")
    assert shown["key"] == ["lower(code)"]
    assert sorted(shown["unique_keys"], key=str) == [
        {"columns": ["lower(trim(email))"], "where": "NOT gone"},
        {"columns": ["seat"], "where": None},
    ]
    assert lakekey.json("check", "t")["rows_scanned"] == 0


@pytest.mark.parametrize(
    ("row", "status"),
    [("A,x,9,false", 1), ("d,ANN,9,false", 1), ("d,x,2,false", 1), ("d,ANN,9,true", 0)],
)
def test_each_key_is_enforced(lakekey, row, status):
    (lakekey.folder / "in.csv").write_text(f"code,email,seat,gone\n{row}\n")
    lakekey("cat", "in.csv", "-o", "t", "--append", status=status)
