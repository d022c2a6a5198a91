"""Puts a term's account into the sentences and the table that the command and the report both show."""

from collections.abc import Iterator

from ewmodels.serving.impact.effects import FEWEST_A_SIDE, Effects, Estimate
from ewmodels.serving.impact.measures import Account, Measures
from ewmodels.text import counted, table

FEWEST_FOR_A_SHARE = 10
COLUMNS = ("students", "failed", "of whom flagged", "median days of warning", "listed", "reached")


def account_text(term_id: str, account: Account, cautions: list[str]) -> str:
    groups = [("all", "", *cells(account.everyone))]
    groups += [(by, name, *cells(group)) for by, some in account.groups.items() for name, group in some.items()]
    contacts = [(name, f"{group['students']:,}", failures(group)) for name, group in account.by_contact.items()]
    return "\n\n".join(
        [
            f"Those who failed or withdrew from a course in {term_id}",
            table(["by", "group", *COLUMNS], groups),
            "Flagged students by contact. These groups differ in many ways, so the gaps between them are no effect.",
            table(["contact", "students", "failed"], contacts),
            "\n".join(effect_sentences(account.effects)),
            *cautions,
        ]
    )


def cells(group: Measures) -> tuple[str, ...]:
    """Return a group's values under `COLUMNS`."""
    days = group["median_days_of_warning"]
    flagged, listed, reached = (share(group[f"failed_{n}"], group["failed"]) for n in ("flagged", "listed", "reached"))
    failed = share(group["failed"], group["students"])
    return f"{group['students']:,}", failed, flagged, "–" if days is None else f"{days:.0f}", listed, reached


def failures(group: Measures) -> str:
    return (
        share(group["failed"], group["students"]) if group["students"] >= FEWEST_FOR_A_SHARE else str(group["failed"])
    )


def share(part: int, whole: int) -> str:
    return f"{part:,} ({part / whole:.0%})" if whole else "0"


def effect_sentences(effects: Effects) -> Iterator[str]:
    """Yield the verdict first, and then how it was reached."""
    got, missed = ("won", "lost") if effects.by_lottery else ("only just got", "only just missed")
    sides = f"{counted(effects.listed, 'student')} who {got} a place with {effects.unlisted:,} who {missed} one"
    if not (effects.place_on_failing and effects.place_on_reaching):
        yield "There are too few students at the lists' edge to tell what the contacts changed."
        yield f"It would compare {sides}, and it needs {FEWEST_A_SIDE} on each side."
        return
    if not (contact := effects.contact_on_failing):
        yield "Too few students were reached because of their place to tell what being reached changed."
    else:
        verdict = "lowered" if contact.high < 0 else "raised" if contact.low > 0 else "cannot be shown to have changed"
        yield f"Being reached {verdict} the chance of failing. The estimate is {_points(contact)}."
    yield (
        f"This compares {sides} in the same week. A place changed the chance of failing by "
        f"{_points(effects.place_on_failing)}, and the chance of ever being reached by "
        f"{_points(effects.place_on_reaching)}. Many who miss a place get one later."
    )
    yield "It describes students near the edge of a list, and takes a contact to help as much in any week. " + (
        "The places were drawn by lottery."
        if effects.by_lottery
        else "It assumes that the two sides differ only in their ranking. `worklist.lottery` would remove that doubt."
    )


def _points(estimate: Estimate) -> str:
    value, low, high = (f"{round(100 * number, 1) + 0:+.1f}" for number in estimate)
    return f"{value} points (95% interval: {low} to {high})"
