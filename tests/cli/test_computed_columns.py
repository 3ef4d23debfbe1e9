"""Generated columns, identities and defaults, in every command that writes. delta-rs reads."""

import datetime
import subprocess

import pipelines
import pytest
from delta_tables import actions, refused, rows
from pipelines import write

T = "lake/t"
MAY = [datetime.date(2024, 5, day) for day in range(1, 4)]
COLUMNS = """
    sk BIGINT GENERATED ALWAYS AS IDENTITY (START WITH 10 INCREMENT BY 5) NOT NULL,
    k INT, at TIMESTAMP,
    day DATE GENERATED ALWAYS AS (CAST(at AS DATE)),
    tier STRING DEFAULT 'basic' NOT NULL"""
FIRST = "k,at\n1,2024-05-01T10:00:00Z\n2,2024-05-02T10:00:00Z\n"
SECOND = "k,at\n2,2024-05-03T10:00:00Z\n3,2024-05-03T11:00:00Z\n"
SHOWN = "k, sk, day, tier"
AFTER_BOTH = [(1, 10, MAY[0], "basic"), (2, 15, MAY[2], "basic"), (3, 20, MAY[2], "basic")]


def create(lakekey, columns=COLUMNS, rest="PARTITIONED BY (day)"):
    pipelines.run(lakekey, f"CREATE TABLE t ({columns}) {rest}")
    return lakekey.folder / T


def give(lakekey, text, *command, **options):
    write(lakekey, "in.csv", text)
    return lakekey(*command, **options)


@pytest.mark.parametrize(
    "command",
    [
        ("merge", T, "in.csv", "--key", "k"),
        ("cdc", T, "in.csv", "--key", "k", "--sequence-by", "at"),
        ("cdc", T, "in.csv", "--key", "k", "--sequence-by", "at", "--ignore-null-updates"),
    ],
)
def test_an_upsert_keeps_the_identity_and_moves_to_its_new_partition(lakekey, command):
    table = create(lakekey)
    give(lakekey, FIRST, *command)
    give(lakekey, SECOND, *command)
    assert rows(table, SHOWN) == AFTER_BOTH
    assert {add["partitionValues"]["day"] for add in actions(table, "add")} == {"2024-05-03"}

    give(lakekey, "k,at,tier\n1,2024-05-02T00:00:00Z,gold\n", *command)
    give(lakekey, "k,at\n1,2024-05-03T00:00:00Z\n", *command)
    assert rows(table, SHOWN)[0] == (1, 10, MAY[2], "gold")

    write(lakekey, "in.csv", "k,at,day\n9,2024-05-03T00:00:00Z,2024-05-01\n")
    assert "day=2024-05-01" in refused(lakekey, *command, status=1)
    write(lakekey, "in.csv", "k,at,sk\n9,2024-05-03T00:00:00Z,99\n")
    assert "GENERATED ALWAYS" in refused(lakekey, *command, status=1)
    give(lakekey, "k,at,day\n9,2024-05-03T00:00:00Z,2024-05-03\n", *command)
    assert rows(table, SHOWN)[-1] == (9, 25, MAY[2], "basic")


def test_appends_overwrites_and_streams(lakekey):
    table = create(lakekey)
    give(lakekey, FIRST, "cat", "in.csv", "-o", T, "--append")
    write(lakekey, "feed/a.csv", SECOND)
    lakekey("stream", "feed", "-o", T, "--key", "k", "--ttl", "1h", "--checkpoint", "c", "--once")
    assert rows(table, "sk, k, day, tier")[2:] == [
        (20, 2, MAY[2], "basic"),
        (25, 3, MAY[2], "basic"),
    ]
    give(lakekey, FIRST, "cat", "in.csv", "-o", T, "--overwrite")
    assert rows(table, SHOWN) == [(1, 30, MAY[0], "basic"), (2, 35, MAY[1], "basic")]
    # No value is given out twice, even after a restore.
    lakekey("table", "restore", T, "--version", 1)
    give(lakekey, "k\n7\n", "sql", "FROM 'in.csv'", "-o", T, "--append")
    assert rows(table, SHOWN)[-1] == (7, 40, None, "basic")


