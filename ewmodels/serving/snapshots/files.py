"""Writes rows with their codebook as Parquet, CSV or .xlsx."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pyarrow as pa
from pyarrow import parquet

from ewmodels.errors import UserError
from ewmodels.runtime.scratch import Scratch
from ewmodels.text import write_csv
from ewmodels.warehouse.declaration import Column

SHEET_ROWS = 1_048_575


@dataclass(frozen=True)
class Export:
    rows: pa.Table
    columns: Sequence[Column]
    about: Mapping[str, str]

    def codebook(self) -> pa.Table:
        entries = [("about", name, "", text) for name, text in self.about.items()]
        for column in self.columns:
            values = f" One of: {', '.join(column.one_of)}." if column.one_of else ""
            entries.append(("column", column.name, column.type, column.description + values))
        return pa.table(list(zip(*entries, strict=True)), names=["kind", "name", "type", "description"])

    def write(self, file: Path, form: str, overwrite: bool) -> list[Path]:
        """Write the rows and their codebook, and return the files.

        Each appears whole, and only its owner may read it.
        """
        book = file.with_suffix(".codebook.csv")
        writers: dict[Path, Callable[[Path], None]] = {
            "csv": {file: partial(_csv, self.rows), book: partial(_csv, self.codebook())},
            "parquet": {file: partial(parquet.write_table, self.rows), book: partial(_csv, self.codebook())},
            "xlsx": {file: partial(_workbook, {"data": self.rows, "codebook": self.codebook()})},
        }[form]  # type: ignore[assignment]
        if form == "xlsx" and len(self.rows) > SHEET_ROWS:
            raise UserError(f"A sheet holds {SHEET_ROWS:,} rows and this has {len(self.rows):,}. Use CSV or Parquet.")
        # Exports of one snapshot in two formats share a codebook's name.
        if file.exists() and not overwrite:
            raise UserError(f"{file} exists. Name another file with --out, or give --overwrite.")
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            with Scratch.new(file.parent) as scratch:
                for target, write in writers.items():
                    write(draft := scratch / target.name)
                    draft.chmod(0o600)
                    draft.replace(target)
        except OSError as error:
            raise UserError(f"Cannot write {file}: {error.strerror}. Name another file with --out.") from None
        return list(writers)


def _csv(rows: pa.Table, file: Path) -> None:
    with file.open("w", encoding="utf-8", newline="") as out:
        write_csv(_batches(rows), out)


def _workbook(sheets: Mapping[str, pa.Table], file: Path) -> None:
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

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
