"""Scores course risk: the chance that a student will fail a course that they are taking."""
