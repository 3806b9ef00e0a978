"""Curves and fields from 100 runs, judged on 1,000 fresh ones, beside simpler methods.

python -m benchmarks.curves [--only resonance implant] [--runs 100] [--seeds 3]
"""

import argparse
import functools
import time
import warnings
from unittest import mock

import numpy as np
import pandas as pd
from scipy import stats
from scipy.spatial.distance import cdist, pdist
from sklearn.decomposition import PCA
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern, WhiteKernel
from threadpoolctl import threadpool_limits

import plomfx
from benchmarks.families import FAMILIES
from plomfx.learning.curves.residuals import Moves, Residuals

DRAWS, BLOCK = 40, 100
IMPLANT_CELLS = (1, 40, 40)


def implant(design, rng):
    """The von Mises stress in each cell. The inputs span the paper's a and b."""
    from plomfx.studies.implant import ImplantWithField
    from plomfx.studies.implant.study import BOUNDS

    model, (low, high) = ImplantWithField(IMPLANT_CELLS), np.transpose([*BOUNDS.values()])
    designs = (dict(zip(BOUNDS, x, strict=True)) for x in low + design * (high - low))
    return np.array([model(each, rng)["stress"] for each in designs])


def ours(inputs, values, rng, method="auto", **settings):
    """Each method returns a function from points to their draws and their 90 % band."""
    table = pd.DataFrame(values).rename(columns="y[{}]".format)
    model = plomfx.PLoM(random_state=rng, **settings).fit(_named(inputs).join(table))

    def forecast(points):
        law = model.given(_named(points), method)
        draws = law.sample(DRAWS).to_numpy().reshape(len(points), DRAWS, -1)
        return draws, *(end.to_numpy() for end in law.band(0.9))

    return forecast


def with_real_residuals(inputs, values, rng):
    """Our trend and coordinates, but each draw takes a real run's residual as it is."""

    def unmoved(residuals, anchors, rng):
        return Moves(residuals.scores, anchors, 0 * residuals.scores[anchors])

    return mock.patch.object(Residuals, "moves", unmoved)(ours(inputs, values, rng))


def components_and_processes(inputs, values, rng, logged=False):
    """A Matérn process for each component of 99.9 % of the variance, up to 30, and noise."""
    values = np.log(values) if logged else values
    pca = PCA(min(len(values) - 1, values.shape[1]), whiten=True).fit(values)
    scores, axes = pca.transform(values), pca.components_ * pca.explained_variance_[:, None] ** 0.5
    count = min(30, 1 + np.searchsorted(np.cumsum(pca.explained_variance_ratio_), 0.999))
    kernel = 1.0 * Matern(np.full(inputs.shape[1], 0.5), (1e-2, 1e2), nu=2.5)
    kernel += WhiteKernel(0.1, (1e-8, 10))
    with warnings.catch_warnings(action="ignore"):
        processes = [GaussianProcessRegressor(kernel).fit(inputs, y) for y in scores.T[:count]]

    def forecast(points):
        means, stds = np.zeros((len(points), len(axes))), np.ones((len(points), len(axes)))
        for k, process in enumerate(processes):
            means[:, k], stds[:, k] = process.predict(points, return_std=True)
        noise = rng.standard_normal((len(points), DRAWS, len(axes)))
        centre, reach = pca.mean_ + means @ axes, stats.norm.ppf(0.95) * (stds**2 @ axes**2) ** 0.5
        found = centre[:, None] + (stds[:, None] * noise) @ axes, centre - reach, centre + reach
        return tuple(map(np.exp, found)) if logged else found

    return forecast


def nearest_runs(inputs, values, rng):
    """The real curves of the √N nearest runs."""

    def forecast(points):
        near = cdist(points, inputs).argsort()[:, : round(len(inputs) ** 0.5)]
        picks = rng.integers(near.shape[1], size=(len(points), DRAWS))
        return values[np.take_along_axis(near, picks, 1)], *np.quantile(values[near], [0, 1], 1)

    return forecast


