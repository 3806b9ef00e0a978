"""The implant's design problem, and the study that solves it and writes its folder."""

from pathlib import Path

import plomfx
from plomfx.design import LEAST_CHEAP_BUDGET
from plomfx.io import writing_into
from plomfx.runs import is_coordinator
from plomfx.runs.folders import check_folder
from plomfx.solver_names import SolverName
from plomfx.studies.implant.model import FULL_CELLS, Implant

#: The paper's b starts at 0.85, midway between two of the heights that its fixed mesh can hold.
#: Its published optimum is that of the lower one.
BOUNDS = {"a": (0.1, 0.298), "b": (0.84, 0.898)}
#: The paper draws its designs from a box that reaches past the optimum's edge.
PAPER_EXPLORES = {"b": (0.8075, 0.898)}


def implant_problem(
    shear_limit: float = 5.0, von_mises_limit: float = 18.0
) -> plomfx.DesignProblem:
    """Return the paper's problem. The limits are in GPa."""
    return plomfx.DesignProblem(
        bounds=BOUNDS,
        objective=plomfx.rms("normal"),
        constraints=[
            plomfx.rms("shear") <= shear_limit,
            plomfx.rms("von_mises") <= von_mises_limit,
        ],
    )


def run_study(
    folder: str | Path,
    problem: plomfx.DesignProblem,
    *,
    cells: tuple[int, int, int] = FULL_CELLS,
    solver: SolverName = "auto",
    budget: int = 600,
    seed: int = 0,
    method: str = "sequential",
    lean_on_coarse: bool = True,
    batch_size: int | None = None,
    workers: int | None = None,
) -> plomfx.Result:
    """Optimize the implant, or resume doing so, and write the results to ``folder``.

    With ``lean_on_coarse``, most solves of a large enough budget use a mesh one cell thick.
    """
    check_folder(folder, "optimum.vtu")
    leans = lean_on_coarse and cells[0] > 1 and method != "paper" and budget >= LEAST_CHEAP_BUDGET
    simulate = Implant(cells, random_angle=method == "paper", solver=solver)
    result = plomfx.optimize(
        problem,
        simulate,
        budget=budget,
        random_state=seed,
        method=method,
        cheap=Implant((1, *cells[1:]), solver=solver) if leans else None,
        batch_size=batch_size,
        explore=PAPER_EXPLORES if method == "paper" else None,
        folder=folder,
        workers=workers,
    )
    write_results(result, simulate, folder)
    return result


def write_results(result: plomfx.Result, simulate: Implant, folder: str | Path) -> None:
    """Write result.json, runs.csv, optimum.vtu and report.html. Under MPI only rank 0 does."""
    if not is_coordinator():
        return
    result.save(folder, model=simulate.__getstate__())
    # Loading Matplotlib and VTK takes seconds, which the workers are spared.
    from plomfx.studies.implant.report import write_report

    with writing_into(folder) as new:
        write_report(result, simulate, new)
