"""Two baselines in five folds by patient, with an interval for the AUC alone, in scikit-learn and SciPy."""

import sys

import pandas as pd
from lightgbm import LGBMClassifier
from scipy.stats import bootstrap
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

table = pd.read_csv(sys.argv[1]).drop(columns="exam_id")
y, patients, x = table.pop("cancer").to_numpy(), table.pop("patient_id"), pd.get_dummies(table)
trees = LGBMClassifier(n_estimators=300, learning_rate=0.02, max_depth=3, n_jobs=1, verbose=-1)
for learner in (LogisticRegression(), trees):
    steps = make_pipeline(SimpleImputer(), StandardScaler(), learner)
    p = cross_val_predict(steps, x, y, groups=patients, cv=GroupKFold(), method="predict_proba", n_jobs=-1)[:, 1]
    bootstrap((y, p), roc_auc_score, n_resamples=2500, batch=10, vectorized=False, paired=True, method="percentile")
