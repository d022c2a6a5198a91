"""Exports a term snapshot from the warehouse: whole, under pseudonyms, or as aggregates."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from ewmodels.errors import CheckFailed, UserError
from ewmodels.results import ExportResult
from ewmodels.serving.snapshot_tables import TERM_SNAPSHOTS
from ewmodels.serving.snapshots.checksum import checksum
from ewmodels.serving.snapshots.files import Export
from ewmodels.serving.snapshots.suppression import COUNTS, LEVELS, aggregate
from ewmodels.settings.secret import key_for, keyed_hash
from ewmodels.settings.site import Settings
from ewmodels.warehouse.reader import Reader

FORMATS = ("csv", "parquet", "xlsx")
PEOPLE = ("student_id", "adviser_id")
_FOR_AGGREGATES = ("snapshot", "term_id", "as_of", "created_at", "model_versions", "backfilled", "checksum")


def verified(reader: Reader, name: str) -> tuple[dict[str, Any], pa.Table]:
    """Return a snapshot's entry in the register, and its rows. Refuse rows that do not match their checksum."""
    if not (found := reader.records("from snapshot_register where snapshot = ?", [name])):
        raise UserError(f"There is no snapshot named {name!r}. `ew snapshot list` shows them all.")
    columns = ", ".join(TERM_SNAPSHOTS.names)
    rows = reader.query(f"select {columns} from term_snapshots where snapshot = ?", [name])
    if checksum(rows, TERM_SNAPSHOTS.key) != found[0]["checksum"]:
        raise CheckFailed(
            f"Snapshot {name} does not match its checksum. If an erasure was interrupted, run it again; otherwise "
            "something else has written to `term_snapshots`, which needs restoring from a backup."
        )
    return found[0], rows


def write_export(
    settings: Settings,
    name: str,
    out: Path | None,
    form: str | None,
    overwrite: bool,
    study: str | None,
    by: str | None,
    min_cell: int | None,
) -> ExportResult:
    """Write an export to the file `out`, or under a default name in that folder."""
    ending = out.suffix.lstrip(".").lower() if out and not out.is_dir() else ""
    form = form or ending or "csv"
    if form not in FORMATS or (ending in FORMATS and ending != form):
        raise UserError(f"{out or form} must end in .csv, .parquet or .xlsx, and agree with --format.")
    if by and by not in LEVELS:
        raise UserError(f"An export cannot be aggregated by {by!r}. Choose from: {', '.join(LEVELS)}.")
    if min_cell is not None and (not by or min_cell < 2):
        raise UserError("--min-cell goes with --aggregate, and is at least 2.")
    found = export(settings, name, study, by, min_cell or settings.privacy.min_cell)
    words = [name, by and f"by-{by}", "pseudonyms" * (study is not None)]
    place = out or Path()
    file = place / f"{'-'.join(filter(None, words))}.{form}" if place.is_dir() else place
    return ExportResult(len(found.rows), found.write(file, form, overwrite))


def export(settings: Settings, name: str, study: str | None, by: str | None, least: int) -> Export:
    """Build the export of a snapshot.

    With `study`, people go by pseudonyms that are the same in every export for that study.
    """
    entry, rows = verified(Reader(settings), name)
    columns = list(TERM_SNAPSHOTS.columns)
    about = {
        key: _text(value) for key, value in entry.items() if value is not None and (not by or key in _FOR_AGGREGATES)
    }
    if entry["amended_at"]:
        about["amended"] = "An erasure has removed rows since this snapshot was taken."
    if settings.simulated:
        about["simulated"] = "These students are simulated."
    if study is not None:
        rows = _pseudonymous(rows, key_for(settings, f"pseudonyms:{study}", create=True) or b"")
        columns = [replace(c, description=f"{c.description} A pseudonym.") if c.name in PEOPLE else c for c in columns]
        about["pseudonyms"] = f"Keyed hashes{study and f' for the study {study}'}. The rows are still personal data."
    if not by:
        # In the order of the real ids, pseudonyms could be read off against a sorted roster.
        return Export(rows.sort_by([(key, "ascending") for key in TERM_SNAPSHOTS.key]), columns, about)

    about["suppression"] = (
        f"A group is withheld if fewer than {least} of its students are unflagged, or some but fewer than {least} "
        "are flagged. More are withheld so that none can be worked out from a total."
    )
    groups = [column for level in LEVELS[by] for column in columns if column.name == level]
    return Export(aggregate(rows, by, least), [*groups, *COUNTS], about)


def _pseudonymous(rows: pa.Table, key: bytes) -> pa.Table:
    for name in PEOPLE:
        # The letter keeps a spreadsheet from reading a pseudonym as a number.
        names = [value and name[0] + keyed_hash(key, f"{name}:{value}")[:20] for value in rows[name].to_pylist()]
        rows = rows.set_column(rows.column_names.index(name), name, pa.array(names, pa.string()))
    return rows


def _text(value: object) -> str:
    return ", ".join(value) if isinstance(value, list) else str(value)
