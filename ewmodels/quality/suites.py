"""Builds a suite: the structural checks of a table's declaration, plus those in its file under `expectations/`."""

import json
from pathlib import Path
from typing import Any

from ewmodels.bundle import bundled
from ewmodels.errors import UserError
from ewmodels.warehouse.declaration import Table

type Check = dict[str, Any]
"""An expectation as Great Expectations serialises it."""


def suite_file(name: str, site_folder: Path) -> Path:
    """Return the file of a suite. A site's own `expectations/NAME.json` replaces the shipped one."""
    own = site_folder / "expectations" / f"{name}.json"
    return own if own.exists() else bundled("expectations") / f"{name}.json"


def file_checks(file: Path) -> list[Check]:
    try:
        return list(json.loads(file.read_text("utf-8-sig"))["expectations"]) if file.exists() else []
    except (ValueError, KeyError, TypeError) as error:
        raise UserError(f'{file} must be JSON with a list named "expectations": {error}.') from None


def structural_checks(table: Table, present: list[str]) -> list[Check]:
    checks = []
    for column in table.columns:
        if column.required:
            checks.append(_check("not_be_null", column.name, "is never empty"))
        if column.between and column.name in present:
            low, high = column.between
            bounds = f"at least {low}" if high is None else f"between {low} and {high}"
            checks.append(_check("be_between", column.name, f"is {bounds}", min_value=low, max_value=high))
        if column.one_of and column.name in present:
            allowed = list(column.one_of)
            checks.append(_check("be_in_set", column.name, f"is one of {', '.join(allowed)}", value_set=allowed))
    return checks


def _check(kind: str, column: str, description: str, **kwargs: Any) -> Check:
    return {
        "type": f"expect_column_values_to_{kind}",
        "kwargs": {"column": column, **kwargs},
        "description": f"`{column}` {description}",
        "severity": "critical",
    }
