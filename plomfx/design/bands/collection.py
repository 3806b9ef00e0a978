"""The bands of all the arrays of some runs."""

from collections.abc import Iterator, Mapping, Sequence

from plomfx.design.bands.band import Band
from plomfx.design.numbers import aligned
from plomfx.io.names import listed, unknown_name
from plomfx.runs import Arrays, family_of
from plomfx.units import Units

LEVEL = 0.9


class Bands(Mapping[str, Band]):
    """The :class:`Band` of each array that is no abscissa, worked out when it is first asked for.

    One whose runs cannot be compared is not listed. Asking for it raises ValueError with the cause.

    Args:
        rows: The positions of independent runs in the table of runs, with those that failed.
        label: Which runs they are, as in "at width = 2".
    """

    def __init__(
        self, arrays: Arrays, rows: Sequence[int], level: float = LEVEL, label: str = ""
    ) -> None:
        if not 0 < level < 1:
            raise ValueError(f"the level of a band must lie between 0 and 1, not {level!r}")
        self.arrays, self.rows, self.level, self.label = arrays, rows, level, label
        self._found: dict[str, Band | str] = {}
        abscissae = {x for name, x in arrays.abscissae.items() if name in arrays and x != name}
        #: The arrays that are to have a band.
        self.names = [name for name in arrays if name not in abscissae and len(rows)]

    def find(self, name: str) -> Band | str:
        """Return an array's band, or else a sentence on why it has none."""
        if name not in self._found:
            try:
                self._found[name] = Band.of(family_of(self.arrays, name, self.rows), self.level)
            except ValueError as error:
                self._found[name] = f"{error}."
        return self._found[name]

    @property
    def notices(self) -> list[str]:
        """What was done to the arrays, and why any has no band. Arrays share a sentence."""
        about: dict[str, list[str]] = {}
        for name in self.names:
            found = self.find(name)
            for note in [found] if isinstance(found, str) else found.notes:
                about.setdefault(note.replace(repr(name), "\0", 1), []).append(repr(name))
        unknown = (
            f"An abscissa or a mesh is given for {name!r}, but no run has such an array."
            for name in self.arrays.lies_on
            if name not in self.arrays
        )
        return [*(note.replace("\0", listed(names)) for note, names in about.items()), *unknown]

    def lines(self, units: Units) -> list[str]:
        """Return a heading and a line for each band, or nothing if there is none."""
        rows = aligned([(name, band.describe(units)) for name, band in self.items()])
        return [f"Arrays {self.label}".strip() + ":", *rows] if rows else []

    def __getitem__(self, name: str) -> Band:
        if name not in self.arrays:
            raise KeyError(unknown_name("array", name, self.arrays))
        if isinstance(found := self.find(name), str):
            raise ValueError(found)
        return found

    def __contains__(self, name: object) -> bool:
        return name in self.names and isinstance(self.find(str(name)), Band)

    def __iter__(self) -> Iterator[str]:
        return (name for name in self.names if name in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __repr__(self) -> str:
        return f"<bands of {self.names} from {len(self.rows)} runs>"
