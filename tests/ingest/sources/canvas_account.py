"""One small Canvas account with every trap in it, as two nights' exports."""

import gzip
import json

GLOBAL = 21070 * 10**13
FOREIGN = 99 * 10**13
BIOLOGY, CROSS_LISTED, SANDBOX, UNPUBLISHED, CONCLUDED = 10, 11, 12, 13, 14
DUE = "2025-09-10T23:59:59Z"
USERS = [
    "plain", "app", "moved", "removed", "concluded", "finished", "guest", "nameless", "held", "withdrew",
    "grace", "late", "zeroed", "automatic", "excused", "extended", "unposted", "again", "undated",
    "teacher", "test", "newcomer", "erased",
]  # fmt: skip
U = {name: number for number, name in enumerate(USERS, 1)}


def job(site, table, name, rows, ts="2025-09-20T00:00:00Z", action=None):
    """A row that is only an id is a delete."""
    lines = []
    for number, row in enumerate(rows, 1):
        meta = {"ts": ts} | ({"action": action} if action else {})
        if isinstance(row, int):
            lines.append({"key": {"id": row}, "meta": meta | {"action": "D"}})
        else:
            lines.append({"key": {"id": row.pop("id", number)}, "value": row, "meta": meta})
    path = site.folder / "canvas" / table / f"job_{name}" / "part-0.json.gz"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress("\n".join(map(json.dumps, lines)).encode()))


def enroll(user, state="active", course=BIOLOGY, **more):
    row = {"id": course * 100 + U[user], "user_id": U[user], "course_id": course, "course_section_id": course}
    return row | {"type": "StudentEnrollment", "workflow_state": state} | more


def work(user, assignment=1, **more):
    row = {"id": assignment * 100 + U[user], "assignment_id": assignment, "user_id": U[user]}
    return row | {"workflow_state": "unsubmitted", "cached_due_date": DUE} | more


def request(name, user, minute=0, **more):
    row = {
        "id": name,
        "timestamp": f"2025-09-08T10:{minute:02d}:00.123Z",
        "user_id": U.get(user, user),
        "course_id": BIOLOGY,
    }
    return row | {"url": "/courses/10", "http_method": "GET", "http_status": "200"} | more


