"""Learning plates that meet the targets, and checking them by fresh solves."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

import plomfx
from plomfx.estimate import Estimate, Z, estimate_mean, estimate_share
from plomfx.fields import kelvin
from plomfx.learning import PublishedPosterior
from plomfx.runs import Progress, RunCheck, planning_rng, realization_rng
from plomfx.studies.plate.model import PRIORS, Plate, Targets, bounded
from plomfx.studies.plate.reduced import ReducedPlate
from plomfx.studies.specimens import ENTRIES

#: The last iterations learn as many rows as there are to be fields, within these bounds.
_ROWS = (3200, 10_000)
#: Tolerances, in standard deviations.
_ROUGH, _FINE = 0.06, 0.01
#: Each correction's fields, as a share of those rows, and the tolerance after it.
_CORRECTIONS = ((0.1, _ROUGH), (0.3, _FINE))
_TRIAL_SOLVES = 16
#: A result says so if its mean, or its dispersion, is surely further than this from the target.
_MEAN_MISS, _DISPERSION_MISS = 0.01, 0.03
CHECK_SOLVES = 40
_BATCH = 4000
#: The R² from which its pull fades.
_CEILING = 4.0
#: The least Δr, and that of appendix C for 50 runs.
_STEPS = (0.02, 0.21)
#: Of the fastest oscillation in one step. The scheme diverges at 2.
_RADIANS = 1.2
#: r₀, by which the start has faded to 1 % with f₀ = 4.
_DURATION = np.log(100)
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
    #: For each iteration on λ, the "corrections" so far, its learned "rows", and err(i) of
    #: overview 8.2 as "error".
    convergence: pd.DataFrame = field(repr=False)
    #: R of unconstrained learned samples.
    prior_residuals: np.ndarray = field(repr=False)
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

    @property
    def notices(self) -> list[str]:
        """A sentence if the targets are clearly missed."""
        low, high = self.targets.dispersion * (1 + np.array([-1, 1]) * _DISPERSION_MISS)
        is_off = self.dispersion.high < low or self.dispersion.low > high
        return [
            "The targets are met only in part: they lie far from what the runs' fields can give."
        ] * bool(is_off or self.mean_error.low > _MEAN_MISS)

    def __str__(self) -> str:
        figures = (
            f"{len(self.learned):,} learned fields from {len(self.runs)} solves; "
            f"{self.drawn - len(self.learned):,} more were dropped as not positive definite.\n"
            f"  ‖mean − target‖ / ‖target‖  {self.mean_error:.2%}\n"
            f"  dispersion                  {self.dispersion}, target {self.targets.dispersion:g}\n"
            f"  E{{R²}}                       {self.square_residual:.3g}\n"
            f"95 % intervals, checked by {CHECK_SOLVES} fresh solves on learned fields."
        )
        return "\n".join([figures, *self.notices])


@dataclass(frozen=True)
class Constraints:
    """h of overview 8.1 (ix), by the weights: the 21 entries, Δ₂ about the target, and R²."""

    reduced: ReducedPlate
    #: The packed target mean.
    wanted: np.ndarray
    #: The square residual at which R is 1.
    normalizer: float

    def values(self, weights: np.ndarray) -> np.ndarray:
        moments = self.moments(self.reduced.stiffness(weights))
        return np.column_stack([moments, self.reduced.square_residual(weights) / self.normalizer])

    def moments(self, stiffness: np.ndarray) -> np.ndarray:
        return np.column_stack([stiffness, square_deviation(stiffness, self.wanted)])

    def gradient(self, weights: np.ndarray) -> np.ndarray:
        slopes = self.reduced.stiffness_gradient(weights)
        deviations = (slopes @ weights.astype(np.float32)[..., None]).mT / 2 - self.wanted
        spread = (2 * _COUNTS / (self.wanted**2 @ _COUNTS) * deviations).astype(np.float32) @ slopes
        residual = self.reduced.square_residual_gradient(weights, _CEILING * self.normalizer)
        return np.concatenate([slopes, spread, residual[:, None] / self.normalizer], axis=1)


def square_deviation(stiffness: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """Return Δ₂ = ‖C − mean‖² / ‖mean‖² (overview 8.3) of packed matrices."""
    return (stiffness - mean) ** 2 @ _COUNTS / (mean**2 @ _COUNTS)


def learn(
    reduced: ReducedPlate, targets: Targets, count: int, runs: pd.DataFrame, seed: int
) -> LearnedPlates:
    """Constrain the 21 means, the dispersion and the residual (overview 8.2, 8.5 and 8.11)."""
    wanted = kelvin.pack(targets.mean)
    rng, rows = planning_rng(seed, len(runs)), int(np.clip(count, *_ROWS))
    model = _prior_model(runs[ENTRIES].to_numpy(), targets, rng)
    prior = reduced.square_residual(np.asarray(model.sample(_ROWS[1])))
    h = Constraints(reduced, wanted, normalizer := float(prior.mean()))
    posterior, errors = _meet(model, h, targets.dispersion, rows)
    drawn, is_positive = _draw_fields(reduced, posterior, count)
    weights = drawn[is_positive]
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
        len(drawn),
        estimate_share(~is_positive),
        posterior.effective_rows_,
        table,
        weights,
        runs,
        _convergence(errors, len(runs)),
        np.sqrt(prior / normalizer),
        seed,
    )


def _prior_model(stiffness: np.ndarray, targets: Targets, rng: np.random.Generator) -> plomfx.PLoM:
    """Return the unreduced ISDE, with shorter steps if the target scatters far less than the runs.

    With ν = N − 1, any N runs give the same η_d but for a rotation, which the ISDE does not see.
    So the runs' own weights, the identity, stand for X, and a learned row is a field's weights.
    """
    size, allowed = len(stiffness), (targets.dispersion * np.linalg.norm(targets.mean)) ** 2
    variances = np.linalg.eigvalsh(np.cov((stiffness * np.sqrt(_COUNTS / allowed)).T))
    # A pull μ on Δ₂ turns each principal variance v into v / (1 + μ v), at the frequency √(μ v).
    pulls = np.geomspace(1e-3, 1e3)
    left = (variances / (1 + pulls[:, None] * variances)).sum(axis=1)
    frequency = np.sqrt(np.interp(-1, -left, pulls) * variances[-1])
    step = float(np.clip(_RADIANS / frequency, *_STEPS))
    return plomfx.PLoM(
        method="paper",
        components=size - 1,
        basis_size=size,
        step=step,
        burn_in=round(_DURATION / step),
        random_state=rng,
    ).fit(np.eye(size))


def _meet(
    model: plomfx.PLoM, h: Constraints, dispersion: float, rows: int
) -> tuple[PublishedPosterior, list[pd.DataFrame]]:
    """Return the posterior, and the errors of each iteration on the way.

    Dropping indefinite fields shifts E[h], and so does solving a field afresh in place of using
    its learned displacements. Each correction measures both shifts, and aims off by as much.
    """
    goal = np.array([*h.wanted, dispersion**2, 1])
    names = [*(f"the mean of {name}" for name in ENTRIES), "the squared dispersion", "E{R²}"]
    target = plomfx.Expectation(h.values, goal, names, gradient=h.gradient)
    posterior = model.constrain(target, chains=rows, tolerance=_ROUGH)
    assert isinstance(posterior, PublishedPosterior)
    errors = [_errors(posterior)]
    for share, tolerance in _CORRECTIONS:
        drawn, is_positive = _draw_fields(h.reduced, posterior, int(share * rows))
        values, some = h.values(drawn), np.flatnonzero(is_positive)[:_TRIAL_SOLVES]
        solved = h.moments(h.reduced.solve(drawn[some])) - values[some, :-1]
        dropped = values[is_positive].mean(axis=0) - values.mean(axis=0)
        posterior.retarget(goal - dropped - [*solved.mean(axis=0), 0], tolerance=tolerance)
        errors.append(_errors(posterior))
    return posterior, errors


def _errors(posterior: PublishedPosterior) -> pd.DataFrame:
    """Return each iteration's chains, with err_C and err_δ of overview 8.2."""
    aims, history = posterior.targets_["target"].to_numpy(), posterior.history_
    misses = history[posterior.targets_.index].to_numpy() - aims
    return history[["chains"]].assign(
        mean=np.linalg.norm(misses[:, :-2], axis=1) / np.linalg.norm(aims[:-2]),
        dispersion=np.abs(misses[:, -2]) / aims[-2],
    )


