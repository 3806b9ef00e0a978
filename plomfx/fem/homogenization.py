"""The apparent stiffness of a specimen (overview 6.1 to 6.4)."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy import linalg
from scipy.spatial import KDTree

from plomfx.fem.domain import TaggedMesh
from plomfx.fem.loading.nodal import nodal_areas
from plomfx.fem.physics.elasticity import Elasticity
from plomfx.fem.properties import Material
from plomfx.fem.solvers.blocks import cells
from plomfx.fields import MatrixField, kelvin
from plomfx.io import Mesh
from plomfx.io.names import unknown_name

#: One material or random field for the whole specimen, or one for each named region.
Materials = Material | MatrixField | Mapping[str, Material | MatrixField]

BOUNDARY_CONDITIONS = ("affine", "periodic", "traction")
#: A solve that leaves less than this share of some strain's energy is followed by another.
_LEAST_ENERGY_LEFT, _MOST_CORRECTIONS = 1e-4, 2


@dataclass(frozen=True)
class Response:
    #: The (6, 6) apparent stiffness, in Kelvin notation.
    stiffness: np.ndarray
    #: The (6, nodes, 3) displacements under each unit Kelvin strain, or stress for "traction".
    displacements: np.ndarray


class Specimen:
    """A box-shaped body, set up once and homogenized for many materials. Pores are left free.

    Args:
        boundary: "affine" displacements, "periodic" fluctuations, or uniform "traction".
        solver: As for :class:`Elasticity`.
        mixed, tolerance: As for :class:`Elasticity`.
    """

    def __init__(
        self,
        mesh: TaggedMesh | Mesh,
        boundary: str = "affine",
        *,
        solver: str = "auto",
        mixed: bool = True,
        tolerance: float = 1e-5,
    ) -> None:
        if boundary not in BOUNDARY_CONDITIONS:
            raise ValueError(unknown_name("boundary condition", boundary, BOUNDARY_CONDITIONS))
        mesh = mesh if isinstance(mesh, TaggedMesh) else TaggedMesh(mesh)
        if mesh.dimension != 3:
            raise ValueError("a specimen must be a solid box, and this mesh has two dimensions")
        if mesh.comm.size > 1:
            raise ValueError("a specimen is solved on one rank; spread the realizations instead")
        self.boundary, nodes = boundary, mesh.nodes()
        self._points = nodes - nodes.min(axis=0)
        size = self._points.max(axis=0)
        self.volume, unit = size.prod(), self._points / size
        faces = np.hstack([unit < 1e-7, unit > 1 - 1e-7])
        facets = [mesh.facets_among(np.flatnonzero(face)) for face in faces.T]
        if not all(len(each) for each in facets):
            raise ValueError("a specimen must be a box, with its six faces normal to the axes")
        fixed, leaders = np.zeros(nodes.shape, dtype=bool), None
        if boundary == "affine":
            fixed[faces.any(axis=1)] = True
        elif boundary == "periodic":
            leaders = _periodic_leaders(unit, faces[:, 3:])
            fixed[leaders[0]] = True
        else:
            areas, normals = nodal_areas(mesh, np.vstack(facets))
            if areas.sum() < (1 - 1e-6) * 2 * (self.volume / size).sum():
                raise ValueError("uniform traction needs whole faces, and pores open onto these")
            self._surface_forces = normals @ kelvin.UNIT_TENSORS
            # Three corners stop the rigid motions, and take no force since the loads balance.
            pins = KDTree(unit).query([[0, 0, 0], [1, 0, 0], [0, 1, 0]])[1]
            fixed[pins] = np.triu(np.ones((3, 3)))
        self.body = Elasticity(
            mesh, fixed, solver=solver, leaders=leaders, mixed=mixed, tolerance=tolerance
        )

    def assign(self, materials: Materials, rng: np.random.Generator | None = None) -> None:
        """Give the specimen its materials. Each random field gets a new realization."""
        by_region = materials.items() if isinstance(materials, Mapping) else [(None, materials)]
        for region, material in by_region:
            if isinstance(material, MatrixField):
                if rng is None:
                    raise ValueError("a random field needs rng, a numpy.random.Generator")
                material = material.realization(rng)
            self.body.stiffness.assign(material, *[region] if region else [])

    def affine_displacements(self) -> np.ndarray:
        """Return the (6, nodes, 3) displacements of the six uniform unit Kelvin strains."""
        return self._points @ kelvin.UNIT_TENSORS

    def solve(self) -> Response:
        """Solve the six load cases together, for the materials that were last assigned."""
        if self.boundary == "traction":
            displacements, work = self._solve(self._surface_forces)
            return Response(self.volume * np.linalg.inv(work), displacements)
        internal, total = self._uniform_strain_response()
        fluctuations, work = self._solve(-internal)
        displacements, energy = self.affine_displacements() + fluctuations, total - work
        # Beside a very soft layer, the solve's error in the work may rival this difference.
        for _ in range(_MOST_CORRECTIONS):
            if linalg.eigvalsh(energy, total)[0] > _LEAST_ENERGY_LEFT:
                break
            internal, total = self._response(displacements)
            fluctuations, work = self._solve(-internal)
            displacements, energy = displacements + fluctuations, total - work
        return Response(energy / self.volume, displacements)

    def _uniform_strain_response(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the internal forces of the six unit strains, and their work ∫ C dx."""
        if self.body.is_accelerated and not self.body.pressure():
            return cells.uniform_strain_response(cells.Cells.of(self.body.stiffness))
        return self._response(self.affine_displacements())

    def _response(self, displacements: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        internal = self.body.internal_forces(displacements)
        total = np.tensordot(displacements, internal, ((1, 2), (1, 2)))
        return internal, (total + total.T) / 2

    def _solve(self, forces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the displacements, and the work of each load on each."""
        # In a uniform material only round-off is left of the forces, and it could underflow.
        free = np.abs(forces * ~self.body.fixed).max(axis=(1, 2), keepdims=True)
        scales = np.where(free > 0, free, 1) / np.sqrt(np.abs(forces).max() or 1)
        displacements = scales * self.body.solve(forces * ~self.body.fixed / scales).displacements
        work = forces.reshape(6, -1) @ displacements.reshape(6, -1).T
        return displacements, (work + work.T) / 2


def homogenize(
    mesh: TaggedMesh | Mesh,
    materials: Materials,
    rng: np.random.Generator | None = None,
    *,
    boundary: str = "affine",
    solver: str = "auto",
) -> np.ndarray:
    """Return the (6, 6) Kelvin apparent stiffness of a box-shaped specimen.

    Args:
        mesh: From ``box_mesh`` or ``plomfx.io.read_mesh``.
        materials: A Kelvin matrix, a function of position or a random field, or a dict of those
            by region.
        rng: The source of the random fields' realizations.
        boundary: "affine", "periodic" or "traction".
        solver: As for :class:`Elasticity`.
    """
    specimen = Specimen(mesh, boundary, solver=solver)
    specimen.assign(materials, rng)
    return specimen.solve().stiffness


def _periodic_leaders(unit: np.ndarray, on_far_faces: np.ndarray) -> np.ndarray:
    """Map each node of the unit cube's far faces to its image on the near ones."""
    leaders, near = np.arange(len(unit), dtype=np.int32), np.flatnonzero(~on_far_faces.any(axis=1))
    far = np.setdiff1d(leaders, near)
    distances, images = KDTree(unit[near]).query(np.where(on_far_faces, 0, unit)[far])
    counts = on_far_faces.sum(axis=0) - (unit < 1e-7).sum(axis=0)
    if distances.max() > 1e-6 or counts.any():
        raise ValueError("periodic conditions need a mesh whose opposite faces have matching nodes")
    leaders[far] = near[images]
    return leaders
