"""Simulates a college from a seed. It proves plumbing and speed, never accuracy."""

from ewmodels.simulator.calendar import TIMEZONE
from ewmodels.simulator.college import College, simulate
from ewmodels.simulator.plain_export import write_tables
from ewmodels.simulator.registration import PASS_MARK
from ewmodels.simulator.sizes import MEDIUM, PAPER, TINY, TRANSCRIPTS, UNTIDY, Size

__all__ = [
    "MEDIUM",
    "PAPER",
    "PASS_MARK",
    "TIMEZONE",
    "TINY",
    "TRANSCRIPTS",
    "UNTIDY",
    "College",
    "Size",
    "simulate",
    "write_tables",
]
