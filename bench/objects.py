"""`check` and `merge` on MinIO, against Polars and delta-rs. A proxy adds 30 ms to each request."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pyarrow.parquet as pq
from pyarrow import fs

from bench import files, merge, orders, stores
from bench.delta import link_tree, orders_table, table_digest
from bench.harness import Bench, Job, Run
from bench.proxy import Proxy

DELAY_SECONDS = 0.03


@dataclass
class Served:
    """A copy of a table in a store."""

    original: Path
    store: stores.Store
    proxy: Proxy
    is_direct: bool = False

    @property
    def url(self) -> str:
        return f"{self.store.url}/table"

    def reset(self) -> None:
        """No engine changes a file, so names are enough to compare by."""
        paths = (path for path in self.original.rglob("*") if path.is_file())
        wanted = {f"table/{path.relative_to(self.original)}": path for path in paths}
        everything = fs.FileSelector("table", allow_not_found=True, recursive=True)
        found = {info.path for info in self.store.files.get_file_info(everything) if info.is_file}
        for name in found - wanted.keys():
            self.store.files.delete_file(name)
        for name in wanted.keys() - found:
            with self.store.files.open_output_stream(name, compression=None) as stream:
                stream.write(wanted[name].read_bytes())
        self.proxy.requests.clear()
        stores.aim_at(self.store.port if self.is_direct else self.proxy.server_port)
        os.environ["AWS_UNSIGNED_PAYLOAD"] = "true"  # It spares delta-rs a SHA-256 of its files.

    def index(self, folder: Path) -> None:
        """Objects have other stamps than files, so the original gets the store's index."""
        self.reset()
        stores.aim_at(self.store.port)
        merge.lakekey("check", self.url)
        link_tree(self.original, folder)
        shutil.rmtree(folder / "_lakekey")
        for info in self.store.files.get_file_info(
            fs.FileSelector("table/_lakekey", recursive=True)
        ):
            if info.is_file:
                path = folder / Path(info.path).relative_to("table")
                path.parent.mkdir(parents=True, exist_ok=True)
                with self.store.files.open_input_stream(info.path, compression=None) as stream:
                    path.write_bytes(stream.read())
        self.original = folder

    def digest(self) -> object:
        stores.aim_at(self.store.port)
        return table_digest(self.url, merge.COMPARED)

    def traffic(self, bench: Bench, job: Job, run: Run | None) -> int:
        """Reports the requests of the last run, and returns the bytes that they fetched."""
        requests = self.proxy.requests
        fetched = sum(request.bytes_fetched for request in requests)
        if run and not self.is_direct:
            sent = sum(request.bytes_sent for request in requests)
            bench.traffic(job, run, len(requests), fetched, sent)
        return fetched


@contextlib.contextmanager
def served(original: Path) -> Iterator[Served]:
    with (
        tempfile.TemporaryDirectory(prefix=".store-", dir=orders.data_dir()) as folder,
        stores.minio(Path(folder)) as store,
        Proxy(store.port) as proxy,
    ):
        proxy.delay_seconds = DELAY_SECONDS
        yield Served(original, store, proxy)


def column_bytes(table: Path, name: str) -> int:
    return sum(
        footer.row_group(group).column(footer.schema.names.index(name)).total_compressed_size
        for footer in map(pq.read_metadata, table.glob("*.parquet"))
        for group in range(footer.num_row_groups)
    )


def check(bench: Bench, key: str) -> None:
    """The table has duplicates, so its keys are gone through twice."""
    with served(orders_table(bench.rows)) as table:
        job = Job(
            f"check {key} on S3", lambda run: [run.report[n] for n in files.COUNTS], table.reset
        )
        ours = bench.lakekey(job, "check", table.url, "--key", key)
        share = table.traffic(bench, job, ours) / column_bytes(table.original, key)
        if ours:
            bench.at_most(job, "bytes fetched over the key column's", share, 1.2)
        fastest = files.FASTEST["check", key]["polars"]
        table.traffic(bench, job, bench.peer(job, "polars", "check", fastest, table.url, key))


def merge_batch(bench: Bench, key: str) -> None:
    batch = bench.work / "batch.parquet"
    with (
        served(merge.indexed(merge.clean_table(bench.rows), key)) as table,
        tempfile.TemporaryDirectory(prefix=".indexed-", dir=orders.data_dir()) as folder,
    ):
        table.index(Path(folder, "table"))

        def prepare() -> None:
            pq.write_table(merge.batch(1000, merge.key_count(bench.rows)), batch)
            table.reset()

        for table.is_direct, route in ((False, "30 ms away"), (True, "on loopback")):
            job = Job(f"merge 1,000 {key} on S3, {route}", lambda _: table.digest(), prepare)
            ours = bench.lakekey(job, "merge", table.url, batch)
            table.traffic(bench, job, ours)
            peer = bench.peer(job, "deltalake", "merge", "streamed", table.url, batch, key)
            table.traffic(bench, job, peer)
            merge.faster(bench, job, ours, peer, 20)


CASES = merge.for_each_key({"check": check, "merge": merge_batch})
