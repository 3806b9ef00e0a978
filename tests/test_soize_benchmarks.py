"""The benchmarks' code, on a checkout of the same layout that holds data of our own."""

import numpy as np
import pytest
from scipy.io import savemat

from benchmarks import datasets
from benchmarks.soize import peer
from benchmarks.soize.__main__ import main
from benchmarks.soize.checkout import Benchmark

STATED = {"n_q": 2, "n_w": 1, "ind_scaling": 1, "error_PCA": "1.0e-06", "comp_ref": 0.1}
STATED |= {"f0_ref": 4, "M0transient": 30, "nbMC": 10, "ind_constraints": 2, "minVarH": 0.95}
RESULTS = """
 nu    = 3
 nbmDMAP = 4
 step_epsilonDIFF = 1.0e+03
 epsilonDIFF = 5.0e+02
 err_iter = 0.5
 Convergence of the iteration
   iter     = 12
   err_iter = 2.5e-03
 d^2(m_opt)_ar = 9.9e-01
 errors
 mu  J

  1  -2.5e-01

  2   3
 end
  4   5
"""
HIS_SCRIPT = """
import time
from mainWorkflow_Data_Workflow1 import *
nbworkers = 96
assert time.time is time.process_time and nbworkers == 1 and not ind_plot + ind_parallel
with open("listing.txt", "w") as listing:
    for task in range(14):
        print(f"Elapsed time for Task{task}_A\\n Elapsed Time = {task * iter_limit}", file=listing)
"""


@pytest.fixture
def folder(tmp_path, monkeypatch, rng):
    (folder := tmp_path / "Benchmark5_Helix").joinpath("Results").mkdir(parents=True)
    stated = "".join(f" {name}   = {value}\n" for name, value in STATED.items())
    (folder / "Results" / "listing.txt").write_text(stated + RESULTS)
    savemat(folder / "FileMatRxxData.mat", {"MatRxx_data": datasets.helix(60, rng).T})
    monkeypatch.setenv("PLOMFX_SOIZE", str(tmp_path))
    return folder


def test_the_table_sets_each_figure_against_the_listing(folder, capsys):
    main(["--only", "5"])
    lines = (line.strip("|").split("|") for line in capsys.readouterr().out.splitlines()[2:])
    rows = {figure.strip(): [x.strip() for x in rest] for _, figure, *rest in lines}
    assert rows["ν"] == ["3", "3", "met"] and rows["m"] == ["4", "4", "met"]
    assert rows["d²"][1:] == ["0.99", "**missed**"] and rows["ε"][1:] == ["500", "met"]
    assert rows["error of the constraints"][1] == "0.0025" and rows["iterations"][1] == "12"


def test_a_table_of_the_listing_ends_at_the_next_words(folder):
    np.testing.assert_array_equal(Benchmark.find(5).table("errors"), [[1, -0.25], [2, 3]])


def test_a_missing_checkout_or_benchmark_is_named(folder, monkeypatch):
    with pytest.raises(SystemExit, match="has no Benchmark1_"):
        main([])
    monkeypatch.delenv("PLOMFX_SOIZE")
    with pytest.raises(SystemExit, match=r"PLOMFX_SOIZE must name .* it is not set"):
        main(["--only", "5"])


def test_the_peer_runs_in_a_copy_with_its_extra_steps_off(folder):
    names = [*(f"ind_{name}" for name in peer.OFF), "iter_limit", "iter_relax2"]
    (folder / "mainWorkflow_Data_Workflow1.py").write_text("".join(f"{x} = 9\n" for x in names))
    (folder / "run.py").write_text(HIS_SCRIPT)
    before = {path: path.stat().st_mtime_ns for path in folder.rglob("*")}
    assert peer.his_times(Benchmark.find(5), 2) == {task: 2 * task for task in peer.TASKS}
    assert {path: path.stat().st_mtime_ns for path in folder.rglob("*")} == before
