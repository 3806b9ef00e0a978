import os
import sys
import warnings

import numpy as np
import pytest
from hypothesis import settings

from plomfx import cli

# Test processes share the cores, so idle threads should sleep and not spin.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")

settings.register_profile("plomfx", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("plomfx")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def command(monkeypatch, capsys, tmp_path):
    """Run ``plomfx`` in this process, in an empty folder. Return its status and what it printed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(warnings, "showwarning", warnings.showwarning)

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["plomfx", *map(str, words)])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        return stop.value.code or 0, "".join(capsys.readouterr())

    return run
