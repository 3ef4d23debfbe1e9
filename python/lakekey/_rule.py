"""The winner rule as a value."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, Self, TypeAlias

from lakekey.errors import usage

Preferred: TypeAlias = Mapping[str, Sequence[object]]
Ties: TypeAlias = Literal["last", "first", "all", "error"]


@dataclass(frozen=True)
class Order:
    """A term of a rule's order. The row that sorts first wins."""

    #: A column, or SQL. A name that holds a comma goes in double quotes.
    expression: str
    _: KW_ONLY
    descending: bool = False
    #: Otherwise NULL loses, in either direction.
    nulls_first: bool = False

    def __str__(self) -> str:
        return self.expression + " desc" * self.descending + " nulls first" * self.nulls_first


@dataclass(frozen=True, kw_only=True)
class Rule:
    """Which row of a key wins: the first under `prefer`, then under `order`, then under `ties`."""

    #: A column and its values, best first: {"source": ["crm", "shop"]}.
    prefer: Preferred | None = None
    order: Sequence[Order] = ()
    ties: Ties | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.order, Sequence) or not all(
            isinstance(term, Order) for term in self.order
        ):
            raise usage("order is not a list of lakekey.Order", 'write order=[lakekey.Order("a")]')
        object.__setattr__(self, "order", tuple(self.order))

    @classmethod
    def latest(
        cls, column: str, *more: str, prefer: Preferred | None = None, ties: Ties | None = None
    ) -> Self:
        """The greatest values win."""
        order = [Order(each, descending=True) for each in (column, *more)]
        return cls(prefer=prefer, order=order, ties=ties)


def expand_rule(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords, with prefer, latest, order_by and ties in the place of `rule`."""
    others = dict(keywords)
    rule = others.pop("rule", None)
    if rule is None:
        return others
    if not isinstance(rule, Rule):
        raise usage(f"rule is a {type(rule).__name__}", 'write rule=lakekey.Rule.latest("a")')
    parts: dict[str, Any] = {
        "prefer": rule.prefer,
        "latest": None,
        "order_by": None,
        "ties": rule.ties,
    }
    for keyword in parts:
        if others.get(keyword) is not None:
            raise usage(f"rule and {keyword} both say which row wins", "use one of them")
    if all(term.descending and not term.nulls_first for term in rule.order):
        parts["latest"] = [term.expression for term in rule.order] or None
    else:
        parts["order_by"] = [*map(str, rule.order)]
    return others | {keyword: value for keyword, value in parts.items() if value is not None}
