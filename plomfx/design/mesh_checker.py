"""Which runs a study solves again on finer meshes, and its memory of them."""

import dataclasses
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from plomfx.design.discretization import CheckedRun, MeshCheck
from plomfx.design.limiting import Criterion
from plomfx.design.statistics import Constraint, Statistic, quantile
from plomfx.estimate import Estimate
from plomfx.runs import Campaign, SimulationError, succeeded
from plomfx.runs.workers import DRAWS

#: Solves some realizations of a design on finer meshes, or raises ``SimulationError``.
FinerSolves = Callable[[Campaign, Mapping[str, Any], Sequence[int]], list[CheckedRun]]

_SETTING = "mesh checks"
#: The most runs of a design that are checked, and the most designs of a list.
_RUNS = 3


@dataclass(frozen=True)
class MeshChecker:
    """The folder keeps each check. One that failed is tried again when the study is resumed."""

    campaign: Campaign
    solve: FinerSolves
    _failures: dict[str, str] = field(default_factory=dict)

    def check(self, design: Mapping[str, Any], realizations: Sequence[int]) -> MeshCheck:
        store = self.campaign.store
        if store.settings.get(DRAWS) is False:
            realizations = [0]
        key = json.dumps([sorted(design.items()), realizations])
        known = store.settings.get(_SETTING, {})
        if key not in known and key not in self._failures:
            try:
                runs = self.solve(self.campaign, design, realizations)
                store.remember(_SETTING, known | {key: [*map(dataclasses.asdict, runs)]})
            except SimulationError as error:
                self._failures[key] = str(error).splitlines()[0].rstrip(".")
        if key in self._failures:
            return MeshCheck(failure=self._failures[key])
        return MeshCheck([*map(CheckedRun.from_dict, store.settings[_SETTING][key])])

    def check_some(
        self,
        designs: Sequence[Mapping[str, Any]],
        runs: pd.DataFrame,
        limits: Sequence[Constraint],
        others: Sequence[Statistic],
    ) -> MeshCheck:
        """Check a few designs: the first, and those with the largest and the smallest output.

        ``runs`` are those of each design in turn.
        """
        numbers = np.arange(len(runs)) // (len(runs) // len(designs))
        runs, numbers = runs[succeeded(runs)], numbers[succeeded(runs)]
        if runs.empty:
            return MeshCheck(failure="no run succeeded")
        names = [*(x.statistic.output for x in limits), *(x.output for x in others), "run"]
        means = runs[names[0]].groupby(numbers).mean()
        some = means.index if len(means) <= _RUNS else [numbers[0], means.idxmax(), means.idxmin()]
        checked: list[CheckedRun] = []
        for number in dict.fromkeys(some):
            realizations = limiting_realizations(runs[numbers == number], limits, others)
            if (found := self.check(designs[number], realizations)).failure:
                return found
            checked += found.runs
        return MeshCheck(checked)


def limiting_realizations(
    runs: pd.DataFrame, limits: Sequence[Constraint], others: Sequence[Statistic]
) -> list[int]:
    """Return the realizations that stand for the limits, and then for other statistics.

    ``runs`` are the ones of one design that succeeded. A median run shows how the error scatters.
    """
    wanted: list[tuple[Statistic, Constraint | None]] = [(x.statistic, x) for x in limits]
    wanted += [(x, None) for x in others]
    wanted += [(quantile(x.output, p), None) for p in (0.5, 0.9) for x, _ in wanted]
    found = []
    for statistic, limit in wanted:
        worst = 1 if limit is None else limit.sign
        criterion = Criterion(statistic, Estimate(0, 0, 0), worst, runs, limit)
        if criterion.scatters:
            estimate = statistic.estimate(criterion.sample.to_numpy())
            found.append(dataclasses.replace(criterion, estimate=estimate).run["realization"])
    return [*map(int, dict.fromkeys(found or runs["realization"][:1]))][:_RUNS]
