"""What `serve` costs: a small query, many clients, connecting, and a long result."""

import ctypes
import itertools
import os
import re
import signal
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import adbc_driver_postgresql.dbapi as adbc
import duckdb
import pyarrow as pa

from bench.harness import LAKEKEY, ROOT, Bench, Case, Job, Run
from tools.postgres import running
from tools.serving import Endpoint, serving

SALES = 10_000
MANY_SALES = 1_000_000
COUNTRIES = 50
CLIENTS = 50
MERGES = 5
#: Each merge moves the sales to the next round, so a mix of versions shows in the sums.
SALES_ROWS = f"""SELECT range AS sale_id, range % {COUNTRIES} AS country_id, {{round}} AS round,
                        range + {{round}} AS amount FROM range({{count}})"""
COUNTRY_ROWS = f"SELECT range AS country_id, 'country ' || range AS country FROM range({COUNTRIES})"
TOTALS = """SELECT c.country, sum(s.amount), max(s.round)
            FROM sales s JOIN countries c ON s.country_id = c.country_id GROUP BY 1 ORDER BY 1"""
#: With a number past every amount, it has the same answer and another text.
TOTALS_BUT = TOTALS.replace("GROUP BY", "WHERE s.amount <> {} GROUP BY")
ORDER_ROWS = """SELECT range AS order_id, (hash(range) % 100000)::INT AS customer_id,
                       ((hash(range) % 1000000) / 100)::DECIMAL(12,2) AS amount,
                       'status ' || range % 1000 AS status,
                       TIMESTAMP '2026-01-01' + to_seconds(range) AS ordered_at
                FROM range(1000000)"""


def _merge(bench: Bench, table: str, rows: str, *rule: str) -> None:
    batch = bench.work / "batch.parquet"
    duckdb.connect().sql(rows).write_parquet(str(batch))
    subprocess.run([LAKEKEY, "merge", bench.work / "lake" / table, batch, *rule, "-q"], check=True)


def _start(bench: Bench, name: str, sales: int = SALES) -> Job:
    job = Job(name, lambda _: None)
    bench.start(job)
    _merge(bench, "countries", COUNTRY_ROWS, "--key", "country_id")
    rows = SALES_ROWS.format(round=0, count=sales)
    _merge(bench, "sales", rows, "--key", "sale_id", "--latest", "round")
    return job


def _set_up(lake: Path, kind: str = "VIEW") -> str:
    sql = "SET parquet_metadata_cache = true;"
    for table in ("sales", "countries"):
        files = [str(file) for file in (lake / table).glob("*.parquet")]
        sql += f"CREATE {kind} {table} AS FROM read_parquet({files});"
    return sql


def _linked_duckdb() -> Callable[[str], None]:
    """Runs SQL in the library that lakekey loads, which is older than Python's DuckDB."""
    library = ctypes.CDLL(f"{sys.prefix}/lib/libduckdb.so")
    database, connection = ctypes.c_void_p(), ctypes.c_void_p()
    library.duckdb_open(None, ctypes.byref(database))
    library.duckdb_connect(database, ctypes.byref(connection))

    def run(sql: str) -> None:
        result = ctypes.create_string_buffer(64)
        if library.duckdb_query(connection, sql.encode(), result):
            sys.exit(f"DuckDB failed on {sql}")
        library.duckdb_destroy_result(result)

    return run


def _new_queries() -> Iterator[str]:
    return map(TOTALS_BUT.format, itertools.count(2 * MANY_SALES))


def _median_seconds(query: Callable[[], object], count: int = 300, pause: float = 0) -> float:
    times = []
    for _ in range(count):
        time.sleep(pause)
        began = time.perf_counter()
        query()
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def _record(bench: Bench, job: Job, seconds: dict[str, float]) -> None:
    for engine, each in seconds.items():
        bench.record(job, Run(f"{engine} ({each * 1000:.2f} ms)", each, None, {}))


