"""Choosing a batch of experiments, each by the improvement that it is expected to bring."""

from dataclasses import dataclass

import numpy as np
from scipy import special
from scipy.spatial.distance import cdist

from plomfx.design.experiments.law import Law
from plomfx.design.experiments.region import Region, untried
from plomfx.design.experiments.surfaces import TableSurfaces
from plomfx.design.search.planner import EXPLORE, REFINE
from plomfx.design.space import Features
from plomfx.surrogates import evenly_spaced

#: From a list, a design is sought that beats this share of the measured ones, and not only the
#: best. A list is screened for several good designs, and has no points between its own.
_LISTED_LEVEL = 0.8
#: The designs of a batch lie this share of the bounds' diagonal apart, where there is room.
_SPACING = 0.04
#: An expected improvement below this share of the objective's spread is not worth a whole batch.
_NEGLIGIBLE = 0.01
_POOL = 3000
#: Beyond this many, a design costs so much to judge that a batch is picked among fewer.
_MANY_ROWS = 1000


def next_designs(
    region: Region, candidates: np.ndarray | None, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, list[str]]:
    """Return up to ``count`` designs that have no row, with their stages."""
    rows = region.rows
    if candidates is not None and not len(candidates := untried(candidates, rows.tried)):
        return candidates, []
    if not rows.shows_a_way:
        designs = _filling(region, candidates, count, rng)
        return designs, [EXPLORE] * len(designs)
    surfaces = TableSurfaces.fit(region, is_uneven=not rows.problem.has_only_averages)
    aim = Aim.of(surfaces, 1 if candidates is None else _LISTED_LEVEL)

    def cost(designs: np.ndarray) -> np.ndarray:
        gains = aim.scores(surfaces.parts(designs))[0]
        return np.array([-gains, surfaces.risk.excess(designs).clip(0)])

    spacing, pool = 0.0, candidates
    if pool is None:
        size = len(region.space.free)
        spacing = np.sqrt(12) * min(_SPACING * np.sqrt(size), count ** (-1 / size) / 2)
        pool, costs = region.searched(cost, rng)
        if len(rows.measured) > _MANY_ROWS:
            pool = np.vstack([pool[np.lexsort(costs)[: 300 + 10 * count]], pool[::8]])
        more = region.settable(region.space.spread(4 * count, rng)) if count > 50 else pool[:0]
        pool = untried(np.vstack([pool, more]), rows.tried)
    elif len(pool) > _POOL:
        pool = pool[np.lexsort(cost(pool))[:_POOL]]
    return _batch(aim, pool, min(count, len(pool)), spacing)


