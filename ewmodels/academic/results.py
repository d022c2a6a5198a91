"""Lists the results that the registrar can give a registration."""

from enum import IntEnum

# Keeps a grade of exactly the pass mark a pass, whatever scaling did to its last bit.
PASS_MARGIN = 1e-9
EARLY_NIGHT, LATE_NIGHT = 0.35, 0.75
"""How far through a past term lie the two nights on which its results are taken to be still open."""


class Result(IntEnum):
    """The state of a registration. The numbers are stored in the warehouse, so they never change."""

    PENDING = 0  # A registration, an incomplete, or a grade not yet known.
    GRADED = 1
    PASS = 2
    FAIL = 3
    WITHDRAWN = 4
    AUDIT = 5
    TRANSFER = 6
