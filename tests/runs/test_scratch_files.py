"""Each run has its scratch files to itself, and the user's files stay as they are."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from plomfx.runs import Isolated
from plomfx.runs.executors.local import LocalProcesses
from plomfx.runs.watching import workspace
from tests.runs import projects

project = projects.project

HEAD = "import os, shutil, subprocess, time\nfrom pathlib import Path\nHERE = Path('$ROOT')\n"
TRIAL = {"job.inp": "900", "job.out": "900", "work/job.out": "900", "../job.out": "900"}


def model(*lines, before=""):
    body = "".join(f"    {line}\n" for line in lines)
    return f"{HEAD}{before}\ndef simulate(design, rng):\n    x = design['x']\n{body}"


def result(path):
    return f"return {{'y': float(Path({path}).read_text())}}"


def contents(folder="."):
    files = [x for x in Path(folder).rglob("*") if x.is_file() and "out" not in x.parts]
    return {str(path): path.read_bytes() for path in files}


WRITE = "Path('job.inp').write_text(str(x))"
WAYS = {
    "python": [WRITE, "shutil.copy('job.inp', 'job.out')", result("'job.out'")],
    "solver": [WRITE, "subprocess.run(['cp', 'job.inp', 'job.out'])", result("'job.out'")],
    "solver alone": ["os.system(f'echo {x} > job.out')", result("'job.out'")],
    "subfolder": ["os.system(f'cd work; echo {x} > job.out')", result("'work/job.out'")],
    "working folder": [
        "subprocess.run(f'echo {x} > job.out', shell=True, cwd=os.getcwd() + '/work')",
        result("'work/job.out'"),
    ],
    "changes folder": ["os.chdir('work')", "os.system(f'echo {x} > job.out')", result("'job.out'")],
    "parent": ["Path('../job.out').write_text(str(x))", result("'../job.out'")],
    "solver in the parent": ["os.system(f'echo {x} > ../job.out')", result("'../job.out'")],
    "renews a folder": [
        "shutil.rmtree('work'); os.mkdir('work'); os.mkdir('new')",
        "Path('new/a').write_text(str(x)); os.rename('new/a', 'work/job.out')",
        result("'work/job.out'"),
    ],
    "removes": [
        "os.remove('job.out'); os.remove('work/job.out'); os.rmdir('work')",
        "Path('job.new').write_text(str(x)); os.replace('job.new', 'job.inp')",
        result("'job.inp'"),
    ],
    "finds its files": [
        WRITE,
        "return {'y': x * len([p for p in Path().rglob('*.out') if p.parts[0] == 'work'])}",
    ],
    "copies a case": [
        "os.system(f'cp -r work case; echo {x} > case/job.out')",
        result("'case/job.out'"),
    ],
    "edits its deck": [
        "with open('job.inp', 'r+') as deck: old = deck.read(); deck.write(f'.{x}')",
        "return {'y': round(10 * (float(Path('job.inp').read_text()) - 900), 6)}",
    ],
    "appends its output": [
        "with open('job.out', 'a') as out: subprocess.run(['echo', f' {x}'], stdout=out)",
        "return {'y': sum(map(float, Path('job.out').read_text().split())) - 900}",
    ],
    "hard link": [
        "os.link('job.out', 'job.new')",
        "Path('job.new').write_text(str(x))",
        result("'job.new'"),
    ],
    "symbolic link": [
        "os.symlink('../job.inp', 'work/job.new'); Path('work/job.new').write_text(str(x))",
        result("'job.inp'"),
    ],
    "native library": [
        "import ctypes; c = ctypes.CDLL(None); c.fopen.restype = ctypes.c_void_p",
        "file = ctypes.c_void_p(c.fopen(b'job.out', b'w'))",
        "c.fputs(str(x).encode(), file); c.fclose(file)",
        result("'job.out'"),
    ],
}


@pytest.mark.parametrize("folder", ["out", None])
@pytest.mark.parametrize("way", WAYS)
def test_files_from_a_trial_by_hand_are_neither_shared_nor_changed(way, folder, project):
    project.write(TRIAL)
    before = contents("..")
    for xs in (1, 2, 3, 4, 5), (5, 6):
        assert project.run(model(*WAYS[way]), xs, folder)["y"].tolist() == list(xs)
    assert contents("..") == before and os.getcwd() == f"{project.root}/project"
    assert not list(Path(tempfile.gettempdir()).glob(f"plomfx-*-{os.getpid()}-*"))
    assert not list(Path().glob(".plomfx-*"))
    if folder:
        assert any("3" in x.read_text() for x in Path("out/runs/00002").rglob("job.*"))


def test_another_trial_by_hand_is_no_change_of_the_model(project):
    project.write(TRIAL)
    project.run(code := model(*WAYS["solver"]))
    project.write(dict.fromkeys(TRIAL, "7"))
    assert project.run(code)["y"].tolist() == [1, 2, 3]


# Each run waits until a second process has begun one, so that two of them overlap.
MEET = """
def meet():
    from plomfx.runs.watching.watch import unwatched
    with unwatched():
        os.makedirs(f'$ROOT/../met/{os.getpid()}', exist_ok=True)
        while len(os.listdir('$ROOT/../met')) < 2:
            time.sleep(0.01)
