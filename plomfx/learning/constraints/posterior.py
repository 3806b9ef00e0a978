"""Learning under constraints (overview 7.3)."""

import dataclasses
import warnings
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from plomfx.estimate import Z
from plomfx.learning.column_group import BLOCK_VALUES
from plomfx.learning.conditionals.conditional import Conditional
from plomfx.learning.conditionals.learned_set import KERNEL_METHOD
from plomfx.learning.conditionals.table_laws import TableLaws
from plomfx.learning.constraints.decoding import Decoder
from plomfx.learning.constraints.implicit import KernelSurrogate
from plomfx.learning.constraints.measured import Measured
from plomfx.learning.constraints.mixture import TiltedMixture
from plomfx.learning.constraints.summary import Errors, summarize
from plomfx.learning.constraints.targets import Features, Moments, Samples, Target
from plomfx.learning.constraints.update import Update
from plomfx.learning.dataset import check_count
from plomfx.learning.fitted import Fitted, serial_blas
from plomfx.learning.notices import DataNotice
from plomfx.learning.supports import Support
from plomfx.priors.multipliers import TOLERANCE, UnreachableTarget, solve_multipliers

CHAINS = 20_000
#: Every chain holds the columns that the targets read, so many get fewer chains, down to the least.
_CHAIN_VALUES, _LEAST_CHAINS = 10_000_000, 2000
_MOST_READ = _CHAIN_VALUES // _LEAST_CHAINS
#: Measured rows, and tables wider than that, get this many values, and twice the least chains.
_FEWER_CHAIN_VALUES = 500_000
_ROUNDS = 6
_SWEEPS_BETWEEN_DRAWS, _SWEEPS_AFTER_UPDATE = 6, 2
_CONDITIONING_ROWS, _LEAST_CONDITIONING_ROWS = 2000, 300
#: A column is all but fixed if it scatters by less than this share of its standard deviation.
_SETTLED = 0.2
#: A summary reads this many values, of no fewer chains than the second number.
_SUMMARY_VALUES, _LEAST_SUMMARY_CHAINS = 20_000_000, 1000


