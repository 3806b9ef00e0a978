"""The displacements that a part's supports prescribe."""

import numpy as np

from plomfx import fem
from plomfx.studies.user.mistakes import at_key
from plomfx.studies.user.part.setting import Setting
from plomfx.studies.user.part.supports import CaseSupports, SupportedBody


def prescribed_displacements(body: SupportedBody, setting: Setting) -> np.ndarray:
    """Return them with shape (cases, nodes, dimension), and zero wherever the body is free."""
    return np.array([_of_case(case, setting) for case in body.cases])


def _of_case(case: CaseSupports, setting: Setting) -> np.ndarray:
    given = [setting.content.supports[index] for index in case.indices]
    if not any(support.displacement for support in given):
        return np.zeros(case.supports.fixed.shape)
    names, values = [f"supports[{index + 1}]" for index in case.indices], []
    for part, (name, support) in enumerate(zip(names, given, strict=True)):
        with at_key(f"{name}.displacement"):
            wanted = support.displacement or [0.0]
            wanted = wanted if len(wanted) == 1 else list(setting.components(wanted))
            values.append(setting.at(wanted, case.supports.points(part)))
    yielding = _replaced(case.supports, [bool(support.case) for support in given])
    return case.supports.prescribed(values, yielding=yielding, names=names)


def _replaced(supports: fem.Supports, is_of_case: list[bool]) -> np.ndarray:
    """Tell which of the held directions have a value that one of this case's own replaces.

    The two places are both surfaces, edges or points, and one of them lies within the other.
    """
    replaced = np.zeros(len(supports.owners), dtype=bool)
    for general in np.flatnonzero(np.logical_not(is_of_case)) if any(is_of_case) else ():
        place = supports.patches[general]
        own = [x for x, y in zip(supports.patches, is_of_case, strict=True) if y]
        own = [x for x in own if x.dimension == place.dimension]
        nodes = [x.nodes for x in own]
        if not (nodes and np.isin(place.nodes, np.concatenate(nodes)).all()):
            nodes = [x for x in nodes if np.isin(x, place.nodes).all()]
        is_within = np.isin(supports.held.nodes, np.concatenate([[], *nodes]))
        replaced |= is_within & (supports.owners == general)
    return replaced
