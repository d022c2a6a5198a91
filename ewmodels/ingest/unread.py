"""Names the files of an export that are not read, and says why."""

from collections.abc import Iterator, Sequence

from ewmodels.ingest.reading.source_file import FORMATS, SourceFile
from ewmodels.ingest.sources.source import Source

MOST_NAMED = 10


def unread_files(source: Source, read: Sequence[SourceFile]) -> Iterator[str]:
    """Yield a sentence for each reason that applies."""
    names = {file.name for file in read}
    unread = [file for file in source.listing if file.name not in names and not source.is_metadata(file)]
    if other_format := [file for file in unread if not file.format]:
        fix = f"If they hold data, save them as one of {', '.join(FORMATS)}."
        yield f"{source.name} has files in no format that can be read: {_listed(other_format)}. {fix}"
    if zipped := [file for file in unread if file.format and file.member]:
        why = "They hold no table, or their table is already there unpacked."
        yield f"{source.name} has zipped files that are not read: {_listed(zipped)}. {why}"
    if other_name := [file for file in unread if file.format and not file.member]:
        fix = f" `{source.settings.key}.tables` takes your names." * (source.settings.kind == "tables")
        yield f"{source.name} has files that hold no table of its kind, and are not read: {_listed(other_name)}.{fix}"


def _listed(files: Sequence[SourceFile]) -> str:
    """List the files, or where they are many, the top folders that hold them."""
    names = list(
        dict.fromkeys(str(file.relative) if len(files) <= MOST_NAMED else file.relative.parts[0] for file in files)
    )
    return ", ".join(names[:MOST_NAMED]) + f" and {len(names) - MOST_NAMED:,} more" * (len(names) > MOST_NAMED)
