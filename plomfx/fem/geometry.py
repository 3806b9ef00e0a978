"""A user's CAD file, or a gmsh script whose constants are the parameters of a shape."""

import dataclasses
import math
import sysconfig
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from plomfx.fem.curved_cells import untangled
from plomfx.fem.domain import MAX_CELLS
from plomfx.fem.meshing import as_mesh
from plomfx.fem.scripts import client
from plomfx.fem.scripts.cad import FORMATS
from plomfx.fem.scripts.generation import ORDER_WORDS
from plomfx.fem.scripts.job import Job
from plomfx.fem.scripts.model import ModelMesh
from plomfx.fem.scripts.names import survey, tidy
from plomfx.fem.scripts.request import Meshing
from plomfx.io import Mesh, lengths
from plomfx.io.cells import ENTITIES, members_by_value
from plomfx.io.mesh import CELL_TYPES

SUFFIXES = (".geo", *FORMATS)
MAX_CAD_BYTES = 500_000_000
#: Where the confined process reads about itself, and where it loads modules from.
_NOT_INPUTS = ("/proc", "/sys", sysconfig.get_path("stdlib"), np.__path__[0])


@dataclasses.dataclass(frozen=True)
class Meshed:
    """A mesh, and what its geometry knows beside it."""

    mesh: Mesh
    #: The ``facet_keys`` of each face, by gmsh's number. The faces of a plane body are its edges.
    faces: dict[int, np.ndarray] = dataclasses.field(default_factory=dict)
    #: Whether it can be meshed with other sizes, and whether along a ``Cut``.
    can_be_resized: bool = False
    can_be_cut: bool = False
    #: The unit of its lengths, and that of the CAD file, if that states one.
    unit: str = ""
    file_unit: str = ""
    #: Whether some of its sizes are neither the script's nor gmsh's.
    has_default_sizes: bool = False
    #: Phrases on the sizes of its cells.
    remarks: tuple[str, ...] = ()


