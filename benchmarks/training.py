"""The product's training beside the paper's loop, on the same simulated rows, inputs and validation students."""

import numpy as np
import pandas as pd
import pyarrow as pa
import torch
from sklearn.metrics import roc_auc_score

from benchmarks.measure import SECONDS, timed
from ewmodels.risk.crnode.batches import Examples
from ewmodels.risk.crnode.model import RiskModel, new_network
from ewmodels.risk.crnode.network import CRNode
from ewmodels.risk.crnode.scaling import Scaling
from ewmodels.risk.crnode.training import VALIDATION_SHARE, Design, held_out, paper_recipe, train
from ewmodels.risk.rows import RiskRows
from ewmodels.simulator import PAPER, PASS_MARK, simulate

SEQUENCES = 68_444


def compare_training(examples: pa.Table) -> None:
    key = ["student_id", "course_id"]
    ended = simulate(PAPER, seed=0).tables()["enrollments"].to_pandas().astype(dict.fromkeys(key, str))
    ended = pd.merge(examples.select(key).to_pandas(), ended, "left", key)
    failed = (ended["dropped_at"].notna() | (ended["final_score"] < PASS_MARK)).to_numpy()
    rows, students = RiskRows.of(examples["inputs"], examples["sequence"]), np.array(ended["student_id"], str)
    validating = held_out(students, VALIDATION_SHARE, 0)
    # The first optimiser imports much of torch, which neither side should pay for.
    torch.optim.AdamW(CRNode(1).parameters())

    with timed("train"):
        own = train(rows, failed, students, Design(), 0)
    torch.set_num_threads(2)
    torch.manual_seed(0)
    with timed("paper's loop"):
        scaling = Scaling.fit(rows[~validating], "extended")
        network = new_network(scaling)
        paper_recipe(network, *(Examples.of(rows[p], failed[p], scaling) for p in (~validating, validating)), print)
    for name, model in (("auc", own), ("paper auc", RiskModel(scaling, [network.eval()]))):
        SECONDS[name] = roc_auc_score(failed[validating], model.risk(rows[validating]))
