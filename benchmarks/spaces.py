"""Regret on problems with rules, choices, log scales and steps, whose optima are known exactly.

Each runs without scatter and with it. It prints a table of docs/validation.md, and keeps nothing.
"""

import argparse
import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

import plomfx

SHARES = dict(zip("abcde", (0.4, 0.3, 0.2, 0.1, 0.0), strict=True))
#: Each alloy's least cost, and the thickness that has it.
ALLOYS = {"steel": (1.3, 0.2), "brass": (1.6, 0.5), "titanium": (1.0, 0.8), "zinc": (1.15, 0.4)}
STOCK = [1, 1.5, 2, 3, 4, 6, 8, 12, 20]
CATALYSTS = dict(zip("ABCDEF", (0.5, 0.2, 0.9, 0.0, 0.35, 0.7), strict=True))
SOLVENTS = {"water": 0.3, "ethanol": 0.0, "toluene": 0.15}


@dataclass(frozen=True)
class Case:
    space: dict
    cost: Callable[..., float]
    optimum: float
    #: The rules again, as plain Python.
    obeys: Callable[..., bool] = lambda **_: True

    @property
    def problem(self):
        return plomfx.DesignProblem(objective=plomfx.mean("cost"), **self.space)

    @property
    def gap(self):
        """How much worse than the optimum the median design is."""
        space = self.problem.space
        designs = space.spread(300, np.random.default_rng(0))
        return np.median([self.cost(**space.named(x)) for x in designs]) - self.optimum

    def simulator(self, scatter):
        """The noise turns with the cost, so that shared random numbers do not cancel it."""

        def simulate(design, rng):
            cost = self.cost(**design)
            turn = [np.cos(1e4 * cost), np.sin(1e4 * cost)]
            return {"cost": cost + (rng.normal(0, scatter, 2) @ turn if scatter else 0)}

        return simulate


def mixture(**shares):
    return 1 + sum((shares[name] - best) ** 2 for name, best in SHARES.items())


def is_whole(**shares):
    return abs(sum(shares.values()) - 1) < 1e-9


MIXTURE = {"bounds": dict.fromkeys(SHARES, (0, 0.6)), "rules": ["a + b + c + d + e == 1"]}
CASES = {
    "mixture": Case(MIXTURE, mixture, 1, is_whole),
    "mixture on steps": Case(
        MIXTURE | {"steps": dict.fromkeys(SHARES, 0.025)}, mixture, 1, is_whole
    ),
    "can of fixed volume": Case(
        {"bounds": {"r": (0.2, 2), "h": (0.2, 5)}, "rules": ["pi * r**2 * h == 2 * pi"]},
        lambda r, h: r**2 + r * h,
        3,
        lambda r, h: abs(r**2 * h - 2) < 1e-8,
    ),
    "ordered, on the rule": Case(
        {"bounds": dict.fromkeys("abc", (0, 1)), "rules": ["a <= b <= c"]},
        lambda a, b, c: 1 + (a - 0.6) ** 2 + (b - 0.2) ** 2 + (c - 0.8) ** 2,
        1.08,
        lambda a, b, c: a <= b <= c,
    ),
    "six decades": Case(
        {"bounds": {"c": (1e-6, 1), "x": (0, 1), "g": (9.81, 9.81)}, "log": ["c"]},
        lambda c, x, g: 1 + np.log10(c / 3e-5) ** 2 / g + (x - 0.3) ** 2,
        1,
    ),
    "alloy with its own rule": Case(
        {
            "bounds": {"t": (0, 1)},
            "choices": {"alloy": list(ALLOYS)},
            "rules": ["alloy != 'titanium' or t <= 0.6"],
        },
        lambda t, alloy: ALLOYS[alloy][0] + 2 * (t - ALLOYS[alloy][1]) ** 2,
        1.08,
        lambda t, alloy: alloy != "titanium" or t <= 0.6,
    ),
    "stock sizes": Case(
        {"bounds": {"w": (1, 5)}, "choices": {"t": STOCK}, "rules": ["t <= 1.5 * w"]},
        lambda w, t: 1 + ((t - 5.5) / 10) ** 2 + ((w - 3.8) / 4) ** 2,
        1.005,
        lambda w, t: t <= 1.5 * w and t in STOCK,
    ),
    "only choices": Case(
        {"choices": {"catalyst": list(CATALYSTS), "solvent": list(SOLVENTS)}},
        lambda catalyst, solvent: 1 + CATALYSTS[catalyst] + SOLVENTS[solvent],
        1,
    ),
}


def run(case, scatter, budget, seed, method="sequential"):
    """The scatter and the regret are shares of the median design's distance from the optimum."""
    gap, start = case.gap, time.process_time()
    how = {"budget": budget, "random_state": seed, "workers": 1, "progress": False}
    result = plomfx.optimize(case.problem, case.simulator(scatter * gap), method=method, **how)
    seconds, cost = time.process_time() - start, case.cost(**result.design)
    designs = result.runs[case.problem.variables].to_dict("records")
    return (
        (cost - case.optimum) / gap,
        result.objective.low - 1e-12 <= cost <= result.objective.high + 1e-12,
        sum(not case.obeys(**design) for design in designs),
        len(designs),
        seconds,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--method", choices=["sequential", "plom"], default="sequential")
    options = parser.parse_args()
    print("| problem | scatter | regret: median, worst | covers | rules broken | runs | CPU-s |")
    print("|---" * 7 + "|")
    for name in options.cases:
        for scatter, budget in (0, 60), (0.1, 200):
            records = [
                run(CASES[name], scatter, budget, seed, options.method)
                for seed in range(options.seeds)
            ]
            regrets, covers, broken, runs, seconds = np.transpose(records)
            print(
                f"| {name} | {scatter} | {np.median(regrets):.4f}, {regrets.max():.4f} "
                f"| {covers.sum():.0f} | {broken.sum():.0f} | {np.median(runs):.0f} "
                f"| {np.median(seconds):.1f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
