"""From a STEP, IGES or BREP file to a model of bonded solids, with their names as groups."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import gmsh
import numpy as np

from plomfx.fem.scripts.confinement import libc
from plomfx.fem.scripts.cuts import fragment
from plomfx.fem.scripts.exchange import StepFile, iges_units, is_name
from plomfx.fem.scripts.model import body_dimension, extent, is_flat, whereabouts
from plomfx.io.lengths import LENGTH_UNITS
from plomfx.io.names import listed

FORMATS = {".step": "step", ".stp": "step", ".iges": "iges", ".igs": "iges", ".brep": "brep"}
#: The gaps that sewing closes, as shares of the extent. The first that gives solids is taken.
_SEWING_GAPS = (1e-6, 1e-5, 1e-4, 1e-3)
#: Solids that are closer than this share of the extent touch.
_CONTACT_GAP = 1e-6
#: A wider gap than this share of a solid's wall cannot be closed without harm to its shape.
_WIDEST_GAP = 0.2
_UNKNOWN_UNIT = "an unusual unit"
_MOST_NAMED = 5
#: Colours from here on stand for names. Black, white and gmsh's own blue lie outside of them.
_FIRST_COLOUR = 0x010101


def read_cad(path: Path, length_unit: str | None, bonding: float | None) -> dict[str, Any]:
    """Build the model. Return the "unit" of the mesh, the "file_unit" and some "notices"."""
    kind, text = FORMATS[path.suffix.lower()], path.read_text("latin-1")
    if not text.strip():
        raise ValueError("it is empty")
    names: list[tuple[str, str]] = []
    units: set[float] = set()
    if kind == "step":
        step = StepFile(text)
        units, by_face = step.units(), step.face_names()
        names = sorted(set(by_face.values()))
        numbers = {pair: number for number, pair in enumerate(names, _FIRST_COLOUR)}
        text = step.painted({face: numbers[x] for face, x in by_face.items()}) if names else text
    elif kind == "iges":
        units = iges_units(text)
    elif "CASCADE Topology" not in text[:1000]:
        raise ValueError("it is not a BREP file of OpenCASCADE, in its form as text")
    elif not re.search(r"\n\s*\n[-+ie]\d+ \d+\s", text + " "):
        raise ValueError("it is cut short")
    found = _set_unit(units, length_unit)
    with open(libc.memfd_create(b"shape", 0), "wb") as copy:
        copy.write(text.encode("latin-1"))
        copy.flush()
        try:
            gmsh.model.occ.importShapes(f"/proc/self/fd/{copy.fileno()}", False, kind)
            gmsh.model.occ.synchronize()
        except Exception:
            raise ValueError(f"it is damaged, or is no {kind.upper()} file") from None
    notices = _keep_body()
    if found.get("file_unit") == _UNKNOWN_UNIT:
        sides = " × ".join(f"{x:.4g}" for x in extent() * _scale())
        notices.append(f"has {_UNKNOWN_UNIT}; OpenCASCADE makes it {sides} {found['unit']}")
    labels = _add_groups(names)
    if len(labels) > 1:
        notices += _bond(labels, bonding)
    return found | {"notices": notices}


def _set_unit(units: set[float], wanted: str | None) -> dict[str, str]:
    def name(unit: float) -> str:
        known = (name for name, x in LENGTH_UNITS.items() if math.isclose(x, unit, rel_tol=1e-6))
        return next(known, f"units of {unit:g} mm")

    if not units:
        if wanted:
            raise ValueError("it states no unit of length, so length_unit has nothing to convert")
        return {}
    stated = " and ".join(map(name, sorted(units)))
    # OpenCASCADE converts every file to millimetres, but gmsh does not tell from what.
    if not all(unit > 0 for unit in units):
        stated, wanted = _UNKNOWN_UNIT, wanted or "mm"
    if len(units) > 1 and not wanted:
        raise ValueError(f'its parts are in {stated}; choose one, as in length_unit = "mm"')
    gmsh.option.setNumber(
        "Mesh.ScalingFactor", 1 / (LENGTH_UNITS[wanted] if wanted else min(units))
    )
    return {"unit": wanted or stated, "file_unit": stated}


def _scale() -> float:
    """Return the mesh's units in one of the model's."""
    return gmsh.option.getNumber("Mesh.ScalingFactor")


def _keep_body() -> list[str]:
    """Leave only the solids, which are sewn if need be, or else the faces of a plane body."""
    model = gmsh.model
    if not model.getEntities(2):
        raise ValueError(
            "it has no solid and no face. If it is an assembly whose parts are in other files, "
            "export it as one file"
        )
    notices = []
    if not model.getEntities(3):
        _remove_free(1, 0)
        # The faces of a foil would pass for one flat face.
        heights = [model.occ.getCenterOfMass(*face)[2] for face in model.getEntities(2)]
        if not is_flat() or np.ptp(heights) > _SEWING_GAPS[0] * extent().max():
            notices = _sew()
            _remove_free(2)
    if model.getEntities(3) and (faces := _remove_free(2)):
        notices.append(f"has {faces} faces that belong to no solid, and they are left out")
    _remove_free(1, 0)
    return notices


def _remove_free(*dimensions: int) -> int:
    """Remove the entities that bound nothing. Return how many of the last dimension there were."""
    for dimension in dimensions:
        every = gmsh.model.getEntities(dimension)
        if free := [x for x in every if not len(gmsh.model.getAdjacencies(*x)[0])]:
            gmsh.model.occ.remove(free, recursive=True)
            gmsh.model.occ.synchronize()
    return len(free)


def _sew() -> list[str]:
    """Make solids of the faces. Return a notice if that closed more than round-off."""
    model, occ, size = gmsh.model, gmsh.model.occ, math.hypot(*extent())
    # Where two solids meet, each has a copy of the face, and sewing would tangle them.
    copies: dict[tuple[float, ...], list[tuple[int, int]]] = {}
    for face in model.getEntities(2):
        marks = np.array([*model.getBoundingBox(*face), *occ.getCenterOfMass(*face)]) / size
        copies.setdefault(tuple(marks.round(5)), []).append(face)
    occ.remove([face for each in copies.values() if len(each) == 2 for face in each], True)
    for gap in _SEWING_GAPS:
        occ.healShapes([], gap * size, False, False, False, sewFaces=True, makeSolids=False)
        occ.synchronize()
        faces = model.getEntities(2)
        uses = Counter(abs(x) for _, x in model.getBoundary(faces, combined=False, oriented=False))
        if not (rim := [x for x, n in uses.items() if n == 1 and occ.getMass(1, x) > gap * size]):
            break
    else:
        raise ValueError(
            f"it has no solid, and its {len(faces)} faces do not enclose one: {len(rim)} edges are "
            f"open, such as that {whereabouts(1, rim[0])}. Export it as a solid. Shells cannot be "
            "solved, and a plane body must lie in a plane z = constant"
        )
    shells = _connected([tag for _, tag in faces], 2)
    solids = [occ.addVolume([occ.addSurfaceLoop(shell)]) for shell in shells]
    occ.synchronize()
    # A shell within an odd number of others bounds a cavity.
    points = [
        model.getValue(*model.getBoundary([(2, x[0])], recursive=True)[0], []) for x in shells
    ]
    around = [
        [x for x in solids if x != own and model.isInside(3, x, point)]
        for own, point in zip(solids, points, strict=True)
    ]
    for cavity, outer in zip(solids, around, strict=True):
        if len(outer) % 2:
            host = max(outer, key=lambda x: len(around[solids.index(x)]))
            occ.cut([(3, host)], [(3, cavity)])
    occ.synchronize()
    sewn = f"has gaps of up to {gap * size * _scale():.2g} between its faces, which were closed"
    return [sewn] if gap > _SEWING_GAPS[1] else []


def _connected(tags: Iterable[int], dimension: int) -> list[list[int]]:
    """Return the groups of entities that hang together by shared borders, the largest first."""
    left, groups = dict.fromkeys(tags), []
    while left:
        group = [next(iter(left))]
        del left[group[0]]
        for tag in group:
            for border in gmsh.model.getAdjacencies(dimension, tag)[1]:
                for other in gmsh.model.getAdjacencies(dimension - 1, border)[0].tolist():
                    if other in left:
                        del left[other]
                        group.append(other)
        groups.append(group)
    return sorted(groups, key=len, reverse=True)


def _add_groups(names: list[tuple[str, str]]) -> dict[int, str]:
    """Make a group of each name. Return what a message calls each solid."""
    model, dimension = gmsh.model, body_dimension()
    groups: dict[tuple[int, str], set[int]] = {}
    solids, labels = [tag for _, tag in model.getEntities(dimension)], {}
    for number, tag in enumerate(solids, 1):
        # gmsh's name is a path from the assembly to the part, and then its material and layer.
        path = model.getEntityName(dimension, tag).partition(" & ")[0].split("/")[1:]
        own = [x.strip() for x in path if is_name(x.strip())]
        for face in model.getAdjacencies(3, tag)[1].tolist() if dimension == 3 else [tag]:
            colour = int.from_bytes(bytes(model.getColor(2, face)[:3])) - _FIRST_COLOUR
            solid_name, face_name = names[colour] if 0 <= colour < len(names) else ("", "")
            own += [solid_name] if solid_name else []
            if face_name:
                groups.setdefault((2, face_name), set()).add(face)
        labels[tag] = f"solid {number}" + (f" ({own[-1]})" if own else "")
        for name in [*own, *([f"solid {number}"] if len(solids) > 1 else [])]:
            groups.setdefault((dimension, name), set()).add(tag)
    if all(name.casefold() != "body" for _, name in groups):
        groups[dimension, "body"] = set(solids)
    # Names take any letter case, so a part "rod" and its instance "ROD" are one group.
    merged: dict[tuple[int, str], tuple[str, set[int]]] = {}
    for (n, name), tags in groups.items():
        merged.setdefault((n, name.casefold()), (name, set()))[1].update(tags)
    for (n, _), (name, tags) in merged.items():
        model.addPhysicalGroup(n, sorted(tags), name=name)
    return labels


def _bond(labels: dict[int, str], tolerance: float | None) -> list[str]:
    """Join the solids where they touch. Return notices of those that overlap or touch none."""
    dimension, owners = body_dimension(), dict[int, list[int]]()
    gap = usual = _CONTACT_GAP * math.hypot(*extent())
    if tolerance:
        gap = tolerance / _scale()
        wall, thinnest = min((_wall(dimension, tag), name) for tag, name in labels.items())
        if gap > _WIDEST_GAP * wall:
            raise ValueError(
                f"a bonding_tolerance above {_WIDEST_GAP * wall * _scale():.2g} would distort "
                f"{thinnest}; close so wide a gap in the CAD program"
            )
    gmsh.option.setNumber("Geometry.ToleranceBoolean", gap)
    try:
        pieces = fragment()
    except Exception as error:
        raise ValueError(f"its {len(labels)} solids cannot be joined: {error}") from None
    # Cuts along places are not to be blurred.
    gmsh.option.setNumber("Geometry.ToleranceBoolean", usual)
    for solid in labels:
        for _, piece in pieces[dimension, solid]:
            owners.setdefault(piece, []).append(solid)
    notices, unit = [], _scale() ** dimension
    overlaps = Counter[tuple[int, ...]]()
    for piece, solids in owners.items():
        if len(solids) > 1:
            overlaps[tuple(solids)] += gmsh.model.occ.getMass(dimension, piece) * unit  # type: ignore[assignment]
    if overlaps:
        pairs = (
            f"{' and '.join(map(labels.__getitem__, x))} by {v:.3g}" for x, v in overlaps.items()
        )
        notices.append(
            f"has solids that overlap: {listed(pairs, _MOST_NAMED)}. They are bonded without any "
            "prestress, and what they share counts once, with the later of their materials"
        )
    if loose := _connected(owners, dimension)[1:]:
        apart = dict.fromkeys(labels[x] for group in loose for each in group for x in owners[each])
        notices.append(
            "has solids that share no face with the rest, even within the bonding_tolerance of "
            f"{gap * _scale():.2g}, and need supports of their own: "
            f"{listed(apart, _MOST_NAMED)}"
        )
    return notices


def _wall(dimension: int, tag: int) -> float:
    """Return a solid's mean thickness, 2 V / A."""
    faces = gmsh.model.getBoundary([(dimension, tag)], oriented=False)
    area = sum(gmsh.model.occ.getMass(*face) for face in faces)
    return 2 * abs(gmsh.model.occ.getMass(dimension, tag)) / area
