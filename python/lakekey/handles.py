"""Table and Session, which keep what their calls have read. Their commands are generated."""

import os

from lakekey._call import Listener
from lakekey._methods import SessionMethods, TableMethods
from lakekey._report import Report
from lakekey.errors import NotFoundError


class Table(TableMethods):
    """One table, which need not exist until merge or cdc makes it.

    Each method is the function of its name, and acts on the latest version. It reads only the
    commits that are new since the last call. Threads may share a Table, and it can stand for its
    path. The constructor's keywords are defaults for every method.
    """

    @property
    def version(self) -> int | None:
        """The latest version, or None if there is no table."""
        try:
            return self.describe().version
        except NotFoundError:
            return None

    def refresh(self) -> None:
        """Reads the new commits now, so that the next call need not. There must be a table."""
        self.describe()


class Session(SessionMethods):
    """One lake. Between queries it keeps DuckDB, the tables' snapshots and the guard's proofs.

    Each query sees the latest version of each table, and none of an earlier call's views, `tables`
    or keywords. The constructor's keywords are defaults for the methods that have them.
    """

    def table(self, name: str) -> Table:
        """The table that has this name in SQL, or would. It shares what the session keeps, and is
        closed with it."""
        from lakekey import _native

        self._open_cache()
        path = _native.table_path(Listener(Report), os.fsencode(self.path), os.fsencode(name))
        table = Table(os.fsdecode(path))
        table._defaults = {keyword: self._defaults[keyword] for keyword in table._defaults}
        table._owner = self
        return table
