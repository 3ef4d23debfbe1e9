"""lakekey.Rule stands for prefer, latest, order_by and ties."""

import inspect

import pyarrow as pa
import pytest

import lakekey as lk

ROWS = pa.table({"id": [1] * 4, "src": ["x", "crm", "crm", "crm"], "n": [9, 1, None, 2]})


@pytest.mark.parametrize(
    ("rule", "winner"),
    [
        (lk.Rule.latest("n"), 9),
        (lk.Rule.latest("n", prefer={"src": ["crm"]}), 2),
        (lk.Rule(order=[lk.Order("n")]), 1),
        (lk.Rule(order=[lk.Order("n", descending=True, nulls_first=True)]), None),
        (lk.Rule(prefer={"src": ["crm"]}, ties="first"), 1),
    ],
)
def test_a_rule_chooses_the_winner(rule, winner):
    assert lk.dedup(ROWS, key="id", rule=rule).to_arrow()["n"].to_pylist() == [winner]


def test_a_rule_is_declared_as_its_keywords_are():
    lk.cat(ROWS.slice(0, 1), output="t")
    by_keywords = lk.key.add("t", key="id", latest=["n", "src"], ties="first")
    by_rule = lk.key.add("t", key="id", rule=lk.Rule.latest("n", "src", ties="first"))
    assert by_rule.key == by_keywords.key


def test_each_function_with_the_keywords_takes_a_rule():
    for function in (lk.dedup, lk.merge, lk.sync, lk.verify_sync, lk.key.add):
        assert {"order_by", "rule"} <= inspect.signature(function).parameters.keys()


def test_mistakes_are_refused():
    with pytest.raises(lk.UsageError, match="rule and ties both"):
        lk.dedup(ROWS, key="id", rule=lk.Rule.latest("n"), ties="first")
    with pytest.raises(lk.UsageError, match="rule is a str"):
        lk.dedup(ROWS, key="id", rule="n desc")
    with pytest.raises(lk.UsageError, match="order is not a list"):
        lk.Rule(order="n desc")
