"""Writes rows as files for a spreadsheet, in which users' text stays text."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

import pyarrow as pa

from ewmodels.runtime.scratch import Scratch
from ewmodels.text import write_csv

WIDEST_COLUMN = 70


def write_privately(folder: Path, writers: Mapping[str, Callable[[Path], object]]) -> None:
    """Have each writer make the file of its name. Each appears whole, and only its owner may read it."""
    folder.mkdir(parents=True, exist_ok=True)
    with Scratch.new(folder) as scratch:
        for name, write in writers.items():
            write(draft := scratch / name)
            draft.chmod(0o600)
            draft.replace(folder / name)


def csv_file(rows: pa.Table, file: Path, encoding: str = "utf-8") -> None:
    with file.open("w", encoding=encoding, newline="") as out:
        write_csv(_batches(rows), out)


def workbook(sheets: Mapping[str, pa.Table], file: Path) -> None:
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell
    from openpyxl.utils import get_column_letter

    def cells(values: Sequence[object]) -> Iterator[object]:
        for value in values:
            if isinstance(value, str):
                value = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub(" ", value))
                # Left to itself, openpyxl stores "=..." as a formula and "#N/A" as an error.
                value.data_type = "s"
            yield value

    book = Workbook(write_only=True)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.freeze_panes = "A2"
        for n, column in enumerate(rows.slice(0, 200).to_pydict().items(), 1):
            widest = max(len(str(value)) for value in (column[0], *column[1]))
            sheet.column_dimensions[get_column_letter(n)].width = min(widest + 2, WIDEST_COLUMN)
        sheet.append(cells(rows.column_names))
        for batch in _batches(rows):
            for row in zip(*batch.to_pydict().values(), strict=True):
                sheet.append(cells(row))
    book.save(file)


def _batches(rows: pa.Table) -> pa.RecordBatchReader:
    """Return the rows in batches, with 32-bit floats widened through text.

    Otherwise a 32-bit 0.3 would be written as 0.30000001192092896.
    """
    columns = [c.cast(pa.string()).cast(pa.float64()) if c.type == pa.float32() else c for c in rows.columns]
    return pa.table(columns, names=rows.column_names).to_reader(8192)
