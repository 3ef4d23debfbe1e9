"""`run`: plain tables, MERGE and constraints."""

import random

import pytest
from deltalake import DeltaTable
from pipelines import answer, append, fails, refuses, rows, run, statuses

KEYED = "CREATE TABLE t (k INT PRIMARY KEY, v STRING); INSERT INTO t VALUES (1, 'a'), (2, 'b');"


def test_statements_run_in_the_order_of_the_file(lakekey):
    report = run(
        lakekey,
        """CREATE TABLE t (k BIGINT NOT NULL, v STRING COMMENT 'text', d DECIMAL(5, 2))
          USING DELTA PARTITIONED BY (v) TBLPROPERTIES (owner.team = 'data');
        INSERT INTO t VALUES (1, "a", 1.005), (2, 'b', NULL);
        CREATE TABLE early AS SELECT k FROM t;
        INSERT INTO t (v, k) SELECT 'c', 3;
        INSERT INTO t BY NAME SELECT 4 AS d, 4 AS k;
        UPDATE t SET d = d * 2, v = upper(v) WHERE k < 3;
        DELETE FROM t WHERE k = 2;
        CREATE VIEW named (key, amount) AS SELECT k, d FROM t;
        SELECT key, amount FROM named ORDER BY amount, key""",
    )
    assert answer(report) == [(3, None), (1, "2.02"), (4, "4.00")]
    assert rows(lakekey, "early") == [(1,), (2,)]
    assert rows(lakekey, "t", "v") == [("A",), ("c",), (None,)]
    assert DeltaTable(lakekey.folder / "lake/t").metadata().configuration == {
        "owner.team": "data",
        "delta.autoOptimize.autoCompact": "true",
    }

    run(lakekey, "INSERT OVERWRITE early VALUES (7); CREATE OR REPLACE TABLE t AS TABLE early")
    assert rows(lakekey, "t") == [(7,)]


def test_a_failed_statement_stops_those_after_it(lakekey):
    report = run(lakekey, f"{KEYED} INSERT INTO t VALUES (1, 'x'); DELETE FROM t", status=1)
    assert [step["status"] for step in report["steps"]] == ["done", "done", "failed", "stopped"]
    assert rows(lakekey, "t") == [(1, "a"), (2, "b")]


@pytest.mark.parametrize(
    ("sql", "said"),
    [
        ("INSERT INTO t VALUES (2, 'x')", "k=2"),
        ("INSERT INTO t VALUES (NULL, 'x')", "NOT NULL"),
        ("INSERT OVERWRITE t VALUES (5, 'x'), (5, 'y')", "k=5"),
        ("UPDATE t SET k = 1", "k=1"),
        ("CREATE OR REPLACE TABLE t AS SELECT 1 AS k FROM t", "k=1"),
        (
            "MERGE INTO t USING (VALUES (3, 'x'), (3, 'y')) s(k, v) ON t.k = s.k "
            "WHEN NOT MATCHED THEN INSERT *",
            "k=3",
        ),
        (
            "MERGE INTO t USING (VALUES (1, 'x'), (1, 'y')) s(k, v) ON t.k = s.k "
            "WHEN MATCHED THEN UPDATE SET *",
            "several source rows would change the row of t with k=1",
        ),
    ],
)
def test_a_statement_that_would_break_the_key_fails(lakekey, sql, said):
    run(lakekey, KEYED)
    assert said in fails(lakekey, sql)


def test_a_table_that_is_defined_anew_has_only_the_keys_that_it_lists(lakekey):
    run(lakekey, KEYED)
    run(lakekey, "CREATE OR REPLACE TABLE t (k INT); INSERT INTO t VALUES (1), (1), (NULL)")
    assert rows(lakekey, "t") == [(1,), (1,), (None,)]


def merged(target, source, null_safe):
    """The statement of the test below, row by row."""

    def matches(ours, theirs):
        return ours[0] == theirs[0] and (null_safe or ours[0] is not None)

    result = [
        (k, v, "new") for k, v in source if v != 0 and not any(matches(row, (k,)) for row in target)
    ]
    for row in target:
        k, v, _ = row
        found = [theirs[1] for theirs in source if matches(row, theirs)]
        if not found:
            result += [] if v == 1 else [(k, v, "missed") if v == 2 else row]
        elif found[0] != 0:
            result.append((k, found[0] + v, "raised") if found[0] > v else row)
    return sorted(result, key=lambda row: [(value is None, value) for value in row])


