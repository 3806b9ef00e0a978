"""The check of a design as a run, which a study's own workers make."""

import dataclasses
import json
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from plomfx.design.discretization import CheckedRun
from plomfx.design.limiting import runs_at
from plomfx.runs import Campaign, Run, SimulationError
from plomfx.runs.run import Outcome
from plomfx.runs.watching.watch import unwatched
from plomfx.studies.user import schema
from plomfx.studies.user.models import PLACES
from plomfx.studies.user.part.mesh_check.ladder import check_runs
from plomfx.studies.user.part.mesh_check.other_spots import runs_at_other_spots

#: A check may take as long as this many of the model's own runs.
_EFFORT = 100


@dataclasses.dataclass(frozen=True)
class _CheckRun(Run):
    #: Each realization, and whether it is a mirror image.
    realizations: tuple[tuple[int, bool], ...] = ()

    def call(self, simulate: Any, inputs: dict[str, Any], rng: np.random.Generator) -> Any:
        """A run returns only numbers, so the findings go as the bytes of their JSON."""
        draws = {x[0]: simulate.inputs_of(inputs, self.seed, *x) for x in self.realizations}
        try:
            with unwatched():
                found = check_runs(simulate.model, inputs, draws)
        except MemoryError:
            raise SimulationError("a finer mesh does not fit in memory") from None
        text = json.dumps([*map(dataclasses.asdict, found)])
        return {"findings": np.frombuffer(text.encode(), np.uint8)}


def finer_solves(
    content: schema.StudyFile,
    campaign: Campaign,
    design: Mapping[str, Any],
    realizations: Sequence[int],
) -> list[CheckedRun]:
    """Solve a design's runs on finer meshes, in the process or on the ranks of any run."""
    store, outcomes = campaign.store, list[Outcome]()
    own = runs_at(store.table(), design)
    if PLACES in (arrays := campaign.arrays(own)) and all(
        x is not None for x in arrays.each(PLACES)
    ):
        others = runs_at_other_spots(content.outputs, own, arrays[PLACES], realizations)
        realizations = [*realizations, *others]
    mirrors = bool(store.settings.get("antithetic"))
    each = tuple((x, mirrors and x % 2 == 1) for x in realizations)
    labels = store.planned(), dict(design), store.seed, *each[0], "mesh check"
    run = _CheckRun(*labels, effort=_EFFORT, realizations=each)
    if campaign.show_progress:
        count = f"{len(each)} run{'s' * (len(each) > 1)}"
        print(f"checking the mesh: solving {count} again on finer ones", file=sys.stderr)
    campaign.workers.execute([run], (), lambda _, outcome: outcomes.append(outcome))
    if outcomes[0].failure:
        raise SimulationError(outcomes[0].failure.removeprefix("ValueError: "))
    return [*map(CheckedRun.from_dict, json.loads(outcomes[0].arrays["findings"].tobytes()))]
