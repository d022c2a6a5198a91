"""Scans an export's files with Spark."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import pyarrow as pa
from pyspark.sql import Column, DataFrame, DataFrameReader, SparkSession
from pyspark.sql import functions as F

from ewmodels.errors import UserError
from ewmodels.ingest.reading.conventions import Conventions, Evidence
from ewmodels.ingest.reading.delimited import delimited_layout
from ewmodels.ingest.reading.fields import Field, locate
from ewmodels.ingest.reading.json_files import (
    PADDING,
    as_json_lines,
    backticked,
    json_layout,
    nested_schema,
    values_of_line,
)
from ewmodels.ingest.reading.layout import Layout, parquet_layout
from ewmodels.ingest.reading.parsing import BLANKS, NOT_JSON, SHIFTED, FieldParser
from ewmodels.ingest.reading.source_file import SourceFile
from ewmodels.ingest.reading.workbook import sheet_rows
from ewmodels.runtime.frames import stack
from ewmodels.settings.sources import SourceSettings
from ewmodels.settings.spelling import plain_name

type Scan = tuple[DataFrame, dict[str, Column], Column]
"""Rows as Spark scans them, an expression for each of the file's columns, and one for a row's problem."""


def completed(rows: DataFrame, fields: Sequence[Field]) -> DataFrame:
    """Add an empty column for each field that the export lacks."""
    types = {"id": "string", "choice": "string"}
    absent = [wanted for wanted in fields if wanted.name not in rows.columns]
    return rows.withColumns({f.name: F.lit(None).cast(types.get(f.type, f.type)) for f in absent})


def scanner(spark: SparkSession) -> DataFrameReader:
    """Return a Spark reader that takes no column from a folder's name, and looks for no checksum file.

    The search for a checksum file fails on a name with a colon.
    """
    # The files are already listed; past this threshold Spark would start a task for each to list it again.
    spark.conf.set("spark.sql.sources.parallelPartitionDiscovery.threshold", 10**6)
    plain = {"fs.file.impl": "org.apache.hadoop.fs.RawLocalFileSystem", "fs.file.impl.disable.cache": "true"}
    return spark.read.options(recursiveFileLookup=True, **plain)


def spark_paths(paths: Iterable[Path]) -> list[str]:
    """Return the paths with wildcard characters escaped, because Spark takes each path as a pattern."""
    return ["file://" + re.sub(r"([\\*?\[\]{}])", r"\\\1", str(path)) for path in paths]


def json_lines(spark: SparkSession, files: Sequence[SourceFile], source: SourceSettings, scratch: Path) -> DataFrame:
    """Read the `text` and `source_file` of each line that is not blank, from JSON files at one depth of one source."""
    lines = scanner(spark).text(spark_paths(as_json_lines(file, source, scratch) for file in files))
    rows = lines.select(F.btrim("value", F.lit(PADDING)).alias("text"), file_name(files).alias("source_file"))
    return rows.where("text != ''")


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
    scratch: Path
    fix: str
    """What to do about a missing column."""
    least_rows: dict[str, int]
    """Receives, for each file, the number of rows that the strict parser is sure of."""
    from_a_system: bool = False
    """Whether an LMS wrote the files. Its JSON names are then exact, and its TSV has escapes instead of quotes."""
    _layouts: dict[str, Layout | None] = field(default_factory=dict)

    def layout(self, file: SourceFile, fields: Sequence[Field]) -> Layout | None:
        """Inspect a file that is not a workbook, and refuse it if it is not whole. Returns None if it is empty."""
        if file.name not in self._layouts:
            if file.format == "parquet":
                layout: Layout | None = parquet_layout(file, fields, self.source, self.fix)
            elif file.format == "json":
                lines = as_json_lines(file, self.source, self.scratch)
                layout = json_layout(file, lines, fields, self.source, self.fix, exact_names=self.from_a_system)
            else:
                layout = delimited_layout(file, fields, self.source, self.fix, quoted=not self.from_a_system)
            self._layouts[file.name] = layout
        return self._layouts[file.name]

    def read(self, files: Sequence[SourceFile], fields: Sequence[Field], others: str | None = None) -> DataFrame:
        """Read the fields that the files have, with `source_file` and the marks of a `Delivery`.

        `others` names a field that gathers all remaining columns as a JSON object.
        """
        groups: dict[tuple[Layout, int], list[SourceFile]] = defaultdict(list)
        frames = []
        for file in files:
            if file.format == "workbook":
                frames.append(self._workbook(file, fields, others))
            elif layout := self.layout(file, fields):
                self.least_rows[file.name] = layout.least_rows
                layout = replace(layout, names=()) if layout.format == "json" and not others else layout
                groups[layout, file.name.count("/")].append(file)
        for (layout, _), alike in groups.items():
            scan = {"parquet": self._parquet, "json": self._json}.get(layout.format, self._delimited)
            rows, cells, problem = scan(alike, layout)
            name = F.col("source_file") if layout.format == "json" else file_name(alike)
            frames.append(self.typed(rows, cells, layout, fields, name, problem, others))
        if not frames:
            nothing = {wanted.name: F.lit(None).cast("string") for wanted in fields}
            layout = Layout("text", (), tuple((name, name) for name in nothing), Conventions(plain=frozenset(nothing)))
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

    def _json(self, files: list[SourceFile], layout: Layout) -> Scan:
        names = {*layout.names, *dict(layout.found).values()}
        records = F.coalesce(values_of_line(F.col("text"), nested_schema(names)), F.array(F.lit(None)))
        lines = json_lines(self.spark, files, self.source, self.scratch)
        rows = lines.select("source_file", F.explode(records).alias("json"))
        cells = {name: _path(f"json.{name}") for name in names}
        return rows, cells, F.when(F.col("json").isNull(), NOT_JSON)

    def _delimited(self, files: list[SourceFile], layout: Layout) -> Scan:
        reader = scanner(self.spark)
        if not self.source.encoding.startswith("utf-8"):
            self.spark.conf.set("spark.sql.legacy.javaCharsets", "true")
            reader = reader.option("encoding", self.source.encoding)
        # One column more than the header has shows a row whose cells have shifted.
        positions = [f"c{n}" for n in range(len(layout.names) + 1)]
        escaped = layout.format == "escaped"
        rows = reader.csv(
            spark_paths(file.local for file in files),
            ", ".join(f"{position} string" for position in positions),
            sep=layout.delimiter,
            quote="" if escaped else '"',
            escape='"',
            multiLine=bool(layout.line_end) and not escaped,
            # Left to guess, Spark takes the first line's ending for all. A return before it is trimmed as white space.
            lineSep=None if escaped else layout.line_end,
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
        if layout.decorations:
            rows = rows.where(
                ~F.concat_ws("", *(F.btrim(cell, F.lit(BLANKS)) for cell in positions)).isin(*layout.decorations)
            )
        if escaped:
            cells = {name: _unescaped(cell) for name, cell in cells.items()}
        return rows, cells, F.when(F.col(positions[-1]) != "", SHIFTED)

    def _parquet(self, files: list[SourceFile], layout: Layout) -> Scan:
        assert layout.schema is not None
        # Spark has no type for the nanoseconds that pandas writes.
        self.spark.conf.set("spark.sql.legacy.parquet.nanosAsLong", "true")
        rows = scanner(self.spark).parquet(*spark_paths(file.local for file in files))
        cells = {}
        for leaf in (leaf for column in layout.schema for leaf in column.flatten()):
            cell = quoted(leaf.name) if leaf.name in layout.schema.names else _path(leaf.name)
            if (
                pa.types.is_timestamp(leaf.type)
                and leaf.type.unit == "ns"
                and rows.select(cell).dtypes[0][1] == "bigint"
            ):
                cell = F.timestamp_micros(F.call_function("div", cell, F.lit(1000)))
                cell = cell if leaf.type.tz else cell.cast("timestamp_ntz")
            cells[leaf.name] = cell
        return rows, cells, F.lit(None)

    def _workbook(self, file: SourceFile, fields: Sequence[Field], others: str | None) -> DataFrame:
        if file.part == "events":
            raise UserError(f"{file.path}: events cannot come from a workbook. Save them as CSV.")
        header, *body = sheet_rows(file, fields)
        names = tuple(name.strip() for name in header)
        found = locate(fields, names, file.path, self.fix)
        body = [row + [""] * (len(names) - len(row)) for row in body if any(map(str.strip, row))]
        columns = {f"c{n}": [row[n] for row in body] for n in range(len(names))}
        evidence = Evidence(fields)
        for name in filter(evidence.wants, found):
            evidence.add(name, columns[f"c{names.index(found[name])}"])
        # A numeric cell is written here with a point, whatever the sheet shows.
        conventions = evidence.conventions(self.source.model_copy(update={"decimal": None}), by_hand=True)
        rows = self.spark.createDataFrame(
            pa.table({name: pa.array(cells, pa.string()) for name, cells in columns.items()})
        )
        cells = {name: F.col(f"c{n}") for n, name in enumerate(names)}
        layout = Layout("workbook", names, tuple(found.items()), conventions)
        return self.typed(rows, cells, layout, fields, F.lit(file.name), F.lit(None), others)


def quoted(name: str) -> Column:
    return F.col(backticked(name))


def _path(name: str) -> Column:
    return F.col(".".join(map(backticked, name.split("."))))


def _unescaped(cell: Column) -> Column:
    """Undo the escapes of PostgreSQL's text format.

    Control characters become spaces; `\\N` stays, to be read as empty.
    """
    plain = F.replace(F.regexp_replace(cell, r"(?<!\\)((?:\\\\)*)\\[tnrbfv]", "$1 "), F.lit("\\\\"), F.lit("\\"))
    return F.when(cell.contains("\\"), plain).otherwise(cell)
