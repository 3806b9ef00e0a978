"""What a learned distribution can be asked to match, each as E[h(X)] = b (overview 7.37)."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from plomfx.io.finite import unmasked
from plomfx.learning.dataset import Dataset

#: Takes rows in the form of the data, a DataFrame or an array, and returns values for each row.
RowFunction = Callable[[Any], ArrayLike]

MOST_MOMENTS = 2000


@dataclass(frozen=True)
class Features:
    """h, b and their names, for arrays of rows."""

    function: Callable[[np.ndarray], np.ndarray]
    targets: np.ndarray
    names: Sequence[str]
    #: For a function too costly to call in every move, the rows that a round may evaluate.
    evaluations: int | None = None
    #: Maps the rows and λ to the derivatives of λ·h by the columns, if they are known.
    gradient: Callable[[np.ndarray, np.ndarray], np.ndarray] | None = None


class Target(Protocol):
    def features(self, dataset: Dataset, prior: np.ndarray) -> Features:
        """Return h and b, given the data and some unconstrained learned rows."""


@dataclass(frozen=True)
class MomentTargets:
    """:class:`Moments` in arrays."""

    #: The positions of the columns, and the mean of each.
    columns: np.ndarray
    means: np.ndarray
    #: The covariance of the first few of them, with NaN where it is free.
    covariance: np.ndarray

    @cached_property
    def pairs(self) -> tuple[np.ndarray, ...]:
        return np.nonzero(np.triu(~np.isnan(self.covariance)))

    @property
    def targets(self) -> np.ndarray:
        return np.append(self.means, self.covariance[self.pairs])

    def check_count(self) -> None:
        if len(self.targets) > MOST_MOMENTS:
            raise ValueError(
                f"these are {len(self.targets):,} moments, and the limit is {MOST_MOMENTS:,}; "
                "give fewer columns, or std in place of covariance"
            )

    def values(self, cells: np.ndarray) -> np.ndarray:
        """Return h, given the rows' cells in ``columns``."""
        offsets, (first, second) = cells - self.means, self.pairs
        return np.hstack([cells, offsets[:, first] * offsets[:, second]])

    def names(self, labels: Sequence[Any]) -> list[str]:
        """Name each target, given the labels of ``columns``."""
        return [f"the mean of {label!r}" for label in labels] + [
            f"the variance of {labels[i]!r}"
            if i == j
            else f"the covariance of {labels[i]!r} and {labels[j]!r}"
            for i, j in zip(*self.pairs, strict=True)
        ]


@dataclass(frozen=True)
class Moments:
    """Target means, standard deviations and covariances, by column name.

    A column with a target spread and no target mean keeps the data's mean.

    Args:
        covariance: A DataFrame such as ``measured.cov()``, in which NaN leaves an entry free, or
            a dict by pairs of names.
    """

    mean: Mapping[Any, float] | pd.Series = field(default_factory=dict)
    std: Mapping[Any, float] | pd.Series = field(default_factory=dict)
    covariance: Mapping[tuple[Any, Any], float] | pd.DataFrame = field(default_factory=dict)

    def parsed(self, dataset: Dataset) -> MomentTargets:
        std, entries = dict(self.std), self._entries()
        if not all(value > 0 for value in std.values()):
            raise ValueError(f"target standard deviations must be positive: {std}")
        for name, value in std.items():
            if not np.isclose(entries.setdefault((name, name), value**2), value**2, atol=0):
                raise ValueError(f"std and covariance disagree on the variance of {name!r}")
        spread = list(dict.fromkeys(itertools.chain.from_iterable(entries)))
        centres = np.nanmean(dataset.values[:, dataset.locate(spread)], axis=0)
        means = dict(zip(spread, centres, strict=True)) | dict(self.mean)
        columns, places = dataset.locate(means), {name: i for i, name in enumerate(means)}
        dataset.require_numbers(columns, "a target for a moment")
        covariance = np.full((len(spread), len(spread)), np.nan)
        for (first, second), value in entries.items():
            i, j = places[first], places[second]
            if not np.isfinite(value) or (i == j and value <= 0):
                raise ValueError(f"{value} is no covariance of {first!r} and {second!r}")
            if abs(value - entries.get((second, first), value)) > 1e-6 * abs(value):
                raise ValueError(f"the covariance of {first!r} and {second!r} is not symmetric")
            covariance[i, j] = covariance[j, i] = value
        if len(spread) and not np.isnan(covariance).any():
            scales = np.sqrt(np.diag(covariance))
            if np.linalg.eigvalsh(covariance / np.outer(scales, scales))[0] < -1e-6:
                raise ValueError("the target covariance has a negative eigenvalue")
        return MomentTargets(columns, np.array(list(means.values()), dtype=float), covariance)

    def features(self, dataset: Dataset, prior: np.ndarray) -> Features:
        moments = self.parsed(dataset)
        moments.check_count()
        names = moments.names(list(dataset.columns[moments.columns]))
        return Features(
            lambda rows: moments.values(rows[:, moments.columns]), moments.targets, names
        )

    def _entries(self) -> dict[tuple[Any, Any], float]:
        given = self.covariance
        if isinstance(given, pd.DataFrame):
            pairs = itertools.product(given.index, given.columns)
            cells = zip(pairs, given.to_numpy(float).ravel().tolist(), strict=True)
            return {pair: value for pair, value in cells if not np.isnan(value)}
        if not isinstance(given, Mapping) or any(np.shape(pair) != (2,) for pair in given):
            raise ValueError("covariance must be a DataFrame, or a dict by pairs of column names")
        return dict(given)


