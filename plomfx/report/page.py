"""One HTML file with its pictures inside. All text is escaped."""

import base64
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import pandas as pd
from matplotlib import ticker
from matplotlib.axis import Axis
from matplotlib.figure import Figure

import plomfx
from plomfx.io import replacing


@dataclass(frozen=True)
class Picture:
    png: bytes
    caption: str
    #: What ``viewer.js`` draws in its place, where a page may run scripts.
    turnable: Mapping[str, Any] | None = None

    @classmethod
    def of(cls, figure: Figure, caption: str) -> "Picture":
        for panel in figure.axes:
            _mark_few_decades(panel.xaxis)
            _mark_few_decades(panel.yaxis)
        buffer = io.BytesIO()
        figure.savefig(buffer, format="png", dpi=110)
        return cls(buffer.getvalue(), caption)

    @property
    def address(self) -> str:
        return "data:image/png;base64," + base64.b64encode(self.png).decode()


def _mark_few_decades(axis: Axis) -> None:
    """On a short logarithmic axis, matplotlib's labels, such as 3 × 10¹, run into each other."""
    is_usual = isinstance(axis.get_major_formatter(), ticker.LogFormatter)
    if axis.get_scale() == "log" and is_usual:
        if (decades := np.ptp(np.log10(axis.get_view_interval()))) < 2:
            steps = ticker.LogLocator(subs=(1, 3) if decades > 1.4 else (1, 2, 5))
            axis.set_major_locator(steps if decades > 0.8 else ticker.MaxNLocator(4))
            axis.set_major_formatter("{x:g}")
        axis.set_minor_formatter(ticker.NullFormatter())


@dataclass(frozen=True)
class Section:
    """A heading, and then paragraphs, tables and pictures in order."""

    heading: str
    items: Sequence[str | pd.DataFrame | Picture]
    #: A sentence that stands out above them, and whether it is good news, bad news or neither.
    verdict: str = ""
    is_good: bool | None = None


def write_page(
    path: str | Path,
    title: str,
    sections: Sequence[Section],
    notices: Sequence[str] = (),
    subtitle: str = "",
) -> None:
    """Write the page. ``notices`` stand out above the sections."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("plomfx", "report"), autoescape=True
    )
    environment.tests["picture"] = lambda item: isinstance(item, Picture)
    html = environment.get_template("page.html").render(
        title=title,
        subtitle=subtitle,
        sections=sections,
        notices=notices,
        version=plomfx.__version__,
    )
    with replacing(path) as scratch:
        scratch.write_text(html, encoding="utf-8")
