"""Iceberg's reference REST catalog on loopback, for tests and benchmarks."""

import contextlib
import os
import sys
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyiceberg.catalog.rest import RestCatalog
from pyiceberg.table import Table

from bench import stores
from tools.ports import free_port

JARS = Path(sys.prefix) / "share/lakekey/iceberg-jars"
SPARK_RUNTIME = "iceberg-spark-runtime"
JAVA = [f"{sys.prefix}/lib/jvm/bin/java", "-Xmx500m", "-XX:+UseSerialGC"]
SERVER = Path(__file__).resolve().parent.parent / "tests/iceberg/Catalog.java"
#: What lakekey and Spark call the catalog.
NAME = "ice"
URI_VARIABLE = f"PYICEBERG_CATALOG__{NAME.upper()}__URI"


@contextlib.contextmanager
def running(folder: Path, *, fast_start: bool = True) -> Iterator[str]:
    """Gives the server's URL. LAKEKEY_ICEBERG_CATALOG names one that is running already."""
    if url := os.environ.get("LAKEKEY_ICEBERG_CATALOG"):
        yield url
        return
    jars = [str(jar) for jar in JARS.glob("*.jar") if not jar.name.startswith(SPARK_RUNTIME)]
    if not jars:
        raise FileNotFoundError(f"Iceberg's jars are not in {JARS}: ./dev test fetches them")
    port = free_port()
    options = ["-XX:TieredStopAtLevel=1"] if fast_start else []
    with stores.serving([*JAVA, *options, "-cp", ":".join(jars), SERVER, port], port, folder):
        yield f"http://127.0.0.1:{port}"


class Namespace:
    """A new namespace, as pyiceberg sees it. `namespace / "t"` is a table's name for lakekey."""

    def __init__(
        self, catalog: RestCatalog, location: Path | str | None, name: str | None = None
    ) -> None:
        self.catalog, self.location = catalog, location
        self.name = name or f"n{uuid.uuid4().hex[:12]}"
        self.url = f"iceberg://{catalog.name}.{self.name}"
        uri = f"file://{location}" if isinstance(location, Path) else location
        catalog.create_namespace(self.name, {"location": uri} if uri else {})

    def __truediv__(self, table: str) -> str:
        return f"{self.url}.{table}"

    def in_spark(self, table: str) -> str:
        return f"{self.catalog.name}.{self.name}.{table}"

    def create(self, table: str, *batches: pa.Table, **options: Any) -> Table:
        """Has pyiceberg create the table, and append each batch. `options` are create_table's."""
        if "schema" not in options:
            options["schema"] = batches[0].schema
        created: Table = self.catalog.create_table(f"{self.name}.{table}", **options)
        for batch in batches:
            created.append(batch)
        return created

    def load(self, table: str) -> Table:
        loaded: Table = self.catalog.load_table(f"{self.name}.{table}")
        return loaded

    def read(self, table: str, **scan: Any) -> pa.Table:
        return self.load(table).scan(**scan).to_arrow()
