import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import norm

import plomfx
from benchmarks.updating import PROBLEMS, energy_distance, gaussian, measure, resonance
from plomfx.learning import DataNotice
from plomfx.learning.constraints.decoding import Decoder
from plomfx.learning.constraints.tilt import Likelihood

RUNS = 200


def specimens(count, shift, rng):
    x = rng.normal(shift, 1, count)
    y = x + rng.normal(0, 0.5, count)
    grade = np.where(x + rng.normal(0, 1, count) > 0, "hard", "soft")
    modulus = rng.normal(200, 20, count)
    return pd.DataFrame({"x": x, "y": y, "modulus": modulus, "grade": grade, "length": 2.0})


@pytest.fixture(scope="module")
def model():
    return plomfx.PLoM(random_state=0).fit(specimens(RUNS, 0, np.random.default_rng(0)))


def update(model, rows, *targets, **options):
    return model.reseed(0).constrain(plomfx.Samples(rows, **options), *targets, chains=2000)


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.integers(1, 50), st.floats(-1, 1), st.floats(0.01, 10), st.floats(0, 1))
def test_a_gaussian_tilt_is_the_conjugate_update(count, value, variance, noise):
    normal = norm.ppf((np.arange(4000) + 0.5) / 4000)[:, None]
    # Given y = u + noise, the true u is Gaussian too.
    seen = 1 / (1 + noise**2)
    draws = seen * value + np.sqrt(1 - seen) * normal[5::10]
    likelihood = Likelihood(
        np.random.default_rng(0).permutation(normal), np.tile(draws, (count, 1, 1))
    )
    theta, _ = likelihood.likeliest(np.array([variance]), np.zeros(1))
    information = count * seen
    expected = information * value / (information + 1 / variance)
    assert theta[0] == pytest.approx(expected, abs=4 * np.sqrt(np.exp(value**2) / 2000) / seen)


def test_more_rows_move_the_law_further_and_one_does_not_collapse_it(model):
    one = update(model, {"y": 1.5}).summary().loc["y"]
    assert 0.1 < one["mean"] < 1 and one["std"] > 1 and one["mean_high"] - one["mean_low"] > 1
    measured = specimens(300, 0.8, np.random.default_rng(1))[["y"]]
    posterior = update(model, measured)
    many, error = posterior.summary(), measured.y.std() / np.sqrt(300)
    assert many.loc["y", "mean"] == pytest.approx(measured.y.mean(), abs=2 * error)
    assert 1.5 * error < many.loc["y", "mean_high"] - many.loc["y", "mean"] < 4 * error
    # The regression of x on y has the slope 0.8.
    assert many.loc["x", "mean_low"] < 0.8 * measured.y.mean() < many.loc["x", "mean_high"]
    assert list(posterior.targets_.index) == ["the measured mean of 'y'"]


def test_points_that_fix_the_measured_columns_get_the_models_own_law(model):
    posterior = update(model, specimens(30, 1, np.random.default_rng(1))[["x"]])
    own, updated = (x.given({"x": 0.5}, outputs=["y"]).std() for x in (model, posterior))
    assert updated.equals(own)
    # A modulus says nothing of y, so there the update counts.
    found = posterior.given({"modulus": 200}, outputs=["y"]).mean().y.item()
    assert found == pytest.approx(1, abs=3 / np.sqrt(30))


def test_gaps_that_depend_on_other_cells_bias_nothing(model):
    whole = specimens(300, 0.5, np.random.default_rng(1))[["x", "y"]]
    gappy = whole.assign(y=whole.y.where(whole.x < 0.7))
    assert gappy.y.mean() < whole.y.mean() - 0.5
    found = update(model, gappy).summary().loc["y"]
    assert found["mean"] == pytest.approx(whole.y.mean(), abs=3 * np.sqrt(1.25 / 300))


def test_given_noise_is_not_taken_for_scatter(model, rng):
    measured = {"x": rng.normal(0, 0.7, 400) + rng.normal(0, 0.7, 400)}
    # The standard error of the true standard deviation is about 1 / (0.7 √800).
    assert update(model, measured, noise=0.7).summary().loc["x", "std"] == pytest.approx(
        0.7, abs=0.2
    )
    assert update(model, measured).summary().loc["x", "std"] == pytest.approx(1, abs=0.14)


