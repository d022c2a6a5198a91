"""Reads JSON files. Spark reads JSON Lines as they are; any other kind of JSON file is first rewritten as lines."""

import gzip
import json
import mmap
import re
from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from itertools import batched, chain, islice
from pathlib import Path
from typing import Any

from pyspark.sql import Column
from pyspark.sql import functions as F

from ewmodels.errors import UserError
from ewmodels.ingest.reading.conventions import Evidence
from ewmodels.ingest.reading.fields import Field, locate, refuse_many_columns
from ewmodels.ingest.reading.layout import Layout
from ewmodels.ingest.reading.limits import MOST_DOCUMENT_BYTES, MOST_LINE_BYTES, MOST_NESTING, megabytes
from ewmodels.ingest.reading.source_file import SourceFile
from ewmodels.settings.sources import SourceSettings
from ewmodels.settings.spelling import plain_name

RECORDS_AT_ONCE = 2000
PADDING = " \t\r\n\ufeff"
_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str)
"""Keeps each number as it is written, as Spark will."""
_BETWEEN_VALUES = re.compile(f"[{PADDING},]*")


def as_json_lines(file: SourceFile, source: SourceSettings, scratch: Path) -> Path:
    """Return a file of UTF-8 JSON Lines with the same content. Its path ends as the source file's name does."""
    is_lines = _is_json_lines(file, source)
    if is_lines and source.encoding == "utf-8":
        _refuse_cut_line(file)
        return file.local
    copy = scratch / "as-lines" / file.name
    if not copy.exists():
        texts = file.lines(source) if is_lines else _document_lines(file, source)
        copy.parent.mkdir(parents=True, exist_ok=True)
        opener: Any = gzip.open if file.gzipped else open
        with opener(copy, "wt", encoding="utf-8", newline="") as out:
            out.writelines(texts)
    return copy


def values_of_line(line: Column, value_type: str) -> Column:
    """Return the array of a line's JSON values, or null if the line is not JSON from its start to its end.

    Asked for one value, Spark ignores whatever follows it. Inside brackets, it must parse the whole line.
    """
    listed = F.when(line.startswith("["), line).otherwise(F.concat(F.lit("["), line, F.lit("]")))
    # Some writers put nothing between one object and the next.
    separated = F.regexp_replace(listed, r"\}\s*\{", "},{")
    return F.coalesce(*(F.from_json(text, f"array<{value_type}>") for text in (listed, separated)))


def json_layout(
    file: SourceFile, lines: Path, fields: Sequence[Field], source: SourceSettings, fix: str, exact_names: bool
) -> Layout | None:
    """Return None for a file with no records. `lines` is the file as JSON Lines.

    A name may first appear in the last record, so all are read, unless the source fixes its names exactly.
    """
    own_names = {plain_name(field.column): field.name for field in fields}
    evidence, names, count = Evidence(fields), set[str](), 0
    empty = True
    with closing(_records(file, lines, source)) as records:
        for batch in islice(batched(records, RECORDS_AT_ONCE, strict=False), 1 if exact_names else None):
            count, columns = count + sum(map(bool, batch)), defaultdict(list)
            empty = False
            for record in batch:
                for name, value in record.items():
                    columns[name].append(value if isinstance(value, str) else None)
            refuse_many_columns(len(names := names | columns.keys()), file.path)
            for name, values in columns.items():
                if evidence.wants(own := own_names.get(plain_name(name), "")):
                    evidence.add(own, [value and value.encode(errors="replace") for value in set(values)])
    if empty:
        return None
    # A property with no value is left out, so only one that no row may lack can be expected.
    lenient = [replace(field, expected=field.required and bool(names)) for field in fields]
    found = {field.name: field.column for field in fields} | locate(lenient, sorted(names), file.path, fix)
    for name in found.keys() - {own_names.get(plain_name(name)) for name in names}:
        if evidence.wants(name):
            evidence.add(name, [])
    conventions = evidence.conventions(source, by_hand=True)
    return Layout("json", tuple(sorted(names)), tuple(found.items()), conventions, least_rows=count)


