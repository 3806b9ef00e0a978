"""Curves or fields of which there are two kinds, such as a strut that buckles left or right."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from plomfx.learning.curves.law import ArrayRoles, CurveLaw
from plomfx.learning.curves.trend import Trend, principal_scores
from plomfx.surrogates import Classes, Mixture, Scatter, Standardizer, TableRows, evenly_spaced

_LEAST_ROWS, _COMPONENTS, _COLUMNS = 10, 3, 2000
#: Branches lie this many of their own deviations apart, in at least this share of the entries.
_LEAST_GAP, _LEAST_SHARE = 2.5, 0.2
#: Chance decides, not the inputs, if a trend puts this share of held-out rows in the wrong branch.
_LEAST_MISSED = 0.03


def find_branches(rows: TableRows, values: np.ndarray, roles: ArrayRoles) -> np.ndarray | None:
    """Return each row's branch, 0 or 1, if the rows fall apart in a way that chance decides."""
    if len(rows) < 2 * _LEAST_ROWS:
        return None
    some = values[:, evenly_spaced(values.shape[1], _COLUMNS)]
    for scores in principal_scores(Standardizer.fit(some)(some))[0].T[:_COMPONENTS]:
        ordered = np.sort(scores)[_LEAST_ROWS - 1 : len(scores) - _LEAST_ROWS + 1]
        branches = (scores > ordered[np.diff(ordered).argmax()]).astype(int)
        if not branches.any():
            continue
        first, second = some[branches == 0], some[branches == 1]
        gaps = np.maximum(first.min(0) - second.max(0), second.min(0) - first.max(0))
        spreads = np.sqrt((first.var(axis=0) + second.var(axis=0)) / 2)
        if np.mean(gaps > _LEAST_GAP * spreads) >= _LEAST_SHARE:
            features = rows.encoded(roles.features(rows))
            clearest = (gaps / (spreads + 1e-6 * np.abs(gaps) + 1e-300)).argmax()
            entry = some[:, [clearest]]
            trend = Trend.fit(rows, features, entry, np.ones(1), "auto", is_curve=False)
            misses = trend.held_out(rows).means - entry
            is_chance = np.mean(np.abs(misses) > gaps[clearest] / 2) > _LEAST_MISSED
            if is_chance and min(rows.take(branches == k).group_count for k in (0, 1)) > 1:
                return branches
    return None


@dataclass(frozen=True)
class Branches:
    """A law for each branch, and the chance of each."""

    #: Each row's branch.
    branches: np.ndarray
    classes: Classes
    laws: list[CurveLaw]
    follows_rows, is_learned, shapes = True, False, None

    @classmethod
    def fit(
        cls,
        rows: TableRows,
        values: np.ndarray,
        branches: np.ndarray,
        roles: ArrayRoles,
        method: str,
    ) -> "Branches":
        masks = branches == 0, branches == 1
        laws = [CurveLaw.fit(rows.take(own), values[own], roles, method) for own in masks]
        return cls(branches, Classes.fit(rows, branches), laws)

    def at(self, points: np.ndarray) -> Scatter:
        chances, rows = self.classes.at(points, may_vanish=True)
        first, second = (_without_logarithms(law.at(points)) for law in self.laws)
        width = len(first.rows) // len(points)
        shares = np.repeat(chances[:, 1], width)
        errors = (1 - shares[:, None]) * first.error + shares[:, None] * second.error
        rows = np.minimum(np.repeat(rows, width)[:, None], first.rows + second.rows)
        mixture = first.mixture.blended(second.mixture, shares)
        return replace(first, mixture=mixture, error=errors, rows=rows)

    def row_weights(self, points: np.ndarray) -> np.ndarray:
        chances = self.classes.at(points, may_vanish=True)[0]
        return (chances / np.bincount(self.branches))[:, self.branches]

    def draw(
        self, points: np.ndarray, anchors: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, None]:
        """Each draw is in the branch of its real row."""
        drawn = []
        for k, law in enumerate(self.laws):
            own = np.flatnonzero(self.branches == k)
            drawn.append(law.draw(points, np.searchsorted(own, anchors) % len(own), rng)[0])
        return np.where(self.branches[anchors][..., None] == 0, *drawn), None

    @cached_property
    def furthest(self) -> np.ndarray:
        stretches = np.empty(len(self.branches))
        for k, law in enumerate(self.laws):
            stretches[self.branches == k] = law.furthest
        return stretches

    def band(self, points: np.ndarray, stretch: float) -> np.ndarray:
        """The band spans both branches, unless one has a chance below 1 %."""
        ends = np.array([law.band(points, stretch) for law in self.laws])
        ends[self.classes.at(points, may_vanish=True)[0].T < 0.01] = np.nan
        return np.stack([np.nanmin(ends[..., 0], axis=0), np.nanmax(ends[..., 1], axis=0)], axis=-1)


def _without_logarithms(scatter: Scatter) -> Scatter:
    """Each narrow term of a logarithm becomes the normal law with its slope there."""
    old, is_logged = scatter.mixture, scatter.is_logged
    slopes = np.exp(np.where(is_logged, old.centres, 0).clip(max=200))
    mixture = Mixture.of(old.weights, np.where(is_logged, slopes, old.centres), slopes * old.widths)
    errors = scatter.error * (slopes * old.weights).sum(axis=1, keepdims=True)
    return replace(scatter, mixture=mixture, is_logged=is_logged & False, error=errors)
