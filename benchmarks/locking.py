"""Meshes of linear cells, and rubber, against closed forms and against gmsh's own curved cells."""

import dataclasses
import time

import gmsh
import numpy as np
from threadpoolctl import threadpool_limits

from plomfx import fem
from plomfx.fields import isotropic


def solved(source, held, poisson, loaded, mixed=True):
    """Return a body of unit modulus, and its displacements under a unit pull on one surface."""
    mesh = fem.TaggedMesh(source)
    body = fem.Elasticity(mesh, held(mesh.nodes()), mixed=mixed)
    body.stiffness.assign(isotropic(young=1, poisson=poisson))
    return body, body.solve(fem.nodal_areas(mesh, mesh.facets(loaded))[1][None]).displacements


def hole(facets, order):
    """An eighth of a plate with a hole of radius 1, with so many cells around the whole hole."""
    with fem.gmsh_model():
        model = gmsh.model
        plate = model.occ.addBox(0, 0, 0, 20, 20, 0.5)
        model.occ.cut([(3, plate)], [(3, model.occ.addCylinder(0, 0, 0, 0, 0, 1, 1))])
        model.occ.synchronize()
        model.addPhysicalGroup(3, [plate])
        (end,) = model.getEntitiesInBoundingBox(19, -1, -1, 21, 21, 1, 2)
        model.addPhysicalGroup(2, [end[1]], name="end")
        size = 1.001 * 2 * np.pi / facets
        model.mesh.setSizeCallback(lambda _, __, x, y, *___: size * max(1, np.hypot(x, y)))
        gmsh.option.setNumber("Mesh.MeshSizeExtendFromBoundary", 0)
        gmsh.option.setNumber("Mesh.ElementOrder", order)
        return fem.generated_mesh()


def holes():
    print("| facets | linear | made quadratic | quadratic from gmsh |\n" + "|---" * 4 + "|")
    for facets in (12, 24, 48):
        linear, peaks = hole(facets, 1), []
        for source in (linear, fem.mesh_of_order(linear), hole(facets, 2)):
            body, moved = solved(source, lambda x: np.abs(x) < 1e-9, 0.3, "end")
            peaks.append(f"{body.nodal_stress(moved, body.mesh.cells())[0, :, 0].max():.3f}")
        print(f"| {facets} | {' | '.join(peaks)} |")


def tubes():
    """Lamé's tube with the radii 1 and 2, in plane strain, with 4 × 4 hexahedra in a quarter."""
    box = fem.box_mesh((1, np.pi / 2, 0.5), (4, 4, 2)).source
    x, turn, z = box.points.T
    points = np.column_stack([(1 + x) * np.cos(turn), (1 + x) * np.sin(turn), z])
    source = fem.mesh_of_order(dataclasses.replace(box, points=points))

    def held(x):
        return (np.abs(x) < 1e-9) | (x > [9, 9, 0.499])

    def errors(poisson, mixed):
        body, moved = solved(source, held, poisson, "x1_min", mixed)
        r = np.hypot(*body.mesh.nodes().T[:2])
        exact = (1 + poisson) * ((1 - 2 * poisson) * r + 4 / r) / 3
        error = np.abs(np.linalg.norm(moved[0], axis=1) / exact - 1).max()
        axial = body.nodal_stress(moved, body.mesh.cells())[0, :, 2]
        return f"{100 * error:.1f} %, {np.abs(axial + 2 * poisson / 3).max():.3f}"

    print("| ν | errors | without a pressure field |\n" + "|---" * 3 + "|")
    for poisson in (0.3, 0.42, 0.45, 0.49, 0.4999, 0.499999):
        print(f"| {poisson} | {errors(poisson, True)} | {errors(poisson, False)} |")


def pad(poisson=0.4999, width=20):
    """A square pad of unit thickness, bonded to two plates, and the theory of a thin layer."""
    # Its pressure solves ∇²p / 12 μ − p / κ = −ε, with p = 0 on the rim.
    shear, bulk = 1 / (2 + 2 * poisson), 1 / (3 - 6 * poisson)
    m, n = np.meshgrid(*[np.arange(1, 400, 2)] * 2)
    compliances = 1 / bulk + np.pi**2 * (m**2 + n**2) / (12 * shear * width**2)
    thin = 1 + (64 / (np.pi**2 * m * n) ** 2 / compliances).sum()
    mesh = fem.TaggedMesh(fem.mesh_of_order(fem.box_mesh((1, width, width), (2, 16, 16)).source))
    body = fem.Elasticity(mesh, {"x1_min": (0, 1, 2), "x1_max": (0, 1, 2)})
    body.stiffness.assign(isotropic(young=1, poisson=poisson))
    start = time.process_time()
    moved = body.solve(np.zeros((1, *body.fixed.shape)), mesh.nodes() * [1, 0, 0]).displacements
    seconds = time.process_time() - start
    force = body.internal_forces(moved)[0, mesh.boundary_nodes("x1_max"), 0].sum()
    print(f"pad's modulus: {force / width**2:.1f} E in {seconds:.2f} s, by theory {thin:.1f} E")


if __name__ == "__main__":
    with threadpool_limits(1):
        holes()
        tubes()
        pad()
