"""Thin plates and rubber: the default solver against the direct one.

    python3 run.py python -m benchmarks.hard_solves

Each row has the CPU seconds of a new body's first solve, its set-up included, and of a second
one. The error is the largest difference from the direct solver, in displacement or stress.
"""

import dataclasses
import gc
import time

import gmsh
import numpy as np
from threadpoolctl import threadpool_limits

from plomfx import fem
from plomfx.fields import isotropic

#: For each kind of cell, the cells along the edges of small and large plates and cubes.
CELLS = {
    "hexahedron": {"plate": [(20, 10, 2), (100, 50, 3)], "cube": [(8, 8, 8), (22, 22, 22)]},
    "tetra": {"plate": [(20, 10, 2), (70, 35, 3)], "cube": [(8, 8, 8), (20, 20, 20)]},
    "tetra10": {"plate": [(12, 6, 1), (40, 20, 2)], "cube": [(4, 4, 4), (11, 11, 11)]},
    "hexahedron20": {"plate": [(12, 6, 1), (40, 20, 2)], "cube": [(4, 4, 4), (11, 11, 11)]},
}
#: The thickness of a plate of length 1, or None for a cube, and Poisson's ratio.
BODIES = [(0.03, 0.3), (0.01, 0.3), (0.001, 0.3), (0.001, 0.4999), (None, 0.49), (None, 0.4999)]


def box(kind, size, cells):
    """Return a box of equal cells, with the surfaces "root" and "tip" normal to x1."""
    with fem.gmsh_model():
        model = gmsh.model
        model.occ.addBox(0, 0, 0, *cells)
        model.occ.synchronize()
        for _, curve in model.getEntities(1):
            model.mesh.setTransfiniteCurve(curve, round(model.occ.getMass(1, curve)) + 1)
        for _, surface in model.getEntities(2) if kind.startswith("hex") else ():
            model.mesh.setTransfiniteSurface(surface)
            model.mesh.setRecombine(2, surface)
            model.mesh.setTransfiniteVolume(1)
        model.addPhysicalGroup(2, [1], name="root")
        model.addPhysicalGroup(2, [2], name="tip")
        gmsh.option.setNumber("Mesh.MeshSizeMax", 1)
        gmsh.option.setNumber("Mesh.ElementOrder", 2 if kind[-1].isdigit() else 1)
        gmsh.option.setNumber("Mesh.SecondOrderIncomplete", 1)
        mesh = fem.generated_mesh()
    return dataclasses.replace(mesh, points=mesh.points * np.divide(size, cells))


def timed(mesh, poisson, solver):
    """Return the seconds of two solves, the solution, and its stress."""
    forces = fem.traction_forces(mesh, "tip", [[0, 0, -1]])
    gc.collect()
    times = [time.process_time()]
    body = fem.Elasticity(mesh, {"root": (0, 1, 2)}, solver=solver)
    for young in (1.0, 1.1):
        body.stiffness.assign(isotropic(young=young, poisson=poisson))
        solution = body.solve(forces)
        times.append(time.process_time())
    return np.diff(times), solution, body.stress(solution.displacements, mesh.cells())


def compare(kind, thickness, poisson, cells):
    mesh = fem.TaggedMesh(box(kind, (1, 0.5, thickness) if thickness else (1, 1, 1), cells))
    (times, auto, stress), (direct_times, direct, exact) = (
        timed(mesh, poisson, solver) for solver in ("auto", "direct")
    )
    pairs = (auto.displacements, direct.displacements), (stress, exact)
    error = max(np.abs(x - y).max() / np.abs(y).max() for x, y in pairs)
    first, second = times / direct_times
    return (
        f"| {kind} | {thickness or 'cube'} | {poisson} | {auto.displacements.size:,} "
        f"| {auto.solver}, {auto.iterations} | {direct_times[0]:.2f}, {direct_times[1]:.2f} "
        f"| {first:.2f}, {second:.2f} | {error:.0e} |"
    )


def main():
    print("| cells | thickness | ν | unknowns | auto, iterations | direct (s) | ratios | error |")
    print("|---" * 8 + "|")
    for kind, sizes in CELLS.items():
        # Load the compiled kernels and forms, which a process does once.
        for poisson in (0.3, 0.4999):
            compare(kind, None, poisson, sizes["cube"][1])
        for thickness, poisson in BODIES:
            for cells in sizes["plate" if thickness else "cube"]:
                print(compare(kind, thickness, poisson, cells), flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
