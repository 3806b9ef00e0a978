"""Run Soize's benchmarks from the checkout that PLOMFX_SOIZE names, and print one table."""

import argparse

from benchmarks.soize import direct, inverse, peer, table
from benchmarks.soize.checkout import Benchmark

#: The function that yields each benchmark's rows.
RUNS = dict.fromkeys(range(1, 7), direct.run) | dict.fromkeys(range(7, 10), inverse.run)


def main(arguments=None):
    parser = argparse.ArgumentParser(prog="python -m benchmarks.soize", description=__doc__)
    parser.add_argument("--only", nargs="+", type=int, choices=RUNS, default=RUNS, metavar="K")
    parser.add_argument(
        "--peer",
        nargs="?",
        type=int,
        const=2,
        metavar="ITERATIONS",
        help="also time his code on benchmark 1, for so many of its iterations (2)",
    )
    options = parser.parse_args(arguments)
    benchmarks = [Benchmark.find(number) for number in options.only]
    print(table.HEAD)
    for benchmark in benchmarks:
        for row in RUNS[benchmark.number](benchmark):
            print(row.line(benchmark.number), flush=True)
    if options.peer is not None:
        for row in peer.race(Benchmark.find(1), options.peer):
            print(row.line(1), flush=True)


if __name__ == "__main__":
    main()
