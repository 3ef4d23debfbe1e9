import pytest

from tools import spark as local_spark
from tools.iceberg_spark import FOR_SMALL_TABLES


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    """Tuned for tables of a few rows, where planning and compiling are the whole cost."""
    session = local_spark.start(
        tmp_path_factory.mktemp("spark"),
        {**FOR_SMALL_TABLES, "spark.sql.files.openCostInBytes": "1"},
    )
    yield session
    session.stop()
