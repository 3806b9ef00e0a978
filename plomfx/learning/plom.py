"""Probabilistic learning on manifolds, as an estimator in the manner of scikit-learn."""

import dataclasses
import inspect
import warnings
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from plomfx.io.names import unknown_name
from plomfx.learning import notices, storage
from plomfx.learning.arrays.runs import Runs
from plomfx.learning.bookkeeping import without_bookkeeping
from plomfx.learning.chaos import Chaos, fit_chaos
from plomfx.learning.checks.diagnostics import Diagnostics
from plomfx.learning.checks.predictions import PredictionChecks
from plomfx.learning.checks.rows import validate_rows
from plomfx.learning.checks.validation import LEAST_GROUPS, Validation
from plomfx.learning.conditionals.conditional import Conditional
from plomfx.learning.conditionals.learned_set import KernelSettings
from plomfx.learning.constraints.posterior import CHAINS, Posterior
from plomfx.learning.constraints.targets import Samples, Target
from plomfx.learning.dataset import Dataset, check_count
from plomfx.learning.fitted import LEARNED_ROWS, TUNED, Fitted, serial_blas
from plomfx.learning.imputation import Imputation, impute
from plomfx.learning.published.concentration import concentration_curve
from plomfx.learning.published.fitted import NARROW_BANDS, PublishedFit
from plomfx.learning.published.posterior import PublishedPosterior
from plomfx.learning.published.settings import PAPER, is_published
from plomfx.learning.sensitivity.indices import sensitivity_indices
from plomfx.priors.multipliers import TOLERANCE
from plomfx.surrogates import held_out_rows

#: What tuning the sampler finds. Each is an attribute, with a trailing underscore.
_TUNED_ATTRIBUTES = tuple(f"{name}_" for name in (*TUNED, "spectrum"))


