"""Solves on Abaqus and CalculiX files: the right sets, and never another structure in silence."""

import dataclasses

import numpy as np
import pytest

from benchmarks import decks
from plomfx import fem
from plomfx.fields import isotropic
from plomfx.studies.user import Study
from tests.decks import BAR, CELLS, ELEMENT_LINES, NODES, assembly, lines, read, section, whole
from tests.fem.shapes import block

ENDS = section("wall", 0) + section("tip", 4)
OF_BAR = ", instance=Bar-1"
ENDS_OF_BAR = section("wall", 0, OF_BAR) + section("tip", 4, OF_BAR)


def study(
    folder, deck, held="wall", loaded="tip", load="force = [1, 0, 0]", on="all", more="", order=2
):
    (folder / "mesh.inp").write_text(deck)
    (folder / "study.toml").write_text(
        f'[model]\ngeometry = "mesh.inp"\norder = {order}\nmesh_check = false\n'
        f"[materials.all]\nyoung = 1\npoisson = 0\n{more}\n"
        f'[[supports]]\non = "{held}"\n[[loads]]\non = "{loaded}"\n{load}\n'
        f'[outputs]\nstretch = {{ quantity = "displacement", on = "{on}" }}\n'
    )
    return folder / "study.toml"


def stretch(folder, deck, **choices):
    """Under the default load, each point moves as far as it is from the support."""
    part = Study(study(folder, deck, **choices)).model(folder).model
    return part({}, np.random.default_rng(0))["stretch"]


def soft(region):
    return {"more": f'[materials."{region}"]\nyoung = 0.5\npoisson = 0'}


FACE_SET = section("Set-1", 1, OF_BAR) + f"*Elset, elset=Set-1{OF_BAR}\n2\n"
SHARED = assembly(whole("Set-1"), ENDS_OF_BAR + FACE_SET)
NODES_ONLY = assembly(whole("Set-1"), ENDS_OF_BAR + section("Set-1", 1, OF_BAR))
SURFACE_ONLY = assembly(whole("Set-1"), ENDS_OF_BAR + "*Surface, name=Set-1\nBar-1.2, S6\n")
UNRELATED = BAR + ENDS + "*Surface, name=wall\n2, S6\n*Elset, elset=tip\n1\n"


@pytest.mark.parametrize(
    ("deck", "choices", "expected"),
    [
        (SHARED, {"held": "Set-1"}, 3),
        (SHARED, {"on": "Set-1"}, 1),
        (SHARED, soft("Bar-1.Set-1"), 8),
        (SHARED, soft("Assembly.Set-1"), 5),
        (NODES_ONLY, {"on": "Set-1"} | soft("Set-1"), 2),
        (SURFACE_ONLY, {"held": "Set-1"}, 3),
        (
            assembly(whole("a"), section("wall", 0, OF_BAR) + section("a", 4, OF_BAR)),
            {"loaded": "a"},
            4,
        ),
        (assembly(ENDS, positions=["7, 0, 0\n"]), {"held": "Bar-1.wall"}, 4),
        (UNRELATED, {"held": "surface.wall"}, 3),
        (BAR + ENDS + section("All", 1), {"on": "nodes.All"}, 1),
        (UNRELATED, {"held": "nodes.wall", "on": "region.tip"}, 1),
        (BAR + ENDS + "*Elset, elset=e\n2\n*Nset, nset=wall, elset=e\n", {}, 2),
        (BAR + ENDS + "*Elset, elset=e, gen\n1, 3\n", soft("e"), 7),
        (BAR + ENDS + "*Surface, name=tip\n4, S4\n" * 2, {"load": "pressure = 2"}, 8),
    ],
)
def test_a_name_means_the_set_that_the_solvers_would_take(deck, choices, expected, tmp_path):
    assert stretch(tmp_path, deck, **choices) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    ("deck", "choices", "cause"),
    [
        (SHARED, soft("Set-1"), "write 'Assembly.Set-1' or 'Bar-1.Set-1'"),
        (assembly(ENDS, positions=["", "0, 5, 0\n"]), {}, "write 'Bar-1.wall' or 'Bar-2.wall'"),
        (UNRELATED, {}, "write 'nodes.wall' or 'surface.wall'"),
        (UNRELATED, {"held": "nodes.wall", "on": "tip"}, "write 'nodes.tip' or 'region.tip'"),
        (BAR + ENDS + "*Surface, name=wall, type=node\n5\n", {}, "'nset.wall' or 'surface.wall'"),
        (BAR + ENDS + "*Node, nset=rp\n99, 5.\n", {"on": "rp"}, "no node that belongs to a cell"),
        (BAR + ENDS + "*Nset, nset=tip\n9\n", {}, "such as number 9, lie on no outer face"),
        (BAR + ENDS + "*Nset, nset=wall\n55\n", {}, r"supports\[1\].*lists node 55"),
        (
            BAR + ENDS + "*Surface, name=cut\n3, S6\n",
            {"loaded": "cut", "load": "pressure = 1"},
            "inside the body",
        ),
        (
            BAR + ENDS + "*Element, type=CPS4, elset=end\n8, 17, 19, 20, 18\n9, 1, 5, 8, 4\n",
            {"loaded": "end"},
            "1 of the 2 facets of 'end' are not faces",
        ),
    ],
)
def test_an_ambiguous_or_partial_place_is_refused(deck, choices, cause, tmp_path):
    with pytest.raises(ValueError, match=cause):
        stretch(tmp_path, deck, **choices)


