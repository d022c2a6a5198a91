"""Checks every reason of every flagged row of an OULAD site against the data set's own files.

python -m benchmarks.reasons SITE oulad.zip

Each sentence is read back as a person would read it. Its numbers are compared with the files, without the product's
features, and its direction with its factor's contribution.
"""

import argparse
import re
import tempfile
import zipfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import duckdb
import pyarrow as pa

from ewmodels import Site

FLAGGED = """
select student_id, course_id, term_id, as_of, day_of_course, what_changed, still_to_come, columns('^reason_|^contrib')
from course_risk where at_risk
"""
FACTS = """
with night as (
    select *, student_id::int as id_student, course_id[:3] as code_module, term_id as code_presentation,
           day_of_course::int as today, as_of - day_of_course::int as start from scores
), clicks as (
    select student_id, course_id, as_of, today - 1 - max(date) as silent,
           coalesce(sum(sum_click) filter (date >= 0), 0) as views,
           coalesce(sum(sum_click) filter (date < 0), 0) as early_views,
           100 * count(distinct date) filter (date >= 0) / today as active_share, {spans}
    from night join '{0}/studentVle.csv' using (id_student, code_module, code_presentation)
    where date between -30 and today - 1 group by student_id, course_id, as_of, today
), set_work as (
    select *, assessment_type || ' ' || row_number() over (
        partition by code_module, code_presentation, assessment_type order by date, id_assessment) as title
    from '{0}/assessments.csv'
), own as (
    select student_id, course_id, as_of, today, date, weight, assessment_type,
           coalesce(date_submitted < today, false) as done, date_submitted, if(done, score, null) as mark,
           title || ' (due ' || strftime(start + date::int, '%-d %b') || ')' as named
    from night join set_work using (code_module, code_presentation)
    left join '{0}/studentAssessment.csv' using (id_assessment, id_student)
), work as (
    select student_id, course_id, as_of, count(*) filter (done) as handed_in,
           list(named) filter (not done and date < today) as not_done,
           list(named) filter (not done and date >= today) as to_come,
           count(*) filter (not done and date between today - 7 and today - 1) as just_missed,
           count(*) filter (done and date_submitted >= today - 7) as just_handed_in,
           count(*) filter (done and date >= today) as ahead, count(*) filter (done and date_submitted > date) as late,
           if(max(weight) filter (assessment_type != 'Exam') = 0, avg(mark),
              sum(mark * weight) / sum(weight) filter (mark is not null and weight > 0)) as score, list(mark) as marks,
           list(greatest(least(date - date_submitted + 0.5, 14), -14)) filter (done) as leads,
           100 * coalesce(sum(weight) filter (not done and coalesce(date >= today, true)), 0) / sum(weight) as open
    from own group by all
)
select night.*, clicks.* exclude (student_id, course_id, as_of), work.* exclude (student_id, course_id, as_of),
       num_of_prev_attempts, studied_credits, date_registration
from night left join clicks using (student_id, course_id, as_of) left join work using (student_id, course_id, as_of)
join '{0}/studentInfo.csv' using (id_student, code_module, code_presentation)
join '{0}/studentRegistration.csv' using (id_student, code_module, code_presentation)
"""
SPANS = ", ".join(
    f"sum(sum_click) filter (date >= today - {n}) as views_{n}, "
    f"count(distinct date) filter (date >= today - {n}) as days_{n}"
    for n in (7, 14, 28)
)
# Each sentence has its factor, the sign of a riskier difference, and the value in the files, where they hold one.
SENTENCES = {
    r"(\d+) assignments? missing": ("missing_work", 1, None),
    r"(\d+) assignments? handed in": ("missing_work", -1, "handed_in"),
    r"(\d+) assignments? handed in for coming deadlines": ("missing_work", -1, "ahead"),
    r"(\d+) assignments? late": ("lateness", 1, "late"),
    r"latest work handed in (.+)": ("lateness", -1, "leads"),
    r"course score (\d+)%": ("scores", -1, "score"),
    r"(?:latest|lowest) score (\d+)%": ("scores", -1, "marks"),
    r"(\d+) days? without activity": ("activity", 1, "silent"),
    **{rf"(\d+) page views? in the last {n} days": ("activity", -1, f"views_{n}") for n in (7, 14, 28)},
    r"(\d+) page views? since the course began": ("activity", -1, "views"),
    r"(\d+) page views? before the course began": ("activity", -1, "early_views"),
    **{rf"active on (\d+) of the last {n} days": ("regularity", -1, f"days_{n}") for n in (7, 14, 28)},
    r"active on (\d+)% of days so far": ("regularity", -1, "active_share"),
    r"(\d+) earlier attempts? at this course": ("history", 1, "num_of_prev_attempts"),
    r"(\d+) earlier courses? failed or left": ("history", 1, None),
    r"(\d+) earlier courses? passed": ("history", -1, None),
    r"carrying (\d+) credits?": ("history", 1, "studied_credits"),
    r"taking (\d+) courses?": ("history", 1, None),
    r"enrolled (.+)": ("history", -1, None),
}
PARTS = re.compile(r"(.+?)(, (?:allowing|apart) .+?)? \((?:typical classmate|most classmates): ([^)]+)\)(?:: (.+))?")
NAMED = re.compile(r"[A-Z]+ \d+ \(due [^)]+\)")


