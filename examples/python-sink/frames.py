"""Reads the frame of a write, as docs/protocol.md lays it out."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass

FIXED = struct.Struct("<IiqqiiIBBH")
HEADER = struct.Struct("<Ii")
KEY_IS_JSON, VALUE_IS_JSON, HAS_SCHEMA_IDS = 1, 2, 4


@dataclass(frozen=True)
class Record:
    """A key or value is text if the worker decoded it to JSON, and None if null."""

    topic: str
    source_topic: str
    partition: int
    offset: int
    timestamp_millis: int | None
    key: str | bytes | None
    value: str | bytes | None
    headers: list[tuple[bytes, bytes | None]]


class Cursor:
    def __init__(self, data: memoryview) -> None:
        self.rest = data

    def take(self, length: int) -> bytes:
        if not 0 <= length <= len(self.rest):
            raise ValueError("a record's fields run past its end")
        taken, self.rest = self.rest[:length], self.rest[length:]
        return bytes(taken)

    def nullable(self, length: int) -> bytes | None:
        return None if length == -1 else self.take(length)

    def payload(self, length: int, is_json: bool) -> str | bytes | None:
        data = self.nullable(length)
        return data.decode() if data is not None and is_json else data

    def header(self) -> tuple[bytes, bytes | None]:
        key_len, value_len = HEADER.unpack(self.take(HEADER.size))
        return self.take(key_len), self.nullable(value_len)


def read_record(cursor: Cursor) -> Record:
    fixed = FIXED.unpack(cursor.take(FIXED.size))
    _, partition, offset, millis, key_len, value_len = fixed[:6]
    header_count, topic_len, source_len, flags = fixed[6:]
    if flags & HAS_SCHEMA_IDS:
        cursor.take(16)
    topic = cursor.take(topic_len).decode()
    return Record(
        topic=topic,
        source_topic=cursor.take(source_len).decode() or topic,
        partition=partition,
        offset=offset,
        timestamp_millis=None if millis == -1 else millis,
        key=cursor.payload(key_len, bool(flags & KEY_IS_JSON)),
        value=cursor.payload(value_len, bool(flags & VALUE_IS_JSON)),
        headers=[cursor.header() for _ in range(header_count)],
    )


def read_frame(frame: bytes) -> Iterator[Record]:
    rest = memoryview(frame)
    while rest:
        size = int.from_bytes(rest[:4], "little")
        yield read_record(Cursor(rest[:size]))
        rest = rest[size:]
