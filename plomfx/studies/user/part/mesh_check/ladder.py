"""A check's sequence of meshes.

Two finer meshes halve the cells at the hot spots and those with the most error. The first is made
anew from the geometry, if there is one, and linear cells become quadratic. Where an output has not
settled by then, further meshes quarter the cells at that one point, until it does or is seen to be
singular.
"""

import contextlib
import copy
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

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

#: The second finer mesh may have this many times the cells of the first, however fine that is.
_LEAST_GROWTH = 1.8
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
        self._survey(self.model.body(self._settings[0].inputs))
        is_remeshed = self._refine_all_over()
        judged = self._probe()
        cells, notes = [len(x.cell_labels) for x in self.meshes], [] if is_remeshed else [_FIXED]
        found = []
        for run, (number, setting) in enumerate(zip(self.draws, self._settings, strict=True)):
            errors = with_expressions(setting, {x: own[run].error() for x, own in judged.items()})
            found.append(CheckedRun(dict(design), number, cells, errors, notes))
        return found

    @property
    def _settings(self) -> list[Setting]:
        return [self.model.setting(inputs) for inputs, _ in self.draws.values()]

    def _refine_all_over(self) -> bool:
        """Solve the two finer meshes. Return whether the first was made from the geometry."""
        comm, setting, surveys = self.model.comm, self._settings[0], self.surveys[0]
        own = meshes.refinable(self.meshes[0], setting)
        first, second = (min(comm.allgather(meshes.most_cells(own, k, comm.size))) for k in (0, 1))
        remeshed = None
        # If gmsh fails at the finer sizes, the cells that there are can still be split.
        with contextlib.suppress(ValueError):
            sizes = meshes.remeshing(self.meshes[0], meshes.hot_cells(surveys), first)
            remeshed = self.model.shape.finer(setting, *sizes)
        if remeshed:
            finer = meshes.refinable(remeshed, setting)
        elif len(own.cell_labels) == len(self.meshes[0].cell_labels):
            finer = refined(own, meshes.urgent_cells(surveys), first)
        else:
            finer = own
        self._solve(finer := meshes.resolving_fields(finer, setting, second))
        most = max(second, _LEAST_GROWTH * len(finer.cell_labels))
        self._solve(refined(finer, meshes.urgent_cells(self.surveys[1]), most))
        return remeshed is not None

    def _probe(self) -> dict[str, list[Series]]:
        """Return each measured output in each run, on the meshes that it took to judge it.

        One run that shows an output to be singular is enough.
        """
        judged: dict[str, list[Series]] = {}
        for left in range(meshes.most_probes(self.meshes[-1]), -1, -1):
            points = []
            for name in [x for x in self.surveys[0][0].readings if x not in judged]:
                runs = zip(self._settings, zip(*self.surveys, strict=True), strict=True)
                series = [Series(name, x, tuple(self.meshes), surveys) for x, surveys in runs]
                is_done = not left or any(x.is_singular for x in series)
                if own := [] if is_done else [y for x in series for y in x.unsettled_points()]:
                    points += own
                else:
                    judged[name] = series
            if not points:
                break
            self._solve(meshes.quartered_at(self.meshes[-1], points))
        return judged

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
