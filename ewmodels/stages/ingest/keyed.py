"""The next contents of the input tables that have a key: all but `events`."""

from dataclasses import dataclass, field, replace
from functools import partial

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from ewmodels.features.latest import latest_versions
from ewmodels.features.repeats import source_name
from ewmodels.runtime.session import hold
from ewmodels.runtime.threads import side_by_side
from ewmodels.sources.lms import Gradebook, Lms, scoped
from ewmodels.sources.reading.files import stack
from ewmodels.sources.registrar import Reconciled, Registrar, reconcile, with_registrars_word, withdrawals
from ewmodels.sources.source import Delivery
from ewmodels.stages.ingest.intake import Intake
from ewmodels.stages.ingest.screen import MARKS, with_problems
from ewmodels.stages.ingest.submissions import next_submissions
from ewmodels.stages.ingest.writes import Write
from ewmodels.warehouse.declaration import Table
from ewmodels.warehouse.stamps import Rewrite
from ewmodels.warehouse.store import Warehouse, conform
from ewmodels.warehouse.tables.ingest import LMS_IDENTITIES
from ewmodels.warehouse.tables.inputs import ASSIGNMENTS, COURSES, CROSSWALK, ENROLLMENTS, GRADES, SUBMISSIONS, TERMS

FROM_LMS = (TERMS, COURSES, ENROLLMENTS, ASSIGNMENTS, SUBMISSIONS)


