"""Names the seven factors into which the inputs of course risk are grouped."""

from typing import Literal, get_args

type Factor = Literal["missing_work", "lateness", "scores", "activity", "regularity", "contact", "history"]
FACTORS: tuple[Factor, ...] = get_args(Factor.__value__)
