import numpy as np
import pytest
from scipy.stats import multivariate_normal

from bayeslung import InputError
from bayeslung.preparing.imputation import Mixture
from bayeslung.preparing.preparation import Preparation
from bayeslung.tables.columns import Category, Number
from bayeslung.tables.labels import class_indices, define_classes
from bayeslung.tables.learning import learn_column
from bayeslung.tables.splitting import folds


def cells(*values):
    return np.array(values, dtype=object)


def prepared(table):
    columns = [learn_column(name, values) for name, values in table.items()]
    return Preparation.fit(columns, table, np.arange(len(table[columns[0].name])))


def test_columns_are_typed_from_their_cells():
    assert learn_column("x", cells("1", "3", "NA", "")) == Number("x", 2, 1, 1, 3)
    assert learn_column("sex", cells("F", "f", " Female", "M", "?")) == Category("sex", ["F", "M"], [0.75, 0.25])
    assert learn_column("copd", cells("yes", "1", "TRUE", "no")).shares == [0.25, 0.75]
    assert learn_column("calcium", cells("none", "central")).levels == ["central", "none"]
    assert learn_column("x", np.array([0, 1, np.nan])) == learn_column("x", cells("0", "1", ""))
    assert learn_column("site", cells("a", "A", None)) is None


@pytest.mark.parametrize(
    ("name", "values", "message"),
    [
        ("size", ["4", "5", "12 cm"], "'12 cm' in row 4"),
        ("Age", ["60", "650", "70"], "'650' in row 3, and must be from 0 to 120"),
        ("diameter_mm", ["-4", "5", "6"], "'-4' in row 2"),
        ("size", ["4", "inf", "6"], "finite"),
        ("note", [f"text {n}" for n in range(12)], "--ignore"),
    ],
)
def test_a_bad_cell_is_named(name, values, message):
    with pytest.raises(InputError, match=message):
        learn_column(name, cells(*values), range(2, 20))


def test_a_missing_number_follows_its_gaussian_conditional():
    x, y = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], 5000).T
    preparation = prepared({"x": x, "y": y})
    drawn = preparation.encode(preparation.standardise(preparation.read({"x": np.array([1.0])})), 4000, 0)[:, 0, 1]
    assert (drawn.mean(), drawn.std()) == pytest.approx((0.8, 0.6), abs=0.06)


def test_categories_and_numbers_inform_each_other_even_when_training_rows_have_gaps():
    random = np.random.default_rng(0)
    kind = random.random(3000) < 0.3
    size = np.where(random.random(3000) < 0.2, np.nan, random.normal(4 * kind, 1))
    preparation = prepared({"size": size, "kind": np.where(kind, "b", "a")})
    table = preparation.read({"size": np.array([4.5, 0, np.nan]), "kind": cells(None, None, "b")})
    drawn = preparation.encode(preparation.standardise(table), 1000, 0).mean(axis=0)
    np.testing.assert_allclose(drawn[:2, 2] + kind.mean(), [1, 0], atol=0.05)
    number = preparation.numbers[0]
    assert drawn[2, 0] * number.scale + number.centre == pytest.approx(4, abs=0.2)


@pytest.mark.parametrize(
    "order",
    [
        ["0", "1"],
        ["no", "yes"],
        ["normal", "cancer"],
        ["no cancer", "cancer"],
        ["Low", "Medium", "High"],
        ["2", "10"],
        ["high", "very high"],
        ["granuloma", "Adenocarcinoma"],
        ["other", "Lung cancer"],
        ["clear", "cancer"],
        ["Cancer free", "Cancer"],
        ["influenza", "COVID-19"],
        ["discharged", "died"],
        ["benign", "indeterminate", "malignant"],
    ],
)
def test_classes_start_with_the_absence_of_disease(order):
    assert list(define_classes(cells(*order[::-1]))) == order


def test_classes_group_labels_and_leave_others_out():
    labels = cells("CT-0", "ct-2", "CT-1", "CT-3", "")
    classes = define_classes(labels, {"normal": ["CT-0"], "ill": ["CT-2", "CT-3"]})
    assert class_indices(labels, classes).tolist() == [0, 1, -1, 1, -1]
    with pytest.raises(InputError, match="No case has the label"):
        define_classes(labels, {"normal": ["CT-0"], "ill": ["CT-9"]})


def test_a_patient_stays_in_one_fold():
    random = np.random.default_rng(0)
    patients = random.integers(60, size=300)
    fold = folds(random.integers(2, size=300), patients)
    assert all(len(set(fold[patients == patient])) == 1 for patient in set(patients))


def test_conditioning_agrees_with_scipys_densities_and_the_schur_complement():
    random = np.random.default_rng(0)
    roots, means, row = random.normal(size=(3, 5, 5)), random.normal(size=(3, 5)), random.normal(size=5)
    mixture = Mixture(np.array([0.2, 0.3, 0.5]), means, roots @ roots.mT + np.eye(5), np.empty((0, 3, 0)))
    seen, unseen = [0, 2, 4], np.array([1, 3])
    log_weights, expected, spread = mixture._given(np.where(np.isin(range(5), seen), row, np.nan)[None, None], unseen)
    for n, (mean, covariance) in enumerate(zip(means, mixture.covariances, strict=True)):
        known, across = covariance[np.ix_(seen, seen)], covariance[np.ix_(unseen, seen)]
        density = mixture.weights[n] * multivariate_normal(mean[seen], known).pdf(row[seen])
        assert np.exp(log_weights[n, 0, 0]) == pytest.approx(density * (2 * np.pi) ** 1.5)
        assert expected[n, 0, 0] == pytest.approx(mean[unseen] + across @ np.linalg.solve(known, (row - mean)[seen]))
        rest = covariance[np.ix_(unseen, unseen)] - across @ np.linalg.solve(known, across.T)
        assert spread[n] @ spread[n].T == pytest.approx(rest)
