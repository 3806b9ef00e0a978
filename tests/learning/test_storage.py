import json

import numpy as np
import pandas as pd
import pytest

from benchmarks import datasets
from benchmarks.datasets import lab_table
from plomfx import PLoM, Support
from tests.helpers import ROOT
from tests.learning.test_columns import assert_valid

FIXTURE = ROOT / "tests" / "fixtures" / "model-format-1.npz"


@pytest.mark.parametrize("names", [None, ["x", ("y", 1), 3]])
def test_a_loaded_model_goes_on_exactly_as_the_saved_one(names, rng, tmp_path):
    data = datasets.helix(80, rng)
    labels = names or [0, 1, 2]
    model = PLoM(
        random_state=5, supports={labels[2]: Support(low=-1)}, partition=[labels[:2], labels[2:]]
    )
    model.fit(pd.DataFrame(data, columns=names) if names else data).sample(10)
    model.save(tmp_path / "model.npz")
    loaded = PLoM.load(tmp_path / "model.npz")
    assert loaded.get_params() == model.get_params() and loaded.bandwidth_ == model.bandwidth_
    for use in (lambda m: m.sample(300), lambda m: m.given({labels[2]: [1.0]}).quantile(0.3)):
        ours, theirs = use(loaded), use(model)
        assert type(ours) is type(theirs)
        np.testing.assert_array_equal(ours, theirs)


def test_a_model_of_format_1_opens_whole():
    model = PLoM.load(FIXTURE)
    real, learned = model.preview()
    assert list(real) == ["load", "sag", "bolts"] and model.supports == {"load": "positive"}
    np.testing.assert_array_equal(real["load"], np.arange(1, 21) / 4)
    assert set(learned["bolts"]) == {2, 4} and learned["sag"].mean() == pytest.approx(
        real["sag"].mean(), rel=0.05
    )


def test_a_model_of_format_1_gives_the_rows_that_it_gave_also_once_saved_again(tmp_path):
    PLoM.load(FIXTURE).save(tmp_path / "model.npz")
    # The first rows that release 0.1.0 draws from this file.
    rows = [[1.78762, 3.42707, 2], [4.17337, 17.82372, 2], [0.35185, 0.15194, 4]]
    for model in map(PLoM.load, (FIXTURE, tmp_path / "model.npz")):
        np.testing.assert_allclose(model.sample(200)[:3], rows, rtol=1e-3)


@pytest.mark.filterwarnings("ignore::plomfx.learning.DataNotice")
@pytest.mark.parametrize("partition", [False, True])
def test_a_loaded_model_knows_its_columns_as_the_saved_one_did(partition, rng, tmp_path):
    table = lab_table(rng).rename(index="S{}".format)
    table.loc["S3", "grade"], table.loc["S4", "a"], table.loc["S5", "proof"] = None, np.nan, -999
    model = PLoM(partition=partition, random_state=0).fit(table)
    model.save(tmp_path / "model.npz")
    loaded = PLoM.load(tmp_path / "model.npz")
    assert loaded.notices_ == model.notices_ and loaded.outliers_ == model.outliers_
    pd.testing.assert_frame_equal(loaded.sample(300), model.sample(300), check_exact=True)


def test_a_model_of_format_2_opens_whole():
    model = PLoM.load(FIXTURE.with_name("model-format-2.npz"))
    assert model.factors_ == {"grade": ["brass", "steel", "tin", "zinc"]}
    assert model.logarithmic_ == ["rate"] and model.skipped_ == ["name"]
    assert list(map(str, model.outliers_)) == ["-999 in row 5, column 'proof'"]
    assert {"a + b + c = 1", "proof ≤ ultimate"} < set(map(str, model.relations_))
    real, learned = model.preview()
    assert real.isna().sum().sum() == 2
    assert_valid(learned, real)


def test_damaged_newer_and_pickled_files_are_refused(tmp_path):
    path, arrays = tmp_path / "model.npz", dict(np.load(FIXTURE))
    path.write_bytes(FIXTURE.read_bytes()[:-200])
    with pytest.raises(ValueError, match="damaged"):
        PLoM.load(path)
    np.savez(path, **arrays | {"values": np.array([{}], dtype=object)})
    with pytest.raises(ValueError, match="damaged"):
        PLoM.load(path)
    header = json.loads(arrays["header"].tobytes()) | {"version": 99}
    np.savez(path, **arrays | {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)})
    with pytest.raises(ValueError, match="newer plomfx"):
        PLoM.load(path)