def first_night(site):
    fall = {"name": "Fall", "sis_source_id": "FA", "start_at": "2025-08-18T00:00:00Z", "end_at": "2026-01-10T00:00:00Z"}
    job(site, "enrollment_terms", "a", [fall, {"name": "Default Term"}])
    course = {"enrollment_term_id": 1, "workflow_state": "available"}
    late_start = {"restrict_enrollments_to_course_dates": True, "start_at": "2025-09-15T00:00:00Z"}
    job(site, "courses", "a", [
        course | {"id": BIOLOGY, "sis_source_id": "bio", "course_code": "Bio I", "group_weighting_scheme": "percent"},
        course | {"id": CROSS_LISTED, "course_code": "Ecology I"},
        course | {"id": SANDBOX, "enrollment_term_id": 2, "start_at": "2025-09-01T00:00:00Z"},
        course | {"id": UNPUBLISHED, "workflow_state": "claimed"},
        course | {"id": CONCLUDED, "workflow_state": "completed"} | late_start,
    ])  # fmt: skip
    job(site, "course_sections", "a", [
        {"id": BIOLOGY, "course_id": BIOLOGY, "sis_source_id": "BIO101-FA-01"},
        {"id": CROSS_LISTED, "course_id": BIOLOGY, "nonxlist_course_id": CROSS_LISTED, "sis_source_id": "crn-77"},
    ])  # fmt: skip
    logins = [{"user_id": U[name], "sis_user_id": name, "workflow_state": "active"} for name in USERS]
    old_login = {"user_id": U["plain"], "sis_user_id": "former", "workflow_state": "deleted"}
    job(site, "pseudonyms", "a", [old_login, *(row for row in logins if row["sis_user_id"] != "nameless")])
    week_2 = "2025-09-09T12:00:00Z"
    job(site, "enrollments", "a", [
        *(enroll(user) for user in ("plain", "app", "moved", "nameless", "withdrew", "erased", *USERS[10:19])),
        enroll("moved", "deleted", id=1, updated_at=week_2),
        enroll("removed", "deleted", updated_at=week_2),
        enroll("held", "inactive", updated_at=week_2),
        enroll("concluded", "completed", completed_at=week_2, updated_at="2025-09-19T00:00:00Z"),
        enroll("finished", "completed", completed_at="2025-12-03T00:00:00Z"),
        enroll("guest", course_section_id=CROSS_LISTED),
        enroll("teacher", type="TeacherEnrollment"),
        enroll("test", type="StudentViewEnrollment"),
        enroll("plain", course=SANDBOX),
        enroll("plain", course=UNPUBLISHED),
        enroll("plain", "completed", CONCLUDED, completed_at="2025-10-17T12:00:00Z"),
    ])  # fmt: skip
    job(site, "scores", "a", [
        {"enrollment_id": 1001, "course_score": True, "current_score": 90, "final_score": 60},
        {"enrollment_id": 1001, "course_score": False, "final_score": 5},
        {"enrollment_id": 1002, "course_score": True, "final_score": 50, "override_score": 75},
        {"enrollment_id": 1401, "course_score": True, "final_score": 0},
    ])  # fmt: skip
    job(site, "assignment_groups", "a", [{"group_weight": 60}, {"group_weight": 40}, {"group_weight": 0}])
    task = {"context_id": BIOLOGY, "workflow_state": "published", "assignment_group_id": 1, "due_at": DUE}
    task |= {"points_possible": 10, "submission_types": ["online_upload"]}
    job(site, "assignments", "a", [
        task.copy(),
        task | {"points_possible": 30, "submission_types": "online_quiz,on_paper", "only_visible_to_overrides": True},
        task | {"assignment_group_id": 2, "submission_types": ["on_paper"]},
        task | {"assignment_group_id": 3, "submission_types": ["external_tool"]},
        task | {"omit_from_final_grade": True, "due_at": "+012345-01-01T00:00:00Z", "points_possible": "NaN"},
        task | {"workflow_state": "unpublished"},
    ])  # fmt: skip
    marked = {"graded_at": "2025-09-12T00:00:00Z", "posted_at": "2025-09-13T00:00:00Z"}
    early = "2025-09-09T00:00:00Z"
    job(site, "submissions", "a", [
        work("plain"),
        work("plain", 2),
        work("plain", 4, cached_quiz_lti=True),
        work("grace", submitted_at="2025-09-11T00:00:59Z", submission_type="online_quiz"),
        work("late", submitted_at="2025-09-11T00:01:00Z", submission_type="online_quiz"),
        work("zeroed", score=0, grader_id=U["teacher"], **marked),
        work("automatic", score=0, **marked),
        work("excused", excused=True, late_policy_status="missing"),
        work("extended", cached_due_date="2025-09-15T23:59:59Z"),
        work("undated", cached_due_date=None),
        work("unposted", submitted_at=early, score=9, graded_at=marked["graded_at"]),
        work("again", submitted_at=early),
        work("removed", workflow_state="deleted", submitted_at="2025-09-08T00:00:00Z"),
        work("test", submitted_at=early),
    ])  # fmt: skip

    job(
        site,
        "conversations",
        "a",
        [{"context_type": "Course", "context_id": BIOLOGY}, {"tags": "course_10"}, {"tags": "course_10"}],
    )
    said = {"created_at": "2025-09-05T09:00:00Z"}
    job(site, "conversation_messages", "a", [
        said | {"conversation_id": 1, "author_id": U["plain"]},
        said | {"conversation_id": 1, "author_id": U["teacher"]},
        said | {"conversation_id": 2, "author_id": U["plain"], "generated": True},
        said | {"conversation_id": 2, "author_id": U["teacher"]},
        said | {"conversation_id": 3, "author_id": U["late"]},
    ])  # fmt: skip
    on = {1: "plain teacher", 2: "plain teacher", 3: "plain teacher", 4: "teacher app moved", 5: "late app"}
    participants = [
        {"conversation_message_id": n, "user_id": U[user]} for n, users in on.items() for user in users.split()
    ]
    job(site, "conversation_message_participants", "a", participants)

    phone = {"url": "/api/v1/courses/10/modules", "user_agent": "candroid/7.0", "developer_key_id": 5}
    job(site, "web_logs", "a", [
        request("view", "plain"),
        request("cached", "plain", http_status=304),
        request("global", GLOBAL + U["plain"], course_id=GLOBAL + BIOLOGY),
        request("foreign", FOREIGN + U["plain"]),
        request("ping", "plain", url="/api/v1/courses/10/ping", http_method="POST", web_application_action="ping"),
        request("poll", "plain", url="/api/v1/courses/10/todo"),
        request("denied", "plain", http_status=401),
        request("masked", "plain", real_user_id=U["teacher"]),
        *(request(f"app{minute}", "app", minute, **phone) for minute in (1, 2, 6)),
        request("badge", "app", 30, **phone, web_application_action="unread_count"),
        request("before", "guest", course_id=CROSS_LISTED),
        *(request(user, user) for user in ("teacher", "test", "nameless", "newcomer", "erased")),
    ])  # fmt: skip

    job(site, "web_logs", "rolling", [request("older", "moved", timestamp="2025-09-07T10:00:00Z")])

    site.write("terms.csv", "term_id,start_date,end_date\nFA,2025-09-01,2025-12-05\n")
    site.write("crosswalk.csv", "section_id,term_id,course_code\ncrn-77,FA,ECO101\n")
    site.write(
        "enrollments.csv",
        "student_id,course_id,dropped_at,outcome\nheld,BIO101-FA-01,,\nguest,crn-77,2025-10-01,withdrawn\n",
    )
    site.write(
        "grades.csv",
        "student_id,term_id,course_code,grade,posted_at\nwithdrew,FA,BIO101,W,2025-09-15\nremoved,FA,BIO101,W,2025-12-04\n",
    )


def second_night(site):
    later = {"ts": "2025-09-21T00:00:00Z", "action": "U"}
    job(site, "enrollments", "b", [enroll("newcomer"), BIOLOGY * 100 + U["erased"]], **later)
    job(site, "pseudonyms", "b", [{"id": 99, "user_id": U["nameless"], "sis_user_id": "named"}], **later)
    job(site, "submissions", "b", [work("again", submitted_at="2025-09-20T12:00:00Z")], **later)
    job(site, "assignment_groups", "b", [{"id": 1, "group_weight": 60}, {"id": 3, "group_weight": 20}], later["ts"])
    job(
        site,
        "web_logs",
        "b",
        [request("view", "plain"), request("app3", "app", 3, url="/api/v1/x", user_agent="iCanvas")],
        **later,
    )


def canvas_site(site, folder):
    pattern = r"sources.canvas.section_pattern='(?P<course>[A-Z]+\d+)-(?P<term>\w+)-'"
    sources = [f"canvas={folder / 'canvas'}", f"tables={folder / 'exports'}"]
    site.init("timezone=UTC", "sources.canvas.shard=21070", pattern, sources=sources)
    return site.ew("ingest")
