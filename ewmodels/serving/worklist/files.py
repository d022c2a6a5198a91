"""Writes each adviser's list as a file of its own, for Excel or a CRM."""

import hashlib
import re
from collections import Counter
from collections.abc import Collection
from functools import partial
from pathlib import Path

import pyarrow as pa
from pyarrow import compute as pc

from ewmodels.errors import UserError
from ewmodels.serving.sheets import csv_file, workbook, write_privately
from ewmodels.serving.worklist.published import PublishedLists, published_lists
from ewmodels.settings.site import Settings
from ewmodels.warehouse.reader import Reader

MANIFEST = ".worklists"
"""Names the files that were written in a folder, so that only those are ever removed."""
_LEFT_OUT = ("backfilled", "run_id")


def refresh_folder(settings: Settings) -> str | None:
    """Write the latest lists in `worklist.folder`, if that is set, and return a line for the run's summary."""
    if not (folder := settings.worklist.folder):
        return None
    if not (reader := Reader(settings)).records("from worklist_counts limit 1") and not (folder / MANIFEST).exists():
        return None
    files = write_lists(published_lists(reader, None, None), folder, settings.worklist.format, everyone=True)
    return f"Wrote {len(files):,} list(s) in {folder}."


def default_folder(settings: Settings) -> Path:
    return settings.folder / "worklists"


def remove_lists(folder: Path, keep: Collection[str] = ()) -> None:
    """Remove the lists that were written in a folder, but for those named in `keep`."""
    for name in _written(folder).difference(keep):
        (folder / Path(name).name).unlink(missing_ok=True)


def _written(folder: Path) -> set[str]:
    return set((folder / MANIFEST).read_text("utf-8").split()) if (folder / MANIFEST).exists() else set()


def write_lists(lists: PublishedLists, folder: Path, form: str, everyone: bool) -> list[Path]:
    """Write a file for each adviser, even if their list is empty.

    If these are the lists of `everyone`, any other list that was written there is out of date, and is removed.
    """
    if form not in ("xlsx", "csv"):
        raise UserError(f"A list cannot be written as {form!r}. Choose xlsx or csv.")
    rows, advisers = _for_a_sheet(lists.rows), [count["adviser_id"] for count in lists.counts]
    writers = {}
    for adviser, stem in zip(advisers, _stems(advisers), strict=True):
        own = rows.filter(pc.field("adviser_id").is_null() if adviser is None else pc.field("adviser_id") == adviser)
        # Without the byte order mark, Excel misreads accents.
        write = partial(csv_file, own, encoding="utf-8-sig") if form == "csv" else partial(workbook, {"list": own})
        writers[f"{stem}.{form}"] = write
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        names = "\n".join(sorted(_written(folder) | writers.keys()))
        write_privately(folder, {MANIFEST: lambda file: file.write_text(names, "utf-8"), **writers})
        if everyone:
            remove_lists(folder, keep=writers)
    except OSError as error:
        raise UserError(f"Cannot write the lists in {folder}: {error.strerror}. Name another folder.") from None
    return [folder / name for name in writers]


def _stems(advisers: Collection[str | None]) -> list[str]:
    """Return a file name for each adviser. An id that cannot be a file's name, as it is, gains a hash of itself."""
    folded = Counter(adviser.casefold() for adviser in advisers if adviser)

    def stem(adviser: str) -> str:
        safe = re.sub(r"[^\w@.-]+", "-", adviser)[:50]
        is_own = safe == adviser and folded[adviser.casefold()] == 1
        return f"worklist-{safe}" + ("" if is_own else f"-{hashlib.sha256(adviser.encode()).hexdigest()[:8]}")

    return [stem(adviser) if adviser else "worklist_no_adviser" for adviser in advisers]


def _for_a_sheet(rows: pa.Table) -> pa.Table:
    """Round the risks, and give times as local ones, since a workbook knows no time zones."""
    changed = {name: pc.round(rows[name], 2) for name in ("risk", "risk_change_7d", "leave_probability")}
    changed["last_contact_at"] = pc.local_timestamp(rows["last_contact_at"])
    return pa.table({name: changed.get(name, rows[name]) for name in rows.column_names if name not in _LEFT_OUT})
