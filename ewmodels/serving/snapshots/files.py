"""Writes rows with their codebook as Parquet, CSV or .xlsx."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pyarrow as pa
from pyarrow import parquet

from ewmodels.errors import UserError
from ewmodels.serving.sheets import csv_file, workbook, write_privately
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
            "csv": {file: partial(csv_file, self.rows), book: partial(csv_file, self.codebook())},
            "parquet": {file: partial(parquet.write_table, self.rows), book: partial(csv_file, self.codebook())},
            "xlsx": {file: partial(workbook, {"data": self.rows, "codebook": self.codebook()})},
        }[form]  # type: ignore[assignment]
        if form == "xlsx" and len(self.rows) > SHEET_ROWS:
            raise UserError(f"A sheet holds {SHEET_ROWS:,} rows and this has {len(self.rows):,}. Use CSV or Parquet.")
        # Exports of one snapshot in two formats share a codebook's name.
        if file.exists() and not overwrite:
            raise UserError(f"{file} exists. Name another file with --out, or give --overwrite.")
        try:
            write_privately(file.parent, {target.name: write for target, write in writers.items()})
        except OSError as error:
            raise UserError(f"Cannot write {file}: {error.strerror}. Name another file with --out.") from None
        return list(writers)
