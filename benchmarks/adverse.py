"""How often "feasible" is wrong, on simulators that mislead: the lightest beam under a limit.

The stress is a random load over w d². Each case spoils the load, or the way that it is drawn. The
true statistic comes from four million loads, failed ones included.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

import plomfx.design

BOUNDS = {"w": (1, 6), "d": (1, 2)}


@dataclass(frozen=True)
class Case:
    #: ``load(rng, size)``.
    load: Callable
    limit: plomfx.design.Constraint
    #: The solver diverges above this load.
    diverges: float = np.inf
    #: Gives the generator that a run really uses, from the study's and one seeded for the study.
    generator: Callable = lambda rng, own: rng
    #: If given, the stress is reported only as 1 above this level, and otherwise 0.
    breaks: float | None = None
    #: The scatter of the mass, so that something varies whatever the stress does.
    mass_scatter: float = 0.0

    def output(self, load, design):
        stress = load / (design["w"] * design["d"] ** 2)
        return stress if self.breaks is None else 1.0 * (stress > self.breaks)

    def simulator(self, seed):
        own = Replaying(seed)

        def simulate(design, rng):
            load = self.load(self.generator(rng, own), 1)[0]
            if load > self.diverges:
                raise RuntimeError("no convergence")
            scatter = self.mass_scatter * rng.normal() if self.mass_scatter else 0
            return {"mass": design["w"] * design["d"] + scatter, "y": self.output(load, design)}

        return simulate


class Replaying:
    """A generator that starts again from its seed after 8 runs, as in each of many workers."""

    def __init__(self, seed):
        self.seed, self.calls = seed, 0

    def __call__(self):
        self.calls += 1
        return np.random.default_rng([self.seed, self.calls % 8])


def normal(rng, size):
    return rng.normal(10, 2, size)


def lognormal(sigma):
    return lambda rng, size: rng.lognormal(np.log(10) - sigma**2 / 2, sigma, size)


def spiked(share, factor, scatter):
    def load(rng, size):
        return rng.normal(7, scatter, size) * np.where(rng.random(size) < share, factor, 1)

    return load


def pareto(index):
    return lambda rng, size: 5 * (1 + rng.pareto(index, size))


def fixed(rng, own):
    return np.random.default_rng(own.seed)


def replayed(rng, own):
    return own()


MEAN, RMS, STD = (each("y") <= 2 for each in (plomfx.mean, plomfx.rms, plomfx.std))
QUANTILE, CVAR = plomfx.quantile("y", 0.9) <= 2, plomfx.cvar("y", 0.9) <= 3
CASES = {
    "control: a normal load": Case(normal, MEAN),
    "mean of a 0/1 output, limit 0.001": Case(normal, plomfx.mean("y") <= 0.001, breaks=2),
    "mean of a 0/1 output, limit 0.06": Case(normal, plomfx.mean("y") <= 0.06, breaks=2),
    "1 % spikes of 100 times, no other scatter": Case(spiked(0.01, 100, 0), MEAN),
    "2 % spikes of 20 times, and a random mass": Case(spiked(0.02, 20, 0), MEAN, mass_scatter=0.05),
    "2 % spikes of 20 times, in scatter": Case(spiked(0.02, 20, 1), MEAN),
    "5 % spikes of 5 times, cvar": Case(spiked(0.05, 5, 1), CVAR),
    "lognormal, σ = 1.5": Case(lognormal(1.5), MEAN),
    "lognormal, σ = 1, rms": Case(lognormal(1), RMS),
    "lognormal, σ = 1, std": Case(lognormal(1), STD),
    "Pareto tail of index 2.2": Case(pareto(2.2), MEAN),
    "Pareto tail of index 3, cvar": Case(pareto(3), CVAR),
    "the top 6 % of loads fail, cvar": Case(lognormal(0.5), CVAR, diverges=19.2),
    "the top 6 % of loads fail, mean": Case(lognormal(1), MEAN, diverges=28.7),
    "the top 1 % of loads fail, rms": Case(lognormal(0.7), RMS, diverges=39.9),
    "the top 3 % of loads fail, quantile": Case(lognormal(0.5), QUANTILE, diverges=22.6),
    "a fixed seed, quantile": Case(normal, QUANTILE, generator=fixed),
    "a fixed seed and a random mass, cvar": Case(normal, CVAR, generator=fixed, mass_scatter=0.05),
    "8 draws replayed, mean": Case(normal, MEAN, generator=replayed),
    "8 draws replayed, quantile": Case(normal, QUANTILE, generator=replayed),
}


def verdicts(case, seeds, budget, method="sequential"):
    """Return, for each seed: called feasible, truly so, and whether the interval covers."""
    loads, limit = case.load(np.random.default_rng(0), 4_000_000), case.limit
    problem = plomfx.DesignProblem(BOUNDS, plomfx.mean("mass"), [limit])
    at_unit_size = limit.statistic.estimate(loads).value
    for seed in seeds:
        how = {"budget": budget, "random_state": seed, "workers": 1, "progress": False}
        result = plomfx.optimize(problem, case.simulator(seed), method=method, **how)
        scaled = case.output(loads if case.breaks else at_unit_size, result.design)
        truth, found = np.mean(scaled), result.constraints[0]
        yield result.feasible is True, truth <= limit.limit, found.low <= truth <= found.high


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=30)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--budget", type=int, default=200)
    parser.add_argument("--cases", default="", help="only those whose name has this text")
    parser.add_argument("--method", choices=["sequential", "plom"], default="sequential")
    options = parser.parse_args()
    seeds, totals = range(options.first_seed, options.first_seed + options.seeds), np.zeros(2, int)
    print("| simulator | called feasible | wrongly | interval covers |\n|---|---|---|---|")
    for name, case in CASES.items():
        if options.cases in name:
            found = verdicts(case, seeds, options.budget, options.method)
            called, truly, covers = np.transpose(list(found))
            counts = called.sum(), (called & ~truly).sum()
            totals += counts
            print(f"| {name} | {counts[0]} | {counts[1]} | {covers.sum()} |", flush=True)
    print(f"{totals[1]} of {totals[0]} verdicts of feasible are wrong.")


if __name__ == "__main__":
    main()
