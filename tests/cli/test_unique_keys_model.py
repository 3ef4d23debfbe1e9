"""Seeded batches through each writer, judged by a model and by PostgreSQL's unique indexes."""

import random
import shutil

import psycopg
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from delta_tables import append, rows

pytestmark = pytest.mark.also_on("iceberg")

SCHEMA = pa.schema(
    {
        "id": pa.int64(),
        "email": pa.string(),
        "team": pa.int64(),
        "seat": pa.int64(),
        "gone": pa.bool_(),
        "seq": pa.int64(),
    }
)
COLUMNS = """id bigint PRIMARY KEY, email text COLLATE pg_c_utf8, team bigint, seat bigint,
    gone boolean, seq bigint"""
POSTGRES = f"""
    CREATE TABLE indexed ({COLUMNS});
    CREATE UNIQUE INDEX ON indexed (lower(trim(email))) WHERE NOT gone;
    CREATE UNIQUE INDEX ON indexed (team, seat);
    CREATE TABLE deferred (
        {COLUMNS},
        EXCLUDE (lower(trim(email)) WITH =) WHERE (NOT gone) DEFERRABLE INITIALLY DEFERRED,
        UNIQUE (team, seat) DEFERRABLE INITIALLY DEFERRED)"""
VALUES = "VALUES (%s, %s, %s, %s, %s, %s)"
CHANGES = ", ".join(f"{name} = excluded.{name}" for name in SCHEMA.names[1:])


def claims(row):
    _, email, team, seat, gone, _ = row
    if email is not None and gone is False:
        yield email.strip(" ").lower()
    if team is not None and seat is not None:
        yield team, seat


def holds(state):
    claimed = [value for row in state.values() for value in claims(row)]
    return len(claimed) == len(set(claimed))


def applied(state, upserts, deletes=()):
    kept = {key: row for key, row in state.items() if key not in deletes}
    return kept | {row[0]: row for row in upserts}


def as_table(batch):
    return pa.Table.from_pylist(
        [dict(zip(SCHEMA.names, row, strict=True)) for row in batch], SCHEMA
    )


class World:
    """The table `t`, and the rows that it should have."""

    def __init__(self, lakekey, seed, *flags):
        self.lakekey, self.random, self.flags = lakekey, random.Random(seed), flags
        self.table = lakekey.folder / "t"
        self.clock = 0
        self.state = {key: (key, f"u{key}", key % 3, key, False, 0) for key in range(8)}
        pq.write_table(as_table(self.state.values()), lakekey.folder / "first.parquet")

    def declare(self):
        self.lakekey("key", "add", "t", "--unique", "lower(trim(email))", "--where", "NOT gone")
        self.lakekey("key", "add", "t", "--unique", "team,seat")

    def row(self, key):
        choice, number = self.random.choice, self.random.randrange(30)
        email = choice([f"u{number}", f"U{number}", f" u{number} ", None, choice(["é", "É"])])
        seat = choice([None, *range(12)])
        return (
            key,
            email,
            choice([0, 1, 2, None]),
            seat,
            choice([False] * 3 + [True, None]),
            self.clock,
        )

    def inserts(self, most=3):
        self.clock += 1
        first = 100 * self.clock
        return [self.row(first + i) for i in range(self.random.randint(1, most))]

    def changes(self):
        """Often some rows pass their values on, in a ring or down a chain."""
        upserts = self.inserts(2)[self.random.randrange(2) :]
        keys = self.random.sample(sorted(self.state), min(len(self.state), 4))
        kind = self.random.choice(["ring", "chain", "freed", "any"])
        old = [self.state[key] for key in keys]
        passed = [(a[0], *b[1:5], self.clock) for a, b in zip(old, old[1:] + old[:1], strict=True)]
        if kind == "ring":
            return upserts + passed, []
        if kind == "chain":
            return upserts + passed[:-1] + [self.row(keys[-1])], []
        if kind == "freed":
            return upserts + passed[:-1], keys[-1:]
        return upserts + [self.row(key) for key in keys[:2]], []

    def write(self, upserts, deletes=None, name="batch.parquet"):
        removals = [(key, None, None, None, None, self.clock) for key in deletes or []]
        batch = as_table(upserts + removals)
        if deletes is not None:
            batch = batch.append_column("op", [["U"] * len(upserts) + ["D"] * len(removals)])
        pq.write_table(batch, self.lakekey.folder / name)
        return name

    def verify(self):
        assert rows(self.table) == sorted(self.state.values())

    def merge(self, upserts, deletes, *flags, status=0):
        batch = self.write(upserts, deletes)
        removal = ("--delete-when", "op = 'D'")
        return self.lakekey.json("merge", "t", batch, *removal, *self.flags, *flags, status=status)

    def cdc(self, upserts, deletes, *flags, status=0):
        batch = self.write(upserts, deletes, f"events{self.clock}.parquet")
        removal = ("--delete-when", "op = 'D'", "--except", "op")
        return self.lakekey.json("cdc", "t", batch, *removal, *self.flags, *flags, status=status)

    def append(self, upserts, _, status):
        self.lakekey("cat", self.write(upserts), "-o", "t", "--append", *self.flags, status=status)

    def run(self, upserts, deletes, status):
        columns = ", ".join(SCHEMA.names)
        (self.lakekey.folder / "p.sql").write_text(
            f"""MERGE INTO t USING (SELECT * FROM read_files('{self.write(upserts, deletes)}')) s
                ON t.id = s.id
                WHEN MATCHED AND s.op = 'D' THEN DELETE
                WHEN MATCHED THEN UPDATE SET {CHANGES.replace("excluded", "s")}
                WHEN NOT MATCHED THEN INSERT ({columns}) VALUES (s.{columns.replace(" ", " s.")})"""
        )
        self.lakekey("run", "p.sql", "--lake", ".", status=status)

    def start(self, writer, *flags):
        if writer == "cdc":
            self.lakekey("cdc", "t", "first.parquet", "--key", "id", "--sequence-by", "seq", *flags)
        else:
            self.lakekey("merge", "t", "first.parquet", "--key", "id", "--latest", "seq", *flags)
        self.declare()


