"""What earlier releases stored opens, and still means what it meant."""

import subprocess
import tarfile
from pathlib import Path

import pytest
from samples import PLACE, STREAM, empty_place, write

from tools.postgres import PREFIX


@pytest.fixture(params=sorted(Path(__file__).parent.glob("*.tar.xz")), ids=lambda path: path.name)
def run(request, lakekey):
    with empty_place(), tarfile.open(request.param) as archive:
        archive.extractall(PLACE, filter="data")
        lakekey.folder = PLACE
        yield lambda command: lakekey.json(*command.split())


def test_the_sample_of_the_first_formats_is_kept():
    assert Path(__file__).with_name("v1.tar.xz").is_file()


def test_declarations_proofs_and_the_index(run):
    report = run("check orders")
    assert (report["rows"], report["rows_scanned"], len(report["references"])) == (2, 0, 1)
    runs = set(PLACE.glob("orders/_lakekey/*/*.run"))
    write({"old.csv": "id,seq,person_id\n2,3,2\n"})
    assert run("merge orders old.csv")["stale"] == 1
    assert runs and runs == set(PLACE.glob("orders/_lakekey/*/*.run"))


def test_the_progress_of_merge(run):
    assert run("merge orders later.csv --txn nightly:1")["skipped"]
    assert run("merge orders drops --new-files-only")["source_rows"] == 0


def test_a_quarantine_whose_run_never_committed(run, lakekey):
    assert run("dedup twice --key id --latest seq --in-place --quarantine removed")["removed"] == 1
    [removed] = lakekey("cat", "removed").stdout.splitlines()[1:]
    assert removed.startswith("1,1,duplicate,")


def test_the_state_of_cdc(run, lakekey):
    write({"events/2.csv": "id,seq,city,gone\n1,3,Braga,false\n2,8,Cusco,false\n"})
    report = run("cdc shops events --except seq,gone")
    assert (report["source_rows"], report["stale"]) == (2, 2)
    run("cdc spans events --except seq,gone")
    spans = sorted(lakekey("cat", "spans").stdout.split()[1:])
    assert spans == ["1,Braga,3,7", "1,Faro,1,3", "1,Porto,7,", "2,Cusco,8,9"]
    assert run("cdc replica shops --change-feed")["source_rows"] == 0


@pytest.mark.parametrize(("output", "flags"), [("firsts", ""), ("parts", "--format parquet")])
def test_a_checkpoint_with_or_without_a_pending_batch(run, lakekey, output, flags):
    assert (PLACE / "firsts-state/pending").exists()
    write({"views/3.csv": "id,at\n2,40\n3,41\n4,42\n"})
    run(f"{STREAM} -o {output} {flags} --checkpoint {output}-state")
    assert sorted(lakekey("cat", output).stdout.split()[1:]) == ["1,10", "2,20", "3,30", "4,42"]


def test_the_records_of_a_pipeline(run):
    steps = run("run pipeline.sql --lake pipeline")["steps"]
    assert [step["status"] for step in steps] == ["unchanged", "unchanged"]
    write({"drops/2.csv": "id,seq,person_id\n3,1,1\n"})
    assert run("run pipeline.sql --lake pipeline")["steps"][0]["inserted"] == 1


@pytest.mark.parametrize("run", [Path(__file__).with_name("v3.tar.xz")], indirect=True)
def test_what_the_cursor_added(run, lakekey):
    older = (PLACE / "log/1.jsonl").read_text().replace("1000000", "999999").replace("new", "old")
    write({"bad/2.jsonl": '{"id":1,"seq":1}\n', "log/2.jsonl": older})
    report = run("cdc waiting bad --key id --sequence-by seq --quarantine unreadable")
    assert (report["inserted"], report["rejected"]) == (1, 0)
    assert run("cdc ordered log --debezium")["stale"] == 1
    (PLACE / "people").rename(PLACE / "moved")
    stream = "stream moved -o met --key person_id --ttl 1ms --once --checkpoint met-state"
    assert run(stream)["rows_in"] == 0


def test_the_record_of_sync_in_a_restored_dump(run, postgres, database):
    url = postgres.url(database)
    restore = [PREFIX / "bin/psql", "-Xq", "--set=ON_ERROR_STOP=1", "-f", PLACE / "postgres.sql"]
    subprocess.run([*restore, url], check=True, stdout=subprocess.DEVNULL)
    report = run(f"sync orders --to {url} --table orders")
    assert (report["upserted"], report["deleted"], report["rows"]) == (0, 0, 2)
