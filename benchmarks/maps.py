"""What the maps of a part cost beside its solves, and how near a sketch's quantiles are."""

import importlib.resources
import pickle
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy import stats

from plomfx.runs import realization_rng
from plomfx.runs.tallies import estimates
from plomfx.runs.tallies.sketch import Sketch
from plomfx.runs.tallies.totals import Totals
from plomfx.studies.user import Study
from plomfx.studies.user.part.maps.plan import plan_maps
from plomfx.studies.user.part.maps.solved import fields_of
from plomfx.studies.user.part.outputs import read_outputs

BRACKET = importlib.resources.files("plomfx") / "studies/user/examples/elasticity/study.toml"
LAWS = {"normal": stats.norm(), "lognormal": stats.lognorm(1), "Cauchy": stats.cauchy()}


def cost(size: float, folder: Path, runs: int = 320) -> str:
    """Time the bracket's run, and its fields' way into the totals and their file."""
    study = Study(str(BRACKET))
    model = study.model(folder).model
    maps, inputs = plan_maps(model, study.constraints, {}), model.typical | {"size": size}
    assert maps is not None
    solving, offering, totals = [], [], Totals()
    for number in range(4):
        start = time.process_time()
        read_outputs(solved := model.solve(inputs, realization_rng(0, number)))
        solving.append((middle := time.process_time()) - start)
        offer = pickle.loads(pickle.dumps(fields_of(solved, model.mapped)))
        offering.append(time.process_time() - middle)
    rng, adding = np.random.default_rng(0), 0.0
    for number in range(runs):
        for values in offer.arrays.values():
            rng.shuffle(values)
        start = time.process_time()
        totals.has_frame(offer.frame)
        totals.add(number, 0, offer, {x.key: x(offer, inputs) for x in maps.levels})
        adding += (time.process_time() - start) / runs
    start = time.process_time()
    totals.save(folder / "totals.npz")
    return (
        f"{len(offer.frame['points']):,} nodes, {len(maps.fields)} fields: a run takes "
        f"{min(solving):.3f} s, offering {min(offering) / min(solving):.1%} and adding "
        f"{adding / min(solving):.1%} more; a save takes {time.process_time() - start:.2f} s "
        f"and {(folder / 'totals.npz').stat().st_size / 1e6:.0f} MB"
    )


def quantile_error(name: str, runs: int, entries: int = 300) -> str:
    """Compare the sketch's 95 % quantile with that of all values, in errors of sampling."""
    law, sketch = LAWS[name], Sketch(entries)
    rows = law.rvs((runs, entries), random_state=0).astype(np.float32)
    for row in rows:
        sketch.add(row)
    found, true = estimates.quantile(sketch, 0.95), law.ppf(0.95)
    misses = found.value - np.quantile(rows, 0.95, axis=0, method="median_unbiased")
    error = np.sqrt(0.05 * 0.95 / runs) / law.pdf(true)
    return (
        f"{name}, {runs:,} runs: misses by {np.sqrt(np.mean(misses**2)) / error:.2f} standard "
        f"errors; intervals {np.mean(found.high - found.low) / error:.1f} wide cover "
        f"{np.mean((found.low <= true) & (true <= found.high)):.0%}"
    )


if __name__ == "__main__":
    for name in LAWS:
        for runs in (1000, 10_000):
            print(quantile_error(name, runs))
    with tempfile.TemporaryDirectory() as scratch:
        for size in (4, 2):
            print(cost(size, Path(scratch)))
