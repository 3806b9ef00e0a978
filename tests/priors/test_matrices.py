import numpy as np
import pytest
from scipy import stats

from plomfx.priors import GaussianOrthogonal, PositiveDefinite, estimate_dispersion
from tests.helpers import assert_mean, random_stiffness


def test_samples_have_the_mean_and_stay_above_the_lower_bound(rng):
    mean = random_stiffness(rng)
    samples = PositiveDefinite(mean, 0.7, epsilon=0.25).sample(20_000, rng)
    assert_mean(samples, mean)
    assert np.linalg.eigvalsh(samples - 0.2 * mean).min() > 0


def test_the_dispersion_is_that_of_equation_4_6(rng):
    samples = PositiveDefinite(np.eye(4), 0.3, epsilon=0).sample(20_000, rng)
    assert_mean(((samples - np.eye(4)) ** 2).sum(axis=(1, 2)) / 4, 0.3**2)


def test_the_ensemble_is_a_wishart_distribution(rng):
    mean, freedom = random_stiffness(rng), 7 / 0.5**2
    ours = PositiveDefinite(mean, 0.5, epsilon=0).sample(5000, rng)
    wishart = stats.wishart(freedom, mean / freedom).rvs(5000, rng)
    assert stats.ks_2samp(np.linalg.det(ours), np.linalg.det(wishart)).pvalue > 1e-3


@pytest.mark.parametrize(
    ("mean", "dispersion", "cause"),
    [
        (np.eye(6), 0.8, "below 0.7977"),
        (np.eye(6), -0.1, "at least 0"),
        (np.diag([1.0, -2.0]), 0.1, "eigenvalue -2"),
        ([[1.0, 0.5], [0.0, 1.0]], 0.1, "symmetric"),
    ],
)
def test_inadmissible_parameters_are_named(mean, dispersion, cause):
    with pytest.raises(ValueError, match=cause):
        PositiveDefinite(mean, dispersion)


def volume(size):
    return size * (size - 1) / 4 * np.log(2)


def test_the_density_is_wisharts_above_the_lower_bound(rng):
    mean, freedom = random_stiffness(rng), 7 / 0.5**2
    ensemble = PositiveDefinite(mean, 0.5, epsilon=0.25)
    samples = ensemble.sample(5, rng)
    expected = stats.wishart(freedom, 0.8 * mean / freedom).logpdf((samples - 0.2 * mean).T)
    np.testing.assert_allclose(ensemble.log_density(samples), expected - volume(6))
    assert ensemble.log_density(0.1 * mean) == -np.inf


def test_the_orthogonal_ensemble_has_independent_gaussian_entries(rng):
    ensemble, (i, j) = GaussianOrthogonal(4, 0.5), np.triu_indices(4)
    samples, scales = ensemble.sample(20_000, rng), 0.5 * np.sqrt((1 + (i == j)) / 5)
    assert (samples == samples.mT).all()
    assert_mean(samples[:, i, j] ** 2, scales**2)
    expected = stats.norm(0, scales).logpdf(samples[:5, i, j]).sum(axis=1)
    np.testing.assert_allclose(ensemble.log_density(samples[:5]), expected - volume(4))


@pytest.mark.parametrize(("size", "count"), [(1, 30), (6, 8), (25, 8)])
def test_the_estimated_dispersion_is_unbiased_and_covered(size, count, rng):
    ensemble = PositiveDefinite.unit(size, 0.5, epsilon=0.25)
    estimates = [estimate_dispersion(ensemble.sample(count, rng)) for _ in range(300)]
    assert np.sqrt(np.mean([x.value**2 for x in estimates])) == pytest.approx(0.4, rel=0.02)
    assert np.mean([x.low <= 0.4 <= x.high for x in estimates]) > 0.88
