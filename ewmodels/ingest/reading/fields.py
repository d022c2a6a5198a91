"""Describes the columns that a reader wants, and finds them among those that a file has."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from ewmodels.errors import UserError
from ewmodels.ingest.reading.limits import MOST_COLUMNS
from ewmodels.settings.spelling import plain_name
from ewmodels.warehouse.declaration import Table

TITLE_ROWS = 30
"""The header must be among this many first rows."""


@dataclass(frozen=True)
class Field:
    name: str
    type: str
    """A Spark type, or `id`, `choice` (text without case), `grade` (a number or a code) or `deadline`."""
    column: str
    """What the export calls it."""
    expected: bool = False
    """Whether a file without the column is refused."""
    required: bool = False
    """Whether a row without a value is set aside."""


def declared_fields(table: Table, renamed: Mapping[str, str]) -> list[Field]:
    """Return an input table's fields. `renamed` has the export's own name for some."""
    fields = []
    for column in table.supplied:
        kind = "deadline" if column.end_of_day else "choice" if column.one_of else column.type
        if column.name.endswith(("_id", "_code")):
            kind = "id"
        elif column.name == "grade":
            kind = "grade"
        expected = column.required or column.name in renamed or column.name in ("grade", "value")
        fields.append(Field(column.name, kind, renamed.get(column.name, column.name), expected, column.required))
    return fields


def listed_fields(columns: str) -> list[Field]:
    """Build fields from a list such as `id! name:string? due_at:timestamp`.

    The type is `bigint` unless given. `!` marks a value that no row may lack, and `?` a column that an export may.
    """
    fields = []
    for entry in columns.split():
        name, _, kind = entry.rstrip("!?").partition(":")
        fields.append(Field(name, kind or "bigint", name, not entry.endswith("?"), entry.endswith("!")))
    return fields


def count_matches(fields: Sequence[Field], names: Iterable[str]) -> int:
    return len({plain_name(field.column) for field in fields} & set(map(plain_name, names)))


def locate(fields: Sequence[Field], names: Sequence[str], where: object, fix: str) -> dict[str, str]:
    """Map each field that has a column among `names` to that column. Refuse a doubled or missing expected column."""
    refuse_many_columns(len(names), where)
    found = {}
    for field in fields:
        matches = [name for name in names if plain_name(name) == plain_name(field.column)]
        if len(matches) > 1:
            raise UserError(f"{where} has {len(matches)} columns named `{field.column}`. Remove or rename the others.")
        if matches:
            found[field.name] = matches[0]
    if missing := [f"`{field.column}`" for field in fields if field.expected and field.name not in found]:
        # With no match at all, the first row may be a student's rather than a header.
        has = f" Its columns are: {', '.join(filter(None, names[:20]))}." if found else ""
        raise UserError(f"{where} has no column {', '.join(missing)}.{has} {fix}")
    return found


def find_header(rows: Sequence[Sequence[str]], fields: Sequence[Field]) -> tuple[int, int]:
    """Return how many fields the best of the first rows names, and that row's position."""
    matches = [count_matches(fields, row[: MOST_COLUMNS + 1]) for row in rows[:TITLE_ROWS]] or [0]
    return max(matches), matches.index(max(matches))


def refuse_many_columns(count: int, where: object) -> None:
    if count > MOST_COLUMNS:
        raise UserError(f"{where} has over {MOST_COLUMNS:,} columns, which is the limit. Export fewer of them.")
