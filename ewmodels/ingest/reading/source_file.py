"""Lists the files of an export, those inside its zips included, and opens them."""

import gzip
import io
import shutil
import zipfile
import zlib
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePath
from typing import IO, Any, NamedTuple

from ewmodels.errors import UserError
from ewmodels.ingest.reading.limits import MOST_LINE_BYTES, megabytes, most_unpacked_bytes
from ewmodels.settings.sources import SourceSettings

FORMATS = {
    **dict.fromkeys((".csv", ".tsv", ".txt"), "text"),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), "json"),
    ".parquet": "parquet",
    ".xlsx": "workbook",
}
_HIDDEN = (".", "_", "~$")


class ZipMember(NamedTuple):
    archive: Path
    name: str
    size: int
    unpack_to: Path


@dataclass(frozen=True)
class SourceFile:
    """A file, or a piece of a database that the ledger treats as one."""

    name: str
    """`source/path`, with the path relative to the source. It is the `source_file` of its rows."""
    path: Path | None
    """Where a person would look for it. For a member of a zip, that is the zip's path and then the member's."""
    part: str
    """Which of the export's tables it holds. Any log is `events`."""
    digest: str | None = None
    """For a piece with no path, a text that changes whenever its rows do. None means that it is read every time."""
    member: ZipMember | None = None

    @property
    def source(self) -> str:
        return self.name.partition("/")[0]

    @property
    def relative(self) -> PurePath:
        return PurePath(self.name.partition("/")[2])

    @property
    def gzipped(self) -> bool:
        return self.name.lower().endswith(".gz")

    @property
    def format(self) -> str | None:
        """One of the values of `FORMATS`, or None if the file's ending names no format that can be read."""
        found = FORMATS.get(PurePath(self.name.lower().removesuffix(".gz")).suffix) if self.path else None
        return None if self.gzipped and found in ("parquet", "workbook") else found

    @property
    def size(self) -> int:
        return self.member.size if self.member else self.local.stat().st_size

    @property
    def modified_ns(self) -> int:
        return (self.member.archive if self.member else self.local).stat().st_mtime_ns

    @property
    def local(self) -> Path:
        """The file on disk. A member of a zip is unpacked when this is first asked for."""
        assert self.path
        if self.member and not self.member.unpack_to.exists():
            self.member.unpack_to.parent.mkdir(parents=True, exist_ok=True)
            with _opened_zip(self.member.archive) as archive, self.member.unpack_to.open("wb") as unpacked:
                shutil.copyfileobj(archive.open(self.member.name), unpacked)
        return self.member.unpack_to if self.member else self.path

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """Open the file's bytes, unpacked if it is gzipped."""
        opener: Any = gzip.open if self.gzipped else open
        try:
            with opener(self.local, "rb") as content:
                yield content
        except EOFError, gzip.BadGzipFile, zlib.error:
            raise UserError(
                f"{self.path} is not a whole gzip file: it is cut short or damaged. Download it again."
            ) from None

    @contextmanager
    def text(self, source: SourceSettings) -> Iterator[IO[str]]:
        """Open the file as text, with its line endings as they are."""
        try:
            with self.open() as content:
                yield io.TextIOWrapper(
                    content, "utf-8-sig" if source.encoding == "utf-8" else source.encoding, newline=""
                )
        except UnicodeError:
            raise UserError(
                f"{self.path} is not {source.encoding} text. Save it as UTF-8, or set `{source.key}.encoding`, "
                'such as "windows-1252" or "utf-16".'
            ) from None

    def cut_short(self) -> UserError:
        return UserError(
            f"{self.path} ends in the middle of a row, so it seems to be cut short. Export it again, or if it is "
            "whole, end its last line with a line break."
        )

    def lines(self, source: SourceSettings) -> Generator[str]:
        with self.text(source) as text:
            for line in iter(partial(text.readline, MOST_LINE_BYTES), ""):
                if len(line) == MOST_LINE_BYTES:
                    raise UserError(
                        f"{self.path} has a line of over {megabytes(MOST_LINE_BYTES)}, which is the limit. "
                        "Export it with one row a line, and without its longest column."
                    )
                yield line


def list_files(source: str, root: Path, scratch: Path) -> Iterator[SourceFile]:
    """Yield every file under `root`, or `root` itself, with an empty `part`. Hidden and lock files are skipped."""
    for path in sorted(root.rglob("*")) if root.is_dir() else [root]:
        relative = path.relative_to(root if root.is_dir() else root.parent)
        if not path.is_file() or any(part.startswith(_HIDDEN) for part in relative.parts):
            continue
        if path.suffix.lower() != ".zip":
            yield SourceFile(f"{source}/{relative}", path, "")
            continue
        with _opened_zip(path) as archive:
            members = [member for member in archive.infolist() if not member.is_dir()]
        refuse_large_unpacked(path, sum(member.file_size for member in members), path.stat().st_size)
        for member in sorted(members, key=lambda member: member.filename):
            # Dropping these parts keeps a member inside the scratch folder, whatever its name.
            inside = [part for part in member.filename.replace("\\", "/").split("/") if part not in ("", ".", "..")]
            if inside and not any(part.startswith(_HIDDEN) for part in inside):
                name = f"{source}/{relative.joinpath(*inside)}"
                packed = ZipMember(path, member.filename, member.file_size, scratch / "unzipped" / name)
                yield SourceFile(name, path.joinpath(*inside), "", member=packed)


def refuse_large_unpacked(path: Path | None, unpacked_bytes: int, packed_bytes: int) -> None:
    if unpacked_bytes > (limit := most_unpacked_bytes(packed_bytes)):
        raise UserError(
            f"{path} unpacks to over {megabytes(limit)}, which is the limit for a file of its size. "
            "If it is a real export, unpack it yourself."
        )


@contextmanager
def _opened_zip(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    # zipfile raises RuntimeError for a password, and its subclass NotImplementedError for an unknown method.
    except zipfile.BadZipFile, zlib.error, EOFError, RuntimeError:
        raise UserError(
            f"{path} cannot be unzipped: it is cut short, damaged, protected by a password or packed by a rare method. "
            "Download it again, or unpack it yourself."
        ) from None
