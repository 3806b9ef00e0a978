"""scikit-learn's Gaussian process and a quantile forest, set up as an expert would.

Each returns the quantiles at ``LEVELS`` of one output, with a row for each query.
"""

import warnings

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern, WhiteKernel

LEVELS = (np.arange(100) + 0.5) / 100
_TUNING_ROWS, _COMPONENTS = 700, 10


def features(training, queries):
    """Indicators for text, medians for gaps, logarithms over decades, components of a spectrum."""
    both = pd.get_dummies(pd.concat([training, queries]), dtype=float).to_numpy(float, copy=True)
    own = slice(len(training))
    both = np.where(np.isnan(both), np.nanmedian(both[own], axis=0), both)
    is_wide = (both.min(axis=0) > 0) & (both[own].max(axis=0) > 10 * both[own].min(axis=0))
    both[:, is_wide] = np.log(both[:, is_wide])
    if both.shape[1] > 50:
        both = PCA(_COMPONENTS, random_state=0).fit(both[own]).transform(both)
    both = (both - both[own].mean(axis=0)) / (both[own].std(axis=0) + 1e-300).clip(1e-12)
    return both[own], both[len(training) :]


def gaussian_process(x, y, queries):
    """Matérn 5/2 with a length for each input. Copied rows would pass for no noise."""
    distinct = np.unique(np.column_stack([x, y]), axis=0)
    x, y = np.split(np.random.default_rng(0).permutation(distinct), [-1], axis=1)
    kernel = 1.0 * Matern(np.full(x.shape[1], 2.0), (1e-2, 1e3), nu=2.5) + WhiteKernel(0.1)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        tuned = GaussianProcessRegressor(kernel, normalize_y=True)
        tuned.fit(x[:_TUNING_ROWS], y[:_TUNING_ROWS])
    process = GaussianProcessRegressor(tuned.kernel_, normalize_y=True, optimizer=None).fit(x, y)
    mean, std = process.predict(queries, return_std=True)
    return stats.norm.ppf(LEVELS, mean.reshape(-1, 1), std.reshape(-1, 1))


def gaussian_process_of_logarithm(x, y, queries):
    return np.exp(gaussian_process(x, np.log(y), queries))


def quantile_forest(x, y, queries, leaf):
    """Meinshausen's (2006): a row's weight is its share of the query's leaf, over all trees."""
    forest = RandomForestRegressor(200, min_samples_leaf=leaf, max_features=0.6, random_state=0)
    order = np.argsort(y)
    leaves, own = forest.fit(x, y).apply(x[order]), forest.apply(queries)
    weights = np.zeros((len(queries), len(y)))
    for tree, asked in zip(leaves.T, own.T, strict=True):
        weights += (asked[:, None] == tree) / np.bincount(tree)[tree]
    ends = np.cumsum(weights, axis=1) / leaves.shape[1]
    return y[order][[np.searchsorted(row[:-1], LEVELS) for row in ends]]


def crps(quantiles, real):
    """Twice the mean pinball loss."""
    misses = real[:, None] - quantiles
    return 2 * np.mean(misses * (LEVELS - (misses < 0)), axis=1)
