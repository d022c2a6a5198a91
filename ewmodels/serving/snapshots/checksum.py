"""Computes a checksum of a table's values, whatever their order, files or encoding."""

import hashlib
from collections.abc import Sequence

import pyarrow as pa
from pyarrow import compute as pc


def checksum(rows: pa.Table, key: Sequence[str]) -> str:
    """Return the SHA-256 of the rows' values.

    Empty columns are left out, so a column that a later release adds changes nothing.
    """
    rows, total = rows.sort_by([(name, "ascending") for name in key]), hashlib.sha256()
    for name in sorted(rows.column_names):
        if not len(values := rows[name].drop_null()):
            continue
        total.update(name.encode() + b"\0" + pc.is_valid(rows[name]).to_numpy().tobytes())
        if pa.types.is_string(values.type) or pa.types.is_large_string(values.type):
            total.update(pc.binary_length(values).to_numpy().astype("<i8").tobytes())
            total.update("".join(values.to_pylist()).encode())
        else:
            total.update(values.to_numpy().astype("<f8").tobytes())
    return total.hexdigest()
