import dataclasses
import math

import gmsh
import numpy as np

from plomfx.fem import generated_mesh, gmsh_model
from plomfx.fem.elements import KINDS
from plomfx.io import Mesh

ALL_KINDS = [kind for kind in KINDS if kind.startswith(("tetra", "hexahedron"))]


def unit_cell(kind, count):
    """The unit square or cube in any kind of cell, with "left" and "right" normal to x1."""
    if kind in ALL_KINDS:
        return block(kind, cells=(count,) * 3)
    if kind == "pyramid":
        return _pyramids(block("hexahedron", cells=(count,) * 3))
    with gmsh_model():
        model, dimension = gmsh.model, 3 if kind.startswith("wedge") else 2
        model.occ.addRectangle(0, 0, 0, 1, 1)
        if dimension == 3:
            model.occ.extrude([(2, 1)], 0, 0, 1, numElements=[count], recombine=True)
        model.occ.synchronize()
        for curve in range(1, 5):
            model.mesh.setTransfiniteCurve(curve, count + 1)
        model.mesh.setTransfiniteSurface(1)
        if kind.startswith("quad"):
            model.mesh.setRecombine(2, 1)
        model.addPhysicalGroup(dimension, [1], name="body")
        for x, name in enumerate(["left", "right"]):
            found = model.getEntitiesInBoundingBox(x - 0.1, -1, -1, x + 0.1, 2, 2, dimension - 1)
            model.addPhysicalGroup(dimension - 1, [tag for _, tag in found], name=name)
        gmsh.option.setNumber("Mesh.ElementOrder", KINDS[kind].degree)
        gmsh.option.setNumber("Mesh.SecondOrderIncomplete", kind in ("quad8", "wedge15"))
        return generated_mesh()


def _pyramids(cubes):
    """Six pyramids meet at the centre of each hexahedron."""
    cells = cubes.blocks[0][1]
    faces = [0, 1, 2, 3], [7, 6, 5, 4], [0, 4, 5, 1], [1, 5, 6, 2], [2, 6, 7, 3], [3, 7, 4, 0]
    apexes = len(cubes.points) + np.arange(len(cells))
    pyramids = np.vstack([np.column_stack([cells[:, face], apexes]) for face in faces])
    points = np.vstack([cubes.points, cubes.points[cells].mean(axis=1)])
    labels, regions = np.arange(len(pyramids)), {"body": np.arange(len(pyramids))}
    sets = cubes.surfaces, cubes.node_sets
    return Mesh(points, [("pyramid", pyramids)], np.arange(len(points)), labels, regions, *sets)


def stretched(mesh, size):
    return dataclasses.replace(mesh, points=mesh.points * size)


def block(kind, size=(1, 1, 1), cells=(3, 3, 3)):
    """A box of one kind of cell, with the surfaces "left" and "right" normal to x1."""
    with gmsh_model():
        model = gmsh.model
        model.occ.addBox(0, 0, 0, *size)
        model.occ.synchronize()
        for _, curve in model.getEntities(1):
            ends = model.getBoundingBox(1, curve)
            axis = max(range(3), key=lambda i: ends[3 + i] - ends[i])
            model.mesh.setTransfiniteCurve(curve, cells[axis] + 1)
        for _, surface in model.getEntities(2) if kind.startswith("hex") else ():
            model.mesh.setTransfiniteSurface(surface)
            model.mesh.setRecombine(2, surface)
            model.mesh.setTransfiniteVolume(1)
        model.addPhysicalGroup(2, [1], name="left")
        model.addPhysicalGroup(2, [2], name="right")
        gmsh.option.setNumber("Mesh.ElementOrder", KINDS[kind][1])
        gmsh.option.setNumber("Mesh.SecondOrderIncomplete", kind == "hexahedron20")
        return generated_mesh()


def sphere_in_cube(radius, size, *, pore=False):
    """Quadratic tetrahedra in the unit cube, with the regions "matrix" and "sphere"."""
    with gmsh_model():
        occ = gmsh.model.occ
        cube, sphere = occ.addBox(0, 0, 0, 1, 1, 1), occ.addSphere(0.5, 0.5, 0.5, radius)
        occ.fragment([(3, cube)], [(3, sphere)])
        occ.synchronize()
        inner, outer = sorted((x for _, x in occ.getEntities(3)), key=lambda x: occ.getMass(3, x))
        gmsh.model.addPhysicalGroup(3, [outer], name="matrix")
        if not pore:
            gmsh.model.addPhysicalGroup(3, [inner], name="sphere")
        gmsh.option.setNumber("Mesh.MeshSizeExtendFromBoundary", 0)
        gmsh.model.mesh.setSizeCallback(
            lambda _, __, x, y, z, ___: size * max(1, math.dist((x, y, z), [0.5] * 3) / radius)
        )
        gmsh.option.setNumber("Mesh.ElementOrder", 2)
        return generated_mesh()
