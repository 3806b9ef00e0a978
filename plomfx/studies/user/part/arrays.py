"""The outputs of a solved part that are arrays. Each is the same on all ranks."""

from collections.abc import Collection
from typing import Any

import numpy as np

from plomfx.expressions import words_in
from plomfx.io import FieldMesh
from plomfx.io.names import find_name
from plomfx.runs.lies_on import mesh_of
from plomfx.studies.user.mistakes import at_key
from plomfx.studies.user.part.outputs import (
    peak_shares,
    reading_at,
    spans_region,
    worst_on_share,
)
from plomfx.studies.user.part.probes import Outside, Probes
from plomfx.studies.user.part.setting import Setting, SolvedPart
from plomfx.studies.user.schema.arrays import POINTS, PartArray
from plomfx.studies.user.schema.file import DISTANCE

#: By the number of its corners, a facet's type, and their order in VTK.
_FACETS = {2: ("line", [0, 1]), 3: ("triangle", [0, 1, 2]), 4: ("quad", [0, 1, 3, 2])}


def read_arrays(solved: SolvedPart) -> dict[str, np.ndarray]:
    """Return each array, and the mesh of each whole field."""
    found = {}
    for name, output in solved.setting.content.part_arrays.items():
        with at_key(f"outputs.{name}"):
            if output.is_whole:
                found[name], found[mesh_of(name)] = _whole(solved, output)
            elif output.along:
                found[name] = _along(solved, output)
            else:
                points = map(solved.setting.vector, output.at_points or ())
                found[name] = np.array([reading_at(solved, output, x).value for x in points])
    return found


def abscissae(setting: Setting, varying: Collection[str]) -> dict[str, Any]:
    """Return what each line lies on: the distance, or its share if ``varying`` inputs move it."""
    found: dict[str, Any] = {}
    for name, output in setting.content.part_arrays.items():
        if output.along:
            texts = (x for point in output.along for x in point if isinstance(x, str))
            if any(find_name(word, varying) for text in texts for word in words_in(text)):
                found[name] = {"share of the line": np.linspace(0, 1, output.points or POINTS)}
            else:
                found[name] = {DISTANCE: _line(setting, output)[0]}
        elif output.at_points:
            found[name] = {"point": np.arange(len(output.at_points)) + 1}
    return found


def _line(setting: Setting, output: PartArray) -> tuple[np.ndarray, np.ndarray]:
    """Return evenly spaced distances along the line, and the points there."""
    corners = np.array([setting.vector(x) for x in output.along or ()])
    reached = np.append(0, np.linalg.norm(np.diff(corners, axis=0), axis=1).cumsum())
    if not reached[-1]:
        raise ValueError("along: the line has no length")
    distances = np.linspace(0, reached[-1], output.points or POINTS)
    return distances, np.column_stack([np.interp(distances, reached, x) for x in corners.T])


def _along(solved: SolvedPart, output: PartArray) -> np.ndarray:
    """Where the line leaves the part, as across a hole, the value is NaN."""
    probes, (_, points) = Probes(solved.body.mesh, solved.setting), _line(solved.setting, output)
    outside: set[int] = probes.keep(("outside", str(output.on), points.tobytes()), set)
    values = np.full(len(points), np.nan)
    for k in (k for k in range(len(points)) if k not in outside):
        try:
            values[k] = reading_at(solved, output, points[k]).value
        except Outside:
            outside.add(k)
    if len(outside) == len(points):
        place = "the part" if output.on is None else repr(str(output.on))
        raise ValueError(f"along: all {len(points)} points of the line are outside {place}")
    return values


def _whole(solved: SolvedPart, output: PartArray) -> tuple[np.ndarray, np.ndarray]:
    """Each material has its own copy of the nodes on an interface, since a stress jumps there."""
    mesh = solved.body.mesh
    key = "field", str(output.on), output.quantity == "displacement"
    packed, size, places = Probes(mesh, solved.setting).keep(key, lambda: _layout(solved, output))
    values = np.zeros(size)
    for share, own in zip(peak_shares(solved, output), places, strict=True):
        values[own] = worst_on_share(solved, output, share)
    return mesh.comm.allreduce(values), packed


def _layout(solved: SolvedPart, output: PartArray) -> tuple[np.ndarray, int, list[np.ndarray]]:
    """Return the place's packed mesh, its number of nodes, and those of each material's share."""
    mesh, probes = solved.body.mesh, Probes(solved.body.mesh, solved.setting)
    (names, numbers), size = probes.materials, len(mesh.source.points)
    shares = peak_shares(solved, output)
    own = [size * names.index(x.material) + mesh.source_nodes[x.nodes].astype(int) for x in shares]
    keys = np.unique(np.concatenate(mesh.comm.allgather(np.concatenate(own))))
    if output.on is None or spans_region(probes, output):
        kind, cells = mesh.source.blocks[0]
        cells = (size * numbers[:, None] + cells)[probes.cells(output.on)]
    else:
        kind, order = _FACETS[mesh.element.facet_corners.shape[1]]
        nodes = size * numbers[:, None] + mesh.source_cell_nodes
        is_in_place = np.isin(nodes, keys)[:, mesh.element.facet_nodes].all(axis=2)
        cells = nodes[:, mesh.element.facet_corners[:, order]][is_in_place]
    if not len(cells):
        kind, cells = "vertex", keys[:, None]
    found = FieldMesh.of((mesh.source.points[keys % size], {kind: keys.searchsorted(cells)}))
    return found.packed(), len(keys), [keys.searchsorted(x) for x in own]
