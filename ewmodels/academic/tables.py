"""Declares the input tables, into which every source is loaded."""

from ewmodels.warehouse.declaration import Column, Table

STUDENT_ID = Column("student_id", "string", "The student.", required=True)
COURSE_ID = Column("course_id", "string", "One offering of a course in one term.", required=True)
TERM_ID = Column("term_id", "string", "The term.", required=True)
COURSE_CODE = Column("course_code", "string", "The course's code, the same in every term.", required=True)
ASSIGNMENT_ID = Column("assignment_id", "string", "The assignment.", required=True)
SOURCE_FILE = Column("source_file", "string", "The source and file that the row came from.", derived=True)
DELIVERED = Column("delivered", "string", "Orders the files that hold a key; the greatest wins.", derived=True)
LMS_USER = Column("lms_user", "string", "The user as the export names them, after the source's name.", derived=True)
LMS_COURSE = Column("lms_course", "string", "The course as the export names it.", derived=True)
DAY = Column("day", "date", "The day in the institution's time zone.", required=True, derived=True)
LISTED_TERM = Column(
    "listed_term", "string", "The export's `term_id`, which tells apart a reused `course_id`.", derived=True
)

TERMS = Table(
    "terms",
    "One row a term. Terms are ordered by date, never by name.",
    (
        TERM_ID,
        Column("start_date", "date", "The first day.", required=True),
        Column("end_date", "date", "The last day.", required=True),
        Column("optional", "boolean", "True if students may skip it. Empty means judged by its length and size."),
        Column("withdrawal_deadline", "date", "The last day on which a student may withdraw from a course."),
        SOURCE_FILE,
        DELIVERED,
    ),
    key=("term_id",),
)

LISTED_TWICE = "course listed twice"

COURSES = Table(
    "courses",
    "One row an offering of a course.",
    (
        COURSE_ID,
        TERM_ID,
        COURSE_CODE,
        Column("start_date", "date", "The first day, where it is not the term's."),
        Column("end_date", "date", "The last day, where it is not the term's."),
        Column("title", "string", "The course's name."),
        Column("department", "string", "Who teaches it."),
        Column("fault", "string", "Why its students are not scored, if its own rows disagree.", derived=True),
        SOURCE_FILE,
        DELIVERED,
    ),
    key=("course_id",),
)

ENROLLMENTS = Table(
    "enrollments",
    "One row a student and course, leavers included.",
    (
        STUDENT_ID,
        COURSE_ID,
        Column("enrolled_at", "timestamp", "When the student joined, or came back. Empty means from the start."),
        Column("dropped_at", "timestamp", "When the student left."),
        Column("final_score", "double", "The course total, 0-100; extra credit may exceed it.", between=(0, 200)),
        Column("outcome", "string", "How it ended.", one_of=("pass", "fail", "withdrawn")),
        Column("posted_at", "timestamp", "When the result became known. Empty means the day after the course ends."),
        Column("course_code", "string", "This student's code at the registrar, where a course is cross-listed."),
        Column("earlier_attempts", "int", "Earlier tries at this course, as known on enrolling.", between=(0, None)),
        Column("credit_load", "double", "Credits the student carried, as known on enrolling.", between=(0, None)),
        Column("first_enrolled_at", "timestamp", "When they joined before, if they left and came back.", derived=True),
        Column("first_dropped_at", "timestamp", "When they left before they came back.", derived=True),
        Column(
            "undone_share",
            "double",
            "The share of the grade that was owed and never done, if `final_score` leaves it out.",
            derived=True,
        ),
        LISTED_TERM,
        Column("unlisted_on", "date", "The date of a later roster that seems whole and lacks this row.", derived=True),
        SOURCE_FILE,
        DELIVERED,
    ),
    key=("student_id", "course_id"),
)

EVENTS = Table(
    "events",
    "One row a click or message. An event that was delivered twice under one id is kept once.",
    (
        STUDENT_ID,
        COURSE_ID,
        Column("occurred_at", "timestamp", "When it happened.", required=True),
        Column("kind", "string", "Empty means a view.", one_of=("view", "student_message", "instructor_message")),
        Column("count", "int", "How many times it happened. Empty means once.", between=(0, None)),
        Column("event_id", "string", "The export's own id for the event."),
        DAY,
        SOURCE_FILE,
        LMS_USER,
        LMS_COURSE,
    ),
    partition_by="day",
)

ASSIGNMENTS = Table(
    "assignments",
    "One row a piece of assessed work.",
    (
        ASSIGNMENT_ID,
        COURSE_ID,
        Column("due_at", "timestamp", "The deadline.", end_of_day=True),
        Column("points_possible", "double", "Full marks. Empty means 100.", between=(0, None)),
        Column("weight", "double", "Its share of the grade, in any unit. Empty means its points.", between=(0, None)),
        Column("expects_submission", "boolean", "False for work done on paper. Empty means true."),
        Column("for_everyone", "boolean", "False if it is set only to the students with a row in `submissions`."),
        Column("compulsory", "boolean", "True if it is owed even with no weight. Empty means false."),
        Column("title", "string", "Its name, by which reasons refer to it."),
        LISTED_TERM,
        SOURCE_FILE,
        DELIVERED,
    ),
    key=("assignment_id",),
)

