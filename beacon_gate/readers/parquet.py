"""The rows of a Parquet file, as JSON would give them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from beacon_gate.errors import BeaconGateError
from beacon_gate.protocol.strict_json import MOST_PARTS, JsonObject
from beacon_gate.readers.table import too_long

_BATCH = 256


def parquet_columns(path: Path) -> list[str]:
    with _opened(path) as file:
        return list(file.schema_arrow.names)


def parquet_rows(path: Path, columns: Sequence[str], *, most_rows: int, most_bytes: int) -> list[JsonObject]:
    """No other column is unpacked, so the file itself may be of any size."""
    rows: list[JsonObject] = []
    with _opened(path) as file:
        if file.metadata.num_rows > most_rows:
            raise too_long(path, most_rows)
        chunks = list(_chunks(file.metadata, columns))
        if sum(each.num_values for each in chunks) > MOST_PARTS:
            raise too_long(path, MOST_PARTS, "value")
        too_large = BeaconGateError(f"{path} unpacks to more than the limit of {most_bytes:,} bytes.")
        if (stored := sum(each.total_uncompressed_size for each in chunks)) > most_bytes:
            raise too_large
        # A value that is stored once may be that of every row.
        size, rows_at_once = 0, min(most_bytes // max(stored, 1), _BATCH)
        for batch in file.iter_batches(rows_at_once, columns=columns):
            if (size := size + batch.nbytes) > most_bytes:
                raise too_large
            values = [_widened(column).to_pylist() for column in batch.columns]
            rows += (dict(zip(batch.schema.names, row, strict=True)) for row in zip(*values, strict=True))
    return rows


def _chunks(metadata: Any, columns: Sequence[str]) -> Iterator[Any]:
    """What the file says of each stored piece of those columns."""
    within = tuple(f"{name}." for name in columns)
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        for chunk in map(group.column, range(group.num_columns)):
            if f"{chunk.path_in_schema}.".startswith(within):
                yield chunk


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        from pyarrow import ArrowException, parquet
    except ImportError:
        raise BeaconGateError(
            f"To read {path}, Beacon Gate needs its parquet extra. "
            "In its checkout, run: pip install -e '.[parquet]'"
        ) from None
    with path.open("rb") as source:
        try:
            yield parquet.ParquetFile(source)
        except (ArrowException, OSError, OverflowError, ValueError):
            raise BeaconGateError(f"{path} is not a readable Parquet file. Save or fetch it again.") from None


def _widened(column: Any) -> Any:
    """By way of its digits, since a 32-bit 0.1 would otherwise become 0.10000000149011612."""
    import pyarrow as pa

    if column.type == pa.float32():
        return column.cast(pa.string()).cast(pa.float64())
    if getattr(column.type, "value_type", None) == pa.float32():
        return column.cast(pa.list_(pa.string())).cast(pa.list_(pa.float64()))
    return column
