"""One step of the reduced ISDE on one core, beside plain NumPy with one product and ``exp``."""

import time

import numba
import numpy as np
from threadpoolctl import threadpool_limits

from plomfx.learning.density import silverman_bandwidth
from plomfx.learning.sampler import DAMPING, STEP, Sampler
from plomfx.priors.verlet import stormer_verlet

SIZES = [(400, 3), (600, 5), (1200, 60), (5000, 32)]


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


def main():
    numba.set_num_threads(1)
    rng = np.random.default_rng(0)
    print("| N, ν | m | plain NumPy, µs | plomfx, µs | ratio |\n|---|---|---|---|---|")
    for rows, dimension in SIZES:
        scores = rng.standard_normal((rows, dimension))
        for size in (dimension + 1, dimension + 1 + min((rows - dimension - 1) // 4, 300)):
            columns = [np.ones(rows), scores, rng.standard_normal((rows, size - dimension - 1))]
            basis = np.linalg.qr(np.column_stack(columns))[0]
            sampler = Sampler(scores, silverman_bandwidth(rows, dimension), basis)
            schedule = STEP * sampler.width, DAMPING / sampler.width
            plain = seconds_per_step(
                stormer_verlet(numpy_drift(sampler), scores.T @ basis, *schedule, rng)
            )
            tuned = seconds_per_step(sampler.steps(2, rng)) / 2
            timings = f"{1e6 * plain:,.0f} | {1e6 * tuned:,.0f} | {plain / tuned:.1f}"
            print(f"| {rows}, {dimension} | {size} | {timings} |")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
