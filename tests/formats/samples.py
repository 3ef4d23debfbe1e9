"""Makes a sample of all that lakekey stores. None is made again: add one for a new format.

usage: PYTHONPATH=.:tests ./dev run python tests/formats/samples.py build/bin/lakekey v3.tar.xz
"""

import contextlib
import fcntl
import shutil
import subprocess
import sys
import tarfile
from itertools import count
from pathlib import Path

from deltalake import DeltaTable
from soak import spoiling

from tools.postgres import PREFIX, running

#: The first two samples know the files that a table has taken by their absolute paths.
PLACE = Path("/tmp/lakekey-sample")
CDC = "--key id --sequence-by seq --except seq --delete-when gone --except gone"
STREAM = "stream views --key id --event-time at --ttl 100s --once"
FILES = {
    "people.csv": "person_id\n1\n2\n",
    "drops/1.csv": "id,seq,person_id\n1,1,1\n2,1,2\n",
    "later.csv": "id,seq,person_id\n2,5,1\n2,4,2\n",
    "twice.csv": "id,seq\n1,1\n1,2\n",
    "events/1.csv": "id,seq,city,gone\n1,1,Faro,false\n1,7,Porto,false\n2,9,Lima,true\n",
    "views/1.csv": "id,at\n1,10\n2,20\n",
    "bad/1.jsonl": '{"id":\n',
    "log/1.jsonl": '{"op":"c","after":{"id":1,"v":"new"},"source":{"connector":"mysql",'
    '"server_id":1,"file":"b.1000000","pos":4,"row":0}}\n',
    "pipeline.sql": """
        CREATE STREAMING TABLE raw AS SELECT * FROM STREAM read_files('drops', format => 'csv');
        CREATE MATERIALIZED VIEW totals (id BIGINT, n BIGINT, CONSTRAINT one PRIMARY KEY (id),
          CONSTRAINT some EXPECT (n > 0)) AS SELECT id, count(*) AS n FROM raw GROUP BY id""",
}
COMMANDS = [
    "merge people people.csv --key person_id",
    "merge orders drops --key id --latest seq --new-files-only --txn nightly:1",
    "key add orders --references person_id=people(person_id)",
    "merge orders later.csv --quarantine rejected",
    "check orders",
    "cat twice.csv -o twice",
    f"cdc shops events {CDC}",
    f"cdc spans events {CDC} --scd 2",
    "cdc replica shops --change-feed --key id",
    f"{STREAM} -o firsts --checkpoint firsts-state",
    f"{STREAM} -o parts --format parquet --checkpoint parts-state",
    "run pipeline.sql --lake pipeline",
    "cdc waiting bad --key id --sequence-by seq --quarantine unreadable",
    "cdc ordered log --debezium --key id",
    "stream people -o met --key person_id --ttl 1ms --once --checkpoint met-state",
]


@contextlib.contextmanager
def empty_place():
    with PLACE.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        shutil.rmtree(PLACE, ignore_errors=True)
        PLACE.mkdir()
        yield
        shutil.rmtree(PLACE)


def write(files):
    for name, text in files.items():
        (PLACE / name).parent.mkdir(exist_ok=True)
        (PLACE / name).write_text(text)


def kill_when(program, command, has_happened):
    """Kills the command at the first storage call by which something has happened."""
    saved = shutil.copytree(PLACE, PLACE.with_suffix(".saved"))
    for at in count(1):
        with spoiling.serving(program) as served:
            assert served.run(PLACE, command.split(), "kill", at, None).struck
        if has_happened():
            return shutil.rmtree(saved)
        shutil.rmtree(PLACE)
        shutil.copytree(saved, PLACE)
    return None


def fill(program, postgres):
    write(FILES)
    for command in [*COMMANDS, f"sync orders --to {postgres.url()} --table orders"]:
        subprocess.run([program, *command.split(), "--quiet"], cwd=PLACE, check=True)
    dump = [PREFIX / "bin/pg_dump", "--no-owner", "--inserts", postgres.url()]
    subprocess.run([*dump, "--file", PLACE / "postgres.sql"], check=True)
    dedup = "dedup twice --key id --latest seq --in-place --quarantine removed"
    kill_when(program, dedup, lambda: DeltaTable.is_deltatable(str(PLACE / "removed")))
    write({"views/2.csv": "id,at\n3,30\n1,31\n"})
    stream = f"{STREAM} -o firsts --checkpoint firsts-state"
    kill_when(program, stream, lambda: DeltaTable(PLACE / "firsts").version() == 1)


def anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


if __name__ == "__main__":
    with empty_place(), running({}) as server, tarfile.open(sys.argv[2], "x:xz") as archive:
        fill(Path(sys.argv[1]).resolve(), server)
        archive.add(PLACE, ".", filter=anonymous)
