"""What a study tells its runs about their files, and what each run tells the study."""

import dataclasses
import math

#: Inputs are files, by their absolute paths, or else one of these followed by a name.
PROGRAM, PACKAGE, LISTING, VARIABLE = "program ", "package ", "files ", "variable "


class ModelChanged(ValueError):
    """The model is no longer the one that the study began with, so the study stops."""


class SharedFile(Exception):
    """Runs cannot be kept apart, since they reach this file outside their own folders."""


@dataclasses.dataclass(frozen=True)
class Site:
    """Where a study's runs take place."""

    #: Tells this study from any other in the same process.
    name: str
    #: The folder in which the study was started, and its time in nanoseconds.
    home: str
    started: int
    #: The folder that gets a folder for each run that writes files.
    runs: str
    #: Whether the study has a folder, and so will be resumed.
    is_stored: bool
    #: Whether the model may write files without Python's knowledge.
    writes_unseen: bool = False
    #: Whether the runs stay in the user's folder: they come one at a time, or ranks share each.
    in_place: bool = False

    @property
    def most_bytes(self) -> float:
        """A larger file is not read for its digest. Its time serves within a single study."""
        return math.inf if self.is_stored else 1e6


@dataclasses.dataclass
class Trace:
    """What a run read and wrote. Its own scratch files have the paths that they stand for."""

    #: The digest of each input that it read, and of each that it may have read.
    read: dict[str, str] = dataclasses.field(default_factory=dict)
    named: dict[str, str] = dataclasses.field(default_factory=dict)
    #: Those of them that it reached by a relative path.
    relative: set[str] = dataclasses.field(default_factory=set)
    #: What it wrote outside its own folder, and those of these files that it then read.
    products: set[str] = dataclasses.field(default_factory=set)
    read_back: set[str] = dataclasses.field(default_factory=set)
    #: The products that it was not seen to write. They only changed while it ran.
    presumed: set[str] = dataclasses.field(default_factory=set)
    #: What it wrote in its own folder, and where each file is kept, if it is.
    scratch: dict[str, str | None] = dataclasses.field(default_factory=dict)
    #: The files that it read after a solver, by whether the solver had written them.
    results: set[str] = dataclasses.field(default_factory=set)
    leftovers: set[str] = dataclasses.field(default_factory=set)
    #: A file that it reached both in its own folder and in the user's, which spoils the run.
    confused: str = ""
    #: When it had its products to itself, as far as it knows, in nanoseconds.
    began: int = 0
    ended: int = 0

    def include(self, other: "Trace") -> None:
        """Add the files of a part of the run that took place in another process."""
        for name, files in vars(other).items():
            if isinstance(files, dict | set):
                getattr(self, name).update(files)
