import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import plomfx
from plomfx.checks import Check, is_check_wanted, record_check
from plomfx.runs import (
    FIDELITY,
    RUN_COLUMNS,
    WEIGHT,
    RunStore,
    planners_table,
    run_campaign,
    users_table,
)
from plomfx.runs.run import Outcome

QUIET = {"random_state": 0, "workers": 1, "progress": False}
OUTCOMES = st.one_of(
    st.dictionaries(st.sampled_from(["y", "x", "run", "failure"]), st.floats()).map(
        lambda outputs: Outcome(outputs, 1)
    ),
    st.text(st.characters(), min_size=1).map(lambda failure: Outcome({}, 1, failure)),
)
DESIGNS = st.fixed_dictionaries({"x": st.floats(0, 1)}, optional={"alloy": st.text(max_size=3)})


@given(runs=st.lists(st.tuples(DESIGNS, OUTCOMES), min_size=1, max_size=7), data=st.data())
def test_the_table_does_not_depend_on_the_order_in_which_runs_end(runs, data):
    designs, outcomes = zip(*runs, strict=True)
    with RunStore.open(None, {}, 0) as store, RunStore.open(None, {}, 0) as in_order:
        for each in store, in_order:
            each.plan("explore", designs, range(len(designs)))
        for run in in_order.pending():
            in_order.record(run, outcomes[run.number])
        for count, run in enumerate(data.draw(st.permutations(store.pending()))):
            assert len(store.finished()) == count == len(runs) - len(store.in_progress())
            store.record(run, outcomes[run.number])
        altered = store.finished()
        altered.loc[0, "x"] = -1
        pd.testing.assert_frame_equal(table := store.finished(), in_order.finished())
    assert table["x"].tolist() == [design["x"] for design in designs]
    assert plomfx.runs.succeeded(table).tolist() == [not x.failure for x in outcomes]


@given(st.lists(st.tuples(st.integers(0, 3), st.sampled_from([1, 0, 2.5])), max_size=5))
def test_a_users_table_gives_the_planners_back(labels):
    fidelities, weights = [x for x, _ in labels], [x for _, x in labels]
    with RunStore.open(None, {}, 0) as store:
        designs = [{"weight": 3.0, "fidelity": "high"}] * len(labels)
        store.plan("refine", designs, range(len(labels)), fidelities=fidelities, weights=weights)
        planned = store.in_progress()
    assert planned[FIDELITY].tolist() == fidelities and planned[WEIGHT].tolist() == weights
    shown = users_table(planned)
    assert shown["stage"].tolist() == ["cheap refine" if x else "refine" for x in fidelities]
    assert (FIDELITY in shown, WEIGHT in shown) == (any(fidelities), set(weights) - {1} != set())
    pd.testing.assert_frame_equal(planners_table(shown), planned)


def test_a_table_with_only_stages_or_none_has_fidelities():
    table = pd.DataFrame({"stage": ["cheap verify", None, "verify"]})
    assert planners_table(table)[FIDELITY].tolist() == [1, 0, 0]
    assert planners_table(pd.DataFrame({"x": [1]})).iloc[0].tolist() == [1, 0, 1]


def test_a_campaign_keeps_fidelities_apart_and_takes_new_weights(tmp_path):
    class Model:
        takes_run, calls = True, 0

        def __call__(self, design, rng, run):
            self.calls += 1
            return {"level": run.fidelity, "share": run.weight}

    def study(weights):
        def job(campaign):
            runs = campaign.run("a", [{}] * 3, [0] * 3, fidelities=[0, 1, 2], weights=weights)
            pd.testing.assert_frame_equal(runs, campaign.store.table())
            return runs

        return run_campaign(model, job, folder=tmp_path, workers=1, progress=False)

    model = Model()
    first, second = study([0.5, 2, 0]), study([3, 2, 1])
    assert first["level"].tolist() == [0, 1, 2] and first["share"].equals(first[WEIGHT])
    assert second[WEIGHT].tolist() == [3, 2, 1] and model.calls == 3


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"weights": [1, 2, 3]}, "one for each, not 3"),
        ({"weights": np.nan}, "weight must be a finite"),
        ({"weights": [1, -1]}, "weight must be a finite"),
        ({"fidelities": 0.5}, "fidelity must be a whole"),
    ],
)
def test_a_bad_plan_is_refused_whole(options, cause):
    with RunStore.open(None, {}, 0) as store:
        with pytest.raises(ValueError, match=cause):
            store.plan("a", [{}, {}], [0, 1], **options)
        assert store.planned() == 0


