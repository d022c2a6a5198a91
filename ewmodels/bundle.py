"""Finds the DAGs, jobs and suites: inside the package when installed from a wheel, beside it in a checkout."""

from pathlib import Path


def bundled(folder: str) -> Path:
    package = Path(__file__).resolve().parent
    return (package / "bundled" if (package / "bundled").is_dir() else package.parent) / folder
