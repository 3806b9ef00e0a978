"""Where a part is worst off, in a run that stands for the statistic that limits it."""

import copy
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from plomfx.design import quantile
from plomfx.design.limiting import Criterion
from plomfx.design.numbers import number
from plomfx.io.names import listed
from plomfx.machine import check_memory
from plomfx.report import Picture, Section
from plomfx.report.limiting import run_table, which_run
from plomfx.studies.user import schema
from plomfx.studies.user.models import StudyModel
from plomfx.studies.user.part.fields import RunFields
from plomfx.studies.user.part.governing import governing_spots
from plomfx.studies.user.part.setting import Reading
from plomfx.studies.user.part.whereabouts import Whereabouts
from plomfx.studies.user.shown import Shown

_MOST_PICTURES = 3
#: A run that is solved again agrees with the stored one to this share of the output's size.
_AGREEMENT = 1e-3


def hot_spot_sections(model: StudyModel, shown: Shown, path: Path | None) -> list[Section]:
    """Solve the runs that matter again, and draw them. The first goes to ``path`` for ParaView."""
    part, sections = model.model, list[Section]()
    if shown.runs.empty or not part.content.outputs:
        return []
    if model.ranks > 1:
        check_memory(part.memory * model.ranks, "solving a run on one rank, to draw it,")
        # A copy has no communicator, so it solves alone.
        part = copy.copy(part)
    for criterion in drawn_criteria(shown, part.content):
        run, name = criterion.run, criterion.statistic.output
        inputs, rng = model.inputs_of(
            shown.design, shown.result.seed, run["realization"], run["mirrored"]
        )
        fields = RunFields(part.solve(inputs, rng), name)
        where = Whereabouts.of(fields.solved, part.shape)
        items: list[str | pd.DataFrame | Picture] = []
        if path and not sections:
            fields.write(path, run["run"])
        findings = [shown.label * (not sections), *_findings(run["run"], fields, where)]
        items += [" ".join(findings).strip(), fields.picture(_caption(criterion, fields))]
        if not sections:
            items.append(_table(criterion, fields, where))
            items += [f"{path.name} holds these fields for ParaView."] if path else []
        output = part.content.every_output.get(fields.source)
        if output and output.is_peak and (output.quantity != "displacement" or not sections):
            items += governing_spots(criterion, shown, part.content, where)
        heading = f"The run at the limit on {name}" if sections else "The hot spot"
        sections.append(Section(heading, items))
    return sections


def drawn_criteria(shown: Shown, content: schema.StudyFile) -> list[Criterion]:
    """Return the statistic of a field that has the least margin, and any others at their limits.

    Stresses come before displacements. If none was asked for, it is the worse of the 5 % and the
    95 % quantile of the first such output.
    """
    every = content.every_output

    def kind(name: str) -> int:
        """Return 0 for an output that rests on a stress, 1 on a displacement, and otherwise 2."""
        under = (every[x] for x in content.rests_on(name))
        return min((x.quantity == "displacement" for x in under if x.is_field), default=2)

    asked = [x for x in shown.criteria if x.statistic.output in content.outputs and len(x.sample)]
    asked = [x for x in asked if kind(x.statistic.output) < 2]
    # Tails come before means, and otherwise the file's order holds.
    asked.sort(key=lambda x: (not x.statistic.is_robust, x.statistic.is_average))
    asked.sort(key=lambda x: (kind(x.statistic.output), not x.is_at_limit, x.margin))
    if not asked:
        name = min(content.outputs, key=lambda x: (kind(x), not content.outputs[x].quantity))
        return [_tail_of(name, content.outputs[name], shown.runs)]
    chosen = {asked[0].statistic.output: asked[0]}
    for each in (x for x in asked if x.is_at_limit):
        chosen.setdefault(each.statistic.output, each)
    return list(chosen.values())[:_MOST_PICTURES]


def _tail_of(name: str, output: schema.Output, runs: pd.DataFrame) -> Criterion:
    is_low = output.rule == "min" or (output.rule == "furthest" and runs[name].median() < 0)
    statistic = quantile(name, 0.05 if is_low else 0.95)
    estimate = statistic.estimate(runs[name].to_numpy(float))
    return Criterion(statistic, estimate, -1 if is_low else 1, runs)


def _findings(run: int, fields: RunFields, where: Whereabouts) -> Iterator[str]:
    """Say where the output is found in a run, and what is worse than it."""
    content, source = fields.solved.setting.content, fields.source
    output, unit = content.every_output.get(source), content.named_units.of(source)

    def found(reading: Reading, unit: str, is_peak: bool = True) -> str:
        text = f"{number(reading.value)} {unit}".strip()
        if is_peak and reading.point is not None:
            text += f", at {where.describe(reading.point)}"
        return text + f", in the load case {reading.case}" * bool(reading.case)

    if output:
        if source != fields.name:
            yield f"The output that governs {fields.name} is {source}."
        value = found(fields.readings[source], unit, output.is_peak)
        yield f"In run {run}, {source} ({output.describe()}) is {value}."
    if fields.beyond:
        yield f"Elsewhere the same field reaches {found(fields.beyond, unit)}."
        yield f"What is beyond {source} is drawn grey."
    if not output or output.quantity == "displacement":
        value = found(fields.peak_stress, content.unit_of("stress"))
        yield f"The largest von Mises stress in run {run} is {value}."


def _caption(criterion: Criterion, fields: RunFields) -> str:
    content, run, name = fields.solved.setting.content, criterion.run, fields.name
    units, again = content.named_units, fields.readings[name].value
    caption = which_run(criterion, units)
    if content.random:
        values = (f"{x} = {units.after(number(run[x]), x)}" for x in content.random)
        caption += f" Its inputs are {listed(values)}."
    if abs(again - run[name]) > _AGREEMENT * criterion.sample.abs().max():
        caption += f" Solved again for this picture, it gives {units.after(number(again), name)}."
    return caption


def _table(criterion: Criterion, fields: RunFields, where: Whereabouts) -> pd.DataFrame:
    """Return the run's inputs and outputs, with the place and the load case of each output."""
    content, readings = fields.solved.setting.content, fields.readings
    table = run_table(criterion, [*content.random, *content.outputs], content.named_units)
    points = {name: x.point for name, x in readings.items() if x.point is not None}
    table["where"] = pd.Series(
        {name: where.describe(x) for name, x in points.items()}, dtype=object
    )
    table["load case"] = pd.Series({name: x.case for name, x in readings.items()})
    table = table.fillna("")
    return table.loc[:, (table != "").any()]
