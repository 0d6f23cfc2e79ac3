"""Checks, with pyarrow, DuckDB and fastavro, the files that real_test.go wrote into a folder."""

import sys
from datetime import UTC, date, datetime, time
from decimal import Decimal
from pathlib import Path
from typing import Any
from uuid import UUID

import duckdb
import fastavro
import pyarrow.parquet as pq  # type: ignore[import-untyped]

Row = dict[str, Any]

STAMP = datetime(2024, 2, 29, 23, 59, 59, 123000, UTC)
NATIVE: Row = {
    "id": 9007199254740993,
    "ok": True,
    "tiny": -128,
    "small": 32767,
    "count": 1000,
    "f32": 0.5,
    "f64": 0.1,
    "d9": Decimal("-0.05"),
    "d18": Decimal("12345678901234.5678"),
    "d38": Decimal(f"-{'9' * 29}.{'9' * 9}"),
    "d76": 10**75,
    "text": "a\0\n é",
    "raw": b"\xff\0",
    "uuid": UUID("123e4567-e89b-12d3-a456-426614174000"),
    "day": date(1969, 12, 31),
    "t3": time(23, 59, 59, 123000),
    "t6": time(0, 0, 0, 1),
    "ts3": STAMP,
    "ts6": datetime(1, 1, 1, tzinfo=UTC),
    "ts9": 1709251199123456789,
    "local": datetime.fromisoformat("1969-12-31T23:59:59.999999"),
    "any": '{"x":[1,"y"]}',
    "grid": [[1, None], [], None, [2]],
    "tags": {"a": ["x", "y"], "b": [], "c": None},
    "lines": [{"z": "first", "a": {"b": 1}}, None, {"z": None, "a": {"b": None}}, {"z": None, "a": None}],
    "_topic": "orders",
    "_partition": 3,
    "_offset": 10,
    "_timestamp": STAMP,
    "_key": b"k",
}
PORTABLE: Row = NATIVE | {
    "d76": "1e75",
    "uuid": "123e4567-e89b-12d3-a456-426614174000",
    "t3": "23:59:59.123",
    "t6": "00:00:00.000001",
    "ts9": STAMP.replace(microsecond=123456),
}
INFERRED: list[Row] = [
    {"id": 9007199254740993, "price": 10, "user-id": "a", "_extra": '{"tags":[]}'},
    {"id": 2, "price": Decimal("0.10"), "tags": ["x"], "at": {"lat": -33.86785123456789}},
    {"id": 3, "_extra": '{"ID":4,"price":"free"}'},
    {"id": 5, "price": 1},
]


def expect(what: str, got: object, want: object) -> None:
    if got != want:
        sys.exit(f"{what}: got {got!r}, want {want!r}")


def by_fastavro(folder: Path) -> list[Row]:
    rows: list[Any] = []
    for path in sorted(folder.iterdir()):
        with path.open("rb") as file:
            rows += fastavro.reader(file)
    return [{name.replace("_x2D", "-"): value for name, value in row.items()} for row in rows]


def by_pyarrow(folder: Path) -> list[Row]:
    return [row for path in sorted(folder.iterdir()) for row in pq.read_table(path).to_pylist(maps_as_pydicts="strict")]


def by_duckdb(folder: Path, where: str = "true") -> list[Row]:
    database = duckdb.connect(config={"autoinstall_known_extensions": False})
    result = database.execute(f"select * from read_parquet(?, union_by_name = true) where {where}", [f"{folder}/*.parquet"])
    names = [column[0] for column in result.description]
    return [dict(zip(names, values, strict=True)) for values in result.fetchall()]


def check_every_type(what: str, rows: list[Row], want: Row) -> None:
    expect(f"{what} columns", list(rows[0]), list(want))
    for name, value in want.items():
        expect(f"{what} {name}", rows[0][name], value)
    empty = {"id": -(2**63), "ok": False, "f64": float("-inf"), "d38": 0, "text": "", "raw": b"", "grid": [], "tags": {}, "lines": []}
    own = [{name: value for name, value in row.items() if value is not None and name[0] != "_"} for row in rows[1:]]
    expect(f"{what} empty and null", own, [empty, {"id": 4}])
    expect(f"{what} keys", [row["_key"] for row in rows], [b"k", b"", None])


def check_extremes(root: Path) -> None:
    """Python's own dates are too narrow, so DuckDB gives the values as text."""
    query = 'select day::text, clock::text, make_timestamp(epoch_us("at"))::text, isinf("at"), millis::text from read_parquet(?)'
    database = duckdb.connect(config={"autoinstall_known_extensions": False})
    for types, midnight, more in (("native", "24:00:00", []), ("portable", "24:00:00.000000", [(None, "-838:59:59.000000", None, None, None)])):
        want = [
            ("infinity", midnight, None, True, "294247-01-10 00:00:00"),
            ("-infinity", None, None, True, "290309-12-22 (BC) 00:00:00"),
            ("5874897-12-31", None, "294246-12-31 23:59:59.999999", False, "10000-02-29 00:00:00.001"),
            ("0044-03-15 (BC)", None, "4713-01-01 (BC) 00:00:00", False, None),
        ]
        expect(f"{types} extremes", database.execute(query, [f"{root}/parquet/extremes_{types}/*.parquet"]).fetchall(), want + more)


def main(root: Path) -> None:
    for compression in ("none", "deflate", "snappy", "zstd"):
        check_every_type(compression, by_fastavro(root / "avro" / compression), NATIVE)
    for read, folder in ((by_fastavro, root / "avro"), (by_pyarrow, root / "parquet"), (by_duckdb, root / "parquet")):
        check_every_type(read.__name__, read(folder / "portable"), PORTABLE)
        rows = [{name: value for name, value in row.items() if value is not None} for row in read(folder / "inferred")]
        expect(f"{read.__name__} inferred", rows, INFERRED)

    check_extremes(root)
    large = root / "parquet" / "large"
    expect("row groups", pq.read_metadata(next(large.iterdir())).num_row_groups, 2)
    expect("all rows", [int(row["text"]) for row in by_pyarrow(large)], list(range(20_000)))
    expect("filtered", [int(row["text"]) for row in by_duckdb(large, "id in (3, 19999)")], [3, 19999])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
