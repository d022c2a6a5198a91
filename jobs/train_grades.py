"""Trains and tests a grade model."""

import sys

from ewmodels.cli.main import main

sys.exit(main(["train", "grades", *sys.argv[1:]]))
