"""Looks at the top of a file to learn its format, header and conventions. Starts no Spark job."""

import codecs
import csv
import gzip
import io
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet

from ewmodels.errors import UserError
from ewmodels.ingest.reading.conventions import Conventions, observed_conventions
from ewmodels.ingest.reading.fields import Field, count_matches, locate
from ewmodels.settings.sources import SourceSettings

FORMATS = {
    **dict.fromkeys((".csv", ".tsv", ".txt"), "text"),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), "json"),
    ".parquet": "parquet",
    ".xlsx": "workbook",
}
SAMPLE_BYTES = 256 * 1024
SAMPLE_ROWS = 2000
TITLE_ROWS = 30


@dataclass(frozen=True)
class Layout:
    """The format, columns and conventions of a file. Files with equal layouts are read in one scan."""

    format: str
    names: tuple[str, ...]
    """Every column. A nested one has dots in its name."""
    found: tuple[tuple[str, str], ...]
    """Each field that the file has, with its column."""
    conventions: Conventions
    delimiter: str = ""
    titles: tuple[str, ...] = ()
    """The rows above the header, each with its cells run together."""
    line_end: str = "\n"
    schema: pa.Schema | None = None


def format_of(path: Path) -> str | None:
    return FORMATS.get(Path(path.name.removesuffix(".gz")).suffix.lower())


def _open(path: Path) -> Any:
    return gzip.open(path) if path.suffix == ".gz" else path.open("rb")


def top_of(path: Path, source: SourceSettings) -> tuple[str, bool]:
    """Return the file's first whole lines, and whether they are the whole file."""
    with _open(path) as file:
        data = file.read(SAMPLE_BYTES)
    whole = len(data) < SAMPLE_BYTES
    try:
        text = codecs.getincrementaldecoder(source.encoding)().decode(data, whole).removeprefix("\ufeff")
    except UnicodeError:
        text = "\0"
    if "\0" in text:
        raise UserError(
            f"{path} is not {source.encoding} text. Save it as UTF-8, or set `{source.key}.encoding`, "
            'such as "windows-1252" or "utf-16".'
        )
    return (text if whole else re.sub(r"(?<=[\r\n])[^\r\n]*\Z", "", text)), whole


def layout_of(
    path: Path, fields: Sequence[Field], source: SourceSettings, fix: str, quoted: bool, check_quotes: bool
) -> Layout | None:
    """Work out a file's layout, or return None for an empty file.

    Unless `quoted`, a tab-separated file has backslash escapes and no quoting. `check_quotes` reads a text file to its
    end to look for an unclosed quote; otherwise only a small file is checked.
    """
    if format_of(path) == "parquet":
        return _parquet(path, fields, source, fix)
    text, whole = top_of(path, source)
    if not text.strip():
        return None
    if format_of(path) == "json":
        return _json(path, text, whole, fields, source, fix)

    def parse(delimiter: str, lines: Iterable[str] | None = None) -> Any:
        quoting: Any = csv.QUOTE_MINIMAL if quoted or delimiter != "\t" else csv.QUOTE_NONE
        strict, lines = lines is not None, lines or io.StringIO(text, newline="")
        return csv.reader(lines, delimiter=delimiter, quoting=quoting, skipinitialspace=True, strict=strict)

    csv.field_size_limit(SAMPLE_BYTES)
    delimiter = max(",;\t|", key=lambda mark: find_header(list(islice(parse(mark), TITLE_ROWS)), fields)[0])
    rows = list(islice(parse(delimiter), SAMPLE_ROWS))
    if whole or check_quotes:
        with _open(path) as file:
            _refuse_open_quote(path, parse(delimiter, io.TextIOWrapper(file, source.encoding, "replace", "")))
    header = find_header(rows, fields)[1]
    names = tuple(name.strip() for name in rows[header])
    found = locate(fields, names, path, fix)
    sample = {
        name: [row[n] for row in rows[header + 1 :] if (n := names.index(c)) < len(row)] for name, c in found.items()
    }
    conventions = observed_conventions(fields, sample, whole and len(rows) < SAMPLE_ROWS, source, delimiter == ";")
    titles = tuple(filter(None, ("".join(cell.strip() for cell in row) for row in rows[:header])))
    kind = "escaped" if delimiter == "\t" and not quoted else "text"
    return Layout(
        kind,
        names,
        tuple(found.items()),
        conventions,
        delimiter,
        titles,
        "\r" if "\r" in text and "\n" not in text else "\n",
    )


def find_header(rows: Sequence[Sequence[str]], fields: Sequence[Field]) -> tuple[int, int]:
    """Find the header among the first rows. Return how many fields the best row names, and that row's position."""
    matches = [count_matches(fields, row) for row in rows[:TITLE_ROWS]] or [0]
    return max(matches), matches.index(max(matches))


def _refuse_open_quote(path: Path, reader: Any) -> None:
    """Refuse a file with a quote that is never closed, which would swallow the rows after it without a trace."""
    line = 0
    while True:
        try:
            next(reader)
        except StopIteration:
            return
        except csv.Error:
            if reader.line_num > line + 1:
                raise UserError(
                    f"{path}: a quote opens on line {line + 1} and is not closed. Correct it there."
                ) from None
        line = reader.line_num


def _json(
    path: Path, text: str, whole: bool, fields: Sequence[Field], source: SourceSettings, fix: str
) -> Layout | None:
    records = [dict(_flatten(record)) for record in islice(_objects(text), SAMPLE_ROWS)]
    if not records:
        if text.split() in (["[]"], ["[", "]"]):
            return None
        if whole:
            raise UserError(f"{path} holds no JSON object. Export it as JSON Lines, one object a line.")
    names = tuple(sorted({name for record in records for name in record}))
    # A property with no value is left out, so its absence from the first records proves nothing.
    lenient = [Field(f.name, f.type, f.column, f.required and bool(records)) for f in fields]
    found = {field.name: field.column for field in fields} | locate(lenient, names, path, fix)
    sample = {name: [str(r[column]) for r in records if r.get(column) is not None] for name, column in found.items()}
    conventions = observed_conventions(fields, sample, whole and len(records) < SAMPLE_ROWS, source)
    document = text.lstrip().startswith("[")
    return Layout("json array" if document else "json", names, tuple(found.items()), conventions)


def _objects(text: str) -> Iterator[dict[str, Any]]:
    decoder, start = json.JSONDecoder(), text.find("{")
    while start >= 0:
        try:
            record, end = decoder.raw_decode(text, start)
            yield record
        except ValueError:
            end = text.find("\n", start) % (len(text) + 1)
        start = text.find("{", end)


def _flatten(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in record.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _parquet(path: Path, fields: Sequence[Field], source: SourceSettings, fix: str) -> Layout:
    try:
        stored = pyarrow.parquet.read_metadata(path).schema
    except pa.ArrowInvalid, OSError:
        raise UserError(f"{path} is not a whole Parquet file. Export or copy it again.") from None
    schema = stored.to_arrow_schema().remove_metadata()
    names = tuple(leaf.name for field in schema for leaf in field.flatten())
    found = locate(fields, names, path, fix)
    return Layout(
        "parquet", names, tuple(found.items()), observed_conventions(fields, {}, False, source), schema=schema
    )
