"""Reads an .xlsx workbook on the driver, which is why only the small tables may be one."""

import re
import warnings
import zipfile
from collections.abc import Sequence
from datetime import datetime, time
from itertools import islice
from typing import Any

from ewmodels.errors import UserError
from ewmodels.ingest.reading.fields import TITLE_ROWS, Field, find_header
from ewmodels.ingest.reading.limits import MOST_COLUMNS, MOST_DOCUMENT_BYTES, MOST_WORKBOOK_BYTES, megabytes
from ewmodels.ingest.reading.source_file import SourceFile

DIGITS_KEPT = 15


def sheet_rows(file: SourceFile, fields: Sequence[Field]) -> list[list[str]]:
    """Return the header and rows, as text, of the sheet that names the most fields."""
    import openpyxl

    path = file.path
    try:
        with zipfile.ZipFile(file.local) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
        if file.size > MOST_WORKBOOK_BYTES or unpacked > MOST_DOCUMENT_BYTES:
            raise UserError(
                f"{path} is past the limit for a workbook, which is {megabytes(MOST_WORKBOOK_BYTES)}, or "
                f"{megabytes(MOST_DOCUMENT_BYTES)} unpacked. Save it as CSV."
            )
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(file.local, read_only=True, data_only=True)
    except zipfile.BadZipFile, KeyError:
        raise UserError(f"{path} is not a whole .xlsx workbook. Save it again, without a password.") from None

    def top(sheet: Any) -> list[list[str]]:
        sheet.reset_dimensions()  # Some writers record the wrong extent.
        return [list(map(_text, row)) for row in islice(sheet.iter_rows(max_col=MOST_COLUMNS + 1), TITLE_ROWS)]

    matches = [find_header(top(sheet), fields)[0] for sheet in book.worksheets]
    if max(matches) and matches.count(max(matches)) > 1:
        raise UserError(f"{path} has several sheets with this table's columns. Save each as a file of its own.")
    sheet = book.worksheets[matches.index(max(matches))]
    first = top(sheet) or [[]]
    header = find_header(first, fields)[1]
    # A cell that is only formatted counts towards a sheet's extent, so the header decides the width.
    width = max((n for n, name in enumerate(first[header], 1) if name), default=1)
    rows = (list(map(_text, row)) for row in sheet.iter_rows(min_row=header + 2, max_col=width))
    found = [first[header][:width], *filter(any, rows)]
    book.close()
    return found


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
