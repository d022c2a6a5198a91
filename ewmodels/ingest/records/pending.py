"""Builds the next contents of the input tables that have a key: all but `events`."""

from collections import Counter
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import partial

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from ewmodels.academic.clock import local_day
from ewmodels.academic.faults import refuse_unclear_terms, repeated_courses
from ewmodels.academic.offerings import ReusedIds, with_offering_ids
from ewmodels.academic.tables import (
    ASSIGNMENTS,
    COURSES,
    CROSSWALK,
    ENROLLMENTS,
    GRADES,
    INSTRUCTORS,
    OUTREACH,
    SIGNALS,
    STUDENTS,
    SUBMISSIONS,
    TERMS,
)
from ewmodels.ingest.events.repeats import source_name
from ewmodels.ingest.intake import Intake
from ewmodels.ingest.records.audit import with_groups_only
from ewmodels.ingest.records.blend import (
    Gradebooks,
    blended,
    in_registrars_offerings,
    lms_rows,
    with_known_ids,
    with_leavers,
)
from ewmodels.ingest.records.latest import ranked_versions, winners
from ewmodels.ingest.records.placeholders import IMPOSSIBLE_SCORE, Context
from ewmodels.ingest.records.registrar import Registrar, reconcile
from ewmodels.ingest.records.rosters import with_unlisted
from ewmodels.ingest.records.signals import with_history
from ewmodels.ingest.records.submissions import next_submissions
from ewmodels.ingest.screen import MARKS, with_problems
from ewmodels.ingest.sources.lms import Gradebook, scoped
from ewmodels.ingest.sources.source import Delivery
from ewmodels.ingest.tables import REGISTRAR_COURSES, REGISTRAR_ENROLLMENTS
from ewmodels.ingest.writes import Write
from ewmodels.runtime.frames import materialize, stack
from ewmodels.runtime.threads import in_parallel
from ewmodels.warehouse.declaration import Table
from ewmodels.warehouse.stamps import Rewrite
from ewmodels.warehouse.store import Warehouse, conform

FROM_LMS = (TERMS, COURSES, ENROLLMENTS, ASSIGNMENTS, SUBMISSIONS)
LEVELS = ((TERMS, CROSSWALK), (COURSES, GRADES, STUDENTS), (ENROLLMENTS, ASSIGNMENTS, SIGNALS, OUTREACH, INSTRUCTORS))
"""The order in which tables are built. Each level tells the terms by which the dates of the next are judged."""
DATED_BY = {SIGNALS: "known_at", OUTREACH: "contacted_at"}
"""The tables whose rows go to an offering by their date, where terms reuse its id."""
UNBLENDED = {COURSES: REGISTRAR_COURSES, ENROLLMENTS: REGISTRAR_ENROLLMENTS}


