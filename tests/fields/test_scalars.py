import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from plomfx.fields import GaussianField, ScalarField
from plomfx.runs.mirroring import MirroredGenerator
from tests.helpers import assert_mean

POINTS = np.random.default_rng(0).random((50, 2))


@given(st.floats(1e-9, 1e12), st.floats(1e-3, 0.7), st.integers(0, 1000))
def test_values_are_the_gamma_quantiles_of_the_germ(mean, dispersion, seed):
    values = ScalarField(mean, dispersion, 0.1).sample(POINTS, np.random.default_rng(seed))
    germ = GaussianField(0.1).sample(POINTS, np.random.default_rng(seed))[:, 0]
    law = stats.gamma(dispersion**-2, scale=mean * dispersion**2)
    np.testing.assert_allclose(values, law.ppf(stats.norm.cdf(germ)), rtol=2e-5)


@pytest.mark.parametrize(
    "options",
    [{}, {"distribution": "lognormal"}, {"bounds": (1, 6)}, {"bounds": (1, np.inf)}],
    ids=str,
)
def test_a_field_has_its_mean_its_dispersion_and_its_bounds(options, rng):
    field = ScalarField(3, 0.4, 0.02, extent=(1, 1), **options)
    samples = np.array([field.sample(POINTS, rng) for _ in range(200)])
    assert_mean(samples.mean(axis=1), 3)
    assert_mean(((samples - 3) ** 2).mean(axis=1), 1.2**2)
    low, high = options.get("bounds", (0, np.inf))
    assert low < samples.min() and samples.max() < high


def test_a_mirrored_lognormal_field_is_the_reciprocal_about_the_median():
    field = ScalarField(lambda points: 2 + points[:, 0], 1.0, 0.1, distribution="lognormal")
    seed = np.random.SeedSequence(3)
    plain = field.sample(POINTS, np.random.default_rng(seed))
    mirrored = field.sample(POINTS, MirroredGenerator(seed))
    np.testing.assert_allclose(plain * mirrored, (2 + POINTS[:, 0]) ** 2 / 2)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"mean": -1}, "positive"),
        ({"mean": np.eye(2)}, "a number"),
        ({"dispersion": 0.8}, "lognormal"),
        ({"dispersion": -0.1}, "at least 0"),
        ({"distribution": "weibull"}, "maximum_entropy or lognormal"),
        ({"bounds": (3, 4)}, "low < mean < high"),
        ({"bounds": (1.9, 2.1)}, "below 0.05"),
        ({"bounds": (1, 3), "distribution": "lognormal"}, "bounds need"),
    ],
)
def test_bad_settings_name_their_cause(changes, cause):
    with pytest.raises(ValueError, match=cause):
        ScalarField(**{"mean": 2, "dispersion": 0.2, "correlation_lengths": 1} | changes)
