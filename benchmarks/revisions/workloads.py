"""The work that is timed. It uses only what every release has, since either side runs this file.

Each workload does its set-up, and returns a function of a seed that does the work once.
"""

import contextlib
import json
import subprocess
import sys
import tempfile
import time

import numpy as np
import psutil

import plomfx


def implant():
    from plomfx.studies.implant import Implant

    simulate = Implant()
    return lambda seed: simulate({"a": 0.26, "b": 0.86}, np.random.default_rng(seed))


def new_implant():
    """The mesh and the solver's set-up count too."""
    return lambda seed: implant()(seed)


def plate():
    from plomfx.studies.plate import CASES, Plate

    prior = Plate(CASES["sc1"][0])
    return lambda seed: (prior.draw(np.random.default_rng(seed)), prior.specimen.solve())


def rve():
    from plomfx.studies.rve import RandomCube

    def cubes(seed):
        simulate, rng = RandomCube(), np.random.default_rng(seed)
        return [simulate({"length": 0.2}, rng) for _ in range(20)]

    return cubes


def _beam(design, rng):
    width, depth, load = design["width"], design["depth"], rng.lognormal(0, 0.1)
    return {"area": width * depth, "stress": 6 * load / (width * depth**2)}


def optimize():
    problem = plomfx.DesignProblem(
        {"width": (1, 3), "depth": (1, 3)}, plomfx.mean("area"), [plomfx.mean("stress") <= 1]
    )
    return lambda seed: plomfx.optimize(problem, _beam, budget=200, random_state=seed)


def propagate():
    """Each call is so short that neither side starts workers, even on a busy machine."""
    design = {"width": 2, "depth": 2}
    return lambda seed: [plomfx.propagate(_beam, design, 500, random_state=seed) for _ in range(8)]


def plom():
    rng = np.random.default_rng(0)
    angles = rng.uniform(0, 4 * np.pi, 600)
    helix = np.column_stack([np.cos(angles), np.sin(angles), angles])
    data = helix + rng.normal(0, 0.05, helix.shape)
    return lambda seed: plomfx.PLoM(random_state=seed).fit(data).sample(100_000)


def _plomfx(words):
    subprocess.run([sys.executable, "-m", "plomfx", *words.split()], check=True)


def _command(words, example=None):
    def set_up():
        if example:
            _plomfx(f"init {example}")
        return lambda seed: _plomfx(words.format(seed))

    return set_up


#: By the name that selects it: what the table calls each workload, and its set-up.
WORKLOADS = {
    "implant": ("One implant realization", implant),
    "new-implant": ("The same, with its set-up", new_implant),
    "implant-quick": (
        "`plomfx implant --quick --budget 100`",
        _command("implant --quick --budget 100 --seed {0} -o {0}"),
    ),
    "plate": ("One plate homogenization", plate),
    "rve": ("20 cubes of `rve`, with their set-up", rve),
    "bracket-run": (
        "The bracket: `plomfx run -n 5`",
        _command("run study.toml -n 5 --seed {0} -o {0}", "elasticity"),
    ),
    "bracket": (
        "The bracket: `plomfx optimize --budget 40`",
        _command("optimize study.toml --budget 40 --seed {0} -o {0}", "elasticity"),
    ),
    "spring": (
        "The Python example: `plomfx optimize`",
        _command("optimize study.toml --seed {0} -o {0}", "python"),
    ),
    "optimize": ("`optimize` of a cheap function, 200 runs", optimize),
    "propagate": ("`propagate` of it, 8 times 500 runs", propagate),
    "plom": ("PLoM: fit 600 rows, and draw 100,000", plom),
    "start": ("`plomfx --help`", _command("--help")),
}


def clocks():
    """Return the CPU time of this process and all below it, living or ended, and the wall's."""
    own, cpu = psutil.Process(), 0.0
    for process in [own, *own.children(recursive=True)]:
        with contextlib.suppress(psutil.NoSuchProcess):
            cpu += sum(process.cpu_times()[:4])
    return np.array([cpu, time.perf_counter()])


def serve(name, descriptor):
    """Name the package that was imported, and then answer each seed with the work's two times."""
    with (
        open(descriptor, "w", buffering=1) as answers,
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
    ):
        work = WORKLOADS[name][1]()
        print(json.dumps(plomfx.__path__[0]), file=answers)
        for line in sys.stdin:
            start = clocks()
            work(int(line))
            print(json.dumps((clocks() - start).tolist()), file=answers)


if __name__ == "__main__":
    serve(sys.argv[1], int(sys.argv[2]))
