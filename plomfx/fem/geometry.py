"""A user's gmsh script, whose constants are the parameters of a shape."""

import dataclasses
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from plomfx.fem.domain import MAX_CELLS
from plomfx.fem.meshing import as_mesh
from plomfx.fem.scripts import client
from plomfx.fem.scripts.job import Job
from plomfx.fem.scripts.model import ModelMesh
from plomfx.fem.scripts.names import survey, tidy
from plomfx.io import Mesh
from plomfx.io.cells import ENTITIES
from plomfx.io.gmsh_cells import name_text


class Geometry:
    """A .geo file. gmsh runs it in a process that can neither start a program nor write a file."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).absolute()
        if not self.path.is_file():
            raise ValueError(f"{self.path} is missing")
        self._sets_order = False
        # A mistake waits until the constants are asked for, since given values may mend it.
        self._defaults = self._run({}, meshes=False)
        files, words = survey([self.path, *self._files_read(self._defaults)])
        #: The script, all that it reads, and the files that it names for other constants.
        self.files = files
        self._sets_order = "SetOrder" in words
        if "GetEnv" in words:
            raise ValueError(
                f"{self.path.name} uses GetEnv, so its shape could change unnoticed; write the "
                "value in the script, or use DefineConstant"
            )

    def constants(self) -> dict[str, float | str]:
        """Return the script's named numbers and texts."""
        if "error" in self._defaults:
            raise ValueError(self._defaults["error"])
        return dict(self._defaults["constants"])

    def mesh(self, parameters: Mapping[str, float | str]) -> Mesh:
        """Mesh the shape, with these values in place of those of its ``DefineConstant``."""
        values = {name: x if isinstance(x, str) else float(x) for name, x in parameters.items()}
        defaults = self._defaults.get("constants", {})
        for name, value in values.items():
            if isinstance(value, str) != isinstance(defaults.get(name, value), str):
                raise ValueError(
                    f"{name} is {defaults[name]!r} in {self.path.name}, so it cannot be {value!r}"
                )
            if not (isinstance(value, str) or math.isfinite(value)):
                raise ValueError(f"{name} must be a finite number: {value}")
        answer = self._run(values, meshes=True)
        if "error" in answer:
            raise ValueError(answer["error"])
        known = {file.resolve() for file in self.files}
        for file in (x for x in self._files_read(answer) if x.resolve() not in known):
            raise ValueError(
                f"with these constants {self.path.name} reads {file}, which was not known as one "
                f'of its files; name it anywhere in the script, as in also = "{file.name}";'
            )
        try:
            mesh = as_mesh(ModelMesh(answer["blocks"], answer["names"], *answer["arrays"]))
        except ValueError as error:
            raise ValueError(f"the mesh of {self.path.name}: {error}") from None
        return self._with_remarks(mesh, answer)

    def _with_remarks(self, mesh: Mesh, answer: Mapping[str, Any]) -> Mesh:
        """gmsh passes over a member of a group that does not exist, as after a renumbering."""
        names = {(dimension, number): name for dimension, number, name in answer["names"]}
        faulty = dict(mesh.faulty_sets)
        notices = tuple(
            f"volume {tag} of {self.path.name} is in no Physical Volume, so it is left out"
            for tag in answer["left_out"][:1]
        )
        for entity, tag, group in answer["missing"]:
            reason = f"lists {entity} {tag}, which {self.path.name} does not have"
            name = name_text(names.get((ENTITIES.index(entity), group), "").encode("latin-1"))
            if entity != "volume":
                for each in [name] if name else [str(group), f"{entity} {group}"]:
                    faulty["nodes", each] = faulty["surface", each] = reason
            elif notices:
                raise ValueError(f"a Physical Volume {reason}, and {notices[0]}")
            else:
                faulty["region", name or str(group)] = reason
        return dataclasses.replace(mesh, notices=notices, faulty_sets=faulty)

    def _run(self, parameters: dict[str, float | str], meshes: bool) -> dict[str, Any]:
        job = Job(
            path=str(self.path),
            parameters=parameters,
            meshes=meshes,
            sets_order=self._sets_order,
            most_cells=MAX_CELLS,
            seconds=client.time_limits(),
        )
        return client.run(job)

    @staticmethod
    def _files_read(answer: Mapping[str, Any]) -> list[Path]:
        paths = (tidy(Path(name)) for name in answer["read"])
        return [x for x in paths if x.is_file() and x.parts[1] not in ("proc", "sys")]
