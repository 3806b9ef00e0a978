"""The bands of arrays, and what the arrays lie on."""

import json
import shutil
import tracemalloc

import meshio
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure

import plomfx
from benchmarks.bands import FAMILIES, whole_share
from plomfx.design import Band
from plomfx.design.bands.entries import simultaneous
from plomfx.report import propagation_sections
from plomfx.report.arrays import draw_band
from plomfx.runs import Family, families, read_study
from plomfx.studies.user import Study
from tests.helpers import ROOT, assert_mean

SQUARE = np.array([[0, 0], [1, 0], [0, 1], [1, 1]]), {"triangle": [[0, 1, 2], [1, 3, 2]]}


def run(simulate, count=20, designs=None, folder=None, **lies_on):
    simulate.lies_on = lies_on
    how = {"folder": folder, "random_state": 0, "workers": 1, "progress": False}
    return plomfx.propagate(simulate, designs or {}, count, **how)


def own_steps(design, rng):
    """A straight line, whose interpolation is exact."""
    slope, time = rng.normal(5, 1), np.append(0, rng.uniform(0.05, 0.1, 15).cumsum())
    time = time[: rng.integers(10, 16)]
    return {"time": time, "force": slope * time, "slope": slope, "end": time[-1]}


@given(st.integers(2, 60), st.sampled_from([1e-70, 1, 1e70]), st.integers(0, 99))
def test_each_entry_has_the_estimates_of_a_single_output_in_any_unit(count, unit, seed):
    values = np.random.default_rng(seed).normal(3, 1, (count, 2))
    band = Band.of(Family("y", unit * values), 0.8)
    pairs = {plomfx.quantile("y", 0.1): band.lower, plomfx.quantile("y", 0.9): band.upper}
    expected = [x.estimate(values[:, 1]) for x in pairs]
    expected += [x("y")._nominal(values[:, 1], 0.95) for x in (plomfx.mean, plomfx.std)]
    for one, found in zip(expected, [*pairs.values(), band.mean, band.std], strict=True):
        if count > 2 or found is not band.std:
            assert np.array(found)[:, 1] / unit == pytest.approx([*vars(one).values()], rel=1e-6)


@pytest.mark.parametrize("count", [9, 39])
@pytest.mark.parametrize("family", FAMILIES)
def test_the_simultaneous_band_holds_new_curves_at_its_level(family, count, rng):
    new, std = family(300, rng), np.nanstd(family(300, rng), axis=0)
    bands = (simultaneous(family(count, rng), 0.9, std) for _ in range(40))
    shares = [whole_share(new[rng.permutation(300)[:30]], *band) for band in bands]
    error = np.sqrt(np.var(shares) / len(shares) + 0.09 / len(new))
    # With few runs, leaving one out makes it cautious.
    assert 0.9 - 3 * error < np.mean(shares) < 0.9 + 3 * error + 0.5 / count


def test_its_factor_is_that_of_leaving_out_each_run_in_turn(rng):
    values = rng.lognormal(size=(24, 7)).round(1)

    def middle_and_sides(rows):
        ordered, middle = np.sort(rows, axis=0), np.median(rows, axis=0)
        return middle, middle - ordered[:3].mean(axis=0), ordered[-3:].mean(axis=0) - middle

    scores = []
    for k, row in enumerate(values):
        middle, below, above = middle_and_sides(np.delete(values, k, axis=0))
        scores.append(np.maximum((row - middle) / above, (middle - row) / below).max())
    factor, (middle, below, above) = sorted(scores)[19], middle_and_sides(values)
    found = simultaneous(values, 0.8, np.zeros(7))
    np.testing.assert_allclose(found, [(middle - factor * below).clip(0), middle + factor * above])


def test_too_few_runs_bound_no_simultaneous_band(rng):
    band = Band.of(Family("y", rng.normal(size=(8, 5))), 0.9)
    assert np.isinf(band.simultaneous).all() and "at least 9 runs" in band.notes[-1]


