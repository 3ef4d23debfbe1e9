"""Spark with Delta Lake writes tables with each feature, and judges what lakekey does to them."""

import json

import pyarrow.parquet as pq
import pytest
from delta.tables import DeltaTable, IdentityGenerator
from engines import Spark, by_id
from every_type import judge_finds_every_value
from history import (
    CHANGE_FEED,
    CHECKPOINTS,
    DELETION_VECTORS,
    NESTED,
    ROW_TRACKING,
    VARIANTS,
    ZONELESS,
    History,
    Shape,
)

# One worker runs them all, so that only one JVM starts.
pytestmark = pytest.mark.xdist_group("spark")

BY_NAME = {"delta.columnMapping.mode": "name"}
BY_ID = {"delta.columnMapping.mode": "id"}
COMMIT_TIMES = {"delta.enableInCommitTimestamps": "true"}
V2_CHECKPOINTS = CHECKPOINTS | {"delta.checkpointPolicy": "v2"}

# Features are combined, because each table costs seconds and they must work together anyway.
SHAPES = {
    "deletion vectors, row tracking, change feed": Shape(
        DELETION_VECTORS | ROW_TRACKING | CHANGE_FEED, x=ZONELESS
    ),
    "rewrites, row tracking, change feed, mapping by id": Shape(
        ROW_TRACKING | CHANGE_FEED | BY_ID, x=NESTED
    ),
    "partitions, mapping by name, commit times, v2 checkpoints": Shape(
        DELETION_VECTORS | BY_NAME | COMMIT_TIMES | V2_CHECKPOINTS, partitioned=True, x=NESTED
    ),
    "rewrites, variant": Shape(x=VARIANTS),
}


@pytest.fixture
def start(spark, lakekey, tmp_path):
    return lambda shape: History(lakekey, Spark(spark, tmp_path / "table"), shape)


def create(history, k="BIGINT", layout=""):
    shape = history.shape
    properties = {"delta.enableDeletionVectors": "false"} | shape.properties
    history.judge.sql(
        f"""CREATE TABLE TABLE_ (id BIGINT, k {k}, t BIGINT, p STRING, x {shape.x.sql_type})
            USING delta {"PARTITIONED BY (p)" if shape.partitioned else layout}
            TBLPROPERTIES ({", ".join(f"'{n}' = '{v}'" for n, v in properties.items())})"""
    )
    history.judge_appends()
    return history


@pytest.mark.parametrize("name", SHAPES)
def test_a_table_made_by_spark(start, name):
    history = create(start(SHAPES[name]))
    history.take_turns()
    if history.shape.has(COMMIT_TIMES):
        log = history.judge.sql("DESCRIBE HISTORY TABLE_")
        times = [commit.timestamp for commit in sorted(log, key=lambda commit: commit.version)]
        assert times == sorted(set(times))
        [info] = history.actions("commitInfo")
        assert round(times[-1].timestamp() * 1000) == info["inCommitTimestamp"]


def test_a_table_made_by_lakekey(start):
    history = start(
        Shape(DELETION_VECTORS | CHANGE_FEED | ROW_TRACKING | CHECKPOINTS, partitioned=True)
    )
    history.lakekey_creates()
    history.take_turns()


def test_clustering_outlives_lakekeys_commits_and_checkpoint(start):
    history = create(start(Shape(DELETION_VECTORS | CHECKPOINTS)), layout="CLUSTER BY (k)")
    history.lakekey_dedups()
    history.judge_reads_lakekeys_checkpoint()
    [detail] = history.judge.at(history.path.with_name("copy")).sql("DESCRIBE DETAIL TABLE_")
    assert detail.clusteringColumns == ["k"]
    history.judge.sql("OPTIMIZE TABLE_")
    history.lakekey_dedups()


def test_keys_match_across_a_widened_type_and_a_dropped_column_stays_dropped(start):
    history = create(start(Shape(BY_NAME | {"delta.enableTypeWidening": "true"})), k="INT")
    history.judge.sql("ALTER TABLE TABLE_ ALTER COLUMN k TYPE BIGINT")
    history.judge.sql("ALTER TABLE TABLE_ DROP COLUMN x")
    history.judge.sql("ALTER TABLE TABLE_ ADD COLUMN x STRING")
    history.rows = [row | {"x": None} for row in history.rows]
    assert history.lakekey_reads() == history.rows
    history.lakekey_writes("--append")
    history.lakekey_dedups()


def test_append_only(start):
    create(start(Shape({"delta.appendOnly": "true"}))).append_only_is_honoured()


