"""One array's scatter over some runs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from plomfx.design.bands.entries import pointwise, runs_needed, simultaneous
from plomfx.design.numbers import number, with_interval
from plomfx.estimate import Estimate
from plomfx.io import FieldMesh
from plomfx.runs import Family
from plomfx.runs.tallies.estimates import Estimates
from plomfx.units import Units

#: How many runs are kept as samples, of a curve and of a field.
_CURVES, _FIELDS = 12, 3


@dataclass(frozen=True, eq=False, repr=False)
class Band:
    """Each array has the shape of one run's. Each statistic has ``value``, ``low`` and ``high``."""

    name: str
    #: The share of the runs that each band is to hold.
    level: float
    #: How many runs have the array, how many failed or gave none, and how many have each entry.
    runs: int
    missing: int
    counts: np.ndarray
    mean: Estimates
    std: Estimates
    median: Estimates
    #: The quantiles between which ``level`` of the runs lie, at each entry by itself.
    lower: Estimates
    upper: Estimates
    #: The lower and upper edge between which ``level`` of new runs lie at all entries at once.
    simultaneous: np.ndarray
    #: The first few runs.
    samples: np.ndarray
    abscissa: np.ndarray | None = None
    abscissa_name: str = ""
    mesh: FieldMesh | None = None
    #: What was done to the runs' arrays, and what they cannot show.
    notes: Sequence[str] = ()

    @classmethod
    def of(cls, family: Family, level: float) -> "Band":
        values, shape = family.values.reshape(len(family.values), -1), family.values.shape[1:]
        counts, found = pointwise(values, level)
        if not counts.any():
            raise ValueError(f"{family.name!r} has no finite value in any of these runs")
        present = np.flatnonzero(~np.isnan(np.fmax.reduce(values, axis=1)))
        mean, std, median, lower, upper = (Estimates(*x.reshape(3, *shape)) for x in found)
        band = cls(
            family.name,
            level,
            len(present),
            len(values) - len(present),
            counts.reshape(shape),
            mean,
            std,
            median,
            lower,
            upper,
            simultaneous(values, level, found[1, 0]).reshape(2, *shape),
            np.array(family.values[present[: _FIELDS if family.mesh else _CURVES]]),
            family.abscissa,
            family.abscissa_name,
            family.mesh,
            notes := list(family.notes),
        )
        notes += band._caveats()
        return band

    @property
    def varies(self) -> bool:
        """Whether any two runs differ."""
        return bool((self.std.value > 0).any())

    @property
    def percent(self) -> str:
        return f"{100 * self.level:.10g} %"

    def columns(self, is_one_of_several: bool = False) -> dict[str, np.ndarray]:
        """Return all its arrays by their names in files. With no scatter, there is only one.

        A band that ``is_one_of_several`` in a table has the same names as any other.
        """
        if not (self.varies or is_one_of_several):
            return {"value": self.mean.value}
        lower, upper = (f"q{50 + 50 * side * self.level:.10g}" for side in (-1, 1))
        statistics = {"mean": self.mean, "std": self.std, lower: self.lower}
        statistics |= {"q50": self.median, upper: self.upper}
        found = {
            name + suffix: values
            for name, estimates in statistics.items()
            for suffix, values in zip(("", "_low", "_high"), estimates, strict=True)
        }
        found |= zip(("simultaneous_low", "simultaneous_high"), self.simultaneous, strict=True)
        samples = () if is_one_of_several else enumerate(self.samples, 1)
        return found | {"runs": self.counts} | {f"sample_{k}": x for k, x in samples}

    def table(self, is_one_of_several: bool = False) -> pd.DataFrame:
        """Return a row for each entry, with its place and its statistics."""
        first, *others = np.indices(self.counts.shape).reshape(self.counts.ndim, -1)
        places = {"entry": first}
        if self.mesh:
            places = dict(zip("xyz", self.mesh.places(len(self.counts))[first].T, strict=True))
        elif self.abscissa is not None:
            places = {self.abscissa_name or "abscissa": self.abscissa[first]}
        columns = {f"index_{k}": x for k, x in enumerate(others, 1)}
        columns |= {name: x.ravel() for name, x in self.columns(is_one_of_several).items()}
        taken = {*columns, "design"}
        return pd.DataFrame({"abscissa_" * (x in taken) + x: places[x] for x in places} | columns)

    def describe(self, units: Units | None = None) -> str:
        """Say what it lies on, and give its statistics where its mean is furthest from zero."""
        units, mean = units or Units(), self.mean.value
        # The mean of the few runs that reach further than the others says little.
        sizes = np.where(self.counts == self.counts.max(), np.abs(mean), -1)
        at = np.unravel_index(sizes.argmax(), mean.shape)
        place = f"entry {', '.join(map(str, at))}"
        text = f"{' × '.join(f'{x:,}' for x in mean.shape)} value{'s' * (mean.size > 1)}"
        if self.mesh:
            point = self.mesh.places(len(mean))[at[0]]
            place = f"({', '.join(map(number, point))})"
            text += f" on the {'cells' if self.mesh.has_on_cells(len(mean)) else 'nodes'} of a mesh"
        elif self.abscissa is not None:
            name = self.abscissa_name or "abscissa"
            place = f"{name} = {units.after(number(self.abscissa[at[0]]), name)}"
            text += f" over {name}"
        if self.mesh or self.abscissa is not None:
            place += "".join(f", index {k}" for k in at[1:])
        if not self.varies:
            text += f", the same in all {self.runs:,} runs" * (self.runs > 1)
            return f"{text}. Its peak is {units.after(number(mean[at]), self.name)}, at {place}."
        peak = with_interval(Estimate(*(x[at] for x in self.mean)))
        ends = f"{number(self.lower.value[at])} to {number(self.upper.value[at])}"
        return (
            f"{text}. Its mean peaks at {place}, with {units.after(peak, self.name)} and a "
            f"{self.percent} band from {ends}."
        )

    def to_dict(self) -> dict[str, Any]:
        found: dict[str, Any] = {"shape": self.counts.shape, "abscissa": self.abscissa_name or None}
        found |= {"on_mesh": bool(self.mesh), "varies": self.varies, "level": self.level}
        return found | {"runs": self.runs, "missing": self.missing, "notes": self.notes}

    def __repr__(self) -> str:
        return f"<band of {self.name!r}: {self.describe()}>"

    def _caveats(self) -> Iterator[str]:
        name = repr(self.name)
        if self.varies and self.abscissa is None and not self.mesh:
            yield f"No abscissa or mesh is named for {name}, so runs are compared entry by entry."
        is_partial = (self.counts > 0) & (self.counts < self.runs)
        if self.missing:
            yield f"{self.missing:,} of the runs failed, or have no values of {name} to use."
        if is_partial.any():
            yield (
                f"At {is_partial.sum():,} of the {self.counts.size:,} entries of {name}, some runs "
                f"have ended or have no finite value, and as few as "
                f"{self.counts[is_partial].min():,} are left."
            )
        if self.varies and (self.missing or is_partial.any()):
            yield (
                "The bands are those of the runs that have a value. Only the intervals of the "
                "quantiles allow for any value in the others."
            )
        if empty := np.count_nonzero(self.counts == 0):
            yield f"No run has a finite value at {empty:,} of the entries of {name}."
        if self.varies and (share := (self.runs - 1) / (self.runs + 1)) < self.level:
            yield (
                f"From {self.runs:,} runs, the band between the quantiles holds only about "
                f"{100 * share:.0f} % of new runs at an entry, and not {self.percent}."
            )
        if self.varies and not np.isfinite(self.simultaneous).any():
            yield (
                f"A band that holds {self.percent} of whole arrays takes at least "
                f"{runs_needed(self.level):,} runs."
            )
