"""`watch --once` on an idle lake of 1,000 tables, on a disk and on MinIO through a proxy."""

import os
import shutil
import tempfile
from pathlib import Path
from unittest import mock

from bench import merge, stores
from bench.harness import Bench, Case, Job
from bench.objects import DELAY_SECONDS
from bench.proxy import Proxy

TABLES = 1000


def _one_table(bench: Bench) -> Path:
    (bench.work / "rows.csv").write_text("id\n" + "".join(f"{key}\n" for key in range(100)))
    merge.lakekey("merge", bench.work / "table", bench.work / "rows.csv", "--key", "id")
    shutil.rmtree(bench.work / "table/_lakekey")
    return bench.work / "table"


def idle_on_disk(bench: Bench) -> None:
    if "lakekey" not in bench.engines:
        return
    job = Job(f"watch of {TABLES:,} tables on a disk", lambda _: None)
    bench.start(job)
    table, lake = _one_table(bench), bench.work / "lake"
    for number in range(TABLES):
        shutil.copytree(table, lake / f"t{number}")
    for label in ("lakekey, first look", "lakekey, idle"):
        run = bench.once("watch", lake, "--once", label=label)
        assert run.report["keys"] == TABLES
        bench.record(job, run)
    bench.measure(job, "milliseconds, idle", 1000 * run.seconds)


def idle_in_bucket(bench: Bench) -> None:
    if "lakekey" not in bench.engines:
        return
    job = Job(f"watch of {TABLES:,} tables on MinIO", lambda _: None)
    bench.start(job)
    table = _one_table(bench)
    with (
        mock.patch.dict(os.environ),
        tempfile.TemporaryDirectory(dir=bench.work) as folder,
        stores.minio(Path(folder)) as store,
        Proxy(store.port) as proxy,
    ):
        for path in (path for path in table.rglob("*") if path.is_file()):
            for number in range(TABLES):
                name = f"lake/t{number}/{path.relative_to(table)}"
                with store.files.open_output_stream(name, compression=None) as stream:
                    stream.write(path.read_bytes())
        stores.aim_at(store.port)
        bench.once("watch", f"{store.url}/lake", "--once")
        stores.aim_at(proxy.server_port)
        proxy.delay_seconds = DELAY_SECONDS
        run = bench.once("watch", f"{store.url}/lake", "--once", label="lakekey, idle")
        assert run.report["keys"] == TABLES
        bench.record(job, run)
        fetched = sum(request.bytes_fetched for request in proxy.requests)
        bench.traffic(job, run, len(proxy.requests), fetched, 0)
        bench.at_most(job, "requests for each table", len(proxy.requests) / TABLES, 1.05)


CASES: dict[str, Case] = {"disk": idle_on_disk, "bucket": idle_in_bucket}
