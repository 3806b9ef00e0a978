"""How near the sampler comes to one core's arithmetic peak, and the solvers to its bandwidth."""

from pathlib import Path

import numba
import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.speed.rows import cpu_seconds
from benchmarks.speed.sampler import gaussian_sampler
from plomfx import fem
from plomfx.fem.solvers.blocks import matrices as blocks
from plomfx.learning.sampling.drift import KernelDrift
from plomfx.simd import LANES, aligned_zeros, lane_sum, load, splat
from plomfx.studies.implant import Implant


def seconds(work):
    return min(cpu_seconds(lambda _: work())[0] for _ in range(12))


@numba.njit
def stream(values):
    """Read four distant stretches at once, which is the fastest way through memory."""
    total = splat(np.float32(0))
    for n in range(0, values.shape[1], LANES):
        total += (load(values, (0, n)) + load(values, (1, n))) + (
            load(values, (2, n)) + load(values, (3, n))
        )
    return lane_sum(total)


@numba.njit
def multiply_and_add(values, repeats):
    """Twelve independent chains, which keep the arithmetic units full."""
    x, y = load(values, (0,)), load(values, (1,))
    a, b, c, d, e, f = x + 1, x + 2, x + 3, x + 4, x + 5, x + 6
    g, h, i, j, k, m = y + 7, y + 8, y + 9, y + 10, y + 11, y + 12
    for _ in range(repeats):
        a, b, c, d, e, f = a * x + y, b * x + y, c * x + y, d * x + y, e * x + y, f * x + y
        g, h, i, j, k, m = g * x + y, h * x + y, i * x + y, j * x + y, k * x + y, m * x + y
    return lane_sum(a + b + c + d + e + f + g + h + i + j + k + m)


def arithmetic():
    """The kernel is so wide that none is skipped."""
    halves = np.full(LANES + 1, 0.5, np.float32)
    peak = 24 * LANES * 10**7 / seconds(lambda: multiply_and_add(halves, 10**7))
    print(f"Single-precision peak: {peak / 1e9:.0f} GFLOP/s")
    for rows, size in [(600, 5), (1200, 60), (5000, 32)]:
        sampler = gaussian_sampler(rows, size)
        drift = KernelDrift(sampler.scores, 5.0, sampler.basis)
        position = np.ascontiguousarray((sampler.scores.T @ sampler.basis)[None], np.float32)
        # Two products with the centres and two with the basis, and 16 operations for each weight.
        work = rows**2 * (4 * (size + 1) + 16) + 4 * size * sampler.basis.size
        rate = work / seconds(lambda drift=drift, position=position: drift(position))
        print(f"Drift at {(rows, size)}: {rate / 1e9:.0f} GFLOP/s, {rate / peak:.0%}")


def bandwidth():
    values = np.ones((4, 2**25), np.float32)
    peak = values.nbytes / seconds(lambda: stream(values))
    print(f"Reading memory: {peak / 1e9:.0f} GB/s")
    simulate = Implant()
    simulate({"a": 0.26, "b": 0.84}, np.random.default_rng(0))
    level = simulate.body.linear_solver.iterative.level
    x, y = (aligned_zeros((2, 3, level.numbers)) for _ in range(2))
    rate = (level.blocks.nbytes + 3 * x.nbytes) / seconds(lambda: level.subtract_product(x, y))
    print(f"Stencil product, two loads: {rate / 1e9:.0f} GB/s, {rate / peak:.0%}")
    mesh = fem.TaggedMesh(
        fem.Geometry(Path(__file__).parents[1] / "meshes" / "bracket.geo").mesh({"size": 1.5})
    )
    matrix = blocks.pattern(mesh.cell_nodes, len(mesh.source_nodes))[0]
    matrix.values[:] = 1
    u, v = np.ones((2, len(mesh.source_nodes), 3, 1))
    size = matrix.values.nbytes + matrix.columns.nbytes + 3 * u.nbytes
    rate = size / seconds(lambda: blocks.subtract_product(matrix, u, v, (0,)))
    print(f"Sparse product, one load: {rate / 1e9:.0f} GB/s, {rate / peak:.0%}")


if __name__ == "__main__":
    numba.set_num_threads(1)
    with threadpool_limits(1):
        arithmetic()
        bandwidth()
