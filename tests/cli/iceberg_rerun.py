"""Runs a test that was written for Delta tables in a folder on Iceberg tables in a namespace.

The table `t` becomes the namespace's `t`, whose files are in the test's folder `t`. Its snapshots
go by the numbers that Delta would give them.
"""

import json
import re
import types
import urllib.request
from pathlib import Path

import pyarrow as pa
from path_arguments import with_paths

#: The namespace of the running test, if it runs on Iceberg.
namespace = None

DELTA_NAMES = {"DeltaTable", "write_deltalake", "actions", "DeltaError"}


def is_about_delta(function, seen=None):
    """Whether the test, or a helper in its module, uses Delta's log, properties or engine."""
    seen = seen if seen is not None else set()

    def in_code(code):
        helpers = [function.__globals__.get(name) for name in set(code.co_names) - seen]
        seen.update(code.co_names)
        return (
            not DELTA_NAMES.isdisjoint(code.co_names)
            or any(map(in_constant, code.co_consts))
            or any(
                isinstance(helper, types.FunctionType)
                and helper.__module__ == function.__module__
                and is_about_delta(helper, seen)
                for helper in helpers
            )
        )

    def in_constant(value):
        if isinstance(value, types.CodeType):
            return in_code(value)
        if isinstance(value, tuple):
            return any(map(in_constant, value))
        return isinstance(value, str) and bool(re.search(r"_delta_log|\bdelta\.[a-z]", value))

    return in_code(function.__code__)


def holds(table):
    """Whether a path stands for a table of the namespace."""
    table = Path(table)
    return (
        namespace is not None
        and table.parent == namespace.location
        and re.fullmatch(r"\w+", table.name) is not None
        and (not table.exists() or (table / "metadata").is_dir() or is_leftover(table))
    )


def is_leftover(folder):
    return folder.is_dir() and {path.name for path in folder.iterdir()} in ({"data"}, {"_lakekey"})


def snapshot_ids(name):
    """By the number of each commit, from 0. pyiceberg would take longer to check the reply."""
    url = f"{namespace.catalog.uri}/v1/namespaces/{namespace.name}/tables/{name}"
    try:
        with urllib.request.urlopen(url) as reply:
            snapshots = json.load(reply)["metadata"]["snapshots"]
    except urllib.error.HTTPError as error:
        assert error.code == 404, error
        return {}
    return {each["sequence-number"] - 1: each["snapshot-id"] for each in snapshots}


def read(table):
    return namespace.read(Path(table).name)


def append(table, batch):
    name = Path(table).name
    if not namespace.catalog.table_exists(f"{namespace.name}.{name}"):
        namespace.create(name, batch)
        return
    stored = namespace.load(name)
    schema = stored.schema().as_arrow()
    stored.append(batch.cast(pa.schema(map(schema.field, batch.column_names))))


def with_names(args):
    """A command's arguments, and the tables that they name."""
    tables = []

    def name(word):
        if word in (".", str(namespace.location)):
            return namespace.url
        if not holds(namespace.location / word):
            return word
        tables.append(word)
        return namespace / word

    words = with_paths(args, namespace.location, name)
    for i, word in enumerate(words):
        if i > 0 and words[i - 1] == "--lake":
            words[i] = name(word)
        elif (
            i > 0 and words[i - 1] in ("--version", "--from", "--to") and tables and word.isdigit()
        ):
            words[i] = str(snapshot_ids(tables[0]).get(int(word), word))
    return words, tables


def as_for_delta(text, tables):
    """Output, with each name as a path and each snapshot as a number."""
    if isinstance(text, bytes):
        return text
    if re.search(r"\d{12}", text):
        for table in tables:
            for number, snapshot in snapshot_ids(table).items():
                text = text.replace(str(snapshot), str(number))
    return text.replace(namespace / "", "")
