"""The plate's equations in the coordinates of its training set.

With all components kept, a learned realization is Σ a_j x_j over the runs, with Σ a_j = 1.
The apparent stiffness and the residual are bilinear in field and displacement, so they are
quadratic in a, with coefficients that are computed once.
"""

import numpy as np
import pandas as pd
from scipy.linalg import blas

from plomfx.fields import kelvin, to_voigt
from plomfx.fields.definiteness import positive_combinations
from plomfx.runs import Progress, realization_rng
from plomfx.studies.plate.model import PRIORS, StoredSolves, unbounded
from plomfx.studies.specimens import kelvin_matrices


class ReducedPlate:
    """Functions of the weights a, for X of overview 8.6: a field, six displacements and W."""

    def __init__(self, solves: StoredSolves, runs: pd.DataFrame, seed: int) -> None:
        self.specimen = specimen = solves.plate.specimen
        values, free = specimen.body.stiffness.values, ~specimen.body.fixed.ravel()
        self.fields = np.empty((len(runs), values.size), np.float32)
        fluctuations = np.empty((free.sum(), len(runs), 6), np.float32)
        for j, realization in enumerate(runs["realization"]):
            solves.plate.draw(realization_rng(seed, realization))
            self.fields[j] = values.ravel()
            if not solves.path(realization).exists():
                solves.solve_and_keep(realization)
            kept = np.load(solves.path(realization), allow_pickle=False)
            fluctuations[:, j] = kept.reshape(6, -1).T
        self.moduli = unbounded(runs[list(PRIORS)].to_numpy())
        self.components = int(values.size + 6 * free.sum() + len(PRIORS))
        self._reduce_equations(fluctuations.reshape(len(fluctuations), -1), free)
        own = np.einsum("jkj->jk", self._stiffness)
        exact = kelvin.pack(to_voigt(kelvin_matrices(runs)))
        if not np.allclose(own, exact, atol=1e-3 * exact.max()):
            raise ValueError(
                f"{solves.path(0).parent} does not hold the displacements of these runs"
            )

    def stiffness(self, weights: np.ndarray) -> np.ndarray:
        """Return the packed Voigt mean of C ε(Y) (overview 6.4)."""
        doubled = self.stiffness_gradient(weights) @ weights.astype(np.float32)[..., None]
        return doubled[..., 0].astype(float) / 2

    def stiffness_gradient(self, weights: np.ndarray) -> np.ndarray:
        """Return its derivatives by a, with shape (n, 21, runs)."""
        slopes = self._stiffness.reshape(len(self.fields), -1)
        return (2 * weights.astype(np.float32) @ slopes).reshape(len(weights), -1, len(self.fields))

    def square_residual(self, weights: np.ndarray) -> np.ndarray:
        """Return ‖K Y‖² over the free unknowns of all six load cases."""
        single, (first, second) = weights.astype(np.float32), self._pairs
        products = blas.strmm(1, self._residual_factor, (single[:, first] * single[:, second]).T)
        return np.einsum("pn,pn->n", products, products).astype(float)

    def square_residual_gradient(self, weights: np.ndarray, ceiling: float) -> np.ndarray:
        """Return nearly its derivatives by a: those of Σ a_j² aᵀ B_j a, at a tenth of the cost.

        That leaves out the products of two pairs of runs that share none, which nearly cancel.
        Beyond ``ceiling`` the sum counts by its logarithm, since a pull along a quartic could
        outgrow the kernels' tails.
        """
        single, count = weights.astype(np.float32), len(self.fields)
        products = (single @ self._shared.reshape(-1, count).T).reshape(-1, count, count)
        halves = single * (products @ single[..., None])[..., 0]
        slopes = 2 * (halves + (single[:, None] ** 2 @ products)[:, 0])
        return slopes / np.maximum(np.vecdot(halves, single) / ceiling, 1)[:, None]

    def square_load(self, weights: np.ndarray) -> np.ndarray:
        """Return the same for the affine displacements alone: the load on the fluctuations."""
        return ((weights @ self._load_gram) * weights).sum(axis=1)

    def is_positive(self, weights: np.ndarray) -> np.ndarray:
        """Return whether each field is positive definite at every quadrature point."""
        return positive_combinations(self.fields, weights)

    def assign(self, weights: np.ndarray) -> None:
        """Give the specimen one learned field."""
        self.specimen.body.stiffness.values.ravel()[:] = weights.astype(np.float32) @ self.fields

    def solve(self, weights: np.ndarray) -> np.ndarray:
        """Return the packed Voigt apparent stiffness of each field, from a fresh solve."""
        results = []
        for each in weights:
            self.assign(each)
            results.append(kelvin.pack(to_voigt(self.specimen.solve().stiffness)))
        return np.array(results)

    def _reduce_equations(self, fluctuations: np.ndarray, free: np.ndarray) -> None:
        """``fluctuations`` has a row for each free unknown, and six columns for each run."""
        count, specimen = len(self.fields), self.specimen
        affine = specimen.affine_displacements().reshape(6, -1).T
        self._pairs = np.triu_indices(count, 1)
        places = np.zeros((count, count), dtype=int)
        places[self._pairs] = places[self._pairs[::-1]] = np.arange(len(self._pairs[0]))
        # K_j Y_k + K_k Y_j. A run's own residual K_j Y_j is zero.
        residuals = np.zeros((len(self._pairs[0]), len(fluctuations), 6), np.float32)
        loads, stiffness = np.empty((count, len(fluctuations), 6)), np.empty((count, count, 6, 6))
        with Progress(count, unit="runs reduced") as progress:
            for j in range(count):
                self.specimen.body.stiffness.values.ravel()[:] = self.fields[j]
                matrix = specimen.body.stiffness_matrix()
                forces = matrix @ affine
                loads[j] = forces[free]
                work = (loads[j].T.astype(np.float32) @ fluctuations).reshape(6, count, 6)
                stiffness[j] = (affine.T @ forces + work.transpose(1, 0, 2)) / specimen.volume
                products = matrix.tocsr()[free][:, free].astype(np.float32) @ fluctuations
                for k in np.delete(np.arange(count), j):
                    residuals[places[j, k]] += products[:, 6 * k : 6 * k + 6] + loads[j]
                progress.advance()
        packed = kelvin.pack(to_voigt(stiffness + stiffness.mT) / 2)
        #: With shape (runs, 21, runs), and symmetric in the runs.
        self._stiffness = np.ascontiguousarray((packed + packed.swapaxes(0, 1)).mT / 2, np.float32)
        self._load_gram = loads.reshape(count, -1) @ loads.reshape(count, -1).T
        flat = residuals.reshape(len(residuals), -1)
        gram = (flat @ flat.T).astype(float)
        factor = np.linalg.cholesky(gram + 1e-5 * np.diag(np.diag(gram)), upper=True)
        self._residual_factor = np.asfortranarray(factor, np.float32)
        # B_j[k, m] is the product of the pairs (j, k) and (j, m). Two of them hold each square.
        others = 1 - np.eye(count)
        shares = others[:, :, None] * others[:, None] * (1 + others) / 2
        self._shared = (shares * gram[places[:, :, None], places[:, None]]).astype(np.float32)
