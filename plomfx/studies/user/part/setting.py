"""What the parts of the model pass to each other."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from plomfx.studies.user import schema
from plomfx.studies.user.mistakes import at_key
from plomfx.studies.user.part.supports import SupportedBody
from plomfx.studies.user.values import Evaluator, Inputs


@dataclass(frozen=True)
class Setting:
    """A study file, with a value for each of its inputs."""

    content: schema.StudyFile
    #: Its [model], or its [cheap_model].
    model: schema.Model
    inputs: Inputs
    evaluator: Evaluator

    def number(self, value: float | str | None) -> float:
        return self.evaluator.number(value, self.inputs)

    def numbers(self, values: Sequence[float | str | None]) -> np.ndarray:
        return self.evaluator.numbers(values, self.inputs)

    @property
    def thickness(self) -> float:
        """Of a plane body. A solid's is 1."""
        if self.model.thickness is None:
            return 1.0
        with at_key("thickness"):
            if (thickness := self.number(self.model.thickness)) <= 0:
                raise ValueError(f"should be above zero, not {thickness:g}")
        return thickness

    @property
    def dimension(self) -> int:
        return 2 if self.model.plane else 3

    def components(self, vector: Sequence[float | str]) -> Sequence[float | str]:
        """Return a value for each axis. In a plane, a third one may be written if it is 0."""
        if self.dimension == 3 and len(vector) != 3:
            raise ValueError(f"a vector in a solid needs 3 components, not {len(vector)}")
        if self.dimension == 2 and list(vector[2:]) not in ([], [0]):
            raise ValueError("a vector in a plane body has 2 components, or a third that is 0")
        return vector[: self.dimension]

    def vector(self, vector: Sequence[float | str]) -> np.ndarray:
        return self.numbers(self.components(vector))

    def at(self, values: Sequence[float | str], points: np.ndarray) -> np.ndarray:
        """Return values that may vary with x, y and z, along a last axis."""
        return np.stack([self.evaluator.at(x, self.inputs, points) for x in values], axis=-1)

    def varies(self, values: Sequence[float | str]) -> bool:
        return self.evaluator.varies(values, self.inputs)


@dataclass(frozen=True)
class SolvedPart:
    """One run's solution. It holds until the body is solved again.

    A plane body is solved per unit of thickness, so its forces, volumes and energies are to be
    multiplied by ``setting.thickness``.
    """

    setting: Setting
    body: SupportedBody
    #: The names of the load cases. A study without any has the one case "".
    cases: Sequence[str]
    #: Both have the shape (cases, nodes, dimension), in the mesh's axes.
    forces: np.ndarray
    displacements: np.ndarray

    @cached_property
    def stress(self) -> np.ndarray:
        """The (cases, cells, points, 6) Kelvin stress at the quadrature points."""
        return self.body.stress(self.displacements, self.body.mesh.cells())

    @cached_property
    def recovered(self) -> dict[Hashable, np.ndarray]:
        """The stresses and strains at nodes that outputs have needed so far."""
        return {}

    @cached_property
    def reactions(self) -> np.ndarray:
        """The (cases, nodes, dimension) forces that the supports exert on the body.

        As with ``forces``, ranks that share a node each have a part, so sum over the ranks.
        """
        pairs = zip(self.body.cases, self.unbalanced, strict=True)
        return np.array([case.supports.reactions(forces) for case, forces in pairs])

    @cached_property
    def unbalanced(self) -> np.ndarray:
        """K u − f, with the same shape."""
        return self.body.internal_forces(self.displacements) - self.forces


@dataclass(frozen=True)
class Reading:
    """The value of an output, and where it was found."""

    value: float
    #: The place of an extreme, or that which `at` names. A total or a mean has none.
    point: np.ndarray | None = None
    #: The load case that gave it.
    case: str = ""
    #: The output that was measured there: itself, or the one that governs an expression.
    source: str = ""

    def place(self, cases: Sequence[str]) -> np.ndarray:
        """Return x, y, z and the position of its case, or NaN if it has no point."""
        if self.point is None:
            return np.full(4, np.nan)
        return np.append([*self.point, 0][:3], cases.index(self.case))
