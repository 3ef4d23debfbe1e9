"""The source files that the first release recorded by path are still known, wherever they are."""

import shutil
import tarfile
from pathlib import Path

import pytest
from deltalake import DeltaTable
from samples import PLACE, STREAM, empty_place

JOBS = {
    "merge": ("merge orders drops --new-files-only", "drops", "3,1,1\n", "source_rows"),
    "cdc": ("cdc shops events --except seq,gone", "events", "3,1,Oslo,false\n", "source_rows"),
    "run": ("run pipeline.sql --lake pipeline", "drops", "3,1,1\n", "inserted"),
    "stream": (
        f"{STREAM} -o parts --format parquet --checkpoint parts-state",
        "views",
        "9,25\n",
        "rows_in",
    ),
}


@pytest.mark.parametrize("command", JOBS)
@pytest.mark.parametrize("event", ["nothing", "growth", "rename", "rotation", "absence"])
@pytest.mark.parametrize("has_moved", [False, True])
def test_no_row_is_doubled_or_lost(lakekey, command, event, has_moved):
    words, source, row, count = JOBS[command]

    def take():
        report = lakekey.json(*words.split())
        return report.get("steps", [report])[0][count]

    with empty_place(), tarfile.open(Path(__file__).with_name("v1.tar.xz")) as archive:
        lakekey.folder = lakekey.folder if has_moved else PLACE
        archive.extractall(lakekey.folder, filter="data")
        folder = lakekey.folder / source
        # The sample's second file of views came after this checkpoint's last batch.
        (folder / "2.csv").unlink(missing_ok=True)
        first = folder / "1.csv"
        content = first.read_text()
        header = content.splitlines(keepends=True)[0]
        if event in ("growth", "rotation"):
            first.write_text(content + row)
        if event in ("rename", "rotation"):
            first.rename(folder / "1.1.csv")
        if event == "absence":
            shutil.move(first, lakekey.folder / "away")
        if event != "growth":
            name = "1.csv" if event == "rotation" else "new.csv"
            (folder / name).write_text(header + row.replace(row[0], "7", 1))
        assert take() == (2 if event == "rotation" else 1)
        if event == "absence":
            shutil.move(lakekey.folder / "away", first)
        assert take() == 0
        if command == "merge":
            old = f"lakekey.merge.v1:{PLACE}/drops/1.csv"
            assert DeltaTable(lakekey.folder / "orders").transaction_version(old) in (None, -1)
