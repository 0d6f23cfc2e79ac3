"""Keeps records in SQLite, and each sealed batch only once."""

import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from frames import Record

SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
CREATE TABLE IF NOT EXISTS records (
    id INTEGER PRIMARY KEY, topic TEXT NOT NULL, source_topic TEXT NOT NULL,
    partition INTEGER NOT NULL, offset INTEGER NOT NULL, timestamp_millis INTEGER,
    key BLOB, value BLOB);
CREATE TABLE IF NOT EXISTS headers (
    record INTEGER NOT NULL REFERENCES records, key BLOB NOT NULL, value BLOB);
CREATE TABLE IF NOT EXISTS streams (stream TEXT PRIMARY KEY, floor INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS batches (
    stream TEXT NOT NULL, id TEXT NOT NULL, last INTEGER NOT NULL,
    PRIMARY KEY (stream, id));
"""


@dataclass(frozen=True)
class Seal:
    batch_id: str
    stream: str
    last: int
    floor: int


def seconds_until(deadline: float) -> float:
    return max(0.0, deadline - time.time())


class Store:
    def __init__(self, path: str) -> None:
        self.lock = threading.Lock()
        self.db = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
        self.db.executescript(SCHEMA)

    @contextmanager
    def transaction(self, seal: Seal | None, deadline: float) -> Iterator[bool]:
        """Stores all of a batch durably, or none of it. Yields False for a repeat."""
        if not self.lock.acquire(timeout=seconds_until(deadline)):
            raise TimeoutError("timed out behind other writes")
        try:
            wait_millis = int(seconds_until(deadline) * 1000)
            self.db.execute(f"PRAGMA busy_timeout = {wait_millis}")
            with self.db:
                self.db.execute("BEGIN IMMEDIATE")
                yield seal is None or self.claim(seal)
        finally:
            self.lock.release()

    def insert_all(self, records: Iterable[Record], deadline: float) -> None:
        for record in records:
            if time.time() > deadline:
                raise TimeoutError("timed out while writing")
            self.insert(record)

    def claim(self, seal: Seal) -> bool:
        """Notes a batch, and says whether it is new."""
        self.db.execute(
            "INSERT INTO streams VALUES (?, ?)"
            " ON CONFLICT (stream) DO UPDATE SET floor = max(floor, excluded.floor)",
            (seal.stream, seal.floor),
        )
        (floor,) = self.db.execute(
            "SELECT floor FROM streams WHERE stream = ?", (seal.stream,)
        ).fetchone()
        if seal.last < floor:
            return False
        self.db.execute(
            "DELETE FROM batches WHERE stream = ? AND last < ?", (seal.stream, floor)
        )
        noted = self.db.execute(
            "INSERT OR IGNORE INTO batches VALUES (?, ?, ?)",
            (seal.stream, seal.batch_id, seal.last),
        )
        return noted.rowcount == 1

    def insert(self, r: Record) -> None:
        place = (r.topic, r.source_topic, r.partition, r.offset)
        row = self.db.execute(
            "INSERT INTO records VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
            (*place, r.timestamp_millis, r.key, r.value),
        )
        self.db.executemany(
            "INSERT INTO headers VALUES (?, ?, ?)",
            [(row.lastrowid, key, value) for key, value in r.headers],
        )

    def close(self) -> None:
        with self.lock:
            self.db.close()
