"""Conditional means and 90 % intervals on held-out rows, beside scikit-learn's regressions."""

import warnings

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, WhiteKernel
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import plomfx
from benchmarks import datasets
from plomfx.surrogates import Standardizer
from plomfx.surrogates.selection import Smoothers

FOLDS = 4


def gaussian_process(size):
    kernel = 1.0 * RBF(np.ones(size)) + WhiteKernel(0.1)
    return make_pipeline(StandardScaler(), GaussianProcessRegressor(kernel, normalize_y=True))


def predictions(training, queries, groups=None):
    """Return each method's means, and plomfx's conditional."""
    x, y = training[list(queries)], training.drop(columns=list(queries))
    model = plomfx.PLoM(random_state=0).fit(training, groups=groups)
    given = model.given(queries)
    scale_x, scale_y = Standardizer.fit(x.to_numpy()), Standardizer.fit(y.to_numpy())
    groups = np.arange(len(x)) if groups is None else pd.factorize(groups)[0]
    smoothers = Smoothers.select(scale_x(x.to_numpy()), scale_y(y.to_numpy()), groups)

    def local_polynomial(rows):
        on_rows = Smoothers(scale_x(rows[list(x)].to_numpy()), smoothers.columns)
        return on_rows.predict(rows[list(y)].to_numpy(), scale_x(queries.to_numpy()))

    # Repeated rows would make the Gaussian process take the noise for zero.
    distinct = ~x.duplicated()
    means = {
        "plomfx": given.mean(),
        "linear regression": LinearRegression().fit(x, y).predict(queries),
        "Gaussian process": gaussian_process(x.shape[1])
        .fit(x[distinct], y[distinct])
        .predict(queries),
        "local polynomial, real rows": local_polynomial(training),
        "local polynomial, learned rows": local_polynomial(model.sample(10_000)),
    }
    return {
        name: np.reshape(np.asarray(each), (len(queries), -1)) for name, each in means.items()
    }, given


def inside(band, values):
    return ((band[0] <= values) & (values <= band[1])).to_numpy()


def frame():
    data = datasets.real("frame12_ida.csv")
    motions = datasets.ground_motions(data)
    folds = np.random.default_rng(0).permutation(motions.max() + 1)[motions] % FOLDS
    squares, covered, learned = {}, [], []
    for fold in range(FOLDS):
        held = folds == fold
        outputs = data[held].drop(columns=datasets.FRAME_INPUTS)
        means, given = predictions(data[~held], data[held][datasets.FRAME_INPUTS], motions[~held])
        for name, mean in means.items():
            squares.setdefault(name, []).append((outputs - mean) ** 2)
        covered.append(inside(given.band(0.9), outputs))
        learned.append(given.from_learned_set.mean())
    print("\nframe12_ida.csv, whole ground motions held out: root mean square error")
    print(
        pd.Series({n: np.sqrt(np.vstack(x).mean()) for n, x in squares.items()})
        .round(4)
        .to_string()
    )
    print(f"90 % intervals cover {np.vstack(covered).mean():.1%}")
    print(f"Means taken from the learned set: {np.mean(learned):.0%}")


def synthetic(uneven_noise, seeds=5):
    squares, covered, mean_covered, quiet = {}, [], [], []
    for seed in range(seeds):
        rng = np.random.default_rng(seed)
        training, _ = datasets.smooth_response(400, rng, uneven_noise)
        held, truth = datasets.smooth_response(2000, rng, uneven_noise)
        means, given = predictions(training, held.drop(columns="y"))
        for name, mean in means.items():
            squares.setdefault(name, []).append((mean[:, 0] - truth) ** 2)
        covered.append(inside(given.band(0.9), held[["y"]])[:, 0])
        mean_covered.append(inside(given.interval("mean"), truth[:, None]))
        quiet.append(held["v"] < 0)
    covered, quiet = np.concatenate(covered), np.concatenate(quiet)
    print(f"\nA smooth function, {'uneven' if uneven_noise else 'even'} noise: the mean's error")
    print(pd.Series({n: np.sqrt(np.mean(x)) for n, x in squares.items()}).round(4).to_string())
    print(f"90 % intervals cover {covered[quiet].mean():.1%} and {covered[~quiet].mean():.1%}")
    print(f"95 % intervals of the mean cover {np.mean(mean_covered):.1%}")


if __name__ == "__main__":
    warnings.simplefilter("ignore", ConvergenceWarning)
    synthetic(uneven_noise=False)
    synthetic(uneven_noise=True)
    if datasets.FOLDER.exists():
        frame()
