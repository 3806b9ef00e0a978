"""From the parts of an output's variance to their shares, with intervals."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse, special

from plomfx.estimate import CONFIDENCE
from plomfx.learning.sensitivity.experiment import Experiment
from plomfx.learning.sensitivity.input_law import Block
from plomfx.learning.sensitivity.response import Response
from plomfx.surrogates import Features, TableRows

_DRAWS, _PROBES = 32, 64


@dataclass(frozen=True)
class Variances:
    """The Shapley, first-order and total parts of an output's variance.

    An axis of inputs + 1 ends with the part that they leave unexplained.
    """

    #: With shape (experiments, 3, inputs, points), for the posterior's mean.
    terms: np.ndarray
    #: What each draw from the posterior adds to their means, with shape (draws, 3, inputs + 1).
    changes: np.ndarray
    #: Each row's squared error when held out, or NaN where that tells nothing of the noise.
    squares: np.ndarray
    #: What they would gain if the rows' slight correlations between blocks were no chance.
    chance: np.ndarray

    @classmethod
    def of(
        cls,
        output: np.ndarray,
        rows: TableRows,
        blocks: Sequence[Block],
        experiments: Sequence[Experiment],
        rng: np.random.Generator,
    ) -> "Variances":
        some = experiments[0]
        response = Response.fit(rows, output, np.concatenate(some.points[:, :_PROBES]))
        means = [np.array([response.mean(x) for x in each.points]) for each in experiments]
        terms = np.array([each.terms(mean) for each, mean in zip(experiments, means, strict=True)])
        draws = np.stack([*map(response.draws(_DRAWS, rng), some.points, means[0])], axis=1)
        changes = np.array([(some.terms(each) - terms[0]).mean(axis=-1) for each in draws])
        chance = _with_rest(_chance(rows, output, blocks), 0)
        return cls(terms, _with_rest(changes, -response.misfit), response.squares, chance)

    def __add__(self, other: "Variances") -> "Variances":
        names = (field.name for field in dataclasses.fields(self))
        return Variances(*(getattr(self, name) + getattr(other, name) for name in names))

    def shares(self, experiments: Sequence[Experiment], groups: np.ndarray) -> np.ndarray:
        """Return the shares and the ends of their intervals, with shape (3, 3, inputs + 1).

        An interval holds the errors of the surface, of the points and of the rows as a sample.
        """
        by_experiment = _with_rest(self.terms.mean(axis=-1), np.nanmean(self.squares))
        parts = by_experiment.mean(axis=0)
        value = _normalized(parts)
        variance = (
            _normalized(by_experiment).var(axis=0, ddof=1) / len(experiments)
            + _with_rest(experiments[0].biases, 0) ** 2
            + self._sampling_variance(value, experiments, groups) / parts[0].sum() ** 2
        )
        misfit = np.mean((_normalized(parts + self.changes) - value) ** 2, axis=0)
        freedom = np.clip(len(np.unique(groups[~np.isnan(self.squares)])) - 1, 1, _DRAWS)
        t = special.stdtrit(freedom, (1 + CONFIDENCE) / 2)
        shift = _normalized(parts + self.chance) - value
        low = value + shift.clip(max=0) - t * np.sqrt(variance + misfit)
        # The surface's error can only have made the unexplained share too large.
        high = value + shift.clip(min=0) + t * np.sqrt(variance + _with_rest(misfit[:, :-1], 0))
        of_inputs, explained = value[:, :-1], 1 - value[0, -1]
        of_inputs[:] = of_inputs.clip(0, explained)
        of_inputs[0] *= explained / max(of_inputs[0].sum(), 1e-300)
        return np.stack([value, np.minimum(low, value), np.maximum(high, value)], axis=1).clip(0, 1)

    def _sampling_variance(
        self, shares: np.ndarray, experiments: Sequence[Experiment], groups: np.ndarray
    ) -> np.ndarray:
        """Sum the squares of each group's influence on the parts, less that on their whole.

        Products of two experiments' influences stand for the squares, so their scatter adds none.
        """
        count, is_telling = groups.max() + 1, ~np.isnan(self.squares)
        squares = self.squares[is_telling]
        influences = np.empty((len(experiments), *shares.shape, count))
        influences[:, :, -1] = np.bincount(groups[is_telling], squares - squares.mean(), count)
        influences[:, :, -1] /= len(squares)
        for own, experiment, terms in zip(influences, experiments, self.terms, strict=True):
            sources, size = groups[experiment.sources].ravel(), terms.shape[-1]
            points = np.arange(len(sources)) % size
            uses = sparse.csr_array((np.ones(len(sources)), (points, sources)), (size, count))
            own[:, :-1] = [(x - x.mean(axis=1, keepdims=True)) @ uses / size for x in terms]
            own -= shares[..., None] * own[0].sum(axis=0)
        products = influences.sum(axis=0) ** 2 - (influences**2).sum(axis=0)
        return products.sum(axis=-1).clip(0) / (len(experiments) * (len(experiments) - 1))


def _chance(rows: TableRows, output: np.ndarray, blocks: Sequence[Block]) -> np.ndarray:
    """Return ``Variances.chance`` from the output's linear part, for small correlations."""
    present, parts = ~np.isnan(output), []
    for k, column in enumerate(rows.inputs[present].T[:, :, None]):
        features = Features.fit(column, {0: rows.factors[k]} if k in rows.factors else None)
        parts.append(np.nan_to_num(features(column)))
    x, owners = np.hstack(parts), np.repeat(np.eye(len(parts)), [len(x.T) for x in parts], axis=0)
    slopes = np.linalg.solve(x.T @ x + np.eye(x.shape[1]), x.T @ output[present])
    effects = (x * slopes) @ owners
    covariances = effects.T @ effects / len(x)
    own = covariances.diagonal() + 1e-300
    for block in blocks:
        covariances[np.ix_(block.columns, block.columns)] = 0
    shared = covariances.sum(axis=1)
    return np.array([shared, 2 * shared + shared**2 / own, np.zeros_like(shared)])


def _with_rest(parts: np.ndarray, rest: float) -> np.ndarray:
    return np.concatenate([parts, np.full((*parts.shape[:-1], 1), rest)], axis=-1)


def _normalized(parts: np.ndarray) -> np.ndarray:
    """Divide by the whole variance, which is the sum of the Shapley parts."""
    return parts / parts[..., :1, :].sum(axis=-1, keepdims=True)
