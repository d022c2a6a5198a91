"""Writes a college in the layout that the `tables` source reads."""

from collections.abc import Collection
from datetime import date
from pathlib import Path
from typing import Literal

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from ewmodels.simulator.calendar import INSTANT
from ewmodels.simulator.college import College

REGISTRAR = ("terms", "grades", "students")


def write_tables(
    college: College,
    folder: Path,
    *,
    before: date | None = None,
    format: Literal["parquet", "csv"] = "parquet",
    only: Collection[str] | None = None,
) -> None:
    """Write what was known at 00:00 on `before`: a file a table, and in `events/` a file a local day.

    Writing again with a later date delivers the further days and leaves the earlier days' files untouched.
    """
    folder.mkdir(parents=True, exist_ok=True)
    for name, table in college.tables(before).items():
        if only is None or name in only:
            _write(table.drop_columns("group") if name == "assignments" else table, folder / f"{name}.{format}")
    if college.size.lms and (only is None or "events" in only):
        (folder / "events").mkdir(exist_ok=True)
        for day, events in college.events(before):
            if not (path := folder / "events" / f"{day}.{format}").exists():
                _write(events, path)


def _write(table: pa.Table, path: Path) -> None:
    if path.suffix == ".parquet":
        # Without Arrow's own schema, dictionary columns read back as the plain text that they are.
        pyarrow.parquet.write_table(table, path, store_schema=False)
    else:
        seconds = [
            field.with_type(pa.timestamp("s", "UTC")) if field.type == INSTANT else field for field in table.schema
        ]
        pyarrow.csv.write_csv(table.cast(pa.schema(seconds)), path)
