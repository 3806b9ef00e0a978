"""Families of curves and fields. Each maps (runs, inputs) in [0, 1] to (runs, entries) values."""

import numpy as np

_GRID = np.linspace(0, 1, 200)


def _scatter(design, spread, rng):
    return rng.lognormal(0, spread, (len(design), 1))


def resonance(design, rng):
    """One mode. The inputs are the stiffness and the damping, and both scatter."""
    ratio = (0.4 + 1.4 * _GRID) / np.sqrt((0.6 + design[:, :1]) * _scatter(design, 0.05, rng))
    damping = (0.02 + 0.04 * design[:, 1:2]) * _scatter(design, 0.2, rng)
    return 1 / np.hypot(1 - ratio**2, 2 * damping * ratio)


def absorber(design, rng):
    """Two modes: a mass with a tuned damper. The inputs are its tuning, mass and damping."""
    frequency = (0.5 + _GRID) / _scatter(design, 0.02, rng)
    tuning = (0.8 + 0.3 * design[:, :1]) * _scatter(design, 0.02, rng)
    damping = (0.02 + 0.06 * design[:, 2:3]) * _scatter(design, 0.15, rng)
    link = tuning**2 + 2j * damping * tuning * frequency
    added = (0.03 + 0.12 * design[:, 1:2]) * link / (link - frequency**2)
    return 1 / np.abs(1 + 0.03j * frequency - frequency**2 * (1 + added))


def exact_resonance(design, rng):
    """The one mode, with nothing random."""
    ratio = (0.4 + 1.4 * _GRID) / np.sqrt(0.6 + design[:, :1])
    return 1 / np.hypot(1 - ratio**2, 2 * (0.02 + 0.04 * design[:, 1:2]) * ratio)


def ringing(design, rng):
    """A decaying oscillation, whose frequency and size are the inputs."""
    time, size = 6 * _GRID, (0.5 + 2 * design[:, 1:2]) * _scatter(design, 0.1, rng)
    frequency = (2 + 2 * design[:, :1]) * _scatter(design, 0.02, rng)
    return size * np.exp(-0.3 * _scatter(design, 0.25, rng) * time) * np.sin(frequency * time)


def fracture(design, rng):
    """A load that rises, yields, and falls at a random displacement."""
    strength = (1 + design[:, :1]) * _scatter(design, 0.05, rng)
    failure = (0.4 + 0.35 * design[:, 1:2]) * _scatter(design, 0.08, rng)
    intact = 0.5 - 0.5 * np.tanh((_GRID - failure) / 0.015)
    return strength * np.tanh(8 * _GRID / strength) * (0.1 + 0.9 * intact)


def smooth(design, rng):
    """A Gaussian field about a smooth mean, which is just what the peer assumes."""
    modes = np.sin(np.pi * np.outer(np.arange(1, 13), _GRID)) / np.arange(1, 13)[:, None]
    mean = np.sin(3 * design[:, :1] + 2 * _GRID) + design[:, 1:2] ** 2 * _GRID
    return mean + 0.15 * rng.standard_normal((len(design), 12)) @ modes


#: Each family, with its number of inputs.
FAMILIES = {
    "resonance": (resonance, 2),
    "absorber": (absorber, 3),
    "exact_resonance": (exact_resonance, 2),
    "ringing": (ringing, 2),
    "fracture": (fracture, 2),
    "smooth": (smooth, 2),
}
