"""Writes a report as one HTML file with no script, which needs no network."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from ewmodels.errors import UserError
from ewmodels.serving.sheets import write_privately


def write_page(template: str, values: Mapping[str, Any], file: Path) -> None:
    """Fill a template. A page may name students, so only its owner may read it."""
    pages = Environment(loader=PackageLoader("ewmodels.serving.reports"), autoescape=True, undefined=StrictUndefined)
    pages.trim_blocks = pages.lstrip_blocks = True
    pages.filters |= {
        "count": lambda value: f"{value:,}",
        "percent": lambda value: "–" if value is None else f"{value:.0%}",
        "day": lambda value: f"{value.day} {value:%b %Y}",
    }
    html = pages.get_template(template).render(values)
    try:
        write_privately(file.parent, {file.name: lambda draft: draft.write_text(html, "utf-8")})
    except OSError as error:
        raise UserError(f"Cannot write {file}: {error.strerror}. Name another file with --out.") from None
