"""Ways to write an array so that it changes simply with the inputs."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from plomfx.columns import floor_of, trend_of
from plomfx.learning.curves.alignment import Alignment
from plomfx.learning.curves.landmarks import find_landmarks

#: Sizes that differ by less than this share of the values' scatter are not worth a part.
_LEAST_SIZE_SHARE = 0.2
#: An alignment is of no use if it leaves more than this share of the differences between slopes.
_MOST_LEFT = 0.85


@dataclass(frozen=True)
class Coordinates:
    """An array y is a u(γ⁻¹) or exp u(γ⁻¹), with a size a and a warp γ.

    Its parts are u, and then log a and the landmarks of γ where it has those.
    """

    is_logged: bool = False
    is_sized: bool = False
    alignment: Alignment | None = None
    #: 1 for a curve that never falls, and −1 for one that never rises.
    trend: int = 0
    #: The level that many entries rest on, as around a hot spot. With one, y is that plus u².
    floor: float | None = None

    @classmethod
    def candidates(
        cls, values: np.ndarray, has_one_unit: bool, is_curve: bool
    ) -> Iterator[tuple["Coordinates", list[np.ndarray]]]:
        """Yield those that may suit some (rows, entries) ``values``, each with its parts."""
        plain, sizes = cls(trend=trend_of(values) if is_curve else 0), _sizes(values)
        forms = [plain]
        if has_one_unit and (floor := floor_of(values)) is not None:
            forms.append(replace(plain, floor=floor))
        if has_one_unit and sizes.all() and sizes.std() > _LEAST_SIZE_SHARE * _scatter(values):
            forms.append(replace(plain, is_sized=True))
        if (values > 0).all():
            forms.append(replace(plain, is_logged=True))
        for form in forms:
            parts = form.encode(values)
            yield form, parts
            # The last form without a floor is the one to align.
            if form.floor is None:
                best, (shapes, *others) = form, parts
        if is_curve and (landmarks := find_landmarks(shapes)).size:
            alignment = Alignment.of(landmarks, values.shape[1])
            aligned = alignment.aligned(shapes, landmarks)
            if _unlikeness(aligned) < _MOST_LEFT * _unlikeness(shapes):
                yield replace(best, alignment=alignment), [aligned, *others, landmarks]

    def encode(self, values: np.ndarray) -> list[np.ndarray]:
        """Return the parts, but for an alignment."""
        if self.floor is not None:
            return [np.sqrt((values - self.floor).clip(0))]
        if self.is_sized:
            sizes = _sizes(values)[:, None]
            return [values / sizes, np.log(sizes)]
        return [np.log(values) if self.is_logged else values]

    def combine(self, parts: list[np.ndarray]) -> np.ndarray:
        """Return the (rows, entries) values, or their logarithms if it ``is_logged``."""
        if self.floor is not None:
            return self.floor + parts[0].clip(0) ** 2
        values = self.alignment.restored(parts[0], parts[-1]) if self.alignment else parts[0]
        return values * np.exp(parts[1].clip(max=300)) if self.is_sized else values

    def decode(self, parts: list[np.ndarray]) -> np.ndarray:
        values = self.restore(self.combine(parts))
        return self.trend * np.sort(self.trend * values) if self.trend else values

    def restore(self, values: np.ndarray) -> np.ndarray:
        return np.exp(values.clip(max=300)) if self.is_logged else values

    @property
    def is_pointwise(self) -> bool:
        """Whether each entry follows from its own coordinate alone."""
        return self.floor is None and not (self.is_sized or self.alignment)


def entries_to_model(values: np.ndarray, is_curve: bool) -> np.ndarray:
    """Mark the entries that vary. A curve's fixed ones go along, as room for its warps.

    They do not where that would rule out logarithms.
    """
    least = values.min(axis=0)
    varies = values.max(axis=0) > least
    if not (is_curve and varies.any()):
        return varies
    return least > 0 if least[varies].min() > 0 else np.ones_like(varies)


def _sizes(values: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("ij,ij->i", values, values) / values.shape[1])


def _unlikeness(curves: np.ndarray) -> float:
    """Return how much the curves' slopes differ."""
    return _scatter(np.diff(curves)) * curves.shape[1]


def _scatter(values: np.ndarray) -> float:
    return float(np.sqrt(values.var(axis=0).mean()))