def test_curves_on_their_own_steps_share_a_grid_and_none_is_extended():
    result = run(own_steps, 30, force="time")
    band, runs = result.bands["force"], result.runs
    reaches = runs["end"].to_numpy()[:, None] >= band.abscissa
    assert list(result.bands) == ["force"] and band.abscissa[-1] == runs["end"].max()
    assert band.counts.tolist() == reaches.sum(axis=0).tolist()
    slopes = runs["slope"].to_numpy() @ reaches / band.counts
    np.testing.assert_allclose(band.mean.value, slopes * band.abscissa)
    assert np.isinf(band.upper.low[-1]) and "as few as 1 are left" in str(result)


def pulse(design, rng):
    """A narrow one at a random time, which only its own steps resolve."""
    centre = rng.uniform(1, 9)
    time = np.union1d(np.linspace(0, 10, 8), centre + np.linspace(-0.01, 0.01, 7))
    return {"time": time, "y": 1 + 100 * np.exp(-(((time - centre) / 0.004) ** 2))}


def test_the_grid_keeps_each_runs_peak_or_says_that_it_cannot(monkeypatch, rng):
    result = run(pulse, 30, y="time")
    family, band = families.family_of(result.arrays, "y"), result.bands["y"]
    for row, x, y in zip(family.values, *map(result.arrays.each, ("time", "y")), strict=True):
        assert np.abs(np.interp(x, family.abscissa, row) - y).max() <= 1
    assert 101 <= band.simultaneous.max() < 105 and "may lose" not in str(result)
    monkeypatch.setattr(families, "_MOST_POINTS", 50)
    coarse = families.family_of(result.arrays, "y")
    assert len(coarse.abscissa) <= 50 and "a peak may lose up to 100 %" in coarse.notes[-1]


@pytest.mark.filterwarnings("ignore:Each run has its own steps")
def test_curves_predicted_on_that_grid_keep_a_sharp_resonance():
    def sweep(design, rng):
        peak, steps = design["k"] * rng.lognormal(0, 0.02), np.linspace(0, 1, 20) ** 3
        f = np.union1d(peak + (0.1 - peak) * steps, peak + (3 - peak) * steps)
        return {"f": f, "gain": 1 / np.hypot(1 - (f / peak) ** 2, 0.004 * f / peak)}

    result = run(sweep, 1, [{"k": k} for k in np.linspace(0.8, 1.2, 60)], gain="f")
    drawn = plomfx.learn(result, random_state=0).given({"k": [1.0]}).sample(20)["gain"]
    assert drawn.max(axis=-1) == pytest.approx(250, rel=0.15)


def test_a_jump_is_kept_and_the_steps_may_be_on_the_last_axis():
    def simulate(design, rng):
        time = np.sort([0, 1, 1, 2, *rng.uniform(0, 2, rng.integers(3))])
        return {"t": time, "y": np.outer([1, 2, 3, 4], np.arange(len(time)) > time.searchsorted(1))}

    band = run(simulate, y="t").bands["y"]
    assert band.mean.value.tolist() == np.outer(band.abscissa > 1, [1, 2, 3, 4]).tolist()


def test_the_mean_allows_for_a_contact_that_no_run_has_made(rng):
    contact = FAMILIES[2]
    truth = contact(4000, rng).mean(axis=0)
    means = (Band.of(Family("y", contact(20, rng)), 0.9).mean for _ in range(40))
    shares = [np.mean((x.low <= truth) & (truth <= x.high)) for x in means]
    assert np.mean(shares) > 0.95 - 3 * np.std(shares) / np.sqrt(len(shares))
    held = Band.of(Family("y", rng.normal(size=(20, 3)) * [0, 1, 2]), 0.9)
    assert held.mean.high[0] == held.std.high[0] == 0