class Posterior:
    """The learned distribution, updated by measured rows and then made to meet some targets, with
    the least change in Kullback-Leibler divergence. :meth:`plomfx.PLoM.constrain` makes it.

    Attributes:
        targets_: For each target its value, the value reached with its standard error, and λ.
            Then the same for the mean of each measured column, which is met only as far as the
            rows support it, and has no λ.
        effective_rows_: How many independent real rows it rests on. Few mean a large stretch.
        noise_: The standard deviation of each measured column's errors, given or estimated.
        misfit_: How far each measured row lies from the nearest run: the root mean square over
            its cells, in the runs' standard deviations.
        notices_: Sentences about measurements that were left out, or that it does not fit.
    """

    def __init__(
        self,
        fit: Fitted,
        targets: Sequence[Target | Samples],
        chains: int,
        rng: np.random.Generator,
    ) -> None:
        if chains < _LEAST_CHAINS:
            raise ValueError(f"chains must be at least {_LEAST_CHAINS:,}: {chains}")
        self._fit, self._dataset, self._rng = fit, fit.dataset, rng
        #: The laws for the kernel conditional, and for the other methods.
        self._laws: dict[bool, TableLaws] = {}
        self._update: Update | None = None
        self.noise_, self.misfit_ = (pd.Series(dtype=float, name=x) for x in ("noise", "misfit"))
        self.notices_: list[str] = []
        samples = [each for each in targets if isinstance(each, Samples)]
        self._start([each for each in targets if not isinstance(each, Samples)], samples, chains)
        for sentence in self.notices_:
            warnings.warn(sentence, DataNotice, stacklevel=3)

    @serial_blas
    def retarget(self, values: ArrayLike) -> None:
        """Move on to other target values, one for each row of ``targets_`` that has a λ."""
        wanted, names = np.array(values, dtype=float), self._names
        if wanted.shape != (len(names),):
            raise ValueError(f"there are {len(names)} targets, not {wanted.shape}")
        if not np.isfinite(wanted).all():
            raise ValueError(f"the target for {names[np.isfinite(wanted).argmin()]} is not finite")
        reached, errors = self._solve(self._features, wanted, names) if names else (wanted, wanted)
        table = {"target": wanted, "reached": reached, "error": errors}
        self.targets_ = pd.DataFrame(table | {"multiplier": self._multipliers}, names)
        if update := self._update:
            measured = update.comparison(self._dataset.columns[update.measured.columns])
            self.targets_ = pd.concat([self.targets_, measured])
        self.effective_rows_ = self._mixture.effective_rows()
        self._laws = {}

    def sample(self, count: int) -> np.ndarray | pd.DataFrame:
        """Return ``count`` new rows, in the form of the data."""
        check_count(count, len(self._dataset.columns))
        rows, filled = np.empty((count, len(self._dataset.columns))), 0
        for block in self._blocks(count):
            rows[filled : filled + len(block)] = block
            filled += len(block)
        return self._dataset.wrap(rows)

    def stream(self, count: int) -> Iterator[np.ndarray | pd.DataFrame]:
        """Yield the rows that ``sample`` would return, in blocks, so memory stays bounded."""
        check_count(count, 0)
        return map(self._dataset.wrap, self._blocks(count))

    @serial_blas
    def summary(
        self,
        columns: Sequence[Hashable] | None = None,
        quantiles: Sequence[float] = (0.05, 0.5, 0.95),
    ) -> pd.DataFrame:
        """Return each column of numbers' ``mean``, ``std`` and quantiles, such as ``q05``.

        The 95 % intervals, in ``mean_low``, ``q05_high`` and so on, reflect how few the real rows
        and the measured rows are, and how badly the runs explain the measurements.
        """
        dataset, mixture, update = self._dataset, self._mixture, self._update
        if not all(0 < probability < 1 for probability in quantiles):
            raise ValueError(f"a quantile's probability must lie between 0 and 1: {quantiles}")
        if columns is None:
            wanted = np.delete(np.arange(len(dataset.columns)), list(dataset.factors))
        else:
            dataset.require_numbers(wanted := dataset.locate(columns), "a summary")
        if not len(wanted):
            raise ValueError("a summary needs at least one column of numbers")
        some = slice(max(_SUMMARY_VALUES // len(wanted), _LEAST_SUMMARY_CHAINS))
        held = mixture.values[some]
        slack, others = np.zeros(held.shape[1]), np.empty((0, len(held)))
        if update:
            features = update.features(mixture.state(some)[0])
            held, others = np.hstack([held, features]), update.contrasts(features)
            slack = np.append(slack, 1 / (len(update.measured.values) * update.variances))
        origins = mixture.groups[mixture.kernels[some]]
        errors = Errors.of(origins, held, slack, others, self.effective_rows_)
        positions, tables = np.unique(wanted), []
        for own in np.array_split(positions, 1 + len(positions) * len(held) // 2_000_000):
            values = mixture.state(some, Decoder(self._fit, own))[0]
            doubts = Z * (update.doubt if update else 0) * self._fit.complete[:, own].std(axis=0)
            table = pd.DataFrame(summarize(values, errors, doubts, quantiles), dataset.columns[own])
            ends, supports = table.columns.drop("std"), self._fit.supports.take(own)
            table[ends] = table[ends].to_numpy().clip(supports.low[:, None], supports.high[:, None])
            tables.append(table)
        return pd.concat(tables).iloc[np.searchsorted(positions, wanted)]

    def given(
        self,
        points: pd.DataFrame | Mapping[Any, Any],
        method: str = "auto",
        *,
        outputs: Sequence[Hashable] | None = None,
    ) -> Conditional:
        """As :meth:`plomfx.PLoM.given`. Rows that stem from one real row count once.

        Where the points all but fix the columns that the targets read, the update says nothing
        more of the rest. The model's own law is then the answer, and it has all the real rows.
        """
        if self._is_settled_by(points, method, outputs):
            return Conditional(self._fit.laws, points, outputs, method, self._rng)
        if (is_kernel := method == KERNEL_METHOD) not in self._laws:
            dataset, mixture = self._dataset, self._mixture
            fewer = max(BLOCK_VALUES // len(dataset.columns), _LEAST_CONDITIONING_ROWS)
            some = self._some(fewer if is_kernel else min(_CONDITIONING_ROWS, fewer))
            rows, groups = self._rows(some), mixture.groups[mixture.kernels[some, 0]]
            dataset = dataclasses.replace(dataset, values=rows, index=pd.RangeIndex(len(rows)))
            levels = dict.fromkeys(dataset.factors, Support(levels=True))
            self._laws[is_kernel] = (
                self._fit.laws.over(rows, self.effective_rows_)
                if is_kernel
                else TableLaws(dataset, self._fit.supports, levels, pd.factorize(groups)[0])
            )
        method = "local_polynomial" if method == "auto" else method
        return Conditional(self._laws[is_kernel], points, outputs, method, self._rng)

    @serial_blas
    def _start(self, targets: list[Target], samples: list[Samples], chains: int) -> None:
        """Make the chains, update them by the measured rows, and meet the targets."""
        fit, dataset, rng = self._fit, self._dataset, self._rng
        measured = Measured.read(samples, dataset, rng) if samples else None
        everything = np.arange(len(dataset.columns))
        read = [
            x.parsed(dataset).columns if isinstance(x, Moments) else everything for x in targets
        ]
        columns = np.unique(np.concatenate([everything[:0], *read]))
        if len(columns) > _MOST_READ:
            raise ValueError(
                f"these targets read {len(columns):,} columns, and the limit is {_MOST_READ:,}; a "
                "function reads them all, so learn its value as a column, and give Moments for that"
            )
        columns = np.union1d(columns, measured.columns) if measured else columns
        if not len(columns):
            raise ValueError("give at least one target, such as plomfx.Moments(mean={...})")
        decoder = Decoder(fit, columns)
        most = _CHAIN_VALUES // decoder.width
        if not targets or len(everything) > _MOST_READ:
            most = max(_FEWER_CHAIN_VALUES // decoder.width, 2 * _LEAST_CHAINS)
        self._mixture = mixture = TiltedMixture(
            fit.column_groups, fit.groups, decoder, min(chains, most), rng
        )
        self._whole = Decoder(fit, everything)
        if len(columns) < len(everything):
            dataset = dataset.only(columns)
        prior = mixture.state()[0] if targets else fit.complete
        self._features = [target.features(dataset, prior) for target in targets]
        self._names = [name for each in self._features for name in each.names]
        self._multipliers = np.zeros(len(self._names))
        if measured:
            self._learn_from(measured)
        self.retarget(np.concatenate([[], *(each.targets for each in self._features)]))

    def _learn_from(self, measured: Measured) -> None:
        mixture, rng = self._mixture, self._rng
        self._update = update = Update(measured, self._dataset, self._fit.complete, mixture, rng)
        mixture.use(lambda rows, _: rows[:, :0])
        mixture.weight(update.energy, rng)
        for _ in range(_SWEEPS_AFTER_UPDATE):
            mixture.move(np.zeros(0), rng)
        self.noise_ = update.noise(self._dataset.columns[measured.columns])
        self.misfit_ = pd.Series(update.readings.distances[0], measured.index, name="misfit")
        self.notices_ = measured.notices + update.warnings()

    def _is_settled_by(self, points: Any, method: str, outputs: Sequence[Hashable] | None) -> bool:
        dataset, read = self._dataset, self._mixture.decoder.columns
        queries, inputs, _ = dataset.split(points, outputs)
        free = np.setdiff1d(read, inputs[queries.notna().all().to_numpy()])
        if not len(free) or np.isin(free, list(dataset.factors)).any():
            return not len(free)
        # Rows that hold both what is given and what is asked may have changed how those relate.
        if (update := self._update) and (
            update.is_bent or np.isin(inputs, update.measured.columns).any()
        ):
            return False
        names = dataset.columns[free]
        left = Conditional(self._fit.laws, points, outputs and list(names), method, self._rng).std()
        spread = self._mixture.state(slice(_LEAST_CHAINS))[0][:, np.isin(read, free)].std(axis=0)
        return bool((left[names].mean() <= _SETTLED * spread).mean() > 0.95)

    def _blocks(self, count: int) -> Iterator[np.ndarray]:
        chains, size = len(self._mixture.values), BLOCK_VALUES // len(self._dataset.columns)
        for start in range(0, count, chains):
            self._advance()
            some = self._some(count - start)
            yield from map(self._rows, np.array_split(some, -(-len(some) // max(size, 1))))

    @serial_blas
    def _advance(self) -> None:
        for _ in range(_SWEEPS_BETWEEN_DRAWS):
            self._mixture.move(self._multipliers, self._rng)

    @serial_blas
    def _rows(self, chains: np.ndarray) -> np.ndarray:
        return self._mixture.state(chains, self._whole)[0]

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
