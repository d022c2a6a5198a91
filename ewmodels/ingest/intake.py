"""Chooses what to read, and reads it. Writes nothing, so `ew check` does the same on an empty ledger."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ewmodels.academic.tables import INPUT_TABLES
from ewmodels.errors import UserError
from ewmodels.ingest.ledger import Ledger
from ewmodels.ingest.reading.source_file import SourceFile
from ewmodels.ingest.screen import Screen
from ewmodels.ingest.sources.lms import Lms
from ewmodels.ingest.sources.source import Delivery, Source
from ewmodels.ingest.sources.stream import Stream
from ewmodels.ingest.unread import unread_files
from ewmodels.settings.site import Settings
from ewmodels.settings.sources import LmsSettings
from ewmodels.warehouse.declaration import Table
from ewmodels.warehouse.store import Stamp

ERASED = "an erased student's"
JUDGING_PARTS = ("terms", "courses", "assignments")
"""The tables by which the dates and scores of the others are judged."""
REGISTRAR_PARTS = ("terms", "courses", "enrollments", "crosswalk")
NEEDS = {
    "courses": ("terms", "enrollments"),
    "enrollments": ("terms", "courses"),
    "grades": ("terms",),
    "submissions": ("assignments",),
}


class Erased(Protocol):
    """The students who have been erased."""

    def named_in(self, columns: Sequence[str], former_ids: bool = True) -> str | None:
        """Return SQL that is true of a row that names one of them, or None if no row with these columns can."""

    def with_mentions(self, quarantined: DataFrame, students: DataFrame) -> DataFrame:
        """Add `erased`, which says whether a quarantined row is theirs. `students` has the known ids."""


@dataclass
class Intake:
    settings: Settings
    sources: list[Source]
    ledger: Ledger
    stored: Callable[[Table], DataFrame]
    screen: Screen
    erased: Erased | None
    warn: Callable[[str], None]
    submissions_stamp: Stamp = field(default_factory=dict)
    replaced: set[str] = field(default_factory=set)
    """Every `source_file` whose earlier rows this ingest replaces."""

    @cached_property
    def present(self) -> dict[str, list[SourceFile]]:
        return {source.name: source.files(self.ledger.known(source.name)) for source in self.sources}

    @property
    def systems(self) -> list[Lms]:
        return [source for source in self.sources if isinstance(source, Lms)]

    @property
    def lms_names(self) -> list[str]:
        return [lms.name for lms in self.systems]

    def without_erased(self, rows: DataFrame) -> DataFrame:
        """Drop erased students from rows that a log's users were matched to. A former id may be someone else's now."""
        erased = self.erased and self.erased.named_in(rows.columns, former_ids=False)
        return rows.where(f"NOT {erased}") if erased else rows

    def noting_erased(self, rows: DataFrame) -> DataFrame:
        """Mark the rows that name an erased student as left out, so that they are counted and go no further."""
        if not (erased := self.erased and self.erased.named_in(rows.columns)):
            return rows
        marks = {"note": ERASED, "problem": None, "record": None}
        return rows.withColumns(
            {name: F.when(F.expr(erased), mark).otherwise(F.col(name)) for name, mark in marks.items()}
        )

    def unread(self) -> dict[str, str]:
        """Return the name of each file that is never read, with the reason."""
        return {
            name: why
            for source in self.sources
            for name, why in unread_files(source, self.present[source.name]).items()
        }

    def settle_counts(self) -> None:
        """Count the files that were skipped as copies, and refuse any that Spark did not read to its end."""
        tallies = self.screen.tallies
        for name, entry in self.ledger.after.items():
            source = self.settings.sources.get(entry.source)
            if (
                isinstance(source, LmsSettings)
                and source.count_views is False
                and entry.part == "events"
                and entry.size
            ):
                tallies.unread[name] = f"`{source.key}.count_views` is false."
            elif entry.copy_of and (name, entry.part) in tallies.fresh:
                copy = tallies.of(name, entry.part)
                copy.read = copy.duplicates = tallies.of(entry.copy_of, entry.part).read
        least = {name: rows for source in self.sources for name, rows in source.least_rows.items()}
        self.screen.refuse_short_reads({name: least[name] for name in least.keys() - tallies.unread.keys()})

    def need_tables(self) -> None:
        """Refuse a table that comes without the tables it refers to.

        A table that was loaded from a file now gone still counts.
        """
        there = {file.part for files in self.present.values() for file in files}
        there |= {"terms", "courses", "enrollments", "assignments"} if self.systems else set()
        loaded = {entry.part for entry in self.ledger.before.values()}
        needed = {other for part in there | loaded for other in NEEDS.get(part, ())}
        if missing := sorted(needed - there - loaded):
            raise UserError(
                f"No source in {self.settings.file} has the table {', '.join(missing)}. "
                f"Add a file such as {missing[0]}.csv, or give your name for it in the source's `tables`."
            )
        if gone := sorted(needed - there):
            self.warn(f"No source has {', '.join(gone)} any more, so the rows last loaded stay.")

    def choose(self) -> tuple[list[SourceFile], bool]:
        """Return the files to read, and whether each LMS's gradebook is to be derived afresh."""
        files = [file for files in self.present.values() for file in files]
        fresh = self.ledger.fresh(files)
        if any(file.part in JUDGING_PARTS for file in fresh):
            # A value that a mistyped term made to look false comes back when the term is corrected.
            emptied = self.screen.tallies.with_placeholders()
            parts = {file.part for file in files if file.name in emptied} - {"events"}
            fresh += [file for file in files if file.part in parts]
        logs_matter = {lms.name for lms in self.systems if lms.roster_log}
        own = self.lms_names

        def in_gradebook(file: SourceFile) -> bool:
            return file.part != "events" if file.source in own else file.part in REGISTRAR_PARTS

        due = bool(own) and any(
            in_gradebook(file) or file.part == "grades" or file.source in logs_matter for file in fresh
        )
        # A stored enrolment blends the LMS's word with the registrar's, so both are read again.
        chosen = set(fresh) | {file for file in files if due and in_gradebook(file)}
        return [file for file in files if file in chosen], due

    def read(self, files: list[SourceFile]) -> list[Delivery]:
        self.replaced |= {file.name for file in files} | self.ledger.superseded
        deliveries = []
        for source in self.sources:
            own = [file for file in files if file.source == source.name and not self.ledger.is_copy(file)]
            deliveries += source.read(own) if own and self._reads_log_of(source) else []
        self.replaced |= {file.name for delivery in deliveries for file in delivery.files}
        for file in files:
            if file.part in INPUT_TABLES or file.source in self.lms_names:
                self.screen.tallies.open(file.name, file.part)
        return deliveries

    def _reads_log_of(self, source: Source) -> bool:
        """Return whether to read the source's log. A log that a stream repeats would count each view twice."""
        if not isinstance(source, Lms):
            return True
        if source.settings.count_views is not None:
            return source.settings.count_views
        streams = [other.name for other in self.sources if isinstance(other, Stream) and other.lms is source.settings]
        if streams and any(file.part == "events" for file in self.present[source.name]):
            raise UserError(
                f"{source.name}'s log and {streams[0]} may hold the same views. Set "
                f"`{source.settings.key}.count_views` to false if they do, or to true if they do not. "
                "Nothing was loaded."
            )
        return True
