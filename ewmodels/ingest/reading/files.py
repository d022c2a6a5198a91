"""Finds an export's files and scans them with Spark."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow as pa
from pyspark.sql import Column, DataFrame, DataFrameReader, SparkSession
from pyspark.sql import functions as F

from ewmodels.errors import UserError
from ewmodels.ingest.reading.conventions import observed_conventions
from ewmodels.ingest.reading.fields import Field, locate, plain_name
from ewmodels.ingest.reading.layout import Layout, format_of, layout_of
from ewmodels.ingest.reading.parsing import BLANKS, FieldParser
from ewmodels.ingest.reading.workbook import sheet_rows
from ewmodels.ingest.sources.source import SourceFile
from ewmodels.runtime.frames import stack
from ewmodels.settings.sources import SourceSettings

SPLIT_FROM_BYTES = 128 * 2**20
"""The size above which a text file is read in parallel, line by line, so it may hold no line break inside quotes."""


def data_files(root: Path) -> Iterator[tuple[Path, Path]]:
    """Yield each readable file under `root`, or `root` itself, with its relative path.

    Hidden and lock files are skipped.
    """
    for path in sorted(root.rglob("*")) if root.is_dir() else [root]:
        relative = path.relative_to(root if root.is_dir() else root.parent)
        if format_of(path) and path.is_file() and not any(part.startswith((".", "_", "~$")) for part in relative.parts):
            yield path, relative


def completed(rows: DataFrame, fields: Sequence[Field]) -> DataFrame:
    """Add an empty column for each field that the export lacks."""
    types = {"id": "string", "choice": "string"}
    absent = [field for field in fields if field.name not in rows.columns]
    return rows.withColumns({field.name: F.lit(None).cast(types.get(field.type, field.type)) for field in absent})


def scanner(spark: SparkSession) -> DataFrameReader:
    """Return a Spark reader that takes no column from a folder's name, and looks for no checksum file.

    The search for a checksum file fails on a name with a colon.
    """
    # The files are already listed; past this threshold Spark would start a task for each to list it again.
    spark.conf.set("spark.sql.sources.parallelPartitionDiscovery.threshold", 10**6)
    plain = {"fs.file.impl": "org.apache.hadoop.fs.RawLocalFileSystem", "fs.file.impl.disable.cache": "true"}
    return spark.read.options(recursiveFileLookup=True, **plain)


def spark_paths(files: Sequence[SourceFile]) -> list[str]:
    """Return the files' paths with wildcard characters escaped, because Spark takes each path as a pattern."""
    return ["file://" + re.sub(r"([\\*?\[\]{}])", r"\\\1", str(file.path)) for file in files]


def file_name(files: Sequence[SourceFile]) -> Column:
    """Return the `source_file` of a scanned row, for files at one depth of one source."""
    if len(files) == 1:
        return F.lit(files[0].name)
    source, _, relative = files[0].name.partition("/")
    tail = F.substring_index("_metadata.file_path", "/", -1 - relative.count("/"))
    if not all(re.fullmatch(r"[\w./=-]+", file.name, re.ASCII) for file in files):
        tail = F.url_decode(F.replace(tail, F.lit("+"), F.lit("%2B")))
    return F.concat(F.lit(f"{source}/"), tail)


