"""A folder's runs are reused for the same model, and for no other unless the user says so."""

import os
import shutil
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import plomfx
from plomfx.runs import Isolated, keep_runs
from plomfx.runs.identity.fingerprint import Fingerprint
from plomfx.runs.watching import dependencies
from tests.runs import projects

project = projects.project

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

# Each model gives y = 17 x, and the test turns every 17 into 34. Then: what the message names.
CODE = {
    "constant": ("def simulate(x, rng): return {'y': 17 * x['x']}", "simulate"),
    "lambda": ("simulate = lambda x, rng: {'y': 17 * x['x']}", "simulate"),
    "global": (
        "LOAD = 17\ndef simulate(x, rng): return {'y': LOAD * x['x']}",
        r"LOAD \(from 17 to",
    ),
    "default": ("def simulate(x, rng, load=17): return {'y': load * x['x']}", "load"),
    "keyword": ("def simulate(x, rng, *, load=17): return {'y': load * x['x']}", "load"),
    "closure": ("simulate = (lambda load: lambda x, rng: {'y': load * x['x']})(17)", "load"),
    "comprehension": (
        "LOAD = 17\ndef simulate(x, rng): return {'y': sum(LOAD * v for v in x.values())}",
        "LOAD",
    ),
    "helper": ("def f(v): return 17 * v\nsimulate = lambda x, rng: {'y': f(x['x'])}", "f has"),
    "recursion": (
        "f = lambda v: f(v - 1) + 17 if v else 0\nsimulate = lambda x, rng: {'y': f(x['x'])}",
        "f has",
    ),
    "partial": (
        "from functools import partial\n"
        "simulate = partial(lambda p, x, rng: {'y': p['load'] * x['x']}, {'load': 17})",
        "load",
    ),
    "attribute": (
        """
        class Model:
            def __init__(self, load): self.load, self.calls = load, 0
            def __call__(self, x, rng):
                self.calls += 1
                return {'y': self.load * x['x']}
        simulate = Model(17)
        """,
        "simulate.load",
    ),
    "bound method of a base": (
        """
        class Base:
            __slots__ = ()
            def solve(this, x, rng): return {'y': getattr(this, 'lo' + 'ad') * x['x']}
        class Model(Base):
            __slots__ = ('load',)
        model = Model(); model.load = 17; simulate = model.solve
        """,
        "load",
    ),
    "class made in the run": (
        """
        class Beam:
            @property
            def load(self): return self.factor()
            @staticmethod
            def factor(): return 17
        simulate = lambda x, rng: {'y': Beam().load * x['x']}
        """,
        "Beam.factor",
    ),
    "dataclass and enum": (
        """
        import dataclasses, enum
        class Case(enum.Enum): HIGH = 17
        @dataclasses.dataclass
        class Model:
            case: Case
            def __call__(self, x, rng): return {'y': self.case.value * x['x']}
        simulate = Model(Case.HIGH)
        """,
        "case",
    ),
    "dict beside a counter": (
        """
        state = {'calls': 0, 'load': 17}
        def simulate(x, rng):
            state['calls'] += 1
            state.update(x)
            return {'y': state['load'] * state['x']}
        """,
        r"state\['load'\]",
    ),
    "dict that is checked, and passed on": (
        """
        p = {'load': 17}
        def simulate(x, rng):
            if p['load'] < 0: raise ValueError
            return {'y': next(iter(p.values())) * x['x']}
        """,
        "load",
    ),
    "array that runs write into": (
        """
        import numpy as np
        loads = np.array([0.0, 17])
        def simulate(x, rng):
            loads[0] = x['x']
            return {'y': loads.prod()}
        """,
        "loads",
    ),
    "middle of a large array": (
        "import numpy as np; a = np.zeros(10**5); a[5000] = 17\n"
        "simulate = lambda x, rng: {'y': a.sum() * x['x']}",
        "a has",
    ),
    "middle of a table": (
        "import pandas as pd; t = pd.DataFrame({'v': [0] * 999, 'w': 'a'}); t.loc[500, 'v'] = 17\n"
        "simulate = lambda x, rng: {'y': t.v.sum() * x['x']}",
        "t has",
    ),
    "sparse matrix": (
        "import scipy.sparse as s; k = s.csr_array([[17.0]])\n"
        "simulate = lambda x, rng: {'y': k.sum() * x['x']}",
        "k",
    ),
    "distribution": (
        "from scipy import stats; law = stats.norm(17)\n"
        "simulate = lambda x, rng: {'y': law.mean() * x['x']}",
        "law",
    ),
    "interpolator": (
        "from scipy.interpolate import CubicSpline; f = CubicSpline([0, 1], [0, 17])\n"
        "simulate = lambda x, rng: {'y': f(x['x'])}",
        "f",
    ),
    "functions in a list": (
        "fs = [abs, {'a': lambda v: 17 * v}]\nsimulate = lambda x, rng: {'y': fs[1]['a'](x['x'])}",
        "fs",
    ),
    "cached and vectorized": (
        "import functools, numpy as np; f = functools.cache(np.vectorize(lambda v: 17 * v))\n"
        "simulate = lambda x, rng: {'y': f(x['x'])}",
        "f has",
    ),
    "library's decorator": (
        "import numpy as np\n@np.errstate(all='ignore')\n"
        "def simulate(x, rng): return {'y': 17 * x['x']}",
        "simulate",
    ),
    "numba": (
        "import numba; LOAD = 17; f = numba.njit(lambda v: LOAD * v)\n"
        "simulate = lambda x, rng: {'y': f(x['x'])}",
        "LOAD",
    ),
    "numba's class": (
        """
        import numba
        @numba.experimental.jitclass([('load', numba.float64)])
        class Beam:
            def __init__(self, load): self.load = load
        beam = Beam(17.0)
        simulate = lambda x, rng: {'y': beam.load * x['x']}
        """,
        "beam",
    ),
    "numba's ufunc": (
        "import numba; f = numba.vectorize(lambda v: 17 * v)\n"
        "simulate = lambda x, rng: {'y': f(x['x'])}",
        "f has",
    ),
    "method of a dict": ("f = {1: 17}.get\nsimulate = lambda x, rng: {'y': f(1) * x['x']}", "f"),
    "list that grows": (
        "a = [17]\ndef simulate(x, rng):\n a.append(x)\n return {'y': a[0] * x['x']}",
        "a has",
    ),
    "dict that grows": (
        "a = {0: 17}\ndef simulate(x, rng):\n a[x['x']] = 0\n return {'y': a[0] * x['x']}",
        "a has",
    ),
    "factorization": (
        "import numpy as np, scipy.sparse as s; f = s.linalg.factorized(s.csc_array([[1 / 17]]))\n"
        "simulate = lambda x, rng: {'y': f(np.ones(1))[0] * x['x']}",
        "f",
    ),
    "eval": ("LOAD = 17\nsimulate = lambda x, rng: {'y': eval('LOAD') * x['x']}", "LOAD"),
    "computed global": (
        "load_1 = 17\nsimulate = lambda x, rng: {'y': globals()[f'load_{len(x)}'] * x['x']}",
        "load_1",
    ),
    "default of a dict": (
        "import collections; loads = collections.defaultdict(lambda: 17)\n"
        "simulate = lambda x, rng: {'y': loads[x['x']] * x['x']}",
        "loads",
    ),
    "order of a dict": (
        "loads = {key: 1 for key in sorted('ab', reverse=17 > 20)}\n"
        "simulate = lambda x, rng: {'y': ([*loads].index('b') + 16) * x['x']}",
        "loads",
    ),
    "regular expression": (
        "import re; load = re.compile('17')\n"
        "simulate = lambda x, rng: {'y': int(load.pattern) * x['x']}",
        "load",
    ),
    "namespace": (
        "import types; p = types.SimpleNamespace(load=17)\n"
        "simulate = lambda x, rng: {'y': p.load * x['x']}",
        "p.load",
    ),
}


