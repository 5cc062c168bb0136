import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import arrays
from hypothesis.strategies import floats

import bayeslung
from bayeslung import InputError, compress, predict
from bayeslung.models.quantisation import packed, quantised, unpacked


@given(arrays(np.float32, (40, 30), elements=floats(-9, 9, width=32, allow_subnormal=False)))
def test_packing_loses_nothing_and_quantising_half_a_step(weights):
    rounded = quantised(weights, 6)
    assert np.abs(rounded - weights).max() <= np.abs(weights).max() / 61 + 1e-30
    for array in (weights, rounded):
        np.testing.assert_array_equal(unpacked(packed({"w": array}))["w"], array)


@pytest.mark.slow
def test_the_risk_model_becomes_ten_times_smaller_and_says_the_same(data, run, tmp_path):
    status, out, _ = run("compress", "nlst-risk", "-o", tmp_path / "small")
    assert status == 0
    assert float(out.split(", ")[-1].split()[0]) >= 10
    cohort = bayeslung.read_cohort(data / "tables/nlst.csv").subset(np.arange(0, 15573, 4))
    whole, small = predict("nlst-risk", cohort), predict(tmp_path / "small", cohort)
    assert np.quantile(np.abs(whole.mean - small.mean), 0.99) < 0.01
    assert np.quantile(np.abs(np.subtract(whole.interval, small.interval)), 0.99) < 0.03
    assert bayeslung.explain(tmp_path / "small", cohort.subset(np.arange(2))).shapley.abs().max() > 0


def test_thinning_and_pruning_report_what_they_lose(small_model, patients, tmp_path):
    gentle, harsh = (
        compress(small_model, patients, tmp_path / "m", distil=False, **how)
        for how in ({"bits": 8}, {"draws": 20, "prune": 0.6})
    )
    assert (harsh.draws, np.mean(harsh.parameters == 0)) == (20, pytest.approx(0.6, abs=0.01))
    assert (
        gentle.card.provenance["compression"]["mean_error"]
        < 0.002
        < 0.03
        < harsh.card.provenance["compression"]["mean_error"]
    )
    np.testing.assert_array_equal(predict(harsh, patients).draws, predict(tmp_path / "m", patients).draws)


@pytest.mark.slow
def test_an_ensemble_of_3d_networks_is_distilled_into_one_trunk(studies, tmp_path):
    whole = bayeslung.train(studies, tmp_path / "whole", size=(32, 32, 12), epochs=12, batch=6, members=3)
    with pytest.raises(InputError, match="needs scans"):
        compress(whole)
    small = compress(whole, studies, tmp_path / "small", distil=True)
    assert (tmp_path / "whole").stat().st_size > 7 * (tmp_path / "small").stat().st_size
    before, after = predict(whole, studies), predict(tmp_path / "small", studies)
    np.testing.assert_allclose(after.draws, predict(small, studies).draws, atol=1e-6)
    assert after.draws.shape == before.draws.shape
    assert np.abs(before.mean - after.mean).mean() < 0.05
