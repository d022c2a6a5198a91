"""Names the cause of an unexpected failure without quoting it, since Spark's messages can hold field values."""

import re

KNOWN = {
    "No space left on device|database or disk is full": "The disk is full. Free some space and run again.",
    "OutOfMemoryError": "Spark ran out of memory. Raise `spark.memory`.",
    "Permission denied|Read-only file system": "A file or folder may not be read or written. Check its permissions.",
    "Found conflicting|CommitFailedException": "Another writer changed the table first. Run again.",
    "PSQLException|UncheckedSQLException|OperationalError": "A database stopped answering. Run again once it is up.",
    "Status Code: 403|ACCESS_DENIED|Unable to load credentials": "The object store refused the keys. "
    "Check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.",
    "NoSuchBucket": "The bucket in `warehouse.catalog` does not exist. Create it.",
    "SdkClientException|NETWORK_CONNECTION": "The object store cannot be reached. Run again once it is up.",
    r"iceberg\.exceptions\.NotFoundException": "A file of the warehouse is missing. Restore it from a backup. "
    "On a cluster, every executor must reach the warehouse's files.",
    "ChecksumException|is not a Parquet file|ParquetDecodingException": "A stored file is damaged. Restore it from a "
    "backup; if it holds the live model, `ew models rollback` also helps.",
    "Py4JNetworkError|^ConnectionRefusedError": "Spark's process ended early, perhaps for lack of memory. Run again.",
}


def describe(error: BaseException) -> str:
    text = f"{type(error).__name__}: {error}"
    for pattern, cause in KNOWN.items():
        if re.search(pattern, text):
            return cause
    kinds = re.findall(r"\b\w+(?:Error|Exception)(?=:)|(?<=: \[)[A-Z_.]{8,}(?=\])", text) or [type(error).__name__]
    return f"Unexpected failure ({', '.join(list(dict.fromkeys(kinds))[:4])})."
