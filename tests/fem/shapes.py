import math

import gmsh

from plomfx.fem import generated_mesh, gmsh_model
from plomfx.fem.elements import KINDS

ALL_KINDS = [kind for kind in KINDS if kind.startswith(("tetra", "hexahedron"))]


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