"""
SLOWLY = "'sleep 0.05; cp job.inp job.out; sleep 0.05'"
SHARED = {
    "relative": [WRITE, f"os.system({SLOWLY})", result("'job.out'")],
    "absolute": [
        "(HERE / 'job.inp').write_text(str(x))",
        f"subprocess.run({SLOWLY}, shell=True, cwd=HERE)",
        result("HERE / 'job.out'"),
    ],
    "absolute within a script": [
        "script = f'echo {x} > {HERE}/job.out; sleep 0.1; cat {HERE}/job.out'",
        "return {'y': float(subprocess.getoutput(script))}",
    ],
    "absolute by the solver": [
        "os.system(f'echo {x} > {HERE}/job.out; sleep 0.1')",
        result("HERE / 'job.out'"),
    ],
}


@pytest.mark.filterwarnings("ignore:every run uses the one file")
@pytest.mark.parametrize("way", SHARED)
def test_two_workers_never_get_each_others_output(way, project, monkeypatch):
    monkeypatch.setattr(LocalProcesses, "delay", 0)
    project.write({"job.inp": "900", "job.out": "900"})
    runs = project.run(model("meet()", *SHARED[way], before=MEET), range(8), workers=2)
    assert runs["y"].tolist() == list(range(8)) and len(os.listdir("../met")) == 2


def test_two_ranks_never_get_each_others_output(project):
    lines = [
        model("meet()", *SHARED["relative"], before=MEET),
        "import plomfx; xs = [{'x': x} for x in range(8)]",
        "runs = plomfx.propagate(simulate, xs, 1, folder='out').runs",
        "assert runs['y'].tolist() == list(range(8))",
    ]
    project.write({"study.py": "\n".join(lines), "job.out": "900"})
    subprocess.run(["mpiexec", "-n", "2", sys.executable, "study.py"], check=True, timeout=200)
    assert Path("job.out").read_text() == "900" and len(os.listdir("out/runs")) == 8


@pytest.mark.parametrize(
    "lines",
    [
        [WRITE, "subprocess.run(['cp', 'job.inp', 'job.out'], cwd=HERE)", result("'job.out'")],
        [WRITE, "os.system('cp job.inp job.out')", result("HERE / 'job.out'")],
        [WRITE, "os.system(f'cp {HERE}/job.inp job.out')", result("'job.out'")],
        [WRITE, "os.system(f'cd {HERE}; cp job.inp job.out')", result("'job.out'")],
        ["(HERE / 'job.inp').write_text(str(x))", *WAYS["solver"][1:]],
    ],
)
def test_a_model_that_mixes_relative_and_absolute_paths_still_works(lines, project):
    project.write(TRIAL)
    assert project.run(model(*lines))["y"].tolist() == [1, 2, 3]


@pytest.mark.parametrize("trial", [{}, TRIAL])
@pytest.mark.parametrize("xs", [(2, 1, 3), (1, 2, 3), (1, 3, 2)])
def test_a_solver_that_ends_without_a_result_fails_its_run(trial, xs, project):
    project.write(trial)
    code = model(WRITE, "os.system('grep -q 2 job.inp || cp job.inp job.out')", result("'job.out'"))
    runs = project.run(code, xs).set_index("x")
    assert runs["y"].dropna().to_dict() == {1: 1, 3: 3} and "job.out" in runs["failure"][2]


@pytest.mark.parametrize("folder", ["out", None])
@pytest.mark.parametrize("making", ["Path('mesh').write_text('0')", "os.system('echo 0 > mesh')"])
def test_a_file_that_only_the_first_run_makes_is_there_for_the_others(making, folder, project):
    before = f"import functools\n@functools.cache\ndef prepare(): {making}"
    solve = "os.system('test -f mesh && cat job.inp mesh > job.out')"
    code = model("prepare()", WRITE, solve, result("'job.out'"), before=before)
    assert project.run(code, (1, 2, 3, 4), folder)["y"].tolist() == [10, 20, 30, 40]


def test_logs_and_files_named_after_their_run_reach_the_users_folder(project):
    code = model(
        "with open('calls.txt', 'a') as log: print(x, file=log)",
        "logging.getLogger('model').handlers or logging.getLogger('model').addHandler(handler())",
        "logging.getLogger('model').error(x)",
        "os.makedirs('fields', exist_ok=True); Path(f'fields/{x}.txt').write_text(str(x))",
        *WAYS["solver"],
        before="import logging\nhandler = lambda: logging.FileHandler('model.txt')",
    )
    project.run(code, folder=None)
    sys.modules["logging"].getLogger("model").handlers.pop().close()
    lines = b"1\n2\n3\n"
    fields = {f"fields/{x}.txt": b"%d" % x for x in (1, 2, 3)}
    assert contents() == {"calls.txt": lines, "model.txt": lines} | fields


def test_a_large_folder_is_copied_once_and_only_in_part(project, monkeypatch):
    monkeypatch.setattr(workspace, "COPIED_BYTES", 50_000)
    monkeypatch.setattr(workspace, "COPIED_FILES", 50)
    project.write({f"data/{i}": "1" for i in range(99)} | {f"{i}.dat": "1" for i in range(9)})
    project.write({"mesh.msh": "1" * 99_999, "job.out": "9" * 99_999})
    copied, copy = [], workspace.shutil.copy
    monkeypatch.setattr(workspace.shutil, "copy", lambda *x: copied.append(x[0]) or copy(*x))
    solve = "os.system('cat da*/7 me*.msh > /dev/null && cp job.inp job.out')"
    assert project.run(model(WRITE, solve, result("'job.out'")))["y"].tolist() == [1, 2, 3]
    assert Path("job.out").stat().st_size == 99_999
    assert sorted(Path(x).name for x in copied if "job" not in x) == [f"{i}.dat" for i in range(9)]


def test_a_model_in_memory_stays_in_the_users_folder_and_makes_no_other(project, monkeypatch):
    monkeypatch.setattr(workspace.Workspace, "__init__", None)
    project.write({"load.txt": "2"})
    code = "import numpy as np\nsimulate = lambda x, rng: {'y': np.loadtxt('load.txt') * x['x']}"
    assert project.run(code)["y"].tolist() == [2, 4, 6] and not Path("out/runs").exists()


def test_the_files_of_a_run_that_passed_its_time_limit_are_kept(project):
    code = model(WRITE, "os.system(f'echo started > job.sta; sleep {60 * (x - 1)}')", "return {}")
    runs = project.run(Isolated(project.load(code), timeout=1.5), (1, 2))
    assert "time limit" in runs["failure"][1] and not Path("job.sta").exists()
    assert Path("out/runs/00001/job.sta").read_text() == "started\n"
