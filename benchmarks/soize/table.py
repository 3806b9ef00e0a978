"""The table of results: a row for each figure of each benchmark."""

from dataclasses import dataclass

import numpy as np

HEAD = "| # | figure | plomfx | Soize | |\n|---|---|---|---|---|"


@dataclass(frozen=True)
class Row:
    figure: str
    #: A number, a list of numbers or words.
    ours: object
    #: The same, or None where his listing prints nothing.
    his: object = None
    #: Whether ours meets its target, or None where it has none.
    met: bool | None = None

    @classmethod
    def within(cls, figure, ours, his, share):
        return cls(figure, ours, his, bool(np.allclose(ours, his, rtol=share, atol=0)))

    def line(self, number):
        verdict = {None: "", True: "met", False: "**missed**"}[self.met]
        return f"| {number} | {self.figure} | {_text(self.ours)} | {_text(self.his)} | {verdict} |"


def _text(value):
    if value is None or isinstance(value, str):
        return value or ""
    return ", ".join(f"{x:,.0f}" if abs(x) >= 1000 else f"{x:.4g}" for x in np.ravel(value))
