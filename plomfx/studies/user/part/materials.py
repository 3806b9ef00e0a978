"""The materials of a part."""

from typing import Any

import numpy as np

from plomfx import fem, fields
from plomfx.fields.frames import Frame
from plomfx.studies.user.mistakes import at_key
from plomfx.studies.user.part.places import cells_of
from plomfx.studies.user.part.setting import Setting
from plomfx.studies.user.schema.materials import CONSTANTS, Material, Orientation

_FIELD_KEYS = ("young_dispersion", "class_dispersion", "spectrum_uncertainty", "lower", "upper")
#: A point of the plane at which no frame is likely to have its axis.
_ANYWHERE = np.array([[np.e, np.pi, 0]])
#: In a curved frame, correlation lengths lie along its own axes.
_UNTURNED = {"first": None, "second": None, "degrees": 0.0}


def assign_materials(
    body: fem.Elasticity, setting: Setting, rng: np.random.Generator | None
) -> None:
    """Give each region its material, or without ``rng`` its mean. A later one overrides."""
    covered = np.zeros(len(body.volumes), dtype=bool)
    # A study knows that a model is deterministic by its drawing nothing.
    if rng and not correlation_lengths(setting):
        rng = None
    for region, given in setting.content.materials.items():
        with at_key(f"materials.{region}"):
            cells, field = cells_of(body.mesh, region), _field(given, setting)
            _density(given, setting)
            if rng:
                body.stiffness.assign_cells(field.realization(rng), cells)
            elif given.orientation and given.orientation.frame != "global":
                body.stiffness.assign_cells(field.mean_at, cells)
            else:
                body.stiffness.assign_cells(field.mean_at(_ANYWHERE)[0], cells)
        covered[cells] = True
    if body.mesh.comm.allreduce(int((~covered).sum())):
        bare = [name for name, cells in body.mesh.regions.items() if not covered[cells].all()]
        raise ValueError(f"materials: there is none for {', '.join(bare) or 'some cells'}")


def correlation_lengths(setting: Setting) -> dict[str, np.ndarray]:
    """Return the one to three correlation lengths of each region that is a random field."""
    lengths = {}
    for region, given in setting.content.materials.items():
        with at_key(f"materials.{region}"):
            if setting.numbers(given.dispersions).any():
                lengths[region] = setting.numbers(given.correlation_length)
    return lengths


def masses(body: fem.Elasticity, setting: Setting, cells: np.ndarray) -> np.ndarray:
    """Return the (cells, points) mass at the quadrature points, and zero outside ``cells``."""
    materials, owners = setting.content.materials, np.zeros(len(body.volumes), dtype=int)
    for number, region in enumerate(materials):
        owners[cells_of(body.mesh, region)] = number
    densities = np.zeros(len(owners))
    densities[cells] = np.array([_density(x, setting) for x in materials.values()])[owners[cells]]
    # Every rank must raise the error, whichever cells it has.
    lacking = body.mesh.comm.allgather(owners[np.isnan(densities)][:1])
    for number in np.concatenate(lacking):
        raise ValueError(f"this needs a density in materials.{list(materials)[number]}")
    return densities[:, None] * body.volumes


def _density(given: Material, setting: Setting) -> float:
    if (density := setting.number(given.density)) < 0:
        raise ValueError(f"density must not be below zero: {density:g}")
    return np.nan if given.density is None else density


