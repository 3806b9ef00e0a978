"""The commands on a user's study file."""

import enum
import importlib.resources
import os
from pathlib import Path
from typing import Annotated

import typer

from plomfx.cli.common import BatchSize, Folder, WorkerCount, assignment, conclude, say
from plomfx.solver_names import SolverName

StudyPath = Annotated[
    Path, typer.Argument(exists=True, dir_okay=False, help="A study file (TOML).")
]
Budget = Annotated[int | None, typer.Option(min=1, help="The most runs, in place of the file's.")]
Seed = Annotated[int | None, typer.Option(min=0, help="In place of the file's seed.")]
Solver = Annotated[
    SolverName | None,
    typer.Option(case_sensitive=False, help="For finite elements, in place of the file's solver."),
]
At = Annotated[
    list[str] | None,
    typer.Option(help="NAME=VALUE. Other variables are in the middle of their bounds."),
]
Retry = Annotated[bool, typer.Option("--retry-failed", help="Repeat the runs that failed.")]
KeepRuns = Annotated[
    bool,
    typer.Option("--keep-runs", help="Keep the stored runs after an edit that alters no output."),
]


class Method(enum.StrEnum):
    sequential = "sequential"
    plom = "plom"


class Kind(enum.StrEnum):
    elasticity = "elasticity"
    lug = "lug"
    python = "python"
    command = "command"
    table = "table"


def init(
    kind: Annotated[
        Kind, typer.Argument(case_sensitive=False, help="The kind of model.")
    ] = Kind.elasticity,
    folder: Annotated[
        Path, typer.Option("--output", "-o", file_okay=False, help="Where to write it.")
    ] = Path(),
) -> None:
    """Write a working example of a study file, with its model."""
    example = importlib.resources.files("plomfx") / "studies" / "user" / "examples" / kind.value
    files = sorted((each for each in example.iterdir() if each.is_file()), key=str)
    for path in (folder / each.name for each in files if os.path.lexists(folder / each.name)):
        raise ValueError(f"{path} exists already; choose another folder with -o")
    folder.mkdir(parents=True, exist_ok=True)
    for each in files:
        (folder / each.name).write_bytes(each.read_bytes())
    command = {Kind.table: "suggest", Kind.lug: "preview"}.get(kind, "optimize")
    say(
        f"Wrote {', '.join(each.name for each in files)}. Next: plomfx {command} "
        f"{folder / 'study.toml'}"
    )


def preview(
    file: Annotated[
        Path,
        typer.Argument(exists=True, dir_okay=False, help="A study file, a CAD file or a mesh."),
    ],
    at: At = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", file_okay=False, help="The folder of preview.html."),
    ] = None,
) -> None:
    """Draw a part with its faces numbered, and its supports and loads. Nothing is solved."""
    from plomfx.studies.user.part.preview import PAGE, write_preview

    folder = output or file.parent / "results" / f"{file.stem}-preview"
    result = write_preview(file, folder, dict(map(assignment, at or [])))
    say(f"{result}\nPreview: {folder / PAGE}")
    if result.mistake:
        raise ValueError(result.mistake)


def optimize(
    file: StudyPath,
    output: Folder = None,
    budget: Budget = None,
    batch_size: BatchSize = None,
    method: Annotated[
        Method | None,
        typer.Option(help="In place of the file's. 'plom' searches on PLoM's learned set."),
    ] = None,
    seed: Seed = None,
    workers: WorkerCount = None,
    solver: Solver = None,
    retry_failed: Retry = False,
    keep_runs: KeepRuns = False,
) -> None:
    """Find and verify the best design of a study file. The same command resumes."""
    from plomfx.studies.user import Study

    study, folder = Study(file, solver=solver), output or file.parent / "results" / file.stem
    _prepare_store(folder, retry_failed, keep_runs)
    result = study.optimize(
        folder,
        budget=budget,
        batch_size=batch_size,
        method=method and method.value,
        seed=seed,
        workers=workers,
    )
    conclude(folder, result)


def run(
    file: StudyPath,
    at: At = None,
    designs: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="Or a table of designs.")
    ] = None,
    spread: Annotated[
        int | None,
        typer.Option(min=1, max=1_000_000, help="Or this many designs that fill the bounds."),
    ] = None,
    realizations: Annotated[
        int | None,
        typer.Option(
            "--realizations",
            "-n",
            min=1,
            help="For each design; by default the file's, or 100, or 1 for several designs or "
            "a part with nothing random.",
        ),
    ] = None,
    statistic: Annotated[
        list[str] | None,
        typer.Option(help="Such as 'exceedance(ratio, 1)', besides the file's. Repeat for more."),
    ] = None,
    output: Folder = None,
    seed: Seed = None,
    workers: WorkerCount = None,
    solver: Solver = None,
    retry_failed: Retry = False,
    keep_runs: KeepRuns = False,
) -> None:
    """Propagate the uncertainty at one design, or over a design of experiments."""
    from plomfx.runs.folders import check_folder
    from plomfx.studies.user import Study
    from plomfx.studies.user.designs import read_designs

    if sum(map(bool, (at, designs, spread))) > 1:
        raise ValueError("give only one of --at, --designs and --spread")
    study, folder = (
        Study(file, solver=solver),
        output or file.parent / "results" / f"{file.stem}-run",
    )
    check_folder(folder, inputs=[designs])
    if designs:
        chosen = read_designs(study.space, designs)
    else:
        chosen = study.spread(spread) if spread else [dict(map(assignment, at or []))]
    count = realizations or study.content.realizations or (1 if len(chosen) > 1 else None)
    _prepare_store(folder, retry_failed, keep_runs)
    result = study.run(
        folder, chosen, count, statistics=statistic or (), seed=seed, workers=workers
    )
    conclude(folder, result)


def _prepare_store(folder: Path, retry_failed: bool, keep_runs: bool) -> None:
    from plomfx import runs

    if retry_failed:
        runs.forget_failures(folder)
    if keep_runs:
        runs.keep_runs(folder)
