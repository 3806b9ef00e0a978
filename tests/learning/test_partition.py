import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import linalg, special, stats

from benchmarks import datasets
from plomfx import PLoM
from plomfx.learning import DataNotice
from plomfx.learning.partition import connected_sets, independent_columns
from plomfx.learning.published.entropies import Entropies
from plomfx.learning.published.partition import Partition, PartitionSearch
from plomfx.learning.reduction import Reduction


def normalized(values):
    return linalg.polar(values - values.mean(axis=0))[0] * np.sqrt(len(values) - 1)


def curves(rows, rng, sizes=(2, 3, 4)):
    return np.hstack([np.cos(rng.uniform(0, np.pi, (rows, 1)) * np.r_[1 : n + 1]) for n in sizes])


def fit(data, partition=True, **settings):
    return PLoM(method="paper", partition=partition, random_state=0, **settings).fit(data)


def found_sizes(data, rng):
    reduction = Reduction.fit(data, 1e-6, None, "range")
    return sorted(map(len, Partition.of(reduction, True, "range", rng).groups))


def plain_information(values, groups):
    """Σ S(Yⁱ) − S(H) from the density 7.17, constants and all."""
    rows, dimension = values.shape
    s = (4 / (rows * (2 + dimension))) ** (1 / (dimension + 4))
    s_hat, eta = s / np.sqrt(s**2 + (rows - 1) / rows), values / values.std(axis=0, ddof=1)
    logs = stats.norm.logpdf(eta[:, None], s_hat / s * eta, s_hat)

    def entropy(group):
        return np.log(rows) - special.logsumexp(logs[..., group].sum(axis=2), axis=1).mean()

    return sum(map(entropy, groups)) - entropy(np.concatenate(groups))


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.integers(5, 120), st.integers(2, 6), st.sampled_from([1, 3, 30]), st.integers(0, 99))
def test_information_is_that_of_the_kernel_density(rows, dimension, freedom, seed):
    values = np.random.default_rng(seed).standard_t(freedom, (rows, dimension))
    values -= values.mean(axis=0)
    entropies, groups = Entropies(values), np.array_split(np.arange(dimension), 2)
    pair, expected = plain_information(values, [[0], [1]]), plain_information(values, groups)
    assert entropies.pair_information()[0, 1] == pytest.approx(pair, abs=1e-4)
    assert entropies.information(groups) == pytest.approx(expected, abs=1e-4)


def test_a_row_that_is_left_out_is_left_out_in_every_block(rng):
    entropies = Entropies(rng.standard_normal((700, 2)))
    squares = ((entropies.points[:, None] - entropies.centres) ** 2).sum(axis=2)
    np.fill_diagonal(squares, np.inf)
    expected = np.log(700) - special.logsumexp(-squares, axis=1).mean()
    assert entropies.entropy(leave_out=True) == pytest.approx(expected, abs=1e-4)


def test_the_curve_has_the_groups_and_the_rate_of_each_level(rng):
    scores = normalized(curves(100, rng, (2, 3)))
    curve = PartitionSearch(scores, np.random.default_rng(1)).curve()
    gaussian = np.random.default_rng(1).standard_normal(scores.shape)
    pairs = np.array([[plain_information(scores, [[j], [k]]) for j in range(5)] for k in range(5)])
    assert curve["groups"].map(len).tolist() == [1, 2, 3, 4, 5] and curve["tau"][0] == 0
    for level, (tau, groups) in curve[1:].iterrows():
        assert groups == [x.tolist() for x in connected_sets(pairs > level + 1e-5)]
        ratio = plain_information(scores, groups) / plain_information(gaussian, groups)
        assert tau == pytest.approx(1 - ratio, abs=1e-3)


def test_groups_of_components_are_found_though_every_column_mixes_them(rng, tmp_path):
    mixing = stats.ortho_group.rvs(9, random_state=rng)
    model = fit(normalized(curves(200, rng)) * 0.7 ** np.arange(9) @ mixing, scaling="none")
    assert model.partition_ == [[0, 1], [2, 3, 4], [5, 6, 7, 8]]
    assert model.basis_size_ == [3, 4, 5]
    model.save(tmp_path / "model.npz")
    curve = PLoM.load(tmp_path / "model.npz").partition_curve()
    assert curve.equals(model.partition_curve()) and model.partition_ in curve["groups"].tolist()


@pytest.mark.parametrize("scaling", ["range", "std", "none"])
def test_equal_eigenvalues_do_not_hide_independent_columns(scaling, rng):
    data = curves(150, rng)
    data = np.column_stack([data, data[:, 0] - data[:, 1], np.ones(150)])
    model = fit(data, scaling=scaling)
    assert sorted(model.components_) == [2, 3, 4]
    np.testing.assert_allclose(np.cov(model.scores_.T), np.eye(9), atol=1e-9)
    np.testing.assert_allclose(model.restore(model.scores_), data, atol=1e-9)
    assert "H is turned" in model.notices_[-1]
    scales = {"range": np.ptp(data, axis=0), "std": data.std(axis=0), "none": np.ones(11)}[scaling]
    loadings = (model.restore(np.eye(9)) - data.mean(axis=0))[:, :10] / scales[:10]
    shares = (loadings**2).sum(axis=1)
    np.testing.assert_allclose(model.variance_shares_[:9], shares / shares.sum())


