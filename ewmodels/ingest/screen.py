"""Sets aside the rows that cannot be used, and stops when a file has too many."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from pyspark.sql import Column, DataFrame, Row
from pyspark.sql import functions as F

from ewmodels.errors import UserError
from ewmodels.ingest.reading.parsing import FATAL, LOOKS_LIKE
from ewmodels.warehouse.declaration import Table

FEW_ROWS, FEW_SHARE = 5, 0.1
MARKS = ("problem", "note", "record")


def with_problems(rows: DataFrame, table: Table) -> DataFrame:
    """Return the table's columns with each row's `problem`: the reader's, or else the first declared rule it breaks."""
    present = set(rows.columns)
    given = {name: F.col(name) if name in present else F.lit(None).cast("string") for name in (*table.names, *MARKS)}
    value = {column.name: given[column.name].try_cast(column.type) for column in table.columns}
    # A log's ids are resolved later, and its reader names the kinds.
    exempt = ("student_id", "course_id", "kind") if "lms_user" in present else ()
    broken: list[Column] = [F.lit(None)]
    for column in table.supplied:
        if (name := column.name) in exempt:
            continue
        if column.required:
            broken.append(F.when(value[name].isNull(), f"`{name}` is empty"))
        if column.between and name in present:
            low, high = column.between
            outside = (value[name] < F.lit(low)) | (value[name] > F.lit(high).cast("double"))
            broken.append(F.when(outside, f"`{name}` is under {low}" + ("" if high is None else f" or over {high}")))
        if column.one_of and name in present:
            broken.append(
                F.when(~value[name].isin(*column.one_of), f"`{name}` is not one of {', '.join(column.one_of)}")
            )
    problem = F.coalesce(given["problem"], F.when(given["note"].isNull() | F.lit(not exempt), F.coalesce(*broken)))
    record = F.coalesce(given["record"], F.to_json(F.struct(*(c.name for c in table.supplied if c.name in present))))
    return rows.select(
        *(value[name].alias(name) for name in table.names),
        problem.alias("problem"),
        given["note"].alias("note"),
        F.when(problem.isNotNull(), record).alias("record"),
    )


@dataclass
class Tally:
    """The counts of rows, problems and notes that one source gave for one table."""

    rows: int = 0
    problems: Counter[str] = field(default_factory=Counter)
    notes: Counter[str] = field(default_factory=Counter)


@dataclass
class Screen:
    max_bad_share: float
    tallies: dict[tuple[str, str], Tally] = field(default_factory=lambda: defaultdict(Tally))
    """The tallies, by source and table."""
    set_aside: list[DataFrame] = field(default_factory=list)
    refusals: list[str] = field(default_factory=list)

    def count(self, rows: DataFrame, *also_by: Column | str, **measures: Column) -> list[Row]:
        """Tally `rows`, which have a `table_name`, and keep the bad ones for quarantine."""
        counts = (
            rows.groupBy("table_name", "source_file", "problem", "note", *also_by)
            .agg(F.count("*").alias("rows"), *(measure.alias(name) for name, measure in measures.items()))
            .collect()
        )
        files: dict[str, Tally] = defaultdict(Tally)
        for count in counts:
            for tally in files[count.source_file], self.tallies[count.source_file.partition("/")[0], count.table_name]:
                tally.rows += count.rows
                if count.problem:
                    tally.problems[count.problem.removeprefix(FATAL)] += count.rows
                elif count.note:
                    tally.notes[count.note] += count.rows
        fatal = {count.source_file: count.problem for count in counts if (count.problem or "").startswith(FATAL)}
        for name, tally in sorted(files.items()):
            if name in fatal:
                self.refusals.append(f"{name}: {fatal[name].removeprefix(FATAL)}.")
            elif (bad := tally.problems.total()) > self._allowed(tally.rows):
                causes = "; ".join(f"{problem} ({rows:,})" for problem, rows in tally.problems.most_common(3))
                shapes = [c for c in counts if c.source_file == name and c.problem and LOOKS_LIKE in (c.note or "")]
                commonest = max(shapes, key=lambda count: (count.rows, count.note), default=None)
                shape = f"One {commonest.note}, where 9 is a digit and A a letter. " if commonest else ""
                self.refusals.append(
                    f"{name}: {bad:,} of {tally.rows:,} rows cannot be used: {causes}. {shape}Correct the file, with "
                    "times such as 2025-09-05 14:07 and plain numbers. Raising `ingest.max_bad_share` from "
                    f"{self.max_bad_share:g} would load it without those rows."
                )
        if any(count.problem for count in counts):
            self.set_aside.append(rows.where("problem is not null"))
        return [count for count in counts if not count.problem and not count.note]

    def stop_if_refused(self) -> None:
        if self.refusals:
            others = f" `ew check` lists {len(self.refusals) - 1} more." if len(self.refusals) > 1 else ""
            raise UserError(f"{self.refusals[0]}{others} Nothing was loaded.")

    def _allowed(self, rows: int) -> float:
        return self.max_bad_share and max(self.max_bad_share * rows, min(FEW_ROWS, FEW_SHARE * rows))