def test_only_steps_that_grow_by_decades_get_a_logarithmic_axis():
    decades, even = np.geomspace(1e-6, 1e4, 30), np.linspace(0, 1, 1000)
    scales = []
    for x in decades, np.append(0, decades), even, even[1:]:
        draw_band(axes := Figure().subplots(), x, {"y": x}, {})
        scales.append(axes.get_xscale())
    assert scales == ["log", "symlog", "linear", "linear"]


def test_without_an_abscissa_different_lengths_are_not_compared():
    result = run(own_steps)
    assert not result.bands
    assert "Name its abscissa" in str(result)
    with pytest.raises(ValueError, match="has the shape"):
        result.bands["force"]


def test_a_loop_needs_an_abscissa_that_all_runs_share():
    def simulate(design, rng):
        x = np.sin(np.linspace(0, 6, 20))
        return {"x": x, "own": x * rng.uniform(1, 2), "y": x + rng.normal(), "z": x}

    bands = run(simulate, y="x", z="own").bands
    assert bands["y"].abscissa.tolist() == np.sin(np.linspace(0, 6, 20)).tolist()
    assert "both rises and falls" in bands.find("z")


def test_complex_values_gaps_failures_and_a_constant_abscissa_are_each_named():
    def simulate(design, rng):
        if (size := rng.uniform(1, 2)) > 1.8:
            raise ValueError("diverged")
        gain = size * np.exp(1j * rng.uniform(0, 6, 3))
        return {"f": [1, 2, 4], "gain": gain, "gaps": [size, np.inf if size < 1.3 else 0, np.nan]}

    result = run(simulate, 40)
    gain, gaps, text = result.bands["gain"], result.bands["gaps"], str(result)
    sizes = result.arrays["gaps"][:, 0]
    assert gain.mean.value == pytest.approx([np.nanmean(sizes)] * 3)
    assert (gain.abscissa_name, gain.missing) == ("f", len(result.failures)) and gain.missing
    assert gaps.counts.tolist() == [gain.runs, np.sum(sizes >= 1.3), 0]
    for words in "magnitude", "taken to be 'f'", "of the runs failed", "No run has a finite":
        assert words in text
    assert "Nothing varied" not in text


def test_each_design_has_its_own_bands_and_single_runs_form_a_family(tmp_path):
    def simulate(design, rng):
        return {"y": design["a"] * np.ones(3) + 1e-3 * design["a"] * rng.normal()}

    designs = [{"a": a} for a in range(10)]
    result = run(simulate, 3, designs, y={"time": [0, 1, 2]})
    with pytest.raises(ValueError, match="bands_of"):
        _ = result.bands
    assert result.bands_of(9, level=0.5)["y"].mean.value == pytest.approx([9] * 3, rel=0.01)
    result.save(tmp_path)
    table = pd.read_csv(tmp_path / "bands-y.csv")
    assert table["mean"].tolist() == pytest.approx(table["design"].tolist(), rel=0.01)
    assert table["time"].tolist() == [0, 1, 2] * 10
    family = run(simulate, 1, designs)
    assert family.bands["y"].median.value == pytest.approx([4.5] * 3, rel=0.01)
    assert "over all 10 designs" in str(family)
    assert propagation_sections(family)[1].heading == "Curves and fields"


