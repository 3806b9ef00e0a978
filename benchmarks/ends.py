"""Curves that end at different places: the bands from 100 runs, judged on fresh ones."""

import sys
import warnings

import numpy as np
import pandas as pd

import plomfx
from plomfx.learning import DataNotice

U = np.linspace(0, 10, 100)


def plateau(t, rng):
    force = 100 * t * rng.lognormal(0, 0.04) * np.tanh(2 * U)
    return force, (2 + 4 * t) * rng.lognormal(0, 0.05)


def brittle(t, rng):
    """The slope scatters by 1 %, and the strength by 23 %."""
    return t * U * rng.lognormal(0, 0.01), (3 + 2 * t) * rng.weibull(5)


def necking(t, rng):
    force, end = plateau(t, rng)
    return force * (1 - 0.6 * (U / end) ** 6), end


def noisy(t, rng):
    return t * np.sqrt(U) + rng.normal(0, 0.1, len(U)), (4 + 2 * t) * rng.lognormal(0, 0.1)


def ringing(t, rng):
    pitch = (2 + 0.3 * t) * rng.lognormal(0, 0.01)
    return np.exp(-0.2 * U) * np.sin(pitch * U), rng.uniform(6, 10)


def rare(t, rng):
    """One run in 16 ends early."""
    end = rng.uniform(3, 9) if rng.random() < 1 / 16 else 10
    return t * np.sin(U / 2) * rng.lognormal(0, 0.05), end


def runs(family, designs, rng):
    pairs = (family(t, rng) for t in designs)
    return np.array([np.where(end >= U, curve, np.nan) for curve, end in pairs])


def measure(family, seed):
    rng, points = np.random.default_rng(seed), np.linspace(0.6, 1.9, 6)
    t = rng.uniform(0.5, 2, 100)
    model = plomfx.learn({"t": t, "F": runs(family, t, rng)}, random_state=seed)
    given = model.given({"t": points})
    fresh = runs(family, points.repeat(300), rng).reshape(len(points), 300, -1)
    means = np.ma.masked_invalid(fresh).mean(axis=1, keepdims=True).filled(np.nan)

    def misses(values, band):
        low, high = (edge["F"][:, None] for edge in band)
        return np.ma.array((values < low) | (values > high), mask=np.isnan(values + low))

    reach = given.reach()["F"]
    errors = reach - np.isfinite(fresh).mean(axis=1)
    far = np.where(reach[:, None] < 0.25, fresh, np.nan)
    return {
        "90 % band": 1 - misses(fresh, given.band()).mean(),
        "where under 25 % reach": 1 - misses(far, given.band()).mean() or np.nan,
        "whole curves": 1 - misses(fresh, given.band(simultaneous=True)).any(axis=2).mean(),
        "95 % of the mean": 1 - misses(means, given.interval("mean")).mean(),
        "largest error of reach": np.abs(errors).max(axis=1).mean(),
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore", DataNotice)
    seeds = range(int(sys.argv[1]) if sys.argv[1:] else 3)
    table = {
        family.__name__: pd.DataFrame([measure(family, seed) for seed in seeds]).mean()
        for family in (plateau, brittle, necking, noisy, ringing, rare)
    }
    print(pd.DataFrame(table).T.round(2).to_string())
