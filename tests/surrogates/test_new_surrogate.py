"""A surrogate that defines only ``fit`` and ``mean`` serves predictions and searches."""

import pickle
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import plomfx
from plomfx.design.surfaces import Surfaces
from plomfx.surrogates import SURROGATES, Observations, Surrogate


def waves(inputs):
    """A constant, and a sine and a cosine of each input at a frequency that the user knows."""
    return np.column_stack([np.ones(len(inputs)), np.sin(20 * inputs), np.cos(20 * inputs)])


@dataclass(frozen=True)
class Harmonic(Surrogate):
    coefficients: np.ndarray

    @classmethod
    def fit(cls, rows):
        return cls(rows, np.linalg.lstsq(waves(rows.inputs), rows.outputs)[0])

    def mean(self, queries):
        return waves(queries) @ self.coefficients


@pytest.fixture
def registered(monkeypatch):
    monkeypatch.setitem(SURROGATES, "harmonic", Harmonic)


def smooth(x):
    return np.sin(2 * x) + x


@pytest.fixture
def table(rng):
    x = rng.uniform(-2, 2, 150)
    return pd.DataFrame({"x": x, "y": smooth(x) + rng.normal(0, 0.2, 150)})


def test_it_wins_the_output_that_it_predicts_best_and_no_other(registered, table, rng):
    data = table[:40].copy()
    frequency = 20 / data["x"].std(ddof=0)
    data["wave"] = np.sin(frequency * data["x"]) + rng.normal(0, 0.05, 40)
    x = np.linspace(-1.5, 1.5, 50)
    model = plomfx.PLoM(random_state=0).fit(data)
    means = model.given({"x": x}).mean()
    assert (means["wave"] - np.sin(frequency * x)).abs().max() < 0.1
    assert (means["y"] - smooth(x)).abs().max() < 0.4
    other = model.given({"x": x}, method="gaussian_process").mean()
    assert (other["wave"] - np.sin(frequency * x)).abs().max() > 0.5


def test_it_wins_a_search(registered):
    """Forty runs are too few for a Gaussian process to follow the eleven periods."""

    def simulate(design, rng):
        return {"y": np.sin(20 * np.sqrt(12) * design["x"]) + rng.normal(0, 0.05)}

    problem = plomfx.DesignProblem({"x": (0, 1)}, plomfx.mean("y"))
    result = plomfx.optimize(
        problem, simulate, budget=100, random_state=0, workers=1, progress=False
    )
    assert type(result.surfaces.regression.surrogates[0]) is Harmonic
    assert np.sin(20 * np.sqrt(12) * result.design["x"]) < -0.99


@pytest.mark.parametrize("method", [*SURROGATES, "harmonic"])
def test_each_surrogate_gives_intervals_that_hold_the_truth(method, registered, table):
    """The harmonic one is the wrong model, and the kernel mean is biased: the width must say so."""
    x = np.linspace(-1.8, 1.8, 60)
    found = plomfx.PLoM(random_state=0).fit(table).given({"x": x}, method=method)
    low, high = (end["y"] for end in found.interval("mean"))
    assert np.mean((low <= smooth(x)) & (smooth(x) <= high)) > 0.8
    assert (np.median(high - low) < 0.4) == (method != "harmonic")


@pytest.mark.parametrize("name", [*SURROGATES, "harmonic"])
def test_each_surrogate_gives_surfaces_that_can_be_pickled(name, registered, table, rng):
    problem = plomfx.DesignProblem({"x": (-2, 2)}, plomfx.quantile("y", 0.9))
    surfaces = Surfaces.fit(problem, table, rng, surrogate=name)
    x = np.linspace(-1.8, 1.8, 60)
    values = pickle.loads(pickle.dumps(surfaces))(x[:, None])[:, 0]
    np.testing.assert_array_equal(values, surfaces(x[:, None])[:, 0])
    misses = np.abs(values[0] - smooth(x) - 0.2 * 1.2816)
    assert np.mean(misses < 3 * values[1:].std(axis=0)) > 0.8 or name == "harmonic"
    assert (np.median(misses) < 0.1) == (name != "harmonic")


@pytest.mark.parametrize("method", SURROGATES)
@settings(max_examples=8)
@given(rows=st.integers(5, 40), groups=st.integers(2, 40), levels=st.integers(1, 40))
def test_each_surrogate_takes_few_rows_few_groups_and_constant_columns(
    method, rows, groups, levels
):
    rng = np.random.default_rng(rows)
    x = np.column_stack([rng.integers(levels, size=rows), rng.random(rows)])
    y = np.column_stack([rng.normal(1e6 * x[:, 1], 1e4), np.full(rows, 7.0)])
    model = plomfx.PLoM(random_state=0).fit(np.hstack([x, y]), groups=np.arange(rows) % groups)
    found = model.given(pd.DataFrame(x), method)
    tables = np.array([found.mean(), found.quantile(0.1), *found.interval("mean")])
    assert np.isfinite(tables).all() and (tables[..., 1] == 7).all()


def test_pickled_surfaces_hold_no_matrix_of_all_runs(rng):
    x = rng.random(2000)
    runs = pd.DataFrame({"x": x, "y": rng.normal(x)})
    problem = plomfx.DesignProblem({"x": (0, 1)}, plomfx.mean("y"))
    surfaces = Surfaces.fit(problem, runs, rng)
    assert len(pickle.dumps(surfaces)) < 8 * 2000**2 / 4


def test_held_out_errors_never_see_a_row_of_the_same_group(rng):
    @dataclass(frozen=True)
    class Nearest(Surrogate):
        @classmethod
        def fit(cls, rows):
            return cls(rows)

        def mean(self, queries):
            return self.rows.outputs[np.abs(queries - self.rows.inputs.T).argmin(axis=1)]

    x, y = rng.standard_normal((2, 200)).repeat(2, axis=1)
    errors = Nearest.fit(Observations.of(x[:, None], y, np.arange(400) // 2)).held_out_errors
    assert errors.all() and errors.var() == pytest.approx(2, rel=0.3)


def test_an_unknown_surrogate_is_refused_with_the_nearest_name(table):
    with pytest.raises(ValueError, match="did you mean 'gaussian_process'"):
        plomfx.PLoM(random_state=0).fit(table).given({"x": 0}, method="gaussian")
