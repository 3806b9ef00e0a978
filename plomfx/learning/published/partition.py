"""The partition of H into independent groups of components, by mutual information (7.2.4).

At a level i_ref, two components are linked if their mutual information is above it, and the groups
are the connected sets. The paper takes the level of the highest τ. But τ is high wherever H is far
from Gaussian, even if the groups depend on each other, so by default tests of independence choose.
"""

import dataclasses
from typing import Any

import numpy as np
import pandas as pd
from scipy import linalg, sparse, stats

from plomfx.learning.partition import (
    FALSE_JOIN_RATE,
    LEAST_ROWS,
    MAX_COLUMNS,
    connected_sets,
    dependence_links,
    dependent_pairs,
    independent_columns,
    is_whitened,
    too_few_rows,
)
from plomfx.learning.published.entropies import Entropies
from plomfx.learning.reduction import Reduction, with_fixed_signs

#: The most rows × components of a search, whose time grows as the square of that.
MAX_VALUES = 500_000
#: Groups of Gaussian components reach about this τ by chance.
_CHANCE_RATE = 0.1
#: The p-value below which untested groups are called dependent. The test leans that way a little.
_DEPENDENT = 1e-5
DEPENDENT_GROUPS = " They are dependent, and the learned rows lose that dependence."
_SHUFFLES, _ROUND_OFF = 16, 1e-5


@dataclasses.dataclass(frozen=True)
class Partition:
    """The axes of H, its groups of components, and what the user should know of them."""

    reduction: Reduction
    groups: list[np.ndarray]
    notices: list[str]

    @classmethod
    def of(
        cls, reduction: Reduction, setting: Any, scaling: str, rng: np.random.Generator
    ) -> "Partition":
        """``setting`` is the ``partition`` of :class:`plomfx.PLoM`."""
        scores = reduction.scores
        everything, least = np.arange(scores.shape[1]), max(LEAST_ROWS, 2 * scores.shape[1])
        if isinstance(setting, str):
            return cls.checked(reduction, PartitionSearch(scores, rng).optimal_groups(), rng)
        if not isinstance(setting, bool | np.bool_):
            return cls.checked(reduction, _given_groups(setting, everything), rng)
        if not setting:
            return cls(reduction, [everything], [])
        if len(scores) < least:
            return cls(reduction, [everything], [too_few_rows("components", least)])
        _check_size(scores)
        if _suits_principal_axes(reduction.data):
            return cls.tested(reduction, PartitionSearch(scores, rng).tested_groups())
        return _by_columns(reduction, scaling, rng)

    @classmethod
    def tested(cls, reduction: Reduction, groups: list[np.ndarray]) -> "Partition":
        """Of groups that passed the tests of independence."""
        notice = "The components are learned together, since no independent groups were found."
        if len(groups) > 1:
            notice = f"These independent groups of components are learned apart: {_words(groups)}."
        return cls(reduction, groups, [notice])

    @classmethod
    def checked(
        cls, reduction: Reduction, groups: list[np.ndarray], rng: np.random.Generator
    ) -> "Partition":
        """Of groups that are taken whatever the tests say."""
        scores, notice = reduction.scores, f"The groups of components are {_words(groups)}."
        if len(groups) > 1 and (
            (
                scores.shape[1] <= MAX_COLUMNS
                and not _keeps_together(groups, dependent_pairs(scores))
            )
            or chance_if_independent(scores, groups, rng) < _DEPENDENT
        ):
            notice += DEPENDENT_GROUPS
        return cls(reduction, groups, [notice])


class PartitionSearch:
    """The groups and τ at every level, for an η_d with shape (N, ν)."""

    def __init__(self, scores: np.ndarray, rng: np.random.Generator) -> None:
        _check_size(scores)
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

    def optimal_groups(self) -> list[np.ndarray]:
        """Return the groups of the least level that has the highest τ, as published."""
        return max(self.partitions, key=self.rate)

    def tested_groups(self) -> list[np.ndarray]:
        """Return the groups of the highest level that cuts no dependence.

        If those are dependent as wholes, take the highest τ below that level, or else one group.
        """
        links, whole = dependence_links(self.scores), self.partitions[0]
        *coarser, finest = (x for x in self.partitions if _keeps_together(x, links))
        if self._holds(finest):
            return finest
        optimal = max(coarser, key=self.rate)
        return optimal if self.rate(optimal) > _CHANCE_RATE and self._holds(optimal) else whole

    def _holds(self, groups: list[np.ndarray]) -> bool:
        return (
            len(groups) == 1
            or chance_if_independent(self.scores, groups, self.rng) > FALSE_JOIN_RATE
        )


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


def _by_columns(reduction: Reduction, scaling: str, rng: np.random.Generator) -> Partition:
    """Give each independent set of columns a group, by turning H to each set's own principal axes.

    Where eigenvalues are close, sampling noise decides the axes, and these mix such sets. Any
    rotation of H is as normalized as H.
    """
    data, dimension = reduction.data, reduction.scores.shape[1]
    whole = Partition.tested(reduction, [np.arange(dimension)])
    if len(sets := independent_columns(data)) < 2:
        return whole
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
    if len(groups) < 2 or chance_if_independent(own, groups, rng) <= FALSE_JOIN_RATE:
        return whole
    # The sets' own components are correlated by chance. These are the nearest that are not.
    turned = reduction.turned(with_fixed_signs(linalg.polar(own)[0]))
    notice = (
        "Independent sets of columns make these groups, so H is turned to each set's own principal "
        "axes. The components are not those of a plain fit; partition='tau' keeps those."
    )
    return Partition(turned, groups, [*Partition.tested(turned, groups).notices, notice])


def _suits_principal_axes(data: np.ndarray) -> bool:
    """Return whether the columns are components already, or dependent pairs link them all.

    Otherwise the principal axes would mix independent columns, or hide a weak dependence.
    """
    if data.shape[1] > MAX_COLUMNS or is_whitened(data):
        return True
    return len(connected_sets(dependent_pairs(data[:, np.ptp(data, axis=0) > 0]))) == 1


def _given_groups(setting: Any, everything: np.ndarray) -> list[np.ndarray]:
    groups = [np.array(each) for each in setting]
    are_lists = groups and all(each.ndim == 1 and each.dtype.kind in "iu" for each in groups)
    if not are_lists or not np.array_equal(np.sort(np.concatenate(groups)), everything):
        raise ValueError(
            "the published partition splits principal components, not columns, so it must "
            f"list each of 0 to {everything[-1]} exactly once"
        )
    return groups


def _check_size(scores: np.ndarray) -> None:
    if scores.size > MAX_VALUES:
        raise ValueError(
            f"a partition is searched up to {MAX_VALUES:,} rows × components, not "
            f"{scores.size:,}; give the groups, set components, or raise pca_tolerance"
        )


def _words(groups: list[np.ndarray]) -> str:
    return ", ".join(str(group.tolist()) for group in groups)


def _keeps_together(groups: list[np.ndarray], pairs: np.ndarray) -> bool:
    return sum(pairs[np.ix_(group, group)].sum() for group in groups) == pairs.sum()
