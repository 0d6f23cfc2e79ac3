"""Prints records written by Confluent's serializers, each with the JSON that it must become.

Usage: registry_records.py REGISTRY_URL [--no-guids]. The tests in real_test.go and apicurio_real_test.go run it.
"""

import base64
import importlib
import json
import random
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Callable
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal, getcontext
from pathlib import Path
from typing import Any

# Loaded by name, as most of them have no type annotations.
sr: Any = importlib.import_module("confluent_kafka.schema_registry")
serialization: Any = importlib.import_module("confluent_kafka.serialization")
avro: Any = importlib.import_module("confluent_kafka.schema_registry.avro")
protobuf: Any = importlib.import_module("confluent_kafka.schema_registry.protobuf")
json_schema: Any = importlib.import_module(
    "confluent_kafka.schema_registry.json_schema"
)

getcontext().prec = 100
client = sr.SchemaRegistryClient({"url": sys.argv[1]})
records: list[dict[str, Any]] = []


def emit(
    name: str,
    form: str,
    make: Callable[[Any, Any], Any],
    value: Any,
    want: str,
    in_header: bool,
) -> None:
    """Serializes a value with make(client, conf). Avro's records with headers are keys."""
    if in_header and "--no-guids" in sys.argv:
        return
    is_key = in_header and form == "avro"
    field = (
        serialization.MessageField.KEY if is_key else serialization.MessageField.VALUE
    )
    headers: dict[str, bytes] = {}
    context = serialization.SerializationContext(name.split("/")[0], field, headers)
    conf = {"subject.name.strategy": sr.topic_subject_name_strategy}
    data = make(client, conf)(value, context)
    if in_header:
        # srfake tells a schema's GUID when it is looked up, not when it is registered.
        conf |= {
            "auto.register.schemas": False,
            "schema.id.serializer": sr.header_schema_id_serializer,
        }
        data = make(sr.SchemaRegistryClient({"url": sys.argv[1]}), conf)(value, context)
    records.append(
        {
            "name": name,
            "format": form,
            "is_key": is_key,
            "data": base64.b64encode(data).decode(),
            "headers": [
                {"key": k, "value": base64.b64encode(v).decode()}
                for k, v in headers.items()
            ],
            "want": want,
        }
    )


def as_object(members: list[tuple[str, str]]) -> str:
    return "{" + ",".join(f'"{name}":{text}' for name, text in members) + "}"


def as_record(name: str, fields: list[tuple[str, Any]]) -> dict[str, Any]:
    return {
        "type": "record",
        "name": name,
        "fields": [{"name": n, "type": t} for n, t in fields],
    }


def logical(base: str, name: str, /, **attributes: Any) -> dict[str, Any]:
    return {"type": base, "logicalType": name, **attributes}


def emit_avro(
    name: str,
    schema: Any,
    value: Any,
    want: str,
    references: Any = (),
    in_header: bool = False,
) -> None:
    registered = sr.Schema(json.dumps(schema), "AVRO", list(references))
    emit(
        name,
        "avro",
        lambda c, conf: avro.AvroSerializer(c, registered, conf=conf),
        value,
        want,
        in_header,
    )


def emit_avro_fields(name: str, fields: list[tuple[str, Any, Any, str]]) -> None:
    schema = as_record("shop.Row", [(n, t) for n, t, _, _ in fields])
    emit_avro(
        name,
        schema,
        {n: v for n, _, v, _ in fields},
        as_object([(n, w) for n, _, _, w in fields]),
    )


