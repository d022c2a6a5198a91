"""Lists the Moodle tables and columns that are read. Times are Unix seconds, and 0 means "not set"."""

from pyspark.sql import Column
from pyspark.sql import functions as F

LOG = "logstore_standard_log"
REQUIRED = (
    "course",
    "enrol",
    "user_enrolments",
    "role",
    "role_assignments",
    "context",
    "grade_items",
    "grade_grades",
    LOG,
)
ACTIVITY = ["itemmodule", "iteminstance"]
"""The columns by which a grade item names its activity."""
ATTEMPTS = {"assign": "assign_submission", "quiz": "quiz_attempts"}
"""Each activity's table of attempts. With the activity but not its attempts, all work would look missing."""
WITHOUT = {
    "user": "students go by their Moodle ids, and match no transcript",
    "grade_grades_history": "students who unenrolled have no marks, which a model would learn from",
    "grade_categories": "work is weighted by its points alone",
    "assign": "assignments have no deadlines",
    "quiz": "quizzes have no deadlines",
    "messages": "messages are not counted",
}

GRADE = """itemid! userid! finalgrade:double rawgrademin:double? rawgrademax:double? hidden? excluded? overridden?
    timemodified"""
COLUMNS = {
    "user": "id! idnumber:id? username:id? email:id?",
    "course_categories": "id! name:string",
    "course": "id! category? shortname:id fullname:string? idnumber:id? startdate enddate visible?",
    "enrol": "id! courseid! status timemodified?",
    "user_enrolments": "enrolid! userid! status timestart? timeend? timecreated? timemodified?",
    "role": "id! archetype:string",
    "role_assignments": "userid! roleid! contextid!",
    "context": "id! contextlevel! instanceid",
    "modules": "id! name:string",
    "course_modules": "module! instance! section? groupingid? visible? availability:string? deletioninprogress?",
    "course_sections": "id! availability:string? component:string? itemid?",
    "groups": "id! courseid?",
    "groups_members": "groupid! userid! timeadded?",
    "groupings_groups": "groupingid! groupid!",
    "grade_categories": "id! parent aggregation",
    "grade_items": """id! courseid categoryid? itemtype:string itemmodule:string iteminstance itemnumber? gradetype?
        grademin:double? grademax:double aggregationcoef:double? aggregationcoef2:double? hidden? timemodified?
        itemname:string?""",
    "grade_items_history": "id? oldid! hidden timemodified",
    "grade_grades": GRADE,
    "grade_grades_history": f"id? action! {GRADE}",
    "assign": "id! duedate nosubmissions?",
    "assign_submission": "assignment! userid! groupid? status:string timemodified",
    "assign_overrides": "assignid! userid groupid sortorder? duedate",
    "assign_user_flags": "assignment! userid! extensionduedate",
    "quiz": "id! timeclose overduehandling:string? graceperiod?",
    "quiz_attempts": "quiz! userid! state:string preview? timefinish",
    "quiz_overrides": "quiz! userid groupid timeclose",
    "message_conversations": "id! type",
    "message_conversation_members": "conversationid! userid!",
    "messages": "id! useridfrom! conversationid! timecreated!",
    LOG: """id! eventname:string? action:string target:string? objectid? userid relateduserid? realuserid? courseid
        timecreated! origin:string?""",
}


def moment(seconds: Column | str) -> Column:
    given = F.col(seconds) if isinstance(seconds, str) else seconds
    return F.when(given.between(1, 2**32), F.timestamp_seconds(given))