def _convergence(errors: list[pd.DataFrame], runs: int) -> pd.DataFrame:
    chains, *parts = np.vstack(errors).T
    table = {
        "corrections": np.repeat(range(len(errors)), list(map(len, errors))),
        "rows": runs * chains.astype(int),
        "error": np.hypot(*(part / part[0] for part in parts)),
    }
    return pd.DataFrame(table, pd.RangeIndex(1, len(chains) + 1, name="iteration"))


def _draw_fields(
    reduced: ReducedPlate, posterior: PublishedPosterior, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Draw weights until ``count`` fields are positive definite, and mark those."""
    drawn, is_positive = np.empty((0, len(reduced.fields))), np.empty(0, bool)
    with Progress(count, unit="fields checked") as progress:
        while (missing := count - (kept := int(is_positive.sum()))) > 0:
            if len(drawn) > 1000 + 20 * kept:
                raise plomfx.UnreachableTarget(
                    f"at these targets only {kept} of {len(drawn):,} fields are positive definite"
                )
            size = min(int(missing * (len(drawn) + 1) / (kept + 1)) + 20, _BATCH)
            weights = np.asarray(posterior.sample(size))
            passed = reduced.is_positive(weights)
            needed = slice(np.searchsorted(passed.cumsum(), missing) + 1)
            drawn = np.vstack([drawn, weights[needed]])
            is_positive = np.append(is_positive, passed[needed])
            progress.advance(int(passed[needed].sum()))
    return drawn, is_positive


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
