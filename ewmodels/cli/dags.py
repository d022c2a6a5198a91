"""Hand this site's DAGs to an Airflow, which may live in another Python environment."""

import argparse
from pathlib import Path

from ewmodels.site import Site


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", type=Path, help="Airflow's DAG folder, or a folder inside it")


def execute(args: argparse.Namespace) -> None:
    folder = Site.open(args.config).write_dags(args.folder)
    print(f"Wrote the DAGs to {folder}. Next: airflow dags unpause ewmodels_nightly")
    print("Run this again after an upgrade, or after changing `timezone` or [airflow].")
