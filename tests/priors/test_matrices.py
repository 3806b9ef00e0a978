import numpy as np
import pytest
from scipy import stats

from plomfx.priors import PositiveDefinite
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
