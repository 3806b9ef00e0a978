"""Users' meshes: gmsh, XDMF, VTU and Abaqus files, with their named sets."""

import lzma
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from plomfx.io.abaqus import included_files, list_abaqus, read_abaqus
from plomfx.io.cells import UnusableMesh
from plomfx.io.field_mesh import FieldMesh
from plomfx.io.listing import ORDERS, Listing
from plomfx.io.mesh import Mesh
from plomfx.io.msh import list_msh, read_msh
from plomfx.io.vtu import read_vtu, read_vtu_field, vtu_files
from plomfx.io.xdmf import list_xdmf, read_xdmf, xdmf_files

MAX_BYTES = 2_000_000_000
VTK_SUFFIXES = (".vtu", ".pvtu")
#: What a reader raises where a file is not what its suffix says, or is cut short.
_DAMAGE = (
    EOFError,
    LookupError,
    OSError,
    OverflowError,
    RecursionError,
    SyntaxError,
    TypeError,
    ValueError,
    lzma.LZMAError,
    zlib.error,
)


class _Format(NamedTuple):
    read: Callable[[Path], Mesh]
    files: Callable[[Path], list[Path]]
    #: A VTK file needs none, since its fields are read with it.
    listing: Callable[[Path], Listing] | None = None


_FORMATS = {
    ".msh": _Format(read_msh, lambda path: [path], list_msh),
    ".xdmf": _Format(read_xdmf, xdmf_files, list_xdmf),
    ".xmf": _Format(read_xdmf, xdmf_files, list_xdmf),
    ".vtu": _Format(read_vtu, vtu_files),
    ".pvtu": _Format(read_vtu, vtu_files),
    ".inp": _Format(read_abaqus, included_files, list_abaqus),
}


def read_mesh(path: str | Path) -> Mesh:
    """Read a mesh, choosing the format by the file's suffix."""
    path = Path(path)
    with _reading(path) as reader:
        return reader.read(path)


def read_field_mesh(path: str | Path, order: str | None = None) -> FieldMesh:
    """Read the mesh of a field: all nodes, and the cells of the highest dimension, or all of VTK's.

    Args:
        order: Whether the field's rows follow the "file" or the rising "numbers" of the nodes or
            cells. It is needed only if those differ.
    """
    if order not in (None, *ORDERS):
        raise ValueError(f'the order must be "file" or "numbers", not {order!r}')
    with _reading(path := Path(path)) as reader:
        if reader.listing is None:
            return read_vtu_field(path, None)[0]
        return reader.listing(path).in_order(order)


def read_field(path: Path, name: str) -> tuple[FieldMesh, np.ndarray]:
    """Read a VTK file's mesh, and its point or cell array of this name."""
    with _reading(path):
        return read_vtu_field(path, name)


def mesh_files(path: Path) -> list[Path]:
    """Return a mesh's file, and those that it refers to."""
    with _reading(path) as reader:
        return reader.files(path)


@contextmanager
def _reading(path: Path) -> Iterator[_Format]:
    """Give a file's format, and name the file in any error."""
    if (suffix := path.suffix.lower()) not in _FORMATS:
        raise ValueError(f"{path}: a mesh's name must end in one of {' '.join(_FORMATS)}")
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"{path}: it is larger than the limit of {MAX_BYTES // 10**9} GB")
    try:
        yield _FORMATS[suffix]
    except FileNotFoundError as error:
        raise ValueError(f"{path}: it refers to {error.filename}, which is missing") from None
    except _DAMAGE as error:
        is_explained = isinstance(error, ValueError if suffix == ".inp" else UnusableMesh)
        prefix = "" if is_explained else f"it is not a {suffix} mesh, or is damaged: "
        raise ValueError(f"{path}: {prefix}{error}") from None
