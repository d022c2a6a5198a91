"""Stores the warehouse as Iceberg tables. No other package knows the table format."""
