"""Writes a commented `ew.toml` from the settings' own descriptions and defaults."""

import json
import textwrap
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from ewmodels.errors import UserError
from ewmodels.settings.grades import RANGE_KEYS, GradeSettings
from ewmodels.settings.site import Settings, parse
from ewmodels.settings.sources import SOURCE_KINDS


def render(values: dict[str, Any]) -> str:
    """Return the text of an `ew.toml`: the given values as live lines, and every other setting commented out.

    A commented line shows the default.
    """
    lines = ["# Settings of this ewmodels site. A commented line shows the default.", *_section(Settings, values)]
    for name, source in values.get("sources", {}).items():
        lines += ["", f"[sources.{name}]", *_section(SOURCE_KINDS[source["kind"]], source)]
    scale = GradeSettings.model_validate(values.get("grades", {}))
    implied = {
        "grades": scale.model_dump(include=set(RANGE_KEYS)),
        "risk": {"pass_mark": scale.pass_percent} if scale.pass_percent else {},
    }
    for name, field in Settings.model_fields.items():
        if isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel):
            lines += ["", f"[{name}]", *_section(field.annotation, values.get(name, {}), implied.get(name))]
    return "\n".join(lines) + "\n"


def _section(model: type[BaseModel], values: dict[str, Any], implied: dict[str, Any] | None = None) -> list[str]:
    """Return a section's lines. `implied` has the defaults that follow from other settings."""
    lines = []
    for name, field in model.model_fields.items():
        if not field.description:
            continue
        lines += textwrap.wrap(field.description, 100, initial_indent="# ", subsequent_indent="# ")
        if name in values:
            lines.append(f"{name} = {_toml(values[name])}")
        else:
            default = (implied or {}).get(name, field.get_default(call_default_factory=True))
            lines.append(f"# {name} =" + ("" if default is None else f" {_toml(default)}"))
    return lines


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_toml(key)} = {_toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_toml, value)) + "]"
    return json.dumps(value, default=str, ensure_ascii=False)


def write_settings(folder: Path, values: dict[str, Any]) -> Path:
    file = folder.resolve() / "ew.toml"
    if file.exists():
        raise UserError(f"{file} already exists. Edit it, or choose another folder.")
    parse(values, file)
    folder.mkdir(parents=True, exist_ok=True)
    file.write_text(render(values), "utf-8")
    return file
