"""The lint that keeps flags out of plain text."""

from pathlib import Path

import pytest

from tools import mentions

DEFINITIONS = 'set.Flag("-k,--key", "As --key", x); Add({.name = "key add", .summary = "Add"});'


@pytest.mark.parametrize(
    ("code", "problem"),
    [
        ('Msg("use `lakekey key add {} --key a`", f("x"));', None),
        ('RefuseIf(Is(x), "no `--key`", "add "\n "`--key a`");', None),
        ('hint.Find("--key"); // Not --kee.', None),
        ('Error(kind, "add --key");', "--key must stand between backticks"),
        ('Str("add `--key`");', "--key must stand between backticks"),
        ('Msg("{} or `--key`", Str("add -" "-key"));', "--key must stand between backticks"),
        ('Msg("run lakekey key add");', "lakekey key add must stand between backticks"),
        ('Msg("add `--kee`");', "no command has the option --kee"),
        ('Msg("run `lakekey key ad`");', "there is no command key ad"),
    ],
)
def test_a_literal(code, problem):
    found = list(mentions.violations({Path("a.h"): DEFINITIONS, Path("b.cc"): code}))
    assert [problem in each for each in found] == ([True] if problem else [])
