"""Two checkouts do the same work in turn, so that a change in the machine's load hits both."""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from benchmarks.revisions import workloads


@contextmanager
def timer(checkout, name):
    """Yield a function of a seed: the CPU and wall seconds of a workload, in a checkout's code."""
    ours, theirs = os.pipe()
    with (
        open(ours) as answers,
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(
            [sys.executable, "-P", workloads.__file__, name, str(theirs)],
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            text=True,
            pass_fds=[theirs],
            env=os.environ | {"PYTHONPATH": str(checkout)},
        ) as process,
    ):
        os.close(theirs)

        def answer():
            if line := answers.readline():
                return json.loads(line)
            process.wait()
            log.seek(0)
            raise RuntimeError(f"{name} failed in {checkout}:\n{log.read()[-3000:]}")

        def seconds(seed):
            print(seed, file=process.stdin, flush=True)
            return answer()

        if Path(answer()).parent != checkout:
            raise ValueError(f"{checkout} is no checkout of plomfx")
        yield seconds


def paired_times(checkouts, name, seconds):
    """Return the (rounds, 2 checkouts, 2 clocks) times of rounds that take about ``seconds``.

    A first round fills the caches, and is not counted. Each checkout goes first equally often.
    """
    with timer(checkouts[0], name) as first, timer(checkouts[1], name) as second:
        first(0), second(0)
        rounds = []
        while not rounds or np.sum(rounds, axis=(0, 1))[1] < seconds:
            seed = len(rounds) + 1
            rounds += [[first(seed), second(seed)], [second(seed + 1), first(seed + 1)][::-1]]
    return np.array(rounds)
