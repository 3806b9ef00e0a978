"""A study whose model is a table of experiments, which the user fills in."""

from pathlib import Path

import numpy as np
import pandas as pd

import plomfx
from plomfx.io import read_table
from plomfx.io.names import unknown_name
from plomfx.runs import FAILURE
from plomfx.studies.user.mistakes import at_key


def table_search(
    problem: plomfx.DesignProblem, path: Path, budget: int, seed: int | None
) -> plomfx.Search:
    """Return the search that goes on from a file's rows. The file need not exist yet."""
    runs = pd.DataFrame()
    if path.exists():
        table = read_table(path)
        with at_key(path.name):
            runs = table.numbers[[]].copy()
            for name in problem.variables + problem.outputs:
                if (column := table.find(name)) is None:
                    raise ValueError(unknown_name("column", name, [*table.numbers, *table.text]))
                runs[name] = table.column(column)
            taken = [table.find(name) for name in runs]
            for name in ("stage", "realization", "mirrored", FAILURE):
                if (column := table.find(name)) and column not in taken:
                    runs[name] = table.column(column)
    return plomfx.Search(problem, budget, seed, runs)


def in_layout(designs: pd.DataFrame, outputs: list[str], path: Path) -> pd.DataFrame:
    """Return designs with empty outputs, as rows that can be pasted below the file's."""
    designs = designs.assign(**dict.fromkeys(outputs, np.nan))
    if not path.exists():
        return designs
    table = read_table(path)
    designs = designs.rename(columns=lambda name: table.find(name) or name)
    return designs.reindex(columns=list(dict.fromkeys([*(table.order or table.numbers), *designs])))
