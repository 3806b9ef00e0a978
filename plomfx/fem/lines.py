"""Grid lines that follow moving interfaces while the number of cells stays the same."""

from collections.abc import Sequence

import numpy as np

#: Cells beside an interface or an end that keep their nominal size, where there is room.
RIGID_CELLS = 2


def fit_lines(length: float, cells: int, interfaces: Sequence[float]) -> np.ndarray:
    """Return ``cells + 1`` lines from 0 to ``length``, with one exactly on each interface.

    The line nearest to an interface moves onto it with its neighbours, so the cells there and at
    both ends keep their nominal size, on which peak stresses depend. Those between absorb
    the shift.
    """
    size = length / cells
    places = np.array([0, *sorted(interfaces), length]) / size
    # A tie goes to the nearer end, so that symmetric interfaces give a symmetric grid.
    nearest = np.rint(places + 1e-9 * np.sign(places - cells / 2)).astype(int)
    gaps = np.diff(nearest)
    if (gaps < 1).any():
        raise ValueError(
            f"{cells} cells are too few to give each interface of "
            f"{np.round(interfaces, 6).tolist()} its own line; use more cells"
        )
    shifts = places - nearest
    knots, knot_shifts = [0], [0.0]
    for i, gap in enumerate(gaps):
        rigid = min(RIGID_CELLS, (gap - 1) // 2)
        knots += [nearest[i] + rigid, nearest[i + 1] - rigid]
        knot_shifts += [shifts[i], shifts[i + 1]]
    index = np.arange(cells + 1)
    return size * (index + np.interp(index, knots, knot_shifts))
