"""The room that a search leaves inside its limits for the error of the mesh.

A search puts its runs and its design at the limits, so it must know that error early. It checks the
mesh near the design that it would choose, and from then on plans for tighter limits.
"""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from plomfx.design.answer import Answer
from plomfx.design.discretization import LARGE, MeshCheck
from plomfx.design.evidence import Finding
from plomfx.design.limiting import runs_at
from plomfx.design.mesh_checker import MeshChecker, limiting_realizations
from plomfx.design.problem import DesignProblem
from plomfx.design.result import Result
from plomfx.design.search.planner import EXPLORE, VERIFY, Batch
from plomfx.design.statistics import Constraint, Statistic
from plomfx.runs import users_table

_SETTING = "mesh allowances"
#: The first check comes after this share of the budget, while most runs are still to be placed.
_EARLY = 0.15
#: Another design has another mesh, whose error may be larger by the first share of itself, or at
#: most by the second share of the output.
_CUSHION, _MOST_CUSHION = 0.3, 0.05
#: With this many fresh runs, a design has one near each limit.
_LEAST_RUNS = 20
#: The most checks that one question heeds.
_MOST_CHECKS = 6


@dataclass
class Allowance:
    """The folder keeps the checks that each question has heeded, so that it resumes alike."""

    #: The problem as the user stated it.
    problem: DesignProblem
    checker: MeshChecker
    #: The first run of the present question.
    question: int = 0

    def tightened(self, problem: DesignProblem) -> DesignProblem:
        """Return a planner's problem, whose first constraints are the user's."""
        limits = list(problem.constraints)
        for entry in self._heeded:
            check = self.checker.check(entry["design"], entry["realizations"])
            for index, stated in enumerate(self.problem.constraints):
                limits[index] = _tightened(limits[index], stated, check, entry["cushion"])
        return dataclasses.replace(problem, constraints=limits) if self._heeded else problem

    def learns_before(self, batch: Batch, runs: pd.DataFrame, spent: float) -> bool:
        """Make any check that is due before a batch. If so, the batch is to be planned anew.

        Args:
            spent: The share of the budget that is gone.
        """
        if not self.problem.constraints or len(self._heeded) >= _MOST_CHECKS:
            return False
        first, last = (self.problem.named(batch.designs[k]) for k in (0, -1))
        is_verifying = batch.stage == VERIFY
        # A front verifies many designs at once, whose meshes differ most at its ends.
        is_front = is_verifying and first != last
        is_due = is_verifying or spent >= (0.5 if batch.stage == EXPLORE else _EARLY)
        if is_due and len(self._heeded) <= is_front:
            realizations = [*map(int, dict.fromkeys(batch.realizations))][:2]
            for design in [first, last] if is_front else [first]:
                self._heed(design, realizations, _CUSHION)
            return True
        if is_verifying and first == last and self._chosen(first) is None:
            own = runs_at(users_table(runs), first)
            if (own["stage"] == VERIFY).sum() >= _LEAST_RUNS:
                self._heed(first, self._limiting(own), 0)
                return True
        return False

    def checked(self, result: Result, answer: Answer) -> Result:
        """Return a result with the error of its design's mesh in its intervals and its verdict."""
        problem = self.problem
        if realizations := self._realizations(result):
            check = self.checker.check(result.design, realizations)
        else:
            check = MeshCheck(failure="no run of this design succeeded")
        pairs = zip(problem.statistics, problem.worst_sides, strict=True)
        findings = [widened(check, answer, *x) for x in pairs]
        return dataclasses.replace(
            result,
            objective=findings[0].estimate,
            constraints=[x.estimate for x in findings[1:]],
            error_parts=[x.parts for x in findings],
            mesh_check=check,
            aims=self.tightened(problem).constraints,
            caveats=[*result.caveats, *_costs(problem, check)],
            objection=check.objection([x.statistic.output for x in problem.constraints]),
        )

    def learns_from(self, *results: Result) -> bool:
        """Heed the check of any answer that only its mesh leaves in doubt. Say if there is one."""
        for result in results:
            if result.objection or result.feasible is not None or not result.is_open_by_mesh:
                continue
            if self._chosen(result.design) is None and len(self._heeded) < _MOST_CHECKS:
                self._heed(result.design, self._realizations(result), _CUSHION, is_final=True)
                return True
        return False

    @property
    def _heeded(self) -> list[dict[str, Any]]:
        return self.checker.campaign.store.settings.get(_SETTING, {}).get(str(self.question), [])

    def _heed(
        self,
        design: Mapping[str, Any],
        realizations: list[int],
        cushion: float,
        is_final: bool = False,
    ) -> None:
        store = self.checker.campaign.store
        entry = {"design": design, "realizations": realizations, "cushion": cushion}
        entry["is_final"] = is_final or not cushion
        others = store.settings.get(_SETTING, {})
        store.remember(_SETTING, others | {str(self.question): [*self._heeded, entry]})

    def _chosen(self, design: Mapping[str, Any]) -> list[int] | None:
        """Return the realizations of a design's final check, if it has had that."""
        final = (x for x in self._heeded if x["is_final"] and x["design"] == design)
        return next((x["realizations"] for x in final), None)

    def _realizations(self, result: Result) -> list[int]:
        return self._chosen(result.design) or self._limiting(runs_at(result.runs, result.design))

    def _limiting(self, own: pd.DataFrame) -> list[int]:
        return limiting_realizations(own, self.problem.constraints, [self.problem.objective])


def widened(check: MeshCheck, answer: Answer, statistic: Statistic, worst: int) -> Finding:
    """Return a statistic from an answer's fresh runs, with the mesh's error in its interval."""
    assert answer.evidence is not None
    return check.widened(statistic, answer.evidence, lambda runs: runs.find(statistic, worst))


def _costs(problem: DesignProblem, check: MeshCheck) -> list[str]:
    """Return a sentence on each limit that the mesh's error takes much of."""
    found = []
    for limit in problem.constraints:
        output = check.outputs.get(name := limit.statistic.output)
        if output and output.is_bounded and output.is_relative:
            share = output.error.high if limit.is_upper else -output.error.low
            if limit.sign * output.error.value > LARGE:
                found.append(
                    f"The mesh is coarse: {name} may be {100 * share:.0f} % "
                    f"{'higher' if limit.is_upper else 'lower'} than it shows, and the search left "
                    f"that much room inside {limit}. If that limit decides the design, a finer "
                    "mesh gives a better one."
                )
    return found


def _tightened(now: Constraint, stated: Constraint, check: MeshCheck, cushion: float) -> Constraint:
    """Return the tighter of a constraint, and the one that leaves room for a check's error."""
    output = check.outputs.get(stated.statistic.output)
    if output is None or not output.is_bounded:
        return now
    low, high = output.error.low, output.error.high
    level = stated.statistic.level_of(stated)
    room = min(cushion * max(-low, high), _MOST_CUSHION * (1 if output.is_relative else abs(level)))
    levels = [now.statistic.level_of(now)]
    for error in low - room, high + room:
        if output.is_relative:
            levels.append(level / max(1 + error, 0.1))
        else:
            levels.append(level - error * stated.statistic.shifts_with_output)
    return stated.statistic.with_level(stated, min(levels) if stated.is_upper else max(levels))
