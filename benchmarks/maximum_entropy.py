"""Numerical maximum entropy against known multipliers, and on 100 coupled positive variables."""

import time

import numpy as np
from scipy import special

from plomfx.priors import MaximumEntropy


def check(name, function, targets, guess, exact=None, **options):
    rng, start = np.random.default_rng(0), time.process_time()
    model = MaximumEntropy(function, targets, guess, rng, **options)
    seconds, values = time.process_time() - start, function(model.sample(40_000, rng))
    miss = (np.abs(values.mean(axis=0) - targets) / values.std(axis=0)).max()
    print(f"{name}: {seconds:.0f} CPU-s; targets met to {miss:.1%} of a standard deviation")
    if exact is not None:
        print(f"  λ / exact = {model.multipliers / exact} ± {np.abs(model.errors / exact)}")


def coupled(w):
    return np.column_stack([w, np.log(w).mean(axis=1), (np.diff(w) ** 2).mean(axis=1)])


if __name__ == "__main__":
    np.set_printoptions(precision=3)
    positive = {"support": (0, np.inf)}
    targets = [2e11, special.digamma(4) + np.log(5e10)]
    check("gamma", lambda w: np.hstack([w, np.log(w)]), targets, [1e11], [2e-11, -3], **positive)
    check("Gaussian", lambda w: np.hstack([w, w**2]), [3e3, 13e6], [0], [-7.5e-4, 1.25e-7])
    targets = [*np.linspace(0.9, 1.1, 100), -0.05, 0.1]
    check("100 dimensions", coupled, targets, np.ones(100), chains=8000, **positive)
