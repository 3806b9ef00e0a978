"""``plomfx.propagate``: the distribution of a simulator's outputs at given designs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from plomfx.design.discretization import MeshCheck
from plomfx.design.evidence import Evidence, Finding
from plomfx.design.randomness import IF_MEANT_TO_BE_RANDOM, Randomness
from plomfx.design.statistics import Statistic, mean, quantile, std
from plomfx.runs import (
    RESERVED_COLUMNS,
    Arrays,
    Campaign,
    RunCheck,
    Simulator,
    run_campaign,
    succeeded,
    write_records,
)
from plomfx.runs.campaign import MAX_RUNS
from plomfx.runs.run import Inputs, describe_design
from plomfx.runs.workers import DRAWS

_MOST_NOTICES = 6


@dataclass(frozen=True)
class Propagation:
    designs: list[dict[str, Any]]
    #: The runs of each design in turn.
    runs: pd.DataFrame = field(repr=False)
    #: Statistics to give besides each output's mean, standard deviation and three quantiles.
    statistics: Sequence[Statistic]
    seed: int
    failures: dict[int, str] = field(repr=False)
    #: Whether any run drew random numbers from the study, or None if that is not known.
    draws: bool | None = None
    #: The columns that record random inputs, which say nothing on whether the outputs vary.
    random_inputs: Sequence[str] = ()
    #: For a study file's part, what finer meshes show. The intervals include their error.
    mesh_check: MeshCheck | None = None
    #: The outputs that are arrays: ``arrays["curve"]`` has the shape (runs, ...).
    arrays: Arrays = field(default_factory=Arrays, repr=False, compare=False)
    #: What the model checked of its own solutions.
    checks: Sequence[RunCheck] = ()

    @property
    def outputs(self) -> list[str]:
        """The names of the outputs that are single numbers."""
        others = {*RESERVED_COLUMNS, *self._inputs}
        return [name for name in self.runs if name not in others]

    @cached_property
    def _inputs(self) -> list[str]:
        return list(dict.fromkeys(name for design in self.designs for name in design))

    @cached_property
    def summary(self) -> pd.DataFrame:
        """A row for each design and statistic, with its 95 % interval. It needs repeated runs."""
        rows = []
        for number, statistic, finding in self._findings:
            row = {"design": number, "statistic": str(statistic), **vars(finding.estimate)}
            values = self.designs[number].items()
            rows.append(row | {"variable_" * (name in row) + name: x for name, x in values})
        return pd.DataFrame(rows)

    @property
    def notices(self) -> list[str]:
        """What to know before relying on the statistics, besides their intervals."""
        means = set(map(mean, self.outputs))
        found = [x.doubt for _, statistic, x in self._findings if statistic in means]
        if self._findings and self._randomness.is_deterministic:
            found.append(f"Nothing varied between the runs of a design. {IF_MEANT_TO_BE_RANDOM}")
        return list(dict.fromkeys(filter(None, found)))[:_MOST_NOTICES]

    @cached_property
    def _randomness(self) -> Randomness:
        outputs = [name for name in self.outputs if name not in self.random_inputs]
        shared = [name for name in self._inputs if all(name in x for x in self.designs)]
        return Randomness(self.runs[succeeded(self.runs)], shared, outputs, self.draws)

    @cached_property
    def _findings(self) -> list[tuple[int, Statistic, Finding]]:
        wanted: list[Statistic] = []
        for name in self.outputs:
            wanted += [mean(name), std(name), *(quantile(name, p) for p in (0.05, 0.5, 0.95))]
        found, count = [], len(self.runs) // len(self.designs)
        for number in range(len(self.designs) if count > 1 else 0):
            own = Evidence(self.runs.iloc[number * count : (number + 1) * count], self._randomness)
            for statistic in dict.fromkeys([*wanted, *self.statistics]):
                found.append((number, statistic, own.find(statistic, 1)))
        return found

    def save(self, folder: str | Path) -> None:
        """Write ``runs.csv``, ``result.json`` and, if designs were repeated, ``summary.csv``."""
        content = {
            "designs": self.designs,
            "summary": self.summary.to_dict("records"),
            "notices": self.notices,
            "checks": self.checks,
            "seed": self.seed,
        }
        content |= {"solves": len(self.runs), "failed_solves": len(self.failures)}
        write_records(folder, self.runs, content, self.failures, {"summary.csv": self.summary})

    @property
    def basis(self) -> str:
        """Where the values come from, as a sentence."""
        count = f"{len(self.runs):,} runs"
        count += f" ({len(self.failures):,} failed)" * bool(self.failures)
        if len(self.designs) > 1 or self.summary.empty:
            return f"{count} at {len(self.designs):,} designs."
        design = describe_design(self.designs[0])
        return f"95 % intervals from {count}{', ' * bool(design)}{design}."

    def __str__(self) -> str:
        lines = [self.basis, *self.notices]
        if len(self.designs) == 1 and not self.summary.empty:
            table = self.summary.set_index("statistic")[["value", "low", "high"]].rename_axis(None)
            lines.insert(0, table.to_string(float_format="{:.4g}".format))
        return "\n".join(lines)


def propagate(
    simulate: Simulator,
    designs: Inputs | Sequence[Inputs],
    realizations: int = 100,
    *,
    statistics: Sequence[Statistic] = (),
    random_state: int | None = None,
    folder: str | Path | None = None,
    workers: int | None = None,
    progress: bool = True,
) -> Propagation:
    """Run one design, or each of several, ``realizations`` times.

    Repeated designs share their realizations, which sharpens comparisons. Single runs are all
    independent, as a table to learn from should be. The other arguments are as for ``optimize``.
    """
    listed = [dict(x) for x in ([designs] if isinstance(designs, Mapping) else designs)]
    if not 1 <= (total := len(listed) * realizations) <= MAX_RUNS:
        raise ValueError(f"there must be 1 to {MAX_RUNS:,} runs, not {total:,}")
    numbers = (
        np.tile(np.arange(realizations), len(listed)) if realizations > 1 else np.arange(total)
    )

    def study(campaign: Campaign) -> Propagation:
        each = [design for design in listed for _ in range(realizations)]
        runs = campaign.run("run", each, numbers, [x.output for x in statistics], strict=False)
        store = campaign.store
        return Propagation(
            listed,
            runs,
            statistics,
            store.seed,
            campaign.failures(runs),
            store.settings.get(DRAWS),
            arrays=campaign.arrays(runs),
            checks=store.checks(),
        )

    return run_campaign(
        simulate,
        study,
        folder=folder,
        settings={"method": "propagate"},
        seed=random_state,
        workers=workers,
        progress=progress,
    )