COUPLING = "*Coupling, constraint name=c, ref node=99, surface=s\n"
REFERENCE = "*Node\n99, 5., 0., 0.\n*Surface, name=s\n4, S4\n"


@pytest.mark.parametrize(
    ("cards", "cause"),
    [
        ("*Tie, name=t\na, b\n", r"\*TIE at line 31 of mesh.inp"),
        ("*Equation\n2\n17, 1, 1., 9, 1, -1.\n", "EQUATION"),
        ("*MPC\nBEAM, 17, 9\n", "MPC"),
        ("*Contact Pair, interaction=i\na, b\n", "CONTACT PAIR"),
        ("*Rigid Body, nset=tip, ref node=1\n", "RIGID BODY"),
        (REFERENCE + COUPLING + "*Kinematic\n", "KINEMATIC"),
        (REFERENCE + (COUPLING + "*Distributing\n") * 2, "joins parts through node 99"),
        ("*Step\n*Model Change, remove\n4\n*End Step\n", "MODEL CHANGE"),
        ("*Element, type=SPRINGA\n9, 1, 17\n", "SPRINGA elements at line 31"),
        ("*Element, type=MASS\n9, 17\n", "MASS elements"),
        ("*Element, type=T3D2, elset=e\n9, 1, 17\n*Solid Section, elset=e\n1.\n", "T3D2"),
        ("*Element, type=S4R, elset=e\n9, 1, 5, 7, 3\n*Shell Section, elset=e\n", "S4R"),
        (REFERENCE + "*Element, type=B31\n9, 17, 99\n", "B31"),
        ("*User Element, type=U1, nodes=2\n*Element, type=U1\n9, 1, 17\n", "U1"),
        ("*Element, type=C3D8\n9" + ELEMENT_LINES.splitlines()[0], "such as 1 and 91"),
    ],
)
def test_a_structure_with_more_than_its_cells_is_read_but_not_solved(cards, cause, tmp_path):
    mesh = read(tmp_path, BAR + ENDS + cards)
    assert len(mesh.cells()) >= 4
    with pytest.raises(ValueError, match=f"another structure.*{cause}"):
        stretch(tmp_path, BAR + ENDS + cards)


def test_a_specimen_with_a_tie_is_refused(tmp_path):
    with pytest.raises(ValueError, match="TIE"):
        fem.homogenize(read(tmp_path, BAR + "*Tie\na, b\n"), isotropic(young=1, poisson=0))


