"""The law of one array at any point, in the coordinates that predict held-out rows best."""

from dataclasses import dataclass

import numpy as np

from plomfx.columns import ArrayColumns
from plomfx.learning.curves.coordinates import Coordinates
from plomfx.learning.curves.scatter import Part, held_together
from plomfx.learning.curves.trend import Forecast
from plomfx.surrogates import Standardizer, TableRows, evenly_spaced

#: Coordinates are compared on so many entries of a field, and on so many rows and draws for each.
_JUDGED_ENTRIES, _JUDGED_ROWS, _JUDGED_DRAWS = 2000, 100, 40


@dataclass(frozen=True)
class ArrayLaw:
    coordinates: Coordinates
    parts: list[Part]

    @classmethod
    def fit(
        cls,
        rows: TableRows,
        features: np.ndarray,
        values: np.ndarray,
        kind: ArrayColumns,
        method: str,
    ) -> "ArrayLaw":
        """Take the coordinates with the least energy score. Only a curve may be warped."""
        has_one_unit, is_curve = kind.has_one_unit, kind.is_curve

        def law(coordinates: Coordinates, parts: list[np.ndarray]) -> ArrayLaw:
            scales = [_scales(part, has_one_unit) for part in parts]
            pairs = zip(parts, scales, strict=True)
            return cls(
                coordinates, [Part.fit(rows, features, *each, method, is_curve) for each in pairs]
            )

        some = values
        if not is_curve and values.shape[1] > _JUDGED_ENTRIES:
            # The least value goes along, since it decides whether there are logarithms.
            least = values.min(axis=0).argmin()
            some = values[:, np.append(evenly_spaced(values.shape[1], _JUDGED_ENTRIES), least)]
        laws = [law(*each) for each in Coordinates.candidates(some, has_one_unit, is_curve)]
        # The array's own unit stresses its large entries, and their deviations stress all alike.
        scales = [_scales(some, each) for each in {has_one_unit, False}]
        best = (
            min(laws, key=lambda x: x.energy_scores(rows, some, scales).prod())
            if laws[1:]
            else laws[0]
        )
        if some is values:
            return best
        return law(best.coordinates, best.coordinates.encode(values))

    def members(
        self, forecasts: list[Forecast], point: int, shapes: list[np.ndarray]
    ) -> np.ndarray:
        """Return the array, or its logarithm, at one point for many ε of each part."""
        parts = [x.deviations[point] * y for x, y in zip(forecasts, shapes, strict=True)]
        for part, forecast in zip(parts, forecasts, strict=True):
            part += forecast.means[point]
        return self.coordinates.combine(parts)

    def held_out(self, rows: TableRows) -> list[Forecast]:
        return [part.held_out(rows) for part in self.parts]

    def energy_scores(
        self, rows: TableRows, values: np.ndarray, scales: list[np.ndarray]
    ) -> np.ndarray:
        """Return the mean E‖Y − y‖ − E‖Y − Y′‖ / 2 of held-out rows y, on each of some scales."""
        forecasts, groups, scores = self.held_out(rows), held_together(rows), []
        for i in evenly_spaced(len(rows), _JUDGED_ROWS):
            others = np.roll(np.flatnonzero(groups != groups[i]), -i)
            others = others[evenly_spaced(len(others), _JUDGED_DRAWS)]
            shapes = [part.shapes[others] for part in self.parts]
            misses = self.coordinates.restore(self.members(forecasts, i, shapes)) - values[i]
            scores.append([_energy_score(misses / each) for each in scales])
        return np.mean(scores, axis=0)


def _energy_score(misses: np.ndarray) -> float:
    if not np.abs(misses).max() < 1e100:
        return 1e100
    products = misses @ misses.T
    squares = products.diagonal()
    distances = np.sqrt((squares[:, None] + squares - 2 * products).clip(0))
    spread = distances.sum() / max(2 * len(misses) * (len(misses) - 1), 1)
    return abs(np.sqrt(squares).mean() - spread)


def _scales(values: np.ndarray, has_one_unit: bool) -> np.ndarray:
    return np.ones(values.shape[1]) if has_one_unit else Standardizer.fit(values).scale
