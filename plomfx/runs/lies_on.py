"""What arrays lie on, as a simulator declares it and as a store keeps it."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from plomfx.io import FieldMesh, Mesh, read_field_mesh

#: The settings that hold the simulator's ``lies_on`` and its ``recorded_inputs``.
LIES_ON, RECORDED_INPUTS = "lies on", "recorded inputs"
#: The array in which a run may return the abscissae of its others, as JSON.
ABSCISSAE = "(abscissae)"
_INTERNAL = re.compile(r"\((places|distortion|abscissae|mesh of .*)\)", re.DOTALL)


def mesh_of(name: str) -> str:
    """Return the name under which a run may return the ``packed`` mesh of its array."""
    return f"(mesh of {name})"


def is_shared(name: str) -> bool:
    """Tell whether an array says what others lie on. Runs that have the same one share a copy."""
    return name == ABSCISSAE or (name.startswith("(mesh of ") and is_internal(name))


def is_internal(name: str) -> bool:
    """Tell whether an array is one that plomfx records for itself, and no user's output."""
    return bool(_INTERNAL.fullmatch(name))


def read_layouts(lies_on: Mapping[str, Any]) -> dict[str, FieldMesh | dict[str, Any]]:
    """Return each array's mesh, or its abscissa's name with any given values."""
    layouts: dict[str, FieldMesh | dict[str, Any]] = {}
    for name, given in lies_on.items():
        if isinstance(given, Path):
            layouts[str(name)] = read_field_mesh(given)
            continue
        if isinstance(given, Mesh) and not _has_one_order(given):
            raise ValueError(
                f"the rows of {name!r} may not be in the order of its Mesh, whose cells are "
                "grouped by type or not in rising numbers. Give the file's Path or, if they are "
                "in that order, (mesh.points, mesh.blocks)"
            )
        try:
            layouts[str(name)] = _layout(given)
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"what {name!r} lies on must be the name of another output, a row of numbers, or "
                f"a mesh: {error}"
            ) from None
    return layouts


def as_arrays(lies_on: Mapping[str, Any]) -> dict[str, np.ndarray]:
    """Return the same for a run to return, where the study itself never sees the simulator."""
    layouts = read_layouts(lies_on)
    meshes = {mesh_of(name): x.packed() for name, x in layouts.items() if isinstance(x, FieldMesh)}
    if others := {name: x for name, x in layouts.items() if isinstance(x, dict)}:
        return meshes | {ABSCISSAE: np.frombuffer(json.dumps(others).encode(), np.uint8)}
    return meshes


def _has_one_order(mesh: Mesh) -> bool:
    labels = mesh.node_labels, mesh.cell_labels
    return len(mesh.blocks) == 1 and all((np.diff(x) > 0).all() for x in labels)


def _layout(given: Any) -> FieldMesh | dict[str, Any]:
    if isinstance(given, str):
        return {"name": given}
    is_arrays = isinstance(given, tuple) and len(given) in (2, 3) and np.ndim(given[0])
    if is_arrays or isinstance(given, FieldMesh | Mesh):
        return FieldMesh.of(given)
    named = given if isinstance(given, Mapping) else {getattr(given, "name", "") or "": given}
    if len(named) != 1:
        raise ValueError('name one row, as in {"time": times}')
    ((name, values),) = named.items()
    values = np.asarray(values, float)
    if values.ndim != 1 or not np.isfinite(values).all():
        raise ValueError("these are not one row of finite numbers")
    return {"name": str(name), "values": values.tolist()}
