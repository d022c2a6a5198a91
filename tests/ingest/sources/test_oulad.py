from datetime import UTC, date, datetime

import pytest

from ewmodels.errors import UserError
from ewmodels.ingest.sources.oulad import Oulad
from ewmodels.settings.sources import OuladSettings

COURSE = "code_module,code_presentation"
FILES = {
    "courses": f"{COURSE},module_presentation_length\nAAA,2014J,10",
    "assessments": f"{COURSE},id_assessment,assessment_type,date,weight\nAAA,2014J,1,Exam,?,100",
    "studentInfo": f"{COURSE},id_student,gender,region,highest_education,imd_band,age_band,disability,"
    "num_of_prev_attempts,studied_credits,final_result\nAAA,2014J,7,,,,,,,0,60,Distinction",
    "studentRegistration": f"{COURSE},id_student,date_registration,date_unregistration\nAAA,2014J,7,-1,?",
    "studentAssessment": "id_assessment,id_student,date_submitted,score\n1,7,3,80",
    "studentVle": f"{COURSE},id_student,date,sum_click\nAAA,2014J,7,2,5",
}


def oulad(spark, folder, files):
    for name, text in files.items():
        (folder / f"{name}.csv").write_text(text)
    source = Oulad(OuladSettings(kind="oulad", path=folder), spark, "UTC", folder)
    return {delivery.table.name: delivery.rows for delivery in source.read(source.files({}))}


def test_days_count_from_the_presentations_start_and_a_distinction_passes(spark, tmp_path):
    tables = oulad(spark, tmp_path, FILES)
    (course,), (enrollment,) = (tables[name].toArrow().to_pylist() for name in ("courses", "enrollments"))
    assert (course["course_id"], course["end_date"]) == ("AAA-2014J", date(2014, 10, 11))
    assert enrollment["enrolled_at"] == datetime(2014, 9, 30, 12, tzinfo=UTC)
    assert (enrollment["dropped_at"], enrollment["outcome"], enrollment["problem"]) == (None, "pass", None)


def test_a_missing_column_is_named(spark, tmp_path):
    with pytest.raises(UserError, match=r"studentVle\.csv .* lacks the column sum_click"):
        oulad(spark, tmp_path, FILES | {"studentVle": f"{COURSE},id_student,date"})
