"""The best design of a table of experiments."""

import dataclasses
import json
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize as solvers

import plomfx
from plomfx.design.experiments.process import Process, Sites
from plomfx.report import write_report

SQUARE = plomfx.DesignProblem({"a": (0, 1), "b": (0, 1)}, plomfx.mean("y"))


def bowl(rng, count=60):
    table = pd.DataFrame(rng.random((count, 2)), columns=["a", "b"], index=range(2, count + 2))
    noise = rng.normal(0, 0.01, count)
    return table.assign(y=1 + (table.a - 0.3) ** 2 + (table.b - 0.6) ** 2 + noise)


def is_near_the_bottom(result):
    return result.design == pytest.approx({"a": 0.3, "b": 0.6}, abs=0.08)


def says(result, *words):
    return any(all(word in notice for word in words) for notice in result.notices)


@pytest.mark.parametrize("is_smooth", [False, True])
def test_the_process_pools_repeats_exactly_and_has_the_right_gradient(is_smooth, rng):
    inputs, outputs = rng.normal(size=(8, 2))[np.r_[0:8, 0:4]], rng.normal(size=12)
    vagueness, groups = np.r_[[0] * 7, 0.5, [0] * 4], np.r_[0:4, 4, 4, 5, 6, 7:11]
    sites, (one, other) = (
        Sites.of(inputs, outputs, vagueness, groups)[0],
        rng.normal(0, 0.5, (2, 6)),
    )

    def by_rows(settings):
        _, noise, gaps, shared = np.exp(settings[:4])
        covariance = Process(sites, settings, is_smooth).covariance(inputs, inputs)
        covariance += np.diag(noise + gaps * vagueness) + shared * np.outer(
            groups == 4, groups == 4
        )
        return (
            outputs @ np.linalg.solve(covariance, outputs) + np.linalg.slogdet(covariance)[1]
        ) / 2

    first, second = Process(sites, one, is_smooth), Process(sites, other, is_smooth)
    assert first._misfit - second._misfit == pytest.approx(by_rows(one) - by_rows(other))
    slopes = solvers.approx_fprime(one, lambda x: Process(sites, x, is_smooth).cost)
    np.testing.assert_allclose(first._gradient(), slopes, atol=1e-4)


def test_the_answer_stays_on_the_band_that_the_rows_cover(rng):
    a = rng.random(50)
    table = pd.DataFrame({"a": a, "b": (a + rng.normal(0, 0.05, 50)).clip(0, 1)})
    result = plomfx.optimize(SQUARE, table.assign(y=table.a - table.b + 0.3 * a))
    assert abs(result.design["a"] - result.design["b"]) < 0.2


def test_the_luck_of_the_best_row_is_not_reported_as_a_gain(rng):
    covered = 0
    for _ in range(10):
        result = plomfx.optimize(SQUARE, bowl(rng, 25).assign(y=rng.normal(size=25)))
        covered += result.objective.low <= 0 <= result.objective.high
    assert covered >= 8


def test_an_output_over_decades_is_a_mean_and_not_a_median(rng):
    table = bowl(rng, 200)
    table["y"] = np.exp(6 * table.a + rng.normal(0, 0.8, 200))
    result = plomfx.optimize(SQUARE, table)
    truth = np.exp(6 * result.design["a"] + 0.32)
    assert result.design["a"] < 0.1 and result.objective.low < truth < result.objective.high


def test_a_yield_stays_at_or_below_100(rng):
    table = bowl(rng)
    table["y"] = (130 * table.a + rng.normal(0, 3, 60)).clip(0, 100)
    objective = plomfx.optimize(dataclasses.replace(SQUARE, maximize=True), table).objective
    assert 80 < objective.low < objective.high == 100


@settings(max_examples=4)
@given(st.integers(0, 1000), st.integers(3, 5), st.sampled_from([1, 100]))
def test_shares_keep_their_sum_and_their_order(seed, count, whole):
    rng, names = np.random.default_rng(seed), list("abcde"[:count])
    shares = whole * rng.dirichlet([2] * count, 100)
    shares[:, :2].sort(axis=1)
    table = pd.DataFrame(shares, columns=names).assign(y=shares[:, 0] + rng.normal(0, 0.01, 100))
    problem = plomfx.DesignProblem(
        dict.fromkeys(names, (0, whole)), plomfx.mean("y"), maximize=True
    )
    search = plomfx.Search(problem, 50, seed, table)
    designs = pd.concat([search.ask(4)[names], pd.DataFrame([search.result().design])]) / whole
    np.testing.assert_allclose(designs.sum(axis=1), 1, atol=1e-9)
    np.testing.assert_allclose(designs, designs.round(4), atol=1e-12)
    assert (designs.a <= designs.b).all()


