"""Learned rows against held-out ones, beside pyplom, a KDE, a Gaussian and resampled rows.

Each set is halved at random. All distances are between standardized rows. Figures are means over
the splits, except the moment errors, which are the worst.
"""

import argparse
import importlib.util

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

import plomfx
from benchmarks import datasets
from plomfx.learning.checks.diagnostics import moment_errors
from plomfx.learning.checks.rows import energy_distance
from plomfx.learning.dataset import number_groups
from plomfx.surrogates import Standardizer

ROWS, ENERGY_ROWS = 10_000, 4000


def gaussian(data, count, rng):
    return rng.multivariate_normal(data.mean(axis=0), np.cov(data.T), count, check_valid="ignore")


def kde(data, count, rng):
    """SciPy's ``gaussian_kde`` with Scott's rule, written out so that it accepts singular data."""
    factor = len(data) ** (-1 / (data.shape[1] + 4))
    return rng.choice(data, count) + factor * (gaussian(data, count, rng) - data.mean(axis=0))


def pyplom(data, count, rng):
    import plom

    varying = np.ptp(data, axis=0) > 0
    model = plom.PLoM(verbose=0, random_state=int(rng.integers(2**31)))
    model.fit(data[:, varying])
    rows = np.tile(data[0], (count, 1))
    rows[:, varying] = np.reshape(model.sample(-(-count // len(data))), (-1, varying.sum()))[:count]
    return rows


METHODS = {
    "plomfx": lambda data, count, rng: plomfx.PLoM(random_state=rng).fit(data).sample(count),
    "pyplom": pyplom,
    "KDE": kde,
    "Gaussian": gaussian,
    "resampled": lambda data, count, rng: rng.choice(data, count),
}


def halves(data, rng):
    """Repeated rows stay on one side."""
    groups = number_groups(data)
    first = rng.permutation(groups.max() + 1)[groups] % 2 == 0
    return data[first], data[~first]


def score(training, held, learned):
    _, std_error, correlation_error = moment_errors(training, learned)
    standardize = Standardizer.fit(training)
    training, held, learned = map(standardize, (training, held, learned))
    return {
        "std error": std_error,
        "correlation error": correlation_error,
        "energy": energy_distance(learned[: ENERGY_ROWS // len(training) * len(training)], held),
        "own energy": energy_distance(training, held),
        "scatter": KDTree(held).query(learned)[0].mean(),
        "gaps": KDTree(learned).query(held)[0].mean() / KDTree(training).query(held)[0].mean(),
    }


def compare(data, methods, splits):
    records = []
    for split in range(splits):
        rng = np.random.default_rng(split)
        training, held = halves(data, rng)
        for name in methods:
            count = ROWS // len(training) * len(training)
            records.append(
                {"method": name} | score(training, held, METHODS[name](training, count, rng))
            )
    table = pd.DataFrame(records).groupby("method", sort=False)
    table = table.mean().assign(**table[["std error", "correlation error"]].max())
    table["energy"] /= table.pop("own energy")
    table["scatter"] /= table.loc["KDE", "scatter"]
    return table


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--splits", type=int, default=3)
    splits = parser.parse_args().splits
    methods = [name for name in METHODS if name != "pyplom" or importlib.util.find_spec("plom")]
    sets = {"helix": datasets.helix(800, np.random.default_rng(0))}
    if datasets.FOLDER.exists():
        sets |= {name: datasets.real(name).to_numpy() for name in datasets.FILES}
    for name, data in sets.items():
        print(f"\n{name}\n{compare(data, methods, splits).round(3).to_string()}", flush=True)


if __name__ == "__main__":
    main()
