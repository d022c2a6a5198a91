"""Writes the data dictionary from the table declarations.

Run `python -m ewmodels.serving.dictionary > docs/tables.md`.
"""

from ewmodels.academic.tables import INPUT_TABLES
from ewmodels.serving.snapshot_tables import SNAPSHOT_REGISTER, TERM_SNAPSHOTS
from ewmodels.serving.tables import FOR_BI
from ewmodels.warehouse.declaration import Column, Table, all_tables

OPENING = """# Tables

Every table of the warehouse. `python -m ewmodels.serving.dictionary > docs/tables.md` writes this page from the
declarations in each package's `tables.py`, which also give the schemas, structural checks and column comments.

Types are Spark's. A column in **bold** is never empty. Timestamps are instants; dates are in the institution's time
zone. [Queries](queries.md) shows the tables in use, and [BI tools](bi.md) how they join.
"""


def dictionary() -> str:
    tables = dict(all_tables())
    groups = {
        "Published tables": [table.name for table in FOR_BI],
        "Term snapshots": [SNAPSHOT_REGISTER.name, TERM_SNAPSHOTS.name],
        "Input tables": list(INPUT_TABLES),
    }
    groups["Working tables and records"] = sorted(tables.keys() - {name for names in groups.values() for name in names})
    contents = ["| Group | Tables |", "| --- | --- |"]
    contents += [f"| {group} | {', '.join(f'[`{n}`](#{n})' for n in names)} |" for group, names in groups.items()]
    parts = [OPENING.rstrip(), "\n".join(contents)]
    for group, names in groups.items():
        parts += [f"## {group}", *(_entry(tables[name]) for name in names)]
    return "\n\n".join(parts)


def _entry(table: Table) -> str:
    facts = [table.description]
    if table.key:
        facts.append(f"Key: `{', '.join(table.key)}`.")
    if table.partition_by:
        facts.append(f"Partitioned by `{table.partition_by}`.")
    if (copy := next((t for t in FOR_BI if t.name == table.name), table)).names != table.names:
        facts.append(f"PostgreSQL has the columns up to `{copy.names[-1]}`.")
    rows = ["| Column | Type | Meaning |", "| --- | --- | --- |", *map(_row, table.columns)]
    return "\n\n".join([f"### {table.name}", " ".join(facts), "\n".join(rows)])


def _row(column: Column) -> str:
    meaning = column.meaning
    if column.derived:
        meaning += " Filled by ingest."
    name = f"**`{column.name}`**" if column.required else f"`{column.name}`"
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in (name, f"`{column.type}`", meaning)) + " |"


if __name__ == "__main__":
    print(dictionary())
