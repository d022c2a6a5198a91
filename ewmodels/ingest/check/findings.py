"""Collects the findings of `ew check`, and formats them as text."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from ewmodels.errors import UserError
from ewmodels.text import printable, table

MOST_LISTED = 20


@dataclass
class Findings:
    sections: list[str] = field(default_factory=list)
    blocking: list[str] = field(default_factory=list)
    advice: list[str] = field(default_factory=list)
    never_scored: int = 0
    """The enrolments in courses that are at fault."""

    def show(self, title: str, names: Sequence[str], rows: Sequence[Sequence[Any]], after: Sequence[str] = ()) -> None:
        lines = [*(table(names, rows).splitlines() if rows else []), *map(printable, after)]
        if lines:
            self.sections.append("\n".join([printable(title), *(f"  {line}" for line in lines)]))

    @contextmanager
    def noting_refusal(self) -> Iterator[None]:
        """Record a `UserError` as a blocking finding.

        Ingest stops at the first fault, but the check goes on to find the others.
        """
        try:
            yield
        except UserError as error:
            self.blocking.append(str(error).removesuffix(" Nothing was loaded."))

    def __str__(self) -> str:
        lists = [
            "\n".join([title, *(f"  - {printable(item)}" for item in dict.fromkeys(items))])
            for title, items in (("Worth a look", self.advice), ("To fix", self.blocking))
            if items
        ]
        verdict = "Ready. Next: ew ingest"
        if self.blocking:
            verdict = "Fix these, then run `ew check` again."
        elif self.never_scored:
            verdict = f"{self.never_scored:,} enrolments need their courses corrected. For the others, next: ew ingest"
        return "\n\n".join([*self.sections, *lists, verdict])
