"""The score stage: scores nights, and commits them to `course_risk` at once."""

from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from functools import partial
from itertools import groupby

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from ewmodels.academic import tables as inputs
from ewmodels.academic.roster import nightly_cuts
from ewmodels.errors import CheckFailed, UserError
from ewmodels.ingest.current_ids import under_current_ids
from ewmodels.ingest.freshness.nights import check_freshness
from ewmodels.ingest.freshness.shortfalls import SMALLEST_ROSTER
from ewmodels.progress import step
from ewmodels.quality.validate import with_key_copies
from ewmodels.results import Scored
from ewmodels.risk.accounts import Accounts
from ewmodels.risk.data import RiskData
from ewmodels.risk.drift import record_drift
from ewmodels.risk.flags import NIGHTS, flagged
from ewmodels.risk.inputs import FACTORS
from ewmodels.risk.passes import enrollments_by_night, on_nights, plan_passes, score_passes
from ewmodels.risk.reasons import with_top_reasons
from ewmodels.risk.starter import level
from ewmodels.risk.tables import COURSE_RISK
from ewmodels.risk.term_review import review_ended_terms
from ewmodels.risk.udf import METHODS
from ewmodels.runs.nights import newest_night
from ewmodels.runs.run import Run
from ewmodels.runs.shrinkage import PartSize, guard_against_shrinking
from ewmodels.runtime.frames import materialize, stack
from ewmodels.runtime.threads import in_parallel
from ewmodels.warehouse.store import conform


def score(run: Run, wanted: Sequence[date], replace: bool = False) -> list[Scored]:
    warehouse = run.warehouse
    if not _has_roster(run):
        return []
    since, published = warehouse.version(COURSE_RISK), warehouse.nights(COURSE_RISK)
    newest = max([*wanted, newest_night(run, published) or date.min])
    nights = [night for night in wanted if replace or night == newest or night not in published]
    if kept := len(wanted) - len(nights):
        run.report(f"Kept {kept} published night(s) as advisers saw them; --replace scores them again.")
    if not nights:
        return []

    data = RiskData(run)
    sizes = warehouse.night_sizes(COURSE_RISK)
    check_freshness(run, data, nights, sizes)
    cuts = data.sized(nightly_cuts(data.calendar, nights))
    current = enrollments_by_night(cuts)
    _guard_published_nights(run, nights, sizes, current, replace)
    review_ended_terms(run, data, published, newest)
    accounts = Accounts(run, data, cuts, nights, newest)
    if empty := [night for night in nights if night not in current]:
        accounts.refuse_empty(empty)
    these = F.col("as_of").isin(nights)
    if not current:
        if published.keys() & set(nights):
            warehouse.overwrite_unchanged(COURSE_RISK, warehouse.rows(COURSE_RISK, []), these, since)
        accounts.store([])
        run.report(f"No course with students is running {on_nights(nights)}, so there is nobody to score.")
        return []

    passes = list(plan_passes(run, data, current))
    models = {model.version: model for model, _ in passes}
    scores = score_passes(data, cuts, current, passes, accounts.without_withheld)

    with step("flagging, checking and storing the scores"):
        recent = F.col("as_of").between(min(nights) - timedelta(NIGHTS), max(nights)) & ~these
        before = under_current_ids(warehouse.read(COURSE_RISK).where(recent), warehouse)
        by_starter = any(model.is_starter for model in models.values())
        rows = flagged(accounts.withhold(scores), before, run.settings.risk.capacity, by_starter)
        rows = with_top_reasons(rows).withColumns(
            {"run_id": F.lit(run.id), "backfilled": F.col("as_of") < F.lit(newest)}
        )
        rows = materialize(conform(rows, COURSE_RISK))
        run.check(_for_checking(rows, before), COURSE_RISK)
        counts = (
            rows.groupBy("as_of", "method")
            .agg(F.count("*").alias("rows"), F.count_if("at_risk").alias("flagged"), F.max("calibrated").alias("level"))
            .collect()
        )
        if sum(count.rows for count in counts) != sum(current.values()):
            raise CheckFailed("The scores do not tie to the roster, so nothing was published.")
        warehouse.overwrite_unchanged(COURSE_RISK, rows, these, since)
        in_parallel(
            run.spark,
            lambda write: write(),
            [partial(accounts.store, counts), partial(record_drift, run, rows, models)],
        )

    stored = []
    for night, group in groupby(sorted(counts), key=lambda count: count.as_of):
        methods = list(group)
        stored.append(Scored("risk", night, {c.method: c.rows for c in methods}, sum(c.flagged for c in methods)))
    last, backfill = stored[-1], f"Scored {len(stored)} nights. " * (len(stored) > 1)
    by_method = ", ".join(f"{rows:,} {method}" for method, rows in last.rows_by_method.items())
    run.report(f"{backfill}As of {last.as_of}: {last.rows:,} enrolments ({by_method}), {last.at_risk:,} at risk.")
    if any(model.is_starter and last.as_of in some for model, some in passes):
        run.report(_about_the_starter(run, any(count.level for count in counts if count.as_of == last.as_of)))
    return stored


