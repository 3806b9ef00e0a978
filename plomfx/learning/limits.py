"""How far each cell of a real row may move."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from plomfx.columns import SPARE_ROWS, Pairing, typed_step
from plomfx.learning.dataset import Dataset
from plomfx.learning.encoding import Encoding
from plomfx.learning.reduction import Reduction
from plomfx.learning.supports import Supports, atoms, crowded_ends
from plomfx.surrogates import evenly_spaced

#: A tenth of the rows form a cluster if they span less than this many standard deviations.
_TIGHT = 0.05
#: A row is hemmed in if a bound stops it within this share of the way to another row.
_LEAST_ROOM = 0.02


@dataclass(frozen=True)
class Limits:
    """What limits the moves. Each array has an entry for each column."""

    #: Bounds on the coordinates: the supports, and the ends that the rows crowd up to.
    low: np.ndarray
    high: np.ndarray
    #: The spacing of whole numbers, and 0 for other columns.
    step: np.ndarray
    #: The last digit of a column that was typed to a few, and 0 for other columns.
    digit: np.ndarray
    #: Whether each cell of each real row is handed on as it is: a level, an atom or a pairing.
    pinned: np.ndarray
    #: The columns whose moves are shortened as a whole, which keeps their linear relations.
    together: np.ndarray
    #: The columns that are rounded with care for relations and copies.
    scalar: np.ndarray

    @classmethod
    def plain(cls, real: np.ndarray, supports: Supports, reduction: Reduction) -> "Limits":
        """The limits for simulator runs, where a crowded end is a bound."""
        low = np.maximum(supports.low, supports.crowded_low)
        high = np.minimum(supports.high, supports.crowded_high)
        pinned = real == supports.atom
        pinned |= supports.levels
        none = np.zeros(len(low), bool)
        together = none | reduction.has_linear_relations
        return cls(low, high, supports.step, np.zeros(len(low)), pinned, together, none)

    @classmethod
    def find(
        cls,
        real: np.ndarray,
        supports: Supports,
        reduction: Reduction,
        is_free: np.ndarray,
        encoding: Encoding,
        dataset: Dataset,
        columns: np.ndarray,
    ) -> "Limits":
        """The limits for some columns of a table. The data decide for those that are free."""
        logged, scalar = encoding.logged, np.isin(columns, dataset.scalars)
        in_curve = ~np.isin(columns, dataset.outside_arrays)
        pairings = (each for each in dataset.relations if isinstance(each, Pairing))
        paired = np.isin(columns, dataset.locate([x for each in pairings for x in each.columns]))
        # A column that is declared to be real leaves its pairing.
        paired &= is_free | (supports.step > 0) | np.isfinite(supports.low)
        low, high, digit = supports.low.copy(), supports.high.copy(), np.zeros(len(columns))
        pinned = real == np.where(in_curve, supports.atom, np.nan)
        for bound in (low, high):
            pinned |= real == bound
            with np.errstate(divide="ignore"):
                bound[logged] = np.log(bound[logged])
        pinned |= supports.levels | paired
        own = np.flatnonzero(~in_curve & is_free)
        pinned[:, own] |= (is_atom := atoms(real[:, own]))
        least, most = crowded_ends(np.sort(reduction.data[:, own], axis=0), 1)
        # Rows pile up at an end of their range only where something stops them, as at a run-out.
        for end, extreme in ((least, np.argmin), (most, np.argmax)):
            rows = extreme(real[:, own], axis=0)
            is_cap = is_atom[rows, np.arange(len(own))]
            end[is_cap] = reduction.data[rows, own][is_cap]
        low[own], high[own] = np.maximum(low[own], least), np.minimum(high[own], most)
        # Among about as many columns as rows no sum can be found, and rounding would break it.
        for k in own[(supports.step[own] == 0) & (len(own) + SPARE_ROWS < len(real))]:
            digit[k] = typed_step(dataset.values[:, columns[k]], 1 if logged[k] else 0.9)
        # Fewer components than the rows could have show relations among the points of curves.
        rank = np.count_nonzero(reduction.variance_shares > 1e-13)
        is_related = in_curve.any() and rank < min(len(real) - 1, reduction.varying_columns)
        together = in_curve & is_related
        # Entry by entry, a curve would get kinks.
        for field in (each for each in dataset.arrays if is_related and not each.is_curve):
            own = np.flatnonzero(np.isin(columns, field.positions))
            if len(own) and not scalar[own].any():
                together[own] = not _is_hemmed_in(real, own, low[own], high[own])
        return cls(low, high, supports.step, digit, pinned, together, scalar)


def _is_hemmed_in(real: np.ndarray, columns: np.ndarray, low: np.ndarray, high: np.ndarray) -> bool:
    """Tell whether moves that are shortened as a whole would leave copies of the real rows.

    That is so where each row has some entry next to a bound, as the size of a stress has at its
    neutral axis. Entries with one total still need to move together.
    """
    totals, sizes, shares = [], [], []
    for i in evenly_spaced(len(real), 50):
        own, other = real[i, columns], real[i - 1, columns]
        room, steps = np.minimum(own - low, high - own), np.abs(own - other)
        is_hemmed = (steps > room) & (room > 0)
        shares.append(np.min(room[is_hemmed] / steps[is_hemmed], initial=1))
        totals.append(own.sum())
        sizes.append(np.abs(own).sum())
    return bool(np.ptp(totals) > 1e-6 * max(sizes) and np.median(shares) < _LEAST_ROOM)


def cluster_widths(values: np.ndarray) -> np.ndarray:
    """Return the width of the tight cluster in which each cell lies in its column, or infinity.

    The readings at a set point form one, and a kernel that suits the whole row would smear it.
    """
    rows, count = len(values), max(4, len(values) // 10)
    order = np.argsort(values, axis=0)
    ordered = np.take_along_axis(values / np.abs(values).max(axis=0, initial=1e-300), order, 0)
    spans = np.full(values.shape, np.inf)
    spans[: rows - count + 1] = ordered[count - 1 :] - ordered[: rows - count + 1]
    # A cell takes the narrowest run of neighbours that has it.
    spans = ndimage.minimum_filter1d(spans, count, 0, mode="nearest", origin=(count - 1) // 2)
    spans[(spans == 0) | (spans > _TIGHT * ordered.std(axis=0))] = np.inf
    widths = np.empty(values.shape)
    np.put_along_axis(widths, order, spans * np.abs(values).max(axis=0, initial=1e-300), 0)
    return widths