def test_a_field_is_stored_with_its_mesh_and_written_for_paraview(tmp_path):
    def simulate(design, rng):
        return {"../T": rng.normal(size=4), "flux": rng.normal(size=(2, 3)), "load": 1.0}

    simulate.recorded_inputs = ["load"]
    result = run(simulate, 20, {"a": 1}, tmp_path, **{"../T": SQUARE, "flux": SQUARE})
    result.save(tmp_path)
    files = [x["file"] for x in json.loads((tmp_path / "result.json").read_text())["arrays"]]
    nodal, cellwise = (meshio.read(tmp_path / x) for x in files)
    assert nodal.cells[0].data.tolist() == SQUARE[1]["triangle"]
    np.testing.assert_allclose(nodal.point_data["mean"].ravel(), result.arrays["../T"].mean(axis=0))
    np.testing.assert_allclose(cellwise.cell_data["std"][0], result.arrays["flux"].std(0, ddof=1))

    before = (tmp_path / "runs.sqlite").read_bytes()
    stored = read_study(tmp_path)
    assert (stored.variables, stored.random_inputs, stored.outputs) == (["a"], ["load"], [])
    assert stored.family("flux").mesh.places(2)[1] == pytest.approx([2 / 3, 2 / 3, 0])
    assert list(stored.arrays) == ["../T", "flux"]
    assert (tmp_path / "runs.sqlite").read_bytes() == before

    # What an array lies on is no part of the model, and earlier bands do not outlast new ones.
    again = run(simulate, 20, {"a": 1}, tmp_path, **{"../T": [1, 2, 3]})
    again.save(tmp_path)
    assert "it has 4 rows, and its abscissa has 3" in str(again)
    assert [x.name for x in tmp_path.glob("bands-*")] == ["bands-flux.csv"]


@pytest.mark.parametrize("name", ["study-format-1", "study-format-2"])
def test_the_folders_of_earlier_releases_are_read_and_not_changed(name, tmp_path):
    source = ROOT / "tests" / "fixtures" / f"{name}.sqlite"
    shutil.copy(source, tmp_path / "runs.sqlite")
    stored = read_study(tmp_path)
    assert stored.variables and stored.runs[stored.outputs].notna().all(axis=None)
    assert (tmp_path / "runs.sqlite").read_bytes() == source.read_bytes()


def test_a_wrong_declaration_is_refused_before_any_run():
    with pytest.raises(ValueError, match="what 'force' lies on"):
        run(lambda design, rng: 1 / 0, force=[[0, 1], [1, 2]])


def test_a_large_family_is_not_held_in_memory(monkeypatch):
    result = run(lambda design, rng: {"y": rng.normal(size=2000)}, 300)
    monkeypatch.setattr(families, "_MOST_BYTES", 0)
    monkeypatch.setattr("plomfx.design.bands.entries._BLOCK_VALUES", 2**14)
    tracemalloc.start()
    band, peak = result.bands["y"], tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 2000 * 300 / 2
    assert_mean(band.std.value**2, 1)


def test_an_optimum_has_the_bands_of_its_fresh_runs(tmp_path):
    def simulate(design, rng):
        cost = (design["x"] - 0.3) ** 2 + 0.01 * rng.normal()
        return {"cost": cost, "curve": cost * np.arange(3)}

    problem = plomfx.DesignProblem(bounds={"x": (0, 1)}, objective=plomfx.mean("cost"))
    result = plomfx.optimize(
        problem, simulate, budget=30, random_state=0, workers=1, progress=False
    )
    band = result.bands["curve"]
    assert band.runs == result.verification_runs
    assert band.mean.value[1] == pytest.approx(result.objective.value)
    result.save(tmp_path)
    assert "curve" in str(result) and (tmp_path / "bands-curve.csv").exists()


def test_a_study_files_function_may_say_what_its_arrays_lie_on(tmp_path):
    (tmp_path / "study.toml").write_text('model.python = "m.py"\noutputs.z.over = { x = [5, 6] }')
    (tmp_path / "m.py").write_text(
        "def simulate(inputs, rng):\n"
        "    return {name: rng.normal(size=2) for name in 'yzT'}\n"
        "simulate.lies_on = {'y': [1, 3], 'z': [1, 3], 'T': ([0, 7], {'line': [[0, 1]]})}"
    )
    model = Study(tmp_path / "study.toml").model(tmp_path)
    bands = plomfx.propagate(model, {}, 3, workers=1, progress=False).bands
    assert [bands[x].abscissa.tolist() for x in "yz"] == [[1, 3], [5, 6]]
    assert bands["T"].mesh.points[1].tolist() == [7, 0, 0] and list(bands) == ["y", "z", "T"]