def _about_the_starter(run: Run, has_level: bool) -> str:
    unused = " It uses no signals." * bool(run.settings.risk.signals)
    if has_level:
        return f"The starter model scored, at the level of your past grades.{unused} `ew train risk` fits your own."
    return (
        f"The starter model scored.{unused} No past grades with a fail rate within `risk.plausible_fail_rate` set its "
        f"level, so `risk` is an order and not a probability, and at most {level.MOST_FLAGGED:.0%} are flagged."
    )


def _guard_published_nights(
    run: Run, nights: Sequence[date], stored: Mapping[date, int], current: Mapping[date, int], replace: bool
) -> None:
    again = [night for night in nights if night in stored]
    sizes = [PartSize(COURSE_RISK.name, f"on {night}", stored[night], current.get(night, 0)) for night in again]
    command = f"ew run --as-of {nights[0]}" + f" --until {nights[-1]}" * (len(nights) > 1) + " --replace" * replace
    guard_against_shrinking(run, sizes, command, "Check the roster, and the dates of the terms and courses.")


def _has_roster(run: Run) -> bool:
    """Return whether the site has a roster to score, and refuse one that is incomplete.

    A site with transcripts alone has forecasts and no course risk.
    """
    if not (
        empty := [t.name for t in (inputs.TERMS, inputs.COURSES, inputs.ENROLLMENTS) if not run.warehouse.count(t)]
    ):
        return True
    if empty == ["courses", "enrollments"] and run.warehouse.count(inputs.GRADES):
        return False
    raise UserError(
        f"Scoring needs {' and '.join(empty)}, which no source in {run.settings.file} gave. See `ew check`."
    )


def _for_checking(rows: DataFrame, before: DataFrame) -> DataFrame:
    """Add the measures that the suite checks. `before` has the nights published just before these."""
    nights = (
        stack([part.select("as_of", "at_risk") for part in (rows, before)])
        .groupBy("as_of")
        .agg(F.avg(F.col("at_risk").cast("int")).alias("share"), F.count("*").alias("size"))
        .where(F.col("size") >= SMALLEST_ROSTER)
    )
    jump = F.col("share") - F.lag("share").over(Window.partitionBy(F.lit(0)).orderBy("as_of"))
    jumps = {night: jump for night, jump in nights.select("as_of", jump).collect() if jump is not None}
    lookup = F.create_map(*(F.lit(part) for pair in {date.min: 0.0, **jumps}.items() for part in pair))
    gap = F.abs(sum((F.col(f"contribution_{factor}") for factor in FACTORS), F.col("base_risk")) - F.col("risk"))
    unexplained = F.when(F.col("method").isin(*METHODS), F.coalesce(gap, F.lit(1.0)))
    return with_key_copies(rows, COURSE_RISK).withColumns(
        {
            "unexplained": unexplained,
            "flagged": F.col("at_risk").cast("int"),
            "flagged_jump": F.try_element_at(lookup, "as_of"),
        }
    )
