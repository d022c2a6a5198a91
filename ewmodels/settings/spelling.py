"""Decides when two names that users typed are the same name."""

import re
import unicodedata


def plain_name(name: str) -> str:
    """Return the name without case, spaces or punctuation: `Student ID`, `student_id` and `StudentId` are one name."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())
