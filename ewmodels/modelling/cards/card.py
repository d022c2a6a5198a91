"""Defines the model card: one HTML file that needs no network, built from sections of text, tables and plots."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from ewmodels.errors import UserError


@dataclass(frozen=True)
class Cell:
    text: str
    detail: str = ""
    """Smaller text beneath the main text, such as an interval."""
    style: str = ""
    """The cell's style: `best` or `faint`."""


@dataclass(frozen=True)
class Table:
    head: Sequence[str]
    rows: Sequence[Sequence[Cell | str]]
    caption: str = ""
    labels: int = 1
    """How many leading columns are words, and so left-aligned."""


@dataclass(frozen=True)
class Plot:
    svg: str
    """The SVG from `plots.plot`. It is the only markup that a card does not escape."""
    caption: str = ""
    wide: bool = False


@dataclass(frozen=True)
class Section:
    title: str
    text: str = ""
    tables: Sequence[Table] = ()
    plots: Sequence[Plot] = ()


@dataclass(frozen=True)
class Card:
    title: str
    summary: str
    sections: Sequence[Section]
    headlines: Mapping[str, Cell] = field(default_factory=dict)
    facts: Mapping[str, str] = field(default_factory=dict)
    warnings: Sequence[str] = ()
    simulated: bool = False

    def html(self) -> str:
        templates = Environment(
            loader=PackageLoader("ewmodels.modelling.cards"),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        return templates.get_template("card.html").render(card=self)

    def write(self, file: Path) -> None:
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(self.html(), "utf-8")
        except OSError as error:
            raise UserError(f"Cannot write {file}: {error.strerror}. Name another file with --out.") from None
