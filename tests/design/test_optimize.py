import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import plomfx
from plomfx.design.search import paper
from plomfx.design.search.grid_search import best_candidates
from plomfx.runs import SimulationError, realization_rng

BOUNDS = {"x": (0, 1), "y": (0, 1)}


def cost(x, y):
    return 1 + (x - 0.3) ** 2 + (y - 0.6) ** 2


def bowl(design, rng):
    x, y = design.values()
    return {
        "cost": cost(x, y) + 0.1 * rng.standard_normal(),
        "load": x + y + 0.1 * rng.standard_normal(),
    }


def problem(limit=0.7):
    return plomfx.DesignProblem(BOUNDS, plomfx.mean("cost"), [plomfx.mean("load") <= limit])


def optimize(problem, simulate=bowl, **options):
    return plomfx.optimize(
        problem, simulate, **{"random_state": 0, "workers": 1, "budget": 200, **options}
    )


def test_answers_on_an_active_constraint_are_feasible_near_optimal_and_covered():
    right = covered = 0
    for seed in range(20):
        result = optimize(problem(), random_state=seed, budget=300)
        x, y = result.design.values()
        right += result.feasible is True and x + y <= 0.7 and cost(x, y) < 1.03 * cost(0.2, 0.5)
        covered += result.objective.low <= cost(x, y) <= result.objective.high
    assert right >= 16 and covered >= 16


def test_the_runs_are_all_calls_and_the_answer_comes_from_fresh_ones():
    calls = []
    result = optimize(problem(), lambda design, rng: calls.append(design) or bowl(design, rng))
    runs = result.runs
    assert runs[["x", "y"]].to_dict("records") == calls and len(calls) <= 200
    fresh, earlier = runs.iloc[-result.verification_runs :], runs.iloc[: -result.verification_runs]
    assert (fresh[["x", "y"]] == pd.Series(result.design)).all(axis=None)
    assert (
        fresh["realization"].is_unique
        and not fresh["realization"].isin(earlier["realization"]).any()
    )
    assert result.objective.value == pytest.approx(fresh["cost"].mean())
    replayed = bowl(calls[7], realization_rng(result.seed, runs["realization"][7]))
    assert replayed["cost"] == runs["cost"][7]


def test_an_easy_problem_stops_early():
    def quiet(design, rng):
        return {"cost": cost(*design.values()) + 1e-3 * rng.standard_normal(), "load": 0.1}

    result = optimize(problem(), quiet, budget=600)
    assert len(result.runs) < 300 and result.feasible
    assert list(result.design.values()) == pytest.approx([0.3, 0.6], abs=0.02)


def test_when_nothing_is_feasible_it_says_so_and_gives_the_nearest_design():
    result = optimize(problem(limit=-0.5))
    assert result.feasible is False and "No feasible design" in str(result)
    assert sum(result.design.values()) < 0.1


def test_a_limit_that_the_runs_cannot_resolve_is_not_established(tmp_path):
    rare = plomfx.DesignProblem(BOUNDS, plomfx.mean("cost"), [plomfx.quantile("load", 0.9999) <= 5])
    result = optimize(rare)
    result.save(tmp_path)
    assert result.feasible is None
    assert json.loads((tmp_path / "result.json").read_text())["constraints"][0]["high"] is None


@pytest.mark.parametrize("dimension", [1, 3, 5])
def test_it_maximizes_above_a_lower_limit_in_any_dimension(dimension):
    def hill(design, rng):
        x = np.array(list(design.values()))
        return {"gain": 10 - ((x - 0.4) ** 2).sum() + 0.02 * rng.standard_normal(), "first": x[0]}

    bounds = {f"x{i}": (0, 1) for i in range(dimension)}
    hilltop = plomfx.DesignProblem(
        bounds, plomfx.mean("gain"), [plomfx.mean("first") >= 0.6], maximize=True
    )
    result = optimize(hilltop, hill, budget=400)
    assert result.feasible and result.objective.value > 9.96 - 0.03