def test_a_pairing_and_a_choice_are_kept(rng):
    grades = rng.choice(["soft", "hard", "tough"], 45)
    density = pd.Series(grades).map({"soft": 2.7, "hard": 7.85, "tough": 4.43})
    table = pd.DataFrame({"grade": grades, "density": density, "a": rng.random(45)})
    table["y"] = density + table.a - 3 * (grades == "tough") + rng.normal(0, 0.05, 45)
    bounds, choices = {"density": (2, 8), "a": (0, 1)}, {"grade": ["soft", "hard", "tough", "new"]}
    result = plomfx.optimize(plomfx.DesignProblem(bounds, plomfx.mean("y"), choices=choices), table)
    assert (result.design["grade"], result.design["density"]) == ("tough", 4.43)
    assert says(result, "no row has", "'new'") and says(result, "fixes")


def test_a_column_that_matters_is_named_and_one_that_does_not_is_not(rng):
    table = bowl(rng).assign(oven=rng.choice(["old", "new"], 60), humidity=rng.random(60))
    result = plomfx.optimize(SQUARE, table.assign(y=table.y + 0.1 * (table.oven == "old")))
    assert says(result, "oven") and not says(result, "humidity")


@pytest.mark.parametrize("code", [np.inf, 1e10, 9999, -999, 900, -40])
def test_wild_cells_are_named_and_leave_the_optimum_alone(code, rng):
    table = bowl(rng)
    table.loc[[table.a.idxmin(), table.a.idxmax()], "y"] = code
    result = plomfx.optimize(SQUARE, table)
    assert is_near_the_bottom(result) and result.objective.high - result.objective.low < 0.1
    assert says(result, str(table.a.idxmin()), "outliers" if abs(code) <= 900 else "Failed")
    assert says(result, "bad side") == (code == 900) and result.best_row.outputs["y"] > 0.9


def test_a_spike_that_may_be_real_keeps_a_limit_from_being_established(rng):
    table = bowl(rng).assign(stress=rng.normal(10, 1, 60))
    problem = dataclasses.replace(SQUARE, constraints=[plomfx.mean("stress") <= 15])
    assert plomfx.optimize(problem, table).feasible
    table.loc[9, "stress"] = 700
    result = plomfx.optimize(problem, table)
    assert result.feasible is None and result.constraints[0].high > table.stress.mean()


def test_a_wild_value_that_its_repeat_bears_out_is_a_peak(rng):
    table = pd.concat([bowl(rng), pd.DataFrame({"a": 0.8, "b": 0.1, "y": [-30, -31]})])
    assert plomfx.optimize(SQUARE, table).design == pytest.approx({"a": 0.8, "b": 0.1}, abs=0.03)


def test_rows_with_gaps_are_used_and_named(rng):
    table = bowl(rng).assign(z=lambda rows: rows.a + rng.normal(0, 0.01, 60))
    table.loc[2:31, "y"], table.loc[32:, "z"], table.loc[40, "b"] = np.nan, np.nan, np.nan
    table.loc[41, "a"] = 250
    result = plomfx.optimize(
        dataclasses.replace(SQUARE, constraints=[plomfx.mean("z") >= 0.5]), table
    )
    assert result.feasible and 0.5 < result.design["a"] < 0.6
    assert says(result, "gaps: rows 2, 3") and says(result, "250 in row 41")


def test_the_best_row_meets_the_limits_and_is_in_every_form_of_the_result(rng, tmp_path):
    table = bowl(rng).assign(z=lambda rows: rows.b)
    table.loc[5, ["y", "z"]] = np.nan
    problem = dataclasses.replace(SQUARE, constraints=[plomfx.mean("z") <= 0.3])
    result, row = plomfx.optimize(problem, table), table[table.z <= 0.3].y.idxmin()
    result.save(tmp_path)
    write_report(pickle.loads(pickle.dumps(result)), tmp_path / "report.html")
    saved, page = (tmp_path / "result.json").read_text(), (tmp_path / "report.html").read_text()
    assert json.loads(saved)["best_row"]["row"] == row and len(result.runs) == 59
    for text in str(result), page:
        assert f"row {row}" in text and "no outputs yet: row 5" in text


def test_too_few_rows_and_text_among_numbers_are_refused(rng):
    with pytest.raises(ValueError, match="at least 6 independent runs"):
        plomfx.optimize(SQUARE, bowl(rng, 4))
    table = bowl(rng).astype(object)
    table.loc[7, "y"] = "lost"
    with pytest.raises(ValueError, match="row 7 has 'lost'"):
        plomfx.optimize(SQUARE, table)
