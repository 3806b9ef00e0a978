"""The pressure of nearly incompressible materials, as a field of its own: the mixed u–p form.

With the unit hydrostatic Kelvin vector m, a stiffness has the bulk part k a aᵀ, where k = m · C m
and a = C m / k. An isotropic material has k = 3 κ and a = m. Where k dwarfs the shear modulus, it
would constrain a · ε at every quadrature point, which locks the cells and makes the stress noisy.
So a share s of it is left to a field p with fewer values:

    ∫ ε(v) · (C − s k a aᵀ) ε(u) dx + ∫ p a · ε(v) dx = f(v),    ∫ q (a · ε(u) − p / (s k)) dx = 0.

In matrices, K u + Bᵀ p = f and B u = M p. Within one material p is continuous and linear between
the corners, as in Taylor and Hood's elements. A linear cell that is no simplex has one value.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy import sparse

from plomfx.fem.elements import KINDS
from plomfx.fem.properties import MaterialProperty
from plomfx.fem.solvers.krylov import quotients
from plomfx.fields import kelvin
from plomfx.simd import kernel

#: Up to this ν, and so up to this k / 2 μ, a material has no pressure field.
MOST_ORDINARY_POISSON = 0.42
_ORDINARY = 8.875
#: Beyond that, the k / 2 μ that is left to the displacements falls to this.
_LEFT = 5.0
#: One assignment may give some cells rubber and others steel. A cell whose k / 2 μ is off by
#: this factor is taken for another material, and not for the scatter of a random field.
_UNLIKE = 5
_HYDROSTATIC = (kelvin.WEIGHTS == 1) / np.sqrt(3)
_BATCH = 2000


class Pressure:
    """The field p of some cells, for the material and the shape that a body has now.

    Each rank has all values of p, in arrays of shape (values, loads).

    Args:
        materials: The number, from 0, of each cell's material.
        shares: The share s of each material.
    """

    def __init__(
        self,
        stiffness: MaterialProperty,
        cells: np.ndarray,
        materials: np.ndarray,
        shares: np.ndarray,
    ) -> None:
        self.mesh = mesh = stiffness.mesh
        self.cells, element = cells, mesh.element
        self._shares = shares[materials, None]
        # C m, from the packed stiffness.
        columns = kelvin.unpack(np.eye(kelvin.PACKED_SIZE)) @ _HYDROSTATIC
        pressed = stiffness.values[stiffness.cell_rows[cells]] @ columns
        #: k and a at each of the cells' points.
        self._moduli = pressed @ _HYDROSTATIC
        self._directions = pressed / self._moduli[..., None]
        self._nodes = mesh.nodes()[mesh.cell_nodes[cells]]
        self._volumes = np.empty_like(self._moduli)
        for some, jacobians in self._jacobians():
            self._volumes[some] = np.abs(np.linalg.det(jacobians)) * element.weights
        if KINDS[element.kind].degree == 1 and not element.is_simplex:
            places, self._shapes = mesh.source_cells[cells, None], np.ones((len(element.points), 1))
        else:
            places = mesh.source_corners[mesh.source_cells[cells]]
            self._shapes = element.shapes(element.points) @ element.from_corners
        keys = materials[:, None] << 32 | places
        known = np.unique(np.concatenate(mesh.comm.allgather(np.unique(keys))))
        #: The number of each cell's each value of p.
        self._numbers = known.searchsorted(keys)
        self._sum = sparse.csr_array(
            (np.ones(keys.size), (self._numbers.ravel(), np.arange(keys.size))),
            shape=(len(known), keys.size),
        )
        #: The share s at each value of p, with shape (values, 1).
        self.shares = shares[known >> 32, None]

    @classmethod
    def of(cls, stiffness: MaterialProperty) -> "Pressure | None":
        """Return None if no material needs one. All ranks make the call."""
        comm = stiffness.mesh.comm
        bulk, shear = _bulk_and_shear(stiffness.values, stiffness.cell_rows)
        if not comm.allreduce(np.count_nonzero((bulk > _ORDINARY * shear) & (shear > 0))):
            return None
        known = np.unique(np.concatenate(comm.allgather(np.unique(stiffness.assignments))))
        materials = known.searchsorted(stiffness.assignments)

        def ratios_within(cells: np.ndarray | slice) -> np.ndarray:
            sums = (np.bincount(materials[cells], x[cells], len(known)) for x in (bulk, shear))
            return quotients(*(comm.allreduce(x.astype(float)) for x in sums)).clip(1)

        whole = ratios_within(slice(None))
        least = np.where(
            whole > _ORDINARY, (whole / _UNLIKE).clip(0, _ORDINARY), _ORDINARY * _UNLIKE
        )
        cells = np.flatnonzero((bulk > least[materials] * shear) & (shear > 0))
        ratios, materials = ratios_within(cells), materials[cells]
        shares = 1 - np.maximum(_ORDINARY**2 / ratios, _LEFT) / ratios
        if not (is_mixed := shares > 1e-6).any():
            return None
        return cls(stiffness, cells[is_mixed[materials]], materials[is_mixed[materials]], shares)

    def stiffness(self) -> np.ndarray:
        """Return the packed s k a aᵀ at the cells' points."""
        first, second = np.triu_indices(6)
        scaled = (self._shares * self._moduli)[..., None] * self._directions
        return scaled[..., first] * self._directions[..., second]

    def dilatations(self, displacements: np.ndarray) -> np.ndarray:
        """Return B u, for (loads, nodes, dimension) displacements."""
        return self.mesh.comm.allreduce(
            self._coupling @ displacements.reshape(len(displacements), -1).T
        )

    def forces(self, pressures: np.ndarray) -> np.ndarray:
        """Return this rank's part of Bᵀ p, with shape (loads, nodes, dimension)."""
        forces = (self._coupling.T @ pressures).T
        return np.ascontiguousarray(forces).reshape(len(forces), -1, self.mesh.dimension)

    def solve(self, dilatations: np.ndarray, tolerance: float = 1e-10) -> np.ndarray:
        """Return the p for which M p is given."""
        scales = sparse.diags_array(1 / self.compliance.diagonal())
        solutions = [
            sparse.linalg.cg(self.compliance, x, rtol=tolerance, M=scales)[0] for x in dilatations.T
        ]
        return np.column_stack(solutions)

    def stress(self, plain: np.ndarray) -> np.ndarray:
        """Return the cells' (loads, cells, points, 6) stress, given their C ε(u)."""
        means = plain @ _HYDROSTATIC
        own = (means * self._volumes / self._moduli) @ self._shapes
        pressures = self.solve(self.mesh.comm.allreduce(self._sum @ own.reshape(len(own), -1).T))
        smooth = (pressures / self.shares).T[:, self._numbers] @ self._shapes.T
        # The share s is p. The rest has an ordinary material's noise, and s of it gives way too.
        weights = 1 - (1 - self._shares) ** 2
        return plain + (weights * (smooth - means))[..., None] * self._directions

    @cached_property
    def compliance(self) -> sparse.csr_array:
        """M, whose entries are ∫ q p / (s k) dx."""
        weights = self._volumes / (self._shares * self._moduli)
        products = self._shapes[:, :, None] * self._shapes[:, None]
        own = np.tensordot(weights, products, 1)
        return self.mesh.comm.allreduce(self._summed(own, self._numbers, len(self.shares)))

    @cached_property
    def _coupling(self) -> sparse.csr_array:
        """This rank's part of B, whose entries are ∫ q a · ε(v) dx."""
        mesh, size = self.mesh, self.mesh.dimension
        gradients = mesh.element.gradients
        own = np.empty((len(self.cells), self._shapes.shape[1], gradients.shape[1] * size))
        for some, jacobians in self._jacobians():
            tensors = np.tensordot(self._directions[some], kelvin.UNIT_TENSORS[:, :size, :size], 1)
            strains = gradients @ (np.linalg.inv(jacobians) @ tensors)
            weights = self._volumes[some, None] * self._shapes.T
            own[some] = weights @ strains.reshape(*strains.shape[:2], -1)
        unknowns = size * mesh.cell_nodes[self.cells, :, None] + np.arange(size)
        return self._summed(
            own, unknowns.reshape(len(own), own.shape[2]), size * len(mesh.source_nodes)
        )

    def _summed(self, own: np.ndarray, columns: np.ndarray, width: int) -> sparse.csr_array:
        """Add up the cells' (cells, values of p, columns) matrices."""
        places = np.broadcast_to(columns[:, None], own.shape).ravel()
        starts = np.arange(0, own.size + 1, own.shape[2])
        return self._sum @ sparse.csr_array((own.ravel(), places, starts), (len(starts) - 1, width))

    def _jacobians(self) -> Iterator[tuple[slice, np.ndarray]]:
        """Yield some of the cells at a time, with ∂x/∂ξ at their points."""
        for start in range(0, len(self.cells), _BATCH):
            nodes = self._nodes[some := slice(start, start + _BATCH)]
            yield some, (nodes - nodes[:, :1]).mT[:, None] @ self.mesh.element.gradients


@kernel
def _bulk_and_shear(values: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return k and 2 μ of the isotropic part of the stiffness at each cell's first point."""
    bulk, shear = np.empty(len(rows)), np.empty(len(rows))
    for cell in range(len(rows)):
        packed, total, trace = values[rows[cell, 0]], 0.0, 0.0
        for i in range(6):
            trace += packed[kelvin.PACKED_INDEX[i, i]]
        for i in range(3):
            for j in range(3):
                total += packed[kelvin.PACKED_INDEX[i, j]]
        bulk[cell], shear[cell] = total / 3, (trace - total / 3) / 5
    return bulk, shear
