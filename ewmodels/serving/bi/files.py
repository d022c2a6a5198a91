"""Writes the file that a BI tool imports."""

import zipfile
from pathlib import Path
from typing import Any

import yaml

from ewmodels.errors import UserError
from ewmodels.serving.bi.dbt import dbt_sources
from ewmodels.serving.bi.superset import superset_bundle
from ewmodels.settings.site import Settings

NAMES = {"superset": "ewmodels-superset.zip", "dbt": "sources.yml"}
MARK = "# Written by `ew bi`. Run that again after an upgrade.\n"


def write_bi_file(settings: Settings, tool: str, file: Path | None) -> Path:
    if tool not in NAMES:
        raise UserError(f"There is no file for {tool!r}. Choose {' or '.join(NAMES)}.")
    file = file or Path(NAMES[tool])
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        if tool == "superset":
            parts = superset_bundle(settings)
            with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as bundle:
                for name, content in parts.items():
                    bundle.writestr(f"ewmodels/{name}.yaml", _as_yaml(content))
        elif file.exists() and not file.read_bytes().startswith(MARK.encode()):
            raise UserError(f"{file} exists, and ewmodels did not write it. Name another file with --out.")
        else:
            file.write_text(_as_yaml(dbt_sources(settings.postgres.schema_name)), "utf-8")
    except OSError as error:
        raise UserError(f"Cannot write {file}: {error.strerror}. Name another file with --out.") from None
    return file


def _as_yaml(content: dict[str, Any]) -> str:
    return MARK + yaml.safe_dump(content, sort_keys=False, allow_unicode=True, width=120)
