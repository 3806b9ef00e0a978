"""Regret, cover and verdicts on the problems of ``benchmarks.problems``, beside two baselines.

It prints a table of docs/validation.md for each method, and keeps nothing.
"""

import argparse
import time

import numpy as np
import pandas as pd

from benchmarks.problems import PROBLEMS

BUDGET = 300


def statement(problem):
    import plomfx

    limit = (
        plomfx.exceedance("load", 0) <= problem.chance
        if problem.chance
        else plomfx.mean("load") <= 0
    )
    return plomfx.DesignProblem(
        {f"x{i}": (0, 1) for i in range(problem.size)}, plomfx.mean("cost"), [limit]
    )


def sequential(problem, seed, method="sequential"):
    import plomfx

    result = plomfx.optimize(
        statement(problem),
        problem,
        budget=BUDGET,
        random_state=seed,
        method=method,
        workers=1,
        progress=False,
    )
    x, cost, load = np.array(list(result.design.values())), result.objective, result.constraints[0]
    return x, {
        "called feasible": result.feasible is True,
        "covers cost": bool(cost.low <= problem.cost(x) <= cost.high),
        "covers limit": bool(load.low <= problem.limited(x) <= load.high),
        "half-width": (cost.high - cost.low) / 2 / (problem.typical - problem.optimum),
    }


def plom(problem, seed):
    return sequential(problem, seed, "plom")


def paper(problem, seed):
    """The one-shot scheme, without the resampling that only its intervals need."""
    from plomfx.design.search import paper
    from plomfx.design.search.grid_search import best_candidates, unit_grid

    rng, stated = np.random.default_rng(seed), statement(problem)
    designs = rng.random((BUDGET // paper.REPEATS, problem.size)).repeat(paper.REPEATS, axis=0)
    rows = np.array([[*x, *problem(dict(enumerate(x)), rng).values()] for x in designs])
    grid = unit_grid(problem.size, paper.GRID_POINTS)
    runs = pd.DataFrame(rows, columns=stated.variables + stated.outputs)
    return grid[best_candidates(stated, paper.KernelSurfaces.fit(stated, runs, rng)(grid))[0]], {}


def botorch(problem, seed):
    from benchmarks.peer_botorch import noisy_expected_improvement

    return noisy_expected_improvement(problem, BUDGET, seed), {}


def run(method, problem, seed):
    _, start = (problem.optimum, problem.typical), time.process_time()
    x, record = method(problem, seed)
    seconds = time.process_time() - start
    return record | {
        "CPU-s": seconds,
        "regret": problem.regret(x),
        "feasible": problem.slack(x) >= 0,
    }


def summary(name, records):
    """Return counts of the seeds, and medians."""
    columns = {key: np.array([each[key] for each in records]) for key in records[0]}
    cells = {
        "problem": name,
        "variables": PROBLEMS[name].size,
        "regret": f"{np.median(columns['regret']):.2g}",
        "truly feasible": columns["feasible"].sum(),
    }
    if (called := columns.get("called feasible")) is not None:
        covers = columns["covers cost"].sum(), columns["covers limit"].sum()
        cells["called feasible: rightly, wrongly"] = (
            f"{(called & columns['feasible']).sum()}, {(called & ~columns['feasible']).sum()}"
        )
        cells["covers: objective, limit"] = "{}, {}".format(*covers)
        cells["half-width, as regret"] = f"{np.median(columns['half-width']):.2g}"
    return cells | {"CPU-s": f"{np.median(columns['CPU-s']):.1f}"}


def main():
    methods = {each.__name__: each for each in (sequential, plom, paper, botorch)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("methods", nargs="+", choices=methods)
    parser.add_argument("--seeds", type=int, default=30)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--problems", nargs="+", choices=PROBLEMS, default=list(PROBLEMS))
    parser.add_argument(
        "--own-seeds", action="store_true", help="give each problem other seeds, and so other noise"
    )
    options = parser.parse_args()
    for method in options.methods:
        print(f"\n{method}, {options.seeds} seeds\n")
        for name in options.problems:
            first = options.first_seed
            first += options.own_seeds * options.seeds * list(PROBLEMS).index(name)
            seeds = range(first, first + options.seeds)
            cells = summary(name, [run(methods[method], PROBLEMS[name], seed) for seed in seeds])
            if name == options.problems[0]:
                print(f"| {' | '.join(cells)} |\n{'|---' * len(cells)}|")
            print(f"| {' | '.join(map(str, cells.values()))} |", flush=True)


if __name__ == "__main__":
    main()
