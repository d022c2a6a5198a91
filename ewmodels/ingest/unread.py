"""Names the files of an export that are not read, and says why."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePath

from ewmodels.ingest.reading.source_file import FORMATS, SourceFile
from ewmodels.ingest.sources.source import Source

MOST_NAMED = 10


def unread_files(source: Source, read: Sequence[SourceFile]) -> dict[str, str]:
    """Return the name of each file that is not read, with the reason."""

    def why(file: SourceFile) -> str:
        if not file.format:
            return f"The format is not one that can be read. Save data as one of {', '.join(FORMATS)}."
        if file.member:
            return "A zipped file is skipped if it holds no table, or if its table is already there unpacked."
        fix = f" `{source.settings.key}.tables` takes your names." * (source.settings.kind == "tables")
        return f"The name is not that of a table in this kind of source.{fix}"

    names = {file.name for file in read}
    return {file.name: why(file) for file in source.listing if file.name not in names and not source.is_metadata(file)}


def unread_sentences(unread: Mapping[str, str]) -> Iterator[str]:
    """Yield a sentence for each source and reason."""
    groups = defaultdict(list)
    for name, why in unread.items():
        source, _, path = name.partition("/")
        groups[source, why].append(PurePath(path))
    for (source, why), paths in groups.items():
        yield f"In {source}, these files are not read: {_listed(paths)}. {why}"


def _listed(paths: Sequence[PurePath]) -> str:
    """List the files, or where they are many, the top folders that hold them."""
    names = list(dict.fromkeys(str(path) if len(paths) <= MOST_NAMED else path.parts[0] for path in paths))
    return ", ".join(names[:MOST_NAMED]) + f" and {len(names) - MOST_NAMED:,} more" * (len(names) > MOST_NAMED)
