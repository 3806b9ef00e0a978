"""The learned rows behind the kernel conditionals, and the settings of those."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from plomfx.surrogates import check_bandwidth

#: The name of the kernel conditionals among the methods.
KERNEL_METHOD = "kde"


@dataclass(frozen=True)
class KernelSettings:
    """None leaves a setting to the model."""

    #: s, in standard deviations of each learned column.
    bandwidth: float | None = None
    learned_rows: int | None = None

    def __post_init__(self) -> None:
        check_bandwidth(self.bandwidth)
        rows = self.learned_rows
        if rows is not None and not (isinstance(rows, int | np.integer) and rows > 1):
            raise ValueError(f"learned_rows must be a whole number, at least 2: {rows!r}")


@dataclass
class LearnedSet:
    """Rows of all columns, with codes for levels. The last set that was asked for is kept."""

    #: Whether the conditionals are as published, and are what the method "auto" means.
    is_published: bool
    count: int
    #: Returns so many rows, the same at each call. Without it there are only the ``kept`` ones.
    draw: Callable[[int], np.ndarray] | None
    kept: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))

    def rows(self, count: int | None) -> np.ndarray:
        count = count or self.count
        if self.draw and len(self.kept) != count:
            self.kept = self.draw(count)
        if count > len(self.kept):
            raise ValueError(f"learned_rows is {count:,}, but there are only {len(self.kept):,}")
        return self.kept[:count]
