"""The incremental cursor, when a source table or a target is moved, replaced or restored."""

import json
import shutil
import time
from datetime import UTC, datetime

import pytest
from delta_tables import append, refused, rows, version
from deltalake import DeltaTable

NO_LOG = {"delta.logRetentionDuration": "interval 0 seconds"}
COMMANDS = {
    "stream": "stream {source} -o lake/t --key k --event-time k --ttl 1s --checkpoint state --once",
    "cdc": "cdc lake/t {source} --key k --sequence-by k",
    "merge": "merge lake/t {source} --key k --new-files-only",
    "run": "run {source}.sql --lake lake",
}
PIPELINES = {"source": "STREAM(delta.`source`)", "drops": "STREAM read_files('drops')"}


class Job:
    """One of the commands, copying the numbers k from the table `source` or the folder `drops`."""

    def __init__(self, lakekey, name, source):
        lakekey.folder /= "home"
        lakekey.folder.mkdir()
        self.lakekey, self.name = lakekey, name
        self.command = COMMANDS[name].format(source=source).split()
        sql = f"CREATE STREAMING TABLE t AS SELECT * FROM {PIPELINES[source]}"
        self.path(f"{source}.sql").write_text(sql)

    def path(self, name):
        return self.lakekey.folder / name

    @property
    def table(self):
        return DeltaTable(self.path("lake/t"))

    def __call__(self, *flags):
        """The numbers in the target afterwards."""
        self.report = self.lakekey.json(*self.command, *flags)
        return [k for (k,) in rows(self.path("lake/t"), "k")]

    def refusal(self):
        if self.name == "stream":  # Its checkpoint is opened for writing.
            before = version(self.path("lake/t"))
            error = self.lakekey.json(*self.command, status=2)["error"]
            assert version(self.path("lake/t")) == before
            return f"{error['message']}\n{error['hint']}"
        return refused(self.lakekey, *self.command, status=2)

    def add(self, *numbers):
        for k in numbers:
            append(self.path("source"), k=[k])

    def drop(self, *numbers):
        """Ingests a file for each number, in a run of its own."""
        self.path("drops").mkdir(exist_ok=True)
        for k in numbers:
            self.path(f"drops/{k}.csv").write_text(f"k\n{k}\n")
            found = self()
        return found


def clean_log(path):
    """Leaves only the latest commit and its checkpoint."""
    DeltaTable(path).alter.set_table_properties(NO_LOG)
    table = DeltaTable(path)
    table.create_checkpoint()
    for old in (path / "_delta_log").glob("0*"):
        if int(old.name[:20]) < table.version():
            old.unlink()


def put_back(backup, path):
    shutil.rmtree(path)
    shutil.copytree(backup, path)


@pytest.fixture(params=["stream", "cdc", "run"])
def reader(request, lakekey):
    return Job(lakekey, request.param, "source")


@pytest.fixture(params=COMMANDS)
def writer(request, lakekey):
    return Job(lakekey, request.param, "drops")


def test_a_source_table_is_known_wherever_it_moves(reader):
    reader.add(10, 20)
    reader()
    reader.lakekey.folder = reader.lakekey.folder.rename(reader.path("../moved")).resolve()
    reader.add(30)
    assert reader() == [10, 20, 30]
    reader.add(40)
    reader.path("source").rename(reader.path("renamed"))
    reader.command = [word if word != "source" else "renamed" for word in reader.command]
    sql = reader.path("source.sql")
    sql.write_text(sql.read_text().replace("source", "renamed"))
    assert reader() == [10, 20, 30, 40]
    assert reader.report.get("source_rows", reader.report.get("rows_in", 1)) == 1


@pytest.mark.parametrize("written", [(), (30,), (30, 40)])
def test_a_source_that_is_put_back_from_a_backup_is_noticed(reader, written):
    reader.add(10)
    shutil.copytree(reader.path("source"), reader.path("backup"))
    reader.add(20)
    reader()
    put_back(reader.path("backup"), reader.path("source"))
    reader.add(*written)
    assert "replaced by a copy that lacks the version 1" in reader.refusal()


