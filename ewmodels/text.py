"""Turns values and rows into plain text that is safe in a terminal, a log or a spreadsheet."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from typing import Any, TextIO

import pyarrow as pa


def spreadsheet_safe(value: Any) -> Any:
    """Put an apostrophe before text that starts like a formula, so that a spreadsheet does not run it."""
    return f"'{value}" if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")) else value


def printable(value: Any) -> str:
    """Format a value as one line, free of a terminal's control characters."""
    if isinstance(value, float):
        return f"{value:.3f}".rstrip("0").rstrip(".") if abs(value) >= 0.01 else f"{value:.2g}"
    if isinstance(value, bytes):
        return f"<{len(value):,} bytes>"
    return "" if value is None else re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", str(value))


def percent(chance: float) -> str:
    """Format a chance in whole percent, and never as a certainty."""
    return "over 99%" if chance >= 0.995 else "under 1%" if chance < 0.005 else f"{chance:.0%}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def is_numeric(values: Iterable[Any]) -> bool:
    return any(type(value) in (int, float, Decimal) for value in values)


def table(names: Sequence[str], rows: Sequence[Sequence[Any]]) -> str:
    lines = [[printable(value) for value in row] for row in (names, *rows)]
    widths = [max(len(line[n]) for line in lines) for n in range(len(names))]
    numeric = [is_numeric(row[n] for row in rows) for n in range(len(names))]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(
        "  ".join(
            c.rjust(w) if right else c.ljust(w) for c, w, right in zip(line, widths, numeric, strict=True)
        ).rstrip()
        for line in lines
    )


def write_csv(result: pa.RecordBatchReader, out: TextIO) -> None:
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(map(spreadsheet_safe, result.schema.names))
    writer.writerows(map(spreadsheet_safe, row) for row in row_tuples(result))


def row_tuples(result: pa.RecordBatchReader) -> Iterator[tuple[Any, ...]]:
    for batch in result:
        yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)
