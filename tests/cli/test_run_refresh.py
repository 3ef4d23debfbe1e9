"""`run`: chosen tables, full refreshes and streams that skip change commits."""

import shutil

import pytest
from deltalake import DeltaTable
from pipelines import append, fails, refuses, rows, run, statuses, write

TABLE = "CREATE OR REFRESH STREAMING TABLE"
LAYERS = f"""{TABLE} bronze.raw AS SELECT * FROM STREAM read_files('in', schema => 'k INT');
  CREATE TEMPORARY VIEW odd AS SELECT * FROM STREAM(bronze.raw) WHERE k % 2 = 1;
  {TABLE} silver AS SELECT * FROM STREAM(odd);
  CREATE VIEW all_silver AS SELECT * FROM silver;
  CREATE MATERIALIZED VIEW gold AS SELECT sum(k) AS total FROM all_silver;
  CREATE TABLE IF NOT EXISTS runs (n INT); INSERT INTO runs VALUES (1); SELECT 1"""


def send(lakekey, *keys):
    for k in keys:
        write(lakekey, f"in/{k}.csv", f"k\n{k}\n")


def test_only_the_selected_tables_run(lakekey):
    send(lakekey, 1, 2)
    assert "--select bronze.raw" in refuses(lakekey, LAYERS, "--select=silver")
    assert "did you mean silver?" in refuses(lakekey, LAYERS, "--select=sliver")
    assert "add --select" in refuses(lakekey, LAYERS, "--descendants")
    assert statuses(run(lakekey, None, "--select=RAW")) == {"bronze.raw": "done"}
    send(lakekey, 3)
    assert list(statuses(run(lakekey, None, "--select=silver"))) == ["odd", "silver"]
    assert rows(lakekey, "silver") == [(1,)]
    report = run(lakekey, None, "--select=bronze.raw", "--descendants")
    assert list(statuses(report)) == ["bronze.raw", "odd", "silver", "gold"]
    assert rows(lakekey, "gold") == [(4,)]
    report = run(lakekey, None, "--select=runs,gold", "--select=raw")
    assert [step["table"] for step in report["steps"]] == ["bronze.raw", "gold", "runs", "runs"]
    assert rows(lakekey, "runs") == [(1,)]


def test_a_failure_stops_a_selected_table_through_one_that_is_not(lakekey):
    send(lakekey, 1)
    run(lakekey, LAYERS)
    send(lakekey, "x")
    report = run(lakekey, None, "--select=raw,gold", status=2)
    assert statuses(report) == {"bronze.raw": "failed", "gold": "stopped"}


def test_a_stream_of_a_refreshed_table_is_told_the_way_on(lakekey):
    send(lakekey, 1, 2)
    run(lakekey, LAYERS)
    send(lakekey, 3)
    [warning] = run(lakekey, None, "--full-refresh", "--select=raw")["warnings"]
    assert "odd is not selected, and cannot follow bronze.raw" in warning
    assert rows(lakekey, "silver") == [(1,)]
    assert "--full-refresh --select odd" in refuses(lakekey, LAYERS)
    assert not run(lakekey, None, "--full-refresh", "--select=odd", "--descendants")["warnings"]
    run(lakekey)
    assert rows(lakekey, "gold") == [(4,)]


def test_a_refresh_that_would_strand_a_kept_table_replaces_nothing(lakekey):
    send(lakekey, 1)
    sql = f"""{TABLE} a AS SELECT * FROM STREAM read_files('in');
      {TABLE} b TBLPROPERTIES (pipelines.reset.allowed = false) AS SELECT * FROM STREAM(a)"""
    run(lakekey, sql)
    assert "could not follow a" in refuses(lakekey, sql, "--full-refresh")
    run(lakekey, f"{sql} WITH (SKIPCHANGECOMMITS)", "--full-refresh")
    assert rows(lakekey, "b") == [(1,)]


FILES = "read_files('in', schema => 'k INT')"


@pytest.mark.parametrize("loss", ["deleted", "replaced"])
@pytest.mark.parametrize(
    "definition",
    [
        f"{TABLE} t AS SELECT k FROM STREAM {FILES}",
        f"{TABLE} t FLOW AUTO CDC FROM STREAM {FILES} KEYS (k) SEQUENCE BY k + 0",
        f"{TABLE} t; CREATE FLOW f AS INSERT INTO ONCE t BY NAME SELECT k FROM {FILES}",
        f"CREATE VIEW v AS SELECT k FROM {FILES}; {TABLE} t;"
        " CREATE FLOW f AS INSERT INTO ONCE t BY NAME SELECT k FROM v",
    ],
)
def test_a_refresh_needs_every_file_that_was_read(lakekey, definition, loss):
    send(lakekey, 1, 2)
    sql = f"CREATE MATERIALIZED VIEW first AS SELECT 1 AS n; {definition}"
    run(lakekey, sql)
    (lakekey.folder / "in/1.csv").rename(lakekey.folder / "in/renamed.csv")
    run(lakekey, None, "--full-refresh")
    (lakekey.folder / "in/2.csv").unlink()
    if loss == "replaced":
        write(lakekey, "in/2.csv", "k\n3\n")
    said = refuses(lakekey, sql, "--full-refresh")
    assert "t would lose the rows of 1 file" in said
    assert "--full-refresh --select t --force" in said
    run(lakekey, None, "--full-refresh", "--force")
    run(lakekey, None, "--full-refresh")
    assert rows(lakekey, "t") == [(1,), (3,)][: 1 + (loss == "replaced")]


