"""Users' meshes: gmsh, XDMF, VTU and Abaqus files, with their named sets."""

import contextlib
import io
from pathlib import Path
from typing import Any

import numpy as np

from plomfx.io.abaqus import included_files, read_abaqus
from plomfx.io.mesh import CELL_TYPES, Mesh

MAX_BYTES = 2_000_000_000
_MESHIO_MODULES = {".msh": "gmsh", ".xdmf": "xdmf", ".xmf": "xdmf", ".vtu": "vtu"}


def read_mesh(path: str | Path) -> Mesh:
    """Read a mesh, choosing the format by the file's suffix."""
    import meshio

    path = Path(path)
    suffix = path.suffix.lower()
    if suffix not in (known := [*_MESHIO_MODULES, ".inp"]):
        raise ValueError(f"{path}: a mesh's name must end in one of {' '.join(known)}")
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"{path}: it is larger than the limit of {MAX_BYTES // 10**9} GB")
    try:
        if suffix == ".inp":
            return read_abaqus(path)
        # meshio's warnings concern what it cannot write back.
        with contextlib.redirect_stderr(io.StringIO()):
            content = getattr(meshio, _MESHIO_MODULES[suffix]).read(str(path))
    except Exception as error:
        is_ours = suffix == ".inp" and isinstance(error, ValueError)
        prefix = "" if is_ours else f"it is not a {suffix} mesh, or is damaged: "
        raise ValueError(f"{path}: {prefix}{str(error) or type(error).__name__}") from None
    try:
        return _from_meshio(content)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def mesh_files(path: Path) -> list[Path]:
    """Return a mesh's file, and those that it refers to."""
    if path.suffix.lower() == ".inp":
        return included_files(path)
    heavy = path.with_suffix(".h5")
    return (
        [path, heavy]
        if _MESHIO_MODULES.get(path.suffix.lower()) == "xdmf" and heavy.exists()
        else [path]
    )


def _from_meshio(content: Any) -> Mesh:
    """Physical groups become regions or surfaces. One without a name is known by its number."""
    dimension = max((block.dim for block in content.cells if len(block)), default=0)
    blocks = [(b.type, b.data) for b in content.cells if b.dim == dimension and len(b)]
    if dimension < 2:
        raise ValueError("it has no surface or volume cells")
    for kind in (kind for kind, _ in blocks if kind not in CELL_TYPES):
        raise ValueError(f"it has cells of type {kind}; the known ones are {', '.join(CELL_TYPES)}")
    regions: dict[str, list[np.ndarray]] = {}
    surfaces: dict[str, list[np.ndarray]] = {}
    node_sets: dict[str, list[np.ndarray]] = {}
    first = 0
    for i, block in enumerate(content.cells):
        for name, members in _groups(content, i).items():
            if block.dim == dimension:
                regions.setdefault(name, []).append(first + members)
                continue
            node_sets.setdefault(name, []).append(block.data[members].ravel())
            if block.dim == 2:
                corners = block.data[members, : CELL_TYPES[block.type].corners]
                surfaces.setdefault(name, []).append(Mesh.facet_keys(corners))
        first += len(block) * (block.dim == dimension)
    points = np.pad(content.points, [(0, 0), (0, 3 - content.points.shape[1])]).astype(float)
    sets = (
        {n: np.concatenate(x) for n, x in each.items()} for each in (regions, surfaces, node_sets)
    )
    return Mesh(points, blocks, np.arange(len(points)) + 1, np.arange(first) + 1, *sets).merged()


def _groups(content: Any, index: int) -> dict[str, np.ndarray]:
    """Return the members of each named group within one block."""
    sets = {n: x[index] for n, x in content.cell_sets.items() if not n.startswith("gmsh:")}
    groups = {name: members.astype(int) for name, members in sets.items() if len(members)}
    if "gmsh:physical" in content.cell_data and not groups:
        tags = content.cell_data["gmsh:physical"][index]
        names = {tuple(x): name for name, x in content.field_data.items()}
        for tag in np.setdiff1d(tags, [0]):
            groups[names.get((tag, content.cells[index].dim), str(tag))] = np.flatnonzero(
                tags == tag
            )
    return groups
