"""Sets aside the rows that cannot be used, and stops when a file has too many."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from pyspark.sql import Column, DataFrame, Row
from pyspark.sql import functions as F

from ewmodels.academic.tables import OUTREACH
from ewmodels.errors import UserError
from ewmodels.ingest.reading.parsing import FATAL, LOOKS_LIKE, OTHERS, names_where
from ewmodels.ingest.tallies import Tallies
from ewmodels.warehouse.declaration import Table

FEW_ROWS, FEW_SHARE = 5, 0.1
MARKS = ("problem", "note", "placeholder", "record")
STAND_INS = (-1, *(sign * (10**digits - 1) for digits in range(1, 10) for sign in (1, -1)))
"""The numbers, such as -1 and 999, that exports write for "none" where no real value could be meant."""


def with_problems(rows: DataFrame, table: Table, further: Mapping[str, Column] | None = None) -> DataFrame:
    """Return the table's columns with each row's `problem`: the reader's, or else the first declared rule it breaks.

    `further` has more problems, each with its condition.
    """
    present = set(rows.columns)
    given = {name: F.col(name) if name in present else F.lit(None).cast("string") for name in (*table.names, *MARKS)}
    value = {column.name: given[column.name].try_cast(column.type) for column in table.columns}
    # A log's ids are resolved later, and its reader names the kinds.
    exempt = ("student_id", "course_id", "kind") if "lms_user" in present else ()
    broken: list[Column] = [F.lit(None)]
    emptied = {}
    for column in table.supplied:
        if (name := column.name) in exempt:
            continue
        if column.required:
            broken.append(F.when(value[name].isNull(), f"`{name}` is empty"))
        if column.between and name in present:
            low, high = column.between
            outside = ~value[name].between(-math.inf if low is None else low, math.inf if high is None else high)
            stands_in = value[name].isin(*STAND_INS)
            text = f"`{name}` is under {low}" + ("" if high is None else f" or over {high}")
            broken.append(F.when(outside & ~stands_in, text))
            emptied[name], value[name] = outside & stands_in, F.when(~outside, value[name])
        if column.one_of and name in present:
            broken.append(
                F.when(~value[name].isin(*column.one_of), f"`{name}` is not one of {', '.join(column.one_of)}")
            )
    broken += [F.when(condition, text) for text, condition in (further or {}).items()]
    problem = F.coalesce(given["problem"], F.when(given["note"].isNull() | F.lit(not exempt), F.coalesce(*broken)))
    shown = [column.name for column in table.supplied if column.name in present - {OTHERS}]
    record = F.coalesce(given["record"], F.to_json(F.struct(*shown)))
    return rows.select(
        *(value[name].alias(name) for name in table.names),
        problem.alias("problem"),
        given["note"].alias("note"),
        names_where(emptied, given["placeholder"]).alias("placeholder"),
        F.when(problem.isNotNull(), record).alias("record"),
    )


@dataclass
class Screen:
    max_bad_share: float
    tallies: Tallies = field(default_factory=Tallies)
    set_aside: list[DataFrame] = field(default_factory=list)
    refusals: list[str] = field(default_factory=list)

    def count(self, rows: DataFrame, *also_by: Column | str, **measures: Column) -> list[Row]:
        """Tally `rows`, which have a `table_name`, keep the bad ones for quarantine, and return the others' counts."""
        counts = (
            rows.groupBy("table_name", "source_file", "problem", "note", "placeholder", *also_by)
            .agg(F.count("*").alias("rows"), *(measure.alias(name) for name, measure in measures.items()))
            .collect()
        )
        for count in counts:
            tally = self.tallies.open(count.source_file, count.table_name)
            tally.read += count.rows
            if count.problem:
                tally.quarantined[count.problem.removeprefix(FATAL)] += count.rows
            else:
                tally.add(count.rows, count.note, count.placeholder)
        fatal = {count.source_file: count.problem for count in counts if (count.problem or "").startswith(FATAL)}
        for name, table in sorted({(count.source_file, count.table_name) for count in counts if count.problem}):
            tally = self.tallies.of(name, table)
            if name in fatal:
                self.refusals.append(f"{name}: {fatal[name].removeprefix(FATAL)}.")
            elif (bad := tally.quarantined.total()) > self._allowed(tally.read, table):
                causes = "; ".join(f"{problem} ({rows:,})" for problem, rows in tally.quarantined.most_common(3))
                shapes = [c for c in counts if c.source_file == name and c.problem and LOOKS_LIKE in (c.note or "")]
                commonest = max(shapes, key=lambda count: (count.rows, count.note), default=None)
                shape = f"One {commonest.note}, where 9 is a digit and A a letter. " if commonest else ""
                self.refusals.append(
                    f"{name}: {bad:,} of {tally.read:,} rows cannot be used: {causes}. {shape}Correct the file, with "
                    "times such as 2025-09-05 14:07 and plain numbers. Raising `ingest.max_bad_share` from "
                    f"{self.max_bad_share:g} would load it without those rows."
                )
        if any(count.problem for count in counts):
            self.set_aside.append(rows.where("problem is not null"))
        return [count for count in counts if not count.problem and not count.note]

    def refuse_short_reads(self, least_rows: Mapping[str, int]) -> None:
        """Refuse each file in which Spark found fewer rows than the strict parser had."""
        for (name, _), tally in self.tallies.fresh.items():
            if tally.read < least_rows.get(name, 0):
                self.refusals.append(
                    f"{name} has {least_rows[name]:,} rows, but only {tally.read:,} could be told apart. Export it "
                    "again with one kind of line ending, and with quotes around each cell that holds a quote."
                )

    def stop_if_refused(self) -> None:
        if self.refusals:
            others = f" `ew check` lists {len(self.refusals) - 1} more." if len(self.refusals) > 1 else ""
            raise UserError(f"{self.refusals[0]}{others} Nothing was loaded.")

    def _allowed(self, rows: int, table: str) -> float:
        if table == OUTREACH.name:
            # It is typed by hand, and no score rests on it.
            return self.max_bad_share and max(FEW_ROWS, rows / 2)
        return self.max_bad_share and max(self.max_bad_share * rows, min(FEW_ROWS, FEW_SHARE * rows))
