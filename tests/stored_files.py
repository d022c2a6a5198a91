"""Finds a text in a warehouse's files, however they encode it."""

import contextlib
import sqlite3

from pyarrow import parquet
from pyiceberg.avro.file import AvroFile
from pyiceberg.io.pyarrow import PyArrowFileIO


def decoded(file):
    """All that a file holds, as text: its values, its metadata and its raw bytes."""
    text = file.read_bytes().decode("latin-1")
    if text.startswith("PAR1"):
        content = parquet.ParquetFile(file)
        text += repr(content.read().to_pylist()) + repr(content.metadata.to_dict())
    elif text.startswith("Obj\x01"):
        with AvroFile(PyArrowFileIO().new_input(str(file))) as records:
            text += repr(list(records))
    elif text.startswith("SQLite"):
        with contextlib.closing(sqlite3.connect(file)) as database:
            text += "".join(database.iterdump())
    else:
        assert file.name.endswith((".metadata.json", ".crc", "lock")), f"cannot decode {file}"
    return text


def holding(folder, *texts):
    files = [file for file in folder.rglob("*") if file.is_file()]
    return [file for file in files if any(map(decoded(file).__contains__, texts))]