def test_inputs_may_be_text(tmp_path):
    def simulate(design, rng):
        if design["alloy"] == "":
            raise ValueError("no alloy")
        return {"y": len(design["alloy"]) * design["n"] + rng.random()}

    designs = [{"alloy": x, "n": np.int64(2)} for x in ("007", "=Ti 6%, é", np.str_("nan"), "")]
    result = plomfx.propagate(simulate, designs, 2, folder=tmp_path, **QUIET)
    assert result.runs["alloy"][::2].tolist() == ["007", "=Ti 6%, é", "nan", ""]
    assert result.runs["y"][:6:2].astype(int).tolist() == [6, 18, 6] and result.outputs == ["y"]
    result.save(tmp_path)
    assert json.loads((tmp_path / "result.json").read_text())["designs"] == designs
    assert pd.read_csv(tmp_path / "runs.csv")["alloy"][2] == "'=Ti 6%, é"
    one = plomfx.propagate(simulate, designs[0], 2, folder=tmp_path, **QUIET)
    assert "alloy = '007', n = 2" in str(one) and one.runs.equals(result.runs[:2])


@pytest.mark.parametrize(
    ("design", "cause"), [({"x": object()}, "number or text"), ({WEIGHT: 1}, "used twice")]
)
def test_an_input_that_cannot_be_stored_is_refused(design, cause):
    with pytest.raises(ValueError, match=cause):
        plomfx.propagate(lambda *_: {"y": 1}, design, 2, **QUIET)


def test_designs_may_name_different_inputs():
    result = plomfx.propagate(lambda _, rng: {"y": rng.random()}, [{"a": 1}, {"b": 2}], 3, **QUIET)
    assert result.outputs == ["y"] and list(result.runs) == [*RUN_COLUMNS, "a", "y", "b"]


def test_the_first_run_of_each_fidelity_is_checked_until_one_succeeds(tmp_path):
    def checked(store):
        store.plan("a", [{}] * 4, range(4), fidelities=[1, 1, 0, 0])
        for run in (runs := store.pending()):
            checks = [Check("the residual", run.number)] * run.is_checked
            store.record(run, Outcome({}, 1, "failed" * (run.number == 2), checks=checks))
        return [run.number for run in runs if run.is_checked]

    with RunStore.open(tmp_path, {}, 0) as store:
        assert [checked(store) for _ in range(3)] == [[0, 2], [6], []]
        first = store.checks()
    assert [(x.run, x.fidelity) for x in first] == [(2, 0), (0, 1)]
    with RunStore.open(tmp_path, {}, 0) as store:
        assert checked(store) == [12, 14] and store.checks() == first


def unsound(design, rng):
    """Is wrong unless it is checked."""
    if is_right := is_check_wanted("the residual"):
        record_check(Check("the residual", rng.random(), "It was solved again."))
    return {"is_right": is_right}


def test_no_unchecked_run_is_kept_once_a_check_has_found_a_wrong_solution():
    result = plomfx.propagate(unsound, {}, 5, **QUIET)
    worst = max(plomfx.runs.realization_rng(0, number).random() for number in range(5))
    assert result.runs["is_right"].all() and [x.check.value for x in result.checks] == [worst]
    with RunStore.open(None, {}, 0) as store:
        store.plan("a", [{}] * 3, range(3))
        first, second, third = store.pending()
        for run in second, first, third:
            store.record(run, run.execute(unsound))
        assert [(run.number, run.is_checked) for run in store.pending()] == [(1, True), (2, True)]


def test_results_have_the_checks(tmp_path):
    def simulate(design, rng):
        record_check(Check("the residual", 1e-9))
        return {"y": rng.normal(design["mean"])}

    plomfx.propagate(simulate, {"mean": 0}, 3, **QUIET).save(tmp_path)
    assert json.loads((tmp_path / "result.json").read_text())["checks"] == [
        {"run": 0, "fidelity": 0, "subject": "the residual", "value": 1e-9, "remedy": ""}
    ]
    found = plomfx.identify(simulate, {"mean": (-2, 2)}, {"y": [-1, 0, 1]}, budget=100, **QUIET)
    assert found.checks == [(0, 0, Check("the residual", 1e-9))]
