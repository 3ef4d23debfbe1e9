"""forget is killed at one of its calls, and run again. LAKEKEY_EVERY_CALL=1 tries each."""

import os
import shutil
import signal

import iceberg_rerun
import pytest
import spoiling
from delta_tables import rows
from forgetting import KEY, SHOP_AFTER, holders, make_shop, send

from tools.iceberg import Namespace

FORGET = ("forget", "customers", KEY, "--lake", ".", "--apply", "--threads=1")


def kill_points(program, lakekey, samples):
    """Spread over the calls that follow the plan."""

    def count(*flags):
        return program.run(
            lakekey.folder, lakekey.command(*FORGET, *flags)[1:], "none", 0, None
        ).calls

    first, last = count("--dry-run"), count()
    return range(first, last, 1 if os.getenv("LAKEKEY_EVERY_CALL") else (last - first) // samples)


def kill_and_finish(program, lakekey, at):
    command = lakekey.command(*FORGET)[1:]
    status = program.run(lakekey.folder, command, "kill", at, None).status
    assert status in (0, -signal.SIGKILL)
    for name, (columns, kept) in SHOP_AFTER.items():
        assert set(kept) <= set(rows(lakekey.folder / name, columns)), at
    ending = program.run(lakekey.folder, command, "none", 0, None)
    assert (ending.status, ending.report.get("remaining")) == (0, []), (at, ending.report)
    assert holders(lakekey.folder) == [], at
    for name, (columns, kept) in SHOP_AFTER.items():
        assert rows(lakekey.folder / name, columns) == kept, at
    late = f"email,name,seq {KEY},zed-back,9 amy@example.com,Old,0"
    assert send(lakekey, "cdc", "customers", late)["inserted"] == 0, at
    assert rows(lakekey.folder / "customers") == SHOP_AFTER["customers"][1], at
    return status != 0


def test_delta(lakekey, tmp_path_factory):
    make_shop(lakekey, "--property=delta.enableChangeDataFeed=true")
    start = shutil.copytree(lakekey.folder, tmp_path_factory.mktemp("start") / "lake")
    kills = 0
    with spoiling.serving(lakekey.binary) as program:
        for at in kill_points(program, lakekey, 30):
            shutil.rmtree(lakekey.folder)
            shutil.copytree(start, lakekey.folder)
            kills += kill_and_finish(program, lakekey, at)
    assert kills > 20


@pytest.mark.xdist_group("iceberg")
@pytest.mark.parametrize("lakekey", ["iceberg"], indirect=True)
def test_iceberg(lakekey, iceberg_catalog, tmp_path_factory, monkeypatch):
    def new_shop():
        lakekey.folder = tmp_path_factory.mktemp("lake")
        monkeypatch.setattr(iceberg_rerun, "namespace", Namespace(iceberg_catalog, lakekey.folder))
        make_shop(lakekey)
        return lakekey

    with spoiling.serving(lakekey.binary) as program:
        points = kill_points(program, new_shop(), 6)
        assert sum(kill_and_finish(program, new_shop(), at) for at in points) > 4
