"""Solvers. They see an objective and never a row."""
