"""The simulator of a part: from inputs and a generator to a solution and its outputs."""

import warnings
from collections.abc import Collection, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from mpi4py import MPI

from plomfx import fem
from plomfx.io import Mesh
from plomfx.runs import CachingSimulator
from plomfx.runs.tallies.offers import offer
from plomfx.studies.user import schema
from plomfx.studies.user.part.arrays import read_arrays
from plomfx.studies.user.part.field_resolution import unresolved_fields
from plomfx.studies.user.part.loads import idle_loads, nodal_forces
from plomfx.studies.user.part.maps.fields import Field
from plomfx.studies.user.part.maps.solved import check_maps, fields_of
from plomfx.studies.user.part.materials import assign_materials
from plomfx.studies.user.part.outputs import read_outputs, read_quantities, spans_materials
from plomfx.studies.user.part.prescribed import prescribed_displacements
from plomfx.studies.user.part.setting import Setting, SolvedPart
from plomfx.studies.user.part.shape import Shape
from plomfx.studies.user.part.supports import SupportedBody
from plomfx.studies.user.values import Evaluator, Inputs


class FiniteElementModel(CachingSimulator):
    """Call it with all inputs and a generator. A new mesh is made only when the shape changes.

    Args:
        typical: A value of each input, for the checks and the preconditioner.
        key: The table that states it: "model" or "cheap_model".
    """

    def __init__(
        self, path: Path, content: schema.StudyFile, typical: Inputs, key: str = "model"
    ) -> None:
        self.content, self.typical, self.key = content, typical, key
        self.shape = Shape(path, getattr(content, key), typical)
        self.evaluator = Evaluator(content.labels, set(self.shape.constants) & set(typical))
        self.memory, self.node_count, self.spans_materials = 0.0, 0, False
        #: For each output of the latest run, its ``Reading.place``.
        self.places = np.empty((0, 4))
        #: The ``SupportedBody.distortion`` of the latest run.
        self.distortion = 0.0
        #: The fields that each run offers to a study that maps them.
        self.mapped: Sequence[Field] = ()
        #: How the solve differs from the one that the mesh's file asks for. ``check`` says it.
        self.notices: tuple[str, ...] = ()
        #: How the cells that are solved differ from the given ones, and if a pressure is unknown.
        self.formulation: tuple[str, ...] = ()
        self.has_pressure = False

    @cached_property
    def comm(self) -> Any:
        return MPI.COMM_SELF

    @cached_property
    def _latest(self) -> dict[tuple[float, ...], SupportedBody]:
        return {}

    def setting(self, inputs: Inputs) -> Setting:
        return Setting(self.content, getattr(self.content, self.key), inputs, self.evaluator)

    def body(self, inputs: Inputs) -> SupportedBody:
        """Return the body of these inputs' shape, ready for many solves."""
        setting = self.setting(inputs)
        if (key := tuple(self.shape.key(setting).values())) not in self._latest:
            self._latest.clear()
            body = self.body_on(self.shape.mesh(setting), inputs)
            body.keep_preconditioner()
            self._latest[key] = body
        return self._latest[key]

    def body_on(self, source: Mesh, inputs: Inputs) -> SupportedBody:
        """Support a mesh of these inputs' shape, and give it the typical materials."""
        mesh = fem.TaggedMesh(source, self.comm)
        self.notices, mesh.notices = mesh.notices, ()
        body = SupportedBody(mesh, self.content, self.setting(inputs).model)
        assign_materials(body, self.setting(self.typical), None)
        return body

    def check(self, inputs: Inputs) -> None:
        """Do all but the solve, so that any mistake is named first."""
        setting = self.setting(inputs)
        body = self.body_on(self.shape.mesh(setting), inputs)
        self.memory, forces = body.memory_needed(), nodal_forces(body, setting)
        moved = prescribed_displacements(body, setting)
        read_quantities(unsolved := SolvedPart(setting, body, self.content.cases, forces, moved))
        self._arrays(unsolved)
        self.spans_materials = spans_materials(unsolved)
        check_maps(unsolved)
        self.node_count = len(body.mesh.source.points)
        self.formulation = body.mesh.source.changes
        self.has_pressure = bool(body.pressure())
        self.notices += idle_loads(body, setting)
        if self.key == "model":
            self.notices += (
                *unresolved_fields(body.mesh.source, setting),
                *self.content.case_notices,
            )
        for notice in self.notices:
            warnings.warn(notice, stacklevel=2)

    def solve(
        self, inputs: Inputs, rng: np.random.Generator | None, body: SupportedBody | None = None
    ) -> SolvedPart:
        """Solve on the shape's own mesh, or on another ``body_on`` it.

        Without ``rng``, each material is its mean.
        """
        setting, body = self.setting(inputs), body or self.body(inputs)
        assign_materials(body, setting, rng)
        forces = nodal_forces(body, setting)
        moved = body.displacements(forces, prescribed_displacements(body, setting))
        return SolvedPart(setting, body, self.content.cases, forces, moved)

    def __call__(self, inputs: Inputs, rng: np.random.Generator) -> dict[str, Any]:
        readings = read_outputs(solved := self.solve(inputs, rng))
        self.places = np.array([x.place(self.content.cases) for x in readings.values()])
        self.distortion = solved.body.distortion(solved.displacements)
        offer(lambda: fields_of(solved, self.mapped))
        return {name: x.value for name, x in readings.items()} | self._arrays(solved)

    def _arrays(self, solved: SolvedPart) -> dict[str, np.ndarray]:
        """Those of a cheap model would be stored, and never used."""
        return read_arrays(solved) if self.key == "model" else {}

    def check_fixed_mesh(self, varying: Collection[str], runs: str) -> None:
        """Refuse a whole field if these inputs, which differ between some ``runs``, mesh anew."""
        fields = [name for name, x in self.content.part_arrays.items() if x.is_whole]
        shaping = [x for x in self.shape.key(self.setting(self.typical)) if x in varying]
        if fields and shaping and self.shape.geometry and self.key == "model":
            raise ValueError(
                f'outputs.{fields[0]}: take = "all" needs one mesh for {runs}, but the mesh '
                f"changes with {' and '.join(shaping)}, so a node is not the same point in two "
                "runs. Take values along a line or at points, or keep the shape fixed"
            )
