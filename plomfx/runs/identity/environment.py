"""The environment variables that the user's own code has set, which a solver may read unseen."""

import os
import re
import sys
from pathlib import Path

import psutil

from plomfx.runs.watching.dependencies import is_installed

#: These say where and how fast a solver runs, and not what it computes.
_NO_EFFECT = re.compile(r"PATH$|THREADS|DEVICES|LICEN[CS]E|^(PLOMFX|PYTHON|KMP_|OMP|MPL|DISPLAY)")


def variables_set() -> dict[str, str]:
    """Return those that the user's source assigns, or names while they are not as at the start.

    Libraries set variables too, as they happen to be imported.
    """
    source, at_start = "\n".join(_sources()), psutil.Process().environ()
    words = set(re.findall(r"\w+", source))
    assigned = set(re.findall(r"""environ\[["'](\w+)["']\]\s*=(?!=)""", source))
    return {
        name: value
        for name, value in os.environ.items()
        if name in assigned or (name in words and value != at_start.get(name))
        if not _NO_EFFECT.search(name) and not os.path.isdir(value)
    }


def _sources() -> list[str]:
    """Return the text of the user's modules that may set a variable, and a notebook's cells."""
    scopes = [getattr(module, "__dict__", {}) for module in list(sys.modules.values())]
    files = {x for scope in scopes if isinstance(x := scope.get("__file__"), str)}
    own = [x for x in files if x.endswith(".py") and not is_installed(x) and os.path.isfile(x)]
    texts = [Path(file).read_text("utf-8", "replace") for file in own]
    cells = getattr(sys.modules.get("__main__"), "_ih", ())
    return [*(text for text in texts if "environ" in text), *cells]
