"""Spark, aimed at a catalog. It has a process of its own, since it needs another class path."""

import contextlib
import multiprocessing
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pyspark
from pyspark.sql import SparkSession

from tools import spark as local_spark


def start(folder, port, token):
    jars = f"{local_spark.JARS}/*:{Path(pyspark.__file__).parent}/jars/*"
    source = Path(__file__).parent / "UCSingleCatalog.java"
    javac = [f"{sys.prefix}/lib/jvm/bin/javac", "-J-XX:TieredStopAtLevel=1", "-proc:none"]
    subprocess.run([*javac, "-cp", jars, "-d", folder, source], check=True)
    settings = {
        "spark.master": "local[1]",
        "spark.driver.extraClassPath": f"{local_spark.JARS}/*:{folder}",
        "spark.driver.extraJavaOptions": (
            "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:ReservedCodeCacheSize=512m"
        ),
        "spark.sql.adaptive.enabled": "false",
        "spark.sql.codegen.wholeStage": "false",
        "spark.sql.codegen.factoryMode": "NO_CODEGEN",
        "spark.sql.shuffle.partitions": "1",
        "spark.sql.catalog.main": "io.unitycatalog.spark.UCSingleCatalog",
        "spark.sql.catalog.main.uri": f"http://127.0.0.1:{port}",
        "spark.sql.catalog.main.token": token,
    }
    local_spark.start(folder, settings)


def execute(statement):
    """`statement` is SQL, or a table and the folder to stream into it."""
    try:
        if isinstance(statement, tuple):
            table, folder = statement
            return local_spark.stream_into(SparkSession.active(), table, "delta", str(folder))
        return [tuple(row) for row in SparkSession.active().sql(statement).collect()]
    except Exception as error:
        # Spark's own exceptions cannot cross to another process.
        raise RuntimeError(str(error)[:3000]) from None


@contextlib.contextmanager
def running(folder, server):
    """Gives a function from a statement to the future of its rows."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        pool.submit(start, folder, server.port, server.token).result()
        yield lambda statement: pool.submit(execute, statement)
