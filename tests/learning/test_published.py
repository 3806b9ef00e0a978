"""The published sampler against a transcription of the overview's equations."""

import itertools
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import linalg, special

from benchmarks.datasets import helix
from plomfx import PLoM
from plomfx.learning import DataNotice, UnreachableTarget
from plomfx.learning.published.normalization import KINDS, Normalization
from tests.helpers import assert_mean

DATA = helix(40, np.random.default_rng(0)) * [1e11, 1e-6, 1]


def paper(**settings):
    return PLoM(method="paper", random_state=0, **settings)


class Transcription:
    """As in the paper, a matrix has a column for each point."""

    def __init__(self, x, epsilon, m):
        x = (x / np.ptp(x, axis=0)).T
        centred, n = x - x.mean(axis=1, keepdims=True), x.shape[1]
        mu, phi = np.linalg.eigh(centred @ centred.T / (n - 1))  # 7.9
        self.eta = (phi.T @ centred / np.sqrt(mu)[:, None])[::-1]  # 7.12
        self.s = (4 / (n * (2 + len(mu)))) ** (1 / (len(mu) + 4))
        self.s_hat = self.s / np.sqrt(self.s**2 + (n - 1) / n)  # 7.17
        squares = ((self.eta[:, :, None] - self.eta[:, None]) ** 2).sum(axis=0)
        k = np.exp(-squares / (4 * epsilon))  # 7.20
        kappa, psi = linalg.eigh(k, np.diag(k.sum(axis=1)))
        self.kappa, self.g = kappa[::-1], psi[:, ::-1][:, :m]
        self.a = self.g @ np.linalg.inv(self.g.T @ self.g)

    @classmethod
    def like(cls, model):
        """The sign of a principal component is arbitrary, so it is the model's."""
        self = cls(DATA, model.kernel_width_, model.basis_size_)
        self.eta *= np.sign((self.eta * model.scores_.T).sum(axis=1, keepdims=True))
        return self

    def drift(self, u, lam):
        pulls = self.s_hat / self.s * self.eta[:, None, :] - u[..., None]
        weights = special.softmax(-(pulls**2).sum(axis=-3) / (2 * self.s_hat**2), axis=-1)
        density = (pulls * weights[:, None]).sum(axis=-1) / self.s_hat**2  # 7.25
        return density - 2 * lam[:, None] * u  # 7.32

    def path(self, noise, lam):
        """Appendix C. ``noise`` has y0, and then ΔW / √Δr of each step, for some chains."""
        f0, dr = 4, 2 * np.pi * self.s_hat / 20
        beta = f0 * dr / 4
        z, y = self.eta @ self.a, noise[0] @ self.a  # 7.24
        for w in noise[1:]:
            z = z + dr / 2 * y
            force = self.drift(z @ self.g.T, lam) @ self.a
            y = ((1 - beta) * y + dr * force + np.sqrt(f0 * dr) * w @ self.a) / (1 + beta)
            z = z + dr / 2 * y
            yield z @ self.g.T  # 7.26


class Replayed:
    def __init__(self, noise):
        self.noise = iter(noise)

    def standard_normal(self, shape, dtype):
        return next(self.noise).astype(dtype)


def multipliers(model):
    return model.normalization_.values if model.normalize else np.zeros(model.components_)


def test_the_settings_and_the_basis_are_the_papers():
    model = paper().fit(DATA)
    plain = Transcription.like(model)
    np.testing.assert_allclose(model.scores_, plain.eta.T, atol=1e-10)
    np.testing.assert_allclose(model.spectrum_, plain.kappa[: len(model.spectrum_)], atol=1e-12)
    np.testing.assert_allclose(np.abs(model.basis_), np.abs(plain.g), atol=1e-9)
    assert (model.basis_size_, model.damping_, model.burn_in_) == (4, 4, 30)
    assert (model.bandwidth_, model.step_) == pytest.approx((plain.s, np.pi * plain.s_hat / 10))
    np.testing.assert_allclose(model.restore(model.scores_), DATA, rtol=1e-9)


@pytest.mark.parametrize(("rows", "jump"), [(40, 0.1), (300, 0.25)])
def test_the_kernel_width_is_the_least_that_has_the_jump(rows, jump):
    data = np.random.default_rng(1).lognormal(size=(rows, 2))
    model = paper(jump=jump).fit(data)
    spectra = [
        Transcription(data, share * model.kernel_width_, 3).kappa for share in (1, 0.999, 0.5)
    ]
    at, *below = (kappa[3] / kappa[2] for kappa in spectra)
    assert at <= jump < min(below) and model.jump_ == pytest.approx(at)
    np.testing.assert_allclose(model.spectrum_, spectra[0][: len(model.spectrum_)], atol=1e-12)


