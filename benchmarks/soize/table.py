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


def basis_rows(benchmark, model):
    """Yield ν, m and ε. His ε is the first of a grid to meet the jump, and ours the least."""
    yield Row.within("ν", np.sum(model.components_), benchmark.last("nu"), 0)
    is_parted = len(model.partition_) > 1
    if is_parted:
        kept = np.array(model.components_) > 1
        sizes, widths = (np.array(x)[kept] for x in (model.basis_size_, model.kernel_width_))
        his = (np.array(benchmark.listed(x))[kept] for x in ("nbmDMAPj", "epsilonDIFFj"))
    else:
        sizes, widths = model.basis_size_, model.kernel_width_
        his = (benchmark.last(x) for x in ("nbmDMAP", "epsilonDIFF"))
    yield Row.within("m", sizes, next(his), 0)
    gaps = (width := next(his)) - widths
    is_met = np.all((gaps > -1e-4 * width) & (gaps < benchmark.last("step_epsilonDIFF")))
    yield Row("ε", widths, width, bool(is_met))


def _text(value):
    if value is None or isinstance(value, str):
        return value or ""
    return ", ".join(f"{x:,.0f}" if abs(x) >= 1000 else f"{x:.4g}" for x in np.ravel(value))
