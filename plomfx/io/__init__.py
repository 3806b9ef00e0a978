"""Files."""

from plomfx.io.files import replacing, write_csv, write_json

__all__ = ["replacing", "write_csv", "write_json"]
