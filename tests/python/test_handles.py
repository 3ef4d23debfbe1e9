"""A handle that lives long gives the answers of the functions, whatever happens to its table."""

import contextlib
import gc
import inspect
import os
import pickle
import random
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import deltalake
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import lakekey as lk

pytestmark = pytest.mark.filterwarnings("ignore::lakekey.LakekeyWarning")
PATH = "lake/t"
TOTAL = "SELECT count(*), coalesce(sum(v), 0)::BIGINT FROM t"
JOIN = "SELECT sum(s.v)::BIGINT FROM s JOIN t USING (k)"


def rows(pairs):
    pairs = list(pairs)
    return pa.table({"k": [k for k, _ in pairs], "v": [v for _, v in pairs]})


@pytest.fixture
def session():
    os.mkdir("lake")
    with lk.Session("lake") as opened:
        yield opened


@pytest.fixture
def table(session):
    made = session.table("t")
    made.merge(rows([(1, 10), (2, 20)]), key="k")
    return made


class History:
    """Each step changes the table and the model, a dict from key to value."""

    def __init__(self, seed, table):
        self.random, self.table = random.Random(seed), table
        self.model = {1: 10, 2: 20}
        self.models = {0: dict(self.model)}  # Of the versions that can be restored.
        self.backup = None

    def batch(self):
        return {self.random.randrange(40): self.random.randrange(1000) for _ in range(4)}

    def merge_by(self, merge):
        batch = self.batch()
        report = merge(rows(batch.items()), key="k")
        assert report.inserted == len(batch.keys() - self.model.keys())
        self.model |= batch

    def merge(self):
        self.merge_by(self.table.merge)

    def rival_merges(self):
        self.merge_by(lambda *source, **keywords: lk.merge(PATH, *source, **keywords))

    def rival_appends(self):
        key = max(self.model, default=0) + 1
        deltalake.write_deltalake(PATH, rows([(key, 5)]), mode="append", schema_mode="merge")
        self.model[key] = 5

    def rival_deletes(self):
        key = self.random.choice([*self.model, -1])
        deltalake.DeltaTable(PATH).delete(f"k = {key}")
        self.model.pop(key, None)

    def compact(self):
        self.random.choice([self.table.compact, deltalake.DeltaTable(PATH).optimize.compact])()

    def restore(self):
        version = self.random.choice(list(self.models))
        lk.table.restore(PATH, version=version, force=True)
        self.model = dict(self.models[version])

    def vacuum(self):
        lk.table.vacuum(PATH, apply=True, retain_hours=0, force=True)
        self.models = {}

    def clean_the_log(self):
        self.rival_appends()
        latest = deltalake.DeltaTable(PATH)
        latest.create_checkpoint()
        for file in Path(PATH, "_delta_log").glob("0*"):
            if int(file.name[:20]) < latest.version():
                file.unlink()
        self.models = {}

    def add_a_column(self):
        lk.table.alter(PATH, add={f"c{self.random.randrange(10**9)}": "text"})

    def change_the_key(self):
        lk.key.drop(PATH) if lk.key.show(PATH).key else lk.key.add(PATH, key="k")

    def delete_the_index(self):
        shutil.rmtree(f"{PATH}/_lakekey", ignore_errors=True)

    def replace_at_the_same_version(self):
        version = min(lk.table.describe(PATH).version, 6)
        shutil.rmtree(PATH)
        self.model, self.models = {}, {}
        self.rival_merges()
        for _ in range(version):
            self.rival_appends()

    def back_up_or_go_back(self):
        if self.backup is None:
            self.backup = dict(self.model)
            shutil.copytree(PATH, "backup")
            return
        shutil.rmtree(PATH)
        os.rename("backup", PATH)
        self.model, self.models, self.backup = self.backup, {}, None
        self.rival_merges()

    STEPS = (
        *[merge] * 4,
        *(rival_merges, rival_appends, rival_deletes, compact, restore, vacuum, clean_the_log),
        *(add_a_column, change_the_key, delete_the_index, replace_at_the_same_version),
        *[back_up_or_go_back] * 2,
    )


@pytest.mark.parametrize("seed", range(3))
def test_a_handle_agrees_with_the_functions_and_a_model(session, table, seed):
    history = History(seed, table)
    for step in history.random.sample(History.STEPS * 2, 2 * len(History.STEPS)):
        step(history)
        described = lk.table.describe(PATH)
        history.models[described.version] = dict(history.model)
        if history.random.random() < 0.25:
            continue  # The handle sleeps through this step.
        model = history.model
        assert table.describe().to_dict() == described.to_dict(), step
        assert table.show_key().to_dict() == lk.key.show(PATH).to_dict(), step
        found = table.cat().to_arrow().to_pydict()
        assert sorted(zip(found["k"], found["v"], strict=True)) == sorted(model.items()), step
        assert table.check(key="k").distinct_keys == len(model), step
        total = [[len(model), sum(model.values())]]
        assert session.sql(TOTAL).rows == lk.sql(TOTAL, lake="lake").rows == total, step