def test_a_file_that_went_many_runs_ago_still_stops_a_refresh_into_another_kind(lakekey):
    for k in range(3):
        send(lakekey, k)
        run(lakekey, f"{TABLE} t AS SELECT k FROM STREAM {FILES}")
        (lakekey.folder / f"in/{k}.csv").unlink()
    view = f"CREATE MATERIALIZED VIEW t AS SELECT k FROM {FILES}"
    assert "--full-refresh --select t" in refuses(lakekey, view)
    assert "rows of 3 files" in refuses(lakekey, view, "--full-refresh")


def test_an_aggregate_is_not_computed_again_without_its_files(lakekey):
    send(lakekey, 1, 2)
    sql = f"{TABLE} t AS SELECT sum(k) AS total FROM STREAM {FILES}"
    run(lakekey, sql)
    (lakekey.folder / "in/1.csv").unlink()
    assert statuses(run(lakekey)) == {"t": "unchanged"}
    send(lakekey, 4)
    assert "would lose the rows of 1 file" in refuses(lakekey, sql)
    run(lakekey, None, "--full-refresh", "--force")
    assert rows(lakekey, "t") == [(6,)]


def test_a_refresh_without_the_record_of_files_must_be_forced(lakekey):
    send(lakekey, 1)
    sql = f"{TABLE} t AS SELECT k FROM STREAM {FILES}"
    run(lakekey, sql)
    shutil.rmtree(lakekey.folder / "lake/t/_lakekey_progress")
    assert "cannot tell" in refuses(lakekey, sql, "--full-refresh")
    run(lakekey, None, "--full-refresh", "--force")
    assert rows(lakekey, "t") == [(1,)]


RULES = """(CONSTRAINT kept EXPECT (k <> 2) ON VIOLATION DROP ROW,
  CONSTRAINT small EXPECT (k < 9) ON VIOLATION FAIL UPDATE)"""


@pytest.mark.parametrize(
    "sql",
    [
        f"{TABLE} t {RULES} AS SELECT k FROM STREAM(raw)",
        f"CREATE MATERIALIZED VIEW t {RULES} AS SELECT k FROM raw",
        f"{TABLE} t {RULES} FLOW AUTO CDC FROM STREAM(raw) KEYS (k) SEQUENCE BY s",
    ],
)
def test_a_refresh_replaces_rows_only_when_it_succeeds(lakekey, sql):
    flags = ("--full-refresh", "--quarantine=lake/rejects")
    append(lakekey, "raw", k=[1, 2], s=[1, 1])
    run(lakekey, sql, *flags)
    append(lakekey, "raw", k=[9], s=[1])
    assert "small of t failed" in fails(lakekey, None, *flags)
    assert (rows(lakekey, "t", "k"), rows(lakekey, "rejects/t", "k")) == ([(1,)], [(2,)])
    DeltaTable(lakekey.folder / "lake/raw").delete()
    run(lakekey, None, *flags)
    assert rows(lakekey, "t") == rows(lakekey, "rejects/t") == []


@pytest.mark.parametrize(
    "source",
    [
        "STREAM raw WITH (SKIPCHANGECOMMITS)",
        "STREAM(raw) WITH (skipChangeCommits = TRUE, maxFilesPerTrigger = 1) r",
        "STREAM(raw WITH ('skipChangeCommits' 'true')) AS r",
    ],
)
def test_skipchangecommits_skips_each_commit_that_changes_rows(lakekey, source):
    append(lakekey, "raw", k=[1, 2])
    sql = f"""{TABLE} t AS SELECT k FROM {source};
      {TABLE} c FLOW AUTO CDC FROM {source} KEYS (k) SEQUENCE BY k + 0"""
    run(lakekey, sql)
    DeltaTable(lakekey.folder / "lake/raw").update({"k": "7"}, predicate="k = 1")
    append(lakekey, "raw", k=[3])
    DeltaTable(lakekey.folder / "lake/raw").delete("k >= 2")
    append(lakekey, "raw", k=[4])
    run(lakekey)
    assert rows(lakekey, "t") == rows(lakekey, "c") == [(1,), (2,), (3,), (4,)]


@pytest.mark.parametrize(
    ("query", "said"),
    [
        ("k FROM STREAM raw WITH (SKIPCHANGECOMMITS = false)", "SKIPCHANGECOMMITS"),
        ("k FROM STREAM raw WITH (SKIPCHANGECOMMITS = 2)", "true or false"),
        ("k FROM STREAM raw WITH (startingVersion = 1)", "startingVersion"),
        ("max(k) AS k FROM STREAM raw WITH (SKIPCHANGECOMMITS)", "cannot skip commits"),
    ],
)
def test_read_options_that_are_refused(lakekey, query, said):
    append(lakekey, "raw", k=[1, 2])
    run(lakekey, f"{TABLE} t AS SELECT k FROM STREAM raw")
    DeltaTable(lakekey.folder / "lake/raw").delete("k = 1")
    assert said in refuses(lakekey, f"{TABLE} t AS SELECT {query}")
