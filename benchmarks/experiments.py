"""The best design of a table, and the next experiments, on real tables and on known functions.

    python3 run.py python -m benchmarks.experiments best|coverage|relations|loop|speed
    python3 run.py python -m benchmarks.experiments next [PYTHON WITH BOTORCH]
"""

import hashlib
import json
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

import plomfx
from benchmarks.datasets import TABLES, real
from benchmarks.kept import kept_folder

PEER = Path(__file__).with_name("peer_botorch_table.py")
FIRST_ROWS, MOST_EXPERIMENTS = 10, 200


@dataclass(frozen=True)
class Pool:
    """Distinct designs, with a result for each in the column y. Larger is better."""

    table: pd.DataFrame
    #: Whether each design is among the best 5 %.
    is_best: np.ndarray

    @classmethod
    def of(cls, rows, inputs, output, single=False):
        """A design's result is the mean of its tests, or with ``single`` the first of them."""
        tests = rows.groupby(inputs)[output]
        means = tests.mean().to_numpy()
        table = (tests.first() if single else tests.mean()).rename("y").reset_index()
        return cls(table, means >= np.quantile(means, 0.95))

    def first(self, seed):
        return np.random.default_rng(seed).choice(len(self.table), FIRST_ROWS, replace=False)

    def missing(self, tried):
        """Return how many more of the best designs make half of them."""
        return max(-(-self.is_best.sum() // 2) - self.is_best[tried].sum(), 0)


def by_botorch(pool, seed, python):
    """Return the experiments and the seconds of each. Results are kept, since they take minutes."""
    inputs = pd.get_dummies(pool.table.drop(columns="y"), dtype=float)
    # An expert would take the logarithm of a concrete's age.
    inputs = inputs.assign(**{name: np.log(inputs[name]) for name in inputs if name == "age"})
    question = json.dumps(
        {
            "inputs": inputs.to_numpy(float).tolist(),
            "gains": pool.table["y"].tolist(),
            "is_best": pool.is_best.tolist(),
            "first": pool.first(seed).tolist(),
            "most": MOST_EXPERIMENTS,
        }
    )
    path = kept_folder("botorch-table", PEER) / hashlib.sha256(question.encode()).hexdigest()[:16]
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(subprocess.check_output([python, "-I", PEER], input=question, text=True))
    return json.loads(path.read_text())


def real_pool(name, sign=1, single=False):
    inputs, output = TABLES[name].inputs, TABLES[name].outputs[0]
    rows = real(name).dropna(subset=[*inputs, output])
    return Pool.of(rows.assign(**{output: sign * rows[output]}), inputs, output, single)
