"""``plomfx.propagate``: the distribution of a simulator's outputs at given designs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from plomfx.design.statistics import Statistic, mean, quantile, std
from plomfx.estimate import CONFIDENCE
from plomfx.io import write_table
from plomfx.runs import (
    FAILURE,
    RUN_COLUMNS,
    Campaign,
    Simulator,
    run_campaign,
    succeeded,
    write_records,
)
from plomfx.runs.campaign import MAX_RUNS


@dataclass(frozen=True)
class Propagation:
    designs: list[dict[str, float]]
    #: The runs of each design in turn.
    runs: pd.DataFrame = field(repr=False)
    #: Statistics to give besides each output's mean, standard deviation and three quantiles.
    statistics: Sequence[Statistic]
    seed: int
    failures: dict[int, str] = field(repr=False)

    @property
    def outputs(self) -> list[str]:
        return [name for name in self.runs if name not in (*RUN_COLUMNS, FAILURE, *self.designs[0])]

    @cached_property
    def summary(self) -> pd.DataFrame:
        """A row for each design and statistic, with its 95 % interval. It needs repeated runs."""
        wanted: list[Statistic] = []
        for name in self.outputs:
            wanted += [mean(name), std(name), *(quantile(name, p) for p in (0.05, 0.5, 0.95))]
        rows, count = [], len(self.runs) // len(self.designs)
        for number, design in enumerate(self.designs if count > 1 else ()):
            own = self.runs.iloc[number * count : (number + 1) * count]
            for statistic in dict.fromkeys([*wanted, *self.statistics]):
                estimate = statistic.estimate_with_gaps(
                    own[statistic.output].to_numpy(), 1, CONFIDENCE
                )
                rows.append(
                    {"design": number, "statistic": str(statistic), **vars(estimate)}
                    | {
                        k: v
                        for k, v in design.items()
                        if k not in ("design", "statistic", *vars(estimate))
                    }
                )
        return pd.DataFrame(rows)

    def save(self, folder: str | Path) -> None:
        """Write ``runs.csv``, ``result.json`` and, if designs were repeated, ``summary.csv``."""
        content = {
            "designs": self.designs,
            "summary": self.summary.to_dict("records"),
            "seed": self.seed,
        }
        content |= {"solves": len(self.runs), "failed_solves": len(self.failures)}
        write_records(folder, self.runs, content, self.failures)
        if len(self.summary):
            write_table(Path(folder, "summary.csv"), [self.summary], len(self.summary))

    def __str__(self) -> str:
        count = f"{len(self.runs):,} runs" + f" ({len(self.failures):,} failed)" * bool(
            self.failures
        )
        if len(self.designs) > 1 or self.summary.empty:
            return f"{count} at {len(self.designs):,} designs."
        table = self.summary.set_index("statistic")[["value", "low", "high"]].rename_axis(None)
        design = "".join(f", {name} = {x:.6g}" for name, x in self.designs[0].items())
        lines = table.to_string(float_format="{:.4g}".format)
        return f"{lines}\n95 % intervals from {count}{design}."


def propagate(
    simulate: Simulator,
    designs: Mapping[str, float] | Sequence[Mapping[str, float]],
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
        failures = campaign.store.failures()
        own = {number: failures[number] for number in runs["run"][~succeeded(runs)]}
        return Propagation(listed, runs, statistics, campaign.store.seed, own)

    return run_campaign(
        simulate,
        study,
        folder=folder,
        settings={"method": "propagate"},
        seed=random_state,
        workers=workers,
        progress=progress,
    )
