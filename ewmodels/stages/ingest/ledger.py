"""Tells new and changed files from those already loaded."""

import hashlib
from dataclasses import asdict, dataclass, field, replace
from datetime import date

from ewmodels.errors import UserError
from ewmodels.sources.source import SourceFile
from ewmodels.stages.run import Run
from ewmodels.warehouse.tables.ingest import SOURCE_FILES


@dataclass
class Entry:
    source_file: str
    part: str
    size: int
    modified_ns: int
    digest: str
    timezone: str
    run_id: str
    copy_of: str | None = None
    days: list[date] = field(default_factory=list)


class Ledger:
    def __init__(self, run: Run) -> None:
        self._run = run
        self.before = {
            row["source_file"]: Entry(**row) for row in run.warehouse.read(SOURCE_FILES).toArrow().to_pylist()
        }
        self.after = dict(self.before)
        zone = run.settings.zone
        if other := next((e.timezone for e in self.before.values() if e.days and e.timezone != zone), None):
            raise UserError(
                f"The warehouse's events were bucketed in {other}, but {run.settings.file} now says {zone}. "
                "Set `timezone` back, or ingest into a new `warehouse.path`."
            )

    def fresh(self, files: list[SourceFile]) -> list[SourceFile]:
        """The files to read. A file is hashed only if its size or time has changed."""
        changed = []
        for file in files:
            status, known = file.path.stat(), self.before.get(file.name)
            if known and (known.size, known.modified_ns) == (status.st_size, status.st_mtime_ns):
                continue
            with file.path.open("rb") as content:
                digest = hashlib.file_digest(content, "sha256").hexdigest()
            if known and known.digest == digest:
                self.after[file.name] = replace(known, modified_ns=status.st_mtime_ns)
                continue
            zone, run_id = self._run.settings.zone, self._run.id
            self.after[file.name] = Entry(
                file.name, file.part, status.st_size, status.st_mtime_ns, digest, zone, run_id
            )
            changed.append(file)

        # A new name with known content is the same delivery again.
        added = {file.name for file in changed} - self.before.keys()
        loaded = {(e.part, e.digest): name for name, e in self.after.items() if name not in added and not e.copy_of}
        for name in sorted(added):
            entry = self.after[name]
            if (first := loaded.setdefault((entry.part, entry.digest), name)) != name:
                entry.copy_of = first
        return [file for file in changed if not self.after[file.name].copy_of]

    def commit(self) -> None:
        if self.after != self.before:
            warehouse = self._run.warehouse
            warehouse.overwrite(
                SOURCE_FILES, warehouse.rows(SOURCE_FILES, map(asdict, self.after.values())).coalesce(1)
            )
