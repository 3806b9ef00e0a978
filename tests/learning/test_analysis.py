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


def test_chaos_recovers_a_polynomial_and_its_moments(rng):
    def polynomial(table):
        return 1 + table["u"] * table["v"] + 2 * table["u"] ** 2

    data, points = (pd.DataFrame(rng.uniform(-1, 1, (n, 2)), columns=["u", "v"]) for n in (400, 50))
    chaos = PLoM(random_state=0).fit(data.assign(y=polynomial)).chaos(["u", "v"])
    np.testing.assert_allclose(chaos(points)["y"], polynomial(points), atol=0.06)
    coefficients = chaos.coefficients["y"].to_numpy()
    assert chaos.held_out_error["y"] < 0.03 and coefficients[0] == pytest.approx(5 / 3, abs=0.1)
    assert coefficients[1:] @ coefficients[1:] == pytest.approx(1 / 9 + 16 / 45, rel=0.2)
