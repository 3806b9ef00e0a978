"""The table of ``learn --measured``, and the update that it makes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path

import pandas as pd
from pandas.api.types import is_numeric_dtype

from plomfx.cli.common import say
from plomfx.cli.measured_curves import with_entries
from plomfx.cli.source import Source, resolve
from plomfx.io import Table, read_table
from plomfx.io.names import find_name, listed
from plomfx.learning import PLoM, Posterior, PublishedPosterior, Samples
from plomfx.runs import read_study

#: A name that is this like a learned one is taken for a slip. So many columns are printed.
_LIKENESS, _SHOWN = 0.75, 30


@dataclass(frozen=True)
class Measurements:
    path: Path
    table: Table
    #: Each ``--noise``: the columns that it names, or "" for all, and its value.
    noises: list[tuple[str, float]]
    ignored: Sequence[str] = ()

    @classmethod
    def read(cls, path: Path, noises: Sequence[str], decimal: str | None) -> "Measurements":
        try:
            pairs = [(name, float(x)) for name, _, x in (each.rpartition("=") for each in noises)]
        except ValueError:
            raise ValueError(
                f"--noise takes VALUE or NAME=VALUE, such as sag=0.02, not {listed(noises)}"
            ) from None
        return cls(path, read_table(path, decimal=decimal), sorted(pairs, key=lambda x: x[0] != ""))

    def ignoring(self, source: Source) -> "Measurements":
        """Follow ``--ignore``, and leave the source those of its names that are not only here."""
        words = [
            name
            for word in source.ignore
            for name in (
                [word] if find_name(word, [*self.table.frame, *source.columns]) else word.split(",")
            )
        ]
        others = source.columns
        if words and source.folder:
            study = read_study(str(source.folder))
            others = [*study.runs, *study.arrays]
        source.ignore = [x for x in words if find_name(x, others) or not self.table.find(x)]
        return replace(self, ignored=[name for x in words if (name := self.table.find(x))])

    def update(self, model: PLoM, source: Source) -> Posterior | PublishedPosterior:
        """Return the updated distribution, and print what became of its single numbers."""
        arrays = source.study.layout.arrays if source.study else {}
        table = self.table.frame.drop(columns=list(self.ignored))
        if source.study:
            table, notes = with_entries(table, source.study.layout)
            source.note(*(f"{self.path.name}: {note}" for note in notes))
        names = self._learned_names(table, model, source)
        rows = table[list(names)].rename(columns=names)
        if source.study:
            rows, unused = source.study.layout.stretched(rows)
            source.note(*unused)
        noise: dict[str, float] = {}
        for word, value in self.noises:
            for name in resolve([word], [*arrays, *rows]) if word else rows:
                own = arrays[name].columns.intersection(rows.columns) if name in arrays else [name]
                noise |= dict.fromkeys(own, value)
        posterior = model.constrain(Samples(rows, noise or None))
        if not isinstance(posterior, Posterior):
            source.note(
                f"Constrained as published by the measured rows of {self.path.name}. The error is "
                f"{posterior.error_:.2g}, d² is {posterior.concentration_:.3g}, and the result "
                f"rests on about {posterior.effective_rows_:.0f} runs.",
                *posterior.notices_,
            )
            return posterior
        source.note(
            f"Updated by {len(posterior.misfit_):,} measured rows of {self.path.name}. They lie "
            f"{posterior.misfit_.median():.2g} standard deviations from the nearest run, and the "
            f"update rests on about {posterior.effective_rows_:.0f} runs.",
            *posterior.notices_,
        )
        scalars = source.study.layout.scalars if source.study else model.columns_
        shown = [name for name in scalars if name in model.columns_ and name not in model.factors_]
        if shown:
            summary = posterior.summary(shown[:_SHOWN])
            say(summary[["mean", "mean_low", "mean_high", "std", "q05", "q95"]].to_string())
        return posterior

    def _learned_names(self, table: pd.DataFrame, model: PLoM, source: Source) -> dict[str, str]:
        """Return the model's name for each of the table's columns that it has learned."""
        columns = [*map(str, model.columns_)]
        exact = set(columns)
        found = {name: name if name in exact else find_name(name, columns) for name in table}
        names = {name: known for name, known in found.items() if known}
        others = [name for name in found if name not in names]
        free = {name.casefold(): name for name in exact - set(names.values())}
        for name in (name for name in others if name not in source.columns):
            close = get_close_matches(name.casefold(), free, 1, _LIKENESS)
            if close and _could_be(table[name], model.real_rows([free[close[0]]]).iloc[:, 0]):
                raise ValueError(
                    f"in {self.path}, the data have no column {name!r}; "
                    f"did you mean {free[close[0]]!r}? If not, --ignore it"
                )
        if not names:
            stems = dict.fromkeys(str(name).partition("[")[0] for name in columns)
            raise ValueError(
                f"{self.path} has none of the learned columns: {listed(list(stems))}"
                + ". A curve's file has a column named as its abscissa, as in bands-NAME.csv"
                * (len(stems) < len(columns))
            )
        source.note(*(f"{self.path.name}: {note}" for note in self.table.notes))
        if others:
            source.note(f"In {self.path.name}, but not learned, and so not used: {listed(others)}.")
        return names


def _could_be(measured: pd.Series, learned: pd.Series) -> bool:
    """Tell whether two columns hold values of one kind and size, unlike a date and a rate."""
    if not (is_numeric_dtype(measured) and is_numeric_dtype(learned)):
        return is_numeric_dtype(measured) == is_numeric_dtype(learned)
    return bool(learned.abs().min() / 10 <= measured.abs().median() <= 10 * learned.abs().max())
