"""Spending a budget of experiments: new designs first, and then repeats of the best one."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from plomfx.design.experiments.acquisition import next_designs
from plomfx.design.experiments.best import BestDesign
from plomfx.design.experiments.confirmation import FEWEST, Confirmation
from plomfx.design.experiments.peaks import doubted_rows, given_the_benefit
from plomfx.design.experiments.region import Region
from plomfx.design.experiments.repeats import next_repeats
from plomfx.design.experiments.rows import Experiments, is_proposed, named_rows
from plomfx.design.experiments.surfaces import TableSurfaces
from plomfx.design.search.planner import REFINE, VERIFY
from plomfx.design.table import CHECK
from plomfx.io.names import unknown_name
from plomfx.runs import planning_rng

MOST_CANDIDATES, MOST_AT_ONCE = 100_000, 1000
_LIMITS = "the bounds, the steps, the choices, the rules or the table's sums"


@dataclass(frozen=True)
class Plan:
    """The designs to run next. With none, the notices say why."""

    notices: list[str]
    designs: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))
    stages: list[str] = field(default_factory=list)
    #: Those of the candidates' rows.
    labels: pd.Index | None = None


@dataclass(frozen=True, eq=False)
class Planning:
    """Only the rows that a search has proposed count towards the budget. Their stage shows it."""

    rows: Experiments
    budget: int
    confirmations: int
    seed: int
    #: The designs to choose from, or None for any.
    candidates: pd.DataFrame | None = None

    def plan(self, count: int, must_wait: bool = False) -> Plan:
        """``must_wait`` says that the pending rows are known to be in progress."""
        rows, runs = self.rows, self.rows.runs
        own = np.flatnonzero(is_proposed(rows.table))
        own = own[runs["realization"].to_numpy()[own].argsort(kind="stable")]
        left, is_repeat = self.budget - len(own), runs["stage"].to_numpy()[own] == VERIFY
        repeats = int(np.cumprod(is_repeat[::-1]).sum())
        reserve = 0 if is_repeat.any() and self._confirmation.exact else self.confirmations
        if 0 < repeats < reserve and left > 0:
            design = rows.designs[own[-1]]
            if self._may_go_on(design):
                return self._repeat(design, min(count, reserve - repeats, left))
            if left >= (2 if self._confirmation.mostly_fails(design) else FEWEST):
                return self._confirm(count, min(reserve - repeats, left), must_wait)
        room = left - reserve if self.rows.can_be_fitted else left
        ending = f"No more runs: the budget of {self.budget} is spent. A larger one goes on."
        if room > 0:
            if len((plan := self._new(min(count, room, MOST_AT_ONCE))).designs):
                return plan
            ending = " ".join([*plan.notices, "No more runs: every design has been tried."])
        if not repeats and min(reserve, left) > 1 and self.rows.can_be_fitted:
            return self._confirm(count, min(reserve, left), must_wait)
        return Plan([ending])

    @cached_property
    def _confirmation(self) -> Confirmation:
        return Confirmation(self.rows)

    @property
    def _is_exact(self) -> bool:
        """Whether more repeats would tell nothing."""
        return self.rows.can_be_fitted and self._confirmation.randomness.is_deterministic

    def _may_go_on(self, design: np.ndarray) -> bool:
        is_admitted = not np.isnan(design).any() and self.rows.problem.admits(design[None])[0]
        return is_admitted and not self._confirmation.is_refuted(design)

    def _new(self, count: int) -> Plan:
        rows = given_the_benefit(self.rows)
        region = Region.of(rows, only_sums=self.candidates is not None)
        rng, labels, notices = planning_rng(self.seed, len(rows.table)), None, region.notices
        if self.candidates is None:
            checks = self._unchecked()[:count]
            designs, stages = next_designs(region, None, count, rng)
            designs = np.vstack([rows.designs[checks], designs])[:count]
            stages = ([CHECK] * len(checks) + stages)[:count]
            if len(checks):
                repeated = named_rows(rows.table.index[checks])
                notices.append(f"The batch first repeats {repeated}, to confirm the outlier there.")
            if not (len(designs) or self._is_exact) and len(designs := next_repeats(region, count)):
                notices.append("Every design has been tried, so these runs repeat the close ones.")
                return Plan(notices, designs, [REFINE] * len(designs))
        else:
            listed, is_kept = _admitted(region, self.candidates)
            designs, stages = next_designs(region, listed[is_kept], count, rng)
            labels = self.candidates.index[[(listed == x).all(axis=1).argmax() for x in designs]]
            has_gap = self.candidates.filter(rows.problem.variables).isna().any(axis=1).to_numpy()
            for fault, are in ("have a gap", has_gap), (f"break {_LIMITS}", ~is_kept & ~has_gap):
                if are.any():
                    others = named_rows(self.candidates.index[are])
                    notices.append(f"Candidates are left out that {fault}: {others}.")
        if len(designs) and not rows.shows_a_way:
            notices.append(
                f"Designs are spread evenly until there are {rows.least} results that differ."
            )
        return Plan(notices, designs, stages, labels)

    def _unchecked(self) -> np.ndarray:
        """Return the doubted rows whose design is admitted, and has no other row."""
        doubted, designs = doubted_rows(self.rows), self.rows.designs
        is_alone = (designs[doubted, None] == designs).all(axis=2).sum(axis=1) == 1
        return doubted[is_alone & self.rows.problem.admits(designs[doubted])]

    def _confirm(self, count: int, runs: int, must_wait: bool) -> Plan:
        """Begin a series. It rests on the choice of one design, so that waits for pending rows."""
        rows = self.rows
        if must_wait:
            return Plan(["Waiting for the pending rows, before the best design is confirmed."])
        design = BestDesign(TableSurfaces.of_table(rows)).to_confirm(runs)
        if not self._may_go_on(design):
            return Plan(["No more runs: the best design has failed its confirmation."])
        return self._repeat(design, min(count, runs))

    def _repeat(self, design: np.ndarray, count: int) -> Plan:
        randomness = self._confirmation.randomness
        if randomness.may_be_deterministic:
            count = min(count, 1 + max(randomness.repeats_wanted, 1))
        notice = (
            "These runs repeat the best design so far, to confirm it. The last "
            f"{self.confirmations} runs of the budget are kept for that."
        )
        return Plan([notice], np.tile(design, (count, 1)), [VERIFY] * count)


def _admitted(region: Region, table: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Return the candidates' designs, and whether each may be proposed."""
    problem = region.rows.problem
    fixed = {x.name: x.label(float(x.low)) for x in problem.space.variables if x.count == 1}
    table = table.assign(**{name: x for name, x in fixed.items() if name not in table})
    for name in (name for name in problem.variables if name not in table):
        raise ValueError(f"among the candidates, {unknown_name('column', name, table)}")
    designs = problem.space.codes(table)
    is_kept = np.isfinite(designs).all(axis=1)
    is_kept[is_kept] = problem.admits(designs[is_kept])
    for relation in region.relations:
        is_kept &= relation.holds(pd.DataFrame(designs, columns=problem.variables))
    if not is_kept.any():
        raise ValueError(f"none of the {len(table):,} candidates is whole and meets {_LIMITS}")
    return designs, is_kept
