import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from plomfx import DesignProblem, mean
from plomfx.columns import Inequality, Pairing, Sum
from plomfx.design.space import DesignSpace

UNIT = dict.fromkeys("abcd", (0, 1))
MIXED = DesignProblem(
    {"w": (0.1, 1), "c": (1e-4, 1), "g": (9.81, 9.81)},
    mean("y"),
    log=["c"],
    steps={"w": 0.2},
    choices={"alloy": ["steel", "brass", "304"], "t": [8, 1, 2.5]},
)


def test_designs_have_labels_clean_steps_and_even_decades(rng):
    table = pd.DataFrame(map(MIXED.named, designs := MIXED.space.spread(600, rng)))
    assert set(table["w"]) == {0.1, 0.3, 0.5, 0.7, 0.9} and set(table["g"]) == {9.81}
    for name in "alloy", "t":
        assert table[name].value_counts().between(195, 205).tolist() == [True] * 3
    assert abs((table["c"] < 1e-2).mean() - 0.5) < 0.01
    assert np.array_equal(MIXED.designs_of(table), designs) and MIXED.admits(designs).all()
    assert pickle.loads(pickle.dumps(MIXED)).space == MIXED.space


def test_a_surrogate_sees_logarithms_indicators_and_distances():
    table = pd.DataFrame({"w": 0.3, "c": [1, 0.01], "g": 9.81, "alloy": [" Brass", 304.0]})
    designs = MIXED.designs_of(table.assign(t=[1, 8]))
    expected = [[0.3, 0, 0, 1, 0, 1], [0.3, np.log(0.01), 0, 0, 1, 8]]
    assert np.allclose(MIXED.features(designs), expected)
    designs[0, 2] = 1.62
    assert MIXED.features(designs, designs)[:, 2].tolist() == [1.62, 9.81]
    with pytest.raises(ValueError, match="did you mean 'steel'"):
        MIXED.designs_of(table.assign(t=1, alloy="stel"))


@pytest.mark.parametrize("step", [None, 0.001])
def test_a_thin_mixture_is_filled_as_the_dirichlet_law_would(step, rng):
    bounds = {"base": (0.9, 1)} | dict.fromkeys("abcd", (0, 0.5))
    steps = dict.fromkeys(bounds, step) if step else {}
    space = DesignSpace.of(bounds, steps=steps, rules=["base + a + b + c + d == 1"])
    designs = space.spread(300, rng)
    assert np.abs(designs.sum(axis=1) - 1).max() < 1e-11
    assert len(np.unique(designs, axis=0)) == 300
    for shares in 10 * (designs - space.box[0]).T:
        # Up to a sixth of the designs lie on the boundary, by intent.
        assert stats.kstest(shares, stats.beta(1, 4).cdf).statistic < 1 / 6


RULES = {
    "a <= b <= c": lambda a, b, c, **_: a <= b <= c,
    "d < a": lambda a, d, **_: d < a,
    "a + b + c == 1": lambda a, b, c, **_: abs(a + b + c - 1) < 1e-9,
    "b**2 + d**2 <= 0.2": lambda b, d, **_: b**2 + d**2 <= 0.2,
    "coat == 'yes' or d == 0": lambda coat, d, **_: coat == "yes" or d == 0,
    "t <= 10 * c": lambda t, c, **_: t <= 10 * c,
}


@settings(max_examples=15)
@given(st.sets(st.sampled_from(list(RULES)), min_size=1), st.sets(st.sampled_from("abcd")))
def test_any_point_gives_a_design_that_obeys_the_rules(rules, stepped):
    choices, steps = {"coat": ["yes", "no"], "t": [2, 4, 7]}, dict.fromkeys(stepped, 0.125)
    space = DesignSpace.of(UNIT, choices=choices, steps=steps, rules=sorted(rules))
    designs = space.from_unit_cube(np.random.default_rng(0).uniform(-0.2, 1.2, (50, 6)))
    for design in map(space.named, designs):
        assert all(RULES[rule](**design) for rule in rules)
        assert all(design[name] % 0.125 == 0 for name in stepped) and design["t"] in (2, 4, 7)
    assert np.array_equal(space.nearest(designs), designs)