@dataclass
class PendingTables:
    intake: Intake
    tables: dict[Table, DataFrame] = field(default_factory=dict)
    """The tables that change, each with a `conflicting` column."""
    submissions: Rewrite | None = None
    """The rewrite of `submissions`, for only the terms that change. `tables` has these rows too."""
    unblended: dict[Table, DataFrame] = field(default_factory=dict)
    """The registrar's own rows, to be blended afresh even when their file has gone."""
    gradebooks: Gradebooks = field(default_factory=dict)
    placeholders: Counter[tuple[str, str, str]] = field(default_factory=Counter)
    """The values that their term or assignment showed to be false, by file, table and column."""
    reused: ReusedIds | None = None
    _marked: list[DataFrame] = field(default_factory=list)

    @property
    def spark(self) -> SparkSession:
        return self.intake.sources[0].spark

    def now(self, table: Table) -> DataFrame:
        return self.tables[table] if table in self.tables else self.intake.stored(table)

    def load(self, deliveries: list[Delivery], with_gradebooks: bool) -> None:
        """Build the tables that change from the deliveries.

        Every delivery is screened before anything is derived from it.
        """
        intake = self.intake
        tables = list(dict.fromkeys(delivery.table for delivery in deliveries))
        systems = intake.systems if with_gradebooks else []
        exports = {lms.name: lms.export(intake.present[lms.name]) for lms in systems}
        raw = {
            ("", table.name): stack([with_problems(d.rows, table) for d in deliveries if d.table is table])
            for table in tables
        }
        raw |= {(name, table): rows for name, export in exports.items() for table, rows in export.items()}
        if not raw:
            self.reused = self._reused_ids(False)
            return
        computed = dict(
            zip(raw, in_parallel(self.spark, materialize, map(intake.noting_erased, raw.values())), strict=True)
        )
        logs = {(lms.name, lms.roster_log) for lms in systems}
        intake.screen.count(stack([_marks(rows, *key) for key, rows in computed.items() if key not in logs]))
        good = {key: rows.where("problem is null and note is null").drop(*MARKS) for key, rows in computed.items()}

        def delivered(table: Table) -> DataFrame:
            files = [file.name for delivery in deliveries if delivery.table is table for file in delivery.files]
            order = F.create_map(
                *(F.lit(text) for name in files for text in (name, intake.ledger.after[name].delivered))
            )
            return good["", table.name].withColumn("delivered", order[F.col("source_file")])

        for level in LEVELS:
            own = [table for table in level if table in tables]
            if ENROLLMENTS in level:
                self.reused = self._reused_ids(bool(systems))
            ranked = in_parallel(self.spark, lambda table: self._ranked(delivered(table), table, bool(systems)), own)
            self.tables |= {table: self._counted(rows, table) for table, rows in zip(own, ranked, strict=True)}
            if TERMS in own:
                refuse_unclear_terms(self.tables[TERMS])
        if COURSES in tables:
            for sentence in repeated_courses(self.tables[COURSES].where("conflicting").collect()):
                intake.warn(sentence)
        if STUDENTS in self.tables:
            self.tables[STUDENTS], left_out = with_groups_only(self.tables[STUDENTS])
            if left_out:
                intake.warn(left_out)
        handed_in = [delivered(SUBMISSIONS)] if SUBMISSIONS in tables else []
        if systems:
            books = {}
            for lms in systems:
                export = {table: good[lms.name, table] for table in exports[lms.name]}
                books[lms.name] = lms.gradebook(export)
                self._marked += lms.unused(export)
            self._add_gradebooks(books, any(_tells_of_drops(d) for d in deliveries if d.table is ENROLLMENTS))
            handed_in.append(materialize(lms_rows(intake, self.gradebooks, SUBMISSIONS)))
        self._add_submissions(handed_in)

    @property
    def context(self) -> Context:
        return Context(self.now(TERMS), self.now(COURSES), self.now(ASSIGNMENTS))

    def _reused_ids(self, beside_lms: bool) -> ReusedIds | None:
        """Find the offerings that share an id in the sources other than an LMS, which keeps its own apart."""
        courses = (
            self.tables[COURSES]
            if COURSES in self.tables
            else self._unblended(COURSES)
            if beside_lms
            else self.now(COURSES)
        )
        return ReusedIds.find(courses.where(~source_name().isin(self.intake.lms_names)), self.now(TERMS))

    def _ranked(self, delivered: DataFrame, table: Table, beside_lms: bool) -> DataFrame:
        intake = self.intake
        stored = self._unblended(table) if beside_lms else intake.stored(table)
        stored = stored.withColumn("replaced", F.col("source_file").isin(sorted(intake.replaced)))
        new = self.context.without_placeholders(conform(delivered, table), table).withColumn("replaced", F.lit(False))
        now = datetime.now(UTC)
        if self.reused and (day := DATED_BY.get(table)):
            new = self.reused.by_day(new, local_day(F.coalesce(day, F.lit(now)), intake.settings.zone))
        versions = stack([new.withColumn("stored", F.lit(False)), stored.withColumn("stored", F.lit(True))])
        if table is COURSES:
            versions = with_offering_ids(versions, self.now(TERMS))
        elif table is SIGNALS:
            versions = with_history(versions, now)
        elif self.reused and table in (ENROLLMENTS, ASSIGNMENTS):
            versions = getattr(self.reused, table.name)(versions, intake.settings.zone)
        ranked = materialize(ranked_versions(versions, table))
        if table is ENROLLMENTS and sum(entry.part == table.name for entry in intake.ledger.after.values()) > 1:
            return materialize(with_unlisted(ranked, intake.settings.sources, intake.settings.zone))
        return ranked

    def _counted(self, rows: DataFrame, table: Table) -> DataFrame:
        """Return the rows that have no `note`, and keep the marks of all of them to be counted."""
        marks = [
            name if name in rows.columns else F.expr(f"string(null) as {name}") for name in ("note", "placeholder")
        ]
        self._marked.append(rows.select("source_file", F.lit(table.name).alias("table_name"), *marks))
        return winners(rows) if "note" in rows.columns else rows.drop("placeholder")

    def _add_submissions(self, handed_in: list[DataFrame]) -> None:
        """Build `submissions`, which comes last, and then count every table's marks in one Spark action."""
        intake = self.intake
        judged = [self.context.without_placeholders(conform(rows, SUBMISSIONS), SUBMISSIONS) for rows in handed_in]
        handed_in = [self._counted(rows, SUBMISSIONS) for rows in judged]
        if handed_in or (self.tables.keys() & {ASSIGNMENTS, COURSES} and not intake.stored(SUBMISSIONS).isEmpty()):
            counted = partial(self._counted, table=SUBMISSIONS)
            self.submissions = next_submissions(intake, handed_in, self.context, counted)
            self.tables |= {SUBMISSIONS: self.submissions.rows} if self.submissions else {}
        self.placeholders = intake.screen.tallies.add_marks(self._marked)
        if any(key[1:] == (SUBMISSIONS.name, "score") for key in self.placeholders):
            marks = {"table_name": F.lit(SUBMISSIONS.name), "problem": F.lit(IMPOSSIBLE_SCORE)}
            intake.screen.set_aside += [rows.where("record is not null").withColumns(marks) for rows in judged]

    def writes(self, warehouse: Warehouse) -> list[Write]:
        whole = [partial(warehouse.overwrite, *pair) for pair in self.tables.items() if pair[0] is not SUBMISSIONS]
        return [*([partial(self.submissions.commit, warehouse)] if self.submissions else []), *whole]

    def _unblended(self, table: Table) -> DataFrame:
        """Return the stored rows of every source but an LMS, as that source gave them."""
        if table in UNBLENDED and not (own := self.intake.stored(UNBLENDED[table])).isEmpty():
            return own
        return self.intake.stored(table).where(~source_name().isin(self.intake.lms_names))

    def _add_gradebooks(self, books: dict[str, Gradebook], knows_drops: bool) -> None:
        intake = self.intake
        official = {
            table: self.tables[table]
            if table in self.tables
            else self._unblended(table).withColumn("conflicting", F.lit(False))
            for table in (TERMS, COURSES, ENROLLMENTS, ASSIGNMENTS, CROSSWALK, GRADES)
        }
        registrar = Registrar(official[TERMS], official[COURSES], official[CROSSWALK])
        for lms in intake.systems:
            book = books[lms.name]
            stored = intake.stored if intake.ledger.known(lms.name) else None
            book = with_leavers(book, stored) if lms.roster_log and stored else book
            book = with_known_ids(book, stored) if stored else book
            book = in_registrars_offerings(book, self.reused) if self.reused else book
            # An erased user stays out under any id that the LMS gives them later.
            remaining = replace(book, enrollments=intake.without_erased(book.enrollments))
            self.gradebooks[lms.name] = (
                book,
                reconcile(remaining, registrar, lms.settings, intake.settings.zone, stored),
            )
            intake.replaced |= {f"{lms.name}/{table.name}" for table in FROM_LMS}
        self.unblended = {own: self.tables[table] for table, own in UNBLENDED.items() if table in self.tables}
        for table, rows in blended(intake, self.gradebooks, official, knows_drops).items():
            self.tables[table] = self._counted(rows, table)


def _tells_of_drops(delivery: Delivery) -> bool:
    """Return whether the export has the column `dropped_at`. JSON has no header, so there only a value shows it."""
    if "dropped_at" not in delivery.rows.columns:
        return False
    has_header = any(file.format != "json" for file in delivery.files)
    return has_header or not delivery.rows.where("dropped_at is not null").isEmpty()


def _marks(rows: DataFrame, lms: str, table: str) -> DataFrame:
    """Select what the screen needs of each row, and whose row it is, so that erasure reaches the quarantine."""
    whose = [F.col(name) for name in rows.columns if name == "student_id"]
    whose += [scoped(lms, name).alias("lms_user") for name in rows.columns if name in ("user_id", "userid")]
    return rows.select(F.lit(table).alias("table_name"), "source_file", *MARKS, *whose)
