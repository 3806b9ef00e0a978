"""Users' tables and meshes, and files that are written whole or not at all."""

from plomfx.io.field_mesh import FieldMesh, write_fields
from plomfx.io.files import replacing, write_json
from plomfx.io.mesh import Mesh
from plomfx.io.meshes import mesh_files, read_field_mesh, read_mesh
from plomfx.io.named_arrays import write_arrays, write_matlab
from plomfx.io.ownership import check_replaceable, writing_into
from plomfx.io.reading import read_table
from plomfx.io.table import Table
from plomfx.io.writing import check_output, write_table

__all__ = [
    "FieldMesh",
    "Mesh",
    "Table",
    "check_output",
    "check_replaceable",
    "mesh_files",
    "read_field_mesh",
    "read_mesh",
    "read_table",
    "replacing",
    "write_arrays",
    "write_fields",
    "write_json",
    "write_matlab",
    "write_table",
    "writing_into",
]
