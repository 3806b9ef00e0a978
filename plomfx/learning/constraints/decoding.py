"""Some columns of learned rows, at a cost that does not grow with the width of the table."""

from dataclasses import replace

import numpy as np

from plomfx.learning.curves.morphing import Morphing
from plomfx.learning.fitted import Fitted

#: A group of no more columns than this is decoded whole.
_NARROW = 100


class Decoder:
    """Maps the coordinates η and the anchors of each group to the ``columns``, in their order."""

    def __init__(self, fit: Fitted, columns: np.ndarray) -> None:
        self.columns = columns
        #: The shift of the real rows that it was last told to allow.
        self._shift: np.ndarray | None = None
        #: For each group that has some: its number, its rows, and their places there and here.
        self._parts: list[tuple[int, Morphing, np.ndarray, np.ndarray]] = []
        for number, group in enumerate(fit.column_groups):
            own = np.flatnonzero(np.isin(group.columns, columns))
            if not len(own):
                continue
            morphing, kept = fit.morphings[number], np.arange(len(group.columns))
            if len(kept) > max(len(own), _NARROW):
                kept, morphing = morphing.around(own)
            places = np.searchsorted(columns, group.columns[own])
            self._parts.append((number, morphing, np.searchsorted(kept, own), places))
        #: How many columns are worked out for each row.
        self.width = sum(morphing.repair.real.shape[1] for _, morphing, _, _ in self._parts)

    def allow(self, shift: np.ndarray, sizes: list[int]) -> None:
        """Let each real row shift so far in η, of which the groups have parts of these sizes."""
        if shift is self._shift or (self._shift is None and not shift.any()):
            return
        self._shift, shifts = shift, np.split(shift, np.cumsum(sizes)[:-1], axis=1)
        self._parts = [
            (k, replace(morphing, repair=morphing.repair.allowing(shifts[k])), own, places)
            for k, morphing, own, places in self._parts
        ]

    def __call__(self, scores: list[np.ndarray], anchors: np.ndarray) -> np.ndarray:
        rows = np.empty((len(anchors), len(self.columns)))
        for number, morphing, own, places in self._parts:
            block = morphing.rows(scores[number], anchors[:, number])
            if block.shape == rows.shape and len(self._parts) == 1:
                return block
            rows[:, places] = block[:, own]
        return rows
