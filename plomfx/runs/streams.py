"""The random numbers of each realization."""

import random
import secrets
from typing import Any, Self

import numpy as np

from plomfx.runs.mirroring import MirroredGenerator

#: Making one of these takes longer than a cheap run, so they are kept for reuse.
_SPARE_TWISTERS: list[np.random.MT19937] = []


def realization_rng(seed: int, realization: int, mirrored: bool = False) -> np.random.Generator:
    """Return the generator that a study with this ``seed`` hands to the runs of a realization.

    A ``mirrored`` realization is the mirror image of the one numbered just before it.
    """
    sequence = np.random.SeedSequence(seed, spawn_key=(0, int(realization) - bool(mirrored)))
    return MirroredGenerator(sequence) if mirrored else np.random.default_rng(sequence)


class GlobalGenerators:
    """Seeds ``numpy.random`` and ``random`` within a block, and then gives the caller's back."""

    def __init__(self, seed: int) -> None:
        self.seed = seed % 2**32
        #: After the block, whether it drew from either.
        self.used = False

    def __enter__(self) -> Self:
        self._callers = np.random.get_bit_generator(), random.getstate()
        self._twister = _SPARE_TWISTERS.pop() if _SPARE_TWISTERS else np.random.MT19937(0)
        np.random.set_bit_generator(self._twister)
        self._reseed()
        self._first = self._next()
        self._reseed()
        return self

    def __exit__(self, *_: object) -> None:
        self.used = self._next() != self._first
        np.random.set_bit_generator(self._callers[0])
        random.setstate(self._callers[1])
        _SPARE_TWISTERS.append(self._twister)

    def _reseed(self) -> None:
        np.random.seed(self.seed)  # noqa: NPY002
        random.seed(self.seed)

    def _next(self) -> tuple[float, float]:
        return np.random.random(), random.random()  # noqa: NPY002


class Draws:
    """The random numbers of one run, as a context: ``rng``, and the global generators.

    So a simulator that draws from those gets its own numbers in each realization too, whichever
    process runs it, and whatever seed was set there before.
    """

    def __init__(self, seed: int, realization: int, mirrored: bool = False) -> None:
        self.rng = realization_rng(seed, realization, mirrored)
        # Multiplying by an odd number keeps the seeds distinct, and those of two studies apart.
        self._globals = GlobalGenerators(int(seed) * 0x9E3779B1 + int(realization) * 0x85EBCA6B + 1)
        self._unused = self._position()

    def __enter__(self) -> Self:
        self._globals.__enter__()
        return self

    def __exit__(self, *_: object) -> None:
        self._globals.__exit__()

    @property
    def used(self) -> bool:
        """After the block, whether it drew any of them."""
        return self._globals.used or self._position() != self._unused

    def _position(self) -> tuple[Any, int]:
        sequence: Any = self.rng.bit_generator.seed_seq
        return self.rng.bit_generator.state, sequence.n_children_spawned


def is_unused(rng: np.random.Generator) -> bool:
    """Return whether a realization's generator has neither drawn nor spawned."""
    sequence: Any = rng.bit_generator.seed_seq
    is_at_start = rng.bit_generator.state == np.random.PCG64(sequence).state
    return is_at_start and not sequence.n_children_spawned


def choose_seed(seed: int | None) -> int:
    """Return a user's seed, or a new one."""
    if seed is not None and not (isinstance(seed, int | np.integer) and 0 <= seed <= 2**63):
        raise ValueError(f"the seed must be a whole number from 0 to 2**63: {seed!r}")
    return secrets.randbits(32) if seed is None else int(seed)


def planning_rng(seed: int, runs: int) -> np.random.Generator:
    """Return the generator for the decision after this many runs, apart from the simulator's."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(1, runs)))
