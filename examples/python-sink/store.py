"""Keeps records in SQLite, and each sealed batch only once."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

from holdfast_sink import Batch, Record, Retry, Seal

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


def column(data: bytes | None, is_json: bool) -> str | bytes | None:
    return data.decode() if data is not None and is_json else data


class Store:
    def __init__(self, path: str) -> None:
        self.db = sqlite3.connect(path, isolation_level=None)
        self.db.executescript(SCHEMA)

    @contextmanager
    def transaction(self, batch: Batch) -> Iterator[bool]:
        """Stores all of a batch durably, or none of it. Yields False for a repeat."""
        self.db.execute(f"PRAGMA busy_timeout = {int(batch.seconds_left() * 1000)}")
        with self.db:
            self.db.execute("BEGIN IMMEDIATE")
            yield batch.seal is None or self.claim(batch.id, batch.seal)

    def insert_all(self, piece: Batch) -> None:
        for record in piece.records:
            if not piece.seconds_left():
                raise Retry("timed out while writing")
            self.insert(record)

    def claim(self, batch_id: str, seal: Seal) -> bool:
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
            (seal.stream, batch_id, seal.last),
        )
        return noted.rowcount == 1

    def insert(self, r: Record) -> None:
        place = (r.topic, r.source_topic, r.partition, r.offset)
        key, value = column(r.key, r.key_is_json), column(r.value, r.value_is_json)
        row = self.db.execute(
            "INSERT INTO records VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
            (*place, r.timestamp_millis, key, value),
        )
        self.db.executemany(
            "INSERT INTO headers VALUES (?, ?, ?)",
            [(row.lastrowid, *header) for header in r.headers],
        )

    def close(self) -> None:
        self.db.close()
