"""A check's sequence of meshes.

Two finer meshes halve the cells at the hot spots and those with the most error. The first is made
anew from the geometry, if there is one, and linear cells become quadratic. Where an output has not
settled by then, further meshes quarter the cells at that one point, until it does or is seen to be
singular.
"""

import contextlib
import copy
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from plomfx.design.discretization import CheckedRun, MeshError
from plomfx.fem.refinement import refined
from plomfx.io import Mesh
from plomfx.runs import SimulationError
from plomfx.studies.user.part.mesh_check import meshes
from plomfx.studies.user.part.mesh_check.advice import finer_keys
from plomfx.studies.user.part.mesh_check.convergence import Series
from plomfx.studies.user.part.mesh_check.expressions import with_expressions
from plomfx.studies.user.part.mesh_check.features import Feature, find_features
from plomfx.studies.user.part.mesh_check.survey import Survey
from plomfx.studies.user.part.model import FiniteElementModel
from plomfx.studies.user.part.setting import Setting
from plomfx.studies.user.part.supports import SupportedBody
from plomfx.studies.user.values import Inputs

#: Each realization's inputs, and the generator of its materials.
Draws = Mapping[int, tuple[Inputs, np.random.Generator]]

#: The second finer mesh may have this many times the cells of the first, however fine that is.
_LEAST_GROWTH = 1.8
#: No probe has more than this many times the cells that the second finer mesh may have.
_PROBE_ROOM = 2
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
    features: list[Feature] = field(default_factory=list)
    #: Whether the first finer mesh was made from the geometry.
    is_remeshed: bool = False

    def climbed(self, design: Mapping[str, Any]) -> list[CheckedRun]:
        self._survey(self.model.body(self._settings[0].inputs))
        judged = self._probe(_PROBE_ROOM * self._refine_all_over())
        cells = [len(x.cell_labels) for x in self.meshes]
        notes = [] if self.is_remeshed else [_FIXED]
        found = []
        for run, (number, setting) in enumerate(zip(self.draws, self._settings, strict=True)):
            errors = with_expressions(
                setting, {x: self._error(own[run]) for x, own in judged.items()}
            )
            found.append(CheckedRun(dict(design), number, cells, errors, notes))
        return found

    def _error(self, series: Series) -> MeshError:
        error = series.error()
        return replace(error, advice=finer_keys(series, error, self.model.shape, self.is_remeshed))

    @property
    def _settings(self) -> list[Setting]:
        return [self.model.setting(inputs) for inputs, _ in self.draws.values()]

    def _refine_all_over(self) -> float:
        """Solve the two finer meshes. Return the bound on the cells of the second."""
        comm, setting, surveys = self.model.comm, self._settings[0], self.surveys[0]
        own = meshes.refinable(self.meshes[0], setting)
        first, second = (min(comm.allgather(meshes.most_cells(own, k, comm.size))) for k in (0, 1))
        remeshed = None
        # If gmsh fails at the finer sizes, the cells that there are can still be split.
        with contextlib.suppress(ValueError):
            sizes = meshes.remeshing(self.meshes[0], meshes.hot_cells(surveys), first)
            remeshed = self.model.shape.finer(setting, *sizes)
        self.is_remeshed = remeshed is not None
        finer = meshes.refinable(remeshed, setting) if remeshed else own
        self.features = find_features(finer, setting, self.is_remeshed)
        if not remeshed and len(own.cell_labels) == len(self.meshes[0].cell_labels):
            finer = refined(own, meshes.urgent_cells(surveys), first)
        self._solve(finer := meshes.resolving_fields(finer, setting, second))
        most = max(second, _LEAST_GROWTH * len(finer.cell_labels))
        self._solve(refined(finer, meshes.urgent_cells(self.surveys[1]), most))
        return most

    def _probe(self, most: float) -> dict[str, list[Series]]:
        """Return each measured output in each run, on the meshes that it took to judge it.

        One run that shows an output to be singular is enough.
        """
        judged, settled = dict[str, list[Series]](), set[str]()
        for left in range(meshes.most_probes(self.meshes[-1]), -1, -1):
            points, solved = list[np.ndarray](), tuple(self.meshes)
            for name in (x for x in self.surveys[0][0].readings if x not in settled):
                runs = zip(self._settings, zip(*self.surveys, strict=True), strict=True)
                series = [Series(name, x, solved, surveys, self.features) for x, surveys in runs]
                is_done = not left or any(x.is_singular for x in series)
                own = [] if is_done else [y for x in series for y in x.unsettled_points()]
                judged[name], points = series, points + own
                settled.update([] if own else [name])
            if not points or (finer := meshes.quartered_at(solved[-1], points, most)) is None:
                break
            self._solve(finer)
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
