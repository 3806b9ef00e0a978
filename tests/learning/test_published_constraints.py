"""Overview 7.3 as published, against closed forms and a transcription of its equations."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special

from plomfx import Expectation, Moments, PLoM, Residual, Samples, UnreachableTarget
from plomfx.learning import DataNotice
from plomfx.learning.constraints.implicit import KernelMean
from plomfx.learning.published.targets import terms_of
from tests.helpers import assert_mean


def table(count, seed=0, shift=0.0):
    a, b, noise = np.random.default_rng(seed).standard_normal((3, count))
    a += shift
    return pd.DataFrame({"a": 1e10 * a, "b": 1e-6 * (b + a), "c": np.exp(0.3 * a + 0.2 * noise)})


DATA = table(40)
CURVES = np.random.default_rng(0).standard_normal((40, 4)) @ np.cos(
    np.outer(np.arange(4), np.linspace(0, 3, 30))
)


def paper(data=DATA, **settings):
    supports = {"c": "positive"} if data is DATA else None
    return PLoM(method="paper", supports=supports, random_state=0, **settings).fit(data)


@pytest.fixture(scope="module")
def model():
    return paper(basis_size=len(DATA))


def assert_met(posterior, function, index=0):
    """New matrices are independent, and the multipliers have an error of their own."""
    values = np.reshape(function(posterior.sample(8000)), (-1, len(DATA)))
    row = posterior.targets_.iloc[index]
    error = np.hypot(values.mean(axis=1).std() / np.sqrt(len(values)), row.error)
    assert abs(values.mean() - row.reached) < 4 * error
    assert abs(row.reached - row.target) < 0.025 * values.std() + 3 * row.error


def test_the_unreduced_chains_give_the_tilted_mixture_of_the_closed_form():
    x = np.random.default_rng(0).uniform(-1, 1, (40, 1))
    model = paper(x, basis_size=40, burn_in=100)
    posterior = model.constrain(Moments({0: 0.3}), chains=2000)
    # exp(−λ x) moves each kernel by −λ σ², and weighs it by exp(−λ centre).
    shrink = (model.bandwidth_**2 + 39 / 40) ** -0.5
    centres = x.mean() + shrink * (x[:, 0] - x.mean())
    variance = (shrink * model.bandwidth_ * x.std(ddof=1)) ** 2
    multiplier = posterior.targets_["multiplier"].iloc[0]
    weights, centres = special.softmax(-multiplier * centres), centres - multiplier * variance
    rows = posterior.sample(8000)[:, 0]
    assert_mean(rows, weights @ centres)
    assert_mean(rows**2, weights @ centres**2 + variance)
    assert abs(weights @ centres - 0.3) < 4 * posterior.targets_["error"].iloc[0] + 0.005
    assert posterior.effective_rows_ == pytest.approx(1 / (weights @ weights), rel=0.05)


@pytest.mark.filterwarnings("ignore:The measured rows are met")
def test_the_reduced_chains_with_measured_rows_agree_with_a_transcription():
    model, measured = paper(CURVES), pd.DataFrame(CURVES[:6, ::2] + 0.5, columns=range(0, 30, 2))
    posterior = model.constrain(Samples(measured))
    eta, g, s, rng = model.scores_, model.basis_, model.bandwidth_, np.random.default_rng(1)
    v = np.linalg.lstsq(eta, CURVES - CURVES.mean(axis=0))[0][:, ::2]
    points = (measured.to_numpy() - CURVES.mean(axis=0)[::2]) @ np.linalg.pinv(v)
    rate = 1 / (4 * (4 / (6 * 6)) ** (2 / 8))

    def h(u):
        return np.exp(-rate * ((u[..., None, :] - points) ** 2).sum(axis=-1))

    assert np.allclose(posterior.targets_["target"], h(points).mean(axis=0))
    multipliers, projector = posterior.targets_["multiplier"].to_numpy(), g @ np.linalg.pinv(g)
    width = s / np.sqrt(s**2 + 39 / 40)
    step, shape = 2 * np.pi * width / 20, (100, *eta.shape)
    u, y = np.broadcast_to(projector @ eta, shape), projector @ rng.standard_normal(shape)
    for _ in range(30):
        u, centres = u + step / 2 * y, width / s * eta
        weights = special.softmax((u @ centres.T - (centres**2).sum(axis=1) / 2) / width**2, -1)
        tilts = multipliers * h(u)
        drift = (weights @ centres - u) / width**2  # 7.53
        drift -= 2 * rate * (tilts @ points - tilts.sum(axis=-1, keepdims=True) * u)
        kick = step * drift + np.sqrt(4 * step) * rng.standard_normal(shape)
        y = ((1 - step) * y + projector @ kick) / (1 + step)
        u = u + step / 2 * y
    ours = posterior.matrices(100)
    for each in (h(ours) - h(u)).mean(axis=1).T:
        assert_mean(each, 0)
    assert_mean(((ours - eta) ** 2 - (u - eta) ** 2).mean(axis=(1, 2)), 0)
    assert posterior.error_ < posterior.history_["error"].iloc[0] / 2


def test_a_covariance_is_met_in_any_units_and_can_be_retargeted():
    wanted = table(500, 1, 0.3)[["a", "b"]]
    posterior = paper().constrain(Moments(wanted.mean(), covariance=wanted.cov() / 2), chains=2000)
    assert_met(posterior, lambda x: (x.a - wanted.a.mean()) * (x.b - wanted.b.mean()), 3)
    assert np.allclose(posterior.targets_["reached"], posterior.targets_["target"], 0.1, atol=0)
    posterior.retarget(posterior.targets_["target"] * [2, 1, 1, 1, 1], tolerance=0.01)
    with pytest.raises(ValueError, match="tolerance"):
        posterior.retarget(posterior.targets_["target"], tolerance=0)
    assert_met(posterior, lambda x: x.a)
    low, high = posterior.given({"a": [-5e9, 1e10]}).mean()["b"]
    assert low < high


def test_the_command_line_learns_from_measured_rows_as_published(tmp_path, command):
    data, measured, new = (tmp_path / f"{name}.csv" for name in ("data", "measured", "new"))
    DATA.to_csv(data, index=False)
    table(10, 1, 0.8)[["a"]].to_csv(measured, index=False)
    words = ["learn", data, "--measured", measured, "--method", "paper", "-n", 500, "-o", new]
    status, text = command(*words)
    assert status == 0 and "Constrained as published" in text
    assert abs(pd.read_csv(new).a.mean() - pd.read_csv(measured).a.mean()) < 0.3 * DATA.a.std()
    status, text = command(*words, "--noise", 1)
    assert status and "no noise" in text


def test_the_default_method_meets_a_covariance_too():
    target = Moments(std={"a": 9e9}, covariance={("a", "b"): 5e3})
    rows = PLoM(random_state=0).fit(DATA).constrain(target, chains=2000).sample(2000)
    assert_mean((rows.a - DATA.a.mean()) * (rows.b - DATA.b.mean()) / 2, 2.5e3)


def test_the_moments_of_many_columns_are_projected_and_a_miss_is_named():
    model, wanted = paper(CURVES), pd.DataFrame(0.8 * CURVES + 0.3)
    posterior = model.constrain(Moments(wanted.mean(), covariance=wanted.cov()), chains=2000)
    assert len(posterior.targets_) == 4 + 10
    assert np.allclose(np.cov(posterior.sample(8000).T), wanted.cov(), atol=0.1)
    with pytest.warns(DataNotice, match="leaves that of 7"):
        model.constrain(Moments(wanted.mean() + (wanted.columns == 7)), chains=1)


@pytest.mark.parametrize("implicit", [False, True])
def test_the_mean_of_a_function_is_met(model, implicit):
    calls = []

    def function(rows):
        calls.append(len(rows))
        return rows.c + np.sin(1e6 * rows.b)

    posterior = model.constrain(Expectation(function, 1.5, implicit=implicit), chains=2000)
    assert (sum(calls) <= 5500) == implicit
    assert_met(posterior, function)


def test_a_probability_and_a_residual_are_met_together(model):
    posterior = model.constrain(
        Expectation(lambda x: x.a > 0, 0.7),
        Residual(lambda x: x.b - 1e-16 * x.a, 5e-7),
        chains=2000,
    )
    assert_met(posterior, lambda x: x.a > 0)
    assert_met(posterior, lambda x: (x.b - 1e-16 * x.a) ** 2, 1)


@settings(max_examples=5, deadline=None, derandomize=True)
@given(st.integers(0, 1000))
def test_each_pull_is_the_gradient_of_its_values(model, seed):
    rng = np.random.default_rng(seed)
    points, direction = 0.5 * rng.standard_normal((2, 6, 3))

    def gradient(rows):
        return np.column_stack([rows.c, 0 * rows.b, rows.a]) / 1e10

    targets = [
        Moments({"a": 0}, covariance={("c", "c"): 1, ("b", "c"): 0}),
        Expectation(lambda x: x.a * x.c / 1e10, 0, gradient=gradient),
        Residual(lambda x: x.a * x.c / 1e10, gradient=gradient),
        Expectation(lambda x: x.a * x.b, 0),
        Samples(table(5, seed)[["a", "c"]]),
    ]
    surrogate = KernelMean(rng.standard_normal((60, 3)), rng.standard_normal((60, 2)), 60)
    for term in [*terms_of(targets, model._fit, model.scores_, rng), surrogate]:
        slopes = (
            term.values(points + 1e-6 * direction) - term.values(points - 1e-6 * direction)
        ) / 2e-6
        multipliers = rng.standard_normal(slopes.shape[1]) / np.abs(slopes).max(axis=0)
        pulls = (term.pull(points, multipliers) * direction).sum(axis=1)
        assert np.allclose(pulls, slopes @ multipliers, atol=1e-5)


@pytest.mark.filterwarnings("ignore:The measured rows are met")
def test_rows_with_gaps_move_only_what_they_measure(model):
    measured = table(40, 1, 0.8)[["a", "b"]]
    gappy = measured.mask(np.arange(80).reshape(40, 2) % 4 == 0)
    rows = model.constrain(Samples(gappy), chains=1).sample(4000)
    assert (abs(rows.mean() - measured.mean()).dropna() < 2 * gappy.sem()).all()
    scatter = [(np.log(x.c) - 0.3e-10 * x.a).std() for x in (rows, model.sample(4000))]
    assert scatter[0] > 0.8 * scatter[1]


def test_one_measured_row_draws_the_law_to_itself_and_other_targets_still_hold(model):
    posterior = model.constrain(Samples({"a": 5e9}), Moments({"b": 0}), chains=2000)
    assert_met(posterior, lambda x: x.b)
    assert abs(posterior.sample(1000).a - 5e9).mean() < 0.2 * DATA.a.std()


def test_measured_rows_out_of_reach_get_a_notice():
    # With m = ν + 1, each matrix is about an affine image of the data, so it has no two peaks.
    model = paper(DATA[["a"]])
    with pytest.warns(DataNotice, match="met only in part"):
        posterior = model.constrain(Samples({"a": np.repeat([-1e10, 1e10], 20)}), chains=1)
    assert posterior.error_ > 0.02


@pytest.mark.parametrize(
    ("target", "words"),
    [
        (Moments({"c": -1}), "-1 for the mean of 'c': the nearest was"),
        (Moments({"b": 0, "a": 3e11}), "single real row"),
        (Expectation(lambda x: x.a > 0, 1.5, "the share"), "for the share: the nearest was"),
    ],
)
def test_an_unreachable_target_is_named(model, target, words):
    with pytest.raises(UnreachableTarget, match=words):
        model.constrain(target, chains=1)


def test_a_constant_column_meets_its_own_value_and_no_other():
    model = paper(DATA.assign(c=0.1))
    assert model.constrain(Moments({"c": 0.1, "a": 3e9}), chains=1).sample(5).c.eq(0.1).all()
    with pytest.raises(UnreachableTarget, match="mean of 'c'"):
        model.constrain(Moments({"c": 0.2}))


def test_what_cannot_be_honoured_is_refused(model):
    for target, words in [
        (Samples(DATA, noise=0.1), "no noise"),
        (Samples({"c": [1, -0.1]}), "declared positive"),
        (Moments(covariance=pd.DataFrame([[1, 2], [2, 1]], [*"ab"], [*"ab"])), "eigenvalue"),
        (Expectation(lambda x: x.a, 1e9, gradient=lambda x: x.a), "gradient .* must have shape"),
    ]:
        with pytest.raises(ValueError, match=words):
            model.constrain(target)
    with pytest.raises(ValueError, match="no partition"):
        paper(partition=[[0], [1, 2]]).constrain(Moments({"a": 0}))
    with pytest.raises(ValueError, match="published method"):
        PLoM().fit(DATA).constrain(Moments({"a": 0}), tolerance=0.1)
