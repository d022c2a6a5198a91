"""Finds Moodle's tables, as files named for them or in its database."""

import re
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path, PurePath

from pyspark.sql import DataFrame

from ewmodels.academic.tables import EVENTS
from ewmodels.errors import UserError
from ewmodels.ingest.reading.database import Database
from ewmodels.ingest.reading.fields import Field, listed_fields
from ewmodels.ingest.reading.files import FileReader, completed
from ewmodels.ingest.reading.source_file import SourceFile
from ewmodels.ingest.sources.lms import Export, Gradebook, Lms
from ewmodels.ingest.sources.moodle.activity import messages, page_views
from ewmodels.ingest.sources.moodle.coursework import assignments, grades, items, submissions
from ewmodels.ingest.sources.moodle.roster import ROSTER_ACTIONS, courses, enrollments, roles, staff
from ewmodels.ingest.sources.moodle.tables import ATTEMPTS, COLUMNS, LOG, REQUIRED, WITHOUT
from ewmodels.ingest.sources.source import Delivery, Loaded
from ewmodels.runtime.frames import materialize
from ewmodels.settings.sources import MoodleSettings

LOG_OVERLAP = 10_000
"""How many ids each read of the log goes back, because ids are handed out before their rows commit."""
LOG_ROWS_A_TASK = 1_000_000
MOST_CONNECTIONS = 8


class Moodle(Lms[MoodleSettings]):
    roster_log = LOG
    without = WITHOUT

    def files(self, known: Mapping[str, Loaded]) -> list[SourceFile]:
        if isinstance(self.settings.path, Path):
            found = self.files_by_table(lambda path: "events" if (table := self._table_of(path)) == LOG else table)
            present, where = {LOG if file.part == "events" else file.part for file in found}, str(self.path)
        else:
            present, where = set(self._stored), f"The database in `{self.settings.key}.path`"
            found = [SourceFile(self._named(table), None, table) for table in sorted(present - {LOG})]
            found += self._new_log(known) if LOG in present else []
        needed = [*REQUIRED, *(attempts for activity, attempts in ATTEMPTS.items() if activity in present)]
        if missing := [self.settings.prefix + table for table in needed if table not in present]:
            raise UserError(f"{where} has no {', '.join(missing)}. Add it, or correct `{self.settings.key}.prefix`.")
        return found

    def read(self, files: list[SourceFile]) -> list[Delivery]:
        if not (logs := [file for file in files if file.part == "events"]):
            return []
        if logs[0].path:
            rows = self._table(LOG, logs)
        else:
            first, last = map(int, logs[0].name.rpartition("/")[2].split("-"))
            tasks = min(MOST_CONNECTIONS, (last - first) // LOG_ROWS_A_TASK + 1)
            split = {"partitionColumn": "id", "lowerBound": first, "upperBound": last + 1, "numPartitions": tasks}
            log = self._database.table(self.settings.prefix + LOG, "", **split)
            assert log is not None
            rows = self._typed(LOG, log.where(log["id"].between(first, last)), logs[0].name)
        return [Delivery(EVENTS, page_views(rows, self.name), logs)]

    def export(self, files: list[SourceFile]) -> Export:
        export = {}
        for table in COLUMNS:
            if isinstance(self.settings.path, Path) or table not in self._stored:
                rows = self._table(
                    table, [file for file in files if file.part == ("events" if table == LOG else table)]
                )
            else:
                raw = self._stored[table]
                # Filtered before it is parsed, so that the server does it.
                raw = raw.where(raw["action"].isin(*ROSTER_ACTIONS)) if table == LOG else raw
                rows = self._typed(table, raw, self._named(table))
            export[table] = rows.where(rows["action"].isin(*ROSTER_ACTIONS)) if table == LOG else rows
        return export

    def gradebook(self, export: Export) -> Gradebook:
        name = self.name
        export = export | {"roles": materialize(roles(export)), "grades": materialize(grades(export))}
        export["items"] = materialize(items(export))
        offered = courses(export, name, self.zone)
        return Gradebook(
            terms=offered.select("term_id", "start_date", "end_date").limit(0),
            courses=offered,
            sections=offered.selectExpr(
                "course_id as section_id", "lms_course", "string(null) as former_course", "string(null) as former_code"
            ),
            enrollments=enrollments(export, self.settings),
            staff=staff(export, name),
            assignments=assignments(export, name),
            submissions=submissions(export, name),
            messages=messages(export, name),
            has_terms=False,
            totals_may_skip_work=True,
        )

    def _fields(self, table: str) -> list[Field]:
        """Return the fields to read from a table. Of a person, only the id that the registrar shares is read."""
        fields = listed_fields(COLUMNS[table])
        return [field for field in fields if table != "user" or field.name in ("id", self.settings.student_id_column)]

    @cached_property
    def _database(self) -> Database:
        fix = "Dump the table whole, with a header row."
        return Database(
            FileReader(self.spark, self.settings, self.zone, self.scratch, fix, self.least_rows, from_a_system=True),
            self.settings,
        )

    @cached_property
    def _stored(self) -> dict[str, DataFrame]:
        tables = {table: self._database.table(self.settings.prefix + table) for table in COLUMNS}
        return {table: rows for table, rows in tables.items() if rows is not None}

    def _table(self, table: str, files: list[SourceFile]) -> DataFrame:
        # Only a folder named for the table holds parts of one dump.
        dumps = {
            file.relative.parent if self._table_of(PurePath(file.name).parent) == table else file for file in files
        }
        if table != LOG and len(dumps) > 1:
            raise UserError(f"{files[0].path} and {files[-1].path} are both `{table}`. Keep only the newest dump.")
        return completed(self._database.reader.read(files, self._fields(table)), self._fields(table))

    def _typed(self, table: str, raw: DataFrame, name: str) -> DataFrame:
        return completed(self._database.typed(raw, name, self._fields(table)), self._fields(table))

    def _new_log(self, known: Mapping[str, Loaded]) -> list[SourceFile]:
        """Return the newest piece of the database's log.

        The log only grows, so a piece of it is a range of ids, and rows that Moodle purges stay loaded.
        """
        prefix = f"{self._named(LOG)}/"
        loaded = {
            int(name.rpartition("-")[2]): name for name in known if re.fullmatch(rf"{re.escape(prefix)}\d+-\d+", name)
        }
        newest = self._database.table(self.settings.prefix + LOG, "max(id) AS newest")
        assert newest is not None
        if (last := newest.collect()[0][0]) is None:
            return []
        first = max(0, max((end for end in loaded if end < last), default=0) - LOG_OVERLAP)
        return [SourceFile(loaded.get(int(last), f"{prefix}{first}-{last}"), None, "events", str(last))]

    def _named(self, table: str) -> str:
        return f"{self.name}/{self.settings.prefix}{table}"

    def _table_of(self, relative: PurePath) -> str | None:
        names = (
            re.sub(r"(\.|[_-]\d).*", "", part.lower().removeprefix(self.settings.prefix.lower()))
            for part in relative.parts
        )
        return next((name for name in names if name in COLUMNS), None)
