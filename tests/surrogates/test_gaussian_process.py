import numpy as np
import pytest
from scipy import optimize, stats
from scipy.spatial.distance import cdist

from plomfx.surrogates import GaussianProcess, Observations, Regression

SETTINGS = np.array([0.3, -3, -2, -1.5, 1.0, 0.2, 0.7])


@pytest.fixture
def process(rng):
    inputs, signs = rng.standard_normal((40, 2)), rng.choice([-1.0, 1.0], 40)
    rows = Observations(
        inputs, np.sin(inputs[:, 0]), np.arange(40) // 3, rng.uniform(0.5, 2, 40), signs
    )
    return GaussianProcess(rows, SETTINGS)


def test_the_cost_is_the_gaussian_likelihood_and_has_its_gradient(process):
    x, y, groups, scales, signs = vars(process.rows).values()
    variance, own, even, odd, fading, *lengths = np.exp(SETTINGS)
    r = np.sqrt(5) * cdist(x / lengths, x / lengths)
    shared = (groups[:, None] == groups) * np.exp(-cdist(x, x, "sqeuclidean") / fading)
    noise = (own * np.eye(40) + shared * (even + odd * np.outer(signs, signs))) * np.outer(
        scales, scales
    )
    covariance = variance * (1 + r + r**2 / 3) * np.exp(-r) + 10 + x @ x.T + noise
    value, gradient = process._cost(), process._gradient(process._precision())
    assert value + 20 * np.log(2 * np.pi) == pytest.approx(
        -stats.multivariate_normal(cov=covariance).logpdf(y)
    )
    numeric = optimize.approx_fprime(
        SETTINGS, lambda s: GaussianProcess(process.rows, s)._cost(), 1e-6
    )
    np.testing.assert_allclose(gradient, numeric, atol=1e-4)


def test_held_out_errors_are_those_of_refitting_without_the_group(process):
    rows, held = process.rows, process.rows.groups == 4
    refitted = GaussianProcess(rows.take(~held), SETTINGS)
    expected = rows.outputs[held] - refitted.mean(rows.inputs[held])
    np.testing.assert_allclose(process.held_out_errors[held], expected, atol=1e-7)


def test_drawn_errors_have_the_posterior_variance(process, rng):
    queries = rng.standard_normal((6, 2))
    draws = np.hstack([process.error_draws(100, rng)(queries) for _ in range(30)])
    np.testing.assert_allclose(draws.std(axis=1), process.error(queries), rtol=0.08)


def test_common_random_numbers_sharpen_the_differences_between_inputs(rng):
    inputs, groups = rng.uniform(-1, 1, (200, 2)), np.arange(200) // 4
    outputs = (inputs**2).sum(axis=1) + rng.standard_normal(50)[groups]
    queries = rng.uniform(-1, 1, (300, 2))

    def shape_error(groups):
        regression = Regression.fit_runs(inputs, outputs[:, None], groups, np.ones(200))
        return (regression.mean(queries)[:, 0] - (queries**2).sum(axis=1)).std()

    assert shape_error(groups) < 0.1 * shape_error(np.arange(200))
