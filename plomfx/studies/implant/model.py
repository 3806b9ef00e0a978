"""The implant as a simulator: a design and a random generator in, peak stresses out."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from plomfx.fem import Elasticity, Solution, memory_needed, peak_stress, traction_forces
from plomfx.fields import ElasticityField, isotropic, transversely_isotropic
from plomfx.studies.implant import geometry
from plomfx.studies.simulator import FiniteElementSimulator

# Stresses are in GPa and lengths in mm, so forces are in kN.
TITANIUM = isotropic(young=110, poisson=0.35)
BONE = transversely_isotropic(
    young_axial=16.6,
    young_transverse=9.5,
    shear_axial=4.7,
    poisson_axial=0.37,
    poisson_transverse=0.37,
)
CORRELATION_LENGTHS = (10, 0.05, 0.05)
FULL_CELLS, QUICK_CELLS = (10, 100, 100), (1, 100, 100)
FORCE = 0.1
#: The load at the angle Φ is cos Φ times the first traction plus sin Φ times the second.
TRACTIONS = FORCE / (geometry.SIZE[0] * geometry.WIDTH) * np.array([[0, -1, 0], [0, 0, -1]])
#: The midpoint rule on 0 ≤ Φ ≤ π/2.
ANGLES = (np.arange(64) + 0.5) / 64 * np.pi / 2


@dataclass(frozen=True)
class Implant(FiniteElementSimulator):
    """Call it with ``({"a": ..., "b": ...}, rng)`` to solve one realization of the bone.

    It returns, in GPa and as a root mean square over the load angle Φ:

    - ``normal``: the largest \\|σ22\\| in the bone cells that touch the end of the upper arm;
    - ``shear``: the largest \\|σ23\\| in the channel;
    - ``von_mises``: the largest von Mises stress in the channel.

    Args:
        cells: The number of hexahedra along x1, x2 and x3.
        dispersion: δ of the bone's elasticity field. Zero gives the mean material.
        random_angle: Draw one Φ for each call, as the paper does, in place of the mean over Φ.
        solver: "auto", "dolfinx" or "direct".
    """

    cells: tuple[int, int, int] = FULL_CELLS
    dispersion: float = 0.28
    random_angle: bool = False
    #: Bone that is stiff at a peak is soft there in the mirrored realization, so pairs of the two
    #: average out much of the scatter.
    antithetic: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.cells) != 3 or self.cells[0] < 1 or min(self.cells[1:]) < geometry.MIN_CELLS:
            raise ValueError(
                f"cells must be at least (1, {geometry.MIN_CELLS}, {geometry.MIN_CELLS}): "
                f"{self.cells!r}"
            )
        _ = self.bone

    @property
    def memory(self) -> float:
        return memory_needed("hexahedron", math.prod(self.cells), self.solver)

    @cached_property
    def bone(self) -> ElasticityField:
        return ElasticityField(BONE, self.dispersion, CORRELATION_LENGTHS, extent=geometry.SIZE)

    @cached_property
    def body(self) -> Elasticity:
        """The finite-element model, which is built on first use and then reused."""
        return Elasticity(geometry.build_mesh(self.cells), {"clamp": (0, 1, 2)}, solver=self.solver)

    def prepare(self, design: Mapping[str, float], rng: np.random.Generator) -> None:
        """Give ``body`` the shape of a design and a new realization of the bone."""
        geometry.shape_mesh(self.body.mesh, design)
        self.body.stiffness.assign(TITANIUM, "titanium")
        self.body.stiffness.assign(self.bone.realization(rng), "bone", "channel")

    def solve(self, design: Mapping[str, float], rng: np.random.Generator) -> Solution:
        """Solve the two load cases, Φ = 0 and Φ = π/2, for one realization."""
        self.prepare(design, rng)
        return self.body.solve(traction_forces(self.body.mesh, "load", TRACTIONS))

    def __call__(self, design: Mapping[str, float], rng: np.random.Generator) -> dict[str, Any]:
        solution = self.solve(design, rng)
        angles = rng.uniform(0, np.pi / 2, 1) if self.random_angle else ANGLES
        return self._outputs(design, solution, angles)

    def _outputs(
        self, design: Mapping[str, float], solution: Solution, angles: np.ndarray
    ) -> dict[str, Any]:
        mesh = self.body.mesh
        interface = self.body.stress(solution.displacements, geometry.interface_cells(mesh, design))
        return outputs(
            interface, self.body.stress(solution.displacements, mesh.cells("channel")), angles
        )


def mesh_notice(cells: tuple[int, int, int]) -> str | None:
    """Return a warning if these are not the paper's cells."""
    if tuple(cells) == FULL_CELLS:
        return None
    return (
        f"This study uses a coarse mesh of {' × '.join(map(str, cells))} cells, not the paper's "
        "10 × 100 × 100. Peak stresses depend on the mesh, so they differ from the full study's."
    )


def outputs(interface: np.ndarray, channel: np.ndarray, angles: np.ndarray) -> dict[str, float]:
    """Reduce the two load cases' Kelvin stresses to the root mean square peaks over ``angles``."""
    combinations = np.column_stack([np.cos(angles), np.sin(angles)])
    peaks = {
        "normal": peak_stress(interface, "22", combinations),
        "shear": peak_stress(channel, "23", combinations),
        "von_mises": peak_stress(channel, "von_mises", combinations),
    }
    return {name: float(np.sqrt(np.mean(peak**2))) for name, peak in peaks.items()}
