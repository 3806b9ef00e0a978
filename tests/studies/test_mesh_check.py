"""The mesh check of a part, on small plane meshes."""

import json
import subprocess
import sys

import gmsh
import numpy as np
import pandas as pd
import pytest

from benchmarks.discretization import SHAPES, SINGULAR, Part, script
from plomfx.design.discretization import Convergence
from plomfx.fem import gmsh_model
from plomfx.runs import SimulationError
from plomfx.studies.user import Study
from plomfx.studies.user.part.mesh_check import ladder, meshes
from plomfx.studies.user.part.mesh_check.ladder import check_runs
from plomfx.studies.user.part.mesh_check.other_spots import runs_at_other_spots
from plomfx.studies.user.schema import Output
from plomfx.units import Units

STEEL = "materials.part = { young = 200e3, poisson = 0.3 }"
SLIDING = 'supports = [{ on = "root", hold = [1] }, { on = "axis", hold = [2] }]'
PULLED = 'loads = [{ on = "end", pressure = -100 }]'
PEAK = 'outputs.peak = { quantity = "von_mises" }'
STRIP = Part("Rectangle(9) = {0, 0, 0, 50, 20};")
#: Howland's factor on the gross stress, at a hole that is a quarter of the plate's width.
HOWLAND = 3.24


@pytest.fixture(autouse=True)
def small_meshes(monkeypatch):
    monkeypatch.setattr(meshes, "_NODES", (1000, 2500))


def study(folder, part, *tables, more="", keys="", geometry="part.msh"):
    (folder / "part.geo").write_text(script(part, 2, 8, 10) + more)
    with gmsh_model():
        gmsh.merge(str(folder / "part.geo"))
        gmsh.model.mesh.generate(2)
        gmsh.write(str(folder / "part.msh"))
    model = f'model = {{ geometry = "{geometry}", plane = "stress", thickness = 1{keys} }}'
    (folder / "study.toml").write_text("\n".join([model, *tables]))
    return folder / "study.toml"


def check(path):
    model = Study(path).model(path.parent)
    (run,) = check_runs(model.model, {}, {0: model.inputs_of({}, 0, 0)})
    return run.outputs


@pytest.mark.parametrize(
    ("geometry", "keys"), [("part.geo", ""), ("part.msh", ""), ("part.msh", ", order = 1")]
)
def test_the_error_at_a_hole_is_within_a_factor_of_two_of_howlands(geometry, keys, tmp_path):
    outputs = """
        outputs.rim = { quantity = "stress", component = 11, at = [0, 5] }
        outputs.shear = { quantity = "stress", component = 12, at = [0, 12] }
        outputs.ratio = { expression = "peak / 400" }
        outputs.margin = { expression = "400 - peak" }
    """
    tables = STEEL, SLIDING, PULLED, PEAK, outputs
    found = check(study(tmp_path, SHAPES["hole"], *tables, keys=keys, geometry=geometry))
    for x in found["peak"], found["rim"]:
        true = 100 * HOWLAND - x.values[0]
        assert x.convergence is Convergence.CONVERGES and 0.5 < x.error.value / true < 2
    assert found["peak"].point == pytest.approx([0, 5], abs=0.7)
    assert found["shear"].convergence is Convergence.ZERO and not found["shear"].remark
    assert found["margin"].error.value == pytest.approx(-found["peak"].error.value)
    assert found["ratio"].is_proportional and not found["margin"].is_proportional


def test_a_sharp_fillet_converges_but_a_corner_is_singular(tmp_path):
    tables = STEEL, SLIDING, PULLED, PEAK, 'outputs.ratio = { expression = "peak / 400" }'
    fillet = check(study(tmp_path, SHAPES["sharp fillet"], *tables))["peak"]
    assert fillet.convergence is Convergence.CONVERGES and np.isfinite(fillet.error.high)
    found = check(study(tmp_path, SINGULAR["corner"], *tables))
    assert all(x.convergence is Convergence.SINGULAR for x in found.values())
    assert found["ratio"].error.high == np.inf and "re-entrant corner" in found["peak"].remark
    assert found["peak"].point == pytest.approx([20, 10], abs=0.2)
    # Williams's exponent for a right angle is 0.544 − 1.
    assert found["peak"].values[-1] / found["peak"].values[-2] == pytest.approx(4**0.456, rel=0.15)


