"""Asking the server, which is started on first use and ends with this process."""

import atexit
import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from typing import Any

import numpy as np

from plomfx.fem.scripts.job import Job

#: The variable of the environment that sets a script's time limit.
TIME_VARIABLE = "PLOMFX_GMSH_SECONDS"
_SCRIPT_SECONDS, _MESHING_FACTOR = 60.0, 10
_GRACE_SECONDS = 2
#: A process that forks has one thread. The last two keep libraries from reading about the machine.
_ENVIRONMENT = {
    "OPENBLAS_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    "KMP_TOPOLOGY_METHOD": "flat",
    "TZ": "UTC0",
}

# Two packages are left empty, since their __init__ would load pandas and DOLFINx, and start MPI.
_START = """
import sys, types
folder, *sys.path[:] = sys.argv[1:]
for name in ("fem", "io"):
    sys.modules[f"plomfx.{name}"] = package = types.ModuleType(f"plomfx.{name}")
    package.__path__ = [f"{folder}/../{name}"]
from plomfx.fem.scripts.server import serve
serve()
"""


class Refusal(ValueError):
    """A script does what none may do, whatever its constants."""


def time_limits(is_cad: bool = False) -> tuple[float, float]:
    """Return the seconds for a script's own statements or a CAD file, and those for meshing."""
    text = os.environ.get(TIME_VARIABLE) or str(_SCRIPT_SECONDS)
    if not text.replace(".", "", 1).isdecimal() or not float(text):
        raise ValueError(f"{TIME_VARIABLE} must be a positive number of seconds: {text!r}")
    return float(text) * (_MESHING_FACTOR if is_cad else 1), float(text) * _MESHING_FACTOR


def run(job: Job) -> dict[str, Any]:
    """Return a job's answer, in which "error" tells of a mistake in the script."""
    name = Path(job.path).name
    reply, data = _server.ask(job._asdict())
    for is_late, seconds, step in zip(reply["is_late"], job.seconds, ("read", "mesh"), strict=True):
        if is_late:
            raise Refusal(
                f"gmsh did not {step} {name} within {seconds:g} s; if it needs longer, set "
                f"{TIME_VARIABLE} to more than {time_limits()[0]:g}"
            )
    if reply["status"] == -signal.SIGSYS:
        raise Refusal(
            f"{name} tries to run a program, which a .geo file may not do; remove any SystemCall, "
            "OnelabRun or ExternalProcess from it and from the files that it reads"
        )
    if (status := reply["status"]) is not None:
        cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        return {"error": f"gmsh crashed on {name}: {cause}", "read": []}
    # The answer is plain data, so that it could do no harm even if a script had made it.
    start = data.index(b"\n") + 1
    answer, arrays = json.loads(data[:start]), []
    if "refusal" in answer:
        raise Refusal(answer["refusal"])
    for dtype, shape in answer["arrays"]:
        arrays.append(np.frombuffer(data, dtype, int(np.prod(shape)), start).reshape(shape))
        start += arrays[-1].nbytes
    if reply["fault"]:
        answer["error"] = f"{name}: {reply['fault']}"
    return answer | {"arrays": arrays, "missing": reply["missing"]}


def default_options(kinds: dict[str, str]) -> dict[str, Any]:
    """Return the values that options have in a gmsh that has just started."""
    return _server.ask({"options": kinds})[0]


class _Server:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen | None = None
        os.register_at_fork(after_in_child=self._forget)
        atexit.register(self._stop)

    def _forget(self) -> None:
        """A forked process needs a server of its own, and must not keep its parent's alive."""
        self._lock = threading.Lock()
        if process := self._process:
            self._process, process.returncode = None, 0
            _hang_up(process)

    def ask(self, request: dict[str, Any]) -> tuple[dict[str, Any], bytes]:
        with self._lock:
            if self._process is None or self._process.poll() is not None:
                self._stop()
                self._process = self._start()
            requests, replies = self._process.stdin, self._process.stdout
            assert requests and replies
            try:
                os.write(requests.fileno(), json.dumps(request).encode() + b"\n")
                if not (line := replies.readline()):
                    self._log.seek(0)
                    log = self._log.read().decode(errors="replace").strip()
                    raise RuntimeError(f"the process that runs gmsh ended: {log[-500:]}")
                reply, size = json.loads(line)
                data = bytearray()
                while len(data) < size and (part := replies.read(size - len(data))):
                    data += part
                return reply, bytes(data)
            except BaseException:
                self._stop()
                raise

    def _start(self) -> subprocess.Popen:
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        folder = Path(__file__).parents[1]
        paths = [*map(os.path.abspath, sys.path), str(folder.parents[1])]
        return subprocess.Popen(
            [sys.executable, "-P", "-c", _START, str(folder), *paths],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            bufsize=0,
            cwd="/",
            env=os.environ | _ENVIRONMENT,
            # Ctrl-C is for the caller to act on.
            process_group=0,
        )

    def _stop(self) -> None:
        if process := self._process:
            self._process = None
            self._log.close()
            _hang_up(process)
            try:
                process.wait(_GRACE_SECONDS)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()


def _hang_up(process: subprocess.Popen) -> None:
    """The server ends when its input does."""
    assert process.stdin and process.stdout
    process.stdin.close()
    process.stdout.close()


_server = _Server()
