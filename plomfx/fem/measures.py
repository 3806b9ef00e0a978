"""UFL measures over sets of cells and facets, which may overlap and meet in one form."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import basix
import dolfinx
import numpy as np
import ufl

#: The degree of the rule on the facets of wedges and pyramids.
_FACET_DEGREE = 4


class Subdomains:
    """DOLFINx wants one list of subdomains for all integrals of a type in a form."""

    def __init__(self, mesh: dolfinx.mesh.Mesh) -> None:
        self.mesh = mesh
        self._numbers: dict[str, dict[Hashable, int]] = {"dx": {}, "ds": {}}
        self._lists: dict[str, list[tuple[int, np.ndarray]]] = {"dx": [], "ds": []}

    def dx(self, name: Hashable, cells: np.ndarray) -> ufl.Measure:
        return self._measure("dx", name, cells)

    def ds(self, name: Hashable, facets: np.ndarray) -> Any:
        """Return the measure over some (facets, 2) cells and their sides, outer or not."""
        if self.mesh.basix_cell() not in (basix.CellType.prism, basix.CellType.pyramid):
            return self._measure("ds", name, facets)
        sides = [self.dx((name, side), facets[facets[:, 1] == side, 0]) for side in range(5)]
        return _SidesMeasure(self.mesh, sides)

    def _measure(self, kind: str, name: Hashable, entities: np.ndarray) -> ufl.Measure:
        number = self._numbers[kind].setdefault(name, len(self._numbers[kind]))
        self._lists[kind][number : number + 1] = [(number, entities.astype(np.int32).ravel())]
        return ufl.Measure(kind, self.mesh, number, subdomain_data=self._lists[kind])


@dataclass(frozen=True)
class _SidesMeasure:
    """DOLFINx has no ``ds`` for cells whose facets have two shapes.

    So each side is a cell integral, by a rule whose points lie on that side, and Nanson's formula.
    """

    mesh: dolfinx.mesh.Mesh
    sides: list[ufl.Measure]
    degree: int = _FACET_DEGREE

    def __call__(self, *, degree: int) -> "_SidesMeasure":
        return _SidesMeasure(self.mesh, self.sides, degree)

    def __rmul__(self, integrand: Any) -> ufl.Form:
        cell, integrals = self.mesh.basix_cell(), []
        for side, dx in enumerate(self.sides):
            origin, *ends = basix.geometry(cell)[basix.topology(cell)[2][side][:3]]
            edges, shape = ends - origin, basix.cell.sub_entity_type(cell, 2, side)
            points, weights = basix.make_quadrature(shape, self.degree)
            rule = {
                "quadrature_rule": "custom",
                "quadrature_points": origin + points @ edges,
                "quadrature_weights": weights * np.linalg.norm(np.cross(*edges)),
            }
            reference_normal = ufl.as_vector(basix.cell.facet_outward_normals(cell)[side].tolist())
            normal = ufl.JacobianInverse(self.mesh).T * reference_normal
            size = ufl.sqrt(ufl.dot(normal, normal))
            on_side = ufl.replace(
                ufl.as_ufl(integrand), {ufl.FacetNormal(self.mesh): normal / size}
            )
            integrals.append(on_side * size * dx(metadata=rule))
        return sum(integrals)