def test_rows_that_were_read_from_the_table_merge_back(lakekey):
    table = create(lakekey)
    give(lakekey, FIRST, "merge", T, "in.csv", "--key", "k")
    exported = lakekey("cat", T).stdout.replace("basic", "gold")
    give(lakekey, f"{exported},3,2024-05-03T00:00:00Z,,new\n", "merge", T, "in.csv", "--key", "k")
    assert rows(table, "k, sk, tier") == [(1, 10, "gold"), (2, 15, "gold"), (3, 20, "new")]


def test_each_version_of_a_history_has_its_own_identity(lakekey):
    table = create(
        lakekey,
        """sk BIGINT GENERATED ALWAYS AS IDENTITY, k INT, city STRING,
           loud STRING GENERATED ALWAYS AS (upper(city)), tag STRING DEFAULT uuid()""",
        "",
    )
    cdc = ("cdc", T, "in.csv", "--key", "k", "--sequence-by", "n", "--except", "n", "--scd", 2)
    give(lakekey, "k,city,n\n1,a,10\n", *cdc)
    [(tag,)] = rows(table, "tag")
    give(lakekey, "k,city,n\n1,a,15\n1,c,30\n", *cdc)
    give(lakekey, "k,city,n\n1,b,20\n", *cdc)
    shown = 'sk, loud, "__START_AT", "__END_AT"'
    assert rows(table, shown) == [(1, "A", 10, 20), (2, "C", 30, None), (3, "B", 20, 30)]
    tags = [value for _, value in rows(table, "sk, tag")]
    assert tags[0] == tag
    assert len(set(tags) - {None}) == 3

    # Adopted rows become events, whose identities no later version may inherit.
    [state] = table.glob("_lakekey_state/*")
    state.rename(lakekey.folder / "lost")
    give(lakekey, "k,city,n\n1,d,40\n", *cdc, "--adopt")
    assert rows(table, shown)[1:] == [(2, "C", 30, 40), (3, "B", 20, 30), (4, "D", 40, None)]


def test_racing_writers_share_no_identity(lakekey):
    table = create(lakekey, "sk BIGINT GENERATED ALWAYS AS IDENTITY, k INT", "")
    writers = []
    for n in range(6):
        write(lakekey, f"{n}.csv", "k\n" + "".join(f"{n * 100 + i}\n" for i in range(50)))
        append = ("cat", f"{n}.csv", "-o", T, "--append")
        command = append if n % 2 else ("merge", T, f"{n}.csv", "--key", "k")
        writers.append(subprocess.Popen(lakekey.command(*command, "-q"), cwd=lakekey.folder))
    assert [writer.wait() for writer in writers] == [0] * 6
    assert rows(table, "sk") == [(n,) for n in range(1, 301)]


@pytest.mark.parametrize("sign", [1, -1])
def test_generated_identities_pass_given_ones_and_do_not_overflow(lakekey, sign):
    identity = f"GENERATED BY DEFAULT AS IDENTITY (START WITH 0 INCREMENT BY {3 * sign})"
    table = create(lakekey, f"k INT, sk BIGINT {identity}", "")
    append = ("cat", "in.csv", "-o", T, "--append")
    give(lakekey, f"k,sk\n1,\n2,{7 * sign}\n3,{-50 * sign}\n", *append)
    give(lakekey, "k\n4\n", *append)
    assert rows(table, "k, sk") == [(k, sk * sign) for k, sk in enumerate([9, 7, -50, 12], 1)]
    give(lakekey, f"k,sk\n5,{(2**63 - 1) * sign}\n", *append)
    write(lakekey, "in.csv", "k\n6\n")
    assert "no values left" in refused(lakekey, *append, status=2)


def test_supplied_values_obey_constraints_and_references(lakekey):
    pipelines.run(
        lakekey,
        """CREATE TABLE parent (id INT PRIMARY KEY); INSERT INTO parent VALUES (2);
           CREATE TABLE t (k INT PRIMARY KEY, n INT, big BOOLEAN GENERATED ALWAYS AS (n > 5),
             half INT GENERATED ALWAYS AS (CAST(n / 2 AS INT)) REFERENCES parent,
             CONSTRAINT small CHECK (NOT big))""",
    )
    merge = ("merge", T, "in.csv")
    give(lakekey, "k,n\n1,4\n", *merge)
    write(lakekey, "in.csv", "k,n\n2,1\n")
    assert "orphan" in refused(lakekey, *merge, status=1)
    cdc = ("cdc", T, "in.csv", "--sequence-by", "n")
    assert "orphan" in refused(lakekey, *cdc, status=1)
    give(lakekey, "k,n\n2,5\n3,6\n", *cdc, "--quarantine", "bad")
    assert rows(lakekey.folder / T) == [(1, 4, False, 2), (2, 5, False, 2)]
    assert "generated" in refused(lakekey, "table", "alter", T, "--retype", "n=bigint", status=2)


