"""Reports how fresh the published tables are, and what last went wrong. Starts no JVM and takes no lock."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Any

from ewmodels.settings.site import Settings
from ewmodels.warehouse.reader import Reader

# A night between terms has no rows, and a night whose publishing failed has some, so only `runs` can tell.
FRESHNESS = """
with good as (from runs where status in ('succeeded', 'partial'))
select (select max(as_of) from good where command in ('run', 'publish')) as published,
       (select max(as_of) from good where command in ('run', 'score', 'publish')) as scored,
       (select count(*) from course_risk_current) as enrollments,
       (select count(*) from course_risk_current where at_risk) as flagged,
       (select max(day) from event_coverage) as logs_through
"""
MODELS = """
select kind, arg_max(model_version, promoted_at) as model_version from models
where promoted_at is not null group by kind order by kind desc
"""
RUNS = """
select strftime(finished_at, '%Y-%m-%d %H:%M') as finished, command, as_of, status,
       round(epoch(finished_at - started_at))::int as seconds
from runs order by started_at desc limit 8
"""
LAST_FAILURE = """
select strftime(coalesce(finished_at, started_at), '%Y-%m-%d %H:%M') as finished, command, message,
       exists (from runs later where later.status = 'succeeded' and later.command = failed.command
               and later.started_at > failed.started_at) as overcome
from runs failed where status not in ('succeeded', 'unfinished') order by started_at desc limit 1
"""
WARNINGS = """
select distinct suite, description from data_quality
where not success and severity = 'warn' and run_id in (
    select arg_max(run_id, finished_at) from runs where command in ('run', 'ingest', 'score')
    and finished_at >= coalesce((select max(finished_at) from runs where command = 'run'), finished_at)
    group by command)
order by all
"""
FILES = """
select split_part(source_file, '/', 1) as source, table_name, count(*) as files, sum(rows_read)::bigint as rows_read,
       sum(loaded)::bigint as loaded, sum(duplicates)::bigint as duplicates, sum(left_out)::bigint as left_out,
       sum(quarantined)::bigint as quarantined, sum(placeholders)::bigint as placeholders
from file_counts where unread_because is null group by all order by all
"""
UNREAD = "select source_file from file_counts where unread_because is not null order by all"
ROSTER = """
select fate, reason, sum(enrollments)::bigint as enrollments from roster_counts
where as_of = (select max(as_of) from roster_counts) group by fate, reason order by fate = 'left out', fate, reason
"""
UNMATCHED = """
select source, table_name, count(course_id) as courses, sum(rows)::bigint as rows, likely_cause from unmatched_ids
group by all order by rows desc, source, table_name, likely_cause
"""


@dataclass(frozen=True)
class Status:
    expected: date
    published: date | None
    scored: date | None
    enrollments: int
    flagged: int
    logs_through: date | None
    models: list[dict[str, Any]]
    runs: list[dict[str, Any]]
    last_failure: dict[str, Any] | None
    warnings: list[dict[str, Any]]
    files: list[dict[str, Any]]
    """What became of the rows that were read, by source and table."""
    unread: list[str]
    roster: list[dict[str, Any]]
    """What became of the enrolments on the newest night."""
    unmatched: list[dict[str, Any]]

    @property
    def stale(self) -> bool:
        return self.published is None or self.published < self.expected


def night_due(settings: Settings, now: datetime) -> date:
    """Return the latest night that should have been published by the local time `now`."""
    return now.date() - timedelta(now.time() < settings.nights.due_by)


def status(settings: Settings, expected: date) -> Status:
    read = Reader(settings).records
    return Status(
        expected,
        **read(FRESHNESS)[0],
        models=read(MODELS),
        runs=read(RUNS),
        last_failure=next(iter(read(LAST_FAILURE)), None),
        warnings=read(WARNINGS),
        files=read(FILES),
        unread=[row["source_file"] for row in read(UNREAD)],
        roster=read(ROSTER),
        unmatched=read(UNMATCHED),
    )