@pytest.mark.parametrize("seed", range(8))
def test_merge_does_what_is_written(lakekey, seed):
    rng = random.Random(seed)
    keyed, null_safe, vectors = seed & 1, seed & 2, ("on" if seed & 4 else "off")
    unique = ", UNIQUE (k)" if keyed else ""
    run(lakekey, f"CREATE TABLE t (k BIGINT, v INT, note STRING{unique})")
    model = []
    for _ in range(4):
        source = [(k, rng.randrange(5)) for k in rng.sample([None, *range(11)], 7)]
        values = ", ".join(f"({v}, {'NULL' if k is None else k})" for k, v in source)
        [step] = run(
            lakekey,
            f"""MERGE INTO t USING (SELECT * FROM VALUES {values} AS given(v, k)) AS s
            ON t.k {"<=>" if null_safe else "="} s.k
            WHEN MATCHED AND s.v = 0 THEN DELETE
            WHEN MATCHED AND s.v > t.v THEN UPDATE SET t.v = s.v + t.v, note = 'raised'
            WHEN NOT MATCHED AND v <> 0 THEN INSERT (note, k, v) VALUES ("new", s.k, s.v)
            WHEN NOT MATCHED BY SOURCE AND v = 1 THEN DELETE
            WHEN NOT MATCHED BY SOURCE AND t.v = 2 THEN UPDATE SET note = 'missed'""",
            "--deletion-vectors",
            vectors,
        )["steps"]
        before, model = len(model), merged(model, source, null_safe)
        assert rows(lakekey, "t") == model
        assert step["inserted"] - step["deleted"] == len(model) - before
        assert step["methods"] == (["key index"] if keyed else [])


def test_merge_pairs_stars_by_name_and_can_add_columns(lakekey):
    merge = """INTO t USING (SELECT 'x' AS v, true AS extra, 1L AS k UNION ALL SELECT 'y', false, 3)
        s ON s.k = t.k WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *"""
    run(lakekey, f"{KEYED} MERGE {merge}")
    assert rows(lakekey, "t") == [(1, "x"), (2, "b"), (3, "y")]
    run(lakekey, f"MERGE WITH SCHEMA EVOLUTION {merge}")
    assert rows(lakekey, "t") == [(1, "x", True), (2, "b", None), (3, "y", False)]
    lacking = "MERGE INTO t USING (SELECT 1 AS k) s ON s.k = t.k WHEN MATCHED THEN UPDATE SET *"
    assert "the source has no column v" in refuses(lakekey, lacking)
    large = """MERGE INTO t USING (VALUES (1), (1), (1e10::LONG)) s(k) ON s.k = t.k
        WHEN MATCHED THEN DELETE"""
    assert run(lakekey, large)["steps"][0]["deleted"] == 1


def test_constraints_are_proven_before_they_are_recorded(lakekey):
    append(lakekey, "parent", id=[1, 2, 2])
    append(lakekey, "child", parent_id=[1, None, 3])
    primary = "ALTER TABLE parent ADD CONSTRAINT pk PRIMARY KEY (id) NOT ENFORCED RELY"
    foreign = """ALTER TABLE main.default.child ADD CONSTRAINT fk FOREIGN KEY (parent_id)
        REFERENCES parent NOT ENFORCED RELY"""
    assert "id=2" in fails(lakekey, primary)
    assert "has no primary key" in refuses(lakekey, foreign)
    run(lakekey, f"INSERT OVERWRITE parent SELECT DISTINCT id FROM parent; {primary}")
    assert "parent_id=3" in fails(lakekey, foreign)
    run(lakekey, f"INSERT INTO parent VALUES (3); {foreign}")
    assert set(statuses(run(lakekey, f"{primary}; {foreign}")).values()) == {"unchanged"}
    assert lakekey.json("check", "lake/child")["references"][0]["orphan_rows"] == 0
    assert "parent_id=4" in fails(lakekey, "INSERT INTO child VALUES (4)")

    append(lakekey, "parent", id=[1])
    assert "id=1" in fails(lakekey, primary)
    assert "no such constraint" in refuses(lakekey, "ALTER TABLE child DROP CONSTRAINT pk")
    run(
        lakekey,
        """ALTER TABLE child DROP CONSTRAINT fk; ALTER TABLE child DROP CONSTRAINT IF EXISTS fk;
        ALTER TABLE parent DROP PRIMARY KEY;
        INSERT INTO child VALUES (4); INSERT INTO parent VALUES (1)""",
    )
    assert (len(rows(lakekey, "child")), len(rows(lakekey, "parent"))) == (4, 5)


def test_properties_checks_and_not_null(lakekey):
    run(
        lakekey,
        """CREATE TABLE t (k INT, v INT); ALTER TABLE t ADD CONSTRAINT positive CHECK (k > 0);
        ALTER TABLE t SET TBLPROPERTIES (delta.enableChangeDataFeed = true, 'note' = 'x');
        INSERT INTO t VALUES (1, NULL); UPDATE t SET k = 2;
        ALTER TABLE t UNSET TBLPROPERTIES ('note'); ALTER TABLE t ALTER COLUMN k SET NOT NULL""",
    )
    table = DeltaTable(lakekey.folder / "lake/t")
    assert table.metadata().configuration == {
        "delta.autoOptimize.autoCompact": "true",
        "delta.constraints.positive": "k > 0",
        "delta.enableChangeDataFeed": "true",
    }
    changes = table.load_cdf(starting_version=4).read_all()["_change_type"].to_pylist()
    assert sorted(changes) == ["update_postimage", "update_preimage"]
    assert "positive" in fails(lakekey, "INSERT INTO t VALUES (0, 0)")
    assert "is NULL in 1 row" in fails(lakekey, "ALTER TABLE t ALTER COLUMN v SET NOT NULL")
    assert "keeps itself" in refuses(lakekey, "ALTER TABLE t SET TBLPROPERTIES (lakekey.key = '')")
