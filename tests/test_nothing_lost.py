"""Whatever stops a study, its runs are kept, its processes end, and it resumes to one result."""

import contextlib
import json
import os
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from plomfx import machine
from plomfx.runs import run_campaign
from plomfx.studies.user import Study

STUDY = """
minimize = "mean(cost)"
constraints = ["mean(load) <= 0.5"]
budget = 200
[variables]
x = [0, 1]
[model]
python = "model.py"
"""
# Each call leaves a line with its process and that process's parent.
MODEL = """
import os, time
def simulate(inputs, rng):
    with open("calls.txt", "a") as calls:
        print(os.getpid(), os.getppid(), file=calls)
    if os.path.exists("exhausted") and os.path.getsize("calls.txt") > 500:
        raise MemoryError("none left")
    time.sleep(float(os.environ.get("RUN_SECONDS", 0)))
    return {"cost": rng.normal(1 - inputs["x"], 0.1), "load": rng.normal(inputs["x"], 0.1)}
"""
OPTIMIZE = [sys.executable, "-m", "plomfx", "optimize", "study.toml"]

pytestmark = pytest.mark.filterwarnings("ignore:the model reads the environment variable RUN_SEC")


class Folder:
    def __init__(self, path):
        self.path, self.results = path, path / "results" / "study"
        (path / "study.toml").write_text(STUDY)
        (path / "model.py").write_text(MODEL)
        (path / "calls.txt").touch()

    def calls(self):
        lines = (self.path / "calls.txt").read_text().splitlines()
        return [[int(word) for word in line.split()] for line in lines]

    def start(self, workers=2, seconds=0.05, launcher=(), **options):
        return subprocess.Popen(
            [*launcher, *OPTIMIZE, "--workers", str(workers)],
            cwd=self.path,
            env=os.environ | {"RUN_SECONDS": str(seconds)},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
            **options,
        )

    def wait_until(self, process, condition):
        deadline = time.monotonic() + 120
        while not condition(self.calls()):
            assert process.poll() is None and time.monotonic() < deadline
            time.sleep(0.005)

    def end(self, process):
        """Return what it printed, once every process that took part has gone."""
        text, deadline = process.communicate(timeout=120)[0], time.monotonic() + 20
        while any(is_running(pid) for call in self.calls() for pid in call):
            assert time.monotonic() < deadline
            time.sleep(0.05)
        return text

    def finish(self):
        with contextlib.chdir(self.path):
            Study("study.toml").optimize("results/study", workers=1)
        result = json.loads((self.results / "result.json").read_text())
        return result | {"timings": None, "runs": (self.results / "runs.csv").read_text()}


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def on_two_workers(calls):
    return len({parent for _, parent in calls}) > 1


@pytest.fixture(scope="module")
def uninterrupted(tmp_path_factory):
    return Folder(tmp_path_factory.mktemp("whole")).finish()


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)


def test_kill_9_at_random_moments(folder, uninterrupted, rng):
    for _ in range(kills := 6):
        goal, process = len(folder.calls()) + rng.integers(1, 30), folder.start(1, 0.02)
        folder.wait_until(process, lambda calls, goal=goal: len(calls) >= goal)
        time.sleep(rng.uniform(0, 0.03))
        process.kill()
        folder.end(process)
    assert folder.finish() == uninterrupted
    # Only the run under way at each kill is repeated.
    assert len(folder.calls()) <= uninterrupted["solves"] + kills


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGKILL])
def test_ctrl_c_or_a_kill_with_two_workers(sent, folder, uninterrupted):
    folder.wait_until(process := folder.start(seconds=0.2), on_two_workers)
    os.killpg(process.pid, sent) if sent == signal.SIGINT else process.kill()
    text = folder.end(process)
    assert sent == signal.SIGKILL or (process.returncode == 130 and "Traceback" not in text)
    assert folder.finish() == uninterrupted and len(folder.calls()) <= uninterrupted["solves"] + 3


