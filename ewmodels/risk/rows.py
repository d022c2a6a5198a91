"""Holds a batch of enrolments as numpy arrays, straight from Arrow's buffers."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa

from ewmodels.risk.inputs import BY_NAME, VECTOR, Input, signal_inputs


@dataclass(frozen=True)
class RiskRows:
    inputs: np.ndarray
    """The static inputs, as rows by `names`. NaN is unknown."""
    entries: np.ndarray
    """Every row's packed sequence, end to end."""
    lengths: np.ndarray
    signals: Mapping[str, str] = field(default_factory=dict)
    """The site's signals, in the order of their inputs, each with its factor."""
    offsets: np.ndarray | None = None
    """What is added to each row's logit. The starter gives only an order, and this sets its level."""

    @classmethod
    def of(cls, inputs: Any, sequences: Any, signals: Mapping[str, str] | None = None) -> Self:
        """Build the rows from two columns of arrays, in Arrow or pandas."""
        inputs, sequences, signals = _lists(inputs, pa.float32()), _lists(sequences, pa.int64()), signals or {}
        values = inputs.flatten().to_numpy(zero_copy_only=False).reshape(-1, len(VECTOR) + len(signal_inputs(signals)))
        return cls(values, sequences.flatten().to_numpy(), sequences.value_lengths().to_numpy(), signals)

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, index: np.ndarray | slice) -> Self:
        lengths = self.lengths[index]
        starts = (self.lengths.cumsum() - self.lengths)[index]
        positions = np.repeat(starts - (lengths.cumsum() - lengths), lengths) + np.arange(lengths.sum())
        offsets = None if self.offsets is None else self.offsets[index]
        return replace(
            self, inputs=self.inputs[index], entries=self.entries[positions], lengths=lengths, offsets=offsets
        )

    @cached_property
    def names(self) -> list[str]:
        return [*VECTOR, *signal_inputs(self.signals)]

    def column(self, name: str) -> np.ndarray:
        """Return one input. A signal that a model learned from, and that the site no longer lists, is unknown."""
        if name in BY_NAME or name in self.names:
            return self.inputs[:, self.names.index(name)]
        return np.full(len(self), np.nan, np.float32)

    def with_column(self, name: str, values: np.ndarray | float) -> Self:
        inputs = self.inputs.copy()
        inputs[:, self.names.index(name)] = values
        return replace(self, inputs=inputs)

    def describe(self, name: str) -> Input:
        """Return what is declared about an input or a signal."""
        return BY_NAME.get(name) or Input(name, self.signals.get(name.partition("signal_")[2], "history"), "")


def _lists(column: Any, item: pa.DataType) -> pa.ListArray:
    return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else pa.array(column, pa.list_(item))
