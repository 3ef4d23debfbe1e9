"""Tables that `cdc` keeps from Debezium's topics, and their comparison with the database."""

import select
import signal
import subprocess
import threading
from contextlib import contextmanager

import pyarrow as pa
from deltalake import DeltaTable, QueryBuilder


class Replica:
    """One `cdc` command. `tables` maps the database's names to the folders that it writes."""

    def __init__(self, lakekey, arguments, tables):
        self.lakekey, self.tables = lakekey, tables
        self.arguments = ("cdc", *arguments, "--debezium", "--evolve-schema")

    @contextmanager
    def following(self, random):
        """Runs it with --follow. Soon after a commit it is stopped or killed, and started again."""
        done, failures = threading.Event(), []
        command = self.lakekey.command(*self.arguments, "--follow", "--interval=200ms")
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}

        def keep_running():
            while not done.is_set():
                with subprocess.Popen(command, cwd=self.lakekey.folder, **pipes) as process:
                    while not (done.is_set() or select.select([process.stdout], [], [], 0.1)[0]):
                        pass
                    done.wait(random.uniform(0, 0.5))
                    how = random.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGTERM])
                    process.send_signal(how)
                    errors = process.communicate()[1]
                # A table that fails is a warning, while the others go on.
                if process.returncode not in (0, -how) or "is stopped" in errors:
                    failures.append(errors)

        thread = threading.Thread(target=keep_running)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()
        assert not failures

    def differences(self, database):
        """Applies what is left, and then compares every value."""
        self.lakekey(*self.arguments)
        return [
            f"{folder}: {difference}"
            for name, folder in self.tables.items()
            for difference in differences(
                database.tables[name], database.rows(name), read(self.lakekey.folder / folder)
            )
        ]


def read(folder):
    query = QueryBuilder().register("t", DeltaTable(folder))
    return pa.table(query.execute("SELECT * FROM t").read_all()).to_pylist()


def differences(table, expected, found):
    columns = table.key | table.columns
    wanted, kept = ({tuple(map(row.get, table.key)): row for row in r} for r in (expected, found))
    if len(kept) < len(found):
        yield "a key repeats"
    if found and set(found[0]) != set(columns):
        yield f"the columns are {list(found[0])}"
        return
    yield from (f"{key} is missing" for key in wanted.keys() - kept.keys())
    yield from (f"{key} should be gone" for key in kept.keys() - wanted.keys())
    for key in wanted.keys() & kept.keys():
        for name, column in columns.items():
            values = (rows[key][name] for rows in (wanted, kept))
            theirs, ours = (None if value is None else column.parse(value) for value in values)
            if ours != theirs:
                yield f"{key} has {name} = {ours!r:.80}, not {theirs!r:.80}"
