"""Three whole parts, from STEP files and study files, against CalculiX on the same mesh.

    python -m benchmarks.parts [lug] [flange] [crank]

CalculiX gets only the nodes and the cells. Its places are found from coordinates, and its loads,
supports and material axes are its own cards, so it sees none of plomfx's nodal forces.
"""

import argparse
import tempfile
import time
from pathlib import Path
from typing import Protocol

import gmsh
import numpy as np

from benchmarks.calculix import Job, Results
from plomfx import fem
from plomfx.fields import stress_components
from plomfx.studies.user import Study
from plomfx.studies.user.part.outputs import read_outputs

occ = gmsh.model.occ
TOLERANCE = 0.01
TIMED_RUNS = 3


class Part(Protocol):
    #: The study file, less its [model]. The parameter `stiffer` scales a modulus.
    tables: str
    mesh_size: float

    def draw(self) -> None: ...

    def cards(self, job: Job) -> tuple[str, list[str]]:
        """Return the cards of the model, and those of each load case."""

    def outputs(self, job: Job, results: Results) -> dict[str, float]: ...


def near(a: np.ndarray, b: float) -> np.ndarray:
    return np.abs(a - b) < 1e-4


def von_mises(stresses: np.ndarray) -> np.ndarray:
    principal = np.linalg.eigvalsh(stresses)
    return np.linalg.norm(principal - np.roll(principal, 1, axis=-1), axis=-1) / np.sqrt(2)


class Lug:
    """A steel lug with a bronze bush, which a pin pulls in one case and twists in the other."""

    mesh_size = 5
    tables = """
        materials."solid 1" = { young = "210e3 * stiffer", poisson = 0.3 }
        materials."solid 2" = { young = 110e3, poisson = 0.34 }
        supports = [{ on.plane = "z = -45" }]
        loads = [
          { case = "pull", on.cylinder.radius = 10, bearing = [12e3, 0, 16e3] },
          { case = "twist", on.cylinder.radius = 10, moment = [30e3, 100e3, 50e3] },
        ]
        [outputs]
        pulled = { quantity = "displacement", case = "pull" }
        twisted = { quantity = "displacement", case = "twist", component = 2, take = "min" }
        bore = { quantity = "principal_stress", on.cylinder.radius = 10 }
        fillet = { quantity = "von_mises", on.cylinder = { radius = 6, point = [28, 0, -31] } }
        force = { quantity = "reaction", component = 3, case = "pull" }
        moment = { quantity = "reaction_moment", on.plane = "z = -45", component = 2 }
    """

    def draw(self) -> None:
        body = [
            (3, occ.addCylinder(0, -6, 0, 0, 12, 0, 22)),
            (3, occ.addBox(-22, -6, -37, 44, 12, 37)),
        ]
        for x in (-28, 28):
            corner = occ.addBox(min(x, x * 22 / 28), -6, -37, 6, 12, 6)
            body += occ.cut([(3, corner)], [(3, occ.addCylinder(x, -6, -31, 0, 12, 0, 6))])[0]
        body = occ.fuse([(3, occ.addBox(-36, -6, -45, 72, 12, 8))], body)[0]
        occ.cut(body, [(3, occ.addCylinder(0, -6, 0, 0, 12, 0, 13))])
        bush, bore = (occ.addCylinder(0, -6, 0, 0, 12, 0, radius) for radius in (13, 10))
        occ.cut([(3, bush)], [(3, bore)])

    @staticmethod
    def bore(x: np.ndarray, y: np.ndarray, z: np.ndarray) -> np.ndarray:
        return near(np.hypot(x, z), 10)

    @staticmethod
    def base(x: np.ndarray, y: np.ndarray, z: np.ndarray) -> np.ndarray:
        return near(z, -45)

    def cards(self, job: Job) -> tuple[str, list[str]]:
        pin, peak = len(job.points) + 1, 2 * 20e3 / (np.pi * 10 * 12)
        model = f"""
            *NODE\n{pin}, 0, 0, 0
            {job.cell_set("LUG", lambda x, y, z: np.hypot(x, z) > 13)}
            {job.cell_set("BUSH", lambda x, y, z: np.hypot(x, z) < 13)}
            {job.node_set("BASE", self.base)}
            {job.surface("BORE", self.bore)}
            *MATERIAL, NAME=STEEL\n*ELASTIC\n210e3, 0.3
            *MATERIAL, NAME=BRONZE\n*ELASTIC\n110e3, 0.34
            *SOLID SECTION, ELSET=LUG, MATERIAL=STEEL
            *SOLID SECTION, ELSET=BUSH, MATERIAL=BRONZE
            *COUPLING, REF NODE={pin}, SURFACE=BORE, CONSTRAINT NAME=PIN\n*DISTRIBUTING\n1, 6
            *BOUNDARY\nBASE, 1, 3
        """
        cosine = job.pressure(self.bore, lambda x, y, z: peak * (0.06 * x + 0.08 * z).clip(0))
        moment = f"*CLOAD\n{pin}, 4, 30e3\n{pin}, 5, 100e3\n{pin}, 6, 50e3"
        return model, [f"*DLOAD\n{cosine}", moment]

    def outputs(self, job: Job, results: Results) -> dict[str, float]:
        base, bore = job.nodes(self.base), job.nodes(self.bore)
        fillet = job.nodes(lambda x, y, z: near(np.hypot(x - 28, z + 31), 6))
        forces = results.forces[0, base]
        return {
            "pulled": np.linalg.norm(results.displacements[0], axis=1).max(),
            "twisted": results.displacements[1, :, 1].min(),
            "bore": np.linalg.eigvalsh(results.stresses[:, bore]).max(),
            "fillet": von_mises(results.stresses[:, fillet]).max(),
            "force": forces[:, 2].sum(),
            "moment": np.cross(job.points[base] - [0, 0, -45], forces)[:, 1].sum(),
        }