def avro_records() -> None:
    emit_avro_fields(
        "avro_plain",
        [
            ("id", "long", 9007199254740993, "9007199254740993"),
            ("least", "long", -(2**63), "-9223372036854775808"),
            ("count", "int", -(2**31), "-2147483648"),
            ("ok", "boolean", True, "true"),
            ("ratio", "float", 0.1, "0.1"),
            (
                "scores",
                {"type": "array", "items": "double"},
                [1e300, -0.0, float("-inf")],
                '[1e+300,-0,"-Infinity"]',
            ),
            ("text", "string", 'a\0b "é"', '"a\\u0000b \\"é\\""'),
            ("blob", "bytes", b"\xff\x00", '"/wA="'),
            ("hash", {"type": "fixed", "name": "Hash", "size": 2}, b"ab", '"YWI="'),
            (
                "state",
                {"type": "enum", "name": "State", "symbols": ["NEW", "PAID"]},
                "PAID",
                '"PAID"',
            ),
            ("before", ["null", "State"], None, "null"),
            ("note", ["string", "null"], "", '""'),
            ("either", ["int", "string"], "7", '"7"'),
            (
                "labels",
                {"type": "map", "values": "int"},
                {"b": 1, "": 2},
                '{"b":1,"":2}',
            ),
            ("none", {"type": "array", "items": "null"}, [], "[]"),
        ],
    )
    moment = datetime(2024, 2, 29, 23, 59, 59, 1002, UTC)
    key = uuid.UUID("123e4567-e89b-12d3-a456-426614174000")
    wide = logical("fixed", "decimal", name="Wide", size=16, precision=38, scale=9)
    lease = logical("fixed", "duration", name="Lease", size=12)
    emit_avro_fields(
        "avro_logical",
        [
            (
                "price",
                logical("bytes", "decimal", precision=9, scale=4),
                Decimal("-0.0010"),
                "-0.0010",
            ),
            (
                "wide",
                wide,
                Decimal("-12345678901234567890123456789.000000001"),
                "-12345678901234567890123456789.000000001",
            ),
            ("big", logical("bytes", "big-decimal"), b"\x04\x04\xd2\x06", "1.234"),
            ("id", logical("string", "uuid"), key, f'"{key}"'),
            (
                "raw_id",
                logical("fixed", "uuid", name="Id", size=16),
                key.bytes,
                f'"{key}"',
            ),
            ("day", logical("int", "date"), date(1, 1, 1), '"0001-01-01"'),
            (
                "ms",
                logical("int", "time-millis"),
                time(23, 59, 59, 7000),
                '"23:59:59.007"',
            ),
            (
                "us",
                logical("long", "time-micros"),
                time(0, 0, 0, 1),
                '"00:00:00.000001"',
            ),
            (
                "at_ms",
                logical("long", "timestamp-millis"),
                -1,
                '"1969-12-31T23:59:59.999Z"',
            ),
            (
                "at_us",
                logical("long", "timestamp-micros"),
                moment,
                '"2024-02-29T23:59:59.001002Z"',
            ),
            (
                "at_ns",
                logical("long", "timestamp-nanos"),
                -(2**63),
                '"1677-09-21T00:12:43.145224192Z"',
            ),
            (
                "local_ms",
                logical("long", "local-timestamp-millis"),
                0,
                '"1970-01-01T00:00:00.000"',
            ),
            (
                "local_us",
                logical("long", "local-timestamp-micros"),
                1,
                '"1970-01-01T00:00:00.000001"',
            ),
            (
                "local_ns",
                logical("long", "local-timestamp-nanos"),
                1,
                '"1970-01-01T00:00:00.000000001"',
            ),
            (
                "lease",
                lease,
                b"\1\0\0\0\2\0\0\0\xff\xff\xff\xff",
                '{"months":1,"days":2,"milliseconds":4294967295}',
            ),
            ("odd", logical("long", "no-such-type"), 5, "5"),
        ],
    )
    variable = as_record(
        "io.debezium.data.VariableScaleDecimal", [("scale", "int"), ("value", "bytes")]
    )
    emit_avro_fields(
        "avro_debezium",
        [
            (
                "at",
                {"type": "long", "connect.name": "io.debezium.time.MicroTimestamp"},
                1,
                '"1970-01-01T00:00:00.000001"',
            ),
            (
                "doc",
                {"type": "string", "connect.name": "io.debezium.data.Json"},
                '{"a": 1.0}',
                '{"a":1.0}',
            ),
            ("amount", ["null", variable], {"scale": -2, "value": b"\x85"}, "-12300"),
        ],
    )

    chain = as_record("Link", [("n", "int"), ("next", ["null", "Link"])])
    emit_avro(
        "avro_recursive",
        chain,
        {"n": 1, "next": {"n": 2, "next": None}},
        '{"n":1,"next":{"n":2,"next":null}}',
    )
    emit_avro("avro_bare_bytes", {"type": "bytes"}, b"\x00\x01", '"AAE="')
    emit_avro(
        "avro_bare_decimal",
        logical("bytes", "decimal", precision=10, scale=0),
        b"\x02\x05",
        "517",
    )
    emit_avro("avro_header", {"type": "string"}, "k", '"k"', in_header=True)
    events = [
        as_record("Opened", [("by", "string")]),
        as_record("Closed", [("code", "int")]),
    ]
    emit_avro("avro_events", events, {"code": 3}, '{"code":3}')

    client.register_schema(
        "country",
        sr.Schema('{"type":"enum","name":"geo.Country","symbols":["PT"]}', "AVRO"),
    )
    country = sr.SchemaReference("geo.Country", "country", 1)
    client.register_schema(
        "place",
        sr.Schema(
            json.dumps(as_record("geo.Place", [("country", "Country")])),
            "AVRO",
            [country],
        ),
    )
    trip = as_record("Trip", [("to", "geo.Place"), ("via", "geo.Country")])
    references = [sr.SchemaReference("geo.Place", "place", 1), country]
    emit_avro(
        "avro_references",
        trip,
        {"to": {"country": "PT"}, "via": "PT"},
        '{"to":{"country":"PT"},"via":"PT"}',
        references,
    )

    rng = random.Random(1)
    for n in range(40):
        amount = Decimal(
            rng.choice([-1, 1]) * (2 ** rng.randrange(7, 120, 8) + rng.randrange(-1, 2))
        ).scaleb(-9)
        at = datetime(1, 1, 1, tzinfo=UTC) + timedelta(
            days=rng.randrange(3652059), microseconds=rng.randrange(86400 * 10**6)
        )
        emit_avro_fields(
            f"avro_random/{n}",
            [
                (
                    "amount",
                    logical("bytes", "decimal", precision=38, scale=9),
                    amount,
                    f"{amount:f}",
                ),
                (
                    "at",
                    logical("long", "timestamp-micros"),
                    at,
                    f'"{at.isoformat(timespec="microseconds")[:-6]}Z"',
                ),
            ],
        )


