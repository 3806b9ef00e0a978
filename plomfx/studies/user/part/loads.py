"""The loads of a part, as nodal forces."""

from collections.abc import Sequence

import numpy as np

from plomfx import fem
from plomfx.fem.supports.frames import components
from plomfx.studies.user import schema
from plomfx.studies.user.mistakes import at_key
from plomfx.studies.user.part.materials import masses
from plomfx.studies.user.part.places import cells_of
from plomfx.studies.user.part.setting import Setting
from plomfx.studies.user.part.supports import CaseSupports, SupportedBody

#: A load is said to go straight into the supports if less than this share of it is left.
_LEAST_SHARE = 0.02


def nodal_forces(body: SupportedBody, setting: Setting) -> np.ndarray:
    """Return the (cases, nodes, dimension) forces. Those on a plane body are per unit thickness."""
    cases, thickness = setting.content.cases, setting.thickness
    forces = np.zeros((len(cases), *body.fixed.shape))
    for index, load in enumerate(setting.content.loads):
        # A total is spread with regard to the planes of symmetry, which may differ between cases.
        own: dict[bytes | None, np.ndarray] = {}
        for k in (k for k, name in enumerate(cases) if load.acts_in(name)):
            if (key := body.cases[k].held if load.is_total else None) not in own:
                own[key] = forces_of_load(body, setting, index, body.cases[k])
            forces[k] += own[key] / (thickness if load.is_total else 1)
    return forces


def idle_loads(body: SupportedBody, setting: Setting) -> tuple[str, ...]:
    """Return a sentence on each load that only the supports feel."""
    mesh, notices = body.mesh, []
    for index, load in enumerate(setting.content.loads):
        forces = mesh.sum_over_ranks(forces_of_load(body, setting, index))
        left = [
            components(forces, ~case.supports.fixed, case.supports.frames)
            for case in _cases_of(body, setting, load)
        ]
        whole, *free = mesh.comm.allreduce(np.square([forces, *left]).sum(axis=(1, 2)))
        if max(free) < _LEAST_SHARE**2 * whole:
            notices.append(
                f"loads[{index + 1}] acts only where the body is held, so it goes straight into "
                "the supports and strains nothing; check its place"
            )
    return tuple(notices)


def _cases_of(body: SupportedBody, setting: Setting, load: schema.Load) -> list[CaseSupports]:
    named = zip(setting.content.cases, body.cases, strict=True)
    return [case for name, case in named if load.acts_in(name)]


def forces_of_load(
    body: SupportedBody, setting: Setting, index: int, case: CaseSupports | None = None
) -> np.ndarray:
    """Return the (nodes, dimension) forces of a load, by default in its first case."""
    load = setting.content.loads[index]
    with at_key(f"loads[{index + 1}]"):
        if load.is_total or load.angular_velocity:
            _check_uniform(setting, load)
        if load.is_on_volume:
            return _on_volume(body, setting, index)
        if index not in body.patches:
            body.patches[index] = _boundary(body.mesh, load)
        if load.is_total:
            return _total(body, setting, index, case or _cases_of(body, setting, load)[0])
        return _on_surface(body, setting, index)


def _check_uniform(setting: Setting, load: schema.Load) -> None:
    if setting.varies([*load.values, *(load.at or ())]):
        raise ValueError(
            f"{load.kind} is one vector for the whole place, so it cannot depend on x, y or z; a "
            "traction, a pressure, a body_force or an acceleration can"
        )


def _boundary(mesh: fem.TaggedMesh, load: schema.Load) -> fem.Patch:
    place = str(load.on)
    if load.force or load.moment:
        return fem.Patch.of_boundary(mesh, place)
    if not (load.traction or mesh.is_outer(place)):
        raise ValueError(
            f"{place!r} has faces inside the body, where a pressure has no direction; give a "
            "traction or a force"
        )
    return fem.Patch.of_surface(mesh, place)


