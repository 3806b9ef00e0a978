"""What the runs at one design show. Only runs that are independent and complete bound anything."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from plomfx.design.control import control_columns, controlled_estimate
from plomfx.design.copies import may_tie_by_chance
from plomfx.design.randomness import Randomness
from plomfx.design.statistics import Constraint, Statistic
from plomfx.estimate import CONFIDENCE, Estimate, are_equal
from plomfx.runs import succeeded

#: A mesh's error below this share of a value is too small to list.
NEGLIGIBLE = 5e-4


@dataclass(frozen=True)
class ErrorParts:
    """The two parts of a statistic's interval."""

    #: The statistic on the model's own mesh, with the interval that its runs give.
    sampling: Estimate
    #: What a converged mesh would add to it.
    mesh: Estimate

    @property
    def is_negligible(self) -> bool:
        return max(-self.mesh.low, self.mesh.high) <= NEGLIGIBLE * abs(self.sampling.value)

    @property
    def columns(self) -> dict[str, float]:
        ends = {"sampling low": self.sampling.low, "sampling high": self.sampling.high}
        return ends | {"mesh error": self.mesh.value if np.isfinite(self.mesh.high) else np.inf}

    @property
    def is_exact(self) -> bool:
        """Whether neither part is worth showing, as for a mass."""
        return self.is_negligible and self.sampling.low == self.sampling.high

    def with_worst_mesh(self, constraint: Constraint) -> Estimate:
        """Return the interval that more runs would narrow, where the mesh's error may put it."""
        return Estimate(*np.add(astuple(self.sampling), constraint.worst(self.mesh)))

    def __str__(self) -> str:
        low, high = self.sampling.low, self.sampling.high
        change, digits = float(f"{self.mesh.value:.2g}"), self.sampling.digits()
        mesh = f"{change:+g}" if np.isfinite(self.mesh.high) else "unbounded"
        return f"sampling [{low:.{digits}g}, {high:.{digits}g}], mesh {mesh}"


@dataclass(frozen=True)
class Finding:
    estimate: Estimate
    #: What makes the interval wider than the number of runs would suggest, as a sentence.
    doubt: str = ""
    #: If the interval includes the error of a mesh.
    parts: ErrorParts | None = None


