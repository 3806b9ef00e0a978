"""A CalculiX job on a mesh of quadratic tetrahedra, whose places are found by their coordinates."""

import re
import resource
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from plomfx.io import Mesh

#: Tells from the coordinates x, y and z which points belong to a place.
Where = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]

#: The corners and then the middle nodes of the faces 1 to 4 of a C3D10.
_FACES = np.array([[0, 1, 2, 4, 5, 6], [0, 3, 1, 7, 8, 4], [1, 3, 2, 8, 9, 5], [2, 3, 0, 9, 7, 6]])


@dataclass(frozen=True)
class Results:
    """Each array has the shape (steps, nodes, ...), in the global axes."""

    displacements: np.ndarray
    #: 3 × 3 tensors, averaged over all cells at a node.
    stresses: np.ndarray
    #: Reactions, and any loads on the same nodes.
    forces: np.ndarray
    cpu_seconds: float


class Job:
    def __init__(self, mesh: Mesh) -> None:
        ((kind, self.cells),), self.points = mesh.blocks, mesh.points
        if kind != "tetra10":
            raise ValueError(f"the cells should be quadratic tetrahedra, not {kind}")

    def nodes(self, where: Where) -> np.ndarray:
        return np.flatnonzero(where(*self.points.T))

    def faces(self, where: Where) -> np.ndarray:
        """Return the (faces, 2) cells and sides that lie in a place with all of their nodes."""
        return np.argwhere(where(*self.points.T)[self.cells[:, _FACES]].all(axis=2))

    def node_set(self, name: str, where: Where) -> str:
        return "\n".join([f"*NSET, NSET={name}", *map(str, self.nodes(where) + 1)])

    def cell_set(self, name: str, where: Where) -> str:
        centres = self.points[self.cells].mean(axis=1)
        return "\n".join(
            [f"*ELSET, ELSET={name}", *map(str, np.flatnonzero(where(*centres.T)) + 1)]
        )

    def surface(self, name: str, where: Where) -> str:
        lines = (f"{cell}, S{side}" for cell, side in self.faces(where) + 1)
        return "\n".join([f"*SURFACE, NAME={name}", *lines])

    def pressure(self, where: Where, pressure: Where) -> str:
        """Return lines of *DLOAD. A face has one pressure, which is its mean."""
        cells, sides = (faces := self.faces(where)).T
        middles = self.points[self.cells[cells[:, None], _FACES[sides, 3:]]]
        means = np.broadcast_to(pressure(*middles.T), (3, len(cells))).mean(axis=0)
        return "\n".join(f"{c}, P{s}, {p:.10e}" for (c, s), p in zip(faces + 1, means, strict=True))

    def solve(self, folder: Path, model: str, steps: list[str]) -> Results:
        """Run it with the cards of a ``model``. Each step has its own loads alone."""
        cards = [
            "*NODE, NSET=NODES",
            *(f"{k}, {x:.12e}, {y:.12e}, {z:.12e}" for k, (x, y, z) in enumerate(self.points, 1)),
            "*ELEMENT, TYPE=C3D10, ELSET=CELLS",
            *(", ".join(map(str, [k, *nodes])) for k, nodes in enumerate(self.cells + 1, 1)),
            model,
        ]
        for step in steps:
            cards += ["*STEP\n*STATIC\n*CLOAD, OP=NEW\n*DLOAD, OP=NEW", step]
            cards += ["*NODE FILE\nU, RF\n*EL FILE\nS, NOE\n*END STEP"]
        lines = filter(None, map(str.strip, "\n".join(cards).splitlines()))
        (folder / "job.inp").write_text("\n".join(lines) + "\n")
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        ended = subprocess.run(["ccx", "-i", "job"], cwd=folder, capture_output=True, text=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        if ended.returncode or "*ERROR" in ended.stdout:
            raise RuntimeError(ended.stdout[-2000:])
        written = (folder / "job.frd").read_text()
        stresses = self._read(written, "STRESS")[..., [[0, 3, 5], [3, 1, 4], [5, 4, 2]]]
        seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
        return Results(self._read(written, "DISP"), stresses, self._read(written, "FORC"), seconds)

    def _read(self, written: str, name: str) -> np.ndarray:
        steps = []
        for block in re.findall(rf"^ -4  {name} .*?^ -3", written, re.MULTILINE | re.DOTALL):
            rows = [x for x in block.splitlines() if x.startswith(" -1")][: len(self.points)]
            steps.append([[float(x[k : k + 12]) for k in range(13, len(x), 12)] for x in rows])
        return np.array(steps)
