"""What some runs at one design add up to, and the file that holds it."""

import json
import zipfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from plomfx.io import replacing
from plomfx.machine import check_memory
from plomfx.runs.tallies.offers import Offer
from plomfx.runs.tallies.sketch import ENTRY_BYTES, Sketch

FORMAT_VERSION = 1


@dataclass
class Totals:
    #: The seconds of each run in them, by its number. A run that was made again has other seconds.
    runs: dict[int, float] = field(default_factory=dict)
    frame: Mapping[str, np.ndarray] = field(default_factory=dict)
    sketches: dict[str, Sketch] = field(default_factory=dict)
    #: For each event, the number of runs in which it happened at each entry.
    hits: dict[str, np.ndarray] = field(default_factory=dict)

    def add(self, run: int, seconds: float, offer: Offer, events: Mapping[str, np.ndarray]) -> None:
        if not self.runs:
            size = sum(map(len, offer.arrays.values()))
            check_memory(size * ENTRY_BYTES, f"the statistics of {size:,} values in each run")
            self.frame = offer.frame
            self.sketches = {name: Sketch(len(x)) for name, x in offer.arrays.items()}
            self.hits = {name: np.zeros(len(x), np.uint32) for name, x in events.items()}
        for name, sketch in self.sketches.items():
            sketch.add(offer.arrays[name])
        for name, hits in self.hits.items():
            hits += events[name]
        self.runs[run] = seconds

    def has_frame(self, frame: Mapping[str, np.ndarray]) -> bool:
        own = self.frame
        return own.keys() == frame.keys() and all(np.array_equal(own[x], frame[x]) for x in own)

    @property
    def is_exact(self) -> bool:
        return all(sketch.is_exact for sketch in self.sketches.values())

    def offers(self) -> Iterator[tuple[int, Offer]]:
        """Yield each run's number and arrays again, as long as the totals are exact."""
        for position, run in enumerate(self.runs):
            arrays = {name: sketch.run(position) for name, sketch in self.sketches.items()}
            yield run, Offer(self.frame, arrays)

    def save(self, path: Path) -> None:
        header = {"format": FORMAT_VERSION, "runs": list(self.runs.items())}
        names = {"frame": [*self.frame], "sketches": [*self.sketches], "hits": [*self.hits]}
        arrays = {"header": np.frombuffer(json.dumps(header | names).encode(), np.uint8)}
        arrays |= {f"frame/{i}": x for i, x in enumerate(self.frame.values())}
        arrays |= {f"hits/{i}": x for i, x in enumerate(self.hits.values())}
        for i, sketch in enumerate(self.sketches.values()):
            arrays |= {f"sketches/{i}/{name}": x for name, x in sketch.state().items()}
        with replacing(path) as scratch:
            np.savez(scratch, allow_pickle=False, **arrays)

    @classmethod
    def load(cls, path: Path) -> "Totals":
        """A file that is missing, damaged or of another format holds no runs."""
        try:
            with open(path, "rb") as stream, np.load(stream, allow_pickle=False) as file:
                header = json.loads(file["header"].tobytes())
                return cls._of_file(header, file) if header["format"] == FORMAT_VERSION else cls()
        except (FileNotFoundError, zipfile.BadZipFile, EOFError, KeyError, ValueError):
            return cls()

    @classmethod
    def _of_file(cls, header: Mapping[str, list], file: Mapping[str, np.ndarray]) -> "Totals":
        def sketch(prefix: str) -> Sketch:
            own = (key for key in file if key.startswith(prefix))
            return Sketch.of_state({key.removeprefix(prefix): file[key] for key in own})

        return cls(
            dict(header["runs"]),
            {name: file[f"frame/{i}"] for i, name in enumerate(header["frame"])},
            {name: sketch(f"sketches/{i}/") for i, name in enumerate(header["sketches"])},
            {name: file[f"hits/{i}"] for i, name in enumerate(header["hits"])},
        )