def test_a_shorter_table_copied_over_the_log_is_noticed(table):
    table.merge(rows([(3, 30)]))
    table.refresh()
    lk.merge("other", rows([(7, 70)]), key="k")
    shutil.copytree("other", PATH, dirs_exist_ok=True)
    assert table.describe().to_dict() == lk.table.describe(PATH).to_dict()
    assert table.describe().id == lk.table.describe("other").id


@pytest.mark.parametrize("by", ["commit", "overwriting"])
def test_a_proof_does_not_outlive_the_rows(session, table, by):
    lk.merge("lake/s", rows([(1, 5)]), key="k")
    assert table.check() and session.sql(JOIN).rows == [[5]]
    if by == "commit":
        deltalake.write_deltalake(PATH, rows([(1, 11)]), mode="append")
    else:
        [file] = Path(PATH).glob("*.parquet")
        before = file.stat()
        pq.write_table(rows([(1, 10), (1, 20)]), file)
        os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))

    def outcome(call):
        try:
            return bool(call())
        except lk.Error as error:
            return error.kind

    seen = outcome(table.check), outcome(lambda: session.sql(JOIN))
    assert True not in seen
    assert seen == (outcome(lambda: lk.check(PATH)), outcome(lambda: lk.sql(JOIN, lake="lake")))


def test_a_log_that_has_lost_its_end_is_refused_as_by_the_function(table):
    lk.table.alter(PATH, properties={"delta.checkpointInterval": " 1\n"})
    assert table.describe().properties["delta.checkpointInterval"] == "1"
    lost = lk.merge(PATH, rows([(99, 1)])).version
    for file in Path(PATH, "_delta_log").glob(f"{lost:020}.*"):
        file.unlink()
    with pytest.raises(lk.Error) as expected:
        lk.check(table.path)
    with pytest.raises(lk.Error) as raised:
        table.merge(rows([(100, 1)]))
    assert raised.value.message == expected.value.message


def test_a_table_may_come_and_go(session):
    table = session.table("t")
    assert table.version is None
    with pytest.raises(lk.NotFoundError):
        table.refresh()
    assert table.merge(rows([(1, 10)]), key="k").created and table.version == 0
    assert session.sql(TOTAL).rows == [[1, 10]]
    shutil.rmtree(PATH)
    assert table.version is None
    with pytest.raises(lk.NotFoundError):
        session.sql(TOTAL)
    Path("lake/t.csv").write_text("k,v\n1,2\n")
    assert session.sql(TOTAL).rows == [[1, 2]]
    Path("lake/t.csv").write_text("k,v\n1,3\n")
    assert session.sql(TOTAL).rows == [[1, 3]]


def test_the_working_directory_does_not_matter(session, table):
    own = lk.Table(PATH)
    os.chdir("lake")
    assert own.merge(rows([(3, 30)])).version == table.version == 1
    assert session.sql(TOTAL).rows == [[3, 60]]


def test_nothing_of_one_query_reaches_the_next(session, table):
    assert session.sql(TOTAL, tables={"t": rows([(9, 9)])}).rows == [[1, 9]]
    assert session.sql(TOTAL).rows == [[2, 30]]
    session.sql("CREATE VIEW w AS FROM m; FROM w", tables={"m": rows([(9, 9)])})
    for gone in ("FROM w", "FROM m", "FROM query_table('m')"):
        with pytest.raises(lk.Error):
            session.sql(gone)
    assert session.sql("SELECT v FROM t", types={"v": "text"}, max_rows=1).rows == [["10"]]
    assert session.sql("SELECT v FROM t").rows == [[10], [20]]

    def after_a_seed():
        session.sql("SELECT setseed(0.5)")
        return session.sql("SELECT random()").rows

    assert after_a_seed() != after_a_seed()


def test_a_query_lets_go_of_its_rows(session):
    gc.collect()
    before = pa.total_allocated_bytes()
    session.sql("SELECT count(*) FROM m", tables={"m": rows((k, k) for k in range(1000))})
    assert pa.total_allocated_bytes() == before


