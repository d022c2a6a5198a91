"""Tells new and changed files from those already loaded."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime
from typing import Any

from ewmodels.errors import UserError
from ewmodels.ingest.reading.source_file import SourceFile, refuse_large_unpacked
from ewmodels.settings.site import Settings

EMPTY = hashlib.sha256().hexdigest()
READER_VERSION = 5
"""Raise this when a change would read an old file differently. Every file that is still there is then read again."""
NOTATION = {"date_order", "decimal", "day_numbers"}
CHANGE_NO_ROW = {"path", "user", "password_env", "rolling"}


@dataclass
class Entry:
    source_file: str
    part: str
    size: int
    modified_ns: int
    digest: str
    settings: str
    timezone: str
    run_id: str
    copy_of: str | None = None
    days: list[date] = field(default_factory=list)
    merged: bool = False
    rolling: bool | None = False
    reader_version: int | None = READER_VERSION
    notation: list[str] | None = None

    @property
    def source(self) -> str:
        return self.source_file.partition("/")[0]

    @property
    def reading(self) -> tuple[object, ...]:
        """All that decides which rows the file gives."""
        return self.digest, self.settings, self.reader_version

    @property
    def delivered(self) -> str:
        """A text that orders the files that hold a key: by a date in the path, then by time written.

        A database is newest.
        """
        if not self.modified_ns:
            return f"9999 {self.source_file}"
        named = re.findall(r"(?<!\d)(20\d\d)[-_/]?([01]\d)[-_/]?([0-3]\d)(?!\d)", self.source_file)
        day = "-".join(named[-1]) if named else datetime.fromtimestamp(self.modified_ns / 1e9, UTC).date()
        return f"{day} {self.modified_ns:020d} {self.source_file}"


class Ledger:
    def __init__(self, settings: Settings, stored: Iterable[Mapping[str, Any]], run_id: str) -> None:
        self._settings, self._run_id = settings, run_id
        self.before = {row["source_file"]: Entry(**row) for row in stored}
        self.after = {name: replace(entry) for name, entry in self.before.items()}
        self.superseded: set[str] = set()
        """Files that are gone, and whose rows a changed file under a new name now replaces."""
        self.misread: dict[str, set[str]] = defaultdict(set)
        """By source, the settings for dates and numbers that have been corrected since its files were read."""
        if other := next((e.timezone for e in self.before.values() if e.days and e.timezone != settings.zone), None):
            raise UserError(
                f"The warehouse's events were bucketed in {other}, but {settings.file} now says {settings.zone}. "
                "Set `timezone` back, or ingest into a new `warehouse.path`."
            )

    @property
    def is_of_older_reader(self) -> bool:
        """Whether some file is being read again because an older reader read it."""
        return any(old.reader_version != self.after.get(name, old).reader_version for name, old in self.before.items())

    def known(self, source: str) -> dict[str, Entry]:
        return {name: entry for name, entry in self.before.items() if entry.source == source}

    def fresh(self, files: list[SourceFile]) -> list[SourceFile]:
        """Return the files that must be read for the result to equal a full rebuild.

        They are the new files, the changed ones, and those that a changed one stood in for.
        """
        with ThreadPoolExecutor(4) as pool:
            entries = dict(zip((file.name for file in files), pool.map(self._entry, files), strict=True))
        wanted = {file.name for file in files if not file.path and file.digest is None}
        for name, entry in entries.items():
            known = self.before.get(name)
            for corrected in set((known and known.notation) or ()).difference(entry.notation or ()):
                self.misread[entry.source].add(corrected.partition("=")[0])
            if known and known.reading == entry.reading:
                self.after[name].modified_ns, self.after[name].size = entry.modified_ns, entry.size
                continue
            if known and entry.digest == EMPTY != known.digest:
                raise UserError(f"{name} is now empty, and would erase the rows it gave before. Export it again.")
            self.after[name] = entry
            wanted.add(name)
            if known and known.copy_of and known.copy_of not in entries:
                self._supersede(known.copy_of)

        for old in [self.before[name] for name in (wanted | self.superseded) & self.before.keys()]:
            for name in entries:
                other = self.after[name]
                same_days = old.merged and not set(old.days).isdisjoint(other.days)
                if other.copy_of == old.source_file or (other.part == old.part and (old.part != "events" or same_days)):
                    wanted.add(name)
        self._mark_copies([file.name for file in files if file.name in wanted and file.part == "events" and file.path])
        return [file for file in files if file.name in wanted]

    def edited(self) -> list[str]:
        """Return the files whose content has changed, or may have, and that are read in the same way as before."""
        pairs = ((self.before[name], self.after[name]) for name in self.before.keys() & self.after.keys())
        return [
            old.source_file
            for old, new in pairs
            if old.reading[1:] == new.reading[1:] and (old.digest != new.digest or not new.digest)
        ]

    def is_copy(self, file: SourceFile) -> bool:
        return bool(self.after[file.name].copy_of)

    def _supersede(self, name: str) -> None:
        self.superseded.add(name)
        self.after.pop(name, None)

    def _mark_copies(self, names: list[str]) -> None:
        """Mark each file of events whose content is already known as a copy: it is the same delivery again."""
        pending = set(names)
        loaded = {(e.source, e.digest): name for name, e in self.after.items() if name not in pending and not e.copy_of}
        # A file that is read again stays the original, since its stored events bear its name.
        originals = {(name, entry.digest) for name, entry in self.before.items() if not entry.copy_of}
        for name in sorted(names, key=lambda name: ((name, self.after[name].digest) not in originals, name)):
            entry = self.after[name]
            first = loaded.setdefault((entry.source, entry.digest), name)
            entry.copy_of = None if first == name else first

    def _entry(self, file: SourceFile) -> Entry:
        """Return the file's ledger entry. A file is hashed only if its size or time has changed."""
        size, modified_ns, digest = 0, 0, file.digest or ""
        if file.path:
            size, modified_ns, known = file.size, file.modified_ns, self.before.get(file.name)
            digest = known.digest if known and (known.size, known.modified_ns) == (size, modified_ns) else _digest(file)
        read_with = self._settings.sources[file.source].model_dump_json(
            exclude=CHANGE_NO_ROW, exclude_defaults=True, serialize_as_any=True
        )
        read_with += f"{self._settings.zone} {file.part == 'events' and self._settings.ingest.overlap == 'merge'}"
        settings = hashlib.sha256(read_with.encode()).hexdigest()[:16]
        entry = Entry(file.name, file.part, size, modified_ns, digest, settings, self._settings.zone, self._run_id)
        chosen = self._settings.sources[file.source].model_dump(include=NOTATION, exclude_none=True)
        return replace(entry, notation=[f"{name}={value}" for name, value in chosen.items()])


def _digest(file: SourceFile) -> str:
    """Return the SHA-256 of the file's unpacked content. Unpacking also proves that a gzip file is whole."""
    digest, unpacked, packed = hashlib.sha256(), 0, file.size
    with file.open() as content:
        while block := content.read(2**20):
            refuse_large_unpacked(file.path, unpacked := unpacked + len(block), packed)
            digest.update(block)
    return digest.hexdigest()
