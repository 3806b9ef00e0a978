"""Learning under constraints (overview 7.3)."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from plomfx.learning.column_group import ColumnGroup
from plomfx.learning.conditionals.conditional import Conditional
from plomfx.learning.conditionals.table_laws import TableLaws
from plomfx.learning.constraints.implicit import KernelSurrogate
from plomfx.learning.constraints.mixture import TiltedMixture
from plomfx.learning.constraints.targets import Features, Target
from plomfx.learning.dataset import Dataset, check_count
from plomfx.learning.supports import Support, Supports
from plomfx.priors.multipliers import TOLERANCE, UnreachableTarget, solve_multipliers

CHAINS = 20_000
#: Every chain holds a whole row, so wide data get fewer chains, down to the least.
_CHAIN_VALUES, _LEAST_CHAINS = 10_000_000, 2000
_ROUNDS = 6
_SWEEPS_BETWEEN_DRAWS = 6
_CONDITIONING_ROWS = 2000


class Posterior:
    """The distribution nearest to the learned one, in Kullback-Leibler divergence, that meets
    some targets. :meth:`plomfx.PLoM.constrain` makes it.

    Attributes:
        targets_: For each target its value, the value reached with its standard error, and λ.
        effective_rows_: How many independent real rows it rests on. Few mean a large stretch.
    """

    def __init__(
        self,
        dataset: Dataset,
        column_groups: list[ColumnGroup],
        supports: Supports,
        groups: np.ndarray,
        targets: Sequence[Target],
        chains: int,
        rng: np.random.Generator,
    ) -> None:
        if chains < _LEAST_CHAINS:
            raise ValueError(f"chains must be at least {_LEAST_CHAINS:,}: {chains}")
        chains = min(chains, _CHAIN_VALUES // len(dataset.columns))
        if chains < _LEAST_CHAINS:
            raise ValueError(
                f"constraints take up to {_CHAIN_VALUES // _LEAST_CHAINS:,} columns; learn wider "
                "data on their principal components and the columns that have targets"
            )
        self._dataset, self._supports, self._rng = dataset, supports, rng
        self._mixture = mixture = TiltedMixture(column_groups, groups, chains, rng)
        self._laws: TableLaws | None = None
        prior = mixture.state()[0]
        self._features = [target.features(dataset, prior) for target in targets]
        self._names = [name for each in self._features for name in each.names]
        if not self._names:
            raise ValueError("give at least one target, such as plomfx.Moments(mean={...})")
        self._multipliers = np.zeros(len(self._names))
        self.retarget(np.concatenate([each.targets for each in self._features]))

    def retarget(self, values: ArrayLike) -> None:
        """Move on to other target values, one for each row of ``targets_``."""
        wanted, names = np.array(values, dtype=float), self._names
        if wanted.shape != (len(names),):
            raise ValueError(f"there are {len(names)} targets, not {wanted.shape}")
        if not np.isfinite(wanted).all():
            raise ValueError(f"the target for {names[np.isfinite(wanted).argmin()]} is not finite")
        with threadpool_limits(1, "blas"):
            reached, errors = self._solve(self._features, wanted, names)
        table = {"target": wanted, "reached": reached, "error": errors}
        self.targets_ = pd.DataFrame(table | {"multiplier": self._multipliers}, names)
        self.effective_rows_ = self._mixture.effective_rows()
        self._laws = None

    def sample(self, count: int) -> np.ndarray | pd.DataFrame:
        """Return ``count`` new rows, in the form of the data."""
        check_count(count, len(self._dataset.columns))
        rows, chains = np.empty((count, len(self._dataset.columns))), len(self._mixture.values)
        with threadpool_limits(1, "blas"):
            for start in range(0, count, chains):
                for _ in range(_SWEEPS_BETWEEN_DRAWS):
                    self._mixture.move(self._multipliers, self._rng)
                rows[start : start + chains] = self._mixture.state(self._some(count - start))[0]
        return self._dataset.wrap(rows)

    def given(self, points: pd.DataFrame | Mapping[Any, Any]) -> Conditional:
        """As :meth:`plomfx.PLoM.given`. Rows that stem from one real row count once."""
        if self._laws is None:
            some = self._some(_CONDITIONING_ROWS)
            rows = self._mixture.state(some)[0]
            groups = pd.factorize(self._mixture.groups[self._mixture.kernels[some, 0]])[0]
            dataset = dataclasses.replace(
                self._dataset, values=rows, index=pd.RangeIndex(len(rows))
            )
            levels = dict.fromkeys(dataset.factors, Support(levels=True))
            self._laws = TableLaws(dataset, self._supports, levels, groups)
        return Conditional(self._laws, points, None, "local_polynomial", self._rng)

    def _some(self, count: int) -> np.ndarray:
        return self._rng.permutation(len(self._mixture.values))[:count]

    def _solve(
        self, features: list[Features], wanted: np.ndarray, names: list[str]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Find λ, and return each target's value with its standard error.

        Each round checks the surrogates on fresh evaluations, and then learns from those.
        """
        mixture = self._mixture
        places = np.split(
            np.arange(len(wanted)), np.cumsum([len(each.targets) for each in features])[:-1]
        )
        surrogates = {
            i: KernelSurrogate(each.function) for i, each in enumerate(features) if each.evaluations
        }
        biases, bias_errors = np.zeros(len(wanted)), np.zeros(len(wanted))

        def evaluate(rows: np.ndarray, scores: np.ndarray) -> np.ndarray:
            return np.hstack(
                [
                    surrogates[i](scores) if i in surrogates else each.function(rows)
                    for i, each in enumerate(features)
                ]
            )

        def check() -> None:
            for i, surrogate in surrogates.items():
                misses = surrogate.evaluate(
                    *mixture.state(self._some(features[i].evaluations or 0))
                )
                biases[places[i]] = misses.mean(axis=0)
                bias_errors[places[i]] = misses.std(axis=0) / np.sqrt(len(misses))

        check()
        for _ in range(_ROUNDS):
            for surrogate in surrogates.values():
                surrogate.refit()
            mixture.use(evaluate)
            self._multipliers = solve_multipliers(
                mixture, wanted, names, self._rng, self._multipliers
            )
            check()
            reached, spread = mixture.values.mean(axis=0) + biases, mixture.values.std(axis=0)
            excess = np.abs(biases) - np.maximum(TOLERANCE * spread, 2 * bias_errors)
            if (excess <= 0).all():
                return reached, np.hypot(spread / np.sqrt(len(mixture.values)), bias_errors)
        worst = excess.argmax()
        raise UnreachableTarget(
            f"cannot reach the target {wanted[worst]:.6g} for {names[worst]}: the nearest was "
            f"{reached[worst]:.6g}, since its surrogate stays off; allow more evaluations"
        )