METHODS = {
    "plomfx": ours,
    "with real residuals": with_real_residuals,
    "PCA and processes": components_and_processes,
    "the same on logarithms": functools.partial(components_and_processes, logged=True),
    "kernel conditional": functools.partial(ours, method="kde"),
    "nearest runs": nearest_runs,
}


def energy_scores(draws, real):
    """E‖Y − y‖ − E‖Y − Y′‖ / 2, without bias. For single numbers it is the CRPS."""
    pairs = zip(draws, real, strict=True)
    return np.array([cdist(own, y[None]).mean() - pdist(own).mean() / 2 for own, y in pairs])


def judged(method, inputs, values, points, real, rng):
    """Return a row for each fresh run, and the seconds that the method took."""
    seconds, parts = -time.process_time(), []
    forecast = method(inputs, values, rng)
    seconds += time.process_time()
    for some in np.array_split(np.arange(len(points)), max(1, len(points) // BLOCK)):
        seconds -= time.process_time()
        draws, low, high = forecast(points[some])
        seconds += time.process_time()
        own, peaks = real[some], draws.max(axis=2)
        slack, true = 1e-9 * np.abs(own), own.max(axis=1)
        row = {"score": energy_scores(draws, own)}
        row["covered"] = ((low - slack <= own) & (own <= high + slack)).mean(axis=1)
        row["peak bias"] = peaks.mean(axis=1) / true.mean() - 1
        row["peak score"] = energy_scores(peaks[..., None], true[:, None]) / true.mean()
        parts.append(pd.DataFrame(row))
    return pd.concat(parts), seconds


def new_curves(inputs, values, real, rng):
    """Return the energy distances to fresh curves: of the runs, of learned and of normal ones."""
    table = _named(inputs).join(pd.DataFrame(values).rename(columns="y[{}]".format))
    learned = plomfx.PLoM(random_state=rng).fit(table).sample(2000).filter(like="y").to_numpy()
    mixing = rng.standard_normal((2000, len(values))) / np.sqrt(len(values) - 1)
    sets = {"runs": values, "learned": learned}
    sets["Gaussian"] = values.mean(axis=0) + mixing @ (values - values.mean(axis=0))
    own = pdist(real).mean()
    return {k: 2 * cdist(x, real).mean() - cdist(x, x).mean() - own for k, x in sets.items()}


def compare(family, dimension, runs, fresh, seeds, methods):
    rng = np.random.default_rng(1000)
    points = rng.random((fresh, dimension))
    real, rows, distances = family(points, rng), [], []
    for seed in range(seeds):
        rng = np.random.default_rng(seed)
        inputs = stats.qmc.LatinHypercube(dimension, rng=rng).random(runs)
        values = family(inputs, rng)
        distances.append(new_curves(inputs, values, real, rng))
        for name, method in methods.items():
            if "logarithms" not in name or values.min() > 0:
                found, seconds = judged(method, inputs, values, points, real, rng)
                rows.append({"method": name, **found.mean(), "seconds": seconds})
    table = pd.DataFrame(rows).groupby("method", sort=False)
    means = table.mean()
    means["score"] /= means["score"].filter(regex="PCA|logarithms").min()
    means = means.assign(least=table["covered"].min(), most=table["covered"].max())
    distances = pd.DataFrame(distances).mean()
    return means, distances / distances["runs"]


def _named(inputs):
    return pd.DataFrame(inputs).add_prefix("x")


def main():
    families = FAMILIES | {"implant": (implant, 2)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=families, default=list(families))
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--fresh", type=int, default=1000)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    for name in options.only:
        # The kernel conditional is slow and far behind, so two families show it.
        skipped = () if name in ("resonance", "implant") else ("kernel conditional",)
        methods = {key: method for key, method in METHODS.items() if key not in skipped}
        sizes = options.runs, options.fresh, options.seeds
        with threadpool_limits(1):
            table, distances = compare(*families[name], *sizes, methods)
        print(f"\n{name}\n{table.to_string(float_format='{:.3f}'.format)}")
        print(f"Energy distances of new curves: {distances.round(2).to_dict()}", flush=True)


if __name__ == "__main__":
    main()
