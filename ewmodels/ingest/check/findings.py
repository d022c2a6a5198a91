"""Collects the findings of `ew check`, and formats them as text."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from ewmodels.errors import UserError
from ewmodels.text import printable, table


@dataclass
class Findings:
    sections: list[str] = field(default_factory=list)
    blocking: list[str] = field(default_factory=list)
    advice: list[str] = field(default_factory=list)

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
        verdict = "Fix these, then run `ew check` again." if self.blocking else "Ready. Next: ew ingest"
        return "\n\n".join([*self.sections, *lists, verdict])
