"""Outputs over many decades, misfit, gaps between the runs, and designs chosen by luck."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.stats import qmc

import plomfx
from plomfx.design.control import merge_models
from plomfx.design.learned_surfaces import LearnedSurfaces
from plomfx.design.logarithms import Logarithms
from plomfx.design.surfaces import Surfaces
from plomfx.runs import FIDELITY

SQUARE = {"x": (0, 1), "y": (0, 1)}


def scattered(count):
    return pd.DataFrame(qmc.Halton(2, rng=0).random(count), columns=["x", "y"])


def stress(runs):
    return 10 ** (4 - 3 * runs["x"] - 3 * runs["y"]).to_numpy()


def logarithms(runs, values):
    ones = np.ones(len(runs))
    return Logarithms.fit(runs.to_numpy(), values[:, None], np.arange(len(runs)), ones)


@settings(max_examples=6, deadline=None, derandomize=True)
@given(st.sampled_from([-1e6, -1, 1e-3]), st.floats(-1e3, -2))
def test_a_margin_is_logged_from_its_own_end(unit, shift):
    runs = scattered(30)
    values = unit * (stress(runs) + shift)
    found = logarithms(runs, values)
    assert found.is_logged[0] and found.sides[0] == np.sign(unit)
    np.testing.assert_allclose(found.restore(found(values[:, None]))[:, 0], values, rtol=1e-9)


def test_an_outlier_is_no_reason_for_a_shifted_logarithm(rng):
    values = rng.standard_normal(40) + 500 * (np.arange(40) == 7)
    assert not logarithms(scattered(40), values).is_logged[0]


@pytest.mark.parametrize("side", [1, -1])
def test_the_statistics_of_a_margin_are_right_near_its_limit(side, rng):
    runs = scattered(150)
    runs["m"] = side * (stress(runs) * rng.normal(1, 0.1, 150) - 10)
    limits = [plomfx.quantile("m", 0.9) <= 0, plomfx.exceedance("m", 0) <= 0.5]
    surfaces = Surfaces.fit(plomfx.DesignProblem(SQUARE, plomfx.mean("m"), limits), runs, rng)
    value, *draws = surfaces(np.array([[0.5, 0.5]]))[:, :, 0]
    errors = np.std(draws, axis=0)
    assert errors[0] < 1 and (abs(value - [0, stats.norm.ppf(0.9), 0.5]) < 4 * errors).all()


def test_a_cheap_model_that_is_off_by_a_factor_is_corrected_over_many_decades(rng):
    runs = scattered(100)
    full = stress(runs) * rng.normal(1, 0.1, 100)
    runs = runs.assign(realization=range(100), s=full * (0.5 + 0.3 * runs["x"]), **{FIDELITY: 1})
    both = pd.concat([runs, runs.assign(s=full, **{FIDELITY: 0})[::5]], ignore_index=True)
    merged, _ = merge_models(plomfx.DesignProblem(SQUARE, plomfx.mean("s")), both)
    np.testing.assert_allclose(merged["s"], full, rtol=0.03)


def test_a_wavy_mean_is_no_scatter_of_the_learned_rows(rng):
    runs = scattered(60)
    runs["f"] = 20 * runs["x"] ** 2 + 5 * np.sin(6 * runs["y"]) + rng.normal(0, 0.1, 60)
    surfaces = LearnedSurfaces.fit(plomfx.DesignProblem(SQUARE, plomfx.std("f")), runs, rng)
    # The mean takes about 20 of the runs' degrees of freedom.
    assert surfaces(np.array([[0.5, 0.5]]))[0, 0, 0] == pytest.approx(0.1, rel=4 / 80**0.5)


def test_the_learned_surfaces_are_unsure_far_from_the_runs(rng):
    x = np.append(np.linspace(0, 0.3, 10), np.linspace(0.9, 1, 4))
    runs = pd.DataFrame({"x": x, "f": np.sin(12 * x)})
    problem = plomfx.DesignProblem({"x": (0, 1)}, plomfx.mean("f"))
    value, *draws = LearnedSurfaces.fit(problem, runs, rng)(np.array([[0.15], [0.65]]))[:, 0]
    near, far = np.std(draws, axis=0)
    assert far > 10 * near and abs(value[1] - np.sin(12 * 0.65)) < 3 * far


@pytest.mark.parametrize("budget", [100, 46])
def test_a_design_that_fresh_runs_contradict_is_left_or_else_named(budget):
    search = plomfx.Search(
        plomfx.DesignProblem({"x": (0, 1)}, plomfx.mean("f")), budget=budget, random_state=0
    )
    rng = np.random.default_rng(0)
    # The search's own runs are lucky at the upper bound, and the verification's are not.
    while len(batch := search.ask(10)):
        x, is_fresh = batch["x"], batch["stage"] == "verify"
        search.tell(
            batch.assign(f=5 - x + 3 * (is_fresh & (x > 0.99)) + rng.normal(0, 0.3, len(x)))
        )
    result = search.result()
    is_named = any("than this design was chosen for" in each for each in result.notices)
    assert (result.design["x"] > 0.99) == is_named == (budget < 60)
