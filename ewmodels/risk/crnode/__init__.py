"""CR-NODE: will this student fail this course? Equation numbers are the paper's."""
