"""SALib's first-order indices beside plomfx's, on the cases of benchmarks.sensitivity.

It needs SALib, which plomfx does not. SALib has no Shapley effects.
"""

import time
import warnings

import numpy as np
from SALib.analyze import delta, hdmr, sobol
from SALib.sample.sobol import sample
from sklearn.gaussian_process import GaussianProcessRegressor, kernels

from benchmarks import sensitivity as cases


def problem(x):
    names = [f"x{k}" for k in range(x.shape[1])]
    return {"num_vars": len(names), "names": names, "bounds": [[0, 1]] * len(names)}


def with_process(x, y):
    """Sobol's design on the inputs' marginals, through scikit-learn's Gaussian process."""
    x = (x - x.mean(axis=0)) / x.std(axis=0)
    kernel = 1 * kernels.Matern(np.full(x.shape[1], 2.0), nu=2.5) + kernels.WhiteKernel(0.1)
    process = GaussianProcessRegressor(kernel, normalize_y=True).fit(x, y)
    uniforms = sample(problem(x), 4096, calc_second_order=False, seed=0)
    points = np.sort(x, axis=0)[(uniforms * len(x)).astype(int), np.arange(x.shape[1])]
    return sobol.analyze(problem(x), process.predict(points), calc_second_order=False)["S1"]


PEERS = {
    "Sobol and a Gaussian process": with_process,
    "delta": lambda x, y: delta.analyze(problem(x), x, y, seed=1)["S1"],
    "HDMR": lambda x, y: hdmr.analyze(problem(x), x, y, maxorder=1, seed=1)["S"][: x.shape[1]],
}


def main():
    warnings.simplefilter("ignore")
    cases.estimate(cases.correlated(60, np.random.default_rng(0))[0], 0)
    for case in cases.ishigami, cases.correlated, cases.twenty_inputs:
        table, exact = case(500, np.random.default_rng(0))
        own = {"plomfx": lambda *_, table=table: cases.estimate(table, 0)[0][1]}
        for name, method in (own | PEERS).items():
            start = time.process_time()
            first = method(table.to_numpy()[:, :-1], table["y"].to_numpy())
            error, seconds = np.abs(first - exact[1]).max(), time.process_time() - start
            print(f"{case.__name__}, {name}: off by up to {error:.3f} in {seconds:.1f} s")


if __name__ == "__main__":
    main()
