"""Holds a batch of enrolments as numpy arrays, straight from Arrow's buffers."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa

from ewmodels.risk.inputs import VECTOR


@dataclass(frozen=True)
class RiskRows:
    inputs: np.ndarray
    """The static inputs, as rows by `VECTOR`. NaN is unknown."""
    entries: np.ndarray
    """Every row's packed sequence, end to end."""
    lengths: np.ndarray

    @classmethod
    def of(cls, inputs: Any, sequences: Any) -> Self:
        """Build the rows from two columns of arrays, in Arrow or pandas."""
        inputs, sequences = _lists(inputs, pa.float32()), _lists(sequences, pa.int64())
        values = inputs.flatten().to_numpy(zero_copy_only=False).reshape(-1, len(VECTOR))
        return cls(values, sequences.flatten().to_numpy(), sequences.value_lengths().to_numpy())

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, index: np.ndarray | slice) -> Self:
        lengths = self.lengths[index]
        starts = (self.lengths.cumsum() - self.lengths)[index]
        positions = np.repeat(starts - (lengths.cumsum() - lengths), lengths) + np.arange(lengths.sum())
        return type(self)(self.inputs[index], self.entries[positions], lengths)

    def column(self, name: str) -> np.ndarray:
        return self.inputs[:, VECTOR.index(name)]


def _lists(column: Any, item: pa.DataType) -> pa.ListArray:
    return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else pa.array(column, pa.list_(item))