@pytest.mark.parametrize("options", [{}, {"normalize": "squares"}, {"basis_size": 7}])
def test_with_the_same_noise_every_step_is_the_transcriptions(options):
    model = paper(**options).fit(DATA)
    chains = model._fit.parts[0].chains
    noise = np.random.default_rng(2).standard_normal((31, 2, 3, len(DATA)))
    ours = chains.steps(2, Replayed(noise @ chains.basis))
    for expected in Transcription.like(model).path(noise, multipliers(model)):
        np.testing.assert_allclose(chains.expand(next(ours)).mT, expected, atol=2e-4)


@pytest.mark.parametrize("normalize", [False, "squares"])
def test_learned_matrices_agree_with_the_transcription_within_sampling_error(normalize):
    model = paper(normalize=normalize).fit(DATA)
    plain = Transcription.like(model)
    noise = np.random.default_rng(3).standard_normal((31, 150, 3, len(DATA)))
    *_, theirs = plain.path(noise, multipliers(model))

    def statistics(h):
        distance = ((h - plain.eta) ** 2).sum(axis=(1, 2)) / (plain.eta**2).sum()  # 7.28
        return np.column_stack([distance, *((h**k).mean(axis=2) for k in (1, 2, 3, 4))])

    assert_mean(statistics(model.matrices(150).mT) - statistics(theirs), 0)
    found, distances = model.diagnostics(), statistics(theirs)[:, 0]
    error = np.hypot(found.concentration_error, distances.std() / np.sqrt(150))
    assert found.concentration == pytest.approx(distances.mean(), abs=4.5 * error)
    squares = (theirs**2).mean(axis=2)
    assert_mean(squares, 1) if normalize else np.testing.assert_array_less(
        squares.mean(axis=0), 0.9
    )


def test_concentration_is_least_at_the_papers_size_and_that_of_plain_sampling_at_the_end():
    curve = paper().fit(DATA).concentration_curve([1, 3, 4, 10, 40])
    assert curve["concentration"].idxmin() == 4
    end = curve.loc[40]
    assert end.concentration == pytest.approx(1 + 40 / 39, abs=4.5 * end.standard_error)  # 7.29


def test_a_long_plain_chain_reaches_that_concentration_by_itself():
    chains = paper(basis_size=40, bandwidth=0.7).fit(DATA)._fit.parts[0].chains
    end = next(itertools.islice(chains.steps(100, np.random.default_rng(4)), 300, None))
    assert_mean(((end.mT - chains.scores) ** 2).sum(axis=(1, 2)) / (3 * 39), 1 + 40 / 39)


@pytest.mark.parametrize("options", [{}, {"spacing": 15, "draws": 4}, {"partition": [[0, 2], [1]]}])
def test_normalization_holds_the_means_and_the_covariance_of_skewed_data(options):
    data = np.random.default_rng(5).lognormal(size=(60, 3))
    model = paper(normalize="covariance", **options).fit(data)
    matrices = model.matrices(60)
    assert_mean(matrices.mean(axis=1), 0, errors=6)
    for own in (matrices[:, :, group] for group in model.partition_):
        assert_mean(own.mT @ own / 60, np.eye(own.shape[2]), errors=6)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.sampled_from(list(KINDS)), st.integers(1, 5), st.integers(0, 99))
def test_the_pull_is_the_gradient_of_the_weighted_constraints(kind, dimension, seed):
    rng, constraint = np.random.default_rng(seed), Normalization(kind, dimension, 0.5)
    points, direction = rng.standard_normal((2, 4, dimension))
    weights = rng.standard_normal(len(constraint.targets))
    change = constraint.values(points + direction) - constraint.values(points - direction)
    slope = (constraint.pull(points, weights) * direction).sum(axis=1)
    np.testing.assert_allclose(slope, change @ weights / 2, atol=1e-10)


def test_a_normalization_that_fails_says_how_near_it_came():
    with pytest.raises(UnreachableTarget, match=r"after \d+ iterations, a moment is still"):
        paper(normalize=True, burn_in=1, step=1e-6).fit(DATA[:10])


def test_the_moments_of_a_small_table_are_within_the_tolerance_or_a_warning_says_how_near():
    squares = (paper(normalize=True).fit(DATA[:15]).matrices(1000) ** 2).mean(axis=1)
    assert (abs(squares.mean(axis=0) - 1) < 0.02 + 3 * squares.std(axis=0) / np.sqrt(1000)).all()
    with pytest.warns(DataNotice, match="not to the tolerance of 0.0005"):
        paper(normalize=True, normalize_tolerance=5e-4, burn_in=8).fit(DATA[:15])


def test_the_scaling_decides_the_components_and_a_positive_column_stays_positive():
    assert paper(scaling="none").fit(DATA).components_ == 1
    data = np.random.default_rng(6).lognormal(0, 2, (50, 2))
    logged = paper(supports={0: "positive", 1: "positive"}).fit(data)
    np.testing.assert_allclose(logged.sample(99), np.exp(paper().fit(np.log(data)).sample(99)))
    model = paper(normalize=True).fit(data)
    assert model.sample(500).min() < 0 and "may be negative in 0, 1" in model.notices_[0]


