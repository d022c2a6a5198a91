"""Describes the PostgreSQL copy to the tools that people open."""
