"""One step of the reduced ISDE on one core, beside plain NumPy with one product and ``exp``."""

import time

import numpy as np

from benchmarks.speed.rows import Row
from plomfx.learning.density import silverman_bandwidth
from plomfx.learning.sampler import DAMPING, STEP, Sampler
from plomfx.priors.verlet import stormer_verlet

TARGETS = {(400, 3): 8, (600, 5): 8, (1200, 60): 4, (5000, 32): 4}


def numpy_drift(sampler):
    """Overview 7.25 for one chain, with the N × N array reused."""
    width, basis = sampler.width, sampler.basis
    centres = sampler.scores * width / sampler.bandwidth
    half_squares = (centres**2).sum(axis=1) / (2 * width**2)
    weights = np.empty((len(centres), len(centres)))

    def drift(position):
        points = basis @ position.T
        np.matmul(points / width**2, centres.T, out=weights)
        np.subtract(weights, half_squares, out=weights)
        np.subtract(weights, weights.max(axis=1, keepdims=True), out=weights)
        np.exp(weights, out=weights)
        pulls = weights @ centres / weights.sum(axis=1, keepdims=True) - points
        return pulls.T @ basis / width**2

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


def sampler():
    for size, target in TARGETS.items():
        model, rng = gaussian_sampler(*size), np.random.default_rng(0)
        start, schedule = model.scores.T @ model.basis, (STEP * model.width, DAMPING / model.width)
        plain = seconds_per_step(stormer_verlet(numpy_drift(model), start, *schedule, rng))
        ours = seconds_per_step(model.steps(2, rng)) / 2
        yield Row(f"Sampler step at {size}", "plain NumPy", ours, plain, target)
