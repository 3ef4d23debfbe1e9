"""Deletes and repointing, as functions and on handles that stay open."""

import pyarrow as pa
import pytest

import lakekey as lk

pytestmark = pytest.mark.filterwarnings("ignore::lakekey.LakekeyWarning")


@pytest.fixture
def shop():
    with lk.Table("customers") as customers, lk.Table("orders") as orders:
        customers.merge(pa.table({"id": [1, 2, 3], "email": ["a", "a", "b"]}), key="id")
        orders.merge(pa.table({"id": [10, 11], "customer": [1, 3]}), key="id")
        orders.add_key(references="customer=customers(id)")
        yield customers, orders


def owners(orders):
    return {row["id"]: row["customer"] for row in pa.table(orders.cat()).to_pylist()}


def test_a_handle_sees_the_children_of_today(shop):
    customers, orders = shop
    assert customers.delete(2, dry_run=True).deleted == 1
    lk.merge("orders", pa.table({"id": [12], "customer": [2]}))
    with pytest.raises(lk.ViolationError, match="orphan 1 row") as refusal:
        customers.delete(2)
    assert "cascade=True" in refusal.value.hint
    report = lk.delete("customers", pa.table({"id": [2, 3, 4]}), cascade=True)
    assert (report.deleted, report.missing, report.cascaded) == (2, 1, 2)
    assert owners(orders) == {10: 1}


def test_dedup_repoints_and_maps(shop):
    customers, orders = shop
    report = customers.dedup(key="email", latest="id", in_place=True, repoint=True, map="map.csv")
    assert (report.repointed, report.children[0]["rows"]) == (1, 1)
    assert owners(orders) == {10: 2, 11: 3}
    assert pa.table(lk.cat("map.csv"))["winner_id"].to_pylist() == [2]