@pytest.mark.parametrize("case", CODE)
def test_a_change_in_memory_is_named_and_the_same_model_resumes(case, project):
    code, named = CODE[case]
    simulate = project.load(code)
    np.testing.assert_allclose(project.run(simulate)["y"], [17, 34, 51])
    project.run(simulate, (1, 4))
    np.testing.assert_allclose(project.run(code, (1, 5))["y"], [17, 85])
    with pytest.raises(ValueError, match=f"{named}.* changed since"):
        project.run(code.replace("17", "34"))


def returning(expression, before=""):
    imports = "import glob, importlib, os, pathlib, subprocess, sys, numpy as np"
    return f"{imports}\n{before}\ndef simulate(x, rng): return {{'y': ({expression}) * x['x']}}"


def printed(command):
    return returning(f"float(subprocess.check_output({command}))")


LOAD = {"load.txt": "17"}
FILES = {
    "open": (returning("float(open('load.txt').read())"), LOAD),
    "computed name": (returning("np.loadtxt(os.getcwd() + '/lo' + str('ad.txt'))"), LOAD),
    "parent": (returning("np.loadtxt('../data/' + str('a'))", "os.getcwd"), {"../data/a": "17"}),
    "thread": (
        returning(
            "Pool(1).submit(np.loadtxt, 'lo' + str('ad.txt')).result()",
            "from concurrent.futures import ThreadPoolExecutor as Pool",
        ),
        LOAD,
    ),
    "module": (returning("helper.LOAD", "import helper"), {"helper.py": "LOAD = 17"}),
    "package": (
        returning("lib.loads.f()", "import lib.loads"),
        {"lib/__init__.py": "", "lib/loads.py": "def f():\n from .deep import A\n return A"}
        | {"lib/deep.py": "A = 17"},
    ),
    "module by name": (returning("importlib.import_module('helper').A"), {"helper.py": "A = 17"}),
    "child's own read": (printed("'cat lo*.txt', shell=True"), LOAD),
    "script by path": (printed("['sh', '$ROOT/../s.sh']"), {"../s.sh": "echo 17"}),
    "script on the PATH": (printed("['nice', 'solver']"), {"../bin/solver": "#!/bin/sh\necho 17"}),
    "what that names": (
        printed("['solver']"),
        {
            "../bin/solver": '#!/bin/sh\n. "$(dirname $0)/more.sh"',
            "../bin/more.sh": "cat $ROOT/../a",
        }
        | {"../a": "17"},
    ),
    "after a change of folder": (
        printed("['solver']"),
        {"../bin/solver": "#!/bin/sh\ncd $ROOT/../data && cat load", "../data/load": "17"},
    ),
    "what a child imports": (
        printed("[sys.executable, '-SB', '$ROOT/../tools/a.py']"),
        {"../tools/a.py": "import b; print(b.A)", "../tools/b.py": "A = 17"},
    ),
    "deck edited in place": (
        printed("'sed -i s/X// deck.inp; cat deck.inp', shell=True"),
        {"deck.inp": "X17"},
    ),
    **{
        f"deck read after {command}": (
            returning(f"os.system('{command}') or float(open('de' + str('ck.inp')).read()[:2])"),
            {"deck.inp": "17X"},
        )
        for command in ("sed -i s/X// deck.inp", "sed -i s/X// *.inp", "echo 1 >> deck.inp")
    },
}


