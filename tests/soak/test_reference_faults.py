"""Commands that change several tables, killed or overtaken by a rival at each of their calls."""

import itertools
import shutil
import signal
import subprocess
from random import Random

import families
import pytest
import spoiling
from delta_tables import append, rows


@pytest.fixture(scope="module")
def program(lakekey_binary):
    with spoiling.serving(lakekey_binary) as server:
        yield server


def trials(lakekey, tmp_path_factory):
    """For each call's number, a new copy of the lake."""
    folder = tmp_path_factory.mktemp("trial") / "lake"
    for at in itertools.count(1):
        shutil.copytree(lakekey.folder, folder)
        yield at, folder
        shutil.rmtree(folder)


def status_of(lakekey, *words):
    command = lakekey.command(*words)
    return subprocess.run(command, cwd=lakekey.folder, capture_output=True, check=False).returncode


def commits(folder):
    return frozenset(path.relative_to(folder) for path in folder.glob("*/_delta_log/0*.json"))


@pytest.mark.parametrize("kind", ["cascade", "circle", "repoint"])
def test_a_rerun_finishes_what_a_kill_left(lakekey, program, tmp_path_factory, kind):
    has_circle = kind != "cascade"
    tables = families.make_tables(Random(3), 12, has_circle)
    families.create(lakekey, tables, has_circle)
    if kind == "repoint":
        command = (*families.DEDUP, "--repoint", "--map", "map.csv")
        expected = families.deduplicated(tables, repoint=True)
    else:
        command = families.delete_command("customers", [(2,), (4,)], "--cascade")
        expected = families.deleted(tables, "customers", [(2,), (4,)], cascade=True)
    states = set()
    for at, folder in trials(lakekey, tmp_path_factory):
        if program.run(folder, command, "kill", at * 4, None).status != -signal.SIGKILL:
            break
        state = commits(folder), (folder / "map.csv").exists()
        if state in states:
            continue
        states.add(state)
        assert kind == "circle" or not families.orphans(families.read(folder))
        assert program.run(folder, command, "none", 0, None).status == 0
        assert families.in_order(families.read(folder)) == families.in_order(expected)
        if kind == "repoint":
            pairs = [line.split(",") for line in (folder / "map.csv").read_text().splitlines()[1:]]
            assert {int(pair[0]): int(pair[4]) for pair in pairs} == families.winners(tables)
    assert len(states) >= 4


RACES = {
    "delete": ("delete", "customers", 3, "--txn", "job:1"),
    "cascade": ("delete", "customers", 3, "--cascade"),
    "merge": ("merge", "customers", "gone.csv", "--delete-missing"),
    "repoint": (*families.DEDUP, "--repoint"),
}


@pytest.mark.parametrize("kind", RACES)
def test_a_rival_gives_the_row_a_child(lakekey, program, tmp_path_factory, kind):
    customers, _ = families.shop(lakekey)
    append(customers, id=[4], email=["bob@x"])
    (lakekey.folder / "gone.csv").write_text("id\n1\n2\n4\n")
    (lakekey.folder / "new.csv").write_text("id,customer\n14,3\n")
    for at, folder in trials(lakekey, tmp_path_factory):
        rival = []

        def insert(folder=folder, rival=rival):
            rival.append(status_of(lakekey, "merge", folder / "orders", "new.csv"))

        ending = program.run(folder, RACES[kind], "pause", at, insert)
        if rival != [0]:
            break
        ids = {row[0] for row in rows(folder / "customers")}
        owner = dict(rows(folder / "orders")).get(14)
        if kind in ("delete", "merge"):
            assert (ending.status, owner, 3 in ids) == (1, 3, True), at
        else:
            assert (ending.status, owner, 3 in ids) == (0, {"repoint": 4}.get(kind), False), at
    assert rival == [1], "the rival is too late once the row is gone"
    assert at > 1


def test_a_rival_deletes_the_parent_of_a_new_row(lakekey, program, tmp_path_factory):
    families.shop(lakekey)
    (lakekey.folder / "new.csv").write_text("id,customer\n14,3\n")
    for at, folder in trials(lakekey, tmp_path_factory):
        rival = []

        def delete(folder=folder, rival=rival):
            rival.append(status_of(lakekey, "delete", folder / "customers", 3))

        ending = program.run(folder, ("merge", "orders", "new.csv"), "pause", at, delete)
        if rival != [0]:
            break
        assert (ending.status, len(rows(folder / "orders"))) == (1, 4), at
    assert rival == [1], "the rival is too late once the child is there"
    assert at > 1
