"""Checks that each folder of the source includes only the folders before it.

usage: layers.py SOURCE_DIR

A command, or an application, does not include another.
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
    "delta",
    "io",
    "index",
    "query",
    "apply",
    "commands",
    "apps",
    "cli",
    "python",
)
INDEPENDENT_PARTS = ("commands", "apps")


def may_include(source: tuple[str, ...], header: tuple[str, ...]) -> bool:
    if header[0] == "lakekey":
        return True
    if source[0] not in LAYERS or header[0] not in LAYERS:
        return False
    if source[0] == header[0]:
        return source[0] not in INDEPENDENT_PARTS or source[1] == header[1]
    return LAYERS.index(header[0]) < LAYERS.index(source[0])


def violations(root: Path) -> Iterator[str]:
    for path in sorted([*root.rglob("*.h"), *root.rglob("*.cc")]):
        for header in re.findall(r'^#include "(.+?)"', path.read_text(), re.MULTILINE):
            if not may_include(path.relative_to(root).parts, Path(header).parts):
                yield f"{path} may not include {header}"


if __name__ == "__main__":
    sys.exit("\n".join(violations(Path(sys.argv[1]))) or None)
