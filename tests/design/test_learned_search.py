"""The search with method="plom"."""

import dataclasses
import json
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import plomfx
from plomfx.design import learned_surfaces
from plomfx.design.learned_surfaces import LearnedSurfaces
from plomfx.report.optimization import search_sections
from plomfx.surrogates.kernel_trend import WithSquares

HOW = {"random_state": 0, "workers": 1, "progress": False, "budget": 60, "batch_size": 10}
LINE = plomfx.DesignProblem({"x": (0, 1)}, plomfx.mean("y"))


def bowl(design, rng):
    return {"y": (design["x"] - 0.3) ** 2 + rng.normal(0, 0.02), "z": rng.normal(design["x"], 0.02)}


def fitted(x, y, rng):
    return LearnedSurfaces.fit(LINE, pd.DataFrame({"x": x, "y": y}), rng)


def of(surfaces, statistic, *designs):
    problem = dataclasses.replace(LINE, objective=statistic)
    return dataclasses.replace(surfaces, problem=problem)(np.array(designs)[:, None])[:, 0]


def test_location_and_scale_are_kernel_sums_over_the_learned_rows(rng):
    x = rng.random(120)
    surfaces = fitted(x, np.sin(7 * x) + (0.03 + 0.2 * x) * rng.standard_normal(120), rng)
    (law,), learned, standardize = surfaces.laws, surfaces.learned, surfaces.regression.standardize
    assert len(learned) == 480 and np.isin(learned[:, 0], x).mean() < 0.1
    offsets = (standardize(learned[:, :1]) - standardize(np.array([[0.5]])))[:, 0]
    weights = np.exp(-((offsets / law.trend.bandwidths[0]) ** 2) / 2)
    each = zip(*(np.split(a, 4) for a in (offsets, learned[:, 1], weights)), strict=True)
    mean = np.mean([np.polyfit(u, y, law.trend.degree, w=w**0.5)[-1] for u, y, w in each])
    assert of(surfaces, plomfx.mean("y"), 0.5)[0, 0] == pytest.approx(mean, abs=1e-5)
    weights = np.exp(-((offsets / law.deviations.bandwidths[0]) ** 2) / 2)
    scale = np.average(law.deviations.outputs[:, 0], weights=weights)
    assert law.scale(standardize(np.array([[0.5]]))) == pytest.approx(scale)


def test_every_statistic_matches_its_closed_form_at_an_edge_of_a_steep_surface(rng):
    count, x = 300, rng.random(300)
    surfaces = fitted(x, 20 * x**2 - 17 + rng.standard_normal(count), rng)
    z = stats.norm.ppf(0.9)
    # A quadric's value at an edge has the variance 9 / count, and a tail adds its own.
    for statistic, truth, variance in [
        (plomfx.mean("y"), 3, 9),
        (plomfx.rms("y"), np.sqrt(10), 9),
        (plomfx.std("y"), 1, 2),
        (plomfx.quantile("y", 0.9), 3 + z, 9 + 6),
        (plomfx.cvar("y", 0.9), 3 + stats.norm.pdf(z) / 0.1, 9 + 8),
        (plomfx.exceedance("y", 3), 0.5, (9 + 1) / (2 * np.pi)),
    ]:
        assert of(surfaces, statistic, 1.0)[0, 0] == pytest.approx(
            truth, abs=3 * np.sqrt(variance / count)
        ), statistic


def test_the_shape_of_the_law_may_change_with_the_design(rng):
    x = rng.random(400)
    surfaces = fitted(x, np.sign(x - 0.5) * (rng.exponential(size=400) - 1), rng)
    # One shape for all designs would be symmetric. About 120 runs serve each side.
    medians = of(surfaces, plomfx.quantile("y", 0.5), 0.1, 0.9) - of(
        surfaces, LINE.objective, 0.1, 0.9
    )
    assert medians[0] == pytest.approx(
        np.array([1, -1]) * (1 - np.log(2)), abs=2.5 * 0.78 / 120**0.5
    )


def test_the_draws_show_the_error_of_the_real_runs_and_not_that_of_the_learned_rows():
    scores = []
    for rng in map(np.random.default_rng, range(25)):
        x = rng.random(40)
        surfaces = fitted(x, x + 0.1 * rng.standard_normal(40), rng)
        value, *draws = of(surfaces, LINE.objective, 0.5)[:, 0]
        scores.append((value - 0.5) / np.std(draws))
    # Counting the learned rows as independent would double it.
    assert np.mean(np.square(scores)) ** 0.5 == pytest.approx(1, abs=3 / 50**0.5)


def test_every_round_follows_the_learned_set_and_the_intervals_do_not(monkeypatch):
    def misleading(*arguments):
        rows, near, bandwidth = learn(*arguments)
        rows[:, 1] -= rows[:, 0]
        counts.add(near.shape[1])
        return rows, near, bandwidth

    learn, counts = learned_surfaces._learn, set()
    monkeypatch.setattr(learned_surfaces, "_learn", misleading)
    misled = plomfx.optimize(LINE, bowl, method="plom", **HOW)
    chosen = misled.runs["x"][misled.runs["stage"] == "verify"].iloc[0]
    # The tilt moves the least from 0.3 to 0.8. Within √0.02 of it, the cost is within the noise.
    assert chosen == pytest.approx(0.8, abs=0.02**0.5)
    searched = misled.runs[misled.runs["stage"] != "verify"].groupby("batch").size().cumsum()
    assert len(searched) > 2 and set(searched) <= counts
    error = 0.02 / misled.verification_runs**0.5
    assert misled.objective.value == pytest.approx((misled.design["x"] - 0.3) ** 2, abs=3 * error)


