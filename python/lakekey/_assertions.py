"""For users' own tests."""

from typing import Unpack

from lakekey import errors
from lakekey import options as o
from lakekey._commands import check


def assert_unique(
    source: o.Source,
    key: o.Names | None = None,
    *,
    exact: bool = False,
    allow_null: bool = False,
    where: str | None = None,
    **options: Unpack[o.Reading],
) -> None:
    """Raises an AssertionError that shows the repeated keys, unless the keys hold."""
    __tracebackhide__ = True
    report = check(source, key=key, exact=exact, allow_null=allow_null, where=where, **options)
    if not report:
        error = errors.NotUniqueError("violation", report.summary.rstrip(), "")
        error.report = report
        raise error
