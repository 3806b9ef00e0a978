"""The study of the plate: its training runs, the learning, and its folder."""

import dataclasses
import math
from pathlib import Path

import numpy as np

from plomfx.io import check_replaceable, writing_into
from plomfx.machine import check_memory
from plomfx.runs import Campaign, run_campaign, write_records
from plomfx.runs.folders import check_folder
from plomfx.studies.plate.learning import LearnedPlates, learn
from plomfx.studies.plate.model import Plate, StoredSolves, Targets
from plomfx.studies.plate.reduced import ReducedPlate

TRAINING_RUNS = 50
MAX_LEARNED = 100_000
_BYTES_PER_CELL = 170e3
_TABLES = ("learned", "weights", "runs", "convergence", "prior_residuals")


def run_study(
    folder: str | Path,
    plate: Plate,
    targets: Targets,
    *,
    learned: int = 10_000,
    seed: int = 0,
    workers: int | None = None,
) -> LearnedPlates:
    """Solve the training set, or resume doing so, learn from it, and write the folder."""
    if not 100 <= learned <= MAX_LEARNED:
        raise ValueError(f"the learned fields must number 100 to {MAX_LEARNED:,}: {learned:,}")
    check_memory(_BYTES_PER_CELL * math.prod(plate.cells), "learning from this mesh")
    solves = StoredSolves(plate, Path(folder))
    check_folder(folder, "learned.csv", "weights.npy", "learned.vtu")
    for path in map(solves.path, range(TRAINING_RUNS)):
        check_replaceable(path.parent, [path.name])

    def study(campaign: Campaign) -> LearnedPlates:
        from plomfx.studies.plate.report import write_report

        runs = campaign.run("train", [{}] * TRAINING_RUNS, range(TRAINING_RUNS))
        reduced = ReducedPlate(solves, runs, seed)
        result = learn(reduced, targets, learned, runs, seed)
        result = dataclasses.replace(result, checks=campaign.store.checks())
        content = {name: x for name, x in vars(result).items() if name not in _TABLES}
        content |= {"solves": len(runs), "model": plate.__getstate__()}
        write_records(folder, runs, content, tables={"learned.csv": result.learned})
        with writing_into(folder) as new:
            np.save(new / "weights.npy", result.weights)
            write_report(result, plate, reduced, new)
        return result

    return run_campaign(solves, study, folder=folder, seed=seed, workers=workers)
