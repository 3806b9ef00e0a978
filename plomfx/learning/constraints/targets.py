"""What a learned distribution can be asked to match, each as E[h(X)] = b (overview 7.37)."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist

from plomfx.io.finite import require_finite
from plomfx.learning.dataset import Dataset
from plomfx.surrogates import evenly_spaced

#: Takes rows in the form of the data, a DataFrame or an array, and returns values for each row.
RowFunction = Callable[[Any], ArrayLike]


@dataclass(frozen=True)
class Features:
    """h, b and their names, for arrays of rows."""

    function: Callable[[np.ndarray], np.ndarray]
    targets: np.ndarray
    names: Sequence[str]
    #: For a function too costly to call in every move, the rows that a round may evaluate.
    evaluations: int | None = None


class Target(Protocol):
    def features(self, dataset: Dataset, prior: np.ndarray) -> Features:
        """Return h and b, given the data and some unconstrained learned rows."""


@dataclass(frozen=True)
class Moments:
    """Target means and standard deviations, by column name.

    A column with a target standard deviation and no target mean keeps the data's mean.
    """

    mean: Mapping[Any, float] = field(default_factory=dict)
    std: Mapping[Any, float] = field(default_factory=dict)

    def features(self, dataset: Dataset, prior: np.ndarray) -> Features:
        spread = dataset.locate(self.std)
        if not all(value > 0 for value in self.std.values()):
            raise ValueError(f"target standard deviations must be positive: {dict(self.std)}")
        means = dict(
            zip(self.std, np.nanmean(dataset.values[:, spread], axis=0), strict=True)
        ) | dict(self.mean)
        columns, centres = dataset.locate(means), np.array([means[name] for name in self.std])
        dataset.require_numbers(columns, "a target for a moment")
        return Features(
            lambda rows: np.hstack([rows[:, columns], (rows[:, spread] - centres) ** 2]),
            np.array([*means.values(), *np.square(list(self.std.values()))], dtype=float),
            [f"the mean of {name!r}" for name in means]
            + [f"the variance of {name!r}" for name in self.std],
        )


@dataclass(frozen=True)
class Expectation:
    """A target for the mean of a function of the rows, which may have several components.

    Args:
        function: Takes many rows at once, and returns a value or a row of values for each.
        target: The wanted mean.
        name: What messages call it, or each of its components.
        implicit: For a costly function. It is then called on ``evaluations`` rows in each of a
            few rounds, and a kernel surrogate stands in for it otherwise (overview 7.55).
    """

    function: RowFunction
    target: ArrayLike
    name: str | Sequence[str] = ""
    implicit: bool = False
    evaluations: int = 500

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
        return Features(function, targets, names, self.evaluations if self.implicit else None)


@dataclass(frozen=True)
class Residual:
    """A target for the root mean square norm of an equation's residual.

    Args:
        function: Takes many rows at once, and returns each row's residual, a value or a vector.
        rms: The wanted √E‖R‖².
        fraction: Or else, the wanted share of its value for unconstrained learned rows.
    """

    function: RowFunction
    rms: float | None = None
    fraction: float = 0.3

    def features(self, dataset: Dataset, prior: np.ndarray) -> Features:
        if not (self.fraction if self.rms is None else self.rms) > 0:
            raise ValueError("a residual's target must be positive; zero has no density")
        residual = _checked(self.function, dataset, "the residual", None)

        def square(rows: np.ndarray) -> np.ndarray:
            return (residual(rows) ** 2).sum(axis=1, keepdims=True)

        target = self.fraction**2 * square(prior).mean() if self.rms is None else self.rms**2
        return Features(square, np.array([target]), ["the mean square residual"])


@dataclass(frozen=True)
class Samples:
    """Target samples of some columns, as a DataFrame or a dict.

    Their means and covariances are matched, and so is their density at one point for every 15
    samples, up to 12 points.
    """

    samples: pd.DataFrame | Mapping[Any, ArrayLike]

    def features(self, dataset: Dataset, prior: np.ndarray) -> Features:
        table = pd.DataFrame(self.samples)
        columns = dataset.locate(table.columns)
        dataset.require_numbers(columns, "a target of samples")
        wanted = table.to_numpy(float)
        require_finite(wanted, table.index, table.columns)
        size = len(columns)
        if len(wanted) < size + 3 or not np.ptp(wanted, axis=0).all():
            raise ValueError(f"target samples need at least {size + 3} rows, and columns that vary")
        centre, scale = wanted.mean(axis=0), wanted.std(axis=0)
        standard = (wanted - centre) / scale
        pairs = (
            list(itertools.combinations_with_replacement(range(size), 2))
            if size <= 8
            else [(i, i) for i in range(size)]
        )
        first, second = np.transpose(pairs)
        count = min(len(wanted) // 15, 12)
        points = standard[
            np.argsort(standard.sum(axis=1))[evenly_spaced(len(wanted), count + 2)[1:-1]]
        ]
        width = np.sqrt(size) * max(count, 1) ** (-1 / (size + 1))

        def function(rows: np.ndarray) -> np.ndarray:
            offsets = rows - centre
            kernels = np.exp(-cdist(offsets / scale, points, "sqeuclidean") / (2 * width**2))
            return np.hstack([rows, offsets[:, first] * offsets[:, second], kernels])

        labels = list(table.columns)
        names = [f"the mean of {name!r}" for name in labels]
        names += [f"the covariance of {labels[i]!r} and {labels[j]!r}" for i, j in pairs]
        names += [
            f"the density of {labels} near {np.round(centre + scale * x, 6).tolist()}"
            for x in points
        ]
        return Features(
            lambda rows: function(rows[:, columns]), function(wanted).mean(axis=0), names
        )


def _checked(
    function: RowFunction, dataset: Dataset, name: str, width: int | None
) -> Callable[[np.ndarray], np.ndarray]:
    def evaluate(rows: np.ndarray) -> np.ndarray:
        table = dataset.labelled(rows.copy()) if dataset.is_frame else rows.copy()
        values = np.array(function(table), dtype=float)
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
