"""What a surface forecasts for each of its rows from the others."""

import dataclasses
from dataclasses import dataclass

import numpy as np

from plomfx.surrogates.observations import shuffled_groups
from plomfx.surrogates.tables.process import TableProcess, design_numbers
from plomfx.surrogates.tables.surface import Surface

#: With fewer independent rows than this for each setting, the settings flatter their own rows.
_ROWS_PER_SETTING = 15
_FOLDS = 4


@dataclass(frozen=True)
class HeldOut:
    """The forecasts that an output's scatter is fitted to."""

    surface: Surface
    means: np.ndarray
    #: The standard error of each mean, and the variance of each row about its true mean.
    errors: np.ndarray
    noise: np.ndarray
    #: The sets of rows that were held out at once, from 0.
    groups: np.ndarray
    #: What kernels see of the rows: their features, and then the index if there is one.
    features: np.ndarray
    has_index: bool
    #: How much more new rows will miss than these, which helped to choose the settings.
    optimism: float

    @classmethod
    def of(cls, surface: Surface, whole_groups: bool) -> "HeldOut":
        """Where rows are few, each fold's forecasts come from settings that did not see it."""
        rows, model = surface.rows, surface.model
        whole_groups = whole_groups or rows.found is None
        features, groups = rows.encoded(surface.features), rows.held_together(whole_groups)
        means, errors = surface.held_out(whole_groups)
        noise = np.multiply.outer(surface.scales**2, surface.noise_variance)
        settings, count = min(features.shape[1], 20) + 3, groups.max() + 1
        optimism = 1 + settings / (2 * count)
        index = index_of(surface, whole_groups)
        if isinstance(model, TableProcess) and 2 * _FOLDS <= count < _ROWS_PER_SETTING * settings:
            folds = shuffled_groups(groups if whole_groups else model.cells) % _FOLDS
            for held in folds == np.unique(folds)[:, None] if np.ptp(folds) else ():
                blind = dataclasses.replace(surface, model=model.tuned_on(~held))
                means[held], errors[held] = (x[held] for x in blind.held_out(whole_groups))
                noise[held] = surface.scales[held] ** 2 * blind.noise_variance
                if index is not None:
                    index[held] = _index(blind, whole_groups)[held]
            optimism = 1 + 2 / count
        features = features if index is None else np.column_stack([features, index])
        return cls(surface, means, errors, noise, groups, features, index is not None, optimism)

    @property
    def independent(self) -> int:
        return self.groups.max() + 1

    @property
    def residuals(self) -> np.ndarray:
        """Each row's miss over the deviation that the surface expected of it."""
        return (self.surface.values - self.means) / np.sqrt(self.errors**2 + self.noise + 1e-300)

    def features_at(self, features: np.ndarray, means: np.ndarray) -> np.ndarray:
        return (
            np.column_stack([features, self.surface.units(means)]) if self.has_index else features
        )


def index_of(surface: Surface, whole_groups: bool) -> np.ndarray | None:
    """Return each row's standardized mean from the other designs, if it sums up several inputs.

    Kernels take it as one more feature. In any other case it would only betray the row's own
    output, by leaning away from it.
    """
    rows, values = surface.rows, surface.values
    if values.ndim > 1 or rows.inputs.shape[1] < 2 or design_numbers(rows.fills[0]).max() < 30:
        return None
    index = _index(surface, whole_groups)
    return index if np.var(surface.units(values) - index) < 0.8 else None


def _index(surface: Surface, whole_groups: bool) -> np.ndarray:
    return surface.units(surface.held_out(whole_groups or not surface.rows.has_specimens)[0])