SUBMISSIONS = Table(
    "submissions",
    "One row a student and assignment: when it was first handed in, and its first and latest score.",
    (
        STUDENT_ID,
        ASSIGNMENT_ID,
        Column("submitted_at", "timestamp", "When it was first handed in."),
        Column("posted_at", "timestamp", "When the student could see the score."),
        Column("score", "double", "Points. Empty until the student can see it."),
        Column("due_at", "timestamp", "This student's deadline, where it differs.", end_of_day=True),
        Column("status", "string", "Set by a teacher.", one_of=("excused", "late", "missing", "none")),
        Column("status_at", "timestamp", "When the status was set. Empty means it always held."),
        Column("first_score", "double", "The first score, where a later one replaced it.", derived=True),
        Column("first_posted_at", "timestamp", "When the student could see the first score.", derived=True),
        Column("term_id", "string", "The term of the assignment's course; blank while that is unknown.", derived=True),
        SOURCE_FILE,
        DELIVERED,
    ),
    key=("student_id", "assignment_id"),
    partition_by="term_id",
)

GRADES = Table(
    "grades",
    "Transcripts as the registrar keeps them. A registration has a row for each grade it was given.",
    (
        STUDENT_ID,
        TERM_ID,
        COURSE_CODE,
        Column("grade", "string", "A number, letter or code. Empty is a registration."),
        Column("credits", "double", "The course's credits.", between=(0, None)),
        Column("posted_at", "timestamp", "When the grade became known. Empty means the day after the term ends."),
        Column("registered_at", "timestamp", "When the student registered for the course."),
        SOURCE_FILE,
        DELIVERED,
    ),
    key=("student_id", "term_id", "course_code", "grade", "posted_at"),
)

MOST_GROUPS = 30
"""The most values that a column of `audit` may have. One with more describes people rather than groups."""

STUDENTS = Table(
    "students",
    "One row a student. Nothing here is ever a model's input.",
    (
        STUDENT_ID,
        Column("adviser_id", "string", "The student's adviser."),
        Column("program", "string", "The programme of study."),
        Column("graduated_on", "date", "The day of graduating, which tells a graduate from a student who left."),
        Column("audit", "string", "The source's other columns that form groups, as JSON. Only audits use it."),
        SOURCE_FILE,
        DELIVERED,
    ),
    key=("student_id",),
)

CROSSWALK = Table(
    "crosswalk",
    "One row an LMS section or course: what the registrar calls it.",
    (
        Column("section_id", "string", "The SIS id of a section, or of a whole course.", required=True),
        TERM_ID,
        COURSE_CODE,
        SOURCE_FILE,
        DELIVERED,
    ),
    key=("section_id",),
)

SIGNALS = Table(
    "signals",
    "One row a value that one of the site's own numbers has had, such as attendance. See `risk.signals`.",
    (
        STUDENT_ID,
        Column("course_id", "string", "The offering. Empty means all of the student's courses."),
        Column("name", "string", "What is measured.", required=True),
        Column("value", "double", "The number; yes is 1 and no is 0. Empty means that it is unknown from then on."),
        Column("known_at", "timestamp", "When it became known. Empty means at its first ingest."),
        Column("first_ingested_at", "timestamp", "When the row was first loaded.", derived=True),
        Column(
            "unlisted",
            "boolean",
            "True once its file no longer lists it. It then counts from no earlier than its loading.",
            derived=True,
        ),
        SOURCE_FILE,
        DELIVERED,
    ),
    key=("student_id", "course_id", "name", "known_at", "first_ingested_at"),
)

OUTREACH = Table(
    "outreach",
    "One row a call, message or meeting with a student. Nothing here is ever a model's input.",
    (
        STUDENT_ID,
        Column("contacted_at", "timestamp", "When it happened.", required=True),
        Column("course_id", "string", "The offering that it was about."),
        Column("adviser_id", "string", "Who made the contact."),
        Column("kind", "string", "How it was made, in the site's own words, such as a call or an email."),
        Column("result", "string", "The student was reached unless this says otherwise; see `worklist.not_reached`."),
        SOURCE_FILE,
        DELIVERED,
    ),
    key=("student_id", "contacted_at", "course_id", "adviser_id", "kind", "result"),
)

INSTRUCTORS = Table(
    "instructors",
    "One row an offering and instructor. The latest file that lists an offering says who teaches it.",
    (
        COURSE_ID,
        Column("instructor_id", "string", "The instructor, as they log in to PostgreSQL.", required=True),
        LISTED_TERM,
        SOURCE_FILE,
        DELIVERED,
    ),
    key=("course_id", "instructor_id", "listed_term"),
)

INPUT_TABLES = {
    table.name: table
    for table in (
        *(TERMS, COURSES, ENROLLMENTS, ASSIGNMENTS, SUBMISSIONS, GRADES, STUDENTS, CROSSWALK),
        *(SIGNALS, OUTREACH, INSTRUCTORS, EVENTS),
    )
}
