"""The report of an optimization."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd
from threadpoolctl import threadpool_limits

from plomfx.design import Front, Result
from plomfx.design.margin import about_the_margin
from plomfx.io.names import listed
from plomfx.report.answer import about_the_mesh, criteria_table, design_table, what_holds_it
from plomfx.report.arrays import band_sections
from plomfx.report.effects import effects
from plomfx.report.experiments import held_out_section, measured_column
from plomfx.report.front import front_section
from plomfx.report.maps import design_maps, not_drawn
from plomfx.report.page import Picture, Section, write_page
from plomfx.report.plots import learned_against_real
from plomfx.report.provenance import failure_sections, provenance
from plomfx.report.scatter import histograms


def write_report(
    result: Result | Front,
    path: str | Path,
    title: str = "Design under uncertainty",
    notices: Sequence[str] = (),
) -> None:
    """Write a self-contained HTML page on a result of ``optimize`` or ``pareto_front``."""
    write_page(path, title, optimization_sections(result), notices)


def optimization_sections(
    result: Result | Front, comparisons: Mapping[str, Sequence[object]] | None = None
) -> list[Section]:
    """Return the answer, what chose it, and the cost.

    Each of ``comparisons`` is a column to stand beside the answer: the design variables, the
    statistics, and the number of runs.
    """
    return [
        answer_section(result, comparisons),
        *(band_sections([result.bands], result.units) if isinstance(result, Result) else ()),
        *search_sections(result),
        *failure_sections(result.runs),
        cost_section(result),
    ]


def answer_section(
    result: Result | Front, comparisons: Mapping[str, Sequence[object]] | None = None
) -> Section:
    """Return the verdict, the statistics and the design, and what keeps it from being better."""
    if isinstance(result, Front):
        return front_section(result)
    problem, criteria, units = result.problem, result.criteria, result.units
    names = [problem.describe()["objective"], *(units.after(x, x) for x in problem.constraints)]
    statistics = criteria_table(criteria, names, units, is_searched=True)
    design = design_table(problem.space, result.design, units)
    others = measured_column(result) if result.best_row else comparisons or {}
    for name, (*cells, count) in others.items():
        name += f" ({count} runs)" * bool(count)
        design[name], statistics[name] = cells[: len(design)], cells[len(design) :]
    if further := result.further:
        more = criteria_table(further, [str(x.statistic) for x in further], units, False)
        statistics = pd.concat([statistics, more]).fillna("")
    items: list[str | pd.DataFrame | Picture] = [
        statistics,
        " ".join([_basis(result), *result.about_surfaces, *about_the_mesh(criteria)]),
        *result.notices,
        design,
    ]
    items += [what_holds_it(problem.space, result.design, criteria), *_rules(result)]
    if result.best_row:
        items.append(str(result.best_row))
    else:
        outputs = list(dict.fromkeys(x.statistic.output for x in (*criteria, *further)))
        items += filter(None, [about_the_margin(result)])
        items += histograms(criteria[0].runs, outputs, [*criteria, *further], units)
    return Section("Answer", items, result.verdict, result.feasible)


def search_sections(result: Result | Front) -> list[Section]:
    """Return the surfaces that chose the design, and what those rest on."""
    with threadpool_limits(1, "blas"):
        if isinstance(result, Front):
            return _surfaces_of_front(result) if result.points[0].method == "plom" else []
        around = Section("What the variables do", [*effects(result), _maps(result)])
        if result.best_row:
            return [around, held_out_section(result.surfaces, result.units)]
        return [around, *_learned_set(result)]


def _surfaces_of_front(front: Front) -> list[Section]:
    note = "In the maps of each objective, the answer is the design that is best for it."
    maps = Section("What the variables do", [note, *map(_maps, front.ends)])
    return [maps, *_learned_set(front.points[0])]


def _basis(result: Result) -> str:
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
    return basis.get(result.method, basis["sequential"])


def _rules(result: Result) -> list[str]:
    rules = "; ".join(rule.text for rule in result.problem.space.rules)
    return [f"The design obeys the rules: {rules}."] if rules else []


def _maps(result: Result) -> Picture:
    figure, errors = design_maps(result)
    caption = "The surfaces that chose the design"
    if result.deterministic or result.best_row:
        caption = "Surfaces through all the runs"
    elif result.verification_runs:
        caption += ", before it was verified"
    if result.method == "plom":
        caption += ": kernel conditionals of the learned set"
    if errors is None:
        caption += ". They are kernel means, and about as uncertain as the answer's values."
    else:
        pairs = zip(result.problem.statistics, errors, strict=True)
        caption += ". Their median standard errors are "
        caption += ", ".join(f"{result.units.after(f'{e:.2g}', x)} for {x}" for x, e in pairs) + "."
    problem = result.problem
    if problem.dimension > 2 or (problem.space.is_text.any() and problem.dimension > 1):
        caption += " The other variables are held at the answer's values"
        caption += ", unless a rule's equality moves them." if problem.rules else "."
        caption += " The runs may have any values of them"
        caption += ", and those that would fall on grey are left out." if problem.rules else "."
    if left_out := not_drawn(problem.space):
        caption += f" There is no panel for {listed(left_out)}."
    return Picture.of(figure, caption)


def _learned_set(result: Result) -> list[Section]:
    """Show the learned set, if the surfaces came from one."""
    assert result.fit is not None
    if result.method not in ("plom", "paper"):
        return []
    problem, surfaces = result.fit.problem, result.surfaces
    runs = result.fit.runs.dropna(subset=problem.outputs)
    features, designs = surfaces.risk.features, runs[problem.variables].to_numpy(float)
    inputs = pd.DataFrame(features(designs), runs.index, features.names)
    real = inputs.join(runs[problem.outputs].astype(float))
    learned = surfaces.learned
    note = "The paper's sampler does not restore the mean and the covariance."
    if result.method == "plom":
        note = (
            "Each round learned such rows anew, and took every surface from them. Here PLoM's "
            f"bandwidth was {surfaces.bandwidth:.2g}, narrow enough to keep them on the runs' "
            "surface. Learned rows add no information, so the real runs chose the kernels, and "
            "resampling those gives the standard errors."
        )
    figure = learned_against_real(real, pd.DataFrame(learned, columns=real.columns))
    caption = f"The {len(real)} runs of the search, and {len(learned):,} rows learned from them."
    return [Section("Learned against real samples", [Picture.of(figure, caption), note])]


def cost_section(found: Result | Front, more: Mapping[str, object] | None = None) -> Section:
    """Return the method, the seed and the runs, and ``more`` facts after them."""
    result = found.points[0] if isinstance(found, Front) else found
    facts: dict[str, object] = {"method": result.method, "seed": result.seed}
    if result.method != "table":
        stages = result.runs.groupby("stage", sort=False).size()
        facts["runs"] = ", ".join(f"{count} {stage}" for stage, count in stages.items())
        facts["budget"] = result.budget
    if result.timings.get("simulator_seconds"):
        facts["time in the simulator"] = (
            f"{result.timings['simulator_seconds']:.1f} s over all workers"
        )
    checks = result.checks if result.timings.get("simulator_seconds") else None
    return provenance({**facts, **(more or {})}, checks)