def test_a_worker_that_dies(folder, uninterrupted):
    folder.wait_until(process := folder.start(seconds=0.2), on_two_workers)
    os.kill(next(x for _, x in folder.calls() if x != process.pid), signal.SIGKILL)
    assert "a worker process died" in folder.end(process) and process.returncode == 1
    assert folder.finish() == uninterrupted


def test_a_simulator_that_is_killed_once_is_run_again(folder, uninterrupted):
    folder.wait_until(process := folder.start(1, 0.005), lambda calls: len(calls) > 10)
    os.kill(folder.calls()[-1][0], signal.SIGKILL)
    folder.end(process)
    assert process.returncode == 0 and folder.finish() == uninterrupted


def test_an_exception_under_mpi_ends_all_ranks(folder, uninterrupted):
    (folder.path / "exhausted").touch()
    process = folder.start(launcher=["mpiexec", "-n", "2"], seconds=0.01)
    assert folder.end(process).count("none left") == 1 and process.returncode != 0
    (folder.path / "exhausted").unlink()
    assert folder.finish() == uninterrupted


def test_an_error_on_one_rank_alone_does_not_hang_the_others(folder):
    (folder.path / "other.toml").write_text("budgt = 1")
    ranks = ["mpiexec", "-n", "1", *OPTIMIZE, ":", "-n", "1", *OPTIMIZE[:-1], "other.toml"]
    finished = subprocess.run(ranks, cwd=folder.path, capture_output=True, text=True, timeout=120)
    assert finished.returncode != 0 and "budgt" in finished.stderr


@pytest.mark.parametrize(("most_bytes", "cause"), [(33_000, "disk is full"), (80_000, "too large")])
def test_a_full_disk_while_running_or_reporting(most_bytes, cause, folder, uninterrupted):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, most_bytes))

    text = folder.end(process := folder.start(1, 0, preexec_fn=limit))
    assert process.returncode == 1 and cause in text and "Traceback" not in text
    assert not [*folder.results.glob("*.html"), *folder.results.glob(".plomfx/new-*")]
    assert folder.finish() == uninterrupted and len(folder.calls()) <= uninterrupted["solves"] + 1


def test_a_second_command_on_the_folder_is_refused_and_harms_nothing(folder, uninterrupted):
    folder.wait_until(first := folder.start(1, 0.5), len)
    second = folder.start(1, 0)
    assert "in use by another" in second.communicate(timeout=120)[0] and first.poll() is None
    first.kill()
    folder.end(first)
    assert folder.finish() == uninterrupted


def test_work_too_large_for_the_machine_is_refused_with_its_size(monkeypatch, command):
    import plomfx
    from plomfx.fem import box_mesh

    monkeypatch.setattr(machine, "total_memory", lambda: 2 * 10**9)
    model = plomfx.PLoM(random_state=0).fit(np.random.default_rng(0).random((20, 2)))
    for work in (
        lambda: model.sample(4 * 10**8),
        lambda: box_mesh((1, 1, 1), (100, 100, 100)),
        lambda: run_campaign(print, print, workers=20),
    ):
        with pytest.raises(ValueError, match=r"need about [67]\.\d GB"):
            work()
    assert "3.7 GB" in command("plate")[1] and not Path("results").exists()


def test_names_stay_text_in_a_studys_report_and_tables(command):
    name = '=cmd|<script>alert("$x$")</script>'
    Path("study.toml").write_text(STUDY.replace("x = [", f"'{name}' = [").replace("200", "40"))
    Path("model.py").write_text(MODEL.replace('"x"', repr(name)))
    assert command("optimize", "study.toml", "--workers", 1)[0] == 0
    assert command("run", "study.toml", "--spread", 2, "-n", 3, "--workers", 1)[0] == 0
    for page in Path("results").glob("*/report.html"):
        assert "<script>" not in page.read_text() and "&lt;script&gt;" in page.read_text()
    assert all("'=cmd" in table.read_text() for table in Path("results").glob("*/*.csv"))
