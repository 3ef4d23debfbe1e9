"""Random deletes and dedups, judged by PostgreSQL's foreign keys and by a plain model."""

from random import Random

import families
import psycopg
import pytest
from delta_tables import refused
from families import COLUMNS, KEYS, REFERENCES, values


class Oracle:
    def __init__(self, connection, tables):
        self.connection = connection
        for name, held in tables.items():
            columns = ", ".join(f"{column} bigint" for column in COLUMNS[name])
            key = ", ".join(KEYS[name])
            connection.execute(f"CREATE TABLE {name} ({columns}, PRIMARY KEY ({key}))")
            with connection.cursor().copy(f"COPY {name} FROM STDIN") as copy:
                for row in held:
                    copy.write_row(values(row, COLUMNS[name]))

    def run(self, statements, action):
        """The tables afterwards, or None if a foreign key refuses."""
        execute = self.connection.execute
        try:
            with self.connection.transaction():
                for i, (child, columns, parent) in enumerate(REFERENCES):
                    execute(
                        f"ALTER TABLE {child} DROP CONSTRAINT IF EXISTS r{i}, ADD CONSTRAINT r{i} "
                        f"FOREIGN KEY ({', '.join(columns)}) REFERENCES {parent} ON DELETE {action}"
                    )
                for statement in statements:
                    execute(statement)
        except psycopg.errors.ForeignKeyViolation:
            return None
        return {name: families.as_rows(execute(f"TABLE {name}").fetchall()) for name in COLUMNS}


WINNERS = "(SELECT id, max(id) OVER (PARTITION BY email) AS winner FROM customers) w"


def dedup_step(tables, repoint):
    moves = [
        f"UPDATE {child} SET {column} = winner FROM {WINNERS} WHERE {column} = w.id"
        for child, (column, *_), parent in REFERENCES
        if repoint and parent == "customers"
    ]
    removal = f"DELETE FROM customers c USING {WINNERS} WHERE c.id = w.id AND w.id <> winner"
    command = (*families.DEDUP, *(["--repoint"] if repoint else []))
    return command, [*moves, removal], families.deduplicated(tables, repoint)


def delete_step(lakekey, random, tables, kind):
    name = random.choice([name for name in ("customers", *COLUMNS) if tables[name]])
    held = random.sample(tables[name], min(len(tables[name]), random.randint(1, 2)))
    keys = [values(row, KEYS[name]) for row in held]
    listed = ", ".join(f"({', '.join(map(str, key))})" for key in keys)
    statement = f"DELETE FROM {name} WHERE ({', '.join(KEYS[name])}) IN ({listed})"
    command = families.delete_command(name, keys, *(["--cascade"] if kind == "cascade" else []))
    if kind == "merge":
        families.write_parquet(lakekey.folder / "gone.parquet", KEYS[name], held)
        command = ("merge", name, "gone.parquet", "--delete-when", "true")
    return command, [statement], families.deleted(tables, name, keys, kind == "cascade")


def play(lakekey, postgres, database, seed):
    random, has_circle = Random(seed), seed % 2 == 1
    tables = families.make_tables(random, 24, has_circle)
    families.create(lakekey, tables, has_circle, "--deletion-vectors", "on" if seed < 2 else "off")
    kinds = [*random.sample(["delete", "merge", "cascade"] * 3, 9), "cascade"]
    kinds[5:5] = ["dedup", "repoint"]
    outcomes = set()
    with postgres.connect(database) as connection:
        oracle = Oracle(connection, tables)
        for kind in kinds:
            command, statements, modelled = (
                dedup_step(tables, kind == "repoint")
                if kind in ("dedup", "repoint")
                else delete_step(lakekey, random, tables, kind)
            )
            command += random.choice([(), ("--stress-spill",), ("--stress-collide",)])
            expected = oracle.run(statements, "CASCADE" if kind == "cascade" else "NO ACTION")
            assert expected == (modelled and families.in_order(modelled))
            outcomes.add(expected is None)
            if expected is None:
                assert "orphan" in refused(lakekey, *command, status=1)
                continue
            report = lakekey.json(*command)
            assert families.in_order(families.read(lakekey.folder)) == expected, command
            if kind == "cascade":
                lost = sum(len(tables[name]) - len(expected[name]) for name in tables)
                assert report["deleted"] + report["cascaded"] == lost
            tables = modelled
    assert outcomes == {False, True}


@pytest.mark.parametrize("seed", [0, 2, 3])
def test_histories(lakekey, postgres, database, seed):
    play(lakekey, postgres, database, seed)


@pytest.mark.also_on("iceberg", "s3")
def test_a_history_in_each_kind_of_table(lakekey, postgres, database):
    play(lakekey, postgres, database, 1)