def test_not_null_and_check_constraints(start):
    history = create(start(Shape()), k="BIGINT NOT NULL")
    history.judge.sql(
        "ALTER TABLE TABLE_ ADD CONSTRAINT sane_time CHECK (`t` >= 0 AND x LIKE 'row%')"
    )
    history.bad_value_is_refused("k", None, naming="NULL")
    history.bad_value_is_refused("t", -1, naming="sane_time")


def test_computed_columns_survive_a_rewrite(spark, lakekey, tmp_path):
    judge = Spark(spark, tmp_path / "table")
    (
        DeltaTable.create(spark)
        .location(str(judge.path))
        .addColumn("id", "BIGINT", generatedAlwaysAs=IdentityGenerator())
        .addColumn("k", "BIGINT")
        .addColumn("twice", "BIGINT", generatedAlwaysAs="k * 2")
        .execute()
    )
    judge.sql("INSERT INTO TABLE_ (k) VALUES (1), (1), (2)")
    before = judge.read()
    lakekey("dedup", judge.path, "--key", "k", "--latest", "id", "--in-place")
    assert judge.read() == before[1:]


def test_shredded_variants_survive_a_rewrite(spark, lakekey, tmp_path):
    """Every kind of typed value, beside members, items and whole values that do not fit."""
    judge = Spark(spark, tmp_path / "table")
    shredding = """n BIGINT, s STRING, b BOOLEAN, small DECIMAL(9,2), big DECIMAL(38,2), f DOUBLE,
        day DATE, instant TIMESTAMP, bytes BINARY, items ARRAY<STRUCT<z: INT>>"""
    texts = [
        {"n": -1, "s": "é" * 200, "b": False, "a": [1], "small": -1.25, "zz": None},
        {"n": "text", "b": True, "s": None, "items": [{"z": 1, "y": 2}, None, 3, {}]},
        {"items": [{"z": i} for i in range(300)]} | {f"m{i}": i for i in range(300)},
        [1, 2],
        None,
    ]
    values = [f"parse_json('{json.dumps(text, ensure_ascii=False)}')" for text in texts]
    values += [
        "NULL",
        """to_variant_object(named_struct('big', -123456789012345678901234.25, 'f', 1.5D,
            'day', DATE'2024-03-10', 'instant', TIMESTAMP'2024-03-10 01:02', 'bytes', X'00FF'))""",
    ]
    judge.sql(
        """CREATE TABLE TABLE_ (id INT, x VARIANT) USING delta TBLPROPERTIES (
            'delta.enableVariantShredding' = 'true', 'delta.enableDeletionVectors' = 'false')"""
    )
    rows = " UNION ALL ".join(
        f"SELECT {number}, {value}" for number, value in [(0, "NULL"), *enumerate(values)]
    )
    spark.conf.set("spark.sql.variant.forceShreddingSchemaForTest", shredding)
    try:
        judge.sql(f"INSERT INTO TABLE_ SELECT /*+ COALESCE(1) */ * FROM ({rows})")
    finally:
        spark.conf.unset("spark.sql.variant.forceShreddingSchemaForTest")
    [file] = judge.path.glob("*.parquet")
    assert "instant" in pq.read_schema(file).field("x").type.field("typed_value").type.names
    before = [row for row in judge.read() if row != {"id": 0, "x": None}]
    lakekey("dedup", judge.path, "--key", "id", "--ties", "last", "--in-place")
    assert judge.read() == before


@pytest.mark.parametrize("partitioned", [False, True], ids=["statistics", "partition values"])
def test_every_type(spark, lakekey, tmp_path, partitioned):
    judge_finds_every_value(lakekey, Spark(spark, tmp_path / "table"), partitioned)


def test_column_names_from_a_spreadsheet(spark, lakekey, tmp_path):
    judge = Spark(spark, tmp_path / "table")
    (tmp_path / "in.csv").write_text("id,Unit price (€),a.b\n1,2,x\n")
    lakekey("cat", "in.csv", "-o", judge.path)
    judge.sql("INSERT INTO TABLE_ VALUES (2, 3, 'y')")
    assert judge.read("`Unit price (€)` = 2") == [{"id": 1, "Unit price (€)": 2, "a.b": "x"}]


def test_a_shallow_clone_is_fixed_and_its_source_is_not(start):
    source = create(start(Shape(DELETION_VECTORS)))
    source.lakekey_dedups()
    files = source.files()
    clone = source.judge.at(source.path.with_name("clone"))
    clone.sql(f"CREATE TABLE TABLE_ SHALLOW CLONE delta.`{source.path}`")
    source.lakekey("dedup", clone.path, "--key", "k % 5", "--latest", "id", "--in-place")
    source.lakekey("table", "vacuum", clone.path, "--apply", "--retain-hours", 0, "--force")
    assert clone.read() == by_id({row["k"] % 5: row for row in source.rows}.values())
    assert source.files() == files
