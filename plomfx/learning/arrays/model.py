"""``plomfx.learn``: PLoM on a flat table, with results in the names and shapes of the arrays."""

import dataclasses
import warnings
import zipfile
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from plomfx.io import replacing, write_arrays
from plomfx.io.names import listed
from plomfx.learning.arrays.conditional import ArrayConditional
from plomfx.learning.arrays.layout import MEMBER, ArrayLayout, Layout, Named
from plomfx.learning.arrays.runs import Runs, is_study
from plomfx.learning.checks.validation import Validation
from plomfx.learning.conditionals.conditional import Conditional
from plomfx.learning.constraints.targets import Expectation, Moments, Residual, Samples, Target
from plomfx.learning.notices import DataNotice
from plomfx.learning.plom import PLoM


def learn(
    runs: Any,
    arrays: Mapping[str, Any] | None = None,
    *,
    lies_on: Mapping[str, Any] | None = None,
    groups: Any = None,
    ignore: Collection[str] = (),
    **settings: Any,
) -> "ArrayModel":
    """Learn from runs whose outputs may be curves and fields.

    Args:
        runs: A study's folder, the result of ``propagate`` or ``optimize``, or a DataFrame or dict
            with a row for each run. Of a study, the full model's good runs are learned.
        arrays: For a table, the arrays by name, each with the shape (runs, ...).
        lies_on: For some of those, an abscissa such as ``{"time": times}``, or a mesh.
        groups: For a table, labels that mark dependent runs. A study knows its own.
        ignore: For a study, the inputs and outputs not to learn.
        settings: Those of :class:`PLoM`, such as ``random_state``. ``supports`` may name arrays.
    """
    model = PLoM().set_params(**settings)
    if not is_study(runs):
        if ignore:
            raise ValueError("ignore is for a study; leave those columns out of the table")
        return ArrayModel.fit(Runs.of_arrays(runs, arrays or {}, lies_on or {}, groups), model)
    if arrays is not None or lies_on is not None or groups is not None:
        raise ValueError("a study has its own arrays, lies_on and groups, so it takes no others")
    ignored = [ignore] if isinstance(ignore, str) else ignore
    return ArrayModel.fit(Runs.of_study(runs, ignored), model)


