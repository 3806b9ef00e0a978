"""A silica sphere in a polymer cube, with a random shell between them. Units are nm and GPa."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import gmsh
import numpy as np

from plomfx.fem import Specimen, generated_mesh, gmsh_model
from plomfx.fields import ElasticityField, Spherical, isotropic, transversely_isotropic
from plomfx.io import Mesh
from plomfx.studies.simulator import FiniteElementSimulator
from plomfx.studies.specimens import named_entries

SIDE, RADIUS, THICKNESS = 7.5, 1.5, 2.0
FULL_SIZE, QUICK_SIZE = 0.45, 0.9


@dataclass(frozen=True)
class Nanocomposite(FiniteElementSimulator):
    """Call it with ``dispersion``, ``radial_length`` and ``angular_length`` for one specimen.

    It returns the Voigt entries of the apparent stiffness under affine displacements.

    Args:
        inclusion, matrix: The bulk and the shear modulus.
        interphase: The mean's radial and tangential Young's moduli, its radial shear modulus, and
            its Poisson's ratios under radial stress and within the tangent plane.
        cell_size: The edge of the tetrahedra in the interphase.
        noise: The standard deviation of a measurement's own error in each entry.
        solver: "auto", "dolfinx" or "direct".
    """

    inclusion: tuple[float, ...] = (36.0, 31.0)
    matrix: tuple[float, ...] = (5.0, 1.2)
    interphase: tuple[float, ...] = (3.0, 5.0, 1.2, 0.3, 0.3)
    cell_size: float = FULL_SIZE
    noise: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if [len(self.inclusion), len(self.matrix), len(self.interphase)] != [2, 2, 5]:
            raise ValueError("the inclusion and the matrix take 2 constants, and the interphase 5")
        if not 0 <= self.noise < np.inf:
            raise ValueError(f"noise must be at least 0: {self.noise}")
        _ = self._materials

    @cached_property
    def _materials(self) -> dict[str, np.ndarray]:
        names = (
            "young_axial",
            "young_transverse",
            "shear_axial",
            "poisson_axial",
            "poisson_transverse",
        )
        return {
            "inclusion": isotropic(bulk=self.inclusion[0], shear=self.inclusion[1]),
            "interphase": transversely_isotropic(**dict(zip(names, self.interphase, strict=True))),
            "matrix": isotropic(bulk=self.matrix[0], shear=self.matrix[1]),
        }

    @cached_property
    def specimen(self) -> Specimen:
        specimen = Specimen(build_mesh(self.cell_size), solver=self.solver, tolerance=1e-6)
        specimen.assign(self._materials | {"interphase": self.field(0, 1, 1).mean_at})
        specimen.body.keep_preconditioner()
        return specimen

    def field(
        self, dispersion: float, radial_length: float, angular_length: float
    ) -> ElasticityField:
        """Return the interphase's field. The angular length holds half-way through it."""
        return ElasticityField(
            self._materials["interphase"],
            0,
            (radial_length, angular_length, angular_length),
            symmetry="transversely_isotropic",
            class_dispersion=dispersion,
            frame=Spherical(RADIUS + THICKNESS / 2),
        )

    def __call__(
        self, parameters: Mapping[str, float], rng: np.random.Generator
    ) -> dict[str, float]:
        self.specimen.assign({"interphase": self.field(**parameters)}, rng)
        entries = named_entries(self.specimen.solve().stiffness)
        return {name: rng.normal(value, self.noise) for name, value in entries.items()}


def build_mesh(cell_size: float) -> Mesh:
    """Mesh the cube about the origin, with the regions "inclusion", "interphase" and "matrix"."""
    with gmsh_model():
        occ = gmsh.model.occ
        cube = occ.addBox(*[-SIDE / 2] * 3, *[SIDE] * 3)
        spheres = [(3, occ.addSphere(0, 0, 0, x)) for x in (RADIUS, RADIUS + THICKNESS)]
        volumes = [tag for _, tag in occ.fragment([(3, cube)], spheres)[0]]
        occ.synchronize()
        volumes.sort(key=lambda tag: occ.getBoundingBox(3, tag)[3])
        for name, tag in zip(("inclusion", "interphase", "matrix"), volumes, strict=True):
            gmsh.model.addPhysicalGroup(3, [tag], name=name)

        def size(_: int, __: int, x: float, y: float, z: float, ___: float) -> float:
            beyond = abs(np.sqrt(x * x + y * y + z * z) - RADIUS - THICKNESS / 2) - THICKNESS / 2
            return cell_size * (1 + 0.7 * max(beyond, 0))

        gmsh.option.setNumber("Mesh.MeshSizeExtendFromBoundary", 0)
        gmsh.model.mesh.setSizeCallback(size)
        return generated_mesh()
