"""NULL in a key, or in the order of a delete, never loses a row or a delete in silence."""

import pytest
from delta_tables import rows
from merging import STORED, merge, refuses, start

pytestmark = pytest.mark.also_on("iceberg")

DELETES = ("--delete-when", "op = 'D'")


def test_a_key_that_is_wholly_null_is_refused_or_quarantined(lakekey):
    table = start(lakekey)
    guests = "k,v,x\n,1,one\n,1,two\n4,1,d\n"
    assert "--null-keys keep" in refuses(lakekey, guests, status=1)
    assert merge(lakekey, guests, "--quarantine", "q") == {"inserted": 1, "rejected": 2}
    assert rows(lakekey.folder / "q", "x, _lakekey_reason") == [
        ("one", "null_key"),
        ("two", "null_key"),
    ]
    assert merge(lakekey, "k,v,x\n,1,one\n", "--null-keys", "group") == {"inserted": 1}
    assert merge(lakekey, "k,v,x\n,2,two\n", "--null-keys", "group") == {"updated": 1}
    assert rows(table) == [*STORED, (4, 1, "d"), (None, 2, "two")]


def test_a_key_that_is_partly_null_matches(lakekey):
    table = start(lakekey, csv="a,b,x\n1,,old\n", rule=("--key", "a,b"))
    assert merge(lakekey, "a,b,x\n1,,new\n") == {"updated": 1}
    refuses(lakekey, "a,b,x\n,,none\n", status=1)
    assert rows(table) == [(1, None, "new")]


def test_rows_that_were_set_aside_are_not_missing(lakekey):
    whole = "k,v,x\n1,5,a\n,5,guest\n"
    table = start(lakekey, "--null-keys", "keep", csv=whole)
    assert merge(lakekey, whole, "--delete-missing", "--quarantine", "q") == {
        "unchanged": 1,
        "rejected": 1,
    }
    assert len(rows(table)) == 2


@pytest.mark.parametrize(
    "rule", [("--latest", "v"), ("--latest", "v,x"), ("--prefer", "x=a", "--order-by", "v")]
)
def test_a_delete_with_only_its_key_deletes(lakekey, rule):
    table = start(lakekey, rule=("--key", "k", *rule))
    found = merge(lakekey, "op,k,v,x\nD,1,,\nD,1,,\nD,9,,\n", *DELETES)
    assert found == {"deleted": 1, "duplicates": 1, "unchanged": 1}
    assert rows(table) == STORED[1:]


def test_a_delete_that_cannot_be_ranked_is_refused(lakekey):
    start(lakekey, rule=("--key", "k", "--latest", "v,x"))
    for batch in ["U,1,6,z\nD,1,,\n", "D,1,,z\n"]:
        assert "k=1" in refuses(lakekey, "op,k,v,x\n" + batch, *DELETES, status=1)
    assert merge(lakekey, "op,k,v,x\nD,1,4,z\n", *DELETES) == {"stale": 1}
