"""Local polynomials and kernel means, whose bandwidths held-out groups choose."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from plomfx.surrogates.observations import Observations
from plomfx.surrogates.selection import Smoothers
from plomfx.surrogates.smoother import Smoother
from plomfx.surrogates.surrogate import Columns, Surrogate


@dataclass(frozen=True)
class LocalPolynomial(Surrogate):
    """A plane or a quadric, fitted around each query. It serves thousands of outputs at once."""

    smoother: Smoother
    degrees: ClassVar[tuple[int, ...]] = (1, 2)
    takes_many_outputs = True

    @classmethod
    def competes(cls, rows: Observations, are_runs: bool) -> bool:
        """Runs share random numbers, and it would weigh them as if they did not."""
        return not are_runs

    @classmethod
    def fit(cls, rows: Observations) -> Self:
        ((_, fitted),) = cls.fit_all(rows.with_outputs(rows.outputs[:, None]))
        return fitted.refit(rows)

    @classmethod
    def fit_all(cls, rows: Observations, pooled: bool = False) -> list[tuple[Columns, Self]]:
        chosen = Smoothers.select(
            rows.inputs, rows.outputs, rows.groups, cls.degrees, pooled=pooled
        )
        return [
            (columns, cls(rows.with_outputs(rows.outputs[:, columns]), smoother))
            for smoother, columns in chosen.columns.items()
        ]

    def refit(self, rows: Observations) -> Self:
        return type(self)(rows, self.smoother)

    def mean(self, queries: np.ndarray) -> np.ndarray:
        return self.smoother.smooth(self.rows.inputs, self.rows.outputs, queries)

    @cached_property
    def held_out_errors(self) -> np.ndarray:
        inputs, outputs = self.rows.inputs, self.rows.outputs
        return outputs - self.smoother.smooth(inputs, outputs, inputs, self.rows.groups)

    def error(self, queries: np.ndarray) -> np.ndarray:
        """The variance is that of resampling the groups, and the bias is the smoothed residual."""
        residuals = self.held_out_errors.reshape(len(self.rows.inputs), -1)
        alone = np.bincount(self.rows.groups)[self.rows.groups] == 1
        errors = np.empty((len(queries), residuals.shape[1]))
        for some, weights in self.smoother.weight_blocks(self.rows.inputs, queries):
            variances = weights[:, alone] ** 2 @ residuals[alone] ** 2 + (weights @ residuals) ** 2
            for members in (each for same in self.rows.shared_groups for each in same):
                variances += (weights[:, members] @ residuals[members]) ** 2
            errors[some] = np.sqrt(variances)
        return errors.reshape(len(queries), *self.rows.outputs.shape[1:])


class KernelMean(LocalPolynomial):
    """The papers' conditional mean (overview 7.1): a weighted mean of the rows near each query."""

    degrees = (0,)

    @classmethod
    def competes(cls, rows: Observations, are_runs: bool) -> bool:
        """It is biased wherever the rows lie to one side, and a local plane is not."""
        return False
