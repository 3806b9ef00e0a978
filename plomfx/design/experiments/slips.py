"""Mistyped settings in a table of experiments."""

import numpy as np
import pandas as pd

from plomfx.columns import Outlier, find_outliers, find_sums
from plomfx.design.problem import DesignProblem
from plomfx.design.space import Labels

#: If more rows than one and than this share pass the bounds, the table is simply wider than those.
_MOST_BEYOND = 0.1


def drop_slips(
    problem: DesignProblem, designs: np.ndarray, labels: pd.Index, is_proposed: np.ndarray
) -> dict[str, list[object]]:
    """Make gaps of outliers beyond the bounds, and of cells that miss a sum of the other rows.

    Return them by what is wrong with them.
    """
    slips: dict[str, list[object]] = {}
    names, is_beyond = problem.variables, (designs < problem.box[0]) | (designs > problem.box[1])
    for cell in find_outliers(pd.DataFrame(designs)) if is_beyond.any() else ():
        row, k = int(cell.row), int(cell.column)  # type: ignore[call-overload]
        if is_beyond[row, k]:
            designs[row, k] = np.nan
            slips.setdefault("are outliers", []).append(Outlier(labels[row], names[k], cell.value))
    numbers = [x.name for x in problem.space.variables if not isinstance(x, Labels)]
    if len(numbers) < 2 or not problem.keep_relations:
        return slips
    is_beyond &= is_beyond.any(axis=1).sum() <= max(1, _MOST_BEYOND * len(designs))
    table = pd.DataFrame(designs, columns=names, copy=True)
    for total in find_sums(table.mask(is_beyond)[numbers].drop_duplicates(), slips=True):
        is_term = np.isin(names, list(map(str, total.columns)))
        for row in np.flatnonzero(~total.holds(table)):
            is_wrong = is_term & is_beyond[row]
            # A search may have left the sum on purpose, where the rules forbid it.
            if is_wrong.any() or not (is_proposed[row] and problem.rules):
                designs[row, is_wrong if is_wrong.any() else is_term] = np.nan
                slips.setdefault(f"miss {total}", []).append(f"the settings in row {labels[row]}")
    return slips
