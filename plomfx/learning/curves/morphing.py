"""Learned curves whose peaks move, where a blend of real curves would have several or a notch."""

from dataclasses import dataclass, replace

import numpy as np

from plomfx.learning.curves.coordinates import Coordinates, entries_to_model
from plomfx.learning.curves.residuals import Moves
from plomfx.learning.curves.trend import principal_scores
from plomfx.learning.dataset import Dataset
from plomfx.learning.repair import Repair, nearest_rows
from plomfx.learning.supports import Supports
from plomfx.surrogates import Values, evenly_spaced

#: Curves are aligned if that cuts to this share what so many components leave of their variance.
_COMPONENTS, _MOST_LEFT = 3, 0.25


@dataclass(frozen=True)
class Morph:
    """Takes a learned row's step from its real row in aligned coordinates, not entry by entry."""

    #: The curve's positions among the columns of its group, and what its values may be.
    columns: np.ndarray
    values: Values
    coordinates: Coordinates
    parts: list[np.ndarray]

    @classmethod
    def of_curve(cls, columns: np.ndarray, real: np.ndarray, supports: Supports) -> "Morph | None":
        *_, (coordinates, parts) = Coordinates.candidates(real, has_one_unit=True, is_curve=True)
        if not coordinates.alignment:
            return None
        some = evenly_spaced(len(real), 300)
        aligned = [_leading(parts[0][some], _COMPONENTS), *(each[some] for each in parts[1:])]
        plain = _leading(real[some], _COMPONENTS + sum(each.shape[1] for each in parts[1:]))
        left, plain_left = (np.var(x - real[some]) for x in (coordinates.decode(aligned), plain))
        values = Values.of_entries(real, supports.low, supports.high, supports.step > 0)
        morph = cls(columns, values, coordinates, parts)
        return morph if left < _MOST_LEFT * plain_left else None


@dataclass(frozen=True)
class Morphing:
    """The rows of a repair, with new curves wherever alignment describes them better."""

    repair: Repair
    morphs: list[Morph]

    @classmethod
    def of(
        cls, repair: Repair, columns: np.ndarray, dataset: Dataset, supports: Supports
    ) -> "Morphing":
        """``columns`` are the repair's. A curve with a sum or in coarse steps is left alone."""
        morphs = []
        summed = [x for each in dataset.relations if len(each.columns) > 2 for x in each.columns]
        for own in (each.positions for each in dataset.arrays if each.is_curve):
            own = own[entries_to_model(np.nan_to_num(dataset.values[:, own], nan=1), is_curve=True)]
            is_plain = not (
                supports.step[own].max(initial=0) > 1 or dataset.columns[own].isin(summed).any()
            )
            if is_plain and len(own) > 2 and np.isin(own, columns).all():
                places = np.searchsorted(columns, own)
                morphs.append(Morph.of_curve(places, repair.real[:, places], supports.take(own)))
        return cls(repair, [each for each in morphs if each])

    def around(self, columns: np.ndarray) -> tuple[np.ndarray, "Morphing"]:
        """Return the columns that it takes to work out these, and their own morphing."""
        morphs = [each for each in self.morphs if np.isin(each.columns, columns).any()]
        needed = [columns, self.repair.deciding_columns, *(each.columns for each in morphs)]
        kept = np.unique(np.concatenate(needed))
        morphs = [replace(each, columns=np.searchsorted(kept, each.columns)) for each in morphs]
        return kept, Morphing(self.repair.take(kept), morphs)

    def rows(self, scores: np.ndarray, anchors: np.ndarray | None = None) -> np.ndarray:
        """Return the valid rows with these η. ``anchors`` are nearby real rows, if known."""
        if not self.morphs:
            return self.repair.rows(scores, anchors)
        real = self.repair.reduction.scores
        anchors = nearest_rows(scores, real) if anchors is None else anchors
        rows, moves = (
            self.repair.rows(scores, anchors),
            Moves(real, anchors, scores - real[anchors]),
        )
        for morph in self.morphs:
            curves = morph.coordinates.decode([moves.of(each) for each in morph.parts])
            rows[:, morph.columns] = morph.values.valid(curves)
        return rows


def _leading(values: np.ndarray, count: int) -> np.ndarray:
    """Return what the mean and some principal components give of the values."""
    mean = values.mean(axis=0)
    scores = principal_scores(values - mean)[0][:, :count]
    return mean + scores @ (scores.T @ values) / len(values)
