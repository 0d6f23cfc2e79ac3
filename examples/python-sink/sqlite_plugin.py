"""A Holdfast sink for SQLite."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from holdfast_sink import Batch, Connector, Fatal, Option, Reject, Retry, Sink

from store import Store

NEEDS_A_PERSON = {
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_CORRUPT,
    sqlite3.SQLITE_ERROR,  # a table is missing, or has other columns
    sqlite3.SQLITE_NOTADB,
    sqlite3.SQLITE_PERM,
    sqlite3.SQLITE_READONLY,
}


@contextmanager
def classified() -> Iterator[None]:
    """A busy database or a full disk is an outage, and is retried."""
    try:
        yield
    except sqlite3.Error as error:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code == sqlite3.SQLITE_TOOBIG:
            raise Reject(error) from error
        if code in NEEDS_A_PERSON:
            raise Fatal(error) from error
        raise Retry(error) from error


class SQLite(Sink):
    name = "sqlite"
    version = "1.0.0"
    summary = "Inserts records into a SQLite database."
    options = (Option("path", required=True, doc="The database's file."),)
    idempotent = True

    @classmethod
    def validate(cls, config: dict[str, Any], exactly_once: bool) -> None:
        path = config["path"]
        if path == ":memory:" or path.startswith("file:") or "\0" in path:
            raise ValueError("path: must be the path of a file")

    def __init__(self, connector: Connector) -> None:
        with classified():
            self.store = Store(connector.config["path"])

    def write(self, batch: Batch) -> None:
        self.write_pieces(batch, [batch])

    def write_pieces(self, batch: Batch, pieces: Iterable[Batch]) -> None:
        with classified(), self.store.transaction(batch) as is_new:
            if is_new:
                for piece in pieces:
                    self.store.insert_all(piece)

    def close(self) -> None:
        self.store.close()
