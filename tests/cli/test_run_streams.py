"""`run`: streaming tables and their flows."""

import random
import shutil

import pytest
from delta_tables import rows as rows_at
from deltalake import DeltaTable
from pipelines import append, fails, refuses, rows, run, statuses, verdicts, write

TABLE = "CREATE OR REFRESH STREAMING TABLE"

# The events and results are those of the example in Databricks' manual.
EVENTS = [
    "124,b,Oaxaca,INSERT,1",
    "123,a,Monterrey,INSERT,1",
    "125,c,Tijuana,INSERT,2",
    "126,d,Cancun,INSERT,2",
    "123,,,DELETE,6",
    "125,c,Guadalajara,UPDATE,6",
    "125,c,Mexicali,UPDATE,5",
    "123,a,Chihuahua,UPDATE,5",
]
FEED = f"""{TABLE} feed AS SELECT * FROM STREAM read_files('in', format => 'csv',
    schema => 'id INT, name STRING, city STRING, op STRING, seq INT');"""
CLAUSES = """FROM STREAM(feed) KEYS (id) APPLY AS DELETE WHEN op = "DELETE" {}
    SEQUENCE BY seq COLUMNS * EXCEPT (op, seq)"""


def send(lakekey, name, events):
    write(lakekey, f"in/{name}.csv", "\n".join(["id,name,city,op,seq", *events, ""]))


def test_files_are_taken_once(lakekey):
    write(lakekey, "in/a.csv", "k,v\n1,x\n")
    files = "read_files('in', allowOverwrites => false)"
    sql = f"{TABLE} t AS SELECT *, _metadata.file_name AS file FROM STREAM {files}"
    run(lakekey, sql)
    assert statuses(run(lakekey)) == {"t": "unchanged"}
    write(lakekey, "in/b.csv", "k,v,extra\n2,7,true\n")
    write(lakekey, "in/a.csv", "k,v\n1,changed\n")
    report = run(lakekey)
    assert report["steps"][0]["inserted"] == 1
    assert "a.csv has changed since it was read" in report["warnings"][0]
    assert rows(lakekey, "t") == [(1, "x", "a.csv", None), (2, "7", "b.csv", True)]

    write(lakekey, "in/c.csv", "k,v\nthree,x\n")
    assert "c.csv" in fails(lakekey, status=2)
    run(lakekey, None, "--full-refresh", "--force")
    assert rows(lakekey, "t", "k, v") == [("1", "changed"), ("2", "7"), ("three", "x")]


def test_a_lake_that_moves_with_its_input_keeps_its_progress(lakekey):
    write(lakekey, "lake/in/a.json", '{"k": 1, "tags": ["a"]}\n')
    run(lakekey, f"{TABLE} t AS SELECT * FROM STREAM read_files('in', format => 'json')")
    assert rows(lakekey, "t") == [(1, ["a"])]
    shutil.move(lakekey.folder / "lake", lakekey.folder / "moved")
    assert statuses(lakekey.json("run", "p.sql", "--lake", "moved")) == {"t": "unchanged"}


def test_a_table_is_followed_by_its_appends(lakekey):
    append(lakekey, "raw", k=[1, 2], v=[1, -1])
    append(lakekey, "names", k=[1, 2, 3], name=["a", "b", "c"])
    sql = f"""{TABLE} t (CONSTRAINT positive EXPECT (v > 0) ON VIOLATION DROP ROW,
        CONSTRAINT small EXPECT (v < 9) ON VIOLATION FAIL UPDATE)
      AS SELECT r.k, v, name FROM STREAM(raw) r LEFT JOIN names n ON r.k = n.k"""
    run(lakekey, sql, "--quarantine", "rejects")
    append(lakekey, "raw", k=[3, 4], v=[1, 0])
    DeltaTable(lakekey.folder / "lake/raw").optimize.compact()
    [step] = run(lakekey, None, "--quarantine", "rejects")["steps"]
    assert verdicts(step) == {"positive": (1, 1), "small": (2, 0)}
    assert rows(lakekey, "t") == [(1, 1, "a"), (3, 1, "c")]
    assert rows_at(lakekey.folder / "rejects/t", "k") == [(2,), (4,)]

    append(lakekey, "raw", k=[5], v=[9])
    for _ in range(2):
        assert "small of t failed" in fails(lakekey)
    DeltaTable(lakekey.folder / "lake/raw").delete("k >= 4")
    assert "--full-refresh" in refuses(lakekey, sql)
    run(lakekey, None, "--full-refresh", "--quarantine", "rejects")
    assert rows(lakekey, "t", "k") == [(1,), (3,)]
    assert rows_at(lakekey.folder / "rejects/t", "k") == [(2,)]


