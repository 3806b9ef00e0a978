"""The planners with runs in progress, and the surfaces that a result carries."""

import pickle

import numpy as np
import pandas as pd
import pytest

from plomfx import DesignProblem, Search, mean, optimize, pareto_front, quantile, rms
from plomfx.design import Statistic
from plomfx.design.search.cheap import CheapSearch
from plomfx.design.search.choice import choose
from plomfx.design.search.front import TradeOff, with_second_objective
from plomfx.design.search.grid_search import best_candidates, unit_grid
from plomfx.design.search.optimum import Optimum
from plomfx.design.search.paper import OneShot
from plomfx.design.search.schedule import Schedule
from plomfx.design.search.sequential import Phase, Sequential
from plomfx.estimate import estimate_mean
from plomfx.runs import FIDELITY, RunStore, realization_rng

#: The least cost is 0.5, at x = 0.5 and y = 0.3.
PROBLEM = DesignProblem({"x": (0, 1), "y": (0, 1)}, mean("cost"), [mean("load") <= 0.5])
QUIET = {"workers": 1, "progress": False}


def exact(design, rng):
    return {"cost": design["x"] + (design["y"] - 0.3) ** 2, "load": 1 - design["x"]}


def noisy(design, rng):
    return {name: x + 0.05 * rng.normal() for name, x in exact(design, rng).items()}


def coarse(design, rng):
    return {name: 1.1 * x for name, x in noisy(design, rng).items()}


