import dataclasses
import re

import numpy as np
import pandas as pd
import pytest

import plomfx
from benchmarks.spaces import ALLOYS, CASES, run
from plomfx import DesignProblem, mean
from plomfx.design.randomness import MOST_REPEATS
from plomfx.report.maps import design_maps
from plomfx.runs import RunStore

QUIET = {"random_state": 0, "workers": 1, "progress": False}
ALLOY = CASES["alloy with its own rule"]


def obeys(runs):
    return all(ALLOY.obeys(**x) for x in runs[["t", "alloy"]].to_dict("records"))


@pytest.mark.parametrize("name", CASES)
def test_the_known_optimum_is_found_and_no_run_breaks_a_rule(name):
    regret, _, broken, *_ = run(CASES[name], 0, 60, 0)
    assert -1e-8 < regret < 0.05 and broken == 0


@pytest.mark.parametrize(
    "how", [{"budget": 100}, {"budget": 200, "cheap": ALLOY.simulator(0.02)}, {"method": "paper"}]
)
def test_every_method_finds_the_best_alloy_within_its_rule(how):
    result = plomfx.optimize(ALLOY.problem, ALLOY.simulator(0.01), **{"budget": 150} | how, **QUIET)
    assert obeys(result.runs) and set(result.runs["alloy"]) == set(ALLOYS)
    # The paper's kernel means are biased, so they need only find one of the two best alloys.
    slack = 0.15 if "method" in how else 0.02
    assert ALLOY.obeys(**result.design) and ALLOY.cost(**result.design) < ALLOY.optimum + slack


def test_a_front_runs_through_the_choices_that_no_other_beats():
    outputs = {"a": (1.1, 3.1), "b": (2.1, 2.1), "c": (2.6, 2.6), "d": (3.1, 1.1)}

    def simulate(design, rng):
        return dict(zip("yz", outputs[design["m"]] + rng.normal(0, 0.02, 2), strict=True))

    problem = DesignProblem(objective=mean("y"), choices={"m": list(outputs)})
    front = plomfx.pareto_front(problem, mean("z"), simulate, points=4, budget=80, **QUIET)
    assert front.table()["m"].tolist() == ["a", "b", "d"]


def test_all_of_a_few_unrelated_choices_are_tried():
    costs, labels = np.random.default_rng(0).uniform(1, 2, (5, 5)), list("abcde")

    def simulate(design, rng):
        return {"y": costs[labels.index(design["u"]), labels.index(design["v"])]}

    problem = DesignProblem(objective=mean("y"), choices={"u": labels, "v": labels})
    result = plomfx.optimize(problem, simulate, budget=100, **QUIET)
    assert result.objective.value == costs.min() and len(result.runs) < 1.5 * costs.size


def test_ask_and_tell_speaks_in_labels():
    search = plomfx.Search(ALLOY.problem, 40, 0)
    while len(asked := search.ask(8)):
        assert obeys(asked)
        search.tell(asked.assign(cost=[*map(ALLOY.cost, asked["t"], asked["alloy"])]))
    assert search.result().design == {"t": pytest.approx(0.6, abs=0.02), "alloy": "titanium"}


def test_a_folder_serves_other_rules_choices_and_fixed_values(tmp_path):
    def ask(**changes):
        problem = dataclasses.replace(ALLOY.problem, **changes)
        return plomfx.optimize(problem, ALLOY.simulator(0), budget=50, folder=tmp_path, **QUIET)

    first = ask()
    assert ask().runs.equals(first.runs)
    first.save(tmp_path)
    assert set(pd.read_csv(tmp_path / "runs.csv")["alloy"]) == set(ALLOYS)
    loose = ask(rules=[])
    assert loose.design == {"t": pytest.approx(0.8, abs=0.05), "alloy": "titanium"}
    assert len(loose.runs) < 2 * len(first.runs)
    assert ask(bounds={"t": (0.1, 0.1)}).design == {"t": 0.1, "alloy": "steel"}
    # An interrupted question leaves a run undone, before one that ended.
    with RunStore.open(tmp_path, {}, 0) as store:
        store.reopen([undone := first.runs["run"][first.runs["alloy"] == "titanium"].iloc[0]])
        before = store.planned()
    fewer = ask(choices={"alloy": ["zinc", "brass"]}, rules=[])
    assert fewer.design == {"t": pytest.approx(0.4, abs=0.05), "alloy": "zinc"}
    assert set(fewer.runs["alloy"][[undone, *range(before, len(fewer.runs))]]) <= {"zinc", "brass"}


