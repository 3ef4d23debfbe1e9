"""Seeded changes to a database, from several sessions whose transactions overlap."""


class Transaction:
    def __init__(self, database, random):
        self.session, self.random = database.connect(), random
        #: The (table, key number) of the rows that it may have locked.
        self.locks = set()

    def __call__(self, sql, *values):
        with self.session.cursor() as cursor:
            cursor.execute(sql, values or None)
            return cursor.rowcount

    def lock(self, table, number):
        """Returns the condition that finds the row, and its values."""
        if not self.locks:
            self("BEGIN")
        self.locks.add((table.name, number))
        condition = " AND ".join(f"{name} = %s" for name in table.key)
        return condition, [column.make(number) for column in table.key.values()]

    def values(self, table, names):
        columns = [table.columns[name] for name in names]
        return [
            None if c.is_nullable and self.random.random() < 0.1 else c.make(self.random)
            for c in columns
        ]

    def has(self, table, number):
        condition, key = self.lock(table, number)
        return self(f"SELECT 1 FROM {table.name} WHERE {condition}", *key) == 1

    def insert(self, table, number):
        values = self.lock(table, number)[1] + self.values(table, table.columns)
        names, slots = ", ".join(table.key | table.columns), ", ".join(["%s"] * len(values))
        self(f"INSERT INTO {table.name} ({names}) VALUES ({slots})", *values)

    def update(self, table, number, new_number=None):
        """Sets one or two columns, and the key if there is a new one."""
        condition, key = self.lock(table, number)
        names = self.random.sample(list(table.columns), self.random.choice([1, 1, 2]))
        values = self.values(table, names)
        if new_number is not None:
            names += table.key
            values += self.lock(table, new_number)[1]
        settings = ", ".join(f"{name} = %s" for name in names)
        self(f"UPDATE {table.name} SET {settings} WHERE {condition}", *values, *key)

    def delete(self, table, number):
        condition, key = self.lock(table, number)
        self(f"DELETE FROM {table.name} WHERE {condition}", *key)

    def end(self, how="COMMIT"):
        if self.locks:
            self(how)
        self.locks.clear()


class Workload:
    """One thread drives all sessions and keeps them off each other's rows, so none ever waits."""

    def __init__(self, database, random):
        self.database, self.random = database, random
        self.transactions = [Transaction(database, random) for _ in range(4)]
        #: It stays open until `commit`.
        self.long = self.transactions[0]

    def fill(self):
        """Two keys in three get a row."""
        for table in self.database.tables.values():
            for number in range(table.size):
                if number % 3:
                    self.long.insert(table, number)
        self.commit()

    def run(self, steps, removes=True):
        for _ in range(steps):
            (transaction,) = self.random.choices(self.transactions, [1, 5, 5, 5])
            self.change(transaction, removes)
            if transaction is not self.long and self.random.random() < 0.4:
                transaction.end("ROLLBACK" if self.random.random() < 0.1 else "COMMIT")

    def change(self, transaction, removes):
        table = self.random.choice(list(self.database.tables.values()))
        locked = set().union(*(t.locks for t in self.transactions if t is not transaction))
        free = [n for n in range(table.size) if (table.name, n) not in locked]
        if len(free) < 2:
            return
        number, other = self.random.sample(free, 2)
        choice = self.random.random() if removes else 1
        if not transaction.has(table, number):
            transaction.insert(table, number)
        elif choice < 0.2:
            transaction.delete(table, number)
        elif choice < 0.4:
            transaction.delete(table, other)
            transaction.update(table, number, other)
        else:
            transaction.update(table, number)

    def commit(self):
        for transaction in reversed(self.transactions):
            transaction.end()