@pytest.mark.parametrize("shape", [(5, 1), (8, 300), (30, 2)])
def test_any_shape_keeps_its_constant_and_its_doubled_column(shape):
    data = np.random.default_rng(7).standard_normal(shape)
    data = np.tile(np.column_stack([data, 2 * data[:, 0], np.full(len(data), 0.1)]), (2, 1))
    learned = paper().fit(data).sample(33)
    assert learned.shape == (33, data.shape[1]) and (learned[:, -1] == 0.1).all()
    np.testing.assert_allclose(learned[:, -2], 2 * learned[:, 0], atol=1e-12)


def test_a_table_of_few_distinct_rows_gives_the_same_bits_each_time():
    data = np.random.default_rng(8).integers(0, 2, (300, 2))
    np.testing.assert_array_equal(paper().fit(data).basis_, paper().fit(data).basis_)


def test_rows_are_whole_matrices_in_order_and_then_random_rows_of_another():
    model = paper().fit(np.arange(100.0))
    rows = model.sample(150)
    np.testing.assert_allclose(model.reseed(0).restore(model.matrices(2))[:100], rows[:100])
    np.testing.assert_array_equal(np.vstack(list(model.reseed(0).stream(150))), rows)
    assert rows[100:].max() > np.quantile(rows[:100], 0.8)


@pytest.mark.parametrize(
    "options", [{"basis_size": 40}, {"normalize": True, "partition": [[1], [0, 2]], "spacing": 3}]
)
def test_a_saved_model_goes_on_as_the_original_and_an_older_plomfx_refuses_it(options, tmp_path):
    data = pd.DataFrame(np.abs(DATA), columns=list("xyz"))
    model = paper(supports={"x": "positive"}, **options).fit(data)
    model.sample(3)
    model.save(tmp_path / "model.npz")
    loaded = PLoM.load(tmp_path / "model.npz")
    assert loaded.get_params() == model.get_params() and loaded.notices_ == model.notices_
    pd.testing.assert_frame_equal(loaded.sample(90), model.sample(90), check_exact=True)
    assert list(loaded.rename(str.upper).sample(1)) == list("XYZ")
    assert json.loads(np.load(tmp_path / "model.npz")["header"].tobytes())["version"] > 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "Paper"}, "did you mean 'paper'"),
        ({"method": "auto", "normalize": True}, "normalize is a setting of the published"),
        ({"normalize": "variance"}, "did you mean 'variances'"),
        ({"scaling": "minmax"}, "no scaling 'minmax'"),
        ({"jump": 1}, "jump must be a number"),
        ({"jump": 0.2, "kernel_width": 3}, "only one of them"),
        ({"basis_size": 41}, "between 1 and the 40 rows"),
        ({"basis_size": 1, "normalize": True}, "cannot be normalized"),
        ({"kernel_width": 1e18}, "too wide to give a basis"),
        ({"kernel_width": 1e-6}, "too narrow to give a basis"),
        ({"partition": "taus"}, "did you mean 'tau'"),
        ({"step": 1.5}, "diverge unless step is below"),
        ({"partition": [[0], [1]]}, "each of 0 to 2 exactly once"),
        ({"supports": {2: (-1, 9)}}, "repairs no row"),
    ],
)
def test_a_setting_that_cannot_be_honoured_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        paper().set_params(**options).fit(DATA)


def test_text_and_gaps_are_refused_and_an_outlier_is_learned():
    table = pd.DataFrame(DATA, columns=list("xyz"))
    with pytest.raises(ValueError, match="leave out the text of 'kind'"):
        paper().fit(table.assign(kind=["a", "b"] * 20))
    table.loc[3, "z"] = np.nan
    with pytest.raises(ValueError, match="row 3, column 'z' is nan"):
        paper().fit(table)
    model = paper().fit(table.fillna(1000))
    assert not model.outliers_ and model.sample(40)["z"][3] > 500


def test_held_out_rows_judge_the_model_that_was_asked_for():
    model = paper(components=2, basis_size=40).fit(DATA)
    assert [x["components"] for x in model._fit.trial.attributes()] == [2]
    assert model._fit.trial.parts[0].free.vectors is None
    assert not model.validate().table().empty


def test_the_command_takes_the_settings_and_reports_the_curve(command, tmp_path):
    np.savetxt("data.csv", DATA, delimiter=",", header="x,y,z", comments="")
    words = "learn data.csv -o new.csv -n 80 --method paper --normalize --set basis-size=5"
    assert command(*words.split(), "--report", "--save", "model.npz")[0] == 0
    expected = paper(normalize=True, basis_size=5).fit(DATA).sample(80)
    np.testing.assert_allclose(pd.read_csv("new.csv"), expected, rtol=1e-4)
    assert "d² against m" in (tmp_path / "new.html").read_text()
    assert "keeps its method" in command("learn", "model.npz", "-o", "a.csv", "--normalize")[1]
    assert "did you mean 'jump'" in command("learn", "data.csv", "-o", "a.csv", "--set", "jum=1")[1]
