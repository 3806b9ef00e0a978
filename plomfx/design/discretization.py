"""A model's discretization error, as finer meshes show it, and what it does to a statistic."""

import dataclasses
import enum
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from plomfx.design.control import control_columns
from plomfx.design.evidence import NEGLIGIBLE, ErrorParts, Evidence, Finding
from plomfx.design.statistics import Statistic
from plomfx.estimate import Estimate
from plomfx.io.names import listed
from plomfx.runs import plain
from plomfx.runs.run import describe_design
from plomfx.units import Units

#: An error above this share of an output is worth advice on the mesh.
LARGE = 0.1
#: The most singular places that a notice names.
_MOST_PLACES = 4


class Convergence(enum.StrEnum):
    """How an output behaves on finer meshes, from the best to the worst."""

    #: It is too small to tell from zero, as by symmetry.
    ZERO = "zero"
    CONVERGES = "converges"
    #: The finest mesh that could be afforded does not settle it.
    UNRESOLVED = "unresolved"
    #: It grows without limit.
    SINGULAR = "singular"

    @property
    def rank(self) -> int:
        return list(Convergence).index(self)


@dataclass(frozen=True)
class SingularPlace:
    #: As in "the edge of the support on base".
    cause: str
    #: Where it has its worst value on the model's own mesh.
    point: Sequence[float]
    value: float


@dataclass(frozen=True)
class MeshError:
    """One output in one run, on the model's own mesh and on finer ones."""

    values: Sequence[float]
    #: The converged value less the first, with its bounds. One that is not known is infinite.
    error: Estimate
    convergence: Convergence
    #: Whether the error may be taken to scale with the output, as that of a peak stress does.
    is_proportional: bool
    #: Where the finest mesh has the output, if it has a place.
    point: Sequence[float] | None = None
    #: What is wrong there and what to do, or "".
    remark: str = ""
    #: Whether the error is chance, as at a point of a random field that the cells do not resolve.
    is_scatter: bool = False
    #: The singular places that a peak is sought in, but that did not set it on the finer meshes.
    left_out: Sequence[SingularPlace] = ()
    #: The keys that would take away most of a large error, or "".
    advice: str = ""

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "MeshError":
        parts = {
            "error": Estimate(**stored["error"]),
            "convergence": Convergence(stored["convergence"]),
            "left_out": [SingularPlace(**x) for x in stored.get("left_out", ())],
        }
        return cls(**{**stored, **parts})

    def notices(self, name: str, units: Units) -> list[str]:
        found = [self.remark]
        if self.advice:
            found.append(f"For a smaller error in {name}, give {self.advice} in [model].")
        return [*found, self._about_left_out(name, units)] if self.left_out else found

    def _about_left_out(self, name: str, units: Units) -> str:
        worst, causes = self.left_out[0], [x.cause for x in self.left_out]
        there, peak = (units.after(float(x), name) for x in (worst.value, self.values[0]))
        size = "at most " if causes[1:] else "only " * (abs(worst.value) < abs(self.values[0]) / 2)
        return (
            f"{name} can be singular at {listed(causes, _MOST_PLACES)}: ever finer meshes would "
            f"raise it there without limit. On this mesh it is {size}{there} there, at "
            f"{describe_point(worst.point)}, against a peak of {peak} in the same run. The "
            "interval and the verdict are for the peak."
        )


@dataclass(frozen=True)
class CheckedRun:
    design: Mapping[str, Any]
    realization: int
    #: The number of cells of each mesh.
    cells: Sequence[int]
    outputs: Mapping[str, MeshError]
    #: What these meshes cannot show.
    notes: Sequence[str] = ()

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "CheckedRun":
        """Undo ``dataclasses.asdict``."""
        outputs = {name: MeshError.from_dict(x) for name, x in stored["outputs"].items()}
        return cls(**{**stored, "outputs": outputs})