@pytest.mark.parametrize("is_copy", [False, True])
def test_a_source_is_verified_by_its_files_once_the_commit_is_cleaned_up(reader, is_copy):
    reader.add(10)
    shutil.copytree(reader.path("source"), reader.path("backup"))
    reader.add(20)
    reader()
    if is_copy:
        put_back(reader.path("backup"), reader.path("source"))
        reader.add(25)
    clean_log(reader.path("source"))
    reader.add(30)
    if is_copy:
        assert "replaced by a copy" in reader.refusal()
    else:
        assert reader() == [10, 20, 30]


def test_a_recreated_source_is_noticed_after_a_move_and_can_be_adopted(reader):
    reader.add(10)
    reader()
    reader.lakekey.folder = reader.lakekey.folder.rename(reader.path("../moved")).resolve()
    shutil.rmtree(reader.path("source"))
    reader.add(20, 30)
    assert "replaced by another table" in reader.refusal() and "--adopt" in reader.refusal()
    assert reader("--adopt", *["--max-delete=1"] * (reader.name == "cdc"))[-2:] == [20, 30]
    reader.add(40)
    assert reader()[-3:] == [20, 30, 40]


def test_a_run_passes_commits_without_rows_before_the_log_loses_them(reader):
    reader.add(10, 20)
    reader()
    DeltaTable(reader.path("source")).optimize.compact()
    reader()
    clean_log(reader.path("source"))
    reader.add(30)
    assert reader() == [10, 20, 30]


def test_a_run_with_nothing_new_records_where_its_source_has_moved(reader):
    reader.add(10)
    reader()
    reader.path("source").rename(reader.path("renamed"))
    reader.command = [word if word != "source" else "renamed" for word in reader.command]
    sql = reader.path("source.sql")
    sql.write_text(sql.read_text().replace("source", "renamed"))
    reader()
    shutil.rmtree(reader.path("renamed"))
    append(reader.path("renamed"), k=[20])
    assert "replaced by another table" in reader.refusal()


def test_a_feed_whose_table_is_both_moved_and_recreated_is_no_second_source(lakekey):
    append(lakekey.folder / "old/source", k=[10])
    lakekey("cdc", "t", "old/source", "--change-feed", "--key=k")
    shutil.rmtree(lakekey.folder / "old")
    append(lakekey.folder / "new/source", k=[20])
    command = ("cdc", "t", "new/source", "--change-feed")
    assert "is not the table of that name that was read" in refused(lakekey, *command, status=2)
    lakekey(*command, "--adopt", "--max-delete=1")
    assert rows(lakekey.folder / "t") == [(20,)]


def test_a_restored_source_is_no_longer_append_only(reader):
    reader.add(10, 20)
    reader()
    DeltaTable(reader.path("source")).restore(0)
    assert "version 2 of source restored an earlier one" in reader.refusal()


@pytest.mark.parametrize("mapping", ["name", "none"])
def test_a_column_that_is_dropped_and_added_again_in_later_runs_is_a_new_one(reader, mapping):
    def load(csv, *flags):
        reader.lakekey("cat", "-", "--input-format=csv", "-o", "source", *flags, input=csv)

    load("k,v\n10,1\n", f"--property=delta.columnMapping.mode={mapping}")
    reader()
    reader.lakekey("table", "alter", "source", "--drop", "v")
    load("k\n20\n", "--append")
    assert reader() == [10, 20]
    reader.lakekey("table", "alter", "source", "--add", "v=bigint")
    load("k,v\n30,3\n", "--append")
    assert "has a column v that is not the one that was read" in reader.refusal()
    assert reader("--adopt") == reader() == [10, 20, 30]


@pytest.mark.parametrize("by_time", [False, True])
def test_progress_goes_back_with_another_engines_restore(writer, by_time):
    writer.drop(10)
    time.sleep(0.02)
    then = datetime.now(UTC)
    time.sleep(0.02)
    writer.drop(20)
    writer.table.restore(then if by_time else 0)
    writer.table.optimize.compact()
    if writer.name == "stream":
        assert "table restore lake/t --version 1" in writer.refusal()
        writer.lakekey("table", "restore", "lake/t", "--version=1")
    else:
        assert writer() == [10, 20]
        assert "restored to version 0" in " ".join(writer.report["warnings"])
    assert writer.drop(30) == [10, 20, 30]


