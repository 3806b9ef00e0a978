"""The multipliers λ for which the tilted reduced ISDE has E[h(H)] = b (7.49 and appendix B).

Appendix B's step, Γ″⁻¹ (E[h] − b), takes Γ″ from the rows as if they were independent. The
reduction couples them, so that step needs much relaxation and a hundred iterations. Here BFGS
corrects Γ″ by what earlier steps showed, which leads to the same root in about ten.

Every iteration repeats the same noise, so the error is a smooth function of λ. The chains come in
pairs with opposite noise, which cancels most of its sampling error, and they start few.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import numpy as np
import pandas as pd
from scipy import linalg

from plomfx.learning.published.chains import Chains
from plomfx.surrogates import evenly_spaced

MOST_CHAINS, MOST_ITERATIONS = 256, 200
_FIRST_CHAINS, _LEAST_CHAINS = 4, 16
#: A stage ends after this many iterations that come no nearer.
_PATIENCE = 15
#: A step may be this many times as long as the one before.
_GROWTH = 3.0
#: Where the least error is sought, eigenvalues of Γ″ below a share of the largest are damped. The
#: share starts at the first of these, and falls to the second as whole steps gain little.
_FIRST_DAMPING, _LEAST_DAMPING = 0.03, 1e-3
_COVARIANCE_ROWS = 4000


class Constraint(Protocol):
    """E[h(H)] = b. Points η have shape (count, ν). One tolerance serves all components of h."""

    @property
    def targets(self) -> np.ndarray:
        """b, with NaN for a component of h that is only watched."""

    def values(self, points: np.ndarray) -> np.ndarray:
        """Return h, with shape (count, targets)."""

    def pull(self, points: np.ndarray, multipliers: np.ndarray) -> np.ndarray:
        """Return ∇h λ, with shape (count, ν)."""

    def hessian(self, points: np.ndarray) -> np.ndarray:
        """Return a first guess of Γ″ = −∂E[h]/∂λ or of its diagonal, such as cov(h) of B.4."""


@dataclass(frozen=True)
class Multipliers:
    #: λ. If the iteration did not converge, this is the best of its last stage.
    values: np.ndarray
    #: E[h] there, and its standard error.
    means: np.ndarray
    standard_errors: np.ndarray
    converged: bool
    #: For each iteration: the "chains", the "largest_error" of any target, the "relative_error"
    #: ‖E[h] − b‖ / ‖b‖, and the "norm" of λ.
    history: pd.DataFrame


class _Mirrored(np.random.Generator):
    """Gives each second chain the opposite of the noise before it."""

    def standard_normal(self, size: Any, dtype: Any) -> np.ndarray:  # type: ignore[override]
        half = super().standard_normal((size[0] // 2, *size[1:]), dtype)
        return np.stack([half, -half], axis=1).reshape(size)


@dataclass(frozen=True)
class _Trial:
    multipliers: np.ndarray
    #: E[h], and E[h] − b, which is −∇Γ, with its standard error.
    means: np.ndarray
    excess: np.ndarray
    standard_errors: np.ndarray
    #: The rows of the last few matrices.
    points: np.ndarray

    @property
    def error(self) -> float:
        return float(np.nan_to_num(np.abs(self.excess).max(), nan=np.inf, posinf=np.inf))

    @property
    def noise(self) -> float:
        return float(np.sqrt(np.mean(self.standard_errors**2)))


def tilt(chains: Chains, constraint: Constraint, multipliers: np.ndarray) -> Chains:
    """Return the chains of 7.53."""
    return chains.tilted(partial(constraint.pull, multipliers=multipliers))


def solve(
    chains: Chains,
    constraint: Constraint,
    rng: np.random.Generator,
    tolerance: float,
    *,
    iterations: int = MOST_ITERATIONS,
    most_chains: int = MOST_CHAINS,
    start: np.ndarray | None = None,
    nearest: bool = False,
    observe: Callable[[int, np.ndarray], None] = lambda chains, means: None,
) -> Multipliers:
    """Find λ such that every target is met within ``tolerance`` by the matrices that chains give.

    The chains grow in number until the typical standard error is within it too, or up to
    ``most_chains``. Each iteration's number of chains and E[h] go to ``observe``. For targets
    that may have no root, ``nearest`` seeks the least ‖E[h] − b‖.
    """
    seed, targets = int(rng.integers(2**63)), constraint.targets
    is_held = ~np.isnan(targets)
    history: list[tuple[int, float, float, float]] = []

    @np.errstate(all="ignore")
    def run(count: int, multipliers: np.ndarray) -> _Trial:
        means: list[np.ndarray] = []
        noise = _Mirrored(np.random.PCG64(seed))
        for draws in tilt(chains, constraint, multipliers).runs(count, noise):
            total = np.zeros(1)
            for batch in draws:
                total = total + [constraint.values(matrix).mean(axis=0) for matrix in batch]
            means.extend(total / chains.draws)
        pairs = np.reshape(means, (count // 2, 2, -1)).mean(axis=1)
        errors = pairs.std(axis=0, ddof=1) / np.sqrt(len(pairs))
        mean, points = pairs.mean(axis=0), np.vstack([*batch[:16]])
        trial = _Trial(multipliers, mean, (mean - np.nan_to_num(targets)) * is_held, errors, points)
        relative = np.linalg.norm(trial.excess) / (np.linalg.norm(targets[is_held]) or 1)
        history.append((count, trial.error, float(relative), float(np.linalg.norm(multipliers))))
        observe(count, mean)
        return trial

    count, most = _FIRST_CHAINS, max(most_chains // 2 * 2, _FIRST_CHAINS)
    multipliers = np.zeros(len(targets)) if start is None else start
    descend = _approach if nearest else partial(_descend, secants=[])

    def is_last(trial: _Trial) -> bool:
        return count == most or (count >= _LEAST_CHAINS and trial.noise <= tolerance)

    def is_met(trial: _Trial) -> bool:
        return trial.error <= (tolerance if is_last(trial) else max(tolerance, trial.noise))

    while True:
        budget = iterations - len(history)
        best = descend(partial(run, count), constraint, multipliers, is_met, budget)
        multipliers = best.multipliers
        # More chains smooth the error, but they do not bring a far target within reach.
        is_hopeless = count >= _LEAST_CHAINS and not best.error <= tolerance + 5 * best.noise
        if is_last(best) or is_hopeless or len(history) >= iterations:
            break
        count = min(4 * count, most)
    table, converged = history_table(history), is_last(best) and is_met(best)
    return Multipliers(multipliers, best.means, best.standard_errors, converged, table)


def history_table(rows: Any) -> pd.DataFrame:
    columns = ["chains", "largest_error", "relative_error", "norm"]
    return pd.DataFrame(rows, columns=columns).astype({"chains": int}).rename_axis("iteration")


def _descend(
    run: Callable[[np.ndarray], _Trial],
    constraint: Constraint,
    start: np.ndarray,
    is_met: Callable[[_Trial], bool],
    budget: int,
    secants: list[tuple[np.ndarray, np.ndarray]],
) -> _Trial:
    """Return the best trial of a descent on Γ, whose slope is known though its value is not."""
    best = here = run(start)
    reach, stalled = 0.5, 0
    for _ in range(budget - 1):
        if is_met(best) or stalled > _PATIENCE or np.isinf(here.error):
            break
        if not (hessian := constraint.hessian(here.points)).any():
            break
        step = _quasi_newton_step(hessian, secants, here.excess)
        # In the norm of Γ″, a length is about the move of E[h] in standard deviations.
        length = np.sqrt(step @ (hessian * step if hessian.ndim == 1 else hessian @ step))
        if not length > 0:
            break
        step, length = step * min(1, reach / length), min(length, reach)
        trial = run(here.multipliers + step)
        before, after = here.excess @ step, trial.excess @ step
        if -0.7 * before < after < np.inf and trial.error < 3 * here.error:
            if after < 0.99 * before:
                secants.append((step, here.excess - trial.excess))
            here, reach = trial, _GROWTH * max(length, reach / _GROWTH**2)
        else:
            reach = length * np.clip(np.nan_to_num(before / (before - after)), 0.1, 0.5)
        norms = [np.linalg.norm(each.excess) for each in (trial, best)]
        stalled = 0 if norms[0] < 0.99 * norms[1] else stalled + 1
        if norms[0] < norms[1] or is_met(trial):
            best = trial
    return best


def _approach(
    run: Callable[[np.ndarray], _Trial],
    constraint: Constraint,
    start: np.ndarray,
    is_met: Callable[[_Trial], bool],
    budget: int,
) -> _Trial:
    """Return the trial of least error, by Levenberg and Marquardt's damping of Newton's step.

    With no root, Γ falls without end, and a descent on it would leave the least error behind.
    Neither cov(h) nor the constraint's guess is the true Γ″, so they take turns as each stalls.
    """

    def covariance(points: np.ndarray) -> np.ndarray:
        values = constraint.values(points[evenly_spaced(len(points), _COVARIANCE_ROWS)])
        return np.atleast_2d(np.cov(values.T * ~np.isnan(constraint.targets)[:, None]))

    hessians, reaches, damping = (covariance, constraint.hessian), [0.5, 0.5], _FIRST_DAMPING
    here, turn, stalled = run(start), 0, 0
    for _ in range(min(budget, 2 * _PATIENCE) - 1):
        if is_met(here) or stalled > _PATIENCE // 2 or np.isinf(here.error):
            break
        sizes, axes = np.linalg.eigh(hessians[turn](here.points))
        if not sizes[-1] > 0:
            break
        along = here.excess @ axes * sizes / (sizes**2 + (damping * sizes[-1]) ** 2)
        length = np.sqrt(along**2 @ np.abs(sizes))
        taken = min(length, reaches[turn])
        trial = run(here.multipliers + axes @ along * taken / length)
        ratio = np.linalg.norm(trial.excess) / np.linalg.norm(here.excess)
        if ratio < 1:
            here, reaches[turn] = trial, 1.5 * taken
            if ratio > 0.98 and taken == length:
                damping = max(damping / 2, _LEAST_DAMPING)
        else:
            reaches[turn], damping = taken / 2, min(2 * damping, _FIRST_DAMPING)
        stalled = 0 if ratio < 0.995 else stalled + 1
        turn = (turn + (not ratio < 1 or stalled > 1)) % 2
    return here


def _quasi_newton_step(
    hessian: np.ndarray, secants: list[tuple[np.ndarray, np.ndarray]], excess: np.ndarray
) -> np.ndarray:
    """Return Γ″⁻¹ ``excess``, by the two loops of BFGS over pairs of changes of λ and of ∇Γ."""
    inverse = linalg.pinvh(hessian, rtol=1e-8) if hessian.ndim == 2 else 1 / hessian
    apply = partial(np.matmul if hessian.ndim == 2 else np.multiply, inverse)
    step, shares = excess.copy(), []
    for move, change in reversed(secants):
        shares.append(move @ step / (move @ change))
        step -= shares[-1] * change
    step = apply(step)
    if secants:
        move, change = secants[-1]
        step *= move @ change / (change @ apply(change))
    for (move, change), share in zip(secants, reversed(shares), strict=True):
        step += (share - change @ step / (move @ change)) * move
    return step
