"""Point masses: a factor's levels, and values such as a loss of exactly 0."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from plomfx.columns import Groups, resolution
from plomfx.surrogates.tables.chance import Chance, outdoes
from plomfx.surrogates.tables.features import Features
from plomfx.surrogates.tables.held_out import index_of
from plomfx.surrogates.tables.neighbours import Blending, Neighbours
from plomfx.surrogates.tables.rows import TableRows
from plomfx.surrogates.tables.surface import Surface

#: A point mass has this share of the rows, and this many times as many as the values around it.
_LEAST_SHARE, _PROMINENCE, _AROUND = 0.03, 4, 5
#: This many of the most common classes get a surface for their probability.
_MOST_SURFACES = 6


def find_atoms(values: np.ndarray, has_levels: bool) -> np.ndarray:
    """Return the values that recur more often than rounding explains.

    Those of a column with few levels all do, unless they fill the steps of its last digit.
    """
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) == 1 or set(distinct) == {0, 1}:
        return distinct
    has_levels &= 3 * len(distinct) <= len(values)
    if has_levels and (
        len(distinct) == 2 or len(distinct) * resolution(distinct) < np.ptp(distinct) / 2
    ):
        return distinct
    atoms = []
    for k in np.flatnonzero(counts >= max(3, _LEAST_SHARE * len(values))).tolist():
        around = np.concatenate([counts[max(0, k - _AROUND) : k], counts[k + 1 : k + 1 + _AROUND]])
        if counts[k] >= (3 if distinct[k] == 0 else _PROMINENCE) * around.max():
            atoms.append(distinct[k])
    return np.array(atoms)


@dataclass(frozen=True)
class Repeats:
    """The value of each design whose repeats gave just that, as a deterministic output's do."""

    designs: Groups
    #: For each design, or NaN; and a last NaN for all others.
    values: np.ndarray
    #: The chance that one more repeat agrees.
    share: float

    @classmethod
    def find(cls, rows: TableRows, output: np.ndarray) -> "Repeats | None":
        designs = Groups.by(rows.inputs, np.arange(rows.inputs.shape[1]))
        ends = pd.Series(output).groupby(designs.numbers).agg(["min", "max", "size"])
        agree, repeats = ends["min"] == ends["max"], ends["size"] - 1
        share = (repeats[agree].sum() + 0.5) / (repeats.sum() + 1)
        values = np.append(ends["min"].where(agree), np.nan)
        return cls(designs, values, share) if share > 0.9 else None

    def at(self, points: np.ndarray) -> np.ndarray:
        return self.values[self.designs.of(points)]


@dataclass(frozen=True)
class Classes:
    """The probability of each class: a surface of its indicator, blended with its share nearby."""

    features: Features
    surfaces: dict[int, Surface]
    #: What takes the place of a surface's mean, which leaks to where the class never occurs.
    chances: dict[int, Chance]
    #: The classes whose surfaces the kernel takes as features.
    indexed: list[int]
    overall: np.ndarray
    neighbours: Neighbours
    share: float

    @classmethod
    def fit(cls, rows: TableRows, classes: np.ndarray) -> "Classes":
        """``classes`` are each row's, from 0 and with none unused."""
        overall, features = (
            np.bincount(classes) / len(classes),
            Features.fit(rows.inputs, rows.factors),
        )
        common = np.argsort(-overall, kind="stable")[: min(len(overall) - 1, _MOST_SURFACES)]
        surfaces = {int(k): Surface.fit(rows, (classes == k).astype(float)) for k in common}
        means = {k: each.held_out(rows.found is None)[0] for k, each in surfaces.items()}
        chances = {k: x for k, each in surfaces.items() if (x := Chance.find(each))}
        means |= {k: each.held_out for k, each in chances.items()}
        found = {k: index_of(each, whole_groups=False) for k, each in surfaces.items()}
        indices = {k: index for k, index in found.items() if index is not None}
        neighbours = Neighbours.of(
            np.column_stack([rows.encoded(features), *indices.values()]),
            classes,
            np.where(rows.has_gaps, 0.3, 1),
            rows.held_together(whole_groups=False),
        )
        judges = neighbours.judges
        prior = _probabilities(means, overall, len(rows))[judges]
        blending = Blending(prior, np.eye(len(overall))[classes[judges]], np.ones(1), False)
        neighbours = neighbours.tuned(blending.best_losses)
        nearby = neighbours.held_out()
        losses = blending.best_losses(nearby), blending.losses(nearby, 0)
        # These count each row's miss twice, once for each of two classes.
        is_better = neighbours.clearly_lower(*losses) and (
            not chances or outdoes(*np.divide(losses, 2))
        )
        return cls(
            features,
            surfaces,
            chances,
            list(indices),
            overall,
            neighbours,
            is_better * blending.best_share(nearby),
        )

    def at(self, points: np.ndarray, may_vanish: bool) -> tuple[np.ndarray, np.ndarray]:
        """Return the (points, classes) probabilities, and the independent rows behind them.

        A sample rules no class out. But a point mass ``may_vanish`` as its chance does, since the
        least doubt about a far one would swamp the moments of the other values.
        """
        forecasts = {k: each.forecast(points) for k, each in self.surfaces.items()}
        means = {k: mean for k, (mean, _) in forecasts.items()}
        chances = {k: each.at(points) for k, each in self.chances.items()}
        own = means | {k: chance for k, (chance, _) in chances.items()}
        prior = _probabilities(own, self.overall, len(points))
        nearby = self.neighbours.near(self._features(points, means))
        shares = self.share * nearby.reach[:, None]
        probabilities = prior + shares * (nearby.shares - prior)
        groups = self.neighbours.groups
        count = len(np.unique(groups))
        rows = nearby.rows * count / len(groups) / np.maximum(shares[:, 0], 1e-6) ** 2
        for k, (_, error) in forecasts.items():
            variance = self.overall[k] * (1 - self.overall[k])
            rows = np.minimum(
                rows, chances[k][1] if k in chances else variance / (error**2 + 1e-300)
            )
        if may_vanish and len(chances) == len(self.overall) - 1:
            return probabilities, np.maximum(rows, 1)
        rows, doubt = np.minimum(rows, count), 0.5 / count
        return (1 - doubt) * probabilities + doubt * self.overall, np.maximum(rows, 1)

    def row_weights(self, points: np.ndarray) -> np.ndarray:
        means = {k: each.mean(points) for k, each in self.surfaces.items()}
        return self.neighbours.row_weights(self._features(points, means))

    def _features(self, points: np.ndarray, means: dict[int, np.ndarray]) -> np.ndarray:
        indices = [self.surfaces[k].units(means[k]) for k in self.indexed]
        return np.column_stack([self.features(points), *indices])


def _probabilities(means: dict[int, np.ndarray], overall: np.ndarray, count: int) -> np.ndarray:
    """Classes without a surface share what the others leave."""
    result, others = np.zeros((count, len(overall))), overall.copy()
    for k, mean in means.items():
        result[:, k], others[k] = mean.clip(0, 1), 0
    result += (1 - result.sum(axis=1, keepdims=True)).clip(0) * others / others.sum()
    return result / result.sum(axis=1, keepdims=True)
