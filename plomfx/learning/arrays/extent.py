"""Curves that start or end at different places, as at fracture. Such a place is an outcome."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from plomfx.columns import MOST_COMPONENTS, trend_of

_CORRECTIONS = 3


@dataclass(frozen=True, eq=False)
class Extent:
    """Each curve is learned with its own end stretched to the furthest, and likewise its start.

    The entries that all runs reach stay in their places. A *span* is a curve's first and last
    entry, and all arrays of curves have the shape (runs, entries, ...).
    """

    #: The abscissa, if it only rises or only falls, or else the entries' positions.
    places: np.ndarray
    #: The entries of the earliest and the latest start, and of the earliest and the latest end.
    knots: tuple[int, ...]

    @classmethod
    def find(cls, values: np.ndarray, abscissa: np.ndarray | None) -> "Extent | None":
        """What curves lack at one side is mere gaps, if many have gaps about as long inside."""
        count, is_known = values.shape[1], _is_known(values)
        if is_known.all() or not is_known.any() or (abscissa is None and not _is_ordered(values)):
            return None
        is_known = is_known[is_known.any(axis=1)]
        inner = np.quantile([np.diff(np.flatnonzero(x)).max(initial=1) - 1 for x in is_known], 0.9)
        knots: list[int] = []
        for side, own in enumerate(_spans(is_known).T):
            least, most = int(own.min()), int(own.max())
            knots += [least, most] if most - least > 2 * inner else [(least, most)[side]] * 2
        if knots[0] == knots[1] and knots[2] == knots[3]:
            return None
        if abscissa is None or abs(np.sign(np.diff(abscissa)).sum()) != count - 1:
            abscissa = np.arange(count, dtype=float)
        return cls(abscissa, tuple(knots))

    @property
    def sides(self) -> list[int]:
        """0 if the start varies, and 1 if the end does."""
        return [side for side in (0, 1) if self.knots[2 * side] < self.knots[2 * side + 1]]

    @cached_property
    def is_common(self) -> np.ndarray:
        """Whether each entry stays in its place."""
        entries = np.arange(len(self.places))
        return (entries >= self.knots[1]) & (entries <= self.knots[2])

    def bounds_of(self, values: np.ndarray) -> np.ndarray:
        """Return the (runs, sides) places of some curves' ends, or NaN for an empty curve."""
        is_known = _is_known(values)
        bounds = self.places[_spans(is_known)[:, self.sides]]
        return np.where(is_known.any(axis=1)[:, None], bounds, np.nan)

    def spans(self, bounds: np.ndarray) -> np.ndarray:
        """Return the (runs, 2) spans nearest to such places. NaN stands for the furthest."""
        outer = self.knots[0], self.knots[3]
        spans = np.tile(np.array(outer, float), (len(bounds), 1))
        spans[:, self.sides] = np.rint(self._entries(self._sign * bounds))
        spans = np.where(np.isnan(spans), outer, spans).clip(*outer).astype(int)
        return np.maximum.accumulate(spans, axis=1)

    def covers(self, spans: np.ndarray) -> np.ndarray:
        entries = np.arange(len(self.places))
        return (entries >= spans[:, :1]) & (entries <= spans[:, 1:])

    def stretched(self, values: np.ndarray, spans: np.ndarray) -> np.ndarray:
        """What interpolating there and back would lose, as of noise or a sharp peak, is added."""
        values = np.where(np.isfinite(values), values, np.nan)
        result = first = self._moved(values, spans, back=False)
        for _ in range(_CORRECTIONS):
            lost = np.nan_to_num(values - self.restored(result, spans))
            result = result + self._moved(lost, spans, back=False)
        ends = (f.reduce(values, axis=1, keepdims=True) for f in (np.fmin, np.fmax))
        # A curve that always rises must go on doing so.
        return first if trend_of(np.moveaxis(values, 1, -1)) else result.clip(*ends)

    def restored(self, stretched: np.ndarray, spans: np.ndarray) -> np.ndarray:
        """Return the curves in their own places, with NaN beyond their ends."""
        values = self._moved(stretched, spans, back=True)
        values[~self.covers(spans)] = np.nan
        return values

    def sources(self, span: np.ndarray, back: bool = False) -> np.ndarray:
        """Return where each stretched entry lies among a curve's own, or ``back`` the reverse."""
        x, (lowest, start, end, highest) = self._sign * self.places, self.knots
        whole, own = [lowest, highest], list(span)
        if start <= end:
            whole, own = list(self.knots), [min(span[0], start), start, end, max(span[1], end)]
        entries = self._entries(np.interp(x, *(x[[own, whole] if back else [whole, own]])))
        return np.where(self.is_common, np.arange(len(x)), entries.round(9))

    def _moved(self, values: np.ndarray, spans: np.ndarray, back: bool) -> np.ndarray:
        result = np.empty(values.shape)
        distinct, which = np.unique(spans, axis=0, return_inverse=True)
        for k, span in enumerate(distinct):
            sources, own = self.sources(span, back), values[which == k]
            below, above = (own[:, f(sources).astype(int)] for f in (np.floor, np.ceil))
            shares = (sources % 1).reshape(-1, *[1] * (values.ndim - 2))
            between, nearest = (
                below + shares * (above - below),
                np.where(shares < 0.5, below, above),
            )
            # A single reading among gaps is kept.
            result[which == k] = np.where(np.isnan(between), nearest, between)
        result[:, : self.knots[0]] = result[:, self.knots[3] + 1 :] = np.nan
        return result

    def _entries(self, rising: np.ndarray) -> np.ndarray:
        return np.interp(rising, self._sign * self.places, np.arange(len(self.places)))

    @property
    def _sign(self) -> float:
        return np.sign(self.places[-1] - self.places[0])


def _is_known(values: np.ndarray) -> np.ndarray:
    return np.isfinite(values).reshape(*values.shape[:2], -1).any(axis=2)


def _is_ordered(values: np.ndarray) -> bool:
    """Tell whether neighbours along the first axis are more alike than entries at random."""
    if (count := values.shape[1]) <= MOST_COMPONENTS:
        return False
    values = np.where(np.isfinite(values), values, np.nan)
    near, far = (values[:, k:] - values[:, :-k] for k in (1, min(count // 2, 7)))
    is_known = np.isfinite(far + near[:, : far.shape[1]])
    return bool(
        np.abs(near[:, : far.shape[1]][is_known]).sum() <= 0.8 * np.abs(far[is_known]).sum()
    )


def _spans(is_known: np.ndarray) -> np.ndarray:
    last = is_known.shape[1] - 1 - is_known[:, ::-1].argmax(axis=1)
    return np.column_stack([is_known.argmax(axis=1), last])
