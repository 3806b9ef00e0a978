"""How large must a specimen of a random material be, to lie within 5 % of the mean?"""

from plomfx.runs import is_coordinator
from plomfx.studies.rve import RandomCube, run_study


def main(realizations=900, lengths=(0.1, 0.2, 0.4), folder="results/rve-demo"):
    material = RandomCube(bulk=109, shear=68.5, dispersion=0.4)
    result = run_study(
        folder,
        material,
        tolerance=0.05,
        probability=0.9,
        lengths=lengths,
        realizations=realizations,
    )
    if is_coordinator():
        print(result)
    return result


if __name__ == "__main__":
    main()