def test_a_text_with_little_room_gets_its_share_of_the_designs(rng):
    for limit in 0.2, 0.001:
        space = DesignSpace.of(UNIT, choices={"m": list("xyz")}, rules=[f"m != 'x' or a < {limit}"])
        assert np.bincount(space.spread(12, rng)[:, -1].astype(int)).tolist() == [4, 4, 4]


def test_a_design_is_moved_the_least_way():
    space = DesignSpace.of(UNIT, rules=["a + b + c == 1", "d <= 0.5"])
    found = space.from_unit_cube(np.array([0.9, 0.5, 0.1, 0.7]))
    assert np.allclose(found, [0.7, 0.3, 0, 0.5]) and found[2:].tolist() == [0, 0.5]


def test_few_designs_are_all_listed_and_used_in_turn(rng):
    space = DesignSpace.of(UNIT, steps=dict.fromkeys(UNIT, 0.1), rules=["a + b + c + d == 0.3"])
    tenths = {x for x in itertools.product(range(4), repeat=4) if sum(x) == 3}
    assert {tuple(x) for x in np.rint(10 * space.spread(20, rng))} == tenths


def test_a_tables_relations_serve_as_rules(rng):
    pairs = Pairing(pd.DataFrame({"grade": ["x", "y", "z"], "d": [0.123456789012345, 0.7, 2]}))
    rules = [Sum({"a": 1, "b": 2}, 1, 0.01), Inequality({"c": 1, "d": -1}, 0), pairs]
    space = DesignSpace.of(UNIT, choices={"grade": list("xyz")}, rules=rules)
    table = pd.DataFrame(map(space.named, space.spread(40, rng)))
    assert all(rule.holds(table).all() for rule in rules) and set(table["grade"]) == {"x", "y"}


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ({"rules": ["c <= d", "a + b >= 2.5"]}, r"no design .* the rule 'a \+ b >= 2.5'$"),
        ({"rules": ["a < b", "b < a"]}, "no design .* rules 'a < b' and 'b < a'"),
        ({"rules": ["a + b == 0.3"], "steps": dict.fromkeys(UNIT, 0.2)}, "there is no design"),
        ({"rules": ["a <= y"]}, "in the rule 'a <= y', there is no name 'y'"),
        ({"rules": ["1 < 2"]}, "names no variable"),
        ({"rules": [mean("y") <= 1]}, "must be a text"),
        ({"log": ["a"]}, "above 0 on a log scale"),
        ({"log": ["aa"]}, "did you mean 'a'"),
        ({"steps": {"a": 2}}, "wider than its bounds"),
        ({"steps": {"a": 0}}, "above 0"),
        ({"steps": {"a": 0.5}, "integers": ["a"]}, "whole number"),
        ({"choices": {"a": [1, 2]}}, "takes no bounds"),
        ({"choices": {"m": "steel"}}, "must be a list"),
        ({"choices": {"m": ["x", 1]}}, "all text or all finite numbers"),
        ({"choices": {"m": ["x", "x"]}}, "'x' twice"),
        ({"choices": {"m": []}}, "1 to 50 choices"),
        ({"bounds": {"a": (1, 1)}}, "at least one variable free"),
    ],
)
def test_a_mistake_in_the_space_is_named(more, cause):
    with pytest.raises(ValueError, match=cause):
        DesignProblem(**{"bounds": UNIT, "objective": mean("y")} | more)


def test_whole_steps_from_a_whole_bound_are_whole_numbers():
    space = DesignSpace.of({"n": (2, 12), "x": (0.5, 9)}, steps={"n": 2, "x": 2})
    assert [type(x) for x in space.named(space.box[1]).values()] == [int, float]


@settings(max_examples=30)
@given(st.lists(st.floats(0, 1), min_size=4, max_size=4))
def test_a_written_design_is_admitted_as_it_stands(point):
    space = DesignSpace.of(
        {"f": (1e9, 1e9 + 100), "r": (1, 9), "h": (1, 30)},
        steps={"f": 0.5},
        choices={"t": [1 / 3, 1234567]},
        rules=["f > 1000000050", "pi * r**2 * h >= 330"],
    )
    design = space.named(space.from_unit_cube(np.array(point)))
    written = space.written(design, 4)
    assert space.admits(space.codes(pd.DataFrame([written])))[0]
    assert float(written["f"]) == design["f"] and float(written["t"]) == design["t"]
