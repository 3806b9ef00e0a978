"""How near a statistic is to its limit at one design, and the run that stands for it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from plomfx.design.evidence import ErrorParts
from plomfx.design.numbers import with_interval
from plomfx.design.statistics import Constraint, Statistic
from plomfx.estimate import Estimate, are_equal
from plomfx.runs import FIDELITY, succeeded
from plomfx.units import Units

#: A search keeps a margin for its runs to confirm. So a limit is active within this many
#: half-widths of the interval, or else within this share of itself.
_HALF_WIDTHS, _SHARE = 3, 0.02


def runs_at(runs: pd.DataFrame, design: Mapping[str, Any]) -> pd.DataFrame:
    """Return the full model's runs of a design that succeeded: those that verify it, if any do."""
    is_own = succeeded(runs) & (runs[list(design)] == pd.Series(design, dtype=object)).all(axis=1)
    own = runs[is_own & (runs.get(FIDELITY, 0) == 0)]
    fresh = own[own["stage"] == "verify"] if "stage" in own else own
    return fresh if len(fresh) else own


@dataclass(frozen=True, eq=False)
class Criterion:
    """An objective, a limit or any other statistic that was asked for, at one design."""

    statistic: Statistic
    estimate: Estimate
    #: 1 if a larger value is worse, and otherwise −1.
    worst: int
    #: As ``runs_at`` gives them. There may be none.
    runs: pd.DataFrame
    constraint: Constraint | None = None
    error_parts: ErrorParts | None = None
    #: The tighter limit that a search kept to, to leave room for the error of a mesh.
    aim: Constraint | None = None

    @property
    def shown(self) -> Estimate:
        """The estimate, without an interval that is too narrow to matter."""
        parts, limit = self.error_parts, self.constraint
        is_settled = limit is None or limit.holds(self.estimate) is not None
        return parts.sampling if parts and parts.is_exact and is_settled else self.estimate

    def written(self, units: Units) -> str:
        """Return the same as "2.5 [2.4, 2.7] mm", in ASCII."""
        limit = None if self.constraint is None else self.constraint.limit
        return units.after(with_interval(self.shown, limit, "inf"), self.statistic)

    @property
    def mesh_room(self) -> float:
        """How far the ``aim`` is inside the limit, in the output's unit."""
        if self.aim is None or self.constraint is None:
            return 0.0
        return abs(self.statistic.level_of(self.constraint) - self.aim.statistic.level_of(self.aim))

    @cached_property
    def sample(self) -> pd.Series:
        """The output in those runs that gave it."""
        values = self.runs.reindex(columns=[self.statistic.output]).iloc[:, 0].astype(float)
        return values[np.isfinite(values)]

    @property
    def scatters(self) -> bool:
        return len(self.sample) > 1 and not are_equal(self.sample.to_numpy())

    @cached_property
    def on_output(self) -> "Criterion":
        """The same, where a limit on a probability has become the one on a quantile that it is."""
        if self.constraint is None or self.sample.empty:
            return self
        if (limit := self.statistic.limit_on_output(self.constraint)) is self.constraint:
            return self
        estimate = limit.statistic.estimate(self.sample.to_numpy())
        return Criterion(limit.statistic, estimate, self.worst, self.runs, limit)

    @property
    def margin(self) -> float:
        """The distance inside the limit, as a share of it. Without a limit it is infinite."""
        if (limit := (own := self.on_output).constraint) is None:
            return np.inf
        size = abs(limit.limit) or np.abs(self.sample.to_numpy()).max(initial=0) or 1
        return np.nan_to_num(limit.sign * (limit.limit - own.estimate.value) / size, nan=-np.inf)

    @property
    def is_at_limit(self) -> bool:
        """Whether it is beyond its limit, or as near as a search would bring it."""
        if self.constraint is None or self.constraint.holds(self.estimate) is False:
            return self.constraint is not None
        limit, estimate = self.on_output.constraint, self.on_output.estimate
        assert limit is not None
        sampling = self.error_parts.sampling if self.error_parts else estimate
        sampling = sampling if self.on_output is self else estimate
        reach = (_HALF_WIDTHS - 1) * _half_width(sampling) + _half_width(estimate) + self.mesh_room
        return bool(self.margin <= _SHARE or abs(limit.limit - estimate.value) <= reach)

    @cached_property
    def run(self) -> pd.Series:
        """The run that stands for it, such as the nearest to a quantile. It needs a ``sample``."""
        own, sample = self.on_output, self.sample.to_numpy()
        target = own.statistic.output_behind(own.estimate.value, sample, self.worst)
        target = (
            np.median(sample) if np.isnan(target) else np.clip(target, sample.min(), sample.max())
        )
        nearest = np.lexsort([-self.worst * sample, np.abs(sample - target)])[0]
        return self.runs.loc[self.sample.index[nearest]]


def _half_width(estimate: Estimate) -> float:
    """Return the distance to the further of the ends that are finite."""
    widths = np.abs(np.array([estimate.low, estimate.high]) - estimate.value)
    return widths[np.isfinite(widths)].max(initial=0)
