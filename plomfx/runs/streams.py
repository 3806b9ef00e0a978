"""The random numbers of each realization."""

import secrets
from typing import Any

import numpy as np


class MirroredGenerator(np.random.Generator):
    """Gives the mirror images of the normal and uniform draws that a plain generator would.

    They have the same distribution. Other kinds of draw are left as they are.
    """

    def standard_normal(self, *arguments: Any, **options: Any) -> Any:
        values = super().standard_normal(*arguments, **options)
        values *= -1
        return values

    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        return 2 * np.asarray(loc) - super().normal(loc, scale, size)

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
        return np.add(low, high) - super().uniform(low, high, size)


def realization_rng(seed: int, realization: int, mirrored: bool = False) -> np.random.Generator:
    """Return the generator that a study with this ``seed`` hands to the runs of a realization.

    A ``mirrored`` realization is the mirror image of the one numbered just before it.
    """
    sequence = np.random.SeedSequence(seed, spawn_key=(0, int(realization) - bool(mirrored)))
    return (MirroredGenerator if mirrored else np.random.Generator)(np.random.PCG64(sequence))


def choose_seed(seed: int | None) -> int:
    """Return a user's seed, or a new one."""
    if seed is not None and not (isinstance(seed, int | np.integer) and 0 <= seed <= 2**63):
        raise ValueError(f"the seed must be a whole number from 0 to 2**63: {seed!r}")
    return secrets.randbits(32) if seed is None else int(seed)


def planning_rng(seed: int, runs: int) -> np.random.Generator:
    """Return the generator for the decision after this many runs, apart from the simulator's."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(1, runs)))
