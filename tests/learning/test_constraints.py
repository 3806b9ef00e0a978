import numpy as np
import pandas as pd
import pytest
from scipy import stats

import plomfx
from benchmarks.inference import tilted_mixture


@pytest.fixture(scope="module")
def model():
    rng = np.random.default_rng(0)
    x, z = rng.standard_normal((2, 250))
    data = pd.DataFrame({"x": x, "y": x + rng.normal(0, 0.5, 250), "cost": np.exp(z / 2)})
    return plomfx.PLoM(random_state=0).fit(data)


def test_a_tilted_mixture_matches_its_closed_form(rng):
    data = np.concatenate([rng.normal(-2, 0.5, 120), rng.normal(1, 1, 80)])
    model = plomfx.PLoM(supports={0: "real"}, random_state=rng).fit(data)
    rows = model.constrain(plomfx.Moments(mean={0: 0.7})).sample(20_000)[:, 0]
    assert stats.kstest(rows, tilted_mixture(data, model.bandwidth_, 0.7)).statistic < 0.02


def test_moments_are_met_and_other_columns_follow(model):
    posterior = model.constrain(plomfx.Moments(mean={"x": 0.6}, std={"x": 0.7}))
    rows = posterior.sample(40_000)
    assert abs(rows["x"].mean() - 0.6) < 0.02 * 0.7 and abs(rows["x"].std() - 0.7) < 0.02 * 0.7
    assert rows["y"].mean() == pytest.approx(0.6, abs=0.12) and rows["cost"].min() >= 0
    assert 50 < posterior.effective_rows_ < 250
    assert posterior.given({"x": 1.0}).mean()["y"].item() == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize("implicit", [False, True])
def test_the_mean_of_a_function_is_met(model, implicit):
    calls = []

    def function(rows):
        calls.append(len(rows))
        return np.sin(rows["x"]) * rows["cost"]

    posterior = model.constrain(
        plomfx.Expectation(function, 0.4, implicit=implicit, evaluations=200)
    )
    assert (sum(calls) <= 1400) == implicit
    values = function(posterior.sample(40_000))
    assert (
        abs(values.mean() - 0.4)
        < 0.02 * values.std() + 2 * implicit * posterior.targets_["error"].item()
    )


def test_a_residual_is_brought_down(model):
    rows = model.constrain(plomfx.Residual(lambda r: r["y"] - r["x"], rms=0.15)).sample(20_000)
    assert np.sqrt(np.mean((rows["y"] - rows["x"]) ** 2)) == pytest.approx(0.15, rel=0.03)


def test_target_samples_shape_the_marginal(model, rng):
    wanted = rng.choice([-0.9, 0.9], 150) + rng.normal(0, 0.35, 150)
    rows = model.constrain(plomfx.Samples({"x": wanted})).sample(20_000)
    before = stats.ks_2samp(model.sample(20_000)["x"], wanted).statistic
    assert stats.ks_2samp(rows["x"], wanted).statistic < min(0.06, before / 2)


def test_an_unreachable_target_is_named_with_the_nearest_value(model):
    with pytest.raises(plomfx.UnreachableTarget, match=r"-1 for the mean of 'cost'.*nearest was"):
        model.constrain(plomfx.Moments(mean={"x": 0.1, "cost": -1}))