@dataclass(frozen=True)
class OutputError:
    """The error of one output over all the checked runs: their mean, and bounds that hold each."""

    #: What to add to the output, or if ``is_relative``, what share of itself.
    error: Estimate
    is_relative: bool
    #: The run that converges worst, or else the first with advice, or the first.
    worst: MeshError
    #: The standard deviation of the error from run to run.
    scatter: float

    @classmethod
    def of(cls, runs: Sequence[MeshError]) -> "OutputError":
        is_relative = all(x.is_proportional for x in runs)
        errors = np.array([dataclasses.astuple(x.error) for x in runs])
        errors /= [[x.values[0] if is_relative else 1] for x in runs]
        worst = max(runs, key=lambda x: (x.convergence.rank, bool(x.advice)))
        likely, bound = errors[:, 0], np.abs(errors).max()
        if worst.is_scatter and np.isfinite(bound):
            # So few runs may share a sign by chance.
            return cls(Estimate(0, -bound, bound), is_relative, worst, np.sqrt(np.mean(likely**2)))
        error = Estimate(likely.mean(), errors.min(), errors.max())
        return cls(error, is_relative, worst, likely.std(ddof=len(runs) > 1))

    @property
    def is_bounded(self) -> bool:
        return math.isfinite(self.error.high - self.error.low)

    def corrected(self, values: Any, error: Any) -> Any:
        return values * (1 + error) if self.is_relative else values + error

    def __str__(self) -> str:
        if not self.is_bounded:
            return str(self.worst.convergence)
        if self.worst.is_scatter:
            size = (
                f"{100 * self.error.high:.3g} %" if self.is_relative else f"{self.error.high:.3g}"
            )
            return f"up to ±{size} from run to run"
        if not self.is_relative:
            return format(self.error, "+.2g")
        if max(-self.error.low, self.error.high) < NEGLIGIBLE:
            return f"under {100 * NEGLIGIBLE:g} %"
        if self.error.value > 1:
            return f"a factor of {Estimate(*np.add(dataclasses.astuple(self.error), 1)):.3g}"
        shares = (round(100 * x, 2) + 0 for x in dataclasses.astuple(self.error))
        return f"{Estimate(*shares):+.3g} %"


