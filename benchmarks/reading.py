"""CPU seconds to read a table, beside pandas with exact digits and with its defaults.

python -m benchmarks.reading
"""

import tempfile
import time
import timeit
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from plomfx.io import read_table


def main() -> None:
    rng = np.random.default_rng(0)
    numbers = pd.DataFrame(30 * rng.normal(size=(200_000, 10))).round(3).add_prefix("x")
    mixed = numbers.mask(rng.random(numbers.shape) < 0.02)
    mixed["alloy"] = rng.choice(["A", "B", "C"], len(mixed))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        readers = [
            partial(read_table, path),
            partial(pd.read_csv, path, float_precision="round_trip"),
            partial(pd.read_csv, path),
        ]
        for kind, table in {"numbers": numbers, "gaps and text": mixed}.items():
            for rows in (5000, len(table)):
                table[:rows].to_csv(path, index=False)
                times = [
                    min(timeit.repeat(read, "gc.enable()", time.process_time, 2, 1))
                    for read in readers
                ]
                print(f"| {rows:,} rows, {kind} |", *(f"{each:.2g} |" for each in times))


if __name__ == "__main__":
    main()
