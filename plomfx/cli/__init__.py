"""The ``plomfx`` command. Each subcommand imports what it needs, so that help is quick."""

import errno
import os
import sqlite3
import sys
import traceback
import warnings
from typing import Annotated, Any, NoReturn

import typer

import plomfx
from plomfx.cli import field, learning, studies, study_file, suggest
from plomfx.cli.common import say

_FINITE_ELEMENT_MODULES = ("dolfinx", "gmsh", "ufl", "basix", "petsc4py", "mpi4py", "pyvista")
_INSTALL = "conda install -c conda-forge fenics-dolfinx=0.11 python-gmsh=4.15 pyvista mesalib"

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
for command in (
    study_file.init,
    study_file.preview,
    study_file.optimize,
    study_file.run,
    suggest.suggest,
    learning.learn,
    learning.predict,
    learning.impute,
    learning.sensitivity,
    field.field,
    studies.implant,
    studies.rve,
    studies.plate,
    studies.interphase,
):
    app.command()(command)


@app.callback(invoke_without_command=True)
def overview(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False,
) -> None:
    """Design and inference under uncertainty when each simulation is expensive."""
    if version or context.invoked_subcommand is None:
        typer.echo(f"plomfx {plomfx.__version__}" if version else context.get_help())
        raise typer.Exit


def main() -> None:
    """Run a command. What a user can put right ends in one line, not in a traceback."""
    warnings.showwarning = _warn
    try:
        _meet_launcher()
        status = app(standalone_mode=False)
    except typer.TyperException as error:
        _fail(" ".join(error.format_message().split()), 2)
    except ModuleNotFoundError as error:
        if error.name not in _FINITE_ELEMENT_MODULES:
            _fail(traceback.format_exc(), 1)
        _fail(f"this needs {error.name}. Use a checkout's run.py, or: {_INSTALL}", 1)
    except sqlite3.Error as error:
        _fail(f"cannot use the run store: {error}. If the disk is full, make room and resume", 1)
    except OSError as error:
        is_full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        _fail(f"{error}" + ". Make room, and a study resumes with the same command" * is_full, 1)
    except (ValueError, RuntimeError) as error:
        _fail(str(error), 1)
    except MemoryError as error:
        _fail(f"the machine ran out of memory; try fewer --workers. {error}", 1)
    except Exception:
        _fail(traceback.format_exc(), 1)
    if status == 130:
        _fail("interrupted; a study resumes with the same command", 130)
    sys.exit(status)


def _meet_launcher() -> None:
    """Check a launcher before DOLFINx starts MPI, which aborts under the wrong one."""
    if any(name.endswith(("_RANK", "_PROCID")) for name in os.environ):
        from plomfx.runs.executors.mpi import launched_world

        launched_world()


def _warn(message: Warning | str, *_: Any, **__: Any) -> None:
    say(f"Warning: {message}", error=True)


def _fail(message: str, status: int) -> NoReturn:
    from plomfx.runs.executors.mpi import stop_all_ranks

    stop_all_ranks(f"plomfx: {message}", status)