@dataclasses.dataclass(eq=False)
class ArrayModel:
    """A distribution of runs, as :func:`plomfx.learn` returns it.

    Numbers and arrays go in and come out by name, and their first axis counts runs or points.
    """

    #: The :class:`PLoM` of the flat table, whose columns have names such as ``curve[17]``.
    plom: PLoM
    #: The design ``variables``, and the ``arrays`` with their shapes and abscissae.
    layout: Layout
    #: After ``constrain``, what :meth:`PLoM.constrain` returned, with its ``targets_``.
    posterior: Any = None

    @classmethod
    def fit(cls, runs: Runs, plom: PLoM) -> "ArrayModel":
        layout, learned = runs.layout, runs.table.columns
        if plom.supports:
            each = plom.supports.items()
            plom.supports = {
                x: kind for name, kind in each for x in layout.columns([name], learned)
            }
        plom.fit(runs)
        scalars = [name for name in layout.scalars if name in plom.columns_]
        return cls(plom, dataclasses.replace(layout, scalars=scalars))

    @classmethod
    def of(cls, plom: PLoM) -> "ArrayModel":
        """Return a table's model, with each curve that it found among the columns as an array."""
        arrays = [ArrayLayout.of_columns(names) for names in plom.curves_]
        scalars = plom.columns_.difference([x for each in plom.curves_ for x in each], sort=False)
        return cls(plom, Layout(list(scalars), {array.name: array for array in arrays}))

    @property
    def notices_(self) -> list[str]:
        """Sentences on what was left out, and on what was made of the rest."""
        return self.plom.notices_

    def runs(self) -> Named:
        """Return the real runs as they were learned."""
        return self.layout.restored(self.plom.real_rows())

    def sample(self, count: int) -> Named:
        """Return ``count`` new runs, with their inputs. Each call gives new ones."""
        return self.layout.restored((self.posterior or self.plom).sample(count))

    def stream(self, count: int) -> Iterator[Named]:
        """Yield the runs that ``sample`` would return, in blocks, so memory stays bounded."""
        return map(self.layout.restored, (self.posterior or self.plom).stream(count))

    def given(
        self,
        points: pd.DataFrame | Mapping[Any, Any],
        *,
        outputs: Sequence[Hashable] | None = None,
        **options: Any,
    ) -> ArrayConditional:
        """Condition on designs: a DataFrame or a dict, with a row for each.

        Inputs that the points lack scatter as they did in the runs. The ``outputs`` default to
        all that are not given. The ``options``, such as ``method``, are :meth:`PLoM.given`'s.
        """

        def law_of(table: pd.DataFrame, names: Sequence[Hashable]) -> Conditional:
            columns = self.layout.columns(names, self.plom.columns_)
            return (self.posterior or self.plom).given(table, outputs=columns, **options)

        table = self.layout.flattened(points)
        notices, names = self.check_points(table), self.outputs_given(table, outputs)
        given = ArrayConditional(law_of, self.layout, self.layout.stretched(table)[0], names)
        if count := given.extrapolation.sum():
            notices.append(f"{count:,} of {len(table):,} points are extrapolation.")
        for sentence in notices:
            warnings.warn(sentence, DataNotice, stacklevel=2)
        return given

    def check_points(self, points: pd.DataFrame) -> list[str]:
        """Refuse a new value of a variable that never varied, and name those that are not given."""
        real = self.plom.real_rows([x for x in self.layout.variables if x in self.layout.scalars])
        is_fixed = real.nunique() == 1
        for name in real.columns[is_fixed].intersection(points.columns):
            only, asked = real[name].dropna().iloc[0], points[name].dropna()
            if isinstance(only, str):
                others = asked[asked != only]
            else:
                others = asked[~np.isclose(pd.to_numeric(asked, errors="coerce"), only, 1e-9, 0)]
            for value in others:
                raise ValueError(
                    f"{name} was {only} in every run, so the runs say nothing about {name} = "
                    f"{value}; run several designs, as with plomfx run --spread"
                )
        lacking = [x for x in real.columns[~is_fixed] if x not in points or points[x].isna().any()]
        sentence = f"Not given, and so left to vary as in the runs: {listed(lacking)}."
        return [sentence] * bool(lacking) + self.layout.stretched(points)[1]

    def outputs_given(
        self, points: pd.DataFrame, outputs: Sequence[Hashable] | None = None
    ) -> list[Hashable]:
        """Return the ``outputs`` with their curves' ends, or else all that the points lack."""
        layout, learned = self.layout, self.plom.columns_
        points = layout.stretched(points)[0] if len(points) else points
        known = set(points.columns[points.notna().all()])
        if outputs is None:
            return [x for x in layout.outputs if not known.issuperset(layout.columns([x], learned))]
        names = [outputs] if isinstance(outputs, str) else list(outputs)
        return [*names, *(x for x in layout.bounds(names) if x not in known and x not in names)]

    def constrain(self, *targets: Target | Samples, **options: Any) -> "ArrayModel":
        """Return the nearest distribution that meets the targets, as :meth:`PLoM.constrain` does.

        A target may name an array, in which NaN marks an entry that was not measured. A target's
        function takes a dict of numbers and arrays.
        """
        plom = self._unconstrained("constrain")
        return ArrayModel(plom, self.layout, plom.constrain(*map(self._flat, targets), **options))

    def validate(
        self,
        inputs: Sequence[Hashable] | None = None,
        outputs: Sequence[Hashable] | None = None,
        *,
        at: pd.DataFrame | Mapping[Any, Any] | None = None,
    ) -> Validation:
        """Check new runs against held-out ones or, given ``inputs`` or points, the predictions."""
        plom, layout = self._unconstrained("validate"), self.layout
        points = None if at is None else layout.stretched(layout.flattened(at))[0]
        if inputs is not None:
            names = [inputs] if isinstance(inputs, str) else list(inputs)
            x = layout.columns(dict.fromkeys([*names, *layout.bounds(names)]), plom.columns_)
        elif points is not None:
            x = list(points)
        else:
            return plom.validate()
        names = self.outputs_given(pd.DataFrame(columns=x), outputs)
        ending = layout.ending(names)
        y, curves = (
            pd.Index(layout.columns(each, plom.columns_)).difference(x, sort=False).tolist()
            for each in ([name for name in names if name not in ending], ending)
        )
        if not (y and curves):
            return plom.validate(x, y or curves, at=points)
        # Curves are predicted from their ends, so they are judged so, and the ends by themselves.
        with_ends = list(dict.fromkeys([*x, *layout.bounds(ending)]))
        no_points = pd.DataFrame(columns=with_ends, dtype=float)
        return plom.validate(x, y, at=points).joined(plom.validate(outputs=curves, at=no_points))

    def save(self, path: str | Path) -> None:
        """Write the model with its runs and meshes. A loaded copy goes on as this one would."""
        with replacing(path) as scratch:
            self._unconstrained("save").save(scratch)
            write_arrays(scratch, self.layout.packed(), append=True)

    @classmethod
    def load(cls, path: str | Path) -> "ArrayModel":
        """Open what ``save`` wrote, or what :meth:`PLoM.save` did, which has no arrays."""
        plom = PLoM.load(path)
        try:
            with np.load(path) as members:
                if MEMBER in members:
                    return cls(plom, Layout.unpacked(members, plom.columns_))
        except (zipfile.BadZipFile, ValueError, TypeError, EOFError) as error:
            raise ValueError(f"{path} is damaged: {error}") from None
        return cls(plom, Layout(list(plom.columns_), {}))

    def __repr__(self) -> str:
        shapes = [f"{name} {array.shape}" for name, array in self.layout.arrays.items()]
        return f"<ArrayModel of {listed([*self.layout.scalars, *shapes], 20)}>"

    def _unconstrained(self, action: str) -> PLoM:
        if self.posterior:
            raise ValueError(f"a constrained model cannot {action}; use the one that it came from")
        return self.plom

    def _measured(self, named: Any) -> pd.DataFrame:
        table, notices = self.layout.stretched(self.layout.flattened(named))
        for sentence in notices:
            warnings.warn(sentence, DataNotice, stacklevel=4)
        return table

    def _flat(self, target: Any) -> Target | Samples:
        layout = self.layout
        if isinstance(target, Samples):
            noise = target.noise
            if isinstance(noise, Mapping):
                columns = self.plom.columns_
                noise = {x: noise[name] for name in noise for x in layout.columns([name], columns)}
            return Samples(self._measured(target.samples), noise)
        if isinstance(target, Moments):
            mean, std = (
                self._measured(dict(x)).iloc[0] if len(x) else x for x in (target.mean, target.std)
            )
            return dataclasses.replace(target, mean=mean, std=std)
        if not isinstance(target, Expectation | Residual):
            return target
        if target.gradient:
            raise ValueError("a gradient is by the columns of the flat table; use plom.constrain")
        return dataclasses.replace(target, function=lambda x: target.function(layout.restored(x)))
