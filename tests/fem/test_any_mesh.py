import dataclasses

import numpy as np
import pytest

from benchmarks import plain_dolfinx
from plomfx.fem import Elasticity, TaggedMesh, nodal_areas, nodal_integrals, traction_forces
from plomfx.fields import ElasticityField, isotropic
from plomfx.io import Mesh
from tests.fem.shapes import ALL_KINDS, block
from tests.helpers import random_stiffness

pytestmark = pytest.mark.usefixtures("no_room_for_a_factor")
CLAMP = {"left": (0, 1, 2)}


def bent(mesh):
    x = mesh.points
    return dataclasses.replace(mesh, points=x + 0.1 * np.sin(2 * x[:, [1, 2, 0]]))


@pytest.mark.parametrize("kind", ALL_KINDS)
def test_curved_cells_of_every_kind_agree_with_plain_dolfinx(kind, rng):
    cells = (4, 3, 3) if kind[-1].isdigit() else (9, 6, 6)
    body = Elasticity(TaggedMesh(bent(block(kind, cells=cells))), CLAMP, tolerance=1e-9)
    body.stiffness.assign(mean := random_stiffness(rng))
    body.keep_preconditioner()
    body.stiffness.assign(ElasticityField(mean, 0.4, 0.3).realization(rng))
    solution = body.solve(traction_forces(body.mesh, "right", [[1, 2, 3]]))
    plain = plain_dolfinx.solve(body.stiffness, "left", "right", [1, 2, 3], 1e-12)
    stress = plain_dolfinx.stress_at_gauss_points(body.stiffness, plain, body.mesh.cells())
    scale = np.ptp(plain.x.array)
    np.testing.assert_allclose(solution.displacements.ravel(), plain.x.array, atol=1e-5 * scale)
    computed = body.stress(solution.displacements, body.mesh.cells())[0]
    np.testing.assert_allclose(computed, stress, atol=1e-5 * np.ptp(stress))


@pytest.mark.parametrize("kind", ["tetra10", "hexahedron20", "hexahedron27"])
def test_quadratic_cells_are_exact_for_a_column_under_its_own_weight(kind):
    body = Elasticity(TaggedMesh(block(kind, (3, 1, 1))), CLAMP, tolerance=1e-10)
    body.stiffness.assign(isotropic(young=2, poisson=0))
    solution = body.solve(nodal_integrals(body.mesh, body.volumes)[None, :, None] * [1, 0, 0])
    x = body.mesh.nodes()[:, 0]
    np.testing.assert_allclose(solution.displacements[0, :, 0], (3 * x - x**2 / 2) / 2, atol=1e-7)
    stress = body.nodal_stress(solution.displacements, body.mesh.cells())
    np.testing.assert_allclose(stress[0, :, 0], 3 - x, atol=1e-6)


@pytest.mark.parametrize("kind", ALL_KINDS)
@pytest.mark.parametrize("mirror", [1, -1])
def test_normals_point_outwards_however_the_cells_are_numbered(kind, mirror):
    source = block(kind, (1, 2, 3))
    mesh = TaggedMesh(dataclasses.replace(source, points=source.points * [1, mirror, 1]))
    areas, normals = nodal_areas(mesh, mesh.facets("left"))
    np.testing.assert_allclose([areas.sum(), *normals.sum(axis=0)], [6, -6, 0, 0], atol=1e-12)


def test_many_loads_are_solved_as_each_alone(rng):
    body = Elasticity(TaggedMesh(block("tetra", cells=(7, 7, 7))), CLAMP, tolerance=1e-9)
    body.stiffness.assign(random_stiffness(rng))
    forces = rng.standard_normal((9, *body.fixed.shape))
    alone = [body.solve(each[None]).displacements[0] for each in forces]
    np.testing.assert_allclose(body.solve(forces).displacements, alone, atol=1e-6)


def test_a_loose_piece_and_a_folded_cell_are_named():
    one = block("tetra")
    (kind, cells), count = one.blocks[0], len(one.points)
    two = dataclasses.replace(
        one,
        points=np.vstack([one.points, one.points + 2]),
        blocks=[(kind, np.vstack([cells, cells + count]))],
        cell_labels=np.arange(2 * len(cells)),
    )
    with pytest.raises(ValueError, match=r"2 pieces.*free to move"):
        Elasticity(TaggedMesh(two), CLAMP)
    cubes = block("hexahedron", cells=(2, 2, 2))
    cubes.points[np.abs(cubes.points - 0.5).sum(axis=1).argmin()] = 1.4
    with pytest.raises(ValueError, match="inside out"):
        Elasticity(TaggedMesh(cubes), CLAMP)


def test_a_node_that_hangs_on_a_neighbours_edge_is_refused_before_dolfinx_sees_it():
    points = np.array([[0, 0], [2, 0], [0, 2], [1, 0], [1, 1], [0, 1], [2, 2], [2, 1], [1.5, 0.5]])
    points = np.pad(np.vstack([points, [[1.5, 1.5]]]), [(0, 0), (0, 1)])
    cells = np.array([[0, 1, 2, 3, 4, 5], [1, 6, 4, 7, 9, 8]])
    mesh = Mesh(points, [("triangle6", cells)], np.arange(10), np.arange(2), {}, {}, {})
    with pytest.raises(ValueError, match="corner of one cell and the middle of another"):
        TaggedMesh(mesh)
