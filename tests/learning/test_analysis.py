import numpy as np
import pandas as pd
import pytest

from benchmarks import datasets
from plomfx import PLoM
from plomfx.learning.partition import independent_columns


def test_planted_groups_are_recovered(rng):
    data, labels = datasets.planted_groups(1200, rng)
    found = {frozenset(columns) for columns in independent_columns(data)}
    assert found == {frozenset(np.flatnonzero(labels == k)) for k in range(3)}


def test_a_dependence_without_correlation_is_not_split(rng):
    angle = rng.uniform(0, 2 * np.pi, 400)
    data = pd.DataFrame({"x": np.cos(angle), "z": rng.standard_normal(400), "y": np.sin(angle)})
    model = PLoM(partition=True, random_state=0).fit(data)
    rows = model.sample(2000)
    assert [list(part) for part in model.partition_] == [["x", "y"], ["z"]]
    assert np.abs(np.hypot(rows["x"], rows["y"]) - 1).mean() < 0.03


def test_sobol_indices_of_the_ishigami_function(rng):
    data, exact = datasets.ishigami(1000, rng)
    table = PLoM(random_state=0).fit(data).sensitivity(["x1", "x2", "x3"]).loc["y"].iloc[:3]
    np.testing.assert_allclose(table[["first", "total"]].T, exact, atol=0.07)
    assert (table["first_high"] - table["first_low"]).between(1e-4, 0.2).all()


def test_noise_has_its_own_share_and_dependent_inputs_are_pointed_out(rng):
    x = rng.standard_normal(400)
    data = pd.DataFrame(
        {"x": x, "twin": x + rng.normal(0, 0.5, 400), "y": x + rng.normal(0, 1, 400)}
    )
    model = PLoM(random_state=0).fit(data)
    np.testing.assert_allclose(model.sensitivity(["x"], ["y"])["first"], 0.5, atol=0.1)
    with pytest.warns(UserWarning, match="'x' and 'twin' are dependent"):
        model.sensitivity(["x", "twin"])


def test_chaos_recovers_a_polynomial_and_its_moments(rng):
    def polynomial(table):
        return 1 + table["u"] * table["v"] + 2 * table["u"] ** 2

    data, points = (pd.DataFrame(rng.uniform(-1, 1, (n, 2)), columns=["u", "v"]) for n in (400, 50))
    chaos = PLoM(random_state=0).fit(data.assign(y=polynomial)).chaos(["u", "v"])
    np.testing.assert_allclose(chaos(points)["y"], polynomial(points), atol=0.06)
    coefficients = chaos.coefficients["y"].to_numpy()
    assert chaos.held_out_error["y"] < 0.03 and coefficients[0] == pytest.approx(5 / 3, abs=0.1)
    assert coefficients[1:] @ coefficients[1:] == pytest.approx(1 / 9 + 16 / 45, rel=0.2)
