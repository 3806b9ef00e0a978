"""Both tails, failed runs, narrow intervals and further statistics, as results give them."""

import dataclasses

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import plomfx
from plomfx.design.numbers import with_interval
from plomfx.design.search.questions import _is_same
from plomfx.estimate import Estimate

QUIET = {"random_state": 0, "workers": 1, "progress": False}


def test_cvar_below_one_half_is_the_mean_of_the_lower_tail(rng):
    true, lower = -stats.norm.pdf(stats.norm.ppf(0.05)) / 0.05, plomfx.cvar("y", 0.05)
    sample = rng.normal(size=4000)
    found, upper = lower.estimate(sample), plomfx.cvar("y", 0.95).estimate(-sample)
    assert found.low < true < found.high < found.low + 0.3
    assert (found.low, found.high) == pytest.approx((-upper.high, -upper.low))
    assert lower.estimate(sample[:20]).low == -np.inf
    assert lower.of_family(np.array([5.0]), np.array([2.0]), sample) == pytest.approx(
        5 + 2 * found.value
    )


def test_a_search_keeps_the_lower_tail_above_its_limit():
    def simulate(design, rng):
        return {"cost": design["x"], "margin": design["x"] + 0.1 * rng.normal()}

    limit = plomfx.cvar("margin", 0.2) >= 0.3
    problem = plomfx.DesignProblem({"x": (0, 1)}, plomfx.mean("cost"), [limit])
    result = plomfx.optimize(problem, simulate, budget=120, **QUIET)
    assert result.feasible and 0.44 < result.design["x"] < 0.56 and not result.notices


def test_failed_runs_leave_quantiles_in_order_and_widen_both_ends():
    def simulate(design, rng):
        return {"y": y if (y := rng.normal()) > -1.5 else np.nan}

    asked = [plomfx.quantile("y", p) for p in (0.2, 0.25, 0.3)]
    limits = [asked[1] >= -2, plomfx.cvar("y", 0.9) >= 0]
    result = plomfx.propagate(simulate, {}, 120, statistics=asked, constraints=limits, **QUIET)
    found = [result.estimates[0, x] for x in asked]
    assert result.failures and found[0].value < found[1].value < found[2].value
    assert all(
        x.low < stats.norm.ppf(y.probability) < x.high for x, y in zip(found, asked, strict=True)
    )
    assert "runs that succeeded" in str(result) and "the highest 10 % of y" in str(result)


@given(st.floats(-1e5, 1e5), st.floats(1e-3, 1e3))
def test_an_interval_is_written_with_the_digits_that_show_its_width(value, width):
    estimate = Estimate(value, value - width / 2, value + width / 2)
    for text in str(estimate), with_interval(estimate):
        low, high = map(float, text.partition("[")[2].rstrip("]").split(","))
        assert high - low == pytest.approx(width, rel=0.34)


def test_a_folder_knows_a_question_whose_level_is_written_as_a_whole_number():
    one, same, other = ({"constraints": [f"exceedance(y, {x}) <= 0.1"]} for x in (1.0, 1, 10))
    assert _is_same(one, same) and not _is_same(one, other)


@pytest.mark.parametrize("scatter", [0, 0.1])
def test_further_statistics_come_from_independent_runs_at_the_answer(scatter):
    def simulate(design, rng):
        noise = scatter and scatter * rng.normal()
        return {"cost": (design["x"] - 0.5) ** 2 + noise, "other": 3 + noise}

    problem = plomfx.DesignProblem({"x": (0, 1)}, plomfx.mean("cost"))
    result = plomfx.optimize(problem, simulate, budget=60, **QUIET)
    result = dataclasses.replace(result, statistics=[plomfx.std("other")])
    (found,) = result.further
    assert found.estimate.low <= scatter <= found.estimate.high < 0.3
    assert not (scatter and found.runs["mirrored"].any()) and "std(other)" in str(result)
    assert result.to_dict()["statistics"][0]["value"] == found.estimate.value


def test_a_front_is_evenly_spaced_and_leaves_no_text_to_noise():
    def simulate(design, rng):
        mass = design["t"] * {"light": 1, "heavy": 3}[design["alloy"]]
        return {"mass": mass, "life": design["t"] * (1 + 0.1 * rng.normal())}

    choices, life = {"alloy": ["heavy", "light"]}, plomfx.quantile("life", 0.2)
    problem = plomfx.DesignProblem({"t": (2, 6)}, plomfx.mean("mass"), choices=choices)
    options = {"maximize_second": True, "points": 4, "budget": 160, **QUIET}
    front = plomfx.pareto_front(problem, life, simulate, **options)
    assert [x.design["alloy"] for x in front.points] == ["light"] * 4
    np.testing.assert_allclose(np.diff([x.design["t"] for x in front.points]), 4 / 3, rtol=0.25)
    assert "minimize mean(mass) and maximize quantile(life, 0.2)" in str(front)
