"""Finding, in gmsh's current mesh, the thin walls of a body that is otherwise thick."""

import gmsh
import numpy as np

#: By default, a cell is at most this many times as long as the wall is thick.
SLENDERNESS = 8.0
#: But thin walls get no more triangles than this.
MOST_TRIANGLES = 30_000
#: A face is thin if this share of its inner nodes has cells that are twice as slender as that.
_THIN_SHARE = 0.25


def thin_wall_sizes() -> dict[int, float]:
    """Return the size that each face needs whose tetrahedra are too flat to bend."""
    mesh, factor = gmsh.model.mesh, gmsh.option.getNumber("Mesh.MeshSizeFactor")
    kinds = [mesh.getElementProperties(x) for x in mesh.getElementTypes(3)]
    if len(kinds) != 1 or kinds[0][5] != 4:
        return {}
    tags, coordinates, _ = mesh.getNodes(returnParametricCoord=False)
    points = np.zeros((int(tags.max()) + 1, 3))
    points[tags] = coordinates.reshape(-1, 3)
    cells = mesh.getElements(3)[2][0].reshape(-1, kinds[0][3])[:, :4].astype(int)
    a, b, c = (points[cells[:, 1:]] - points[cells[:, :1]]).transpose(1, 0, 2)
    normals = np.array([np.cross(a, b), np.cross(b, c), np.cross(c, a), np.cross(b - a, c - a)])
    own_heights = np.abs((normals[0] * c).sum(axis=1)) / np.linalg.norm(normals, axis=2).max(axis=0)
    # The highest cell at a node spans the wall.
    heights, lengths = np.zeros((2, len(points)))
    np.maximum.at(heights, cells, own_heights[:, None])
    np.maximum.at(lengths, cells, np.linalg.norm([a, b, c], axis=2).max(axis=0)[:, None])
    sizes, triangles, is_thin = {}, 0.0, lengths > 2 * SLENDERNESS * factor * heights
    for _, face in gmsh.model.getEntities(2):
        nodes = np.unique(mesh.getNodes(2, face, True, False)[0])
        inner = mesh.getNodes(2, face, False, False)[0]
        thin = nodes[is_thin[nodes]]
        # Along one side of a sliver, half of its nodes seem thin.
        if len(thin) > max(0.6 * len(nodes), 4) or is_thin[inner].sum() > _THIN_SHARE * len(inner):
            sizes[face] = SLENDERNESS * float(np.median(heights[thin]))
            triangles += 2 * len(nodes) * (np.median(lengths[nodes]) / factor / sizes[face]) ** 2
    return {x: size * max(1, triangles / MOST_TRIANGLES) ** 0.5 for x, size in sizes.items()}
