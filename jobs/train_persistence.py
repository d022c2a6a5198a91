"""Trains and tests a persistence model. Takes the options of `ew train persistence`."""

import sys

from ewmodels.cli.main import main

sys.exit(main(["train", "persistence", *sys.argv[1:]]))
