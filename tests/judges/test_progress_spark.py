"""Progress stays right when Spark restores, clones or checkpoints a target."""

import pytest

pytestmark = pytest.mark.xdist_group("spark")

PIPELINE = "CREATE STREAMING TABLE t AS SELECT * FROM STREAM read_files('drops')"
COMMANDS = [
    "run p.sql --lake {lake}/run",
    "merge {lake}/merge/t drops --key k --new-files-only",
    "cdc {lake}/cdc/t drops --key k --sequence-by k",
    "stream drops -o {lake}/stream/t --key k --event-time k --ttl 1s --checkpoint state --once",
]


@pytest.fixture(params=COMMANDS, ids=lambda command: command.split()[0])
def ingest(request, lakekey):
    (lakekey.folder / "p.sql").write_text(PIPELINE)
    (lakekey.folder / "drops").mkdir()

    def table(lake):
        return lakekey.folder / lake / request.param.split()[0] / "t"

    def run(k, lake="lake"):
        """The rows that the run read, and the numbers in the table afterwards."""
        (lakekey.folder / f"drops/{k}.csv").write_text(f"k\n{k}\n")
        report = lakekey.json(*request.param.format(lake=lake).split())
        report = report.get("steps", [report])[0]
        read = report.get("source_rows", report.get("rows_in", report.get("inserted")))
        return read, sorted(map(int, lakekey("cat", table(lake)).stdout.split()[1:]))

    run.table = lambda lake="lake": f"delta.`{table(lake)}`"
    return run


def test_a_shallow_clone_goes_on_from_the_version_that_it_copied(spark, ingest):
    ingest(10), ingest(20)
    spark.sql(f"CREATE TABLE {ingest.table('clone')} SHALLOW CLONE {ingest.table()}")
    assert ingest(30, "clone") == (1, [10, 20, 30])
    assert ingest(40, "clone") == (1, [10, 20, 30, 40])


@pytest.mark.parametrize("ingest", COMMANDS[:1], indirect=True, ids=["run"])
def test_a_restore_to_a_time_and_a_checkpoint_that_expires_transactions(spark, ingest, lakekey):
    ingest(10), ingest(20), ingest(30)
    then = spark.sql(f"DESCRIBE HISTORY {ingest.table()}").where("version = 1")
    [[time]] = then.selectExpr("cast(timestamp AS string)").collect()
    spark.sql(f"RESTORE {ingest.table()} TO TIMESTAMP AS OF '{time}'")
    assert ingest(40) == (2, [10, 20, 30, 40])
    spark.sql(
        f"ALTER TABLE {ingest.table()} SET TBLPROPERTIES ('delta.checkpointInterval' = '1', "
        "'delta.setTransactionRetentionDuration' = 'interval 1 millisecond')"
    )
    assert list(lakekey.folder.glob("lake/run/t/_delta_log/*5.checkpoint*"))
    assert ingest(50) == (1, [10, 20, 30, 40, 50])
