"""Superset shows the same from a lake as from PostgreSQL. `./dev superset` runs this."""

import json
import subprocess
from pathlib import Path

import pytest
from shop_servers import ENVIRONMENTS


@pytest.fixture(scope="module")
def sessions(shop, tmp_path_factory):
    folder = tmp_path_factory.mktemp("superset")
    command = [ENVIRONMENTS / "superset/bin/python", Path(__file__).with_name("session.py")]
    subprocess.run([*command, shop.ours, shop.theirs], cwd=folder, check=True)
    return json.loads((folder / "results.json").read_text())


@pytest.mark.parametrize("part", ["schemas", "tables", "metadata", "columns", "values", "SQL Lab"])
def test_it_connects_and_adds_tables(sessions, part):
    ours, theirs = sessions
    assert theirs[part] and ours[part] == theirs[part]


def test_its_charts_have_the_same_figures(sessions):
    ours, theirs = (session["charts"] for session in sessions)
    for name in theirs.keys() - {"dirty"}:
        assert theirs[name]["rows"] and ours[name] == theirs[name], name


def test_a_chart_over_a_dirty_dimension_shows_the_refusal(sessions):
    ours, theirs = (session["charts"]["dirty"] for session in sessions)
    assert len(theirs["rows"]) == 3
    assert "regions" in ours["error"] and "lakekey dedup" in ours["error"]


def test_sql_lab_shows_the_refusal(sessions):
    shown = ["lakekey dedup" in session["dirty in SQL Lab"] for session in sessions]
    assert shown == [True, False]
