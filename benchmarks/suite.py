"""Regret, cover and verdicts on the problems of ``benchmarks.problems``, beside two baselines.

Results are kept under results/, so methods can be run apart, and in other environments.
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np

from benchmarks.problems import PROBLEMS

BUDGET = 300
FOLDER = Path("results/benchmarks/suite")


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


def sequential(problem, seed):
    import plomfx

    result = plomfx.optimize(
        statement(problem), problem, budget=BUDGET, random_state=seed, workers=1, progress=False
    )
    x, cost, load = np.array(list(result.design.values())), result.objective, result.constraints[0]
    return x, {
        "called feasible": result.feasible is True,
        "covers cost": bool(cost.low <= problem.cost(x) <= cost.high),
        "covers limit": bool(load.low <= problem.limited(x) <= load.high),
        "half-width": (cost.high - cost.low) / 2 / (problem.typical - problem.optimum),
    }


def paper(problem, seed):
    """The one-shot scheme, without the resampling that only its intervals need."""
    from plomfx.design import paper
    from plomfx.design.grid_search import best_candidates, unit_grid

    rng, stated = np.random.default_rng(seed), statement(problem)
    designs = rng.random((BUDGET // paper.REPEATS, problem.size)).repeat(paper.REPEATS, axis=0)
    rows = np.array([[*x, *problem(dict(enumerate(x)), rng).values()] for x in designs])
    grid = unit_grid(problem.size, paper.GRID_POINTS)
    values = paper.OneShot(stated, BUDGET, seed, stated.box).statistics(
        paper.learn(rows, rng), grid
    )
    return grid[best_candidates(stated, values[None])[0]], {}


def botorch(problem, seed):
    from benchmarks.peer_botorch import noisy_expected_improvement

    return noisy_expected_improvement(problem, BUDGET, seed), {}


def run(method, name, seed):
    path, problem = FOLDER / f"{method.__name__}-{name}-{seed}.json", PROBLEMS[name]
    if not path.exists():
        _, start = (problem.optimum, problem.typical), time.process_time()
        x, record = method(problem, seed)
        record |= {"seconds": time.process_time() - start, "regret": float(problem.regret(x))}
        FOLDER.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(record | {"feasible": bool(problem.slack(x) >= 0)}))
    return json.loads(path.read_text())


def main():
    methods = {each.__name__: each for each in (sequential, paper, botorch)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("methods", nargs="+", choices=methods)
    parser.add_argument("--seeds", type=int, default=30)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--problems", nargs="+", choices=PROBLEMS, default=list(PROBLEMS))
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    for method in options.methods:
        for name in options.problems:
            records = [run(methods[method], name, seed) for seed in seeds]
            columns = {key: np.array([each[key] for each in records]) for key in records[0]}
            if "called feasible" in columns:
                columns["wrongly called"] = columns["called feasible"] & ~columns["feasible"]
            words = [
                f"{key} {x.sum() if x.dtype == bool else f'{np.median(x):.3g}'}"
                for key, x in columns.items()
            ]
            print(f"{method}, {name}, {len(seeds)} seeds: {', '.join(words)}", flush=True)


if __name__ == "__main__":
    main()
