"""The interphase's dispersion and correlation lengths, from measured apparent stiffnesses."""

from pathlib import Path

import pandas as pd

import plomfx
from plomfx.design import Identification
from plomfx.io import check_replaceable, write_table, writing_into
from plomfx.runs import is_coordinator, write_records
from plomfx.runs.folders import check_folder
from plomfx.studies.interphase.measurements import synthetic_measurements
from plomfx.studies.interphase.model import Nanocomposite

BOUNDS = {"dispersion": (0.05, 0.5), "radial_length": (0.2, 3.0), "angular_length": (0.7, 12.0)}
_RECORDED = ["parameters", "identified", "rivals", "resolved", "fits", "bounds", "misfit"]
_RECORDED += ["measurements", "notices", "checks", "seed"]


def run_study(
    folder: str | Path,
    simulate: Nanocomposite,
    measured: pd.DataFrame | None = None,
    *,
    budget: int = 1200,
    seed: int = 0,
    workers: int | None = None,
) -> Identification:
    """Identify the interphase from ``measured``, or from synthetic data, and write the folder."""
    folder, is_synthetic = Path(folder), measured is None
    check_folder(folder, "specimen.vtu")
    if measured is None:
        check_replaceable(folder / "synthetic", ["measured.csv"])
        measured = synthetic_measurements(
            simulate, seed=seed, folder=folder / "synthetic", workers=workers
        )
    result = plomfx.identify(
        simulate, BOUNDS, measured, budget=budget, random_state=seed, folder=folder, workers=workers
    )
    if is_coordinator():
        from plomfx.studies.interphase.report import write_report

        if is_synthetic:
            with writing_into(folder / "synthetic") as new:
                write_table(new / "measured.csv", [measured], len(measured))
        content = {name: getattr(result, name) for name in _RECORDED}
        content |= {
            "synthetic": is_synthetic,
            "solves": len(result.runs),
            "model": simulate.__getstate__(),
        }
        write_records(folder, result.runs, content, result.failures)
        with writing_into(folder) as new:
            write_report(result, simulate, is_synthetic, new)
    return result
