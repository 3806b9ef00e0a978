"""Identify a nanocomposite's random interphase from 100 synthetic apparent stiffnesses."""

from plomfx.runs import is_coordinator
from plomfx.studies.interphase import Nanocomposite, run_study


def main(cell_size=0.45, budget=1200, folder="results/interphase-demo"):
    # For your own data, also pass measured=read_measurements("measured.csv").
    result = run_study(folder, Nanocomposite(cell_size=cell_size), budget=budget)
    if is_coordinator():
        print(result)
    return result


if __name__ == "__main__":
    main()
