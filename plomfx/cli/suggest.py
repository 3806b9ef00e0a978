"""The command that proposes the next runs for a table that the user fills in."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from plomfx.cli.common import named_or_default, prepare_outputs, say
from plomfx.cli.study_file import Budget, Seed, StudyPath

if TYPE_CHECKING:
    from plomfx.studies.user import Study
    from plomfx.studies.user.table import TableStudy

_DEFAULT = Path("next.csv")


def suggest(
    file: StudyPath,
    count: Annotated[int, typer.Option("--count", "-n", min=1, help="How many runs.")] = 10,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", dir_okay=False, help="A text table or .xlsx; by default next.csv."
        ),
    ] = None,
    candidates: Annotated[
        Path | None,
        typer.Option(exists=True, dir_okay=False, help="A table of the only designs to propose."),
    ] = None,
    confirmations: Annotated[
        int | None,
        typer.Option(min=0, help="How many of the budget's runs repeat the best design."),
    ] = None,
    budget: Budget = None,
    seed: Seed = None,
) -> None:
    """Propose the next runs for a table that you fill in yourself."""
    from plomfx.io import check_output, check_replaceable, write_table
    from plomfx.io.ownership import is_own, set_aside
    from plomfx.studies.user import Study

    path = output or _DEFAULT
    if path.suffix.lower() in (".npy", ".mat"):
        raise ValueError("the designs have names, so they need a text table or .xlsx")
    study = Study(file)
    check_output(path)
    prepare_outputs(filter(None, [file, study.table_path, candidates]), [path])
    is_edited_batch = not is_own(path) and _is_batch(path, study)
    if not (output or is_edited_batch):
        check_replaceable(path.parent, [path.name])
    table = study.table(budget, seed)
    designs, notices = table.suggest(count, candidates, confirmations)
    if designs.empty:
        return say("\n".join([*notices, f"For the best design so far: plomfx optimize {file}"]))
    if is_edited_batch and not _values(replace(table, path=path)) <= _values(table):
        raise ValueError(f"{path} has results that are not in the table yet; add them, or use -o")
    if is_edited_batch and not output:
        say(f"The last batch is now {set_aside(path)}.")
    with named_or_default(output, _DEFAULT) as target:
        is_alike = path.suffix.lower() in (".csv", table.path.suffix.lower())
        write_table(target, [designs], len(designs), table.dialect if is_alike else None)
    done = (
        f"Wrote {len(designs)} designs to {path}. Add these rows to {table.path}, and fill in "
        "their outputs as you run them."
    )
    say("\n".join([done, *notices]))


def _is_batch(path: Path, study: "Study") -> bool:
    """Whether a file is a table with the study's variables and outputs."""
    from plomfx.io import read_table

    names = [*study.problem.variables, *study.problem.outputs]
    try:
        return all(map(read_table(path).find, names))
    except (ValueError, OSError):
        return False


def _values(table: "TableStudy") -> set[float]:
    """Return the outputs' values in a table, to the digits that survive a spreadsheet."""
    return set(table.results().select_dtypes("number").stack().dropna().astype("float32"))
