import os
import pickle
import shutil
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as strategies

import plomfx
from plomfx.runs import Isolated, realization_rng, succeeded
from plomfx.runs.store import arrays as arrays_module

NUMERIC = st.one_of(
    strategies.boolean_dtypes(),
    strategies.integer_dtypes(),
    strategies.unsigned_integer_dtypes(),
    strategies.floating_dtypes(),
    strategies.complex_number_dtypes(),
)


def propagate(simulate, count, designs=None, **options):
    options = {"random_state": 0, "workers": 1, "progress": False, **options}
    return plomfx.propagate(simulate, designs or {}, count, **options)


def returning(values):
    """Return the result of a run for each value, which is its output "a"."""
    designs = [{"row": row} for row in range(len(values))]
    return propagate(lambda design, _: {"y": 1, "a": values[design["row"]]}, 1, designs)


@given(st.lists(strategies.arrays(NUMERIC, strategies.array_shapes(min_side=0)), min_size=1))
def test_any_numeric_array_comes_back_as_it_was(values):
    values = [value.T for value in values]
    for found, value in zip(returning(values).arrays.each("a"), values, strict=True):
        np.testing.assert_array_equal(found, value, strict=True)


def test_shorter_and_missing_arrays_are_filled_with_nan():
    masked, gap = np.ma.array([[7, 8]], mask=[[0, 1]]), [np.nan] * 2
    result = returning([[[1, 2], [3, 4]], pd.DataFrame([[5], [6]]), masked, 0.5])
    expected = [[[1, 2], [3, 4]], [[5, np.nan], [6, np.nan]], [[7, np.nan], gap], [gap, gap]]
    with pytest.warns(UserWarning, match="1 of the runs that succeeded have no 'a'"):
        np.testing.assert_equal(result.arrays["a"], expected)
    assert returning([(1, 2), pd.Series([3, 4])]).arrays["a"].dtype == int
    with pytest.raises(ValueError, match=r"\(2,\) in one run and \(1, 1\).*each"):
        returning([[1, 2], [[3]]]).arrays["a"]


ENDLESS = []
ENDLESS.append(ENDLESS)


@pytest.mark.parametrize(
    ("value", "kind"),
    [
        ([[1, 2], [3]], "a list"),
        (ENDLESS, "a list"),
        (np.array(["a"]), "an array of shape"),
        (np.array([{}, 1]), "an array of shape"),
        (np.broadcast_to(1.0, (10**6, 10**6)), "beyond the 100 MB"),
        ([[[1.0] * 10**4] * 10**4] * 10**4, "beyond the 100 MB"),
    ],
    ids=["ragged", "endless", "text", "objects", "huge", "huge list"],
)
def test_an_array_that_cannot_be_kept_is_named_and_costs_no_run(value, kind):
    with pytest.warns(UserWarning, match=f"left out: 'a' .*{kind}"):
        result = returning([value])
    assert result.runs["y"].tolist() == [1] and not result.arrays


def test_the_runs_share_the_limit_of_a_study_and_keep_their_smallest_arrays(monkeypatch):
    monkeypatch.setattr(arrays_module, "TEMPORARY_BYTES", 10_000)
    with pytest.warns(UserWarning, match="'field' .*beyond the 0.001 MB"):
        result = propagate(lambda *_: {"field": np.ones(120), "curve": np.ones(10)}, 10)
    assert list(result.arrays) == ["curve"]


class Curves:
    """Fills the same array in each run."""

    def __init__(self, stops_at=None):
        self.calls, self.stops_at, self.curve = 0, stops_at, np.empty(3)

    def __call__(self, design, rng):
        self.calls += 1
        if self.calls == self.stops_at:
            raise KeyboardInterrupt
        if rng.random(out=self.curve)[0] < 0.3:
            raise RuntimeError("no convergence")
        return {"curve": self.curve, "process": os.getpid()}


def assert_has_the_curves(result):
    expected = np.array([realization_rng(0, x).random(3) for x in result.runs["realization"]])
    expected[failed := expected[:, 0] < 0.3] = np.nan
    assert failed.any() and (failed == ~succeeded(result.runs)).all()
    np.testing.assert_equal(result.arrays["curve"], expected)


def test_arrays_are_resumed_and_outlast_a_small_studys_folder(tmp_path):
    def simulate(design, rng):
        return curves(design, rng)

    curves = Curves(stops_at=6)
    with pytest.raises(KeyboardInterrupt):
        propagate(simulate, 12, folder=tmp_path)
    result = propagate(simulate, 12, [{"x": 1}, {}], folder=tmp_path)
    shutil.rmtree(tmp_path)
    assert_has_the_curves(result)
    assert curves.calls == 25


def test_arrays_come_from_other_processes():
    result = propagate(Isolated(Curves()), 12, workers=2)
    assert os.getpid() not in result.runs["process"].tolist()
    assert_has_the_curves(result)


def field(design, rng):
    return {"y": (y := rng.random()), "field": np.full(2**17, y)}


@pytest.mark.parametrize("has_folder", [False, True])
def test_large_arrays_stay_out_of_memory_until_they_are_asked_for(has_folder, tmp_path):
    tracemalloc.start()
    result = propagate(field, 30, folder=tmp_path if has_folder else None)
    assert "field" in result.arrays and len(result.summary) == 5
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10 * 2**20
    for each in result, pickle.loads(pickle.dumps(result)):
        np.testing.assert_equal(each.arrays["field"][:, -1], result.runs["y"].to_numpy())


def test_another_study_in_the_same_place_does_not_lend_its_arrays(tmp_path, monkeypatch):
    monkeypatch.setattr(arrays_module, "_HELD_BYTES", 0)
    result = propagate(field, 1, folder=tmp_path)
    shutil.rmtree(tmp_path)
    with pytest.raises(ValueError, match="cannot read the arrays"):
        result.arrays["field"]
    propagate(field, 1, folder=tmp_path, random_state=1)
    with pytest.raises(ValueError, match="no longer holds 'field' of run 0"):
        result.arrays["field"]


def test_masked_entries_within_a_list_are_gaps():
    masked = np.ma.array([1, -999], mask=[0, 1])
    np.testing.assert_equal(returning([[[3, 4], masked]]).arrays["a"], [[[3, 4], [1, np.nan]]])
