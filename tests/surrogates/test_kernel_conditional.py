"""The kernel conditionals on arrays, against the plain formulas and a Gaussian's closed form."""

import numba
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

from plomfx.surrogates import KernelConditional


def transcription(inputs, outputs, points, s=None):
    """Appendix C of the implant paper: the weights, and each output's kernel width."""
    rows, dimension = inputs.shape
    s = s or (4 / (rows * (2 + dimension + 1))) ** (1 / (4 + dimension + 1))
    squares = (((inputs - points[:, None]) / inputs.std(axis=0)) ** 2).sum(axis=2)
    return special.softmax(-squares / (2 * s**2), axis=1), s * outputs.std(axis=0)


@settings(max_examples=25)
@given(
    seed=st.integers(0, 1000),
    rows=st.sampled_from([2, 17, 300, 1001]),
    inputs=st.sampled_from([1, 3, 200]),
    bandwidth=st.sampled_from([None, 0.003, 0.1, 2.0]),
    distance=st.sampled_from([0.5, 300]),
)
def test_every_statistic_is_that_of_the_formulas(seed, rows, inputs, bandwidth, distance):
    rng = np.random.default_rng(seed)
    units = 10.0 ** rng.integers(-6, 11, inputs)
    x = rng.normal(size=(rows, inputs))
    y = np.column_stack([x[:, 0] ** 2, rng.lognormal(0, 2, rows), 5 + np.sign(x[:, 0]) + x[:, -1]])
    x, y, points = x * units, y * [1e11, 1, 1e-6], distance * rng.normal(size=(3, inputs)) * units
    law = KernelConditional.of(x, y, bandwidth)
    weights, widths = transcription(x, y, points, bandwidth)

    means, variances = law.moments(points)
    np.testing.assert_allclose((means - weights @ y) / y.std(axis=0), 0, atol=1e-8)
    np.testing.assert_allclose(variances + means**2, weights @ y**2 + widths**2, rtol=1e-7)

    def summed(function, values):
        z = (values[..., None] - y.T[:, None]) / widths[:, None, None]
        return (function(z) * weights[:, None, None]).sum(axis=-1)

    values = means[0, :, None] + np.sqrt(variances[0, :, None]) * np.linspace(-3, 3, 5)
    np.testing.assert_allclose(
        law.exceedance(points, values), summed(stats.norm.sf, values), atol=1e-8
    )
    np.testing.assert_allclose(
        law.density(points, values) * widths[:, None], summed(stats.norm.pdf, values), atol=1e-8
    )
    levels = np.array([1e-4, 0.02, 0.5, 0.98])
    reached = summed(stats.norm.cdf, law.quantile(points, levels))
    np.testing.assert_allclose(reached - levels, 0, atol=1e-8)


def test_a_gaussian_has_the_conditional_of_its_widened_covariance(rng):
    """The kernel adds s² to both variances, which flattens the slope to ρ / (1 + s²)."""
    rho, s, points = 0.8, 0.3, np.array([[-1.0], [0.0], [1.5]])
    rows = rng.multivariate_normal([0, 0], [[1, rho], [rho, 1]], 100_000)
    law = KernelConditional.of(rows[:, :1], rows[:, 1:], s)
    exact = stats.norm(rho / (1 + s**2) * points, np.sqrt(1 + s**2 - rho**2 / (1 + s**2)))
    error = exact.std() * np.linalg.norm(law.weights(points), axis=1, keepdims=True)
    means, variances = law.moments(points)
    assert (np.abs(means - exact.mean()) < 4 * error).all()
    assert (np.abs(np.sqrt(variances) - exact.std()) < 4 * error).all()
    assert (
        np.abs(law.quantile(points, [0.05, 0.95])[:, 0] - exact.ppf([0.05, 0.95])) < 9 * error
    ).all()


def test_draws_follow_each_law_and_keep_a_sum(rng):
    x, y = rng.normal(size=(2, 2000, 2))
    y = np.column_stack([x + y**2, (x + y**2).sum(axis=1), np.full(2000, 0.1)])
    law, points, count = KernelConditional.of(x, y), x[:2], 20_000
    drawn = law.sample(points, count, rng)
    below = (drawn[..., :3] < law.quantile(points, 0.1)[:, None, :3, 0]).mean(axis=1)
    np.testing.assert_allclose(below, 0.1, atol=4 * np.sqrt(0.09 / count))
    np.testing.assert_allclose(drawn[..., 2], drawn[..., :2].sum(axis=2), atol=1e-9)
    assert (drawn[..., 3] == 0.1).all() and (law.moments(points)[0][:, 3] == 0.1).all()


def test_threads_change_no_bit(rng):
    x, y = rng.normal(size=(2, 3000, 5))
    law, threads = KernelConditional.of(x, y), numba.get_num_threads()
    numba.set_num_threads(1)
    alone = law.quantile(x[:9], [0.1, 0.7])
    numba.set_num_threads(threads)
    np.testing.assert_array_equal(law.quantile(x[:9], [0.1, 0.7]), alone)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda x: KernelConditional.of(x, x, -1), "bandwidth"),
        (lambda x: KernelConditional.of(x, x[1:]), "same rows"),
        (lambda x: KernelConditional.of(x, x * np.nan), "finite"),
        (lambda x: KernelConditional.of(x, x).moments([[0.0]]), "2 finite numbers"),
        (lambda x: KernelConditional.of(x, x).quantile(x, [0.5, 1]), "probability"),
    ],
)
def test_bad_input_is_named(rng, call, cause):
    with pytest.raises(ValueError, match=cause):
        call(rng.normal(size=(9, 2)))
