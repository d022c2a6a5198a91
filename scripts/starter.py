"""Rebuilds the starter model in the package, from OULAD's 2013 terms alone.

python -m scripts.starter oulad.zip
"""

import argparse
import json
import logging
import tempfile
from datetime import date
from pathlib import Path

from pyspark.sql import functions as F

from ewmodels import Site
from ewmodels.risk.data import RiskData
from ewmodels.risk.past_terms import training_examples
from ewmodels.risk.starter.shipped import CONFIG, WEIGHTS
from ewmodels.risk.starter.training import train_starter
from ewmodels.runs.run import open_run

TERMS, AS_OF = ["2013B", "2013J"], date(2014, 9, 1)
CREDIT = (
    "Trained on the Open University Learning Analytics Dataset: Kuzilek, Hlosta and Zdrahal, Scientific Data 4:170171 "
    "(2017), CC BY 4.0."
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("oulad", type=Path)
    source = {"kind": "oulad", "path": str(parser.parse_args().oulad.resolve())}
    logging.getLogger("ewmodels").addHandler(logging.StreamHandler())
    logging.getLogger("ewmodels").setLevel(logging.INFO)
    with tempfile.TemporaryDirectory() as folder:
        site = Site.create(folder, {"sources": {"oulad": source}})
        site.ingest()
        with open_run(site.settings, "train risk", AS_OF) as run:
            data = RiskData(run)
            examples = training_examples(data, data.labels(AS_OF), TERMS, site.settings.risk)
            codes = data.calendar.where(F.col("term_id").isin(TERMS)).select("course_code").distinct().collect()
    config, weights = train_starter(examples, site.settings.risk.seed).dump()
    config["learned_from"] = {
        "credit": CREDIT,
        "terms": TERMS,
        "course_codes": sorted(code for (code,) in codes),
        "enrollments": examples.about["enrollment"].nunique(),
        "outcomes_through": str(examples.about["known_on"].max()),
    }
    CONFIG.write_text(json.dumps(config) + "\n", "utf-8")
    WEIGHTS.write_bytes(weights)
    print(f"Wrote {CONFIG} and {WEIGHTS}, {len(weights) / 1000:.0f} kB.")


if __name__ == "__main__":
    main()
