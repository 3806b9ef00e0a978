"""The partition of H into independent groups of components, by mutual information (7.2.4).

At a level i_ref, two components are linked if their mutual information is above it, and the groups
are the connected sets. The paper takes the level of the highest τ, from a range that the user sets.
But τ is high wherever H is far from Gaussian, even if the groups depend on each other. So here
tests of independence take the place of that range.
"""

import dataclasses

import numpy as np
import pandas as pd
from scipy import linalg, sparse, stats

from plomfx.learning.partition import (
    FALSE_JOIN_RATE,
    MAX_COLUMNS,
    connected_sets,
    dependent_pairs,
    independent_columns,
)
from plomfx.learning.published.entropies import Entropies
from plomfx.learning.reduction import Reduction, with_fixed_signs

#: The most rows × components of a search, whose time grows as the square of that.
MAX_VALUES = 500_000
#: Groups of Gaussian components reach about this τ by chance.
_CHANCE_RATE = 0.1
_SHUFFLES, _ROUND_OFF = 16, 1e-5


class PartitionSearch:
    """The groups and τ at every level, for an η_d with shape (N, ν)."""

    def __init__(self, scores: np.ndarray, rng: np.random.Generator) -> None:
        if scores.size > MAX_VALUES:
            raise ValueError(
                f"a partition is searched up to {MAX_VALUES:,} rows × components, not "
                f"{scores.size:,}; give the groups, set components, or raise pca_tolerance"
            )
        self.scores, self.rng = scores, rng
        self.real, self.gaussian = Entropies(scores), Entropies(rng.standard_normal(scores.shape))
        information = self.real.pair_information().clip(np.finfo(float).tiny)
        # The groups change only at the links of the spanning tree with the most information.
        tree = sparse.csgraph.minimum_spanning_tree(sparse.csr_array(-np.triu(information, 1)))
        self.levels = np.unique(np.append(0, -tree.data))
        self.partitions = [connected_sets(information > level) for level in self.levels]

    def rate(self, groups: list[np.ndarray]) -> float:
        """Return τ = 1 − i(Y¹, ..., Yᵖ) / i(G¹, ..., Gᵖ), which is 0 for a single group."""
        reference = self.gaussian.information(groups)
        return 1 - self.real.information(groups) / reference if reference > 0 else 0.0

    def curve(self) -> pd.DataFrame:
        rows = [(self.rate(each), [x.tolist() for x in each]) for each in self.partitions]
        return pd.DataFrame(rows, pd.Index(self.levels, name="i_ref"), ["tau", "groups"])

    def groups(self, by_columns: list[np.ndarray]) -> list[np.ndarray]:
        """Return the groups of the highest level that parts no dependent pair.

        If those are dependent as wholes, take the highest τ below that level, or else one group.
        Several groups ``by_columns`` are known to be independent, and give way only to better ones.
        """
        if len(self.scores) < least_rows(self.scores.shape[1]):
            return self.partitions[0]
        pairs = dependent_pairs(self.scores)
        *coarser, finest = (x for x in self.partitions if _keeps_together(x, pairs))
        is_better = len(by_columns) == 1 or (
            len(finest) > len(by_columns)
            and self.rate(finest) > self.rate(by_columns) + _CHANCE_RATE
        )
        if is_better and self._holds(finest):
            return finest
        if len(by_columns) > 1:
            return by_columns
        optimal = max(coarser, key=self.rate, default=by_columns)
        return optimal if self.rate(optimal) > _CHANCE_RATE and self._holds(optimal) else by_columns

    def _holds(self, groups: list[np.ndarray]) -> bool:
        return (
            len(groups) == 1
            or chance_if_independent(self.scores, groups, self.rng) > FALSE_JOIN_RATE
        )


def least_rows(dimension: int) -> int:
    """Return the number of rows below which the tests miss even plain dependence."""
    return max(60, 2 * dimension)


def chance_if_independent(
    scores: np.ndarray, groups: list[np.ndarray], rng: np.random.Generator
) -> float:
    """Return the p-value of η_d against its likes with each group's rows shuffled on their own.

    The entropy shows rows that lie near a manifold, and the spread of ‖η‖ a factor that is common
    to the groups. No pair of components need show either.
    """

    def figures(values: np.ndarray) -> tuple[float, float]:
        # This takes out the correlations that a shuffle brings, since η_d has none.
        values = linalg.polar(values)[0]
        return Entropies(values).entropy(leave_out=True), np.linalg.norm(values, axis=1).std()

    shuffles = ([rng.permutation(scores[:, x]) for x in groups] for _ in range(_SHUFFLES))
    shuffled = np.array([figures(np.hstack(each)) for each in shuffles])
    spread = shuffled.std(axis=0, ddof=1) * np.sqrt(1 + 1 / _SHUFFLES) + _ROUND_OFF
    excess = abs(figures(scores) - shuffled.mean(axis=0)) / spread
    return float(2 * len(excess) * stats.t.sf(excess.max(), _SHUFFLES - 1))


def separate_axes(
    reduction: Reduction, scaling: str, rng: np.random.Generator
) -> tuple[Reduction, list[np.ndarray]]:
    """Turn H so that each independent set of columns has principal axes of its own.

    Where eigenvalues are close, sampling noise decides the axes, and these mix such sets. Any
    rotation of H is as normalized as H. Also return the sets' components, as one group if the sets
    turn out to be dependent as wholes.
    """
    data, dimension = reduction.data, reduction.scores.shape[1]
    sets = independent_columns(data) if data.shape[1] <= MAX_COLUMNS else []
    if len(sets) < 2:
        return reduction, [np.arange(dimension)]
    loadings = reduction.loadings()
    if scaling != "none":
        loadings /= np.maximum(np.ptp(data, axis=0), np.finfo(float).tiny)
    if scaling == "std":
        loadings /= np.maximum(np.linalg.norm(loadings, axis=0), np.finfo(float).tiny)
    axes, sizes, _ = zip(*(linalg.svd(loadings[:, x], False) for x in sets), strict=True)
    largest = np.argsort(-np.concatenate(sizes), kind="stable")[:dimension]
    owners = np.repeat(np.arange(len(sets)), [len(each) for each in sizes])[largest]
    own = reduction.scores @ np.hstack(axes)[:, largest]
    groups = connected_sets(owners[:, None] == owners)
    if chance_if_independent(own, groups, rng) <= FALSE_JOIN_RATE:
        groups = [np.arange(dimension)]
    # The sets' own components are correlated by chance. These are the nearest that are not.
    scores = with_fixed_signs(linalg.polar(own)[0]) * np.sqrt(len(data) - 1)
    return dataclasses.replace(reduction, scores=scores), groups


def _keeps_together(groups: list[np.ndarray], pairs: np.ndarray) -> bool:
    return sum(pairs[np.ix_(group, group)].sum() for group in groups) == pairs.sum()
