import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

from plomfx.learning.sampling.drift import KernelDrift


def plain_drift(points, centres, width):
    differences = centres[None] - points[:, None]
    weights = softmax(-(differences**2).sum(axis=2) / (2 * width**2), axis=1)
    return np.einsum("pc,pck->pk", weights, differences) / width**2


@given(st.integers(2, 300), st.integers(1, 40), st.floats(0.1, 1), st.floats(0.01, 1))
def test_the_drift_is_equation_7_25(rows, dimension, width, basis_share):
    rng = np.random.default_rng(rows)
    centres = rng.standard_normal((rows, dimension))
    basis = np.linalg.qr(rng.standard_normal((rows, int(np.ceil(basis_share * rows)))))[0]
    positions = rng.standard_normal((3, dimension, basis.shape[1])).astype(np.float32)
    expected = [plain_drift(basis @ z.T, centres, width).T @ basis for z in positions]
    computed = KernelDrift(centres, width, basis)(positions)
    np.testing.assert_allclose(computed, expected, atol=1e-3 * np.abs(expected).max())


def test_far_from_the_data_the_drift_points_to_the_nearest_row(rng):
    centres, points = rng.standard_normal((200, 3)), 1e3 * rng.standard_normal((45, 3))
    computed = KernelDrift(centres, 0.2, None)(points.T[None].astype(np.float32, order="C"))
    np.testing.assert_allclose(computed[0].T, plain_drift(points, centres, 0.2), rtol=1e-4)


@given(st.integers(8, 70), st.floats(0.3, 1.2))
def test_skipping_negligible_weights_changes_nothing(dimension, width):
    rng = np.random.default_rng(dimension)
    centres = rng.standard_normal((500, dimension))
    points = centres + 0.5 * width * rng.standard_normal(centres.shape)
    points[::7] = (points[::7] + points[::-7]) / 2
    computed = KernelDrift(centres, width, None)(points.T[None].astype(np.float32, order="C"))
    expected = plain_drift(points, centres, width)
    np.testing.assert_allclose(computed[0].T, expected, atol=1e-3 * np.abs(expected).max())
