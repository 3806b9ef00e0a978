"""``plomfx.propagate``: the distribution of a simulator's outputs at given designs."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from plomfx.design.bands import LEVEL, Bands, write_bands
from plomfx.design.discretization import MeshCheck
from plomfx.design.evidence import ErrorParts, Evidence, Finding
from plomfx.design.limiting import Criterion
from plomfx.design.limits import LimitCheck
from plomfx.design.mesh_checker import FinerSolves, MeshChecker
from plomfx.design.numbers import aligned, number, with_interval
from plomfx.design.randomness import IF_MEANT_TO_BE_RANDOM, Randomness
from plomfx.design.statistics import Constraint, Statistic, mean, quantile, std
from plomfx.estimate import Estimate, are_equal
from plomfx.io.names import listed, unknown_name
from plomfx.runs import (
    RESERVED_COLUMNS,
    Arrays,
    Campaign,
    RunCheck,
    Simulator,
    Tally,
    run_campaign,
    succeeded,
    write_records,
)
from plomfx.runs.campaign import MAX_RUNS
from plomfx.runs.run import Inputs, describe_design
from plomfx.runs.workers import DRAWS
from plomfx.units import Units

_MOST_NOTICES, _MOST_DESIGNS = 6, 8


@dataclass(frozen=True)
class Propagation:
    designs: list[dict[str, Any]]
    #: The runs of each design in turn.
    runs: pd.DataFrame = field(repr=False)
    #: Statistics to give before each output's mean, standard deviation and three quantiles.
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
    #: The limits that each design is checked against.
    constraints: Sequence[Constraint] = ()
    #: Whether the model is known to have nothing random, so that one run gives every statistic.
    deterministic: bool = False
    #: The units of the inputs and the outputs, for printing and for the report.
    units: Units = field(default_factory=Units, repr=False)
    #: The ``notices`` about the model itself, which come first.
    caveats: Sequence[str] = ()

    @property
    def outputs(self) -> list[str]:
        """The names of the outputs that are single numbers."""
        others = {*RESERVED_COLUMNS, *self._inputs}
        return [name for name in self.runs if name not in others]

    @property
    def own_outputs(self) -> list[str]:
        """The same without the random inputs."""
        return [name for name in self.outputs if name not in self.random_inputs]

    @cached_property
    def _inputs(self) -> list[str]:
        return list(dict.fromkeys(name for design in self.designs for name in design))

    @cached_property
    def summary(self) -> pd.DataFrame:
        """A row for each design and statistic, with its 95 % interval. It needs repeated runs.

        After a mesh check, further columns give the interval of the sampling alone, and what a
        converged mesh would add.
        """
        rows = []
        for k, statistic, finding in self._findings:
            row = {"design": k, "statistic": str(statistic), **vars(finding.estimate)}
            if self.mesh_check and self.mesh_check.runs:
                row |= (finding.parts or ErrorParts(finding.estimate, Estimate(0, 0, 0))).columns
            values = self.designs[k].items()
            rows.append(row | {"variable_" * (name in row) + name: x for name, x in values})
        return pd.DataFrame(rows)

    @cached_property
    def estimates(self) -> dict[tuple[int, Statistic], Estimate]:
        """The same as it is shown, by the design's position and the statistic."""
        return {
            (k, statistic): x.parts.sampling if x.parts and x.parts.is_exact else x.estimate
            for k, statistic, x in self._findings
        }

    @property
    def asked(self) -> list[Statistic]:
        """The ``statistics``, and those of the ``constraints``."""
        return list(dict.fromkeys([*self.statistics, *(x.statistic for x in self.constraints)]))

    @property
    def headline(self) -> pd.DataFrame:
        """The rows of ``summary`` that were ``asked`` for."""
        asked = set(self.asked)
        return self.summary.loc[[statistic in asked for _, statistic, _ in self._findings]]

    def criteria(self, design: int = 0) -> list[Criterion]:
        """Return what was ``asked`` for at the design in this position, once for each limit."""
        asked, own = self.asked, self.runs_of(design)
        return [
            Criterion(
                statistic, x.estimate, 1 if limit is None else limit.sign, own, limit, x.parts
            )
            for k, statistic, x in self._findings
            if k == design and statistic in asked
            for limit in tuple(c for c in self.constraints if c.statistic == statistic) or (None,)
        ]

    def runs_of(self, design: int) -> pd.DataFrame:
        """Return the runs that succeeded of the design in this position."""
        count = len(self.runs) // len(self.designs)
        own = self.runs.iloc[design * count : (design + 1) * count]
        return own[succeeded(own)]

    @property
    def bands(self) -> Bands:
        """The scatter of each array: at the one design, or over designs that were each run once."""
        if self._band_count > 1:
            raise ValueError(
                f"each of the {len(self.designs):,} designs has bands of its own, and "
                "bands_of(0) gives those of the first"
            )
        return self.bands_of(0)

    def bands_of(self, design: int = 0, level: float = LEVEL) -> Bands:
        """Return the same for the design in this position, with bands that hold this share."""
        if level == LEVEL and 0 <= design < len(self.shown_bands):
            return self.shown_bands[design]
        return self._bands(range(self._band_count)[design], level)

    @cached_property
    def shown_bands(self) -> list[Bands]:
        """Those of the first few designs."""
        return [self._bands(k, LEVEL) for k in range(min(self._band_count, _MOST_DESIGNS))]

    @property
    def _band_count(self) -> int:
        return len(self.designs) if len(self.runs) > len(self.designs) else 1

    def _bands(self, design: int, level: float) -> Bands:
        count, label = len(self.runs) // self._band_count, ""
        if self._band_count > 1:
            label = f"at {describe_design(self.designs[design], self.units)}"
        elif len(self.designs) > 1:
            label = f"over all {len(self.designs):,} designs"
        return Bands(self.arrays, range(design * count, (design + 1) * count), level, label)

    @cached_property
    def limits(self) -> list[LimitCheck]:
        """The verdict on each constraint at each design, where there are statistics."""
        failed = (~succeeded(self.runs)).to_numpy().reshape(len(self.designs), -1)
        check = self.mesh_check or MeshCheck()
        return [
            LimitCheck(
                k,
                constraint,
                finding,
                failed.shape[1],
                int(failed[k].sum()),
                check.objection([statistic.output]),
            )
            for k, statistic, finding in self._findings
            for constraint in self.constraints
            if constraint.statistic == statistic
        ]

    @property
    def verdict(self) -> str:
        """The same as a line for each, or "" if there are no constraints."""
        if len(self.designs) == 1 or not self.limits:
            return "\n".join(map(str, self.limits))
        counts = Counter((x.constraint, x.verdict) for x in self.limits)
        return "\n".join(
            f"{constraint} {verdict} at {count:,} of the {len(self.designs):,} designs."
            for (constraint, verdict), count in sorted(counts.items(), key=str)
        )

    @property
    def notices(self) -> list[str]:
        """What to know before relying on the statistics, besides their intervals."""
        shown = self.asked or [*map(mean, self.own_outputs)]
        found = [x.statistic.about_side(x.sign) for x in self.constraints]
        if self.failures and self._findings and shown:
            found.append(
                "The values are those of the runs that succeeded. The intervals and the verdicts "
                "allow for any value in those that failed."
            )
        found += [x.doubt for _, statistic, x in self._findings if statistic in shown]
        if self.asked and not self._findings:
            names = listed(self.asked)
            found.append(
                f"One run of a design does not give {names}; that takes more realizations."
            )
        if self._findings and not self.deterministic and self._is_without_scatter:
            found.append(f"Nothing varied between the runs of a design. {IF_MEANT_TO_BE_RANDOM}")
        if self.arrays and self._band_count > _MOST_DESIGNS:
            found.append(f"Bands are shown for {_MOST_DESIGNS} designs, and saved for all.")
        of_mesh = self.mesh_check.notices if self.mesh_check else []
        return [*self.caveats, *of_mesh, *list(dict.fromkeys(filter(None, found)))[:_MOST_NOTICES]]

    @property
    def _is_without_scatter(self) -> bool:
        arrays = (band for bands in self.shown_bands for band in bands.values())
        return self._randomness.is_deterministic and not any(band.varies for band in arrays)

    @cached_property
    def _randomness(self) -> Randomness:
        shared = [name for name in self._inputs if all(name in x for x in self.designs)]
        return Randomness(self.runs[succeeded(self.runs)], shared, self.own_outputs, self.draws)

    @cached_property
    def _findings(self) -> list[tuple[int, Statistic, Finding]]:
        wanted, count = self.asked, len(self.runs) // len(self.designs)
        if count > 1:
            for name in self.outputs:
                wanted += [mean(name), std(name), *(quantile(name, p) for p in (0.05, 0.5, 0.95))]
        elif not self.deterministic:
            return []
        elif len(self.designs) == 1:
            wanted += map(mean, self.outputs)
        found = []
        for k in range(len(self.designs) if wanted else 0):
            own = Evidence(self.runs.iloc[k * count : (k + 1) * count], self._randomness)
            for statistic in dict.fromkeys(wanted):
                find = partial(self._find, statistic)
                finding = (
                    self.mesh_check.widened(statistic, own, find) if self.mesh_check else find(own)
                )
                found.append((k, statistic, finding))
        return found

    def _find(self, statistic: Statistic, own: Evidence) -> Finding:
        return _exact(statistic, own.runs) if self.deterministic else own.find(statistic, 0)

    def save(self, folder: str | Path) -> None:
        """Write ``runs.csv``, ``result.json``, any statistics in ``summary.csv``, and bands."""
        content = {
            "designs": self.designs,
            "statistics": self.headline.to_dict("records"),
            "constraints": [x.to_dict() for x in self.limits],
            "verdict": self.verdict,
            "summary": self.summary.to_dict("records"),
            "notices": self.notices,
            **({"mesh_check": self.mesh_check.to_dict()} if self.mesh_check else {}),
            "checks": self.checks,
            "seed": self.seed,
            "units": dict(self.units),
        }
        content |= {"solves": len(self.runs), "failed_solves": len(self.failures)}
        bands = partial(write_bands, bands_of=self.bands_of, designs=self._band_count)
        write_records(
            folder, self.runs, content, self.failures, {"summary.csv": self.summary}, bands
        )

    @property
    def basis(self) -> str:
        """Where the values come from, as a sentence."""
        count = f"{len(self.runs):,} run{'s' * (len(self.runs) > 1)}"
        count += f" ({len(self.failures):,} failed)" * bool(self.failures)
        if len(self.designs) > 1:
            return f"{count} at {len(self.designs):,} designs."
        design = describe_design(self.designs[0], self.units)
        source = f"from {count}{', ' * bool(design)}{design}."
        if self.deterministic:
            return f"Nothing in the model is random. Values {source}"
        return f"Values {source}" if len(self.runs) == 1 else f"95 % intervals {source}"

    def __str__(self) -> str:
        """What was asked for comes first, with the verdict, and then each output in brief."""
        first = [*self._asked_lines(), *filter(None, [self.verdict])]
        rest = self._output_lines() if len(self.designs) == 1 else []
        rest += [line for bands in self.shown_bands for line in bands.lines(self.units)]
        rest += [self.basis, *(self.mesh_check.findings if self.mesh_check else ()), *self.notices]
        rest += dict.fromkeys(notice for bands in self.shown_bands for notice in bands.notices)
        return "\n\n".join("\n".join(lines) for lines in (first, rest) if lines)

    def _asked_lines(self) -> Iterator[str]:
        for k, design in enumerate(self.designs * (len(self.designs) <= _MOST_DESIGNS)):
            rows = {str(x.statistic): x.written(self.units) for x in self.criteria(k)}
            if rows and len(self.designs) > 1:
                yield f"At {describe_design(design, self.units)}:"
            yield from aligned([*rows.items()])

    def _output_lines(self) -> list[str]:
        """Beside statistics that were asked for, an output gets just its mean and its scatter."""
        names, heading = self.own_outputs, self.units.heading
        columns = {x: self.runs_of(0)[x].to_numpy(float) for x in names}
        exact = [std(x) for x, y in columns.items() if len(y) > 1 and are_equal(y)]

        def written(statistic: Statistic) -> str:
            if statistic in exact:
                return "no scatter"
            return with_interval(self.estimates[0, statistic], infinity="inf")

        if not self._findings:
            return aligned([(heading(x), number(self.runs[x].iloc[0])) for x in names])
        if self.asked and names and len(self.runs) > 1:
            rows = [(heading(x), written(mean(x)), written(std(x))) for x in names]
            return aligned([("", "mean", "standard deviation"), *rows])
        others = (x for _, x in self.estimates if x.output in names and x not in self.asked)
        texts = {x: written(x) for x in others}
        return aligned(
            [(str(x), y if x in exact else self.units.after(y, x)) for x, y in texts.items()]
        )


