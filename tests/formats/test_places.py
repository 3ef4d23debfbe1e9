"""A table that got a row in partition a, b, a and b in turn, and was then compacted."""

import tarfile
from pathlib import Path


def test_the_places_of_compacted_rows(lakekey):
    with tarfile.open(Path(__file__).with_name("places") / "v1.tar.xz") as archive:
        archive.extractall(lakekey.folder, filter="data")
    kept = lakekey("dedup", "t", "--key", "k", "--ties", "last", "-o", "-").stdout.split()
    assert sorted(kept[1:]) == ["1,a,2", "10,a,0", "13,b,3"]