@pytest.mark.parametrize("case", FILES)
def test_a_changed_file_is_named_and_one_that_was_only_saved_again_is_not(case, project):
    code, files = FILES[case]
    project.write(files)
    assert project.run(code)["y"].tolist() == [17, 34, 51]
    project.write(files | {"notes.txt": "unrelated"})
    assert project.run(code, (1, 4))["y"].tolist() == [17, 68]
    name, text = list(files.items())[-1]
    project.write({name: text.replace("17", "34")})
    with pytest.raises(ValueError, match=f"{Path(name).stem}.* changed since"):
        project.run(code)


@pytest.mark.parametrize("path", ["'lo' + str('ad.h5')", "'$ROOT/load.h5'"])
def test_a_file_that_a_native_library_reads_is_known(path, project):
    import h5py

    def save(load):
        with h5py.File("load.h5", "w") as file:
            file["load"] = load

    code = returning(f"h5py.File({path})['load'][()]", "import h5py")
    save(17)
    assert project.run(code)["y"][0] == 17
    save(34)
    with pytest.raises(ValueError, match=r"load\.h5 has changed"):
        project.run(code)


@pytest.mark.parametrize(
    "expression",
    [
        "len(glob.glob('cases/*.csv'))",
        "len(list(pathlib.Path('cases').glob('*.csv')))",
        "len(os.listdir('cases'))",
        "os.path.exists('cases/b.csv')",
        "os.path.isfile(f'cases/{chr(98)}.csv')",
        "pathlib.Path('cases', chr(98)).with_suffix('.csv').exists()",
    ],
)
def test_a_new_file_that_the_model_would_find_is_a_change(expression, project):
    project.write({"cases/a.csv": "1"})
    project.run(code := returning(expression))
    project.run(code)
    project.write({"cases/b.csv": "1"})
    with pytest.raises(ValueError, match=r"cases/.* has changed"):
        project.run(code)


