"""A simulator's traits, and the wrappers that pass its runs and outcomes through."""

import dataclasses
import random

import numpy as np
import pytest

import plomfx
from plomfx.checks import Check, is_check_wanted, record_check
from plomfx.runs import Fidelities, Isolated, Run, Traits, realization_rng

RUN = Run(0, {"x": 2.0, "alloy": "steel"}, 5, 3, False, "run")


def declaring(**attributes):
    def simulate(design, rng):
        return {"y": 1.0}

    vars(simulate).update(attributes)
    return simulate


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("ranks", x) for x in (0, -2, 1.5, "2", True, np.arange(3))),
        *(("memory", x) for x in ("a lot", -1, np.nan, np.inf, [])),
        *(("antithetic", x) for x in ("no", 2, np.ones(2))),
        ("takes_run", "yes"),
    ],
)
def test_a_wrong_trait_is_named_before_any_run_or_folder(name, value, tmp_path):
    wrong = declaring(**{name: value})
    for start in (
        lambda: plomfx.propagate(wrong, {}, 2, folder=tmp_path / "out"),
        lambda: Isolated(wrong),
        lambda: Fidelities(declaring(), wrong),
    ):
        with pytest.raises(ValueError, match=f"simulator's {name} must be"):
            start()
    assert not (tmp_path / "out").exists()


def test_attributes_that_are_none_or_the_models_own_declare_nothing():
    assert Traits.of(declaring(sources=[1.0, 2.0], description=None, memory=None)) == Traits()


def test_several_ranks_need_a_way_to_share_and_cannot_be_isolated_or_mixed():
    with pytest.raises(ValueError, match="needs a method share_with"):
        Traits.of(declaring(ranks=2))
    shared = declaring(ranks=np.int64(2), share_with=print)
    with pytest.raises(ValueError, match="cannot be isolated or have a timeout"):
        Isolated(shared, timeout=5)
    with pytest.raises(ValueError, match="the same ranks, not 2, 1"):
        Fidelities(shared, declaring())


def test_a_wrapper_has_the_traits_of_its_models():
    full = declaring(description="fine", antithetic=True, memory=8, sources={"a": 1})
    cheap = declaring(description="coarse", memory=1, sources={"a": 2, "b": 3})
    assert Traits.of(Fidelities(full, Isolated(cheap))) == Traits(
        "fine and the cheap coarse", {"a": 1, "b": 3}, True, True, 9 + 200e6, 1
    )


def test_a_runs_fidelity_chooses_among_any_number_of_models():
    models = Fidelities(*(lambda design, rng, n=n: {"model": n} for n in range(4)))
    for n in range(4):
        assert dataclasses.replace(RUN, fidelity=n).execute(models).outputs == {"model": n}
    with pytest.raises(ValueError, match=r"run 0 \(x = 2, alloy = 'steel'\) is for a cheaper"):
        dataclasses.replace(RUN, fidelity=4).execute(models)


@pytest.fixture(scope="module")
def models():
    def simulate(design, rng):
        print("solving", design["alloy"])
        if is_check_wanted("residual"):
            record_check(Check("residual", 1e-9))
        noise = {"steel": rng.random, "brass": random.random}.get(design["alloy"], float)()
        return {"y": design["x"], "noise": noise, "curve": [1, 2], "note": "ok"}

    return simulate, Fidelities(Isolated(simulate), print)


@pytest.mark.parametrize(("alloy", "drew"), [("steel", True), ("brass", True), ("glass", False)])
@pytest.mark.parametrize("is_checked", [False, True])
def test_the_whole_outcome_passes_through_wrappers_and_processes(models, alloy, drew, is_checked):
    def around(design, rng, run):
        return run.call(models[1], design, rng)

    around.takes_run = True
    run = dataclasses.replace(RUN, design={"x": 2.0, "alloy": alloy}, is_checked=is_checked)
    outcomes = [run.execute(simulate, ["y"]) for simulate in (*models, around)]
    for outcome in outcomes:
        assert outcome.outputs == outcomes[0].outputs and outcome.drew == drew
        assert outcome.arrays["curve"].tolist() == [1, 2] and list(outcome.left_out) == ["note"]
        assert list(outcome.checks) == [Check("residual", 1e-9)] * is_checked


@pytest.mark.parametrize(
    ("name", "cause"), [("y", "y = nan"), ("curve", "curve = an array of shape"), ("z", "no 'z'")]
)
def test_an_isolated_run_that_lacks_an_output_fails_with_its_log(models, name, cause):
    run = dataclasses.replace(RUN, design={"x": np.nan, "alloy": "lead"})
    outcome = run.execute(models[1], [name])
    assert outcome.failure.startswith(f"it returned {cause}") and not outcome.returned
    assert outcome.failure.endswith("\nsolving lead")


def test_a_wrapper_within_a_simulator_gets_its_inputs_and_repeats_none_of_its_draws(models):
    def twice(design, rng, run):
        first, second = (run.call(models[1], design | {"x": x}, rng) for x in (7, 8))
        noise = {"first": first["noise"], "second": second["noise"], "own": rng.random()}
        return {"y": first["y"] + second["y"], **noise}

    twice.takes_run = True
    found = RUN.execute(twice).outputs
    stream = realization_rng(RUN.seed, RUN.realization).random(10)
    assert found["y"] == 15 and found["first"] == stream[0]
    assert len({found["second"], found["own"], *stream}) == 12


def test_a_study_leaves_the_callers_global_generators_as_they_were():
    def simulate(design, rng):
        return {"y": random.random() + np.random.random()}  # noqa: NPY002

    before = random.getstate(), np.random.get_state()[1].tolist()  # noqa: NPY002
    assert plomfx.propagate(simulate, {}, 5, workers=1).runs["y"].nunique() == 5
    assert before == (random.getstate(), np.random.get_state()[1].tolist())  # noqa: NPY002
