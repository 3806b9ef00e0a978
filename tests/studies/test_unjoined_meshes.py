"""Meshes that would give another structure than the user means."""

import warnings

import numpy as np
import pytest
import pyvista
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from plomfx.fem import Geometry
from plomfx.fem.pieces import check_apart
from plomfx.io import read_mesh
from plomfx.studies.user import Study

START = 'SetFactory("OpenCASCADE"); Mesh.MeshSizeMin = 1; Box(1) = {0, 0, 0, 1, 1, 1};\n'
FUSE = "BooleanFragments{ Volume{:}; Delete; }{}\n"
FLOOR = 'Physical Surface("floor") = Surface In BoundingBox{-9, -9, -0.01, 9, 9, 0.01};\n'
BESIDE = "Box(2) = {1, 0, 0, 2, 1, 1};\n"


def study(folder, script, material="all", on="all"):
    (folder / "part.geo").write_text(START + script + FLOOR)
    (folder / "study.toml").write_text(
        f'[model]\ngeometry = "part.geo"\nmesh_check = false\n'
        f'[materials."{material}"]\nyoung = 1\npoisson = 0\n'
        'density = 1\n[[supports]]\non = "floor"\n[[loads]]\nacceleration = [0, 0, 1]\n'
        f'[outputs]\nmass = {{ quantity = "mass", on = "{on}" }}\n'
        f'rise = {{ quantity = "displacement", on = "{on}" }}\n'
    )
    return folder / "study.toml"


def mass(folder, script, **names):
    model = Study(study(folder, script, **names)).model(folder)
    return model.model({}, np.random.default_rng(0))["mass"]


@pytest.mark.parametrize(
    "second",
    [
        BESIDE,
        "Box(2) = {1, 0.3, 0, 1, 0.3, 0.4};",
        "Box(2) = {0.3, 0.3, 0, 0.2, 0.2, 0.2}; Box(3) = {5, 0, 0, 1, 1, 1};",
        "Cylinder(2) = {1, 0.5, 0, 0, 0, 1, 0.3}; Mesh.ElementOrder = 2;",
    ],
)
def test_volumes_that_touch_or_overlap_must_be_fused(second, tmp_path):
    with pytest.raises(ValueError, match=r"touch or overlap near.*BooleanFragments"):
        mass(tmp_path, second)


@pytest.mark.parametrize("second", [BESIDE + FUSE, "Box(2) = {1.01, 0, 0, 2, 1, 1};"])
def test_volumes_that_are_fused_or_apart_are_solved_in_silence(second, tmp_path):
    with warnings.catch_warnings(action="error", category=UserWarning):
        assert mass(tmp_path, second) == pytest.approx(3)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.integers(0, 999), st.sampled_from([-0.5, 0, 0.01, 1]), st.sampled_from([1e-6, 1, 1e4]))
def test_crossed_bars_touch_though_no_node_of_one_is_on_the_other(seed, gap, unit):
    cube = np.array(list(np.ndindex(2, 2, 2))) - 0.5
    bars = np.vstack([cube * [9, 1, 1], cube + 50, cube * [1, 7, 1] + [0, 0, 1 + gap]])
    points = unit * Rotation.random(rng=seed).apply(bars)
    mesh = points, np.arange(24).reshape(3, 8), np.random.default_rng(seed).permutation(3)
    if gap > 0:
        assert check_apart(*mesh) is None
    else:
        with pytest.raises(ValueError, match="3 pieces"):
            check_apart(*mesh)


def test_a_thin_slanted_gap_between_many_cells_keeps_them_apart(tmp_path):
    (tmp_path / "cube.geo").write_text(START + "Mesh.MeshSizeMax = 0.15; Mesh.ElementOrder = 2;")
    cube = Geometry(tmp_path / "cube.geo").mesh({})
    cells, turn = cube.blocks[0][1], Rotation.random(rng=1)
    both = np.vstack([cells, cells + len(cube.points)]), np.repeat([0, 1], len(cells))
    apart, touching = (
        np.vstack([cube.points, cube.points + np.array([x, 0, 0])]) for x in (1.001, 1)
    )
    check_apart(turn.apply(apart), *both)
    with pytest.raises(ValueError, match="touch or overlap"):
        check_apart(turn.apply(touching), *both)


