"""Run Soize's benchmarks from the checkout that PLOMFX_SOIZE names, and print one table."""

import argparse

from benchmarks.soize import table
from benchmarks.soize.checkout import Benchmark

#: The function that yields each benchmark's rows.
RUNS = {}


def main(arguments=None):
    parser = argparse.ArgumentParser(prog="python -m benchmarks.soize", description=__doc__)
    parser.add_argument("--only", nargs="+", type=int, choices=RUNS, default=RUNS, metavar="K")
    options = parser.parse_args(arguments)
    benchmarks = [Benchmark.find(number) for number in options.only]
    print(table.HEAD)
    for benchmark in benchmarks:
        for row in RUNS[benchmark.number](benchmark):
            print(row.line(benchmark.number), flush=True)


if __name__ == "__main__":
    main()
