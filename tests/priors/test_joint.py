import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

from plomfx.priors import JointDistribution, maximum_entropy, with_moments

quickly = settings(max_examples=15, deadline=None, derandomize=True)


def normal_correlation(one, other, wanted):
    """With z = (1, 0), the second input's own normal number is ρ."""
    joint = JointDistribution({"a": one, "b": other}, [("a", "b", wanted)])
    return special.ndtri(other.cdf(joint.from_normals([1.0, 0.0])["b"]))


@quickly
@given(st.floats(0.05, 1), st.floats(0.05, 1), st.floats(-0.9, 0.95))
def test_lognormal_inputs_have_the_closed_form(s, t, rho):
    wanted = np.expm1(rho * s * t) / np.sqrt(np.expm1(s**2) * np.expm1(t**2))
    found = normal_correlation(stats.lognorm(s, scale=2e11), stats.lognorm(t, scale=1e-9), wanted)
    assert found == pytest.approx(rho, abs=1e-4)


def test_uniform_and_two_valued_inputs_have_the_closed_forms():
    found = normal_correlation(stats.uniform(), stats.uniform(1e6, 1), 0.7)
    assert found == pytest.approx(2 * np.sin(0.7 * np.pi / 6), abs=1e-4)
    found = normal_correlation(stats.bernoulli(0.5), stats.norm(), 0.7)
    assert found == pytest.approx(0.7 * np.sqrt(np.pi / 2), abs=1e-4)


def test_the_draws_have_the_correlations_and_the_marginals(rng):
    laws = {
        "a": stats.poisson(0.7),
        "b": stats.bernoulli(0.3),
        "c": maximum_entropy((0, 1), mean=0.7),
        "d": stats.gumbel_r(5, 2),
    }
    pairs, count = [("a", "b", 0.6), ("c", "a", -0.3), ("d", "c", 0.5)], 100_000
    drawn = JointDistribution(laws, pairs).sample(count, rng)
    wanted = np.zeros((4, 4))
    wanted[[0, 0, 2], [1, 2, 3]] = 0.6, -0.3, 0.5
    found = np.corrcoef(list(drawn.values()))
    np.testing.assert_allclose(np.triu(found, 1), wanted, atol=4 / np.sqrt(count))
    for name, law in laws.items():
        assert drawn[name].mean() == pytest.approx(law.mean(), abs=4 * law.std() / np.sqrt(count))


@quickly
@given(st.lists(st.floats(-7, 7), min_size=3, max_size=3))
def test_the_map_from_normal_numbers_is_inverted_far_in_the_tails(normals):
    laws = {"a": stats.lognorm(0.3), "b": stats.gamma(4), "c": stats.gumbel_r()}
    joint = JointDistribution(laws, [("a", "c", -0.6)])
    np.testing.assert_allclose(joint.to_normals(joint.from_normals(normals)), normals, atol=1e-6)


def test_an_input_without_correlations_is_the_quantile_of_its_own_number(rng):
    laws, uniforms = {"b": stats.gamma(4), "a": stats.norm(), "c": stats.norm()}, rng.random((5, 3))
    joint = JointDistribution(laws, [("a", "c", 0.5)])
    drawn, mirrored = joint.from_uniforms(uniforms), joint.from_uniforms(1 - uniforms)
    assert (drawn["b"] == laws["b"].ppf(uniforms[:, 1])).all()
    np.testing.assert_allclose(drawn["c"], -mirrored["c"])
    np.testing.assert_allclose(joint.to_uniforms(drawn), uniforms)


@pytest.mark.parametrize(
    ("pairs", "cause"),
    [
        ([("a", "skewed", 0.9)], "between -0.763 and 0.763"),
        ([("a", "b", 0.8), ("b", "c", 0.8), ("a", "skewed", 0.1)], "among a, b, c cannot"),
        ([("a", "b", 0.1), ("b", "a", 0.1)], "twice"),
        ([("a", "a", 0.1)], "two inputs"),
        ([("a", "b", 1)], "single random input"),
        ([("a", "skewd", 0.1)], "no random input 'skewd'"),
        ([("a", "heavy", 0.1)], "heavy has no finite variance"),
        ([("a", "sure", 0.1)], "does not vary"),
    ],
)
def test_impossible_correlations_are_named(pairs, cause):
    laws = {"skewed": stats.lognorm(1), "heavy": stats.t(2), "sure": stats.bernoulli(1)}
    with pytest.raises(ValueError, match=cause):
        JointDistribution(dict.fromkeys("abc", stats.norm()) | laws, pairs)


@quickly
@given(st.floats(-9, 11), st.floats(0.002, 1.5))
def test_a_family_gets_its_mean_and_its_dispersion(decades, dispersion):
    for name in ("norm", "gumbel_r", "uniform", "lognorm", "gamma", "weibull_min", "invweibull"):
        law = with_moments(getattr(stats, name), 10**decades, dispersion=dispersion)
        assert law.mean() / 10**decades == pytest.approx(1)
        assert law.std() / law.mean() == pytest.approx(dispersion, rel=1e-5)
        assert (law.support()[0] == 0) == (name not in ("norm", "gumbel_r", "uniform"))
