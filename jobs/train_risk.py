"""Trains CR-NODE. Takes the options of `ew train risk`."""

import sys

from ewmodels.cli.main import main

sys.exit(main(["train", "risk", *sys.argv[1:]]))
