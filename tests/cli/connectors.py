"""A made-up database of rows (k, n, doc), and what Debezium's connectors would send about it."""

import json

PLACEHOLDER = "__debezium_unavailable_value"


def event(op, before=None, after=None, sent=None, **source):
    return {"before": before, "after": after, "source": source, "op": op, "ts_ms": sent}


def lines(events):
    return "".join(json.dumps(each) + "\n" for each in events)


def postgres(lsn, last_commit=None, **more):
    sequence = json.dumps([last_commit and str(last_commit), str(lsn)], separators=(",", ":"))
    return {"connector": "postgresql", "lsn": lsn, "sequence": sequence} | more


def binlog(file, pos, row=0, server=1, **more):
    place = {"file": f"bin.{file:06}", "pos": pos, "row": row}
    return {"connector": "mysql", "server_id": server} | place | more


class Database:
    """Logs a transaction's changes at places before those of commits that it then follows."""

    def __init__(self, connector, chance, truncates):
        self.connector, self.chance, self.truncates = connector, chance, truncates
        self.rows, self.versions = {}, {}
        self.sent = []  # Of (key, event, headers).
        self.replayable = 0  # A restart goes back no further.
        self.end, self.clock, self.last_commit, self.count = 1000, 10**6, None, 0
        self.used, self.locked_at = set(), {}
        self.server, self.first_file = 1, 999_999

    def source(self, place, commit, snapshot="false"):
        common = {"connector": self.connector, "snapshot": snapshot, "ts_ms": self.clock}
        is_snapshot = snapshot == "true"
        if self.connector == "postgresql":
            source = postgres(place, None if is_snapshot else self.last_commit)
            return source | common | ({"lsn": None} if snapshot == "incremental" else {})
        if self.connector in ("mysql", "mariadb"):
            file = self.first_file + self.end // 3000
            source = binlog(file, self.end % 3000 * 100 + self.count % 100, server=self.server)
            has_gtid = self.connector == "mariadb" and snapshot == "false"
            gtid = f"0-{self.server}-{commit}" if has_gtid else None
            return source | common | {"gtid": gtid} | ({"server_id": 0} if is_snapshot else {})
        if self.connector == "sqlserver":
            change = None if snapshot != "false" else f"00000027:{place:08x}:0001"
            return common | {"commit_lsn": f"00000027:{commit:08x}:0002", "change_lsn": change}
        if self.connector == "oracle":
            return common | {"scn": str(place), "commit_scn": None if is_snapshot else str(commit)}
        return common | {"ts_ms": self.clock + self.chance.randint(-5000, 5000)}

    def send(self, key, op, before, after, source, headers=None):
        self.clock += 1
        self.sent.append((key, event(op, before, after, self.clock, **source), headers or {}))

    def set(self, k, row):
        self.rows.pop(k, None)
        self.rows |= {k: row} if row else {}
        self.versions.setdefault(k, []).append(row)

    def change(self, k, source):
        chance, old = self.chance, self.rows.get(k)
        has_toast = self.connector in ("postgresql", "oracle")
        before = old and ({"k": k, "n": None, "doc": None} if has_toast else old)
        row = {"k": k, "n": self.count, "doc": f"doc {self.count}"}
        if old and chance.random() < 0.2:
            self.set(k, None)
            return self.send(k, "d", before, None, source)
        if old and chance.random() < 0.7:
            row["doc"] = old["doc"]
        is_left_out = old and has_toast and row["doc"] == old["doc"]
        free = [other for other in range(8) if other not in self.rows]
        if old and free and chance.random() < 0.3:
            row["k"] = chance.choice(free)
            self.set(k, None)
            self.send(k, "d", before, None, source, {"__debezium.newkey": row["k"]})
        self.set(row["k"], row)
        after = row | ({"doc": PLACEHOLDER} if is_left_out else {})
        if row["k"] != k:
            return self.send(row["k"], "c", None, after, source, {"__debezium.oldkey": k})
        return self.send(k, "u" if old else "c", None if has_toast else old, after, source)

    def transact(self):
        commit, place = self.end + 200, self.end - self.chance.choice([0, 0, 150])
        self.count = 100 * commit
        for k in self.chance.choices(range(8), k=self.chance.randint(1, 3)):
            # Only an insert is logged before the lock of its key is free.
            place = max(place, self.locked_at.get(k, 0) if k in self.rows else 0) + 1
            while place in self.used:
                place += 1
            self.used.add(place)
            self.count += 1
            before = set(self.rows)
            self.change(k, self.source(place, commit))
            self.locked_at |= dict.fromkeys({k} | (set(self.rows) - before), commit - 200)
        self.end = self.last_commit = commit

    def read(self, kind):
        self.end += 10 * (kind == "true")
        self.count = 0
        for k, row in self.rows.items():
            self.send(k, "r", None, row, self.source(self.end, self.end, kind))
        if kind == "true":
            self.last_commit, self.replayable = None, len(self.sent)

    def truncate(self):
        self.count = 0
        self.send(None, "t", None, None, self.source(self.end + 190, self.end + 200))
        self.end = self.last_commit = self.end + 200
        self.locked_at = dict.fromkeys(range(8), self.end)
        self.rows = {}

    def restart(self):
        first = self.chance.randint(self.replayable, len(self.sent))
        while first < len(self.sent) and "__debezium.oldkey" in self.sent[first][2]:
            first -= 1
        for key, old, headers in self.sent[first:]:
            if old["op"] != "r":
                self.send(key, old["op"], old["before"], old["after"], old["source"], headers)
        self.replayable = len(self.sent)

    def fail_over(self):
        self.server, self.first_file = self.server + 1, 7
        self.replayable = len(self.sent)

    def run(self, steps, failover=False):
        actions = [self.transact] * 8 + [self.restart, self.restart]
        actions += [lambda: self.read("true"), lambda: self.read("incremental")]
        actions += [self.truncate] * self.truncates + [self.fail_over] * failover
        for _ in range(steps):
            self.clock += 1000
            self.chance.choice(actions)()
        return self

    def table(self):
        return sorted(tuple(row.values()) for row in self.rows.values())

    def history(self):
        """Every row that a key has had, in order."""
        return [
            tuple(row.values()) for _, rows in sorted(self.versions.items()) for row in rows if row
        ]
