"""Loads that are smaller than the cells, and the bounds that find them."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plomfx.expressions import Expression
from plomfx.studies.user.part.loads import nodal_forces
from plomfx.studies.user.ranges import Range, range_of
from tests.studies.test_outputs import PLANE, RING, STEEL, model_of

EXPRESSIONS = [
    *(f"{f}(x - y)" for f in ("abs", "sqrt", "exp", "log", "log10", "floor", "ceil")),
    *(f"{arc}{f}(x - y)" for f in ("sin", "cos", "tan") for arc in ("", "a")),
    *(f"{f}(x, y)" for f in ("hypot", "atan2", "min", "max")),
    *(f"x {sign} y" for sign in ["*", "/", "//", "%", "**", "<", ">=", "==", "!="]),
    *(f"x**{power}" for power in (2, 3, -1, -2, 0.5, 0)),
    "-x if not 0 < y < 1 or x > 2 else 2**y",
]
ends = st.lists(st.integers(-16, 16), min_size=2, max_size=2).map(lambda x: np.sort(x) / 4)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(ends, ends)
def test_an_expression_stays_within_its_range(x, y):
    points = dict(zip("xy", np.meshgrid(np.linspace(*x, 17), np.linspace(*y, 17)), strict=True))
    for text in EXPRESSIONS:
        expression = Expression.number(text, "xy")
        low, high, _ = range_of(expression, {"x": Range(*x[:, None]), "y": Range(*y[:, None])})
        values = expression(points)
        # A negative number has a power only at lone exponents.
        values = values[np.isfinite(values) & ((points["x"] >= 0) | (text != "x ** y"))]
        assert ((low - 1e-12 <= values) & (values <= high + 1e-12)).all(), text


def totals(folder, support, loads, **options):
    cases = ", ".join(f"{{ case = {k}, {load} }}" for k, load in enumerate(loads))
    tables = f'{STEEL}\nsupports = [{{ on = "{support}" }}]\nloads = [{cases}]'
    model = model_of(folder, tables, {"mass": "quantity = 'mass'"}, **options)
    body = model.body({})
    return nodal_forces(body, model.setting({})).sum(axis=1)[:, -1]


def test_a_small_load_on_a_solid_keeps_its_total(tmp_path):
    distance = "hypot(x - 5.3, y - 0.71)"
    pressures = {
        f"1e6 if {distance} < 1e-3 else 0": np.pi,
        f"1e6 * ({distance} < 1e-3) + 0.1": np.pi + 1.6,
        f"1e4 * exp(-({distance} / 0.01)**2)": np.pi,
        f"1e2 * sqrt(max(0, 1 - ({distance} / 0.1)**2))": 2 * np.pi / 3,
        f"(1 + (x - 5.3) / {distance}) if 0.2 < {distance} < 0.21 else 0": np.pi * 0.0041,
        "floor(x / 3)": 14,
        "1 if x < 0 or z < 0.9 else 0": 0,
    }
    expected = {f"on = 'top', pressure = '{text}'": -total for text, total in pressures.items()}
    expected["body_force = [0, 0, 'abs(x + y - 4.1) < 0.1']"] = 0.4
    expected[f"acceleration = [0, 0, 'hypot({distance}, z - 0.4) < 0.1']"] = 3 * 4e-3 * np.pi / 3
    np.testing.assert_allclose(totals(tmp_path, "root", expected), [*expected.values()], 1e-3)


def test_a_small_load_on_a_curved_edge_keeps_its_total(tmp_path):
    expected = {
        "on = 'bore', pressure = 'abs(atan2(y, x) - 0.5) < 1e-3'": 2e-3 * np.sin(0.5),
        "on = 'bore', pressure = 'hypot(x, y)'": 1,
        "body_force = [0, 'hypot(x, y) < 1.01']": np.pi / 4 * 0.0201,
    }
    found = totals(tmp_path, "flat", expected, geometry=RING % 2, keys=PLANE)
    assert found == pytest.approx([*expected.values()], rel=1e-3)
