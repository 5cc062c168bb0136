from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from sklearn.decomposition import PCA
from sklearn.impute import KNNImputer
from statsmodels.stats.outliers_influence import variance_inflation_factor

import bayeslung
from bayeslung import InputError
from bayeslung.experiments.fitting import fit_table
from bayeslung.models.tabular.design import design
from bayeslung.models.tabular.settings import TabularSettings
from bayeslung.models.training_set import TrainingSet
from bayeslung.preparing.centroids import Centroids
from bayeslung.preparing.selection import too_collinear


@pytest.fixture(scope="module")
def table(patients):
    random = np.random.default_rng(1)
    return patients.assign(
        alcohol=random.choice(["Low", "Medium", "High"], 300), copd=random.choice(["yes", "no"], 300)
    )


def training(table):
    return TrainingSet.of(bayeslung.read_cohort(table), None)


def designed(table, **settings):
    return design(training(table), TabularSettings(**settings))


def fitted(table, **settings):
    return fit_table(training(table), TabularSettings(**settings), choose=False)


def z(values):
    return (np.asarray(values, float) - np.mean(values)) / np.std(values)


def test_products_powers_and_sums_are_what_they_say(table):
    found = designed(
        table, ignore=["side"], interactions=["Size × AGE"], polynomial={"age": 2}, sums={"score": ["alcohol", "-copd"]}
    )
    steps, size, age = table.alcohol.map({"Low": 0, "Medium": 1, "High": 2}), z(table["size"]), z(table.age)
    expected = [size, z(table.width), age, z(z(steps) - z(table.copd == "yes")), z(size * age), z(age**2)]
    np.testing.assert_allclose(found.x.T, expected, atol=1e-4)
    assert [one["term"] for one in found.decisions] == ["size", "width", "age", "score", "size × age", "age^2"]


def test_min_max_and_pca(table):
    scaled = designed(table, scaling="min-max").x
    np.testing.assert_allclose([scaled.min(axis=0), scaled.max(axis=0) - 1], 0, atol=1e-5)
    theirs, ours = PCA(0.95).fit_transform(designed(table).x.astype(float)), designed(table, pca=0.95).x
    np.testing.assert_allclose(np.abs(ours / ours.std()), np.abs(theirs / theirs.std()), atol=1e-3)


def test_the_vif_is_statsmodels_and_the_dropped_column_is_no_longer_asked_for(table):
    x = table[["size", "width", "age"]]
    ((name, factor),) = too_collinear({name: x[[name]].to_numpy(float) for name in x}, 5).items()
    assert factor == pytest.approx(
        variance_inflation_factor(x.assign(one=1.0).to_numpy(), list(x).index(name)), rel=1e-3
    )
    found = designed(table, vif=5, interactions=["age*copd"])
    assert len({"size", "width"} & set(found.preparation.names)) == 1
    np.testing.assert_allclose(found.x[:, -1], z(z(table.age) * z(table.copd == "yes")), atol=1e-4)


@pytest.mark.parametrize("method", ["random-forest", "mutual-information", "correlation"])
def test_selection_keeps_what_carries_the_label(table, method):
    found = designed(table, select=method, keep=2)
    assert found.preparation.names == ["size", "width"]
    assert all(method in one["why"] for one in found.decisions)


def test_neighbours_are_centroids_of_ten_patients_and_fill_in_as_scikit_learn_does(table):
    rows = np.random.default_rng(0).normal(size=(600, 3))
    assert Centroids.fit(rows, np.arange(600), 256).weights.min() * 600 >= 10
    assert len(Centroids.fit(rows, np.arange(600) % 9, 256).points) == 1
    preparation = designed(table[["size", "width", "age", "label"]], imputation="knn").preparation
    scores = np.array([[[1.2, np.nan, 0.3], [np.nan, -1, np.nan]]])
    drawn = preparation.code(scores, 400, 0)
    np.testing.assert_allclose(
        drawn.mean(axis=0), KNNImputer().fit(preparation.neighbours.points).transform(scores[0]), atol=1e-4
    )
    assert drawn[:, 0, 1].std() > 0


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"interactions": ["size*aeg"]}, "Is 'age' meant"),
        ({"interactions": ["size"]}, "two columns or more"),
        ({"polynomial": {"side": 2}}, "no powers"),
        ({"sums": {"s": ["size", "side"]}}, "has no order"),
        ({"ordered": {"side": ["left", "right"]}}, "'both' in row"),
        ({"priors": {"side": [0, 1]}}, "side:LEVEL"),
        ({"priors": {"height": [0, 1]}}, "not an input"),
        ({"priors": {"copd": [0, 0]}}, "above 0"),
        ({"priors": {"copd": [0, 1]}, "interactions": ["copd*age"]}, "cannot also"),
        ({"group_effects": ["patient_id"]}, "the patient"),
        ({"group_effects": ["age"]}, "age bands"),
        ({"balance": "cyclegan"}, "learns from images"),
        ({"keep": 3}, "needs select"),
        ({"pca": 95}, "between 0 and 1"),
        ({"device": "cuda:99"}, "cannot be used"),
    ],
)
def test_a_setting_that_cannot_apply_is_an_error(table, settings, message):
    with pytest.raises(InputError, match=message):
        bayeslung.train(table, **settings)