def load_shop(folder: str) -> Any:
    """Compiles the .proto files with protoc, against the imports that the packages ship."""
    descriptors: Any = importlib.import_module("google.protobuf.descriptor_pb2")
    decimal: Any = importlib.import_module(
        "confluent_kafka.schema_registry.confluent.type.decimal_pb2"
    )
    imports = descriptors.FileDescriptorSet()
    decimal.DESCRIPTOR.CopyToProto(imports.file.add())
    Path(folder, "imports").write_bytes(imports.SerializeToString())
    package = Path(folder, "confluent", "type")
    package.mkdir(parents=True)
    (package / "decimal_pb2.py").write_text("")
    paths = [
        f"-I{Path(__file__).parent}",
        f"-I{Path(sr.__file__).parents[2]}",
        f"--descriptor_set_in={folder}/imports",
    ]
    subprocess.run(
        [
            sys.executable,
            "-m",
            "grpc_tools.protoc",
            *paths,
            f"--python_out={folder}",
            "shop.proto",
            "address.proto",
        ],
        check=True,
    )
    sys.path.insert(0, folder)
    return importlib.import_module("shop_pb2")


def emit_protobuf(name: str, message: Any, want: str, in_header: bool = False) -> None:
    emit(
        name,
        "protobuf",
        lambda c, conf: protobuf.ProtobufSerializer(type(message), c, conf),
        message,
        want,
        in_header,
    )


