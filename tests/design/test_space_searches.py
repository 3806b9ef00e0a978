import dataclasses

import numpy as np
import pandas as pd
import pytest

import plomfx
from benchmarks.spaces import ALLOYS, CASES, run
from plomfx import DesignProblem, mean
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
