"""Conditional means from the learned set, for the outputs on which it beats the real rows."""

from collections.abc import Callable

import numpy as np

from plomfx.surrogates.contest import Assignment
from plomfx.surrogates.local_polynomial import LocalPolynomial
from plomfx.surrogates.observations import Observations, held_out_rows
from plomfx.surrogates.selection import clearly_lower
from plomfx.surrogates.surrogate import Columns, Surrogate

#: Maps a mask on the real rows to the inputs and the outputs of rows learned from those alone.
Learn = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]

#: With fewer independent rows than this, a held-out fifth could not tell the two apart.
_LEAST_GROUPS = 25


def learned_count(rows: int) -> int:
    """Return how many rows to learn for conditional means."""
    return max(2 * rows, min(8 * rows, 5000))


def learned_means(
    real: Assignment, rows: Observations, learn: Callable[[np.ndarray], Observations]
) -> Assignment:
    """Add local polynomials of the learned set, where they clearly predict held-out rows better.

    Learned rows add no information, so the real rows choose the bandwidths.
    """
    if rows.groups.max() + 1 < _LEAST_GROUPS:
        return real
    local = [x for x in real.entries if type(x[1]) is LocalPolynomial]
    local = local or list(LocalPolynomial.fit_all(rows))

    def refitted(learned: Observations, wanted: np.ndarray) -> list[tuple[Columns, Surrogate]]:
        entries: list[tuple[Columns, Surrogate]] = []
        for columns, surrogate in local:
            if kept := [int(k) for k in np.atleast_1d(columns) if wanted[k]]:
                entries.append(
                    (kept, surrogate.refit(learned.with_outputs(learned.outputs[:, kept])))
                )
        return entries

    held = held_out_rows(rows.groups)
    trial = Assignment.of(refitted(learn(~held), np.ones(len(real.owners), bool)))
    errors = rows.outputs[held] - trial.gather(lambda x: x.mean(rows.inputs[held]), held.sum())
    to_beat = real.gather(lambda x: x.held_out_errors[held], held.sum())
    if not (better := clearly_lower(errors**2, to_beat**2, errors=2)).any():
        return real
    return Assignment.of(real.entries + refitted(learn(np.ones_like(held)), better))