@dataclass
class Keyed:
    intake: Intake
    tables: dict[Table, DataFrame] = field(default_factory=dict)
    """Those that change, each with a `conflicting` column."""
    submissions: Rewrite | None = None
    """`tables` has these too, for only the terms that change."""
    gradebooks: dict[str, tuple[Gradebook, Reconciled]] = field(default_factory=dict)

    @property
    def spark(self) -> SparkSession:
        return self.intake.sources[0].spark

    def now(self, table: Table) -> DataFrame:
        return self.tables[table] if table in self.tables else self.intake.stored(table)

    def load(self, deliveries: list[Delivery], with_gradebooks: bool) -> None:
        """Screen every delivery before anything is derived from it."""
        intake = self.intake
        tables = list(dict.fromkeys(delivery.table for delivery in deliveries))
        exports = {lms.name: lms.export(intake.present[lms.name]) for lms in intake.systems if with_gradebooks}
        raw = {
            ("", table.name): stack([with_problems(d.rows, table) for d in deliveries if d.table is table])
            for table in tables
        }
        raw |= {(name, table): rows for name, export in exports.items() for table, rows in export.items()}
        if not raw:
            return
        held = dict(zip(raw, side_by_side(self.spark, hold, map(intake.erased.keep_out, raw.values())), strict=True))
        intake.screen.count(stack([_marks(rows, *key) for key, rows in held.items()]))
        good = {key: rows.where("problem is null").drop(*MARKS) for key, rows in held.items()}

        def delivered(table: Table) -> DataFrame:
            files = [file.name for delivery in deliveries if delivery.table is table for file in delivery.files]
            order = F.create_map(
                *(F.lit(text) for name in files for text in (name, intake.ledger.after[name].delivered))
            )
            return good["", table.name].withColumn("delivered", order[F.col("source_file")])

        def newest(table: Table) -> DataFrame:
            stored = self._not_from_lms(table) if exports and table in FROM_LMS[:3] else intake.stored(table)
            return self._merged(delivered(table), stored, table)

        handed_in = [delivered(SUBMISSIONS)] if SUBMISSIONS in tables else []
        tables = [table for table in tables if table is not SUBMISSIONS]
        self.tables = dict(zip(tables, side_by_side(self.spark, newest, tables), strict=True))
        if exports:
            books = {
                lms.name: lms.gradebook({table: good[lms.name, table] for table in exports[lms.name]})
                for lms in intake.systems
            }
            books |= {
                lms.name: self._with_leavers(books[lms.name])
                for lms in intake.systems
                if lms.roster_in_log and intake.ledger.known(lms.name)
            }
            given = {name for delivery in deliveries if delivery.table is ENROLLMENTS for name in delivery.rows.columns}
            self._add_gradebooks(books, given)
            handed_in.append(hold(self._derived(SUBMISSIONS)))
        if handed_in or (self.tables.keys() & {ASSIGNMENTS, COURSES} and not intake.stored(SUBMISSIONS).isEmpty()):
            self.submissions = next_submissions(intake, handed_in, self.now(ASSIGNMENTS), self.now(COURSES))
            self.tables |= {SUBMISSIONS: self.submissions.rows} if self.submissions else {}

    def writes(self, warehouse: Warehouse) -> list[Write]:
        whole = [partial(warehouse.overwrite, *pair) for pair in self.tables.items() if pair[0] is not SUBMISSIONS]
        return [*([partial(self.submissions.commit, warehouse)] if self.submissions else []), *whole]

    def _derived(self, table: Table) -> DataFrame:
        rows = stack([_as_rows(self.gradebooks[lms.name][1], lms, table) for lms in self.intake.systems])
        return self.intake.erased.keep_out(rows)

    def _merged(self, new: DataFrame, stored: DataFrame, table: Table) -> DataFrame:
        stored = stored.withColumn("replaced", F.col("source_file").isin(sorted(self.intake.replaced)))
        return hold(
            latest_versions(conform(new, table).withColumn("replaced", F.lit(False)).unionByName(stored), table)
        )

    def _with_leavers(self, book: Gradebook) -> Gradebook:
        """An enrolment that has ended stays, though the log rows that told of it have since been purged."""
        ended = self.intake.stored(ENROLLMENTS).where("dropped_at is not null or final_score is not null")
        enrolments = hold(book.enrolments)
        forgotten = (
            self.intake.stored(LMS_IDENTITIES)
            .join(ended, ["student_id", "course_id"])
            .join(book.courses, ["lms_course", "course_id"], "left_semi")
            .join(enrolments, ["lms_user", "lms_course"], "left_anti")
            .select("lms_user", "lms_course", "student_id", "enrolled_at", "dropped_at", "final_score")
        )
        return replace(book, enrolments=stack([enrolments, forgotten]))

    def _not_from_lms(self, table: Table) -> DataFrame:
        return self.intake.stored(table).where(~source_name().isin([lms.name for lms in self.intake.systems]))

    def _add_gradebooks(self, books: dict[str, Gradebook], given: set[str]) -> None:
        settings, systems = self.intake.settings, self.intake.systems
        unchallenged = F.lit(False)
        official = {
            table: self.tables[table]
            if table in self.tables
            else self._not_from_lms(table).withColumn("conflicting", unchallenged)
            for table in (TERMS, COURSES, ENROLLMENTS, CROSSWALK)
        }
        registrar = Registrar(official[TERMS], official[COURSES], official[CROSSWALK])
        for lms in systems:
            self.gradebooks[lms.name] = (
                books[lms.name],
                reconcile(books[lms.name], registrar, lms.settings, settings.zone, hold),
            )
        self.intake.replaced |= {f"{lms.name}/{table.name}" for lms in systems for table in FROM_LMS}

        def single(rows: DataFrame, table: Table) -> DataFrame:
            return latest_versions(conform(rows, table).withColumn("replaced", unchallenged), table)

        aliases = stack([reconciled.aliases for _, reconciled in self.gradebooks.values()])
        others = official[COURSES].join(aliases.selectExpr("alias as course_id"), "course_id", "left_anti")
        courses = hold(others.unionByName(single(self._derived(COURSES), COURSES)))

        # The registrar lists sections, where the LMS has courses.
        renamed = official[ENROLLMENTS].join(
            aliases.selectExpr("alias as course_id", "course_id as own"), "course_id", "left"
        )
        registered = single(renamed.withColumn("course_id", F.coalesce("own", "course_id")), ENROLLMENTS)
        from_lms = single(self._derived(ENROLLMENTS), ENROLLMENTS)
        codes = [code for code, meaning in settings.grades.known_codes().items() if meaning == "withdrawn"]
        left = withdrawals(self.now(GRADES), from_lms, courses, codes, settings.zone)
        later = {
            TERMS: lambda: hold(official[TERMS].unionByName(single(self._derived(TERMS), TERMS))),
            ENROLLMENTS: lambda: hold(with_registrars_word(from_lms, registered, given, left)),
            ASSIGNMENTS: lambda: self._merged(
                self._derived(ASSIGNMENTS), conform(self.now(ASSIGNMENTS), ASSIGNMENTS), ASSIGNMENTS
            ),
        }
        self.tables |= {COURSES: courses} | dict(
            zip(later, side_by_side(self.spark, lambda make: make(), later.values()), strict=True)
        )


def _as_rows(reconciled: Reconciled, lms: Lms, table: Table) -> DataFrame:
    """An LMS's rows rank below any file's."""
    rows: DataFrame = getattr(reconciled, table.name)
    version = F.col("delivered") if "delivered" in rows.columns else F.lit(lms.name)
    rows = rows.where("left_out is null") if table is COURSES else rows
    return conform(
        rows.withColumns(
            {"source_file": F.lit(f"{lms.name}/{table.name}"), "delivered": F.concat(F.lit("0 "), version)}
        ),
        table,
    )


def _marks(rows: DataFrame, lms: str, table: str) -> DataFrame:
    """With whose row it is, so that erasing a student reaches the quarantine."""
    whose = [F.col(name) for name in rows.columns if name == "student_id"]
    whose += [scoped(lms, name).alias("lms_user") for name in rows.columns if name in ("user_id", "userid")]
    return rows.select(F.lit(table).alias("table_name"), "source_file", *MARKS, *whose)
