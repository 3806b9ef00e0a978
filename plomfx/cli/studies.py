"""The commands that run the published studies."""

import enum
from pathlib import Path
from typing import Annotated

import typer

from plomfx.cli.common import Seed, say

Folder = Annotated[
    Path | None,
    typer.Option(
        "--output", "-o", file_okay=False, help="The study's folder; by default under results/."
    ),
]
WorkerCount = Annotated[
    int | None, typer.Option(min=1, help="Local processes; by default one for each core.")
]


class Method(enum.StrEnum):
    sequential = "sequential"
    paper = "paper"


def implant(
    quick: Annotated[
        bool, typer.Option("--quick", help="Use a coarse mesh, one cell thick.")
    ] = False,
    budget: Annotated[int, typer.Option(help="The most solves, verification included.")] = 600,
    seed: Seed = 0,
    output: Folder = None,
    method: Annotated[
        Method, typer.Option(help="'paper' is the published one-shot scheme.")
    ] = Method.sequential,
    shear_limit: Annotated[float, typer.Option(min=0, help="In the channel, GPa.")] = 5.0,
    von_mises_limit: Annotated[float, typer.Option(min=0, help="In the channel, GPa.")] = 18.0,
    workers: WorkerCount = None,
) -> None:
    """Optimize a titanium implant in random bone. The same command resumes."""
    from plomfx.studies.implant import study

    cells = study.QUICK_CELLS if quick else study.FULL_CELLS
    folder = output or Path(
        "results", "implant" + "-quick" * quick + "-paper" * (method == "paper")
    )
    problem = study.implant_problem(shear_limit, von_mises_limit)
    result = study.run_study(
        folder, problem, cells=cells, budget=budget, seed=seed, method=method.value, workers=workers
    )
    lines = [study.mesh_notice(cells), str(result), f"Report: {folder / 'report.html'}"]
    say("\n".join(filter(None, lines)))
