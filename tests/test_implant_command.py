import json
import os
import signal
import subprocess
import sys
import time

import pytest

from tests.studies.reports import assert_accelerator_checked

PLOMFX = [sys.executable, "-m", "plomfx"]
STUDY = ["implant", "--quick", "--budget", "50", "--seed", "7"]


def run(*words, launcher=(), **environment):
    command = [*launcher, *PLOMFX, *map(str, words)]
    return subprocess.run(
        command, capture_output=True, text=True, env=os.environ | environment, timeout=300
    )


def outcome(folder):
    assert_accelerator_checked(folder)
    result = json.loads((folder / "result.json").read_text())
    del result["timings"]
    return result, (folder / "runs.csv").read_text()


@pytest.fixture(scope="module")
def one_worker(tmp_path_factory):
    folder = tmp_path_factory.mktemp("implant")
    finished = run(*STUDY, "--workers", 1, "-o", folder, NUMBA_NUM_THREADS="1", OMP_NUM_THREADS="1")
    assert finished.returncode == 0 and "coarse mesh" in finished.stdout, finished.stderr
    return outcome(folder)


def test_two_mpi_ranks_give_the_same_result_and_print_it_once(one_worker, tmp_path):
    finished = run(*STUDY, "-o", tmp_path, launcher=["mpiexec", "-n", "2"])
    assert finished.returncode == 0 and finished.stdout.count("Design:") == 1, finished.stderr
    assert "Warning" not in finished.stderr
    assert outcome(tmp_path) == one_worker


def test_two_killed_workers_leave_no_process_and_resume_to_the_result_of_one(one_worker, tmp_path):
    command = [*PLOMFX, *STUDY, "--workers", "2", "-o", tmp_path]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    store = tmp_path / "runs.sqlite"
    while process.poll() is None and not (
        store.exists() and store.read_bytes().count(b'{"normal') > 15
    ):
        time.sleep(0.02)
    process.send_signal(signal.SIGKILL)
    # The pipe closes only when the helpers, which inherited it, have ended too.
    process.communicate(timeout=30)
    assert process.returncode == -signal.SIGKILL and not (tmp_path / "result.json").exists()
    assert run(*STUDY, "--workers", 2, "-o", tmp_path).returncode == 0
    assert outcome(tmp_path) == one_worker


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--budgt", 9], "--budgt"),
        (["--budget", "many"], "many"),
        (["--budget", 3], "budget"),
        (["--seed", -1], "--seed"),
        (["--method", "best"], "best"),
        (["--shear-limit", "nan"], "finite"),
    ],
)
def test_a_bad_option_gets_one_line_and_writes_nothing(options, cause, command, tmp_path):
    status, text = command("implant", "-o", tmp_path / "study", *options)
    assert status != 0 and not (tmp_path / "study").exists()
    assert len(text.splitlines()) == 1 and cause in text


def test_a_refusal_under_mpi_ends_all_ranks(tmp_path):
    (tmp_path / "runs.sqlite").write_text("not a database" * 100)
    finished = run(*STUDY, "-o", tmp_path, launcher=["mpiexec", "-n", "2"])
    assert finished.returncode != 0 and finished.stderr.count("cannot use") == 1
