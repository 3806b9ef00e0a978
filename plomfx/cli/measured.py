"""The table of ``learn --measured``, and the update that it makes."""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

import numpy as np

from plomfx.cli.array_tasks import headings
from plomfx.cli.common import say
from plomfx.cli.source import Source, resolve
from plomfx.io import Table, read_table
from plomfx.io.names import find_name, listed
from plomfx.learning import PLoM, Posterior, Samples

#: A name that is this like a learned one is taken for a slip. So many columns are printed.
_LIKENESS, _SHOWN = 0.75, 30


@dataclass(frozen=True)
class Measurements:
    path: Path
    table: Table
    #: Each ``--noise``: the columns that it names, or "" for all, and its value.
    noises: list[tuple[str, float]]

    @classmethod
    def read(cls, path: Path, noises: Sequence[str], decimal: str | None) -> "Measurements":
        try:
            pairs = [(name, float(x)) for name, _, x in (each.rpartition("=") for each in noises)]
        except ValueError:
            raise ValueError(
                f"--noise takes VALUE or NAME=VALUE, such as sag=0.02, not {listed(noises)}"
            ) from None
        return cls(path, read_table(path, decimal=decimal), sorted(pairs, key=lambda x: x[0] != ""))

    def update(self, model: PLoM, source: Source) -> Posterior:
        """Return the updated distribution, and print what became of its single numbers."""
        if model.method != "auto":
            raise ValueError("--measured is for the default method; in Python, see PLoM.constrain")
        arrays = source.study.layout.arrays if source.study else {}
        names = self._learned_names(model, source)
        rows = self.table.frame[list(names)].rename(columns=names)
        noise: dict[str, float] = {}
        for word, value in self.noises:
            for name in resolve([word], [*arrays, *rows]) if word else rows:
                own = arrays[name].columns.intersection(rows.columns) if name in arrays else [name]
                noise |= dict.fromkeys(own, value)
        posterior = model.constrain(Samples(rows, noise))
        assert isinstance(posterior, Posterior)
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

    def _learned_names(self, model: PLoM, source: Source) -> dict[str, str]:
        """Return the model's name for each of the table's columns that it has learned."""
        columns, table = [*map(str, model.columns_)], self.table
        exact = dict(zip(columns, columns, strict=True))
        for array in source.study.layout.arrays.values() if source.study else ():
            is_learned = array.columns.isin(columns)
            own = zip(np.array(headings(array))[is_learned], array.columns[is_learned], strict=True)
            exact |= dict(own)
        found = {name: exact.get(name) or find_name(name, columns) for name in table.frame}
        names = {name: known for name, known in found.items() if known}
        others = [name for name in found if name not in names]
        free = {name.casefold(): name for name in set(columns) - set(names.values())}
        for name in (name for name in others if name not in source.columns):
            if close := get_close_matches(name.casefold(), free, 1, _LIKENESS):
                raise ValueError(
                    f"in {self.path}, the data have no column {name!r}; "
                    f"did you mean {free[close[0]]!r}?"
                )
        if not names:
            raise ValueError(f"{self.path} has none of the learned columns: {listed(columns)}")
        source.note(*(f"{self.path.name}: {note}" for note in table.notes))
        if others:
            source.note(f"In {self.path.name}, but not learned, and so not used: {listed(others)}.")
        return names