@dataclass(frozen=True)
class Expectation:
    """A target for the mean of a function of the rows, which may have several components.

    Args:
        function: Takes many rows at once, and returns a value or a row of values for each.
        target: The wanted mean.
        name: What messages call it, or each of its components.
        implicit: For a costly function. It is then called on ``evaluations`` rows in each of a
            few rounds, and a kernel surrogate stands in for it otherwise (overview 7.55).
        gradient: Returns the function's derivatives by every column, with shape (rows,
            components, columns), or (rows, columns) for one value. It speeds up the published
            method. The default method needs no derivatives.
    """

    function: RowFunction
    target: ArrayLike
    name: str | Sequence[str] = ""
    implicit: bool = False
    evaluations: int = 500
    gradient: RowFunction | None = None

    def features(self, dataset: Dataset, prior: np.ndarray) -> Features:
        targets = np.array(self.target, dtype=float).ravel()
        name = f"the mean of {getattr(self.function, '__name__', 'the function')}"
        if isinstance(self.name, str):
            name = self.name or name
            names = [name] if len(targets) == 1 else [f"{name}[{i}]" for i in range(len(targets))]
        elif len(names := list(self.name)) != len(targets):
            raise ValueError(f"there are {len(names)} names for {len(targets)} targets")
        if self.evaluations < 50:
            raise ValueError(f"evaluations must be at least 50: {self.evaluations}")
        function = _checked(self.function, dataset, name, len(targets))
        return Features(
            function,
            targets,
            names,
            self.evaluations if self.implicit else None,
            _weighted(self.gradient, dataset, name, lambda rows, multipliers: multipliers),
        )


@dataclass(frozen=True)
class Residual:
    """A target for the root mean square norm of an equation's residual.

    Args:
        function: Takes many rows at once, and returns each row's residual, a value or a vector.
        rms: The wanted √E‖R‖².
        fraction: Or else, the wanted share of its value for unconstrained learned rows.
        gradient: The residual's derivatives, as for :class:`Expectation`.
    """

    function: RowFunction
    rms: float | None = None
    fraction: float = 0.3
    gradient: RowFunction | None = None

    def features(self, dataset: Dataset, prior: np.ndarray) -> Features:
        if not (self.fraction if self.rms is None else self.rms) > 0:
            raise ValueError("a residual's target must be positive; zero has no density")
        residual = _checked(self.function, dataset, "the residual", None)

        def square(rows: np.ndarray) -> np.ndarray:
            return (residual(rows) ** 2).sum(axis=1, keepdims=True)

        target = self.fraction**2 * square(prior).mean() if self.rms is None else self.rms**2
        gradient = _weighted(
            self.gradient, dataset, "the residual", lambda rows, factor: 2 * factor * residual(rows)
        )
        return Features(square, np.array([target]), ["the mean square residual"], None, gradient)