def _is_json_lines(file: SourceFile, source: SourceSettings) -> bool:
    """Say whether the file has whole values on each line, judging by its first two. Either reading is strict."""
    with file.text(source) as text:
        lines = (line.rstrip() for line in iter(partial(text.readline, MOST_LINE_BYTES), ""))
        first, second = islice(chain(filter(None, lines), ["", ""]), 2)
    return _is_whole(first) or (not first.lstrip().startswith("[") and second.startswith("{") and _is_whole(second))


def _refuse_cut_line(file: SourceFile) -> None:
    """Refuse JSON Lines whose last line has no ending and is not JSON. A gzip file has a checksum to show that."""
    if file.gzipped or not file.size:
        return
    with file.local.open("rb") as opened, mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ) as content:
        last = content[content.rfind(b"\n") + 1 :][:MOST_LINE_BYTES]
    try:
        list(_values(last.decode(errors="replace"), _DECODER))
    except ValueError:
        raise file.cut_short() from None
    except RecursionError:
        raise _too_deep(file) from None


def _is_whole(line: str) -> bool:
    with suppress(ValueError, RecursionError):
        return isinstance(_DECODER.decode(line), dict | list)
    return False


def _document_lines(file: SourceFile, source: SourceSettings) -> Iterator[str]:
    with file.text(source) as text:
        document = text.read(MOST_DOCUMENT_BYTES + 1)
    if len(document) > MOST_DOCUMENT_BYTES:
        raise UserError(
            f"{file.path} is over {megabytes(MOST_DOCUMENT_BYTES)}, the limit for JSON that is not JSON Lines. "
            "Export it with one object a line."
        )
    try:
        for value in _values(document, json.JSONDecoder(parse_float=str)):
            yield json.dumps(value) + "\n"
    except json.JSONDecodeError as error:
        raise UserError(
            f"{file.path} stops being JSON on line {error.lineno:,}: it is cut short or damaged. Export it again."
        ) from None
    except RecursionError:
        raise _too_deep(file) from None


def _values(text: str, decoder: json.JSONDecoder) -> Iterator[Any]:
    """Yield each value in a text of several. An array gives its items."""
    position = 0
    while (gap := _BETWEEN_VALUES.match(text, position)) and gap.end() < len(text):
        value, position = decoder.raw_decode(text, gap.end())
        yield from value if isinstance(value, list) else [value]


def _records(file: SourceFile, lines: Path, source: SourceSettings) -> Generator[dict[str, Any]]:
    """Yield each record, flattened. A line that is not JSON gives an empty one, and Spark will set it aside."""
    readable = file if lines == file.local else replace(file, path=lines, member=None)
    for line in readable.lines(source.model_copy(update={"encoding": "utf-8"})):
        try:
            values = list(_values(line, _DECODER))
        except ValueError:
            values = [None]
        except RecursionError:
            raise _too_deep(file) from None
        for value in values:
            yield dict(_flatten(value, file)) if isinstance(value, dict) else {}


def _flatten(record: dict[str, Any], file: SourceFile, prefix: str = "", depth: int = 1) -> Iterator[tuple[str, Any]]:
    if depth > MOST_NESTING:
        raise _too_deep(file)
    for name, value in record.items():
        if isinstance(value, dict):
            yield from _flatten(value, file, f"{prefix}{name}.", depth + 1)
        else:
            yield prefix + name, value


def _too_deep(file: SourceFile) -> UserError:
    return UserError(f"{file.path} nests JSON over {MOST_NESTING} levels deep, which is the limit. Export it flatter.")


def nested_schema(names: Iterable[str]) -> str:
    """Return a struct in which every leaf is text, so that Spark guesses no type and long ids keep their digits."""
    children: dict[str, list[str]] = defaultdict(list)
    for name in sorted(names):
        head, _, rest = name.partition(".")
        children[head] += [rest] if rest else []
    parts = (f"{backticked(head)}: {nested_schema(rest) if rest else 'string'}" for head, rest in children.items())
    return f"struct<{', '.join(parts)}>"


def backticked(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"
