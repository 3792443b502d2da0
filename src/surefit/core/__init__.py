"""Blocks of rows, the reductions over them, and the objective that they add up to."""
