"""Outputs that are expressions, for models that are no part."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plomfx.runs import Run
from plomfx.studies.user import Study
from plomfx.studies.user.formulas import Formulas

FUNCTION = 'python = "model.py"'
COMMAND = 'command = ["echo", "stress = {{ area }}"]'


def study(folder, model, **expressions):
    (folder / "model.py").write_text(
        "def simulate(x, rng):\n    return {'stress': x['area'], 'area': 7, 'curve': [1, 2]}"
    )
    lines = "\n".join(f'{name} = {{ expression = "{x}" }}' for name, x in expressions.items())
    (folder / "study.toml").write_text(f"""
        minimize = "mean(stress)"
        variables = {{ area = [1, 3], alloy = {{ choices = ["steel", "iron"] }} }}
        random.strength = {{ distribution = "uniform", loc = 4 }}
        model = {{ {model} }}
        [outputs]
        factor = {{ expression = "strength * (2 if alloy == 'steel' else 1)" }}
        {lines}""")
    return Study(folder / "study.toml")


def outcome(study):
    run = Run(0, {"area": 2.0, "alloy": "steel"}, 0, 0, False, "run")
    return run.execute(study.model(study.path.parent / "out"))


@pytest.mark.parametrize("model", [FUNCTION, COMMAND, COMMAND + ", patterns.stress = '= (.+)'"])
def test_expressions_use_inputs_outputs_and_each_other(model, tmp_path):
    found = outcome(study(tmp_path, model, margin="1 / ratio - 1", ratio="Stress / factor")).outputs
    assert found["ratio"] == 1 / found["strength"]
    assert found["margin"] == pytest.approx(found["strength"] - 1)


def test_an_output_with_an_inputs_name_is_known_as_in_the_table(tmp_path):
    assert outcome(study(tmp_path, FUNCTION, y="output_area - area")).outputs["y"] == 5


@pytest.mark.parametrize(
    ("expressions", "cause"),
    [
        ({"y": "sqrt(1 - stress)"}, "y = 'sqrt(1 - stress)' is nan, where stress = 2"),
        ({"y": "1 / (area - 2)"}, "is inf, where area = 2"),
        ({"y": "2 * curve"}, "needs a number, but curve is a list"),
        ({"y": "stres"}, "there is no name 'stres'; did you mean 'stress'?"),
        ({"curve": "area"}, "'curve' names both an expression and a value"),
    ],
)
def test_a_run_fails_with_the_cause_of_an_undefined_expression(expressions, cause, tmp_path):
    assert cause in outcome(study(tmp_path, FUNCTION, **expressions)).failure


@pytest.mark.parametrize(
    ("model", "expressions", "message"),
    [
        (FUNCTION, {"a": "b", "b": "2 * c", "c": "a + 1"}, "a needs b needs c needs a"),
        (FUNCTION, {"a": "__import__('os').getcwd()"}, "outputs.a.*no function '__import__'"),
        (FUNCTION, {"a": "stress.real"}, "outputs.a"),
        (FUNCTION, {"area": "1"}, "'area' is used twice"),
        (COMMAND + ", patterns.stress = '(.+)'", {"a": "strain"}, "no name 'strain'"),
        ('table = "runs.csv"', {}, "a table of runs has no"),
    ],
)
def test_a_mistake_in_an_expression_is_named_on_reading(model, expressions, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        study(tmp_path, model, **expressions)


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.permutations(range(2, 9)))
def test_the_order_of_expressions_does_not_matter(order):
    formulas = Formulas.read({f"f{k}": f"f{k - 1} + f{k - 2}" for k in order}, ["f0", "f1"], {})
    assert formulas({"f0": 0, "f1": 1})["f8"] == 21 and formulas.rests_on("f8") == {"f0", "f1"}
