"""The report of an optimization."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from plomfx.design import Result, paper
from plomfx.design.surfaces import Surfaces, realization_groups
from plomfx.learning import PLoM
from plomfx.report.maps import design_maps
from plomfx.report.page import Picture, Section, write_page
from plomfx.report.plots import learned_against_real
from plomfx.report.provenance import provenance

_LEARNED_ROWS = 6000


def write_report(result: Result, path: str | Path, title: str = "Design under uncertainty") -> None:
    """Write a self-contained HTML page about the result of ``plomfx.optimize``."""
    write_page(path, title, optimization_sections(result))


def optimization_sections(
    result: Result, comparisons: Mapping[str, Sequence[object]] | None = None
) -> list[Section]:
    """Return the answer, the maps, the learned set and the cost.

    Each of ``comparisons`` is a column to stand beside the answer: the design variables, the
    statistics, and the number of runs.
    """
    rng = np.random.default_rng(result.seed)
    with threadpool_limits(1, "blas"):
        surfaces = Surfaces.fit(result.problem, result.runs, rng)
        return [
            _answer(result, comparisons or {}),
            _maps(result, surfaces),
            _learned_set(result, surfaces, rng),
            _cost(result),
        ]


def _answer(result: Result, comparisons: Mapping[str, Sequence[object]]) -> Section:
    problem = result.problem
    estimates = [result.objective, *result.constraints]
    blanks = [""] * len(result.design)
    words = {True: "holds", False: "violated", None: "not established"}
    pairs = zip(problem.constraints, result.constraints, strict=True)
    table = pd.DataFrame(
        {
            "this study": [
                *(f"{x:.4g}" for x in [*result.design.values(), *(x.value for x in estimates)]),
                len(result.runs),
            ],
            "95 % interval": [*blanks, *(f"{x.low:.4g} to {x.high:.4g}" for x in estimates), ""],
            "verdict": [*blanks, "", *(words[c.holds(x)] for c, x in pairs), ""],
            **comparisons,
        },
        index=[
            *result.design,
            problem.describe()["objective"],
            *map(str, problem.constraints),
            "runs",
        ],
    )
    basis = {
        "sequential": f"The values come from {result.verification_runs} fresh runs at this design, "
        "made after it was chosen.",
        "paper": "The values are kernel means over the learned set, and were not verified. The "
        "intervals show how much they vary with the runs, and leave out the method's bias.",
        "table": "The values are interpolated between the runs, and were not verified.",
    }
    return Section("Answer", [f"{result.conclusion} {basis[result.method]}", table])


def _maps(result: Result, surfaces: Surfaces) -> Section:
    figure, errors = design_maps(result, surfaces)
    pairs = zip(result.problem.statistics, errors, strict=True)
    caption = "Estimates from all runs. Their median standard errors are "
    caption += ", ".join(f"{error:.2g} for {statistic}" for statistic, error in pairs) + "."
    if len(result.design) > 2:
        caption += " The other variables are held at the answer's values."
    return Section("Objective and constraints", [Picture.of(figure, caption)])


def _learned_set(result: Result, surfaces: Surfaces, rng: np.random.Generator) -> Section:
    runs, problem = result.runs, result.problem
    if result.method == "sequential":
        runs = runs[runs["stage"] != "verify"]
    real = runs[problem.variables + problem.outputs].astype(float)
    if result.method == "paper":
        learned = paper.learn(real.to_numpy(), rng)
        note = "The paper's sampler does not restore the mean and the covariance."
    else:
        spans = {name: (real[name].min(), real[name].max()) for name in problem.variables}
        model = PLoM(supports=spans, random_state=rng).fit(real, groups=realization_groups(runs))
        learned = np.asarray(model.sample(_LEARNED_ROWS))
        better = [
            name for name, used in zip(problem.outputs, surfaces.means.chosen, strict=True) if used
        ]
        note = (
            "Learned rows add no information, so a map uses them only where they predict held-out "
            f"runs better than the real rows do. Here: {', '.join(better) or 'for no output'}."
        )
    figure = learned_against_real(real, pd.DataFrame(learned, columns=real.columns))
    caption = f"The {len(real)} runs of the search, and {len(learned):,} rows learned from them."
    return Section("Learned against real samples", [Picture.of(figure, caption), note])


def _cost(result: Result) -> Section:
    facts: dict[str, object] = {"method": result.method, "seed": result.seed}
    if result.method != "table":
        stages = result.runs.groupby("stage", sort=False).size()
        facts["runs"] = ", ".join(f"{count} to {stage}" for stage, count in stages.items())
        facts["budget"] = result.budget
        facts["time in the simulator"] = (
            f"{result.timings['simulator_seconds']:.1f} s over all workers"
        )
    return provenance(facts)
