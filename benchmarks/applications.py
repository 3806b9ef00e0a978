"""The overview's three applications at full size, against their published or planted values."""

import argparse
import resource
import tempfile
import time

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import plomfx
from benchmarks import plain_dolfinx
from plomfx.studies import interphase, plate, rve
from plomfx.studies.interphase.study import BOUNDS, PLANTED


def volume_element():
    with tempfile.TemporaryDirectory() as folder:
        result = rve.run_study(folder, rve.RandomCube(), workers=1)
    for tolerance, published in {0.02: 0.36, 0.04: 0.65, 0.08: 0.95}.items():
        print(f"P(|Z − 1| ≤ {tolerance}) = {result.within(0.2, tolerance):.3f}, paper {published}")
    print(result)


def plates():
    for case, (lengths, targets) in plate.CASES.items():
        model, start = plate.Plate(lengths), time.process_time()
        with tempfile.TemporaryDirectory() as folder:
            result = plate.run_study(folder, model, targets, workers=1)
        seconds, memory = time.process_time(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        model.draw(np.random.default_rng(0))
        plain_dolfinx.homogenize(model.specimen.body.stiffness)
        plain = 50 * (time.process_time() - seconds)
        print(f"{case}: {result}\nResidual relative to the load: {result.relative_residual:.2f}")
        print(f"{seconds - start:.0f} CPU-s, {memory / 2**20:.1f} GB; plain DOLFINx {plain:.0f}")


def interphases():
    simulate, rows = interphase.Nanocomposite(), []
    for seed in range(10):
        measured = interphase.synthetic_measurements(simulate, seed=seed, workers=1)
        found = plomfx.identify(simulate, BOUNDS, measured, random_state=seed, workers=1)
        row = {name: f"{x:.3g}" for name, x in found.parameters.items()}
        row |= {f"covers {n}": x.low <= PLANTED[n] <= x.high for n, x in found.parameters.items()}
        dispersion = found.parameters["dispersion"]
        row["dispersion ± %"] = 50 * (dispersion.high - dispersion.low) / dispersion.value
        rows.append(row | {"identified": all(found.identified.values())})
    table = pd.DataFrame(rows)
    print(f"{table.to_string()}\nOut of 10:\n{table.select_dtypes(bool).sum().to_string()}")


if __name__ == "__main__":
    studies = {"rve": volume_element, "plate": plates, "interphase": interphases}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=studies)
    with threadpool_limits(1):
        studies[parser.parse_args().study]()
