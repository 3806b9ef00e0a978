"""The random numbers of each realization."""

import random
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Self

import numpy as np

from plomfx.runs.mirroring import MirroredGenerator

#: Making one of these takes longer than a cheap run, so they are kept for reuse.
_SPARE_TWISTERS: list[np.random.MT19937] = []
#: Whether the state of ``random`` is nobody's, as between the runs of a batch.
_is_borrowed = ContextVar("is_borrowed", default=False)


def realization_rng(seed: int, realization: int, mirrored: bool = False) -> np.random.Generator:
    """Return the generator that a study with this ``seed`` hands to the runs of a realization.

    A ``mirrored`` realization is the mirror image of the one numbered just before it.
    """
    sequence = np.random.SeedSequence(seed, spawn_key=(0, int(realization) - bool(mirrored)))
    return MirroredGenerator(sequence) if mirrored else np.random.default_rng(sequence)


@contextmanager
def borrowing_random() -> Iterator[None]:
    """Give ``random`` its state back once after many runs, which is cheaper than after each."""
    state, token = random.getstate(), _is_borrowed.set(True)
    try:
        yield
    finally:
        _is_borrowed.reset(token)
        random.setstate(state)


class GlobalGenerators:
    """Seeds ``numpy.random`` and ``random`` within a block, and then gives the caller's back."""

    def __init__(self, seed: int) -> None:
        self._seed = seed % 2**32

    def __enter__(self) -> Self:
        self._callers_numpy = np.random.get_bit_generator()
        self._callers_random = None if _is_borrowed.get() else random.getstate()
        self._token = _is_borrowed.set(False)
        self._twister = _SPARE_TWISTERS.pop() if _SPARE_TWISTERS else np.random.MT19937(0)
        self._reseed()
        return self

    def __exit__(self, *_: object) -> None:
        np.random.set_bit_generator(self._callers_numpy)
        if self._callers_random:
            random.setstate(self._callers_random)
        _is_borrowed.reset(self._token)
        _SPARE_TWISTERS.append(self._twister)

    def _have_moved(self) -> bool:
        """At the end of the block, tell whether their next numbers are not their first."""
        upcoming = np.random.random(), random.random()  # noqa: NPY002
        self._reseed()
        return upcoming != (np.random.random(), random.random())  # noqa: NPY002

    def _reseed(self) -> None:
        np.random.set_bit_generator(self._twister)
        np.random.seed(self._seed)  # noqa: NPY002
        random.seed(self._seed)


class Draws(GlobalGenerators):
    """The random numbers of one run, as a context: ``rng``, and the global generators.

    So a simulator that draws from those gets its own numbers in each realization too, whichever
    process runs it, and whatever seed was set there before.
    """

    def __init__(self, seed: int, realization: int, mirrored: bool = False) -> None:
        # Multiplying by an odd number keeps the seeds distinct, and those of two studies apart.
        super().__init__(int(seed) * 0x9E3779B1 + int(realization) * 0x85EBCA6B + 1)
        self.rng = realization_rng(seed, realization, mirrored)
        self._start = self.rng.bit_generator.state
        #: After the block, whether it drew any of them.
        self.used = False

    def __exit__(self, *_: object) -> None:
        self.used = not _is_at(self.rng, self._start) or self._have_moved()
        super().__exit__()


def is_unused(rng: np.random.Generator) -> bool:
    """Return whether a realization's generator has neither drawn nor spawned."""
    sequence: Any = rng.bit_generator.seed_seq
    return _is_at(rng, np.random.PCG64(sequence).state)


def _is_at(rng: np.random.Generator, state: Mapping[str, Any]) -> bool:
    bits: Any = rng.bit_generator
    return bits.state == state and not bits.seed_seq.n_children_spawned


def choose_seed(seed: int | None) -> int:
    """Return a user's seed, or a new one."""
    if seed is not None and not (isinstance(seed, int | np.integer) and 0 <= seed <= 2**63):
        raise ValueError(f"the seed must be a whole number from 0 to 2**63: {seed!r}")
    return secrets.randbits(32) if seed is None else int(seed)


def planning_rng(seed: int, runs: int) -> np.random.Generator:
    """Return the generator for the decision after this many runs, apart from the simulator's."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(1, runs)))
