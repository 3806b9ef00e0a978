"""The prior model of the plate, and the published targets. Stiffnesses are in GPa."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import ClassVar

import numpy as np
from scipy import special

from plomfx.fem import Specimen, box_mesh, memory_needed
from plomfx.fields import ElasticityField, isotropic
from plomfx.io import writing_into
from plomfx.priors import maximum_entropy
from plomfx.runs import Run
from plomfx.runs.watching.watch import unwatched
from plomfx.studies.simulator import FiniteElementSimulator
from plomfx.studies.specimens import named_entries

SIZE = (1.0, 1.0, 0.1)
FULL_CELLS, QUICK_CELLS = (60, 60, 6), (20, 20, 2)
SPECTRUM_UNCERTAINTY = 0.1
PRIORS = {
    "bulk": maximum_entropy((0, np.inf), mean=109.0, dispersion=0.5),
    "shear": maximum_entropy((0, np.inf), mean=68.5, dispersion=0.25),
    "dispersion": maximum_entropy((0.1, 0.5)),
}


def unbounded(moduli: np.ndarray) -> np.ndarray:
    """Return W: the logarithms of the two moduli, and the logit of the dispersion.

    The overview takes its logarithm too, which lets learned values leave the prior's range.
    """
    return np.column_stack(
        [np.log(moduli[:, :2]), special.logit(PRIORS["dispersion"].cdf(moduli[:, 2]))]
    )


def bounded(values: np.ndarray) -> np.ndarray:
    return np.column_stack(
        [np.exp(values[:, :2]), PRIORS["dispersion"].ppf(special.expit(values[:, 2]))]
    )


@dataclass(frozen=True)
class Targets:
    """The wanted mean of the Voigt apparent stiffness, and its dispersion (overview 8.4)."""

    mean: np.ndarray
    dispersion: float

    def __post_init__(self) -> None:
        mean = self.mean
        if np.shape(mean) != (6, 6) or not np.allclose(mean, mean.T, atol=1e-4 * np.ptp(mean)):
            raise ValueError("the target mean must be a symmetric 6 × 6 Voigt matrix, in GPa")
        if np.linalg.eigvalsh(mean)[0] <= 0 or not 0 < self.dispersion < 1:
            raise ValueError(
                "the target mean must be positive definite, and its dispersion in (0, 1)"
            )


def _orthotropic(entries: list[float]) -> np.ndarray:
    """Return the matrix with the entries 11 12 13 22 23 33 44 55 66."""
    rows, columns = [0, 0, 0, 1, 1, 2, 3, 4, 5], [0, 1, 2, 1, 2, 2, 3, 4, 5]
    matrix = np.zeros((6, 6))
    matrix[rows, columns] = matrix[columns, rows] = entries
    return matrix


#: The correlation lengths and the targets of the overview's tables 1 to 3.
CASES = {
    name: (lengths, Targets(_orthotropic(entries), dispersion))
    for name, lengths, dispersion, entries in [
        (
            "sc1",
            (0.1, 0.1, 0.1),
            0.0946,
            [226.52, 87.53, 87.45, 226.68, 87.34, 226.80, 69.58, 69.49, 69.60],
        ),
        (
            "sc2",
            (0.3, 0.3, 0.1),
            0.1374,
            [228.10, 88.09, 88.00, 228.46, 87.54, 226.97, 70.03, 69.60, 69.70],
        ),
        (
            "sc3",
            (0.5, 0.5, 0.2),
            0.1825,
            [229.46, 88.24, 88.26, 228.22, 88.08, 228.12, 70.27, 69.80, 69.91],
        ),
    ]
}
#: Its table 2: ‖mean‖ in GPa and the mode of the dispersion, of the runs and the posterior; E{R²}.
PUBLISHED = {
    "sc1": (421.06, 462.94, 0.2257, 0.1329, 1.2938),
    "sc2": (419.25, 469.23, 0.2469, 0.1476, 1.2687),
    "sc3": (419.43, 468.16, 0.2701, 0.1671, 1.2413),
}


@dataclass(frozen=True)
class Plate(FiniteElementSimulator):
    """Draws the moduli and a field, and homogenizes it with affine displacements.

    ``solver`` is "auto", "dolfinx" or "direct".
    """

    correlation_lengths: tuple[float, float, float]
    cells: tuple[int, int, int] = FULL_CELLS

    @cached_property
    def specimen(self) -> Specimen:
        # The reduced model projects the plain stiffness matrix, whatever moduli are drawn.
        return Specimen(box_mesh(SIZE, self.cells), solver=self.solver, mixed=False)

    def points(self) -> np.ndarray:
        """Return the (points, 3) quadrature points."""
        return self.specimen.body.stiffness.points()

    def draw(self, rng: np.random.Generator) -> dict[str, float]:
        """Give ``specimen`` a new realization, and return its moduli and its dispersion."""
        drawn = {name: float(prior.rvs(random_state=rng)) for name, prior in PRIORS.items()}
        field = ElasticityField(
            isotropic(bulk=drawn["bulk"], shear=drawn["shear"]),
            drawn["dispersion"],
            self.correlation_lengths,
            spectrum_uncertainty=SPECTRUM_UNCERTAINTY,
            extent=SIZE,
        )
        self.specimen.assign(field, rng)
        return drawn


@dataclass(frozen=True)
class StoredSolves:
    """A plate as a simulator that keeps the fluctuation of each run's displacements in a folder."""

    plate: Plate
    folder: Path
    takes_run: ClassVar[bool] = True

    @property
    def description(self) -> str:
        return repr(self.plate)

    @property
    def memory(self) -> float:
        return memory_needed("hexahedron", math.prod(self.plate.cells), self.plate.solver)

    def path(self, realization: int) -> Path:
        return self.folder / "displacements" / f"{realization}.npy"

    def solve_and_keep(self, realization: int) -> np.ndarray:
        """Return the apparent stiffness of the realization that was drawn last."""
        specimen, path = self.plate.specimen, self.path(realization)
        response = specimen.solve()
        fluctuations = response.displacements - specimen.affine_displacements()
        with writing_into(path.parent) as new:
            np.save(new / path.name, fluctuations[:, ~specimen.body.fixed].astype(np.float32))
        return response.stiffness

    def __call__(
        self, _: Mapping[str, float], rng: np.random.Generator, run: Run
    ) -> dict[str, float]:
        # What a watched run writes is taken for scratch, and moved out of the way.
        with unwatched():
            return self.plate.draw(rng) | named_entries(self.solve_and_keep(run.realization))
