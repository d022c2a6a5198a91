"""Makes what people and BI tools read: derived tables, the PostgreSQL copy, snapshots, reports and status."""
