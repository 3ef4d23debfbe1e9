"""A lake whose key broke at version 2, with a message about that which no webhook has taken."""

import tarfile
from pathlib import Path

from watching import DeltaLake, Webhook, alerts


def test_a_watcher_goes_on_from_the_results(lakekey):
    with tarfile.open(Path(__file__).with_name("watch") / "v1.tar.xz") as archive:
        archive.extractall(lakekey.folder, filter="data")
    lake = DeltaLake(lakekey, lakekey.folder / "lake")
    with Webhook() as hook:
        report = lake.watch("--notify", hook.url, "--keep", "forever", status=1)
    assert (report["alerts"], report["commits"]) == ([], 0)
    assert report["broken"][0]["commit_version"] == 2
    assert hook.alerts() == [("t", "broken", 2)]
    assert alerts(lake.watch("--repair"), "alert") == [("repaired",), ("fixed",)]