@contextmanager
def _pgbench(bench: Bench, server: Endpoint, script: str) -> Iterator[list[float]]:
    """Clients that ask without a pause. Afterwards the list has their rate in each second."""
    (file := bench.work / "script.sql").write_text(script)
    command = ["pgbench", "-n", "-f", file, "-c", CLIENTS, "-T", 3600, "-P", 1, server.url]
    rates: list[float] = []
    with subprocess.Popen(
        list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as clients:
        try:
            yield rates
        finally:
            clients.send_signal(signal.SIGALRM)  # As when its time is up.
        progress = clients.communicate()[1]
    if clients.returncode:
        sys.exit(f"pgbench failed:\n{progress}")
    rates += map(float, re.findall(r"([\d.]+) tps", progress))


def small_query(bench: Bench) -> None:
    job = _start(bench, f"serve, totals of {SALES:,} sales by country")
    plain, queries = duckdb.connect().execute(_set_up(bench.work / "lake")), _new_queries()
    with serving(LAKEKEY, bench.work / "lake") as server, server.connect() as db:
        again = _median_seconds(lambda: db.execute(TOTALS).fetchall())
        ours = _median_seconds(lambda: db.execute(next(queries)).fetchall())
        if db.execute(next(queries)).fetchall() != plain.execute(TOTALS).fetchall():
            sys.exit(f"{job.name}: the answers differ")
    theirs = _median_seconds(lambda: plain.execute(next(queries)).fetchall())
    _record(bench, job, {"lakekey, asked before": again, "lakekey": ours, "duckdb": theirs})
    bench.at_most(job, "milliseconds over duckdb", (ours - theirs) * 1000, 10)


def _during_merges(bench: Bench, with_pgbench: bool) -> None:
    kind = "pgbench" if with_pgbench else "psycopg"
    job = _start(bench, f"serve, {CLIENTS} clients of {kind} during {MERGES} merges")
    rounds = [SALES_ROWS.format(round=n, count=SALES) for n in range(MERGES + 1)]
    tables = [f"WITH sales AS ({rows}), countries AS ({COUNTRY_ROWS}) " for rows in rounds]
    right = [duckdb.connect().execute(each + TOTALS).fetchall() for each in tables]
    committed = 0
    done = threading.Event()

    def ask(server: Endpoint) -> list[bool]:
        verdicts = []
        with server.connect() as db:
            while not done.is_set():
                least = committed
                verdicts.append(db.execute(TOTALS).fetchall() in right[least:])
        return verdicts

    with ExitStack() as stack:
        server = stack.enter_context(serving(LAKEKEY, bench.work / "lake"))
        pool = stack.enter_context(ThreadPoolExecutor(CLIENTS))
        rates = stack.enter_context(_pgbench(bench, server, TOTALS)) if with_pgbench else []
        began = time.perf_counter()
        # pgbench does not look at its answers, so one more client does.
        clients = [pool.submit(ask, server) for _ in range(1 if with_pgbench else CLIENTS)]
        try:
            for n in range(1, MERGES + 1):
                _merge(bench, "sales", rounds[n])
                committed = n
        finally:
            done.set()
        verdicts = [verdict for client in clients for verdict in client.result()]
        seconds = time.perf_counter() - began
    rate = statistics.mean(rates) if with_pgbench else len(verdicts) / seconds
    bench.record(job, Run(f"lakekey ({len(verdicts):,} answers checked)", seconds, None, {}))
    bench.at_least(job, "thousands of answers a second", rate / 1000, 1)
    bench.at_most(job, "wrong or stale answers", verdicts.count(False), 0)


def many_clients(bench: Bench) -> None:
    _during_merges(bench, with_pgbench=True)
    _during_merges(bench, with_pgbench=False)


def duckdb_rate(set_up: str, is_linked: bool) -> float:
    run: Callable[[str], object] = _linked_duckdb() if is_linked else duckdb.connect().execute
    queries = _new_queries()
    run(f"SET threads = 1; {set_up} {TOTALS}")
    began, count = time.perf_counter(), 0
    while (seconds := time.perf_counter() - began) < 2:
        answer = run(next(queries))
        if isinstance(answer, duckdb.DuckDBPyConnection):
            answer.fetchall()
        count += 1
    return count / seconds


def _rate_on_all_cores(set_up: str, is_linked: bool) -> float:
    """Of a process for each core, with one thread each."""
    call = f"from bench.serve import duckdb_rate; print(duckdb_rate({set_up!r}, {is_linked}))"
    started = [
        subprocess.Popen([sys.executable, "-c", call], cwd=ROOT, stdout=subprocess.PIPE)
        for _ in os.sched_getaffinity(0)
    ]
    return sum(float(process.communicate()[0]) for process in started)


def different_queries(bench: Bench) -> None:
    script = f"\\set n random({2 * MANY_SALES}, 2000000000)\n{TOTALS_BUT.format(':n')}"
    for sales in (SALES, MANY_SALES):
        job = _start(bench, f"serve, {CLIENTS} clients, no query twice, {sales:,} sales", sales)
        lake = bench.work / "lake"
        with serving(LAKEKEY, lake) as server, _pgbench(bench, server, script) as rates:
            time.sleep(8.5 if sales == SALES else 12.5)
        ours = statistics.mean(rates[-4:])  # By then every connection has started.
        linked, newest = (_rate_on_all_cores(_set_up(lake), each) for each in (True, False))
        bench.measure(job, "answers a second", ours)
        bench.measure(job, "libduckdb's, from the same files", linked)
        bench.measure(job, f"duckdb {duckdb.__version__}'s, from the same files", newest)
        if sales == SALES:
            loaded = _rate_on_all_cores(_set_up(lake, "TABLE"), is_linked=True)
            bench.measure(job, "libduckdb's, from its own tables", loaded)
        bench.at_least(job, "share of libduckdb's rate from the same files", ours / linked, 0.8)


def connecting(bench: Bench) -> None:
    job = _start(bench, "serve, connecting and the first answer")
    queries = _new_queries()
    with serving(LAKEKEY, bench.work / "lake") as server, ExitStack() as staying:

        def visit(sql: str) -> None:
            with server.connect() as db:
                db.execute(sql).fetchall()

        def stay() -> None:
            staying.enter_context(server.connect()).execute(next(queries)).fetchall()

        seconds = {
            "a query asked before": _median_seconds(lambda: visit(TOTALS), 100),
            "a new query": _median_seconds(lambda: visit(next(queries)), 100),
            "a new query, and no client has left": _median_seconds(stay, 21, pause=0.2),
        }
    _record(bench, job, seconds)
    for case, each in seconds.items():
        bench.at_most(job, f"milliseconds, {case}", each * 1000, 15)


def long_result(bench: Bench) -> None:
    job = Job("serve, a million rows of five columns to ADBC", lambda _: None)
    bench.start(job)
    _merge(bench, "orders", ORDER_ROWS, "--key", "order_id")
    duckdb.connect().sql(ORDER_ROWS).write_csv(str(file := bench.work / "orders.csv"))

    def fetch(url: str) -> tuple[float, pa.Table]:
        with adbc.connect(url) as db, db.cursor() as cursor:

            def once() -> pa.Table:
                cursor.execute("SELECT * FROM orders")
                return cursor.fetch_arrow_table()

            return _median_seconds(once, 7), once().sort_by("order_id")

    with running({"fsync": "off", "shared_buffers": "256MB"}) as postgres, postgres.connect() as db:
        db.execute("""CREATE TABLE orders (order_id bigint, customer_id int, amount numeric(12,2),
                                           status text, ordered_at timestamp)""")
        with db.cursor().copy("COPY orders FROM STDIN (FORMAT csv, HEADER)") as copy:
            copy.write(file.read_bytes())
        db.execute("VACUUM (FREEZE, ANALYZE) orders")
        theirs, right = fetch(postgres.url())
    with serving(LAKEKEY, bench.work / "lake") as server:
        ours, rows = fetch(server.url)
    if rows != right:
        sys.exit(f"{job.name}: the answers differ")
    _record(bench, job, {"lakekey": ours, "postgresql": theirs})
    bench.at_most(job, "time against postgresql's", ours / theirs, 1)


CASES: dict[str, Case] = {
    "small-query": small_query,
    "many-clients": many_clients,
    "different-queries": different_queries,
    "connecting": connecting,
    "long-result": long_result,
}
