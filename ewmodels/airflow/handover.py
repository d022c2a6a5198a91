"""Copies the DAGs into an Airflow's folder, with a description of the site that they run."""

import json
import shutil
from pathlib import Path

from ewmodels.airflow.schedule import description
from ewmodels.bundle import bundled
from ewmodels.errors import UserError
from ewmodels.settings.site import Settings


def write_dags(settings: Settings, folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        # First, so that Airflow never parses a DAG without it.
        (folder / "ewmodels_site.json").write_text(json.dumps(description(settings), indent=2) + "\n")
        if not folder.samefile(bundled("dags")):
            for file in sorted(bundled("dags").glob("*.py"), reverse=True):
                shutil.copyfile(file, folder / file.name)
    except OSError as error:
        raise UserError(f"Cannot write to {folder}: {error.strerror}. Name another folder.") from None