def test_a_chance_constraint_is_met():
    chance = plomfx.DesignProblem(
        BOUNDS, plomfx.mean("cost"), [plomfx.exceedance("load", 0.8) <= 0.1]
    )
    result = optimize(chance, budget=600)
    assert result.feasible and 0.5 < sum(result.design.values()) < 0.8 - 0.128


def test_a_table_gives_intervals_that_cover_the_truth_at_the_chosen_design(rng):
    covered = wrongly_feasible = 0
    for _ in range(20):
        x, y = rng.random((2, 200))
        noise = 0.1 * rng.standard_normal((2, 200))
        table = pd.DataFrame(
            {"x": x, "y": y, "cost": cost(x, y) + noise[0], "load": x + y + noise[1]}
        )
        result = optimize(problem(), table)
        x, y = result.design.values()
        covered += result.objective.low <= cost(x, y) <= result.objective.high
        wrongly_feasible += result.feasible is True and x + y > 0.7
    assert covered >= 17 and wrongly_feasible <= 1


def test_rows_of_one_realization_count_once_in_a_table(rng):
    x, y = rng.random((2, 400))
    realization = np.arange(400) // 40
    shared = 0.2 * rng.standard_normal(10)[realization]
    table = pd.DataFrame({"x": x, "y": y, "cost": cost(x, y) + shared, "realization": realization})
    objective = optimize(plomfx.DesignProblem(BOUNDS, plomfx.mean("cost")), table).objective
    assert objective.high - objective.low > 2 * 1.96 * shared.std() / np.sqrt(10)


def test_the_papers_method_runs_five_repeats_in_a_wider_box_and_answers_inside_the_bounds(
    monkeypatch,
):
    monkeypatch.setattr(paper, "GRID_POINTS", 400)
    result = optimize(problem(), method="paper", explore={"y": (-0.5, 1)}, budget=203)
    assert (result.runs.groupby("x").size() == 5).all() and len(result.runs) == 200
    assert result.runs["y"].min() < 0 <= result.design["y"] and result.verification_runs == 0
    assert cost(*result.design.values()) < 1.15


@given(st.integers(0, 1000), st.floats(-1, 1.5))
def test_grid_search_is_the_obvious_search(seed, limit):
    values = np.random.default_rng(seed).random((3, 2, 50))
    for (costs, loads), best in zip(values, best_candidates(problem(limit), values), strict=True):
        allowed = np.flatnonzero(loads <= limit)
        assert best == (allowed[costs[allowed].argmin()] if len(allowed) else loads.argmin())


@pytest.mark.parametrize(
    ("simulate", "cause"),
    [
        (lambda design, rng: {"cost": 1.0}, "no 'load'"),
        (lambda design, rng: {"cost": np.nan, "load": 1}, "cost = nan"),
        (lambda design, rng: 1.0, "not a dict"),
        (lambda design, rng: 1 / 0, "first 10 runs all failed.*ZeroDivisionError"),
    ],
)
def test_a_faulty_simulator_is_named(simulate, cause):
    with pytest.raises(SimulationError, match=cause):
        optimize(problem(), simulate)


@pytest.mark.parametrize(
    "option", [{"budget": 3}, {"budget": 10**7}, {"method": "x"}, {"workers": 0}, {"tolerance": -1}]
)
def test_a_bad_option_is_named(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        optimize(problem(), **option)


def test_a_bad_problem_is_named():
    with pytest.raises(ValueError, match="bounds of 'x'"):
        plomfx.DesignProblem({"x": (1, 0)}, plomfx.mean("cost"))
    with pytest.raises(ValueError, match="used twice"):
        plomfx.DesignProblem({"cost": (0, 1)}, plomfx.mean("cost"))


def test_a_search_keeps_the_outputs_that_are_arrays():
    def with_curve(design, rng):
        level = design["x"] + 0.1 * rng.normal()
        return {"level": level, "curve": level * np.arange(3)}

    stated = plomfx.DesignProblem({"x": (0, 1)}, plomfx.mean("level"))
    result = plomfx.optimize(stated, with_curve, budget=20, random_state=0, workers=1)
    assert np.array_equal(result.arrays["curve"], np.outer(result.runs["level"], np.arange(3)))
