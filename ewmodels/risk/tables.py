"""Declares the tables of the published risk of failing a course, and its reasons."""

from dataclasses import replace

from ewmodels.academic.tables import COURSE_ID, STUDENT_ID, TERM_ID
from ewmodels.modelling.tables import MODEL_VERSION
from ewmodels.risk.inputs import BY_NAME, FACTORS, INPUTS
from ewmodels.risk.wording import NORMS
from ewmodels.runs.tables import RUN_ID
from ewmodels.warehouse.declaration import Column, Table

AS_OF = Column("as_of", "date", "The night: what was known at 00:00 on this day, local time.", required=True)
BASE_RISK = Column("base_risk", "double", "The risk of the typical classmate.", between=(0, 1))

COURSE_RISK = Table(
    "course_risk",
    "One row a night and current enrolment, with the inputs and contributions behind its score.",
    (
        AS_OF,
        TERM_ID,
        STUDENT_ID,
        COURSE_ID,
        Column("risk", "double", "The chance of failing the course or withdrawing from it.", between=(0, 1)),
        Column("risk_band", "string", "High is flagged.", required=True, one_of=("low", "medium", "high", "unscored")),
        Column("at_risk", "boolean", "The flag, steadied over the last seven nights.", required=True),
        Column(
            "risk_change_7d",
            "double",
            "Since seven nights ago. Empty across a change of model, or when the starter gains a level.",
            between=(-1, 1),
        ),
        Column("reason_1", "string", "What moved the risk furthest from the typical classmate's, in words."),
        Column("reason_2", "string", "The second reason, if there is one."),
        Column("reason_3", "string", "The third reason, if there is one."),
        Column("method", "string", "`cr-node`, `rule`, or why the row is unscored.", required=True),
        MODEL_VERSION,
        RUN_ID,
        Column("backfilled", "boolean", "Scored after a later night, so no adviser saw it then.", required=True),
        Column("flag_threshold", "double", "The risk from which a row was flagged that night."),
        BASE_RISK,
        Column(
            "calibrated", "boolean", "Whether `risk` may be read as a probability. If not, it only orders students."
        ),
        Column("missing_work", "string", "The first and the latest missing assignment, each with its deadline."),
        Column("what_changed", "string", "What happened in the last seven days. Empty if nothing stands out."),
        Column("still_to_come", "string", "How much of the grade is open, and the next deadline, in words."),
        Column("grade_open", "double", "The share of the listed work's weight that is not yet due or done, 0-1."),
        *(
            Column(f"contribution_{factor}", "double", f"What {factor.replace('_', ' ')} adds to `base_risk`.")
            for factor in FACTORS
        ),
        *(Column(item.name, "float", item.description) for item in INPUTS if item.name != "course_identity"),
        *(Column(f"norm_{name}", "float", f"The class's median: {BY_NAME[name].description}") for name in NORMS),
        Column("unbroken_days", "int", "Days since the course's latest break or outage, or since its clicks count."),
        Column("days_since_handed_in", "int", "Days since the student last handed in work."),
        Column("signals", "string", "Each listed signal's value, class median and effect on the risk, as JSON."),
    ),
    key=("as_of", "student_id", "course_id"),
    partition_by="as_of",
)

COURSE_RISK_CURRENT = replace(
    COURSE_RISK,
    name="course_risk_current",
    description="The latest night of `course_risk`, without its inputs. Empty between terms.",
    columns=COURSE_RISK.columns[: COURSE_RISK.names.index("grade_open") + 1],
    key=("student_id", "course_id"),
    partition_by=None,
)

PAST_RISKS = Table(
    "past_risks",
    "Two nights of each past term, scored by a model that had not seen it. The other kinds of model learn from them.",
    (
        *(AS_OF, TERM_ID, STUDENT_ID, COURSE_ID),
        *map(COURSE_RISK.column, ("risk", "calibrated", "current_score")),
        *(MODEL_VERSION, RUN_ID),
    ),
    key=("as_of", "student_id", "course_id"),
    partition_by="as_of",
)

ROSTER_COUNTS = Table(
    "roster_counts",
    "What became of every row of `enrollments` on each night. Those that are not left out are in `course_risk`.",
    (
        AS_OF,
        Column("fate", "string", "What became of them.", required=True, one_of=("scored", "unscored", "left out")),
        Column("reason", "string", "The `method` in `course_risk`, or why they are left out.", required=True),
        Column("course_id", "string", "The course, where it is at fault."),
        Column("enrollments", "bigint", "How many.", required=True),
        RUN_ID,
    ),
    key=("as_of", "reason", "course_id"),
    partition_by="as_of",
)

RISK_REASONS = Table(
    "risk_reasons",
    "One row a night, scored enrolment and factor. `base_risk` plus an enrolment's contributions is its `risk`.",
    (
        AS_OF,
        STUDENT_ID,
        COURSE_ID,
        Column("factor", "string", "A group of inputs.", required=True, one_of=FACTORS),
        Column("contribution", "double", "The factor's Shapley value; negative lowers the risk.", required=True),
        BASE_RISK,
        Column("measure", "string", "The input of `course_risk`, or the signal, that shows the factor best."),
        Column("student_value", "float", "The student's value of it. Empty is unknown."),
        Column("course_norm", "float", "The class's median of it."),
        Column("reason", "string", "The two in words. Empty unless they differ, in the direction of the contribution."),
        RUN_ID,
    ),
    key=("as_of", "student_id", "course_id", "factor"),
    partition_by="as_of",
)
