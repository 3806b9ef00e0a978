"""How soon the next experiments find the best designs, beside random choice and BoTorch.

python3 run.py python -m benchmarks.next_experiments [--peer PYTHON_WITH_BOTORCH]
"""

import argparse
import functools
import hashlib
import json
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

import plomfx
from benchmarks.best_design import FUNCTIONS, Function, problem_of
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


def by_plomfx(pool, seed, batch=1):
    """Return the experiments and the seconds of each."""
    table, tried = pool.table, list(pool.first(seed))
    inputs, start = table.drop(columns="y"), time.process_time()
    problem = problem_of(table, list(inputs), "y")
    search = plomfx.Search(problem, MOST_EXPERIMENTS, seed, table.iloc[tried], candidates=inputs)
    while pool.missing(tried) and len(rows := search.ask(batch)):
        search.tell(rows.assign(y=table["y"][rows.index]))
        tried += list(rows.index)
    count = len(tried) - FIRST_ROWS
    return count, (time.process_time() - start) / max(count, 1)


def by_chance(pool, seed):
    """Return the mean of the negative hypergeometric law."""
    first = pool.first(seed)
    left = pool.is_best.sum() - pool.is_best[first].sum()
    return pool.missing(first) * (len(pool.table) - FIRST_ROWS + 1) / (left + 1), 0.0


def lists(peer, draws):
    """From ten rows, count the experiments that find half of the best 5 % of a table's designs."""
    pools = {
        "barrels": (real_pool("crossed_barrel.csv"), draws),
        "barrels, one test of each": (real_pool("crossed_barrel.csv", single=True), draws // 2),
        "concrete": (real_pool("concrete.csv"), draws // 5),
        "perovskite": (real_pool("perovskite.csv", -1), draws // 5),
        "cars": (real_pool("mpg.csv"), draws // 5),
    }
    methods = {"random": by_chance, "plomfx": by_plomfx}
    methods["plomfx, five at a time"] = functools.partial(by_plomfx, batch=5)
    if peer:
        methods["BoTorch"] = functools.partial(by_botorch, python=peer)
    for name, (pool, count) in pools.items():
        for method, needed in methods.items():
            counts, seconds = np.transpose([needed(pool, seed) for seed in range(count)])
            print(
                f"{name}, {method}: {counts.mean():.0f} ± {counts.std(ddof=1) / count**0.5:.0f}, "
                f"median {np.median(counts):.0f}, {1000 * seconds.mean():.0f} ms each",
                flush=True,
            )


def loops(draws):
    """From ten random rows, compare 30 suggested experiments, five at a time, with random ones."""
    for name in (name for name in FUNCTIONS if name != "almost only noise"):
        function, regrets = Function(name), []
        for seed in range(draws):
            rng = np.random.default_rng(seed)
            table = function.table(FIRST_ROWS + 30, rng)
            search = plomfx.Search(function.problem, 30, seed, table[:FIRST_ROWS], confirmations=0)
            while len(batch := search.ask(5)):
                search.tell(function.measure(batch, rng))
            results = search.result(), plomfx.optimize(function.problem, table)
            x = results[0].objective
            covers = x.low <= function.truth(results[0].design) <= x.high
            regrets.append([*(function.regret(each.design) for each in results), covers])
        own, random, covers = np.mean(regrets, axis=0)
        print(f"{name}: regret {own:.3f}, by random choice {random:.3f}; covers {covers:.0%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--peer", help="a Python that has BoTorch")
    parser.add_argument("--draws", type=int, default=20)
    options = parser.parse_args()
    lists(options.peer, options.draws)
    loops(options.draws // 2)
