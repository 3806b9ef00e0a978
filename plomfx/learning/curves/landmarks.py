"""Where each curve of a family has the peaks, dips and steps that they share."""

import numpy as np
import scipy
from scipy import ndimage

from plomfx.learning.curves.alignment import at_places
from plomfx.simd import kernel
from plomfx.surrogates import evenly_spaced

#: Curves are matched at up to this many points.
_MOST_POINTS = 256
#: So many curves are tried as the template, each on so many others.
_TEMPLATES, _TRIALS = 6, 16
#: A landmark is located within about this share of the curve, or this many of its points.
_WINDOW, _LEAST_WINDOW = 0.012, 1.5
#: It bends at least this share as much as the sharpest one.
_LEAST_BEND, _MOST_LANDMARKS = 0.15, 12
_MOST_LOST = 0.1
#: The steps of a matching, in points of the template and of the curve. The last two skip ends.
_STEPS = np.array([(1, 1), (1, 2), (2, 1), (1, 3), (3, 1), (1, 0), (0, 1)])


def find_landmarks(curves: np.ndarray) -> np.ndarray:
    """Return the (curves, landmarks) places in [0, 1], in order. There may be none.

    Each curve is matched to a typical one by dynamic programming on the signed roots of its
    slopes (Srivastava and others 2011). The landmarks are where the matched curves bend most.
    """
    count = min(curves.shape[1], _MOST_POINTS)
    grid, blur = np.linspace(0, 1, count), 0.6 * curves.shape[1] / count
    coarse = at_places(ndimage.gaussian_filter1d(curves, blur, axis=1, mode="nearest"), grid[None])
    slopes = np.diff(coarse)
    roots = np.sign(slopes) * np.sqrt(
        np.abs(slopes) / (np.abs(slopes).sum(axis=1)[:, None] + 1e-300)
    )
    sums = np.cumsum(np.pad(roots, ((0, 0), (1, 0))), axis=1)
    trials, templates = (sums[evenly_spaced(len(sums), n)] for n in (_TRIALS, _TEMPLATES))
    template = max(templates, key=lambda x: sum(_match(x, y, grid.copy()) for y in trials))
    warps = np.empty(coarse.shape)
    for own, warp in zip(sums, warps, strict=True):
        _match(template, own, warp)
    window = max(_WINDOW, _LEAST_WINDOW / count)
    matched = np.mean(_standardized(at_places(coarse, warps), np.ones(count) / count), axis=0)
    places = [_refined(curves, warps[:, k], window) for k in _bends(matched, window * count)]
    # A feature that has left some curves' range is none of theirs.
    places = [x for x in places if np.mean((x <= 0) | (x >= 1)) <= _MOST_LOST]
    return np.sort(np.reshape(places, (len(places), len(curves))).T, axis=1)


def _bends(curve: np.ndarray, window: float) -> np.ndarray:
    """Return the points around which the slope varies most, so that a shift shows best."""
    slopes = np.gradient(curve)
    mean, square = (
        ndimage.gaussian_filter1d(x, window, mode="nearest") for x in (slopes, slopes**2)
    )
    bends = np.sqrt((square - mean**2).clip(0))
    smooth = ndimage.gaussian_filter1d(bends, window / 2, mode="nearest")
    # Named in full, so that SciPy loads this slow module only now.
    peaks = scipy.signal.find_peaks(
        smooth, prominence=_LEAST_BEND * smooth.max(), distance=3 * window
    )[0]
    return np.sort(peaks[np.argsort(-bends[peaks])[:_MOST_LANDMARKS]])


def _refined(curves: np.ndarray, places: np.ndarray, window: float) -> np.ndarray:
    """Shift each place until its piece of curve fits the mean piece, but for height and level."""
    offsets = window * np.linspace(-3, 3, max(25, int(12 * window * curves.shape[1]) | 1))
    weights = np.exp(-((offsets / window) ** 2) / 2)
    weights /= weights.sum()
    for _ in range(10):
        pieces = _standardized(at_places(curves, (places[:, None] + offsets).clip(0, 1)), weights)
        mean = _standardized(pieces.mean(axis=0)[None], weights)[0]
        slope = np.gradient(mean, offsets)
        slope -= slope @ weights + (slope * mean) @ weights * mean
        steps = pieces @ (slope * weights) / (slope**2 @ weights + 1e-300)
        places = places - steps.clip(-window / 2, window / 2)
    return places.clip(0, 1)


@kernel
def _match(template: np.ndarray, curve: np.ndarray, warp: np.ndarray) -> float:
    """Set ``warp`` to the curve's place for each point of the template, and return their likeness.

    Both are running sums of the roots of slopes. The likeness is their greatest inner product.
    """
    count = len(template)
    best, came = np.full((count, count), -np.inf), np.zeros((count, count), np.int8)
    best[0, 0] = 0
    for i in range(count):
        for step in range(len(_STEPS)):
            a, b = _STEPS[step]
            if i >= a and (a > 0 or i in (0, count - 1)):
                rise = (template[i] - template[i - a]) / np.sqrt(max(a * b, 1))
                for j in range(b, count, 1 if b else count - 1):
                    total = best[i - a, j - b] + rise * (curve[j] - curve[j - b])
                    if total > best[i, j]:
                        best[i, j], came[i, j] = total, step
    i = j = count - 1
    warp[0] = 0
    while i > 0:
        a, b = _STEPS[came[i, j]]
        for back in range(a):
            warp[i - back] = (j - b * back / a) / (count - 1)
        i, j = i - a, j - b
    return best[-1, -1]


def _standardized(curves: np.ndarray, weights: np.ndarray) -> np.ndarray:
    centred = curves - (curves @ weights)[:, None]
    return centred / (np.sqrt(centred**2 @ weights)[:, None] + 1e-300)
