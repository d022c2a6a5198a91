"""Prints a query's result: a table for people, and JSON for programs."""

import json
import math
from collections.abc import Sequence
from decimal import Decimal
from itertools import islice
from typing import Any, TextIO

import pyarrow as pa

from ewmodels.text import is_numeric, printable, row_tuples, table

MOST_TABLE_ROWS = 1000
NARROWEST_WRAPPED = 24
"""On a terminal, longer text may wrap to this width before columns are left out."""


def write_table(result: pa.RecordBatchReader, out: TextIO) -> None:
    """Print a table that fits the terminal, or plain aligned lines when there is no terminal."""
    names, rows = result.schema.names, list(islice(row_tuples(result), MOST_TABLE_ROWS + 1))
    if out.isatty():
        _write_on_terminal(names, rows[:MOST_TABLE_ROWS], out)
    else:
        print(table(names, rows[:MOST_TABLE_ROWS]), file=out)
    if len(rows) > MOST_TABLE_ROWS:
        print(f"(the first {MOST_TABLE_ROWS:,} rows: --format csv gives them all)", file=out)


def _write_on_terminal(names: Sequence[str], rows: Sequence[Sequence[Any]], out: TextIO) -> None:
    from rich import box
    from rich.cells import cell_len
    from rich.console import Console
    from rich.table import Table

    # The cells are users' text, in which rich must see no markup or emoji codes.
    console = Console(file=out, markup=False, emoji=False, highlight=False)
    shown, room = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False), console.width + 3
    for n, name in enumerate(map(printable, names)):
        cells = [printable(row[n]) for row in rows]
        widest = max(map(cell_len, [name, *cells]))
        wraps = widest > max(NARROWEST_WRAPPED, cell_len(name)) and any(" " in cell for cell in cells)
        room -= 3 + (NARROWEST_WRAPPED if wraps else widest)
        if room < 0 and n:
            break
        justify: Any = "right" if is_numeric(row[n] for row in rows) else "left"
        shown.add_column(name, justify=justify, no_wrap=not wraps and room >= 0, overflow="fold")
    for row in rows:
        shown.add_row(*map(printable, row[: len(shown.columns)]))
    console.print(shown)
    if left_out := len(names) - len(shown.columns):
        print(f"({left_out} more columns: select them by name, or use --format csv)", file=out)


def write_json(result: pa.RecordBatchReader, out: TextIO) -> None:
    out.write("[")
    for n, row in enumerate(row_tuples(result)):
        finite = (None if isinstance(value, float) and not math.isfinite(value) else value for value in row)
        record = dict(zip(result.schema.names, finite, strict=True))
        out.write(",\n" * bool(n) + json.dumps(record, default=_json_value, ensure_ascii=False))
    out.write("]\n")


def _json_value(value: Any) -> Any:
    if isinstance(value, Decimal):
        return int(value) if value == int(value) else float(value)
    return value.isoformat() if hasattr(value, "isoformat") else str(value)
