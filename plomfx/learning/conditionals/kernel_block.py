"""The kernel conditional at points that have the same inputs. Its draws are learned rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from plomfx.learning.conditionals.block import Block
from plomfx.learning.conditionals.table_laws import at_least_one
from plomfx.surrogates import LearnedKernel

#: A simultaneous band holds its share of so many draws, made so many values at a time.
_BAND_DRAWS, _DRAWN_VALUES = 2000, 2_000_000
#: A draw is within so many of the kernel's widths of its row.
_REACH = 8
#: An ordinary law is a mixture of about so many terms.
_ORDINARY_TERMS = 100


def laws_at_a_point(kernel: LearnedKernel) -> int:
    """Return how many ordinary laws take as much memory as those of all outputs at one point."""
    return 1 + int(kernel.sums.terms.sum()) // _ORDINARY_TERMS


@dataclass(frozen=True)
class KernelBlock(Block):
    kernel: LearnedKernel

    @property
    def size(self) -> int:
        return len(self.points) * laws_at_a_point(self.kernel)

    @cached_property
    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        """As published they are plain sums over the rows, for which no law need be made."""
        if not self.table.is_published or self.kernel.is_logged.any():
            return super().moments
        means, variances = self.kernel.conditional.moments(self._features)
        for columns, law in (each for each in self.members if len(each[1].atoms)):
            means[:, np.searchsorted(self.outputs, columns)] = law.atoms
        return means, np.sqrt(variances)

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        conditional = self.kernel.conditional
        rows = conditional.rows_at(self._features, rng.random((len(self.points), count)))
        values = conditional.noise(rows.shape, rng)
        for point, noise in enumerate(values):
            noise[:] = self._moved(point, rows[point], noise)
        self._keep_relations(values)
        return values

    def simultaneous_band(self, probability: float) -> np.ndarray:
        """Stretch each output's own band about its median, until whole draws lie within."""
        levels = np.array([[0.5, (1 - probability) / 2, (1 + probability) / 2]])
        quantiles = self.gather(lambda law, _: law.quantile(levels), 3)
        middles, sides = quantiles[..., 0], np.abs(quantiles[..., 1:] - quantiles[..., :1])
        # A band that ends on its median, as on a point mass, could not be stretched.
        reaches = np.where(sides > 0, sides, self.moments[1][..., None])
        factors = np.quantile(self._stretches(middles, reaches), probability, axis=1)[:, None, None]
        low, high, is_whole = self._limits
        ends = middles[..., None] + np.maximum(factors * reaches, sides) * [-1, 1]
        ends = np.where(is_whole[..., None], np.rint(ends), ends)
        return ends.clip(low[..., None], high[..., None])

    def _stretches(self, middles: np.ndarray, reaches: np.ndarray) -> np.ndarray:
        """Return the (points, draws) multiples of the reaches that hold some fixed draws."""
        conditional, rng = self.kernel.conditional, np.random.default_rng(0)
        uniforms = np.tile((np.arange(_BAND_DRAWS) + 0.5) / _BAND_DRAWS, (len(self.points), 1))
        rows, stretches = conditional.rows_at(self._features, uniforms), np.empty(uniforms.shape)
        is_number = ~np.isin(self.outputs, list(self.table.dataset.factors))
        parts = min(_BAND_DRAWS, 1 + _BAND_DRAWS * len(self.outputs) // _DRAWN_VALUES)
        for some in np.array_split(np.arange(_BAND_DRAWS), parts):
            noise = conditional.noise(some.shape, rng)
            for point, own in enumerate(rows[:, some]):
                offsets = self._moved(point, own, noise) - middles[point]
                needed = np.abs(offsets) / (np.where(offsets < 0, *reaches[point].T) + 1e-300)
                stretches[point, some] = needed.max(axis=1, where=is_number, initial=0)
        return stretches

    def _moved(self, point: int, rows: np.ndarray, noise: np.ndarray) -> np.ndarray:
        """Return learned rows plus the kernel's noise, which is truncated at the bounds."""
        kernel, (low, high, is_whole) = self.kernel, (x[point] for x in self._limits)
        ends = np.array([low - is_whole / 2, high + is_whole / 2])
        ends[:, kernel.is_logged] = np.log(ends[:, kernel.is_logged].clip(1e-300))
        centres, own = kernel.conditional.outputs[rows].clip(*ends), kernel.conditional.widths
        widths = np.hypot(own, self._widening[point]) + 1e-300
        z = noise / (own + 1e-300)
        is_near = (centres - _REACH * widths < ends[0]) | (centres + _REACH * widths > ends[1])
        k = np.nonzero(is_near)[1]
        first, last = special.ndtr((ends[:, k] - centres[is_near]) / widths[k])
        z[is_near] = special.ndtri(first + (last - first) * special.ndtr(z[is_near]))
        values = centres + widths * z
        values[:, kernel.is_logged] = np.exp(values[:, kernel.is_logged])
        np.rint(values, out=values, where=is_whole)
        k = self._with_atoms
        is_atom = np.isnan(kernel.sums.centres[np.ix_(k, rows)].T)
        values[:, k] = np.where(is_atom, kernel.learned[np.ix_(rows, k)], values[:, k])
        return values.clip(low, high) + 0.0

    @cached_property
    def _features(self) -> np.ndarray:
        return self.kernel.features(at_least_one(self.points))

    @cached_property
    def _widening(self) -> np.ndarray:
        return self.kernel.widening(self.kernel.real.near(self._features).reach)

    @cached_property
    def _with_atoms(self) -> np.ndarray:
        columns = [columns for columns, law in self.members if len(law.atoms)]
        return np.searchsorted(self.outputs, np.concatenate([[], *columns]))

    @cached_property
    def _limits(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The (points, outputs) bounds of the laws, and whether those are of whole numbers."""
        found = self.gather(lambda law, _: np.hstack([law.low, law.high, law.is_whole]), 3)
        is_fixed = np.equal(*self._bounds)
        low, high = (np.where(is_fixed, self._bounds[0], found[..., i]) for i in (0, 1))
        return low, high, found[..., 2] > 0