def amount(text: str) -> float:
    """Read "12%", "3 days late" or "on time" as a number. Early is positive."""
    number = float(found[0]) if (found := re.search(r"\d+", text)) else 0.01 * (text == "just late")
    return number / (24 if " h " in text else 1) * (-1 if text.endswith("late") else 1)


def verdict(reason: str, row: dict) -> str:
    if "the typical classmate" in reason:
        return "says that no fact stands out"
    if not (parts := PARTS.fullmatch(reason)):
        return "WRONG: cannot be read"
    sentence, proviso, norm, named = parts.groups()
    if sentence == "no course score yet":
        return "true" if row["score"] is None else "WRONG: score"
    ((match, (factor, riskier, column)),) = [
        (match, about) for pattern, about in SENTENCES.items() if (match := re.fullmatch(pattern, sentence))
    ]
    own = amount(match[1])
    if (own - amount(norm)) * riskier <= 0 or row[f"contribution_{factor}"] <= 0:
        return f"WRONG: does not point the way of {factor}"
    if sentence.endswith("missing"):
        names, undone = NAMED.findall(named or ""), row["not_done"] or []
        return "true" if len(names) == min(own, 2) and {*names} <= {*undone} and own <= len(undone) else "WRONG: work"
    if not column or "allowing" in (proviso or ""):
        return "differs and points the right way; not recomputed"
    true = row[column]
    if isinstance(true, list):
        return "true" if any(abs(own - float(x)) <= 0.5001 for x in true if x is not None) else f"WRONG: {column}"
    if column == "silent":
        # Silence is counted only from the day on which the student joined the running course.
        joined = row["today"] - max(0, -1 if row["date_registration"] is None else row["date_registration"] + 1)
        true = joined if true is None else min(true, joined)
    return "true" if abs(own - float(true or 0)) <= 0.5001 else f"WRONG: {column}"


def notes(row: dict) -> Iterator[tuple[str, bool]]:
    """Yield each statement about the last week and the work to come, and whether it is true."""
    changed, coming = row["what_changed"] or "", row["still_to_come"] or ""
    views = [row["views_14"] or 0, row["views_7"] or 0]
    checks = {
        r"missed (\d+)": lambda n: int(n) <= row["just_missed"],
        r"handed in (\d+)": lambda n: int(n) == row["just_handed_in"],
        r"got a score of (\d+)": lambda n: int(n) in row["marks"],
        r"from (\d+ to \d+)": lambda pair: pair == f"{views[0] - views[1]} to {views[1]}",
        r"(\d+)% of the (?:grade|work)": lambda n: abs(int(n) - float(row["open"])) <= 0.5001,
        r"next is ([A-Z]+ \d+ .+)": lambda name: name in row["to_come"],
    }
    for pattern, check in checks.items():
        if found := re.search(pattern, f"{changed}; {coming}"):
            yield pattern, check(found[1])


def check_reasons(site: Site, oulad: Path) -> Counter[str]:
    scores: pa.Table = site.stream(FLAGGED).read_all()
    with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(oulad) as archive, duckdb.connect() as database:
        archive.extractall(folder)
        database.register("scores", scores)
        files = next(Path(folder).rglob("studentVle.csv")).parent
        rows = database.sql(FACTS.format(files, spans=SPANS)).to_arrow_table().to_pylist()
    found = Counter({"flagged rows": len(scores), "WRONG: rows lost": len(scores) - len(rows)})
    for row in rows:
        found.update(f"reason {verdict(row[name], row)}" for name in ("reason_1", "reason_2", "reason_3") if row[name])
        found.update("note true" if is_true else f"note WRONG: {pattern}" for pattern, is_true in notes(row))
    return +found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("site", type=Path)
    parser.add_argument("oulad", type=Path)
    args = parser.parse_args()
    for what, count in sorted(check_reasons(Site.open(args.site), args.oulad).items()):
        print(f"{count:9,}  {what}")


if __name__ == "__main__":
    main()
