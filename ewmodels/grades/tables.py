"""Declares the tables of the grade matrices, and the forecasts made from them."""

from dataclasses import replace

from ewmodels.academic.tables import COURSE_CODE, STUDENT_ID, TERM_ID
from ewmodels.modelling.tables import MODEL_VERSION
from ewmodels.runs.tables import RUN_ID
from ewmodels.warehouse.declaration import Column, Table

_AS_OF = Column("as_of", "date", "Only what was known at 00:00 on this day counts.", required=True)
_METHODS = tuple(
    model + lacking
    for model in ("a2gp", "baseline")
    for lacking in ("", "-new-student", "-new-course", "-new-student-and-course")
)

GRADE_MATRICES = Table(
    "grade_matrices",
    "One row a student: the semester grade matrix that the latest forecast or training used, as its filled cells.",
    (
        _AS_OF,
        STUDENT_ID,
        Column("term_ids", "array<string>", "Each cell's term, in date order.", required=True),
        Column("course_codes", "array<string>", "Each cell's course.", required=True),
        Column("grades", "array<double>", "Each cell's grade on 0-1, with 1 the best; empty where it has none."),
        Column(
            "results",
            "array<int>",
            "Each cell's result: 0 pending, 1 graded, 2 pass, 3 fail, 4 withdrawn, 5 audit, 6 transfer credit.",
            required=True,
        ),
        Column("risk_gaps", "array<double>", "Each cell's log-odds of risk, less the class's, while the course ran."),
        Column("score_gaps", "array<double>", "The same for its course score, on 0-1."),
        Column("known_through", "date", "The day on which the latest of these results became known."),
        RUN_ID,
    ),
    key=("student_id",),
)

PRIOR_COURSES = Table(
    "prior_courses",
    "One row a course and one of its 20 most relevant prior courses, as the latest training chose them.",
    (
        _AS_OF,
        COURSE_CODE,
        Column("prior_course_code", "string", "A course that its students took before it.", required=True),
        Column("rank", "int", "1 for the most relevant.", required=True, between=(1, 20)),
        Column("share", "double", "The share of its recent takers who had a grade there.", between=(0, 1)),
        RUN_ID,
    ),
    key=("course_code", "prior_course_code"),
)

FORECAST_INPUTS = Table(
    "forecast_inputs",
    "What the night last found for each coming term, so that an unchanged night need not rebuild the matrices.",
    (
        TERM_ID,
        Column("state", "string", "A checksum of the input tables' versions, the grades known, settings and model."),
        Column("inputs_checksum", "string", "What that state gave; see `grade_forecast`."),
    ),
    key=("term_id",),
)

GRADE_FORECAST = Table(
    "grade_forecast",
    "One row a forecast date, term and registration. Grades are on the institution's scale.",
    (
        _AS_OF,
        TERM_ID,
        STUDENT_ID,
        COURSE_CODE,
        Column("predicted_grade", "double", "The grade that the student is as likely to beat as to miss.", True),
        Column("grade_low", "double", "The lower end of the 80% interval.", required=True),
        Column("grade_high", "double", "The upper end of the 80% interval.", required=True),
        Column("fail_probability", "double", "The chance of failing, if the student finishes.", True, (0, 1)),
        Column("at_risk", "boolean", "Whether that chance reaches the threshold, or is in the top 5%.", required=True),
        Column("pass_mark", "double", "The worst grade that passes this course for this student."),
        Column("dfw_probability", "double", "The chance of a D, a failure or a withdrawal.", between=(0, 1)),
        Column("provisional_courses", "int", "The running courses whose scores and risk the forecast used."),
        Column("class_spread", "double", "How far a class's log-odds of failing strays as a whole, as a deviation."),
        Column("grades_through_term", "string", "The latest term whose grades were known."),
        Column("method", "string", "The model, and what it had no earlier grades for.", True, one_of=_METHODS),
        *(
            column
            for place, order in enumerate(("most", "second most", "third most"), start=1)
            for column in (
                Column(f"prior_course_{place}", "string", f"The earlier course that moved the forecast {order}."),
                Column(f"prior_effect_{place}", "double", "About how far it moved `predicted_grade`."),
            )
        ),
        replace(MODEL_VERSION, description="The model; see `models`. Empty for the baseline."),
        Column("inputs_checksum", "string", "Of the grades, settings and model. A night refreshes when it changes."),
        RUN_ID,
    ),
    key=("as_of", "term_id", "student_id", "course_code"),
    partition_by="as_of, term_id",
)
