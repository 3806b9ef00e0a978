"""The time to fit and draw 100,000 rows beside pyplom, and the memory of the largest cases."""

import argparse
import importlib.util
import multiprocessing
import resource
import time

import numpy as np

import plomfx
from benchmarks import datasets
from benchmarks.learning_quality import METHODS

ROWS = 100_000


def timed(method, data, count):
    start = np.array([time.perf_counter(), time.process_time()])
    METHODS[method](data, count, np.random.default_rng(0))
    return np.array([time.perf_counter(), time.process_time()]) - start


def compare(name, peer_matrices):
    """pyplom's time is linear in its matrices, so it can be scaled from two shorter runs."""
    data = datasets.real(name).to_numpy()
    timed("plomfx", data, 10)
    ours, matrices = timed("plomfx", data, ROWS), -(-ROWS // len(data))
    print(f"{name}: plomfx {ours[0]:.1f} s, {ours[1]:.1f} CPU-s", flush=True)
    if importlib.util.find_spec("plom"):
        some = min(peer_matrices, matrices)
        one, many = (timed("pyplom", data, count * len(data)) for count in (1, some))
        theirs = one + (many - one) * (matrices - 1) / (some - 1)
        ratios = "{:.0f} and {:.0f} times that".format(*theirs / ours)
        print(f"  pyplom {theirs[0]:.0f} s, {theirs[1]:.0f} CPU-s: {ratios}")


def large_case(rows, columns, rank, count):
    rng = np.random.default_rng(0)
    data = np.empty((rows, columns))
    hidden = np.tanh(rng.standard_normal((rows, rank)))
    for start in range(0, columns, 100_000):
        block = data[:, start : start + 100_000]
        block[:] = 10 + hidden @ rng.standard_normal((rank, block.shape[1]))
    start = time.perf_counter()
    model = plomfx.PLoM(random_state=0).fit(data)
    drawn = sum(len(block) for block in model.stream(count))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    print(
        f"{rows:,} × {columns:,}: fit and {drawn:,} rows in {time.perf_counter() - start:.0f} s",
        end="",
    )
    print(
        f"; the process peaks at {peak / 1e9:.2f} GB, with {data.nbytes / 1e9:.2f} GB of data",
        flush=True,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer-matrices", type=int, default=5)
    options = parser.parse_args()
    for case in [(13_056, 35, 35, 13_056), (50, 4_000_000, 49, 50)]:
        process = multiprocessing.get_context("spawn").Process(target=large_case, args=case)
        process.start()
        process.join()
    for name in datasets.FILES if datasets.FOLDER.exists() else []:
        compare(name, options.peer_matrices)
