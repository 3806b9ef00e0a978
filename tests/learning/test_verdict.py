import numpy as np
import pandas as pd
import pytest

from benchmarks import verdict as cases
from plomfx import PLoM
from plomfx.learning import Conditional
from plomfx.learning.checks import forecasts
from plomfx.learning.fitted import Fitted

pytestmark = pytest.mark.filterwarnings("ignore::plomfx.learning.DataNotice")


def failures(validation):
    return " ".join(f"{x.question} {x.finding}" for x in validation.checks if not x.passed)


def move_quantiles(monkeypatch, shifts):
    """Add ``shifts(trained rows, points)`` to every quantile that a model gives."""
    predict, quantile = forecasts.predict, Conditional.quantile

    def marked(fit, points, outputs):
        law = predict(fit, points, outputs)
        law.shifts = np.asarray(shifts(fit.dataset.frame(slice(None)), points), float)
        return law

    monkeypatch.setattr(forecasts, "predict", marked)
    monkeypatch.setattr(Conditional, "quantile", lambda x, p: quantile(x, p).add(x.shifts, axis=0))


@pytest.fixture(scope="module")
def line():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 4, 150)
    return PLoM(random_state=0).fit(pd.DataFrame({"x": x, "y": x + rng.normal(0, 0.4, 150)}))


@pytest.mark.parametrize(
    ("fault", "words"), [((0.5,), "too narrow"), ((5,), "too wide"), ((1.5, 0.2), "off by")]
)
def test_a_spoilt_law_is_not_trusted(line, fault, words):
    with cases.spoilt(*fault):
        assert words in failures(line.validate(["x"]))


def test_a_fault_in_one_part_of_the_range_is_located(line, monkeypatch):
    move_quantiles(monkeypatch, lambda _, points: 2 * (points["x"] > 3.7))
    assert "For y near the points" in failures(line.validate(at={"x": [3.9]}))


def test_the_verdict_is_about_the_points_that_were_asked_for(line):
    inside, partly = (line.validate(at={"x": [1, 2, last]}) for last in (3, 50))
    assert inside.trusted and not inside.caveats
    assert partly.trusted and "marked as extrapolation" in partly.verdict
    assert "100% of the points" in failures(line.validate(at={"x": [50]}))


def test_a_check_uses_up_no_random_numbers(line):
    expected = line.reseed(1).sample(5)
    line.reseed(1).validate(at={"x": [1]})
    pd.testing.assert_frame_equal(line.sample(5), expected)


@pytest.mark.parametrize(("column", "question"), [("a", "new groups"), ("age", "between levels")])
def test_a_model_that_fails_only_at_unseen_values_is_not_trusted(
    column, question, rng, monkeypatch
):
    model = PLoM(random_state=0).fit(cases.mixes(80, rng))
    move_quantiles(monkeypatch, lambda rows, points: 9 * ~points[column].isin(rows[column]))
    unmarked = property(lambda law: pd.Series(False, law.mean().index))
    monkeypatch.setattr(Conditional, "extrapolation", unmarked)
    assert question in failures(model.validate(["a", "b", "age"]))


@pytest.mark.parametrize(
    ("spoil", "question"),
    [
        (lambda real, _: real, "learned rows new"),
        (lambda _, rows: rows * [1, 1, 1.01, 1], "relations kept"),
        (lambda _, rows: rows + np.array([0, 0, 0, 1e-6]), "keep its distribution"),
    ],
)
def test_spoilt_learned_rows_are_not_trusted(spoil, question, rng, monkeypatch):
    table = pd.DataFrame(rng.dirichlet([2, 2, 2], 80)).assign(k=10 ** rng.uniform(-9, -3, 80))
    model, checked = PLoM(random_state=0).fit(table), Fitted.checked_rows
    assert model.validate().trusted
    spoilt = lambda fit: (np.arange(4), spoil(fit.complete, checked(fit)[1]))  # noqa: E731
    monkeypatch.setattr(Fitted, "checked_rows", spoilt)
    assert question in failures(model.validate())


def test_a_factor_is_judged_by_its_probabilities(rng):
    x, coin = rng.standard_normal((2, 100))
    table = pd.DataFrame({"x": x, "sign": np.where(x > 0, "plus", "minus")})
    check = (
        PLoM(random_state=0).fit(table.assign(coin=np.where(coin > 0, "h", "t"))).validate(["x"])
    )
    assert "For coin, the inputs tell next to nothing" in failures(check)
    assert "For sign" not in failures(check) and check.predictions is None


def test_an_outlier_is_named_and_is_a_fault_only_if_it_is_kept(rng):
    table = pd.DataFrame(rng.standard_normal((60, 2)), columns=["a", "b"])
    table.loc[7, "b"] = 900
    aside, kept = (
        PLoM(keep_outliers=x, random_state=0).fit(table).validate() for x in (False, True)
    )
    assert (
        aside.trusted and "900 in row 7" in aside.table().loc["Are outliers set aside?", "finding"]
    )
    assert "900 in row 7" in failures(kept)


def test_too_few_rows_get_a_verdict_and_no_error(rng):
    model = PLoM(random_state=0).fit(rng.standard_normal((6, 2)))
    assert "too few" in model.validate().verdict and not model.validate([0]).trusted
