"""How well a classifier tells made-up rows from real ones that their maker never saw.

A table's groups are dealt into quarters before anything is learned. A method makes rows from the
first quarter, and a random forest learns to tell them from the second. The forest is then tested on
rows made from the third quarter against the fourth, and the other way round. So neither a repeated
test nor a neighbour leaks. The score is the area under the ROC curve: 0.5 for no telling, and 1 for
certainty.
"""

import warnings

import numpy as np
import pandas as pd
from scipy import special, stats
from scipy.spatial.distance import cdist
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score

import plomfx
from plomfx.learning import DataNotice
from plomfx.surrogates import Standardizer

#: The noise of jittered rows, in standard deviations.
JITTER = 0.1
TREES, MOST_LEVELS = 50, 20


def learned(table, rng):
    with warnings.catch_warnings(action="ignore", category=DataNotice):
        return plomfx.PLoM(random_state=rng).fit(table).sample(len(table))


def copula(table, rng):
    """A Gaussian copula with each column's own values, so that its margins give nothing away."""
    codes = table.apply(lambda column: pd.factorize(column, sort=True)[0])
    scores = special.ndtri((stats.rankdata(codes, axis=0) - 0.5) / len(table))
    scores = Standardizer.fit(scores)(scores)
    normal = rng.standard_normal((len(table),) * 2) @ scores / np.sqrt(len(table))
    picks = (special.ndtr(normal) * len(table)).astype(int).clip(max=len(table) - 1)
    return pd.DataFrame({name: np.sort(table[name])[picks[:, k]] for k, name in enumerate(table)})


def jittered(table, rng, least_distinct=0):
    numbers = table.select_dtypes("number")
    numbers = numbers.loc[:, numbers.nunique() > least_distinct]
    rows = table.copy()
    rows[numbers.columns] = numbers + JITTER * numbers.std().values * rng.normal(size=numbers.shape)
    return rows


METHODS = {
    "plomfx": learned,
    "copula": copula,
    "jittered": jittered,
    "jittered, levels kept": lambda table, rng: jittered(
        table, rng, min(MOST_LEVELS, len(table) / 4)
    ),
    "real rows": lambda table, rng: table,
}


def detect(table, groups, method, split):
    """Return the area, and the made-up rows' distance to their source over the held-out rows'."""
    # The peers take no gaps.
    complete = table.notna().all(axis=1).to_numpy()
    table, groups = table[complete], pd.factorize(groups[complete])[0]
    rng = np.random.default_rng(split)
    quarters = rng.permutation(groups.max() + 1)[groups] % 4
    flags = pd.get_dummies(table, dtype=float)
    standardize = Standardizer.fit(flags.to_numpy(float))

    def features(rows):
        own = pd.get_dummies(rows, dtype=float).reindex(columns=flags.columns, fill_value=0)
        return standardize(own.to_numpy(float))

    halves, novelties = [], []
    for first in (0, 2):
        source, held = table[quarters == first], table[quarters == first + 1]
        source, held, made = map(features, (source, held, METHODS[method](source, rng)))
        halves.append((np.vstack([made, held]), np.repeat([1, 0], [len(made), len(held)])))
        novelties.append([cdist(each, source).min(axis=1).mean() for each in (made, held)])
    areas = []
    for training, (rows, is_made) in (halves, halves[::-1]):
        forest = RandomForestClassifier(TREES, min_samples_leaf=2, random_state=0).fit(*training)
        areas.append(roc_auc_score(is_made, forest.predict_proba(rows)[:, 1]))
    return {"area": np.mean(areas), "novelty": np.divide(*np.sum(novelties, axis=0))}


def share_of_copies(table, count=10_000):
    """Return the share of the rows learned from a whole table that equal one of its rows."""
    with warnings.catch_warnings(action="ignore", category=DataNotice):
        rows = plomfx.PLoM(random_state=0).fit(table).sample(count)
    real = set(table.itertuples(index=False))
    return np.mean([row in real for row in rows.itertuples(index=False)])
