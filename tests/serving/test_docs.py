import re
from pathlib import Path

import pytest

from ewmodels.serving.dictionary import dictionary
from tests.college import ANN, BEN

DOCS = Path(__file__).parents[2] / "docs"


def statements(page):
    return re.findall(r"```sql\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


def test_the_dictionary_is_current():
    fix = "run: python -m ewmodels.serving.dictionary > docs/tables.md"
    current = (DOCS / "tables.md").read_text() == dictionary() + "\n"
    assert current, fix


@pytest.mark.slow
def test_the_ten_queries_answer_their_questions(college):
    answers = [college.pairs(query) for query in statements("queries.md")]
    assert len(answers) == 10
    assert [row[:3] for row in answers[0]] == [("kim", 1, BEN), ("kim", 2, ANN)]
    assert [row[0] for row in answers[1]] == [BEN]
    assert answers[2] == [("2025SP", False, 1, 0, None), ("2025SP", True, 1, 1, 8)]
    assert [row[0] for row in answers[3]] == ["HIST-F", "MATH-F", "ART-F"]
    assert [row[4] for row in answers[4] if row[:2] == ("2025FA", "Science")] == [2, 1, 2]
    assert answers[5][0][:2] == ("HIST-F", "missing_work")
    assert [row[:2] for row in answers[6]] == [(BEN, "MATH-F")]
    assert [row[0] for row in answers[7]] == [ANN]
    assert answers[8][0] == ("2026SP", "STAT", 2, pytest.approx(1.3))
    assert [row[3:] for row in answers[9]] == [(0.1, 0), (0.9, 1)]
