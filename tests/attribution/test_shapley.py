from dataclasses import replace
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
import torch

import bayeslung
from bayeslung.attribution.relevance import relevance
from bayeslung.attribution.shapley import shapley
from bayeslung.evaluation.recalibration import Recalibration
from bayeslung.models.file import load_part

CASE = {"age": 70, "sex": "F", "smoking": "current", "diameter_mm": 16, "short_diameter_mm": 12, "nodule_count": 2}
CASE |= {"density": "solid", "margin": "spiculated", "lobe": "RUL", "family_history": "yes", "emphysema": "no"}
SMALL = {"size": 13, "width": 12.5, "age": 60, "side": "both"}


def scores_of(model, case):
    return model.preparation.standardise(model.preparation.read({name: np.array([v]) for name, v in case.items()}))


def coded(model, scores):
    return model.preparation.code_apart(scores, model.draws, 0)


def game(model, case, draws=slice(None)):
    """The value of coalitions (rows of booleans) for each draw, written out plainly."""
    own, background = model.preparation.code(scores_of(model, case), 1, 0)[0, 0], model.preparation.background

    def value(coalitions):
        mixed = np.where(np.asarray(coalitions, bool)[:, None, model.preparation.owners], own, background.points)
        x = model.preparation.derive(mixed.reshape(-1, len(own)))
        found = np.exp(model.network.log_probabilities(model.layers(draws), x))[..., -1]
        return (found.reshape(len(found), len(mixed), -1) @ background.weights).T

    return value


def test_few_columns_match_the_mean_over_every_order(small_model):
    value, expected = game(small_model, SMALL), np.zeros((4, 400))
    for order in permutations(range(4)):
        expected[list(order)] += np.diff(value(np.argsort(order) < np.arange(5)[:, None]), axis=0) / 24
    np.testing.assert_allclose(
        shapley(small_model, coded(small_model, scores_of(small_model, SMALL))).values[:, 0, :, 0].T,
        expected,
        atol=1e-5,
    )


