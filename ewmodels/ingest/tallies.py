"""Accounts for every row of every file: it is loaded, a duplicate, left out by a named rule, or quarantined."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ewmodels.runtime.frames import stack

DUPLICATE = "duplicate"
"""The `note` of a row that repeats another. Any other note on a usable row names the rule that leaves it out."""


@dataclass
class Tally:
    """What became of the rows that one file gave for one table."""

    read: int = 0
    duplicates: int = 0
    left_out: Counter[str] = field(default_factory=Counter)
    quarantined: Counter[str] = field(default_factory=Counter)
    placeholders: Counter[str] = field(default_factory=Counter)
    """The values that were read as empty, by column."""

    @property
    def loaded(self) -> int:
        return self.read - self.duplicates - self.left_out.total() - self.quarantined.total()

    def add(self, rows: int, note: str | None, placeholder: str | None = None) -> None:
        """Record the marks that these rows bear."""
        if note == DUPLICATE:
            self.duplicates += rows
        elif note:
            self.left_out[note] += rows
        self.placeholders.update(dict.fromkeys((placeholder or "").split(), rows))

    def columns(self) -> dict[str, int]:
        return {
            "rows_read": self.read,
            "loaded": self.loaded,
            "duplicates": self.duplicates,
            "left_out": self.left_out.total(),
            "quarantined": self.quarantined.total(),
            "placeholders": self.placeholders.total(),
        }

    def __add__(self, other: Tally) -> Tally:
        return Tally(*(own + theirs for own, theirs in zip(vars(self).values(), vars(other).values(), strict=True)))


class Tallies:
    """The contents of `file_counts`. A file's counts change when a later file repeats or corrects its rows."""

    def __init__(self, stored: Iterable[Mapping[str, Any]] = ()) -> None:
        self._all = {
            (row["source_file"], row["table_name"]): Tally(
                row["rows_read"],
                row["duplicates"],
                **{name: Counter(counts) for name, counts in json.loads(row["reasons"]).items()},
            )
            for row in stored
            if not row["unread_because"]
        }
        self.fresh: dict[tuple[str, str], Tally] = {}
        """The tallies of the files that this ingest reads, by file and table."""
        self.unread: dict[str, str] = {}
        """Why each file that is not read is not."""

    def open(self, file: str, table: str) -> Tally:
        """Return the tally of a file that this ingest reads. It starts from nothing."""
        if (key := (file, table)) not in self.fresh:
            self._all[key] = self.fresh[key] = Tally()
        return self.fresh[key]

    def of(self, file: str, table: str) -> Tally:
        """Return the tally of any file. That of rows which were derived, and never read, is not kept."""
        return self._all.get((file, table), Tally())

    def keep_only(self, files: Iterable[str]) -> None:
        kept = {*files, *(file for file, _ in self.fresh)}
        self._all = {key: tally for key, tally in self._all.items() if key[0] in kept}

    def with_placeholders(self) -> set[str]:
        return {file for (file, _), tally in self._all.items() if tally.placeholders}

    def add_marks(self, frames: list[DataFrame]) -> Counter[tuple[str, str, str]]:
        """Count the rows that bear a `note` or a `placeholder`, and return the placeholders by file, table and column.

        Each frame also has `source_file` and `table_name`.
        """
        marks = ("source_file", "table_name", "note", "placeholder")
        marked = stack(frames).where(F.coalesce("note", "placeholder").isNotNull())
        found: Counter[tuple[str, str, str]] = Counter()
        for file, table, note, placeholder, rows in marked.groupBy(*marks).count().collect():
            self.of(file, table).add(rows, note, placeholder)
            found.update({(file, table, column): rows for column in (placeholder or "").split()})
        return found

    def by_source(self) -> dict[tuple[str, str], Tally]:
        """Add up the files that this ingest reads, by source and table."""
        totals: dict[tuple[str, str], Tally] = defaultdict(Tally)
        for (file, table), tally in self.fresh.items():
            totals[file.partition("/")[0], table] += tally
        return dict(sorted(totals.items()))

    def rows(self) -> list[dict[str, Any]]:
        counted = [
            {
                "source_file": file,
                "table_name": table,
                **tally.columns(),
                "reasons": json.dumps(
                    {name: +counts for name, counts in vars(tally).items() if isinstance(counts, Counter) and +counts},
                    sort_keys=True,
                ),
            }
            for (file, table), tally in sorted(self._all.items())
            if file not in self.unread
        ]
        return counted + [{"source_file": file, "unread_because": why} for file, why in sorted(self.unread.items())]
