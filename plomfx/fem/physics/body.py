"""What every physics shares: a sound mesh, a solver for its form, and values within the cells."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import ufl
from dolfinx import fem
from numpy.typing import ArrayLike

from plomfx.fem.compilation import compile_expression
from plomfx.fem.domain import TaggedMesh
from plomfx.fem.pieces import check_apart, connected_pieces
from plomfx.fem.properties import MaterialProperty
from plomfx.fem.solvers.choice import LinearSolver, Solved
from plomfx.fem.solvers.protocol import Limits
from plomfx.fem.supports.frames import Frames, components
from plomfx.io.mesh import about_cells
from plomfx.simd import kernel


class Body:
    """A mesh that a static, linear physics is solved on.

    A subclass sets ``fixed``, and ``linear_solver`` with its bilinear form.
    """

    #: Whether each unknown is held, with shape (nodes, components).
    fixed: np.ndarray
    #: The nodes for which ``fixed`` refers to axes of their own.
    frames: Frames | None = None
    linear_solver: LinearSolver
    #: These only say how it is solved, or follow from the rest, so no stored study compares them.
    outside_model: tuple[str, ...] = (
        "linear_solver",
        "is_accelerated",
        "max_iterations",
        "volumes",
        "_expressions",
    )

    def __init__(
        self,
        mesh: TaggedMesh,
        *,
        leaders: np.ndarray | None = None,
        tolerance: float = 1e-5,
        max_iterations: int = 10_000,
    ) -> None:
        if not 0 < tolerance < 1:
            raise ValueError(f"tolerance must lie between 0 and 1: {tolerance}")
        if omitted := mesh.source.omitted:
            raise ValueError(
                "a solve on this mesh's cells alone would be of another structure than its file "
                f"describes, which has {'; '.join(omitted)}. To do without that, remove it from a "
                "copy of the file"
            )
        self.mesh, self.tolerance, self.max_iterations = mesh, tolerance, max_iterations
        #: The leader of each of the source's nodes, if any node follows another.
        self.leaders = None if leaders is None else _source_leaders(mesh, np.asarray(leaders))
        #: The connected piece of each of the source's nodes, or −1 if it belongs to no cell.
        self.pieces = _pieces(mesh, self.leaders)
        for notice in mesh.notices:
            warnings.warn(notice, stacklevel=3)
        #: The (cells, points) volume of each quadrature point, in the mesh's first shape.
        self.volumes = _volumes(mesh)
        self._expressions: dict[Callable[[Any], Any], tuple[fem.Function, fem.Expression]] = {}

    def solve_loads(
        self,
        material: MaterialProperty,
        loads: np.ndarray,
        prescribed: ArrayLike = 0.0,
        check: bool = False,
    ) -> Solved:
        """Solve for (loads, nodes, components) nodal loads, and values of the held unknowns."""
        start = components(np.broadcast_to(prescribed, loads.shape), self.fixed, self.frames)
        if not self.mesh.on_all_ranks(np.isfinite(loads).all() and np.isfinite(start).all()):
            raise ValueError("the loads and the prescribed values must be finite")
        material.check()
        limits = Limits(self.tolerance, self.max_iterations)
        return self.linear_solver.solve(loads, start, self.fixed, limits, check)

    def at_points(
        self, quantity: Callable[[Any], Any], solutions: np.ndarray, cells: np.ndarray
    ) -> np.ndarray:
        """Return a UFL ``quantity`` of each solution, with shape (loads, cells, points, ...)."""
        if quantity not in self._expressions:
            unknown = fem.Function(self.linear_solver.operator.space)
            compiled = compile_expression(quantity(unknown), self.mesh.element.points)
            self._expressions[quantity] = unknown, compiled
        unknown, compiled = self._expressions[quantity]
        values = np.zeros(
            (len(solutions), len(cells), *self.volumes.shape[1:], *compiled.value_shape)
        )
        for solution, out in zip(solutions, values, strict=True):
            unknown.x.array[:] = solution.ravel()
            compiled.eval(self.mesh.dolfinx, cells, out)
        return values

    def at_nodes(self, values: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """Extrapolate (loads, cells, points, n) values to the nodes, and average them there."""
        mesh, nodes = self.mesh, self.mesh.cell_nodes[cells]
        sums = np.zeros((len(self.fixed), len(values), values.shape[3]))
        _add_extrapolated(mesh.element.extrapolation, np.ascontiguousarray(values), nodes, sums)
        counts = mesh.sum_over_ranks(np.bincount(nodes.ravel(), minlength=len(sums)) * 1.0)
        return mesh.sum_over_ranks(sums).transpose(1, 0, 2) / counts.clip(1)[:, None]


@kernel
def _add_extrapolated(
    weights: np.ndarray, values: np.ndarray, nodes: np.ndarray, sums: np.ndarray
) -> None:
    """Add each cell's (nodes, points) ``weights`` times its values to ``sums`` at its nodes."""
    for case in range(len(values)):
        for cell in range(len(nodes)):
            for a in range(len(weights)):
                for i in range(values.shape[3]):
                    total = 0.0
                    for point in range(weights.shape[1]):
                        total += weights[a, point] * values[case, cell, point, i]
                    sums[nodes[cell, a], case, i] += total


def _source_leaders(mesh: TaggedMesh, given: np.ndarray) -> np.ndarray:
    leaders = np.arange(len(mesh.source.points))
    nodes = mesh.source_nodes if mesh.comm.size == 1 else leaders.copy()
    if given.shape != nodes.shape or not np.isin(given, np.arange(len(nodes))).all():
        raise ValueError(f"leaders must give the number of a node for each of {len(nodes):,} nodes")
    leaders[nodes] = nodes[given]
    if (leaders[leaders] != leaders).any():
        raise ValueError("a leader must be its own leader")
    if not np.isin(leaders[mesh.source_cell_nodes], mesh.source_cell_nodes).all():
        raise ValueError("a leader must belong to a cell")
    return leaders


def _pieces(mesh: TaggedMesh, leaders: np.ndarray | None) -> np.ndarray:
    """Refuse pieces that touch. A node is joined to its leader."""
    corners, of_nodes = mesh.source_corners, np.full(len(mesh.source.points), -1)
    if mesh.grid is not None:
        of_nodes[mesh.source_nodes] = 0
        return of_nodes
    of_cells = connected_pieces(corners if leaders is None else leaders[mesh.source_cell_nodes])
    check_apart(mesh.source.points, mesh.source_cell_nodes, of_cells)
    of_nodes[mesh.source_cell_nodes] = of_cells[:, None]
    return of_nodes


def _volumes(mesh: TaggedMesh) -> np.ndarray:
    determinant = compile_expression(ufl.JacobianDeterminant(mesh.dolfinx), mesh.element.points)
    signed = determinant.eval(mesh.dolfinx, mesh.cells()) * mesh.element.weights
    folded = ~((signed > 0).all(axis=1) | (signed < 0).all(axis=1))
    labels = mesh.source.cell_labels[mesh.source_cells[folded]].tolist()
    if labels := mesh.comm.allreduce(labels):
        raise ValueError(about_cells(sorted(labels), "flat or turned inside out"))
    return np.abs(signed)
