"""Small meshes of tubes and their sectors, and ways to move a mesh in space."""

import dataclasses
import functools

import gmsh
import numpy as np
from scipy.spatial.transform import Rotation

from plomfx.fem import generated_mesh, gmsh_model

TURN = Rotation.from_rotvec([0.4, -0.7, 0.5]).as_matrix()


@functools.cache
def ring(degrees=360, length=0.0, order=2, size=0.5, stretch=1.0, path=None):
    """Radii 1 and 2 about x3, with "bore", "rim", "bottom", "top" and the cuts "start", "end"."""
    with gmsh_model():
        occ, angle, dimension = gmsh.model.occ, np.radians(degrees), 3 if length else 2
        line = occ.addLine(occ.addPoint(1, 0, 0), occ.addPoint(2, 0, 0))
        if degrees < 360:
            face = [x for x in occ.revolve([(1, line)], 0, 0, 0, 0, 0, 1, angle) if x[0] == 2]
        else:
            occ.remove([(1, line)], recursive=True)
            disks = [[(2, occ.addDisk(0, 0, 0, r * stretch, r))] for r in (2, 1)]
            face = occ.cut(*disks)[0]
        if length:
            occ.extrude(face, 0, 0, length)
        occ.synchronize()
        groups = {}
        for _, tag in gmsh.model.getEntities(dimension - 1):
            middle = np.mean(gmsh.model.getParametrizationBounds(dimension - 1, tag), axis=0)
            x, y, z = gmsh.model.getValue(dimension - 1, tag, middle)
            if length and abs(z - length / 2) > 0.4 * length:
                name = "top" if z > length / 2 else "bottom"
            elif abs(np.hypot(x / stretch, y) - 1.5) > 0.4:
                name = "bore" if np.hypot(x / stretch, y) < 1.5 else "rim"
            else:
                name = "start" if abs(y) < 1e-9 and x > 0 else "end"
            groups.setdefault(name, []).append(tag)
        for name, tags in groups.items():
            gmsh.model.addPhysicalGroup(dimension - 1, tags, name=name)
        body = [tag for _, tag in gmsh.model.getEntities(dimension)]
        gmsh.model.addPhysicalGroup(dimension, body, name="body")
        gmsh.option.setNumber("Mesh.MeshSizeMax", size)
        gmsh.option.setNumber("Mesh.ElementOrder", order)
        mesh = generated_mesh()
        if path:
            gmsh.write(path)
        return mesh


def moved(mesh, turn=TURN, scale=1.0, shift=0.0):
    return dataclasses.replace(mesh, points=scale * mesh.points @ turn.T + shift)


def joined(mesh, **boundaries):
    """Add surfaces that are each several of the mesh's."""
    more = {name: np.vstack([mesh.surfaces[x] for x in some]) for name, some in boundaries.items()}
    return dataclasses.replace(mesh, surfaces=mesh.surfaces | more)
