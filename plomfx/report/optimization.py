"""The report of an optimization."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from plomfx.design import Front, Result
from plomfx.design.margin import about_the_margin
from plomfx.io.names import listed
from plomfx.learning import PLoM
from plomfx.report.experiments import held_out_section, measured_column
from plomfx.report.maps import design_maps, not_drawn
from plomfx.report.page import Picture, Section, write_page
from plomfx.report.plots import LEARNED, REAL, label, learned_against_real, panels
from plomfx.report.provenance import failure_sections, provenance
from plomfx.runs import realization_groups

_LEARNED_ROWS = 6000


def write_report(
    result: Result | Front,
    path: str | Path,
    title: str = "Design under uncertainty",
    notices: Sequence[str] = (),
) -> None:
    """Write a self-contained HTML page on a result of ``optimize`` or ``pareto_front``."""
    write_page(
        path,
        title,
        front_sections(result) if isinstance(result, Front) else optimization_sections(result),
        notices,
    )


def front_sections(front: Front) -> list[Section]:
    """Return the trade-off between two objectives, and the cost."""
    figure, (panel,) = panels(1, 4)
    rows, first = {}, front.points[0]
    words = {True: "yes", False: "no", None: "not established"}
    for number, (point, x) in enumerate(zip(front.points, front.second_values, strict=True), 1):
        y = point.objective
        errors = [np.nan_to_num([[e.value - e.low], [e.high - e.value]], posinf=0) for e in (y, x)]
        panel.errorbar(
            x.value,
            y.value,
            errors[0],
            errors[1],
            fmt="o",
            color=REAL if point.feasible else LEARNED,
        )
        panel.annotate(f"  {number}", (x.value, y.value), va="bottom")
        row = point.problem.space.written(point.design, 4)
        row |= {str(first.problem.objective): str(y), str(front.second): str(x)}
        row |= dict(
            zip(map(str, first.problem.constraints), map(str, point.constraints), strict=True)
        )
        rows[number] = row | {"feasible": words[point.feasible]}
    panel.set(xlabel=label(front.second), ylabel=label(first.problem.objective))
    caption = f"Each design has {first.verification_runs} fresh runs, and 95 % intervals."
    if first.deterministic:
        caption = "Each point is the run at its design."
    caption += " Orange ones are not shown to be feasible." * (
        not all(x.feasible for x in front.points)
    )
    parts = [Picture.of(figure, caption), pd.DataFrame(rows).T, *_rules(first, "Each design")]
    return [
        Section("Pareto front", [*parts, *front.notices]),
        *failure_sections(first.runs),
        _cost(first),
    ]


def optimization_sections(
    result: Result, comparisons: Mapping[str, Sequence[object]] | None = None
) -> list[Section]:
    """Return the answer, the maps, the learned set and the cost.

    Each of ``comparisons`` is a column to stand beside the answer: the design variables, the
    statistics, and the number of runs.
    """
    rng = np.random.default_rng(result.seed)
    with threadpool_limits(1, "blas"):
        if result.best_row:
            return [
                _answer(result, measured_column(result)),
                *([Section("What to know", result.notices)] if result.notices else []),
                _maps(result),
                held_out_section(result.surfaces),
                *failure_sections(result.runs),
                _cost(result),
            ]
        return [
            _answer(result, comparisons or {}),
            _maps(result),
            *failure_sections(result.runs),
            _learned_set(result, rng),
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
                *problem.space.written(result.design, 4).values(),
                *(f"{x.value:.4g}" for x in estimates),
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
        "sequential": f"{result.basis}. They were made after it was chosen.",
        "paper": "The values are kernel means over the learned set, and were not verified. The "
        "intervals show how much they vary with the runs, and leave out the method's bias.",
        "table": "The values are interpolated between the runs, and were not verified.",
    }
    if result.deterministic:
        basis["sequential"] = "The values are those of the run at this design."
    elif result.leans_on_cheap_model:
        basis["sequential"] += " The values are the cheap model's, corrected by the differences."
    if result.verification_runs:
        basis["table"] = basis["sequential"]
    verdict, remark = result.verdict, str(result.best_row)
    if not result.best_row:
        verdict, remark = result.conclusion, about_the_margin(result)
    remarks = filter(None, [*_rules(result, "The design"), remark])
    return Section("Answer", [f"{verdict} {basis[result.method]}", table, *remarks])


def _rules(result: Result, subject: str) -> list[str]:
    rules = "; ".join(rule.text for rule in result.problem.space.rules)
    return [f"{subject} obeys the rules: {rules}."] if rules else []


def _maps(result: Result) -> Section:
    figure, errors = design_maps(result)
    caption = "The surfaces that chose the design"
    if result.deterministic or result.best_row:
        caption = "Surfaces through all the runs"
    elif result.verification_runs:
        caption += ", before it was verified"
    if errors is None:
        caption += ". They are kernel means, and about as uncertain as the answer's values."
    else:
        pairs = zip(result.problem.statistics, errors, strict=True)
        caption += ". Their median standard errors are "
        caption += ", ".join(f"{error:.2g} for {statistic}" for statistic, error in pairs) + "."
    problem = result.problem
    if problem.dimension > 2 or (problem.space.is_text.any() and problem.dimension > 1):
        caption += " The other variables are held at the answer's values"
        caption += ", unless a rule's equality moves them." if problem.rules else "."
        caption += " The runs may have any values of them"
        caption += ", and those that would fall on grey are left out." if problem.rules else "."
    if left_out := not_drawn(problem.space):
        caption += f" There is no panel for {listed(left_out)}."
    return Section("Objective and constraints", [Picture.of(figure, caption)])


def _learned_set(result: Result, rng: np.random.Generator) -> Section:
    assert result.fit is not None
    problem, surfaces = result.problem, result.surfaces
    runs = result.fit.runs.dropna(subset=problem.outputs)
    if result.method == "sequential":
        runs = runs[runs["stage"] != "verify"]
    features, designs = surfaces.risk.features, runs[problem.variables].to_numpy(float)
    inputs = pd.DataFrame(features(designs), runs.index, features.names)
    real = inputs.join(runs[problem.outputs].astype(float))
    if result.method == "paper":
        learned = surfaces.learned
        note = "The paper's sampler does not restore the mean and the covariance."
    else:
        continuous = [x for x in inputs if x not in problem.integers and inputs[x].nunique() > 2]
        spans = {name: (real[name].min(), real[name].max()) for name in continuous}
        model = PLoM(supports=spans, plain=True, random_state=rng).fit(
            real, groups=realization_groups(runs)
        )
        learned = np.asarray(model.sample(_LEARNED_ROWS))
        better = [
            name
            for name, used in zip(
                problem.outputs, surfaces.regression.from_learned_set, strict=True
            )
            if used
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
        facts["runs"] = ", ".join(f"{count} {stage}" for stage, count in stages.items())
        facts["budget"] = result.budget
    if result.timings.get("simulator_seconds"):
        facts["time in the simulator"] = (
            f"{result.timings['simulator_seconds']:.1f} s over all workers"
        )
    return provenance(facts, result.checks if result.timings.get("simulator_seconds") else None)
