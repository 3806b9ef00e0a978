"""Refusing a simulator that would solve on all ranks at once, while each makes runs of its own.

DOLFINx would add up the parts of different runs in one matrix, or wait for ever for another rank.
"""

import contextlib
import gc
from typing import Any

from plomfx.runs.executors.isolation import Isolated
from plomfx.runs.identity.fingerprint import Fingerprint
from plomfx.runs.identity.parts import label
from plomfx.runs.wrappers import Wrapper

_SOLVERS = ("dolfinx", "ufl", "petsc4py", "slepc4py", "plomfx.fem")


def check_solves_alone(simulate: Any, world: Any) -> None:
    """Every rank calls this, and all raise ValueError if the simulator would involve others."""
    for cause in filter(None, world.allgather(_find_sharing(simulate))):
        raise ValueError(
            f"{cause}, but each of the {world.size} ranks makes runs of its own. Build the "
            "simulator's meshes and solvers on MPI.COMM_SELF, or give it ranks and share_with(comm)"
        )


def _find_sharing(simulate: Any) -> str:
    if isinstance(simulate, Isolated):
        return ""
    if isinstance(simulate, Wrapper):
        return next(filter(None, map(_find_sharing, simulate.models.values())), "")
    found, seen = Fingerprint(simulate, digests=False), dict[int, Any]()
    if not any(package.startswith(_SOLVERS) for package in found.packages):
        return ""
    for path, value in found.values.items():
        if _is_of_a_solver(value) and _spans_ranks(value, seen):
            return f"{label(path)}, which the simulator uses, is shared by several ranks"
    return "the simulator uses MPI.COMM_WORLD" if "COMM_WORLD" in found.reads.names else ""


def _spans_ranks(value: Any, seen: dict[int, Any]) -> bool:
    """Return whether a mesh, a form or the like holds a communicator of several ranks."""
    waiting = [value]
    while waiting:
        if id(each := waiting.pop()) in seen:
            continue
        seen[id(each)] = each
        if _is_of_a_solver(each):
            # Most objects have no communicator, and one that is not set up refuses to tell.
            with contextlib.suppress(Exception):
                comm = getattr(getattr(each, "mesh", each), "comm", each)
                if type(comm).__name__.lower().endswith("comm") and comm.size > 1:
                    return True
        elif type(each) not in (list, tuple, dict):
            continue
        waiting += gc.get_referents(each)
    return False


def _is_of_a_solver(value: Any) -> bool:
    return str(type(value).__module__).startswith((*_SOLVERS, "mpi4py"))
