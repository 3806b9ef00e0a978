"""Finding the constrained ISDE that meets some targets (overview 7.3.2)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy import linalg

from plomfx.learning.constraints.implicit import KernelMean
from plomfx.learning.published import multipliers
from plomfx.learning.published.chains import Chains
from plomfx.learning.published.targets import Term
from plomfx.priors.multipliers import UnreachableTarget
from plomfx.surrogates import evenly_spaced

#: A chain with a coordinate beyond this has diverged.
_FARTHEST = 1000.0
#: So many fresh rows show what a law is like.
_FRESH_ROWS = 2000
_ROUNDS = 10
#: The least number of chains behind a standard error.
_LEAST_CHAINS = 16
#: This share of its diagonal, added to Γ″, lets targets repeat or nearly imply one another.
_RIDGE = 1e-5
#: cov(h) needs so many rows for each target, and may lower Γ″ to this share.
_ROWS_PER_TARGET, _NARROWEST = 4, 1e-3


@dataclass(frozen=True)
class Law:
    """Some chains, with fresh points of theirs in whole matrices."""

    chains: Chains
    points: np.ndarray

    @classmethod
    def of(cls, chains: Chains, rng: np.random.Generator, rows: int = 0) -> "Law":
        count = max(-(-max(rows, _FRESH_ROWS) // len(chains.scores)), 2)
        return cls(chains, np.vstack(list(sound_matrices(chains, count, rng))))


@dataclass(frozen=True)
class Solution:
    law: Law
    multipliers: np.ndarray
    #: E[h], and its standard error.
    reached: np.ndarray
    errors: np.ndarray
    #: For each iteration, its number of chains and then E[h].
    history: np.ndarray


def sound_matrices(chains: Chains, count: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    for matrix in chains.matrices(count, rng):
        if _has_diverged(matrix):
            raise UnreachableTarget(
                "a chain diverged: these targets need a tail that the kernel density does not "
                "have, or a spread so narrow that step must be smaller"
            )
        yield matrix


@dataclass
class Inverse:
    """The problem, for any values b of the targets."""

    prior: Chains
    terms: Sequence[Term]
    #: In standard deviations of each h.
    tolerance: float
    #: Of the learned set in an iteration.
    most_rows: int
    rng: np.random.Generator
    #: The points at which each costly function has been called, and its values there.
    _known: dict[int, list[tuple[np.ndarray, np.ndarray]]] = field(default_factory=dict)

    @cached_property
    def names(self) -> list[str]:
        return [name for term in self.terms for name in term.names]

    @cached_property
    def places(self) -> list[slice]:
        ends = np.cumsum([0, *(len(term.names) for term in self.terms)])
        return list(map(slice, ends[:-1], ends[1:]))

    def solve(self, wanted: np.ndarray, law: Law, start: np.ndarray) -> Solution:
        """Go on from a law and its λ, in rounds.

        Each takes its units and its surrogates from the last one's points, and is then checked on
        fresh points. Measured rows come first, as near as can be. Then all else is met in full.
        """
        counts = self._each([term.evaluations or 0 for term in self.terms])
        is_firm = self._each([term.uncertainty is None for term in self.terms])
        history: list[np.ndarray] = []
        means, spread = self._look(law.points, wanted)
        for turn in range(_ROUNDS):
            # A kernel mean is flat beyond its points, so it leads only a short way.
            aims = np.where(counts > 0, wanted.clip(means - spread, means + spread), wanted)
            nearest, scale = turn == 0 and not is_firm.all(), spread / 2
            aims[is_firm == nearest] = np.nan
            problem = _Scaled(self._stand_ins(), self.places, aims, scale, self.prior)
            found = self._iterate(problem, start, nearest, history)
            start, reached = found.values / scale, found.means * scale
            excess = np.abs(reached - wanted) / (self.tolerance * spread) * is_firm * (counts == 0)
            if not (nearest or found.converged or (excess <= 1).all()):
                break
            law = Law.of(
                multipliers.tilt(self.prior, problem, found.values), self.rng, counts.max()
            )
            means, spread = self._look(law.points, wanted)
            biases, bias_errors = self._biases(problem.terms)
            reached += biases
            allowed = np.maximum(self.tolerance * spread, 2 * bias_errors)
            # No mean is known more closely than the calls of its function allow.
            allowed[counts > 0] += spread[counts > 0] / np.sqrt(counts[counts > 0])
            excess = np.abs(reached - wanted) / allowed * is_firm
            if (excess <= 1).all():
                errors = np.hypot(found.standard_errors * scale, bias_errors)
                return Solution(law, start, reached, errors, np.array(history))
        reason = "further steps came no nearer"
        if counts[worst := excess.argmax()]:
            reason = "its surrogate stays off; allow more evaluations"
        elif _is_step(np.hstack([term.values(law.points) for term in problem.terms])[:, worst]):
            reason = "a step function has no gradient; smooth it, or use the default method"
        raise UnreachableTarget(
            f"cannot reach the target {wanted[worst]:.6g} for {self.names[worst]}: the nearest was "
            f"{reached[worst]:.6g}, and {reason}"
        )

    def _iterate(
        self, problem: "_Scaled", start: np.ndarray, nearest: bool, history: list[np.ndarray]
    ) -> multipliers.Multipliers:
        """Measured rows and surrogates have errors of their own, which more chains cannot mend."""
        rows = min(self.most_rows, _FRESH_ROWS) if nearest or self._known else self.most_rows
        return multipliers.solve(
            self.prior,
            problem,
            self.rng,
            self.tolerance,
            most_chains=max(rows // (len(self.prior.scores) * self.prior.draws), _LEAST_CHAINS),
            start=start * problem.scale,
            nearest=nearest,
            observe=lambda count, means: history.append(np.append(count, means * problem.scale)),
        )

    def _each(self, values: Sequence) -> np.ndarray:
        """Repeat each term's value for its targets."""
        return np.repeat(values, [len(term.names) for term in self.terms])

    def _look(self, points: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean and the spread of each h. The kernels of measured rows share theirs."""
        means, spread = np.empty((2, len(wanted)))
        for i, (term, place) in enumerate(zip(self.terms, self.places, strict=True)):
            some = points[evenly_spaced(len(points), term.evaluations or len(points))]
            values = term.values(some)
            means[place], spread[place] = values.mean(axis=0), values.std(axis=0)
            if term.uncertainty is not None:
                spread[place] = np.sqrt(np.mean(term.targets**2))
            if term.evaluations:
                self._known.setdefault(i, []).append((some, values))
        return means, np.maximum(spread, 1e-10 * np.abs(wanted) + 1e-50)

    def _stand_ins(self) -> list[Term]:
        terms = list(self.terms)
        for i, known in self._known.items():
            points, values = map(np.vstack, zip(*known, strict=True))
            surrogate = KernelMean(points, values, len(known[-1][0]))
            terms[i] = replace(terms[i], values=surrogate.values, pull=surrogate.pull)
        return terms

    def _biases(self, stand_ins: Sequence[Term]) -> np.ndarray:
        """Return what the surrogates miss the latest values by on average, and its error."""
        result = np.zeros((2, len(self.names)))
        for i, (*_, (points, values)) in self._known.items():
            misses = values - stand_ins[i].values(points)
            result[:, self.places[i]] = misses.mean(axis=0), misses.std(axis=0) / len(points) ** 0.5
        return result


@dataclass(frozen=True)
class _Scaled:
    """The terms as one constraint, with each h in units of its ``scale``."""

    terms: Sequence[Term]
    places: list[slice]
    wanted: np.ndarray
    scale: np.ndarray
    prior: Chains

    @property
    def targets(self) -> np.ndarray:
        return self.wanted / self.scale

    def values(self, points: np.ndarray) -> np.ndarray:
        if _has_diverged(points):
            return np.full((len(points), len(self.scale)), np.nan)
        return np.hstack([term.values(points) for term in self.terms]) / self.scale

    def pull(self, points: np.ndarray, multipliers: np.ndarray) -> np.ndarray:
        if _has_diverged(points):
            return np.full(points.shape, np.nan)
        total, factors = np.zeros(points.shape), multipliers / self.scale
        for term, place in zip(self.terms, self.places, strict=True):
            if factors[place].any():
                total += term.pull(points, factors[place])
        return total

    def hessian(self, points: np.ndarray) -> np.ndarray:
        """Return ŝ² E[∇hᵀ∇h], which is cov(h) within a kernel, from steps in random directions.

        A tilt may narrow the kernels. With no reduction Γ″ is at most cov(h), so that caps it.
        """
        rng, count = np.random.default_rng(0), np.clip(20 * len(self.scale), 1000, 10_000)
        some, is_held = points[rng.integers(len(points), size=count)], ~np.isnan(self.wanted)
        steps = self.prior.width / 4 * rng.standard_normal(some.shape)
        slopes = 2 * (self.values(some + steps) - self.values(some - steps))
        slopes = np.nan_to_num(slopes) * is_held
        hessian = slopes.T @ slopes / len(slopes)
        hessian += _RIDGE * np.diag(np.diag(hessian))
        varies = np.diag(hessian) > 0
        if self.prior.vectors is None and 0 < _ROWS_PER_TARGET * varies.sum() <= len(points):
            values = self.values(points[evenly_spaced(len(points), count)])[:, varies]
            own = hessian[block := np.ix_(varies, varies)]
            shares, axes = linalg.eigh(np.atleast_2d(np.cov(values.T)), own)
            hessian[block] = own @ axes * shares.clip(_NARROWEST, 1) @ axes.T @ own
        return hessian


def _is_step(values: np.ndarray) -> bool:
    return len(np.unique(values)) == 2


def _has_diverged(points: np.ndarray) -> bool:
    return not np.abs(points).max() < _FARTHEST
