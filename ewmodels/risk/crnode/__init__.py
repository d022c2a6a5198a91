"""Implements CR-NODE, which predicts whether a student will fail a course. Equation numbers are the paper's."""
