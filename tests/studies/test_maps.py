"""Fields as statistics, on two bars side by side that are stretched by a random amount."""

import html

import gmsh
import numpy as np
import pytest

import plomfx
from plomfx.fem import gmsh_model
from plomfx.report.views import pyvista
from plomfx.runs import succeeded
from plomfx.studies.user import Study
from plomfx.studies.user.part.maps import section
from plomfx.studies.user.part.maps.plan import plan_maps

BARS = """
random.pull = { distribution = "normal", mean = 0.4, std = 0.1 }
random.strength = { distribution = "normal", mean = 350, std = 40 }
model = { geometry = "bars.msh", plane = "stress", thickness = 1, mesh_check = false }
materials.stiff = { young = 3000, poisson = 0 }
materials.soft = { young = 1000, poisson = 0 }
supports = [
    { on = "left" },
    { on = "right", case = "pull", displacement = ["pull", 0] },
    { on = "right", case = "push", displacement = [-0.35, 0] },
]
outputs.stress = { quantity = "von_mises", on = "stiff" }
outputs.least = { quantity = "stress", component = 11, take = "min" }
outputs.ratio = { expression = "stress / strength" }
outputs.margin = { expression = "1 / ratio - 1" }
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """It has the bars' mesh. Each is 4 long and 1 high, and the stiff one lies below y = 1."""
    folder = tmp_path_factory.mktemp("maps")
    with gmsh_model():
        model = gmsh.model
        model.occ.fragment(*([(2, model.occ.addRectangle(0, y, 0, 4, 1))] for y in (0, 1)))
        model.occ.synchronize()
        for tag, name in enumerate(["stiff", "soft"], 1):
            model.addPhysicalGroup(2, [tag], name=name)
        for x, name in ((0, "left"), (4, "right")):
            found = model.getEntitiesInBoundingBox(x - 0.1, -1, -1, x + 0.1, 3, 1, 1)
            model.addPhysicalGroup(1, [tag for _, tag in found], name=name)
        gmsh.option.setNumber("Mesh.MeshSizeMin", 1)
        gmsh.option.setNumber("Mesh.ElementOrder", 2)
        model.mesh.generate(2)
        gmsh.write(str(folder / "bars.msh"))
    return folder


def planned(folder, keys, bars=BARS):
    (folder / "study.toml").write_text(keys + bars)
    study = Study(folder / "study.toml")
    model = study.model(folder)
    return model, plan_maps(model.model, [*study.constraints, *study.statistics], {})


@pytest.fixture
def mapped(folder, monkeypatch):
    """Returns the runs, the ParaView file and the section's words, with no pictures drawn."""
    monkeypatch.setattr(section, "scene", lambda mesh, layers, caption: caption)

    def run(keys, count=40, bars=BARS):
        model, maps = planned(folder, keys, bars)
        options = {"random_state": 0, "workers": 1, "progress": False}
        runs = plomfx.propagate(model, {}, count, tally=maps.tally, **options).runs
        (found,) = section.maps_sections(maps, model.model, folder / "maps.vtu")
        return runs, pyvista.read(folder / "maps.vtu"), " ".join(map(str, found.items))

    return run


def stiff_points(mesh):
    return np.isin(np.arange(mesh.n_points), mesh.cells_dict[22][mesh["material"] == 0])


def test_each_point_has_the_statistics_of_its_own_material_s_stress(mapped):
    runs, mesh, text = mapped(
        'constraints = ["exceedance(ratio, 1) <= 0.1", "quantile(stress, 0.8) <= 320"]\n'
    )
    is_stiff, pull = stiff_points(mesh), runs["pull"].to_numpy()[:, None]
    assert (mesh.points[is_stiff, 1] == 1).sum() == (mesh.points[~is_stiff, 1] == 1).sum() > 0
    young, stretch = np.where(is_stiff, 3000, 1000), np.maximum(pull, 0.35) / 4
    fields = {"von_mises": young * stretch, "displacement": mesh.points[:, 0] * stretch}
    for name, values in (fields | {"von_mises_pull": young * pull / 4}).items():
        quantile = np.quantile(values, 0.8, axis=0, method="median_unbiased")
        expected = {"mean": values.mean(axis=0), "std": values.std(axis=0, ddof=1), "q80": quantile}
        for suffix, true in expected.items():
            low, found, high = (mesh[f"{name}_{suffix}{end}"] for end in ("_low", "", "_high"))
            np.testing.assert_allclose(found, true, rtol=1e-4, atol=1e-7)
            assert (low <= found).all() and (found <= high).all() and (low < high).any()
    share = (750 * np.maximum(runs["pull"], 0.35) > runs["strength"]).mean()
    assert 0 < share < 1
    np.testing.assert_allclose(mesh["probability_ratio_above_1"][is_stiff], share, rtol=1e-6)
    assert np.isnan(mesh["probability_ratio_above_1"][~is_stiff]).all()
    assert not mesh["probability_stress_above_320_push"][is_stiff].any()
    assert f"anywhere on stiff, as it did in {round(40 * share)} of 40 runs" in text
    assert "not the part's probability" in text and "cannot support" not in text


