"""A unit cube of a random material, as a simulator of its apparent stiffness."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from plomfx.fem import Specimen, box_mesh, memory_needed
from plomfx.fields import ElasticityField, isotropic
from plomfx.studies.simulator import FiniteElementSimulator
from plomfx.studies.specimens import named_entries

LEAST_CELLS, MOST_CELLS = 12, 36


def cells_for(length: float) -> int:
    """Return the cells along a side: two Gauss points span less than a correlation length."""
    return max(LEAST_CELLS, math.ceil(1.2 / length - 1e-9))


@dataclass(frozen=True)
class RandomCube(FiniteElementSimulator):
    """Call it with ``({"length": L}, rng)`` for the Voigt entries of one apparent stiffness.

    ``boundary`` and ``solver`` are as for :class:`plomfx.fem.Specimen`.
    """

    bulk: float = 109.0
    shear: float = 68.5
    dispersion: float = 0.4
    boundary: str = "affine"

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.dispersion > 0:
            raise ValueError(f"dispersion must be positive: {self.dispersion}")
        self.field(1.0)

    @property
    def memory(self) -> float:
        return memory_needed("hexahedron", MOST_CELLS**3, self.solver)

    @cached_property
    def _specimens(self) -> dict[int, Specimen]:
        return {}

    @cached_property
    def _fields(self) -> dict[float, ElasticityField]:
        return {}

    def field(self, length: float) -> ElasticityField:
        if length not in self._fields:
            mean = isotropic(bulk=self.bulk, shear=self.shear)
            self._fields[length] = ElasticityField(mean, self.dispersion, length, extent=1)
        return self._fields[length]

    def specimen(self, length: float, rng: np.random.Generator) -> Specimen:
        """Return the unit cube with a new realization."""
        if (cells := cells_for(length)) not in self._specimens:
            mesh = box_mesh((1, 1, 1), (cells,) * 3)
            self._specimens[cells] = Specimen(mesh, self.boundary, solver=self.solver)
            self._specimens[cells].assign(self.field(length).mean_at)
            self._specimens[cells].body.keep_preconditioner()
        self._specimens[cells].assign(self.field(length), rng)
        return self._specimens[cells]

    def __call__(self, design: Mapping[str, float], rng: np.random.Generator) -> dict[str, float]:
        return named_entries(self.specimen(design["length"], rng).solve().stiffness)
