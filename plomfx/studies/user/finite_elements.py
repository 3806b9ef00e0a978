"""The built-in model: linear elasticity on a user's geometry or mesh."""

import warnings
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from mpi4py import MPI

from plomfx import fem
from plomfx.expressions import Expression
from plomfx.fields import ElasticityField, from_voigt, isotropic
from plomfx.io import Mesh, mesh_files, read_mesh
from plomfx.io.names import unknown_name
from plomfx.io.set_names import Kind
from plomfx.runs import CachingSimulator
from plomfx.solver_names import SolverName
from plomfx.studies.user import measures, schema
from plomfx.studies.user.mistakes import at_key

Inputs = Mapping[str, Any]


class FiniteElementModel(CachingSimulator):
    """Call it with all inputs and a generator. A new mesh is made only when the shape changes.

    Args:
        typical: A value of each input, for the checks and the preconditioner.
    """

    def __init__(
        self, path: Path, content: schema.StudyFile, typical: Inputs, solver: SolverName = "auto"
    ) -> None:
        self.path, self.content, self.typical, self.solver = path, content, typical, solver
        self.geometry = fem.Geometry(path) if path.suffix.lower() == ".geo" else None
        self.files = self.geometry.files if self.geometry else mesh_files(path)
        self.constants = self.geometry.constants() if self.geometry else {}
        #: The inputs that the shape, a material or a load has referred to.
        self.used = set(self.constants) & set(typical)
        self.memory = 0.0
        #: How the solve differs from the one that the mesh's file asks for. ``check`` says it.
        self.notices: tuple[str, ...] = ()
        #: The latest shape and its mesh. The check's goes to the workers, which so need no gmsh.
        self._meshed: tuple[dict[str, float], Mesh] | None = None

    @cached_property
    def comm(self) -> Any:
        return MPI.COMM_SELF

    @cached_property
    def _latest(self) -> dict[tuple[float, ...], fem.Elasticity]:
        return {}

    @cached_property
    def _expressions(self) -> dict[str, Expression]:
        return {}

    def body(self, inputs: Inputs) -> fem.Elasticity:
        """Return the body of these inputs' shape, ready for many solves."""
        if (key := tuple(self._shape(inputs).values())) not in self._latest:
            self._latest.clear()
            body = self._new_body(inputs)
            body.keep_preconditioner()
            self._latest[key] = body
        return self._latest[key]

    def check(self, inputs: Inputs) -> None:
        """Do all but the solve, so that any mistake is named first."""
        body = self._new_body(inputs)
        self.memory = body.memory_needed()
        self._outputs(body, inputs, np.zeros_like(forces := self._forces(body, inputs)), forces)
        for notice in self.notices:
            warnings.warn(notice, stacklevel=2)

    def solve(
        self, inputs: Inputs, rng: np.random.Generator
    ) -> tuple[fem.Elasticity, np.ndarray, np.ndarray]:
        """Return the body, and its (1, nodes, 3) displacements and forces."""
        body = self.body(inputs)
        self._assign(body, inputs, rng)
        forces = self._forces(body, inputs)
        return body, body.solve(forces).displacements, forces

    def __call__(self, inputs: Inputs, rng: np.random.Generator) -> dict[str, float]:
        body, displacements, forces = self.solve(inputs, rng)
        return self._outputs(body, inputs, displacements, forces)

    def _shape(self, inputs: Inputs) -> dict[str, float]:
        return {name: inputs[name] for name in sorted(self.constants) if name in inputs}

    def _mesh(self, shape: dict[str, float]) -> Mesh:
        if self._meshed is None or self._meshed[0] != shape:
            source = self.geometry.mesh(shape) if self.geometry else read_mesh(self.path)
            self._meshed = shape, source
        return self._meshed[1]

    def _new_body(self, inputs: Inputs) -> fem.Elasticity:
        """Mesh and support the shape of these inputs, and give it the typical materials."""
        mesh, held = (
            fem.TaggedMesh(self._mesh(self._shape(inputs)), self.comm),
            dict[str, list[int]](),
        )
        if mesh.dimension != 3:
            raise ValueError(
                f"{self.path.name} has only {mesh.element.kind} cells, but a study file needs a "
                "mesh of solids; extrude it, or name a physical volume"
            )
        self.notices, mesh.notices = mesh.notices, ()
        for number, support in enumerate(self.content.supports, 1):
            with at_key(f"supports[{number}].on"):
                mesh.boundary_nodes(support.on)
            held.setdefault(support.on, []).extend(axis - 1 for axis in support.hold)
        body = fem.Elasticity(mesh, held, solver=self.solver, tolerance=1e-6)
        self._assign(body, self.typical, None)
        return body

    def _number(self, value: float | str | None, inputs: Inputs) -> float:
        if not isinstance(value, str):
            return value or 0.0
        if value not in self._expressions:
            self._expressions[value] = self._read(value, inputs)
        self.used |= (expression := self._expressions[value]).names
        if not np.isfinite(number := float(expression(inputs))):
            raise ValueError(f"{value!r} is {number}, not a finite number")
        return number

    def _read(self, text: str, inputs: Inputs) -> Expression:
        """A name that stands alone needs no backticks, whatever signs it has."""
        if (name := text.strip().removeprefix("-").strip()) in inputs:
            text = "-" * text.strip().startswith("-") + f"`{name}`"
        elif name.isidentifier():
            raise ValueError(unknown_name("variable, parameter or random input", name, inputs))
        choices = self.content.space["choices"]
        labels = {name: x for name, x in choices.items() if isinstance(x[0], str)}
        with at_key(repr(text)):
            return Expression.number(text, inputs, labels)

    def _numbers(self, values: Sequence[float | str | None], inputs: Inputs) -> np.ndarray:
        return np.array([self._number(value, inputs) for value in values], dtype=float)

    def _cells(self, body: fem.Elasticity, region: str | None) -> np.ndarray:
        is_whole = _is_whole(region, body.mesh.source, "region")
        return body.mesh.cells(*[] if is_whole else [str(region)])

    def _nodes(self, body: fem.Elasticity, place: str | None) -> np.ndarray:
        """Return the nodes of a boundary or a region."""
        if _is_whole(place, body.mesh.source, "region", "nodes", "surface"):
            return np.arange(len(body.fixed))
        return body.mesh.nodes_of(str(place))

    def _assign(
        self, body: fem.Elasticity, inputs: Inputs, rng: np.random.Generator | None
    ) -> None:
        """Give each region its material, or without ``rng`` its mean. A later one overrides."""
        covered = np.zeros(len(body.volumes), dtype=bool)
        # A study knows that a model is deterministic by its drawing nothing.
        if rng and not any(
            self._numbers([given.dispersion, given.class_dispersion], inputs).any()
            for given in self.content.materials.values()
        ):
            rng = None
        for region, given in self.content.materials.items():
            with at_key(f"materials.{region}"):
                cells = self._cells(body, region)
                young, poisson, _, *dispersions = self._numbers(
                    [
                        given.young,
                        given.poisson,
                        given.density,
                        given.dispersion,
                        given.class_dispersion,
                    ],
                    inputs,
                )
                lengths = self._numbers(given.correlation_length or [1], inputs)
                field = ElasticityField(
                    from_voigt(given.stiffness)
                    if given.stiffness
                    else isotropic(young=young, poisson=poisson),
                    dispersions[0],
                    lengths.squeeze(),
                    symmetry=given.symmetry,
                    class_dispersion=dispersions[1],
                    correlation=given.correlation,
                )
                body.stiffness.assign_cells(field.realization(rng) if rng else field.mean, cells)
            covered[cells] = True
        if self.comm.allreduce(int((~covered).sum())):
            bare = [name for name, cells in body.mesh.regions.items() if not covered[cells].all()]
            raise ValueError(f"materials: there is none for {', '.join(bare) or 'some cells'}")

    def _masses(self, body: fem.Elasticity, inputs: Inputs, cells: np.ndarray) -> np.ndarray:
        """Return the (cells, points) mass at the quadrature points, and zero outside ``cells``."""
        densities = np.zeros(len(body.volumes))
        for region, given in self.content.materials.items():
            density = np.nan if given.density is None else self._number(given.density, inputs)
            densities[self._cells(body, region)] = density
        if not (densities[cells] >= 0).all():
            raise ValueError("this needs a density, not below zero, for each of its materials")
        return (
            np.where(np.isin(np.arange(len(densities)), cells), densities, 0)[:, None]
            * body.volumes
        )

    def _forces(self, body: fem.Elasticity, inputs: Inputs) -> np.ndarray:
        mesh, forces = body.mesh, np.zeros(body.fixed.shape)
        for number, load in enumerate(self.content.loads, 1):
            with at_key(f"loads[{number}]"):
                vector = self._numbers(
                    load.force
                    or load.traction
                    or load.body_force
                    or load.acceleration
                    or [load.pressure],
                    inputs,
                )
                if load.body_force or load.acceleration:
                    cells = self._cells(body, load.on)
                    amounts = body.volumes * np.isin(np.arange(len(body.volumes)), cells)[:, None]
                    amounts = self._masses(body, inputs, cells) if load.acceleration else amounts
                    forces += np.outer(fem.nodal_integrals(mesh, amounts), vector)
                    continue
                if load.pressure is not None and not mesh.is_outer(str(load.on)):
                    raise ValueError(
                        f"{load.on!r} has faces inside the body, where a pressure has no "
                        "direction; give a traction or a force"
                    )
                areas, normals = fem.nodal_areas(mesh, mesh.facets(str(load.on)))
                if load.force:
                    vector /= self.comm.allreduce(areas.sum())
                forces += (
                    -vector * normals if load.pressure is not None else np.outer(areas, vector)
                )
        return forces[None]

    def _outputs(
        self, body: fem.Elasticity, inputs: Inputs, displacements: np.ndarray, forces: np.ndarray
    ) -> dict[str, float]:
        def measure(output: schema.Output) -> float:
            if output.quantity == "displacement":
                nodes = self._nodes(body, output.on)
                return measures.largest_displacement(body, displacements, nodes, output.component)
            cells = self._cells(body, output.on)
            if output.quantity == "mass":
                return self.comm.allreduce(self._masses(body, inputs, cells).sum())
            if output.quantity == "compliance" and output.on:
                return measures.work_within(body, displacements, cells)
            if output.quantity == "compliance":
                return self.comm.allreduce(np.vdot(forces, displacements))
            kind = output.component or "von_mises"
            return measures.largest_stress(body, displacements, cells, kind, output.smooth)

        values = {}
        for name, output in self.content.outputs.items():
            with at_key(f"outputs.{name}"):
                values[name] = measure(output)
        return values


def _is_whole(place: str | None, mesh: Mesh, *kinds: Kind) -> bool:
    """Both "*" and "all" are the whole body, but "all" is ambiguous if a smaller set has it."""
    if place is None or place.strip() == "*":
        return True
    if place.strip().lower() != "all":
        return False
    sets = {"region": mesh.regions, "nodes": mesh.node_sets, "surface": mesh.surfaces}
    for kind in kinds:
        for name in (name for name in sets[kind] if name.lower() == "all"):
            whole = mesh.cells() if kind == "region" else mesh.nodes(mesh.cells())
            if kind == "surface" or not np.isin(whole, sets[kind][name]).all():
                raise ValueError(
                    f"{place!r} could mean the whole body or the mesh's set {name!r}, which is "
                    f'only part of it; write "*" for the whole body, or "{kind}.{name}" for the '
                    "set, with the quotes"
                )
    return True
