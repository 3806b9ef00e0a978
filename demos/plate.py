"""Learn random plates whose apparent stiffness has a measured mean and dispersion."""

from plomfx.fields import isotropic, to_voigt
from plomfx.runs import is_coordinator
from plomfx.studies.plate import Plate, Targets, run_study


def main(cells=(60, 60, 6), learned=10_000, folder="results/plate-demo"):
    plate = Plate(correlation_lengths=(0.3, 0.3, 0.1), cells=cells)
    measured = Targets(to_voigt(isotropic(bulk=120, shear=66)), dispersion=0.15)
    result = run_study(folder, plate, measured, learned=learned)
    if is_coordinator():
        print(result)
        print(result.learned[["bulk", "shear", "dispersion"]].describe())
    return result, plate


if __name__ == "__main__":
    main()
