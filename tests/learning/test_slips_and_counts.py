"""Cells that other rows contradict, and the laws of flags, run-outs and counts."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from plomfx import PLoM
from plomfx.learning import DataNotice
from plomfx.learning.dataset import Dataset
from plomfx.surrogates import TableRows
from plomfx.surrogates.tables.counts import Counts


def fitted(**columns):
    return PLoM(random_state=0).fit(pd.DataFrame(columns))


def first(table):
    return table.to_numpy()[:, 0]


@pytest.mark.parametrize("factor", [10, -1, 7])
def test_a_slip_within_the_range_is_named_and_leaves_the_surface_alone(factor, tmp_path):
    rng = np.random.default_rng(1)
    x = np.sort(rng.uniform(10, 100, 80))
    y = 5 * x + rng.normal(0, 3, 80)
    y[3] *= factor
    with pytest.warns(DataNotice, match="other rows predict.*row 3, column 'y'"):
        model = fitted(x=x, y=y)
    given = model.given({"x": [x[3]]})
    assert first(given.mean()) == pytest.approx(5 * x[3], abs=3)
    assert first(given.std()) == pytest.approx(3, rel=0.3)
    assert {each.row for each in model.outliers_} == {3}
    # Only a slip that can be mended tells which cell of its row is wrong.
    assert factor == 7 or len(model.outliers_) == 1
    model.save(tmp_path / "model.npz")
    assert PLoM.load(tmp_path / "model.npz").notices_ == model.notices_
    assert not Dataset.read({"x": x, "y": y}, keep_outliers=True).outliers


@pytest.mark.parametrize(
    "response",
    [
        lambda x, rng: 5 * x + 0.1 * rng.standard_t(3, len(x)),
        lambda x, rng: np.where(x > 0.5, 10, 1) + rng.normal(0, 0.02, len(x)),
        lambda x, rng: x + 2 * (rng.random(len(x)) < 0.1) + rng.normal(0, 0.02, len(x)),
        lambda x, rng: 1 / (0.002 + (x - 0.5) ** 2),
    ],
    ids=["tail", "step", "branch", "peak"],
)
def test_real_features_are_no_slips(response):
    for rng in map(np.random.default_rng, range(4)):
        x = rng.random(80)
        outliers = Dataset.read({"x": x, "y": response(x, rng)}).outliers
        assert all(each.expected is None for each in outliers)


def test_run_outs_stay_where_they_occur_and_cap_the_learned_rows():
    rng = np.random.default_rng(0)
    stress = rng.uniform(200, 500, 150).round()
    life = 10 ** (6.7 - 8 * np.log10(stress / 250) + rng.normal(0, 0.25, 150))
    model = fitted(stress=stress, life=np.minimum(life, 1e7).round())
    given = model.given({"stress": [420, 480]})
    true = stats.lognorm(0.25 * np.log(10), scale=10**6.7 * (np.array([420, 480]) / 250) ** -8)
    assert first(given.std()) == pytest.approx(true.std(), rel=0.5)
    assert (first(given.interval("mean")[1]) < first(given.quantile(0.95))).all()
    assert model.sample(3000)["life"].max() == 1e7


def test_a_steep_flag_has_narrow_intervals_where_it_is_sure():
    points = np.array([0.1, 0.6, 0.95])
    for rng in map(np.random.default_rng, range(3)):
        x = rng.random(100)
        flags = rng.random(100) < special.expit(12 * (x - 0.6))
        low, high = map(first, fitted(x=x, y=1 * flags).given({"x": points}).interval("mean"))
        assert high[0] < 0.1 and low[2] > 0.8 and high[1] - low[1] > 0.2


def test_counts_follow_poissons_law_at_small_and_large_rates():
    rng = np.random.default_rng(2)
    x, z = rng.random((2, 300))
    given = fitted(x=x, z=z, y=rng.poisson(np.exp(5 * x - 2))).given({"x": [0.05, 0.95], "z": 0.5})
    rates = np.exp(5 * np.array([0.05, 0.95]) - 2)
    assert first(given.mean()) == pytest.approx(rates, rel=0.3)
    assert first(given.std()) == pytest.approx(np.sqrt(rates), rel=0.2)
    assert 1 - first(given.exceedance({"y": 0})) == pytest.approx(np.exp(-rates), 0.1, 1e-4)
    assert (np.asarray(given.sample(50)) % 1 == 0).all()


def test_ratings_and_surplus_zeros_are_no_counts():
    rng = np.random.default_rng(0)
    x = rng.random(150)
    ratings = np.rint(5 * x + rng.normal(0, 0.7, 150)).clip(0, 4)
    for output in (ratings, rng.poisson(8 + 4 * x) * (rng.random(150) < 0.7) * 1.0):
        assert Counts.find(TableRows.of(x[:, None]), output) is None
