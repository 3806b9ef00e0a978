"""The largest stress in a region, for many combinations of the load cases."""

import numpy as np

from plomfx.fields import kelvin
from plomfx.simd import LANES, kernel, load, maximum, padded, splat, store


def stress_measure(stress: np.ndarray, measure: str) -> np.ndarray:
    """Return the von Mises stress, or a component's absolute value, of (..., 6) Kelvin stresses."""
    return np.linalg.norm(stress @ _measure_map(measure).T, axis=-1)


def _measure_map(measure: str) -> np.ndarray:
    rows = np.diag(1 / kelvin.WEIGHTS)[:, None]
    measures = dict(zip(kelvin.COMPONENTS, rows, strict=True), von_mises=kelvin.VON_MISES)
    if measure not in measures:
        raise ValueError(f"measure must be one of {', '.join(measures)}, not {measure!r}")
    return measures[measure]


def peak_stress(stress: np.ndarray, measure: str, combinations: np.ndarray) -> np.ndarray:
    """Return the largest value of a stress measure over all points, for each combination.

    Args:
        stress: Kelvin stresses, with shape (loads, ..., 6).
        measure: "von_mises", or a component such as "23", whose absolute value is taken.
        combinations: The factor on each load case, with shape (combinations, loads).
    """
    values = stress.reshape(len(stress), -1, 6) @ _measure_map(measure).T
    factors = np.zeros((len(stress), padded(len(combinations))))
    factors[:, : len(combinations)] = np.transpose(combinations)
    return np.sqrt(_largest_square_norms(values, factors)[: len(combinations)])


@kernel
def _largest_square_norms(values: np.ndarray, factors: np.ndarray) -> np.ndarray:
    loads, points, size = values.shape
    peaks = np.zeros(factors.shape[1])
    for point in range(points):
        for first in range(0, len(peaks), LANES):
            square = splat(0.0)
            for i in range(size):
                combined = splat(0.0)
                for case in range(loads):
                    combined += values[case, point, i] * load(factors, (case, first))
                square += combined * combined
            store(peaks, (first,), maximum(load(peaks, (first,)), square))
    return peaks