def _exact(statistic: Statistic, runs: pd.DataFrame) -> Finding:
    """Return a statistic of a model that has nothing random."""
    values = runs.reindex(columns=[statistic.output]).iloc[:, 0].dropna().to_numpy(float)
    if not len(values):
        return Finding(Estimate(np.nan, *statistic.range))
    value = statistic.of_constants(values[:1])[0]
    return Finding(Estimate(value, value, value))


def propagate(
    simulate: Simulator,
    designs: Inputs | Sequence[Inputs],
    realizations: int = 100,
    *,
    statistics: Sequence[Statistic] = (),
    constraints: Sequence[Constraint] = (),
    random_state: int | None = None,
    folder: str | Path | None = None,
    workers: int | None = None,
    progress: bool = True,
    tally: Tally | None = None,
    finer: FinerSolves | None = None,
) -> Propagation:
    """Run one design, or each of several, ``realizations`` times.

    Repeated designs share their realizations, which sharpens comparisons. Single runs are all
    independent, as a table to learn from should be. The ``statistics`` come first in the result,
    with a verdict on each of the ``constraints``. The other arguments are as for ``optimize``.
    """
    chosen = [dict(x) for x in ([designs] if isinstance(designs, Mapping) else designs)]
    if not 1 <= (total := len(chosen) * realizations) <= MAX_RUNS:
        raise ValueError(f"there must be 1 to {MAX_RUNS:,} runs, not {total:,}")
    numbers = (
        np.tile(np.arange(realizations), len(chosen)) if realizations > 1 else np.arange(total)
    )
    required = [x.output for x in (*statistics, *(x.statistic for x in constraints))]

    def study(campaign: Campaign) -> Propagation:
        each = [design for design in chosen for _ in range(realizations)]
        runs = campaign.run("run", each, numbers, required, strict=False)
        for name in (name for name in required if name not in runs and succeeded(runs).any()):
            raise ValueError(
                unknown_name("output", name, runs.columns.difference(RESERVED_COLUMNS))
            )
        store = campaign.store
        result = Propagation(
            chosen,
            runs,
            statistics,
            store.seed,
            campaign.failures(runs),
            store.settings.get(DRAWS),
            arrays=campaign.arrays(runs),
            checks=store.checks(),
            constraints=constraints,
        )
        if not finer:
            return result
        tails = [quantile(x, 0.95) for x in result.outputs if runs[x].nunique() > 1]
        wanted = [*statistics, *tails[-1:]]
        check = MeshChecker(campaign, finer).check_some(chosen, runs, constraints, wanted)
        return replace(result, mesh_check=check)

    return run_campaign(
        simulate,
        study,
        folder=folder,
        settings={"method": "propagate"},
        seed=random_state,
        workers=workers,
        progress=progress,
        tally=tally,
    )
