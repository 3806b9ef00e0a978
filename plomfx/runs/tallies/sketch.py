"""The distribution of each entry of an array over any number of runs, in a fixed memory."""

from collections.abc import Iterator, Mapping

import numpy as np

#: Each entry keeps this many of its smallest values, and as many of its largest.
TAIL = 64
#: The values between them are counted in this many bins.
BINS = 64
#: This many more runs are held before the tails are sorted out.
_SPARE = 32
#: The most bytes that an entry takes.
ENTRY_BYTES = 4 * (2 * TAIL + _SPARE + BINS + 2) + 8 * 4
#: Entries are worked on in blocks that stay in the processor's cache.
_BLOCK = 1024


class Sketch:
    """Sums, both tails, and a histogram of the rest, for each entry in single precision.

    None of them depends on the order in which the runs are added. The sums are carried in two
    doubles each, and a bin's width is the least power of two above 1 / (``BINS`` − 1) of the
    range between the tails. So wider bins are unions of narrower ones, and an outlier costs no
    resolution. Up to 2 ``TAIL`` runs, every value is kept.
    """

    def __init__(self, size: int) -> None:
        self.size, self.count = size, 0
        #: Σx and Σx², each as its rounded value and the rest, with shape (2, 2, entries).
        self._sums = np.zeros((2, 2, size))
        self._room, self._held = np.empty((2 * TAIL + _SPARE, size), np.float32), 0
        #: The (entries, bins) counts, and the least and the greatest value that was counted.
        self._bins = np.zeros((size, BINS), np.uint32)
        self._span = np.zeros((2, size), np.float32)

    def add(self, values: np.ndarray) -> None:
        """Add a run's values, which must be finite."""
        if self._held == len(self._room):
            self._thin()
        self._room[self._held] = values
        row = self._room[self._held].astype(float)
        for (total, rest), term in zip(self._sums, (row, row * row), strict=True):
            # Knuth's TwoSum: what the rounded sum loses is itself a double.
            rounded = total + term
            taken = rounded - total
            rest += (total - (rounded - taken)) + (term - taken)
            total[:] = rounded
        self._held, self.count = self._held + 1, self.count + 1

    @property
    def is_exact(self) -> bool:
        return self.count <= 2 * TAIL

    def run(self, position: int) -> np.ndarray:
        """Return the values that were added in this position, while the sketch ``is_exact``."""
        return self._room[position]

    def mean_and_variance(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the sample's own, with n − 1 below the variance."""
        held, (total, squares) = self._tails(), self._sums.sum(axis=1)
        mean, varies = total / self.count, held.min(axis=0) < held.max(axis=0)
        return mean, varies * (squares - total * mean).clip(0) / (self.count - 1)

    def central_moments(self, highest: int) -> np.ndarray:
        """Return E[(x − E x)^k] for k up to ``highest``. A counted value is at its bin's centre."""
        held, (mean, _) = self._tails(), self.mean_and_variance()
        moments = np.zeros((highest + 1, self.size))
        for block in self._blocks():
            parts: list[tuple[np.ndarray, np.ndarray]] = [(np.sort(held[:, block].T), np.ones(1))]
            if not self.is_exact:
                centres = _edges(self._span[:, block], np.arange(BINS) + 0.5)
                parts.append((centres, self._bins[block]))
            for values, weights in parts:
                deviations, terms = values - mean[block, None], weights * np.ones(values.shape)
                for moment in moments:
                    moment[block] += terms.sum(axis=1) / self.count
                    terms *= deviations
        return moments

    def ordered(self, ranks: np.ndarray) -> np.ndarray:
        """Return the values of these ranks, from 0, with shape (3, ranks, entries).

        The first is the estimate, and the other two enclose the true value: they are the edges
        of its bin, or within a tail the value itself.
        """
        held, counted = self._tails(), self.count - self._held
        found = np.empty((3, len(ranks), self.size))
        for block in self._blocks():
            tails = np.sort(held[:, block], axis=0)
            for i, rank in enumerate(ranks):
                if TAIL <= rank < TAIL + counted:
                    found[:, i, block] = self._in_bins(block, rank - TAIL)
                else:
                    found[:, i, block] = tails[rank - counted * (rank >= TAIL)]
        return found

    def state(self) -> dict[str, np.ndarray]:
        state = {"count": np.array(self.count), "sums": self._sums, "held": self._tails()}
        return state if self.is_exact else state | {"bins": self._bins, "span": self._span}

    @classmethod
    def of_state(cls, state: Mapping[str, np.ndarray]) -> "Sketch":
        sketch = cls(state["held"].shape[1])
        sketch.count, sketch._held = int(state["count"]), len(state["held"])
        sketch._room[: sketch._held], sketch._sums[:] = state["held"], state["sums"]
        if not sketch.is_exact:
            sketch._bins[:], sketch._span[:] = state["bins"], state["span"]
        return sketch

    def _blocks(self) -> Iterator[slice]:
        return (slice(start, start + _BLOCK) for start in range(0, self.size, _BLOCK))

    def _tails(self) -> np.ndarray:
        if self._held > 2 * TAIL:
            self._thin()
        return self._room[: self._held]

    def _thin(self) -> None:
        """Move the held values that are in neither tail to the histogram."""
        for block in self._blocks():
            held = np.sort(self._room[: self._held, block], axis=0)
            self._count(block, held[TAIL:-TAIL])
            self._room[:TAIL, block], self._room[TAIL : 2 * TAIL, block] = held[:TAIL], held[-TAIL:]
        self._held = 2 * TAIL

    def _count(self, block: slice, rising: np.ndarray) -> None:
        bins, span = self._bins[block], self._span[:, block]
        before = span.copy() if self.count > self._held else rising[[0, -1]]
        span[:] = np.minimum(before[0], rising[0]), np.maximum(before[1], rising[-1])
        moved = (np.array(_grid(before)) != _grid(span)).any(axis=0)[:, 0]
        starts = _edges(before[:, moved], np.arange(BINS))
        bins[moved] = _histogram(span[:, moved], starts, bins[moved].ravel())
        bins += _histogram(span, rising.T, None)

    def _in_bins(self, block: slice, rank: int) -> np.ndarray:
        """A bin's values are taken to be evenly spread over it."""
        bins, span = self._bins[block], self._span[:, block]
        rows, through = np.arange(len(bins)), bins.cumsum(axis=1, dtype=np.int64)
        own = (through <= rank).sum(axis=1)
        low, high = _edges(span, own[:, None] + np.arange(2)).T
        share = 1 - (through[rows, own] - rank - 0.5) / bins[rows, own]
        return np.array([low + share * (high - low), low, high])


def _grid(span: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the bins' width, and the first one's start in such widths, each as a column."""
    low, high = span.astype(float)[..., None]
    width = np.ldexp(1.0, np.frexp(np.maximum((high - low) / (BINS - 1), 1e-60))[1])
    return width, np.floor(low / width)


def _edges(span: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Return the values at some places, counted in bins, but none outside the span."""
    width, first = _grid(span)
    return ((first + places) * width).clip(*span[..., None])


def _histogram(span: np.ndarray, values: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """Count each row of ``values`` in its own bins."""
    width, first = _grid(span)
    places = (np.floor(values / width) - first).astype(int) + BINS * np.arange(len(width))[:, None]
    counts = np.bincount(places.ravel(), weights, BINS * len(width))
    return counts.reshape(-1, BINS).astype(np.uint32)
