"""Grades, from people's marks or from a curve."""
