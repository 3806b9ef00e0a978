"""How busy 64 and 1,000 workers stay, with simulated run times.

The real coordinator plans and stores a study, and feeds threads that return at once. Its measured
time is added to that of a schedule of runs that last ten minutes, with a scatter of 20 %.
"""

import heapq
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.problems import PROBLEMS
from benchmarks.suite import statement
from plomfx.design.driver import spend
from plomfx.design.search.sequential import Sequential
from plomfx.runs import Campaign, RunStore, Workers

RUN_SECONDS, SCATTER = 600, 0.2
#: Workers, batch size and budget.
CASES = [(64, 64, 2048), (64, 640, 6400), (1000, 1000, 10_000), (1000, 3000, 10_000)]


class Threads(ThreadPoolExecutor):
    def submit(self, _, run, required):
        return super().submit(run.execute, PROBLEMS["gramacy"], required)


def makespan(durations, workers):
    ends = [0.0] * workers
    for duration in durations:
        heapq.heapreplace(ends, ends[0] + duration)
    return max(ends)


def measure(workers, batch_size, budget):
    problem, start = statement(PROBLEMS["gramacy"]), time.process_time()
    search = Sequential(problem, budget, 0, 0, batch_size=batch_size)
    with (
        tempfile.TemporaryDirectory() as folder,
        RunStore.open(folder, {}, 0) as store,
        Threads(4) as threads,
    ):
        runs = spend(
            problem,
            search.next_batch,
            Campaign(store, Workers(None, workers, threads), False),
            budget,
        )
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