@pytest.mark.parametrize("balance", ["smote", "adasyn"])
def test_balancing_leaves_the_base_rate_as_it_is(balance):
    random = np.random.default_rng(0)
    x = random.normal(size=(1200, 2))
    rare = pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "label": random.random(1200) < expit(x[:, 0] - 2.5)})
    model = bayeslung.train(rare, hidden=(), method="vi", balance=balance)
    assert model.card.provenance["made_up_cases"] > 800
    assert bayeslung.predict(model, rare).mean[:, 1].mean() == pytest.approx(rare.label.mean(), abs=0.015)
    assert 0.03 < model.card.threshold.value < 0.25


def test_partial_pooling_beats_both_full_pooling_and_none_and_a_new_site_is_less_sure():
    random = np.random.default_rng(0)
    effects, site, x = random.normal(0, 0.6, 40), np.arange(1000) % 40, random.normal(size=1000)
    truth = expit(x + effects[site])
    table = pd.DataFrame({"site_id": site, "x": x, "label": random.random(1000) < truth})
    partly = fitted(table, hidden=(), group_effects=["site_id"])
    # Each site on its own is the same regression with a flat prior on its effect.
    flat = {f"site:{number}": [0, 10] for number in range(40)}
    alone = table.rename(columns={"site_id": "site"})
    means = [
        bayeslung.predict(partly, table).mean,
        bayeslung.predict(fitted(table, hidden=()), table).mean,
        bayeslung.predict(fitted(alone, hidden=(), categorical=["site"], priors=flat, method="vi"), alone).mean,
    ]
    errors = [np.mean((mean[:, 1] - truth) ** 2) for mean in means]
    assert errors[0] < 0.85 * min(errors[1:])
    both = partly.predict({"x": [0, 0], "site_id": [3, "elsewhere"]})
    assert logit(both.draws[:, 1, 1]).std() > 1.15 * logit(both.draws[:, 0, 1]).std()
    assert "not one that training saw" in both.review[1][-1]


def test_a_prior_is_in_the_columns_own_units_and_yields_to_data(table):
    model = fitted(table, hidden=(4,), priors={"age": [0.05, 0.001], "copd": [3, 3]})
    odds = logit(
        model.predict(
            {
                "size": 10,
                "width": 10,
                "side": "left",
                "alcohol": "Low",
                "age": [60, 70, 60],
                "copd": ["no", "no", "yes"],
            }
        ).draws[..., 1]
    )
    assert np.mean(odds[:, 1] - odds[:, 0]) == pytest.approx(0.5, abs=0.02)
    assert abs(np.mean(odds[:, 2] - odds[:, 0])) < 0.8


def test_family_history_and_emphysema_move_the_risk_by_brocks_odds_and_not_the_mean(data):
    model, table = bayeslung.load_model("nlst-risk"), pd.read_csv(data / "tables/nlst.csv")
    for name in ("family_history", "emphysema"):
        effect = np.diff(logit(model.predict({"diameter_mm": 10, name: ["no", "yes"]}).draws[..., 1]))
        assert (effect.mean(), effect.std()) == pytest.approx((0.296, 0.22), abs=0.005)
    assert bayeslung.predict(model, table).mean[:, 1].mean() == pytest.approx(table.cancer.mean(), abs=0.001)


@pytest.mark.parametrize("method", ["vi", "mc-dropout"])
def test_light_methods_come_close_to_the_sampler(patients, small_model, method):
    found, exact = (
        bayeslung.predict(one, patients) for one in (fitted(patients, hidden=(8,), method=method), small_model)
    )
    assert np.abs(found.mean - exact.mean).mean() < 0.04
    assert 0.4 < np.ptp(found.interval, axis=0).mean() / np.ptp(exact.interval, axis=0).mean() < 2.5


@pytest.mark.parametrize(
    "leak",
    [
        lambda ill, random: np.where(ill, random.integers(3, size=300), np.nan),
        lambda ill, random: np.where(ill, random.choice(["resected", "treated"], 300), "discharged"),
        lambda ill, random: 10 * ill + random.random(300),
    ],
)
def test_a_column_that_gives_the_label_away_is_refused(patients, tmp_path, leak):
    table = patients.assign(later=leak(patients.label == "malignant", np.random.default_rng(0)))
    for command in (bayeslung.train, bayeslung.compare, bayeslung.tune):
        with pytest.raises(InputError, match="later gives label away"):
            command(table, tmp_path / "out")


@pytest.mark.parametrize("hidden", [(), (4,)])
def test_a_linear_preparation_gives_the_same_inside_the_first_layer(table, small_model, hidden):
    design = designed(table, hidden=hidden, scaling="min-max", priors={"age": (0.1, 0.1)}, group_effects=["side"])
    derivation = replace(design.preparation.derivation, offset=design.preparation.derivation.offset + np.float32(0.3))
    preparation, random = replace(design.preparation, derivation=derivation), np.random.default_rng(0)
    parameters = random.normal(size=(10, design.network.size)).astype(np.float16)
    model = replace(small_model, preparation=preparation, network=design.network, parameters=parameters)
    for share_blank, draws in ((0, 1), (0.3, 1), (0.3, 10)):
        scores = preparation.mixture.sample(20 * draws, random).reshape(draws, 20, -1)
        scores[:, random.random(scores.shape[1:]) < share_blank] = np.nan
        rows = preparation.code_apart(scores, 10, 0)
        assert model.coded_network.logits(rows) == pytest.approx(model.logits(rows.whole()), abs=1e-4)


def test_the_default_network_follows_the_tables_length_and_the_papers_has_a_name():
    assert [TabularSettings().widths(rows) for rows in (1500, 5000, 100_000)] == [(128, 64), (32, 16), (64,)]
    assert TabularSettings(hidden="Paper").widths(100_000) == (128, 64)
    assert TabularSettings().for_rows(1600).widths(1280) == (32, 16)
