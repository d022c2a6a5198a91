"""Reads the input tables themselves: files or folders named for them, or tables of a database or catalog."""

import re
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path, PurePath

from pyspark.sql import DataFrame

from ewmodels.academic.tables import EVENTS, INPUT_TABLES, LISTED_TERM, STUDENTS
from ewmodels.errors import UserError
from ewmodels.ingest.reading.database import Database
from ewmodels.ingest.reading.fields import Field, declared_fields
from ewmodels.ingest.reading.files import FileReader
from ewmodels.ingest.reading.parsing import OTHERS
from ewmodels.ingest.reading.source_file import SourceFile
from ewmodels.ingest.sources.daily import by_day, of_days
from ewmodels.ingest.sources.source import Delivery, Loaded, Source
from ewmodels.runtime.frames import cache
from ewmodels.settings.sources import TablesSettings
from ewmodels.settings.spelling import plain_name
from ewmodels.warehouse.declaration import Table


class Tables(Source[TablesSettings]):
    def files(self, known: Mapping[str, Loaded]) -> list[SourceFile]:
        self._refuse_unknown_names()
        if isinstance(self.settings.path, Path):
            found = self.files_by_table(self.table_of)
            where, fix = str(self.path), "Name each file or folder for its table, such as terms.csv"
        else:
            found = [piece for _, pieces in self._stored.values() for piece in pieces]
            where, fix = f"`{self.settings.key}.path`", "Check the schema"
        if not found and not known:
            raise UserError(f"{where} holds no input table. {fix}, or set `{self.settings.key}.tables`.")
        return found

    def table_of(self, relative: PurePath) -> str | None:
        """Return the input table that a file is named for, or None.

        `Grades.csv`, `grades_2025-10-01.csv` and anything in `grades/` are all grades.
        """
        own = {plain_name(Path(self.settings.tables.get(name, name)).stem): name for name in INPUT_TABLES}
        own.setdefault("enrolments", own.get("enrollments", ""))
        # A zip may be named for a table, or may hold files or folders that are.
        for part in relative.parts if relative.parts[0].lower().endswith(".zip") else relative.parts[:1]:
            stem = part.split(".")[0]
            if table := own.get(plain_name(stem)) or own.get(plain_name(re.sub(r"[ _-]+\d.*", "", stem))):
                return table
        return None

    def read(self, files: list[SourceFile]) -> list[Delivery]:
        deliveries = []
        for table in INPUT_TABLES.values():
            if not (own := [file for file in files if file.part == table.name]):
                continue
            if isinstance(self.settings.path, Path):
                rows = self._reader(table).read(own, self._fields(table), OTHERS if table is STUDENTS else None)
            else:
                rows = of_days(self._stored[table.name][0], own)
            rows = rows.withColumnRenamed("term_id", LISTED_TERM.name) if LISTED_TERM in table.columns else rows
            deliveries.append(Delivery(table, rows, own))
        return deliveries

    @cached_property
    def _stored(self) -> dict[str, tuple[DataFrame, list[SourceFile]]]:
        """The tables that the database has, each with its pieces."""
        tables = {}
        for table in INPUT_TABLES.values():
            database, own = (
                Database(self._reader(table), self.settings),
                self.settings.tables.get(table.name, table.name),
            )
            if (raw := database.table(own)) is None:
                if table.name in self.settings.tables:
                    raise UserError(f"There is no table `{own}`. Correct `{self.settings.key}.tables.{table.name}`.")
                continue
            name = f"{self.name}/{own}"
            rows = database.typed(raw, name, self._fields(table), OTHERS if table is STUDENTS else None)
            if table is EVENTS:
                tables[table.name] = by_day(cache(rows), name, table.name, self.zone)
            else:
                tables[table.name] = rows, [SourceFile(name, None, table.name)]
        return tables

    def _refuse_unknown_names(self) -> None:
        where = f"`{self.settings.key}` maps"
        for table in (*self.settings.tables, *self.settings.columns):
            if table not in INPUT_TABLES:
                raise UserError(f"{where} `{table}`, which is not one of the tables {', '.join(INPUT_TABLES)}.")
            known = [field.name for field in self._fields(INPUT_TABLES[table])]
            for column in self.settings.columns.get(table, {}).keys() - known:
                raise UserError(f"{where} `{column}`, which is not one of the columns of {table}: {', '.join(known)}.")

    def _fields(self, table: Table) -> list[Field]:
        fields = declared_fields(table, self.settings.columns.get(table.name, {}))
        if LISTED_TERM in table.columns:
            fields.append(Field("term_id", "id", self.settings.columns.get(table.name, {}).get("term_id", "term_id")))
        return [field for field in fields if field.name != OTHERS]

    def _reader(self, table: Table) -> FileReader:
        fix = f"Add it, or give your name for it in `{self.settings.key}.columns.{table.name}`."
        return FileReader(self.spark, self.settings, self.zone, self.scratch, fix, self.least_rows)
