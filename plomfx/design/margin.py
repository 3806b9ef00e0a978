"""Where the optimum lies without the margin that verification needs, and what that margin costs."""

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from plomfx.design.control import merge_models
from plomfx.design.result import Result
from plomfx.design.search.choice import choose
from plomfx.design.search.jumps import with_interval
from plomfx.design.search.state import SURFACES
from plomfx.design.surfaces import Surfaces
from plomfx.estimate import CONFIDENCE, Estimate
from plomfx.runs import planners_table

#: Room for the error of a mesh is worth naming from this share of the limit.
_LEAST_ROOM = 0.01


def about_the_margin(result: Result) -> str:
    """Describe the optimum on the limits themselves, or return "" if the design has no margin.

    The verification runs tell most about the limits, so new surfaces are fitted to all the runs.
    The intervals hold the optima of 95 % of their posterior draws.
    """
    problem = result.problem
    is_said = result.deterministic or result.caveats
    if is_said or not (problem.constraints and result.verification_runs):
        return ""
    with threadpool_limits(1, "blas"):
        runs = merge_models(problem, problem.coded(planners_table(result.runs)))[0]
        kind = SURFACES.get(result.method, Surfaces)
        surfaces = kind.fit(problem, runs, np.random.default_rng(result.seed))
        best = choose(surfaces, 0, caution=0)
        values = surfaces(
            np.vstack([best.design, problem.designs_of(pd.DataFrame([result.design]))])
        )
    gains = problem.worst_sides[0] * (values[:, 0, 1] - values[:, 0, 0])
    if not (best.seems_feasible and best.is_constrained and gains[0] > 0) or any(result.doubts):
        return ""
    tails = [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2]
    ends = zip(best.design, *np.quantile(best.optima, tails, axis=0), strict=True)
    written = problem.space.written(problem.named(best.design), 3)
    design = ", ".join(
        f"{x.name} = {written[x.name] if x.count < np.inf else format(Estimate(*each), '.3g')}"
        for x, each in zip(problem.space.variables, ends, strict=True)
    )
    limits = np.array([constraint.limit for constraint in problem.constraints])
    distances = np.abs(values[0, 1:, 0] - limits) / values[1:, 1:, 0].std(axis=0).clip(1e-150)
    size = abs(result.objective.value)
    share = f", or {100 * gains[0] / size:.2g} %" if gains[0] < size else ""
    gain = result.units.after(with_interval(gains, 2), problem.objective) + share
    return (
        f"The optimum itself is estimated from all runs, unverified, at {design}, where "
        f"{problem.constraints[distances.argmin()]} is active and {problem.objective} is better by "
        f"{gain}. The design keeps a margin so that its runs can confirm it; a larger budget "
        f"narrows that.{_about_the_mesh(result)}"
    )


def _about_the_mesh(result: Result) -> str:
    aims = [
        x.statistic.with_level(x.aim, float(f"{level:.3g}"))
        for x in result.criteria
        if x.aim is not None
        and x.mesh_room > _LEAST_ROOM * abs(level := x.aim.statistic.level_of(x.aim))
    ]
    return (
        " The estimate leaves out the error of the mesh. To leave room for the largest that it "
        f"met, the search kept to {' and '.join(map(str, aims))}; a finer mesh narrows that."
    ) * bool(aims)