def _field(given: Material, setting: Setting) -> fields.ElasticityField:
    lengths = setting.numbers(given.correlation_length or [1])
    if len(lengths) == 2 and setting.dimension == 3:
        raise ValueError("a solid has one correlation_length or three; two are for a plane body")
    if not (lengths > 0).all():
        raise ValueError(f"correlation_length must be positive: {lengths.min():g}")
    if given.coupon and len(given.coupon) < setting.dimension:
        raise ValueError("a coupon of a solid has three sizes")
    with at_key("orientation"):
        frame = frame_of(given.orientation, setting) if given.orientation else None
    if given.kind == "lamina" and not _lies_flat(frame, setting):
        raise ValueError(
            'E1, E2, nu12 and G12 are enough only for plane = "stress", with the axes 1 and 2 in '
            "the plane; give nu23 or G23 as well"
        )
    smoothness = given.smoothness
    return fields.ElasticityField(
        _stiffness(given, setting),
        setting.number(given.dispersion),
        lengths,
        coupon=_coupon(given, setting) if given.coupon else None,
        symmetry=given.symmetry,
        correlation=given.correlation
        if smoothness is None
        else fields.Matern(setting.number(smoothness)),
        frame=frame,
        **_numbers(given, _FIELD_KEYS, setting),
    )


def _coupon(given: Material, setting: Setting) -> np.ndarray:
    """A plane body's field is the same through its thickness, so nothing averages out there."""
    sizes = setting.numbers(given.coupon or [])
    if setting.dimension == 3 or not (sizes > 0).all():
        return sizes
    across, orientation = 2, given.orientation
    if orientation:
        if orientation.frame != "global":
            orientation = orientation.model_copy(update=_UNTURNED)
        across = int(np.abs(frame_of(orientation, setting).axes(_ANYWHERE)[..., 2]).argmax())
    in_plane = np.delete(sizes, across) if len(sizes) == 3 else sizes
    return np.insert(in_plane, across, 1e-9 * in_plane.min())


def _numbers(given: Material, keys: tuple[str, ...], setting: Setting) -> dict[str, Any]:
    """Return the value of each of these keys that the material has."""
    return {key: setting.number(x) for key in keys if (x := getattr(given, key)) is not None}


def _stiffness(given: Material, setting: Setting) -> np.ndarray:
    if given.stiffness:
        return fields.anisotropic([setting.numbers(row) for row in given.stiffness])
    if given.kind == "isotropic":
        return fields.isotropic(**_numbers(given, ("young", "poisson"), setting))
    x = _numbers(given, CONSTANTS, setting)
    for key in (key for key in x if key[0] in "EG" and x[key] <= 0):
        raise ValueError(f"{key} must be positive: {x[key]:g}")
    if given.kind == "orthotropic":
        return fields.orthotropic(
            young=[x["E1"], x["E2"], x["E3"]],
            poisson=[x["nu23"], x["nu13"], x["nu12"]],
            shear=[x["G23"], x["G13"], x["G12"]],
        )
    if "G23" in x:
        x["nu23"] = x["E2"] / (2 * x["G23"]) - 1
    return fields.transversely_isotropic(
        young_axial=x["E1"],
        young_transverse=x["E2"],
        shear_axial=x["G12"],
        poisson_axial=x["nu12"],
        # In plane stress ν23 plays no part, so a lamina takes the middle of its stable range.
        poisson_transverse=x.get("nu23", -(x["nu12"] ** 2) * x["E2"] / x["E1"]),
    )


def frame_of(given: Orientation, setting: Setting) -> Frame:
    first, second = setting.numbers(given.first or [1, 0]), given.second
    material = fields.Rotated(
        first if second else first[:2],
        second and setting.numbers(second),
        degrees=setting.number(given.degrees),
        about=given.about,
    )
    if given.frame == "global":
        return material
    radius = None if given.radius is None else setting.number(given.radius)
    origin = setting.vector(given.origin) if given.origin else np.zeros(3)
    if given.frame == "spherical":
        return fields.Spherical(radius, origin, material=material)
    axis = setting.numbers(given.axis or [0, 0, 1])
    return fields.Cylindrical(radius, origin, axis, material=material)


def _lies_flat(frame: Frame | None, setting: Setting) -> bool:
    is_flat = frame is None or np.allclose(frame.axes(_ANYWHERE)[..., 2, :2], 0)
    return is_flat and setting.model.plane == "stress"
