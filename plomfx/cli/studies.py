"""The commands that run the published studies."""

import enum
from pathlib import Path
from typing import Annotated

import typer

from plomfx.cli.common import BatchSize, Folder, Seed, Solver, WorkerCount, conclude


class Method(enum.StrEnum):
    sequential = "sequential"
    plom = "plom"
    paper = "paper"


class Boundary(enum.StrEnum):
    affine = "affine"
    periodic = "periodic"
    traction = "traction"


class Case(enum.StrEnum):
    sc1 = "sc1"
    sc2 = "sc2"
    sc3 = "sc3"


def implant(
    quick: Annotated[
        bool, typer.Option("--quick", help="Use a coarse mesh, one cell thick.")
    ] = False,
    budget: Annotated[int, typer.Option(help="The most solves, verification included.")] = 600,
    seed: Seed = 0,
    output: Folder = None,
    method: Annotated[
        Method,
        typer.Option(help="'plom' searches on the learned set; 'paper' is the published scheme."),
    ] = Method.sequential,
    shear_limit: Annotated[float, typer.Option(min=0, help="In the channel, GPa.")] = 5.0,
    von_mises_limit: Annotated[float, typer.Option(min=0, help="In the channel, GPa.")] = 18.0,
    full_only: Annotated[
        bool, typer.Option("--full-only", help="Do not lean on a mesh one cell thick.")
    ] = False,
    batch_size: BatchSize = None,
    workers: WorkerCount = None,
    solver: Solver = "auto",
) -> None:
    """Optimize a titanium implant in random bone. The same command resumes."""
    from plomfx.design.margin import about_the_margin
    from plomfx.studies.implant import model, study

    cells = model.QUICK_CELLS if quick else model.FULL_CELLS
    folder = _folder(output, "implant" + f"-{method}" * (method != "sequential"), quick)
    problem = study.implant_problem(shear_limit, von_mises_limit)
    result = study.run_study(
        folder,
        problem,
        cells=cells,
        solver=solver,
        budget=budget,
        seed=seed,
        method=method.value,
        lean_on_coarse=not full_only,
        batch_size=batch_size,
        workers=workers,
    )
    conclude(folder, model.mesh_notice(cells), result, about_the_margin(result))


def rve(
    tolerance: Annotated[
        float, typer.Option(help="β: the distance from the mean, as a fraction.")
    ] = 0.02,
    probability: Annotated[float, typer.Option(help="p: the chance to lie within it.")] = 0.95,
    dispersion: Annotated[float, typer.Option(help="Of the elasticity field.")] = 0.4,
    bulk: Annotated[float, typer.Option(help="The mean material's modulus.")] = 109.0,
    shear: Annotated[float, typer.Option(help="The mean material's modulus.")] = 68.5,
    boundary: Boundary = Boundary.affine,
    realizations: Annotated[
        int | None, typer.Option(min=1, max=100_000, help="For each length; by default 900.")
    ] = None,
    quick: Annotated[
        bool, typer.Option("--quick", help="Use 4 lengths and 150 realizations.")
    ] = False,
    seed: Seed = 0,
    output: Folder = None,
    workers: WorkerCount = None,
    solver: Solver = "auto",
) -> None:
    """Find how large a specimen of a random material must be to be representative."""
    from plomfx.studies.rve import model, study

    folder = _folder(output, "rve", quick)
    result = study.run_study(
        folder,
        model.RandomCube(bulk, shear, dispersion, boundary.value, solver=solver),
        tolerance=tolerance,
        probability=probability,
        lengths=study.QUICK_LENGTHS if quick else study.LENGTHS,
        realizations=realizations or (150 if quick else 900),
        seed=seed,
        workers=workers,
    )
    conclude(folder, result)


def plate(
    case: Annotated[
        Case,
        typer.Option(
            case_sensitive=False, help="The correlation lengths, and the default targets."
        ),
    ] = Case.sc1,
    target_mean: Annotated[
        Path | None,
        typer.Option(
            exists=True, dir_okay=False, help="A 6 × 6 Voigt table in GPa: 11 22 33 23 13 12."
        ),
    ] = None,
    target_dispersion: Annotated[
        float | None, typer.Option(help="Of the apparent stiffness.")
    ] = None,
    quick: Annotated[
        bool, typer.Option("--quick", help="Use a coarse mesh and 2,000 fields.")
    ] = False,
    seed: Seed = 0,
    output: Folder = None,
    workers: WorkerCount = None,
    solver: Solver = "auto",
) -> None:
    """Learn random plates whose apparent stiffness has target moments, from 50 solves."""
    from plomfx.io import read_table
    from plomfx.runs.folders import check_folder
    from plomfx.studies.plate import model, run_study

    folder, (lengths, published) = _folder(output, f"plate-{case}", quick), model.CASES[case]
    check_folder(folder, inputs=[target_mean])
    targets = model.Targets(
        read_table(target_mean).numbers.to_numpy() if target_mean else published.mean,
        published.dispersion if target_dispersion is None else target_dispersion,
    )
    prior = model.Plate(lengths, model.QUICK_CELLS if quick else model.FULL_CELLS, solver=solver)
    result = run_study(
        folder, prior, targets, learned=2000 if quick else 10_000, seed=seed, workers=workers
    )
    conclude(folder, "This study uses a coarse mesh." * quick, result)


def interphase(
    measured: Annotated[
        Path | None,
        typer.Option(
            exists=True,
            dir_okay=False,
            help="A table of C11, C12, … C66 in GPa; by default synthetic.",
        ),
    ] = None,
    inclusion: Annotated[tuple[float, float], typer.Option(help="Bulk and shear moduli, GPa.")] = (
        36.0,
        31.0,
    ),
    matrix: Annotated[tuple[float, float], typer.Option(help="Bulk and shear moduli, GPa.")] = (
        5.0,
        1.2,
    ),
    mean: Annotated[
        tuple[float, float, float, float, float],
        typer.Option(
            help="The interphase's mean: E radial, E tangential, G radial, ν radial, ν tangential."
        ),
    ] = (3.0, 5.0, 1.2, 0.3, 0.3),
    noise: Annotated[
        float, typer.Option(help="The standard error of each measured entry, GPa.")
    ] = 0.0,
    budget: Annotated[int | None, typer.Option(help="The solves; by default 1,200.")] = None,
    quick: Annotated[
        bool, typer.Option("--quick", help="Use a coarse mesh and 600 solves.")
    ] = False,
    seed: Seed = 0,
    output: Folder = None,
    workers: WorkerCount = None,
    solver: Solver = "auto",
) -> None:
    """Identify a nanocomposite's random interphase from measured apparent stiffnesses."""
    from plomfx.runs.folders import check_folder
    from plomfx.studies.interphase import measurements, model, study

    folder = _folder(output, "interphase", quick)
    check_folder(folder, inputs=[measured])
    result = study.run_study(
        folder,
        model.Nanocomposite(
            inclusion,
            matrix,
            mean,
            model.QUICK_SIZE if quick else model.FULL_SIZE,
            noise,
            solver=solver,
        ),
        measurements.read_measurements(measured) if measured else None,
        budget=(600 if quick else 1200) if budget is None else budget,
        seed=seed,
        workers=workers,
    )
    conclude(
        folder,
        "This study uses a coarse mesh." * quick,
        "" if measured else measurements.SYNTHETIC,
        result,
    )


def _folder(output: Path | None, name: str, quick: bool) -> Path:
    return output or Path("results", name + "-quick" * quick)
