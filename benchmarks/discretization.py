"""The mesh check's estimate of the discretization error, against the true error.

    python -m benchmarks.discretization [plane] [solid] [singular] [SHAPE ...]

Each shape is plane, or is extruded between two sliding faces, so that the solid has the exact
solution of the plane shape in plane strain. That comes from a mesh with 600 cells to a circle.
"""

import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import gmsh
import numpy as np
import pandas as pd

from plomfx.design.discretization import CheckedRun
from plomfx.fem import gmsh_model
from plomfx.studies.user import Study
from plomfx.studies.user.part.mesh_check.ladder import check_runs

#: Errors below these shares are listed apart: a factor of 2 means nothing where one changes sign.
LEAST = {"stress": 0.005, "stretch": 5e-5}


@dataclass(frozen=True)
class Part:
    """Surface 9, from x = 0 to 50 and from y = 0 up. It is pulled at its far end."""

    script: str
    #: The axes that are held at x = 0.
    hold: tuple[int, ...] = (1,)
    #: Whether the constants of the check were set without looking at it.
    is_held_out: bool = False


_STRIP = "Rectangle(1) = {0, 0, 0, 50, 20};"
_CUT = "BooleanDifference(9) = {Surface{1}; Delete;}{Surface{2}; Delete;};"


def _shoulder(radius: float) -> str:
    rounded = f", {radius}" if radius else ""
    return f"{_STRIP} Rectangle(2) = {{20, 10, 0, 60, 40{rounded}}}; {_CUT}"


SHAPES = {
    "hole": Part(f"{_STRIP} Disk(2) = {{0, 0, 0, 5}}; {_CUT}"),
    "fillet": Part(_shoulder(3)),
    "sharp fillet": Part(_shoulder(0.3)),
    "notch": Part(f"{_STRIP} Disk(2) = {{18, 22, 0, 6}}; {_CUT}", is_held_out=True),
    "ellipse": Part(
        f"{_STRIP} Disk(2) = {{22, 9, 0, 7, 3}};"
        f"Rotate{{{{0, 0, 1}}, {{22, 9, 0}}, 0.9}}{{Surface{{2}};}} {_CUT}",
        is_held_out=True,
    ),
    "two holes": Part(
        f"{_STRIP} Disk(2) = {{0, 0, 0, 6}}; Disk(3) = {{30, 17, 0, 1.5}};"
        "BooleanDifference(9) = {Surface{1}; Delete;}{Surface{2, 3}; Delete;};",
        is_held_out=True,
    ),
}
SINGULAR = {
    "corner": Part(_shoulder(0)),
    "clamp": Part("Rectangle(9) = {0, 0, 0, 50, 20};", hold=(1, 2)),
    "clamp behind a shallow notch": Part(f"{_STRIP} Disk(2) = {{25, 55, 0, 40}}; {_CUT}", (1, 2)),
    "shallow corner": Part(
        f"{_STRIP} Rectangle(2) = {{25, 17, 0, 60, 20}}; Rectangle(3) = {{5, 17, 0, 20, 20}};"
        "Rotate{{0, 0, 1}, {25, 17, 0}, -Pi / 12}{Surface{3};}"
        "BooleanDifference(9) = {Surface{1}; Delete;}{Surface{2, 3}; Delete;};"
    ),
    "V-notch": Part(
        f"{_STRIP} Rectangle(2) = {{25, 16, 0, 20, 20}};"
        f"Rotate{{{{0, 0, 1}}, {{25, 16, 0}}, Pi / 4}}{{Surface{{2}};}} {_CUT}",
        is_held_out=True,
    ),
}
#: The largest size of a cell, and the cells to a circle.
MESHES = {2: [(10, 6), (8, 10), (4, 20), (0.8, 24)], 3: [(10, 6), (5, 12), (2.2, 16)]}
REFERENCE = 0.7, 600
DEPTH = 6


def script(part: Part, dimension: int, size: float, to_a_circle: int) -> str:
    body, side = ("Volume", "Surface") if dimension == 3 else ("Surface", "Curve")
    boxes = {"root": "-e, -e, -e, e, 99, 99", "end": "50 - e, -e, -e, 99, 99, 99"}
    boxes["axis"] = "-e, -e, -e, 99, e, 99"
    if dimension == 3:
        boxes |= {"back": "-e, -e, -e, 99, 99, e", "front": f"-e, -e, {DEPTH} - e, 99, 99, 99"}
    lines = [
        f'SetFactory("OpenCASCADE"); e = 1e-3; {part.script}',
        f"Extrude{{0, 0, {DEPTH}}}{{Surface{{9}};}}" * (dimension == 3),
        f'Physical {body}("part") = {body}{{:}};',
        *(f'Physical {side}("{x}") = {side} In BoundingBox{{{box}}};' for x, box in boxes.items()),
        f"Mesh.MeshSizeMax = {size}; Mesh.MeshSizeFromCurvature = {to_a_circle};",
        "Mesh.MinimumCirclePoints = 3; Mesh.MinimumCurvePoints = 2; Mesh.ElementOrder = 2;",
    ]
    return "\n".join(lines) + "\n"


