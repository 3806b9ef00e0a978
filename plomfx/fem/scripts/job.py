"""One reading of a script or a CAD file, in a confined process that ends with it."""

import contextlib
import ctypes
import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, NoReturn

import gmsh
import numpy as np

from plomfx.fem.scripts.cad import FORMATS, read_cad
from plomfx.fem.scripts.confinement import Confinement, libc
from plomfx.fem.scripts.generation import generate
from plomfx.fem.scripts.model import (
    body_dimension,
    face_facets,
    left_out_entities,
    model_mesh,
)
from plomfx.fem.scripts.request import Meshing
from plomfx.fem.scripts.sizes import takes_default_sizes
from plomfx.machine import total_memory

ANSWER_END = b"\nend of the answer\n"
#: Lines of the log, beside gmsh's own.
SCRIPT_ENDED, MESHING = "Done with the script", "Meshing the model..."
_OPTIONS_FORMAT = 15


class Job(NamedTuple):
    path: str
    parameters: dict[str, float | str]
    #: The fields of a ``Meshing``, or None only to read the script.
    meshing: Sequence[Any] | None
    #: The words that the script uses.
    words: list[str]
    #: That of the mesh of a CAD file.
    length_unit: str | None
    #: The widest gap between its solids that is closed, in that unit.
    bonding_tolerance: float | None
    most_cells: int
    #: The time for the script's own statements, and that for meshing.
    seconds: tuple[float, float]


def execute(jobs: BinaryIO, output: BinaryIO) -> NoReturn:
    """Confine this process and do one job. Write a line of JSON, and any arrays of the mesh."""
    answer: dict[str, Any] = {}

    def reply(*arrays: np.ndarray) -> NoReturn:
        answer["arrays"] = [(x.dtype.str, x.shape) for x in arrays]
        output.write(json.dumps(answer).encode() + b"\n")
        output.writelines(x.tobytes() for x in arrays)
        output.write(ANSWER_END)
        output.flush()
        os.closerange(1, 4)
        os._exit(0)

    # If memory runs out, the kernel is to end this process before any other.
    with contextlib.suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
    try:
        confinement = Confinement(memory=total_memory() * 3 // 4)
    except OSError as error:
        answer["refusal"] = (
            f"no geometry is read, because gmsh cannot be confined here: {error}. "
            "Mesh it with gmsh, and give the .msh file"
        )
        reply()
    job = Job(*json.load(jobs))
    confinement.folder, name = os.path.split(job.path)

    def finish(error: str) -> NoReturn:
        arrays: tuple[np.ndarray, ...] = ()
        try:
            if error := next(iter(confinement.refusals), error):
                raise ValueError(f"gmsh cannot read {name}: {error}")
            _after_script()
            # Merge takes a Python file for a solver to run later, and reads nothing from it.
            solvers = {gmsh.option.getString(f"Solver.Executable{n}") for n in range(10)}
            for program in solvers & set(confinement.read):
                raise ValueError(f"{name} tries to run a program, {program}, by merging it")
            answer["constants"] = _constants(job, name)
            if job.meshing is not None:
                print(MESHING, flush=True)
                faces, facts = generate(Meshing(*job.meshing), job.words, name, job.most_cells)
                answer.update(facts)
                answer["blocks"], answer["names"], *rest = model_mesh()
                inner = gmsh.model.mesh.getNodes(body_dimension(), returnParametricCoord=False)[0]
                arrays = (*rest, face_facets(faces), inner)
                answer["left_out"] = left_out_entities()
            else:
                answer["takes_default_sizes"] = takes_default_sizes(job.words)
        except Exception as failure:
            answer["error"] = str(failure) or f"gmsh ran out of memory on {name}"
        if confinement.refusals:
            answer["refusal"] = f"gmsh cannot read {name}: {confinement.refusals[0]}"
        answer["read"] = list(confinement.read)
        reply(*arrays)

    # The command Exit ends the script by ending the process, but the model is still there.
    @ctypes.CFUNCTYPE(None, ctypes.c_int, ctypes.c_void_p)
    def on_exit(status: int, _: int) -> None:
        if not status:
            gmsh.model.occ.synchronize()
        finish(gmsh.logger.getLastError() or (f"it ends with Exit {status}" if status else ""))

    libc.on_exit(on_exit, None)
    gmsh.option.setNumber("General.NoPopup", 1)
    # What Save and Print write is thrown away. This format is the quickest, and needs no screen.
    gmsh.option.setNumber("Mesh.Format", _OPTIONS_FORMAT)
    gmsh.option.setNumber("Print.Format", _OPTIONS_FORMAT)
    for constant, value in job.parameters.items():
        (gmsh.parser.setString if isinstance(value, str) else gmsh.parser.setNumber)(
            constant, [value]
        )
    try:
        if Path(name).suffix.lower() in FORMATS:
            answer |= read_cad(Path(job.path), job.length_unit, job.bonding_tolerance)
        else:
            gmsh.merge(job.path)
    except UnicodeDecodeError as error:
        finish(error.object.decode(errors="replace"))
    except Exception as error:
        finish(str(error) or "it ran out of memory")
    finish(gmsh.logger.getLastError())


def _after_script() -> None:
    """Take back the log, and have gmsh repeat in it any member of a group that does not exist."""
    for option, value in {"Terminal": 1, "Verbosity": 5, "AbortOnError": 2}.items():
        gmsh.option.setNumber(f"General.{option}", value)
    print(f"\n{SCRIPT_ENDED}", flush=True)
    gmsh.model.geo.synchronize()


def _constants(job: Job, name: str) -> dict[str, float | str]:
    parser = gmsh.parser
    values = {
        x: [*map(float, parser.getNumber(x))] or parser.getString(x) for x in parser.getNames()
    }
    constants = {each: x[0] for each, x in values.items() if len(x) == 1}
    for constant, value in job.parameters.items():
        if constants.get(constant) != value:
            raise ValueError(
                f"{name} sets {constant} itself; write DefineConstant[{constant} = ...];"
            )
    return constants
