"""Holds scaled training rows as tensors."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from ewmodels.risk.crnode.scaling import Scaling
from ewmodels.risk.rows import RiskRows


@dataclass(frozen=True)
class Examples:
    sequence: Tensor
    mask: Tensor
    static: Tensor
    failed: Tensor
    offsets: Tensor

    @classmethod
    def of(cls, rows: RiskRows, failed: np.ndarray, scaling: Scaling) -> Self:
        offsets = torch.zeros(len(rows)) if rows.offsets is None else torch.from_numpy(rows.offsets)
        return cls(*scaling.sequence(rows), scaling.static(rows), torch.from_numpy(failed), offsets)

    def __len__(self) -> int:
        return len(self.failed)

    def __getitem__(self, index: Tensor) -> Self:
        return type(self)(*(part.index_select(0, index) for part in vars(self).values()))
