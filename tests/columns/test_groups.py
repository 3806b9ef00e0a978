import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from plomfx.columns import Factor, Groups


def find_groups(inputs):
    return Groups.find(np.asarray(inputs, float)).numbers


@settings(max_examples=15)
@given(specimens=st.integers(6, 40), shared=st.integers(2, 6), seed=st.integers(0, 99))
def test_rows_that_share_a_specimen_are_one_group(specimens, shared, seed):
    rng = np.random.default_rng(seed)
    numbers = np.repeat(np.arange(specimens), 5)
    inputs = np.column_stack([rng.random((specimens, shared))[numbers], rng.random(len(numbers))])
    np.testing.assert_array_equal(find_groups(rng.permutation(inputs, axis=1)), numbers)


def test_a_factorial_plan_has_no_groups_but_its_repeats():
    plan = np.mgrid[:3, :4, :5].reshape(3, -1).T
    np.testing.assert_array_equal(find_groups(np.tile(plan, (2, 1))), np.tile(np.arange(60), 2))


def test_text_and_gaps_take_part():
    table = pd.DataFrame({"alloy": ["Al", "Al", "Fe", None, None], "t": [1, 1, 1, np.nan, np.nan]})
    table["alloy"] = Factor(("Al", "Fe")).codes(table["alloy"])
    assert find_groups(table).tolist() == [0, 0, 1, 2, 2]


def test_a_point_is_in_the_group_whose_values_it_has_but_for_round_off():
    groups = Groups.find(np.array([[0.3, 1], [0.3, 1], [0.4, 2]]))
    assert groups.of(np.array([[0.1 + 0.2, 1], [0.4, 2], [0.3, 2]])).tolist() == [0, 1, -1]
