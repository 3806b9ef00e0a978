"""Shapley effects and Sobol indices against closed forms: errors, coverage and time."""

import itertools
import math
import sys
import time
import warnings

import numpy as np
import pandas as pd

import plomfx
from benchmarks import datasets
from plomfx.learning import DataNotice

KINDS = ["shapley", "first", "total"]


def exact_indices(explained, size):
    """Return the three kinds by input, from the share ``explained`` by each list of inputs."""
    everything, shapley = list(range(size)), np.zeros(size)
    for count in range(size):
        for known in map(list, itertools.combinations(everything, count)):
            for i in set(everything) - set(known):
                gain = explained([*known, i]) - explained(known)
                shapley[i] += gain / (size * math.comb(size - 1, count))
    without = [explained(everything[:i] + everything[i + 1 :]) for i in everything]
    first = [explained([i]) for i in everything]
    return np.array([shapley, first, explained(everything) - np.array(without)])


def linear(x, covariance, slopes, noise, rng):
    """For inputs whose conditional means are linear, as Gaussian and Dirichlet ones' are."""
    shared, whole = covariance @ slopes, slopes @ covariance @ slopes + noise**2

    def explained(known):
        inverse = np.linalg.pinv(covariance[np.ix_(known, known)], rcond=1e-10)
        return shared[known] @ inverse @ shared[known] / whole

    y = x @ slopes + rng.normal(0, noise, len(x))
    return pd.DataFrame(x).add_prefix("x").assign(y=y), exact_indices(explained, len(slopes))


def correlated(count, rng, correlation=0.7):
    covariance = correlation ** np.abs(np.subtract.outer(range(5), range(5)))
    x = rng.multivariate_normal(np.zeros(5), covariance, count, method="cholesky")
    return linear(x, covariance, np.array([2, 0, 1, -1, 0.5]), 0.5, rng)


def weakly_correlated(count, rng):
    return correlated(count, rng, 0.2)


def mixture(count, rng):
    covariance = (np.eye(4) / 4 - 1 / 16) / 5
    return linear(rng.dirichlet(np.ones(4), count), covariance, np.array([5, 2, 1, 0]), 0.2, rng)


def twenty_inputs(count, rng):
    """Four independent sets of five correlated inputs, so that each set's indices scale."""
    tables, exact = zip(*(correlated(count, rng) for _ in range(4)), strict=True)
    sizes = np.array([2, 1, 1, 0.1])
    y = sum(size * table.pop("y") for size, table in zip(sizes, tables, strict=True))
    table = pd.concat(tables, axis=1, ignore_index=True).add_prefix("x").assign(y=y)
    return table, np.hstack([exact[0] * size**2 / (sizes @ sizes) for size in sizes])


def twenty_independent(count, rng):
    slopes = 0.7 ** np.arange(20)
    x, shares = rng.standard_normal((count, 20)), slopes**2 / (slopes @ slopes + 0.25)
    table = pd.DataFrame(x).add_prefix("x").assign(y=x @ slopes + rng.normal(0, 0.5, count))
    return table, np.tile(shares, (3, 1))


def parabola(count, rng):
    """v = u² is fixed by u, though they are uncorrelated, and leaves its sign open."""
    u, w = rng.uniform(-1, 1, (2, count))
    table = pd.DataFrame({"u": u, "v": u**2, "w": w, "y": u + 2 * u**2 + w})

    def explained(known):
        parts = [0 in known, 0 in known or 1 in known, 2 in known]
        return np.average(parts, weights=[1 / 3, 16 / 45, 1 / 3])

    return table, exact_indices(explained, 3)


def power_law(count, rng):
    """A product of log-normal inputs, in which a set with log variance v explains eᵛ − 1."""
    variances = np.array([0.2, 0.1, 0.02])
    x = rng.lognormal(0, np.sqrt(variances), (count, 3))
    table = pd.DataFrame(x).add_prefix("x").assign(y=x.prod(axis=1) * rng.lognormal(0, 0.1, count))
    return table, exact_indices(lambda known: np.expm1(variances[known].sum()) / np.expm1(0.33), 3)


def ishigami(count, rng):
    table, (first, total) = datasets.ishigami(count, rng)
    return table, np.array([(first + total) / 2, first, total])


def factor_and_gaps(count, rng):
    """The alloy fixes the density. A tenth of the cells of two inputs are empty."""
    alloy, (load, span) = rng.integers(3, size=count), rng.standard_normal((2, count))
    y = np.array([0, 3, 0])[alloy] + load + 0.5 * span + rng.normal(0, 0.5, count)
    table = pd.DataFrame({"load": load, "span": span}).mask(rng.random((count, 2)) < 0.1)
    table["alloy"] = np.array(["brass", "steel", "titanium"])[alloy]
    table["density"] = np.array([8.5, 7.8, 4.5])[alloy]

    def explained(known):
        return np.dot([0 in known, 1 in known, 2 in known or 3 in known], [1, 0.25, 2]) / 3.5

    return table.assign(y=y), exact_indices(explained, 4)


def estimate(table, seed):
    """Return the values and the ends of their intervals, each as ``exact_indices`` does."""
    found = plomfx.PLoM(random_state=seed).fit(table).sensitivity(list(table)[:-1]).iloc[:-1]
    return [found[[kind + end for kind in KINDS]].T.to_numpy() for end in ("", "_low", "_high")]


def main(seeds=10):
    warnings.simplefilter("ignore", DataNotice)
    print("| case | rows | RMS error | worst | half-width | covered | CPU s |\n" + "|---" * 7 + "|")
    cases = [ishigami, correlated, weakly_correlated, mixture, parabola, power_law, factor_and_gaps]
    wide = [(twenty_independent, 500), (twenty_inputs, 500)]
    for case, count in [*itertools.product(cases, (60, 500)), *wide]:
        results, start = [], time.process_time()
        for seed in range(seeds):
            table, exact = case(count, np.random.default_rng(seed))
            results.append([each - exact for each in estimate(table, seed)])
        error, low, high = np.swapaxes(results, 0, 1)
        print(
            f"| {case.__name__} | {count} | {np.sqrt(np.mean(error**2)):.3f} | "
            f"{np.abs(error).max():.3f} | {np.mean(high - low) / 2:.3f} | "
            f"{np.mean((low <= 1e-6) & (high >= -1e-6)):.0%} | "
            f"{(time.process_time() - start) / seeds:.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
