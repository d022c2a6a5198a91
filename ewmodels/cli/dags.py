"""Hand this site's DAGs to an Airflow, which may live in another Python environment."""

import argparse
import json
import shutil
from pathlib import Path

from ewmodels.bundle import bundled
from ewmodels.errors import UserError


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", type=Path, help="Airflow's DAG folder, or a folder inside it")


def execute(args: argparse.Namespace) -> None:
    from ewmodels.settings.site import load
    from ewmodels.stages.schedule import description

    site = description(load(args.config))
    try:
        args.folder.mkdir(parents=True, exist_ok=True)
        # First, so that Airflow never parses a DAG without it.
        (args.folder / "ewmodels_site.json").write_text(json.dumps(site, indent=2) + "\n")
        if not args.folder.samefile(bundled("dags")):
            for file in sorted(bundled("dags").glob("*.py"), reverse=True):
                shutil.copyfile(file, args.folder / file.name)
    except OSError as error:
        raise UserError(f"Cannot write to {args.folder}: {error.strerror}. Name another folder.") from None
    print(f"Wrote the DAGs to {args.folder}. Next: airflow dags unpause ewmodels_nightly")
    print("Run this again after an upgrade, or after changing `timezone` or [airflow].")