def _total(body: SupportedBody, setting: Setting, index: int, case: CaseSupports) -> np.ndarray:
    load, patch = setting.content.loads[index], body.patches[index]
    if setting.model.plane == "stress" and setting.model.thickness is None:
        raise ValueError(f"a total {load.kind} in plane stress needs a thickness beside plane")
    key = index, case.held
    if load.bearing:
        if key not in body.bores:
            body.bores[key] = fem.Bore(patch, case.supports)
        return body.bores[key].forces(setting.vector(load.values))
    if load.force and not load.at:
        return fem.resultant_forces(patch, setting.vector(load.force))
    if key not in body.mirrors:
        body.mirrors[key] = case.supports.mirrors(patch)
    if load.moment:
        moment = _axial_vector(setting, load.moment)
        return fem.resultant_forces(patch, moment=moment, mirrors=body.mirrors[key])
    force, at = setting.vector(load.values), setting.vector(load.at or ())
    return fem.resultant_forces(patch, force, at=at, mirrors=body.mirrors[key])


def _on_surface(body: SupportedBody, setting: Setting, index: int) -> np.ndarray:
    load, surface = setting.content.loads[index], body.patches[index]
    values = setting.components(load.traction) if load.traction else load.values
    if setting.varies(values):
        return _integrated(body, setting, index, values)
    amounts = setting.numbers(values)
    return surface.forces(amounts if load.traction else -amounts * surface.normals)


def _integrated(
    body: SupportedBody,
    setting: Setting,
    index: int,
    values: Sequence[float | str],
    densities: np.ndarray | None = None,
) -> np.ndarray:
    """Return the forces of values that depend on the position. The latest ones are kept."""

    def spread(low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        widths, is_broken = np.zeros(len(low)), np.zeros(len(low), dtype=bool)
        for x in (setting.evaluator.range(value, setting.inputs, low, high) for value in values):
            with np.errstate(invalid="ignore"):
                widths, is_broken = np.fmax(widths, x.high - x.low), is_broken | x.is_broken
        return widths, is_broken

    key = (
        setting.evaluator.inputs_in(values, setting.inputs),
        np.asarray(densities, float).tobytes(),
    )
    if index not in body.integrated or body.integrated[index][0] != key:
        load = fem.VaryingLoad(lambda points: setting.at(values, points), spread)
        is_pressure = setting.content.loads[index].kind == "pressure"
        body.integrated[index] = key, body.patches[index].integrate(load, densities, is_pressure)
    return body.integrated[index][1]


def _on_volume(body: SupportedBody, setting: Setting, index: int) -> np.ndarray:
    mesh, load = body.mesh, setting.content.loads[index]
    cells = cells_of(mesh, load.on)
    if load.body_force:
        amounts = body.volumes * np.isin(np.arange(len(body.volumes)), cells)[:, None]
    else:
        amounts = masses(body, setting, cells)
    if not (load.angular_velocity or setting.varies(load.values)):
        return np.outer(fem.nodal_integrals(mesh, amounts), setting.vector(load.values))
    if index not in body.patches:
        body.patches[index] = fem.Patch.of_cells(mesh, cells)
    densities = np.zeros(len(mesh.source_cell_nodes))
    densities[mesh.source_cells] = amounts.sum(axis=1) / body.volumes.sum(axis=1)
    densities = mesh.comm.allreduce(densities)
    if not load.angular_velocity:
        return _integrated(body, setting, index, setting.components(load.values), densities)
    return body.patches[index].integrate(_centrifugal(setting, load), densities)


def _centrifugal(setting: Setting, load: schema.Load) -> fem.VaryingLoad:
    """Return −ω × (ω × r)."""
    spin, size = _axial_vector(setting, load.values), setting.dimension
    matrix = (spin @ spin * np.eye(3) - np.outer(spin, spin))[:size, :size]
    centre = setting.vector(load.at) if load.at else 0
    return fem.VaryingLoad(lambda points: (points - centre) @ matrix)


def _axial_vector(setting: Setting, values: Sequence[float | str]) -> np.ndarray:
    """Return a moment's or an angular velocity's three components."""
    if setting.dimension == 3:
        return setting.vector(values)
    if list(values[:-1]) not in ([], [0, 0]):
        raise ValueError("a plane body turns only about z, so give one value, or [0, 0, value]")
    return setting.numbers([0, 0, values[-1]])
