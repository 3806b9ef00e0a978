"""The implant's geometry and its mesh, in millimetres."""

from collections.abc import Mapping, Sequence

import numpy as np

from plomfx.fem import TaggedMesh, box_mesh, fit_lines
from plomfx.fem.domain import Box

SIZE = (0.1, 1.0, 1.0)
#: The implant fills x2 < WIDTH, except for the channel.
WIDTH = 0.4
#: The designs that can be meshed, a little beyond the admissible ones.
LIMITS = {"a": (0.05, 0.35), "b": (0.8, 0.9)}
#: Coarser grids than this, along x2 or x3, cannot separate the interfaces.
MIN_CELLS = 10


def regions(depth: float, bottom: float, top: float, width: float = WIDTH) -> dict[str, Box]:
    """Return the regions when the channel has this ``depth`` and spans ``bottom`` to ``top``."""
    return {
        "bone": ((0, 0, 0), SIZE),
        "titanium": ((0, 0, 0), (SIZE[0], width, SIZE[2])),
        "channel": ((0, width - depth, bottom), (SIZE[0], width, top)),
    }


def build_mesh(cells: Sequence[int]) -> TaggedMesh:
    """Mesh a design that lies on the grid lines; :func:`shape_mesh` moves it to any other."""
    step2, step3 = SIZE[1] / cells[1], SIZE[2] / cells[2]
    width = step2 * np.abs(fit_lines(SIZE[1], cells[1], [WIDTH]) - WIDTH).argmin()
    boundaries: dict[str, Box] = {
        "clamp": ((0, width, 0), (SIZE[0], SIZE[1], 0)),
        "load": ((0, 0, SIZE[2]), (SIZE[0], width, SIZE[2])),
    }
    depth, arm = step2 * round(0.26 / step2), step3 * round(0.07 / step3)
    start = regions(depth, arm, SIZE[2] - arm, width)
    return box_mesh(SIZE, cells, regions=start, boundaries=boundaries)


def shape_mesh(mesh: TaggedMesh, design: Mapping[str, float]) -> None:
    """Move the grid lines onto the interfaces of a design, and retag the cells."""
    if set(design) != set(LIMITS):
        raise ValueError(f"an implant design has the variables a and b, not {list(design)}")
    for name, (low, high) in LIMITS.items():
        if not low <= design[name] <= high:
            raise ValueError(f"{name} must lie between {low} and {high} mm: {design[name]}")
    assert mesh.grid is not None
    places = interfaces(design)
    mesh.move_lines(list(map(fit_lines, SIZE, mesh.grid.cells, places)))
    mesh.retag(regions(design["a"], *places[2]))


def interfaces(design: Mapping[str, float]) -> list[tuple[float, ...]]:
    """Return where the materials meet, along each axis."""
    return [(), (WIDTH - design["a"], WIDTH), ((1 - design["b"]) / 2, (1 + design["b"]) / 2)]


def interface_cells(mesh: TaggedMesh, design: Mapping[str, float]) -> np.ndarray:
    """Return the layer of bone cells that touches Γ2, the end of the implant's upper arm."""
    _, x2, x3 = mesh.midpoints().T
    return np.flatnonzero((x2 == x2[x2 > WIDTH].min()) & (x3 > (1 + design["b"]) / 2))
