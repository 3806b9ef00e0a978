"""The CPU time of one full-size realization, and of the whole study, beside plain DOLFINx."""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import plain_dolfinx
from plomfx.studies.implant import Implant

DESIGNS = [{"a": 0.26, "b": 0.85}, {"a": 0.173, "b": 0.881}, {"a": 0.214, "b": 0.863}]


def cpu_seconds(solve):
    """Return the mean CPU time over ``DESIGNS``, and their outputs."""
    start = time.process_time()
    outputs = [solve(design, np.random.default_rng(i)) for i, design in enumerate(DESIGNS)]
    seconds = (time.process_time() - start) / len(DESIGNS)
    return seconds, np.array([list(each.values()) for each in outputs])


def study_cost(*options):
    """Return the wall time and the CPU time, over all processes, of ``plomfx implant``."""
    with tempfile.TemporaryDirectory() as folder:
        before = os.times()
        subprocess.run(
            [sys.executable, "-m", "plomfx", "implant", "-o", folder, *options], check=True
        )
        after = os.times()
    cpu = (
        after.children_user + after.children_system - before.children_user - before.children_system
    )
    return after.elapsed - before.elapsed, cpu


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--study", action="store_true", help="also run the default and quick studies"
    )
    with_study = parser.parse_args().study
    simulate, rng = Implant(), np.random.default_rng(0)
    with threadpool_limits(1):
        simulate(DESIGNS[0], rng)
        tuned, outputs = cpu_seconds(simulate)
        memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        plain_dolfinx.implant(Implant((1, 20, 20)), DESIGNS[0], rng)  # Compiles the forms.
        plain, expected = cpu_seconds(lambda *run: plain_dolfinx.implant(simulate, *run))
    print(f"One realization: plomfx {tuned:.2f} CPU-s in {memory:.2f} GB")
    print(f"Plain DOLFINx: {plain:.1f} CPU-s, or {plain / tuned:.1f} times that")
    print(f"Their outputs differ by at most {np.abs(outputs / expected - 1).max():.1e}")
    if with_study:
        wall, cpu = study_cost()
        print(f"Default study: {wall:.0f} s, {cpu:.0f} CPU-s")
        print(f"600 plain solves: {600 * plain / cpu:.0f} times that")
        print("Quick study: {:.0f} s, {:.0f} CPU-s".format(*study_cost("--quick")))


if __name__ == "__main__":
    main()
