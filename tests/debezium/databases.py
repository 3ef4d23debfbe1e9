"""PostgreSQL and MySQL as sources of Debezium, behind one interface."""

import getpass
import json
import subprocess
import uuid
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, date, datetime

import pymysql
import source_tables as tables
from psycopg.types import datetime as loaders

from tools import debezium
from tools.kafka import SHARE, await_log
from tools.ports import free_port


class Database:
    """Its `tables` are in `schema`, and those that steer the connectors in `control`."""

    def __init__(self, *captured):
        self.tables = {table.name: table for table in captured}
        self.session = self.connect()
        self("CREATE SCHEMA control")
        self("CREATE TABLE control.marks (id varchar(64) PRIMARY KEY)")
        self("CREATE TABLE control.signals (id varchar(64) PRIMARY KEY, type text, data text)")

    def __call__(self, sql, *values):
        with self.session.cursor() as cursor:
            cursor.execute(sql, values or None)
            return list(cursor.fetchall()) if cursor.description else None

    def create_tables(self):
        for table in self.tables.values():
            columns = [f"{name} {c.type}" for name, c in (table.key | table.columns).items()]
            key = f"PRIMARY KEY ({', '.join(table.key)})"
            self(f"CREATE TABLE {table.name} ({', '.join(columns)}, {key})")

    def evolve_accounts(self):
        changes = [f"ADD {name} {column.type}" for name, column in tables.ADDED.items()]
        changes += [self.RETYPE.format(name, c.type) for name, c in tables.WIDENED.items()]
        self(f"ALTER TABLE accounts {', '.join(changes)}")
        columns = tables.ACCOUNTS.columns | tables.ADDED | tables.WIDENED
        self.tables["accounts"] = replace(tables.ACCOUNTS, columns=columns)

    def ask_for_snapshot(self, kind):
        data = {"type": kind, "data-collections": [f"{self.schema}.{t}" for t in self.tables]}
        sql = "INSERT INTO control.signals VALUES (%s, 'execute-snapshot', %s)"
        self(sql, uuid.uuid4().hex, json.dumps(data))

    def rows(self, name):
        """Each row as a dict."""
        columns = self.tables[name].key | self.tables[name].columns
        selected = ", ".join(column.select.format(name) for name, column in columns.items())
        found = self(f"SELECT {selected} FROM {name}")
        return [dict(zip(columns, row, strict=True)) for row in found]


def with_infinity(loader, first, last):
    class Loader(loader):
        def load(self, data):
            return {b"-infinity": first, b"infinity": last}.get(bytes(data)) or super().load(data)

    return Loader


class Postgres(Database):
    schema = "public"
    RETYPE = "ALTER {} TYPE {}"

    def __init__(self, server):
        self.server = server
        super().__init__(
            tables.ACCOUNTS,
            tables.ORDER_LINES,
            tables.DOCUMENTS,
            tables.NOTES,
            tables.POSTGRES_TYPES,
        )
        self("CREATE EXTENSION hstore; CREATE TYPE mood AS ENUM ('glad', 'sad')")
        self.create_tables()
        # Without compression, each long value is stored out of line (TOAST).
        for name in tables.DOCUMENTS.columns:
            self(f"ALTER TABLE documents ALTER {name} SET STORAGE EXTERNAL")
        self("ALTER TABLE notes REPLICA IDENTITY FULL, ALTER body SET STORAGE EXTERNAL")
        self("CREATE PUBLICATION dbz_publication FOR ALL TABLES")
        in_utc = [limit.replace(tzinfo=UTC) for limit in (datetime.min, datetime.max)]
        for type, loader in {
            "date": with_infinity(loaders.DateLoader, date.min, date.max),
            "timestamp": with_infinity(loaders.TimestampLoader, datetime.min, datetime.max),
            "timestamptz": with_infinity(loaders.TimestamptzLoader, *in_utc),
        }.items():
            self.session.adapters.register_loader(type, loader)

    def connect(self):
        session = self.server.connect()
        session.prepare_threshold = None
        return session

    def connector(self, name, _folder):
        return debezium.from_postgres(self.server.port, "postgres", slot=name)

    def waiting_for(self, session):
        """How many slots, which are being made, wait for the transaction of that session."""
        sql = "SELECT count(*) FROM pg_stat_activity WHERE %s = ANY(pg_blocking_pids(pid))"
        return self(sql, session.info.backend_pid)[0][0]


class MySql(Database):
    schema = "shop"
    RETYPE = "MODIFY {} {}"

    def __init__(self, port):
        self.port, self.replicas = port, 0
        with self.connect(database=None) as session:
            session.query(f"CREATE DATABASE {self.schema}")
        super().__init__(tables.ACCOUNTS, tables.ORDER_LINES, tables.MYSQL_TYPES)
        self.create_tables()

    def connect(self, database=schema):
        address = {"host": "127.0.0.1", "port": self.port, "ssl_disabled": True}
        return pymysql.connect(**address, user="root", database=database, autocommit=True)

    def connector(self, name, folder):
        self.replicas += 1
        return {
            "connector.class": "io.debezium.connector.mysql.MySqlConnector",
            "database.port": str(self.port),
            "database.user": "root",
            "database.ssl.mode": "disabled",
            "database.server.id": str(100 + self.replicas),
            "include.schema.changes": "false",
            "schema.history.internal": "io.debezium.storage.file.history.FileSchemaHistory",
            "schema.history.internal.file.filename": str(folder / f"{name}.history"),
        }


@contextmanager
def mysql(folder):
    program = SHARE / "mysql/bin/mysqld"
    assert program.exists(), f"{program} is missing: ./dev test installs it"
    log, port = folder / "mysql.log", free_port()
    command = [program, "--no-defaults", f"--user={getpass.getuser()}", f"--datadir={folder}/data"]
    command += ["--performance-schema=OFF", "--innodb-redo-log-capacity=8M"]
    command += ["--innodb-flush-log-at-trx-commit=0", "--innodb-doublewrite=OFF", "--sync-binlog=0"]
    subprocess.run([*command, "--initialize-insecure"], check=True, capture_output=True)
    command += ["--bind-address=127.0.0.1", f"--port={port}", "--socket=socket", "--mysqlx=OFF"]
    command += ["--gtid-mode=ON", "--enforce-gtid-consistency", "--default-time-zone=+00:00"]
    # This level takes no gap locks, for which the workload's sessions would wait.
    command += ["--transaction-isolation=READ-COMMITTED"]
    with log.open("w") as out, subprocess.Popen(command, stdout=out, stderr=out) as process:
        try:
            await_log(process, log, "ready for connections")
            yield MySql(port)
        finally:
            process.kill()
