"""Databricks' create_auto_cdc_flow, in terms of cdc."""

import re
from collections.abc import Sequence
from typing import Any, Literal, Unpack

from lakekey import options as o
from lakekey._commands import cdc
from lakekey._values import quoted
from lakekey.errors import usage
from lakekey.reports import CdcReport


def _text(name: str, value: object) -> Any:
    if value is None or isinstance(value, str):
        return value
    raise usage(
        f"{name} takes text, and not a {type(value).__name__}",
        'write "id" for col("id"), and "op = \'D\'" for expr("op = \'D\'")',
    )


def _columns(name: str, names: Sequence[str] | None) -> list[str] | None:
    if names is None:
        return None
    plain = [_text(name, item) for item in ([names] if isinstance(names, str) else names)]
    return [item if item.startswith("`") else quoted(item) for item in plain]


def create_auto_cdc_flow(
    target: o.Path,
    source: o.Source,
    keys: Sequence[str],
    sequence_by: o.Names,
    ignore_null_updates: bool = False,
    apply_as_deletes: str | None = None,
    apply_as_truncates: str | None = None,
    column_list: Sequence[str] | None = None,
    except_column_list: Sequence[str] | None = None,
    stored_as_scd_type: Literal[1, 2, "1", "2"] = 1,
    track_history_column_list: Sequence[str] | None = None,
    track_history_except_column_list: Sequence[str] | None = None,
    name: str | None = None,
    once: bool = False,
    **options: Unpack[o.Changing],
) -> CdcReport:
    """Applies, now, the events in `source` that the table at `target` has not yet taken.

    Conditions are DuckDB SQL. With `once`, a flow of this `name` runs only the first time.
    """
    if once and not name:
        raise usage("a flow that runs once needs a name", 'add one, such as name="backfill"')
    order = sequence_by if isinstance(sequence_by, list | tuple) else [sequence_by]
    sequence = ",".join(_text("sequence_by", item) for item in order)
    fields = re.fullmatch(r"\s*struct\s*\((.*)\)\s*", sequence, re.IGNORECASE | re.DOTALL)
    given: Any = {
        "key": _columns("keys", keys),
        "sequence_by": fields[1] if fields else sequence,
        "ignore_null_updates": ignore_null_updates,
        "delete_when": _text("apply_as_deletes", apply_as_deletes),
        "truncate_when": _text("apply_as_truncates", apply_as_truncates),
        "columns": _columns("column_list", column_list),
        "except_": _columns("except_column_list", except_column_list),
        "scd": stored_as_scd_type,
        "track_history": _columns("track_history_column_list", track_history_column_list),
        "track_history_except": _columns(
            "track_history_except_column_list", track_history_except_column_list
        ),
        "txn": f"lakekey.once.{name}:0" if once else None,
    }
    return cdc(target, source, **(given | options))