def test_a_clamp_that_overtakes_a_notch_only_on_finer_meshes_is_found(tmp_path):
    clamped = 'supports = [{ on = "root" }, { on = "axis", hold = [2] }]'
    tables = "materials.part = { young = 1, poisson = 0.4 }", clamped, PULLED, PEAK
    notch = 'outputs.notch = { quantity = "von_mises", at = [25, 15] }'
    found = check(study(tmp_path, SINGULAR["clamp behind a shallow notch"], *tables, notch))
    assert found["peak"].values[0] == pytest.approx(found["notch"].values[0], rel=0.05)
    assert found["peak"].convergence is Convergence.SINGULAR
    assert "support on root" in found["peak"].remark
    assert found["notch"].convergence is Convergence.CONVERGES


@pytest.mark.parametrize(
    ("geometry", "keys"), [("part.geo", ""), ("part.geo", ", order = 1"), ("part.msh", "")]
)
def test_a_shallow_corner_between_straight_edges_is_singular(geometry, keys, tmp_path):
    path = study(
        tmp_path,
        SINGULAR["shallow corner"],
        STEEL,
        SLIDING,
        PULLED,
        PEAK,
        keys=keys,
        geometry=geometry,
    )
    peak = check(path)["peak"]
    assert peak.convergence is Convergence.SINGULAR and "re-entrant corner" in peak.remark


def test_a_smooth_outline_is_never_singular_however_coarse_its_cells(tmp_path):
    tables = STEEL, SLIDING, PULLED, PEAK
    straight = "Mesh.SecondOrderLinear = 1; Mesh.MeshSizeFromCurvature = 24;"
    peak = check(study(tmp_path, SHAPES["hole"], *tables, more=straight))["peak"]
    assert peak.convergence is Convergence.CONVERGES and "roughly" in peak.remark
    notch = Part(
        SHAPES["hole"].script.replace(
            "{0, 0, 0, 5}",
            "{25, 20, 0, 0.5, 0.25}; Rotate{{0, 0, 1}, {25, 20, 0}, Pi / 2}{Surface{2};} e = 1e-3",
        )
    )
    coarse = ", cells_per_circle = 0, mesh_size = 4"
    peak = check(study(tmp_path, notch, *tables, keys=coarse, geometry="part.geo"))["peak"]
    assert peak.convergence is Convergence.UNRESOLVED
    path = study(tmp_path, notch, *tables, keys=f"{coarse}, {peak.advice}", geometry="part.geo")
    # Inglis's factor on half an ellipse is 1 + 2 a / b, and a free edge adds up to 12 %.
    assert 500 < check(path)["peak"].values[-1] < 560


def test_singular_places_below_a_peak_are_named_with_their_height(tmp_path):
    tables = """
        supports = [
            { on = "root" },
            { on = "axis", hold = [2] },
            { on = { point = [50, 20] }, hold = [2], case = "other" },
        ]
        loads = [
            { on = "end", pressure = -100, case = "pull" },
            { on = "end", pressure = -1, case = "other" },
        ]
        outputs.peak = { quantity = "von_mises", case = "pull" }
        outputs.root = { quantity = "von_mises", on = "root" }
        outputs.away = { quantity = "von_mises", on = { cylinder = { radius = 6 } }, case = "pull" }
    """
    found = check(study(tmp_path, SHAPES["notch"], STEEL, tables))
    (place,) = found["peak"].left_out
    assert found["peak"].convergence is Convergence.CONVERGES and not found["away"].left_out
    assert place.cause == "the edge of the support on root" and place.point == [0, 20]
    assert place.value <= found["root"].values[0] < found["peak"].values[0]
    notice = found["peak"].notices("peak", Units(peak="MPa"))[-1]
    assert place.cause in notice and f"{place.value:.4g} MPa there" in notice


