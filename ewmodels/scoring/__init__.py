"""The pandas UDFs, and what turns their scores into flags and reasons."""
