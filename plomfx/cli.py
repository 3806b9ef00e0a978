"""The ``plomfx`` command. Each subcommand imports what it needs, so that help is quick."""

import enum
import sqlite3
import sys
from pathlib import Path
from typing import Annotated, NoReturn

import typer

import plomfx

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)

_FINITE_ELEMENT_MODULES = ("dolfinx", "gmsh", "ufl", "basix", "petsc4py", "mpi4py", "pyvista")

Seed = Annotated[int, typer.Option(min=0, help="The same seed gives the same result.")]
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


@app.callback(invoke_without_command=True)
def overview(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False,
) -> None:
    """Design and inference under uncertainty when each simulation is expensive."""
    if version or context.invoked_subcommand is None:
        typer.echo(f"plomfx {plomfx.__version__}" if version else context.get_help())
        raise typer.Exit


@app.command()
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
    _say("\n".join(filter(None, lines)))


def main() -> None:
    """Run a command. What a user can put right ends in one line, not in a traceback."""
    try:
        status = app(standalone_mode=False)
    except typer.TyperException as error:
        _fail(error.format_message(), 2)
    except ModuleNotFoundError as error:
        if error.name not in _FINITE_ELEMENT_MODULES:
            raise
        _fail(f"this needs {error.name}; run it from a checkout as: python3 run.py plomfx ...", 1)
    except (ValueError, OSError, RuntimeError, sqlite3.Error) as error:
        _fail(str(error), 1)
    if status == 130:
        _fail("interrupted; the same command resumes a study", 130)
    sys.exit(status)


def _say(text: str, *, error: bool = False) -> None:
    from plomfx.runs.mpi import is_coordinator

    if is_coordinator():
        typer.echo(text, err=error)


def _fail(message: str, status: int) -> NoReturn:
    _say(f"plomfx: {' '.join(message.split())}", error=True)
    sys.exit(status)
