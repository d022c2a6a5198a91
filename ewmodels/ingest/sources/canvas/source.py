"""Finds the export's files: one folder a table, and in it one folder a job."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from functools import cached_property
from pathlib import PurePath

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ewmodels.academic.tables import EVENTS
from ewmodels.errors import UserError
from ewmodels.ingest.reading.fields import locate
from ewmodels.ingest.reading.files import FileReader, completed
from ewmodels.ingest.reading.source_file import SourceFile
from ewmodels.ingest.sources.canvas.activity import messages, page_views
from ewmodels.ingest.sources.canvas.coursework import assignments, submissions
from ewmodels.ingest.sources.canvas.roster import courses, enrollments, sections, staff, terms
from ewmodels.ingest.sources.canvas.tables import COLUMNS, REQUIRED, WITHOUT, fields_of
from ewmodels.ingest.sources.canvas.versions import live_versions, version_notes, with_local_ids, with_snapshot_order
from ewmodels.ingest.sources.lms import Export, Gradebook, Lms, scoped
from ewmodels.ingest.sources.source import Delivery, Loaded
from ewmodels.runtime.frames import materialize
from ewmodels.settings.sources import CanvasSettings

SNAPSHOT_SHARE = 0.8
MISPLACED = "Check that the folder holds the table it is named for."


class Canvas(Lms[CanvasSettings]):
    without = WITHOUT

    def files(self, known: Mapping[str, Loaded]) -> list[SourceFile]:
        found = self.files_by_table(lambda path: "events" if (table := _table_of(path)) == "web_logs" else table)
        if missing := [table for table in REQUIRED if not any(file.part == table for file in found)]:
            raise UserError(
                f"{self.path} has no {', '.join(missing)}. Download each table into a folder of its name: "
                f"dap snapshot --namespace canvas --table {missing[0]} --output-directory {self.path / missing[0]}"
            )
        self._refuse_lost_history(found, known)
        return found

    def is_metadata(self, file: SourceFile) -> bool:
        return "_schema_version_" in file.name

    def read(self, files: list[SourceFile]) -> list[Delivery]:
        """Read the page views in these log files.

        Logs only ever add: Canvas keeps 30 days, so a newer snapshot says nothing of older requests.
        """
        logs = [file for file in files if file.part == "events"]
        return [Delivery(EVENTS, page_views(self.table("web_logs", logs), self.settings), logs)] if logs else []

    def export(self, files: list[SourceFile]) -> Export:
        export = {}
        for table in COLUMNS.keys() - {"web_logs"}:
            own = [file for file in files if file.part == table]
            export[table] = with_snapshot_order(self.table(table, own), self._snapshots(own))
        return export

    def unused(self, export: Export) -> list[DataFrame]:
        return [version_notes(export)]

    def gradebook(self, export: Export) -> Gradebook:
        versions = {table: live_versions(rows) for table, rows in export.items()}
        now = {table: rows.where("newest") for table, rows in versions.items()}
        now |= {table: materialize(now[table]) for table in ("enrollments", "courses", "assignments")}
        name, zone = self.name, self.zone
        return Gradebook(
            terms=terms(now, zone),
            courses=courses(now, name, zone),
            sections=sections(now, name),
            enrollments=enrollments(now, self.settings),
            staff=staff(now, name),
            assignments=assignments(now, name),
            submissions=submissions(versions["submissions"], now, name),
            messages=messages(now, name),
            totals_may_skip_work=self.settings.final_score_column.endswith("current_score"),
            past_ids=export["pseudonyms"].select(
                scoped(name, "user_id").alias("lms_user"), F.col(self.settings.student_id_column).alias("former_id")
            ),
        )

    @cached_property
    def _reader(self) -> FileReader:
        return FileReader(
            self.spark, self.settings, self.zone, self.scratch, MISPLACED, self.least_rows, from_a_system=True
        )

    def table(self, table: str, files: list[SourceFile]) -> DataFrame:
        fields = fields_of(table)
        for file in files:
            # A file of deletes alone has no values to tell its table by.
            layout = self._reader.layout(file, fields)
            if layout and layout.format == "json" and any(name.startswith("value.") for name in layout.names):
                locate(fields, layout.names, file.path, MISPLACED)
        return with_local_ids(completed(self._reader.read(files, fields), fields), self.settings.shard)

    def _snapshots(self, files: list[SourceFile]) -> dict[str, str]:
        """Return the files of snapshot jobs, each with a text that orders its job in time.

        The client does not record a job's kind. An increment always has `meta.action` and a snapshot need not, so a job
        is a snapshot if it has none, or if its path says so.
        """
        jobs = defaultdict(list)
        for file in files:
            jobs[file.relative.parent].append(file)
        order: dict[str, str] = {}
        for job, parts in jobs.items():
            layouts = [layout for file in parts if (layout := self._reader.layout(file, fields_of(file.part)))]
            names = {name for layout in layouts for name in layout.names}
            said = "snapshot" in str(job).lower()
            if said or (names and "meta.action" not in names):
                written = max(file.modified_ns for file in parts)
                order |= dict.fromkeys((file.name for file in parts), f"{written:020d} {job.name}")
        return order

    def _refuse_lost_history(self, found: list[SourceFile], known: Mapping[str, Loaded]) -> None:
        """Refuse an export that has lost a file, unless a later snapshot replaces it.

        A table is rebuilt from its files.
        """
        lost = defaultdict(list)
        for name in known.keys() - {file.name for file in found}:
            if (table := _table_of(PurePath(name.partition("/")[2]))) not in (None, "web_logs"):
                lost[table].append(name)
        for table, gone in lost.items():
            name = max(gone, key=lambda name: known[name].modified_ns)
            own = [file for file in found if file.part == table]
            later = [file for file in own if file.modified_ns >= known[name].modified_ns]
            # A job that cannot be told for a snapshot is taken for one if it replaces everything and is about as large.
            jobs: Counter[PurePath] = Counter()
            for each in gone:
                jobs[PurePath(each).parent] += known[each].size
            as_large = sum(file.size for file in later) >= SNAPSHOT_SHARE * max(jobs.values())
            if not self._snapshots(later) and not (later == own and as_large):
                raise UserError(
                    f"{name} is gone, and no later snapshot of `{table}` replaces it. "
                    f"Put it back, or run `dap snapshot` into {self.path / str(table)}/snapshot."
                )


def _table_of(relative: PurePath) -> str | None:
    if "_schema_version_" in relative.name:
        return None
    names = (re.sub(r"\..*", "", part).lower() for part in relative.parts)
    return next((name for name in names if name in COLUMNS), None)
