from datetime import UTC, date, datetime, timedelta

import pyarrow as pa
import pytest
from pydantic import ValidationError
from pyspark.sql import functions as F

from ewmodels.academic.grade_records import grade_versions, refuse_another_scale, refuse_unreadable
from ewmodels.academic.results import Result
from ewmodels.academic.standing import standing_grades
from ewmodels.academic.tables import GRADES
from ewmodels.errors import UserError
from ewmodels.grades.matrices import grade_matrices, prior_courses, with_check_columns
from ewmodels.quality.validate import validate
from ewmodels.settings.grades import GradeSettings

# By name these sort fall, next, spring; by date spring, fall, next.
TERMS = [
    {"term_id": "spring", "start_date": date(2024, 1, 10), "end_date": date(2024, 5, 10)},
    {"term_id": "fall", "start_date": date(2024, 8, 20), "end_date": date(2024, 12, 10)},
    {"term_id": "next", "start_date": date(2025, 1, 10), "end_date": date(2025, 5, 10)},
]
LATER = date(2030, 1, 1)
FOUR = GradeSettings()


def row(grade, course="C", term="spring", student="s", posted=None, delivered="1"):
    posted_at = posted and datetime.fromisoformat(posted).replace(tzinfo=UTC)
    key = {"student_id": student, "term_id": term, "course_code": course}
    return key | {"grade": grade, "posted_at": posted_at, "delivered": delivered, "source_file": "grades.csv"}


@pytest.fixture
def versions(spark):
    def read(rows, scale=FOUR, zone="UTC"):
        grades = spark.createDataFrame(pa.Table.from_pylist(rows, GRADES.arrow_schema()))
        return grade_versions(grades, spark.createDataFrame(pa.Table.from_pylist(TERMS)), scale, zone)

    return read


@pytest.mark.parametrize(
    ("scale", "expected"),
    [
        (
            {},
            {
                "A+": ("pass", 1),
                " b+ ": ("pass", 0.825),
                "A−": ("pass", 0.925),
                "D-": ("pass", 0.175),
                "F": ("fail", 0),
                "3": ("pass", 0.75),
                "S/P": ("pass", None),
                "U": ("fail", None),
                "W": ("withdrawn", None),
                **dict.fromkeys(["I", "NG", "AUD", "CR", "", None], ("other", None)),
            },
        ),
        ({"max": 10, "pass_mark": 5}, {"5.0": ("pass", 0.5), "4,9": ("fail", 0.49), "0": ("fail", 0)}),
        ({"max": 100, "pass_mark": 60}, {"B": ("pass", 0.85), "59.5": ("fail", 0.595)}),
        (
            {"min": 1, "max": 5, "pass_mark": 4, "lower_is_better": True},
            {"1": ("pass", 1), "4,0": ("pass", 0.25), "4.3": ("fail", 0.175)},
        ),
        (
            {"scale": "denmark"},
            {"02": ("pass", 0.333333), "00": ("fail", 0.2), "-3": ("fail", 0), "bestået": ("pass", None)},
        ),
        (
            {"letters": {"ab": 3.5, "P": 2}, "codes": {"cr": "pass", "99": "withdrawn", "WF": "fail"}},
            {
                "AB": ("pass", 0.875),
                "P": ("pass", 0.5),
                "CR": ("pass", None),
                "99": ("withdrawn", None),
                "WF": ("fail", None),
            },
        ),
    ],
    ids=["letters and codes", "0-10", "0-100", "best is 1", "named", "configured"],
)
def test_grades_are_read_as_the_registrar_means_them(versions, scale, expected):
    read = versions([row(text, course=repr(text)) for text in expected], GradeSettings(**scale)).collect()
    assert {r.course_code: (r.meaning, r.value and round(r.value, 6)) for r in read} == {
        repr(text): meaning for text, meaning in expected.items()
    }
    assert None not in {r.result for r in read}


