"""`run --quarantine` takes each record that cannot be parsed, computed or stored."""

import json

import delta_tables
import pytest
from pipelines import RUN, append, rows, run, write

ASIDE = ("--quarantine", "aside")
FILES = "read_files('in', format => 'json', schema => 'k BIGINT, s BIGINT, n STRING')"
LINES = [
    '{"k": 1, "s": 1, "n": "1"}',
    '{"k": 2, "s": 1',
    '{"k": "three", "s": 1, "n": "3"}',
    '{"k": 4, "s": 1, "n": "four"}',
    '{"k": 5, "s": 1, "n": "5"}',
]


def quarantined(lakekey, table="t"):
    columns = "_lakekey_error, _lakekey_reason, _lakekey_record"
    found = delta_tables.rows(lakekey.folder / "aside" / table, columns)
    return [(error and error.partition(": ")[0], reason, record) for error, reason, record in found]


@pytest.mark.parametrize(
    "sql",
    [
        f"CREATE STREAMING TABLE t (k BIGINT, n INT) AS SELECT k, n FROM STREAM {FILES}",
        f"CREATE STREAMING TABLE t AS SELECT k, CAST(n AS INT) AS n FROM STREAM {FILES}",
        f"CREATE MATERIALIZED VIEW t AS SELECT k, CAST(n AS INT) AS n FROM {FILES}",
        f"""CREATE STREAMING TABLE t (k BIGINT, n INT);
        CREATE FLOW f AS AUTO CDC INTO t FROM STREAM {FILES}
        KEYS (k) SEQUENCE BY s COLUMNS * EXCEPT (s)""",
    ],
    ids=["listed", "cast", "view", "cdc"],
)
def test_bad_records_of_files_are_quarantined_once(lakekey, sql):
    write(lakekey, "p.sql", sql)
    for line in LINES[1:4]:
        write(lakekey, "in/1.json", f"{LINES[0]}\n{line}\n")
        assert "--quarantine" in lakekey(*RUN, status=2).stderr
    write(lakekey, "in/1.json", "\n".join(LINES))
    [step] = run(lakekey, None, *ASIDE)["steps"]
    assert (step["inserted"], step["rejected"]) == (2, 3)
    assert rows(lakekey, "lakekey_event_log", "max(rejected_records)") == [(3,)]
    write(lakekey, "in/2.json", "oops")
    assert run(lakekey, None, *ASIDE)["steps"][0]["status"] == "done"
    assert run(lakekey, None, *ASIDE)["steps"][0]["status"] == "unchanged"
    assert rows(lakekey, "t") == [(1, 1), (5, 5)]
    expected = [(f"in/1.json, line {n + 1}", "malformed", LINES[n]) for n in (1, 2, 3)]
    assert quarantined(lakekey) == [*expected, ("in/2.json, line 1", "malformed", "oops")]


def test_only_malformed_lines_fix_no_types(lakekey):
    write(lakekey, "in/1.csv", "k,n\n1,2,3\n")
    run(lakekey, "CREATE STREAMING TABLE t AS SELECT * FROM STREAM read_files('in')", *ASIDE)
    write(lakekey, "in/2.csv", "k,n\n1,2\n")
    run(lakekey, None, *ASIDE)
    assert rows(lakekey, "t") == [(1, 2)]
    assert quarantined(lakekey) == [("in/1.csv, line 2", "malformed", "1,2,3")]


def test_a_row_is_either_dropped_or_rejected(lakekey):
    write(lakekey, "in/1.csv", "k,n\n1,1\n2,\n3,-3\nfour,-4\n")
    sql = """CREATE STREAMING TABLE t (k BIGINT, n INT NOT NULL,
      CONSTRAINT positive EXPECT (n IS NULL OR n > 0) ON VIOLATION DROP ROW)
      AS SELECT * FROM STREAM read_files('in')"""
    [step] = run(lakekey, sql, *ASIDE)["steps"]
    assert (step["inserted"], step["dropped"], step["rejected"]) == (1, 1, 2)
    assert quarantined(lakekey) == [
        ("in/1.csv, line 3", "constraint", "2,"),
        ("in/1.csv, line 5", "malformed", "four,-4"),
        (None, "positive", None),
    ]


def test_a_stream_of_a_table_goes_on_past_its_bad_rows(lakekey):
    append(lakekey, "source", k=[1, 2, 3, None], n=["1", "two", None, "4"])
    append(lakekey, "names", k=[1, 2, 3], name=list("abc"))
    sql = """CREATE STREAMING TABLE t (name STRING, n INT NOT NULL)
      AS SELECT name, CAST(n AS INT) AS n FROM STREAM source JOIN names USING (k);
    CREATE STREAMING TABLE latest;
    CREATE FLOW f AS AUTO CDC INTO latest FROM STREAM source KEYS (k) SEQUENCE BY CAST(n AS INT)"""
    run(lakekey, sql, *ASIDE)
    assert rows(lakekey, "t") == [("a", 1)]
    assert [(reason, json.loads(record)) for _, reason, record in quarantined(lakekey)] == [
        ("malformed", {"k": 2, "n": "two"}),
        ("constraint", {"name": "c", "n": None}),
    ]
    assert rows(lakekey, "latest") == [(1, "1")]
    reasons = [reason for _, reason, _ in quarantined(lakekey, "latest")]
    assert reasons == ["malformed", "null_sequence", "null_key"]


def test_an_expectation_that_must_fail_still_does(lakekey):
    write(lakekey, "in/1.csv", "k,n\n1,-1\n2\n")
    sql = """CREATE STREAMING TABLE t (CONSTRAINT positive EXPECT (n > 0) ON VIOLATION FAIL UPDATE)
      AS SELECT * FROM STREAM read_files('in')"""
    run(lakekey, sql, *ASIDE, status=1)
    assert not (lakekey.folder / "aside").exists()
