"""The tensor-product structure of a mesh whose hexahedra line up with the axes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from dolfinx.mesh import CellType, Mesh

#: The two Gauss points of the unit interval.
GAUSS_POINTS = 0.5 + np.array([-0.5, 0.5]) / np.sqrt(3)


@dataclass
class Grid:
    """Grid lines, and the place of each DOLFINx node and cell among them."""

    lines: list[np.ndarray]
    #: The (i, j, k) of each geometry node, with shape (nodes, 3).
    node_places: np.ndarray
    #: The (i, j, k) of each cell, with shape (cells, 3).
    cell_places: np.ndarray

    @classmethod
    def detect(cls, mesh: Mesh) -> "Grid | None":
        """Return the grid of ``mesh``, or None if it is not a full, conforming grid."""
        nodes, cell_nodes = mesh.geometry.x, mesh.geometry.dofmaps[0]
        if mesh.topology.cell_type != CellType.hexahedron or cell_nodes.shape[1] != 8:
            return None
        return cls.of(nodes, cell_nodes)

    @classmethod
    def of(cls, nodes: np.ndarray, cell_nodes: np.ndarray) -> "Grid | None":
        """Likewise, from the (nodes, 3) coordinates and the (cells, 8) corners of hexahedra."""
        lines, places = [], []
        for coordinates in nodes.T:
            ordered = np.sort(coordinates)
            tolerance = 1e-9 * np.ptp(coordinates)
            lines.append(ordered[np.diff(ordered, prepend=-np.inf) > tolerance])
            places.append(np.searchsorted(lines[-1], coordinates, side="right") - 1)
        node_places = np.column_stack(places)
        corners = node_places[cell_nodes]
        grid = cls(lines, node_places, corners.min(axis=1))
        is_full = len(nodes) == np.prod(np.add(grid.cells, 1), dtype=float)
        if is_full and len(corners) == np.prod(grid.cells) and (np.ptp(corners, axis=1) == 1).all():
            return grid
        return None

    @property
    def cells(self) -> tuple[int, ...]:
        return tuple(len(line) - 1 for line in self.lines)

    def gauss_axes(self) -> list[np.ndarray]:
        """Return the coordinates of the Gauss points along each axis, two to a cell."""
        return [(x[:-1, None] + np.diff(x)[:, None] * GAUSS_POINTS).ravel() for x in self.lines]

    def locate_gauss_points(self, points: np.ndarray) -> np.ndarray:
        """Return the row of ``points`` that holds each point of the grid of Gauss points."""
        places = [
            np.searchsorted((axis[1:] + axis[:-1]) / 2, coordinates)
            for axis, coordinates in zip(self.gauss_axes(), points.T, strict=True)
        ]
        rows = np.empty([2 * count for count in self.cells], dtype=np.int64)
        rows[tuple(places)] = np.arange(len(points))
        return rows

    def spread(self, values: Sequence[np.ndarray], places: np.ndarray) -> np.ndarray:
        """Return the (n, 3) points that have ``values[axis][place]`` as their coordinates."""
        return np.column_stack([values[axis][places[:, axis]] for axis in range(3)])
