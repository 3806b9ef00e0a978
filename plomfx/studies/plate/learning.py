"""Learning plates that meet the targets, and checking them by fresh solves."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

import plomfx
from plomfx.estimate import Estimate, Z, estimate_mean, estimate_share
from plomfx.fields import kelvin
from plomfx.learning import Posterior, PublishedPosterior, silverman_bandwidth
from plomfx.runs import Progress, RunCheck, planning_rng, realization_rng
from plomfx.studies.plate.model import PRIORS, Plate, Targets, bounded
from plomfx.studies.plate.reduced import ReducedPlate
from plomfx.studies.specimens import ENTRIES

_CHAINS = 4000
#: Rounds that correct the targets, with the fields and the fresh solves of each.
_ROUNDS, _TRIAL_FIELDS, _TRIAL_SOLVES = 2, 2000, 16
CHECK_SOLVES = 40
#: With these weights, a packed matrix has the Frobenius norm of the whole one.
_COUNTS = kelvin.pack(2 - np.eye(6))


@dataclass(frozen=True)
class LearnedPlates:
    """Statistics of the positive-definite learned fields, as fresh solves would give them."""

    targets: Targets
    #: The (6, 6) Voigt mean apparent stiffness, and ‖mean − target‖ / ‖target‖.
    mean: np.ndarray
    mean_error: Estimate
    dispersion: Estimate
    #: E{R²}, and the root mean square residual relative to the load.
    square_residual: Estimate
    relative_residual: Estimate
    #: The fields that were drawn, and the share that was dropped as not positive definite.
    drawn: int
    indefinite: Estimate
    #: The real runs that the posterior rests on.
    effective_runs: float
    #: A row for each field: its moduli, its apparent stiffness and its normalized residual R.
    learned: pd.DataFrame = field(repr=False)
    #: The (fields, runs) weights a that make each field of the runs' fields.
    weights: np.ndarray = field(repr=False)
    runs: pd.DataFrame = field(repr=False)
    seed: int
    #: What the model checked of its own solutions.
    checks: Sequence[RunCheck] = ()

    def stiffness_field(self, index: int, plate: Plate) -> np.ndarray:
        """Return a learned field: the (points, 6, 6) Kelvin stiffness at ``plate.points()``."""
        stiffness = plate.specimen.body.stiffness
        total = np.zeros_like(stiffness.values)
        for weight, realization in zip(self.weights[index], self.runs["realization"], strict=True):
            plate.draw(realization_rng(self.seed, realization))
            total += weight * stiffness.values
        return kelvin.unpack(total)

    def __str__(self) -> str:
        return (
            f"{len(self.learned):,} learned fields from {len(self.runs)} solves; "
            f"{self.drawn - len(self.learned):,} more were dropped as not positive definite.\n"
            f"  ‖mean − target‖ / ‖target‖  {self.mean_error:.2%}\n"
            f"  dispersion                  {self.dispersion}, target {self.targets.dispersion:g}\n"
            f"  E{{R²}}                       {self.square_residual:.3g}\n"
            f"95 % intervals, checked by {CHECK_SOLVES} fresh solves on learned fields."
        )


def learn(
    reduced: ReducedPlate, targets: Targets, count: int, runs: pd.DataFrame, seed: int
) -> LearnedPlates:
    """Constrain the 21 means, the dispersion and the residual (overview 8.2, 8.5 and 8.11).

    Dropping indefinite fields shifts those, and so does solving a field afresh in place of using
    its learned displacements. Each round measures both shifts, and aims off by as much.
    """
    rng, wanted = planning_rng(seed, len(runs)), kelvin.pack(targets.mean)
    bandwidth = silverman_bandwidth(*reduced.scores.shape)
    model = plomfx.PLoM(bandwidth=bandwidth, plain=True, random_state=rng).fit(reduced.scores)
    normalizer = reduced.square_residual(reduced.weights(np.asarray(model.sample(_CHAINS)))).mean()

    def moments(stiffness: np.ndarray) -> np.ndarray:
        squares = (stiffness - wanted) ** 2 @ _COUNTS / (wanted**2 @ _COUNTS)
        return np.column_stack([stiffness, squares])

    def stiffness(scores: np.ndarray) -> np.ndarray:
        return moments(reduced.stiffness(reduced.weights(scores)))

    def residual(scores: np.ndarray) -> np.ndarray:
        return reduced.square_residual(reduced.weights(scores)) / normalizer

    goal = np.append(wanted, targets.dispersion**2)
    names = [*(f"the mean of {name}" for name in ENTRIES), "the squared dispersion"]
    posterior = model.constrain(
        plomfx.Expectation(stiffness, goal, names),
        plomfx.Expectation(residual, 1, "E{R²}"),
        chains=_CHAINS,
    )
    for _ in range(_ROUNDS):
        weights = _positive_fields(reduced, posterior, _TRIAL_FIELDS)[0]
        values, some = moments(reduced.stiffness(weights)), slice(_TRIAL_SOLVES)
        true = values.mean(axis=0) + (moments(reduced.solve(weights[some])) - values[some]).mean(
            axis=0
        )
        square = reduced.square_residual(weights).mean() / normalizer
        posterior.retarget(posterior.targets_["target"] + np.append(goal - true, 1 - square))

    weights, drawn = _positive_fields(reduced, posterior, count)
    values, squares = reduced.stiffness(weights), reduced.square_residual(weights)
    fresh = reduced.solve(weights[:CHECK_SOLVES])
    mean, mean_error, dispersion = _checked_moments(values, fresh, wanted, rng)
    table = pd.DataFrame(bounded(weights @ reduced.moduli), columns=list(PRIORS))
    table[ENTRIES], table["residual"] = values, np.sqrt(squares / normalizer)
    return LearnedPlates(
        targets,
        kelvin.unpack(mean),
        mean_error,
        dispersion,
        estimate_mean(squares / normalizer),
        estimate_mean(squares / reduced.square_load(weights)).sqrt(),
        drawn,
        estimate_share(np.arange(drawn) >= count),
        posterior.effective_rows_,
        table,
        weights,
        runs,
        seed,
    )


def _positive_fields(
    reduced: ReducedPlate, posterior: Posterior | PublishedPosterior, count: int
) -> tuple[np.ndarray, int]:
    """Return the weights of ``count`` positive-definite fields, and how many were drawn."""
    kept, drawn = np.empty((0, len(reduced.scores))), 0
    with Progress(count, unit="fields checked") as progress:
        while (missing := count - len(kept)) > 0:
            size = min(int(missing * (drawn + 1) / (len(kept) + 1)) + 20, _CHAINS)
            weights = reduced.weights(np.asarray(posterior.sample(size)))
            passed = np.flatnonzero(reduced.is_positive(weights))[:missing]
            kept = np.vstack([kept, weights[passed]])
            drawn += passed[-1] + 1 if len(passed) == missing else size
            if drawn > 1000 + 20 * len(kept):
                raise plomfx.UnreachableTarget(
                    f"at these targets only {len(kept)} of {drawn:,} fields are positive definite"
                )
            progress.advance(len(passed))
    return kept, int(drawn)


def _checked_moments(
    values: np.ndarray, fresh: np.ndarray, wanted: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, Estimate, Estimate]:
    """Correct the moments of all ``values`` by the fresh solves of the first, and bootstrap."""

    def statistics(rows: np.ndarray, solved: np.ndarray) -> tuple[np.ndarray, float]:
        parts = [(1, values[rows]), (1, fresh[solved]), (-1, values[solved])]
        mean = np.sum([sign * x.mean(axis=0) for sign, x in parts], axis=0)
        variance = sum(sign * ((x - mean) ** 2 @ _COUNTS).mean() for sign, x in parts)
        return mean, np.sqrt(variance / (mean**2 @ _COUNTS))

    sizes, scale = (len(values), len(fresh)), np.sqrt(wanted**2 @ _COUNTS)
    mean, dispersion = statistics(*map(np.arange, sizes))
    copies = [statistics(*(rng.integers(size, size=size) for size in sizes)) for _ in range(200)]
    reach = np.quantile([np.sqrt((x - mean) ** 2 @ _COUNTS) for x, _ in copies], 0.95) / scale
    error, spread = (
        np.sqrt((mean - wanted) ** 2 @ _COUNTS) / scale,
        Z * np.std([x for _, x in copies]),
    )
    return (
        mean,
        Estimate(error, max(error - reach, 0), error + reach),
        Estimate(dispersion, dispersion - spread, dispersion + spread),
    )
