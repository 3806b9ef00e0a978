import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import plomfx
from plomfx.learning import DataNotice
from plomfx.learning.arrays.extent import Extent
from plomfx.learning.checks.draws import DRAWS, CheckedArray, check_draws, traits

U = np.linspace(0, 10, 41)
RUNS = 60


def pull(thickness, rng):
    """The force is 100 t sin(u / 4), to within 2 %, until fracture at (2 + 3 t), within 10 %."""
    size, end = thickness * rng.lognormal(0, 0.02, RUNS), 2 + 3 * thickness
    end = end * rng.lognormal(0, 0.1, RUNS)
    return np.where(end[:, None] >= U, 100 * size[:, None] * np.sin(U / 4), np.nan)


@pytest.fixture(scope="module")
def runs():
    rng = np.random.default_rng(0)
    thickness = rng.uniform(0.5, 2, RUNS)
    return {"t": thickness, "F": pull(thickness, rng)}


@pytest.fixture(scope="module")
def model(runs):
    with pytest.warns(DataNotice) as told:
        learned = plomfx.learn(runs, lies_on={"F": {"u": U}}, random_state=0)
    assert "with F_ends_at as an output" in str(told[0].message)
    return learned


@given(
    st.lists(
        st.tuples(st.integers(0, 19), st.integers(0, 19)).map(sorted), min_size=2, unique_by=tuple
    ),
    st.sampled_from([-1, 1]),
)
def test_straight_lines_come_back_from_any_spans_on_any_abscissa(spans, sign):
    spans, x = np.array(spans), sign * np.linspace(1, 2, 20)
    lines = np.multiply.outer(np.outer(np.arange(1, len(spans) + 1), x), [1, 2])
    lines[(np.arange(20) < spans[:, :1]) | (np.arange(20) > spans[:, 1:])] = np.nan
    extent = Extent.find(lines, x)
    np.testing.assert_array_equal(extent.spans(extent.bounds_of(lines)), spans)
    stretched = extent.stretched(lines, spans)
    assert np.isfinite(stretched[:, spans.min() : spans.max() + 1]).all()
    np.testing.assert_array_equal(stretched[:, extent.is_common], lines[:, extent.is_common])
    np.testing.assert_allclose(extent.restored(stretched, spans), lines)


def test_scattered_gaps_are_no_ends(rng):
    assert not Extent.find(np.where(rng.random((60, 40)) < 0.1, np.nan, 1), None)


def test_a_prediction_is_of_the_curves_that_reach_each_entry(model):
    predicted = model.given({"t": [0.7, 1.6]})
    mean, reach = predicted.mean()["F"], predicted.reach()["F"]
    thickness = np.array([[0.7], [1.6]])
    true_reach = stats.norm.sf(np.log(U.clip(1e-9) / (2 + 3 * thickness)) / 0.1)
    # The median end has a standard error of about a quarter of the scatter, or 0.1 in probability.
    np.testing.assert_allclose(reach, true_reach, atol=0.3)
    np.testing.assert_array_equal(np.isnan(mean), reach < 0.05)
    exact = np.where(np.isnan(mean), np.nan, 100 * thickness * np.sin(U / 4))
    np.testing.assert_allclose(mean[reach > 0.5], exact[reach > 0.5], rtol=0.04)
    bands = predicted.band(simultaneous=True), predicted.band(), predicted.interval("mean")
    edges = [band[0]["F"] for band in bands[:2]] + [mean] + [x[1]["F"] for x in bands[1::-1]]
    assert not (np.diff(edges, axis=0) < -1e-9).any() and not (bands[2][0]["F"] > mean).any()
    chances = predicted.exceedance({"F": predicted.quantile(0.8)["F"][0]})["F"][0, 1:10]
    np.testing.assert_allclose(chances, 0.2, atol=1e-3)
    low, high = predicted.interval("exceedance", 50)
    assert (low["F"][0, :13] <= high["F"][0, :13]).all() and not predicted.extrapolation.any()


