"""What a table's sums and orderings demand of the outputs at some points."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from plomfx.columns import Pairing, Sum
from plomfx.learning.dataset import Dataset

_PASSES = 100


@dataclass(frozen=True)
class _Demand:
    """Σ cₖ yₖ equals, or is at most, a total that each point's inputs decide."""

    outputs: np.ndarray
    coefficients: np.ndarray
    totals: np.ndarray
    is_sum: bool
    #: How far the table's own rows miss a sum, beyond round-off.
    slack: float


@dataclass(frozen=True)
class Related:
    demands: list[_Demand]
    #: Whether each point's own values break a sum.
    is_broken: np.ndarray

    @classmethod
    def of(
        cls,
        dataset: Dataset,
        inputs: np.ndarray,
        outputs: np.ndarray,
        points: np.ndarray,
        is_outside: np.ndarray,
    ) -> "Related":
        """An ordering may be the rows' own accident, so it binds no point outside them."""
        demands, is_broken = [], np.zeros(len(points), bool)
        for relation in dataset.relations:
            columns = dataset.locate(relation.columns)
            is_given, is_asked = np.isin(columns, inputs), np.isin(columns, outputs)
            if isinstance(relation, Pairing) or not (is_given | is_asked).all():
                continue
            c = np.array(list(relation.coefficients.values()))
            given = points[:, np.searchsorted(inputs, columns[is_given])] @ c[is_given]
            spread = np.max(np.abs(c) * np.nanstd(dataset.values[:, columns], axis=0))
            slack = 0.0
            if is_sum := isinstance(relation, Sum):
                totals = relation.total - given
                slack = relation.tolerance * (relation.tolerance > 1e-9 * spread)
            else:
                totals = np.where(is_outside & is_given.any(), np.inf, relation.limit - given)
            if is_asked.any():
                asked = np.searchsorted(outputs, columns[is_asked])
                demands.append(_Demand(asked, c[is_asked], totals, is_sum, slack))
            elif isinstance(relation, Sum):
                is_broken |= np.abs(totals) > relation.tolerance + 0.1 * spread
        return cls(demands, is_broken)

    def bounds(self, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Narrow the outputs' own bounds at each point.

        One that a sum fixes gets one value, or the range that the rows leave around it.
        """
        own_low, own_high = low, high
        low, high = (np.tile(x, (len(self.is_broken), 1)) for x in (low, high))
        for demand in self.demands:
            for k, c, least, most in _terms(demand, own_low, own_high):
                top = demand.totals - least if least > -np.inf else np.inf
                bottom = demand.totals - most if demand.is_sum else -np.inf
                first, last = (bottom / c, top / c) if c > 0 else (top / c, bottom / c)
                low[:, k], high[:, k] = np.maximum(low[:, k], first), np.minimum(high[:, k], last)
        for demand in (each for each in self.demands if each.is_sum and len(each.outputs) == 1):
            (k,), (c,) = demand.outputs, demand.coefficients
            value, slack = demand.totals / c, demand.slack / abs(c)
            low[:, k] = np.maximum(value - slack, np.minimum(value, own_low[k]))
            high[:, k] = np.minimum(value + slack, np.maximum(value, own_high[k]))
        return low, high

    def hold(self, values: np.ndarray) -> bool:
        """Return whether (points, draws, outputs) ``values`` need no move. For a sum they do."""
        return not any(
            x.is_sum or (values[..., x.outputs] @ x.coefficients > x.totals[:, None]).any()
            for x in self.demands
        )

    def keep(
        self,
        values: np.ndarray,
        freedom: np.ndarray,
        low: np.ndarray,
        high: np.ndarray,
        is_whole: np.ndarray,
    ) -> None:
        """Move (points, draws, outputs) ``values`` onto the relations, in place.

        Each moves in proportion to the square of its ``freedom``, and less near a bound. A draw
        that breaks an ordering is mirrored, so that no ties pile up.
        """
        shared = [each for each in self.demands if len(each.outputs) > 1]
        for step in range(_PASSES if shared else 0):
            is_done = True
            for demand in shared:
                k, c = demand.outputs, demand.coefficients
                own, ends = values[..., k], (low[:, None, k], high[:, None, k])
                excess = own @ c - demand.totals[:, None]
                if not demand.is_sum:
                    excess = excess.clip(0) * (2 if step < 3 else 1 + 1e-9)
                excess[np.abs(excess) <= demand.is_sum * 1e-14 * (np.abs(own) @ np.abs(c))] = 0
                is_done &= not excess.any()
                room = np.where(excess[..., None] * c > 0, own - ends[0], ends[1] - own)
                weights = np.minimum(freedom[..., k], room.clip(0)) ** 2 * c
                if is_whole[k].all():
                    weights = c * (np.arange(len(k)) == np.abs(weights).argmax(axis=2)[..., None])
                    excess = np.rint(excess) if (np.abs(c) == 1).all() else excess
                else:
                    weights *= ~is_whole[k]
                moves = weights * (excess / np.maximum(weights @ c, 1e-300))[..., None]
                values[..., k] = (own - np.nan_to_num(moves)).clip(*ends)
            if is_done:
                break


def _terms(
    demand: _Demand, low: np.ndarray, high: np.ndarray
) -> Iterator[tuple[int, float, float, float]]:
    """Yield each output, its coefficient, and the least and most that the other terms sum to."""
    ends = np.sort([x[demand.outputs] * demand.coefficients for x in (low, high)], axis=0)
    for i, (k, c) in enumerate(zip(demand.outputs, demand.coefficients, strict=True)):
        least, most = np.delete(ends, i, axis=1).sum(axis=1)
        yield k, c, least, most
