"""Deletes erased students from the PostgreSQL copy, and makes sure that they are gone."""

from typing import Protocol

import pyarrow as pa
from psycopg import Connection
from psycopg.sql import SQL, Identifier

from ewmodels.errors import UserError
from ewmodels.serving.postgres.connection import changing, connected
from ewmodels.serving.postgres.copy import Fingerprints, WarehouseFiles, loaded_parts, record_parts, refuse_another
from ewmodels.serving.postgres.schema import LOADS, MARK, existing, names
from ewmodels.serving.tables import FOR_BI
from ewmodels.settings.site import Settings
from ewmodels.warehouse.declaration import Table


class Students(Protocol):
    def suspects(self, ids: list[str]) -> list[str]:
        """Return those of the ids under which some row may be theirs."""

    def among(self, table: Table, rows: pa.Table) -> list[dict[str, str | None]]:
        """Return the rows that are theirs."""


def erase_in_copy(settings: Settings, students: Students, before: Fingerprints) -> int:
    """Delete the students' rows, and return how many there were.

    `before` has the warehouse's fingerprints from before they were deleted there.
    """
    source, schema = WarehouseFiles.find(settings), settings.postgres.schema_name
    after = source.fingerprints
    with connected(settings) as connection:
        with changing(connection, schema):
            ours = {name for name, (comment, _) in existing(connection, schema).items() if comment.endswith(MARK)}
            loaded = loaded_parts(connection, schema) if LOADS.name in ours else {}
            refuse_another(schema, loaded, source)
            tables = [table for table in FOR_BI if table.name in ours and "student_id" in table.names]
            listings = (SQL("SELECT DISTINCT student_id FROM {}").format(Identifier(schema, t.name)) for t in tables)
            suspects = students.suspects(list({own for query in listings for (own,) in connection.execute(query)}))
            deleted = sum(_delete(connection, schema, table, students, suspects) for table in tables if suspects)
            # What was up to date has now lost the same rows on both sides, and need not travel again.
            same = {part: after.get(part) for part in loaded if loaded[part] == before.get(part) != after.get(part)}
            record_parts(connection, schema, same)
        for table in tables:
            # The planner's statistics quote sample ids.
            connection.execute(SQL("VACUUM (ANALYZE) {}").format(Identifier(schema, table.name)))
    return deleted


def _delete(connection: Connection, schema: str, table: Table, students: Students, suspects: list[str]) -> int:
    columns = [name for name in table.names if name in ("student_id", "course_id", "run_id")]
    rows = SQL("FROM {} WHERE student_id = ANY(%s)").format(Identifier(schema, table.name))
    found = connection.execute(SQL("SELECT DISTINCT {} {}").format(names(columns), rows), [suspects]).fetchall()
    if not found:
        return 0
    theirs = students.among(table, pa.table([list(map(str, column)) for column in zip(*found, strict=True)], columns))
    values = [suspects, *([row[name] for row in theirs] for name in columns)]
    arrays = SQL(", ").join(SQL("%s::text[]") for _ in columns)
    rows += SQL(" AND ({}) IN (SELECT * FROM unnest({}))").format(names(columns), arrays)
    deleted = connection.execute(SQL("DELETE ") + rows, values).rowcount
    if connection.execute(SQL("SELECT 1 ") + rows, values).fetchone():
        raise UserError(
            f"The student is still in {schema}.{table.name} in PostgreSQL, so a rule or trigger there stops deletions."
        )
    return deleted