def test_a_new_version_of_a_package_that_it_uses_is_a_change(project, monkeypatch):
    project.run(code := returning("np.sqrt(4)"))
    monkeypatch.setattr("importlib.metadata.version", lambda name: "99")
    dependencies.package_version.cache_clear()
    try:
        with pytest.raises(ValueError, match=r"^the version of numpy \(from \S+ to 99\) has"):
            project.run(code)
    finally:
        dependencies.package_version.cache_clear()


def test_a_changed_environment_variable_is_told(project, monkeypatch):
    monkeypatch.setenv(name := "force".upper(), "17")
    project.run(code := returning(f"float(os.environ['{name}'])"))
    monkeypatch.setenv(name, "34")
    with pytest.warns(UserWarning, match=f"variable {name}, which has changed"):
        project.run(code)


@pytest.mark.parametrize("setting", ["os.environ['{}'] = '17'", "os.environ.update({}='17')"])
def test_a_variable_that_the_script_sets_for_a_solver_is_part_of_the_model(
    setting, project, monkeypatch
):
    monkeypatch.setenv(name := "weight".upper(), "")
    monkeypatch.setenv("SOLVER_THREADS", "")
    code = "import setting\n" + printed(f"['printenv', '{name}']")
    for threads in "12":
        lines = f"import os; {setting.format(name)}; os.environ['SOLVER_THREADS'] = '{threads}'"
        project.write({"setting.py": lines})
        assert project.run(code)["y"].tolist() == [17, 34, 51]
    project.write({"setting.py": lines.replace("17", "34")})
    with pytest.raises(ValueError, match=f"variable {name} has changed"):
        project.run(code)
    project.write({"setting.py": ""})
    with pytest.warns(UserWarning, match=f"variable {name} cannot be compared"):
        project.run(code)


@pytest.mark.parametrize("cache", ["cache", "lru_cache(9)"])
def test_a_file_that_a_cached_loader_read_before_the_study_is_known(cache, project):
    loader = f"import functools\n@functools.{cache}\ndef load(n): return np.loadtxt(f'{{n}}.txt')"
    warm = returning("load(1)", loader + "\nload(2), load(1)")
    project.write({"1.txt": "17", "2.txt": "0"})
    project.run(simulate := project.load(warm))
    project.run(simulate, (1, 4))
    assert project.run(warm, (1, 5))["y"].tolist() == [17, 85]
    with pytest.warns(UserWarning, match="^what load has loaded cannot be compared"):
        project.run(returning("load(1)", loader))
    project.write({"1.txt": "34"})
    with pytest.raises(ValueError, match=r"^what load has loaded has changed"):
        project.run(warm)


