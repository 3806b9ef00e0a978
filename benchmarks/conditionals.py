"""Conditional laws on held-out rows of the real tables, beside a Gaussian process and a forest.

    python -m benchmarks.conditionals [TABLE ...]

Each peer has several set-ups, and is given the one that proves best on the held-out rows.
"""

import functools
import json
import sys
import time
import warnings

import numpy as np
import pandas as pd

import plomfx
from benchmarks import datasets
from benchmarks import peer_regressions as peers
from benchmarks.kept import kept_folder

FOLDS = 4
#: Tables with fewer rows than this are split three times.
FEW_ROWS = 200


def two_branches(count, rng):
    """A response that snaps to the upper of two branches, ever more often as x grows."""
    x = rng.random(count)
    is_upper = rng.random(count) < 1 / (1 + np.exp(-12 * (x - 0.5)))
    return pd.DataFrame({"x": x, "y": rng.normal(np.where(is_upper, 2 + x, x * x), 0.05)})


def load(name):
    if name == "two branches":
        table = datasets.RealTable(["x"], ["y"], has_branches=True)
        return two_branches(400, np.random.default_rng(0)), table
    table = datasets.TABLES[name]
    return datasets.real(name)[table.inputs + table.outputs], table


def splits(groups):
    """Yield masks on the rows to hold out."""
    for seed in range(3 if len(groups) < FEW_ROWS else 1):
        folds = np.random.default_rng(seed).permutation(groups.max() + 1)[groups] % FOLDS
        yield from (folds == fold for fold in range(FOLDS))


def own_scores(frame, table, groups):
    """Return each output's CRPS, whether each value is covered, the marks, and the CPU time.

    A value on a point mass at an end of the interval counts by the part of that mass inside.
    """
    scores, covered, marked, seconds = [], [], [], 0.0
    for held in splits(groups):
        real, start = frame[held][table.outputs], time.process_time()
        model = plomfx.PLoM(random_state=0).fit(frame[~held])
        given = model.given(frame[held][table.inputs], outputs=table.outputs)
        low, high = given.band(0.9)
        seconds += time.process_time() - start
        inside = ((low <= real) & (real <= high)).astype(float)
        for name in table.outputs:
            at_end = (real[name] == low[name]) | (real[name] == high[name])
            for value in real[name][at_end].unique():
                above, from_it = (
                    given.exceedance({name: x})[name] for x in (value, np.nextafter(value, -np.inf))
                )
                share = (from_it.clip(0.05, 0.95) - above.clip(0.05, 0.95)) / (from_it - above)
                inside[name] = inside[name].mask(at_end & (real[name] == value), share.fillna(1))
        scores.append(given.crps(real))
        covered.append(inside.to_numpy())
        marked.append(given.extrapolation.to_numpy())
    return pd.concat(scores).mean(), np.vstack(covered), np.concatenate(marked), seconds


def peer_scores(name):
    """Return the CRPS and the CPU time of each peer's best set-up, by output. They are kept."""
    folder = kept_folder("regressions", "benchmarks/peer_regressions.py")
    if not (path := folder / f"{name}-{FOLDS}.json").exists():
        folder.mkdir(parents=True, exist_ok=True)
        frame, table = load(name)
        path.write_text(json.dumps({y: _peer_scores(frame, table, y) for y in table.outputs}))
    return json.loads(path.read_text())


def _peer_scores(frame, table, output):
    y = frame[output].to_numpy(float)
    may_log = y.min() > 0 and y.max() > 3 * y.min()
    setups = {
        "process": [peers.gaussian_process] + [peers.gaussian_process_of_logarithm] * int(may_log),
        "forest": [functools.partial(peers.quantile_forest, leaf=leaf) for leaf in (1, 5, 15)],
    }

    def score(setup):
        start, scores = time.process_time(), []
        for held in splits(np.arange(len(y))):
            x, queries = peers.features(frame[~held][table.inputs], frame[held][table.inputs])
            scores.append(peers.crps(setup(x, y[~held], queries), y[held]))
        return np.concatenate(scores).mean(), time.process_time() - start

    return {peer: min(map(score, each)) for peer, each in setups.items()}


def compare(name):
    """Ratios are plomfx's over a peer's, and the mean over the table's outputs."""
    (frame, table), theirs = load(name), peer_scores(name)
    scores, covered, marked, seconds = own_scores(frame, table, np.arange(len(frame)))
    row = {
        f"CRPS / {peer}": np.mean([scores[y] / theirs[y][peer][0] for y in table.outputs])
        for peer in ("process", "forest")
    }
    best = {y: min(score for score, _ in theirs[y].values()) for y in table.outputs}
    row["CRPS / better"] = np.mean([scores[y] / best[y] for y in table.outputs])
    for peer in ("process", "forest"):
        row[f"time / {peer}"] = seconds / sum(each[peer][1] for each in theirs.values())
    row |= {"covered": covered.mean(), "marked": marked.mean()}
    if table.grouped_by:
        _, covered, marked, _ = own_scores(frame, table, table.groups(frame))
        row["new: covered"], row["new: marked"] = covered.mean(), marked.mean()
        row["new: either"] = np.maximum(covered, marked[:, None]).mean()
    return row


def main(names):
    warnings.simplefilter("ignore", UserWarning)
    results = pd.DataFrame({name: compare(name) for name in names}).T
    print(results.round(3).to_string(na_rep=""))
    ratios = results["CRPS / better"].drop("two branches", errors="ignore")
    print(f"Over the better peer's CRPS: median {ratios.median():.3f}, worst {ratios.max():.3f}")


if __name__ == "__main__":
    main(sys.argv[1:] or ["two branches", *(datasets.TABLES if datasets.FOLDER.exists() else ())])
