"""What can be done with a study file: optimize, propagate, and suggest."""

import functools
import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from scipy.stats import qmc

import plomfx
from plomfx.design import Front, Propagation, Result, Statistic
from plomfx.design.bands import band_files
from plomfx.design.discretization import MeshCheck
from plomfx.design.mesh_checker import FinerSolves
from plomfx.design.space import DesignSpace
from plomfx.io.names import find_name, unknown_name
from plomfx.runs import Isolated, is_coordinator
from plomfx.runs.folders import check_folder
from plomfx.solver_names import SolverName
from plomfx.studies.user.designs import completed
from plomfx.studies.user.mistakes import at_key
from plomfx.studies.user.models import StudyModel, build_model
from plomfx.studies.user.part.linearity import about_distortion
from plomfx.studies.user.part.maps.plan import plan_maps
from plomfx.studies.user.random_inputs import RandomInputs
from plomfx.studies.user.schema import read_study_file
from plomfx.studies.user.statements import parse_constraint, parse_statistic
from plomfx.studies.user.table import TableStudy

#: Within rules, designs are spread this many at a time.
_BLOCK = 256
_Found = TypeVar("_Found", Result, Propagation)


class Study:
    """A study file. Reading it runs none of the user's code.

    Args:
        solver: "auto", "dolfinx" or "direct", in place of the file's.
    """

    def __init__(self, path: str | Path, *, solver: SolverName | None = None) -> None:
        self.path = Path(path).absolute()
        with at_key(self.path.name):
            content = read_study_file(self.path)
            self._digest = hashlib.sha256(self.path.read_bytes()).hexdigest()
            self.content = content if solver is None else content.with_solver(solver)
            self.space = DesignSpace.of(**content.space)
            middle = completed(self.space, [{}])[0] if content.random else {}
            self.random = RandomInputs(content, middle)
            #: Each objective, and whether it is to be maximized.
            self.objectives = []
            for key in ("minimize", "maximize"):
                with at_key(key):
                    parsed = map(parse_statistic, getattr(content, key))
                    self.objectives += [(self._known(x), key == "maximize") for x in parsed]
            with at_key("constraints"):
                parsed_limits = map(parse_constraint, content.constraints)
                self.constraints = [
                    replace(x, statistic=self._known(x.statistic)) for x in parsed_limits
                ]
            with at_key("statistics"):
                #: To give besides the objectives and the constraints.
                self.statistics = [self._known(parse_statistic(x)) for x in content.statistics]

    @property
    def problem(self) -> plomfx.DesignProblem:
        """The problem with the first objective."""
        if not 1 <= len(self.objectives) <= 2 or not self.space.variables:
            raise ValueError(
                f"{self.path.name}: give [variables], and one or two objectives as minimize "
                "or maximize"
            )
        objective, maximize = self.objectives[0]
        with at_key(self.path.name):
            return plomfx.DesignProblem(
                objective=objective,
                constraints=self.constraints,
                maximize=maximize,
                keep_relations=self.content.keep_relations,
                **self.content.space,
            )

    @property
    def table_path(self) -> Path | None:
        return self.path.parent / self.content.model.table if self.content.model.table else None

    def optimize(
        self,
        folder: str | Path,
        *,
        budget: int | None = None,
        batch_size: int | None = None,
        method: str | None = None,
        seed: int | None = None,
        workers: int | None = None,
    ) -> Result | Front:
        """Find the best design, or the front of two objectives, and write the folder."""
        problem, model, content = self.problem, None, self.content
        is_front = len(self.objectives) == 2
        is_drawn = content.model.geometry and not is_front
        is_mapped, maps = is_drawn and content.has_maps, None
        written = {"front.csv": is_front, "optimum.vtu": is_drawn, "maps.vtu": is_mapped}
        self._check_folder(folder, written)
        how: dict[str, Any] = {
            "budget": budget or content.budget,
            "batch_size": batch_size or content.batch_size,
            "method": method or content.method,
        }
        how |= {
            "random_state": content.seed if seed is None else seed,
            "folder": folder,
            "workers": workers,
            "finer": self._finer,
        }
        result: Result | Front
        if self.table_path:
            result = self.table(budget, seed, method).result()
        elif is_front:
            if content.cheap_model:
                raise ValueError(f"{self.path.name}: two objectives cannot use a cheap_model")
            (second, maximize), model = self.objectives[1], self.model(folder)
            simulate = self._isolated(model)
            result = plomfx.pareto_front(problem, second, simulate, maximize_second=maximize, **how)
        else:
            model, key = self.model(folder), "cheap_model"
            cheap = self._isolated(self.model(folder, key), key) if content.cheap_model else None
            if is_mapped:
                limits = [*self.constraints, problem.objective, *self.statistics]
                maps = plan_maps(model.model, limits, None)
            how["tally"] = maps and maps.tally
            result = plomfx.optimize(problem, self._isolated(model), cheap=cheap, **how)
        if model:
            first = result.points[0] if isinstance(result, Front) else result
            model.add_failed_draws(first.runs, first.seed)
        if isinstance(result, Front):
            further = [x for x in self.statistics if x != result.second]
            designs = [x.design for x in result.points]
            points = [
                replace(self._labelled(x, designs), statistics=further) for x in result.points
            ]
            result = replace(result, points=points)
        else:
            result = replace(self._labelled(result, [result.design]), statistics=self.statistics)
        if is_coordinator():
            from plomfx.studies.user.report import Subject, write_optimization

            result.save(folder)
            write_optimization(
                result, Subject(self.path, content, self._digest, model, maps), Path(folder)
            )
        return result

    def run(
        self,
        folder: str | Path,
        designs: Sequence[Mapping[str, Any]],
        realizations: int | None = None,
        *,
        statistics: Sequence[str | Statistic] = (),
        seed: int | None = None,
        workers: int | None = None,
    ) -> Propagation:
        """Run each design with the same realizations, and write the folder.

        Args:
            realizations: By default the file's, or else 100, or 1 for a part with nothing random.
            statistics: To give besides the file's, such as "exceedance(ratio, 1)".
        """
        if self.table_path:
            raise ValueError(f"{self.path.name} has a table of runs, and no model to run")
        is_exact = self.content.is_deterministic
        if realizations is None:
            realizations = self.content.realizations or (1 if is_exact else 100)
        asked = [self._known(parse_statistic(x) if isinstance(x, str) else x) for x in statistics]
        asked += [*self.statistics, *(x for x, _ in self.objectives)]
        is_mapped = self.content.has_maps and len(designs) == 1 and realizations > 1
        written = {
            "maps.vtu": is_mapped,
            "summary.csv": realizations > 1 or is_exact,
            "fields.vtu": self.content.model.geometry,
        }
        self._check_folder(folder, written)
        designs = completed(self.space, designs)
        model = self.model(folder, designs=designs[:1], statistics=asked)
        if realizations == 1 and self.content.model.geometry:
            varying = {name for x in designs for name in x if x[name] != designs[0][name]}
            with at_key(self.path.name):
                model.model.check_fixed_mesh(varying, "designs that are each run once")
        seed = self.content.seed if seed is None else seed
        limits = [*self.constraints, *asked]
        maps = plan_maps(model.model, limits, designs[0]) if is_mapped else None
        result = plomfx.propagate(
            self._isolated(model),
            designs,
            realizations,
            statistics=asked,
            constraints=self.constraints,
            random_state=seed,
            folder=folder,
            workers=workers,
            tally=maps.tally if maps else None,
            finer=self._finer,
        )
        model.add_failed_draws(result.runs, result.seed)
        result = replace(
            self._labelled(result), random_inputs=list(self.random), deterministic=is_exact
        )
        if is_coordinator():
            from plomfx.studies.user.report import Subject, write_propagation

            result.save(folder)
            write_propagation(
                result, Subject(self.path, self.content, self._digest, model, maps), Path(folder)
            )
        return result

    def suggest(
        self,
        count: int,
        *,
        budget: int | None = None,
        seed: int | None = None,
        candidates: str | Path | None = None,
    ) -> pd.DataFrame:
        """Return the next designs for a table of runs, with empty columns for the outputs."""
        listed = None if candidates is None else Path(candidates)
        return self.table(budget, seed).suggest(count, listed, None)[0]

    def table(
        self, budget: int | None = None, seed: int | None = None, method: str | None = None
    ) -> TableStudy:
        """Return the study of the file's table of runs."""
        if not self.table_path:
            raise ValueError(f'{self.path.name}: suggest needs [model] with table = "FILE"')
        if len(self.objectives) == 2:
            raise ValueError(f"{self.path.name}: a table of runs takes one objective")
        if (method := method or self.content.method) != "sequential":
            raise ValueError(
                f'{self.path.name}: the method "{method}" needs a model to run, not a table of runs'
            )
        seed = self.content.seed if seed is None else seed
        return TableStudy(self.problem, self.table_path, budget or self.content.budget, seed)

    def model(
        self,
        folder: str | Path,
        key: str = "model",
        designs: Sequence[Mapping[str, Any]] = (),
        statistics: Sequence[Statistic] = (),
    ) -> StudyModel:
        """Return the checked simulator. A geometry must work at some design, or one of these."""
        middle, runs = completed(self.space, [{}])[0], Path(folder, "runs").absolute()
        trials = [*designs, middle, *self.spread(4)]
        measured = {statistic.output for statistic in (*self._statistics, *statistics)}
        with at_key(self.path.name):
            return build_model(
                self.content,
                key,
                self.random,
                middle,
                trials,
                self.path.parent,
                runs,
                measured,
                [*self.space.region.names, *self.content.ruled_parameters],
            )

    def spread(self, count: int) -> list[dict[str, Any]]:
        """Return designs that fill the space evenly. More of them begin with the same ones."""
        space, rng = self.space, np.random.default_rng(0)
        if not space.free:
            return [completed(self.space, [{}])[0]]
        if space.every is not None and len(space.every) <= _BLOCK:
            designs = space.spread(len(space.every), rng)
        elif space.rules:
            designs = np.vstack([space.spread(_BLOCK, rng) for _ in range(0, count, _BLOCK)])
        else:
            designs = space.from_unit_cube(qmc.Halton(len(space.free), rng=0).random(count))
        return [space.named(designs[k % len(designs)]) for k in range(count)]

    @property
    def _statistics(self) -> list[Any]:
        limited = (x.statistic for x in self.constraints)
        return [*(x for x, _ in self.objectives), *limited, *self.statistics]

    @property
    def _finer(self) -> FinerSolves | None:
        model = self.content.model
        if not (model.geometry and model.mesh_check and self.content.outputs):
            return None
        # Only this kind of model needs DOLFINx to be installed.
        from plomfx.studies.user.part.mesh_check.task import finer_solves

        return functools.partial(finer_solves, self.content)

    def _labelled(self, result: _Found, designs: Sequence[Mapping[str, Any]] = ()) -> _Found:
        """Give a result the file's units, and let it say what is in doubt about the model.

        Of a search's runs, only those at the ``designs`` that it found count.
        """
        units, is_part = self.content.named_units, self.content.model.geometry
        check = result.mesh_check or (MeshCheck() if is_part and self.content.outputs else None)
        caveats = [*self.random.notices, *about_distortion(result, designs), *result.caveats]
        if self.content.part_arrays:
            caveats.append("The arrays and their bands leave out the error of the mesh.")
        check = check and replace(check, units=units)
        return replace(result, units=units, mesh_check=check, caveats=caveats)

    def _check_folder(self, folder: str | Path, written: Mapping[str, object]) -> None:
        """``written`` says of each file that only some studies write whether this one does."""
        inputs = [self.path, *(self.path.parent / name for name in self.content.paths)]
        stems = band_files(self.content.arrays).values()
        bands = (stem + suffix for stem in stems for suffix in (".csv", ".vtu"))
        check_folder(folder, *(name for name in written if written[name]), *bands, inputs=inputs)

    def _known(self, statistic: Any) -> Any:
        """Match a statistic's name to the outputs, where the file lists them."""
        self.content.check_is_number(statistic.output)
        model, outputs = self.content.model, [*self.content.outputs, *self.content.model.patterns]
        if not (outputs or model.geometry):
            return statistic
        if (name := find_name(statistic.output, [*outputs, *self.random])) is None:
            if not (model.geometry or model.patterns):
                return statistic
            raise ValueError(unknown_name("output", statistic.output, outputs))
        return replace(statistic, output=name)

    def _isolated(self, model: StudyModel, key: str = "model") -> Any:
        """Put a model in a process of its own, unless ranks share it."""
        return model if model.ranks > 1 else Isolated(model, getattr(self.content, key).timeout)
