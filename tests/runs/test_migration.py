import contextlib
import json
import shutil
import sqlite3
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import plomfx
from plomfx.checks import Check
from plomfx.runs import FIDELITY, WEIGHT, RunStore
from plomfx.runs.run import Outcome
from tests.helpers import ROOT

pytestmark = pytest.mark.filterwarnings("ignore:.*left out")
FIXTURES = ROOT / "tests" / "fixtures"
MODEL = (FIXTURES / "stored_model.py").read_text()
PROBLEM = plomfx.DesignProblem({"x": (0, 1)}, plomfx.mean("y"))


def optimize(folder, model=MODEL, **options):
    exec(model, scope := {"__name__": "__main__"})
    options = {"budget": 200, "random_state": 3, "workers": 1, "progress": False, **options}
    return plomfx.optimize(PROBLEM, scope["Full"](), cheap=scope["cheap"], folder=folder, **options)


def stored(name, folder):
    return shutil.copy(FIXTURES / f"{name}.sqlite", folder / "runs.sqlite")


def query(path, statement):
    with contextlib.closing(sqlite3.connect(path)) as database:
        return database.execute(statement).fetchall()


def version(path):
    return query(path, "PRAGMA user_version")[0][0]


def assert_holds(folder, rows, has_pairs=True):
    """Compare a store with rows of format 1, read by that format's own description."""
    with RunStore.open(folder, {}, 0) as store:
        table, failures = store.table().set_index("run"), store.failures()
        pending = {run.number: run for run in store.pending()}
        assert store.planned() == len(rows) == len(table) + len(pending)
        assert store.simulator_seconds() == pytest.approx(sum(row[-1] or 0 for row in rows))
    for run, batch, stage, realization, design, outputs, _ in rows:
        is_mirrored, design = has_pairs and realization % 2 == 1, json.loads(design)
        if outputs is None:
            x = pending[run]
            assert ("cheap " * x.fidelity + x.stage, x.design) == (stage, design)
            assert (x.realization, x.mirrored, x.weight) == (realization, is_mirrored, 1)
            continue
        expected = {"batch": batch, "stage": stage, "realization": realization, **design}
        if isinstance(outcome := json.loads(outputs), str):
            assert failures.pop(run) == outcome
            outcome = {"failure": outcome.partition("\n")[0]}
        expected |= {"mirrored": is_mirrored, **outcome}
        np.testing.assert_equal({name: table.loc[run, name] for name in expected}, expected)
    assert not failures


@pytest.mark.parametrize("state", ["finished", "interrupted"])
def test_format_1_migrates_with_every_run_and_setting(state, tmp_path):
    path = stored(f"search-{state}-format-1", tmp_path)
    rows, before = query(path, "SELECT * FROM runs"), query(path, "SELECT * FROM settings")
    for _ in "while it is translated", "from the new format":
        assert_holds(tmp_path, rows)
        assert version(path) == 2 and dict(query(path, "SELECT * FROM settings")) == dict(before)
    assert query(path, "SELECT DISTINCT stage, fidelity FROM runs WHERE batch = 0 ORDER BY 2") == [
        ("explore", 0),
        ("explore", 1),
    ]


OUTPUTS = st.one_of(
    st.none(),
    st.dictionaries(st.sampled_from("yz"), st.floats()),
    st.text().map(lambda log: f"a cause{log}"),
)
RUNS = st.tuples(st.sampled_from(["explore", "cheap verify"]), st.integers(0, 2**40), OUTPUTS)


