"""Learned rows of tables as a lab keeps them."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial import KDTree

from benchmarks import datasets
from benchmarks.datasets import lab_table
from benchmarks.detection import share_of_copies
from plomfx import Expectation, Moments, PLoM
from plomfx.learning import DataNotice
from tests.helpers import needs_real_data

pytestmark = pytest.mark.filterwarnings("ignore::plomfx.learning.DataNotice")
quick = settings(max_examples=12, deadline=None, derandomize=True)
SHARES = list("abc")


def fit(data, **settings):
    return PLoM(random_state=0, **settings).fit(data)


def assert_valid(rows, table):
    assert rows.notna().all(axis=None) and (rows[SHARES] >= 0).all(axis=None)
    np.testing.assert_allclose(rows[SHARES].sum(axis=1), 1, atol=1e-9)
    assert (rows.proof <= rows.ultimate).all() and (rows.rate > 0).all()
    assert (rows.grade.map(table.groupby("grade").density.first()) == rows.density).all()


@quick
@given(st.integers(0, 10**6), st.integers(60, 120), st.sampled_from([2, 3, 15]), st.booleans())
def test_relations_hold_in_every_learned_row(seed, rows, decimals, has_gaps):
    rng = np.random.default_rng(seed)
    table = lab_table(rng, rows, decimals)
    learned = fit(table.mask(rng.random(table.shape) < 0.05 * has_gaps)).sample(1000)
    assert_valid(learned, table)
    assert learned.merge(table).empty


@pytest.mark.parametrize(
    "partition", [True, [["a", "proof", "grade"], ["rate"], ["b", "c", "density", "ultimate"]]]
)
def test_a_partition_splits_no_relation(partition, rng):
    model = fit(table := lab_table(rng, 100), partition=partition)
    assert ["rate"] in [list(each) for each in model.partition_]
    assert_valid(model.sample(1000), table)


def test_constrained_rows_keep_the_relations(rng):
    model = fit(table := lab_table(rng))
    steel = Expectation(lambda rows: rows["grade"] == "steel", 0.4)
    moments = Moments(mean={"a": 0.35, "rate": 1.5 * table.rate.mean()})
    rows = model.constrain(moments, steel, chains=2000).sample(2000)
    assert_valid(rows, table)
    assert rows.a.mean() == pytest.approx(0.35, abs=0.03)
    assert np.mean(rows.grade == "steel") == pytest.approx(0.4, abs=0.05)
    with pytest.raises(ValueError, match="'grade' holds text"):
        model.constrain(Moments(mean={"grade": 1}))


def test_levels_keep_their_shares_and_their_own_scatter(rng):
    level = rng.choice(3, 300, p=[0.6, 0.37, 0.03])
    table = pd.DataFrame({"alloy": np.array(list("pqr"))[level], "x": rng.normal(size=300)})
    table["y"] = 100 * level + rng.normal(0, 1, 300)
    model = fit(table)
    real, learned = (each.groupby("alloy").y for each in (table, model.sample(9000)))
    assert model.factors_ == {"alloy": ["p", "q", "r"]}
    np.testing.assert_allclose(learned.size() / 30, real.size(), rtol=0.05)
    np.testing.assert_allclose(learned.std()[:2], real.std()[:2], rtol=0.1)


def test_flags_of_one_factor_stay_one_flag(rng):
    flags = pd.get_dummies(rng.choice(4, 150, p=[0.5, 0.3, 0.17, 0.03]), dtype=float)
    rows = fit(flags.assign(x=rng.random(150))).sample(3000).drop(columns="x")
    assert (rows.sum(axis=1) == 1).all() and rows.isin([0, 1]).all(axis=None)


def test_an_ordering_is_kept_even_if_it_could_be_chance(rng):
    low = rng.normal(400, 10, 30)
    high = low + np.append([0.1, 0.2], rng.uniform(20, 90, 28))
    model = fit(pd.DataFrame({"low": low, "high": high}))
    assert not model.relations_ and model.sample(5000).eval("low <= high").all()


def test_only_the_codes_of_a_catalogue_come_back(rng):
    codes = rng.choice(rng.integers(1000, 9000, 30), 300)
    assert np.isin(fit(np.column_stack([codes, rng.random(300)])).sample(2000)[:, 0], codes).all()


def test_readings_at_set_points_are_not_smeared(rng):
    heat = rng.choice([30, 70, 110], 150) + rng.normal(0, 0.2, 150)
    rows = fit(np.column_stack([heat, rng.normal(size=(150, 3))])).sample(3000)
    assert np.std((rows[:, 0] - 10) % 40) == pytest.approx(0.2, rel=0.25)


def test_a_typed_column_stays_twice_another_among_more_columns_than_rows(rng):
    data = rng.normal(size=(20, 25)).round(2)
    rows = fit(np.column_stack([data, 2 * data[:, 0]])).sample(500)
    np.testing.assert_allclose(rows[:, -1], 2 * rows[:, 0], atol=1e-9)


def test_whole_counts_keep_their_total_and_still_vary(rng):
    counts = rng.multinomial(1000, [0.2, 0.3, 0.5], 60)
    rows = fit(counts).sample(2000)
    assert (rows.sum(axis=1) == 1000).all() and (rows % 1 == 0).all()
    assert len(np.unique(rows, axis=0)) > 3 * len(counts)


def test_labels_remarks_dates_and_empty_columns_are_named(rng):
    table = pd.DataFrame({"x": rng.normal(size=30), "name": [f"S{i}" for i in range(30)]})
    table["remark"] = ["retest"] * 4 + [None] * 26
    table["day"], table["blank"] = pd.date_range("2020-01-01", periods=30), np.nan
    with pytest.warns(DataNotice, match="'name', 'remark', 'day', 'blank'"):
        assert list(fit(table).sample(3)) == ["x"]


def test_each_decade_keeps_its_share_and_a_power_law_its_scatter(rng):
    rate = 10 ** rng.uniform(-9, -3, 120)
    model = fit(pd.DataFrame({"rate": rate, "life": rate**-0.5 * rng.lognormal(0, 0.05, 120)}))
    rows = model.sample(6000)
    assert model.logarithmic_ == ["rate", "life"]
    assert stats.ks_2samp(rows.rate, rate).statistic < 0.05
    assert np.log(rows.life * rows.rate**0.5).std() == pytest.approx(0.05, rel=0.25)


def test_the_extremes_of_a_sample_are_no_bounds(rng):
    table = pd.DataFrame({"life": rng.lognormal(10, 1.5, 100), "x": rng.uniform(2, 5, 100)})
    model = fit(table)
    rows = model.sample(10_000)
    assert set(model.describe_supports()) == {"real numbers from 0"}
    assert rows.life.min() < table.life.min() and rows.x.between(1.9, 5.1).all()


@pytest.mark.parametrize("wild", [900, -999, 1e10, np.inf])
def test_outliers_are_named_and_leave_the_rest_alone(wild, rng):
    table = pd.DataFrame(rng.normal(5, 1, (150, 2)), range(2, 152), ["x", "y"])
    spoilt = table.assign(y=table.y.mask(table.index.isin([7, 90]), wild))
    with pytest.warns(DataNotice, match="row 7, column 'y'.*row 90, column 'y'"):
        model = fit(spoilt)
    assert [(each.row, each.value) for each in model.outliers_] == [(7, wild), (90, wild)]
    np.testing.assert_allclose(model.sample(3000).std(), table.std(), rtol=0.03)


def test_outliers_can_be_kept(rng):
    model = fit(np.append(rng.normal(size=99), 900), keep_outliers=True)
    assert not model.outliers_ and np.mean(model.sample(5000) > 100) == pytest.approx(
        0.01, abs=0.005
    )


def test_gaps_that_depend_on_another_column_bias_nothing(rng):
    x = rng.normal(size=400)
    table = pd.DataFrame({"x": x, "y": x + rng.normal(0, 0.5, 400)})
    rows = fit(table.assign(y=table.y.mask(x > 0.5))).sample(4000)
    # The complete rows alone have a mean of y that is lower by 0.5.
    assert rows.y.mean() == pytest.approx(table.y.mean(), abs=0.1)
    assert (rows.y - rows.x).std() == pytest.approx(0.5, rel=0.2)


def test_rows_with_gaps_stay_on_a_ring(rng):
    angle = rng.uniform(0, 2 * np.pi, 300)
    ring = np.column_stack([np.cos(angle), np.sin(angle)]) + rng.normal(0, 0.02, (300, 2))
    ring[:60, 0] = ring[60:120, 1] = np.nan
    assert np.mean(np.abs(np.hypot(*fit(ring).sample(3000).T) - 1) < 0.1) > 0.97


def test_typed_digits_come_back_unless_they_would_make_a_copy(rng):
    table = pd.DataFrame(rng.normal(5, 1, (100, 4)).round(2))
    rows = fit(table.mask(rng.random(table.shape) < 0.2)).sample(3000)
    assert (rows == rows.round(2)).all(axis=None)
    single = rng.normal(5, 1, 200).round(2)
    assert np.mean(np.isin(fit(single).sample(3000), single)) == 0


def test_spectra_are_neither_copied_nor_roughened(rng):
    peaks = np.exp(-(((np.linspace(0, 1, 400) - rng.random((30, 1))) / 0.2) ** 2))
    rows = fit(peaks).sample(600)
    assert KDTree(peaks).query(rows)[0].min() > 0 and rows.min() >= 0
    assert np.abs(np.diff(rows, 2)).mean() < 1.2 * np.abs(np.diff(peaks, 2)).mean()


def test_shares_beside_a_spectrum_keep_their_sum(rng):
    shares = rng.dirichlet([0.7] * 3, 40)
    spectra = np.cumsum(rng.normal(size=(40, 400)), axis=1) + rng.normal(0, 20, (40, 1))
    rows = fit(np.hstack([shares, spectra])).sample(1000)[:, :3]
    assert rows.min() >= 0 and np.abs(rows.sum(axis=1) - 1).max() < 1e-9


@pytest.mark.parametrize("rows", [60, 400])
def test_rising_curves_keep_rising(rows, rng):
    curves = np.cumsum(rng.exponential(size=(rows, 50)), axis=1) * rng.uniform(1, 9, (rows, 1))
    assert (np.diff(fit(curves + rng.normal(0, 30, (rows, 1))).sample(1000)) >= 0).all()


def test_learned_rows_lie_as_far_apart_as_real_ones(rng):
    def apart(rows):
        return KDTree(rows).query(rows, 2)[0][:, 1].mean()

    data = rng.standard_normal((200, 2))
    model = fit(data)
    assert np.mean([apart(model.sample(200)) for _ in range(5)]) > 0.93 * apart(data)


@needs_real_data
@pytest.mark.parametrize("name", ["peach_spectra.csv", "perovskite.csv", "mpg.csv"])
def test_no_learned_row_of_a_real_table_is_a_copy(name):
    assert share_of_copies(datasets.real(name), 1000) == 0


@pytest.mark.parametrize("point", [{"grade": "q"}, {"maker": "south"}, {"x": 0.0}])
def test_draws_given_any_column_keep_a_pairing(point, rng):
    grades = {"grade": list("pqrs"), "density": [2.7, 7.85, 4.43, 8.9]}
    grades = pd.DataFrame(grades | {"maker": ["north", "north", "south", "south"]})
    table = grades.sample(60, replace=True, random_state=0).assign(x=rng.normal(size=60))
    draws = fit(table).given(point).sample(2000).assign(**point)
    assert len(draws.merge(grades)) == len(draws)


def test_a_rare_material_keeps_its_modulus(rng):
    table = pd.DataFrame({"kind": ["steel"] * 2 + ["polymer"] * 98, "E": rng.normal(3, 0.1, 100)})
    table.loc[:1, "E"] = 205, 211
    assert fit(table).sample(2000).query("kind == 'steel'").E.between(190, 230).all()


def test_a_mistyped_share_is_named_and_spoils_no_other_row(rng, tmp_path):
    table = lab_table(rng)
    spoilt = table.assign(a=table.a + 0.1 * (table.index == 5))
    with pytest.warns(DataNotice, match=r"row 5 misses a \+ b \+ c = 1"):
        model = fit(spoilt)
    assert_valid(model.sample(500), table)
    model.save(tmp_path / "model.npz")
    loaded = PLoM.load(tmp_path / "model.npz")
    assert loaded.relations_ == model.relations_ and loaded.notices_ == model.notices_
    assert set(loaded.impute(spoilt).cells.row) == {5}


def test_what_does_not_apply_to_a_level_stays_empty(rng):
    table = pd.DataFrame({"treated": rng.choice(["no", "yes"], 80), "x": rng.normal(size=80)})
    table["heat"] = np.where(table.treated == "yes", rng.uniform(500, 900, 80), np.nan)
    with pytest.warns(DataNotice, match="heat where treated is no"):
        rows = fit(table).sample(500)
    assert (rows.heat.isna() == (rows.treated == "no")).all()


@pytest.mark.parametrize(
    ("step", "kind"), [(0.5, float), (0.25, float), (0.01, "float32"), (1, int)]
)
def test_typed_steps_come_back_in_new_rows(step, kind, rng):
    counts = rng.normal(400, 30, (200, 2)).round()
    rows = fit((counts * step).astype(kind)).sample(2000) / step
    assert np.mean(np.abs(rows - rows.round()) > 1e-3) < 0.01
    assert np.mean(KDTree(counts).query(rows)[0] < 1e-3) < 0.002


def test_a_row_on_the_bounds_is_not_copied():
    rows = fit(real := np.linspace(0, 1, 30)).sample(2000)
    assert not np.isin(rows, real).any() and 0 < rows.min() < rows.max() < 1
