"""Any executor gives the same runs, and a new one takes one file and its registration."""

import contextlib
import os
import random
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import plomfx
from plomfx.runs import Campaign, Isolated, Progress, Run, RunStore, SimulationError, Workers
from plomfx.runs.executors import registry, shipping, tasks
from plomfx.runs.executors.executor import Executor
from plomfx.runs.executors.pool import Pool
from plomfx.runs.executors.this_process import ThisProcess
from tests.runs import projects

project = projects.project

#: The file of "How to add an executor" in docs/architecture.md.
RECIPE = """
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor

from plomfx.runs.executors.pool import Pool


class Spawned(Pool):
    @classmethod
    def suits(cls, request):
        return "SPAWNED_WORKERS" in os.environ

    @classmethod
    def lead(cls, request, job):
        count = int(os.environ["SPAWNED_WORKERS"])
        with ProcessPoolExecutor(count, multiprocessing.get_context("spawn")) as processes:
            return job(cls(request.simulate, count, processes))
"""


def noisy(design, rng):
    if design["x"] == 13:
        raise ValueError("unlucky")
    return {"y": design["x"] + rng.normal() + np.random.normal() + random.random()}  # noqa: NPY002


def table_of(workers, count=20):
    with RunStore.open(None, {}, 0) as store:
        designs = [{"x": x} for x in range(count)]
        return Campaign(store, workers, False).run("run", designs, range(count), strict=False)


def run_of(number):
    return Run(number, {"x": number}, 0, number, False, "run")


def test_an_executor_takes_one_new_file_and_its_registration(project, monkeypatch):
    project.write({"spawned.py": RECIPE})
    from spawned import Spawned

    simulate = project.load("""
        import os
        calls = []
        def simulate(design, rng):
            calls.append(1)
            return {"y": design["x"] + rng.normal(), "process": os.getpid(), "calls": len(calls)}
    """)
    expected = project.run(simulate, range(6), folder=None)
    simulate.__globals__["calls"].clear()
    monkeypatch.setenv("SPAWNED_WORKERS", "1")
    registry.EXECUTORS.insert(0, Spawned)
    try:
        runs = project.run(simulate, range(6))
    finally:
        registry.EXECUTORS.remove(Spawned)
    assert runs["y"].equals(expected["y"]) and os.getpid() not in set(runs["process"])
    # The worker kept one simulator for all its runs.
    assert sorted(runs["calls"]) == [1, 2, 3, 4, 5, 6]


class Shuffled(Executor):
    """Ends any number of its runs at a time, in any order."""

    def __init__(self, simulate, helpers, order):
        super().__init__(simulate, helpers)
        self.order, self.waiting, self.numbers = order, [], []

    def submit(self, run, required):
        self.waiting.append((run, run.execute(self.simulate, required)))
        self.numbers.append(run.number)
        assert len(self.waiting) <= 2 * self.helpers

    def collect(self, seconds):
        self.order.shuffle(self.waiting)
        return [self.waiting.pop() for _ in range(self.order.randint(0, len(self.waiting)))]


@settings(max_examples=15)
@given(st.integers(1, 30), st.integers(0, 2**32))
def test_the_order_in_which_runs_end_changes_nothing(helpers, seed):
    executor = Shuffled(noisy, helpers, random.Random(seed))
    runs = table_of(Workers(noisy, helpers, executor))
    pd.testing.assert_frame_equal(runs, table_of(Workers(noisy, 0, None)))
    assert executor.numbers == list(range(20)) and runs["failure"][13] == "ValueError: unlucky"


def test_threads_of_one_process_take_turns_at_its_global_generators():
    with ThreadPoolExecutor(4) as threads:
        runs = table_of(Workers(noisy, 4, threads), 200)
    pd.testing.assert_frame_equal(runs, table_of(Workers(noisy, 0, None), 200))


def test_a_worker_that_joins_late_gets_the_simulator_and_no_other_task_carries_it():
    class Replaced:
        """A pool of one worker, which is replaced after every ten tasks."""

        parcels = count = 0

        def submit(self, task):
            self.count, self.parcels = self.count + 1, self.parcels + bool(task.parcel)
            if self.count % 10 == 0:
                tasks.forget(task.key)
            (future := Future()).set_result(task())
            return future

    executor, outcomes = Pool(noisy, 1, pool := Replaced()), []
    for number in range(20):
        executor.submit(run_of(number), ["y"])
        while not (ended := executor.collect(1)):
            pass
        outcomes += [outcome.outputs for _, outcome in ended]
    assert outcomes == [run_of(x).execute(noisy).outputs for x in range(20)]
    assert pool.parcels == 3


def test_a_run_can_be_submitted_while_another_is_under_way():
    with ThreadPoolExecutor(1) as threads:
        executor, ended = Pool(noisy, 1, threads), []
        threads.submit((gate := threading.Event()).wait)
        for number in (0, 1):
            executor.submit(run_of(number), ["y"])
            assert executor.collect(0) == []
        gate.set()
        while len(ended) < 2:
            ended += executor.collect(1)
    assert sorted(run.number for run, _ in ended) == [0, 1]


def test_a_helpers_runs_are_stored_while_this_process_is_busy_with_one():
    is_busy, is_stored = threading.Event(), threading.Event()

    def slow(design, rng):
        is_busy.set()
        return {"waited": is_stored.wait(60)}

    class Counting(Progress):
        def advance(self):
            self.done += 1
            if self.done == 4:
                is_stored.set()

    helper = ThisProcess(lambda design, rng: {"waited": -is_busy.wait(60)})
    helper.is_joined = True
    with RunStore.open(None, {}, 0) as store:
        store.plan("run", [{}] * 5, range(5))
        Workers(slow, 1, helper).complete(store, [], Counting(5))
        assert sorted(store.table()["waited"]) == [-1, -1, -1, -1, 1]