class Geometry:
    """A STEP, IGES or BREP file, or a .geo script.

    gmsh reads it in a process that can neither start a program nor write a file.

    Args:
        length_unit: That of the mesh of a STEP or IGES file: "um", "mm", "cm", "m", "in" or "ft".
            By default it is the file's own.
        bonding_tolerance: The widest gap between a CAD file's solids that is closed, in that unit.
    """

    def __init__(
        self,
        path: str | Path,
        length_unit: str | None = None,
        bonding_tolerance: float | None = None,
    ) -> None:
        self.path = Path(path).absolute()
        if not self.path.is_file():
            raise ValueError(f"{self.path} is missing")
        self.is_cad = self.path.suffix.lower() in FORMATS
        self._unit = length_unit and lengths.known_unit(length_unit)
        self._bonding = bonding_tolerance
        #: The file, all that a script reads, and the files that it names for other constants.
        self.files, self._words = [self.path], set[str]()
        if self.is_cad:
            if self.path.stat().st_size > MAX_CAD_BYTES:
                raise ValueError(f"{self.path.name} is larger than the limit of 500 MB")
            self._defaults: dict[str, Any] = {"constants": {}}
            return
        if length_unit:
            raise ValueError(f"length_unit converts a STEP or IGES file, and not {self.path.name}")
        if bonding_tolerance:
            raise ValueError(
                "bonding_tolerance is for a CAD file; in a script, set Geometry.ToleranceBoolean "
                "before BooleanFragments"
            )
        # A mistake waits until the constants are asked for, since given values may mend it.
        self._words = survey([self.path])[1]
        self._defaults = self._run({}, None)
        self.files, self._words = survey([self.path, *self._files_read(self._defaults)])
        if "GetEnv" in self._words:
            raise ValueError(
                f"{self.path.name} uses GetEnv, so its shape could change unnoticed; write the "
                "value in the script, or use DefineConstant"
            )

    @property
    def sets_order(self) -> bool:
        """Whether the script chooses the order of its cells."""
        return bool(ORDER_WORDS & self._words)

    @property
    def takes_default_sizes(self) -> bool:
        """Whether it leaves the largest size, or the sizes on its curved faces, to plomfx."""
        return bool(self._defaults.get("takes_default_sizes", True))

    def constants(self) -> dict[str, float | str]:
        """Return the script's named numbers and texts."""
        if "error" in self._defaults:
            raise ValueError(self._defaults["error"])
        return dict(self._defaults["constants"])

    def mesh(
        self,
        parameters: Mapping[str, float | str] | None = None,
        *,
        size: float | None = None,
        order: int | None = None,
        cells_per_circle: float | None = None,
    ) -> Mesh:
        """Mesh the shape. By default its cells are quadratic, and refined by curvature.

        Args:
            parameters: Values in place of those of the script's ``DefineConstant``.
            size: That of the largest cells.
            cells_per_circle: The number around a hole. With 0, curvature refines nothing.
        """
        return self.meshed(parameters or {}, Meshing(size, order, cells_per_circle)).mesh

    def meshed(self, parameters: Mapping[str, float | str], meshing: Meshing) -> Meshed:
        if meshing.size is not None and not 0 < meshing.size < math.inf:
            raise ValueError(f"the mesh size must be above zero, not {meshing.size:g}")
        if meshing.cells_per_circle and not 4 <= meshing.cells_per_circle <= 1000:
            raise ValueError("cells_per_circle must be 0, or between 4 and 1000")
        if meshing.order not in (None, 1, 2):
            raise ValueError(f"the order must be 1 or 2, not {meshing.order}")
        values = {name: x if isinstance(x, str) else float(x) for name, x in parameters.items()}
        defaults = self._defaults.get("constants", {})
        for name, value in values.items():
            if isinstance(value, str) != isinstance(defaults.get(name, value), str):
                raise ValueError(
                    f"{name} is {defaults[name]!r} in {self.path.name}, so it cannot be {value!r}"
                )
            if not (isinstance(value, str) or math.isfinite(value)):
                raise ValueError(f"{name} must be a finite number: {value}")
        answer = self._run(values, meshing)
        if "error" in answer:
            raise ValueError(answer["error"])
        known = {file.resolve() for file in self.files}
        for file in (x for x in self._files_read(answer) if x.resolve() not in known):
            raise ValueError(
                f"with these constants {self.path.name} reads {file}, which was not known as one "
                f'of its files; name it anywhere in the script, as in also = "{file.name}";'
            )
        *arrays, facets, inner = answer["arrays"]
        try:
            mesh = as_mesh(ModelMesh(answer["blocks"], answer["names"], *arrays))
        except ValueError as error:
            raise ValueError(f"the mesh of {self.path.name}: {error}") from None
        sizes = answer["sizes"]
        has_default_sizes = bool(sizes.get("is_default") or sizes.get("cells_per_circle"))
        # A mesh that is wholly the script's own is altered only where it could not be solved.
        is_scripts_own = self.sets_order and not (has_default_sizes or meshing.sets_sizes)
        mesh, straightened = untangled(
            self._with_remarks(mesh, answer), np.isin(arrays[0], inner), strict=not is_scripts_own
        )
        return Meshed(
            mesh,
            _faces(facets, arrays[0]),
            not answer["fixes_cells"],
            answer["can_be_cut"],
            answer.get("unit", ""),
            answer.get("file_unit", ""),
            has_default_sizes,
            _size_remarks(sizes, straightened),
        )

    def _with_remarks(self, mesh: Mesh, answer: Mapping[str, Any]) -> Mesh:
        """gmsh passes over a member of a group that does not exist, as after a renumbering."""
        names = {(dimension, number): name for dimension, number, name in answer["names"]}
        faulty = dict(mesh.faulty_sets)
        body = ENTITIES[CELL_TYPES[mesh.blocks[0][0]].dimension]
        notices = tuple(
            f"{body} {tag} of {self.path.name} is in no Physical {body.title()}, so it is left out"
            for tag in answer["left_out"][:1]
        )
        for entity, tag, group in answer["missing"]:
            reason = f"lists {entity} {tag}, which {self.path.name} does not have"
            name = names.get((ENTITIES.index(entity), group), "")
            if entity != body:
                for each in [name] if name else [str(group), f"{entity} {group}"]:
                    faulty["nodes", each] = faulty["surface", each] = reason
            elif notices:
                raise ValueError(f"a Physical {body.title()} {reason}, and {notices[0]}")
            else:
                faulty["region", name or str(group)] = reason
        notices += tuple(f"{self.path.name} {text}" for text in answer.get("notices", ()))
        return dataclasses.replace(mesh, notices=notices, faulty_sets=faulty)

    def _run(self, parameters: dict[str, float | str], meshing: Meshing | None) -> dict[str, Any]:
        job = Job(
            path=str(self.path),
            parameters=parameters,
            meshing=meshing,
            words=sorted(self._words),
            length_unit=self._unit,
            bonding_tolerance=self._bonding,
            most_cells=MAX_CELLS,
            seconds=client.time_limits(self.is_cad),
        )
        return client.run(job)

    @staticmethod
    def _files_read(answer: Mapping[str, Any]) -> list[Path]:
        paths = (tidy(Path(name)) for name in answer["read"])
        return [x for x in paths if x.is_file() and not any(map(x.is_relative_to, _NOT_INPUTS))]


def _faces(facets: np.ndarray, node_tags: np.ndarray) -> dict[int, np.ndarray]:
    """Faces of volumes that are left out have nodes that the mesh lacks."""
    rows = np.full(max(int(node_tags.max()), facets.max(initial=0)) + 1, -2)
    rows[0], rows[node_tags] = -1, np.arange(len(node_tags))
    keys = np.sort(rows[facets[:, 1:]], axis=1)
    faces = {number: keys[own] for number, own in members_by_value(facets[:, 0]).items()}
    return {number: own for number, own in faces.items() if own.min() >= -1}


def _size_remarks(sizes: Mapping[str, Any], straightened: int) -> tuple[str, ...]:
    remarks = []
    if "size" in sizes:
        remarks.append(f"a size of {sizes['size']:.3g}" + " by default" * sizes["is_default"])
    if "cells_per_circle" in sizes:
        remarks.append(f"{sizes['cells_per_circle']:g} cells to the circle at holes and fillets")
    if coarse := sizes.get("coarse_faces"):
        remarks.append(f"fewer on {coarse} faces that would need too many")
    if thin := sizes.get("thin_faces"):
        remarks.append(f"smaller cells on {thin} faces of thin walls")
    if straightened:
        remarks.append(f"{straightened:,} cells that are less curved than their faces")
    return tuple(remarks)
