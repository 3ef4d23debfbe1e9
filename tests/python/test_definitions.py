"""The shell and Python have the same commands and options, and the package's types are of use."""

import functools
import inspect
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import lakekey as lk
from lakekey import _native

COMMANDS = json.loads(_native.definitions())["commands"]
SCRIPT = """
from datetime import timedelta
import lakekey

report = lakekey.merge("t", "a.csv", key=["id"], except_="op", ties="first", max_delete="80%")
inserted: int = report.inserted
version: int | None = report.version
rows: list[list[object]] = lakekey.sql("FROM t", timeout=timedelta(seconds=1)).rows
lakekey.cdc("t", lakekey.cat("a.csv"), scd=2, on_batch=lambda batch: batch.deleted)
lakekey.dedup("t", key="id", rule=lakekey.Rule.latest("a", "b", ties="first"))
lakekey.table.alter("t", rename={"a": "b"})
lakekey.assert_unique("t", "id", threads=1)
with lakekey.Session("lake", strict=True) as session:
    table: lakekey.Table = session.table("t")
    updated: int = table.merge(lakekey.Table("u", threads=1), key="id").updated
    lakekey.check(table)
"""
MISTAKES = [
    'lakekey.merge("t", "a.csv", kee="id")',
    'lakekey.merge("t", "a.csv", ties="some")',
    'lakekey.merge("t", "a.csv", insert_only="yes")',
    'lakekey.merge("t", "a.csv", rule="a desc")',
    'lakekey.merge("t", "a.csv").insertd',
    'lakekey.table.restore("t")',
    'lakekey.Table("t").add_key(kee="id")',
    'lakekey.Session("lake", on_fanout="never")',
]


def commands_in_help(lakekey, *group):
    listed = lakekey(*group, "--help").stdout.split("Examples")[0].partition("SUBCOMMANDS")[2]
    for name in re.findall(r"^  ([a-z]+)  ", listed, re.MULTILINE):
        yield from list(commands_in_help(lakekey, *group, name)) or [(*group, name)]


def test_every_flag_of_every_command_is_a_keyword(lakekey):
    of_the_shell = ("completion", "verifier")
    commands = [words for words in commands_in_help(lakekey) if words[0] not in of_the_shell]
    assert ("key", "add") in commands and ("merge",) in commands
    for words in commands:
        shown = lakekey(*words, "--help").stdout
        flags = set(re.findall(r"^(?:  -\w, +| {11})(--[a-z-]+)", shown, re.MULTILINE))
        options = COMMANDS[" ".join(words)]["options"]
        keywords = {option["name"]: option["keyword"] for option in options}
        described = " ".join(shown.split())
        assert all(option["help"] in described for option in options if option["name"] in flags)
        assert flags - {"--help"} == {name for name in keywords if name.startswith("--")}
        parameters = inspect.signature(functools.reduce(getattr, words, lk)).parameters
        # An option without a keyword, such as --json, is defined as the shell's own.
        of_python = {"on_batch", "rule", "stop", "unknown"}
        assert set(keywords.values()) - {""} == parameters.keys() - of_python


def test_the_package_has_the_version_of_the_program(lakekey):
    assert lakekey("--version").stdout.split() == ["lakekey", lk.__version__]


def test_help_describes_each_keyword():
    assert "insert_only: Leave the keys that are there as they are" in inspect.getdoc(lk.merge)


def test_a_required_keyword_is_required():
    with pytest.raises(TypeError, match="version"):
        lk.table.restore("t")
    with pytest.raises(lk.UsageError, match="needs version="):
        lk.table.restore("t", version=None)


def test_mypy_accepts_a_script_and_finds_each_mistake():
    Path("script.py").write_text(SCRIPT + "\n".join(MISTAKES) + "\n")
    checked = subprocess.run(
        [sys.executable, "-m", "mypy", "--strict", "script.py"],
        env=os.environ | {"PYTHONPATH": str(Path(lk.__file__).parent.parent)},
        capture_output=True,
        text=True,
        check=False,
    )
    lines = {int(line) for line in re.findall(r":(\d+): error", checked.stdout)}
    first = SCRIPT.count("\n") + 1
    assert lines == set(range(first, first + len(MISTAKES))), checked.stdout + checked.stderr
