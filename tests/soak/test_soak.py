"""A short slice of ./dev soak."""

import pytest
import spoiling
from ingest_jobs import Changes, MergedFiles, Pipeline, Views
from playing import FAULTS, History
from table_jobs import Items, Orders

JOBS = (Orders, MergedFiles, Changes, Views, Pipeline, Items)


def test_a_history_with_every_job_and_every_kind_of_fault(lakekey, postgres):
    with spoiling.serving(lakekey.binary) as program, postgres.connect() as connection:
        counts = History(program, lakekey.folder, connection, seed=0).play(JOBS, 300)
    assert all(counts["faults", fault] > 0 for fault in FAULTS.keys() - {"none"})


@pytest.mark.xdist_group("iceberg")
def test_a_history_of_iceberg_tables(lakekey, postgres, iceberg_catalog):
    with spoiling.serving(lakekey.binary) as program, postgres.connect() as connection:
        counts = History(program, lakekey.folder, connection, 0, iceberg_catalog).play(JOBS, 150)
    assert all(counts["faults", fault] > 0 for fault in FAULTS.keys() - {"none"})
