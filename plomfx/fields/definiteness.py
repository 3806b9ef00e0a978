"""Whether linear combinations of elasticity fields are positive definite everywhere."""

import numpy as np

from plomfx.fields.kelvin import PACKED_INDEX, PACKED_SIZE
from plomfx.simd import LANES, kernel, load, maximum, padded, splat, store

#: The points and the combinations of one matrix product, whose result stays in the cache.
_POINTS, _COMBINATIONS = 24, 384
#: Combinations that have failed are dropped after each stretch of this many points.
_STRETCH = 300 * _POINTS


def positive_combinations(fields: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Test each of the (n, fields) ``weights`` on (fields, points × 21) packed matrices."""
    alive = np.arange(len(weights))
    for start in range(0, fields.shape[1], PACKED_SIZE * _STRETCH):
        values = np.ascontiguousarray(
            fields[:, start : start + PACKED_SIZE * _STRETCH].T, np.float32
        )
        passed = np.zeros(len(alive), dtype=bool)
        for first in range(0, len(alive), _COMBINATIONS):
            some = alive[first : first + _COMBINATIONS]
            columns = np.ascontiguousarray(
                weights[np.resize(some, padded(len(some)))].T, np.float32
            )
            worst = np.full(columns.shape[1], -np.inf, np.float32)
            for tile in np.split(values, range(0, len(values), PACKED_SIZE * _POINTS)[1:]):
                _track_pivots(tile @ columns, worst)
            passed[first : first + len(some)] = worst[: len(some)] < 0
        alive = alive[passed]
    return np.isin(np.arange(len(weights)), alive)


@kernel
def _track_pivots(matrices: np.ndarray, worst: np.ndarray) -> None:
    """Raise ``worst`` to minus the least pivot of each column's matrices, which are destroyed."""
    one = splat(np.float32(1))
    for first in range(0, len(matrices), PACKED_SIZE):
        for n in range(0, len(worst), LANES):
            largest = load(worst, (n,))
            for k in range(6):
                pivot = load(matrices, (first + PACKED_INDEX[k, k], n))
                # The second argument is kept if the first is NaN, which follows a zero pivot.
                largest, inverse = maximum(0.0 - pivot, largest), one / pivot
                for i in range(k + 1, 6):
                    factor = inverse * load(matrices, (first + PACKED_INDEX[k, i], n))
                    for j in range(i, 6):
                        place = (first + PACKED_INDEX[i, j], n)
                        above = load(matrices, (first + PACKED_INDEX[k, j], n))
                        store(matrices, place, load(matrices, place) - factor * above)
            store(worst, (n,), largest)
