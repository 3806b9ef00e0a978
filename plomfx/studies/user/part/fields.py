"""The fields of one finite-element run, as a picture and for ParaView."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from plomfx.design.numbers import number
from plomfx.fields import stress_components
from plomfx.report import Picture
from plomfx.report.viewer import Layer, Mark, scene
from plomfx.report.views import field_mesh, paraview_tensor, write_for_paraview
from plomfx.studies.user import schema
from plomfx.studies.user.part.outputs import output_field, read_every_output
from plomfx.studies.user.part.setting import Reading, SolvedPart

_MOST_CASES = 6
#: A field passes an output's peak if it exceeds it by this share.
_BEYOND = 1e-3


@dataclass(frozen=True)
class RunFields:
    """A solved run, seen through one of its outputs. It holds until the body is solved again."""

    solved: SolvedPart
    name: str

    @cached_property
    def readings(self) -> dict[str, Reading]:
        return read_every_output(self.solved)

    @property
    def source(self) -> str:
        """The output with a quantity that governs this one, or "" if that has no field."""
        name = self.readings[self.name].source
        return name if name and self._outputs[name].is_field else ""

    @cached_property
    def beyond(self) -> Reading | None:
        """The worst of the output's field outside its place, if that is worse than the output."""
        if not self._is_beyond.any():
            return None
        node = np.argmax(np.where(self._is_beyond, self._severity(self._field), -np.inf))
        return Reading(self._field[node], self.solved.body.mesh.nodes()[node])

    @cached_property
    def peak_stress(self) -> Reading:
        """The largest von Mises stress of any load case."""
        fields = np.array([self._of_case("von_mises", k) for k in range(len(self.solved.cases))])
        k, node = np.unravel_index(fields.argmax(), fields.shape)
        return Reading(
            fields[k, node], self.solved.body.mesh.nodes()[node], self.solved.cases[int(k)]
        )

    def picture(self, caption: str) -> Picture:
        """Draw the output's own field first, so that the picture's peak is the output."""
        layers = [*self._own_layer(), *self._case_layers()]
        if np.ptp(self._stiffness) > 1e-6 * self._stiffness.max():
            layers.append(Layer("stiffness C1111", self._stiffness, self._unit("stress")))
        moves = self.solved.displacements[self._case]
        return scene(self._mesh(), layers, caption, displacements=moves)

    def write(self, path: Path, run: int) -> None:
        """Write the governing load case under plain names, and each case under its own."""
        solved, mesh = self.solved, self._mesh()
        mesh.cell_data["C1111"], mesh.field_data["run"] = self._stiffness, [run]
        stress = solved.body.at_nodes(solved.stress, solved.body.mesh.cells())
        endings = {"": self._case}
        for k, case in enumerate(solved.cases if len(solved.cases) > 1 else ()):
            ending = f"_{_plain(case)}"
            endings[ending + f"_{k + 1}" * (ending in endings)] = k
        for ending, k in endings.items():
            moves = solved.displacements[k]
            mesh[f"displacement{ending}"] = np.pad(moves, [(0, 0), (0, 3 - moves.shape[1])])
            mesh[f"von_mises{ending}"] = self._of_case("von_mises", k)
            mesh[f"stress{ending}"] = paraview_tensor(stress_components(stress[k]))
        if self.source:
            mesh[f"output_{_plain(self.source)}"] = self._field
        write_for_paraview(mesh, path)

    def _own_layer(self) -> Iterator[Layer]:
        if not self.source:
            return
        output, reading = self._outputs[self.source], self.readings[self.source]
        units = self.solved.setting.content.named_units
        text = f"{self.source} = {units.after(number(reading.value), self.source)}"
        marks = [] if reading.point is None else [Mark(reading.point, text)]
        noun = f"size of {output.noun}" if output.rule == "size" else output.noun
        values = np.where(self._is_beyond, np.nan, self._field)
        yield Layer(self._in_case(noun, self._case), values, units.of(self.source), marks=marks)

    def _case_layers(self) -> Iterator[Layer]:
        """Yield the von Mises stress and the displacement of each case, the governing one first."""
        solved, points = self.solved, self.solved.body.mesh.nodes()
        own = self._outputs[self.source] if self.source and not self.beyond else None
        cases = sorted(range(len(solved.cases)), key=lambda k: k != self._case)[:_MOST_CASES]
        for k in cases:
            for quantity, kind in ("von_mises", "stress"), ("displacement", "length"):
                output = schema.Output(quantity=quantity)
                if own and own.noun == output.noun and own.rule == "max" and k == self._case:
                    continue
                values, unit = self._of_case(quantity, k), self._unit(kind)
                peak = Mark(points[values.argmax()], f"{number(values.max())} {unit}".strip())
                title, moves = self._in_case(output.noun, k), solved.displacements[k]
                yield Layer(title, values, unit, marks=[peak], displacements=moves)

    @cached_property
    def _field(self) -> np.ndarray:
        """The output's field in the load case that governs."""
        case = self.solved.cases[self._case] or None
        field = output_field(
            self.solved, self._outputs[self.source].model_copy(update={"case": case})
        )
        assert field is not None
        return field

    @cached_property
    def _is_beyond(self) -> np.ndarray:
        if not (self.source and self._outputs[self.source].is_peak):
            return np.zeros(len(self.solved.body.mesh.source_nodes), bool)
        peak = self.readings[self.source].value
        return self._severity(self._field) > self._severity(peak) + _BEYOND * abs(peak)

    def _severity(self, values: Any) -> Any:
        return -values if self._outputs[self.source].rule == "min" else values

    @cached_property
    def _case(self) -> int:
        """The position of the case that governs the output, or else of the most stressed one."""
        cases = self.solved.cases
        if (case := self.readings[self.name].case) in cases:
            return cases.index(case)
        return cases.index(self.peak_stress.case)

    @cached_property
    def _stiffness(self) -> np.ndarray:
        stiffness = self.solved.body.stiffness
        return stiffness.values[stiffness.cell_rows, 0].mean(axis=1)

    @property
    def _outputs(self) -> dict[str, schema.Output]:
        return self.solved.setting.content.every_output

    def _of_case(self, quantity: str, k: int) -> np.ndarray:
        output = schema.Output(quantity=quantity).model_copy(
            update={"case": self.solved.cases[k] or None}
        )
        field = output_field(self.solved, output)
        assert field is not None
        return field

    def _in_case(self, title: str, k: int) -> str:
        return title + f", case {self.solved.cases[k]}" * (len(self.solved.cases) > 1)

    def _unit(self, quantity: str) -> str:
        return self.solved.setting.content.unit_of(quantity)

    def _mesh(self) -> Any:
        return field_mesh(self.solved.body.mesh.vtk_arrays(), {})


def _plain(name: str) -> str:
    """Return a name that ParaView's calculator takes."""
    return re.sub(r"\W+", "_", name)
