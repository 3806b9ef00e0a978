"""The choices of ``solver``, for the commands and the study file as well as for ``plomfx.fem``.

They stand apart from the solvers, so that naming one does not load DOLFINx.
"""

from typing import Literal, get_args

SolverName = Literal["auto", "dolfinx", "direct"]
SOLVERS: tuple[str, ...] = get_args(SolverName)


def check_solver(name: object) -> None:
    if name not in SOLVERS:
        raise ValueError(f"there is no solver {name!r}; choose one of {', '.join(SOLVERS)}")
