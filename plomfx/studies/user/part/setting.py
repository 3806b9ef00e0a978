"""What the parts of the model pass to each other."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from plomfx import fem
from plomfx.studies.user import schema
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
        return 1.0


@dataclass(frozen=True)
class SolvedPart:
    """One run's solution. It holds until the body is solved again.

    A plane body is solved per unit of thickness, so its forces, volumes and energies are to be
    multiplied by ``setting.thickness``.
    """

    setting: Setting
    body: fem.Elasticity
    #: The names of the load cases. A study without any has the one case "".
    cases: Sequence[str]
    #: Both have the shape (cases, nodes, dimension), in the mesh's axes.
    forces: np.ndarray
    displacements: np.ndarray


@dataclass(frozen=True)
class Reading:
    """The value of an output, and where it was found."""

    value: float
    #: The place of an extreme, or that which `at` names. A total or a mean has none.
    point: np.ndarray | None = None
    #: The load case that gave it.
    case: str = ""
