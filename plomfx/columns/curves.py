"""Runs of columns that are the points of one curve, such as a spectrum or a history."""

import numpy as np

#: A table is searched for scales, outliers and relations in at most this many columns.
MOST_COLUMNS = 300
_WIDEST = 20_000
_LEAST_POINTS, _LEAST_CORRELATION = 30, 0.9


def scalar_columns(values: np.ndarray) -> np.ndarray:
    """Return the positions of the columns that are no part of a curve, unless they are too many.

    In a curve, each of 30 or more columns follows the one before. Its peaks are no outliers, and
    its smoothness is no relation. Gaps are ignored.
    """
    width = values.shape[1]
    if width > _WIDEST:
        return np.arange(0)
    if width < _LEAST_POINTS:
        return np.arange(width)
    with np.errstate(all="ignore"):
        known = np.isfinite(values)
        centred = np.where(known, values - values.sum(axis=0, where=known) / known.sum(axis=0), 0)
        centred /= np.abs(centred).max(axis=0)
        centred /= np.linalg.norm(centred, axis=0)
        follows = np.einsum("ij,ij->j", centred[:, 1:], centred[:, :-1]) > _LEAST_CORRELATION
    runs = np.append(0, np.cumsum(~follows))
    scalars = np.flatnonzero(np.bincount(runs)[runs] < _LEAST_POINTS)
    return scalars if len(scalars) <= MOST_COLUMNS else scalars[:0]