def test_a_light_load_case_is_judged_on_its_own(tmp_path):
    heavy = '{ on = "end", pressure = -1e6, case = "heavy" }'
    light = '{ on = "end", pressure = -1, case = "light" }'
    outputs = """
        outputs.held = { quantity = "reaction", on = "root", component = 1, case = "light" }
        outputs.rim = { quantity = "stress", component = 11, at = [0, 5], case = "light" }
        outputs.shear = { quantity = "stress", component = 12, at = [0, 12], case = "light" }
        outputs.across = { quantity = "reaction", on = "axis", component = 2, case = "light" }
    """
    tables = STEEL, SLIDING, f"loads = [{heavy}, {light}]", outputs
    found = check(study(tmp_path, SHAPES["hole"], *tables))
    held, rim = found["held"], found["rim"]
    assert held.error.high - held.error.low < 1e-4 * abs(held.values[0])
    assert 0.5 < rim.error.value / (HOWLAND - rim.values[0]) < 2 and rim.error.high < 0.3
    assert found["shear"].convergence is found["across"].convergence is Convergence.ZERO


def test_a_small_part_of_a_load_case_has_its_own_error(tmp_path):
    loads = 'loads = [{ on = "end", force = [1e4, 1] }]'
    output = 'outputs.across = { quantity = "reaction", on = "axis", component = 2 }'
    found = check(study(tmp_path, STRIP, STEEL, SLIDING, loads, output))["across"]
    assert found.values[0] == pytest.approx(-1, rel=1e-3) and found.is_proportional
    assert found.error.high - found.error.low < 0.01


def test_a_displacement_is_singular_under_a_force_on_a_point_and_only_there(tmp_path):
    tables = """
        supports = [{ on = "root" }]
        loads = [{ on = { point = [50, 4] }, force = [0, -1] }]
        outputs.tip = { quantity = "displacement" }
        outputs.middle = { quantity = "displacement", at = [25, 2] }
        outputs.work = { quantity = "compliance" }
    """
    found = check(study(tmp_path, Part("Rectangle(9) = {0, 0, 0, 50, 4};"), STEEL, tables))
    assert [str(x.convergence) for x in found.values()] == ["singular", "converges", "singular"]


def test_default_cells_resolve_a_tiny_fillet_better_the_more_there_are(tmp_path):
    fillet, peaks = Part(SHAPES["sharp fillet"].script.replace("0.3", "0.05")), []
    for count in 72, 300:
        keys = f", mesh_size = 4, cells_per_circle = {count}"
        path = study(tmp_path, fillet, STEEL, SLIDING, PULLED, PEAK, keys=keys, geometry="part.geo")
        peaks.append(Study(path).model(tmp_path).model({}, np.random.default_rng(0))["peak"])
    assert peaks[0] == pytest.approx(peaks[1], rel=0.01)


def test_the_free_edge_of_a_joint_is_singular(tmp_path):
    halves = Part("Rectangle(8) = {0, 0, 0, 25, 20}; Rectangle(9) = {25, 0, 0, 25, 20}; Coherence;")
    soft = "materials.soft = { young = 10e3, poisson = 0.35 }"
    more = 'Physical Surface("soft") = {9};'
    peak = check(study(tmp_path, halves, STEEL, soft, SLIDING, PULLED, PEAK, more=more))["peak"]
    assert peak.convergence is Convergence.SINGULAR and "part and soft meet" in peak.remark


def test_a_displacement_diverges_where_a_point_carries_the_load(tmp_path):
    supports = 'supports = [{ on = "pin", hold = [1] }, { on = "axis", hold = [2] }]'
    outputs = """
        outputs.stretch = { quantity = "displacement", on = "end" }
        outputs.pull = { quantity = "reaction", on = "pin", component = 1 }
    """
    more = 'Physical Point("pin") = {1};'
    found = check(study(tmp_path, STRIP, STEEL, supports, PULLED, outputs, more=more))
    assert found["stretch"].convergence is Convergence.SINGULAR
    assert "(0, 0), at the support on pin" in found["stretch"].remark
    assert abs(found["pull"].error.value) < 1e-4 * 2000


