"""The best design of a table: how good it is, and whether its interval holds the truth.

python3 run.py python -m benchmarks.best_design [barrels] [functions] [tables] [speed]
"""

import sys
import time

import numpy as np
import pandas as pd

import plomfx
from benchmarks.datasets import TABLES, real
from plomfx.columns import find_relations


def problem_of(rows, inputs, output, maximize=True, **more):
    """Return the problem whose bounds and choices are a table's own."""
    numbers = rows[inputs].select_dtypes("number")
    return plomfx.DesignProblem(
        {name: (x.min(), x.max()) for name, x in numbers.items()},
        plomfx.mean(output),
        maximize=maximize,
        choices={x: sorted(rows[x].dropna().unique()) for x in inputs if x not in numbers},
        **more,
    )


def bump(x):
    return np.exp(-8 * ((x - 0.7) ** 2).sum(axis=-1))


def branin(x):
    a, b = 15 * x[..., 0] - 5, 15 * x[..., 1]
    return -((b - 0.1292 * a**2 + 1.5915 * a - 6) ** 2 + 9.602 * np.cos(a) + 10)


def hartmann(x):
    widths = [[3, 10, 30], [0.1, 10, 35], [3, 10, 30], [0.1, 10, 35]]
    centres = [
        [0.369, 0.117, 0.267],
        [0.47, 0.439, 0.747],
        [0.109, 0.873, 0.555],
        [0.038, 0.574, 0.883],
    ]
    return np.exp(-(widths * (x[..., None, :] - centres) ** 2).sum(axis=-1)) @ [1, 1.2, 3, 3.2]


#: Functions to maximize on the unit cube, each with its variables, and its noise as a share of its
#: standard deviation there. The last two have lognormal noise.
FUNCTIONS = {
    "plane": (lambda x: x @ [1, -0.5, 0.3], 3, 0.3),
    "bowl, 2 of 8 variables idle": (lambda x: -((x[..., :6] - 0.4) ** 2).sum(axis=-1), 8, 0.2),
    "bump": (bump, 3, 0.3),
    "Branin": (branin, 2, 0.05),
    "Hartmann": (hartmann, 3, 0.1),
    "ridge with a kink": (lambda x: x[..., 1] / 2 - np.abs(x[..., 0] - 0.3), 2, 0.3),
    "almost only noise": (lambda x: 0.01 * x[..., 0], 3, 100),
    "growth": (lambda x: np.exp(5 * bump(x) + x[..., 0]), 2, 0.0),
    "decay": (lambda x: -np.exp(8 * ((x - 0.4) ** 2).sum(axis=-1)), 3, 0.0),
}


class Function:
    """One of those, as a problem. One that is never positive is minimized with the other sign."""

    def __init__(self, name):
        self.function, size, noise = FUNCTIONS[name]
        self.names = list("abcdefgh"[:size])
        values = self.function(np.random.default_rng(0).random((200_000, size)))
        self.top, self.noise = values.max(), noise * values.std()
        self.spread = max(values.std(), self.noise)
        self.sign = -1 if self.top < 0 else 1
        bounds = dict.fromkeys(self.names, (0, 1))
        self.problem = plomfx.DesignProblem(bounds, plomfx.mean("y"), maximize=self.sign > 0)

    def measure(self, designs, rng):
        means, normal = (
            self.function(designs[self.names].to_numpy(float)),
            rng.normal(size=len(designs)),
        )
        noisy = means + self.noise * normal if self.noise else means * np.exp(0.3 * normal - 0.045)
        return designs.assign(y=self.sign * noisy)

    def table(self, count, rng):
        return self.measure(
            pd.DataFrame(rng.random((count, len(self.names))), None, self.names), rng
        )

    def truth(self, design):
        return self.sign * self.function(np.array([design[name] for name in self.names]))

    def regret(self, design):
        """In standard deviations of the function."""
        return (self.top - self.sign * self.truth(design)) / self.spread


def barrels(draws=100):
    """From 60 random rows, is the chosen design's nearest measured design in the best tenth?"""
    rows, inputs = real("crossed_barrel.csv"), TABLES["crossed_barrel.csv"].inputs
    means = rows.groupby(inputs)["toughness"].mean()
    designs, is_good = means.index.to_frame().to_numpy(), (means >= means.quantile(0.9)).to_numpy()
    problem, found = problem_of(rows, inputs, "toughness", integers=["n"]), []
    for seed in range(draws):
        result = plomfx.optimize(problem, rows.sample(60, random_state=seed))
        chosen, measured = (
            np.linalg.norm((designs - list(x.values())) / np.ptp(designs, axis=0), axis=1).argmin()
            for x in (result.design, result.best_row.design)
        )
        truth, estimate = means.iloc[chosen], result.objective
        covers = estimate.low <= truth <= estimate.high
        found.append([is_good[chosen], is_good[measured], covers, estimate.value, truth])
    table = pd.DataFrame(found, columns=["best tenth", "for the best row", "covers", "said", "is"])
    print(table.astype(float).groupby(table.index // 20).mean().round(2).to_string(), "\n")


def functions(draws=20):
    found = {}
    for name in FUNCTIONS:
        function = Function(name)
        for count in 20, 100:
            cases = []
            for seed in range(draws):
                table = function.table(count, np.random.default_rng(seed))
                result = plomfx.optimize(function.problem, table)
                x, truth = result.objective, function.truth(result.design)
                regrets = map(function.regret, (result.design, result.best_row.design))
                cases.append(
                    [x.low <= truth <= x.high, (x.high - x.low) / function.spread, *regrets]
                )
            found[name, count] = np.mean(cases, axis=0)
    table = pd.DataFrame(found, ["covers", "width", "regret", "regret of the best row"]).T
    print(table.round(2).to_string(), f"\nAll intervals: {table['covers'].mean():.1%}\n")


def tables():
    """Does any answer or suggestion break a relation among its table's inputs?"""
    for name, table in TABLES.items():
        if len(table.inputs) > 20:
            continue
        rows, output = real(name), table.outputs[0]
        relations = find_relations(rows[table.inputs])
        for maximize in True, False:
            search = plomfx.Search(problem_of(rows, table.inputs, output, maximize), 200, 0, rows)
            result = search.result()
            designs = pd.concat([pd.DataFrame([result.design]), search.ask(10)[table.inputs]])
            broken = sum((~relation.holds(designs)).sum() for relation in relations)
            print(
                f"{name}, {'most' if maximize else 'least'}: {result.objective}, best row "
                f"{result.best_row.outputs[output]:.4g}; {broken} of {len(relations)} broken"
            )


def speed():
    function = Function("Hartmann")
    for count in 20, 20, 500, 5000:
        table, times = function.table(count, np.random.default_rng(0)), [time.process_time()]
        plomfx.optimize(function.problem, table)
        times.append(time.process_time())
        plomfx.Search(function.problem, 200, 0, table).ask(10)
        best, ask = np.diff([*times, time.process_time()])
        print(f"{count} rows: the best design takes {best:.2f} CPU-seconds, ten more {ask:.2f}")


if __name__ == "__main__":
    parts = {each.__name__: each for each in (barrels, functions, tables, speed)}
    for name in sys.argv[1:] or parts:
        parts[name]()
