"""Learned rows against held-out ones, by distances and by a classifier.

The classifier's test is in ``detection``, with a Gaussian copula and jittered rows as peers. It
runs on every real table, and on synthetic ones.

The distances' peers are pyplom, a KDE, a Gaussian and resampled rows. For those, each set is halved
at random, and rows are standardized. Figures are means over the splits, except the moment errors,
which are the worst.
"""

import argparse
import importlib.util

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

import plomfx
from benchmarks import datasets, detection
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


def synthetic_tables(rng):
    """Return tables of other kinds than the real ones."""
    return {
        "helix": pd.DataFrame(datasets.helix(400, rng)),
        "ishigami": datasets.ishigami(400, rng)[0],
        "planted": pd.DataFrame(datasets.planted_groups(400, rng, (4, 6))[0]),
        "alloys": datasets.lab_table(rng, 400),
    }


def classify(splits):
    """Print each table's mean areas, and plomfx's lead over the better of the first two peers."""
    tables = {
        name: (table, np.arange(len(table)))
        for name, table in synthetic_tables(np.random.default_rng(1)).items()
    }
    for name, roles in datasets.TABLES.items() if datasets.FOLDER.exists() else ():
        tables[name] = (table := datasets.real(name)), roles.groups(table)
    lines = {}
    for name, (table, groups) in tables.items():
        scores = {
            method: pd.DataFrame(detection.detect(table, groups, method, k) for k in range(splits))
            for method in detection.METHODS
        }
        areas = pd.DataFrame({method: each["area"] for method, each in scores.items()})
        leads = areas[areas[["copula", "jittered"]].mean().idxmin()] - areas["plomfx"]
        lines[name] = dict(areas.mean()) | {
            "lead": leads.mean(),
            "its error": leads.sem(),
            "novelty": scores["plomfx"]["novelty"].mean(),
            "of jittered": scores["jittered"]["novelty"].mean(),
            "copied": detection.share_of_copies(table),
        }
    lines = pd.DataFrame(lines).T
    leads = lines["lead"].filter(datasets.TABLES)
    print(
        f"{lines.round(3).to_string()}\nAhead on {(leads > 0).sum()} of {len(leads)} real tables."
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("test", choices=["classifier", "distances"], nargs="?")
    parser.add_argument("--splits", type=int, help="by default 16 for the classifier, and else 3")
    arguments = parser.parse_args()
    if arguments.test != "distances":
        classify(arguments.splits or 16)
    if arguments.test != "classifier":
        measure_distances(arguments.splits or 3)


def measure_distances(splits):
    methods = [name for name in METHODS if name != "pyplom" or importlib.util.find_spec("plom")]
    sets = {"helix": datasets.helix(800, np.random.default_rng(0))}
    if datasets.FOLDER.exists():
        sets |= {name: datasets.real(name).to_numpy() for name in datasets.FILES}
    for name, data in sets.items():
        print(f"\n{name}\n{compare(data, methods, splits).round(3).to_string()}", flush=True)


if __name__ == "__main__":
    main()
