"""Some columns of learned rows, at a cost that does not grow with the width of the table."""

import numpy as np

from plomfx.learning.column_group import ColumnGroup
from plomfx.learning.repair import Repair

#: A group of no more columns than this is decoded whole.
_NARROW = 100


class Decoder:
    """Maps the coordinates η and the anchors of each group to the ``columns``, in their order."""

    def __init__(self, column_groups: list[ColumnGroup], columns: np.ndarray) -> None:
        self.columns = columns
        #: For each group that has some: its number, its repair, and their places in and after it.
        self._parts: list[tuple[int, Repair, np.ndarray, np.ndarray]] = []
        for number, group in enumerate(column_groups):
            own = np.flatnonzero(np.isin(group.columns, columns))
            if not len(own):
                continue
            repair, kept = group.repair, np.arange(len(group.columns))
            if len(kept) > max(len(own), _NARROW):
                kept = np.union1d(own, repair.deciding_columns)
                repair = repair.take(kept)
            places = np.searchsorted(columns, group.columns[own])
            self._parts.append((number, repair, np.searchsorted(kept, own), places))
        #: How many columns are worked out for each row.
        self.width = sum(repair.real.shape[1] for _, repair, _, _ in self._parts)

    def __call__(self, scores: list[np.ndarray], anchors: np.ndarray) -> np.ndarray:
        rows = np.empty((len(anchors), len(self.columns)))
        for number, repair, own, places in self._parts:
            block = repair.rows(scores[number], anchors[:, number])
            if block.shape == rows.shape and len(self._parts) == 1:
                return block
            rows[:, places] = block[:, own]
        return rows
