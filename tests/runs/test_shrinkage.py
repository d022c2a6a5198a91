import pytest

from ewmodels.errors import CheckFailed
from ewmodels.runs.run import Run
from ewmodels.runs.shrinkage import PartSize, guard_against_shrinking


def guard(*counts, accept=False):
    run = Run(None, None, "run", accept_shrink=accept)
    sizes = [PartSize("t", f"on day {n}", *pair) for n, pair in enumerate(counts)]
    guard_against_shrinking(run, sizes, "ew ingest", "Look.")
    return run.summary


@pytest.mark.parametrize(
    ("counts", "named"),
    [
        ([(1000, 949)], "from 1,000 rows to 949 on day 0"),
        ([(100, 110, 20)], "from 100 rows to 110 on day 0, with 20 of the stored rows gone"),
        ([(2, 0)], "from 2 rows to 0 on day 0"),
        ([(100, 5000), (100, 50)], "from 100 rows to 50 on day 1"),
        ([(10, 6)] * 3, "from 30 rows to 18 in all"),
    ],
)
def test_more_than_ordinary_churn_stops_the_run_however_it_is_spread(counts, named):
    with pytest.raises(CheckFailed, match=named):
        guard(*counts)


def test_a_loss_that_is_small_or_accepted_is_counted_and_growth_is_not_mentioned():
    assert guard((1000, 950), (0, 7)) == guard((50, 0), accept=True) == ["This removes 50 stored row(s) from `t`."]
    assert guard((0, 0), (10, 12)) == []
