"""Parts that are meshed with no option at all, against closed forms."""

import tempfile
import time
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from plomfx.studies.user import Study

CUT = "BooleanDifference{{{0}{{1}}; Delete;}}{{{0}{{2}}; Delete;}}"
SYMMETRY = {"x = 0": [1], "y = 0": [2]}
SAG, PEAK = 'quantity = "displacement"', 'quantity = "stress", component = 11'
#: Each part's script, supports, loaded place, load, output, and the exact value for E = 1, ν = 0.
PARTS = {
    "Cantilever, 100 × 10 × 5: sag": (
        "Box(1) = {0, 0, 0, 100, 10, 5};",
        {"x = 0": [1, 2, 3]},
        ('plane = "x = 100"', "force = [0, 0, 1]"),
        (SAG, 100**3 / (3 * 10 * 5**3 / 12) + 100 / (5 / 6 * 25)),
    ),
    "Clamped plate, 100 × 100 × 0.3: sag": (
        "Box(1) = {0, 0, 0, 50, 50, 0.3};",
        SYMMETRY | {"x = 50": [1, 2, 3], "y = 50": [1, 2, 3]},
        ('plane = "z = 0"', "pressure = 1"),
        (SAG, 0.001265 * 100**4 * 12 / 0.3**3),
    ),
    "Fin of 30 × 50 × 0.15 on a block of 50: sag": (
        "Box(1) = {-50, 0, 0, 50, 50, 50}; Box(2) = {0, 0, 20, 30, 50, 0.15};"
        "BooleanUnion{Volume{1}; Delete;}{Volume{2}; Delete;}",
        {"x = -50": [1, 2, 3]},
        ('plane = "x = 30"', "force = [0, 0, 1]"),
        (SAG, 30**3 / (3 * 50 * 0.15**3 / 12)),
    ),
    "Tube, radius 50, wall 0.5: hoop stress": (
        "Cylinder(1) = {0, 0, 0, 0, 0, 60, 50, Pi / 2};"
        "Cylinder(2) = {0, 0, 0, 0, 0, 60, 49.5, Pi / 2};" + CUT.format("Volume"),
        SYMMETRY | {"z = 0": [3]},
        ("cylinder = { radius = 49.5 }", "pressure = 1"),
        ('quantity = "principal_stress"', (50**2 + 49.5**2) / (50**2 - 49.5**2)),
    ),
    "Strip with a hole, as a solid: Howland's peak": (
        "Box(1) = {0, 0, 0, 120, 50, 2}; Cylinder(2) = {0, 0, 0, 0, 0, 2, 5};"
        + CUT.format("Volume"),
        SYMMETRY | {"z = 0": [3]},
        ('plane = "x = 120"', "pressure = -1"),
        (PEAK, 3.035),
    ),
    "The same in plane stress": (
        "Rectangle(1) = {0, 0, 0, 120, 50}; Disk(2) = {0, 0, 0, 5};" + CUT.format("Surface"),
        SYMMETRY,
        ('plane = "x = 120"', "pressure = -1"),
        (PEAK, 3.035),
    ),
}


def main(folder: Path) -> None:
    print("| part | cells | error, % | seconds to mesh |\n" + "|---" * 4 + "|")
    for name, (script, supports, (place, load), (output, exact)) in PARTS.items():
        (folder / "part.geo").write_text(f'SetFactory("OpenCASCADE");\n{script}\n')
        lines = ["[model]", 'geometry = "part.geo"', 'plane = "stress"' * ("Disk" in script)]
        lines += ["[materials.all]", "young = 1", "poisson = 0"]
        for plane, axes in supports.items():
            lines += ["[[supports]]", f'on = {{ plane = "{plane}" }}', f"hold = {axes}"]
        lines += ["[[loads]]", f"on = {{ {place} }}", load, "[outputs]", f"y = {{ {output} }}"]
        (folder / "study.toml").write_text("\n".join(lines))
        model = Study(folder / "study.toml").model(folder).model
        error = model({}, np.random.default_rng(0))["y"] / exact - 1
        start = time.perf_counter()
        cells = len(model.shape.geometry.mesh().cells())
        print(f"| {name} | {cells:,} | {100 * error:+.2f} | {time.perf_counter() - start:.2f} |")


if __name__ == "__main__":
    with threadpool_limits(1), tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
