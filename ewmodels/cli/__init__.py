"""The `ew` command, one module a subcommand."""