def test_an_outage_of_a_helper_is_found_by_a_run_on_that_helper():
    calls = []

    def licensed(design, rng):
        calls.append(design)
        return {"y": 1 / (len(calls) <= 12)}

    helper = Shuffled(licensed, 1, random.Random(0))
    with pytest.raises(SimulationError, match="the designs are not the cause"):
        table_of(Workers(noisy, 1, helper), 40)


class Unloadable:
    def __reduce__(self):
        return int, ("no number",)

    def __call__(self, design, rng):
        return {}


def test_a_simulator_that_cannot_travel_is_named_as_the_cause():
    with ThreadPoolExecutor(1) as threads, pytest.raises(ValueError, match="cannot load the sim"):
        table_of(Workers(Unloadable(), 1, threads))
    lock = threading.Lock()
    with pytest.raises(SimulationError, match="cannot be sent to a process of its own"):
        plomfx.propagate(Isolated(lambda design, rng: {"y": lock.locked()}), {}, 2, workers=1)


CACHES = """
import functools, threading
SCALE = [2]
@functools.cache
def loaded(name):
    return SCALE[0]
@functools.lru_cache(maxsize=4)
def factorial(n):
    return n * factorial(n - 1) if n else 1
@functools.cache
def solver():
    return threading.Lock()
class Model:
    @functools.cached_property
    def mesh(self):
        return threading.Lock()
    @functools.cached_property
    def load(self):
        return SCALE[0]
    def __call__(self, design, rng):
        with solver(), self.mesh:
            return {"y": loaded("a") * self.load * factorial(design["x"])}
simulate = Model()
simulate({"x": 1}, None)
SCALE[0] = 100
"""


def test_a_scripts_caches_travel_with_what_they_hold_or_else_are_built_again(project):
    simulate = project.load(CACHES)
    sent = shipping.loads(shipping.dumps(simulate))
    assert sent({"x": 5}, None) == simulate({"x": 5}, None) == {"y": 2 * 2 * 120}
    assert sent.mesh is not simulate.mesh


ON_RANKS = """
from mpi4py import MPI
import dolfinx, numpy as np, plomfx, pytest
from plomfx.checks import Check, is_check_wanted, record_check
from plomfx.runs import Fidelities, run_campaign

class Shared:
    ranks = 2
    def __init__(self, scale):
        self.scale = scale
    def share_with(self, comm):
        self.comm = comm
    def __call__(self, design, rng):
        if self.comm.rank and design["x"] == 2:
            raise ValueError("on the second rank")
        if is_check_wanted("sum"):
            record_check(Check("sum", self.comm.allreduce(self.scale)))
        total = self.comm.allreduce(design["x"]) if design["x"] != 2 else 0
        drawn = rng.random() if self.comm.rank else 0
        return {"y": self.scale * total, "curve": np.full(3, total)} if not self.comm.rank else {}

def job(campaign):
    store = campaign.store
    store.plan("run", [{"x": x} for x in range(5)], range(5), fidelities=[0, 0, 0, 1, 1])
    campaign.workers.complete(store, ["y"], plomfx.runs.Progress(5, show=False), strict=False)
    checks = [(x.fidelity, x.check.value) for x in store.checks()]
    return store.table(), checks, store.arrays([1, 4])["curve"], store.settings["draws"]

runs, checks, curves, draws = run_campaign(Fidelities(Shared(1), Shared(10)), job, seed=0)
assert runs["y"].fillna(-1).tolist() == [0, 2, -1, 60, 80] and "second rank" in runs["failure"][2]
assert checks == [(0, 2), (1, 20)] and curves.tolist() == [[2] * 3, [8] * 3] and draws

def square(comm):
    return dolfinx.mesh.create_unit_square(comm, 2, 2)

def holding(comm):
    space = dolfinx.fem.functionspace(square(comm), ("Lagrange", 1))
    return lambda design, rng: {"y": space.dofmap.index_map.size_local}

with pytest.raises(ValueError, match="space, which the simulator uses, is shared by several ranks"):
    plomfx.propagate(holding(MPI.COMM_WORLD), {}, 2)
with pytest.raises(ValueError, match="uses MPI.COMM_WORLD.*MPI.COMM_SELF"):
    plomfx.propagate(lambda design, rng: {"y": square(MPI.COMM_WORLD).geometry.dim}, {}, 2)
assert plomfx.propagate(holding(MPI.COMM_SELF), {}, 4).runs["y"].tolist() == [9] * 4
"""


def test_a_team_passes_whole_outcomes_and_lone_ranks_refuse_a_mesh_that_they_share(tmp_path):
    (tmp_path / "study.py").write_text(ON_RANKS)
    launch = ["mpiexec", "-n", "2", sys.executable, "-m", "mpi4py", "study.py"]
    subprocess.run(launch, cwd=tmp_path, check=True, timeout=200)


def test_a_helper_starts_while_a_run_is_in_a_folder_that_then_vanishes(tmp_path, monkeypatch):
    def simulate(design, rng):
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            time.sleep(0.03)
        return {"process": os.getpid()}

    monkeypatch.chdir(tmp_path)
    runs = plomfx.propagate(simulate, {}, 30, workers=2, progress=False).runs
    assert runs["process"].nunique() == 2
