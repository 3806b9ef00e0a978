"""A study's geometry or fixed mesh, as the mesh that is solved for some inputs."""

import contextlib
import dataclasses
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from plomfx import fem
from plomfx.fem.geometry import SUFFIXES, Meshed
from plomfx.fem.places.faces import Face, Faces
from plomfx.fem.places.renumbering import Layout, partners
from plomfx.fem.scripts.request import Meshing, Spot
from plomfx.io import Mesh, mesh_files, read_mesh
from plomfx.io.mesh import linear_kind
from plomfx.studies.user.part.extent import extent, unit_notices
from plomfx.studies.user.part.numbering import Renumbered, check_numbers
from plomfx.studies.user.part.selection import Finder, selections
from plomfx.studies.user.part.setting import Setting
from plomfx.studies.user.part.sizes import stated_meshing, with_local_sizes
from plomfx.studies.user.schema.model import MESHING_KEYS, Model
from plomfx.studies.user.schema.places import Selection
from plomfx.studies.user.values import Evaluator, Inputs

_PLURALS = {"tetra": "tetrahedra", "hexahedron": "hexahedra", "quad": "quadrilaterals"}
#: While the cells are converted, the faces are surfaces whose names start with this.
_FACE = "\0"


class _Made(NamedTuple):
    key: dict[str, Any]
    #: Its mesh has the places.
    meshed: Meshed
    meshing: Meshing


