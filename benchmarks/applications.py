"""The overview's three applications at full size, against their published or planted values."""

import argparse
import resource
import tempfile
import time

import pandas as pd
from threadpoolctl import threadpool_limits

import plomfx
from benchmarks.speed import solves
from plomfx.studies import interphase, plate, rve
from plomfx.studies.interphase.measurements import PLANTED
from plomfx.studies.interphase.model import FULL_SIZE, QUICK_SIZE
from plomfx.studies.interphase.study import BOUNDS
from plomfx.studies.plate.model import FULL_CELLS, QUICK_CELLS


def volume_element():
    with tempfile.TemporaryDirectory() as folder:
        result = rve.run_study(folder, rve.RandomCube(), workers=1)
    for tolerance, published in {0.02: 0.36, 0.04: 0.65, 0.08: 0.95}.items():
        print(f"P(|Z − 1| ≤ {tolerance}) = {result.within(0.2, tolerance):.3f}, paper {published}")
    print(result)


def plates(cells=FULL_CELLS):
    """The peers come last, so their memory is not counted."""
    rows = {}
    for case, (lengths, targets) in plate.CASES.items():
        start = time.process_time()
        with tempfile.TemporaryDirectory() as folder:
            result = plate.run_study(folder, plate.Plate(lengths, cells), targets, workers=1)
        seconds = time.process_time() - start
        memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        print(f"{case}: {result}\nResidual relative to the load: {result.relative_residual:.2f}")
        print(f"Not positive definite: {result.indefinite:.1%}")
        rows[case] = f"{seconds:.0f} CPU-s for the whole study, and {memory:.1f} GB so far"
    for case, text in rows.items():
        if cells != FULL_CELLS:
            print(f"{case}: {text}.")
            continue
        (row,) = solves.plate(case=case)
        print(f"{case}: {text}. 50 realizations take {50 * row.ours:.0f} CPU-s, and their solves")
        print(f"alone take {50 * row.theirs:.0f} with the fastest peer, {row.baseline}.")


def interphases(cell_size=FULL_SIZE, budget=1200):
    simulate, rows = interphase.Nanocomposite(cell_size=cell_size), []
    for seed in range(10):
        measured = interphase.synthetic_measurements(simulate, seed=seed, workers=1)
        found = plomfx.identify(
            simulate, BOUNDS, measured, budget=budget, random_state=seed, workers=1
        )
        row = {name: f"{x:.3g}" for name, x in found.parameters.items()}
        row |= {f"covers {n}": x.low <= PLANTED[n] <= x.high for n, x in found.parameters.items()}
        dispersion = found.parameters["dispersion"]
        row["dispersion ± %"] = 50 * (dispersion.high - dispersion.low) / dispersion.value
        rows.append(row | {"identified": all(found.identified.values()), "fits": found.fits})
    table = pd.DataFrame(rows)
    print(f"{table.to_string()}\nOut of 10:\n{table.select_dtypes(bool).sum().to_string()}")


if __name__ == "__main__":
    studies = {"rve": volume_element, "plate": plates, "interphase": interphases}
    studies["plate-quick"] = lambda: plates(QUICK_CELLS)
    studies["interphase-quick"] = lambda: interphases(QUICK_SIZE, 600)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=studies)
    with threadpool_limits(1):
        studies[parser.parse_args().study]()