class Flange:
    """A sixth of a hoop-wound pipe with a bolted flange, under pressure and the pull of its cap."""

    mesh_size = 4
    tables = """
        supports = [
          { on.plane = "y = 0", hold = "normal" },
          { on = { plane = { point = [0, 0, 0], normal = ["-sqrt(3)", 1, 0] } }, hold = "normal" },
          { on.cylinder.radius = 5, hold = [3] },
        ]
        loads = [
          { on.cylinder.radius = 40, pressure = 10 },
          { on.plane = "z = 60", pressure = -22 },
        ]
        [materials.all]
        E1 = "45e3 * stiffer"\nE2 = 14e3\nE3 = 11e3
        nu12 = 0.28\nnu13 = 0.3\nnu23 = 0.4
        G12 = 5.5e3\nG13 = 4.5e3\nG23 = 3.8e3
        orientation = { frame = "cylindrical", first = [0, 1, 0], second = [0, 0, 1] }
        [outputs]
        swell = { quantity = "displacement", component = 1, orientation = "cylindrical" }
        fibres = { quantity = "stress", component = 11, orientation = "material", take = "max" }
        at_end = { quantity = "stress", component = 22, at = [40, 0, 60] }
        bolt = { quantity = "reaction", on.cylinder.radius = 5, component = 3 }
        [outputs.cut]
        quantity = "reaction"
        on = { plane = { point = [0, 0, 0], normal = ["-sqrt(3)", 1, 0] } }
    """

    def draw(self) -> None:
        corners = [(40, 0), (70, 0), (70, 12), (52, 12), (52, 16), (48, 16), (48, 60), (40, 60)]
        a, b, c, d, centre, *rest = (occ.addPoint(r, 0, z) for r, z in corners)
        lines = [
            occ.addLine(*x) for x in ((a, b), (b, c), (c, d), rest[:2], rest[1:], (rest[2], a))
        ]
        section = occ.addPlaneSurface(
            [occ.addCurveLoop([*lines[:3], occ.addCircleArc(d, centre, rest[0]), *lines[3:]])]
        )
        occ.remove([(0, centre)])
        body = [x for x in occ.revolve([(2, section)], 0, 0, 0, 0, 0, 1, np.pi / 3) if x[0] == 3]
        occ.cut(body, [(3, occ.addCylinder(61 * np.sqrt(0.75), 30.5, 0, 0, 0, 12, 5))])

    @staticmethod
    def bolt(x: np.ndarray, y: np.ndarray, z: np.ndarray) -> np.ndarray:
        return near(np.hypot(x - 61 * np.sqrt(0.75), y - 30.5), 5)

    @staticmethod
    def cut(x: np.ndarray, y: np.ndarray, z: np.ndarray) -> np.ndarray:
        return near(y, np.sqrt(3) * x)

    def cards(self, job: Job) -> tuple[str, list[str]]:
        # CalculiX's axes are radial, hoop and axial, which are the material's 3, 1 and 2.
        model = f"""
            {job.node_set("CUTS", lambda x, y, z: near(y, 0) | self.cut(x, y, z))}
            {job.node_set("BOLT", self.bolt)}
            *TRANSFORM, NSET=CUTS, TYPE=C\n0, 0, 0, 0, 0, 1
            *ORIENTATION, NAME=WOUND, SYSTEM=CYLINDRICAL\n0, 0, 0, 0, 0, 1
            *MATERIAL, NAME=GLASS\n*ELASTIC, TYPE=ENGINEERING CONSTANTS
            11e3, 45e3, 14e3, {0.3 * 11 / 45:.12f}, {0.4 * 11 / 14:.12f}, 0.28, 4.5e3, 3.8e3\n5.5e3
            *SOLID SECTION, ELSET=CELLS, MATERIAL=GLASS, ORIENTATION=WOUND
            *BOUNDARY\nCUTS, 2, 2\nBOLT, 3, 3
        """
        inside = job.pressure(lambda x, y, z: near(np.hypot(x, y), 40), lambda x, y, z: 10)
        cap = job.pressure(lambda x, y, z: near(z, 60), lambda x, y, z: -22)
        return model, [f"*DLOAD\n{inside}\n{cap}"]

    def outputs(self, job: Job, results: Results) -> dict[str, float]:
        radial = job.points * [1, 1, 0] / np.hypot(*job.points.T[:2])[:, None]
        hoop, (stresses,), (forces,) = np.cross([0, 0, 1], radial), results.stresses, results.forces
        (end,) = job.nodes(lambda x, y, z: near(x, 40) & near(y, 0) & near(z, 60))
        return {
            "swell": np.abs(np.vecdot(results.displacements[0], radial)).max(),
            "fibres": np.einsum("ni,nij,nj->n", hoop, stresses, hoop).max(),
            "at_end": stresses[end, 1, 1],
            "bolt": forces[job.nodes(self.bolt), 2].sum(),
            "cut": abs(np.vecdot(forces, hoop)[job.nodes(self.cut)].sum()),
        }