@dataclass(frozen=True)
class Samples:
    """Measured rows of some columns, which update the distribution as far as they support it.

    One row moves it a little. As rows grow many, their means, covariances and density are matched.

    Args:
        samples: A DataFrame or a dict of columns, with a row for each specimen, or one row as a
            Series. It may have gaps and text, and fewer rows than columns.
        noise: The standard deviation of the measurements' errors, in their own units: one for all
            numbers, or one by column name. Without it, noise is what the runs cannot explain.
    """

    samples: pd.DataFrame | pd.Series | Mapping[Any, ArrayLike]
    noise: float | Mapping[Any, float] | pd.Series | None = None

    def table(self, dataset: Dataset) -> pd.DataFrame:
        """Return the rows, without empty columns and those that the model does not learn."""
        samples = dict(self.samples) if isinstance(self.samples, pd.Series) else self.samples
        if isinstance(samples, Mapping) and not any(map(np.ndim, samples.values())):
            samples = {name: np.atleast_1d(unmasked(x)) for name, x in samples.items()}
        table = pd.DataFrame(samples)
        table = table.loc[:, table.notna().any().to_numpy() & ~table.columns.isin(dataset.skipped)]
        for name in table.columns[table.columns.duplicated()]:
            raise ValueError(f"more than one measured column is named {name!r}")
        if table.empty:
            raise ValueError("the measured rows have no value in any learned column")
        dataset.locate(table.columns)
        return table

    def noises(self, dataset: Dataset) -> np.ndarray:
        """Return the noise of each column of the data, or NaN where it is not given."""
        noises = np.full(len(dataset.columns), np.nan)
        if isinstance(self.noise, Mapping | pd.Series):
            columns, given = dataset.locate(self.noise.keys()), list(dict(self.noise).values())
        elif self.noise is not None:
            columns, given = dataset.locate(self.table(dataset).columns), [self.noise]
        else:
            return noises
        for value in (x for x in given if np.ndim(x) or not 0 <= x < np.inf):
            raise ValueError(f"noise is a standard deviation, or one by column name, not {value!r}")
        noises[columns] = given
        return noises


def _checked(
    function: RowFunction, dataset: Dataset, name: str, width: int | None
) -> Callable[[np.ndarray], np.ndarray]:
    def evaluate(rows: np.ndarray) -> np.ndarray:
        table = dataset.labelled(rows.copy()) if dataset.is_frame else rows.copy()
        values = np.array(unmasked(function(table)), dtype=float)
        values = values[:, None] if values.ndim == 1 else values
        if values.ndim != 2 or values.shape != (len(rows), width or values.shape[1]):
            raise ValueError(
                f"for {len(rows)} rows, {name} must have shape ({len(rows)}, {width or 'any'}), "
                f"not {values.shape}"
            )
        if not np.isfinite(values).all():
            raise ValueError(
                f"{name} is not finite for the row {rows[np.isfinite(values).all(axis=1).argmin()]}"
            )
        return values

    return evaluate


def _weighted(
    jacobian: RowFunction | None,
    dataset: Dataset,
    name: str,
    weights: Callable[[np.ndarray, np.ndarray], np.ndarray],
) -> Callable[[np.ndarray, np.ndarray], np.ndarray] | None:
    """Return the sum of the components' gradients, with ``weights`` of the rows and λ."""
    if jacobian is None:
        return None

    def gradient(rows: np.ndarray, multipliers: np.ndarray) -> np.ndarray:
        factors = weights(rows, multipliers)
        table = dataset.labelled(rows.copy()) if dataset.is_frame else rows.copy()
        values = np.asarray(jacobian(table), dtype=float)
        shape = (len(rows), factors.shape[-1], rows.shape[1])
        if values.shape != shape and (shape[1] > 1 or values.shape != rows.shape):
            raise ValueError(f"the gradient of {name} must have shape {shape}, not {values.shape}")
        return (factors[..., None, :] @ values.reshape(shape))[:, 0]

    return gradient
