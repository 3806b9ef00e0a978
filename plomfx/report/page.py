"""One HTML file with its pictures inside. All text is escaped."""

import base64
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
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
        buffer = io.BytesIO()
        figure.savefig(buffer, format="png", dpi=110)
        return cls(buffer.getvalue(), caption)

    @property
    def address(self) -> str:
        return "data:image/png;base64," + base64.b64encode(self.png).decode()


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
