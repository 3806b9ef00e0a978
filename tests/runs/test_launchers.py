"""Under any launcher a study works or says what to do, and a solver is never taken for a rank."""

import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from plomfx.runs import Command, Run, is_coordinator
from plomfx.runs.executors.mpi import LaunchError

STUDY = "[random]\nx = { support = [0, 1] }\n[model]\n"
# Each run loads MPI, as DOLFINx would. The first worker waits until a second has been started.
PAIR = """
import os, psutil, time, plomfx
def simulate(design, rng, study=os.getpid()):
    from mpi4py import MPI
    deadline = time.monotonic() + 60
    while os.getpid() == study and time.monotonic() < deadline:
        time.sleep(0.1)
        if any("popen_loky" in " ".join(x.cmdline()) for x in psutil.Process().children()):
            break
    return {"worker": os.getpid() * MPI.COMM_WORLD.size, "noise": rng.random()}
print(plomfx.propagate(simulate, {}, 4, workers=2, progress=False).runs["worker"].nunique())
"""
SRUN = "SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=2 SLURM_NTASKS=2"


def variables(text):
    return dict(word.split("=") for word in text.split())


@pytest.fixture
def launch(monkeypatch):
    def set_variables(text):
        monkeypatch.setattr(os, "environ", os.environ | variables(text))

    return set_variables


def test_one_rank_may_have_several_workers(tmp_path):
    words = ["mpiexec", "-n", "1", sys.executable, "-c", PAIR]
    assert subprocess.check_output(words, cwd=tmp_path, text=True).split() == ["2"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"{SRUN} SLURM_PROCID=0", "srun --mpi=pmi2"),
        ("PMI_RANK=1 PMI_SIZE=2", "MPI does not join them"),
        ("PMIX_RANK=0", "the launcher uses PMIx"),
        ("OMPI_COMM_WORLD_RANK=1 OMPI_COMM_WORLD_SIZE=2 PMIX_RANK=1", "the launcher uses Open MPI"),
    ],
)
def test_tasks_that_cannot_meet_say_what_to_do_and_write_nothing(text, cause, tmp_path):
    words = [sys.executable, "-m", "plomfx", "rve", "--quick"]
    environment = os.environ | variables(text)
    finished = subprocess.run(words, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert finished.returncode == 1 and cause in finished.stderr.splitlines()[-1]
    assert "Traceback" not in finished.stderr and not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    "text",
    [
        "SLURM_PROCID=0 SLURM_NTASKS=65",
        "SLURM_PROCID=0 SLURM_NTASKS=65 SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=1",
        "SLURM_PROCID=0 SLURM_NTASKS=65 SLURM_STEP_ID=4294967290",
        f"{SRUN} SLURM_PROCID=0 SLURM_PTY_PORT=1",
        f"{SRUN} SLURM_PROCID=1 PLOMFX_ALONE=1",
        "PMIX_RANK=0 SLURM_STEP_NUM_TASKS=1",
        "PMI_RANK=0 PMI_SIZE=1",
    ],
)
def test_a_batch_script_or_a_single_task_needs_no_mpi(text, launch, monkeypatch):
    launch(text)
    for name in ("mpi4py", "mpi4py.MPI"):
        monkeypatch.setitem(sys.modules, name, None)
    assert is_coordinator()


def test_ranks_without_mpi4py_are_told_to_install_it(launch, monkeypatch):
    launch("PMI_RANK=0 PMI_SIZE=2")
    for name in ("mpi4py", "mpi4py.MPI"):
        monkeypatch.setitem(sys.modules, name, None)
    with pytest.raises(LaunchError, match="pip install mpi4py"):
        is_coordinator()


def test_a_command_gets_the_users_settings_and_none_of_a_ranks(launch, tmp_path):
    kept = "OMPI_MCA_btl=self OMPI_ALLOW_RUN_AS_ROOT=1 PMIX_MCA_gds=hash SLURM_JOB_ID=7"
    dropped = (
        "OMPI_COMM_WORLD_RANK=1 OMPI_UNIVERSE_SIZE=2 OMPI_MCA_ess=pmi OMPI_MCA_orte_launch=1 "
        "OMPI_MCA_ess_base_vpid=1 PRTE_LAUNCHED=1 PMIX_NAMESPACE=a PMI_FD=9 MPI_LOCALRANKID=1 "
        "SLURM_PROCID=1 SLURM_STEP_ID=0"
    )
    launch(f"{kept} {dropped}")
    Run(0, {}, 0, 0, False, "run").execute(Command(["env"], tmp_path, tmp_path))
    lines = (tmp_path / "00000" / "plomfx.log").read_text().splitlines()
    assert set(lines) & {*kept.split(), *dropped.split()} == set(kept.split())


def test_ranks_can_each_start_a_solver_with_ranks_of_its_own(tmp_path):
    Path(tmp_path, "solver.py").write_text(
        "from mpi4py import MPI\nif not MPI.COMM_WORLD.rank: print('size =', MPI.COMM_WORLD.size)"
    )
    Path(tmp_path, "study.toml").write_text(
        f'{STUDY}command = ["mpiexec", "-n", "3", "{sys.executable}", "solver.py", "{{{{ x }}}}"]\n'
        'files = "solver.py"'
    )
    words = ["mpiexec", "-n", "2", sys.executable, "-m", "plomfx", "run", "study.toml", "-n", "2"]
    subprocess.run([*words, "-o", "out"], cwd=tmp_path, check=True, timeout=120)
    assert pd.read_csv(tmp_path / "out" / "runs.csv")["size"].tolist() == [3, 3]
