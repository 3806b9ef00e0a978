import tracemalloc

import numba
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone

from benchmarks import datasets
from benchmarks.learning_quality import compare
from plomfx import PLoM
from tests.helpers import needs_real_data


def learn(data, count=4000, **settings):
    return PLoM(random_state=0, **settings).fit(data).sample(count)


def test_an_exact_linear_relation_is_kept_even_in_positive_columns(rng):
    x = rng.lognormal(size=(100, 2))
    rows = learn(np.column_stack([x, 2 * x[:, 0]]))
    np.testing.assert_allclose(rows[:, 2], 2 * rows[:, 0], rtol=1e-9, atol=1e-12)
    assert rows.min() >= 0


def test_wide_data_need_memory_in_proportion(rng):
    data = rng.standard_normal((30, 5)) @ rng.standard_normal((5, 400_000))
    learn(data[:, :50], 1)
    tracemalloc.start()
    rows = learn(data, 5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert rows.shape == (5, 400_000) and peak < 2.5 * data.nbytes


@pytest.mark.parametrize("shape", [(60,), (60, 1), (60, 2), (30, 5000), (5, 3)])
def test_any_shape_keeps_its_moments(shape, rng):
    data = rng.standard_normal(shape)
    rows = learn(data, 20 * len(data), supports={0: "real"})
    first = data.reshape(len(data), -1)[:, 0]
    assert abs(rows[:, 0].mean() - first.mean()) < 0.05
    assert rows[:, 0].std() == pytest.approx(first.std(), rel=0.05)


def test_a_constant_column_comes_back_exactly(rng):
    rows = learn(np.column_stack([rng.standard_normal((50, 2)), np.full(50, 0.1)]))
    assert (rows[:, 2] == 0.1).all()


def test_a_mostly_equal_column_keeps_its_share(rng):
    loss = np.where(np.arange(200) < 160, 0, rng.lognormal(size=200))
    model = PLoM(random_state=0).fit(np.column_stack([loss, rng.standard_normal(200)]))
    rows = model.sample(4000)
    assert model.bandwidth_ > 0 and np.mean(rows[:, 0] == 0) == pytest.approx(0.8, abs=0.03)


def test_repeated_rows_do_not_fool_cross_validation(rng):
    data = rng.standard_normal((80, 2))
    once, thrice = (PLoM(random_state=0).fit(np.tile(data, (n, 1))) for n in (1, 3))
    assert thrice.bandwidth_ > 0.4 * once.bandwidth_
    assert thrice.given({0: [0.0]}).std().iloc[0, 0] == pytest.approx(1, abs=0.25)


def test_units_do_not_matter(rng):
    data, units = datasets.helix(150, rng), np.array([1e11, 1e-6, 1])
    np.testing.assert_allclose(learn(data * units, 500) / units, learn(data, 500), atol=1e-3)


def test_positive_whole_and_few_level_columns_stay_valid(rng):
    data = pd.DataFrame({"cost": rng.lognormal(0, 1.5, 300), "count": rng.poisson(40, 300)})
    data["grade"] = rng.choice([0.5, 1.25, 4], 300, p=[0.6, 0.3, 0.1])
    rows = learn(data, 9000)
    assert rows["cost"].min() >= 0 and (rows["count"] % 1 == 0).all()
    shares = [table["grade"].value_counts(normalize=True) for table in (rows, data)]
    assert (shares[0] - shares[1]).abs().max(skipna=False) < 0.03
    np.testing.assert_allclose(rows.std(), data.std(ddof=0), rtol=0.05)


def test_declared_supports_override_the_data(rng):
    data = pd.DataFrame({"share": rng.beta(2, 2, 60) * 5 + 1, "n": rng.integers(0, 4, 60)})
    rows = learn(data, supports={"share": (1, 6), "n": "real"})
    assert rows["share"].between(1, 6).all() and (rows["n"] % 1 != 0).any()
    with pytest.raises(ValueError, match="'share' has values outside"):
        learn(data, supports={"share": (2, 6)})


def test_labels_are_named_and_left_out(rng):
    data = pd.DataFrame({"name": [f"S{i}" for i in range(40)], "x": rng.standard_normal(40)})
    with pytest.warns(UserWarning, match="name"):
        assert list(learn(data)) == ["x"]


def test_far_clusters_keep_their_shares_with_nothing_between(rng):
    data = rng.standard_normal((200, 2)) + np.where(np.arange(200) < 60, 50, 0)[:, None]
    x = learn(data)[:, 0]
    assert np.mean(x > 25) == pytest.approx(0.3, abs=0.02) and np.mean(abs(x - 25) < 18) < 0.002


@pytest.mark.parametrize(("dimension", "place"), [(2, 1e3), (2, 1e200), (200, 3.0)])
def test_a_far_query_is_finite_and_marked(dimension, place, rng):
    x = rng.standard_normal((80, dimension))
    model = PLoM(random_state=0).fit(np.column_stack([x, x[:, 0] ** 2 + rng.normal(0, 0.1, 80)]))
    given = model.given(dict.fromkeys(range(dimension), place))
    tables = [given.mean(), given.std(), given.quantile(0.9), *given.interval("std")]
    assert np.isfinite(tables).all() and given.extrapolation.all()


@pytest.mark.parametrize("convert", [np.asfortranarray, np.float32, np.int32])
def test_any_array_is_accepted_and_left_alone(convert, rng):
    plain = rng.integers(-1000, 1000, (50, 3)).astype(float)
    data = convert(plain)
    data.flags.writeable = False
    np.testing.assert_array_equal(learn(data, 100), learn(plain, 100))


@pytest.mark.parametrize("bad", [np.nan, np.inf, None])
def test_a_missing_value_is_located(bad, rng):
    data = pd.DataFrame(rng.standard_normal((20, 2)), columns=["a", "b"])
    data.loc[7, "b"] = bad
    with pytest.warns(UserWarning, match=r"row 7, column 'b'"):
        assert np.isfinite(learn(data)).all(axis=None)
    with pytest.raises(ValueError, match=r"row 7, column 'b'.*drop"):
        learn(data.fillna(np.inf), keep_outliers=True)


def test_bad_settings_are_named(rng):
    with pytest.raises(ValueError, match="bandwidth"):
        learn(rng.standard_normal((20, 2)), bandwidth=-1)
    with pytest.raises(TypeError, match="bandwith"):
        PLoM(bandwith=1)
    with pytest.raises(ValueError, match="did you mean 'bandwidth'"):
        PLoM().set_params(bandwith=1)


def test_given_settings_are_used_as_given(rng):
    given = {"bandwidth": 0.37, "kernel_width": 3.0, "basis_size": 9, "components": 2}
    given |= {"burn_in": 7, "spacing": 3}
    model = clone(PLoM(**given)).fit(rng.standard_normal((60, 3)))
    assert {name: getattr(model, f"{name}_") for name in given} == given


def test_sizes_beyond_the_limits_are_refused_at_once(rng):
    with pytest.raises(ValueError, match="20,000"):
        PLoM().fit(np.zeros((20_001, 2)))
    with pytest.raises(ValueError, match="stream"):
        learn(rng.standard_normal((20, 2)), 10**12)


def test_rows_are_new_at_each_call_and_the_same_on_any_number_of_threads(rng):
    data = datasets.helix(200, rng)
    model = PLoM(random_state=0).fit(data)
    first, second = model.sample(50_000), model.sample(300)
    assert not np.isin(second, first).all(axis=1).any()
    numba.set_num_threads(1)
    try:
        streamed = np.vstack(list(PLoM(random_state=0).fit(data).stream(50_000)))
    finally:
        numba.set_num_threads(numba.config.NUMBA_NUM_THREADS)
    np.testing.assert_array_equal(streamed, first)


@settings(max_examples=15)
@given(st.integers(0, 10**6), st.integers(5, 60), st.integers(1, 8), st.integers(-200, 200))
def test_any_mixture_of_columns_gives_finite_rows_of_the_right_sign(seed, rows, width, power):
    rng = np.random.default_rng(seed)
    kinds = [rng.standard_cauchy, rng.standard_exponential, lambda n: rng.integers(0, 3, n)]
    columns = [rng.standard_normal(rows)] + [kinds[k](rows) for k in rng.integers(3, size=width)]
    data = np.column_stack(columns) * 10.0**power
    learned = learn(data, 200)
    assert np.isfinite(learned).all() and (learned[:, data.min(axis=0) >= 0] >= 0).all()


@needs_real_data
@pytest.mark.parametrize("name", ["two_circles.txt", "example20d.csv"])
def test_real_data_keep_their_moments_and_match_held_out_rows(name):
    scores = compare(datasets.real(name).to_numpy(), ["plomfx", "KDE"], 1).loc["plomfx"]
    assert scores["std error"] < 0.05 and scores["correlation error"] < 0.05
    assert scores["energy"] < 1.25