def test_what_cannot_be_read_is_named_with_its_fix_unless_it_came_after_the_cut(versions):
    rows = [row("XF"), row("1F"), row("NaN"), row("87"), row("A", term="summer"), row("ZZ", term="next")]
    with pytest.raises(UserError) as refusal:
        refuse_unreadable(versions(rows), date(2025, 1, 1), FOUR)
    for part in (
        "grades.csv: 3 grade rows have an unknown code (1F, NAN, XF)",
        "grades.codes",
        "(summer)",
        "87",
        "grades.max",
    ):
        assert part in str(refusal.value)


def test_a_column_of_student_ids_is_not_quoted_as_unknown_codes(versions):
    with pytest.raises(UserError, match="50 or more") as refusal:
        refuse_unreadable(versions([row(f"S{n:05}") for n in range(60)]), LATER, FOUR)
    assert "S000" not in str(refusal.value)


def test_most_grades_failing_is_refused_wherever_grades_are_read_but_only_once_they_are_known(versions):
    upside_down = GradeSettings(max=5, pass_mark=4)
    read = versions([row(text, student=str(n)) for n, text in enumerate(["1,3", "2.0", "2", "5,0"] * 5)], upside_down)
    with pytest.raises(UserError, match="15 of 20 grades would fail"):
        refuse_another_scale(read, upside_down)
    with pytest.raises(UserError, match="15 of 20 grades would fail"):
        refuse_unreadable(read, LATER, upside_down)
    refuse_unreadable(read, TERMS[0]["end_date"], upside_down)


def test_letters_have_no_guessed_value_on_another_scale():
    assert GradeSettings(max=10, pass_mark=5).known_letters() == {}


@pytest.mark.parametrize(
    "scale", [{"pass_mark": 60}, {"letters": {"A": 5}}, {"letters": {"X": 1}, "codes": {"x": "fail"}}]
)
def test_settings_that_contradict_the_scale_are_refused(scale):
    with pytest.raises(ValidationError, match=r"grades\."):
        GradeSettings(**scale)


def test_the_version_that_stood_at_the_cut_counts(versions):
    repeats = {
        "grade beats code": ([row("W"), row("C")], 0.5),
        "later code": ([row("W", delivered="2"), row("C")], None),
        "undated correction": ([row("A", posted="2024-05-20"), row("C", delivered="2")], 0.5),
        "dated correction": ([row("A"), row("C", posted="2024-05-01", delivered="2")], 0.5),
        "lab": ([row("C") | {"credits": 4.0}, row("A", posted="2024-05-20") | {"credits": 0.0}], 0.5),
        "failed lab": ([row("C") | {"credits": 4.0}, row("F", posted="2024-05-15") | {"credits": 0.0}], 0.5),
        "credits lost": ([row("C") | {"credits": 4.0}, row("F", delivered="2") | {"credits": 0.0}], 0.0),
        "fewer credits than registered": (
            [row(None) | {"credits": 4.0}, row("C", delivered="2") | {"credits": 3.0}],
            0.5,
        ),
        "lab of an open lecture": ([row("I") | {"credits": 4.0}, row("A") | {"credits": 1.0}], None),
        "later delivery": ([row("A"), row("C", delivered="2")], 0.5),
        "changed": ([row("A"), row("C", posted="2024-05-20")], 0.5),
        "changed too late": ([row("C"), row("A", posted="2024-06-01T05:00")], 0.5),
        "changed the local evening before": ([row("A"), row("C", posted="2024-06-01T04:59")], 0.5),
        "incomplete resolved": ([row("I"), row("C", posted="2024-05-09")], 0.5),
        "withdrawn afterwards": ([row("F"), row("W", posted="2024-05-20")], None),
        "not yet posted": ([row("C", posted="2024-07-01")], None),
    }
    rows = [version | {"course_code": name} for name, (repeated, _) in repeats.items() for version in repeated]
    standing = standing_grades(versions(rows, zone="America/Chicago"), date(2024, 6, 1)).collect()
    assert sorted((r.course_code, r.value) for r in standing) == sorted((name, v) for name, (_, v) in repeats.items())


