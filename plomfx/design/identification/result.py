"""The outcome of an identification."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import pandas as pd

from plomfx.estimate import Estimate
from plomfx.runs import RunCheck


@dataclass(frozen=True)
class Identification:
    #: Each maximum-likelihood estimate, with its 95 % profile-likelihood interval.
    parameters: dict[str, Estimate]
    bounds: dict[str, tuple[float, float]]
    #: For each parameter, its calibrated profile deviance. The interval lies below 3.84.
    profiles: dict[str, pd.Series] = field(repr=False)
    #: The measurements' root mean square distance from the model, in its standard deviations.
    misfit: float
    measurements: int
    runs: pd.DataFrame = field(repr=False)
    seed: int
    #: For each parameter that fits in separate ranges, those ranges. Its interval spans them.
    rivals: dict[str, list[tuple[float, float]]] = field(default_factory=dict)
    #: Whether surfaces that hold describe all parameters within the intervals. If not, those also
    #: span what the runs could not rule out.
    resolved: bool = True
    #: Whether any parameters may give the measurements' means and variances.
    fits: bool = True
    #: The cause and the log of every run that failed, by its number.
    failures: dict[int, str] = field(default_factory=dict, repr=False)
    #: What the model checked of its own solutions.
    checks: Sequence[RunCheck] = ()

    @property
    def identified(self) -> dict[str, bool]:
        """Whether the data confine each parameter to one range, away from its bounds."""
        return {
            name: self.bounds[name][0] < x.low
            and x.high < self.bounds[name][1]
            and name not in self.rivals
            for name, x in self.parameters.items()
        }

    @property
    def notices(self) -> list[str]:
        found = []
        if not self.fits:
            found.append(
                "The model does not fit: no parameters give the measurements' means and scatter. "
                f"They lie {self.misfit:.3g} of its standard deviations from it, where 1 is "
                "expected. Check the units, the bounds and the fixed constants. The intervals mean "
                "nothing until it fits."
            )
        for name, x in self.parameters.items():
            ends = zip(("lower", "upper"), (x.low, x.high), self.bounds[name], strict=True)
            if sides := " and the ".join(side for side, end, bound in ends if end == bound):
                found.append(
                    f"The data do not identify {name}: its interval reaches the {sides} bound."
                )
        for name, ranges in self.rivals.items():
            listed = ", ".join(f"{low:.4g} to {high:.4g}" for low, high in ranges)
            found.append(
                f"Separate ranges of {name} remain, and its interval spans them: {listed}."
            )
        if not self.resolved:
            found.append(
                "The runs do not resolve the simulator's response everywhere, so the intervals "
                "span all that they could not rule out. Narrower bounds or a larger budget may "
                "shorten them."
            )
        if self.failures:
            cause = next(iter(self.failures.values())).partition("\n")[0]
            found.append(
                f"{len(self.failures)} of {len(self.runs)} runs failed, and the intervals allow "
                f"for what they might have given. The first: {cause}"
            )
        return found

    def __str__(self) -> str:
        lines = [f"{name} = {x}" for name, x in self.parameters.items()]
        basis = f"95 % intervals, from {self.measurements} measurements and {len(self.runs)} runs."
        return "\n".join([*lines, basis, *self.notices])