def test_a_cache_that_runs_filled_is_no_change(project):
    project.write({"1.txt": "17"})
    code = returning(
        "load('1.txt')", "import functools\nload = functools.cache(lambda x: np.loadtxt(x))"
    )
    project.run(simulate := project.load(code))
    project.run(simulate, (1, 4))
    assert project.run(code, (1, 5))["y"].tolist() == [17, 85]


STATES = [
    "n = 0\ndef simulate(x, rng):\n global n\n n += 1\n return {'y': x['x'] + 0 * n}",
    "log = []\ndef simulate(x, rng):\n log.append(x)\n return {'y': x['x'] + 0 * len(log)}",
    "memo = {}\ndef simulate(x, rng): return {'y': memo.setdefault(x['x'], x['x'])}",
    "memo = {}\ndef simulate(x, rng): return {'y': memo.setdefault(str(x), x['x'])}",
    "import numpy as np; own = np.random.default_rng()\n"
    "def simulate(x, rng): return {'y': x['x'] + 0 * own.random()}",
    """
    import numpy as np, threading, time
    class Model:
        mesh = None
        def __init__(self): self.made, self.lock = time.time(), threading.Lock()
        def __call__(self, x, rng):
            with self.lock:
                if self.mesh is None: self.mesh = np.ones(3)
                self.last = self.mesh * x['x']
                return {'y': self.last[0]}
    simulate = Model()
    """,
    "def simulate(x, rng):\n with open('calls.txt', 'a') as log: print(x, file=log)\n"
    " return {'y': x['x']}",
    """
    import json, os
    def simulate(x, rng, path='$ROOT/cache.json'):
        from pathlib import Path
        known = json.loads(Path(path).read_text()) if os.path.exists(path) else {}
        Path(path).write_text(json.dumps(known | {str(x): 1}))
        return {'y': x['x']}
    """,
    "import os\ndef simulate(x, rng):\n os.system('echo a >> $ROOT/seen.txt; wc $ROOT/seen.txt')\n"
    " return {'y': x['x']}",
]


@pytest.mark.parametrize("code", STATES)
def test_what_running_does_to_a_model_is_no_change(code, project):
    simulate = project.load(code)
    project.run(simulate)
    simulate({"x": 9}, None)
    project.run(simulate, (1, 4))
    assert project.run(code, (4, 5))["y"].tolist() == [4, 5]


@pytest.mark.parametrize("test", ["state['down']", "state['calls'] >= state['limit']"])
def test_a_switch_that_only_stops_the_model_is_no_part_of_it(test, project):
    simulate = project.load(f"""
        state = {{'down': False, 'calls': 0, 'limit': 99, 'load': 17}}
        def simulate(x, rng):
            state['calls'] += 1
            if {test}: raise RuntimeError('no licence')
            return {{'y': state['load'] * x['x']}}
        """)
    project.run(simulate)
    (state := simulate.__globals__["state"]).update(down=True, limit=0)
    assert project.run(simulate, (1, 4))["failure"].tolist() == ["", "RuntimeError: no licence"]
    state["load"] = 34
    with pytest.raises(ValueError, match="load"):
        project.run(simulate)


@pytest.mark.parametrize(
    "lines",
    [
        "if x['x'] > LIMIT: raise ValueError",
        "if x['x'] > 2 and LIMIT < 20: raise ValueError",
        "if x['x'] > 2:\n  if LIMIT < 20: raise ValueError",
        "global y; y = x['x']\n if y > LIMIT: raise ValueError",
    ],
)
def test_a_limit_that_decides_which_designs_fail_is_part_of_the_model(lines, project):
    code = f"LIMIT = 17\ndef simulate(x, rng):\n {lines}\n return {{'y': 1}}"
    project.run(code)
    with pytest.raises(ValueError, match="LIMIT"):
        project.run(code.replace("17", "34"))


LINES = [
    "import helper",
    "def simulate(x, rng):",
    "    class Beam:",
    "        load = helper.load()",
    "    try:",
    "        y = Beam.load * x['x'] if 'a' in {'a', 'b'} else None",
    "    finally:",
    "        z = 0",
    "    return {'y': y + z}",
]


