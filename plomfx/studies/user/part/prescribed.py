"""The displacements that a part's supports prescribe."""

import numpy as np

from plomfx.studies.user.mistakes import at_key
from plomfx.studies.user.part.setting import Setting
from plomfx.studies.user.part.supports import CaseSupports, SupportedBody, place_of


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
    # A support of one case replaces the values that one of all cases has on the same place.
    replaced = {place_of(support) for support in given if support.case}
    yielding = [i for i, x in enumerate(given) if not x.case and place_of(x) in replaced]
    return case.supports.prescribed(values, yielding=yielding, names=names)
