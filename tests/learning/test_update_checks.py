import numpy as np
import pandas as pd
import pytest

import plomfx
from plomfx.learning import DataNotice
from plomfx.learning.constraints.measured import Measured
from plomfx.learning.constraints.mismatch import Mismatch
from plomfx.learning.dataset import Dataset


def alloys(count, strongest, scatter, rng):
    alloy = rng.choice(["A", "B", "C"], count, p=[0.4, 0.4, 0.2])
    typical = pd.Series(alloy).map({"A": 300, "B": 350, "C": strongest})
    strength = typical + rng.normal(0, scatter, count)
    return pd.DataFrame({"alloy": alloy, "strength": strength, "size": rng.normal(5, 1, count)})


def update(runs, rows):
    return plomfx.PLoM(random_state=0).fit(runs).constrain(plomfx.Samples(rows), chains=2000)


@pytest.mark.parametrize("scatter", [10, 4])
def test_a_shift_of_one_level_is_followed_and_leaves_the_others(scatter, rng):
    posterior = update(alloys(150, 420, scatter, rng), alloys(150, 380, scatter, rng))
    found = posterior.sample(2000).groupby("alloy").strength.agg(["mean", "std"])
    assert found["mean"].to_numpy() == pytest.approx([300, 350, 380], abs=4 * scatter / np.sqrt(30))
    assert found["std"].to_numpy() == pytest.approx(scatter, rel=4 / np.sqrt(2 * 30))
    assert posterior.noise_.max() == 0


def test_a_level_that_the_runs_cannot_follow_is_named(rng):
    with pytest.warns(DataNotice) as notices:
        update(alloys(150, 420, 0.01, rng), alloys(60, 380, 0.01, rng))
    assert any("'strength' holds 0 %" in (x := str(n.message)) and "is C" in x for n in notices)


def test_a_large_shift_is_not_taken_for_noise(rng):
    def beams(count, typical):
        modulus, depth = rng.normal([typical, 10], [10, 0.2], (count, 2)).T
        return pd.DataFrame({"modulus": modulus, "pitch": depth * modulus**0.5, "mass": 8 * depth})

    with pytest.warns(DataNotice):
        posterior = update(beams(150, 200), beams(20, 160)[["pitch", "mass"]])
    found = posterior.summary().loc["modulus"]
    assert found["mean"] == pytest.approx(160, abs=4 * 10 / np.sqrt(20))
    assert found.mean_low < 160 < found.mean_high and posterior.noise_.max() == 0


def test_rows_from_the_law_itself_are_seldom_a_mismatch_and_a_shifted_region_is(rng):
    def find(shift):
        x, y = rng.standard_normal((2, 1100))
        y[1000:] += shift * (x[1000:] > 0)
        return Mismatch.find({"y": y}, {"low": x < 0, "high": x > 0}, np.full(1000, 1e-3), 200)

    assert sum(bool(find(0)) for _ in range(200)) <= 200 * 0.01 + 3 * np.sqrt(2)
    assert find(1.5).region == "high"


def test_a_peak_where_no_run_has_one_is_no_outlier(rng):
    def gains(peaks):
        ratios = np.linspace(5, 15, 80) / peaks[:, None]
        table = pd.DataFrame(1 / np.hypot(1 - ratios**2, 0.06 * ratios))
        return table.rename(columns="gain[{}]".format)

    dataset, rows = Dataset.read(gains(rng.uniform(9, 11, 50))), gains(np.array([12.5, 13]))
    rows.iloc[1, 7] = 9999
    measured = Measured.read([plomfx.Samples(rows)], dataset, rng)
    assert np.argwhere(np.isnan(measured.values)).tolist() == [[1, 7]]
