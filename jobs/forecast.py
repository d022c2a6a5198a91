"""Builds the grade matrices and forecasts a term."""

import sys

from ewmodels.cli.main import main

sys.exit(main(["forecast", *sys.argv[1:]]))
