"""Benchmark 1 by Soize's own code and by plomfx, each on one core and in CPU time."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numba
from threadpoolctl import threadpool_limits

from benchmarks.soize import direct
from benchmarks.soize.checkout import NUMBER
from benchmarks.soize.table import Row

TARGET = 50
#: His steps that plomfx leaves out, and his worker processes.
OFF = ("plot", "parallel", "display_screen", "Kullback", "Entropy", "MutualInfo")
#: His tasks that plomfx does too: from the scaling to the learned rows, and their conditionals.
TASKS, SOLVER = (2, 3, 5, 6, 10, 11, 13), 6
#: With this clock, his listing gives each task's CPU time.
START = "import runpy, time; time.time = time.process_time; runpy.run_path('run.py')"


def race(benchmark, iterations):
    """His iterations all cost the same, so only some are run, and their time is scaled."""
    needed = int(benchmark.last("iter"))
    if not 2 <= iterations <= needed:
        raise SystemExit(f"--peer takes from 2 to {needed} iterations")
    times = his_times(benchmark, iterations)
    each = times.pop(SOLVER) / iterations
    his = sum(times.values()) + each * needed
    numba.set_num_threads(1)
    with threadpool_limits(1):
        our_times(benchmark)  # This loads or compiles the kernels.
        ours, one_pass = our_times(benchmark)
    yield Row(f"CPU-seconds in all, his from {iterations} of {needed} iterations", ours, his)
    yield Row("CPU-seconds of one set of learned rows", one_pass, each)
    yield Row("times as fast", his / ours, met=his / ours >= TARGET)


def our_times(benchmark):
    start = time.process_time()
    model = direct.fit(benchmark)
    fitted = time.process_time()
    learned = model.sample(int(benchmark.last("n_ar")))
    one_pass = time.process_time() - fitted
    given = direct.conditional(benchmark, model)
    given.mean(), given.std(), list(direct.densities(benchmark, given, learned))
    return time.process_time() - start, one_pass


def his_times(benchmark, iterations):
    """Run his code in a temporary copy, and return the CPU time of each of ``TASKS``."""
    inputs = {f"ind_{name}": 0 for name in OFF}
    inputs |= dict.fromkeys(["iter_limit", "iter_relax2"], iterations)
    with tempfile.TemporaryDirectory() as scratch:
        for source in (benchmark.folder, *benchmark.folder.parent.glob("PLoM_software_*")):
            shutil.copytree(source, Path(scratch, source.name), copy_function=shutil.copyfile)
        folder = Path(scratch, benchmark.folder.name)
        _assign(folder / "mainWorkflow_Data_Workflow1.py", inputs)
        _assign(folder / "run.py", {"nbworkers": 1})
        threads = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL")}
        command = [sys.executable, "-W", "ignore::SyntaxWarning", "-c", START]
        subprocess.run(
            command, cwd=folder, env=os.environ | threads, stdout=subprocess.DEVNULL, check=True
        )
        listing = (folder / "listing.txt").read_text(errors="replace")
    found = re.findall(rf"Elapsed time for Task(\d+)\w*\s+Elapsed Time *= *({NUMBER})", listing)
    times = {int(task): float(seconds) for task, seconds in found}
    return {task: times[task] for task in TASKS}


def _assign(script, values):
    text = script.read_text(encoding="utf-8")
    for name, value in values.items():
        text, count = re.subn(rf"^( *{name} *= *)\d+", rf"\g<1>{value}", text, flags=re.M)
        if not count:
            raise SystemExit(f"{script.name} no longer sets {name}")
    script.write_text(text, encoding="utf-8")
