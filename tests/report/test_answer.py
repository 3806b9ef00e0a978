"""What a report says of the design, of the inputs and of its numbers."""

import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import plomfx
from plomfx.design.numbers import number
from plomfx.design.space import DesignSpace
from plomfx.estimate import digits_for
from plomfx.report import optimization_sections
from plomfx.report.answer import active_rules, bounds_reached
from plomfx.report.influence import influence_sections


@given(st.floats(1e-9, 1e12), st.floats(-1e-3, 1e-3).filter(lambda x: abs(x) > 1e-9))
def test_rounding_never_moves_a_value_across_its_limit(limit, offset):
    value = limit * (1 + offset)
    assert np.sign(float(number(value, digits_for([value], limit))) - limit) == np.sign(offset)
    assert float(number(value)) == pytest.approx(value, rel=5e-4)


def test_bounds_and_rules_are_found_for_each_kind_of_variable():
    space = DesignSpace.of(
        {"a": (1, 2), "b": (1e-6, 1), "n": (0, 1000), "fixed": (3, 3)},
        log=["b"],
        integers=["n"],
        choices={"size": [1, 4, 9], "alloy": ["p", "q"]},
        rules=["a + n <= 3", "b <= a"],
    )
    design = {"a": 2, "b": 1e-4, "n": 1, "fixed": 3, "size": 1, "alloy": "p"}
    assert bounds_reached(space, design) == {"a": "upper", "size": "lower"}
    assert active_rules(space, design) == ["a + n <= 3"]


def test_a_search_says_what_holds_its_design_and_what_each_variable_does():
    def simulate(x, rng):
        return {"cost": 3 * x["a"] - x["b"], "load": x["b"] + rng.normal(0, 0.02), "far": x["a"]}

    limits = [plomfx.mean("load") <= 0.6, plomfx.mean("far") <= 10]
    problem = plomfx.DesignProblem({"a": (1, 2), "b": (0, 1)}, plomfx.mean("cost"), limits)
    result = plomfx.optimize(problem, simulate, budget=100, random_state=0, workers=1)
    answer, around, cost = optimization_sections(result)
    assert answer.is_good and cost.heading == "How it was computed"
    assert list(answer.items[0]["verdict"])[::2] == ["", "holds, by 90 %"]
    assert answer.items[0]["verdict"].iloc[1].endswith(" %, and is active")
    held = "come up against the limit mean(load) <= 0.6; the lower bound of a."
    assert any(held in x for x in answer.items if isinstance(x, str))
    changes = [float(x.split()[0]) for x in around.items[1]["mean(cost)"]]
    assert changes == pytest.approx([0.3, -0.1], abs=0.01)


def test_the_shares_of_correlated_inputs_are_their_shapley_effects(rng):
    a, b, rest = rng.normal(size=(3, 150))
    b = 0.6 * a + 0.8 * b
    runs = pd.DataFrame({"a": a, "b": b, "y": 2 * a + b + rest, "realization": range(150)})
    runs = runs.assign(mass=2.5)
    (section,) = influence_sections(runs, ["a", "b"], ["mass", "y"], "random material", 0)
    finding, _, table = section.items
    # Each input has the mean of what it explains alone and what it adds to the other.
    exact = np.array([(2.6**2 + 4 * 0.64) / 2, (2.2**2 + 0.64) / 2, 1]) / 8.4
    assert list(table) == ["y"] and list(table.index) == ["a", "b", "random material"]
    for cell, share in zip(table["y"], exact, strict=True):
        _, low, high = map(int, re.findall(r"\d+", cell))
        assert low <= 100 * share <= high < low + 25
    assert finding == "For y, a matters most."
    (few,) = influence_sections(runs[:12], ["a", "b"], ["y"], "", 0)
    assert few.items == ["12 runs are too few to tell. It takes 25."]
    assert not influence_sections(runs, ["a"], ["y"], "", 0)