@pytest.mark.filterwarnings("ignore::plomfx.learning.DataNotice")
def test_given_groups_and_the_highest_rate_are_of_a_plain_fits_components(rng):
    data = curves(80, rng, (2, 2))
    plain, literal = fit(data, False), fit(data, "tau")
    curve = plain.partition_curve()
    assert literal.partition_ == curve["groups"][curve["tau"].idxmax()]
    for model in (literal, fit(data, [[0, 1], [2, 3]])):
        np.testing.assert_array_equal(model.scores_, plain.scores_)


def test_normalized_data_are_their_own_components_and_each_group_has_its_settings(rng, tmp_path):
    data = normalized(curves(100, rng, (2, 3)))
    model = fit(data, [[0, 1], [2, 3, 4]], scaling="none", basis_size=[3, 9], damping=[2, None])
    np.testing.assert_allclose(model.scores_, data, atol=1e-9)
    assert model.basis_size_ == [3, 9] and model.damping_ == [2, 4]
    assert [x["basis_size"] for x in model._fit.trial.attributes()] == [3, 9]
    model.save(tmp_path / "model.npz")
    assert PLoM.load(tmp_path / "model.npz").notices_[-1].endswith("[0, 1], [2, 3, 4].")
    with pytest.raises(ValueError, match="one for each group of the partition, which has 1"):
        fit(data, False, basis_size=[3, 9])


@pytest.mark.parametrize(
    "output",
    [
        lambda a, b, c: a + b * c,
        lambda a, b, c: np.sin(2 * a) + 0.2 * b + 0.3 * c**2,
        lambda a, b, c: np.sign(a * b) + 0.3 * c,
    ],
)
def test_an_input_that_no_pair_shows_stays_with_its_output(output, rng):
    inputs = rng.uniform(-1, 1, (150, 3))
    data = np.column_stack([inputs, output(*inputs.T) + rng.normal(0, 0.05, 150)])
    assert len(independent_columns(data * [1e-9, 1, 1, 1e9])) == 1 and found_sizes(data, rng) == [4]


def sum_modulo_one(rows, rng):
    terms = rng.uniform(size=(rows, 2))
    return np.column_stack([terms, terms.sum(axis=1) % 1])


def common_factor(rows, rng):
    return rng.standard_normal((rows, 10)) / np.sqrt(rng.chisquare(5, (rows, 1)))


def rotated_curves(rows, rng):
    return normalized(curves(rows, rng, (10, 10))) @ stats.ortho_group.rvs(20, random_state=rng)


@pytest.mark.parametrize("draw", [datasets.helix, sum_modulo_one, common_factor, rotated_curves])
def test_dependent_components_are_not_split(draw, rng):
    assert len(found_sizes(draw(200, rng), rng)) == 1


def test_the_highest_rate_alone_would_split_dependent_components(rng):
    hidden = rng.exponential(size=(300, 1))
    scores = normalized(np.hstack([hidden**power for power in (0.5, 1, 2, 3, 4, 5)]))
    search = PartitionSearch(scores, rng)
    assert search.curve()["tau"].max() > 0.1 and len(search.tested_groups()) == 1


@pytest.mark.parametrize("columns", [1, 5])
def test_independent_components_each_stand_alone(columns, rng):
    assert found_sizes(rng.uniform(size=(100, columns)), rng) == [1] * columns


def test_a_partition_that_the_rows_cannot_vouch_for_is_named(rng):
    few = fit(rng.uniform(size=(30, 3)))
    assert few.partition_ == [[0, 1, 2]] and "takes 100 rows" in few.notices_[-1]
    few = PLoM(partition=True, random_state=0).fit(rng.uniform(size=(30, 3)))
    assert len(few.partition_) == 1 and "takes 100 rows" in few.notices_[-1]
    with pytest.warns(DataNotice, match="They are dependent"):
        fit(datasets.helix(100, rng), [[0], [1, 2]])
    with pytest.raises(ValueError, match="give the groups"):
        PartitionSearch(np.zeros((1001, 500)), rng)


def test_a_ring_of_few_rows_keeps_its_columns_together(rng):
    angle = rng.uniform(0, 2 * np.pi, 80)
    data = np.column_stack([np.cos(angle), rng.standard_normal(80), np.sin(angle)])
    assert [x.tolist() for x in independent_columns(data)] == [[0, 2], [1]]
