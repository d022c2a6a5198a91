"""The limits past which a file is refused. Each is far above what real exports hold."""

MOST_LINE_BYTES = 32 * 2**20
"""Of one line, and of one cell."""
MOST_COLUMNS = 2000
MOST_NESTING = 100
MOST_DOCUMENT_BYTES = 256 * 2**20
"""Of a JSON file that is not JSON Lines, and of a workbook's content. Both are parsed whole."""
MOST_WORKBOOK_BYTES = 20 * 2**20
MOST_COMPRESSION, ALWAYS_UNPACKED_BYTES = 200, 2**30


def most_unpacked_bytes(packed_bytes: int) -> int:
    return max(ALWAYS_UNPACKED_BYTES, MOST_COMPRESSION * packed_bytes)


def megabytes(limit: int) -> str:
    return f"{limit // 2**20:,} MB"
