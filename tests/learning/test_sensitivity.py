import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks import sensitivity as cases
from plomfx import PLoM


def indices(table, inputs=None, outputs=None):
    return PLoM(random_state=0).fit(table).sensitivity(inputs or list(table)[:-1], outputs)


@pytest.mark.filterwarnings("ignore::plomfx.learning.DataNotice")
@pytest.mark.parametrize(
    "case",
    [
        cases.ishigami,
        cases.correlated,
        cases.mixture,
        cases.parabola,
        cases.factor_and_gaps,
        cases.power_law,
    ],
)
def test_all_three_kinds_match_their_closed_forms(case, rng):
    table, exact = case(400, rng)
    value, low, high = cases.estimate(table, 0)
    # A half-width is two standard errors.
    assert (np.abs(value - exact) <= high - low + 1e-3).all()
    assert np.abs(value - exact).max() < 0.1 and np.mean(high - low) < 0.12


def test_inputs_that_fix_each_other_share_their_effect_and_are_named():
    grid = pd.DataFrame(
        itertools.product(range(8), range(6), range(3)), columns=["shape", "u", "v"]
    )
    grid.insert(1, "area", np.array([3, 9, 1, 7, 2, 8, 4, 5.5])[grid["shape"]])
    found = indices(grid.assign(y=grid["area"] + grid["u"]))
    share = grid["area"].var() / (grid["area"].var() + grid["u"].var())
    expected = [[share, 0, share / 2]] * 2 + [[1 - share] * 3, [0] * 3, [0] * 3]
    np.testing.assert_allclose(found[["first", "total", "shapley"]], expected, atol=0.03)
    assert "in the data: shape, area." in found.attrs["notices"][0]


@pytest.mark.parametrize("inputs", [["a", "b", "c"], ["a", "b", "c", "load"]])
def test_repeats_of_a_design_do_not_make_its_inputs_dependent(inputs, rng):
    table = pd.DataFrame(np.repeat(rng.random((20, 3)), 6, axis=0), columns=["a", "b", "c"])
    table["load"] = np.tile(rng.random(6), 20)
    found = indices(table.assign(y=table["a"] + rng.normal(0, 0.01, 120)), inputs, ["y"])
    assert not found.attrs["notices"] and found.loc[("y", "a"), "shapley"] > 0.98


def test_noise_has_its_own_share_and_a_constant_has_none(rng):
    x = rng.standard_normal(400)
    found = indices(
        pd.DataFrame({"x": x, "c": 1.0, "k": 2.0, "y": x + rng.normal(0, 1, 400)}), ["x", "c"]
    )
    np.testing.assert_allclose(found.loc["y", "shapley"], [0.5, 0, 0.5], atol=0.1)
    assert not found.loc["k"].any(axis=None) and not found.attrs["notices"]


@settings(max_examples=5)
@given(st.integers(0, 100), st.integers(8, 40), st.integers(1, 4), st.floats(0, 3))
def test_shapley_effects_sum_to_one_within_their_intervals(seed, rows, size, dependence):
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((rows, size)) + dependence * rng.standard_normal((rows, 1))
    found = indices(pd.DataFrame(x).assign(y=np.sin(x).sum(axis=1) * 1e9))
    assert found["shapley"].sum() == pytest.approx(1)
    for kind in cases.KINDS:
        assert found[kind].between(found[f"{kind}_low"], found[f"{kind}_high"]).all()
    assert found.stack().between(0, 1).all()
