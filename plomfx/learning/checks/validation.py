"""Held-out checks that say whether a model can be trusted."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats
from scipy.spatial.distance import cdist

from plomfx.surrogates import Standardizer, evenly_spaced

_MOST_ROWS = 2000
_ROWS_PER_COMPONENT = 5


@dataclass(frozen=True)
class HeldOutCheck:
    question: str
    finding: str
    passed: bool


@dataclass(frozen=True)
class Validation:
    """The checks of a model that was fitted without a fifth of the independent rows."""

    checks: list[HeldOutCheck]
    #: For predictions: the held-out rows' outputs, and their mean, q05 and q95, by output.
    predictions: pd.DataFrame | None = None

    @property
    def trusted(self) -> bool:
        return all(check.passed for check in self.checks)

    @property
    def verdict(self) -> str:
        if self.trusted:
            return "You can trust this model within the data's range: it passed every check."
        failed = [check.finding for check in self.checks if not check.passed]
        more = f" And {len(failed) - 3} more." if len(failed) > 3 else ""
        return f"Do not rely on this model without care. {' '.join(failed[:3])}{more}"

    def table(self) -> pd.DataFrame:
        rows = {c.question: ("yes" if c.passed else "NO", c.finding) for c in self.checks}
        return pd.DataFrame.from_dict(rows, orient="index", columns=["passed", "finding"])

    def __str__(self) -> str:
        return self.verdict


def energy_distance(a: np.ndarray, b: np.ndarray) -> float:
    """Return 2 E‖A − B‖ − E‖A − A′‖ − E‖B − B′‖ between two samples."""
    return float(2 * cdist(a, b).mean() - cdist(a, a).mean() - cdist(b, b).mean())


def check_rows(
    training: np.ndarray,
    held: np.ndarray,
    learned: np.ndarray,
    groups: int,
    components: int | list[int],
) -> list[HeldOutCheck]:
    """Judge rows that were learned from ``training`` by the ``held`` rows."""
    standardize = Standardizer.fit(np.vstack([training, held]))
    training, held, learned = (standardize(x) for x in (training, held, learned))
    low, high = np.quantile(learned, [0.05, 0.95], axis=0)
    inside = ((held >= low) & (held <= high)).mean()
    training, held, learned = (
        x[evenly_spaced(len(x), _MOST_ROWS)] for x in (training, held, learned)
    )
    own = energy_distance(training, held)
    typical = cdist(held, training).mean()
    ratio = energy_distance(learned, held) / max(own, typical * (1 / len(held) + 1 / len(training)))
    dimension = int(np.max(components))
    needed = max(30, _ROWS_PER_COMPONENT * dimension)
    return [
        HeldOutCheck(
            "Are there enough rows?",
            f"There are {groups} independent rows for {dimension} dimensions, which need {needed}.",
            groups >= needed,
        ),
        HeldOutCheck(
            "Do learned rows match unseen ones?",
            f"Their energy distance to held-out rows is {ratio:.2f} times the training rows' own.",
            ratio <= 1.5,
        ),
        HeldOutCheck(
            "Do they span unseen values?",
            f"{inside:.0%} of held-out values lie in the learned 90 % range.",
            inside >= _least_coverage(len(held)),
        ),
    ]


def check_predictions(
    predictions: pd.DataFrame, outputs: Sequence[Hashable], groups: int
) -> list[HeldOutCheck]:
    """Judge each output's mean and 90 % interval; ``groups`` of rows were held out."""
    checks = [
        HeldOutCheck(
            "Are there enough rows?",
            f"{groups} independent rows were held out; 6 or more are wanted.",
            groups >= 6,
        )
    ]
    for name in outputs:
        real, mean, low, high = (predictions[kind][name] for kind in ("real", "mean", "q05", "q95"))
        slack = 1e-6 * np.ptp(real)
        inside = ((real >= low - slack) & (real <= high + slack)).mean()
        explained = 1 - ((real - mean) ** 2).mean() / real.var(ddof=0) if np.ptp(real) else 1.0
        finding = (
            f"For {name}, the mean explains {max(explained, 0):.0%} of the held-out variance, "
            f"and the 90 % interval holds {inside:.0%} of the values."
        )
        passed = explained >= 0.1 and inside >= _least_coverage(groups, len(outputs))
        checks.append(HeldOutCheck(f"Is {name} predicted?", finding, bool(passed)))
    return checks


def _least_coverage(rows: int, checks: int = 1) -> float:
    """The coverage below which 90 % intervals are too narrow, beyond chance and in earnest."""
    return min(0.85, stats.binom.ppf(0.01 / checks, rows, 0.9) / rows)