class Shape:
    """It keeps its latest mesh. The check's goes to the workers, which so need no gmsh.

    Args:
        typical: The inputs at which the file's numbers of faces hold.
    """

    def __init__(self, path: Path, model: Model, typical: Inputs) -> None:
        self.path, self.typical = path, typical
        #: None for a fixed mesh.
        self.geometry = (
            fem.Geometry(path, model.length_unit, model.bonding_tolerance)
            if path.suffix.lower() in SUFFIXES
            else None
        )
        self.files = self.geometry.files if self.geometry else mesh_files(path)
        self.constants = self.geometry.constants() if self.geometry else {}
        self._made: _Made | None = None
        #: The inputs that places and sizes name, and if there are any, the mesh without places.
        self._used: set[str] | None = None
        self._first: tuple[object, Meshed] | None = None
        #: If inputs move faces that the file names by number, the typical faces and those numbers.
        self._layout: Layout | None = None
        self._numbers = set[int]()

    def key(self, setting: Setting) -> dict[str, float]:
        """Return the inputs that the mesh and its sets depend on."""
        if self._used is None:
            model, evaluator = setting.model, Evaluator(setting.evaluator.labels)
            places = [*selections(setting.content), *(x.on for x in model.local_sizes)]
            values = [x for place in places if isinstance(place, Selection) for x in place.values()]
            for value in (*values, model.mesh_size, *(x.size for x in model.local_sizes)):
                # A mistake is named later, with its key.
                with contextlib.suppress(ValueError):
                    evaluator.number(value, setting.inputs)
            self._used = evaluator.used
        return {
            x: setting.inputs[x]
            for x in sorted({*self.constants, *self._used})
            if x in setting.inputs
        }

    def mesh(self, setting: Setting) -> Mesh:
        return self._latest(setting).meshed.mesh

    def faces(self, setting: Setting) -> list[Face]:
        """Return the numbered faces of ``mesh``, which for a plane body are its edges."""
        meshed = self._latest(setting).meshed
        return list(self._faces(meshed, setting).values())

    def unit(self, setting: Setting) -> str:
        """Return the unit of the mesh's lengths, if a CAD file states one."""
        return self._latest(setting).meshed.unit

    def describe(self, setting: Setting) -> str:
        """Say how large the part is, and how it was meshed."""
        meshed = self._latest(setting).meshed
        mesh, (kind, cells) = meshed.mesh, meshed.mesh.blocks[0]
        text = f"{self.path.name} measures {extent(meshed)}"
        if meshed.unit:
            is_own = meshed.unit == meshed.file_unit
            text += ", in the file's own unit" if is_own else f", converted from {meshed.file_unit}"
        shape = linear_kind(kind)
        text += (
            f". It {'is meshed with' if self.geometry else 'has'} {len(cells):,} "
            f"{'linear' if kind == shape else 'quadratic'} {_PLURALS.get(shape, shape + 's')}"
        )
        phrases = "; ".join([*meshed.remarks, *mesh.changes])
        return f"{text}: {phrases}." if phrases else f"{text}."

    def finer(
        self, setting: Setting, factor: float, spots: Sequence[tuple[Any, float, float]] = ()
    ) -> Mesh | None:
        """Mesh the geometry anew with quadratic cells, or return None if its cells are fixed.

        Args:
            factor: It multiplies all sizes.
            spots: Each is a point, a distance from it, and the largest size within that.
        """
        made = self._latest(setting)
        if not made.meshed.can_be_resized:
            return None
        z = made.meshed.mesh.points[0, 2]
        own = [Spot(np.append(x, z)[:3].tolist(), float(r), float(size)) for x, r, size in spots]
        own += [x._replace(size=x.size * factor) for x in made.meshing.spots]
        meshing = made.meshing._replace(factor=float(factor), spots=own, order=2)
        setting = dataclasses.replace(setting, model=setting.model.model_copy(update={"order": 2}))
        return self._placed(setting, meshing, finds_sizes=False)[0].mesh

    def defaults_used(self, setting: Setting) -> list[str]:
        """Name the defaults that the first release did not apply to a script."""
        if not (self.geometry and self._made):
            return []
        order = setting.model.order or (0 if self.geometry.sets_order else 2)
        is_varied = not set(self.key(setting)) <= set(setting.model.parameters)
        has_sizes = self._made.meshed.has_default_sizes
        used = {
            f"order {order}": order == 2 or (order == 1 and self.geometry.sets_order),
            "default sizes": self.geometry.takes_default_sizes if is_varied else has_sizes,
        }
        return [name for name, is_used in used.items() if is_used]

    def check_numbers(self, settings: Iterable[Setting]) -> None:
        """Raise ``Renumbered`` if a face's number changes its meaning at any of these."""
        for setting in settings if self._layout else ():
            try:
                self._placed(setting, stated_meshing(setting))
            except Renumbered:
                raise
            except ValueError:
                continue

    def moved_numbers(self, setting: Setting) -> dict[int, int | None]:
        """Return the numbers in use that the faces do not have at the script's own constants.

        Bounds move the typical shape but not that one, so it tells what a number has meant.
        """
        if self._layout is None:
            return {}
        inputs = {**setting.inputs, **self.constants, **setting.model.parameters}
        if self._parameters(inputs) == self._parameters({**inputs, **self.typical}):
            return {}
        try:
            now = partners(self._layout, self._layout_at(setting, inputs))
        except ValueError:
            now = {}
        return {x: now.get(x) for x in sorted(self._numbers) if now.get(x) != x}

    def _layout_at(self, setting: Setting, inputs: Inputs) -> Layout:
        setting = dataclasses.replace(setting, inputs={**setting.inputs, **inputs})
        return Layout.of(self._faces(self._meshed(setting, stated_meshing(setting)), setting))

    def _latest(self, setting: Setting) -> _Made:
        key = self.key(setting)
        if self._made is None or self._made.key != key:
            self._made = _Made(key, *self._placed(setting, stated_meshing(setting)))
        return self._made

    def _placed(
        self, setting: Setting, meshing: Meshing, finds_sizes: bool = True
    ) -> tuple[Meshed, Meshing]:
        """Places are found in a first mesh. If they ask for sizes or cuts, it is made again."""
        content, key = setting.content, (self._parameters(setting.inputs), meshing)
        meshed = (
            self._first[1]
            if self._first and self._first[0] == key
            else self._meshed(setting, meshing)
        )
        if self._used and finds_sizes:
            self._first = key, meshed
        if not (content.places or selections(content) or setting.model.local_sizes):
            return meshed, meshing
        finder = Finder(self._faces(meshed, setting), setting, meshed.can_be_cut)
        try:
            wanted = with_local_sizes(meshing, finder) if finds_sizes else meshing
            mesh = finder.with_places()
        finally:
            self._check_numbers(finder)
        if finder.can_cut and (cuts := [x for x in finder.cuts if x not in meshing.cuts]):
            wanted = wanted._replace(cuts=[*meshing.cuts, *cuts], tolerance=finder.faces.tolerance)
        if wanted.cuts != meshing.cuts or (finds_sizes and setting.model.local_sizes):
            meshed = self._meshed(setting, wanted)
        elif not (finder.can_cut and finder.cuts):
            return dataclasses.replace(meshed, mesh=mesh), meshing
        mesh = Finder(self._faces(meshed, setting), setting).with_places()
        return dataclasses.replace(meshed, mesh=mesh), wanted

    def _faces(self, meshed: Meshed, setting: Setting) -> Faces:
        """A fixed mesh has the faces of its quadratic cells, so that ``order`` moves no number."""
        if self.geometry or setting.model.order != 1:
            return Faces(meshed.mesh, meshed.faces)
        curved = Faces(
            fem.mesh_of_order(read_mesh(self.path), 2, round_facets=setting.model.round_facets)
        )
        return Faces(meshed.mesh, {n: curved.surface.keys[x] for n, x in curved.facets.items()})

    def _parameters(self, inputs: Inputs) -> dict[str, Any]:
        return {name: inputs[name] for name in sorted(self.constants) if name in inputs}

    def _meshed(self, setting: Setting, meshing: Meshing) -> Meshed:
        """Return the mesh without the places, with the cells that are solved."""
        model, order = setting.model, setting.model.order
        if self.geometry:
            meshed = self.geometry.meshed(self._parameters(setting.inputs), meshing)
            kinds = [kind for kind, _ in meshed.mesh.blocks]
            if self.geometry.sets_order and kinds == [linear_kind(kinds[0])] != ["pyramid"]:
                order = 1
        else:
            for key in (key for key in MESHING_KEYS if key in model.model_fields_set):
                raise ValueError(
                    f"{key} is for a CAD file or a gmsh script, and {self.path.name} is already a "
                    "mesh; leave the key out"
                )
            meshed = Meshed(read_mesh(self.path))
        surfaces = meshed.mesh.surfaces | {f"{_FACE}{n}": x for n, x in meshed.faces.items()}
        mesh = fem.mesh_of_order(
            dataclasses.replace(meshed.mesh, surfaces=surfaces),
            order,
            model.ranks,
            model.round_facets,
        )
        faces = {number: mesh.surfaces.pop(f"{_FACE}{number}") for number in meshed.faces}
        mesh = dataclasses.replace(
            mesh, notices=(*unit_notices(self.path.name, meshed, setting), *mesh.notices)
        )
        return dataclasses.replace(meshed, mesh=mesh, faces=faces)

    def _check_numbers(self, finder: Finder) -> None:
        setting, typical = finder.setting, self._parameters(self.typical)
        if not finder.numbers or typical.keys() <= setting.model.parameters.keys():
            return
        self._numbers |= finder.numbers
        if typical == (own := self._parameters(setting.inputs)):
            self._layout = self._layout or Layout.of(finder.faces)
            return
        self._layout = self._layout or self._layout_at(setting, typical)
        now = Layout.of(finder.faces)
        check_numbers(finder.numbers, self.path.name, (self._layout, typical), (now, own))