def test_maps_have_log_axes_labels_and_the_region_that_rules_bar():
    problem = DesignProblem(
        {"g": (1, 1), "c": (1e-4, 1), "x": (0, 1)},
        mean("y"),
        log=["c"],
        choices={"m": ["p", "q"]},
        rules=["x >= 0.5"],
    )

    def simulate(design, rng):
        return {"y": np.log10(design["c"] / 1e-3) ** 2 + design["x"] + (design["m"] == "p")}

    result = plomfx.optimize(problem, simulate, budget=30, **QUIET)
    figure = design_maps(result)[0]
    plane, choice = (panel for panel in figure.axes if panel.get_title())
    drawn = np.vstack([path.vertices for path in plane.collections[0].get_paths()])
    assert plane.get_xscale() == "log" and drawn[:, 1].min() >= 0.5
    assert [text.get_text() for text in choice.get_xticklabels()] == ["p", "q"]
    assert "decades" not in result.conclusion


def test_identify_passes_a_fixed_parameter_and_estimates_the_others(rng):
    def simulate(x, rng):
        return {"y": rng.normal(x["gain"] * x["size"], 0.1)}

    measured = {"y": rng.normal(6, 0.1, 20)}
    bounds = {"gain": (2, 2), "size": (1, 5)}
    found = plomfx.identify(simulate, bounds, measured, budget=150, **QUIET)
    assert list(found.parameters) == ["size"] and set(found.runs["gain"]) == {2}
    assert abs(found.parameters["size"].value - 3) < 4 * 0.05 / np.sqrt(20)


def sizes(budget, load):
    """Size 2 costs half of size 3, and its mean use is ``load``, against a limit of 1."""

    def simulate(design, rng):
        use = {1: 2, 2: load, 3: 0.5}[design["size"]] + 0.1 * rng.normal()
        return {"cost": 500 * 2 ** design["size"] + rng.normal(), "use": use}

    limits = [mean("use") <= 1]
    problem = DesignProblem(objective=mean("cost"), constraints=limits, choices={"size": [1, 2, 3]})
    return plomfx.optimize(problem, simulate, budget=budget, **QUIET)


def test_a_cheaper_size_that_the_runs_cannot_confirm_is_named():
    result = sizes(40, 0.975)
    assert result.design == {"size": 3} and result.feasible
    (notice,) = result.notices
    gain = re.search(r"size = 2\. There mean\(cost\) is better by (\d+).* settle it", notice)[1]
    assert float(gain) == pytest.approx(2000, rel=0.01)


def test_runs_that_a_confirmed_size_leaves_go_to_the_cheaper_one():
    result = sizes(200, 0.98)
    verified = result.runs["size"][result.runs["stage"] == "verify"]
    assert verified.iloc[0] == 3 and (verified == 2).sum() >= 30 and result.feasible


def test_a_size_that_breaks_its_limit_is_neither_returned_nor_named():
    result = sizes(100, 1.2)
    assert result.design == {"size": 3} and result.feasible and not result.notices


def test_a_deterministic_model_repeats_no_more_than_shows_that_it_is():
    choices = {"a": [12, 16, 19], "b": [13, 17, 20], "c": [31, 43, 50], "d": [37, 49, 60]}

    def gear(x, rng):
        return {"error": abs(6.931 * x["a"] * x["b"] / x["c"] / x["d"] - 1)}

    problem = DesignProblem(objective=mean("error"), choices=choices)
    runs = plomfx.optimize(problem, gear, budget=200, **QUIET).runs
    assert runs.duplicated(list(choices)).sum() <= MOST_REPEATS


def test_every_variable_has_a_panel_and_no_run_is_drawn_on_grey():
    problem = DesignProblem(
        dict.fromkeys("abc", (0, 1)), mean("y"), choices={"t": [1, 1.6, 5]}, rules=["a <= c"]
    )

    def bowl(x, rng):
        return {"y": 1 + x["a"] + x["b"] + (x["c"] - 0.4) ** 2 + x["t"]}

    result = plomfx.optimize(problem, bowl, budget=30, **QUIET)
    first, second = (x for x in design_maps(result)[0].axes if x.get_xlabel())
    assert [x.get_text() for x in second.get_yticklabels()] == ["1", "1.6", "5"]
    drawn = first.collections[-2].get_offsets()
    assert len(drawn) and drawn[:, 0].max() <= result.design["c"] < result.runs["a"].max()