def test_statements(lakekey):
    pipelines.run(
        lakekey,
        f"""CREATE TABLE t ({COLUMNS}) PARTITIONED BY (day)
              TBLPROPERTIES ('delta.feature.allowColumnDefaults' = 'supported');
            INSERT INTO t (k, at) VALUES (1, TIMESTAMP'2024-05-01'), (2, TIMESTAMP'2024-05-02');
            UPDATE t SET tier = 'gold';
            MERGE INTO t USING (SELECT * FROM VALUES (2, TIMESTAMP'2024-05-03'),
                                  (3, TIMESTAMP'2024-05-03') AS v(k, at)) s ON t.k = s.k
              WHEN MATCHED THEN UPDATE SET *
              WHEN NOT MATCHED AND s.k > 5 THEN INSERT (k, tier) VALUES (s.k, 'late')
              WHEN NOT MATCHED THEN INSERT *;
            UPDATE t SET tier = DEFAULT WHERE tier = 'gold'""",
    )
    assert rows(lakekey.folder / T, SHOWN) == AFTER_BOTH
    assert "a row keeps" in pipelines.refuses(lakekey, "UPDATE t SET sk = 1")
    assert "day=2000" in pipelines.fails(lakekey, "UPDATE t SET day = DATE'2000-01-01'")


@pytest.mark.parametrize(
    "definition",
    [
        "; CREATE FLOW f AS AUTO CDC INTO t FROM STREAM(raw) KEYS (k) SEQUENCE BY at",
        "AS SELECT DISTINCT k, at FROM STREAM(raw)",
    ],
)
def test_streaming_tables(lakekey, definition):
    sql = f"""CREATE STREAMING TABLE raw AS
                SELECT * FROM STREAM read_files('feed', format => 'csv');
              CREATE STREAMING TABLE t ({COLUMNS}) PARTITIONED BY (day) {definition}"""
    write(lakekey, "feed/1.csv", "k,at\n1,2024-05-01T10:00:00Z\n")
    pipelines.run(lakekey, sql)
    write(lakekey, "feed/2.csv", "k,at\n1,2024-05-01T10:00:00Z\n2,2024-05-03T10:00:00Z\n")
    pipelines.run(lakekey)
    assert rows(lakekey.folder / T) == [
        (10, 1, datetime.datetime(2024, 5, 1, 10, tzinfo=datetime.UTC), MAY[0], "basic"),
        (15, 2, datetime.datetime(2024, 5, 3, 10, tzinfo=datetime.UTC), MAY[2], "basic"),
    ]


@pytest.mark.parametrize(
    ("columns", "reason"),
    [
        ("a INT GENERATED ALWAYS AS IDENTITY", "BIGINT"),
        ("a BIGINT GENERATED ALWAYS AS IDENTITY (INCREMENT BY 0)", "not 0"),
        ("a INT DEFAULT 1 DEFAULT 2", "one DEFAULT"),
        ("a INT, b INT DEFAULT a", "no column"),
        ("a INT, b STRING GENERATED ALWAYS AS (a + 1)", "CAST"),
        ("a INT, b DATE GENERATED ALWAYS AS (current_date())", "same value"),
        ("a INT, b INT GENERATED ALWAYS AS (a), c INT GENERATED ALWAYS AS (b)", "no column"),
    ],
)
def test_definitions_that_spark_would_refuse(lakekey, columns, reason):
    assert reason in pipelines.refuses(lakekey, f"CREATE TABLE t ({columns})")


