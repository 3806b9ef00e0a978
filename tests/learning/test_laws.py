"""Whole conditional laws, against the generators of their rows."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from benchmarks.conditionals import two_branches
from plomfx import PLoM

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "error::RuntimeWarning")


def fitted(table):
    return PLoM(random_state=0).fit(pd.DataFrame(table))


def covered(law, real):
    low, high = law.band(0.9)
    return real.between(low[real.name], high[real.name]).mean()


@pytest.fixture(scope="module")
def mixed():
    """One output of each kind: branches, a logarithm's, with zeros, counts, and text."""
    rng = np.random.default_rng(0)
    table = two_branches(250, rng)
    x = table["x"]
    table["twin"] = table["y"].gt(1.5) * 10 + rng.normal(0, 0.3, 250)
    table["life"] = rng.lognormal(4 * x, 0.6)
    table["loss"] = np.where(rng.random(250) < x, rng.lognormal(x, 0.5), 0)
    table["cracks"] = rng.poisson(1 + 5 * x)
    table["mode"] = np.where(rng.normal(x, 0.1) > 0.5, "shear", "bending")
    return fitted(table)


@pytest.fixture(scope="module", params=["auto", "kde"])
def law(mixed, request):
    return mixed.given({"x": [0.35, 0.5, 0.65]}, request.param)


def test_the_gap_between_branches_is_empty(law):
    above, upper = (law.exceedance({"y": level})["y"] for level in (0.8, 1.9))
    assert (above - upper < 0.02).all()
    np.testing.assert_allclose(upper, 1 / (1 + np.exp([1.8, 0, -1.8])), atol=0.17)


def test_outputs_that_branch_together_are_drawn_together(law):
    drawn = law.sample(500)
    assert ((drawn["y"] > 1.5) == (drawn["twin"] > 5)).mean() > 0.9


def test_a_loss_of_zero_stays_a_point_mass(law):
    zero = law.probabilities("loss")[0.0]
    np.testing.assert_allclose(zero, [0.65, 0.5, 0.35], atol=0.15)
    np.testing.assert_allclose(law.exceedance({"loss": 0})["loss"], 1 - zero)
    assert (law.quantile(0.1)["loss"] == 0).all()


def test_text_gets_probabilities_and_its_likeliest_level(law):
    shear = law.probabilities("mode")["shear"]
    np.testing.assert_allclose(shear, stats.norm.cdf([-1.5, 0, 1.5]), atol=0.2)
    assert law.mean()["mode"][[0, 2]].tolist() == ["bending", "shear"]
    assert "mode" not in law.std() and set(law.sample(50)["mode"]) == {"bending", "shear"}


def test_samples_agree_with_every_statistic(law):
    count = 4000
    drawn = law.sample(count).drop(columns="mode")
    by_point = drawn.groupby("query")
    assert ((by_point.mean() - law.mean()[list(drawn)]).abs() < 5 * law.std() / count**0.5).all(
        axis=None
    )
    np.testing.assert_allclose(by_point.std(), law.std(), rtol=0.12)
    assert (drawn["cracks"] % 1 == 0).all() and (drawn[["life", "loss"]] >= 0).all(axis=None)
    levels = {"y": 0.3, "life": 8.0, "loss": 1.0, "cracks": 3}
    shares = drawn[list(levels)].gt(levels).groupby("query").mean()
    np.testing.assert_allclose(shares, law.exceedance(levels), atol=2.5 / count**0.5)


@pytest.mark.parametrize(("name", "ends"), [("y", (-1, 4)), ("life", (0, 60)), ("loss", (0, 12))])
def test_the_density_integrates_to_the_exceedances(law, name, ends):
    values = np.linspace(*ends, 3000)
    first, last = (law.exceedance({name: end})[name] for end in ends)
    np.testing.assert_allclose(np.trapezoid(law.density(name, values), values), first - last, 2e-3)


@settings(max_examples=10)
@given(probability=st.floats(1e-4, 1 - 1e-4))
def test_a_quantile_is_exceeded_as_often_as_it_says(law, probability):
    quantiles = law.quantile(probability)
    low, high = law.interval("quantile", probability)
    assert ((low <= quantiles) & (quantiles <= high)).all(axis=None)
    levels = quantiles.iloc[0]
    at, under = (law.exceedance(dict(levels - step)).iloc[0] for step in (0, 1e-9))
    assert (at <= 1 - probability + 1e-6).all() and (under >= 1 - probability - 1e-6).all()


def test_a_power_law_has_lognormal_quantiles_and_no_bound(rng):
    stress = rng.normal(300, 40, 150)
    life = 1e5 * (stress / 300) ** -8 * rng.lognormal(0, 0.8, 150)
    points = np.array([260, 340.0])
    law = fitted({"stress": stress, "life": life}).given({"stress": points})
    truth = stats.lognorm(0.8, scale=1e5 * (points / 300) ** -8)
    for found, exact in ((law.quantile(0.05), truth.ppf(0.05)), (law.mean(), truth.mean())):
        assert (np.abs(np.log(found["life"] / exact)) < 0.5).all()
    assert (law.exceedance(1.5 * life.max()) > 0).all(axis=None)
    assert (law.exceedance(life.min() / 1.5) < 1).iloc[1, 0]


def test_an_input_over_decades_is_seen_in_its_logarithm(rng):
    exponents, points = rng.uniform(-9, -3, 80), np.array([-8.5, -6, -4])
    model = fitted({"k": 10**exponents, "y": rng.normal((exponents + 6) ** 2, 0.1)})
    np.testing.assert_allclose(model.given({"k": 10**points}).mean()["y"], [6.25, 0, 4], atol=0.2)


