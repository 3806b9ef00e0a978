"""Whether the published chains are stationary after appendix C's 30 steps: d² along long chains.

With ``PLOMFX_SOIZE`` set, two of Soize's benchmarks are included.
"""

import os

import numpy as np
import pandas as pd

from benchmarks.datasets import helix
from benchmarks.soize.checkout import Benchmark
from plomfx import PLoM

CHAINS, STEPS = 16, [30, 120, 1000]


def cases(rng):
    yield "helix, 400 rows", helix(400, rng), {}
    yield "normal, 400 × 2", rng.standard_normal((400, 2)), {}
    if "PLOMFX_SOIZE" in os.environ:
        yield "Soize's benchmark 1", Benchmark.find(1).data, {"jump": 0.2}
        yield "Soize's benchmark 4", Benchmark.find(4).data, {"pca_tolerance": 1e-3}


def main():
    rng, table = np.random.default_rng(0), {}
    for name, data, settings in cases(rng):
        for normalize in (False, True):
            model = PLoM(method="paper", normalize=normalize, random_state=0, **settings).fit(data)
            found = model._fit.parts[0].chains.concentrations(CHAINS, STEPS, rng)
            errors = found.std(axis=0, ddof=1) / np.sqrt(CHAINS)
            row = {"variance": f"{(model.matrices(50) ** 2).mean():.2f}"}
            for steps, mean, error in zip(STEPS, found.mean(axis=0), errors, strict=True):
                row[f"d² at {steps}"] = f"{mean:.4f} ± {error:.4f}"
            table[name, normalize] = row
    print(pd.DataFrame(table).T.rename_axis(["data", "normalize"]).to_string())


if __name__ == "__main__":
    main()
