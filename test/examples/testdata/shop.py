"""Writes orders and refunds with Confluent's producer and its three serializers.

Usage: shop.py BROKERS REGISTRY_URL ORDERS_TOPIC REFUNDS_TOPIC COUNT
"""

import importlib
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from confluent_kafka import Producer
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

Encoder = Callable[[Any, SerializationContext], bytes | None]

brokers, url, orders, refunds, count = sys.argv[1:]
registry = SchemaRegistryClient({"url": url})
producer = Producer({"bootstrap.servers": brokers, "enable.idempotence": True})


def delivered(error: object, _message: object) -> None:
    if error is not None:
        sys.exit(f"a record was not written: {error}")


def write(topic: str, word: str, key: Encoder, value: Encoder) -> None:
    """Makes each row and sends one bad record. Then it amends every third row, and deletes every tenth."""

    def send(n: int, data: bytes | None) -> None:
        producer.produce(topic, data, key(n, SerializationContext(topic, MessageField.KEY)), on_delivery=delivered)

    context, last = SerializationContext(topic, MessageField.VALUE), int(count)
    for n in range(1, last + 1):
        send(n, value(f"{word} {n}", context))
    send(1, b"\x01this is not avro at all")
    for n in range(3, last + 1, 3):
        send(n, value(f"{word} {n}, amended", context))
    for n in range(10, last + 1, 10):
        send(n, None)


def write_orders() -> None:
    conf = {"subject.name.strategy.type": "TOPIC"}
    number = {"type": "bytes", "logicalType": "decimal", "precision": 10, "scale": 0}
    order = {"type": "record", "name": "Order", "fields": [{"name": "note", "type": "string"}]}
    key, value = (AvroSerializer(registry, json.dumps(schema), conf=conf) for schema in (number, order))
    write(orders, "order", lambda n, c: key(n.to_bytes(n.bit_length() // 8 + 1, "big"), c), lambda note, c: value({"note": note}, c))


def write_refunds(folder: str) -> None:
    protoc = [sys.executable, "-m", "grpc_tools.protoc", f"-I{Path(__file__).parent}"]
    subprocess.run([*protoc, f"--python_out={folder}", "refund.proto"], check=True)
    sys.path.insert(0, folder)
    issued = importlib.import_module("refund_pb2").Refund.Issued
    conf = {"subject.name.strategy.type": "TOPIC"}
    number = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "Id", "type": "integer"}
    key = JSONSerializer(json.dumps(number), registry, conf=conf)
    value = ProtobufSerializer(issued, registry, conf)
    write(refunds, "refund", key, lambda note, c: value(issued(note=note), c))


write_orders()
with tempfile.TemporaryDirectory() as generated:
    write_refunds(generated)
if producer.flush(60):
    sys.exit("Kafka did not take every record")
