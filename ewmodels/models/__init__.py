"""The models: torch and numpy, no Spark."""
