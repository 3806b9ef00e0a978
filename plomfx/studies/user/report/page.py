"""The sections of a study's report, in their order."""

import copy
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from plomfx.design import Front, Propagation, Result
from plomfx.design.bands import Bands
from plomfx.io import writing_into
from plomfx.report import Section, arrays, mesh_check_section, propagation_sections, write_page
from plomfx.report.influence import HEADING, influence_sections
from plomfx.report.limiting import limiting_sections
from plomfx.report.optimization import answer_section, cost_section, search_sections
from plomfx.report.propagation import answered_outputs, varied_inputs
from plomfx.report.provenance import failure_sections
from plomfx.runs import RESERVED_COLUMNS, succeeded
from plomfx.studies.user.models import StudyModel
from plomfx.studies.user.report.subject import Subject
from plomfx.studies.user.shown import Shown

#: With fewer designs, the variables cannot be told apart.
_LEAST_DESIGNS = 20
_MAPS = "maps.vtu"


def write_optimization(result: Result | Front, subject: Subject, folder: Path) -> None:
    shown, is_front = Shown.of_search(result), isinstance(result, Front)
    outputs = list(dict.fromkeys(x.statistic.output for x in shown.criteria))
    influence = _influence(shown, subject, outputs)
    with writing_into(folder, superseded=[_MAPS]) as new:
        sections = [
            answer_section(result),
            *(_arrays([result.bands], shown) if isinstance(result, Result) else ()),
            *_evidence(shown, subject, None if is_front else new / "optimum.vtu", influence),
            *_optional("What the variables do", lambda: search_sections(result)),
            *failure_sections(result.runs),
            cost_section(result, subject.facts()),
        ]
        _write(new, subject, sections, "plomfx optimize")


def write_propagation(result: Propagation, subject: Subject, folder: Path) -> None:
    answer, *last = propagation_sections(result, subject.facts(), with_arrays=False)
    shown = Shown.of_runs(result)
    compared, variables = shown, list[str]()
    if len(result.designs) >= _LEAST_DESIGNS:
        runs, label = result.runs[succeeded(result.runs)], "These shares are over all the designs."
        compared, variables = replace(shown, runs=runs, label=label), varied_inputs(result)
    influence = _influence(compared, subject, answered_outputs(result), variables)
    with writing_into(folder, superseded=[_MAPS]) as new:
        evidence = _evidence(shown, subject, new / "fields.vtu", influence)
        sections = [answer, *_arrays(result.shown_bands, shown), *evidence, *last]
        _write(new, subject, sections, "plomfx run")


def _arrays(every: Sequence[Bands], shown: Shown) -> Sequence[Section]:
    return _optional(arrays.HEADING, lambda: arrays.band_sections(every, shown.result.units))


def _influence(
    shown: Shown, subject: Subject, outputs: Sequence[str], variables: Sequence[str] = ()
) -> Sequence[Section]:
    inputs, rest = [*variables, *subject.content.random], subject.other_randomness
    arguments = shown.runs, inputs, outputs, rest, shown.result.seed, shown.label
    return _optional(HEADING, lambda: influence_sections(*arguments))


def _evidence(
    shown: Shown, subject: Subject, fields: Path | None, influence: Sequence[Section]
) -> list[Section]:
    """Return the run that matters, the model that made it, and what the runs show besides."""
    model, units, check = subject.model, shown.result.units, shown.result.mesh_check
    inputs = subject.inputs_sections(with_variables=bool(shown.label))
    if not (model and subject.is_part):
        names = [x for x in shown.runs if x not in (*RESERVED_COLUMNS, *shown.design)]
        criteria = shown.criteria if model and not shown.label else []
        return [*limiting_sections(criteria, names, units), *inputs, *influence]
    return [
        *_optional("The hot spot", lambda: _hot_spot(model, shown, fields)),
        *_optional("The model", lambda: _statement(model, shown)),
        *inputs,
        *([mesh_check_section(check, units)] if check and check.runs else []),
        *influence,
        *_optional("Fields as statistics", lambda: _maps(subject, fields)),
    ]


def _statement(model: StudyModel, shown: Shown) -> list[Section]:
    from plomfx.studies.user.part.statement import model_section

    inputs = model.random.typical(model.parameters, shown.design)
    # A copy has no communicator, so one rank draws alone.
    section = model_section(copy.copy(model.model) if model.ranks > 1 else model.model, inputs)
    return [replace(section, items=[shown.label, *section.items]) if shown.label else section]


def _hot_spot(model: StudyModel, shown: Shown, fields: Path | None) -> list[Section]:
    # Only this kind of model needs DOLFINx and PyVista to be installed.
    from plomfx.studies.user.part.hot_spot import hot_spot_sections

    return hot_spot_sections(model, shown, fields)


def _maps(subject: Subject, fields: Path | None) -> list[Section]:
    if not (subject.maps and subject.model and fields):
        return []
    from plomfx.studies.user.part.maps.section import maps_sections

    return maps_sections(subject.maps, subject.model.model, fields.with_name(_MAPS))


def _optional(heading: str, make: Callable[[], Sequence[Section]]) -> Sequence[Section]:
    """A fault in a picture or a fit must not cost the answer, which may have taken days."""
    try:
        return make()
    except Exception as error:
        cause = f"{type(error).__name__}: {error}"
        warnings.warn(f"the report lacks the section {heading!r}: {cause}", stacklevel=2)
        return [Section(heading, [f"This section could not be made. {cause}"])]


def _write(folder: Path, subject: Subject, sections: Sequence[Section], command: str) -> None:
    title, notices = subject.content.title, subject.model.notices if subject.model else ()
    subtitle = f"{command} {subject.path.name}"
    write_page(folder / "report.html", title or subject.path.name, sections, notices, subtitle)