def test_the_highest_result_counts_where_the_site_says_so(versions):
    rows = [row("B", posted="2024-05-12"), row("F", posted="2024-05-30")]
    found = [
        standing_grades(versions(rows, GradeSettings(resit=resit)), LATER).first() for resit in ("latest", "highest")
    ]
    assert [grade.meaning for grade in found] == ["fail", "pass"]


def test_a_matrix_is_in_date_order_with_a_cell_for_each_attempt(versions):
    rows = [row("A", "MATH", "next"), row("C", "MATH", "fall"), row("F", "MATH"), row("W", "ART"), row("I", "LAW")]
    (matrix,) = grade_matrices(versions(rows), date(2025, 1, 10)).collect()
    assert list(zip(matrix.term_ids, matrix.course_codes, matrix.grades, matrix.results, strict=True)) == [
        ("spring", "ART", None, Result.WITHDRAWN),
        ("spring", "MATH", 0, Result.GRADED),
        ("fall", "MATH", 0.5, Result.GRADED),
        ("next", "MATH", None, Result.PENDING),
    ]
    assert matrix.known_through == date(2024, 12, 11)


def test_nothing_posted_after_the_cut_changes_a_matrix(versions):
    known = [row("B", "MATH"), row(None, "LAW", "fall")]
    future = [row("F", "MATH", posted="2024-11-02"), row("A", "ART", posted="2024-11-02"), row("F", "LAW", "fall")]
    plain, altered = (grade_matrices(versions(rows), date(2024, 11, 1)).collect() for rows in (known, known + future))
    assert plain == altered
    assert plain[0].course_codes == ["MATH", "LAW"]


def test_a_registration_that_is_never_graded_leaves_the_matrix_60_days_after_its_term(versions):
    read = versions([row("B", "MATH"), row(None, "LAW", "fall")])

    def courses(days_after_fall):
        (matrix,) = grade_matrices(read, TERMS[1]["end_date"] + timedelta(days_after_fall)).collect()
        return matrix.course_codes

    assert courses(60) == ["MATH", "LAW"]
    assert courses(61) == ["MATH"]


def test_prior_courses_are_ranked_by_how_many_takers_had_them_earlier(versions):
    rows = [row("B", "TARGET", "fall", student) for student in "abcd"]
    rows += [row("B", "COMMON", student=student) for student in "abc"]
    rows += [row("B", "RARE", student="a"), row("F", "TARGET", student="b"), row("B", "ALONGSIDE", "fall", "a")]
    priors = prior_courses(grade_matrices(versions(rows), LATER)).where("course_code = 'TARGET'")
    assert sorted(priors.select("rank", "prior_course_code", "share").collect()) == [
        (1, "COMMON", 0.6),
        (2, "RARE", 0.2),
    ]


def test_the_suite_stops_a_matrix_with_a_repeated_cell_or_a_grade_off_the_scale(versions, tmp_path):
    matrices = grade_matrices(versions([row("B", "MATH"), row("W", "ART")]), LATER)
    broken = matrices.withColumns({"course_codes": F.lit(["ART", "ART"]), "grades": F.lit([0.5, 3.0])})
    failed = {
        r.column_name for r in validate(with_check_columns(broken), "grade_matrices", None, tmp_path) if not r.success
    }
    assert failed == {"repeated_cells", "highest_grade", "grades_match_results"}


@pytest.mark.slow
def test_every_code_of_a_real_registrar_is_read_by_default(versions, outside_data):
    import pandas as pd

    grades = pd.read_csv(outside_data / "midfield/transcripts.csv", dtype=str)["grade"]
    read = versions([row(grade) for grade in grades])
    refuse_unreadable(read, LATER, FOUR)
    meanings = dict(read.groupBy("meaning").count().collect())
    assert meanings == {"pass": 6955, "fail": 181, "withdrawn": 60, "other": 499}
