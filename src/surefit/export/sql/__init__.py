"""A model as one SELECT."""

from surefit.export.sql.query import to_sql

__all__ = ["to_sql"]