def test_text_constants_and_empty_rows_and_columns_are_taken_as_they_are(model):
    rows = pd.DataFrame(
        {"grade": ["hard"] * 45 + ["soft"] * 5 + [None], "x": np.nan, "length": 2.5}
    )
    with pytest.warns(DataNotice, match="do not vary in length"):
        posterior = update(model, rows, plomfx.Moments(mean={"modulus": 205}))
    learned = posterior.sample(2000)
    assert np.mean(learned.grade == "hard") == pytest.approx(0.9, abs=2 * np.sqrt(0.09 / 50))
    assert learned.modulus.mean() == pytest.approx(205, abs=2) and learned.x.mean() > 0.2
    assert len(posterior.misfit_) == 50 and (learned.length == 2).all()


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ({"modulus": [2e5, 2.1e5]}, {}, "'modulus' is measured as 2e.05 .* check its units"),
        ({"modulus": 0.2}, {}, "check its units"),
        ({"x": [np.nan]}, {}, "no value"),
        ({"length": [2.0]}, {}, "no value in any column that varies"),
        ({"x": [np.inf]}, {}, "is inf"),
        ({"modulos": [200]}, {}, "modulus"),
        ({"grade": ["tough"]}, {}, "tough"),
        ({"x": [1]}, {"noise": -1}, "noise is a standard deviation"),
    ],
)
def test_bad_measurements_are_refused_with_the_cause(model, rows, options, message):
    with pytest.raises(ValueError, match=message):
        update(model, rows, **options)


def test_rows_beyond_the_runs_are_reached_with_a_warning(model, rng):
    with pytest.warns(DataNotice, match="runs"):
        found = update(model, specimens(30, 3.5, rng)[["x"]]).summary().loc["y"]
    assert found.mean_low < 3.5 < found.mean_high and found["mean"] > 2.5 and found["std"] > 0.6


def test_an_error_that_no_run_explains_is_named_and_widens_the_intervals(rng):
    model = plomfx.PLoM(random_state=0).fit(runs := gaussian(100, 0, rng))
    measured = measure("gaussian", 30, 0, 0, rng)
    bias = runs.std()[measured.columns] * [1, -1, -1, 1, 1, 1, -1, 1]
    with pytest.warns(DataNotice, match="lie off the runs"):
        summary = update(model, measured + bias).summary(["a", "b", "c", "d"])
    assert (summary.mean_high - summary.mean_low > 2).all()


def test_curves_are_updated_from_fewer_rows_than_sensors(rng):
    model = plomfx.PLoM(random_state=0).fit(runs := resonance(100, 0, rng))
    measured, fresh = measure("resonance", 20, 1, 0.3, rng), resonance(400, 1, rng)
    posterior = update(model, measured)
    before, after = (energy_distance(x.sample(400), fresh, runs.std()) for x in (model, posterior))
    assert after < before / 3
    # The estimate also holds what the runs do not span of the shifted curves.
    assert 0.8 < posterior.noise_.median() / PROBLEMS["resonance"][2] < 2
    with pytest.raises(ValueError, match=r"in row 3, the curve .* check its units"):
        update(model, measured.mul(np.where(measured.index == 3, 1000, 1), axis=0))


def test_a_wide_table_decodes_only_what_the_targets_read(rng):
    places, (a, b) = np.linspace(0, 3, 6000), rng.standard_normal((2, 40, 1))
    model = plomfx.PLoM(random_state=0).fit(np.exp(0.3 * (a * np.sin(places) + b * np.cos(places))))
    posterior = model.constrain(plomfx.Moments(mean={3000: 1.2}), chains=2000)
    assert posterior._mixture.decoder.width < 100
    rows = posterior.sample(500)
    assert rows[:, 3000].mean() == pytest.approx(1.2, abs=4 * rows[:, 3000].std() / np.sqrt(500))
    some, whole = (
        posterior._mixture.state(slice(300), Decoder(model._fit, columns))[0]
        for columns in (np.array([3000]), np.arange(6000))
    )
    assert np.abs(some[:, 0] - whole[:, 3000]).mean() < 0.01 * rows[:, 3000].std()
    with pytest.raises(ValueError, match="read 6,000 columns"):
        model.constrain(plomfx.Expectation(lambda x: x.max(axis=1), 2))
