"""Declares what a table is, and stores the tables in an Iceberg warehouse."""
