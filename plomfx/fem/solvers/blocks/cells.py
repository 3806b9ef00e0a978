"""Numba kernels that integrate over the cells of any mesh."""

from typing import NamedTuple

import numpy as np

from plomfx.fem.properties import MaterialProperty
from plomfx.fields import kelvin
from plomfx.simd import inlined, kernel

_TO_VOIGT = 1 / np.outer(kelvin.WEIGHTS, kelvin.WEIGHTS)


class Cells(NamedTuple):
    """What the kernels read of a mesh and its material."""

    nodes: np.ndarray
    cell_nodes: np.ndarray
    #: ∂N_a/∂ξ, with shape (points of a cell, nodes of a cell, 3), and the points' weights.
    gradients: np.ndarray
    weights: np.ndarray
    #: The packed Kelvin stiffnesses, and the row of each cell's each point.
    stiffness: np.ndarray
    rows: np.ndarray

    @classmethod
    def of(cls, stiffness: MaterialProperty) -> "Cells":
        mesh, element = stiffness.mesh, stiffness.mesh.element
        reference = element.gradients, element.weights
        return cls(mesh.nodes(), mesh.cell_nodes, *reference, stiffness.values, stiffness.cell_rows)


@inlined
def _cross(a: tuple, b: tuple) -> tuple:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inlined
def _tangent(cells: Cells, cell: int, point: int, axis: int) -> tuple:
    x = y = z = 0.0
    for a in range(cells.cell_nodes.shape[1]):
        node, slope = cells.cell_nodes[cell, a], cells.gradients[point, a, axis]
        x += slope * cells.nodes[node, 0]
        y += slope * cells.nodes[node, 1]
        z += slope * cells.nodes[node, 2]
    return x, y, z


@inlined
def _map(cells: Cells, cell: int, point: int, gradients: np.ndarray) -> float:
    """Set the (nodes of a cell, 3) ∂N_a/∂x, and return the point's signed share of the volume."""
    u, v, w = (
        _tangent(cells, cell, point, 0),
        _tangent(cells, cell, point, 1),
        _tangent(cells, cell, point, 2),
    )
    first, second, third = _cross(v, w), _cross(w, u), _cross(u, v)
    determinant = u[0] * first[0] + u[1] * first[1] + u[2] * first[2]
    unit, inverse = cells.gradients, 1 / determinant
    for a in range(len(gradients)):
        g1, g2, g3 = unit[point, a, 0], unit[point, a, 1], unit[point, a, 2]
        for i in range(3):
            gradients[a, i] = inverse * (g1 * first[i] + g2 * second[i] + g3 * third[i])
    return determinant * cells.weights[point]


@inlined
def _voigt(cells: Cells, cell: int, point: int, scale: float, out: np.ndarray) -> None:
    row = cells.rows[cell, point]
    for i in range(6):
        for j in range(6):
            out[i, j] = scale * _TO_VOIGT[i, j] * cells.stiffness[row, kelvin.PACKED_INDEX[i, j]]


@inlined
def _traction(stress: np.ndarray, k: int, gradients: np.ndarray, a: int) -> tuple:
    """B_aᵀ σ for the Voigt stress in column k."""
    g1, g2, g3 = gradients[a, 0], gradients[a, 1], gradients[a, 2]
    return (
        stress[0, k] * g1 + stress[5, k] * g2 + stress[4, k] * g3,
        stress[5, k] * g1 + stress[1, k] * g2 + stress[3, k] * g3,
        stress[4, k] * g1 + stress[3, k] * g2 + stress[2, k] * g3,
    )


@kernel
def assemble(cells: Cells, places: np.ndarray, blocks: np.ndarray) -> None:
    """Set ``blocks`` to K. A cell's B_aᵀ C B_b is added to ``blocks[places[cell, a, b]]``."""
    size = cells.cell_nodes.shape[1]
    gradients, voigt, stresses = np.empty((size, 3)), np.empty((6, 6)), np.empty((6, 3))
    own = np.empty((size, size, 3, 3))
    blocks[:] = 0
    for cell in range(len(cells.rows)):
        own[:] = 0
        for point in range(len(cells.weights)):
            _voigt(cells, cell, point, abs(_map(cells, cell, point, gradients)), voigt)
            for b in range(size):
                for i in range(6):
                    stresses[i, 0], stresses[i, 1], stresses[i, 2] = _traction(
                        voigt, i, gradients, b
                    )
                for a in range(b + 1):
                    for k in range(3):
                        column = _traction(stresses, k, gradients, a)
                        for i in range(3):
                            own[b, a, k, i] += column[i]
        for b in range(size):
            for a in range(b + 1):
                lower, upper = places[cell, b, a], places[cell, a, b]
                for k in range(3):
                    for i in range(3):
                        blocks[lower, k, i] += own[b, a, k, i]
                        if a < b:
                            blocks[upper, i, k] += own[b, a, k, i]


@inlined
def _strain(gradients: np.ndarray, nodes: np.ndarray, displacements: np.ndarray) -> tuple:
    """The Kelvin strain of (nodes, 3) displacements, in the cell with these ``nodes``."""
    e11 = e22 = e33 = g23 = g13 = g12 = 0.0
    for a in range(len(gradients)):
        g1, g2, g3, node = gradients[a, 0], gradients[a, 1], gradients[a, 2], nodes[a]
        u1, u2, u3 = displacements[node, 0], displacements[node, 1], displacements[node, 2]
        e11, e22, e33 = e11 + u1 * g1, e22 + u2 * g2, e33 + u3 * g3
        g23, g13, g12 = g23 + u2 * g3 + u3 * g2, g13 + u1 * g3 + u3 * g1, g12 + u1 * g2 + u2 * g1
    return e11, e22, e33, g23 * 0.5**0.5, g13 * 0.5**0.5, g12 * 0.5**0.5


@kernel
def stress(cells: Cells, displacements: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Return the (loads, wanted cells, points, 6) Kelvin stress of (loads, nodes, 3) values."""
    result = np.empty((len(displacements), len(wanted), len(cells.weights), 6))
    gradients = np.empty(cells.gradients.shape[1:])
    for place, cell in enumerate(wanted):
        for point in range(len(cells.weights)):
            _map(cells, cell, point, gradients)
            row = cells.rows[cell, point]
            for case in range(len(displacements)):
                strain = _strain(gradients, cells.cell_nodes[cell], displacements[case])
                for i in range(6):
                    total = 0.0
                    for j in range(6):
                        total += cells.stiffness[row, kelvin.PACKED_INDEX[i, j]] * strain[j]
                    result[case, place, point, i] = total
    return result


@kernel
def uniform_strain_response(cells: Cells) -> tuple[np.ndarray, np.ndarray]:
    """Return the (6, nodes, 3) internal forces of the six unit Kelvin strains, and ∫ C dx."""
    forces, total = np.zeros((len(cells.nodes), 3, 6)), np.zeros((6, 6))
    gradients, voigt = np.empty(cells.gradients.shape[1:]), np.empty((6, 6))
    for cell in range(len(cells.rows)):
        for point in range(len(cells.weights)):
            _voigt(cells, cell, point, abs(_map(cells, cell, point, gradients)), voigt)
            for k in range(6):
                for n in range(6):
                    total[k, n] += voigt[k, n]
            for a in range(len(gradients)):
                node = cells.cell_nodes[cell, a]
                for k in range(6):
                    force = _traction(voigt, k, gradients, a)
                    for i in range(3):
                        forces[node, i, k] += force[i]
    return (forces * kelvin.WEIGHTS).transpose(2, 0, 1).copy(), total / _TO_VOIGT
