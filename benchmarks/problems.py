"""Noisy constrained problems with known optima, on the unit cube.

Each has the outputs cost = f(x) + noise and load = g(x) + noise. The optimum is that of the exact
statistics, found by many starts of SLSQP.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import optimize, special


@dataclass(frozen=True)
class Problem:
    size: int
    cost: Callable
    load: Callable
    #: The standard deviations of the two noises; the first may vary with x.
    cost_noise: Callable
    load_noise: float
    skewed: bool = False
    #: If given, the limit is P(load > 0) ≤ chance, and otherwise E[load] ≤ 0.
    chance: float | None = None

    def __call__(self, design, rng):
        x = np.array(list(design.values()))
        noise = rng.exponential(size=2) - 1 if self.skewed else rng.standard_normal(2)
        return {
            "cost": self.cost(x) + self.cost_noise(x) * noise[0],
            "load": self.load(x) + self.load_noise * noise[1],
        }

    def limited(self, x):
        """Return the exact value of the constraint's statistic."""
        return special.ndtr(self.load(x) / self.load_noise) if self.chance else self.load(x)

    def slack(self, x):
        return -self.load(x) + (self.load_noise * special.ndtri(self.chance) if self.chance else 0)

    @cached_property
    def optimum(self):
        options = {
            "bounds": [(0, 1)] * self.size,
            "constraints": {"type": "ineq", "fun": self.slack},
        }
        starts = np.random.default_rng(0).random((100, self.size))
        found = [optimize.minimize(self.cost, x, method="SLSQP", **options) for x in starts]
        return min(each.fun for each in found if self.slack(each.x) > -1e-7)

    @cached_property
    def typical(self):
        """The mean cost over the cube."""
        return np.mean([self.cost(x) for x in np.random.default_rng(0).random((5000, self.size))])

    def regret(self, x):
        """Return 0 at the optimum, and 1 for a typical design or one that is not feasible."""
        return (
            (self.cost(x) - self.optimum) / (self.typical - self.optimum)
            if self.slack(x) >= 0
            else 1.0
        )


def branin(x):
    u, v = 15 * x[0] - 5, 15 * x[1]
    return (
        (v - 5.1 * u**2 / (4 * np.pi**2) + 5 * u / np.pi - 6) ** 2
        + 10 * (1 - 1 / (8 * np.pi)) * np.cos(u)
        + 10
    )


def hartmann(x):
    widths = [
        [10, 3, 17, 3.5, 1.7, 8],
        [0.05, 10, 17, 0.1, 8, 14],
        [3, 3.5, 1.7, 10, 17, 8],
        [17, 8, 0.05, 10, 0.1, 14],
    ]
    centres = [
        [1312, 1696, 5569, 124, 8283, 5886],
        [2329, 4135, 8307, 3736, 1004, 9991],
        [2348, 1451, 3522, 2883, 3047, 6650],
        [4047, 8828, 8732, 5743, 1091, 381],
    ]
    return -np.dot(
        [1, 1.2, 3, 3.2], np.exp(-(widths * (x - np.divide(centres, 1e4)) ** 2).sum(axis=1))
    )


def gramacy_load(x):
    return 1.5 - x[0] - 2 * x[1] - 0.5 * np.sin(2 * np.pi * (x[0] ** 2 - 2 * x[1]))


def bowl(x):
    return (np.linspace(1, 3, len(x)) * (x - np.linspace(0.35, 0.75, len(x))) ** 2).sum()


PROBLEMS = {
    # Three local minima, of which a disc allows one.
    "branin": Problem(2, branin, lambda x: ((x - 0.5) ** 2).sum() - 2 / 9, lambda x: 5.0, 0.02),
    # A wavy limit, with several local optima on it.
    "gramacy": Problem(2, np.sum, gramacy_load, lambda x: 0.1, 0.1),
    # The optimum is on an edge of the cube and on the limit.
    "edge": Problem(
        3, lambda x: np.exp(x[0]) + bowl(x[1:]), lambda x: x[1] + x[2] - 0.9, lambda x: 0.1, 0.05
    ),
    # Skewed noise that grows sevenfold across the cube.
    "skewed": Problem(
        4, bowl, lambda x: x.mean() - 0.48, lambda x: 0.02 + 0.12 * x[0], 0.04, skewed=True
    ),
    "chance": Problem(3, bowl, lambda x: x.mean() - 0.5, lambda x: 0.05, 0.05, chance=0.1),
    "hartmann": Problem(6, hartmann, lambda x: np.linalg.norm(x) - 1, lambda x: 0.1, 0.05),
    "ten": Problem(10, bowl, lambda x: x.mean() - 0.48, lambda x: 0.1, 0.03),
}
