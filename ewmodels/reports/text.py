"""Query results as text: a table for people, CSV and JSON for programs."""

import csv
import json
import math
import re
import shutil
from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import islice
from typing import Any, TextIO

import pyarrow as pa

MOST_TABLE_ROWS = 1000


def spreadsheet_safe(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula; a leading apostrophe keeps it text."""
    return f"'{value}" if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")) else value


def printable(value: Any) -> str:
    """One line, free of a terminal's control characters."""
    if isinstance(value, float):
        return f"{value:.3f}".rstrip("0").rstrip(".") if abs(value) >= 0.01 else f"{value:.2g}"
    if isinstance(value, bytes):
        return f"<{len(value):,} bytes>"
    return "" if value is None else re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", str(value))


def table(names: Sequence[str], rows: Sequence[Sequence[Any]]) -> str:
    lines = [[printable(value) for value in row] for row in (names, *rows)]
    widths = [max(len(line[n]) for line in lines) for n in range(len(names))]
    numeric = [any(type(row[n]) in (int, float, Decimal) for row in rows) for n in range(len(names))]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(
        "  ".join(
            c.rjust(w) if right else c.ljust(w) for c, w, right in zip(line, widths, numeric, strict=True)
        ).rstrip()
        for line in lines
    )


def write_table(result: pa.RecordBatchReader, out: TextIO) -> None:
    """On a terminal, columns that do not fit are left out and counted."""
    names, rows = result.schema.names, list(islice(_rows(result), MOST_TABLE_ROWS + 1))
    shown, room = len(names), shutil.get_terminal_size().columns if out.isatty() else math.inf
    while True:
        text = table(names[:shown], [row[:shown] for row in rows[:MOST_TABLE_ROWS]])
        if shown == 1 or len(text.splitlines()[1]) <= room:
            break
        shown -= 1
    print(text, file=out)
    if shown < len(names):
        print(f"({len(names) - shown} more columns: select them by name, or use --format csv)", file=out)
    if len(rows) > MOST_TABLE_ROWS:
        print(f"(the first {MOST_TABLE_ROWS:,} rows: --format csv gives them all)", file=out)


def write_csv(result: pa.RecordBatchReader, out: TextIO) -> None:
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(map(spreadsheet_safe, result.schema.names))
    writer.writerows(map(spreadsheet_safe, row) for row in _rows(result))


def write_json(result: pa.RecordBatchReader, out: TextIO) -> None:
    out.write("[")
    for n, row in enumerate(_rows(result)):
        finite = (None if isinstance(value, float) and not math.isfinite(value) else value for value in row)
        record = dict(zip(result.schema.names, finite, strict=True))
        out.write(",\n" * bool(n) + json.dumps(record, default=_json_value, ensure_ascii=False))
    out.write("]\n")


def _rows(result: pa.RecordBatchReader) -> Iterator[tuple[Any, ...]]:
    for batch in result:
        yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)


def _json_value(value: Any) -> Any:
    if isinstance(value, Decimal):
        return int(value) if value == int(value) else float(value)
    return value.isoformat() if hasattr(value, "isoformat") else str(value)