def study_text(part: Part, dimension: int, geometry: str) -> str:
    supports = {"root": part.hold, "axis": (2,)}
    if dimension == 3:
        supports |= {"back": (3,), "front": (3,)}
    held = ", ".join(f'{{ on = "{x}", hold = {list(axes)} }}' for x, axes in supports.items())
    return f"""
        model = {{ geometry = "{geometry}"{', plane = "strain"' * (dimension == 2)} }}
        materials.part = {{ young = 200e3, poisson = 0.3 }}
        supports = [{held}]
        loads = [{{ on = "end", pressure = -100 }}]
        outputs.stress = {{ quantity = "von_mises" }}
        outputs.stretch = {{ quantity = "displacement", on = "end", component = 1, take = "mean" }}
    """


def model_of(
    part: Part, dimension: int, size: float, to_a_circle: int, folder: Path, is_fixed: bool = False
):
    (path := folder / "part.geo").write_text(script(part, dimension, size, to_a_circle))
    if is_fixed:
        with gmsh_model():
            gmsh.merge(str(path))
            gmsh.model.mesh.generate(dimension)
            gmsh.write(str(path := folder / "part.msh"))
    (folder / "study.toml").write_text(study_text(part, dimension, path.name))
    return Study(folder / "study.toml").model(folder).model


def checked(model) -> tuple[CheckedRun, float]:
    start = time.process_time()
    (run,) = check_runs(model, {}, {0: ({}, np.random.default_rng(0))})
    return run, time.process_time() - start


def errors(name: str, part: Part, dimension: int, folder: Path) -> Iterator[dict[str, object]]:
    truth = model_of(part, 2, *REFERENCE, folder, is_fixed=True)({}, np.random.default_rng(0))
    for is_fixed in False, True:
        for sizes in MESHES[dimension]:
            run, seconds = checked(model_of(part, dimension, *sizes, folder, is_fixed))
            for output, x in run.outputs.items():
                true = truth[output] - x.values[0]
                yield {
                    "shape": name,
                    "held out": part.is_held_out,
                    "dimension": dimension,
                    "mesh": "fixed" if is_fixed else "geometry",
                    "cells": "/".join(map(str, run.cells)),
                    "seconds": seconds,
                    "output": output,
                    "convergence": str(x.convergence),
                    "true, %": 100 * true / truth[output],
                    "estimated, %": 100 * x.error.value / truth[output],
                    "ratio": x.error.value / true,
                    "covered": min(x.error.low, 0) <= true <= max(x.error.high, 0),
                }


def summary(rows: pd.DataFrame) -> pd.DataFrame:
    rows = rows.assign(
        large=rows["true, %"].abs() > 100 * rows["output"].map(LEAST),
        near=rows["ratio"].between(0.5, 2),
        miss=(rows["true, %"] - rows["estimated, %"]).abs(),
    )
    return rows.groupby(["output", "large", "mesh", "held out"]).agg(
        count=("ratio", "size"),
        within_2=("near", "sum"),
        least=("ratio", "min"),
        most=("ratio", "max"),
        covered=("covered", "sum"),
        worst_miss=("miss", "max"),
    )


def main(words: list[str]) -> None:
    dimensions = [d for d, word in ((2, "plane"), (3, "solid")) if word in words] or [2, 3]
    names = [
        x for x in (*SHAPES, *SINGULAR) if x in words or (x in SINGULAR and "singular" in words)
    ]
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        for name in names or [*SHAPES, *SINGULAR]:
            for dimension in dimensions:
                if name in SHAPES:
                    rows += errors(name, SHAPES[name], dimension, Path(scratch))
                    continue
                for is_fixed in False, True:
                    run, seconds = checked(
                        model_of(SINGULAR[name], dimension, 6, 12, Path(scratch), is_fixed)
                    )
                    states = {x: str(y.convergence) for x, y in run.outputs.items()}
                    print(f"{name}, {dimension}-D, fixed: {is_fixed}, {seconds:.1f} s: {states}")
                    print(" ", np.round(run.outputs["stress"].values), run.outputs["stress"].remark)
    if rows:
        for table in pd.DataFrame(rows), summary(pd.DataFrame(rows)):
            print(table.to_string(float_format="{:.3g}".format))


if __name__ == "__main__":
    main(sys.argv[1:])