@dataclass(frozen=True)
class FileReader:
    spark: SparkSession
    source: SourceSettings
    zone: str
    fix: str
    """What to do about a missing column."""
    quoted: bool = True

    def layout(self, file: SourceFile, fields: Sequence[Field]) -> Layout | None:
        # Logs are too long to read twice, and an open quote in one of their ids stops the run anyway.
        check_quotes = file.part != "events" and file.local.stat().st_size <= SPLIT_FROM_BYTES
        return layout_of(file.local, fields, self.source, self.fix, self.quoted, check_quotes)

    def read(self, files: Sequence[SourceFile], fields: Sequence[Field], others: str | None = None) -> DataFrame:
        """Read the fields that the files have, with `source_file`, `problem`, `note` and `record`.

        `others` names a field that gathers all remaining columns as a JSON object.
        """
        groups: dict[tuple[Layout, int, bool], list[SourceFile]] = defaultdict(list)
        frames = []
        for file in files:
            if format_of(file.local) == "workbook":
                frames.append(self._workbook(file, fields, others))
            elif layout := self.layout(file, fields):
                if layout.format.startswith("json") and not others:
                    layout = replace(layout, names=())
                large = file.local.stat().st_size > SPLIT_FROM_BYTES and file.local.suffix != ".gz"
                groups[layout, file.name.count("/"), large and layout.format == "text"].append(file)
        for (layout, _, split), alike in groups.items():
            rows, cells, problem = self._scan(alike, layout, split)
            frames.append(self.typed(rows, cells, layout, fields, file_name(alike), problem, others))
        if not frames:
            nothing = {field.name: F.lit(None).cast("string") for field in fields}
            layout = Layout(
                "text", (), tuple((name, name) for name in nothing), observed_conventions(fields, {}, True, self.source)
            )
            frames.append(self.typed(self.spark.range(0), nothing, layout, fields, F.lit(""), F.lit(None), None))
        return stack(frames)

    def typed(
        self,
        rows: DataFrame,
        cells: dict[str, Column],
        layout: Layout,
        fields: Sequence[Field],
        source_file: Column,
        problem: Column,
        others: str | None,
    ) -> DataFrame:
        """Parse scanned rows into typed fields. `cells` has an expression for each of the layout's columns."""
        found = dict(layout.found)
        values = {name: cells[column] for name, column in found.items()}
        if rest := others and [name for name in layout.names if plain_name(name) and name not in found.values()]:
            named = [F.nullif(F.trim(cells[name].cast("string")), F.lit("")).alias(name) for name in rest]
            values[str(others)] = F.to_json(F.struct(*named))
            fields = [*fields, Field(str(others), "string", "another column")]
        raw = rows.select(
            *(value.alias(name) for name, value in values.items()),
            source_file.alias("source_file"),
            problem.cast("string").alias("problem"),
        )
        return FieldParser(layout.conventions, self.zone, self.source.key).typed(raw, fields)

    def _scan(
        self, files: list[SourceFile], layout: Layout, split: bool
    ) -> tuple[DataFrame, dict[str, Column], Column]:
        if layout.format == "parquet":
            return *self._parquet(files, layout), F.lit(None)
        reader = scanner(self.spark)
        if not self.source.encoding.startswith("utf-8"):
            self.spark.conf.set("spark.sql.legacy.javaCharsets", "true")
            reader, split = reader.option("encoding", self.source.encoding), False
        if layout.format.startswith("json"):
            names = {*layout.names, *dict(layout.found).values()}
            schema = f"{_nested(names)}, _corrupt_record string"
            rows = reader.json(spark_paths(files), schema, multiLine=layout.format == "json array")
            return (
                rows,
                {name: _path(name) for name in names},
                F.when(F.col("_corrupt_record").isNotNull(), "the line is not JSON"),
            )

        # One column more than the header has shows a row whose cells have shifted.
        positions = [f"c{n}" for n in range(len(layout.names) + 1)]
        escaped = layout.format == "escaped"
        rows = reader.csv(
            spark_paths(files),
            ", ".join(f"{position} string" for position in positions),
            sep=layout.delimiter,
            quote="" if escaped else '"',
            escape='"',
            multiLine=not (escaped or split),
            # Left to guess, Spark takes the first line's ending for all. A return before it is trimmed as white space.
            lineSep=None if escaped or split else layout.line_end,
            ignoreLeadingWhiteSpace=not escaped,
            ignoreTrailingWhiteSpace=not escaped,
            unescapedQuoteHandling="STOP_AT_DELIMITER",
        )
        cells = {name: F.col(position) for name, position in zip(layout.names, positions, strict=False)}
        used = list(dict(layout.found).values())
        header_again = F.btrim(cells[used[0]], F.lit(BLANKS + '"')).eqNullSafe(used[0])
        rows = rows.where(
            ~header_again & (F.btrim(F.concat_ws("", *(cells[name] for name in used)), F.lit(BLANKS)) != "")
        )
        if layout.titles:
            rows = rows.where(
                ~F.concat_ws("", *(F.btrim(cell, F.lit(BLANKS)) for cell in positions)).isin(*layout.titles)
            )
        if escaped:
            cells = {name: _unescaped(cell) for name, cell in cells.items()}
        return rows, cells, F.when(F.col(positions[-1]) != "", "the row has more cells than the header")

    def _parquet(self, files: list[SourceFile], layout: Layout) -> tuple[DataFrame, dict[str, Column]]:
        assert layout.schema is not None
        # Spark has no type for the nanoseconds that pandas writes.
        self.spark.conf.set("spark.sql.legacy.parquet.nanosAsLong", "true")
        rows = scanner(self.spark).parquet(*spark_paths(files))
        cells = {}
        for leaf in (leaf for field in layout.schema for leaf in field.flatten()):
            cell = quoted(leaf.name) if leaf.name in layout.schema.names else _path(leaf.name)
            if (
                pa.types.is_timestamp(leaf.type)
                and leaf.type.unit == "ns"
                and rows.select(cell).dtypes[0][1] == "bigint"
            ):
                cell = F.timestamp_micros(F.call_function("div", cell, F.lit(1000)))
                cell = cell if leaf.type.tz else cell.cast("timestamp_ntz")
            cells[leaf.name] = cell
        return rows, cells

    def _workbook(self, file: SourceFile, fields: Sequence[Field], others: str | None) -> DataFrame:
        if file.part == "events":
            raise UserError(f"{file.path}: events cannot come from a workbook. Save them as CSV.")
        header, *body = sheet_rows(file.local, fields)
        names = tuple(name.strip() for name in header)
        found = locate(fields, names, file.path, self.fix)
        body = [row + [""] * (len(names) - len(row)) for row in body if any(map(str.strip, row))]
        columns = {f"c{n}": [row[n] for row in body] for n in range(len(names))}
        sample = {name: columns[f"c{names.index(column)}"] for name, column in found.items()}
        # A numeric cell is written here with a point, whatever the sheet shows.
        conventions = observed_conventions(fields, sample, True, self.source.model_copy(update={"decimal": None}))
        rows = self.spark.createDataFrame(
            pa.table({name: pa.array(cells, pa.string()) for name, cells in columns.items()})
        )
        cells = {name: F.col(f"c{n}") for n, name in enumerate(names)}
        layout = Layout("workbook", names, tuple(found.items()), conventions)
        return self.typed(rows, cells, layout, fields, F.lit(file.name), F.lit(None), others)


def quoted(name: str) -> Column:
    return F.col(_backticked(name))


def _backticked(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def _path(name: str) -> Column:
    return F.col(".".join(map(_backticked, name.split("."))))


def _nested(names: Iterable[str]) -> str:
    """Return a schema in which every leaf is text, so that Spark guesses no type and long ids keep their digits."""
    children: dict[str, list[str]] = defaultdict(list)
    for name in sorted(names):
        head, _, rest = name.partition(".")
        children[head] += [rest] if rest else []
    return ", ".join(
        f"{_backticked(head)} " + (f"struct<{_nested(rest)}>" if rest else "string") for head, rest in children.items()
    )


def _unescaped(cell: Column) -> Column:
    """Undo the escapes of PostgreSQL's text format.

    Control characters become spaces; `\\N` stays, to be read as empty.
    """
    plain = F.replace(F.regexp_replace(cell, r"(?<!\\)((?:\\\\)*)\\[tnrbfv]", "$1 "), F.lit("\\\\"), F.lit("\\"))
    return F.when(cell.contains("\\"), plain).otherwise(cell)