@settings(max_examples=12)
@given(runs=st.lists(RUNS, max_size=6), has_pairs=st.booleans())
def test_any_runs_of_format_1_migrate(runs, has_pairs, tmp_path_factory):
    path = stored("search-finished-format-1", tmp_path_factory.mktemp("study"))
    rows = [
        (run, run // 2, stage, number, '{"x": 0.1}', None if x is None else json.dumps(x), 0.5)
        for run, (stage, number, x) in enumerate([("explore", 0, {}), *runs])
    ]
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        database.execute("DELETE FROM runs")
        database.executemany("INSERT INTO runs VALUES (?,?,?,?,?,?,?)", rows)
        statement = "UPDATE settings SET value = ? WHERE name = 'antithetic'"
        database.execute(statement, [json.dumps(has_pairs)])
    assert_holds(path.parent, rows, has_pairs)


def test_an_interrupted_search_of_format_1_ends_as_an_uninterrupted_one(tmp_path):
    path = stored("search-interrupted-format-1", tmp_path)
    before = query(path, "SELECT run, seconds FROM runs WHERE outputs IS NOT NULL")
    resumed, whole = optimize(tmp_path), optimize(None)
    pd.testing.assert_frame_equal(resumed.runs, whole.runs, check_exact=True)
    assert (resumed.objective, resumed.failures) == (whole.objective, whole.failures)
    # A run that had been repeated would have another duration.
    assert len(before) == 14 and query(path, "SELECT run, seconds FROM runs LIMIT 14") == before


@pytest.mark.parametrize("state", ["finished", "interrupted"])
@pytest.mark.parametrize(
    ("change", "cause"),
    [({"random_state": 4}, "seed 3"), ({"model": MODEL.replace("0.5", "0.6")}, "changed since")],
    ids=["seed", "model"],
)
def test_a_folder_that_is_refused_stays_in_format_1(state, change, cause, tmp_path):
    path = stored(f"search-{state}-format-1", tmp_path)
    before = path.read_bytes()
    with pytest.raises(ValueError, match=cause):
        optimize(tmp_path, **change)
    assert path.read_bytes() == before and list(tmp_path.iterdir()) == [path]


def test_runs_from_before_arrays_were_kept_are_named(tmp_path):
    stored("search-interrupted-format-1", tmp_path)
    with RunStore.open(tmp_path, {}, 0) as store:
        store.record(store.pending()[0], Outcome({}, 1, arrays={"curve": np.ones(2)}))
        with pytest.warns(UserWarning, match="2 of the runs that succeeded have no 'curve'"):
            curves = store.arrays([5, 6, 7, 14])["curve"]
    np.testing.assert_equal(curves[:, 0], [np.nan, np.nan, np.nan, 1])


def test_a_stage_that_a_user_called_cheap_is_no_cheap_model(tmp_path):
    path = stored("python-model-format-1", tmp_path)
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        database.execute("UPDATE runs SET stage = 'cheap trials'")
    with RunStore.open(tmp_path, {}, 0) as store:
        assert len(store.numbers("cheap trials")) == 2 and not store.finished()[FIDELITY].any()


@pytest.fixture
def read_only(monkeypatch):
    """A folder's permissions would not hold back a test that runs as root."""
    connect = sqlite3.connect
    monkeypatch.setattr(
        sqlite3, "connect", lambda path, **x: connect(f"{path.as_uri()}?mode=ro", uri=True, **x)
    )


def test_a_finished_study_opens_where_it_cannot_be_written(tmp_path, read_only):
    path = stored("search-finished-format-1", tmp_path)
    result = optimize(tmp_path)
    assert len(result.runs) == 116 and list(result.failures) == [7, 11, 19, 31, 39]
    assert result.design["x"] == pytest.approx(0.50008545) and version(path) == 1


def test_no_run_is_started_where_it_could_not_be_stored(tmp_path, read_only):
    stored("search-interrupted-format-1", tmp_path)
    with pytest.raises(sqlite3.Error, match="readonly"), RunStore.open(tmp_path, {}, 0) as store:
        store.pending()


STOPPED = """
import os, resource, shutil, signal, sqlite3, sys
from plomfx.runs import RunStore

def connect(*arguments, connect=sqlite3.connect, **options):
    connection, steps = connect(*arguments, **options), iter(range(int(moment), -1, -1))
    # So small a cache sends changed pages to the file before they are committed.
    connection.execute("PRAGMA cache_size = 1")
    if how == "kill":
        connection.set_progress_handler(lambda: next(steps) == 0 and os.kill(os.getpid(), 9), 100)
    else:
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (int(moment), int(moment)))
    return connection

sqlite3.connect = connect
for folder in sys.argv[1:]:
    how, moment = os.path.basename(folder).split()
    if not os.fork():
        try:
            with RunStore.open(folder, {}, 0):
                pass
        finally:
            os._exit(0)
    os.wait()
"""


def test_a_kill_or_a_full_disk_at_any_moment_of_the_migration_loses_nothing(tmp_path):
    names = [f"kill {x}" for x in range(0, 80, 2)] + [f"full {x}" for x in range(0, 70_000, 7000)]
    for folder in (folders := [tmp_path / name for name in names]):
        folder.mkdir()
        stored("search-finished-format-1", folder)
    rows = query(folders[0] / "runs.sqlite", "SELECT * FROM runs")
    subprocess.run([sys.executable, "-c", STOPPED, *folders], check=True)
    torn = [x for x in folders if (x / "runs.sqlite-journal").exists()]
    assert torn and {version(x / "runs.sqlite") for x in folders} == {1, 2}
    assert_holds(torn[-1], rows)
    expected = query(torn[-1] / "runs.sqlite", "SELECT * FROM runs")
    for folder in folders:
        with RunStore.open(folder, {}, 0):
            pass
        assert query(folder / "runs.sqlite", "SELECT * FROM runs") == expected


def test_a_study_stored_in_format_2_opens_whole(tmp_path):
    path = stored("study-format-2", tmp_path)
    before = path.read_bytes()
    with RunStore.open(tmp_path, {}, 0) as store:
        runs, arrays = store.finished(), store.arrays([0, 1, 2])
        assert store.seed == 5 and store.failures() == {2: "no convergence\nstep 1"}
        assert store.checks() == [(0, 0, Check("the residual", 1e-7))]
        assert store.in_progress()[["run", "alloy"]].to_numpy().tolist() == [[3, "Ti-6Al-4V"]]
    assert runs[["alloy", "mirrored", FIDELITY, WEIGHT]].to_numpy().tolist() == [
        ["steel", False, 0, 0.5],
        ["steel", True, 2, 1.0],
        ["Ti-6Al-4V", False, 0, 2.0],
    ]
    np.testing.assert_equal(runs["y"].to_numpy(), [1.5, -np.inf, np.nan])
    np.testing.assert_equal(arrays["curve"], [[1, 2, 3], [4, 5, np.nan], [np.nan] * 3])
    assert path.read_bytes() == before
