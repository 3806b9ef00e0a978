import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from plomfx.expressions import Expression

NAMES = ["a", "b", "wall (mm)", "lambda", "µ", "alloy", "core"]
LABELS = {"alloy": ["steel", "Ti #5"], "core": ["foam", "steel"]}
VALUES = dict(zip(NAMES, [2, 3.0, 0.5, 4, 0.25, "steel", "foam"], strict=True))


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("a + b * 2 - 1e-1", 7.9),
        ("2 * a^3 + a ** -1", 16.5),
        ("`wall (mm)` × lambda − µ", 1.75),
        ("max(a, b, lambda) / min(A, b)", 2),
        ("hypot(b, lambda) * cos(radians(60)) + atan2(1, 1)", 2.5 + math.pi / 4),
        ("210 if alloy == 'Steel' else 110", 210),
        ("(a < b) + (alloy != core) + 7 % lambda + 7 // a", 8),
        ("9 ** 9 ** 9 ** 9", math.inf),
    ],
)
def test_arithmetic_has_its_usual_value(text, value):
    assert Expression.number(text, NAMES, LABELS)(VALUES) == pytest.approx(value)


@pytest.mark.parametrize(
    ("text", "holds"),
    [
        ("a < b <= 3 < lambda", True),
        ("a < lambda < b", False),
        ("0.1 * b = 0.3", True),
        ("0.1 * b ≤ 0.3", True),
        ("0.1 * b > 0.3", False),
        ("alloy in ['steel', 'Ti #5'] AND a not in (1, 3)", True),
        ("alloy != 'steel' or a >= b", False),
        ("a > b if core == 'steel' else a < b", True),
        ("sqrt(a - b) <= 1", False),
        ("not sqrt(a - b) <= 1", False),
    ],
)
def test_conditions_allow_for_round_off_and_fail_where_undefined(text, holds):
    assert Expression.condition(text, NAMES, LABELS)(VALUES) == holds


TERMS = st.recursive(
    st.sampled_from(["a", "b", "1", "2"]),
    lambda x: st.builds("({} {} {})".format, x, st.sampled_from("+-*"), x),
    max_leaves=4,
)
SIGNS = st.sampled_from(["<", "<=", "==", "!=", ">=", ">"])
CONDITIONS = st.recursive(
    st.builds("{} {} {}".format, TERMS, SIGNS, TERMS)
    | st.builds("{} {} {} {} {}".format, TERMS, SIGNS, TERMS, SIGNS, TERMS),
    lambda x: (
        st.builds("not ({})".format, x)
        | st.builds("({}) {} ({})".format, x, st.sampled_from(["and", "or"]), x)
    ),
    max_leaves=4,
)


@given(CONDITIONS)
def test_a_condition_on_arrays_agrees_with_python_on_each_element(text):
    a, b = np.mgrid[-1:3, -1:3].reshape(2, -1)
    expected = [eval(text, {"a": int(x), "b": int(y)}) for x, y in zip(a, b, strict=True)]
    assert (Expression.condition(text, "ab")({"a": a, "b": b}) == np.array(expected)).all()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a <= lamda", "did you mean 'lambda'"),
        ("wall (mm) <= a", "between backticks, as in `wall"),
        ("alloy == steel", "needs quotes"),
        ("alloy == 'stel'", "did you mean 'steel'"),
        ("alloy < 3", "'alloy' is text"),
        ("a + b", "compares nothing"),
        ("a <= ", "no complete expression"),
        ("a <= 1 # b", "cannot be used"),
        ("sqrt(a, b) < 1", "takes 1"),
        ("open('x') == 1", "no function 'open'"),
        ("a.real < 1", "no name 'real'"),
        ("a.b < 1", "may have only"),
        ("[a][0] < 1", "may have only"),
        ("'x' * 99 == a", "is text"),
        ("a" + " + a" * 600 + " < 1", "2,000 characters"),
        ("-" * 1500 + "a < 1", "limit of 100|no complete"),
        ("(" * 40 + "a" + " < 1)" * 40, "more than 3 conditions"),
    ],
)
def test_all_else_is_refused_with_its_cause(text, cause):
    with pytest.raises(ValueError, match=cause):
        Expression.condition(text, NAMES, LABELS)


@given(st.text("ab1.e()[],<=!*-+'`\\ \nifnot", max_size=12))
def test_any_text_is_evaluated_or_refused(text):
    try:
        expression = Expression.number(text, "ab")
    except ValueError:
        return
    assert np.asarray(expression({"a": 1, "b": 2})).dtype == float
