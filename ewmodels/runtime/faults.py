"""Names the cause of an unexpected failure without quoting it, since Spark's messages can hold field values."""

import re

KNOWN = {
    "No space left on device|database or disk is full": "The disk is full. Free some space and run again.",
    "OutOfMemoryError": "Spark ran out of memory. Raise `spark.memory`.",
    "Permission denied|Read-only file system": "A file or folder may not be read or written. Check its permissions.",
    "Found conflicting|CommitFailedException": "Another writer changed the table first. Run again.",
}


def describe(error: BaseException) -> str:
    text = f"{type(error).__name__}: {error}"
    for pattern, cause in KNOWN.items():
        if re.search(pattern, text):
            return cause
    kinds = re.findall(r"\b\w+(?:Error|Exception)(?=:)|(?<=: \[)[A-Z_.]{8,}(?=\])", text) or [type(error).__name__]
    return f"Unexpected failure ({', '.join(list(dict.fromkeys(kinds))[:4])})."
