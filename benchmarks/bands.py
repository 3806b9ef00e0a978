"""How often the bands of arrays hold new runs, and how often their intervals hold the truth."""

import numpy as np
import pandas as pd

from plomfx.design import Band
from plomfx.runs import Family

X = np.linspace(0.5, 1.5, 120)


def gaussian(count, rng):
    return rng.normal(size=(count, 12)) @ np.cos(3 * np.outer(np.arange(12), X))


def resonance(count, rng):
    peak, damping = rng.normal(1, 0.06, (count, 1)), rng.lognormal(np.log(0.03), 0.3, (count, 1))
    return 1 / np.hypot(peak**2 - X**2, 2 * damping * peak * X)


def contact(count, rng):
    """Exactly zero until a gap closes."""
    return (X - rng.normal(1, 0.1, (count, 1))).clip(0) * rng.lognormal(0, 0.3, (count, 1))


def fracture(count, rng):
    """Each curve ends at a point of its own."""
    return np.where(rng.uniform(0.9, 1.6, (count, 1)) > X, gaussian(count, rng), np.nan)


def noise(count, rng):
    """Independent, skewed entries."""
    return rng.lognormal(size=(count, len(X)))


FAMILIES = (gaussian, resonance, contact, fracture, noise)


def whole_share(curves, low, high):
    return 1 - ((curves < low) | (curves > high)).any(axis=1).mean()


def main(repeats=150, sizes=(10, 30, 100)):
    rng, rows = np.random.default_rng(0), {}
    for family in FAMILIES:
        many = family(20_000, rng)
        truths = np.nanmean(many, axis=0), np.nanquantile(many, 0.95, axis=0)
        for size in sizes:
            found = []
            for _ in range(repeats):
                band, new = Band.of(Family("y", family(size, rng)), 0.9), family(300, rng)
                pairs = zip((band.mean, band.upper), truths, strict=True)
                found.append(
                    [
                        whole_share(new, *band.simultaneous),
                        whole_share(new, band.lower.value, band.upper.value),
                        *(1 - np.mean((x.low > y) | (y > x.high)) for x, y in pairs),
                    ]
                )
            error = np.std(found, axis=0)[0] / np.sqrt(repeats)
            rows[family.__name__, size] = 100 * np.append(np.mean(found, axis=0), error)
    names = ["simultaneous", "pointwise, whole", "mean", "95 % quantile", "error of the first"]
    return pd.DataFrame.from_dict(rows, "index", columns=names)


if __name__ == "__main__":
    print(main().round(1).to_string())
