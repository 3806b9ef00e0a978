#!/usr/bin/env python3
"""Run a command in plomfx's environment, which is made on first use.

    python3 run.py plomfx implant
    python3 run.py pytest

The environment lives under ``PLOMFX_HOME`` (default ``~/.cache/plomfx``). Only the standard
library is used here, so that any Python 3.8 or later can start it.
"""

from __future__ import annotations

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent
SPECIFICATION = CHECKOUT / "environment.yml"

FETCH_MICROMAMBA = """
import asyncio, sys, rattler

async def fetch():
    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], ["micromamba"], virtual_packages=machine)
    await rattler.install(records, sys.argv[1], show_progress=False)

asyncio.run(fetch())
"""


def call(*command: str | Path) -> None:
    """Run one set-up step, keeping standard output free for the user's command."""
    subprocess.run([str(word) for word in command], check=True, stdout=sys.stderr)


def find_micromamba(home: Path) -> Path:
    """Return micromamba from the PATH, or else from conda-forge by way of py-rattler."""
    installed = shutil.which("micromamba")
    if installed:
        return Path(installed)
    fetched = home / "micromamba" / "bin" / "micromamba"
    if not fetched.exists():
        with tempfile.TemporaryDirectory() as scratch:
            python = Path(scratch, "bin", "python")
            call(sys.executable, "-m", "venv", scratch)
            call(python, "-m", "pip", "install", "--quiet", "py-rattler")
            call(python, "-c", FETCH_MICROMAMBA, home / "micromamba")
    return fetched


def ensure_environment(home: Path) -> Path:
    """Return the environment for this ``environment.yml``, making it if it is not complete."""
    digest = hashlib.sha256(SPECIFICATION.read_bytes()).hexdigest()
    prefix = home / f"env-{digest[:12]}"
    stamp = prefix / "plomfx-stamp"
    if stamp.exists():
        return prefix
    home.mkdir(parents=True, exist_ok=True)
    with open(home / "setup.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if stamp.exists():
            return prefix
        print(f"Setting up {prefix} (once: a few minutes, about 5 GB).", file=sys.stderr)
        shutil.rmtree(prefix, ignore_errors=True)
        create: list[str | Path] = ["create", "--yes", "--quiet", "--root-prefix", home / "mamba"]
        call(find_micromamba(home), *create, "--prefix", prefix, "--file", SPECIFICATION)
        install = [
            "install",
            "--quiet",
            "--no-deps",
            "--no-build-isolation",
            "--root-user-action=ignore",
        ]
        call(prefix / "bin" / "python", "-m", "pip", *install, "--editable", CHECKOUT)
        stamp.write_text(digest)
    return prefix


def put_first(variable: str, folder: Path) -> None:
    os.environ[variable] = os.pathsep.join(filter(None, [str(folder), os.environ.get(variable)]))


def main(command: list[str]) -> None:
    if not command or command[0] in ("-h", "--help"):
        print(__doc__)
        return
    home = Path(os.environ.get("PLOMFX_HOME") or "~/.cache/plomfx").expanduser().resolve()
    os.environ["PYTHONNOUSERSITE"] = "1"
    try:
        put_first("PATH", ensure_environment(home) / "bin")
        # Checkouts share the environment, and each must import its own code.
        put_first("PYTHONPATH", CHECKOUT)
        os.execvp(command[0], command)
    except subprocess.CalledProcessError as error:
        sys.exit(f"run.py: set-up failed in {error.cmd[0]}; the same command tries again.")
    except OSError as error:
        sys.exit(f"run.py: cannot run {command[0]}: {error}")


if __name__ == "__main__":
    main(sys.argv[1:])
