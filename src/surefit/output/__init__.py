"""Writing files so that nothing is lost, and result frames as CSV, Parquet or Excel."""

from surefit.output.files import atomic_output, check_output
from surefit.output.frames import check_table_path, csv_parts, write_table

__all__ = ["atomic_output", "check_output", "check_table_path", "csv_parts", "write_table"]
