"""What plomfx keeps in a study's folder, and whether it may write there."""

import os
from collections.abc import Iterable
from pathlib import Path

from plomfx.io.ownership import check_replaceable, set_aside, withdraw

#: The files that every study writes.
_COMMON_FILES = ("failures.log", "runs.csv", "report.html", "result.json")
#: All that any study writes. The last two go last, as they vouch for results without digests.
RESULT_FILES = (
    *(f"{name}.vtu" for name in ("optimum", "fields", "maps", "cube", "learned", "specimen")),
    "front.csv",
    "summary.csv",
    "learned.csv",
    "weights.npy",
    *_COMMON_FILES,
)
#: The names of the tables and ParaView files of arrays start with this.
BANDS = "bands-"
#: Each run's folder holds this from the start, which marks the folder as a run's.
LOG_NAME = "plomfx.log"


def check_folder(folder: str | Path, *names: str, inputs: Iterable[Path | None] = ()) -> None:
    """Refuse, before any run, a folder where a study's results would cost the user a file.

    Args:
        names: The files that the study writes, besides those that every study does.
        inputs: The files that it reads.
    """
    results = {Path(folder).resolve() / name for name in RESULT_FILES}
    for path in filter(None, inputs):
        if path.resolve() in results:
            raise ValueError(f"the results would overwrite {path}; choose another folder")
    check_replaceable(folder, [*names, *_COMMON_FILES])


def result_files(folder: str | Path) -> list[str]:
    """Return the names that results in a folder may have."""
    return [*(path.name for path in Path(folder).glob(f"{BANDS}*")), *RESULT_FILES]


def withdraw_results(folder: str | Path) -> None:
    """Delete the results that plomfx wrote in a folder, once they answer an earlier question."""
    withdraw(folder, result_files(folder))


def check_run_folders(parent: Path) -> None:
    """Refuse, before any run, a ``parent`` where something else has the name of a run's folder."""
    if os.path.lexists(parent) and not parent.is_dir():
        raise ValueError(_in_the_way(parent))
    for path in parent.glob("[0-9]" * 5 + "*"):
        if path.name.isdecimal() and _is_users(path):
            raise ValueError(_in_the_way(path))


def new_run_folder(parent: Path, number: int) -> Path:
    """Make a run's folder, with only an empty log in it. An earlier attempt's is set aside.

    If a user's folder has its name, it takes another, since an error would count against a design.
    """
    folder = parent / f"{number:05}"
    while _is_users(folder):
        folder = folder.with_name(f"{folder.name}_")
    if _is_used(folder):
        set_aside(folder)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / LOG_NAME).write_bytes(b"")
    return folder


def _is_used(folder: Path) -> bool:
    try:
        return folder.is_symlink() or any(folder.iterdir())
    except FileNotFoundError:
        return False
    except NotADirectoryError:
        return folder.exists()


def _is_users(folder: Path) -> bool:
    return _is_used(folder) and not (folder / LOG_NAME).exists()


def _in_the_way(path: Path) -> str:
    return f"{path} exists, and plomfx did not make it; move it, or choose another folder"
