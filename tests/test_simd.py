import numba
import numpy as np

from plomfx import simd


@numba.njit
def apply_exp2(x):
    result = np.empty_like(x)
    for n in range(0, len(x), simd.LANES):
        simd.store(result, (n,), simd.exp2(simd.load(x, (n,))))
    return result


@numba.njit
def mixed_arithmetic(single, double):
    x, y = simd.load(single, (0,)), simd.load(double, (1, 0))
    return simd.lane_sum(simd.maximum(2 * x - y, 0.5) / (1 + x * x))


def test_exp2_is_accurate_to_single_precision():
    x = np.linspace(-79, 20, 16_000, dtype=np.float32)
    np.testing.assert_allclose(apply_exp2(x), np.exp2(x.astype(float)), rtol=4e-7)


def test_exp2_stays_tiny_and_normal_far_below_zero():
    np.testing.assert_allclose(apply_exp2(np.full(16, -1e30, np.float32)), 2.0**-80, rtol=1e-6)


def test_vectors_mix_with_scalars_and_with_the_other_precision(rng):
    single, double = rng.random(16).astype(np.float32), rng.random((2, 16))
    expected = (np.maximum(2 * single - double[1], 0.5) / (1 + single**2)).sum()
    np.testing.assert_allclose(mixed_arithmetic(single, double), expected, rtol=1e-6)
