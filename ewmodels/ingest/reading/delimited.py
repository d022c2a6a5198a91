"""Reads a CSV or TSV file to its end with a strict parser, to learn its layout and to prove that it is whole.

Spark's own parser never fails: after a quote that is not closed, it takes the rest of the file for one cell.
"""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import batched, chain, islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ewmodels.errors import UserError
from ewmodels.ingest.reading.conventions import Evidence
from ewmodels.ingest.reading.fields import TITLE_ROWS, Field, find_header, locate
from ewmodels.ingest.reading.layout import Layout
from ewmodels.ingest.reading.limits import MOST_LINE_BYTES, megabytes
from ewmodels.ingest.reading.parsing import BLANKS
from ewmodels.ingest.reading.source_file import SourceFile
from ewmodels.settings.sources import SourceSettings

DELIMITERS = ",;\t|"
ROWS_AT_ONCE = 5000
FEW_LINES = 4
DECORATION = re.compile(r"[-=+ ]{3,}|\(?\d+ rows?( affected| selected\.)?\)?")
"""The rule that a database's own client prints under the header, and the count that it prints at the end."""


def delimited_layout(
    file: SourceFile, fields: Sequence[Field], source: SourceSettings, fix: str, quoted: bool
) -> Layout | None:
    """Return None for an empty file. Unless `quoted`, a tab-separated file has backslash escapes and no quoting."""
    csv.field_size_limit(MOST_LINE_BYTES)
    with closing(file.lines(source)) as lines:
        top = list(islice(lines, TITLE_ROWS))
        delimiter = max(DELIMITERS, key=lambda mark: find_header(list(csv.reader(top, delimiter=mark)), fields)[0])
        escaped = delimiter == "\t" and not quoted
        parser = _StrictParser(file, delimiter, escaped)
        rows = parser.rows(chain(top, lines))
        first = list(islice(rows, TITLE_ROWS + 1))
        if not any(map(_joined, first)) and not any(map(_joined, rows)):
            return None
        header = find_header(first, fields)[1]
        names = tuple(name.strip() for name in first[header])
        found = locate(fields, names, file.path, fix)
        evidence, last = Evidence(fields), ""
        rule = next(filter(DECORATION.fullmatch, map(_joined, first[header + 1 : header + 2])), "")
        # A row is counted by its first wanted cell, unless a title or the header has the same text there.
        lead = names.index(next(iter(found.values()), names[0]))
        not_data, least_rows = [row[lead].strip(BLANKS + '"') for row in first[: header + 1] if len(row) > lead], 0
        for batch in batched(chain(first[header + 1 + bool(rule) :], rows), ROWS_AT_ONCE, strict=False):
            least_rows += _count_data([row[lead] for row in batch if len(row) > lead], not_data)
            last = next(filter(None, map(_joined, reversed(batch))), last)
            for name, column in found.items():
                if evidence.wants(name):
                    n = names.index(column)
                    evidence.add(name, [row[n] for row in batch if len(row) > max(n, 1)])
    if parser.ends_within_a_row(len(names)) and not DECORATION.fullmatch(last):
        raise file.cut_short()
    decorations = (*map(_joined, first[:header]), rule, last * bool(DECORATION.fullmatch(last)))
    return Layout(
        "escaped" if escaped else "text",
        names,
        tuple(found.items()),
        evidence.conventions(source, by_hand=True, semicolons=delimiter == ";"),
        delimiter,
        tuple(filter(None, decorations)),
        ("\r" if top[0].endswith("\r") else "\n") if parser.spans_lines or source.encoding != "utf-8" else None,
        least_rows=least_rows,
    )


def _count_data(cells: list[str], not_data: list[str]) -> int:
    texts = pc.utf8_trim(pa.array(cells, pa.string()), BLANKS + '"')
    skipped = pc.or_(
        pc.is_in(texts, pa.array(not_data)), pc.match_substring_regex(texts, f"^([-=+ ]*|{DECORATION.pattern})$")
    )
    return skipped.false_count


@dataclass
class _StrictParser:
    file: SourceFile
    delimiter: str
    escaped: bool
    spans_lines: bool = False
    last_line: str = ""
    last_widths: deque[int] = field(default_factory=lambda: deque(maxlen=FEW_LINES))

    def ends_within_a_row(self, width: int) -> bool:
        """Say whether the last line lacks both its ending and some cells, where the lines before it are whole."""
        *before, last = self.last_widths
        return (
            not self.last_line.endswith(("\n", "\r"))
            and bool(self.last_line.strip())
            and last < width == min(before[1:], default=0)
        )

    def rows(self, lines: Iterator[str]) -> Iterator[list[str]]:
        taken: list[str] = []

        def taking() -> Iterator[str]:
            for text in lines:
                taken.append(text)
                yield text

        line, source = 1, taking()
        reader = self._reader(source)
        while True:
            try:
                row = next(reader, None)
            except csv.Error:
                row = self._untidy_row(taken, source, line)
            if row is None:
                return
            if len(taken) > 1:
                self._refuse_swallowed_rows(row, line)
                self.spans_lines = True
            line += len(taken)
            self.last_line = taken[-1]
            self.last_widths.append(len(row))
            taken.clear()
            yield row

    def _reader(self, lines: Iterable[str], strict: bool = True) -> Iterator[list[str]]:
        quoting: Any = csv.QUOTE_NONE if self.escaped else csv.QUOTE_MINIMAL
        return csv.reader(lines, delimiter=self.delimiter, quoting=quoting, skipinitialspace=True, strict=strict)

    def _untidy_row(self, taken: list[str], source: Iterator[str], line: int) -> list[str]:
        """Read a row that the parser refused only for padding or text after a closing quote. Spark reads those."""
        padding = re.compile(rf'" +(?=[{self.delimiter}\r\n]|$)')
        try:
            return next(self._reader(padding.sub('"', text) for text in chain(list(taken), source)))
        except csv.Error as error:
            # A cell such as `"7" disk` harms no other line.
            if len(taken) == 1 and "expected after" in str(error):
                return next(self._reader(taken, strict=False))
            raise self._open_quote(line, too_long="field limit" in str(error)) from None

    def _refuse_swallowed_rows(self, row: list[str], line: int) -> None:
        """Refuse a cell whose lines are shaped like the file's rows. Two stray quotes make such a cell."""
        for cell in row:
            if len(counts := [text.count(self.delimiter) for text in cell.splitlines()]) > 2 and len(row) > 1:
                first, *inner, last = counts
                if {*inner} == {len(row) - 1} and (first + last == len(row) - 1 or len(inner) > FEW_LINES):
                    raise self._open_quote(line)

    def _open_quote(self, line: int, too_long: bool = False) -> UserError:
        within = f" within {megabytes(MOST_LINE_BYTES)}, the limit for a cell" * too_long
        return UserError(
            f"{self.file.path}: a quote opens on line {line:,} and is not closed{within}. Correct it there, or if "
            "the file is cut short, export it again."
        )


def _joined(row: Sequence[str]) -> str:
    return "".join(cell.strip() for cell in row)
