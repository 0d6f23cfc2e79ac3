"""`clicks.py encode REGISTRY_URL` prints Avro events; `clicks.py check DIR` finds them in Parquet."""

import base64
import json
import sys
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any

import pyarrow as pa  # type: ignore[import-untyped]
import pyarrow.parquet as pq  # type: ignore[import-untyped]
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

FIELDS: list[dict[str, Any]] = [
    {"name": "id", "type": "long"},
    {"name": "at", "type": {"type": "long", "logicalType": "timestamp-micros"}},
    {"name": "page", "type": "string"},
    {"name": "price", "type": ["null", {"type": "bytes", "logicalType": "decimal", "precision": 10, "scale": 2}]},
    {"name": "tags", "type": {"type": "array", "items": "string"}},
]
CAMPAIGN: dict[str, Any] = {"name": "campaign", "type": ["null", "string"], "default": None}
SCHEMAS: list[dict[str, Any]] = [{"type": "record", "name": "Click", "fields": f} for f in (FIELDS, [*FIELDS, CAMPAIGN])]
START = datetime(2024, 2, 29, 22, 30, 0, 1, tzinfo=UTC)
COUNT = 120


def click(n: int) -> dict[str, Any]:
    """One a minute, across midnight. Some come an hour late, and the schema changes in mid-hour."""
    event = {
        "id": 2**53 + 1 + n,
        "at": START + timedelta(minutes=n - (60 if n % 25 == 24 else 0)),
        "page": f"/café/{n}",
        "price": Decimal(n - 10).scaleb(-2) if n % 3 else None,
        "tags": ["new", ""][: n % 3],
    }
    return event | {"campaign": "spring"} if n >= COUNT // 2 else event


def encode(url: str) -> None:
    registry = SchemaRegistryClient({"url": url})
    versions = [AvroSerializer(registry, json.dumps(schema), conf={"subject.name.strategy.type": "TOPIC"}) for schema in SCHEMAS]
    records = []
    for n in range(COUNT):
        event = click(n)
        value = versions["campaign" in event](event, SerializationContext("clicks", MessageField.VALUE))
        records.append({"Partition": n % 2, "Timestamp": event["at"].isoformat(), "Value": base64.b64encode(value).decode()})
    json.dump(records, sys.stdout)


def check(root: Path) -> None:
    rows = []
    for path in (p for p in root.rglob("*") if p.is_file()):
        assert path.suffix == ".parquet", path
        file = pq.ParquetFile(path)
        assert file.metadata.row_group(0).column(0).compression == "ZSTD"
        table = file.read()
        assert table.schema.field("at").type == pa.timestamp("us", "UTC"), table.schema
        assert table.schema.field("price").type == pa.decimal128(10, 2), table.schema
        for row in table.to_pylist():
            assert path.parent == root / row["at"].strftime("clicks/kafka_date=%Y-%m-%d/kafka_hour=%H"), (path, row)
            rows.append(row)

    assert len(rows) == COUNT, len(rows)
    for n, row in enumerate(sorted(rows, key=lambda row: row["id"])):
        assert {name: value for name, value in row.items() if not name.startswith("_")} == click(n), row
        assert (row["_topic"], row["_partition"], row["_offset"]) == ("clicks", n % 2, n // 2), row


if __name__ == "__main__":
    if sys.argv[1] == "encode":
        encode(sys.argv[2])
    else:
        check(Path(sys.argv[2]))
