"""Updating the learned distribution by measured rows, as far as they support it."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist, pdist

from plomfx.estimate import Z
from plomfx.learning.constraints.measured import Measured
from plomfx.learning.constraints.mismatch import Mismatch, comparisons, local_moves
from plomfx.learning.constraints.mixture import TiltedMixture
from plomfx.learning.constraints.readings import Readings
from plomfx.learning.constraints.shapes import Shapes
from plomfx.learning.constraints.tilt import Likelihood
from plomfx.learning.dataset import Dataset
from plomfx.priors.multipliers import survivors
from plomfx.surrogates import evenly_spaced

#: Gaps and noise are filled from this many draws. The tilt is fitted to this many values of φ.
_FILLING_DRAWS, _LEARNED_VALUES = 4000, 400_000
#: The tilt rests on at least this many real rows. Below the share of them, the runs are moved.
_LEAST_ROWS, _LEAST_SHARE = 5, 0.15
_MOVES, _SCORED_ROWS = 3, 400
#: An error or a move is worth a warning beyond this many of the runs' standard deviations.
_MUCH_BIAS = 0.25


class _Tilt(NamedTuple):
    likelihood: Likelihood
    theta: np.ndarray
    variances: np.ndarray


class Update:
    """The law of a new specimen: the mean of p0 exp(θ·φ) / Z(θ) over plausible θ.

    A tilt can only favour some of the runs. Where that would leave too few, it is held back, and
    the chains of ``mixture`` are moved along the runs' regression to make up the measured means.
    Where it misses some of the measured rows, as those of one level, the runs there are moved.
    """

    def __init__(
        self,
        measured: Measured,
        dataset: Dataset,
        complete: np.ndarray,
        mixture: TiltedMixture,
        rng: np.random.Generator,
    ) -> None:
        self.measured, self._mixture = measured, mixture
        self.readings = readings = Readings(measured, dataset, complete, mixture.groups)
        self._dataset = dataset
        real = np.hstack([group.reduction.scores for group in mixture.column_groups])
        #: The runs' regression of η on u.
        self._regression = readings.scores.T @ real / (len(real) - 1)
        self._places = np.searchsorted(mixture.decoder.columns, measured.columns)
        self._shapes = Shapes(readings)
        completed, chosen, hidden = self._complete(rng)
        self._completed, self._runs, start = completed, mixture.groups.max() + 1, self._centres()
        self._least = min(_LEAST_ROWS, self._runs / 3)
        tilt, chosen = self._reach(chosen, rng)
        #: Where the update misses the measured rows, and whether that made it move some runs.
        self.mismatch, self.is_bent = self._check(tilt, rng), False
        likelihood, theta, self.variances = self._bend(tilt, chosen, rng)
        #: Whether the rows ask for more than the runs can give.
        self.is_held_back = mixture.effective_rows(likelihood.weights(theta)) < 2 * self._least
        unmet = self._in_cells(likelihood.gradient(theta) / len(completed))
        self._unmet = (self.variances is not chosen) * float(np.linalg.norm(unmet))
        #: The root mean square move of the runs' measured columns, in their standard deviations.
        self.moved = float(
            np.linalg.norm(self._in_cells(self._centres() - start)) / len(start) ** 0.5
        )
        self._tilts = likelihood.plausible(theta, self.variances, hidden, rng)
        self._measured_means = completed[:, self._shapes.is_linear].mean(axis=0)

    @property
    def doubt(self) -> float:
        """The error of any mean that no sampling explains, in the runs' standard deviations.

        It holds the errors that all rows share, the part of their means that was not met, and a
        quarter of any move, which extrapolates.
        """
        return float(np.sqrt(self.readings.bias**2 + self._unmet**2 + (self.moved / 4) ** 2))

    def features(self, rows: np.ndarray) -> np.ndarray:
        """Return φ of rows of the mixture's columns."""
        return self._shapes(self.readings.components(rows[:, self._places]))

    def ratios(self, rows: np.ndarray) -> np.ndarray:
        """Return the density at each row over the prior's, with a column for each plausible θ."""
        return self._tilts(self.features(rows))

    def contrasts(self, features: np.ndarray) -> np.ndarray:
        """Return weights of rows with these φ, whose sums with a column have its mean's error.

        The first are the plausible θ. The prior may have held the mean back wrongly, so the others
        make an interval as wide as that of the measured rows alone, and let it reach their mean.
        """
        weights = self._tilts(features)
        weights /= weights.sum(axis=1, keepdims=True)
        weights = (weights / weights.sum(axis=0) - 1 / len(features)) / np.sqrt(weights.shape[1])
        u = features[:, self._shapes.is_linear]
        covariance = np.cov(u, rowvar=False) + 0.05 * np.eye(u.shape[1])
        rest = np.linalg.solve(covariance, self._measured_means - u.mean(axis=0))
        u -= u.mean(axis=0)
        count, variances = len(self.measured.values), self.variances[self._shapes.is_linear]
        whitened = np.linalg.solve(np.linalg.cholesky(covariance), u.T)
        unused = whitened / np.sqrt(count * (1 + count * variances))[:, None]
        return np.vstack([weights.T, unused / len(features), u @ rest / (Z * len(features))])

    def energy(self, rows: np.ndarray) -> np.ndarray:
        return -np.log(self.ratios(rows).mean(axis=1))

    def noise(self, names: pd.Index) -> pd.Series:
        """Return the standard deviation of each measured number's noise, in its own units."""
        scales = self.readings.scales
        noise = self.readings.noise * scales.scale
        noise *= np.exp(np.where(scales.logged, scales.centre, 0))
        is_number = np.isnan(scales.codes)
        return pd.Series(noise[is_number], names[scales.sources[is_number]], name="noise")

    def comparison(self, names: pd.Index) -> pd.DataFrame:
        """Return each measured column's mean, the updated one, and the former's standard error."""
        scales, rows = self.readings.scales, self._mixture.state()[0][:, self._places]
        own = scales.sources[np.isnan(scales.codes)]
        values, spread = self.measured.values[:, own], rows[:, own].std(axis=0)
        counts = (~np.isnan(values)).sum(axis=0)
        table = {
            "target": np.nanmean(values, axis=0),
            "reached": rows[:, own].mean(axis=0),
            "error": np.hypot(spread, self.noise(names).to_numpy()) / np.sqrt(counts),
        }
        return pd.DataFrame(table, [f"the measured mean of {name!r}" for name in names[own]])

    def warnings(self) -> list[str]:
        """Return a sentence for each reason to trust the update less."""
        found, (distances, usual) = [], self.readings.distances
        if 2 * np.sum(distances > usual) > len(distances) or self.readings.bias > _MUCH_BIAS:
            shared = f" All share errors of {self.readings.bias:.2g} that no run explains."
            found.append(
                f"The measured rows lie off the runs, by {np.median(distances):.2g} standard "
                f"deviations from the nearest.{shared * (self.readings.bias > _MUCH_BIAS)} The "
                "model may be wrong, or the runs may not cover the specimens."
            )
        if self.moved > 2 * _MUCH_BIAS:
            found.append(
                f"Few runs are like the measured rows, so the runs were also moved towards them, "
                f"by {self.moved:.2g} standard deviations. That is a linear extrapolation."
            )
        if self.mismatch:
            found.append(str(self.mismatch))
        elif self.is_held_back:
            found.append(
                "The update rests on very few runs, and may stop short of the measured rows. "
                "Add runs that are like the specimens."
            )
        return found

    def _complete(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return each row's expected φ, Λ, and the covariance that gaps and noise add to θ.

        The rows inform each other through a tilt of the kernel density from which they are filled.
        The learned rows cannot stand in for it, since their repair has no density.
        """
        shapes, (unseen, draws) = self._shapes, self.readings.draws(_FILLING_DRAWS, rng)
        measured = shapes(draws.reshape(-1, draws.shape[2])).reshape(*draws.shape[:2], -1)
        likelihood = Likelihood(shapes(unseen), measured)
        theta, chosen = likelihood.fit(shapes.strengths, shapes.is_shift)
        chances = measured @ theta + rng.gumbel(size=draws.shape[:2])
        #: One draw of each row's true u. If the update is right, these follow its law.
        self._drawn = draws[np.arange(len(draws)), chances.argmax(axis=1)]
        return likelihood.completed(theta), chosen, likelihood.hidden(theta, chosen)

    def _reach(self, chosen: np.ndarray, rng: np.random.Generator) -> tuple[_Tilt, np.ndarray]:
        """Tilt the learned rows towards the completed ones, and move them all if that falls short.

        Return the tilt, and the Λ that it would have if nothing held it back.
        """
        likelihood, count, shapes = self._likelihood(), len(self._completed), self._shapes
        # Rows that only sharpen the kernel density's blur tell nothing new to the learned rows.
        theta, own = likelihood.fit(shapes.strengths, shapes.is_shift)
        cautious = np.minimum(chosen, own)
        bold = likelihood.heavy_tailed(
            theta, np.where(shapes.is_shift, np.sqrt(chosen * own), cautious), shapes.is_shift
        )
        # One row cannot tell a shift along a few components from its own scatter.
        chosen = cautious * (bold / cautious) ** ((count - 1) / (count + 3))
        for _ in range(_MOVES):
            _, theta, held = self._tilt(likelihood, chosen, theta, _LEAST_SHARE * self._runs)
            missing = (likelihood.gradient(theta) / (count + 1 / chosen))[shapes.is_linear]
            if held is chosen or not self._move(missing, likelihood.weights(theta), rng):
                break
            likelihood = self._likelihood()
        return self._tilt(likelihood, chosen, theta), chosen

    def _bend(self, tilt: _Tilt, chosen: np.ndarray, rng: np.random.Generator) -> _Tilt:
        """Move each run by a step of its own, for as long as that lessens the ``mismatch``."""
        mixture, drawn = self._mixture, self._drawn[evenly_spaced(len(self._drawn), _SCORED_ROWS)]
        for _ in range(_MOVES):
            if not self.mismatch:
                break
            before, u = mixture.shift, self._shapes.components(tilt.likelihood.learned)
            tilted = u[_some(tilt.likelihood.weights(tilt.theta), rng)]
            steps = local_moves(u, tilted, drawn, self._centres(), self.readings.strengths, rng)
            mixture.shift = before + steps @ self._regression
            moved = self._tilt(self._likelihood(), chosen, np.zeros(len(chosen)))
            if (found := self._check(moved, rng)) and found.chance <= self.mismatch.chance:
                mixture.shift = before
                break
            tilt, self.mismatch, self.is_bent = moved, found, True
        return tilt

    def _likelihood(self) -> Likelihood:
        some = slice(max(_LEARNED_VALUES // self._completed.shape[1], 4000))
        return Likelihood(self.features(self._mixture.state(some)[0]), self._completed[:, None])

    def _tilt(
        self, likelihood: Likelihood, chosen: np.ndarray, start: np.ndarray, runs: float = 0
    ) -> _Tilt:
        """Return the likeliest tilt that rests on so many runs, and on the least that any must."""

        def is_broad(weights: np.ndarray) -> bool:
            return self._mixture.effective_rows(weights) >= max(runs, self._least)

        return _Tilt(likelihood, *likelihood.likeliest(chosen, start, is_broad))

    def _centres(self) -> np.ndarray:
        return self.readings.components(self._mixture.centres()[:, self._places])

    def _move(self, missing: np.ndarray, weights: np.ndarray, rng: np.random.Generator) -> bool:
        """Shift the chains' η to add the ``missing`` u, and return whether that was of any use.

        The runs' regression of η on u suits a linear response. Going on as the tilt went suits a
        curved one. The energy score of the measured rows chooses.
        """
        mixture, chains = self._mixture, _some(weights, rng)
        rows, scores = mixture.state(chains)
        went = self._in_cells(self.features(rows).mean(axis=0))
        further = max(self._in_cells(missing) @ went / (went @ went + 1e-300), 0)
        steps = [missing @ self._regression, min(further, 1) * scores.mean(axis=0)]
        shifts = [mixture.shift + share * step for step in steps for share in (1, 0.5)]
        measured = self._in_cells(
            self._completed[evenly_spaced(len(self._completed), _SCORED_ROWS)]
        )

        def energy_score(shift: np.ndarray) -> float:
            mixture.shift = shift
            learned = self._in_cells(self.features(mixture.state(chains)[0]))
            return cdist(learned, measured).mean() - pdist(learned).mean() / 2

        before = mixture.shift
        mixture.shift = min([before, *shifts], key=energy_score)
        return mixture.shift is not before

    def _check(self, tilt: _Tilt, rng: np.random.Generator) -> Mismatch | None:
        learned, columns = self._shapes.components(tilt.likelihood.learned), self.measured.columns
        compared = comparisons(self.readings, self._dataset, columns, learned, self._drawn, rng)
        return Mismatch.find(*compared, tilt.likelihood.weights(tilt.theta), self._runs)

    def _in_cells(self, features: np.ndarray) -> np.ndarray:
        """Return the u in φ, scaled so that its norm is the root mean square over the cells."""
        loadings = self.readings.loadings
        return features[..., : len(loadings)] * np.sqrt((loadings**2).mean(axis=1))


def _some(weights: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return some chains, drawn by their weights."""
    return rng.permutation(survivors(np.log(weights + 1e-300), rng))[:_SCORED_ROWS]