@given(st.lists(st.tuples(st.integers(0, len(LINES) - 1), st.sampled_from(["", "# a", "'''b'''"]))))
def test_comments_docstrings_and_blank_lines_are_no_change(additions):
    def parts(lines):
        scope = {"__name__": "__main__", "helper": np}
        exec("\n".join(lines[1:]), scope)
        return Fingerprint(scope["simulate"]).parts

    edited = list(LINES)
    for number, text in dict(additions).items():
        indent = " " * (len(LINES[number]) - len(LINES[number].lstrip()))
        text = "" if "finally" in LINES[number] else text
        edited[number] = f"{indent}{text}\n{LINES[number]}"
    assert parts(edited) == parts(LINES)


def test_an_edit_of_what_the_model_does_not_use_is_no_change(project):
    helper = "def load(): return 17\ndef plot(): return 'red'\nclass Unused: pass"
    project.write({"helper.py": helper})
    project.run("\n".join(LINES))
    project.write({"helper.py": "'''Loads.'''\n" + helper.replace("red", "blue")})
    assert project.run("\n".join(LINES) + "\nBUDGET = 5")["y"][0] == 17


def test_options_that_the_model_does_not_read_are_no_change(project):
    code = "import argparse; options = argparse.Namespace(load=17, workers=1)\n"
    code += "simulate = lambda x, rng: {'y': options.load}"
    project.run(code)
    project.run(code.replace("workers=1", "workers=2"))


def test_an_object_that_cannot_be_looked_into_is_named_on_resuming(project):
    code = "import hashlib; state = hashlib.md5(b'17')\n"
    project.run(code := code + "simulate = lambda x, rng: {'y': state.digest()[0]}")
    with pytest.warns(UserWarning, match="^state cannot be compared"):
        project.run(code)


def test_both_ways_on_are_offered_and_work(project):
    code = CODE["global"][0]
    project.run(code)
    stored, edited = Path("out/runs.sqlite").read_bytes(), code.replace("17", "34")
    with pytest.raises(ValueError, match=r"keep_runs\('out'\).* another folder"):
        project.run(edited)
    assert project.run(edited, folder="new")["y"][0] == 34
    assert Path("out/runs.sqlite").read_bytes() == stored
    keep_runs("out")
    with pytest.warns(UserWarning, match="kept, with changes to LOAD"):
        assert project.run(edited, (1, 4))["y"].tolist() == [17, 136]
    project.run(edited)
    with pytest.raises(ValueError, match="LOAD"):
        project.run(code)


def test_the_cheap_model_and_an_isolated_one_count_too(project):
    problem = plomfx.DesignProblem({"x": (0, 1)}, plomfx.mean("y"))
    full, other = (project.load(CODE["global"][0].replace("17", x)) for x in ("17", "34"))

    def interrupted(x, rng, calls=iter(range(5))):  # noqa: B008
        if next(calls, None) is None:
            raise KeyboardInterrupt
        return full(x, rng)

    how = {"budget": 200, "folder": "two", "workers": 1, "progress": False}
    with pytest.raises(KeyboardInterrupt):
        plomfx.optimize(problem, full, cheap=interrupted, **how)
    with pytest.raises(ValueError, match=r"simulate\.cheap"):
        plomfx.optimize(problem, full, cheap=other, **how)
    project.run(full)
    project.run(Isolated(full, timeout=9))
    with pytest.raises(ValueError, match="LOAD"):
        project.run(Isolated(other))


@pytest.mark.parametrize("folder", ["out", None])
@pytest.mark.parametrize(
    "reader", ["np.loadtxt('load.txt')", "subprocess.getoutput('cat load.txt')"]
)
def test_a_file_edited_during_a_study_stops_it_with_no_run_of_the_new_model(
    reader, folder, project
):
    def edit(x):
        if x == 3 and not Path(project.root, "edited").exists():
            with plomfx.runs.watching.watch.unwatched():
                Path(project.root, "project", "load.txt").write_text("340")
                Path(project.root, "edited").touch()

    project.write(LOAD)
    simulate = project.load(returning(f"float(EDIT(x['x']) or {reader})", "EDIT = None"))
    simulate.__globals__["EDIT"] = edit
    with pytest.raises(ValueError, match=r"load\.txt changed while the study was running"):
        project.run(simulate, folder=folder)
    project.write(LOAD)
    assert project.run(simulate, folder=folder)["y"].tolist() == [17, 34, 51]