@pytest.mark.parametrize(
    "query",
    [
        "SELECT DISTINCT k FROM {}",
        "SELECT k, count(*) AS n FROM {} GROUP BY k",
        "SELECT max(v) AS v FROM {}",
        "SELECT k, v FROM {} QUALIFY ROW_NUMBER() OVER (PARTITION BY k ORDER BY v DESC) = 1",
        "WITH s AS (SELECT * FROM {}) SELECT k, RANK() OVER (ORDER BY v) AS r FROM s",
        "SELECT k FROM {} WHERE v > 1 UNION ALL SELECT 0",
        "SELECT k FROM (SELECT * FROM {} WHERE v <> 2)",
    ],
)
def test_a_stream_in_pieces_gives_what_the_whole_would(lakekey, query):
    sql = f"""{TABLE} streamed AS {query.format("STREAM(raw)")};
      CREATE MATERIALIZED VIEW whole AS {query.format("raw")}"""
    for keys, values in ([[1, 1, None], [1, 2, 3]], [[None, 1, 2], [4, 0, 5]]):
        append(lakekey, "raw", k=keys, v=values)
        run(lakekey, sql)
    assert rows(lakekey, "streamed") == rows(lakekey, "whole") != []


def test_several_flows_and_a_backfill_feed_one_table(lakekey):
    for name, k in (("east", 1), ("west", 2), ("old", 0)):
        append(lakekey, name, k=[k])
    sql = f"""CREATE FLOW e AS INSERT INTO t BY NAME SELECT k, 'e' AS side FROM STREAM east;
      CREATE FLOW w AS INSERT INTO t BY NAME SELECT 'w' AS side, k FROM STREAM(west);
      CREATE FLOW backfill AS INSERT INTO ONCE t BY NAME SELECT k FROM old;
      {TABLE} t (PRIMARY KEY (k)) TBLPROPERTIES (pipelines.reset.allowed = false)"""
    run(lakekey, sql)
    append(lakekey, "west", k=[3])
    append(lakekey, "old", k=[9])
    assert "keeps its rows" in run(lakekey, None, "--full-refresh")["warnings"][0]
    assert rows(lakekey, "t") == [(0, None), (1, "e"), (2, "w"), (3, "w")]
    append(lakekey, "east", k=[3])
    assert "k=3" in fails(lakekey)


@pytest.mark.parametrize("seed", range(3))
def test_auto_cdc_gives_the_documented_tables_in_any_order(lakekey, seed):
    plain = CLAUSES.format("")
    emptied = CLAUSES.format("APPLY AS TRUNCATE WHEN op = 'TRUNCATE'")
    sql = f"""{FEED} {TABLE} one; {TABLE} cut; {TABLE} two;
      {TABLE} changes AS SELECT * FROM STREAM(feed) WHERE id IS NOT NULL;
      CREATE FLOW f AS AUTO CDC INTO one {plain.replace("feed", "changes")};
      APPLY CHANGES INTO LIVE.cut {emptied} STORED AS SCD TYPE 1;
      CREATE FLOW g AS AUTO CDC INTO two {plain.replace("feed", "changes")} STORED AS SCD TYPE 2;
      {TABLE} some FLOW AUTO CDC {plain.replace("feed", "changes")}
        STORED AS SCD TYPE 2 TRACK HISTORY ON * EXCEPT (city)"""
    events = random.Random(seed).sample([*EVENTS, ",,,TRUNCATE,3"], 9)
    for batch in range(3):
        send(lakekey, batch, events[batch::3])
        run(lakekey, sql)
    assert set(statuses(run(lakekey)).values()) == {"unchanged"}
    for flags in (["--full-refresh"], []):
        assert rows(lakekey, "one", "id, city") == [
            (124, "Oaxaca"),
            (125, "Guadalajara"),
            (126, "Cancun"),
        ]
        assert rows(lakekey, "cut") == [(125, "c", "Guadalajara")]
        assert rows(lakekey, "two", 'id, "__START_AT", "__END_AT", city') == [
            (123, 1, 5, "Monterrey"),
            (123, 5, 6, "Chihuahua"),
            (124, 1, None, "Oaxaca"),
            (125, 2, 5, "Tijuana"),
            (125, 5, 6, "Mexicali"),
            (125, 6, None, "Guadalajara"),
            (126, 2, None, "Cancun"),
        ]
        assert rows(lakekey, "some") == [
            (123, "a", "Chihuahua", 1, 6),
            (124, "b", "Oaxaca", 1, None),
            (125, "c", "Guadalajara", 2, None),
            (126, "d", "Cancun", 2, None),
        ]
        run(lakekey, None, *flags)
    lakekey("check", "lake/two")


