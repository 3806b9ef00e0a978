"""The joint law of many outputs, whose draws are whole curves and fields."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from plomfx.columns import ArrayColumns
from plomfx.learning.curves.array import ArrayLaw
from plomfx.learning.curves.coordinates import entries_to_model
from plomfx.learning.curves.marginals import Marginals, PointwiseMarginals
from plomfx.learning.curves.residuals import Moves, Residuals
from plomfx.learning.curves.scatter import held_together
from plomfx.learning.curves.trend import Forecast, principal_scores
from plomfx.surrogates import Features, Mixture, Scatter, TableRows, evenly_spaced

#: An entry's law is read from this many learned rows; from the fewer if they hold so many values.
_MEMBERS, _FEWER_MEMBERS, _MEMBER_VALUES = 500, 250, 3_000_000
_INPUT_COMPONENTS = 6


@dataclass(frozen=True)
class ArrayRoles:
    """The arrays among the outputs, and a mask on the inputs that are entries of arrays."""

    arrays: list[ArrayColumns]
    is_entry: np.ndarray

    def features(self, rows: TableRows) -> Features:
        """Many entries count as their leading components, or they would drown the other inputs."""
        features = Features.fit(rows.inputs, rows.factors)
        if self.is_entry.sum() <= _INPUT_COMPONENTS:
            return features
        values, scales = features.unprojected(rows.fills[0]), features.standardize.scale
        entries = np.flatnonzero(np.delete(self.is_entry, list(rows.factors)))
        centred = values[:, entries] * scales[entries]
        loadings = centred.T @ principal_scores(centred)[0][:, :_INPUT_COMPONENTS]
        others = np.setdiff1d(np.arange(len(scales)), entries)
        axes = np.zeros((len(scales), len(others) + loadings.shape[1]))
        axes[others, np.arange(len(others))] = 1
        axes[entries, len(others) :] = (
            scales[entries, None] * loadings / (centred @ loadings).std(0)
        )
        return replace(features, axes=axes)


@dataclass(frozen=True)
class CurveLaw:
    """Each array is a function of parts μ(x) + σ(x) ε, and the ε of all are learned together."""

    rows: TableRows
    features: Features
    #: The (rows, outputs) values, and each array's law with the positions of its entries.
    values: np.ndarray
    arrays: list[tuple[np.ndarray, ArrayLaw]]
    follows_rows, is_learned, shapes = False, False, None

    @classmethod
    def fit(cls, rows: TableRows, values: np.ndarray, roles: ArrayRoles, method: str) -> "CurveLaw":
        """The outputs that are in no array are fitted together."""
        features, laws = roles.features(rows), []
        encoded, least, most = rows.encoded(features), values.min(axis=0), values.max(axis=0)
        is_left, has_decades = np.ones(values.shape[1], bool), (least > 0) & (most > 10 * least)
        whole = [each for each in roles.arrays if each.has_one_unit]
        for array in whole:
            is_left[array.positions] = False
        left = [np.flatnonzero(is_left & (has_decades == each)) for each in (False, True)]
        for array in [*whole, *(ArrayColumns(each, False, False) for each in left)]:
            own = array.positions
            if len(own := own[entries_to_model(np.array([least[own], most[own]]), array.is_curve)]):
                entries = values if len(own) == values.shape[1] else values[:, own]
                laws.append((own, ArrayLaw.fit(rows, encoded, entries, array, method)))
        return cls(rows, features, values, laws)

    def at(self, points: np.ndarray) -> Scatter:
        shape, shares = (len(points), self.values.shape[1]), Marginals.shares(self._members)
        centres, widths = np.zeros((2, *shape, len(shares)))
        centres[:], errors = self.values[0, :, None], np.zeros(shape)
        is_logged = np.zeros(shape, bool)
        for (own, law), marginals in zip(self.arrays, self._marginals, strict=True):
            centres[:, own], widths[:, own], errors[:, own] = marginals.at(self._at(law, points))
            is_logged[:, own] = law.coordinates.is_logged
        count = np.full(shape, held_together(self.rows).max() + 1.0)
        return Scatter(
            Mixture.of(shares, centres, widths),
            *(x.reshape(-1, 1) for x in (is_logged, errors, count, np.ones(shape))),
        )

    def draw(
        self, points: np.ndarray, anchors: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, Moves]:
        """Return (points, draws, outputs) values from (points, draws) real rows, and the moves."""
        count, moves = anchors.shape[1], self.residuals.moves(anchors.ravel(), rng)
        values = np.tile(self.values[0], (len(points), count, 1))
        for own, law in self.arrays:
            parts = []
            for forecast, part in zip(self._at(law, points), law.parts, strict=True):
                shapes = moves.of(part.shapes).reshape(len(points), count, -1)
                shapes *= forecast.deviations[:, None]
                shapes += forecast.means[:, None]
                parts.append(shapes.reshape(len(points) * count, -1))
            values[..., own] = law.coordinates.decode(parts).reshape(len(points), count, -1)
        return values, moves

    @cached_property
    def furthest(self) -> np.ndarray:
        """For each row, the least stretch at which the others' ``band`` holds it, or NaN."""
        stretches = [
            marginals.furthest(self.rows, self.values[:, own])
            for (own, _), marginals in zip(self.arrays, self._marginals, strict=True)
        ]
        return np.max([np.zeros(len(self.rows)), *stretches], axis=0)

    def band(self, points: np.ndarray, stretch: float) -> np.ndarray:
        """Return (points, outputs, 2) ends. At a stretch of 1 they are about the deciles."""
        ends = np.tile(self.values[0, :, None], (len(points), 1, 2))
        for (own, law), marginals in zip(self.arrays, self._marginals, strict=True):
            ends[:, own] = law.coordinates.restore(marginals.band(self._at(law, points), stretch))
        return ends

    @cached_property
    def residuals(self) -> Residuals:
        shapes = [part.shapes for _, law in self.arrays for part in law.parts]
        return Residuals.fit(shapes or [np.zeros((len(self.rows), 1))], held_together(self.rows))

    def row_weights(self, points: np.ndarray) -> np.ndarray:
        return np.ones((len(points), len(self.rows))) / len(self.rows)

    def _at(self, law: ArrayLaw, points: np.ndarray) -> list[Forecast]:
        features, groups = self.features(points), self.rows.groups_of(points)
        return [part.at(features, groups) for part in law.parts]

    @cached_property
    def _members(self) -> Moves:
        """A fixed learned set, in which every real row has the same share."""
        is_wide = _MEMBERS * self.values.shape[1] > _MEMBER_VALUES
        count, rows = _FEWER_MEMBERS if is_wide else _MEMBERS, len(self.rows)
        anchors = np.tile(evenly_spaced(rows, 2 * _MEMBERS), -(-count // rows))
        return self.residuals.moves(anchors, np.random.default_rng(0))

    @cached_property
    def _marginals(self) -> list[Marginals]:
        return [
            (PointwiseMarginals if law.coordinates.is_pointwise else Marginals)(law, self._members)
            for _, law in self.arrays
        ]