def test_a_crack_in_a_connected_body_is_solved_and_named(command, tmp_path):
    slit = """Box(2) = {1, 0, 0, 1, 1, 1}; Box(3) = {0, 1, 0, 2, 1, 1}; Coherence;
        Physical Volume(1) = Volume{:};
        Physical Surface(7) = Surface In BoundingBox{0.9, -1, -1, 1.1, 1.1, 2};
        Physical Curve(8) = Curve In BoundingBox{0.9, -0.1, -1, 1.1, 0.1, 2};
        Mesh 3; Plugin(Crack).Dimension = 2; Plugin(Crack).PhysicalGroup = 7;
        Plugin(Crack).OpenBoundaryPhysicalGroup = 8; Plugin(Crack).Run;
    """
    status, *printed = command("run", study(tmp_path, slit), "-n", 1, "-o", tmp_path / "out")
    assert status == 0 and "two sides of a crack" in "".join(printed)
    assert "two sides of a crack" in (tmp_path / "out/report.html").read_text()


@pytest.mark.parametrize("group", ['"lost"', "77"])
def test_a_region_that_lists_a_missing_volume_is_refused_when_used(group, tmp_path):
    script = f'Physical Volume("part") = {{1}}; Physical Volume({group}) = {{1, 2}};'
    assert mass(tmp_path, script, on="part") == pytest.approx(1)
    with pytest.raises(ValueError, match=r"lists volume 2, which part\.geo does not have"):
        mass(tmp_path, script, on=group.strip('"'))


@pytest.mark.parametrize("name", ["all", "All", "ALL"])
def test_all_is_ambiguous_where_a_smaller_set_has_that_name(name, tmp_path):
    script = BESIDE + FUSE + f'Physical Volume("b") = {{2}}; Physical Volume("{name}") = {{1}};'
    for names in ({"material": "*"}, {"on": "*"}):
        with pytest.raises(ValueError, match=rf'"\*" for the whole body, or "region.{name}"'):
            mass(tmp_path, script, **names)
    assert mass(tmp_path, script, material="*", on="*") == pytest.approx(3)
    assert mass(tmp_path, script, material="*", on=f"region.{name}") == pytest.approx(1)
    assert mass(tmp_path, script + f'Physical Volume("{name}") += {{2}};') == pytest.approx(3)
    with pytest.raises(ValueError, match=f'"nodes.{name}"'):
        mass(tmp_path, f'Physical Surface("{name}") = {{1}};')


@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_a_last_line_without_its_end_is_read_whole(mark, tmp_path):
    (tmp_path / "sizes.txt").write_text(mark + "a = 1; a = 2;")
    script = 'Include "sizes.txt";\nb = 0;\nFor i In {1:3}\nb += i;\nEndFor\nc = 1; c += a; // end'
    (tmp_path / "part.geo").write_text(mark + START + script)
    assert Geometry(tmp_path / "part.geo").constants().items() >= {"a": 2, "b": 6, "c": 3}.items()


def test_vtk_tags_may_be_floats_and_empty_cells_are_left_out(tmp_path):
    grid = pyvista.ImageData(dimensions=(5, 2, 2)).cast_to_structured_grid()
    grid.cell_data.update({"tag": np.array([1.0, 2, 2, 3]), "result": np.array([1, 2, 0.5, 1])})
    grid.hide_cells([3]).cast_to_unstructured_grid().save(tmp_path / "mesh.vtu")
    regions = read_mesh(tmp_path / "mesh.vtu").regions
    assert {name: x.tolist() for name, x in regions.items()} == {"1": [0], "2": [1, 2]}
