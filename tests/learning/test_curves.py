"""Whole curves and fields, against the families that made them."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal, stats

import plomfx
from benchmarks import families
from plomfx.columns import find_arrays
from plomfx.learning.curves.alignment import Alignment
from plomfx.learning.curves.landmarks import find_landmarks

GRID = np.linspace(0, 1, 200)


def table_of(inputs, **arrays):
    parts = [pd.DataFrame(x).rename(columns=f"{name}[{{}}]".format) for name, x in arrays.items()]
    return pd.concat([pd.DataFrame(inputs).add_prefix("x"), *parts], axis=1)


def peak_counts(curves):
    return np.array([len(signal.find_peaks(y, prominence=y.max() / 100)[0]) for y in curves])


@pytest.fixture(scope="module")
def resonances():
    rng = np.random.default_rng(0)
    inputs = rng.random((60, 2))
    curves = families.resonance(inputs, rng)
    table = table_of(inputs, gain=curves).assign(peak=curves.max(axis=1))
    return plomfx.PLoM(random_state=0).fit(table)


def test_landmarks_are_the_peaks_wherever_they_move_and_however_high():
    rng = np.random.default_rng(1)
    places = rng.uniform([0.15, 0.6], [0.45, 0.85], (30, 2))
    heights = rng.uniform(0.4, 2, (30, 2))
    curves = (heights[..., None] / (1 + ((GRID - places[..., None]) / 0.02) ** 2)).sum(axis=1)
    misses = find_landmarks(curves) - places
    assert np.abs(misses - misses.mean(axis=0)).max() < 0.1 / len(GRID)


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.lists(st.floats(-0.5, 1.5), min_size=2, max_size=2))
def test_a_curve_comes_back_from_its_alignment_by_any_landmarks(landmarks):
    alignment, curve = Alignment(np.array([0.3, 0.6]), len(GRID)), np.sin(3 * GRID)[None]
    own = np.array([landmarks])
    assert alignment.restored(alignment.aligned(curve, own), own) == pytest.approx(curve, abs=1e-3)


def test_drawn_resonances_have_one_peak_of_the_right_height(resonances):
    drawn = resonances.given({"x0": 0.3, "x1": 0.4}).sample(400)
    curves = drawn.filter(like="gain").to_numpy()
    real = families.resonance(np.tile([0.3, 0.4], (4000, 1)), np.random.default_rng(1))
    assert (peak_counts(curves) == 1).all()
    for derived in (np.max, np.argmax):
        ours, true = derived(curves, axis=1), derived(real, axis=1)
        # A plane through 60 runs gives the mean to about a fifth of a deviation.
        assert abs(ours.mean() - true.mean()) < 0.6 * true.std()
        assert 0.7 < ours.std() / true.std() < 1.4
    assert stats.spearmanr(drawn["peak"], curves.max(axis=1)).statistic > 0.9


def test_bands_hold_fresh_resonances(resonances):
    rng = np.random.default_rng(2)
    points = rng.random((25, 2))
    law = resonances.given(table_of(points), outputs=resonances.columns_[2:-1])
    fresh = np.stack([families.resonance(points, rng) for _ in range(40)])
    slack = 3 * np.sqrt(0.9 * 0.1 / 60)
    low, high = (x.to_numpy() for x in law.band(0.9))
    assert abs(((low <= fresh) & (fresh <= high)).mean() - 0.9) < min(slack, 0.09)
    low, high = (x.to_numpy() for x in law.band(0.9, simultaneous=True))
    assert ((low <= fresh) & (fresh <= high)).all(axis=2).mean() > 0.9 - slack


def test_learned_resonances_are_new_and_have_one_peak(resonances):
    curves = resonances.sample(300).filter(like="gain").to_numpy()
    real = resonances.preview()[0].filter(like="gain")
    assert (peak_counts(curves) == 1).mean() > 0.97
    assert not np.isin(curves[:, 100], real.to_numpy()).any()


def test_a_gaussian_field_gets_its_own_mean_and_deviation_in_any_unit():
    rng = np.random.default_rng(3)
    inputs, slopes, deviations = (
        rng.random((80, 1)),
        rng.normal(0, 5, 3000),
        rng.uniform(1, 2, 3000),
    )
    field = inputs * slopes + deviations * rng.standard_normal((80, 3000))
    laws = [
        plomfx.PLoM(random_state=0).fit(table_of(inputs, stress=unit * field)).given({"x0": 0.8})
        for unit in (1, 1e9)
    ]
    means, stds = laws[0].mean().to_numpy()[0], laws[0].std().to_numpy()[0]
    assert np.std((means - 0.8 * slopes) / deviations) < 2.5 / np.sqrt(80)
    assert np.mean(stds / deviations) == pytest.approx(1, abs=0.1)
    assert laws[1].mean().to_numpy()[0] == pytest.approx(1e9 * means, rel=1e-4, abs=1e5)


def test_a_rising_curve_keeps_rising_and_its_fixed_start():
    rng = np.random.default_rng(4)
    inputs = rng.random((40, 1))
    loads = np.tanh(GRID[::4] * (3 + inputs + rng.random((40, 1)))) * rng.lognormal(0, 0.2, (40, 1))
    drawn = (
        plomfx.PLoM(random_state=0).fit(table_of(inputs, load=loads)).given({"x0": 0.5}).sample(200)
    )
    assert (drawn["load[0]"] == 0).all()
    assert (np.diff(drawn) >= 0).all()


def test_a_positive_decay_stays_positive_and_a_support_stays_at_zero():
    rng = np.random.default_rng(6)
    rates = rng.uniform(0.5, 3, (60, 1))
    decays = np.exp(-4 * rates * rng.lognormal(0, 0.1, (60, 1)) * GRID[::4])
    decays[:, 0] = 0
    law = plomfx.PLoM(random_state=0).fit(table_of(rates, decay=decays)).given({"x0": 1.5})
    for end in (*law.band(0.9), *law.band(0.9, simultaneous=True), *law.interval(), law.std()):
        assert end.iloc[0, 0] == 0
        assert (end.iloc[0, 1:] > 0).all()


def test_a_strut_buckles_left_or_right_and_never_in_between():
    rng = np.random.default_rng(7)
    inputs, sides = rng.random((50, 1)), rng.choice([-1, 1], (50, 1), p=[0.3, 0.7])
    shapes = sides * (1 + inputs) * rng.lognormal(0, 0.05, (50, 1)) * np.sin(3 * GRID[2::5])
    law = plomfx.PLoM(random_state=0).fit(table_of(inputs, sway=shapes)).given({"x0": 0.5})
    middles = law.sample(400)["sway[20]"]
    assert middles.abs().between(1.1, 1.9).all()
    assert (middles > 0).mean() == pytest.approx(0.7, abs=3 * np.sqrt(0.21 / 25))
    assert law.exceedance(0)["sway[20]"].item() == pytest.approx((middles > 0).mean(), abs=0.07)


def test_a_pulse_rests_exactly_on_its_floor_until_it_arrives():
    rng = np.random.default_rng(8)
    inputs = rng.random((40, 1))
    since = (GRID[::3] - 0.2 - 0.4 * inputs - rng.normal(0, 0.02, (40, 1))).clip(0) / 0.04
    model = plomfx.PLoM(random_state=0).fit(table_of(inputs, heat=20 + 50 * since * np.exp(-since)))
    law = model.given({"x0": 0.8})
    assert (law.quantile(0.05).iloc[0, :25] == 20).all()
    assert law.sample(100).min(axis=None) == model.sample(100).iloc[:, 1:].min(axis=None) == 20


def test_arrays_are_told_by_their_names_and_split_into_components():
    names = ["load", *(f"u[{i},{k}]" for i in range(40) for k in range(2)), "modes[0]", "modes[1]"]
    noise = np.random.default_rng(5).random((20, len(names)))
    found = find_arrays(noise, pd.Index(names))
    assert [list(x.positions) for x in found] == [[*range(1, 81, 2)], [*range(2, 81, 2)]]
    assert not any(x.is_curve for x in found)
    assert not find_arrays(noise, pd.RangeIndex(len(names)))


def test_a_new_field_agrees_with_its_own_thickness_and_peak():
    rng = np.random.default_rng(9)
    thickness = rng.uniform(2, 6, (50, 1))
    stress = np.abs(np.sin(np.arange(1, 61) ** 2)) * rng.lognormal(0, 0.02, (50, 60)) / thickness
    stress *= rng.lognormal(0, 0.1, (50, 1))
    table = table_of(thickness, stress=stress).assign(peak=stress.max(axis=1))
    new = plomfx.PLoM(random_state=0).fit(table).sample(300)
    peaks = new.filter(like="stress").max(axis=1)
    assert np.log(peaks / new["peak"]).std() < 0.04
    assert np.log(peaks * new["x0"]).std() < 1.5 * 0.1


@pytest.mark.parametrize("signal", [0, 3])
def test_draws_keep_the_scatter_of_entries_that_the_inputs_do_not_explain(signal):
    rng = np.random.default_rng(5)
    table = {"a": rng.uniform(1, 2, 70), "b": rng.uniform(0, 1, 70)}
    curves = signal * np.outer(table["a"], np.sin(np.linspace(0, 6, 60)))
    model = plomfx.learn(table, {"y": curves + rng.normal(size=curves.shape)}, random_state=0)
    draws = model.given({"a": [1.5], "b": [0.5]}).sample(500)["y"][0]
    assert np.median(draws.std(axis=0)) == pytest.approx(1, abs=0.15)
