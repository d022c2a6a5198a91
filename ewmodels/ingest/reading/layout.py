"""Describes how a file is laid out, which is all that Spark must be told to read it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.parquet

from ewmodels.errors import UserError
from ewmodels.ingest.reading.conventions import Conventions, Evidence
from ewmodels.ingest.reading.fields import Field, locate
from ewmodels.ingest.reading.source_file import SourceFile
from ewmodels.settings.sources import SourceSettings

TEXT_TYPES = (pa.string(), pa.large_string(), pa.string_view(), pa.dictionary(pa.int32(), pa.string()))


@dataclass(frozen=True)
class Layout:
    """A file's format, columns and conventions. Files with equal layouts are read in one scan."""

    format: str
    names: tuple[str, ...]
    """Every column. A nested one has dots in its name."""
    found: tuple[tuple[str, str], ...]
    """Each field that the file has, with its column."""
    conventions: Conventions
    delimiter: str = ""
    decorations: tuple[str, ...] = ()
    """The rows that are not data, such as a title or a footer, each with its cells run together."""
    line_end: str | None = None
    """Set only if a cell spans lines, in which case the file cannot be split between tasks."""
    schema: pa.Schema | None = None
    least_rows: int = field(default=0, compare=False)
    """The rows that the strict parser is sure of. Spark must find at least as many."""


def parquet_layout(file: SourceFile, fields: Sequence[Field], source: SourceSettings, fix: str) -> Layout:
    evidence = Evidence(fields)
    try:
        stored = pyarrow.parquet.ParquetFile(file.local)
        schema = stored.schema.to_arrow_schema().remove_metadata()
        leaves = {leaf.name: leaf.type for column in schema for leaf in column.flatten()}
        found = locate(fields, list(leaves), file.path, fix)
        for name, column in found.items():
            if leaves[column] in TEXT_TYPES and evidence.wants(name):
                for batch in stored.iter_batches(columns=[column]):
                    evidence.add(name, pa.table(batch).flatten()[0].combine_chunks().cast(pa.string()))
                    if not evidence.wants(name):
                        break
    except pa.ArrowInvalid, OSError:
        raise UserError(f"{file.path} is not a whole Parquet file. Export or copy it again.") from None
    conventions = evidence.conventions(source, by_hand=False)
    return Layout(
        "parquet", tuple(leaves), tuple(found.items()), conventions, schema=schema, least_rows=stored.metadata.num_rows
    )
