"""Finds the ids that one person has had, and tells them from ids that are now someone else's."""

from collections.abc import Collection

from ewmodels.errors import UserError
from ewmodels.privacy.tables import FORMER
from ewmodels.settings.site import Settings
from ewmodels.settings.sources import LmsSettings
from ewmodels.warehouse.reader import Reader

type Ids = list[tuple[str, str]]
"""Ids, each after its kind."""

_LOG_USERS = """
select distinct lms_user from (
    select student_id, lms_user from lms_identities union all select student_id, lms_user from former_ids
    union all select student_id, lms_user from held_events union all select student_id, lms_user from events)
where lms_user is not null and (student_id = $1 or student_id is null and list_contains($2, lms_user))
"""
# $1 is a former id, and $2 the id that its holder has now. One export that lists both ids lists two people. If the
# holder's own rows are already erased, that can no longer be told, and nobody's transcript is put at risk.
_SHARED = """
with listed as (
    select student_id, source_file from registrar_enrollments union all select student_id, source_file from grades
    union all select student_id, source_file from students)
select exists (from lms_identities where student_id = $1
               and lms_user not in (select lms_user from former_ids where student_id = $2))
    or exists (from former_ids where former_id = $1 and student_id != $2)
    or exists (from listed where student_id = $1
               and ($3 or source_file in (select source_file from listed where student_id = $2))) as shared
"""


def ids_of(settings: Settings, asked: str, erased_before: bool) -> Ids:
    """Return the ids of the person who has or had this one. Their current id comes first."""
    reader = Reader(settings)
    current = asked if erased_before else _current_id(reader, asked)
    former = own_former_ids(reader, [current], erased_before)
    # A log may name a user by their student id, unless that could be taken for the LMS's own number.
    spelled = [
        f"{name}:{own}"
        for name, source in settings.sources.items()
        for own in (current, *former)
        if not (isinstance(source, LmsSettings) and own.isdecimal())
    ]
    users = [row["lms_user"] for row in reader.records(_LOG_USERS, [current, spelled])]
    return [("student_id", current), *((FORMER, own) for own in former), *(("lms_user", user) for user in users)]


def own_former_ids(reader: Reader, current_ids: Collection[str], erased_before: bool) -> list[str]:
    """Return the former ids of these students that nobody else has or had."""
    pairs = "select distinct former_id, student_id from former_ids where list_contains(?, student_id) order by all"
    return [
        row["former_id"]
        for row in reader.records(pairs, [list(current_ids)])
        if not _is_shared(reader, row["former_id"], row["student_id"], erased_before)
    ]


def count_former_ids(reader: Reader, current_ids: Collection[str]) -> int:
    pairs = "select count(distinct (former_id, student_id)) as ids from former_ids where list_contains(?, student_id)"
    return reader.records(f"{pairs} and former_id != student_id", [list(current_ids)])[0]["ids"]


def _current_id(reader: Reader, asked: str) -> str:
    holders = "select distinct student_id from former_ids where former_id = $1 and student_id != $1"
    found = [row["student_id"] for row in reader.records(holders, [asked])]
    if len(found) > 1 and not reader.records("from lms_identities where student_id = ? limit 1", [asked]):
        raise UserError(
            f"{len(found)} students have had that id, and none has it now, so nothing was erased. Give the student's "
            "current id, which table `former_ids` shows."
        )
    return found[0] if found and not _is_shared(reader, asked, found[0], False) else asked


def _is_shared(reader: Reader, former_id: str, current_id: str, erased_before: bool) -> bool:
    return reader.records(_SHARED, [former_id, current_id, erased_before])[0]["shared"]