def test_the_side_of_a_level_is_the_one_that_large_stresses_reach(mapped):
    keys = 'statistics = ["exceedance(margin, 0)"]\nconstraints = ["mean(least) >= -100"]\n'
    runs, mesh, text = mapped(keys, 20)
    is_stiff, share = stiff_points(mesh), (runs["margin"] < 0).mean()
    np.testing.assert_allclose(mesh["probability_margin_below_0"][is_stiff], share, rtol=1e-6)
    np.testing.assert_array_equal(mesh["probability_least_below_-100"], is_stiff)
    np.testing.assert_allclose(mesh["stress_11_min_q5"], np.where(is_stiff, -262.5, -87.5), 1e-4)
    assert "cannot support a 95 % quantile" in text and "at least 72 runs" in text
    assert "von_mises_q95_low" in mesh.point_data and "von_mises_q95_high" not in mesh.point_data


def test_two_regions_of_one_material_keep_their_own_strengths(mapped):
    bars = BARS.replace("young = 1000", "young = 3000")
    bars += """outputs.weld = { quantity = "von_mises", on = "soft" }
    outputs.both = { expression = "max(stress / 1e4, weld / strength)" }
    outputs.factor = { expression = "stress / weld" }
    """
    runs, mesh, _ = mapped(
        'statistics = ["exceedance(both, 1)", "exceedance(factor, 1)"]\n', 20, bars
    )
    expected = (mesh.points[:, 1] >= 1) * (runs["both"] > 1).mean()
    np.testing.assert_allclose(mesh["probability_both_above_1"], expected, rtol=1e-6)
    assert expected.any() and "probability_factor_above_1" not in mesh.point_data


def test_only_an_output_that_its_local_field_gives_has_a_probability_map(mapped):
    bars = (
        BARS
        + """outputs.weld = { quantity = "von_mises", on = "soft" }
    outputs.net = { quantity = "stress", component = 11, on = "right", take = "mean" }
    outputs.tip = { quantity = "displacement", at = [4, 1] }
    outputs.total = { expression = "stress + weld" }
    outputs.relative = { expression = "stress / abs(net)" }
    """
    )
    names = ["net", "tip", "total", "relative"]
    runs, mesh, text = mapped(f"statistics = {[f'exceedance({x}, 1.5)' for x in names]}\n", 6, bars)
    drawn = {x.split("_")[1] for x in mesh.point_data if x.startswith("probability")}
    assert "mapped for net, tip, total" in text and drawn == {"relative"}
    assert f"as it did in {(runs['relative'] > 1.5).sum()} of 6 runs" in text


def test_failed_runs_widen_the_intervals(mapped):
    bars = BARS + 'outputs.root = { expression = "sqrt(pull - 0.3)" }\n'
    runs, mesh, text = mapped("maps.level = 1e4\n", 30, bars)
    failed = (~succeeded(runs)).sum()
    assert failed and f"Another {failed} failed" in text
    assert not mesh["probability_von_mises_above_10000"].any()
    assert (mesh["probability_von_mises_above_10000_high"] > failed / 30).all()


def test_the_table_overrides_the_study_and_leaves_its_identity(folder):
    limits = 'constraints = ["quantile(stress, 0.8) <= 320", "std(least) <= 3"]\n'
    table = """maps.Quantile = [0.5, 0.9]
    maps.level = "strength / 2"
    maps.quantities = ["Tresca", { quantity = "displacement", case = "PULL", level = 0.5 }]
    """
    (plain, _), (model, maps) = planned(folder, limits), planned(folder, limits + table)
    assert model.sources == plain.sources
    assert set(map(tuple, maps.fields.values())) == {(0.5, 0.9)}
    assert {"tresca", "stress_11_min"} < {x.name for x in maps.fields}
    titles = [x.title for x in maps.levels if not x.case]
    assert titles == ["von_mises > strength / 2", "displacement_pull > 0.5"]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("maps.quantile = 95", "maps.quantile.*less than 1"),
        ('maps.level = "strenght"', "maps.level: .*'strength'"),
        ('maps.quantities = ["mass"]', r"maps.quantities\[1\]: a map needs"),
        ('maps.quantities = [{ quantity = "tresca", on = "soft" }]', "covers the body"),
        ('maps.quantities = [{ quantity = "tresca", case = "twist" }]', r"\[1\]: .*load case"),
        ('maps.quantities = [{ quantity = "displacement", component = 3 }]', "a plane body has no"),
    ],
)
def test_mistakes_are_named_before_any_solve(folder, keys, message):
    with pytest.raises(ValueError, match=message):
        planned(folder, keys + "\n")


def test_a_study_writes_its_maps_until_it_is_told_not_to(folder, command):
    path, results = folder / "whole.toml", folder / "results" / "whole-run"
    for keys in ("", "maps = false\n"):
        path.write_text(f'{keys}constraints = ["exceedance(ratio, 1) <= 0.1"]\n{BARS}')
        status, text = command("run", path, "-n", 5, "--workers", 1)
        assert status == 0, text
        page = html.unescape((results / "report.html").read_text())
        assert (
            (results / "maps.vtu").exists() == ("Probability that ratio > 1" in page) == (not keys)
        )
