"""Measure every row, or some, and rewrite those in the table and the plot of docs/benchmarks.md."""

import argparse

import numba
from threadpoolctl import threadpool_limits

from benchmarks.speed import conditionals, cores, learning, sampler, solves, table

#: Each part, by how the names of its rows start, in the table's order.
PARTS = {
    "One implant": solves.implant,
    "One plate": solves.plate,
    "One realization on tetrahedra": solves.tetrahedra,
    "Sampler step": sampler.sampler,
    "Fit and": learning.learning,
    "Kernel conditional": conditionals.conditionals,
    "Two cores": cores.cores,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    names = [part.__name__ for part in PARTS.values()]
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    only = parser.parse_args().only
    numba.set_num_threads(1)
    for start, part in PARTS.items():
        if part.__name__ in only:
            with threadpool_limits(1):
                rows = list(part())
            print(*map(table.line, rows), sep="\n", flush=True)
            table.replace_rows(start, rows, list(PARTS))
            table.draw()


if __name__ == "__main__":
    main()
