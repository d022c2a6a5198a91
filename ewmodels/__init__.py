"""Nightly early-warning scores for a university's data warehouse. Start with `Site.open`."""

from ewmodels.errors import Busy, CheckFailed, PartlyDone, Unavailable, UserError
from ewmodels.site import Site

__all__ = ["Busy", "CheckFailed", "PartlyDone", "Site", "Unavailable", "UserError"]