class Crank:
    """A bell crank of slanted fibres, which turns on a shaft. One arm is moved, against a stop.

    In a second case it is also accelerated along the shaft.
    """

    mesh_size = 5
    tables = """
        supports = [
          { on.cylinder.radius = 10, hold = "normal" },
          { on.plane = "z = -6", hold = [3] },
          { on.plane = "x = -14", hold = [1] },
          { on.cylinder.radius = 5, hold = [2], displacement = [0, 0.8, 0] },
        ]
        loads = [
          { case = "still", acceleration = [0, 0, 0] },
          { case = "shock", acceleration = [0, 0, -2e7] },
        ]
        [materials.all]
        E1 = "60e3 * stiffer"\nE2 = 20e3\nE3 = 10e3
        nu12 = 0.25\nnu13 = 0.3\nnu23 = 0.35
        G12 = 7e3\nG13 = 5e3\nG23 = 4e3
        density = 1.6e-9
        orientation = { degrees = 30 }
        [outputs]
        sag = { quantity = "displacement", component = 3, take = "min" }
        fibres = { quantity = "stress", component = 11, orientation = "material", take = "min" }
        hub = { quantity = "von_mises", on.cylinder.radius = 10, case = "shock" }
        push = { quantity = "reaction", on.cylinder.radius = 5, component = 2, case = "still" }
        shaft = { quantity = "reaction", on.cylinder.radius = 10, case = "still" }
    """

    def draw(self) -> None:
        arms = [occ.addBox(0, -9, 0, 80, 18, 10), occ.addBox(-9, 0, 0, 18, 60, 10)]
        arms += [occ.addBox(-14, 50, 0, 5, 10, 10), occ.addCylinder(80, 0, 0, 0, 0, 10, 12)]
        hub = occ.addCylinder(0, 0, -6, 0, 0, 22, 18)
        body = occ.fuse([(3, hub)], [(3, x) for x in arms])[0]
        holes = occ.addCylinder(0, 0, -6, 0, 0, 22, 10), occ.addCylinder(80, 0, 0, 0, 0, 10, 5)
        occ.cut(body, [(3, x) for x in holes])

    @staticmethod
    def shaft(x: np.ndarray, y: np.ndarray, z: np.ndarray) -> np.ndarray:
        return near(np.hypot(x, y), 10)

    @staticmethod
    def eye(x: np.ndarray, y: np.ndarray, z: np.ndarray) -> np.ndarray:
        return near(np.hypot(x - 80, y), 5)

    def cards(self, job: Job) -> tuple[str, list[str]]:
        model = f"""
            {job.node_set("SHAFT", self.shaft)}
            {job.node_set("EYE", self.eye)}
            {job.node_set("COLLAR", lambda x, y, z: near(z, -6))}
            {job.node_set("STOP", lambda x, y, z: near(x, -14) & (y > 40))}
            *TRANSFORM, NSET=SHAFT, TYPE=C\n0, 0, 0, 0, 0, 1
            *ORIENTATION, NAME=SLANT\n{np.sqrt(3):.12f}, 1, 0, 0, 1, 0
            *MATERIAL, NAME=CARBON\n*ELASTIC, TYPE=ENGINEERING CONSTANTS
            60e3, 20e3, 10e3, 0.25, 0.3, 0.35, 7e3, 5e3\n4e3\n*DENSITY\n1.6e-9
            *SOLID SECTION, ELSET=CELLS, MATERIAL=CARBON, ORIENTATION=SLANT
            *BOUNDARY\nSHAFT, 1, 1\nCOLLAR, 3, 3\nSTOP, 1, 1
        """
        return model, ["*BOUNDARY\nEYE, 2, 2, 0.8", "*DLOAD\nCELLS, GRAV, 2e7, 0, 0, -1"]

    def outputs(self, job: Job, results: Results) -> dict[str, float]:
        shaft, along = job.nodes(self.shaft), np.array([np.sqrt(0.75), 0.5, 0])
        return {
            "sag": results.displacements[..., 2].min(),
            "fibres": (results.stresses @ along @ along).min(),
            "hub": von_mises(results.stresses[1, shaft]).max(),
            "push": results.forces[0, job.nodes(self.eye), 1].sum(),
            "shaft": np.linalg.norm(results.forces[0, shaft, :2].sum(axis=0)),
        }