def protobuf_records(shop: Any) -> None:
    order = shop.Order(
        id=-9007199254740993,
        big=2**64 - 1,
        delta=-(2**31),
        crc=2**32 - 1,
        signed=-1,
        ratio=0.1,
        score=float("nan"),
        ok=True,
        blob=b"\xff",
        state=1,
        note="",
        counts=[-1, 2**63 - 1],
        lines=[{"sku": "é"}, {}],
        labels={-1: "x"},
        address={},
        voucher=0,
    )
    emit_protobuf(
        "protobuf_order",
        order,
        '{"id":-9007199254740993,"big":18446744073709551615,"delta":-2147483648,"crc":4294967295,"signed":-1,'
        '"ratio":0.1,"score":"NaN","ok":true,"blob":"/w==","state":"PAID","note":"","counts":[-1,9223372036854775807],'
        '"lines":[{"sku":"é"},{"sku":""}],"labels":{"-1":"x"},"address":{"city":""},"card":null,"voucher":0}',
    )
    emit_protobuf(
        "protobuf_order/unset",
        shop.Order(state=7),
        '{"id":0,"big":0,"delta":0,"crc":0,"signed":0,"ratio":0,"score":0,"ok":false,"blob":"","state":"7",'
        '"note":null,"counts":[],"lines":[],"labels":{},"address":null,"card":null,"voucher":null}',
    )
    emit_protobuf("protobuf_nested", shop.Order.Line(sku="a"), '{"sku":"a"}')
    emit_protobuf(
        "protobuf_nested/empty_with_header",
        shop.Order.Line(),
        '{"sku":""}',
        in_header=True,
    )
    emit_protobuf("protobuf_created", shop.Event.Created(id="d"), '{"id":"d"}')
    emit_protobuf("protobuf_deleted", shop.Event.Deleted(reason="d"), '{"reason":"d"}')
    tree = shop.Tree(name="a", children=[{"name": "b"}])
    emit_protobuf(
        "protobuf_recursive",
        tree,
        '{"name":"a","children":[{"name":"b","children":[]}]}',
    )

    known = shop.Known(
        at={"seconds": -1, "nanos": 1},
        took={"nanos": -5000},
        count={},
        anything={"null_value": 0},
        day={"year": 2024, "month": 2, "day": 29},
        clock={"hours": 23, "nanos": 10},
        price={"value": "+1.50e-3"},
        total={"value": b"\xfb\x2e", "scale": 2},
        packed={"type_url": "t/x", "value": b"\x08\x01"},
    )
    known.extra.update({"k": [1.5, None, "s", True, {}]})
    emit_protobuf(
        "protobuf_known",
        known,
        '{"at":"1969-12-31T23:59:59.000000001Z","took":-0.000005000,"count":0,"extra":{"k":[1.5,null,"s",true,{}]},'
        '"anything":null,"day":"2024-02-29","clock":"23:00:00.000000010","price":0.00150,"total":-12.34,'
        '"packed":{"type_url":"t/x","value":"CAE="}}',
    )
    emit_protobuf(
        "protobuf_known/unset",
        shop.Known(),
        '{"at":null,"took":null,"count":null,"extra":null,"day":null,"clock":null,"price":null,"total":null,"packed":null}',
    )


def json_schema_records() -> None:
    customer = {
        "type": "object",
        "properties": {"name": {"type": "string"}, "age": {"type": "integer"}},
    }
    client.register_schema("customer", sr.Schema(json.dumps(customer), "JSON"))
    order = {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "Order",
        "type": "object",
        "properties": {
            "id": {"type": "integer"},
            "at": {"type": "string", "format": "date-time"},
            "customer": {"$ref": "customer.json"},
            "scores": {"type": "array", "items": {"type": ["number", "null"]}},
        },
        "required": ["id", "at"],
    }
    schema = sr.Schema(
        json.dumps(order), "JSON", [sr.SchemaReference("customer.json", "customer", 1)]
    )
    value = {
        "id": 9007199254740993,
        "at": "2024-02-29T23:59:59+01:00",
        "customer": {"name": "A"},
        "scores": [0.1, None],
    }
    want = json.dumps(value, separators=(",", ":"))
    for name, in_header in (("json_schema", False), ("json_schema/header", True)):
        emit(
            name,
            "json_schema",
            lambda c, conf: json_schema.JSONSerializer(schema, c, conf=conf),
            value,
            want,
            in_header,
        )


avro_records()
with tempfile.TemporaryDirectory() as generated:
    protobuf_records(load_shop(generated))
json_schema_records()
json.dump(records, sys.stdout)
