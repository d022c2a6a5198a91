import numpy as np
import pandas as pd
import pytest
import shap

from ewmodels.errors import UserError
from ewmodels.modelling.cards import plots as card_plots
from ewmodels.modelling.cards import tables as card_tables
from ewmodels.modelling.cards.card import Card, Section
from ewmodels.modelling.harness import Backtest
from tests.browser import opened

MARKUP = "<img src=x onerror=alert(1)> $a_$ & co"


@pytest.fixture(scope="module")
def backtest():
    random = np.random.default_rng(0)
    chance = random.random(200)
    truth = pd.DataFrame({"student": range(200), "failed": random.random(200) < chance})
    truth["group"] = [MARKUP] * 190 + ["small"] * 10
    model = pd.DataFrame({"probability": chance, "flagged": chance > 0.5})
    return Backtest(truth, {MARKUP: model, "rule": pd.DataFrame({"score": -chance, "flagged": False})})


def test_a_table_marks_the_best_and_what_a_contender_lacks(backtest):
    model, rule = card_tables.by_contender(backtest.metrics(draws=20), ["auc", "miss_rate", "ece"]).rows
    assert [cell.style for cell in model[1:]] == ["best", "best", ""]
    assert [cell.style for cell in rule[1:]] == ["", "", "faint"]


def test_a_card_that_cannot_be_written_names_the_file(tmp_path):
    with pytest.raises(UserError, match=r"Cannot write .*--out"):
        Card("Title", "", []).write(tmp_path)


@pytest.mark.slow
def test_a_card_needs_no_network_and_shows_names_as_text(backtest, tmp_path):
    tables = [
        card_tables.by_group(backtest.metrics("group"), ["auc"], "Group"),
        card_tables.comparisons(backtest.compare()),
    ]
    plots = [
        *card_tables.standard_plots(backtest),
        card_plots.beeswarm(shap.Explanation(np.array([[1.0], [-2.0]]), feature_names=[MARKUP]), "Why", "x"),
    ]
    Card(MARKUP, MARKUP, [Section(MARKUP, MARKUP, tables, plots)], simulated=True).write(tmp_path / "card.html")
    with opened(tmp_path / "card.html") as page:
        assert page.inner_text("h1") == MARKUP
        assert page.locator("img").count() == 0
        assert page.locator("svg text", has_text=MARKUP).count() == 4
        assert all(plot.bounding_box()["height"] > 200 for plot in page.locator("figure > svg").all())
        assert "too few to tell" in page.inner_text("tr:has-text('small')")
        assert "simulated" in page.inner_text(".warning")
