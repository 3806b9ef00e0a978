"""Kernels are cached, and stay right on other processors."""

import os
import platform
import shutil
import subprocess
import sys

import pytest

from tests.helpers import ROOT

WORK = """
import numpy as np
from numba.core import event
with event.install_recorder("numba:compile") as compiled:
    from plomfx.fields import ElasticityField
    ElasticityField(np.eye(6), 0.3, 0.5).sample(np.zeros((3, 3)), np.random.default_rng(0))
    {}
print(len(compiled.buffer))
"""
MORE = """import plomfx; from plomfx.fem import box_mesh, homogenize
    rows, cube = np.random.default_rng(0).random((60, 2)), box_mesh((1, 1, 1), (9, 9, 9))
    plomfx.PLoM(random_state=0).fit(rows).given({0: [0.5]}).std()
    [homogenize(cube, np.eye(6), boundary=x) for x in ("affine", "periodic")]"""


def compilations(more="", launcher=(), **options):
    command = [*launcher, sys.executable, "-c", WORK.format(more)]
    return [int(x) for x in subprocess.check_output(command, text=True, **options).split()]


def test_a_second_run_compiles_nothing_alone_or_under_mpi():
    compilations(MORE)
    assert compilations(MORE, ["mpiexec", "-n", "2"]) in ([0, 0], [0])


def test_an_install_that_cannot_be_written_to_caches_for_the_user(tmp_path):
    shutil.copytree(
        ROOT / "plomfx", tmp_path / "plomfx", ignore=shutil.ignore_patterns("__pycache__")
    )
    # A file in the cache's place stops even root from writing there.
    for package in (tmp_path / "plomfx").rglob("__init__.py"):
        (package.parent / "__pycache__").touch()
    environment = os.environ | {
        "PYTHONPATH": str(tmp_path),
        "XDG_CACHE_HOME": str(tmp_path / "cache"),
    }
    environment.pop("NUMBA_CACHE_DIR", None)
    first, second = (compilations(cwd=tmp_path, env=environment) for _ in range(2))
    assert first[0] > 0 and second == [0]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="AVX2 is an x86 feature")
def test_the_kernels_are_right_without_avx_512():
    tests = [
        "test_simd.py",
        "learning/test_drift.py",
        "fem/test_elasticity.py::test_patch_test",
        "surrogates/test_smoother.py",
    ]
    environment = os.environ | {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma"}
    command = [sys.executable, "-m", "pytest", "-q", "-n0", "-p", "no:cacheprovider", *tests]
    finished = subprocess.run(
        command, cwd=ROOT / "tests", env=environment, capture_output=True, text=True
    )
    assert finished.returncode == 0, finished.stdout
