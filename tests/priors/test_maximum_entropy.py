import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from plomfx.priors import MaximumEntropy, PolynomialChaos, UnreachableTarget, maximum_entropy
from tests.helpers import assert_mean

INF = np.inf


@given(
    st.sampled_from([(1, 9), (1, INF), (-INF, 9), (-INF, INF)]),
    st.floats(2, 8),
    st.floats(0.01, 0.7),
)
def test_a_closed_form_has_what_was_given(support, mean, std):
    distribution = maximum_entropy(support, mean=mean, dispersion=std / mean)
    np.testing.assert_allclose([distribution.mean(), distribution.std()], [mean, std])
    assert np.diff(distribution.cdf(support)) == 1
    if support != (-INF, INF):
        wider = maximum_entropy(support, mean=mean)
        assert wider.mean() == pytest.approx(mean) and wider.entropy() > distribution.entropy()
        assert np.diff(wider.logpdf([3, 4, 5]), 2) == pytest.approx(0, abs=1e-9)
        assert wider.cdf(wider.ppf(0.3)) == pytest.approx(0.3)


def test_the_forms_are_those_of_appendix_a():
    assert maximum_entropy((2, 6)).pdf(3) == 0.25
    assert maximum_entropy((0, INF), mean=3, dispersion=0.5).pdf(2) == pytest.approx(
        stats.gamma(4, scale=0.75).pdf(2)
    )
    np.testing.assert_allclose(maximum_entropy((0, INF), mean=[1, 4]).std(), [1, 4])
    np.testing.assert_allclose(
        maximum_entropy(mean=[0, 1], covariance=[[2, 1], [1, 2]]).cov, [[2, 1], [1, 2]]
    )
    with pytest.raises(ValueError, match=r"below 0\.7071"):
        maximum_entropy((0, INF), mean=3, dispersion=0.8)


def test_the_gamma_multipliers_are_recovered(rng):
    shape, scale = 4, 5e10
    targets = [shape * scale, special.digamma(shape) + np.log(scale)]
    model = MaximumEntropy(
        lambda w: np.hstack([w, np.log(w)]), targets, [1e10], rng, support=(0, INF)
    )
    assert (np.abs(model.multipliers - [1 / scale, 1 - shape]) < 4 * model.errors).all()
    assert model.errors[1] < 0.05 and model.log_density([[-1]]) == -INF
    assert (
        stats.kstest(model.sample(5000, rng)[:, 0], stats.gamma(shape, scale=scale).cdf).statistic
        < 0.03
    )


def test_the_gaussian_multipliers_are_recovered(rng):
    mean, covariance, (i, j) = (
        np.array([1.0, -2]),
        np.array([[2, 1.2], [1.2, 1]]),
        np.triu_indices(2),
    )
    targets = [*mean, *(covariance + np.outer(mean, mean))[i, j]]
    model = MaximumEntropy(lambda w: np.hstack([w, w[:, i] * w[:, j]]), targets, [0, 0], rng)
    precision = np.linalg.inv(covariance)
    exact = [*-precision @ mean, *precision[i, j] / (1 + (i == j))]
    assert (np.abs(model.multipliers - exact) < 4 * model.errors).all()


def test_any_support_can_be_given(rng):
    """On the unit disc, a mean square radius of ½ is that of the uniform distribution."""

    def square(w):
        return (w**2).sum(axis=1)

    model = MaximumEntropy(
        square, 0.5, [0, 0], rng, support=(-1, 1), inside=lambda w: square(w) < 1
    )
    assert abs(model.multipliers[0]) < 4 * model.errors[0]
    assert stats.kstest(square(model.sample(5000, rng)), "uniform").statistic < 0.03


def test_constraints_are_met_in_100_dimensions(rng):
    def function(w):
        return np.column_stack([w, (np.diff(w) ** 2).mean(axis=1), (w**2).mean(axis=1)])

    targets, chains = [*np.linspace(-0.1, 0.1, 100), 0.4, 0.25], 2100
    values = function(
        MaximumEntropy(function, targets, np.zeros(100), rng, chains=chains).sample(chains, rng)
    )
    # The multipliers and this sample each have the sampling error of that many chains.
    assert_mean(values, targets, errors=4.5 * np.sqrt(2))


@pytest.mark.parametrize(
    ("support", "cause"), [((-INF, INF), "spreads without end"), ((0, 2), "target 3 for the mean")]
)
def test_an_impossible_problem_is_an_error(support, cause, rng):
    with pytest.raises(UnreachableTarget, match=cause):
        MaximumEntropy(lambda w: w, [3], [1], rng, support=support, names=["the mean"], chains=2000)


def test_the_chaos_of_a_lognormal_has_its_known_coefficients(rng):
    chaos, powers = PolynomialChaos.of_distribution(stats.lognorm(0.5), 6), np.arange(7)
    exact = np.exp(0.125) * 0.5**powers / np.sqrt(special.factorial(powers))
    np.testing.assert_allclose(chaos.coefficients, exact, atol=1e-8)
    assert chaos.error == pytest.approx(
        np.sqrt(stats.lognorm(0.5).var() - chaos.covariance), rel=1e-3
    )
    assert_mean(chaos.sample(10_000, rng), np.exp(0.125))


@pytest.mark.parametrize("dimension", [2, 12])
def test_the_chaos_of_a_polynomial_vector_is_exact(dimension):
    chaos = PolynomialChaos.of_function(lambda g: g[:, :2] * g[:, :1] + 1, dimension, 2)
    np.testing.assert_allclose(chaos.mean, [2, 1])
    np.testing.assert_allclose(chaos.covariance, np.diag([2, 1]), atol=1e-10)
