"""Creates the tables of the PostgreSQL copy.

They are only ever added to, so a site's own views, grants and policies stay.
"""

from psycopg import Connection
from psycopg.sql import SQL, Composable, Identifier, Literal

from ewmodels.errors import UserError
from ewmodels.warehouse.declaration import Column, Table

LOADS = Table(
    "ew_loads",
    "What ewmodels has loaded here. Delete a table's rows from this one to have it loaded afresh.",
    (
        Column("table_name", "string", "The table.", required=True),
        Column("part", "string", "The night or term; `all` for a table that is loaded whole.", required=True),
        Column("fingerprint", "string", "Of the warehouse files that it was loaded from.", required=True),
        Column("loaded_at", "timestamp", "When.", required=True),
    ),
    key=("table_name", "part"),
)

MARK = " (Loaded by ewmodels.)"
TYPES = {"string": "text", "timestamp": "timestamptz", "double": "double precision", "float": "real"}
INDEXES: dict[str, list[tuple[str, ...]]] = {
    "dim_student": [("adviser_id",)],
    "worklist_current": [("adviser_id", "position")],
    "worklist": [("student_id", "as_of"), ("adviser_id", "as_of")],
    "student_risk_current": [("adviser_id", "caseload_rank")],
    "student_risk": [("student_id", "as_of"), ("adviser_id", "as_of")],
    "student_outlook": [("student_id", "as_of")],
    "course_risk_current": [("course_id",)],
    "course_risk": [("student_id", "as_of"), ("course_id", "as_of")],
    "grade_forecast_current": [("student_id",)],
    "course_summary": [("course_id", "as_of")],
    "enrollment_outcomes": [("student_id", "course_id")],
}


def names(columns: tuple[str, ...] | list[str]) -> Composable:
    return SQL(", ").join(map(Identifier, columns))


def existing(connection: Connection, schema: str) -> dict[str, tuple[str, dict[str, str | None]]]:
    """Return the comment of each relation in the schema, and those of its columns."""
    found = connection.execute(
        """
        SELECT relname, coalesce(obj_description(class.oid, 'pg_class'), ''),
               json_object_agg(attname, col_description(class.oid, attnum))
        FROM pg_class class
        JOIN pg_namespace space ON space.oid = relnamespace
        JOIN pg_attribute ON attrelid = class.oid AND attnum > 0 AND NOT attisdropped
        WHERE nspname = %s GROUP BY class.oid, relname
        """,
        [schema],
    )
    return {name: (comment, columns) for name, comment, columns in found}


def define(connection: Connection, schema: str, tables: tuple[Table, ...]) -> list[Table]:
    """Create what is missing, and return the tables that are new. A usual night alters nothing, so blocks no reader."""
    # IF NOT EXISTS would still need the right to create schemas.
    if not connection.execute("SELECT 1 FROM pg_namespace WHERE nspname = %s", [schema]).fetchone():
        connection.execute(SQL("CREATE SCHEMA {}").format(Identifier(schema)))
    present = existing(connection, schema)
    for table in tables:
        name = Identifier(schema, table.name)
        comment, columns = present.get(table.name, ("", {}))
        if table.name not in present:
            definitions = SQL(", ").join(_definition(column, column.required) for column in table.columns)
            connection.execute(SQL("CREATE TABLE {} ({})").format(name, definitions))
        elif not comment.endswith(MARK):
            raise UserError(
                f"{schema}.{table.name} in PostgreSQL was not made by ewmodels. Choose another `postgres.schema_name`."
            )
        if comment != table.description + MARK:
            connection.execute(SQL("COMMENT ON TABLE {} IS {}").format(name, Literal(table.description + MARK)))
        for column in table.columns:
            if columns and column.name not in columns:
                connection.execute(SQL("ALTER TABLE {} ADD {}").format(name, _definition(column, required=False)))
            if columns.get(column.name) != column.description:
                target = Identifier(schema, table.name, column.name)
                connection.execute(SQL("COMMENT ON COLUMN {} IS {}").format(target, Literal(column.description)))
    return [table for table in tables if table.name not in present]


def lock_new_tables(connection: Connection, schema: str, new: list[Table]) -> bool:
    """Turn row security on for the new tables if the schema uses it, and return whether it does.

    They then show nobody a row until the site gives them a policy, whatever has been granted.
    """
    uses_it = "SELECT 1 FROM pg_tables WHERE schemaname = %s AND rowsecurity"
    if not (new and connection.execute(uses_it, [schema]).fetchone()):
        return False
    for table in new:
        connection.execute(SQL("ALTER TABLE {} ENABLE ROW LEVEL SECURITY").format(Identifier(schema, table.name)))
    return True


def index(connection: Connection, schema: str, table: Table) -> None:
    """Add the key and indexes of a new table, once it is loaded.

    Building an index takes less time than filling it row by row.
    """
    name = Identifier(schema, table.name)
    # A primary key's columns may not be empty.
    key = SQL("PRIMARY KEY" if all(table.column(column).required for column in table.key) else "UNIQUE")
    connection.execute(SQL("ALTER TABLE {} ADD {} ({})").format(name, key, names(table.key)))
    for columns in INDEXES.get(table.name, []):
        connection.execute(SQL("CREATE INDEX ON {} ({})").format(name, names(columns)))
    connection.execute(SQL("ANALYZE {}").format(name))


def _definition(column: Column, required: bool) -> Composable:
    kind = TYPES.get(column.type, column.type)
    if column.name.endswith("_id") or column.name == "factor":
        # Ids need no language's sort order, and an index without one fills much faster.
        kind += ' COLLATE "C"'
    return SQL("{} {}").format(Identifier(column.name), SQL(kind + " NOT NULL" * required))
