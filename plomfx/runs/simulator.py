"""What a simulator is: a function of a design and a generator, which may declare some traits."""

import dataclasses
import functools
import math
import numbers
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from plomfx.checks import ExplainedError

Simulator = Callable[[dict[str, Any], np.random.Generator], Mapping[str, Any]]


class SimulationError(ExplainedError):
    """A run failed. The first line of the message is the cause, and any others are its log."""


@dataclasses.dataclass(frozen=True)
class Traits:
    """What a simulator declares, each by an optional attribute of the same name."""

    #: A text, and a dict of values, that a stored study knows it by, besides its code.
    description: str | None = None
    sources: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    #: Whether to run it in mirrored pairs.
    antithetic: bool = False
    #: Whether it gets the ``Run`` as a third argument.
    takes_run: bool = False
    #: The bytes that it takes in each process, which limit the number of workers.
    memory: float = 0
    #: The MPI ranks that share each solve. With several, its ``share_with(comm)`` is called first.
    ranks: int = 1
    #: For any of its arrays, the output that is its abscissa, or that one's values, or a mesh.
    lies_on: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    #: The outputs that only record the random inputs that a run drew.
    recorded_inputs: Sequence[str] = ()

    def __post_init__(self) -> None:
        for name, is_right, wanted in (
            ("antithetic", _is_flag(self.antithetic), "True or False"),
            ("takes_run", _is_flag(self.takes_run), "True or False"),
            ("memory", _is_at_least(0, self.memory, numbers.Real), "a number of bytes"),
            ("ranks", _is_at_least(1, self.ranks, numbers.Integral), "a whole number from 1 up"),
            ("lies_on", isinstance(self.lies_on, Mapping), 'a dict, such as {"force": "time"}'),
            ("recorded_inputs", isinstance(self.recorded_inputs, list | tuple), "a list of names"),
        ):
            if not is_right:
                raise ValueError(
                    f"a simulator's {name} must be {wanted}, not {getattr(self, name)!r:.60}; if "
                    "that attribute means something else, rename it"
                )

    @classmethod
    def of(cls, simulate: Any) -> "Traits":
        """Read a simulator's traits. Raise ValueError if one is wrong."""
        names = ("antithetic", "takes_run", "memory", "ranks", "lies_on", "recorded_inputs")
        found = {name: getattr(simulate, name, None) for name in names}
        declared: dict[str, Any] = {name: x for name, x in found.items() if x is not None}
        traits = cls(*declared_identity(simulate), **declared)
        if traits.ranks > 1 and not callable(getattr(simulate, "share_with", None)):
            raise ValueError(
                f"a simulator with ranks = {traits.ranks} needs a method share_with(comm), "
                "which is given the ranks that share its solves"
            )
        return traits


def declared_identity(model: Any) -> tuple[str | None, Mapping[str, Any]]:
    """Return the description and the sources, which any function in a simulator may have too.

    Attributes of other types, such as a list of heat sources, are the model's own business.
    """
    description, sources = getattr(model, "description", None), getattr(model, "sources", None)
    return (
        description if isinstance(description, str) else None,
        sources if isinstance(sources, Mapping) else {},
    )


def takes_run(simulate: Any) -> bool:
    """Return this one trait. Each run needs it, and the others may be costly to read."""
    return bool(getattr(simulate, "takes_run", False))


def is_built_in(simulate: Any) -> bool:
    return type(simulate).__module__.startswith("plomfx.")


def calls_users_code(simulate: Any) -> bool:
    """Return whether it is the user's own, or a built-in one that says that it calls such code."""
    return not is_built_in(simulate) or getattr(simulate, "calls_users_code", False)


def describe_simulator(simulate: Any) -> str:
    """Name a simulator, with its settings if it is a dataclass."""
    if hasattr(simulate, "description"):
        return str(simulate.description)
    if isinstance(simulate, functools.partial):
        return f"{describe_simulator(simulate.func)} with {simulate.args} {simulate.keywords}"
    if dataclasses.is_dataclass(simulate):
        return repr(simulate)
    return getattr(simulate, "__qualname__", type(simulate).__qualname__)


class CachingSimulator:
    """A simulator whose cached properties, such as solvers, are rebuilt in each process."""

    def __getstate__(self) -> dict[str, Any]:
        return {
            name: value
            for name, value in dict(vars(self)).items()
            if not isinstance(getattr(type(self), name, None), functools.cached_property)
        }


def _is_flag(value: object) -> bool:
    return isinstance(value, numbers.Integral | np.bool_) and value in (0, 1)


def _is_at_least(least: int, value: Any, kind: type) -> bool:
    is_number = isinstance(value, kind) and not isinstance(value, bool)
    return is_number and least <= value < math.inf
