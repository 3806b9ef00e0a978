"""The supports of a part, which may differ between its load cases."""

from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from plomfx import fem
from plomfx.fem.supports.directions import held_directions
from plomfx.io.mesh import CELL_TYPES, linear_kind
from plomfx.studies.user import schema
from plomfx.studies.user.mistakes import at_key


@dataclass(frozen=True)
class CaseSupports:
    """The supports that act in one load case."""

    #: Their places in ``content.supports``.
    indices: list[int]
    supports: fem.Supports

    @cached_property
    def held(self) -> bytes:
        """The same for cases that hold the same directions at the same nodes."""
        nodes, vectors, _ = self.supports.held
        return np.unique(np.column_stack([nodes, vectors + 0.0]), axis=0).tobytes()


class SupportedBody(fem.Elasticity):
    """A part's body. Load cases that hold the same directions are solved together."""

    def __init__(
        self, mesh: fem.TaggedMesh, content: schema.StudyFile, model: schema.Model
    ) -> None:
        _check_dimension(mesh, model)
        names = content.cases
        #: The supports of each load case.
        self.cases = _case_supports(mesh, content)
        #: What the loads have prepared on this mesh, by their places in ``content.loads``.
        self.patches: dict[int, fem.Patch] = {}
        #: The latest forces of each load that varies, after what they depend on.
        self.integrated: dict[int, tuple[object, np.ndarray]] = {}
        #: What they have prepared with regard to the directions that a case holds.
        self.bores: dict[tuple[int, bytes], fem.Bore] = {}
        self.mirrors: dict[tuple[int, bytes], list[tuple[np.ndarray, np.ndarray]]] = {}
        first = self.cases[0]
        is_alike = all(case.held == first.held for case in self.cases)
        with nullcontext() if is_alike else at_key(f"in the case {names[0]!r}"):
            super().__init__(
                mesh, first.supports, plane=model.plane, solver=model.solver, tolerance=1e-6
            )
        others: dict[bytes, fem.Elasticity] = {}
        for name, case in zip(names, self.cases, strict=True):
            if case.held != first.held and case.held not in others:
                with at_key(f"in the case {name!r}"):
                    others[case.held] = self.supported_by(case.supports)
        self._others = others

    def keep_preconditioner(self) -> None:
        for body in (self, *self._others.values()):
            fem.Elasticity.keep_preconditioner(body)

    def memory_needed(self) -> float:
        return super().memory_needed() * (1 + len(self._others))

    def displacements(self, forces: np.ndarray, prescribed: np.ndarray) -> np.ndarray:
        """Solve all cases. Each of the three has the shape (cases, nodes, dimension)."""
        moved = np.empty_like(forces)
        for held, body in {self.cases[0].held: self, **self._others}.items():
            cases = [case.held == held for case in self.cases]
            moved[cases] = body.solve(forces[cases], prescribed[cases]).displacements
        return moved

    def distortion(self, displacements: np.ndarray) -> float:
        """Return the largest |Δu| / |Δx| between corners of a cell: its rotation and strain."""
        first, others, squares = self._chords
        changes = displacements[:, others] - displacements[:, first]
        own = (np.einsum("lcki,lcki->lck", changes, changes) / squares).max(initial=0)
        return float(np.sqrt(max(self.mesh.comm.allgather(own))))

    @cached_property
    def _chords(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each cell's first corner, its other corners, and their squared distances from it."""
        mesh, points = self.mesh, self.mesh.nodes()
        first, others = np.hsplit(mesh.cell_nodes[:, : CELL_TYPES[mesh.element.kind].corners], [1])
        squares = ((points[others] - points[first]) ** 2).sum(axis=2)
        return first, others, np.where(squares > 0, squares, np.inf)


def _check_dimension(mesh: fem.TaggedMesh, model: schema.Model) -> None:
    if mesh.dimension == 2 and not model.plane:
        raise ValueError(
            f"{model.geometry} has only {linear_kind(mesh.element.kind)} cells. For a plane "
            'body, give plane = "stress" or plane = "strain" beside geometry; for a solid, extrude '
            "it, or name a physical volume"
        )
    if mesh.dimension == 3 and model.plane:
        raise ValueError(f"plane is for a mesh in two dimensions, but {model.geometry} is a solid")


def _case_supports(mesh: fem.TaggedMesh, content: schema.StudyFile) -> list[CaseSupports]:
    directions, stated = [], []
    for number, support in enumerate(content.supports, 1):
        with at_key(f"supports[{number}].hold"):
            stated.append((str(support.on), _hold(support, mesh.dimension)))
        with at_key(f"supports[{number}].on"):
            directions.append(held_directions(mesh, *stated[-1]))
    acting = [
        tuple(index for index, support in enumerate(content.supports) if support.acts_in(case))
        for case in content.cases
    ]
    distinct = {
        indices: CaseSupports(
            list(indices),
            fem.Supports(mesh, [directions[k] for k in indices], [stated[k] for k in indices]),
        )
        for indices in dict.fromkeys(acting)
    }
    return [distinct[indices] for indices in acting]


def _hold(support: schema.Support, dimension: int) -> list[int] | str:
    if support.hold == "normal":
        return "normal"
    if dimension == 2 and 3 in support.hold and len(set(support.hold)) < 3:
        raise ValueError("a plane body has only the axes 1 and 2")
    return [axis for axis in range(dimension) if axis + 1 in support.hold]
