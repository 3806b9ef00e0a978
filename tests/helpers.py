import runpy
from pathlib import Path

import numpy as np
import pytest

from benchmarks import datasets

ROOT = Path(__file__).parents[1]


def assert_mean(samples, expected, errors=4.5):
    """The mean over the first axis must lie within this many standard errors of ``expected``."""
    samples = np.asarray(samples, dtype=float)
    tolerance = errors * samples.std(axis=0, ddof=1) / np.sqrt(len(samples)) + 1e-12
    np.testing.assert_array_less(np.abs(samples.mean(axis=0) - expected), tolerance)


def random_stiffness(rng):
    factor = rng.standard_normal((6, 6))
    return factor @ factor.T + 3 * np.eye(6)


needs_real_data = pytest.mark.skipif(not datasets.FOLDER.exists(), reason="no real data sets")


def run_demo(name, **options):
    return runpy.run_path(str(ROOT / "demos" / f"{name}.py"))["main"](**options)
