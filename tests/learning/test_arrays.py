import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

import plomfx
from plomfx.learning import ArrayLayout, DataNotice, Layout, Runs
from tests.helpers import assert_mean

X = np.linspace(0, 1, 40)


def sag(load, stiffness):
    """A cantilever's line, which is 0 at the wall."""
    return np.multiply.outer(load / stiffness, X**2 * (3 - X))


def simulate(design, rng):
    stiffness = rng.lognormal(0, 0.1)
    if design["load"] > 2.95:
        raise RuntimeError("it broke")
    return {"stiffness": stiffness, "x": X, "sag": sag(design["load"], stiffness)}


simulate.recorded_inputs = ["stiffness"]


@pytest.fixture
def beams(rng):
    load = rng.uniform(1, 3, 60)
    return {"load": load, "sag": sag(load, rng.lognormal(0, 0.1, 60))}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    designs = [{"load": load, "width": 2.0} for load in np.linspace(1, 3, 60)]
    result = plomfx.propagate(
        simulate, designs, 1, folder=folder, workers=1, random_state=0, progress=False
    )
    return folder, result


@given(st.lists(st.lists(st.integers(1, 4), min_size=1, max_size=3), min_size=1, max_size=3))
def test_arrays_come_back_from_a_flat_table_in_any_order_of_its_columns(shapes):
    rng = np.random.default_rng(0)
    named = {f"a[{k}]": rng.random((6, *shape)) for k, shape in enumerate(shapes)}
    runs = Runs.of_arrays(named | {"a": rng.random(6)}, {}, {}, None)
    back = runs.layout.restored(runs.table.sample(frac=1, axis=1, random_state=0))
    assert all(np.array_equal(back[name], values) for name, values in named.items())


def test_entries_are_named_by_their_indices():
    layout = Layout([], {"u": ArrayLayout("u", (2, 3))})
    table = layout.flattened({"u": np.arange(6).reshape(2, 3), "load": [1, 2]})
    assert table["u[1,0]"].tolist() == [3, 3] and table["load"].tolist() == [1, 2]
    with pytest.raises(ValueError, match=r"has the shape \(2, 3\), not \(3, 2\)"):
        layout.flattened({"u": np.ones((3, 2))})


@pytest.mark.filterwarnings("ignore::plomfx.learning.DataNotice")
def test_a_folder_and_a_result_give_the_same_new_runs_and_so_does_plom_itself(study):
    first, second = (plomfx.learn(each, random_state=0) for each in study)
    assert "Left out 2 runs that failed" in first.notices_[0]
    assert list(first.layout.arrays) == ["sag"] and first.layout.variables == ["load", "width"]
    assert first.layout.random_inputs == second.layout.random_inputs == ["stiffness"]
    np.testing.assert_array_equal(first.layout.arrays["sag"].abscissa, X)
    new = first.sample(200)
    np.testing.assert_array_equal(new["sag"], second.sample(200)["sag"])
    flat = plomfx.PLoM(random_state=0).fit(study[1]).sample(200)
    np.testing.assert_array_equal(new["sag"][:, 7], flat["sag[7]"])
    assert (new["sag"][:, 0] == 0).all() and (new["sag"][:, 1:] > 0).all()
    assert not np.isin(new["sag"][:, -1], first.runs()["sag"][:, -1]).any()


@pytest.mark.filterwarnings("ignore:Left out", "ignore:The abscissa")
def test_a_random_input_scatters_unless_it_is_given(study):
    model = plomfx.learn(study[0], random_state=0)
    free, known = model.given({"load": 2}), model.given({"load": 2, "stiffness": [1.1, 0.9]})
    assert list(free.mean()) == ["sag"] and known.sample(3)["sag"].shape == (2, 3, 40)
    # A deviation from 58 runs has a standard error of 9 %.
    assert free.std()["sag"][0, -1] == pytest.approx(0.4, rel=0.4)
    np.testing.assert_allclose(known.mean()["sag"], sag(2, np.array([1.1, 0.9])), rtol=0.02)
    (low, high), (lower, higher) = free.band(), free.band(simultaneous=True)
    assert np.min([low["sag"] - lower["sag"], higher["sag"] - high["sag"]]) > -1e-9
    chances = free.exceedance({"sag": free.quantile(0.8)["sag"][0]})["sag"]
    np.testing.assert_allclose(chances[0, 1:], 0.2, atol=1e-3)
    with pytest.raises(ValueError, match=r"width was 2\.0 in every run"):
        model.given({"load": 2, "width": 3})
    with pytest.warns(DataNotice, match="Not given.*: load"):
        model.given({"stiffness": 1})
    with pytest.warns(DataNotice, match="1 of 1 points are extrapolation"):
        assert model.given({"load": 30}).extrapolation.tolist() == [True]