PARTS: dict[str, Part] = {"lug": Lug(), "flange": Flange(), "crank": Crank()}


def compare(part: Part, folder: Path) -> float:
    """Print both programs' outputs and times, and return the largest relative difference."""
    with fem.gmsh_model():
        part.draw()
        occ.synchronize()
        gmsh.write(str(folder / "part.step"))
    keys = f'geometry = "part.step", mesh_size = {part.mesh_size}, parameters.stiffer = 1'
    (folder / "study.toml").write_text(f"model = {{ {keys} }}\n{part.tables}")
    model, seconds = Study(folder / "study.toml").model(folder).model, []
    # The first run loads the kernels, and the second sets the body up again. Each has a new matrix.
    for run, stiffer in enumerate(np.linspace(1.05, 1, 2 + TIMED_RUNS)):
        start, inputs = time.process_time(), {"stiffer": stiffer}
        if run == 1:
            model._latest.clear()
        readings = read_outputs(solved := model.solve(inputs, None))
        seconds.append(time.process_time() - start)
    body, mesh = solved.body, solved.body.mesh
    results = (job := Job(mesh.source)).solve(folder, *part.cards(job))

    print(f"{type(part).__name__}: {body.fixed.size:,} unknowns, {len(solved.cases)} load cases")
    differences = []
    for name, theirs in part.outputs(job, results).items():
        differences.append(abs(readings[name].value / theirs - 1))
        print(f"  {name:14}{readings[name].value:12.6g}{theirs:12.6g}{differences[-1]:10.3%}")
    stresses = stress_components(body.nodal_stress(solved.displacements, mesh.cells()))
    fields = {
        "displacements": (solved.displacements, results.displacements),
        "stresses": (stresses[..., [[0, 5, 4], [5, 1, 3], [4, 3, 2]]], results.stresses),
    }
    for name, (ours, theirs) in fields.items():
        pairs = zip(ours, theirs[:, mesh.source_nodes], strict=True)
        by_case = [np.abs(a - b).max() / np.abs(b).max() for a, b in pairs]
        differences += by_case
        print(f"  all {name}, of the largest: {', '.join(f'{x:.3%}' for x in by_case)}")
    ours, theirs = np.median(seconds[2:]), results.cpu_seconds
    print(
        f"  CPU-seconds: CalculiX {theirs:.2f}; a run {ours:.2f}, ratio {theirs / ours:.1f}; a run "
        f"on a new mesh {seconds[1]:.2f}, ratio {theirs / seconds[1]:.1f}"
    )
    return max(differences)


def main(names: list[str]) -> None:
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            worst = compare(PARTS[name], Path(folder))
        print(f"  {'within' if worst <= TOLERANCE else 'NOT within'} {TOLERANCE:.0%}: {worst:.3%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=list(PARTS))
    main(parser.parse_args().parts or list(PARTS))
