"""The mean, the root mean square and the standard deviation."""

import abc

import numpy as np
from scipy import stats

from plomfx.design.statistics.statistic import Statistic
from plomfx.estimate import CONFIDENCE, Estimate, estimate_mean


class Equivariant(Statistic):
    """A statistic that scales with the output, and shifts with it unless ``of_family`` differs."""

    has_output_unit = True

    def of_constants(self, values: np.ndarray) -> np.ndarray:
        return self.of_family(values, np.zeros_like(values), np.array([-1.0, 1.0]))

    def of_family(self, location: np.ndarray, scale: np.ndarray, shapes: np.ndarray) -> np.ndarray:
        return location + scale * self.value(shapes)

    def of_log_family(
        self, location: np.ndarray, scale: np.ndarray, shapes: np.ndarray
    ) -> np.ndarray:
        """It is exp(μ) times the value for μ = 0."""
        scales = np.linspace(0, scale.max(), 12) if np.ptp(scale) else scale.ravel()[:1]
        values = [self.value(np.exp((x * shapes).clip(max=100))) for x in scales]
        return np.exp(location.clip(max=300)) * np.interp(scale, scales, values)

    def output_behind(self, value: float, sample: np.ndarray, worst: int) -> float:
        return value


class Moment(Equivariant):
    """A statistic with Student's interval, which is widened where the sample has an outlier."""

    @abc.abstractmethod
    def _nominal(self, sample: np.ndarray, confidence: float) -> Estimate: ...

    def estimate(self, sample: np.ndarray, confidence: float = CONFIDENCE) -> Estimate:
        return self._with_unseen(sample, confidence, ())


class mean(Moment):
    """E[Y]."""

    is_average = True

    def _nominal(self, sample: np.ndarray, confidence: float) -> Estimate:
        return estimate_mean(sample, confidence)

    def terms(self, sample: np.ndarray) -> list[np.ndarray]:
        return [sample]


class rms(Moment):
    """√E[Y²]."""

    range = (0, np.inf)
    is_average = True

    def _nominal(self, sample: np.ndarray, confidence: float) -> Estimate:
        return estimate_mean(sample**2, confidence).sqrt()

    def of_family(self, location: np.ndarray, scale: np.ndarray, shapes: np.ndarray) -> np.ndarray:
        return np.hypot(location, scale * shapes.std())

    def terms(self, sample: np.ndarray) -> list[np.ndarray]:
        return [sample**2]

    def of_means(self, *means: np.ndarray) -> np.ndarray:
        return np.sqrt(means[0].clip(0))

    def output_behind(self, value: float, sample: np.ndarray, worst: int) -> float:
        return np.copysign(value, sample.mean())


class std(Moment):
    """√E[(Y − E[Y])²]."""

    range = (0, np.inf)
    shifts_with_output = False

    def _nominal(self, sample: np.ndarray, confidence: float) -> Estimate:
        squares = (sample - sample.mean()) ** 2 * len(sample) / (len(sample) - 1)
        observed = estimate_mean(squares, confidence)
        # Small samples understate the kurtosis, so the interval is at least a Gaussian's.
        tails = [(1 + confidence) / 2, (1 - confidence) / 2]
        low, high = observed.value * (len(sample) - 1) / stats.chi2.ppf(tails, len(sample) - 1)
        return Estimate(observed.value, min(low, observed.low), max(high, observed.high)).sqrt()

    def of_family(self, location: np.ndarray, scale: np.ndarray, shapes: np.ndarray) -> np.ndarray:
        return scale * shapes.std() + np.zeros_like(location)

    def terms(self, sample: np.ndarray) -> list[np.ndarray]:
        return [sample, sample**2]

    def of_means(self, *means: np.ndarray) -> np.ndarray:
        return np.sqrt((means[1] - means[0] ** 2).clip(0))

    def output_behind(self, value: float, sample: np.ndarray, worst: int) -> float:
        return sample.mean() + np.copysign(value, sample.mean())