@dataclass(frozen=True)
class Aim:
    """The objective that a new design has to beat. Less is better here."""

    surfaces: TableSurfaces
    #: None while no measured design seems feasible.
    level: float | None
    #: The standard deviation of the objective over the measured designs.
    spread: float

    @classmethod
    def of(cls, surfaces: TableSurfaces, share: float) -> "Aim":
        """Go by the surfaces at the measured designs, and not by their lucky results."""
        measured = surfaces.rows.measured
        measured = surfaces.region.space.nearest(measured[evenly_spaced(len(measured), 1000)])
        costs, _, chances = cls(surfaces, None, 0).beliefs(surfaces.parts(measured))
        feasible = costs[chances > np.log(0.5)]
        return cls(
            surfaces, np.quantile(feasible, 1 - share) if len(feasible) else None, costs.std()
        )

    def beliefs(self, parts: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the objective, its error, and the logarithm of the chance to be feasible."""
        problem = self.surfaces.problem
        sides = np.array(problem.worst_sides)[:, None]
        ranges = sides * self.surfaces.ranges(parts, 1)
        # After a logarithm the two sides differ, and a gain lies on the better one.
        values, errors = ranges[0], ranges[0] - ranges.min(axis=0)
        errors[1:] = np.ptp(ranges[:, 1:], axis=0) / 2
        errors = errors + 1e-9 * np.abs(values).mean(axis=1, keepdims=True) + 1e-150
        limits = np.array([each.sign * each.limit for each in problem.constraints])[:, None]
        scores = ((limits - values[1:]) / errors[1:]).clip(-1e6, 1e6)
        return values[0], errors[0], special.log_ndtr(scores).sum(axis=0)

    def scores(self, parts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the logarithms of the expected improvement and of the error, where feasible."""
        costs, errors, chances = self.beliefs(parts)
        if self.level is None:
            return chances, chances + np.log(errors)
        gains = log_improvement((self.level - costs) / errors)
        return chances + np.log(errors) + gains, chances + np.log(errors)


class _Belief:
    """One output at a pool of designs, as it will be once some of them have been measured."""

    def __init__(self, law: Law, inputs: np.ndarray, most: int) -> None:
        self.process, self.inputs = law.process, inputs
        means, self.first, self.loadings = law.process.predict(inputs)
        self.parts, self.variances = law.given(inputs, means, self.first), self.first
        self.updates, self.count = np.empty((most, len(inputs))), 0

    def add(self, index: int) -> None:
        """Suppose that a design gave just what is expected, which leaves the mean as it is.

        Its noise is capped, or a noisy table would get a batch of near repeats.
        """
        updates, variance = self.updates[: self.count], self.variances[index]
        covariances = self.process.covariance(self.inputs[[index]], self.inputs)[0]
        covariances -= self.loadings[:, index] @ self.loadings + updates[:, index] @ updates
        noise = np.clip(self.process.noise_variance, 1e-8, max(variance / 4, 1e-8))
        self.updates[self.count] = update = covariances / np.sqrt(variance + noise)
        self.variances, self.count = (self.variances - update**2).clip(1e-12), self.count + 1

    def now(self) -> np.ndarray:
        left = np.sqrt(self.variances / self.first)
        return self.parts * [np.ones_like(left), left, np.ones_like(left), left]


def _batch(aim: Aim, pool: np.ndarray, count: int, spacing: float) -> tuple[np.ndarray, list[str]]:
    """Pick one design after another, each as if those before it had been measured.

    So are pending designs, and failed ones. Once little is left to gain, every second design goes
    where the objective is least known.
    """
    surfaces, rows = aim.surfaces, aim.surfaces.rows
    open_ = np.unique(rows.designs[rows.is_complete & ~rows.is_measured][-_POOL:], axis=0)
    designs = np.vstack([open_, pool])
    inputs, barred = surfaces.inputs(designs), surfaces.risk.excess(designs).clip(0)
    beliefs = [_Belief(law, inputs, len(open_) + count) for law in surfaces.laws]
    is_taken, is_near = np.zeros((2, len(designs)), bool)
    picks, stages = [], []
    for turn in range(-len(open_), count):
        if (index := len(open_) + turn) >= len(open_):
            gains, errors = aim.scores(np.array([each.now() for each in beliefs]))
            index = np.lexsort([-gains, is_near, barred, is_taken])[0]
            is_idle = aim.level is not None and np.exp(gains[index]) < _NEGLIGIBLE * aim.spread
            if explores := is_idle and turn % 2 == 1:
                index = np.lexsort([-errors, is_near, barred, is_taken])[0]
            picks.append(index)
            stages.append(EXPLORE if explores else REFINE)
        is_taken[index] = True
        is_near |= cdist(inputs[[index]], inputs)[0] < spacing
        for belief in beliefs:
            belief.add(index)
    return designs[picks], stages


def _filling(
    region: Region,
    candidates: np.ndarray | None,
    count: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return designs that each lie furthest from the table's and from those before it.

    They are picked among few, since the furthest of many would all be corners.
    """
    rows = region.rows
    most = 3 * (count + min(len(rows.tried), 50))
    if candidates is None:
        every = region.space.every
        candidates = region.settable(region.space.spread(most, rng))
        if every is not None:
            candidates = np.vstack([candidates, rng.permutation(every)[: most + len(rows.tried)]])
    else:
        candidates = rng.permutation(candidates)
    pool = untried(candidates, rows.tried)[:most]
    unit = Features.of(region.space.variables).unit
    points, picks = unit(pool), []
    distances = cdist(points, unit(rows.tried)).min(axis=1, initial=np.inf)
    for _ in range(min(count, len(pool))):
        picks.append(index := distances.argmax())
        distances = np.minimum(distances, cdist(points[[index]], points)[0])
    return pool[picks]


def log_improvement(z: np.ndarray) -> np.ndarray:
    """Return log E[max(z + N, 0)] = log(φ(z) + z Φ(z)), also far below zero."""
    low, high = z.clip(-1e4, 0), z.clip(0, 1e150)
    mills = np.sqrt(np.pi / 2) * special.erfcx(-low / np.sqrt(2))
    below = np.log1p(low * mills) - low**2 / 2 - np.log(2 * np.pi) / 2
    above = np.log(np.exp(-(high**2) / 2) / np.sqrt(2 * np.pi) + high * special.ndtr(high))
    return np.where(z < 0, below, above)
