"""Reads an .xlsx workbook on the driver, which is why only the small tables may be one."""

import re
import warnings
import zipfile
from collections.abc import Sequence
from datetime import datetime, time
from itertools import islice
from pathlib import Path
from typing import Any

from ewmodels.errors import UserError
from ewmodels.ingest.reading.fields import Field
from ewmodels.ingest.reading.layout import TITLE_ROWS, find_header

MOST_BYTES = 20_000_000
DIGITS_KEPT = 15


def sheet_rows(path: Path, fields: Sequence[Field]) -> list[list[str]]:
    """Return the header and rows, as text, of the sheet that names the most fields."""
    import openpyxl

    if path.stat().st_size > MOST_BYTES:
        raise UserError(f"{path} is over {MOST_BYTES // 10**6} MB, the limit for a workbook. Save it as CSV.")
    try:
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(path, read_only=True, data_only=True)
    except zipfile.BadZipFile, KeyError:
        raise UserError(f"{path} is not a whole .xlsx workbook. Save it again, without a password.") from None

    def rows(sheet: Any, most: int | None = None) -> list[list[str]]:
        sheet.reset_dimensions()  # Some writers record the wrong extent.
        return [[_text(cell) for cell in row] for row in islice(sheet.iter_rows(), most)]

    matches = [find_header(rows(sheet, TITLE_ROWS), fields)[0] for sheet in book.worksheets]
    if max(matches) and matches.count(max(matches)) > 1:
        raise UserError(f"{path} has several sheets with this table's columns. Save each as a file of its own.")
    found = rows(book.worksheets[matches.index(max(matches))])
    book.close()
    return found[find_header(found, fields)[1] :] or [[]]


def _text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, datetime):
        return str(value.date() if value.time() == time() else value)
    if type(value) in (int, float):
        if "%" in cell.number_format:
            return f"{value * 100:.12g}"
        if abs(value) >= 10**DIGITS_KEPT:
            return f"{value:E}"
        if value == int(value):
            # A format such as 000000 is where a numeric id keeps its leading zeros.
            return str(int(value)).zfill(len(cell.number_format) if re.fullmatch("0+", cell.number_format) else 0)
    return "" if value is None else str(value)
