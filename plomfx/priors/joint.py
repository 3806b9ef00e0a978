"""Random inputs with any marginals and Pearson's correlations, by Nataf's model.

Each input is X = F⁻¹(Φ(Y)), for standard normal Y with correlations ρ. If a_k and b_k are the
Hermite coefficients of two standardized inputs as functions of their Y, Pearson's correlation of
the two is Σ a_k b_k ρ^k (Mehler's formula), which rises with ρ.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg, optimize, special, stats

from plomfx.priors.marginals import Staircase, at_normals, is_discrete, normal_scores

Correlations = Iterable[tuple[str, str, float]]

#: The Hermite coefficients of a function with steps fall slowly.
_SMOOTH_TERMS, _STEPPED_TERMS = 128, 2048
_LEAST_PROBABILITY = 2.0**-53


class JointDistribution:
    """Named random inputs, as a function of independent uniform or standard normal numbers.

    Those have the shape (..., inputs), in the order of ``names``. An input that no correlation
    names depends on its own number alone.

    Args:
        marginals: A SciPy distribution for each name, continuous or discrete.
        correlations: Two names and Pearson's correlation of those inputs. Other pairs have none.
    """

    def __init__(self, marginals: Mapping[str, Any], correlations: Correlations = ()) -> None:
        self.marginals, self.names = dict(marginals), sorted(marginals)
        #: Each pair once, in the order of ``names``.
        self.correlations = _pairs(correlations, self.names)
        linked = sorted({name for pair in self.correlations for name in pair[:2]})
        series = {name: _hermite_coefficients(marginals[name], name) for name in linked}
        matrix = np.eye(len(linked))
        for one, other, wanted in self.correlations:
            i, j = linked.index(one), linked.index(other)
            matrix[i, j] = matrix[j, i] = _normal_correlation(series, one, other, wanted)
        self._linked = [self.names.index(name) for name in linked]
        self._factor = _factor(matrix, linked)

    def sample(self, count: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
        """Draw ``count`` values of each input."""
        return self.from_uniforms(rng.random((count, len(self.names))))

    def from_uniforms(self, uniforms: ArrayLike) -> dict[str, np.ndarray]:
        """Return the inputs for independent numbers between 0 and 1."""
        levels = np.array(uniforms, dtype=float)
        if self._linked:
            normals = special.ndtri(_inside(levels[..., self._linked]))
            levels[..., self._linked] = _inside(special.ndtr(self._mixed(normals)))
        return {name: self.marginals[name].ppf(levels[..., i]) for i, name in enumerate(self.names)}

    def from_normals(self, normals: ArrayLike) -> dict[str, np.ndarray]:
        """Return the inputs for independent standard normal numbers, however far in a tail."""
        values = np.array(normals, dtype=float)
        values[..., self._linked] = self._mixed(values[..., self._linked])
        return {x: at_normals(self.marginals[x], values[..., i]) for i, x in enumerate(self.names)}

    def to_normals(self, inputs: Mapping[str, ArrayLike]) -> np.ndarray:
        """Invert ``from_normals``. A discrete value is in the middle of its probability."""
        normals = np.stack(
            [normal_scores(self.marginals[x], inputs[x]) for x in self.names], axis=-1
        )
        if self._linked:
            normals[..., self._linked] = normals[..., self._linked] @ linalg.inv(self._factor).T
        return normals

    def to_uniforms(self, inputs: Mapping[str, ArrayLike]) -> np.ndarray:
        """Invert ``from_uniforms``."""
        return special.ndtr(self.to_normals(inputs))

    def _mixed(self, normals: np.ndarray) -> np.ndarray:
        """Unlike a matrix product, this rounds alike for any number of rows and threads."""
        return (normals[..., None, :] * self._factor).sum(axis=-1)


def _pairs(correlations: Correlations, names: list[str]) -> list[tuple[str, str, float]]:
    found: dict[tuple[str, str], float] = {}
    for *given, value in correlations:
        for name in (name for name in given if name not in names):
            raise ValueError(f"there is no random input {name!r}; there are {', '.join(names)}")
        one, other = sorted(given)
        if one == other:
            raise ValueError(f"a correlation needs two inputs, but {one!r} is named twice")
        if (one, other) in found:
            raise ValueError(f"the correlation of {one} and {other} is given twice")
        if not -1 < value < 1:
            raise ValueError(
                f"the correlation of {one} and {other} must lie strictly between -1 and 1: {value}"
                + "; for two that move as one, use a single random input" * (abs(value) == 1)
            )
        found[one, other] = float(value)
    return sorted((*pair, value) for pair, value in found.items() if value)


def _hermite_coefficients(law: Any, name: str) -> np.ndarray:
    """Return a_k = ∫ φ h_{k−1} dX / (σ √k) from k = 1."""
    stairs = Staircase.of(law)
    if stairs is None:
        raise ValueError(
            f"{name} has no finite variance, or tails too heavy, for Pearson's correlation"
        )
    if not stairs.std > 0:
        raise ValueError(f"{name} does not vary, so it has no correlation")
    terms, before = stairs.rises * stats.norm.pdf(stairs.places) / stairs.std, 0.0
    found = np.empty(_STEPPED_TERMS if is_discrete(law) else _SMOOTH_TERMS)
    for k in range(len(found)):
        found[k] = terms.sum() / (k + 1) ** 0.5
        terms, before = (stairs.places * terms - k**0.5 * before) / (k + 1) ** 0.5, terms
    return found


def _normal_correlation(
    series: Mapping[str, np.ndarray], one: str, other: str, wanted: float
) -> float:
    count = min(len(series[one]), len(series[other]))
    products, powers = series[one][:count] * series[other][:count], np.arange(1, count + 1)

    def pearson(rho: float) -> float:
        return (products * rho**powers).sum()

    if not pearson(-1.0) < wanted < pearson(1.0):
        raise ValueError(
            f"with their distributions, {one} and {other} can only have a correlation between "
            f"{pearson(-1.0):.3f} and {pearson(1.0):.3f}: {wanted}"
        )
    return optimize.brentq(lambda rho: pearson(rho) - wanted, -1.0, 1.0)


def _factor(matrix: np.ndarray, names: list[str]) -> np.ndarray:
    """Return Cholesky's factor, or name a set of inputs of which each is part of the conflict."""

    def is_possible(some: list[int]) -> bool:
        return np.linalg.eigvalsh(matrix[np.ix_(some, some)]).min(initial=1) > 1e-12

    if is_possible(conflict := list(range(len(names)))):
        return np.linalg.cholesky(matrix)
    for k in range(len(names)):
        if not is_possible(rest := [i for i in conflict if i != k]):
            conflict = rest
    raise ValueError(
        f"the correlations among {', '.join(names[i] for i in conflict)} cannot all hold at once; "
        "a pair that is not listed has a correlation of 0"
    )


def _inside(probabilities: np.ndarray) -> np.ndarray:
    return probabilities.clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
