import pytest

from tests.browser import opened
from tests.college import ANN, BEN, CAT, MARKUP

pytestmark = pytest.mark.slow


def test_a_browser_shows_who_is_newly_at_risk_and_markup_stays_text(college):
    college.ew("report")
    file = college.folder / "reports/2025FA.html"
    assert file.stat().st_mode & 0o077 == 0
    with opened(file) as page:
        assert page.title() == "Early warning, 2025FA, 12 Oct 2025"
        new = [" ".join(row.split()) for row in page.locator("#new tbody tr").all_inner_texts()]
        assert new == [
            f"{BEN} adviser kim Calculus MATH-F 90% +50 3 assignments missing 12 Oct 2025",
            f"{ANN} adviser kim {MARKUP} HIST-F 80% – 3 assignments missing 12 Oct 2025",
        ]
        assert page.locator("img, script").count() == 0
        calculus = page.locator("#courses tbody tr").first
        assert " ".join(calculus.inner_text().split()) == "Calculus MATH-F 3 2 67% +33"
        assert len(calculus.locator("polyline").first.get_attribute("points").split()) == 3
        assert "succeeded" in page.inner_text("#freshness")
        assert "student_risk" in page.inner_text("#quality")
        assert "simulated" in page.inner_text("header")
        page.set_viewport_size({"width": 390, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_an_advisers_report_names_no_other_student(college, tmp_path):
    college.ew("report", "--adviser", "lee", "--out", tmp_path / "lee.html")
    college.ew("report", "--term", "2025SP", "--out", tmp_path / "spring.html")
    assert not any(student in (tmp_path / "lee.html").read_text() for student in (ANN, BEN, CAT))
    assert ANN in (tmp_path / "spring.html").read_text()


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--term=2026SP", "Choose from: 2025FA, 2025SP"),
        ("--as-of=2025-10-06", "The nearest night is 2025-10-05"),
        ("--adviser=nobody", "has no student"),
    ],
)
def test_it_refuses_what_was_not_published(college, option, message):
    outcome = college.attempt("report", option)
    assert outcome.code == 2
    assert message in outcome.err