def test_keywords_of_the_constructor_are_defaults(table):
    session = lk.Session("lake", max_rows=1, quiet=True)
    assert session.sql("FROM t").row_count == 1
    assert session.sql("FROM t", max_rows=5).row_count == 2
    with pytest.warns(lk.LakekeyWarning, match="only the first"):
        session.sql("FROM t", quiet=False)
    small = lk.Session("lake", memory_limit="1kB").table("t")
    with pytest.raises(lk.UsageError, match="too small"):
        small.check()
    assert small.check(memory_limit="64MB")
    with pytest.raises(lk.UsageError, match="did you mean threads"):
        lk.Table(PATH, thread=1)
    with pytest.raises(lk.UsageError, match="itself the table"):
        table.merge(rows([(1, 1)]), table="other")


def test_each_method_has_the_keywords_of_its_function():
    for method, function, place in [
        (lk.Table.merge, lk.merge, "table"),
        (lk.Table.sync, lk.sync, "source"),
        (lk.Table.add_key, lk.key.add, "table"),
        (lk.Table.vacuum, lk.table.vacuum, "table"),
        (lk.Session.sql, lk.sql, "lake"),
        (lk.Session.run, lk.run, "lake"),
        (lk.Session.audit, lk.audit, "lake"),
    ]:
        keywords = [name for name in inspect.signature(function).parameters if name != place]
        assert list(inspect.signature(method).parameters) == ["self", *keywords]


def test_a_session_runs_pipelines_and_audits(session, table):
    Path("copy.sql").write_text("CREATE MATERIALIZED VIEW c AS SELECT * FROM t")
    session.run("copy.sql")
    assert session.sql("SELECT sum(v)::BIGINT FROM c").rows == [[30]]
    assert session.audit()


def test_a_table_stands_for_its_path(table):
    assert lk.check(table).rows == 2
    assert lk.Table("copy").merge(table, key="k").inserted == 2
    assert lk.check("copy", references=f"k={table}(k)")


def test_warnings_stop_and_errors_are_those_of_the_call(session, table):
    session.sql(TOTAL)
    stop = threading.Event()
    stop.set()
    with pytest.raises(lk.Error) as failure:
        session.sql("FROM range(10000000000000) WHERE hash(range) = 1", stop=stop)
    assert failure.value.kind == "cancelled"
    with pytest.raises(lk.UsageError):
        session.sql("SELECT nope FROM t")
    with pytest.raises(lk.Error, match="has a column other"):
        table.merge(pa.table({"other": [1]}))
    twice = {"t": rows([(1, 1), (1, 2)]), "s": rows([(1, 5)])}
    for _ in range(2):
        with pytest.warns(lk.LakekeyWarning):
            assert session.sql(JOIN, tables=twice, on_fanout="warn").rows == [[10]]
    assert session.sql(TOTAL).rows == [[2, 30]] and table.check()


def test_threads_share_a_handle(session, table):
    def work(k):
        inserted = table.merge(rows([(k, 1)])).inserted
        assert session.sql(f"SELECT count(*) FROM t WHERE k = {k}").rows == [[1]]
        return inserted

    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(work, [*range(10, 18)] * 2)) == 8
    assert table.check() and table.check().rows == 10


def test_open_files_and_threads_do_not_pile_up(session, table):
    def held_after(keys):
        for k in keys:
            table.merge(rows([(k, k)]))
            session.sql(TOTAL)
        return len(os.listdir("/proc/self/fd")), len(os.listdir("/proc/self/task"))

    gc.collect()
    early, late = held_after(range(10, 15)), held_after(range(15, 45))
    assert late[0] <= early[0] and late[1] <= early[1] + 2


def test_a_closed_handle_says_so(session, table):
    assert repr(table) == f"<lakekey.Table {os.path.abspath(PATH)!r}>"
    other = session.table("t")
    other.close()
    assert other.closed and table.version == 0
    session.close()
    for call in (table.check, lambda: session.sql(TOTAL), lambda: session.table("t")):
        with pytest.raises(lk.UsageError, match="closed lakekey"):
            call()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_handle_works_after_pickling_and_in_a_forked_child(session, table):
    assert pickle.loads(pickle.dumps(table)).version == 0
    assert session.sql(TOTAL).rows == [[2, 30]]
    if (child := os.fork()) == 0:
        with contextlib.suppress(BaseException):
            is_right = session.sql(TOTAL).rows == [[2, 30]] and table.version == 0
            session.close()
            os._exit(0 if is_right else 1)
        os._exit(2)
    assert os.waitpid(child, 0)[1] == 0
    assert session.sql(TOTAL).rows == [[2, 30]]