def test_drawn_curves_end_where_they_say(model, runs, tmp_path):
    model.save(tmp_path / "model.npz")
    assert model.plom.basis_size_ == plomfx.PLoM.load(tmp_path / "model.npz").basis_size_
    new, again = model.sample(50), plomfx.ArrayModel.load(tmp_path / "model.npz").sample(50)
    np.testing.assert_array_equal(new["F"], again["F"])
    drawn = model.given({"t": 1.0}).sample(50)
    np.testing.assert_array_equal(np.isfinite(drawn["F"][0]), drawn["F_ends_at"].T >= U)
    np.testing.assert_array_equal(np.isfinite(new["F"]), new["F_ends_at"][:, None] + 0.125 >= U)
    np.testing.assert_allclose(model.runs()["F"], runs["F"], rtol=0.01)


def test_a_given_value_beyond_the_shortest_run_needs_its_curves_end(model):
    part = np.where(U <= 5, 150 * np.sin(U / 4), np.nan)
    with pytest.warns(DataNotice, match="Not used: .* also give F_ends_at"):
        model.given({"F": part}, outputs=["t"])
    rest = model.given({"F": part, "F_ends_at": 6.5}).mean()
    assert rest["t"] == pytest.approx(1.5, rel=0.1)
    np.testing.assert_allclose(rest["F"][0, 22:27], 150 * np.sin(U[22:27] / 4), rtol=0.05)
    with pytest.raises(ValueError, match=r"not all runs reach F\[25\]"):
        model.given({"t": 1}, outputs=["F[25]"])


@pytest.mark.filterwarnings("ignore::plomfx.learning.DataNotice")
def test_a_flat_table_holds_no_stretched_entry_and_tells_of_ends_in_its_own(runs):
    flat = plomfx.PLoM().fit(runs).real_rows().drop(columns=["t", "F_ends_at"])
    np.testing.assert_array_equal(flat, runs["F"][:, np.isfinite(runs["F"]).all(axis=0)])
    wide = pd.DataFrame(runs["F"][:, :20].repeat(2, axis=1)).add_prefix("F_")
    assert "use plomfx.learn" in " ".join(plomfx.PLoM().fit(wide).notices_)


def test_the_commands_see_the_ends_of_a_wide_table(command, runs):
    table = pd.DataFrame(runs["F"], columns=[f"force at {u:g} mm" for u in U])
    table.assign(t=runs["t"]).to_csv("wide.csv", index=False)
    assert command("learn", "wide.csv", "-n", 20, "-o", "new.csv", "--save", "m.npz")[0] == 0
    new = pd.read_csv("new.csv")
    assert new.filter(like=" mm").count(axis=1).nunique() > 5
    assert command("predict", "m.npz", "--at", "t=0.7", "-o", "p.csv")[0] == 0
    curve = pd.read_csv("p.csv").dropna(subset="abscissa").set_index("abscissa")
    assert curve["reach"][[0, 2, 7]].tolist() == [1, 1, 0] and np.isnan(curve["mean"][7])
    assert curve["mean"][4] == pytest.approx(70 * np.sin(1), rel=0.04)


@pytest.mark.parametrize(
    ("spoil", "fault"),
    [
        (lambda x: x, None),
        (lambda x: 0.85 * x, "the largest value, which is too low"),
        (lambda x: np.roll(x, 4, axis=-1), "the place of the largest value, which is too high"),
        (lambda x: np.where(np.arange(DRAWS)[:, None] < 5, x[..., ::-1], x), "unlike any run's"),
        (lambda x: x + 0.4 * (np.abs(U - 8) < 1), "lie far from all real runs"),
    ],
)
def test_the_verdict_names_what_is_wrong_with_drawn_peaks(rng, spoil, fault):
    shape = (100, 1 + DRAWS, 1)
    peaks = rng.lognormal(0, 0.1, shape) * np.exp(-((U - rng.normal(3, 0.2, shape)) ** 2))
    real, drawn = (traits(x, peaks[:, 0], True) for x in (peaks[:, 0], spoil(peaks[:, 1:])))
    check = check_draws(CheckedArray("y", np.arange(41), True), real, drawn, 100, 1)
    assert check.passed if fault is None else fault in check.finding