def test_auto_cdc_with_a_struct_sequence_partial_events_and_expectations(lakekey):
    sql = f"""{FEED}
      {TABLE} t (id BIGINT PRIMARY KEY, name STRING, city STRING,
        CONSTRAINT real EXPECT (city IS NULL OR city <> 'Nowhere') ON VIOLATION DROP ROW,
        CONSTRAINT filled EXPECT (coalesce(name, city) IS NOT NULL) ON VIOLATION FAIL UPDATE);
      CREATE FLOW f AS AUTO CDC INTO t FROM STREAM(feed) KEYS (id) IGNORE NULL UPDATES
        APPLY AS DELETE WHEN op = 'D' SEQUENCE BY STRUCT(seq, length(op)) COLUMNS id, name, city"""
    send(lakekey, 1, ["1,,Later,UU,2", "1,a,First,U,2", "1,z,Nowhere,U,3", "2,b,,U,1", "2,,,D,2"])
    step = run(lakekey, sql, "--quarantine", "rejects")["steps"][1]
    assert (verdicts(step)["real"], step["dropped"]) == ((3, 1), 1)
    assert rows(lakekey, "t") == [(1, "a", "Later")]
    assert rows_at(lakekey.folder / "rejects/t", "name, seq, _lakekey_reason") == [("z", 3, "real")]
    send(lakekey, 2, ["3,c,x,,"])
    assert "NULL" in fails(lakekey)


def test_a_cdc_table_changes_its_kind_only_by_a_full_refresh(lakekey):
    sql = f"{FEED} {TABLE} t; APPLY CHANGES INTO t {CLAUSES.format('')}"
    send(lakekey, 1, EVENTS)
    run(lakekey, sql)
    assert "is kept by lakekey cdc" in refuses(lakekey, f"{sql}; DELETE FROM t")
    assert "--full-refresh" in refuses(lakekey, f"{sql} STORED AS SCD TYPE 2")
    assert run(lakekey, None, "--full-refresh")["steps"][1]["rows"] == 7
    send(lakekey, 2, ["124,b,Puebla,UPDATE,9"])
    assert run(lakekey)["steps"][1]["rows"] == 8
    run(lakekey, f"{FEED} {TABLE} t AS SELECT id FROM STREAM(feed)", "--full-refresh")
    assert len(rows(lakekey, "t")) == 9


@pytest.mark.parametrize(
    ("clauses", "said"),
    [
        ("KEYS (id)", "expected SEQUENCE BY"),
        ("KEYS (di) SEQUENCE BY seq", "di"),
        ("KEYS (id) SEQUENCE BY seq COLUMNS name", "leaves out the key id"),
        ("KEYS (id) SEQUENCE BY seq TRACK HISTORY ON city", "only SCD TYPE 2"),
        ("KEYS (id) SEQUENCE BY seq STORED AS BITEMPORAL", "bitemporal"),
        ("KEYS (id) APPLY AS TRUNCATE WHEN true SEQUENCE BY seq STORED AS SCD TYPE 2", "emptied"),
    ],
)
def test_flows_that_cannot_run_are_refused(lakekey, clauses, said):
    send(lakekey, 1, EVENTS)
    sql = f"{FEED} {TABLE} t; APPLY CHANGES INTO t FROM STREAM(feed) {clauses}"
    assert said in refuses(lakekey, sql)
