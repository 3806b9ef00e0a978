"""Nodal forces of surface and volume loads. Where ranks share a node, each has its own part."""

from weakref import WeakKeyDictionary

import numpy as np
import ufl
from dolfinx import fem
from numpy.typing import ArrayLike

from plomfx.fem.compilation import compile_form
from plomfx.fem.domain import TaggedMesh
from plomfx.fem.measures import Subdomains

#: Each mesh's forms, by their facets. To state one takes longer than a small solve.
_area_forms: WeakKeyDictionary[TaggedMesh, dict[bytes, fem.Form]] = WeakKeyDictionary()
_MOST_FORMS = 64


def nodal_loads(form: ufl.Form) -> np.ndarray:
    """Return a linear form's values at the nodes, with the shape (nodes, ...) of its test function.

    For example, ``nodal_loads(-p * ufl.dot(n, v) * mesh.ds("bore"))`` gives a pressure's forces.
    """
    (test,) = form.arguments()
    return fem.assemble_vector(compile_form(form)).array.reshape(-1, *test.ufl_shape)


def nodal_areas(mesh: TaggedMesh, facets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return ∫ N_a dA and ∫ N_a n dA over some facets, with shapes (nodes,) and (nodes, 3).

    A uniform traction t makes the forces t ∫ N_a dA, and a pressure p makes −p ∫ N_a n dA.
    """
    forms, key = _area_forms.setdefault(mesh, {}), np.asarray(facets, dtype=np.int32).tobytes()
    if not mesh.on_all_ranks(key in forms):
        if len(forms) >= _MOST_FORMS:
            forms.clear()
        test = ufl.TestFunction(mesh.function_space((1 + mesh.dimension,)))
        ds = Subdomains(mesh.dolfinx).ds("facets", np.asarray(facets))(degree=4)
        forms[key] = compile_form(
            ufl.dot(ufl.as_vector([1, *ufl.FacetNormal(mesh.dolfinx)]), test) * ds
        )
    integrals = np.zeros((len(mesh.source_nodes), 1 + mesh.dimension))
    fem.assemble_vector(integrals.reshape(-1), forms[key])  # type: ignore[arg-type]
    return integrals[:, 0], integrals[:, 1:]


def traction_forces(mesh: TaggedMesh, boundary: str, tractions: ArrayLike) -> np.ndarray:
    """Return the (loads, nodes, 3) forces of (loads, 3) uniform tractions."""
    areas = nodal_areas(mesh, mesh.facets(boundary))[0]
    return areas[:, None] * np.reshape(tractions, (-1, 1, mesh.dimension))


def nodal_integrals(mesh: TaggedMesh, amounts: np.ndarray) -> np.ndarray:
    """Return ∫ N_a ρ dx, from the (cells, points) amounts ρ dx at the quadrature points."""
    shares = amounts @ mesh.element.shapes(mesh.element.points)
    return np.bincount(mesh.cell_nodes.ravel(), shares.ravel())