def test_a_saved_model_keeps_shapes_and_mesh_and_goes_on(beams, tmp_path):
    lines = np.column_stack([np.arange(39), np.arange(1, 40)])
    beams["u"] = np.stack([beams["sag"], -2 * beams["sag"]], axis=-1)
    places = {"sag": {"x": X}, "u": (np.column_stack([X, X]), {"line": lines})}
    model = plomfx.learn(beams, lies_on=places, random_state=0)
    assert "u[39,1]" in plomfx.PLoM().fit(beams).columns_
    model.save(tmp_path / "model.npz")
    loaded = plomfx.ArrayModel.load(tmp_path / "model.npz")
    np.testing.assert_array_equal(loaded.sample(5)["u"], model.sample(5)["u"])
    assert loaded.layout.scalars == ["load"] and loaded.layout.arrays["sag"].abscissa_name == "x"
    np.testing.assert_array_equal(loaded.layout.arrays["u"].mesh.connectivity, lines.ravel())


def test_the_sizes_of_a_field_that_changes_sign_are_no_copies(rng):
    loads = rng.normal([1, 0.3], [0.2, 0.4], (60, 2))
    real = np.abs(loads @ rng.normal(size=(2, 2000)))
    new = plomfx.learn({"size": real}, random_state=0).sample(60)["size"]
    spacing = np.sort(cdist(real, real))[:, 1]
    assert new.min() > 0 and np.median(cdist(new, real).min(axis=1)) > 0.3 * np.median(spacing)


def test_a_large_field_loses_the_few_runs_with_gaps_and_not_their_entries(rng):
    field = rng.random((20, 6000))
    field[0, 100:], field[:, 7] = np.nan, np.nan
    runs = Runs.of_arrays({"field": field}, {}, {}, None)
    np.testing.assert_array_equal(runs.layout.restored(runs.table)["field"], field[1:])


def test_a_verdict_on_a_curve_sees_inputs_that_tell_nothing(beams, rng):
    model = plomfx.learn(beams | {"noise": rng.random(60)}, random_state=0)
    (check,) = (x for x in model.validate(["noise"], ["sag"]).checks if "Is sag" in x.question)
    assert not check.passed and "the inputs tell next to nothing" in check.finding


def test_the_curves_of_a_wide_table_lie_on_the_numbers_in_their_names(beams):
    table = pd.DataFrame(beams["sag"][:, 1:], columns=[f"w_{x:.3f} m" for x in X[1:]])
    plom = plomfx.PLoM(random_state=0).fit(table.assign(load=beams["load"]))
    (array,) = plomfx.ArrayModel.of(plom).layout.arrays.values()
    np.testing.assert_allclose(array.abscissa, X[1:], atol=5e-4)


def test_what_runs_lack_is_left_out_and_said(beams):
    beams["sag"][:2], beams["sag"][::2, 20:25] = np.nan, np.nan
    with pytest.warns(DataNotice) as told:
        model = plomfx.learn(beams, random_state=0)
    assert "2 runs that lack 'sag'" in str(told[0].message)
    assert "lack 5 of the 40 entries" in str(told[1].message)
    np.testing.assert_array_equal(np.isnan(model.sample(3)["sag"]), [np.arange(40) // 5 == 4] * 3)


def test_targets_take_arrays(beams):
    model = plomfx.learn(
        pd.DataFrame({"load": beams["load"]}), {"sag": beams["sag"]}, random_state=0
    )
    tip = np.where(X == 1, 4.5, np.nan)
    for target in plomfx.Moments({"sag": tip}), plomfx.Expectation(lambda x: x["sag"][:, -1], 4.5):
        updated = model.constrain(target, chains=2000)
        assert_mean(updated.sample(300)["sag"][:, -1], 4.5)
    assert updated.given({"load": 2.2}).mean()["sag"].shape == (1, 40)


@pytest.mark.parametrize(
    ("arrays", "options", "message"),
    [
        ({"u": np.ones((9, 4))}, {}, "there are 60 runs, but 9 of 'u'"),
        ({"u": [[1, 2], [3]] * 30}, {}, "differ in shape"),
        ({"u": np.ones((60, 4), complex)}, {}, "must be real numbers"),
        ({"load": np.ones((60, 4))}, {}, "both a column and an array"),
        ({}, {"lies_on": {"sag": X[1:]}}, "a row of 40 numbers"),
        ({}, {"lies_on": {"sog": X}}, "did you mean 'sag'"),
        ({}, {"bandwith": 1}, "did you mean 'bandwidth'"),
    ],
)
def test_mistakes_are_named(beams, arrays, options, message):
    with pytest.raises(ValueError, match=message):
        plomfx.learn(beams, arrays, **options)
