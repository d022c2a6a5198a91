"""Defines the base class of every table in `ew.toml`."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationInfo


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", validate_default=True)


def _from_site_folder(path: Path, info: ValidationInfo) -> Path:
    folder = (info.context or {}).get("folder", Path.cwd())
    return (folder / path.expanduser()).resolve()


SitePath = Annotated[Path, AfterValidator(_from_site_folder)]
"""A path that, when relative, starts at the folder of `ew.toml`."""
