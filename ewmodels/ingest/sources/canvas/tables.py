"""Lists the Canvas Data 2 tables and columns that are read."""

from dataclasses import replace

from ewmodels.ingest.reading.fields import Field, listed_fields

REQUIRED = ("enrollment_terms", "courses", "enrollments", "assignments", "submissions")
WITHOUT = {
    "events": "scores will rest on coursework alone",
    "pseudonyms": "students go by their Canvas ids, and match no transcript",
    "course_sections": "cross-listed sections are not told apart",
    "assignment_groups": "work is weighted by its points alone",
    "scores": "only the registrar's grades can say who failed",
    "conversation_message_participants": "messages are not counted",
}

# JSON Lines leaves out a null, so only a column that is never null can be expected. Those tell the tables apart.
COLUMNS = {
    "enrollment_terms": "name:string? sis_source_id:id? start_at:timestamp? end_at:timestamp? workflow_state:string?",
    "enrollment_dates_overrides": "enrollment_term_id enrollment_type:string start_at:timestamp? end_at:timestamp?",
    "accounts": "name:string?",
    "courses": """name:string? course_code:id? sis_source_id:id? account_id? enrollment_term_id start_at:timestamp?
        conclude_at:timestamp? restrict_enrollments_to_course_dates:boolean? group_weighting_scheme:string?
        workflow_state:string""",
    "course_sections": """course_id nonxlist_course_id? sis_source_id:id? start_at:timestamp? end_at:timestamp?
        restrict_enrollments_to_section_dates:boolean?""",
    "enrollments": """user_id course_id course_section_id? type:string workflow_state:string created_at:timestamp?
        updated_at:timestamp? start_at:timestamp? end_at:timestamp? completed_at:timestamp?""",
    "pseudonyms": "user_id sis_user_id:id? unique_id:id? integration_id:id? position? workflow_state:string?",
    "assignments": """context_id context_type:string? assignment_group_id? due_at:timestamp? points_possible:double?
        grading_type:string? submission_types:string? omit_from_final_grade:boolean? only_visible_to_overrides:boolean?
        parent_assignment_id? type:string? title:string? workflow_state:string""",
    "assignment_groups": "group_weight:double? workflow_state:string?",
    "submissions": """assignment_id user_id workflow_state:string? submission_type:string? submitted_at:timestamp?
        graded_at:timestamp? posted_at:timestamp? score:double? grader_id? excused:boolean? cached_due_date:timestamp?
        late_policy_status:string? custom_grade_status_id? cached_quiz_lti:boolean?""",
    "scores": """enrollment_id course_score:boolean? current_score:double? final_score:double? override_score:double?
        unposted_current_score:double? unposted_final_score:double? workflow_state:string?""",
    "conversations": "context_type:string? context_id? tags:string?",
    "conversation_messages": "conversation_id author_id? created_at:timestamp generated:boolean?",
    "conversation_message_participants": "conversation_message_id user_id?",
    "web_logs": """timestamp:timestamp user_id? real_user_id? course_id? url:string? http_method:string? http_status?
        web_application_controller:string? web_application_action:string? web_application_context_type:string?
        web_application_context_id? developer_key_id? user_agent:string?""",
}


def fields_of(table: str) -> list[Field]:
    return [
        Field("id", "id" if table == "web_logs" else "bigint", "key.id", expected=True, required=True),
        Field("ts", "timestamp", "meta.ts"),
        Field("action", "string", "meta.action"),
        *(replace(field, column=f"value.{field.name}") for field in listed_fields(COLUMNS[table])),
    ]
