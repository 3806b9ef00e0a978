from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[1]


def assert_mean(samples, expected, errors=4.5):
    """The mean over the first axis must lie within this many standard errors of ``expected``."""
    samples = np.asarray(samples, dtype=float)
    tolerance = errors * samples.std(axis=0, ddof=1) / np.sqrt(len(samples)) + 1e-12
    np.testing.assert_array_less(np.abs(samples.mean(axis=0) - expected), tolerance)


def random_stiffness(rng):
    factor = rng.standard_normal((6, 6))
    return factor @ factor.T + 3 * np.eye(6)


def helix(count, rng, noise=0.03):
    angle = rng.uniform(0, 4 * np.pi, count)
    curve = np.column_stack([np.cos(angle), np.sin(angle), angle / 6])
    return curve + noise * rng.standard_normal((count, 3))