@pytest.mark.parametrize(
    ("deck", "notice"),
    [
        (BAR.replace("C3D8", "C3D8I"), "C3D8I elements are solved as plain.*lock in bending"),
        (BAR.replace("C3D8", "c3d8r"), "C3D8R.*lock in bending"),
        (BAR.replace("C3D8", "SC8R"), "SC8R.*lock in bending"),
        (BAR.replace("C3D8", "C3D8H"), "C3D8H"),
        (BAR + "*Transform, nset=wall, type=C\n0, 0, 0, 1, 0, 0\n", "TRANSFORM.*global axes"),
        (BAR + REFERENCE + COUPLING + "*Distributing\n", "DISTRIBUTING.*left out"),
        (BAR + "*Element, type=B31\n9, 1, 2\n", "B31.*no section"),
    ],
)
def test_a_solve_says_how_it_differs_from_the_files_own(deck, notice, tmp_path):
    with pytest.warns(UserWarning, match=notice) as caught:
        assert stretch(tmp_path, deck + ENDS, order=1) == pytest.approx(4, rel=1e-5)
    assert sum(each.category is UserWarning for each in caught) == 1
    with pytest.warns(UserWarning, match=notice):
        fem.Elasticity(fem.TaggedMesh(read(tmp_path, deck + ENDS)), {"wall": (0, 1, 2)})


def test_calculix_finds_the_same_displacements_from_the_same_lines(tmp_path):
    cards = "*Elset, elset=stiff, generate\n1, 3, 2\n*Surface, name=skin\nstiff, S2\n4, S3\n"
    cards += "2, S5\n4, S4\n2, S1\n"
    mesh = read(tmp_path, BAR + ENDS + cards)
    assert decks.difference(tmp_path / "mesh.inp", mesh) < 1e-5


def test_hexahedra_collapsed_to_wedges_are_solved(tmp_path):
    halves = [0, 1, 2, 2, 4, 5, 6, 6], [0, 2, 3, 3, 4, 6, 7, 7]
    wedges = [[n, *x] for n, x in enumerate(CELLS[:, halves].reshape(-1, 8), 1)]
    deck = NODES + "*Element, type=C3D8\n" + lines(wedges) + ENDS
    assert stretch(tmp_path, deck) == pytest.approx(4, rel=1e-5)
    with pytest.raises(ValueError, match=r"collapsed cells.*Leave out order = 1"):
        stretch(tmp_path, deck, order=1)
    with pytest.raises(ValueError, match="8 cells, such as number 1, are collapsed"):
        fem.TaggedMesh(read(tmp_path, deck))


def test_linear_hexahedra_do_not_lock_unless_their_order_is_kept(tmp_path):
    """Timoshenko's beam, with E = 1, G = 1/2 and a square section of side 1."""
    deck, bent = BAR.replace("C3D8", "C3D8I") + ENDS, {"load": "force = [0, 0, 1]", "on": "tip"}
    exact = np.hypot(4 * 4**3 + 4 / (5 / 6 * 0.5), 6 * 4**2 / 2)
    assert stretch(tmp_path, deck, **bent) == pytest.approx(exact, rel=0.01)
    with pytest.warns(UserWarning, match="lock in bending"):
        assert stretch(tmp_path, deck, order=1, **bent) < 0.7 * exact


def test_cells_that_share_only_their_corners_are_not_joined_in_silence():
    bar = block("hexahedron20", cells=(2, 1, 1))
    ((kind, cells),) = bar.blocks
    cells[1, 8:] += len(bar.points)
    split = dataclasses.replace(bar, points=np.vstack([bar.points] * 2), blocks=[(kind, cells)])
    with pytest.raises(ValueError, match="not the node between them"):
        fem.TaggedMesh(split)


def test_a_set_of_nodes_on_two_faces_does_not_cover_the_narrow_sides_between():
    plate = block("hexahedron20", cells=(1, 2, 2))
    both = np.concatenate([plate.node_sets["left"], plate.node_sets["right"]])
    mesh = fem.TaggedMesh(dataclasses.replace(plate, node_sets={"both": both}))
    assert fem.nodal_areas(mesh, mesh.facets("both"))[0].sum() == pytest.approx(2)


def test_a_part_draws_random_numbers_only_for_a_random_material(tmp_path):
    for more, draws in (("", False), ("dispersion = 0.1\ncorrelation_length = 1", True)):
        rng = np.random.default_rng(0)
        Study(study(tmp_path, BAR + ENDS, more=more)).model(tmp_path).model({}, rng)
        assert (rng.random() != np.random.default_rng(0).random()) == draws
