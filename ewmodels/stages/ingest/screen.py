"""Sets aside the rows that cannot be used, and stops when a file has too many."""

from collections import Counter

from pyspark.sql import Column, DataFrame, Row
from pyspark.sql import functions as F

from ewmodels.errors import UserError
from ewmodels.warehouse.declaration import Table


def with_problems(rows: DataFrame, table: Table) -> DataFrame:
    """The table's columns, with the reader's `problem` or else the first rule of the declaration that a row breaks."""
    given = {name: F.col(name) if name in rows.columns else F.lit(None) for name in (*table.names, "problem", "record")}
    value = {column.name: given[column.name].try_cast(column.type) for column in table.columns}
    problems: list[Column] = [given["problem"].cast("string")]
    for column in table.supplied:
        name = column.name
        if column.required:
            problems.append(F.when(value[name].isNull(), f"`{name}` is empty"))
        if column.between:
            low, high = column.between
            outside = (value[name] < low) | (value[name] > F.lit(high).cast("double"))
            problems.append(F.when(outside, f"`{name}` is under {low}" + ("" if high is None else f" or over {high}")))
        if column.one_of:
            problems.append(
                F.when(~value[name].isin(*column.one_of), f"`{name}` is not one of {', '.join(column.one_of)}")
            )
    problem = F.coalesce(*problems)
    record = F.coalesce(
        given["record"], F.to_json(F.struct(*(c.name for c in table.supplied if c.name in rows.columns)))
    )
    return rows.select(
        *(value[name].alias(name) for name in table.names),
        problem.alias("problem"),
        F.when(problem.isNotNull(), record).alias("record"),
    )


def refuse_bad_files(counts: list[Row], max_share: float) -> None:
    """`counts` has `source_file`, `problem` and `rows`."""
    totals: Counter[str] = Counter()
    problems: dict[str, Counter[str]] = {}
    for count in counts:
        totals[count.source_file] += count.rows
        if count.problem:
            problems.setdefault(count.source_file, Counter())[count.problem] += count.rows
    for file, found in sorted(problems.items()):
        if found.total() > max_share * totals[file]:
            causes = "; ".join(f"{problem} ({rows:,})" for problem, rows in found.most_common(3))
            raise UserError(
                f"{file}: {found.total():,} of {totals[file]:,} rows cannot be used: {causes}. "
                "Correct the file and run again. Nothing was loaded."
            )
