"""Records, and the frame that they come in."""

import json
import struct
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from ._errors import Reject

FIXED = struct.Struct("<IiqqiiIBBH")
HEADER = struct.Struct("<Ii")
SCHEMA_IDS = struct.Struct("<QQ")
KEY_IS_JSON, VALUE_IS_JSON, HAS_SCHEMA_IDS = 1, 2, 4

Schema = Mapping[str, Any]


@dataclass(frozen=True, slots=True)
class Record:
    """One Kafka record. None is Kafka's null; empty bytes are not.

    topic is where it is routed. source_topic, partition and offset are its place
    in Kafka. A key or value that the worker decoded is compact JSON, typed by its
    schema if its format has one. Any other is as it was in Kafka.
    """

    topic: str
    source_topic: str
    partition: int
    offset: int
    timestamp_millis: int | None
    key: bytes | None
    value: bytes | None
    headers: list[tuple[bytes, bytes | None]]
    key_is_json: bool = False
    value_is_json: bool = False
    key_schema: Schema | None = None
    value_schema: Schema | None = None

    def parse_key(self) -> Any:
        """Is parse_value for the key."""
        return parse("key", self.key, self.key_is_json)

    def parse_value(self) -> Any:
        """Returns a decoded value with every digit: a number is an int or a Decimal.

        A null is None. A value that was not decoded raises Reject.
        """
        return parse("value", self.value, self.value_is_json)


def parse(part: str, data: bytes | None, is_json: bool) -> Any:
    if data is None:
        return None
    if not is_json:
        raise Reject(f"the {part} was not decoded; set the connector's {part}.format")
    try:
        return json.loads(data, parse_float=Decimal, parse_int=parse_int)
    except (ArithmeticError, RecursionError) as error:
        raise Reject(f"the {part} is too deep, or has too large an exponent") from error


def parse_int(digits: str) -> int | Decimal:
    try:
        return int(digits)
    except ValueError:  # Python limits the digits of an int that it reads
        return Decimal(digits)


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

    def header(self) -> tuple[bytes, bytes | None]:
        key_len, value_len = HEADER.unpack(self.take(HEADER.size))
        return self.take(key_len), self.nullable(value_len)


def read_record(cursor: Cursor, schemas: Mapping[int, Schema]) -> Record:
    fixed = FIXED.unpack(cursor.take(FIXED.size))
    _, partition, offset, millis, key_len, value_len = fixed[:6]
    header_count, topic_len, source_len, flags = fixed[6:]
    key_id = value_id = 0
    if flags & HAS_SCHEMA_IDS:
        key_id, value_id = SCHEMA_IDS.unpack(cursor.take(SCHEMA_IDS.size))
    topic = cursor.take(topic_len).decode()
    return Record(
        topic=topic,
        source_topic=cursor.take(source_len).decode() or topic,
        partition=partition,
        offset=offset,
        timestamp_millis=None if millis == -1 else millis,
        key=cursor.nullable(key_len),
        value=cursor.nullable(value_len),
        headers=[cursor.header() for _ in range(header_count)],
        key_is_json=bool(flags & KEY_IS_JSON),
        value_is_json=bool(flags & VALUE_IS_JSON),
        key_schema=schemas[key_id] if key_id else None,
        value_schema=schemas[value_id] if value_id else None,
    )


def read_frame(
    frame: bytes, count: int, schemas: Mapping[int, Schema]
) -> tuple[Record, ...]:
    records, rest = [], memoryview(frame)
    while rest:
        size = int.from_bytes(rest[:4], "little")
        records.append(read_record(Cursor(rest[:size]), schemas))
        rest = rest[size:]
    if len(records) != count:
        raise ValueError(f"the frame holds {len(records)} records, not {count}")
    return tuple(records)  # marks go by place, so a sink must not reorder them