def test_a_restore_that_undoes_our_own_brings_the_progress_forward(writer):
    writer.drop(10, 20)
    writer.lakekey("table", "restore", "lake/t", "--version=0", "--force")
    writer.table.restore(1)
    assert writer.drop(30) == [10, 20, 30]
    assert writer.report.get("source_rows", 1) == 1


def test_the_hint_names_the_commit_of_a_batch_that_a_rival_preceded(lakekey):
    job = Job(lakekey, "stream", "drops")
    job.drop(10, 20)
    # The batch was made for version 1, and lands behind a rival's commit.
    log = job.path("lake/t/_delta_log")
    (log / f"{1:020}.json").rename(log / f"{2:020}.json")
    (log / f"{1:020}.json").write_text('{"commitInfo":{"operation":"OPTIMIZE"}}\n')
    job.table.restore(0)
    assert "table restore lake/t --version 2" in job.refusal()


def test_a_stream_can_adopt_a_restored_output(lakekey):
    job = Job(lakekey, "stream", "drops")
    job.drop(10, 20)
    job.table.restore(0)
    assert job("--adopt") == [10]
    assert "lacks the rows of batches 2 to 2" in job.report["warnings"][-1]
    assert job.drop(30) == [10, 30]


def test_a_restore_that_the_log_no_longer_shows_is_noticed(writer):
    writer.drop(10, 20)
    writer.table.restore(0)
    clean_log(writer.path("lake/t"))
    assert "no longer shows version 2" in writer.refusal() and "--adopt" in writer.refusal()
    writer("--adopt")
    assert writer.drop(30) == [10, 30]


def test_no_engine_expires_progress(writer):
    writer.drop(10)
    retention = {"delta.setTransactionRetentionDuration": "interval 0 seconds"}
    writer.table.alter.set_table_properties(retention)
    time.sleep(0.01)
    clean_log(writer.path("lake/t"))
    assert writer.drop(20) == [10, 20]
    assert writer.report.get("source_rows", 1) == 1


@pytest.mark.parametrize("by", ["delta-rs", "lakekey"])
def test_a_compaction_that_the_log_no_longer_shows_is_no_change(writer, by):
    writer.drop(10, 20)
    if by == "lakekey":
        writer.lakekey("table", "compact", "lake/t")
        writer.table.vacuum(0, dry_run=False, enforce_retention_duration=False)
    else:
        writer.table.optimize.compact()
    clean_log(writer.path("lake/t"))
    assert writer.drop(30) == [10, 20, 30]


@pytest.mark.parametrize("vacuums", [False, True])
def test_log_clean_up_hides_no_update_of_a_cdc_table(lakekey, vacuums):
    job = Job(lakekey, "cdc", "drops")
    job.drop(10, 20)
    job.table.update({"k": "11"}, predicate="k = 10")
    if vacuums:
        job.table.vacuum(0, dry_run=False, enforce_retention_duration=False)
    clean_log(job.path("lake/t"))
    assert "another writer has changed its files" in job.refusal()


def test_no_hint_names_a_version_that_was_cleaned_up(lakekey):
    job = Job(lakekey, "cdc", "drops")
    job.drop(10)
    job.table.update({"k": "11"})
    assert "table restore lake/t --version 0" in job.refusal()
    job.table.create_checkpoint()
    job.path(f"lake/t/_delta_log/{0:020}.json").unlink()
    assert "table restore" not in job.refusal()


def test_a_run_with_nothing_new_records_what_the_log_is_about_to_lose(lakekey):
    job = Job(lakekey, "cdc", "drops")
    job.drop(10, 20)
    job.table.optimize.compact()
    job()
    assert job.table.version() == 2
    job.table.alter.set_table_properties(NO_LOG)
    job(), job()
    assert job.table.version() == 4
    job.table.vacuum(0, dry_run=False, enforce_retention_duration=False)
    clean_log(job.path("lake/t"))
    assert job.drop(30) == [10, 20, 30]


def test_a_copy_that_has_the_rows_without_the_progress_is_refused(writer):
    writer.drop(10)
    commit = next(writer.path("lake/t/_delta_log").glob("*0.json"))
    actions = map(json.loads, commit.read_text().splitlines())
    kept = [json.dumps(action) for action in actions if not {"txn", "commitInfo"} & set(action)]
    commit.write_text("\n".join(kept))
    assert "has lost its record of what it has read" in writer.refusal()
