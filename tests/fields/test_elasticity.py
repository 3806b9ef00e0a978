import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import linalg, special, stats

from plomfx.fields import ElasticityField, isotropic, kelvin
from plomfx.fields.germs import Germs
from tests.helpers import assert_mean, random_stiffness


@given(st.floats(0.01, 10), st.floats(0.1, 40))
def test_germs_have_unit_variance_and_the_sinc_squared_correlation(length, lengths_spanned):
    lengths, extent = np.full(3, length), np.array([lengths_spanned, 1, 1]) * length
    x = np.linspace(0, extent[0], 200)
    modes = Germs.draw(1, lengths, extent, np.random.default_rng(0)).modes(0, x + 3.7)
    np.testing.assert_allclose((modes**2).sum(axis=1), 1)
    np.testing.assert_allclose(modes @ modes[0], np.sinc(x / (2 * length)) ** 2, atol=0.006)


def test_sampled_germs_are_correlated_by_each_axis_length(rng):
    lengths, points = np.array([1.0, 0.5, 0.25]), np.vstack([np.zeros(3), 0.4 * np.eye(3)])
    ((_, values),) = Germs.draw(4000, lengths, np.full(3, 0.4), rng).at_points(points)
    assert_mean((values * values[0]).T, [1, *np.sinc(0.2 / lengths) ** 2])


def test_the_kernel_follows_equation_5_2(rng):
    mean, dispersion, germs = random_stiffness(rng), 0.6, 1.5 * rng.standard_normal((50, 21))
    packed = np.empty((50, 21))
    ElasticityField(mean, dispersion, 1, epsilon=0.1).write_stiffness(germs, packed, np.arange(50))
    root = linalg.sqrtm(mean / 1.1)
    for germ, stiffness in zip(germs, kelvin.unpack(packed), strict=True):
        factor = np.triu(kelvin.unpack(germ))
        shapes = 7 / (2 * dispersion**2) + (1 - np.arange(1, 7)) / 2
        np.fill_diagonal(
            factor, np.sqrt(2 * stats.gamma.ppf(special.ndtr(np.diag(factor)), shapes))
        )
        expected = mean / 11 + root @ factor.T @ factor @ root * dispersion**2 / 7
        np.testing.assert_allclose(stiffness, expected, atol=2e-5 * mean.max())


def test_the_field_has_its_mean_and_dispersion_and_is_positive_definite(rng):
    field = ElasticityField(np.eye(6), 0.4, 1.0, extent=1)
    samples = np.array([field.sample([[0.3, 0.1, 0.9]], rng)[0] for _ in range(1500)])
    assert_mean(samples, np.eye(6))
    assert_mean(((samples - np.eye(6)) ** 2).sum(axis=(1, 2)) / 6, 0.4**2)
    assert np.linalg.eigvalsh(samples).min() > 0


def test_a_realization_is_the_same_on_a_grid_and_at_points_in_any_order(rng):
    stiffness = ElasticityField(random_stiffness(rng), 0.3, (0.3, 0.2, 0.5)).realization(rng)
    axes = [np.sort(rng.random(count)) for count in (3, 4, 5)]
    on_grid, order = np.empty((60, 21)), rng.permutation(60)
    stiffness.fill_grid(axes, on_grid, np.arange(60).reshape(3, 4, 5))
    points = np.array(list(itertools.product(*axes)))
    np.testing.assert_allclose(stiffness(points[order]), kelvin.unpack(on_grid)[order], atol=1e-10)


def test_zero_dispersion_gives_the_mean_exactly(rng):
    mean = isotropic(bulk=109, shear=68.5)
    assert (ElasticityField(mean, 0, 0.2).sample(rng.random((4, 3)), rng) == mean).all()


def test_a_body_larger_than_the_extent_is_refused(rng):
    with pytest.raises(ValueError, match="extent="):
        ElasticityField(np.eye(6), 0.2, 0.1, extent=1).sample([[0, 0, 0], [2, 0, 0]], rng)
    with pytest.raises(ValueError, match="limit"):
        ElasticityField(np.eye(6), 0.2, 1e-4, extent=1)
