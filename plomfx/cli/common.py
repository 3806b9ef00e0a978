"""Options and output that the commands share."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from plomfx.solver_names import SolverName

Seed = Annotated[int, typer.Option(min=0, help="The same seed gives the same result.")]
Folder = Annotated[
    Path | None,
    typer.Option(
        "--output", "-o", file_okay=False, help="The study's folder; by default under results/."
    ),
]
BatchSize = Annotated[
    int | None, typer.Option(min=2, help="Runs planned at once; make it a multiple of the workers.")
]
WorkerCount = Annotated[
    int | None, typer.Option(min=1, help="Local processes; by default one for each core.")
]
Solver = Annotated[
    SolverName,
    typer.Option(
        case_sensitive=False,
        help="'auto' picks the fastest; 'dolfinx' and 'direct' use no accelerator.",
    ),
]


def say(text: str, *, error: bool = False) -> None:
    """Print once, however many MPI ranks there are."""
    from plomfx.runs.executors.mpi import is_coordinator

    if is_coordinator():
        typer.echo(text, err=error)


def assignment(text: str) -> tuple[str, str]:
    name, _, value = text.partition("=")
    if not value.strip():
        raise ValueError(f"--at takes NAME=VALUE, such as thickness=8, not {text!r}")
    return name, value


def conclude(folder: Path, *results: object) -> None:
    say("\n".join([*map(str, filter(None, results)), f"Report: {folder / 'report.html'}"]))


@contextmanager
def named_or_default(named: Path | None, default: Path) -> Iterator[Path]:
    """Yield where to write an output. Only a file that the user named is replaced unchecked."""
    from plomfx.io.ownership import adopt, writing_into

    if named is None:
        with writing_into(default.parent) as new:
            yield new / default.name
        return
    yield named
    if named.name == default.name:
        adopt(named)


def check_disk(folder: Path, needed: float) -> None:
    """Refuse output of ``needed`` bytes if the folder's disk has less free."""
    existing = next(each for each in (folder, *folder.absolute().parents) if each.exists())
    if needed > shutil.disk_usage(existing).free:
        raise ValueError(f"this needs about {needed / 1e9:,.0f} GB, more than the disk has free")


def prepare_outputs(inputs: Iterable[Path], outputs: Iterable[Path | None]) -> None:
    """Refuse outputs that would replace an input or each other, and make their folders."""
    taken = list(inputs)
    for path in filter(None, outputs):
        for other in taken:
            if path.resolve() == other.resolve() or (
                path.exists() and other.exists() and path.samefile(other)
            ):
                raise ValueError(f"writing {path} would overwrite {other}; choose another name")
        taken.append(path)
        path.parent.mkdir(parents=True, exist_ok=True)
