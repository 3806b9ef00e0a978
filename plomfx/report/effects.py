"""What a change of each design variable would do at the answer, by the search's surfaces."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from plomfx.design import Result
from plomfx.design.space import Labels, Variable, as_written
from plomfx.estimate import Z
from plomfx.report.maps import through_answer

_STEP, _MOST_CHOICES = 0.1, 4


def effects(result: Result) -> list[str | pd.DataFrame]:
    """Return a sentence and a table, with a row for each move and a column for each statistic."""
    problem, units = result.problem, result.units
    answer = problem.designs_of(pd.DataFrame([result.design]))
    moves = {}
    for k, each in problem.space.free.items():
        for designs in _moved(result, each, answer[0, k]):
            ends = (each.label(x[0, k]) for x in (answer, designs))
            old, new = (f"{x:.3g}" if each.count == np.inf else as_written(x) for x in ends)
            moves[f"{each.name} from {old} to {units.after(new, each.name)}"] = designs
    if not moves:
        return []
    values = result.surfaces(np.vstack([answer, *moves.values()]))[:, : len(problem.statistics)]
    changes = values[..., 1:] - values[..., :1]
    sentence = (
        "The change in each statistic when one variable moves, as the surfaces below predict it"
    )
    if len(values) == 1:
        errors = np.full_like(changes[0], np.nan)
    elif result.best_row:
        # A table's draws do not show how two designs' errors go together.
        errors = Z * np.hypot(values[1:, :, 1:].std(axis=0), values[1:, :, :1].std(axis=0))
    else:
        errors = Z * changes[1:].std(axis=0)
    columns = {
        units.heading(statistic): [*map(_change, own, error)]
        for statistic, own, error in zip(problem.statistics, changes[0], errors, strict=True)
    }
    sentence += ", with the half-width of its 95 % interval." if len(values) > 1 else "."
    sentence += " Other variables follow where a rule's equality needs it." * any(
        "==" in rule.text for rule in problem.space.rules
    )
    return [sentence, pd.DataFrame(columns, list(moves))]


def _moved(result: Result, variable: Variable, start: float) -> Iterator[np.ndarray]:
    """Yield the answer with each other text, or a tenth of the range up, or failing that down."""
    if isinstance(variable, Labels):
        places = variable.values[variable.values != start][:_MOST_CHOICES]
    else:
        step = max(_STEP, 1 / variable.count)
        unit = variable.to_unit(np.array([start])) + np.array([step, -step])
        places = variable.nearest(variable.from_unit(unit[(unit >= 0) & (unit <= 1)]))
    for place in places[places != start]:
        designs = through_answer(result, [variable], [np.array([place])])
        if result.problem.space.obeys(designs)[0]:
            yield designs
            if not isinstance(variable, Labels):
                return


def _change(value: float, error: float) -> str:
    """Write both to the second digit of the error, or to the third of the value if that is less."""
    if not error > 0:
        return f"{value:+.3g}"
    place = int(np.floor(np.log10(max(error, abs(value) / 10)))) - 1
    step = 10.0**place
    return f"{round(value / step) * step:+.4g} ± {np.ceil(error / step) * step:.2g}"
