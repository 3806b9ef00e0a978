"""The run that stands for a statistic, and whether a limit is active."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from plomfx import cvar, exceedance, mean, quantile, rms, std
from plomfx.design.limiting import Criterion, runs_at


def criterion(values, statistic, limit=None):
    runs = pd.DataFrame({"run": range(len(values)), "y": values})
    worst = 1 if limit is None else limit.sign
    return Criterion(statistic, statistic.estimate(np.array(values, float)), worst, runs, limit)


@given(st.integers(0, 1000), st.integers(20, 300), st.floats(0.01, 0.99), st.floats(-9, 9))
def test_a_quantiles_run_has_that_share_of_the_runs_below_it(seed, count, share, power):
    values = 10**power * np.random.default_rng(seed).lognormal(size=count)
    found = criterion(values, quantile("y", share)).run["y"]
    assert abs((values < found).sum() + 0.5 - share * count) <= 1.5
    level = np.median(values)
    for limit in exceedance("y", level) <= 1 - share, exceedance("y", level) >= 1 - share:
        assert criterion(values, limit.statistic, limit).run["y"] == found


@pytest.mark.parametrize(
    ("sign", "statistic", "expected"),
    [
        (1, mean("y"), 50),
        (-1, rms("y"), -58),
        (-1, std("y"), -79),
        (1, cvar("y", 0.8), 90),
        (1, exceedance("y", 89.5), 95),
        (1, exceedance("y", 200), 100),
    ],
)
def test_each_statistic_has_a_run_of_its_own(sign, statistic, expected):
    values = sign * np.random.default_rng(0).permutation(101)
    assert criterion(values, statistic).run["y"] == expected


def test_a_probability_of_zero_is_active_only_if_the_runs_come_near_the_level(rng):
    values = rng.normal(100, 10, 150)
    near, far = (exceedance("y", level) <= 0.05 for level in (values.max() + 0.1, 200))
    found = [criterion(values, x.statistic, x) for x in (near, far)]
    assert [x.estimate.value for x in found] == [0, 0]
    assert found[0].margin < found[1].margin and not found[1].is_at_limit
    tight = exceedance("y", np.sort(values)[-2]) <= 0.05
    assert criterion(values, tight.statistic, tight).is_at_limit


def test_only_fresh_runs_of_the_full_model_that_succeeded_are_shown():
    runs = pd.DataFrame(
        {
            "stage": ["refine", "cheap verify", "verify", "verify", "verify"],
            "run_fidelity": [0, 1, 0, 0, 0],
            "alloy": ["a", "a", "a", "a", "b"],
            "failure": ["", "", "crash", "", ""],
        }
    )
    assert list(runs_at(runs, {"alloy": "a"}).index) == [3]
    assert list(runs_at(runs[:3], {"alloy": "a"}).index) == [0]
