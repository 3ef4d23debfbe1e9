"""Further unique keys on a Table."""

import pyarrow as pa
import pytest

import lakekey as lk


def test_a_table_declares_keeps_and_drops_a_further_key(tmp_path):
    table = lk.Table(tmp_path / "t")
    with pytest.warns(UserWarning, match="created"):
        table.merge(pa.table({"id": [1, 2], "team": [7, 7], "email": ["a", "b"]}), key="id")
    [key] = table.add_key(unique=["team", "lower(email)"], where="id > 0").unique_keys
    assert key == {"columns": ["team", "lower(email)"], "where": "id > 0"}
    assert table.merge(pa.table({"id": [1, 2], "email": ["B", "A"]})).updated == 2
    taken = pa.table({"id": [3], "team": [7], "email": ["a"]})
    with pytest.raises(lk.Error, match="unique key"):
        table.merge(taken)
    assert table.check().unique_keys[0]["duplicate_keys"] == 0
    assert table.drop_key(unique="team,lower(email)").unique_keys == []
    assert table.merge(taken).inserted == 1
