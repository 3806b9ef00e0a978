import numpy as np
import pytest
from scipy import stats

import plomfx
from plomfx import Estimate

LAW = stats.gamma(4)
TRUTHS = [
    (plomfx.mean("y"), 4.0),
    (plomfx.rms("y"), np.sqrt(20)),
    (plomfx.std("y"), 2.0),
    (plomfx.quantile("y", 0.9), LAW.ppf(0.9)),
    (plomfx.cvar("y", 0.9), LAW.expect(lb=LAW.ppf(0.9), conditional=True)),
    (plomfx.exceedance("y", 7.0), LAW.sf(7)),
]


@pytest.mark.parametrize(("statistic", "truth"), TRUTHS, ids=str)
def test_intervals_cover_a_skewed_truth_95_times_in_100(statistic, truth, rng):
    estimates = [statistic.estimate(sample) for sample in LAW.rvs((1000, 150), rng)]
    coverage = np.mean([x.low <= truth <= x.high for x in estimates])
    assert 0.95 - 3 * np.sqrt(0.95 * 0.05 / 1000) < coverage < 0.995


@pytest.mark.parametrize(("statistic", "truth"), TRUTHS, ids=str)
def test_location_scale_and_shape_give_the_statistic(statistic, truth):
    shapes = (LAW.ppf((np.arange(20_000) + 0.5) / 20_000) - 4) / 3
    value = statistic.of_family(np.array([4.0]), np.array([3.0]), shapes)
    assert value == pytest.approx(truth, rel=2e-3)


def test_a_tail_beyond_the_sample_is_unbounded(rng):
    for statistic in (plomfx.quantile("y", 0.999), plomfx.cvar("y", 0.999)):
        assert statistic.estimate(rng.random(50)).high == np.inf


def test_a_constraint_holds_only_if_its_whole_interval_does():
    estimate = Estimate(2, 1, 3)
    assert [(plomfx.mean("y") <= limit).holds(estimate) for limit in (0, 2.5, 3)] == [
        False,
        None,
        True,
    ]
    assert [(plomfx.mean("y") >= limit).holds(estimate) for limit in (1, 1.5, 4)] == [
        True,
        None,
        False,
    ]


def test_a_chained_comparison_does_not_lose_a_limit_silently():
    with pytest.raises(TypeError, match="two constraints"):
        _ = 1 <= plomfx.mean("y") <= 2
