"""How busy 64 and 1,000 workers stay, with simulated run times.

The real coordinator plans and stores a study whose runs return at once. Its measured time is
added to that of a schedule of runs that last ten minutes, with a scatter of 20 %.
"""

import heapq
import tempfile
import time

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.problems import PROBLEMS
from benchmarks.suite import statement
from plomfx import optimize

RUN_SECONDS, SCATTER = 600, 0.2
#: Workers, batch size and budget.
CASES = [(64, 64, 2048), (64, 640, 6400), (1000, 1000, 10_000), (1000, 3000, 10_000)]


def makespan(durations, workers):
    ends = [0.0] * workers
    for duration in durations:
        heapq.heapreplace(ends, ends[0] + duration)
    return max(ends)


def measure(workers, batch_size, budget):
    problem, start = statement(PROBLEMS["gramacy"]), time.process_time()
    with tempfile.TemporaryDirectory() as folder:
        runs = optimize(
            problem,
            PROBLEMS["gramacy"],
            budget=budget,
            random_state=0,
            tolerance=0,
            batch_size=batch_size,
            folder=folder,
            workers=1,
            progress=False,
        ).runs
    coordinator, rng = time.process_time() - start, np.random.default_rng(0)
    batches = [RUN_SECONDS * rng.lognormal(0, SCATTER, x) for x in runs.groupby("batch").size()]
    wall = sum(makespan(each, workers) for each in batches) + coordinator
    print(
        f"{workers} workers, batches of {batch_size}: {len(runs)} runs in {len(batches)} "
        "batches, busy "
        f"{sum(map(sum, batches)) / workers / wall:.0%}; coordinator {coordinator:.0f} CPU-s, "
        f"{coordinator / wall:.2%}"
    )


if __name__ == "__main__":
    with threadpool_limits(1):
        for case in CASES:
            measure(*case)
