"""A check's sequence of meshes.

Two finer meshes halve the cells at the hot spots and those with the most error. The first is made
anew from the geometry, if there is one, and linear cells become quadratic. Where an output has not
settled by then, further meshes quarter the cells at that one point, until it does or is seen to be
singular.
"""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from plomfx import fem
from plomfx.design.discretization import CheckedRun
from plomfx.fem.refinement import refined
from plomfx.io import Mesh
from plomfx.runs import SimulationError
from plomfx.studies.user.part.mesh_check import meshes
from plomfx.studies.user.part.mesh_check.convergence import Series, with_expressions
from plomfx.studies.user.part.mesh_check.survey import Survey
from plomfx.studies.user.part.model import FiniteElementModel
from plomfx.studies.user.part.setting import Setting
from plomfx.studies.user.part.supports import SupportedBody
from plomfx.studies.user.values import Inputs

#: Each realization's inputs, and the generator of its materials.
Draws = Mapping[int, tuple[Inputs, np.random.Generator]]

_MOST_PROBES = 4
_FIXED = (
    "The finer meshes keep this mesh's own outline, so the check does not see how far that is "
    "from the part's true shape."
)


def check_runs(
    model: FiniteElementModel, design: Mapping[str, Any], draws: Draws
) -> list[CheckedRun]:
    """Check some runs of a design. Those of one shape share their meshes."""
    shapes: dict[str, dict[int, Any]] = {}
    for number, draw in draws.items():
        shapes.setdefault(repr(model.shape.key(model.setting(draw[0]))), {})[number] = draw
    return [run for own in shapes.values() for run in Ladder(model, own).climbed(design)]


@dataclass
class Ladder:
    model: FiniteElementModel
    draws: Draws
    meshes: list[Mesh] = field(default_factory=list)
    #: For each mesh, the survey of each run.
    surveys: list[list[Survey]] = field(default_factory=list)

    def climbed(self, design: Mapping[str, Any]) -> list[CheckedRun]:
        model, setting, ranks = self.model, self._settings[0], self.model.comm.size
        self._survey(model.body(setting.inputs))
        own = fem.mesh_of_order(self.meshes[0])
        first, second = (meshes.most_cells(own, level, ranks) for level in range(2))
        first, second = (min(model.comm.allgather(x)) for x in (first, second))
        factor, spots = meshes.remeshing(self.meshes[0], meshes.hot_cells(self.surveys[0]), first)
        remeshed = getattr(model.shape, "finer", lambda *_: None)(setting, factor, spots)
        if remeshed is None:
            is_same = len(own.cell_labels) == len(self.surveys[0][0].energies)
            finer = refined(
                own, meshes.urgent_cells(self.surveys[0]) if is_same else own.cells(), first
            )
        else:
            finer = fem.mesh_of_order(remeshed)
        self._solve(meshes.resolving_fields(finer, setting, second))
        most = max(second, 1.8 * len(self.meshes[1].cell_labels))
        self._solve(refined(self.meshes[1], meshes.urgent_cells(self.surveys[1]), most))
        for _ in range(_MOST_PROBES):
            if not (points := self._unsettled_points()):
                break
            self._solve(meshes.quartered_at(self.meshes[-1], points))
        cells, notes = [len(x.cell_labels) for x in self.meshes], [_FIXED] * (remeshed is None)
        found = []
        for number, setting, series in zip(self.draws, self._settings, self._series, strict=True):
            errors = with_expressions(setting, {x.name: x.error() for x in series})
            found.append(CheckedRun(dict(design), number, cells, errors, notes))
        return found

    @property
    def _settings(self) -> list[Setting]:
        return [self.model.setting(inputs) for inputs, _ in self.draws.values()]

    @property
    def _series(self) -> list[list[Series]]:
        """For each run, each measured output on all the meshes so far."""
        return [
            [Series(name, setting, self.meshes, surveys) for name in surveys[0].readings]
            for setting, surveys in zip(
                self._settings, zip(*self.surveys, strict=True), strict=True
            )
        ]

    def _unsettled_points(self) -> list[np.ndarray]:
        """One run that shows an output to be singular is enough."""
        every = [series for run in self._series for series in run]
        singular = {x.name for x in every if x.is_singular}
        return [point for x in every if x.name not in singular for point in x.unsettled_points()]

    def _solve(self, mesh: Mesh) -> None:
        comm = self.model.comm
        if not all(comm.allgather(meshes.is_memory_free(mesh, comm.size))):
            raise SimulationError(
                f"too little memory is free for a finer mesh of {len(mesh.cell_labels):,} cells, "
                "so try fewer workers"
            )
        body = self.model.body_on(mesh, self._settings[0].inputs)
        if len(self.draws) > 1:
            body.keep_preconditioner()
        self._survey(body)

    def _survey(self, body: SupportedBody) -> None:
        solve, draws = self.model.solve, self.draws.values()
        self.surveys.append([Survey.of(solve(x, copy.deepcopy(rng), body)) for x, rng in draws])
        self.meshes.append(body.mesh.source)