def test_a_folder_resumes_and_may_switch_between_the_sequential_methods(tmp_path):
    def answer(method):
        return plomfx.optimize(LINE, bowl, method=method, folder=tmp_path, **HOW)

    learned, usual, again = answer("plom"), answer("sequential"), answer("plom")
    assert (learned.method, usual.method) == ("plom", "sequential")
    assert usual.design != learned.design and len(usual.runs) <= len(learned.runs) + 30
    assert (again.design, again.objective) == (learned.design, learned.objective)
    assert "learned set" in str(again) and "learned set" not in str(usual)
    copy = pickle.loads(pickle.dumps(again))
    np.testing.assert_array_equal(copy.surfaces.learned, learned.surfaces.learned)
    with pytest.raises(ValueError, match="method plom, not paper"):
        answer("paper")


def test_ask_and_tell_with_failures_a_choice_and_a_log_scale():
    def simulate(row):
        noise = np.random.default_rng(row["realization"]).normal(0, 0.05)
        y = np.log10(row["x"]) ** 2 + (row["kind"] != "b") + noise
        return row | {"y": np.nan if row["x"] > 40 else y}

    space = {"bounds": {"x": (1e-3, 100)}, "log": ["x"], "choices": {"kind": ["a", "b", "c"]}}
    problem = plomfx.DesignProblem(objective=plomfx.mean("y"), **space)
    search = plomfx.Search(problem, budget=80, random_state=0, method="plom")
    while len(batch := search.ask(16)):
        search.tell(list(map(simulate, batch.to_dict("records"))))
    result = search.result()
    assert result.method == "plom" and isinstance(result.surfaces, LearnedSurfaces)
    assert result.design["kind"] == "b" and 0.5 < result.design["x"] < 2


def test_a_front_shows_the_surfaces_of_both_objectives():
    front = plomfx.pareto_front(LINE, plomfx.mean("z"), bowl, points=2, method="plom", **HOW)
    for end, truth in zip(front.ends, (0.04, 0.5), strict=True):
        assert end.surfaces(np.array([[0.5]]))[0, 0, 0] == pytest.approx(truth, abs=0.03)
    maps, learned = search_sections(front)
    assert len(maps.items) == 3 and "Each round learned such rows anew" in learned.items[1]


def test_a_study_file_or_the_command_names_the_method(command, tmp_path, monkeypatch):
    monkeypatch.setattr("plomfx.studies.user.report.write_optimization", lambda *_: None)
    (tmp_path / "bowl.py").write_text("def f(x, rng):\n    return {'y': rng.normal(x['x'])}\n")
    text = 'budget = 20\nminimize = "mean(y)"\n[variables]\nx = [0, 1]\n[model]\n'
    (tmp_path / "study.toml").write_text(f'method = "plom"\n{text}python = "bowl.py:f"\n')
    command("optimize", "study.toml", "--workers", "1", "-o", "out")
    assert json.loads((tmp_path / "out" / "result.json").read_text())["method"] == "plom"
    (tmp_path / "runs.csv").write_text("x,y\n0,1\n1,2\n")
    (tmp_path / "study.toml").write_text(text + 'table = "runs.csv"\n')
    status, printed = command("optimize", "study.toml", "--method", "plom")
    assert status and '"plom" needs a model to run' in printed


def test_what_cannot_work_is_refused_before_any_run():
    table = pd.DataFrame({"x": [0.1, 0.5, 0.9], "y": [1.0, 2, 3]})
    for call, cause in [
        (lambda: plomfx.optimize(LINE, table, method="plom"), "need a simulator"),
        (lambda: plomfx.Search(LINE, runs=table, method="plom"), "a simulator's runs"),
        (lambda: plomfx.Search(LINE, method="paper"), "one of sequential, plom, not"),
        (lambda: plomfx.pareto_front(LINE, plomfx.mean("z"), print, method="paper"), "one of"),
        (lambda: plomfx.optimize(LINE, print, method="plom", explore={"x": (0, 2)}), "explore"),
    ]:
        with pytest.raises(ValueError, match=cause):
            call()


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(1, 8), st.sampled_from([2.0, np.inf]), st.integers(0, 1000))
def test_a_plane_with_squares_is_exact_for_a_sum_of_parabolas(dimension, bandwidth, seed):
    rng = np.random.default_rng(seed)
    points, (a, b) = rng.uniform(-1, 1, (70, dimension)), rng.standard_normal((2, dimension))
    values = 1 + points @ a + points**2 @ b
    found = WithSquares(1, (bandwidth,) * dimension).smooth(points[5:], values[5:], points[:5])
    np.testing.assert_allclose(found, values[:5], atol=1e-4)
