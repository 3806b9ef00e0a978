"""Users' tables, and files that are written whole or not at all."""

from plomfx.io.files import replacing, write_json
from plomfx.io.reading import read_table
from plomfx.io.table import Table
from plomfx.io.writing import check_output, write_table

__all__ = ["Table", "check_output", "read_table", "replacing", "write_json", "write_table"]
