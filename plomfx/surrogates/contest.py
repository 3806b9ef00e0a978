"""The surrogates that there are, and the choice among them by held-out groups."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from plomfx.io.names import look_up
from plomfx.surrogates.chaos import PolynomialChaos
from plomfx.surrogates.gaussian_process import GaussianProcess
from plomfx.surrogates.local_polynomial import KernelMean, LocalPolynomial
from plomfx.surrogates.observations import Observations
from plomfx.surrogates.selection import SEPARATE_OUTPUTS, clearly_lower
from plomfx.surrogates.surrogate import Columns, Surrogate

#: The surrogates by name. The first that competes is fitted to every output, and each later one
#: takes the outputs whose held-out groups it predicts better.
SURROGATES: dict[str, type[Surrogate]] = {
    "local_polynomial": LocalPolynomial,
    "gaussian_process": GaussianProcess,
    "kernel_mean": KernelMean,
    "chaos": PolynomialChaos,
}


@dataclass(frozen=True)
class Assignment:
    """Which surrogate serves which outputs."""

    #: Each surrogate with its outputs. A later one takes the place of an earlier one.
    entries: list[tuple[Columns, Surrogate]]
    #: For each output, the position of the entry that serves it.
    owners: np.ndarray

    @classmethod
    def of(cls, entries: list[tuple[Columns, Surrogate]]) -> "Assignment":
        owners = np.empty(max(np.max(columns) for columns, _ in entries) + 1, int)
        for position, (columns, _) in enumerate(entries):
            owners[columns] = position
        return cls(entries, owners)

    def __getitem__(self, output: int) -> Surrogate:
        return self.entries[self.owners[output]][1]

    def gather(self, values: Callable[[Surrogate], np.ndarray], rows: int) -> np.ndarray:
        """Return the (rows, outputs) ``values`` of each output's own surrogate."""
        result = np.empty((rows, len(self.owners)))
        for position in np.unique(self.owners):
            columns, surrogate = self.entries[position]
            result[:, columns] = values(surrogate)
        return result


def choose_surrogates(rows: Observations, method: str | type[Surrogate]) -> Assignment:
    """Fit to runs the surrogate that ``method`` is or names or, for "auto", each output's best."""
    if method == "auto":
        first, *others = (kind for kind in SURROGATES.values() if kind.competes(rows, True))
    else:
        first = look_up(SURROGATES, method, "surrogate") if isinstance(method, str) else method
        others = []
    entries: list[tuple[Columns, Surrogate]] = [
        (k, first.fit(rows.with_outputs(y))) for k, y in enumerate(rows.outputs.T)
    ]
    for kind in others if rows.outputs.shape[1] <= SEPARATE_OUTPUTS else ():
        holders = Assignment.of(entries)
        errors = holders.gather(lambda each: each.held_out_errors, len(rows.inputs))
        for k, to_beat in enumerate(errors.T):
            if to_beat.any():
                challenger = kind.fit(rows.with_outputs(rows.outputs[:, k]))
                if clearly_lower(challenger.held_out_errors**2, to_beat**2, kind.required_lead):
                    entries.append((k, challenger))
    return Assignment.of(entries)
