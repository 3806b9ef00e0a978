"""Learning under constraints, as published (overview 7.3)."""

import warnings
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from plomfx.io.names import look_up
from plomfx.learning.column_group import BLOCK_VALUES
from plomfx.learning.conditionals.conditional import Conditional
from plomfx.learning.conditionals.learned_set import KERNEL_METHOD, KernelSettings
from plomfx.learning.conditionals.table_laws import TableLaws
from plomfx.learning.constraints.mixture import LEAST_ROWS
from plomfx.learning.constraints.targets import Samples, Target
from plomfx.learning.dataset import check_count
from plomfx.learning.fitted import LEARNED_ROWS, serial_blas
from plomfx.learning.notices import DataNotice
from plomfx.learning.published.fitted import PublishedFit
from plomfx.learning.published.inverse import Inverse, Law, Solution, sound_matrices
from plomfx.learning.published.targets import terms_of
from plomfx.priors.multipliers import UnreachableTarget
from plomfx.surrogates import KernelConditional

#: Measured rows that are missed by more get a notice, however large their own sampling error.
_NOTABLE_ERROR = 0.1


class PublishedPosterior:
    """The constrained ISDE that meets some targets. ``PLoM(method="paper").constrain`` makes it.

    Attributes:
        targets_: For each target its value, the value reached with its standard error, and λ.
        error_: ‖reached − target‖ / ‖target‖, which is Soize's measure.
        history_: For each iteration its "chains", that "error", and what each target had reached.
        concentration_: d² of overview 7.28.
        effective_rows_: How many independent real rows it rests on. Few mean a large stretch.
        notices_: Sentences on what is met only in part. Each is a warning too.
    """

    @serial_blas
    def __init__(
        self,
        fit: PublishedFit,
        targets: Sequence[Target | Samples],
        rows: int,
        tolerance: float,
        rng: np.random.Generator,
    ) -> None:
        if fit.settings["partition"]:
            raise ValueError(
                "targets tie the components together, so the published method takes no partition "
                "with them"
            )
        tolerance = _checked_tolerance(tolerance)
        if not rows > 0:
            raise ValueError(f"chains must be positive: {rows}")
        self._fit, self._rng, self._law = fit, rng, Law.of(fit.parts[0].chains, rng)
        terms = terms_of(targets, fit, self._law.points, rng)
        self._inverse = Inverse(self._law.chains, terms, tolerance, int(rows), rng)
        if not self._inverse.names:
            raise ValueError("give at least one target, such as plomfx.Moments(mean={...})")
        self._multipliers = np.zeros(len(self._inverse.names))
        self._laws: TableLaws | None = None
        self._meet(np.concatenate([term.targets for term in terms]), stacklevel=5)

    @serial_blas
    def retarget(self, values: ArrayLike, *, tolerance: float | None = None) -> None:
        """Move on to other values, one for each row of ``targets_``, and to any new tolerance."""
        if tolerance is not None:
            self._inverse.tolerance = _checked_tolerance(tolerance)
        self._meet(values, stacklevel=4)

    def sample(self, count: int) -> np.ndarray | pd.DataFrame:
        """Return ``count`` new rows, in the form of the data."""
        check_count(count, len(self._fit.dataset.columns))
        return self._fit.dataset.wrap(np.vstack([self._fit.complete[:0], *self._blocks(count)]))

    def stream(self, count: int) -> Iterator[np.ndarray | pd.DataFrame]:
        """Yield the rows that ``sample`` would return, in blocks, so memory stays bounded."""
        check_count(count, 0)
        return map(self._fit.dataset.wrap, self._blocks(count))

    @serial_blas
    def matrices(self, count: int) -> np.ndarray:
        """As :meth:`plomfx.PLoM.matrices`."""
        chains = self._law.chains
        check_count(count, chains.scores.size)
        matrices = list(sound_matrices(chains, count, self._rng))
        return np.reshape(matrices, (count, *chains.scores.shape))

    def given(
        self,
        points: pd.DataFrame | Mapping[Any, Any],
        method: str = "auto",
        *,
        outputs: Sequence[Hashable] | None = None,
        bandwidth: float | None = None,
    ) -> Conditional:
        """As :meth:`plomfx.PLoM.given`: the kernel conditional of a constrained learned set."""
        settings = KernelSettings(bandwidth)
        look_up(dict.fromkeys(["auto", KERNEL_METHOD]), method, "method of a published posterior")
        if self._laws is None:
            size, width = self._fit.complete.shape
            count = max(2 * size, min(LEARNED_ROWS, BLOCK_VALUES // width))
            rows = np.asarray(self.sample(count))
            self._laws = self._fit.laws.over(rows, self.effective_rows_)
        return Conditional(self._laws, points, outputs, method, self._rng, settings)

    def _meet(self, values: ArrayLike, stacklevel: int) -> None:
        wanted, names = np.array(values, dtype=float), self._inverse.names
        if wanted.shape != (len(names),):
            raise ValueError(f"there are {len(names)} targets, not {wanted.shape}")
        if not np.isfinite(wanted).all():
            raise ValueError(f"the target for {names[np.isfinite(wanted).argmin()]} is not finite")
        found = self._inverse.solve(wanted, self._law, self._multipliers)
        rows = self._effective_rows(found.law)
        # A few measured rows may well single out one real row.
        if rows < LEAST_ROWS and all(term.uncertainty is None for term in self._inverse.terms):
            pulls = np.abs(found.multipliers * (found.reached - found.history[0, 1:]))
            raise UnreachableTarget(
                f"cannot reach the target {wanted[pulls.argmax()]:.6g} for {names[pulls.argmax()]} "
                "but by resting on a single real row"
            )
        self.effective_rows_ = rows
        self._law, self._multipliers, self._laws = found.law, found.multipliers, None
        table = {"target": wanted, "reached": found.reached, "error": found.errors}
        self.targets_ = pd.DataFrame(table | {"multiplier": found.multipliers}, names)
        self.error_ = float(_relative_error(found.reached, wanted))
        chains, means = found.history[:, 0].astype(int), found.history[:, 1:]
        table = {"chains": chains, "error": _relative_error(means, wanted)}
        self.history_ = pd.concat([pd.DataFrame(table), pd.DataFrame(means, columns=names)], axis=1)
        self.history_.index.name = "iteration"
        scores = found.law.chains.scores
        moves = found.law.points.reshape(-1, *scores.shape) - scores
        self.concentration_ = float((moves**2).mean() / (scores**2).mean())
        self.notices_ = self._shortfalls(wanted, found)
        for sentence in self.notices_:
            warnings.warn(sentence, DataNotice, stacklevel=stacklevel)

    def _blocks(self, count: int) -> Iterator[np.ndarray]:
        (rng,) = self._rng.spawn(1)
        matrices = sound_matrices(self._law.chains, -(-count // len(self._fit.complete)), rng)
        return self._fit.rows_of(matrices, count, rng)

    def _effective_rows(self, law: Law) -> float:
        """Each point is shared among the real rows, as their kernels explain it."""
        chains = law.chains
        centres = chains.centres
        widths = np.full(centres.shape[1], chains.width)
        kernels = KernelConditional(centres, centres, widths, widths)
        weights = sum(block.sum(axis=0) for _, block in kernels.weight_blocks(law.points))
        shares = np.bincount(self._fit.groups, weights) / len(law.points)
        return float(1 / (shares @ shares))

    def _shortfalls(self, wanted: np.ndarray, found: Solution) -> list[str]:
        sentences = []
        for term, place in zip(self._inverse.terms, self._inverse.places, strict=True):
            sentences += term.shortfalls(found.law.points)
            if term.uncertainty is None:
                continue
            first, last, own = (
                _relative_error(each, wanted[place])
                for each in (
                    found.history[0, 1:][place],
                    found.reached[place],
                    wanted[place] + term.uncertainty,
                )
            )
            if last > max(min(2 * own, _NOTABLE_ERROR), self._inverse.tolerance):
                sentences.append(
                    f"The measured rows are met only in part: the relative error of their kernel "
                    f"means fell from {first:.3g} to {last:.3g}, and no further."
                )
        return sentences


def _checked_tolerance(tolerance: float) -> float:
    if not 0 < tolerance < 1:
        raise ValueError(f"tolerance must lie between 0 and 1: {tolerance!r}")
    return tolerance


def _relative_error(reached: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    return np.linalg.norm(reached - wanted, axis=-1) / (np.linalg.norm(wanted) or 1)
