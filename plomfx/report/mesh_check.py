"""The section on a part's discretization error."""

import numpy as np
from matplotlib.figure import Figure

from plomfx.design.discretization import Convergence, MeshCheck
from plomfx.report.page import Picture, Section
from plomfx.report.plots import label
from plomfx.units import Units

_MOST_LINES = 8


def mesh_check_section(check: MeshCheck, units: Units) -> Section:
    if not check.runs:
        return Section("Mesh check", [check.summary])
    table = check.table().set_index("output").rename(units.heading)
    table[["own mesh", "finest mesh"]] = table[["own mesh", "finest mesh"]].map("{:.5g}".format)
    summary, *notes = check.findings
    if len(check.runs) > 1:
        summary += " The table has the values of one of the runs, and the change of them all."
    return Section("Mesh check", [summary, table, *check.notices, *_convergence(check), *notes])


def _convergence(check: MeshCheck) -> list[Picture]:
    """Draw each output's change from mesh to mesh, in the run that converges worst."""
    figure = Figure(figsize=(6.5, 2.8), layout="constrained")
    axes = figure.subplots()
    for name, output in check.outputs.items():
        values = np.array(output.worst.values)
        is_shown = output.worst.is_proportional or not output.is_bounded
        if is_shown and values[0] and len(axes.lines) < _MOST_LINES:
            style = "o-" if output.worst.convergence is Convergence.CONVERGES else "s--"
            axes.plot(100 * (values / values[0] - 1), style, label=label(name))
    if not axes.lines:
        return []
    count = max(len(run.cells) for run in check.runs)
    axes.set_xticks(range(count), ["own mesh", *(f"finer {k}" for k in range(1, count))])
    axes.set_ylabel("change, %")
    figure.legend(axes.lines, [str(x.get_label()) for x in axes.lines], loc="outside right upper")
    caption = "One run on finer meshes. An output that converges levels off; a singular one climbs."
    return [Picture.of(figure, caption)]
