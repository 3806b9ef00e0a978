"""Checks of a model's parameters, with messages that give the admissible range."""

import numpy as np
from numpy.typing import ArrayLike


def check_dispersion(
    value: float, limit: float, name: str = "dispersion", *, zero: bool = True
) -> float:
    if not (0 < value < limit or (zero and value == 0)):
        least = "at least 0" if zero else "above 0"
        raise ValueError(f"{name} must be {least} and below {limit:.4g}: {value}")
    return float(value)


def symmetric(matrices: ArrayLike, name: str) -> np.ndarray:
    """Return one or more finite symmetric matrices as a new array."""
    values = np.array(matrices, dtype=float)
    if values.ndim < 2 or values.shape[-1] != values.shape[-2] or not values.shape[-1]:
        raise ValueError(f"{name} must be a square matrix, not of shape {values.shape}")
    if not np.isfinite(values).all():
        raise ValueError(f"{name} must have finite entries")
    if np.abs(values - values.mT).max(initial=0) > 1e-6 * np.abs(values).max(initial=0):
        raise ValueError(f"{name} must be symmetric")
    return (values + values.mT) / 2


def positive_definite(matrices: ArrayLike, name: str) -> np.ndarray:
    """Return one or more symmetric positive-definite matrices as a new array."""
    values = symmetric(matrices, name)
    try:
        np.linalg.cholesky(values)
    except np.linalg.LinAlgError:
        raise ValueError(
            f"{name} must be positive definite, with every eigenvalue above 0, but it has an "
            f"eigenvalue {np.linalg.eigvalsh(values).min():.4g}"
        ) from None
    return values


def symmetric_power(matrices: np.ndarray, power: float) -> np.ndarray:
    """Raise positive-definite matrices to a power. Round-off below zero counts as zero."""
    eigenvalues, vectors = np.linalg.eigh(matrices)
    return (vectors * eigenvalues.clip(0)[..., None, :] ** power) @ vectors.mT
