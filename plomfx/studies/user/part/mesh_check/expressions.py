"""The errors of the outputs that are expressions."""

import dataclasses
import math
from collections.abc import Mapping

import numpy as np

from plomfx.design.discretization import Convergence, MeshError
from plomfx.estimate import Estimate
from plomfx.studies.user.part.mesh_check.convergence import GENERAL, unbounded
from plomfx.studies.user.part.setting import Setting


def with_expressions(setting: Setting, measured: Mapping[str, MeshError]) -> dict[str, MeshError]:
    """Add the errors of the expressions, which follow from those of the outputs in them."""
    formulas, found = setting.content.formulas(setting.model), dict(measured)

    def at(values: Mapping[str, float]) -> dict[str, float]:
        return formulas({**setting.inputs, **values})

    own = {name: x.values[0] for name, x in measured.items()}
    converged = {name: own[name] + x.error.value for name, x in measured.items()}
    series = [at({x: y.values[k] for x, y in measured.items()}) for k in range(GENERAL)]
    once, twice = (at({x: factor * y for x, y in own.items()}) for factor in (1.01, 1.01**2))
    likely, at_bounds = at(converged), {}
    for source, x in measured.items():
        bound = own[source] + x.error.high if np.isfinite(x.error.high) else own[source]
        at_bounds[source] = at(converged | {source: bound})
    for name in formulas.expressions:
        values = [each[name] for each in series]
        sources = [x for x in measured if x in formulas.rests_on(name)]
        doubts = {x: abs(at_bounds[x][name] - likely[name]) for x in sources}
        change, doubt = likely[name] - values[0], sum(doubts.values())
        error = Estimate(change, change - doubt, change + doubt)
        is_power = values[0] != 0 and math.isclose(once[name] ** 2, values[0] * twice[name])
        is_proportional = is_power and all(measured[x].is_proportional for x in sources)
        found[name] = MeshError(values, error, Convergence.CONVERGES, is_proportional)
        if sources:
            worst = measured[max(sources, key=lambda x: (measured[x].convergence.rank, doubts[x]))]
            # The outputs of single load cases are not listed, so only this has their remarks.
            found[name] = dataclasses.replace(
                found[name], point=worst.point, remark=worst.remark, is_scatter=worst.is_scatter
            )
            if not np.isfinite(worst.error.high):
                found[name] = dataclasses.replace(
                    found[name], error=unbounded(values[0], change), convergence=worst.convergence
                )
    return {name: found[name] for name in setting.content.outputs}