class Judge:
    def __init__(self, connection, state):
        self.connection = connection
        connection.execute(POSTGRES)
        assert self.accepts(list(state.values()), [])

    def commits(self, *statements):
        try:
            with self.connection.transaction():
                for sql, values in statements:
                    self.connection.cursor().executemany(sql, values)
        except (psycopg.errors.UniqueViolation, psycopg.errors.ExclusionViolation):
            return False
        return True

    def accepts(self, upserts, deletes):
        """An index cannot be deferred, so there the old rows go first."""
        gone = [(key,) for key in deletes]
        indexed = self.commits(
            ("DELETE FROM indexed WHERE id = %s", gone + [row[:1] for row in upserts]),
            (f"INSERT INTO indexed {VALUES}", upserts),
        )
        assert indexed == self.commits(
            (f"INSERT INTO deferred {VALUES} ON CONFLICT (id) DO UPDATE SET {CHANGES}", upserts),
            ("DELETE FROM deferred WHERE id = %s", gone),
        )
        return indexed


@pytest.mark.parametrize(
    ("writers", "flags"),
    [
        (["merge", "merge", "append", "run", "other"], ()),
        (["merge"], ("--deletion-vectors", "off", "--stress-collide", "--stress-spill")),
        (["cdc"], ("--stress-force", "index-runs,prove-added,proof-chain")),
    ],
)
def test_a_batch_lands_just_if_postgres_takes_it(lakekey, db, writers, flags):
    world = World(lakekey, len(flags), *flags)
    world.start(writers[0])
    verdicts = []
    with db.connect() as connection:
        judge = Judge(connection, world.state)
        for step in range(24):
            writer = world.random.choice(writers)
            only_adds = writer in ("append", "other")
            upserts, deletes = (world.inserts(), []) if only_adds else world.changes()
            after = applied(world.state, upserts, deletes)
            verdicts.append(holds(after))
            assert judge.accepts(upserts, deletes) == holds(after)
            if writer != "other":
                getattr(world, writer)(upserts, deletes, status=0 if holds(after) else 1)
            elif holds(after):
                append(
                    world.table, **dict(zip(SCHEMA.names, as_table(upserts).columns, strict=True))
                )
            world.state = after if holds(after) else world.state
            if step == 9:
                lakekey("table", "compact", "t")
            if step == 15:
                shutil.rmtree(world.table / "_lakekey")
            if step % 6 == 5:
                world.verify()
        assert db.rows(table="deferred") == rows(world.table)
    assert 4 < sum(verdicts) < 20
    lakekey("check", "t", "--full")


@pytest.mark.parametrize(
    ("writer", "flags"), [("merge", ()), ("merge", ("--deletion-vectors", "off")), ("cdc", ())]
)
def test_a_quarantine_takes_only_rows_that_meet_another(lakekey, writer, flags):
    world = World(lakekey, writer, *flags)
    world.start(writer)
    rejected = 0
    for _ in range(12):
        upserts, deletes = world.changes()
        report = getattr(world, writer)(upserts, deletes, "--quarantine", "q")
        stored = rows(world.table)
        left_out = [row for row in upserts if row not in stored]
        assert report["rejected"] == len(left_out)
        assert bool(left_out) != holds(applied(world.state, upserts, deletes))
        for row in left_out:
            others = [each for each in stored + upserts if each[0] != row[0]]
            assert set(claims(row)) & {value for each in others for value in claims(each)}
        world.state = applied(world.state, [row for row in upserts if row in stored], deletes)
        assert stored == sorted(world.state.values())
        assert holds(world.state)
        rejected += len(left_out)
    assert rejected > 3
    assert rows(lakekey.folder / "q", "_lakekey_reason") == [("unique",)] * rejected


def test_new_rows_are_quarantined_as_postgres_skips_them(lakekey, db):
    world = World(lakekey, 7)
    world.start("merge")
    with db.connect() as connection:
        judge = Judge(connection, world.state)
        for _ in range(3):
            batch = world.inserts(1) + [world.row(world.clock * 100 + i) for i in range(1, 25)]
            assert judge.commits((f"INSERT INTO indexed {VALUES} ON CONFLICT DO NOTHING", batch))
            assert world.merge(batch, [], "--quarantine", "q")["rejected"] > 0
            assert rows(world.table) == db.rows(table="indexed")
