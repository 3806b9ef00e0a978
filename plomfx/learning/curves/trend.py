"""The mean of many columns as a function of the inputs, by their principal components."""

from dataclasses import dataclass

import numpy as np

from plomfx.surrogates import Model, Observations, TableRows, column_models

#: Components are fitted until this many in a row show no trend, or until there are so many.
_PATIENCE, _MOST_COMPONENTS = 3, 40
#: The fitting also ends once the others hold less than this share of the held-out error.
_NEGLIGIBLE = 0.01


def principal_scores(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the (rows, components) scores of centred columns, of variance 1, and their shares."""
    if len(values) <= values.shape[1]:
        variances, vectors = np.linalg.eigh(values @ values.T)
    else:
        variances, axes = np.linalg.eigh(values.T @ values)
        vectors = values @ axes / np.sqrt(variances.clip(1e-300))
    kept = np.flatnonzero(variances > 1e-13 * variances[-1] + 1e-280)[::-1]
    vectors = vectors[:, kept] * np.sign(np.sqrt(np.arange(len(values))) @ vectors[:, kept])
    return np.sqrt(len(values)) * vectors, variances[kept] / variances[kept].sum()


@dataclass(frozen=True)
class Trend:
    """μ(x) = mean + Σ mₖ(x) φₖ, with a surrogate mₖ for each leading component.

    The other components count as scatter.
    """

    mean: np.ndarray
    #: φ, with shape (components, columns), and the variance that those leave in each column.
    loadings: np.ndarray
    rest: np.ndarray
    #: The surrogates, each with the positions of its components.
    models: list[tuple[np.ndarray, Model]]
    #: Whether the rows' groups are the user's, so that a group's effect is scatter.
    is_labelled: bool

    @classmethod
    def fit(
        cls,
        rows: TableRows,
        features: np.ndarray,
        values: np.ndarray,
        scales: np.ndarray | float,
        method: str,
    ) -> "Trend":
        """The components are those of the (rows, columns) ``values`` over their ``scales``."""
        mean = values[0] + (values - values[0]).mean(axis=0)
        centred = values - mean
        scores, shares = principal_scores(centred / scales)
        table = Observations.of(features, scores[:, :_MOST_COMPONENTS], rows.groups)
        models, missed, flat = [], 0.0, 0
        for columns, model in column_models(table, rows.found is None, method):
            models.append((columns, model))
            means = model.held_out(holds_groups_out(rows))[0].reshape(len(values), -1)
            errors = np.mean((scores[:, columns] - means) ** 2, axis=0)
            missed += errors @ shares[columns]
            flat = flat + 1 if errors.min() > 1 - 4 / len(values) else 0
            done = np.concatenate([each for each, _ in models])
            if flat >= _PATIENCE or 1 - shares[done].sum() < _NEGLIGIBLE * missed:
                break
        used = np.concatenate([[], *(each for each, _ in models)]).astype(int)
        loadings = scores[:, used].T @ centred / len(values)
        centred -= scores[:, used] @ loadings
        rest = np.einsum("ij,ij->j", centred, centred) / len(values)
        return cls(mean, loadings, rest, models, rows.found is None)

    def forecast(self, features: np.ndarray, groups: np.ndarray) -> "Forecast":
        return self._combined([x.forecast(features, groups) for _, x in self.models], len(groups))

    def held_out(self, rows: TableRows) -> "Forecast":
        whole_groups = holds_groups_out(rows)
        return self._combined([x.held_out(whole_groups) for _, x in self.models], len(rows))

    def _combined(self, found: list[tuple[np.ndarray, np.ndarray]], count: int) -> "Forecast":
        means, variances = (
            np.column_stack([np.empty((count, 0)), *(each[k] for each in found)]) for k in (0, 1)
        )
        noise, shared = np.zeros((2, 0))
        for columns, model in self.models:
            noise = np.append(noise, np.broadcast_to(model.noise_variance, len(columns)))
            shared = np.append(shared, [model.group_variance * self.is_labelled] * len(columns))
        squares = self.loadings**2
        errors = (variances - shared).clip(0) @ squares
        deviations = np.sqrt(errors + ((noise + shared) @ squares + self.rest))
        return Forecast(self.mean + means @ self.loadings, deviations, np.sqrt(errors))


@dataclass(frozen=True)
class Forecast:
    """At each point and column: the mean, the deviation of a new row, and the mean's own error."""

    means: np.ndarray
    deviations: np.ndarray
    errors: np.ndarray


def holds_groups_out(rows: TableRows) -> bool:
    """A few repeated designs would not show the scatter's law, so single rows are held out."""
    return rows.group_count >= (5 if rows.found is None else 25)