@pytest.mark.filterwarnings("ignore")
def test_many_columns_match_shap():
    import shap

    model = bayeslung.load_model("nlst-risk").thinned(40)
    columns = len(model.inputs)
    value = game(model, CASE)
    explainer = shap.KernelExplainer(
        lambda z: np.concatenate([value(p) for p in np.array_split(z, -(-len(z) // 200))]), np.zeros((1, columns))
    )
    exact = explainer.shap_values(np.ones(columns), nsamples=2**columns, l1_reg=False, silent=True).T
    found = shapley(model, coded(model, scores_of(model, CASE))).values[:, 0, :, 0]
    assert np.abs(found.mean(axis=0) - exact.mean(axis=0)).max() < 0.05 * np.abs(exact.mean(axis=0)).max()
    assert np.sqrt(np.mean((found - exact) ** 2)) < 0.25 * np.sqrt(exact.var(axis=0).mean())


@pytest.mark.parametrize("case", [CASE, {"diameter_mm": 9, "sex": "M"}])
def test_each_draws_values_sum_to_its_prediction_even_when_recalibrated(case):
    model = bayeslung.load_model("nlst-risk")
    site = Recalibration(np.linspace(0.8, 1.3, 400).tolist(), [[0, 1.0]] * 400, [0.8, 0.2])
    for one in (model, model.with_card(recalibration=site)):
        found = shapley(one, coded(one, scores_of(one, case)))
        np.testing.assert_allclose(found.base + found.values.sum(axis=2), one.predict(case).draws[..., 1:], atol=1e-5)


@pytest.mark.parametrize("name", ["nlst-risk", "lidc-suspicion"])
def test_cases_together_get_what_writing_out_each_point_gives(name, monkeypatch):
    model, random = bayeslung.load_model(name).thinned(12), np.random.default_rng(0)
    scores = model.preparation.mixture.sample(5, random)[None]
    scores[random.random(scores.shape) < 0.2] = np.nan
    first, all_rows = np.arange(len(model.inputs)) < 4, coded(model, scores)
    together, relevances = shapley(model, all_rows, 0, first), relevance(model, all_rows.whole())
    monkeypatch.setitem(vars(model), "coded_network", None)
    for case in range(5):
        row = coded(model, scores[:, [case]])
        alone = shapley(model, row, 0, first)
        np.testing.assert_allclose(together.values[:, [case]], alone.values, atol=1e-5)
        np.testing.assert_allclose(together.groups[:, [case]], alone.groups, atol=1e-4)
        np.testing.assert_allclose(relevances[:, [case]], relevance(model, row.whole()), atol=1e-3)


def test_the_groups_effects_are_differences_of_the_mean_log_odds(small_model):
    first, background = np.array([True, True, False, False]), small_model.preparation.background
    rows = coded(small_model, scores_of(small_model, SMALL))

    def log_odds(members):
        points = np.where(members[small_model.preparation.owners], rows.given[0], background.points)
        return small_model.logits(points[None]).mean(axis=0)[:, 0] @ background.weights

    none, one, other, both = map(log_odds, (first & False, first, ~first, first | True))
    expected = [one - none, other - none, both - one - other + none]
    np.testing.assert_allclose(shapley(small_model, rows, 0, first).groups[:, 0, 0], expected, atol=1e-4)


def test_an_ignored_input_gets_nothing():
    model = bayeslung.load_model("nlst-risk")
    parameters = model.parameters.copy()
    parameters[:, :16] = 0  # the first input's weights
    blind = replace(model, parameters=parameters)
    assert np.abs(shapley(blind, coded(blind, scores_of(blind, CASE))).values[:, 0, 0]).max() < 1e-6
    assert not relevance(blind, coded(blind, scores_of(blind, CASE)).whole())[:, 0, 0].any()


@pytest.mark.filterwarnings("ignore")
def test_relevance_matches_captum(small_model):
    from captum.attr import LRP

    scores, layers = scores_of(small_model, SMALL), []
    for weights, biases in small_model.layers(slice(3, 4)):
        layers += [torch.nn.Linear(*weights[0].shape), torch.nn.ReLU()]
        layers[-2].load_state_dict({"weight": torch.tensor(weights[0].T), "bias": torch.tensor(biases[0, 0])})
    x = torch.tensor(small_model.preparation.encode(scores, 1, 0)[0])
    theirs = LRP(torch.nn.Sequential(*layers[:-1])).attribute(x).detach().numpy()[0]
    expected = np.bincount(small_model.preparation.owners, theirs)
    np.testing.assert_allclose(
        relevance(small_model, coded(small_model, scores).whole())[3, 0, :, 0], expected, atol=1e-4
    )


def test_a_logistic_regression_has_no_interaction_between_groups():
    model = load_part("lidc-calcified")
    rows = coded(model, np.ones((1, 1, len(model.inputs))))
    effects = shapley(model, rows, 0, np.arange(len(model.inputs)) < 7).groups
    assert np.abs(effects[2]).max() < 1e-4 < np.abs(effects[:2]).min()


def test_explain_writes_the_users_own_columns_and_sums_to_predict(small_model, patients, run, tmp_path):
    rows = patients[:12].assign(patient_id=["<b>x</b>", *range(11)])
    rows.loc[3, "width"] = np.nan
    rows.to_csv(tmp_path / "rows.csv", index=False)
    bayeslung.save_model(small_model, tmp_path / "model")
    assert run("explain", tmp_path / "model", tmp_path / "rows.csv", "-o", tmp_path / "out")[0] == 0
    table, cases = (pd.read_csv(tmp_path / "out" / name) for name in ("shapley.csv", "cases.csv"))
    assert table.input[:4].tolist() == ["size", "width", "age", "side"]
    assert ((table.shapley_low <= table.shapley) & (table.shapley <= table.shapley_high)).all()
    sums = table.shapley.to_numpy().reshape(12, 4).sum(axis=1) + cases.base
    np.testing.assert_allclose(sums, bayeslung.predict(small_model, rows).mean[:, 1], atol=1e-4)
    assert table.groupby("input").shapley.std().idxmin() == "age"
    assert "&lt;b&gt;x" in (tmp_path / "out/report.html").read_text()
