"""Scores a night. Takes the options of `ew score`."""

import sys

from ewmodels.cli.main import main

sys.exit(main(["score", *sys.argv[1:]]))
