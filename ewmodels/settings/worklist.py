"""Defines the settings for the advisers' weekly lists."""

from datetime import date, timedelta
from typing import Literal, get_args

from pydantic import Field

from ewmodels.settings.section import Section, SitePath

Weekday = Literal["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
NOT_REACHED = (
    *("not reached", "not be reached", "not reachable", "unreached", "unreachable", "unable to reach"),
    *(
        "not reach",
        "couldn't reach",
        "didn't reach",
        "not contacted",
        "unable to contact",
        "no contact",
        "not available",
        "unavailable",
    ),
    *("no answer", "unanswered", "not answered", "not answer", "didn't answer", "not pick up", "didn't pick up"),
    *("no reply", "not reply", "didn't reply", "no response", "not respond", "didn't respond", "unresponsive"),
    *("voicemail", "vm", "lvm", "lm", "left message", "left a message", "left msg", "message left", "busy"),
    *("wrong number", "disconnected", "bounced", "undeliverable", "no show", "not attend", "didn't attend", "missed"),
    *("cancelled", "canceled", "attempted", "unsuccessful", "not started"),
)


class WorklistSettings(Section):
    size: int = Field(15, ge=1, le=1000, description="The most students that one adviser is given in a week.")
    week_starts: Weekday = Field("monday", description="The day on which the lists are filled afresh.")
    lottery: bool = Field(
        False,
        description="Fill each list's last five places by a recorded lottery among the next ten students, so that "
        "`ew impact` can measure what a contact changes.",
    )
    not_reached: list[str] = Field(
        list(NOT_REACHED),
        description="A contact whose `result` holds one of these phrases did not reach the student, who stays listed.",
    )
    folder: SitePath | None = Field(
        None, description="A folder in which each night writes every adviser's list. Unset, no files are written."
    )
    format: Literal["xlsx", "csv"] = Field("xlsx", description='The format of those files: "xlsx" or "csv".')

    def week_of(self, day: date) -> date:
        """Return the first day of the week that holds this one."""
        return day - timedelta((day.weekday() - get_args(Weekday).index(self.week_starts)) % 7)