def test_a_field_that_the_mesh_does_not_resolve_is_named_and_quantified(tmp_path, monkeypatch):
    field = STEEL.replace(" }", ", dispersion = 0.3, correlation_length = 0.6 }")
    path = study(tmp_path, STRIP, field, SLIDING, PULLED, PEAK)
    with pytest.warns(UserWarning, match="does not resolve the random field of materials.part"):
        peak = check(path)["peak"]
        monkeypatch.setattr(meshes, "_FIELD_NODES", 0)
        unaffordable = check(path)["peak"]
    assert peak.convergence is Convergence.CONVERGES and peak.error.low > 0
    assert unaffordable.convergence is Convergence.UNRESOLVED and "field" in unaffordable.remark


def test_probes_end_where_their_cells_would_pass_a_bound(tmp_path, monkeypatch):
    monkeypatch.setattr(ladder, "_PROBE_ROOM", 0)
    peak = check(study(tmp_path, SINGULAR["corner"], STEEL, SLIDING, PULLED, PEAK))["peak"]
    assert peak.convergence is Convergence.UNRESOLVED and len(peak.values) == 3


def test_a_finer_mesh_that_does_not_fit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(meshes, "total_memory", lambda: 1e5)
    with pytest.raises(SimulationError, match="does not fit in memory"):
        check(study(tmp_path, STRIP, STEEL, SLIDING, PULLED, PEAK))


def test_ranks_find_the_same_error_and_the_key_is_no_part_of_the_model(tmp_path):
    tables = 'constraints = "mean(peak) <= 310"', "maps = false", STEEL, SLIDING, PULLED, PEAK
    path = study(tmp_path, SHAPES["hole"], *tables, keys=", ranks = 2")
    launch = ["mpiexec", "-n", "2", sys.executable, "-m", "plomfx", "run", path, "-o", "out"]
    subprocess.run(launch, cwd=tmp_path, check=True, timeout=200, capture_output=True)
    written = json.loads((tmp_path / "out" / "result.json").read_text())
    (row,), (limit,) = written["statistics"], written["constraints"]
    assert row["sampling high"] < 310 < 100 * HOWLAND < row["high"] and limit["holds"] is None
    assert row["value"] + row["mesh error"] == pytest.approx(100 * HOWLAND, rel=0.015)
    path.write_text(path.read_text().replace(", ranks = 2", ""))
    sources = Study(path).model(tmp_path).sources
    path.write_text(path.read_text().replace("thickness", "mesh_check = false, thickness"))
    assert Study(path).model(tmp_path).sources == sources


def test_a_run_is_added_for_each_spot_and_load_case_that_often_governs():
    outputs = {"peak": Output(quantity="von_mises")}
    runs = pd.DataFrame({"realization": range(40), "peak": range(40)})
    places = np.zeros((40, 1, 4))
    assert runs_at_other_spots(outputs, runs, places, [39]) == []
    places[30:34, 0, 0], places[25:28, 0, 3], places[:10, 0, 1] = 50, 1, 50
    assert runs_at_other_spots(outputs, runs, places, [39]) == [33, 27]


@pytest.mark.filterwarnings("ignore:the box from")
def test_a_quiet_region_is_judged_by_its_own_stress_and_a_zero_in_it_raises_no_alarm(tmp_path):
    tables = """
        supports = [{ on = "root", hold = [1] }, { on = "axis", hold = [2] }]
        loads = [
            { on = { box = [[-1, -1], [4, 21]] }, acceleration = [1e4, 0] },
            { on = "end", pressure = -100 },
        ]
        materials.part = { young = 200e3, poisson = 0, density = 1 }
        outputs.step = { quantity = "von_mises", on = { box = [[15, -1], [30, 21]] } }
        outputs.tip = { quantity = "stress", component = 12, at = [45, 0] }
    """
    found = check(study(tmp_path, SINGULAR["corner"], tables))
    assert found["step"].convergence is Convergence.SINGULAR
    assert found["tip"].convergence is Convergence.ZERO
