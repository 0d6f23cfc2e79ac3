"""Checks, with pyarrow, the files that real_test.go wrote into a folder."""

import sys
from datetime import date, time
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import pyarrow as pa  # type: ignore[import-untyped]
import pyarrow.parquet as pq  # type: ignore[import-untyped]

LINE = pa.struct([("z", pa.string()), ("a", pa.struct([("b", pa.int32())]))])

EVERY_TYPE: dict[str, tuple[object, list[object]]] = {
    "id": (pa.int64(), [9007199254740993, -(2**63), 4]),
    "ok": (pa.bool_(), [True, False, None]),
    "tiny": (pa.int8(), [-128, None, None]),
    "small": (pa.int16(), [32767, None, None]),
    "count": (pa.int32(), [1000, None, None]),
    "f32": (pa.float32(), [0.5, None, None]),
    "f64": (pa.float64(), [0.1, float("-inf"), None]),
    "d9": (pa.decimal128(9, 2), [Decimal("-0.05"), None, None]),
    "d18": (pa.decimal128(18, 4), [Decimal("12345678901234.5678"), None, None]),
    "d38": (pa.decimal128(38, 9), [Decimal(f"-{'9' * 29}.{'9' * 9}"), 0, None]),
    "d76": (pa.decimal256(76, 0), [10**75, None, None]),
    "text": (pa.string(), ["a\0\n é", "", None]),
    "raw": (pa.binary(), [b"\xff\0", b"", None]),
    "uuid": (pa.uuid(), [UUID("123e4567-e89b-12d3-a456-426614174000"), None, None]),
    "day": (pa.date32(), [date(1969, 12, 31), None, None]),
    "t3": (pa.time32("ms"), [time(23, 59, 59, 123000), None, None]),
    "t6": (pa.time64("us"), [time(0, 0, 0, 1), None, None]),
    "ts3": (pa.timestamp("ms", "UTC"), [1709251199123, None, None]),
    "ts6": (pa.timestamp("us", "UTC"), [-62135596800000000, None, None]),
    "ts9": (pa.timestamp("ns", "UTC"), [1709251199123456789, None, None]),
    "local": (pa.timestamp("us"), [-1, None, None]),
    "any": (pa.json_(), ['{"x":[1,"y"]}', None, None]),
    "grid": (pa.list_(pa.list_(pa.int32())), [[[1, None], [], None, [2]], [], None]),
    "tags": (
        pa.map_(pa.string(), pa.list_(pa.string())),
        [[("a", ["x", "y"]), ("b", []), ("c", None)], [], None],
    ),
    "lines": (
        pa.list_(LINE),
        [
            [
                {"z": "first", "a": {"b": 1}},
                None,
                {"z": None, "a": {"b": None}},
                {"z": None, "a": None},
            ],
            [],
            None,
        ],
    ),
    "_topic": (pa.string(), ["orders"] * 3),
    "_partition": (pa.int32(), [3, 3, 3]),
    "_offset": (pa.int64(), [10, 12, 13]),
    "_timestamp": (pa.timestamp("ms", "UTC"), [1709251199123] * 3),
    "_key": (pa.binary(), [b"k", b"", None]),
}


def expect(what: str, got: object, want: object) -> None:
    if got != want:
        sys.exit(f"{what}: got {got!r}, want {want!r}")


def check_every_type(path: Path) -> None:
    table = pq.read_table(path, arrow_extensions_enabled=True)
    table.validate(full=True)
    expect("columns", table.column_names, list(EVERY_TYPE))
    for name, (kind, values) in EVERY_TYPE.items():
        column = table[name]
        expect(f"{path.name} type of {name}", column.type, kind)
        if pa.types.is_timestamp(column.type):
            column = column.cast(pa.int64())
        expect(f"{path.name} {name}", column.to_pylist(), values)
    # Readers skip files by their statistics, so wrong ones would hide rows.
    zero = pa.scalar(0, pa.decimal128(38, 9))
    negative = pq.read_table(path, columns=["id"], filters=[("d38", "<", zero)])
    expect("filtered rows", negative.num_rows, 1)


def check_extremes(path: Path) -> None:
    expect("long text", len(pq.read_table(path)["text"][0].as_py()), 10 << 20)
    present = pq.read_table(path, columns=["f"], filters=[("text", ">", "a")])
    expect("without bounds", present.num_rows, 1)
    expect("small footer", pq.read_metadata(path).serialized_size < 1 << 16, True)
    expect("among NaN", pq.read_table(path, filters=[("f", "=", 1.0)]).num_rows, 1)


def main(folder: Path) -> None:
    for compression in ("none", "snappy", "gzip", "zstd"):
        check_every_type(folder / f"{compression}.parquet")
    check_extremes(folder / "extremes.parquet")
    scalar = pq.read_table(folder / "scalar.parquet")
    expect("scalar", scalar.to_pylist(), [{"value": "text"}])
    row = {
        "unbounded": Decimal("1.05"),
        "varying": "0.0010",
        "empty": "{}",
        "a.b c": [1, 2],
        "map": [("k", 3)],
        "new": "null",
    }
    expect("schema", pq.read_table(folder / "schema.parquet").to_pylist(), [row])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
