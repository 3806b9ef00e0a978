"""The implant and the plate at their default sizes: the same outputs with every solver."""

import argparse
import time

import numpy as np
from threadpoolctl import threadpool_limits

from plomfx.solver_names import SOLVERS
from plomfx.studies.implant import Implant
from plomfx.studies.plate import CASES, Plate


def implant_outputs(seed, **settings):
    """Each seed has a design of its own, as well as its bone."""
    rng = np.random.default_rng(seed)
    design = {"a": rng.uniform(0.1, 0.298), "b": rng.uniform(0.84, 0.898)}
    return np.array(list(Implant(**settings)(design, rng).values()))


def plate_outputs(seed, **settings):
    plate = Plate(CASES[f"sc{seed % 3 + 1}"][0], **settings)
    plate.draw(np.random.default_rng(seed))
    return plate.specimen.solve().stiffness


def difference(outputs, reference):
    """Return the largest relative one. An entry C_ij of a stiffness is relative to √(C_ii C_jj)."""
    diagonal = np.diag(reference)
    scales = reference if reference.ndim == 1 else np.sqrt(np.outer(diagonal, diagonal))
    return np.abs((outputs - reference) / scales).max()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--realizations", type=int, default=3)
    seeds = range(parser.parse_args().realizations)
    print("| model | solver | largest difference from `direct` | CPU-s, with the set-up |")
    print("|---|---|---|---|")
    for model, outputs in {"implant": implant_outputs, "plate": plate_outputs}.items():
        found, seconds = {}, {}
        for solver in SOLVERS:
            outputs(0, cells=(2, 20, 20), solver=solver)
            start = time.process_time()
            found[solver] = [outputs(seed, solver=solver) for seed in seeds]
            seconds[solver] = (time.process_time() - start) / len(seeds)
        for solver in SOLVERS:
            largest = max(map(difference, found[solver], found["direct"]))
            print(f"| {model} | `{solver}` | {largest:.1e} | {seconds[solver]:.3g} |", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
