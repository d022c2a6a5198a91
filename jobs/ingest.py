"""Loads what is new in the sources. Takes the options of `ew ingest`."""

import sys

from ewmodels.cli.main import main

sys.exit(main(["ingest", *sys.argv[1:]]))
