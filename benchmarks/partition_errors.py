"""How often ``partition=True`` splits what is dependent, and joins what is not.

python -m benchmarks.partition_errors
"""

import numpy as np
import pandas as pd

from benchmarks import datasets
from plomfx.learning.partition import independent_columns
from plomfx.learning.published.partition import Partition
from plomfx.learning.reduction import Reduction

TABLES = 40


def response(inputs, function):
    def draw(rows, rng):
        x = rng.uniform(-1, 1, (rows, inputs))
        return np.column_stack([x, function(*x.T) + rng.normal(0, 0.05, rows)])

    return draw


#: What draws a table, and its number of independent groups.
CASES = {
    "Ishigami's function": (lambda rows, rng: datasets.ishigami(rows, rng)[0].to_numpy(), 1),
    "a + b c": (response(3, lambda a, b, c: a + b * c), 1),
    "a b c": (response(3, lambda a, b, c: a * b * c), 1),
    "sin 2a + 0.2 b + 0.3 c²": (response(3, lambda a, b, c: np.sin(2 * a) + b / 5 + 0.3 * c**2), 1),
    "noisy groups of 4 and 6": (lambda rows, rng: datasets.planted_groups(rows, rng, (4, 6))[0], 2),
    "6 independent columns": (lambda rows, rng: rng.lognormal(size=(rows, 6)), 6),
}


def group_counts(draw, rows, seed):
    rng = np.random.default_rng(seed)
    data = draw(rows, rng)
    published = Partition.of(Reduction.fit(data, 1e-6, None, "range"), True, "range", rng)
    return len(independent_columns(data)), len(published.groups)


def main():
    lines = {}
    for name, (draw, true) in CASES.items():
        for rows in (100, 200, 400):
            counts = np.array([group_counts(draw, rows, seed) for seed in range(TABLES)])
            lines[name, rows] = [*(counts > true).sum(axis=0), *(counts < true).sum(axis=0)]
    columns = pd.MultiIndex.from_product([["too many groups", "too few"], ["default", "paper"]])
    print(f"Of {TABLES} tables:\n{pd.DataFrame(lines, columns).T.to_string()}")


if __name__ == "__main__":
    main()
