"""Course risk: will this student fail this course?"""
