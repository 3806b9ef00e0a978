"""The parts of a table's law, each against a slow and obvious one."""

import dataclasses

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, stats

from plomfx.surrogates import Observations
from plomfx.surrogates.tables.mixture import Mixture
from plomfx.surrogates.tables.neighbours import Neighbours
from plomfx.surrogates.tables.process import TableProcess


@settings(max_examples=15)
@given(seed=st.integers(0, 1000), low=st.sampled_from([-np.inf, -1.0]), high=st.floats(1, 9))
def test_a_mixture_is_a_sum_of_truncated_normal_laws(seed, low, high):
    rng = np.random.default_rng(seed)
    weights, centres, widths = rng.dirichlet([1] * 4), rng.uniform(-1, 1, 4), rng.random(4) ** 3
    terms = stats.truncnorm((low - centres) / widths, (high - centres) / widths, centres, widths)
    mixture = Mixture.of(weights, centres, widths).within(np.array([[low]]), np.array([[high]]))
    levels = np.array([1e-6, 0.3, 0.5, 0.99])
    quantiles = mixture.quantile(levels[None])
    np.testing.assert_allclose(terms.cdf(quantiles.T) @ weights, levels, atol=1e-7)
    np.testing.assert_allclose(
        mixture.density(quantiles)[0], terms.pdf(quantiles.T) @ weights, 1e-6
    )
    mean = terms.mean() @ weights
    variance = (terms.var() + (terms.mean() - mean) ** 2) @ weights
    np.testing.assert_allclose(np.ravel(mixture.moments()), [mean, variance], 1e-6)
    drawn = np.exp(mixture.quantile((np.arange(20_000)[None] + 0.5) / 20_000))
    mean, variance = mixture.moments_of_exponential()
    np.testing.assert_allclose([drawn.mean(), drawn.std()], [mean[0], variance[0] ** 0.5], 0.03)


def test_shares_are_gaussian_kernel_sums_without_the_own_group(rng):
    x, classes, weights = rng.standard_normal((50, 3)), np.arange(50) % 4, rng.random(50)
    groups, bandwidths = np.arange(50) // 2, np.array([0.5, np.inf, 1])
    kernel = weights * np.exp(-(((x[:, None] - x) / bandwidths) ** 2).sum(axis=2) / 2)
    sums = (kernel * (groups[:, None] != groups)) @ np.eye(4)[classes]
    nearby = Neighbours(x, classes, weights, groups, bandwidths).near(x, groups)
    np.testing.assert_allclose(nearby.shares, sums / sums.sum(axis=1, keepdims=True), atol=1e-5)


@pytest.fixture
def process(rng):
    """Six groups of four designs, some of them repeated."""
    designs = np.append(np.arange(24), rng.integers(24, size=12))
    x = rng.standard_normal((24, 2))[designs]
    table = Observations.of(x, rng.normal(x[:, 0]), designs // 4)
    table = dataclasses.replace(table, scales=rng.uniform(1, 2, 36))
    return TableProcess.of(table, rng.normal(-0.5, 0.5, 7), is_labelled=False)


def test_the_process_has_the_gradient_of_its_cost(process):
    def cost(settings):
        return dataclasses.replace(process, settings=settings)._cost()

    slopes = optimize.approx_fprime(process.settings, cost, 1e-6)
    np.testing.assert_allclose(process._gradient(process._precision()), slopes, atol=1e-4)


@pytest.mark.parametrize("whole_groups", [False, True])
def test_held_out_forecasts_are_those_of_a_fit_without_the_rows(process, whole_groups):
    table, found = process.table, np.transpose(process.held_out(whole_groups))
    for row, own in enumerate(found):
        others = table.groups != table.groups[row] if whole_groups else np.arange(36) != row
        blind = TableProcess.of(table.take(others), process.settings, is_labelled=False)
        exact = blind.forecast(table.inputs[[row]], table.groups[[row]])
        np.testing.assert_allclose(own, np.ravel(exact), atol=1e-7)
