import datetime
import decimal
import pathlib

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import lakekey as lk


def column(report, name="v"):
    return report.to_arrow()[name].to_pylist()


@pytest.fixture
def table():
    lk.cat(pa.table({"k": [1, 2, 3], "s": ["a,b", '"\0', ""], "v": [10, 20, 30]}), output="t")
    lk.key.add("t", key="k")
    return lk.Table("t")


@pytest.mark.parametrize(
    "kind",
    [
        list,
        iter,
        np.array,
        pd.Series,
        pl.Series,
        pa.array,
        lambda keys: pa.chunked_array([keys]),
        lambda keys: [(key,) for key in keys],
        lambda keys: pd.DataFrame({"k": keys}),
        lambda keys: pl.DataFrame({"other": keys, "k": keys}),
    ],
)
def test_keys_may_be_any_collection(table, kind):
    assert column(table.get(kind([3, 1]))) == [30, 10]


def test_one_key_is_a_value_or_a_tuple(table):
    assert column(lk.get("t", 2)) == column(table.get("2")) == column(table.get(2.0)) == [20]
    assert column(table.get(["a,b", '"\0', "", None], key="s")) == [10, 20, 30]
    assert column(table.get((1, "a,b"), key=["k", "s"])) == [10]
    pathlib.Path("keys.csv").write_text("k\n3\n")
    assert column(table.get(pathlib.Path("keys.csv"))) == [30]
    assert table.get([]) and column(table.get([])) == []
    assert not table.get([1, 9]) and table.get([1, 9]).missing_keys == [{"k": 9}]
    with pytest.raises(lk.UsageError, match="has 2 parts"):
        table.get((1, 2))
    with pytest.raises(lk.UsageError, match="cannot be a part of a key"):
        table.get({"k": 1})


def test_parts_keep_their_python_types():
    zone = datetime.timezone(datetime.timedelta(hours=2))
    key = {
        "d": datetime.date(2024, 2, 29),
        "at": datetime.datetime(2024, 1, 2, 3, 4, 5, 6, tzinfo=zone),
        "n": decimal.Decimal("1E+3"),
        "f": 1e-7,
        "b": b"\0\xff",
        "yes": False,
    }
    lk.cat(pa.Table.from_pylist([key | {"n": decimal.Decimal("1000.00"), "v": 1}]), output="t")
    assert column(lk.get("t", tuple(key.values()), key=list(key))) == [1]


def test_a_handle_sees_each_commit(table):
    assert column(table.get(1)) == [10]
    lk.merge("t", pa.table({"k": [1], "v": [11]}))
    assert column(table.get(1)) == [11]
    assert column(table.get(1, version=1)) == [10]
    assert table.diff(from_=1).columns == {"v": 1}


def test_the_report_of_diff_holds_changes_that_merge_takes(table):
    wanted = pd.DataFrame({"k": [2, 3, 4], "v": [20, 31, 40], "s": ['"\0', "", "d"]})
    wanted["s"] = wanted["s"].astype("category")
    changes = table.diff(wanted)
    assert not changes and (changes.inserted, changes.updated, changes.deleted) == (1, 1, 1)
    assert column(changes, "_change") == ["update", "insert", "delete"]
    table.merge(changes, delete_when="_change = 'delete'", except_="_change")
    assert lk.diff(wanted, table, dry_run=True).unchanged == 3
