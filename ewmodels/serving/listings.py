"""Holds the queries that list a site's models and snapshots."""

MODELS = """
select model_version,
       case when promoted_at = max(promoted_at) over (partition by kind) then 'live'
            when promoted_at is not null then 'superseded' else 'candidate' end as status,
       outcomes_through, array_to_string(terms, ',') as terms, strftime(trained_at, '%Y-%m-%d %H:%M') as trained, note
from models order by kind desc, trained_at
"""
SNAPSHOTS = """
select snapshot, term_id, as_of, row_count as rows, roster_count as roster, checksum[:12] as checksum,
       concat_ws('; ', if(backfilled, 'backfilled night', null),
                 erased_rows || ' row(s) erased, last on ' || strftime(amended_at, '%Y-%m-%d')) as note,
       array_to_string(model_versions, ', ') as models
from snapshot_register order by created_at
"""
