"""Assembles the features of course risk. Training, scoring and backtests all use this one path."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from ewmodels.academic.roster import current_enrollments
from ewmodels.risk.features import activity, history, past_rates, work
from ewmodels.risk.features.classmates import CLASS, typical_classmates, with_gaps, with_ranks
from ewmodels.risk.features.sequence import before_cut, sequences
from ewmodels.risk.features.signals import signal_columns, signal_values
from ewmodels.risk.inputs import INPUTS, RANKED, VECTOR, signal_inputs
from ewmodels.settings.risk import RiskSettings

IDENTITY = ("as_of", "term_id", "student_id", "course_id", "course_code", "enrollment", "course")
FACTS = (*work.WORK_FACTS, "unbroken_days", "start_date", "end_date")
"""What reasons need besides the inputs."""
type Materialize = Callable[[DataFrame], DataFrame]


@dataclass(frozen=True)
class Facts:
    """All that features may see, the future included: each transform cuts it off itself."""

    calendar: DataFrame
    enrollments: DataFrame
    windows: DataFrame
    assignments: DataFrame
    submissions: DataFrame
    results: DataFrame
    clocks: DataFrame
    zone: str
    settings: RiskSettings = field(default_factory=RiskSettings)  # type: ignore[arg-type]
    signals: DataFrame | None = None
    """The table `signals`, if the settings list any."""


@dataclass(frozen=True)
class Features:
    static: DataFrame
    """One row a current enrolment and cut: `IDENTITY`, `FACTS`, and a float column for each of `vector`."""
    sequences: DataFrame
    """The whole sequences, one row an enrolment, not yet cut off at any date."""
    signals: Mapping[str, str]
    """The site's signals, each with its factor."""
    work: DataFrame
    """The courses' assignments."""

    @property
    def vector(self) -> list[str]:
        """The columns that a model is given. A signal's name is the user's text, so its column has a number."""
        return [*VECTOR, *signal_inputs(range(len(self.signals)))]


def features(facts: Facts, cuts: DataFrame, materialize: Materialize) -> Features:
    """Compute the features of every current enrolment at each cut.

    `cuts` come from `class_sizes`. `materialize` is called on each result that is used more than once.
    """
    zone, settings = facts.zone, facts.settings
    courses = facts.calendar.join(F.broadcast(cuts), "course", "left_semi")
    courses = materialize(courses)
    roster = current_enrollments(facts.enrollments, cuts, zone)
    assigned_work = work.assigned_work(facts.assignments, courses, zone)
    own_work = materialize(
        work.own_work(facts.submissions, assigned_work, facts.enrollments, courses, zone, settings.marking_delay_days)
    )
    key = ["enrollment", "as_of"]
    parts = [
        activity.activity_totals(facts.windows, cuts, facts.clocks),
        work.work_totals(roster, assigned_work, own_work, cuts, zone),
        history.student_history(roster, facts.results, facts.enrollments, facts.calendar, zone),
        *([signal_values(roster, facts.signals, settings, zone)] if facts.signals else []),
    ]
    rates = past_rates.past_rates(cuts, facts.results, facts.calendar, settings.plausible_fail_rate)
    rows = roster.join(F.broadcast(rates), list(CLASS), "left")
    for part in parts:
        rows = rows.join(part.hint("shuffle_hash"), key, "left")
    rows = activity.with_covered_days(rows, facts.clocks)
    elapsed = F.datediff("as_of", "start_date")
    computed = {
        **activity.activity_inputs(),
        **work.work_inputs(),
        **history.history_inputs(),
        "day_of_course": elapsed,
        "course_progress": elapsed / (F.datediff("end_date", "start_date") + 1),
        "season": F.dayofyear("start_date"),
        "course_identity": F.pmod(F.xxhash64("class_code"), F.lit(2**24)),
        "class_work_due": F.round(F.avg(F.coalesce("work_due", F.lit(0))).over(Window.partitionBy(*CLASS))),
    }
    # Rounding keeps the order of a floating-point sum from breaking a tie in rank.
    values = {item.name: F.rint(computed.get(item.name, F.col(item.name)) * 1e4 + 1e-3) / 1e4 for item in INPUTS}
    signals = signal_columns(settings)
    values |= {name: F.col(name) for name in signals}
    own = rows.select(*IDENTITY, *FACTS, *(value.cast("float").alias(name) for name, value in values.items()))
    return Features(
        materialize(with_gaps(with_ranks(materialize(own), [*RANKED, *signals]))),
        materialize(sequences(facts.windows, own_work, courses, zone)),
        settings.factor_by_signal,
        assigned_work,
    )


def model_rows(found: Features) -> DataFrame:
    """Add `inputs`, the array of `vector`, and `sequence` as of the cut."""
    return found.static.join(found.sequences.hint("shuffle_hash"), "enrollment", "left").withColumns(
        {"inputs": F.array(*found.vector), "sequence": before_cut("sequence")}
    )


def explained_rows(found: Features) -> DataFrame:
    """Return `model_rows` with the typical classmate's `typical` inputs and `typical_sequence`."""
    whole = found.sequences.selectExpr("enrollment as typical_enrollment", "sequence as typical_sequence")
    typical = typical_classmates(found.static, found.vector).join(whole, "typical_enrollment", "left")
    return (
        model_rows(found)
        .join(typical, list(CLASS), "inner")
        .withColumn("typical_sequence", before_cut("typical_sequence"))
    )