def run_without_waiting(planner, models, workers, seed):
    """Keep the workers busy, and let a random third of their runs end between proposals."""
    rng, phases = np.random.default_rng(seed), []
    with RunStore.open(None, {}, seed) as store:
        while True:
            finished, pending = store.finished(), store.in_progress()
            idle = workers - len(pending)
            batch = planner.propose(finished, pending, idle) if idle > 1 else None
            if batch is None and pending.empty:
                return planner.answer(finished), finished, phases
            if batch is not None:
                assert not set(batch.realizations) & {*finished.realization, *pending.realization}
                phases.append((batch.stage, len(pending)))
                designs = list(map(PROBLEM.named, batch.designs))
                store.plan(batch.stage, designs, batch.realizations, fidelities=batch.fidelities)
            runs = store.pending()
            for index in rng.permutation(len(runs))[: max(len(runs) // 3, workers // 3)]:
                store.record(runs[index], runs[index].execute(models[runs[index].fidelity]))


@pytest.mark.parametrize("cheap", [False, True])
def test_a_search_with_runs_in_progress_keeps_its_budget_and_finds_the_optimum(cheap):
    budget, seed = (240, 0) if cheap else (160, 1)
    planner = Sequential(Schedule(PROBLEM, budget, seed, draws=True), Optimum(0.01))
    planner = CheapSearch(planner) if cheap else planner
    answer, runs, phases = run_without_waiting(planner, [noisy, coarse], 24, seed)
    assert len(runs) <= budget and runs[FIDELITY].any() == cheap
    assert {stage for stage, pending in phases if pending} >= {"refine", "verify"}
    truth = exact(PROBLEM.named(answer.design), None)
    assert truth["load"] <= 0.5 and truth["cost"] < 0.6
    for estimate, value in zip(answer.estimates, truth.values(), strict=True):
        assert abs(estimate.value - value) < estimate.high - estimate.low


def test_a_deterministic_model_is_not_run_again_at_a_design_in_progress():
    planner = Sequential(Schedule(PROBLEM, 60, 0, draws=False), Optimum(0))
    answer, runs, _ = run_without_waiting(planner, [exact], 12, 0)
    assert answer.deterministic and answer.estimates[0].value == pytest.approx(0.5, abs=0.01)
    assert (runs.stage == "refine").sum() > 20
    assert runs[runs.stage != "explore"].duplicated(["x", "y"]).sum() <= 3


def test_a_front_and_the_papers_scheme_count_the_runs_in_progress():
    both = with_second_objective(DesignProblem(PROBLEM.bounds, mean("cost")), mean("load"), False)
    planner = Sequential(Schedule(both, 100, 0, draws=True), TradeOff(3))
    answers, runs, _ = run_without_waiting(planner, [noisy], 18, 0)
    assert 97 < len(runs) <= 100
    assert [round(answer.design[0], 1) for answer in (answers[0], answers[-1])] == [0, 1]
    paper = OneShot(PROBLEM, 50, 0, PROBLEM.space)
    whole = paper.propose(runs[:0], runs[:0], None)
    assert np.array_equal(paper.propose(runs[:7], runs[7:12], 9).designs, whole.designs[12:21])


def test_the_phases_follow_from_the_runs():
    planner = Sequential(Schedule(PROBLEM, 100, 0, draws=True), Optimum(0))
    runs = optimize(PROBLEM, noisy, budget=100, random_state=0, tolerance=0, **QUIET).runs
    runs = runs.assign(**{FIDELITY: 0})

    def phase(finished, planned):
        return Phase.of(planner.state(runs[:finished], runs[finished:planned], None))

    assert [phase(0, 0), phase(2, 10), phase(8, 10)] == [Phase.EXPLORE, Phase.EXPLORE, Phase.REFINE]
    assert [phase(20, 39), phase(20, 40), phase(70, 70)] == [Phase.REFINE, *[Phase.VERIFY] * 2]


def test_the_runs_that_end_first_do_not_bias_the_search():
    """High loads take longest, so the runs that have ended understate the load."""
    problem = DesignProblem({"x": (0.5, 3)}, mean("cost"), [mean("stress") <= 1])
    search, running, now = Search(problem, 150, random_state=0), [], 0
    while len(batch := search.ask(40 - len(running), [row for _, row in running])) or running:
        for row in batch.to_dict("records"):
            load = realization_rng(0, row["realization"]).lognormal(0, 0.3)
            running.append((now + load**3, row | {"cost": row["x"], "stress": load / row["x"]}))
        running.sort(key=lambda each: each[0])
        search.tell([row for _, row in running[:8]])
        now, running = running[:8][-1][0], running[8:]
    assert 1 < search.result().design["x"] / np.exp(0.3**2 / 2) < 1.3


def test_a_cheap_model_with_too_little_scatter_misleads_no_quantile():
    def full(design, rng):
        return {"cost": design["x"], "stress": rng.lognormal(0, 0.2) / design["x"]}

    def halved(design, rng):
        return {name: value / 2 for name, value in full(design, rng).items()}

    problem = DesignProblem({"x": (0.5, 3)}, mean("cost"), [quantile("stress", 0.9) <= 1])
    result = optimize(problem, full, cheap=halved, budget=240, random_state=0, **QUIET)
    values = result.surfaces(np.array([[1.3]]))[:, 1, 0]
    assert abs(values[0] - np.exp(0.2 * 1.2816) / 1.3) < 3 * values[1:].std() < 0.2
    own = result.runs[result.runs[FIDELITY] == 0]
    both, alone = (optimize(problem, runs, random_state=0) for runs in (result.runs, own))
    assert both.constraints == alone.constraints


def test_a_statistic_that_no_run_moves_is_not_established():
    class excess(Statistic):
        def estimate(self, sample, confidence=0.95):
            return estimate_mean((sample - 1).clip(0), confidence)

    found = excess("y").estimate_with_gaps(np.linspace(0, 0.9, 30), 1, 0.95)
    assert (excess("y") <= 0.01).holds(found) is None


@pytest.mark.parametrize("count", [3, 20])
def test_ask_and_tell_goes_on_while_runs_are_in_progress(count):
    budget = 40 if count == 3 else 120
    search, pending = Search(PROBLEM, budget, random_state=0), pd.DataFrame()
    while len(batch := search.ask(count, pending)) or len(pending):
        assert len(batch) <= count
        rows = pending.to_dict("records")
        search.tell([row | noisy(row, realization_rng(0, row["realization"])) for row in rows])
        pending = batch
    assert len(search.runs) == search.runs.realization.nunique() <= budget
    result = search.result()
    assert result.verification_runs > budget / 4 and result.design["x"] >= 0.5


def test_pending_rows_that_were_told_or_lack_their_labels():
    search = Search(PROBLEM, 100, random_state=0)
    first = search.ask(20)
    search.tell([row | noisy(row, np.random.default_rng(1)) for row in first.to_dict("records")])
    assert search.ask(5, first).equals(search.ask(5))
    with pytest.raises(ValueError, match="lack 'realization'"):
        search.ask(5, first.drop(columns="realization"))


@pytest.mark.parametrize("cheap", [None, coarse])
def test_a_result_has_the_surfaces_that_chose_it_also_after_resuming(cheap, tmp_path, monkeypatch):
    chosen = []

    def spy(surfaces, *arguments):
        chosen.append((choice := choose(surfaces, *arguments), surfaces))
        return choice

    monkeypatch.setattr("plomfx.design.search.state.choose", spy)
    arguments = {"budget": 200, "cheap": cheap, "random_state": 1, "folder": tmp_path, **QUIET}
    result = optimize(PROBLEM, noisy, **arguments)
    design, grid = list(result.design.values()), unit_grid(2, 25)
    assert any(x is result.surfaces and list(choice.design) == design for choice, x in chosen)
    for again in optimize(PROBLEM, noisy, **arguments), pickle.loads(pickle.dumps(result)):
        assert again.surfaces is not result.surfaces
        assert np.array_equal(again.surfaces(grid), result.surfaces(grid))


def test_the_papers_answer_is_the_best_point_of_its_own_surfaces(monkeypatch):
    monkeypatch.setattr("plomfx.design.search.paper.GRID_POINTS", 400)
    monkeypatch.setattr("plomfx.design.search.paper.RESAMPLES", 3)
    result = optimize(PROBLEM, noisy, budget=60, method="paper", random_state=0, **QUIET)
    grid = unit_grid(2, 400)
    values = pickle.loads(pickle.dumps(result)).surfaces(grid)
    best = best_candidates(PROBLEM, values)[0]
    assert list(grid[best]) == list(result.design.values())
    assert values[0, 0, best] == result.objective.value


def test_a_fronts_surfaces_are_from_before_its_verification():
    problem = DesignProblem(PROBLEM.bounds, mean("cost"))
    front = pareto_front(problem, rms("load"), noisy, points=2, budget=60, random_state=0, **QUIET)
    point = front.points[0]
    assert len(point.fit.runs) == (front.runs.stage != "verify").sum()
    cost, load = point.surfaces(np.array([[0.4, 0.3]]))[0, :, 0]
    assert (cost, load) == pytest.approx((0.4, 0.6), abs=0.1)


def test_mirrored_pairs_that_cancel_all_scatter_give_an_exact_mean_with_a_cheap_model_too():
    def mirrored(design, rng):
        return noisy(design, rng)

    mirrored.antithetic = True
    result = optimize(PROBLEM, mirrored, cheap=coarse, budget=200, random_state=0, **QUIET)
    truth = exact(result.design, None)["cost"]
    assert result.feasible and result.leans_on_cheap_model
    assert (result.objective.low, result.objective.high) == pytest.approx((truth, truth))
