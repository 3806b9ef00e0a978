"""The size that a representative volume element needs, with the samples that show it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from plomfx.estimate import Estimate, estimate_share
from plomfx.runs import RunCheck

#: The tolerances at which the overview gives its probabilities.
TOLERANCES = (0.02, 0.04, 0.08)


@dataclass(frozen=True)
class VolumeElement:
    """Z is the operator norm of a cube's Kelvin apparent stiffness, over its mean."""

    tolerance: float
    probability: float
    #: The side, in correlation lengths, at which \\|Z − 1\\| ≤ ``tolerance`` has that probability.
    side: Estimate
    #: The share of fresh cubes of that side within the tolerance; None if they are too large.
    check: Estimate | None
    #: The values of Z at each correlation length, in sides of the cube.
    samples: dict[float, np.ndarray] = field(repr=False)
    runs: pd.DataFrame = field(repr=False)
    seed: int
    #: What the model checked of its own solutions.
    checks: Sequence[RunCheck] = ()

    def within(self, length: float, tolerance: float) -> Estimate:
        """Return P(\\|Z − 1\\| ≤ tolerance) at one of the studied lengths."""
        return estimate_share(np.abs(self.samples[length] - 1) <= tolerance)

    def __str__(self) -> str:
        answer = (
            f"To lie within {100 * self.tolerance:g} % of the mean with probability "
            f"{self.probability:g}, a cube needs a side of {self.side} correlation lengths."
        )
        if self.check is None:
            return f"{answer} That is extrapolated: such cubes are too large to check."
        short = " That is too few: the side must be larger." * (self.check.high < self.probability)
        return f"{answer} Of fresh cubes of that size, a share of {self.check} did.{short}"
