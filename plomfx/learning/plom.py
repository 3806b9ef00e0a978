"""Probabilistic learning on manifolds, as an estimator in the manner of scikit-learn."""

import inspect
import itertools
from collections.abc import Iterator, Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from plomfx.learning import tuning
from plomfx.learning.conditional import Conditional
from plomfx.learning.dataset import Dataset, require_finite, unknown_name
from plomfx.learning.learned_means import LearnedMeans, learned_count
from plomfx.learning.reduction import Reduction
from plomfx.learning.regression import Regression
from plomfx.learning.supports import Support, Supports

_CHAINS = 8


class PLoM:
    """Learns a distribution from a few rows, and draws new rows near the same manifold.

    A setting left as None is chosen from the data. After ``fit``, the value in use is the
    attribute of the same name with a trailing underscore.

    Args:
        components: ν, the number of principal components.
        pca_tolerance: The share of the variance that the automatic ν may leave out.
        bandwidth: s, of the kernel density on the normalized data.
        kernel_width: ε_DM, of the diffusion map.
        basis_size: m, from ν + 1 to the number of rows.
        burn_in: The steps of a chain before its first learned matrix.
        spacing: The steps between its learned matrices.
        supports: Valid values by column name, where the data should not decide: "real",
            "positive", "integer", "levels", (low, high) or a :class:`Support`.
        random_state: A seed or a ``numpy.random.Generator``.
    """

    def __init__(
        self,
        *,
        components: int | None = None,
        pca_tolerance: float = 1e-6,
        bandwidth: float | None = None,
        kernel_width: float | None = None,
        basis_size: int | None = None,
        burn_in: int | None = None,
        spacing: int | None = None,
        supports: Mapping[Any, Any] | None = None,
        random_state: int | np.random.Generator | None = None,
    ) -> None:
        self.components = components
        self.pca_tolerance = pca_tolerance
        self.bandwidth = bandwidth
        self.kernel_width = kernel_width
        self.basis_size = basis_size
        self.burn_in = burn_in
        self.spacing = spacing
        self.supports = supports
        self.random_state = random_state

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

    def set_params(self, **settings: Any) -> Self:
        for name, value in settings.items():
            if name not in self.get_params():
                raise ValueError(unknown_name("setting", name, self.get_params()))
            setattr(self, name, value)
        return self

    def fit(self, data: Any, y: None = None, *, groups: Any = None) -> Self:
        """Learn from an array or a DataFrame whose rows are samples.

        Rows with the same label in ``groups`` are dependent, and count once in cross-validation
        and in intervals. So do repeated rows.
        """
        self._check_settings()
        dataset = Dataset.read(data)
        self._dataset, self._groups = dataset, dataset.independent_groups(groups)
        self._seed = int(np.random.default_rng(self.random_state).integers(2**63))
        self._calls = 0
        self._means: dict[tuple[int, ...], LearnedMeans] = {}
        self._supports = Supports.detect(dataset.values, self._declared_supports())
        with threadpool_limits(1, "blas"):
            self._reduction = Reduction.fit(dataset.values, self.pca_tolerance, self.components)
            self._sampler, diffusion, self._pilot = tuning.tune(
                self._reduction.scores,
                self._groups,
                self._rng(0),
                bandwidth=self.bandwidth,
                kernel_width=self.kernel_width,
                basis_size=self.basis_size,
                burn_in=self.burn_in,
                spacing=self.spacing,
            )
        self.components_ = self._reduction.scores.shape[1]
        self.bandwidth_, self.basis_size_ = self._sampler.bandwidth, self._sampler.basis.shape[1]
        self.kernel_width_, self.spectrum_ = diffusion.kernel_width, diffusion.eigenvalues
        self.burn_in_, self.spacing_ = self._pilot.burn_in, self._pilot.spacing
        return self

    def sample(self, count: int) -> np.ndarray | pd.DataFrame:
        """Return ``count`` rows, as a DataFrame if the data were one. Each call gives new rows."""
        self._require_fit()
        if not isinstance(count, int | np.integer) or count < 0:
            raise ValueError(f"the number of rows must be a whole number, at least 0: {count!r}")
        self._calls += 1
        return self._dataset.wrap(self._draw(count, self._rng(1, self._calls)))

    def given(self, points: pd.DataFrame | Mapping[Any, Any]) -> Conditional:
        """Condition on values of some columns: a DataFrame or a dict, with a row for each query."""
        self._require_fit()
        if isinstance(points, Mapping):
            arrays = np.broadcast_arrays(*map(np.atleast_1d, points.values()))
            points = pd.DataFrame(dict(zip(points, arrays, strict=True)))
        if not isinstance(points, pd.DataFrame) or not points.columns.is_unique:
            raise ValueError("points must be a DataFrame or a dict, with distinct column names")
        positions = self._dataset.locate(points.columns)
        inputs, points = np.sort(positions), points.iloc[:, np.argsort(positions)].astype(float)
        outputs = np.delete(np.arange(len(self._dataset.columns)), inputs)
        if not len(inputs) or not len(outputs):
            raise ValueError(
                "give values for at least one column, and leave at least one to predict"
            )
        require_finite(points.to_numpy(), points.index, points.columns)
        if tuple(inputs) not in self._means:
            self._means[tuple(inputs)] = self._fit_means(inputs, outputs)
        self._calls += 1
        names, supports = self._dataset.columns[outputs], self._supports.take(outputs)
        rng = self._rng(1, self._calls)
        return Conditional(self._means[tuple(inputs)], points, names, supports, rng)

    def _fit_means(self, inputs: np.ndarray, outputs: np.ndarray) -> LearnedMeans:
        values = self._dataset.values

        def learn(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            model = self
            if not rows.all():
                model = PLoM(random_state=self._seed).fit(values[rows], groups=self._groups[rows])
            learned = model._draw(learned_count(rows.sum()), self._rng(2))
            return learned[:, inputs], learned[:, outputs]

        with threadpool_limits(1, "blas"):
            regression = Regression.fit(values[:, inputs], values[:, outputs], self._groups)
            return LearnedMeans.choose(regression, learn)

    def _draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        rows, filled = np.empty((count, len(self._dataset.columns))), 0
        with threadpool_limits(1, "blas"):
            for scores in self._learned_scores(count, rng):
                block = self._reduction.restore(scores)
                self._supports.repair(block, scores, self._reduction)
                rows[filled : filled + len(block)] = block
                filled += len(block)
        return rows

    def _learned_scores(self, count: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
        size, dimension = self._reduction.scores.shape
        while count > 0:
            chains = min(_CHAINS, 2 * -(-count // (2 * tuning.DRAWS * size)))
            draws = self._sampler.matrices(chains, self.burn_in_, self.spacing_, rng)
            for matrices in itertools.islice(
                draws, min(tuning.DRAWS, -(-count // (chains * size)))
            ):
                order = rng.permuted(np.arange(chains * size).reshape(chains, size), axis=1)
                scores = matrices.reshape(-1, dimension)[order.ravel()[:count]]
                count -= len(scores)
                yield scores

    def _rng(self, *key: int) -> np.random.Generator:
        return np.random.default_rng(np.random.SeedSequence(self._seed, spawn_key=key))

    def _declared_supports(self) -> dict[int, Support]:
        declared = {}
        for name, value in (self.supports or {}).items():
            (column,) = self._dataset.locate([name])
            declared[column] = Support.parse(value)
            if not declared[column].admits(self._dataset.values[:, column]):
                raise ValueError(f"column {name!r} has values outside its support {value!r}")
        return declared

    def _check_settings(self) -> None:
        for name in ("components", "basis_size", "burn_in", "spacing"):
            value = getattr(self, name)
            if value is not None and not (isinstance(value, int | np.integer) and value > 0):
                raise ValueError(f"{name} must be a positive whole number or None: {value!r}")
        for name in ("bandwidth", "kernel_width"):
            value = getattr(self, name)
            if value is not None and not (
                isinstance(value, int | float | np.number) and 0 < value < np.inf
            ):
                raise ValueError(f"{name} must be a positive number or None: {value!r}")
        if not 0 <= self.pca_tolerance < 1:
            raise ValueError(f"pca_tolerance must lie in [0, 1): {self.pca_tolerance!r}")

    def _require_fit(self) -> None:
        if not hasattr(self, "spacing_"):
            raise ValueError("this PLoM has no data yet; call fit first")