def test_nothing_snaps_to_the_levels_of_a_factorial_plan():
    t, load = np.mgrid[2:11:2, 1:7].reshape(2, -1)
    model = fitted({"t": t, "load": load, "mass": 7.8 * t, "square": t**2, "sag": load / t**3})
    law, exact = model.given({"t": 6.9, "load": 3}), [7.8 * 6.9, 6.9**2, 3 / 6.9**3]
    low, high = law.band(0.99)
    np.testing.assert_allclose([low.iloc[0], high.iloc[0]], [exact, exact], rtol=0.01)
    assert ((low - 1e-9 <= exact) & (exact <= high + 1e-9)).all(axis=None)


def test_the_interval_widens_away_from_the_rows(rng):
    x = rng.uniform(0, 6, 80)
    law = fitted({"x": x, "y": rng.normal(np.sin(x), 0.05)}).given({"x": [3, 7, 9]})
    low, high = (end["y"] for end in law.band(0.95))
    assert (np.diff(np.log(high - low)) > 0.5).all() and low[1] < np.sin(7) < high[1]


def test_a_new_group_is_covered_and_a_known_one_stays_sharp(rng):
    a, b, own = np.repeat(rng.standard_normal((3, 300)), 5, axis=1)
    age = rng.uniform(0, 3, 1500)
    table = pd.DataFrame({"a": a, "b": b, "age": age, "y": rng.normal(a + b + age + own / 2, 0.05)})
    model, inputs = fitted(table[:300][np.arange(300) % 5 > 0]), ["a", "b", "age"]
    for rows, std in ((table[:300:5], 0.056), (table[300:], 0.5)):
        law = model.given(rows[inputs])
        assert covered(law, rows["y"]) > 0.78
        assert law.std()["y"].median() == pytest.approx(std, rel=0.35)


def test_a_point_in_none_of_a_few_groups_is_marked_and_the_laws_can_be_pickled(rng):
    a, b = np.repeat(rng.random((2, 8)), 10, axis=1)
    age = rng.random(80)
    model = fitted({"a": a, "b": b, "age": age, "y": rng.normal(a + b + age, 0.1)})
    marks = model.given({"a": [a[0], a[0] + 0.01], "b": b[0], "age": 0.5}).extrapolation
    assert marks.tolist() == [False, True]
    copy, point = pickle.loads(pickle.dumps(model)), {"a": 0.5, "b": 0.5, "age": 0.5}
    assert copy.given(point).std().equals(model.given(point).std())


def test_factors_gaps_and_outliers_among_the_rows(rng):
    x, z, alloy = rng.random(300), rng.random(300), rng.choice(["Al", "Fe", "Ti"], 300)
    table = pd.DataFrame({"x": x, "z": z, "alloy": alloy})
    table["y"] = rng.normal(3 * x + z + 2 * (alloy == "Fe"), 0.2)
    table = table.mask(rng.random(table.shape) < 0.15)
    table.loc[0, "y"] = 1e10
    points = {"x": [0.5, 0.5, np.nan], "z": 0.5, "alloy": ["Al", "Fe", "Al"]}
    law = fitted(table).given(points)
    np.testing.assert_allclose(law.mean(), [[0.5, 2], [0.5, 4], [0.5, 2]], atol=0.35)
    np.testing.assert_allclose(law.std(), [[0, 0.2], [0, 0.2], [0.29, 0.89]], rtol=0.25)


def test_sums_and_orderings_hold_in_means_and_draws(rng):
    x = rng.random(120)
    table = pd.DataFrame([rng.dirichlet([1 + 5 * each, 2, 1]) for each in x], columns=list("abc"))
    table["x"], table["yield"] = x, rng.normal(300 + 100 * x, 20)
    table["ultimate"] = table["yield"] + rng.exponential(10, 120)
    model = fitted(table)
    law = model.given({"x": [0.1, 0.9]})
    for rows in (law.mean(), law.sample(200)):
        np.testing.assert_allclose(rows[list("abc")].sum(axis=1), 1, atol=1e-9)
        assert (rows["ultimate"] >= rows["yield"]).all() and (rows >= 0).all(axis=None)
    lowest = model.given({"a": 0.5, "b": 0.3, "yield": 350}).quantile(1e-4).iloc[0]
    assert lowest["c"] == pytest.approx(0.2) and lowest["ultimate"] >= 350


def test_the_crps_is_a_gaussians(rng):
    x = rng.standard_normal(400)
    law = fitted({"x": x, "y": rng.normal(x)}).given({"x": [0, 0]})
    z = np.array([0, 1.5])
    exact = z * (2 * stats.norm.cdf(z) - 1) + 2 * stats.norm.pdf(z) - np.pi**-0.5
    np.testing.assert_allclose(law.crps(pd.DataFrame({"y": z}))["y"], exact, rtol=0.2)


def test_an_output_that_nearly_follows_from_a_sum_keeps_its_scatter(rng):
    x = rng.permutation(60) * 1.0
    model = PLoM(random_state=0).fit(pd.DataFrame({"x": x, "y": 2 * x + rng.random(60)}))
    given = model.given({"x": [10.0]})
    assert given.mean()["y"][0] == pytest.approx(20.5, abs=0.25)
    assert given.std()["y"][0] == pytest.approx(12**-0.5, rel=0.35)
