"""The kernel conditionals of a model's learned set."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from plomfx import PLoM
from plomfx.learning import DataNotice
from plomfx.learning.conditionals.conditional import Conditional

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "ignore:As published")
POINTS = pd.DataFrame({"w": [-0.8, 0.1, 0.9]})


@pytest.fixture(scope="module")
def table():
    w, noise, other = np.random.default_rng(0).normal(size=(3, 120))
    return pd.DataFrame(
        {"w": w, "q": 1e9 * (w + 0.5 * noise), "life": np.exp(w + other), "fixed": 0.1}
    )


@pytest.fixture(scope="module")
def published(table):
    return PLoM(method="paper", normalize=True, random_state=0).fit(table)


@pytest.fixture(scope="module")
def curves():
    rng, t = np.random.default_rng(1), np.linspace(0, 1, 60)
    w, size = rng.uniform(-1, 1, (2, 80, 1))
    values = np.sin(3 * t + w) * (3 + size) + 0.3 * rng.normal(size=(80, 1)) * t
    return pd.DataFrame(values).add_prefix("c").assign(w=w)


@pytest.mark.parametrize("settings", [{}, {"bandwidth": 0.4, "learned_rows": 500}])
def test_a_published_model_gives_the_formulas_of_its_learned_set(published, settings):
    law = published.given(POINTS, **settings)
    w, q = law.learned_set()[["w", "q"]].to_numpy().T
    assert len(w) == settings.get("learned_rows", 10_080)
    s = settings.get("bandwidth", (4 / (len(w) * 4)) ** (1 / 6))
    np.testing.assert_allclose(law.bandwidth, s)
    weights = special.softmax(-0.5 * ((w - POINTS.to_numpy()) / (s * w.std())) ** 2, axis=1)
    kernels = stats.norm(q, s * q.std())
    np.testing.assert_allclose(law.mean()["q"], weights @ q)
    np.testing.assert_allclose(
        law.std()["q"] ** 2, weights @ kernels.moment(2) - (weights @ q) ** 2
    )
    np.testing.assert_allclose(
        law.exceedance({"q": 2e8})["q"], weights @ kernels.sf(2e8), atol=1e-9
    )
    np.testing.assert_allclose(law.density("q", 2e8)[2e8], weights @ kernels.pdf(2e8), atol=1e-18)
    upper = law.band(0.9)[1]["q"].to_numpy()
    np.testing.assert_allclose((weights * kernels.cdf(upper[:, None])).sum(axis=1), 0.95)
    assert law.from_learned_set.all()
    for constant in (law.mean(), law.quantile(0.3), law.sample(3), *law.band(simultaneous=True)):
        assert (constant["fixed"] == 0.1).all()
    assert law.quantile(0.3).equals(published.given(POINTS, "kde", **settings).quantile(0.3))


def test_an_interval_is_as_wide_as_the_real_rows_nearby_demand(published, table):
    law, w = published.given(POINTS, bandwidth=0.3), table["w"].to_numpy()
    scale = 0.3 * law.learned_set()["w"].std(ddof=0)
    weights = special.softmax(-0.5 * ((w - POINTS.to_numpy()) / scale) ** 2, axis=1)
    low, high = law.interval("mean")
    ratios = (high - low)["q"] / (2 * 1.96 * law.std()["q"] * np.linalg.norm(weights, axis=1))
    assert ratios.between(0.99, 2).all()


def test_a_far_point_is_marked_and_has_a_wide_interval(published, table):
    law = published.given({"w": [0.0, 1e12]})
    low, high = law.interval("mean")
    assert law.extrapolation.tolist() == [False, True] and np.isfinite(law.sample(5)).all(axis=None)
    assert (high - low)["q"][1] > 3 * table["q"].std() > 3 * (high - low)["q"][0]


def test_a_column_that_is_declared_positive_stays_so(table):
    model = PLoM(method="paper", supports={"life": "positive"}, random_state=0).fit(table)
    law = model.given(POINTS, learned_rows=1200)
    assert (law.quantile(1e-6)["life"] > 0).all() and (law.sample(500)["life"] > 0).all()


@pytest.mark.parametrize("method", ["paper", "auto"])
def test_whole_curves_are_smooth_and_lie_in_the_simultaneous_band(curves, method):
    model = PLoM(method=method, random_state=0).fit(curves)
    law, count = model.given({"w": 0.2}, "kde", learned_rows=2000), 4000
    drawn, (low, high) = law.sample(count).to_numpy(), law.band(0.8, simultaneous=True)
    inside = ((drawn >= low.to_numpy()) & (drawn <= high.to_numpy())).all(axis=1).mean()
    assert abs(inside - 0.8) < 4 * np.sqrt(0.16 / count + 0.16 / 2000)
    below = (drawn < law.quantile(0.2).to_numpy()).mean(axis=0)
    np.testing.assert_allclose(below, 0.2, atol=4.5 * np.sqrt(0.16 / count))
    bends = np.diff(drawn, 2).std(), np.diff(curves.drop(columns="w"), 2).std()
    assert bends[0] < 2 * bends[1] and law.from_learned_set.all()


def test_other_learned_rows_take_one_line(published, rng):
    moved = published.sample(2400).assign(q=lambda x: x["q"] + 5e9).to_numpy()
    laws = [
        Conditional(published._fit.laws.over(moved, n), POINTS, ["q"], "kde", rng)
        for n in (20, 2000)
    ]
    few, many = ((high - low)["q"].mean() for low, high in (x.interval("mean") for x in laws))
    assert (laws[0].mean() > 3e9).all(axis=None) and few > 3 * many


def test_a_copy_gives_the_same_draws(published):
    copy = pickle.loads(pickle.dumps(published))
    assert copy.given(POINTS).sample(4).equals(published.given(POINTS).sample(4))


def test_the_other_methods_stay_available(published):
    assert not published.given(POINTS, "kernel_mean").from_learned_set.any()


def test_a_sampler_that_loses_variance_fails_the_verdict_and_widens_the_intervals(table):
    model = PLoM(method="paper", random_state=0).fit(table)
    with pytest.warns(DataNotice, match="conditionals are too narrow"):
        law = model.given({"w": 0.0})
    assert law.std()["q"][0] < 0.25e9 and law.interval("std")[1]["q"][0] > 0.5e9
    assert "too narrow" in model.validate(["w"], ["q"]).verdict


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"bandwidth": -1}, "bandwidth"),
        ({"learned_rows": 2.5}, "learned_rows"),
        ({"learned_rows": 10**12}, "the limit is"),
        ({"method": "chaos", "bandwidth": 0.1}, "settings of method='kde'"),
    ],
)
def test_a_bad_setting_is_named(published, arguments, cause):
    with pytest.raises(ValueError, match=cause):
        published.given(POINTS, **arguments)


def test_the_command_takes_the_conditionals_settings(command, table, published):
    published.save("model.npz")
    words = "predict model.npz --at w=0.1 -o out.csv --conditional-bandwidth 0.4 --learned-rows 240"
    assert command(*words.split())[0] == 0
    law = PLoM.load("model.npz").reseed(0).given({"w": 0.1}, bandwidth=0.4, learned_rows=240)
    np.testing.assert_allclose(pd.read_csv("out.csv")["q_std"], law.std()["q"], rtol=1e-4)
    assert "leave out --report" in command(*words.split(), "--report")[1]