class PLoM:
    """Learns a distribution from a few rows, and draws new rows near the same manifold.

    A setting left as None is chosen from the data. After ``fit``, the value in use is the
    attribute of the same name with a trailing underscore, or a list of them for a partition.
    The published sampler takes such lists too.

    Args:
        method: "auto" for plomfx's own sampler, or "paper" for the published one (overview 7.2).
        components: ν, the number of principal components.
        pca_tolerance: The share of the variance that the automatic ν may leave out.
        bandwidth: s, of the kernel density on the normalized data.
        kernel_width: ε_DM, of the diffusion map.
        basis_size: m, from ν + 1 to the number of rows. The paper's may start from 1.
        burn_in: The steps of a chain before its first learned matrix.
        spacing: The steps between its learned matrices.
        partition: True to learn independent groups of columns apart, or those groups as lists.
            The paper's groups are of principal components, which are numbered from 0. For it,
            "tau" takes the groups of the highest τ, without the tests of independence.
        supports: Valid values by column name, where the data should not decide: "real",
            "positive", "integer", "levels", (low, high) or a :class:`Support`.
        keep_outliers: Learn from outliers too. Otherwise they are named, and taken as gaps.
        plain: Look for no outliers, logarithmic scales, relations or typed digits, and keep
            learned rows within the ends that the real ones crowd up to. This suits simulator runs.
        random_state: A seed or a ``numpy.random.Generator``.
        scaling: What columns are divided by before the principal components: their "range", "std"
            or "none". This and the settings below are for ``method="paper"``.
        jump: The ratio κ_{ν+2} / κ_{ν+1} that chooses the kernel width; 0.1.
        damping: f0; 4.
        step: Δr; 2π ŝ / 20.
        draws: The learned matrices of each chain; 1, or 10 if ``spacing`` is given.
        normalize: What Lagrange multipliers hold of H (7.2.3): its "squares", its means and
            "variances" (or True), or its means and "covariance".
        normalize_tolerance: The largest error of those moments; 0.02.
    """

    def __init__(
        self,
        *,
        method: str = "auto",
        components: int | None = None,
        pca_tolerance: float = 1e-6,
        bandwidth: float | None = None,
        kernel_width: float | None = None,
        basis_size: int | None = None,
        burn_in: int | None = None,
        spacing: int | None = None,
        partition: bool | str | Sequence[Sequence[Hashable]] = False,
        supports: Mapping[Any, Any] | None = None,
        keep_outliers: bool = False,
        plain: bool = False,
        random_state: int | np.random.Generator | None = None,
        scaling: str | None = None,
        jump: float | None = None,
        damping: float | None = None,
        step: float | None = None,
        draws: int | None = None,
        normalize: bool | str = False,
        normalize_tolerance: float | None = None,
    ) -> None:
        self.method = method
        self.components = components
        self.pca_tolerance = pca_tolerance
        self.bandwidth = bandwidth
        self.kernel_width = kernel_width
        self.basis_size = basis_size
        self.burn_in = burn_in
        self.spacing = spacing
        self.partition = partition
        self.supports = supports
        self.keep_outliers = keep_outliers
        self.plain = plain
        self.random_state = random_state
        self.scaling = scaling
        self.jump = jump
        self.damping = damping
        self.step = step
        self.draws = draws
        self.normalize = normalize
        self.normalize_tolerance = normalize_tolerance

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
        and in intervals. So do repeated rows. Of plomfx's own table of runs, only the inputs and
        outputs of the full model's good runs are learned, and each realization is a group.

        A study's folder or result, or a dict that holds arrays, becomes a table with columns such
        as ``curve[17]``. :func:`plomfx.learn` gives those back in their own shapes.
        """
        is_paper, seed = is_published(self.get_params()), _draw_seed(self.random_state)
        keep_outliers = self.keep_outliers
        if runs := Runs.unless_flat(data, groups):
            data, groups, notes = runs.table, runs.groups, runs.notes
            # A number that lies far out has its curve or field to bear it out.
            keep_outliers = keep_outliers or bool(runs.layout.arrays)
        else:
            data, groups, notes = without_bookkeeping(data, groups)
        dataset = serial_blas(Dataset.read)(
            data, keep_outliers=keep_outliers, plain=self.plain or is_paper
        )
        dataset = dataclasses.replace(dataset, notes=tuple(notes))
        fitted = (PublishedFit if is_paper else Fitted).fit(
            self.get_params(), dataset, groups, seed
        )
        shortfalls = fitted.warnings() if isinstance(fitted, PublishedFit) else []
        for sentence in notices.left_out(dataset) + shortfalls:
            warnings.warn(sentence, notices.DataNotice, stacklevel=2)
        # Curves and fields are predicted without the sampler, so its tuning can wait.
        is_later = bool(runs and runs.layout.arrays and not (is_paper or fitted.has_set_sampler))
        return self._adopt(fitted, tune=not is_later)

    def sample(self, count: int) -> np.ndarray | pd.DataFrame:
        """Return ``count`` rows, as a DataFrame if the data were one. Each call gives new rows."""
        check_count(count, len(self._fit.dataset.columns))
        return self._fit.dataset.wrap(self._fit.draw(count, self._fit.next_rng()))

    def stream(self, count: int) -> Iterator[np.ndarray | pd.DataFrame]:
        """Yield the rows that ``sample`` would return, in blocks, so memory stays bounded."""
        check_count(count, 0)
        return map(self._fit.dataset.wrap, self._fit.blocks(count, self._fit.next_rng()))

    def given(
        self,
        points: pd.DataFrame | Mapping[Any, Any],
        method: str = "auto",
        *,
        outputs: Sequence[Hashable] | None = None,
        bandwidth: float | None = None,
        learned_rows: int | None = None,
    ) -> Conditional:
        """Condition on values of some columns: a DataFrame or a dict, with a row for each point.

        The ``outputs`` default to all other columns, and those in which a point has a gap.
        Held-out rows choose each output's law, unless ``method`` is "kde", the papers' kernel
        conditional of the learned set, or names the surrogate of μ in μ + σ ε:
        "gaussian_process", "local_polynomial", "kernel_mean" or "chaos".

        On a published model "auto" means "kde". That method alone takes a ``bandwidth``, in
        standard deviations of each column, and the number of ``learned_rows`` that it sums over.
        """
        fit, settings = self._fit, KernelSettings(bandwidth, learned_rows)
        if isinstance(fit, PublishedFit) and fit.loses_variance and method in ("auto", "kde"):
            warnings.warn(NARROW_BANDS, notices.DataNotice, stacklevel=2)
        return Conditional(fit.laws, points, outputs, method, fit.next_rng(), settings)

    @serial_blas
    def impute(self, data: Any = None) -> Imputation:
        """Fill the gaps of a table that has the model's columns, by default the fitted one.

        Each gap gets the median of its law given the rest of its row, or the likeliest level.
        The cells that the model names as outliers are filled too.
        """
        return impute(self._fit, data, self.given)

    def constrain(
        self, *targets: Target | Samples, chains: int = CHAINS, tolerance: float | None = None
    ) -> Posterior | PublishedPosterior:
        """Return the nearest distribution that meets the targets.

        They are :class:`Moments`, :class:`Expectation`, :class:`Samples` or :class:`Residual`.
        Fewer ``chains`` are faster, and meet the targets less closely. For the published method,
        they are the most learned rows in an iteration, and ``tolerance`` is how closely those meet
        each target, in standard deviations.

        Raises:
            UnreachableTarget: Naming the target, and how near it came.
        """
        fit = self._fit
        if isinstance(fit, PublishedFit):
            tolerance = TOLERANCE if tolerance is None else tolerance
            return PublishedPosterior(fit, targets, chains, tolerance, fit.next_rng())
        if tolerance is not None:
            raise ValueError("tolerance is a setting of the published method; raise chains instead")
        return Posterior(fit, targets, chains, fit.next_rng())

    @serial_blas
    def sensitivity(
        self,
        inputs: Sequence[Hashable],
        outputs: Sequence[Hashable] | None = None,
        *,
        advance: Callable[[], None] = lambda: None,
    ) -> pd.DataFrame:
        """Return each input's share of each output's variance, with 95 % intervals.

        The inputs may depend on each other. An output's "shapley" effects and its unexplained
        share sum to 1. "first" is what an input explains alone, and "total" what the others cannot
        explain without it. The outputs default to all other columns of numbers, and ``advance`` is
        called after each. ``attrs["notices"]`` of the result names the inputs that are dependent.
        """
        fit = self._fit
        return sensitivity_indices(fit.dataset, inputs, outputs, fit.groups, fit.rng(3), advance)

    @serial_blas
    def chaos(
        self,
        inputs: Sequence[Hashable],
        outputs: Sequence[Hashable] | None = None,
        degree: int | None = None,
    ) -> Chaos:
        """Fit a polynomial chaos expansion to the learned set. Held-out rows choose the degree."""
        fit, rng = self._fit, self._fit.rng(4)
        x, y = fit.dataset.roles(inputs, outputs)
        is_factor = np.isin(y, list(fit.dataset.factors))
        columns = np.append(x, y[~is_factor] if outputs is None else y)
        fit.dataset.require_numbers(columns, "a polynomial chaos")
        count = max(LEARNED_ROWS, 2 * len(fit.groups))
        learned, trial = (
            pd.DataFrame(model.draw(count, rng, columns), columns=fit.dataset.columns[columns])
            for model in (fit, fit.trial)
        )
        held_out = fit.dataset.frame(columns)[held_out_rows(fit.groups)].dropna()
        return fit_chaos(learned, trial, held_out, len(inputs), len(fit.groups), degree)

    def diagnostics(self) -> Diagnostics:
        """Return the settings in use, d², the chains' convergence and the moment errors."""
        columns, learned = self._fit.checked_rows()
        return Diagnostics.of(self._fit, self._fit.complete[:, columns], learned)

    @serial_blas
    def matrices(self, count: int) -> np.ndarray:
        """Return new learned matrices of η (7.26), with shape (count, N, ν), like ``scores_``.

        This and :meth:`restore` are for ``method="paper"``.
        """
        fit = self._published
        scores = fit.reduction.scores
        check_count(count, scores.size)
        return np.fromiter(fit.matrices(count, fit.next_rng()), (float, scores.shape), count)

    @serial_blas
    def restore(self, scores: np.ndarray) -> np.ndarray | pd.DataFrame:
        """Return the rows that have these η (7.27), whose last axis is of the ν components."""
        fit, scores = self._published, np.asarray(scores, float)
        if scores.shape[-1:] != (dimension := fit.reduction.scores.shape[1],):
            raise ValueError(f"η has {dimension} components, but the shape is {scores.shape}")
        return fit.dataset.wrap(fit.restore(scores.reshape(-1, dimension)))

    @serial_blas
    def concentration_curve(self, sizes: Sequence[int] | None = None) -> pd.DataFrame:
        """Return d² (7.28) and its standard error against the basis size, for ``method="paper"``.

        The chains have the model's other settings, but no normalization, as in theorem 2.
        """
        fit = self._published
        return concentration_curve(fit.parts, sizes, fit.rng(11))

    @serial_blas
    def partition_curve(self) -> pd.DataFrame:
        """Return τ and the groups of components against i_ref (7.2.4), for ``method="paper"``.

        There is a row for each level at which the groups change, and it holds up to the next.
        """
        return self._published.partition_search().curve()

    @serial_blas
    def validate(
        self,
        inputs: Sequence[Hashable] | None = None,
        outputs: Sequence[Hashable] | None = None,
        *,
        at: pd.DataFrame | Mapping[Any, Any] | None = None,
    ) -> Validation:
        """Refit without some rows, check against them, and say whether to trust the model.

        It checks the learned rows or, given ``inputs``, the predictions of the ``outputs``. With
        the points to predict ``at``, whose columns are the inputs, the verdict is about those.
        """
        fit, points = self._fit, None
        if at is not None:
            queries = fit.dataset.split(at)[0]
            if inputs is not None and set(fit.dataset.locate(inputs)) != set(
                fit.dataset.locate(queries)
            ):
                raise ValueError("the columns of the points must be the inputs")
            inputs, points = list(queries), queries.to_numpy()
        if fit.groups.max() + 1 < LEAST_GROUPS:
            return Validation.of_too_few(fit.groups.max() + 1)
        if inputs is None:
            return validate_rows(fit)
        x, y = fit.dataset.roles(inputs, outputs)
        return PredictionChecks(fit, x, fit.checked_among(y, whole=True), points).validate()

    def describe_supports(self, columns: Sequence[Hashable] | None = None) -> pd.Series:
        """Return, in words, the values that each column may take."""
        positions = self._fit.dataset.locate(self.columns_ if columns is None else columns)
        return pd.Series(
            [self._fit.supports.describe(i) for i in positions], self.columns_[positions]
        )

    def real_rows(self, columns: Sequence[Hashable] | None = None) -> pd.DataFrame:
        """Return the rows that were learned from, with gaps for any outliers."""
        dataset = self._fit.dataset
        return dataset.frame(slice(None) if columns is None else dataset.locate(columns))

    def preview(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Return the real rows and a fixed set of learned ones, in some of many columns."""
        columns, learned = self._fit.checked_rows()
        return self._fit.dataset.frame(columns), self._fit.dataset.labelled(learned.copy(), columns)

    def reseed(self, random_state: int | np.random.Generator | None) -> Self:
        """Keep the fit, and start the stream of samples anew from a seed."""
        return self._adopt(dataclasses.replace(self._fit, seed=_draw_seed(random_state), calls=0))

    def rename(self, mapper: Callable[[Any], Hashable]) -> Self:
        """Rename the columns. Samples are DataFrames from then on."""
        dataset = self._fit.dataset.rename(mapper)
        self.supports = self.supports and {mapper(name): x for name, x in self.supports.items()}
        if not isinstance(self.partition, bool) and self.method != PAPER:
            self.partition = [[mapper(name) for name in names] for names in self.partition]
        fitted = dataclasses.replace(self._fit, dataset=dataset, settings=self.get_params())
        return self._adopt(fitted)

    def save(self, path: str | Path) -> None:
        """Write the model with its data. A loaded copy goes on exactly as this one would."""
        storage.save(path, self._fit)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        fitted = storage.load(path)
        return cls().set_params(**fitted.settings)._adopt(fitted)

    def __repr__(self) -> str:
        defaults = PLoM().get_params()
        changed = (
            f"{n}={x!r}" for n, x in self.get_params().items() if repr(x) != repr(defaults[n])
        )
        return f"PLoM({', '.join(changed)})"

    @property
    def _fit(self) -> Fitted:
        if not hasattr(self, "_fitted"):
            raise ValueError("this PLoM has no data yet; call fit first")
        return self._fitted

    @property
    def _published(self) -> PublishedFit:
        if not isinstance(fit := self._fit, PublishedFit):
            raise ValueError("only the published sampler has this; fit with method='paper'")
        return fit

    def __getattr__(self, name: str) -> Any:
        if name not in _TUNED_ATTRIBUTES or "_fitted" not in vars(self):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        self._show_sampler(self._fitted, self._fitted.attributes())
        return vars(self)[name]

    def _show_sampler(self, fitted: Fitted, parts: list[dict[str, Any]]) -> None:
        def each(name: str) -> Any:
            return [part[name] for part in parts] if len(parts) > 1 else parts[0][name]

        self.components_, self.bandwidth_ = each("components"), each("bandwidth")
        self.kernel_width_, self.basis_size_ = each("kernel_width"), each("basis_size")
        self.burn_in_, self.spacing_ = each("burn_in"), each("spacing")
        self.spectrum_ = each("spectrum")
        self.partition_: list[Any]
        if isinstance(fitted, PublishedFit):
            self.jump_, self.damping_, self.step_ = each("jump"), each("damping"), each("step")
            self.draws_ = each("draws")
            self.basis_, self.normalization_ = each("basis"), each("normalization")
            self.scaling_, self.scores_ = fitted.scaling, fitted.reduction.scores
            self.variance_shares_ = fitted.reduction.variance_shares
            self.partition_ = [part.components.tolist() for part in fitted.parts]
        else:
            self.partition_ = [fitted.dataset.columns[x.columns] for x in fitted.column_groups]

    def _adopt(self, fitted: Fitted, *, tune: bool = True) -> Self:
        parts = fitted.attributes() if tune else []
        for name in [x for x in vars(self) if x.endswith("_")]:
            delattr(self, name)
        self._fitted: Fitted = fitted
        if tune:
            self._show_sampler(fitted, parts)
        self.columns_ = fitted.dataset.columns
        self.whole_columns_ = self.columns_[fitted.supports.step > 0]
        dataset = fitted.dataset
        self.skipped_ = list(dataset.skipped)
        self.factors_ = {self.columns_[k]: list(x.levels) for k, x in dataset.factors.items()}
        self.logarithmic_ = list(self.columns_[dataset.logarithmic])
        self.curves_ = [self.columns_[x.positions] for x in dataset.arrays if x.is_curve]
        self.outliers_ = list(dataset.outliers)
        self.relations_ = list(dataset.relations)
        self.notices_ = notices.left_out(dataset) + notices.recognised(dataset) + fitted.notices()
        return self


def _draw_seed(random_state: int | np.random.Generator | None) -> int:
    return int(np.random.default_rng(random_state).integers(2**63))