SCRIPT = """
import pathlib, sys, numpy as np, plomfx
HERE, NAMES = pathlib.Path(__file__).parent, {"a", "bb", "ccc"}
def simulate(x, rng):
    assert sys.argv[1] == "first" and "a" in {"a", "b", "c"}
    return {"y": np.loadtxt(HERE / "load.txt") * len(NAMES)}
print(plomfx.propagate(simulate, {}, 2, folder=HERE / "out", workers=int(sys.argv[2])).runs.y.sum())
"""


def test_a_moved_project_resumes_in_a_new_process_and_a_copy_knows_its_own_files(project):
    def start(folder, *words):
        hashing = {"PYTHONHASHSEED": words[-1]}
        command = [sys.executable, f"{folder}/study.py", *words]
        done = subprocess.run(command, env=os.environ | hashing, capture_output=True, text=True)
        return done.stdout + done.stderr

    project.write({"a/study.py": SCRIPT, "a/load.txt": "17"})
    assert "102.0" in start("a", "first", "1")
    Path("a").rename("b")
    assert "102.0" in start("b", "again", "2")
    shutil.copytree("b", "c")
    project.write({"c/load.txt": "34"})
    assert "c/load.txt has changed" in start("c", "again", "1")


def test_another_process_gets_a_module_as_it_is_in_this_one(project):
    code = "A = 1\nclass Case: load = 1\ndef simulate(x, rng): return {'y': A + Case.load}"
    project.write({"helper.py": code})
    simulate = project.load("import helper as h; h.A, h.Case.load = 7, 10; simulate = h.simulate")
    assert project.run(Isolated(simulate), folder=None)["y"].tolist() == [17] * 3
    project.write({"helper.py": code.replace("+", "-")})
    with pytest.raises(ValueError, match=r"helper\.py was edited after it was imported"):
        project.run(Isolated(simulate), folder=None)


def test_a_built_in_model_is_known_by_its_settings_and_not_by_its_code():
    from plomfx.studies.implant import Implant

    parts = Fingerprint(Implant(dispersion=0.2)).parts
    assert parts["simulate.dispersion"] == "0.2" and not any(":" in path for path in parts)
    assert Fingerprint(Implant()).parts != parts


@pytest.mark.parametrize("wrap", [lambda simulate: simulate, Isolated])
def test_outputs_that_are_no_numbers_are_named_once_and_again_on_resuming(wrap, project):
    code = "import numpy as np\nsimulate = lambda x, rng: dict(y=1, a=np.ones(5), b='ok', c=None)"
    for _ in range(2):
        with warnings.catch_warnings(record=True, action="always") as told:
            assert "a" not in project.run(wrap(project.load(code)))
        (message,) = [str(each.message) for each in told if each.category is UserWarning]
        assert "out: 'b' (the text 'ok'), 'c' (None)" in message


@pytest.mark.parametrize("line", ["warnings.warn('coarse')", "raise ValueError('diverged')"])
def test_quoting_the_script_in_a_warning_or_a_traceback_does_not_make_it_an_input(line, project):
    script = f"""
        import warnings, plomfx
        def simulate(design, rng):
            if (x := rng.random()) < 0.3:
                {line}
            return {{"y": x}}
        print(len(plomfx.propagate(simulate, {{"a": 1}}, COUNT, folder="out", workers=1).runs))
    """
    for count in ("20", "40"):
        project.write({"study.py": script.replace("COUNT", count)})
        done = subprocess.run([sys.executable, "study.py"], capture_output=True, text=True)
        assert done.stdout.split() == [count], done.stderr
