"""Checks that each folder of the source includes only the folders before it.

usage: layers.py SOURCE_DIR

A command, or an application, does not include another. Only catalog/ knows of a table format,
or of a particular catalog.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

LAYERS = (
    "base",
    "storage",
    "types",
    "format",
    "sql",
    "keys",
    "table",
    "delta",
    "iceberg",
    "catalog",
    "io",
    "index",
    "query",
    "apply",
    "commands",
    "apps",
    "handles",
    "cli",
    "python",
)
INDEPENDENT_PARTS = ("commands", "apps")
TABLE_FORMATS = ("delta", "iceberg")


def may_include(source: tuple[str, ...], header: tuple[str, ...]) -> bool:
    if header[0] == "lakekey":
        return True
    if source[0] not in LAYERS or header[0] not in LAYERS:
        return False
    if source[0] == header[0]:
        return source[0] not in INDEPENDENT_PARTS or source[1] == header[1]
    if header[0] in TABLE_FORMATS:
        return source[0] == "catalog"
    if header[0] == "catalog" and len(header) > 2:
        return False
    return LAYERS.index(header[0]) < LAYERS.index(source[0])


def violations(root: Path) -> Iterator[str]:
    for path in sorted([*root.rglob("*.h"), *root.rglob("*.cc")]):
        source, text = path.relative_to(root).parts, path.read_text()
        for header in re.findall(r'^#include "(.+?)"', text, re.MULTILINE):
            if not may_include(source, Path(header).parts):
                yield f"{path} may not include {header}"
        for name in TABLE_FORMATS:
            is_named = re.search(rf"(?<![\w:]){name}::|lakekey::{name}\b", text)
            if is_named and source[0] not in (name, "catalog"):
                yield f"{path} may not name the namespace {name}"


if __name__ == "__main__":
    sys.exit("\n".join(violations(Path(sys.argv[1]))) or None)