@dataclass(frozen=True)
class Evidence:
    #: A row for each realization. The two of a mirrored pair follow each other.
    runs: pd.DataFrame
    randomness: Randomness
    #: For each output, extreme values that the study's other runs show to be possible here.
    extremes: Mapping[str, Sequence[float]] = field(default_factory=dict)

    def find(self, statistic: Statistic, worst: int, confidence: float = CONFIDENCE) -> Finding:
        """Estimate a statistic. Failed runs count as large if ``worst`` is 1, or small if −1.

        With 0, they only widen the interval.
        """
        name = statistic.output
        if (value := self._only_value(name)) is not None:
            return self._of_constant(statistic, value)
        if self._is_controlled(name) and not self._failed:
            cheap, full = map(self._sample, control_columns(name))
            unseen = self._unseen(name)
            return Finding(controlled_estimate(statistic, cheap, full, confidence, unseen))
        return self._of_sample(statistic, worst, confidence)

    def is_constant(self, name: str) -> bool:
        """Return whether an output had one value in all the runs that gave it."""
        samples = self._values(name)
        return len(samples[0]) > 1 and all(are_equal(each) for each in samples if len(each))

    def _only_value(self, name: str) -> float | None:
        """Return an output's value, if nothing suggests that it could have another here."""
        samples = self._values(name)
        may_differ = name in self.randomness.outcomes or len(self._unseen(name))
        if self.is_constant(name) and not may_differ and len(samples[-1]):
            return samples[-1][0]
        return samples[0][0] if self.randomness.is_deterministic and len(samples[0]) else None

    def _of_sample(self, statistic: Statistic, worst: int, confidence: float) -> Finding:
        name, sample = statistic.output, self._sample(statistic.output)
        estimate = statistic.estimate_with_gaps(sample, worst, confidence, self._unseen(name))
        if np.isnan(sample).any() and not statistic.is_robust:
            return Finding(estimate, self._about_failures(statistic, sample))
        if self._distinct is not None:
            fewer = statistic.estimate_with_gaps(self._distinct[name].to_numpy(), worst, confidence)
            ends = min(estimate.low, fewer.low), max(estimate.high, fewer.high)
            return Finding(Estimate(estimate.value, *ends), self._about_replays())
        if self.is_constant(name) and not statistic.is_robust:
            is_event = sample.flat[0] in (0, 1)
            advice = f" For a probability, use exceedance({name}, 0.5)." * is_event
            return Finding(estimate, f"{self._about_equal_values(name)}{advice}")
        if not statistic.is_robust and (estimate.low, estimate.high) == statistic.range:
            doubt = f"These runs do not bound {statistic}, since they show none of its scatter."
            return Finding(estimate, doubt)
        return Finding(estimate)

    def _of_constant(self, statistic: Statistic, value: float) -> Finding:
        """Take an output as exact only if the model is not random, or shows that elsewhere."""
        name, exact = statistic.output, statistic.of_constants(np.array([value]))[0]
        if not statistic.is_average:
            doubt = (
                f"Nothing varied: {name} is the same in every run of this design, so {statistic} "
                "is not known. If it should be random, the model ignores rng or fixes its own "
                f"seed. If not, use mean({name})."
            )
        elif self.randomness.is_deterministic or (self._shows_randomness and value != 0):
            return Finding(Estimate(exact, exact, exact))
        else:
            doubt = self._about_equal_values(name)
        return Finding(Estimate(exact, *statistic.range), doubt)

    def _unseen(self, name: str) -> Sequence[float]:
        """Return values that an output can have here, whether or not these runs gave them."""
        return self.randomness.outcomes.get(name, self.extremes.get(name, ()))

    def _is_controlled(self, name: str) -> bool:
        """Return whether a cheap model made these runs, and the full one repeated some."""
        return not np.isnan(self._sample(control_columns(name)[0])).all()

    def _values(self, name: str) -> list[np.ndarray]:
        """Return the values that an output had: the cheap model's if it ran, and the full one's."""
        samples = map(self._sample, control_columns(name) if self._is_controlled(name) else [name])
        return [each[~np.isnan(each)] for each in samples]

    def _sample(self, column: str) -> np.ndarray:
        """Return a column, with a row for each mirrored pair if there are pairs."""
        if column not in self.runs:
            return np.array([np.nan])
        values = self.runs[column].to_numpy(float)
        values = np.where(np.isfinite(values), values, np.nan)
        return values.reshape(-1, 2) if self._is_paired else values

    @cached_property
    def _is_paired(self) -> bool:
        return bool(self.runs["mirrored"].any())

    @cached_property
    def _failed(self) -> int:
        return int((~succeeded(self.runs)).sum())

    @cached_property
    def _varying(self) -> list[str]:
        return [name for name in self.randomness.outputs if not self.is_constant(name)]

    @property
    def _shows_randomness(self) -> bool:
        """Whether another output accounts for the random numbers that the model draws."""
        return bool(self._varying or self.randomness.outcomes)

    @cached_property
    def _distinct(self) -> pd.DataFrame | None:
        """The runs without copies, if a generator of the model's own may have replayed draws.

        Runs that draw from the study are independent, however many agree. Where that is not
        known, values with few digits or few outcomes may agree by chance.
        """
        if self.randomness.draws or not self._varying:
            return None
        values = self.runs[self._varying]
        copies = values.duplicated() & values.notna().all(axis=1)
        if self.randomness.draws is None and copies.any() and may_tie_by_chance(values):
            return None
        return self.runs[~copies] if copies.any() else None

    def _about_failures(self, statistic: Statistic, sample: np.ndarray) -> str:
        failed = np.isnan(sample).reshape(len(sample), -1).any(axis=1)
        if (~failed).sum() < 2:
            return f"Too few runs of this design gave {statistic.output}."
        rest = statistic.estimate(sample[~failed])
        return (
            f"The runs that gave no {statistic.output} could have had any value, so {statistic} "
            f"has no bounds; the others give {rest}."
        )

    def _about_replays(self) -> str:
        assert self._distinct is not None
        return (
            f"Only {len(self._distinct)} of the {len(self.runs)} runs at this design differ, and "
            "the intervals count the copies once. A generator of the model's own may be replaying "
            "its draws; take them from rng."
        )

    def _about_equal_values(self, name: str) -> str:
        return (
            f"Nothing varied: {name} is the same in all {len(self.runs)} runs of this design. That "
            "does not rule out a rare event, or a seed that the model fixes itself."
        )