@dataclass(frozen=True)
class MeshCheck:
    """What some runs show when they are solved again on finer meshes.

    With neither ``runs`` nor a ``failure``, the check was switched off.
    """

    runs: Sequence[CheckedRun] = ()
    #: Why the finer meshes could not be solved, or "".
    failure: str = ""
    #: The units of the outputs, for the notices.
    units: Units = field(default_factory=Units, repr=False, compare=False)

    @cached_property
    def outputs(self) -> dict[str, OutputError]:
        names = self.runs[0].outputs if self.runs else ()
        return {name: OutputError.of([run.outputs[name] for run in self.runs]) for name in names}

    def widened(
        self, statistic: Statistic, evidence: Evidence, find: Callable[[Evidence], Finding]
    ) -> Finding:
        """Return a statistic whose interval holds on this mesh and on a converged one.

        It joins what ``find`` gives for the runs as they are, and as the error's bounds shift them.
        """
        name, runs, finding = statistic.output, evidence.runs, find(evidence)
        if not (output := self.outputs.get(name)) or math.isnan(finding.estimate.value):
            return finding
        own, (likely, *ends) = finding.estimate, dataclasses.astuple(output.error)
        low, high = (end if math.isfinite(end) else likely for end in ends)
        columns = [column for column in (name, *control_columns(name)) if column in runs]

        def shifted(error: Any) -> Estimate:
            moved = runs.assign(**{x: output.corrected(runs[x], error) for x in columns})
            return find(dataclasses.replace(evidence, runs=moved)).estimate

        found = [shifted(likely), shifted(low), shifted(high)]
        if not statistic.shifts_with_output and runs[name].nunique() > 1:
            # A measure of scatter moves most where the error goes with the output, or against it.
            steps = output.scatter * np.where(runs[name] > runs[name].median(), 1, -1)
            found += [shifted(likely + steps), shifted(likely - steps)]
        changes = np.array([x.value - own.value for x in found])
        least, most = changes.min(), changes.max()
        low, high = min(x.low for x in (own, *found)), max(x.high for x in (own, *found))
        if not output.is_bounded:
            high, most = statistic.range[1], np.inf
            if output.worst.error.low == -np.inf:
                low, least = statistic.range[0], -np.inf
        parts = ErrorParts(own, Estimate(changes[0], least, most))
        return Finding(Estimate(own.value, low, high), finding.doubt, parts)

    def objection(self, limited: Sequence[str]) -> str:
        """Return why limits on these outputs cannot be shown to hold, or ""."""
        if self.failure and limited:
            return "the mesh could not be checked"
        for name in limited:
            if (output := self.outputs.get(name)) and not output.is_bounded:
                is_singular = output.worst.convergence is Convergence.SINGULAR
                return f"{name} is singular" if is_singular else f"no mesh has resolved {name}"
        return ""

    @property
    def summary(self) -> str:
        """What was checked and what came of it, in a sentence or two."""
        if self.failure:
            return (
                f"The mesh could not be checked, so the intervals leave its error out: "
                f"{self.failure}. With mesh_check = false in [model], the verdict ignores the mesh."
            )
        if not self.runs:
            return "The mesh is unchecked (mesh_check = false): the intervals leave its error out."
        designs = list(dict.fromkeys(describe_design(run.design) for run in self.runs))
        count, cells = len(self.runs), self.runs[0].cells
        where = f", at {'; '.join(designs)}," if designs[1:] else ""
        text = f"Mesh check of {count} run{'s' * (count > 1)}{where}"
        text += f" on {cells[0]:,} to {cells[-1]:,} cells."
        if unbounded := [name for name, x in self.outputs.items() if not x.is_bounded]:
            text += f" It finds no converged value of {listed(unbounded)}."
        bounded = {name: x for name, x in self.outputs.items() if x.is_bounded}
        if changes := [f"{name} by {x}" for name, x in bounded.items() if not _is_negligible(x)]:
            text += f" A converged mesh would change {listed(changes)}. The intervals include that."
        elif bounded:
            text += f" No {'other ' * bool(unbounded)}output changes by {100 * NEGLIGIBLE:g} %."
        return text

    @property
    def notices(self) -> list[str]:
        """What is singular, unresolved or left out, or that there was no check."""
        remarks = [y for name, x in self.outputs.items() for y in x.worst.notices(name, self.units)]
        remarks = remarks if self.runs else [self.summary]
        return list(dict.fromkeys(filter(None, remarks)))

    @property
    def findings(self) -> list[str]:
        """The other sentences: the summary of a check that was made, and what it cannot see."""
        notes = dict.fromkeys(note for run in self.runs for note in run.notes)
        return [self.summary, *notes] if self.runs else []

    def table(self) -> pd.DataFrame:
        """Return a row for each output, with its values in the run that converges worst."""
        rows = [
            {
                "output": name,
                "own mesh": x.worst.values[0],
                "finest mesh": x.worst.values[-1],
                "change on a converged mesh": str(x) if x.is_bounded else "no bound",
                "convergence": x.worst.convergence
                + ", but for singular places" * bool(x.worst.left_out),
                "where": describe_point(x.worst.point) if x.worst.point else "",
            }
            for name, x in self.outputs.items()
        ]
        return pd.DataFrame(rows)

    def to_dict(self) -> dict[str, Any]:
        outputs = {
            name: {
                "convergence": str(x.worst.convergence),
                "error": x.error,
                "is_relative": x.is_relative,
                "point": x.worst.point,
                "left_out": x.worst.left_out,
            }
            for name, x in self.outputs.items()
        }
        content = {"checked": bool(self.runs), "findings": self.findings, "notices": self.notices}
        return plain(content | {"outputs": outputs, "runs": self.runs})

    def __str__(self) -> str:
        return "\n".join([*self.findings, *self.notices])


def describe_point(point: Sequence[float]) -> str:
    return f"({', '.join(f'{x:.10g}' for x in point)})"


def _is_negligible(output: OutputError) -> bool:
    error, worst = output.error, output.worst
    scale = 1 if output.is_relative else abs(worst.values[0])
    is_small = max(-error.low, error.high) <= NEGLIGIBLE * scale
    return is_small or worst.convergence is Convergence.ZERO
