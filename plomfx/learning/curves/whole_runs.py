"""New runs whose arrays agree with their numbers and with each other."""

from dataclasses import dataclass

import numpy as np

from plomfx.learning.conditionals.block import Block
from plomfx.learning.conditionals.table_laws import TableLaws
from plomfx.learning.dataset import Dataset
from plomfx.surrogates import SEPARATE_OUTPUTS

_MOST_NUMBERS = 24


def numbers_beside_arrays(dataset: Dataset) -> np.ndarray | None:
    """Return the positions of the single numbers, if new arrays can be predicted from them.

    That takes named arrays with no gap, and no relation that reaches beyond two of their entries.
    """
    if not (dataset.arrays and all(each.is_named for each in dataset.arrays)):
        return None
    numbers = dataset.outside_arrays
    if (
        not 0
        < len(numbers)
        <= _MOST_NUMBERS
        < SEPARATE_OUTPUTS
        < len(dataset.columns) - len(numbers)
    ):
        return None
    names, has_gaps = set(dataset.columns[numbers]), np.isnan(dataset.values.sum(axis=0))
    is_tied = any(len(x.columns) > 2 and not names.issuperset(x.columns) for x in dataset.relations)
    own = dataset.values[:, numbers]
    vary = len(np.unique(np.nan_to_num(own), axis=0)) >= max(5, len(own) / 2)
    return numbers if vary and not is_tied and not np.delete(has_gaps, numbers).any() else None


@dataclass(frozen=True)
class WholeRuns:
    """Draws the arrays of each learned row of numbers from their law there.

    The sampler's own moves are long where arrays add many dimensions, and being linear, they would
    part a field from its peak.
    """

    laws: TableLaws
    numbers: np.ndarray

    def rows(self, learned: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        rows = np.empty((len(learned), len(self.laws.dataset.columns)))
        entries = np.delete(np.arange(rows.shape[1]), self.numbers)
        members = self.laws.members(self.numbers, entries, "auto")
        block = Block(self.laws, self.numbers, entries, members, learned, in_new_groups=True)
        rows[:, self.numbers], rows[:, entries] = learned, block.draw(1, rng)[:, 0]
        return rows