def test_default_among_values(lakekey):
    pipelines.run(
        lakekey,
        f"""CREATE TABLE t ({COLUMNS});
            INSERT INTO t VALUES (DEFAULT, 1, TIMESTAMP'2024-05-01', DEFAULT, default),
                                 (DEFAULT, 2, DEFAULT, DEFAULT, 'DEFAULT');
            INSERT INTO t (tier, k) VALUES (DEFAULT, 3);
            INSERT INTO t (tier) VALUES (DEFAULT)""",
    )
    assert rows(lakekey.folder / T, "sk, k, day, tier") == [
        (10, 1, MAY[0], "basic"),
        (15, 2, None, "DEFAULT"),
        (20, 3, None, "basic"),
        (25, None, None, "basic"),
    ]


@pytest.mark.parametrize(
    "command",
    [
        ("merge", T, "in.csv", "--key", "day", "--latest", "rank"),
        ("cdc", T, "in.csv", "--key", "day", "--sequence-by", "rank"),
        ("cdc", T, "in.csv", "--key", "day", "--sequence-by", "rank + 1", "--absent", "keep"),
    ],
)
def test_the_key_and_the_order_may_be_generated(lakekey, command):
    table = create(
        lakekey,
        """at TIMESTAMP, n INT, day DATE GENERATED ALWAYS AS (CAST(at AS DATE)),
           rank INT GENERATED ALWAYS AS (100 - n)""",
    )
    give(lakekey, "at,n\n2024-05-01T01:00:00Z,9\n2024-05-01T02:00:00Z,10\n", *command)
    give(lakekey, "at,n\n2024-05-01T03:00:00Z,20\n2024-05-02T00:00:00Z,5\n", *command)
    give(lakekey, "at,n\n2024-05-02T09:00:00Z,4\n", *command)
    assert rows(table, "day, n, rank") == [(MAY[0], 9, 91), (MAY[1], 4, 96)]
    write(lakekey, "in.csv", "n\n1\n")
    assert "day" in refused(lakekey, *command, status=2)


CDC = ("cdc", T, "feed", "--key", "k", "--sequence-by", "k")
RAGGED = ['{"k":1,"tier":"gold"}\n', '{"k":2,"n":7}\n', '{"k":3,"tier":"gold","n":null}\n']


@pytest.mark.parametrize("batches", [["".join(RAGGED)], RAGGED], ids=["together", "apart"])
@pytest.mark.parametrize(
    "command",
    [
        ("merge", T, "feed", "--key", "k"),
        CDC,
        (*CDC, "--absent", "keep"),
        (*CDC, "--scd", 2),
        ("cat", "feed", "-o", T, "--append"),
        (
            "stream",
            "feed",
            "-o",
            T,
            "--key=k",
            "--ttl=1h",
            "--checkpoint=c",
            "--once",
            "--evolve-schema",
        ),
    ],
)
def test_a_record_that_lacks_a_field_gets_its_default(lakekey, command, batches):
    table = create(lakekey, "k INT, tier STRING DEFAULT 'basic' NOT NULL, n INT DEFAULT 5", "")
    for i, text in enumerate(batches):
        write(lakekey, f"feed/{i}.jsonl", text)
        lakekey(*command)
        (lakekey.folder / f"feed/{i}.jsonl").unlink()
    assert rows(table, "k, tier, n") == [(1, "gold", 5), (2, "basic", 7), (3, "gold", None)]


def test_a_merged_record_that_lacks_such_a_field_keeps_its_value(lakekey):
    pipelines.run(
        lakekey,
        """CREATE TABLE parent (id INT PRIMARY KEY); INSERT INTO parent VALUES (1), (2);
           CREATE TABLE t (k INT PRIMARY KEY, v INT, p INT DEFAULT 9 REFERENCES parent);
           INSERT INTO t VALUES (1, 0, 1), (2, 0, 1), (3, 0, 1)""",
    )
    write(lakekey, "in.jsonl", '{"k":1,"v":1}\n{"k":2,"v":1,"p":2}\n{"k":3,"v":0}\n')
    assert lakekey.json("merge", T, "in.jsonl")["unchanged"] == 1
    assert rows(lakekey.folder / T) == [(1, 1, 1), (2, 1, 2), (3, 0, 1)]
    write(lakekey, "in.jsonl", '{"k":4}\n{"k":5,"p":2}\n')
    assert "orphan" in refused(lakekey, "merge", T, "in.jsonl", status=1)
