"""One step of the reduced ISDE on one core, beside NumPy in the same single precision."""

import time

import numpy as np

from benchmarks.speed.rows import Row
from plomfx.learning.sampling.sampler import DAMPING, STEP, Sampler
from plomfx.priors.verlet import stormer_verlet
from plomfx.surrogates import silverman_bandwidth

SIZES = [(400, 3), (600, 5), (1200, 60), (5000, 32)]
#: NumPy works on this many rows at a time, and is credited with the fastest.
BLOCKS = (128, 512, 10**6)


def numpy_drift(sampler, block):
    """Overview 7.25 for one chain, in blocks of rows whose weights stay in the cache.

    A column of ones lets the two products also subtract the squares and sum the weights.
    """
    width, basis = np.float32(sampler.width), sampler.basis.astype(np.float32)
    centres = sampler.scores * width / sampler.bandwidth
    squares, ones = (centres**2).sum(axis=1), np.ones(len(centres))
    to_exponents = (np.vstack([centres.T, -squares / 2]) / width**2).astype(np.float32, "C")
    to_sums = np.column_stack([centres, ones]).astype(np.float32, "C")
    points, sums = np.ones((2, *to_sums.shape), np.float32)
    scratch = np.empty((min(block, len(centres)), len(centres)), np.float32)

    def drift(position):
        points[:, :-1] = basis @ position.T
        for start in range(0, len(points), block):
            some = points[start : start + block]
            weights = np.matmul(some, to_exponents, out=scratch[: len(some)])
            weights -= weights.max(axis=1, keepdims=True)
            # Subnormal weights would be many times slower.
            np.maximum(weights, -60, out=weights)
            np.matmul(np.exp(weights, out=weights), to_sums, out=sums[start : start + block])
        return (sums[:, :-1] / sums[:, -1:] - points[:, :-1]).T @ basis / width**2

    return drift


def seconds_per_step(steps):
    """Return the best of five timings, each of at least 0.2 s."""
    next(steps)
    timings = []
    for _ in range(5):
        start, count = time.process_time(), 0
        while time.process_time() - start < 0.2:
            next(steps)
            count += 1
        timings.append((time.process_time() - start) / count)
    return min(timings)


def gaussian_sampler(rows, dimension):
    """A sampler on Gaussian rows, with Silverman's bandwidth and the default size of basis."""
    rng = np.random.default_rng(0)
    scores, extra = rng.standard_normal((rows, dimension)), min((rows - dimension - 1) // 4, 300)
    columns = [np.ones(rows), scores, rng.standard_normal((rows, extra))]
    basis = np.linalg.qr(np.column_stack(columns))[0]
    return Sampler(scores, silverman_bandwidth(rows, dimension), basis)


def sampler(sizes=SIZES):
    for size in sizes:
        model, rng = gaussian_sampler(*size), np.random.default_rng(0)
        start = np.ascontiguousarray(model.scores.T @ model.basis, np.float32)
        schedule, expected = (STEP * model.width, DAMPING / model.width), model.drift()(start[None])
        timings = []
        for drift in (numpy_drift(model, block) for block in BLOCKS):
            np.testing.assert_allclose(drift(start), expected[0], atol=1e-3 * np.ptp(expected))
            timings.append(seconds_per_step(stormer_verlet(drift, start, *schedule, rng)))
        ours = seconds_per_step(model.steps(2, rng)) / 2
        yield Row(f"Sampler step at {size}", "NumPy, single precision", ours, min(timings))
