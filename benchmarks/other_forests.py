"""YDF's forest and LightGBM's forest mode, behind scikit-learn's names for the same work. Classes are 0, 1, 2, …"""

from math import isqrt

import numpy as np
from sklearn.base import BaseEstimator


class OtherForest(BaseEstimator):
    def __init__(self, classes, n_estimators, n_jobs, max_depth=None, max_features=None, bootstrap=True, own=None):
        self.classes, self.n_estimators, self.n_jobs, self.max_depth = classes, n_estimators, n_jobs, max_depth
        self.max_features, self.bootstrap, self.own = max_features, bootstrap, own

    def n_drawn(self, X):
        if self.max_features:
            return max(int(self.max_features * X.shape[1]), 1)
        return isqrt(X.shape[1]) if self.classes else X.shape[1]

    def predict_proba(self, X):
        found = self.predict(X)
        return np.column_stack([1 - found, found]) if found.ndim == 1 else found


class YdfForest(OtherForest):
    """`own` holds settings under YDF's names."""

    def fit(self, X, y, sample_weight=None):
        import ydf

        weighted = sample_weight is not None
        learner = ydf.RandomForestLearner(
            label="y",
            weights="weight" if weighted else None,
            task=ydf.Task.CLASSIFICATION if self.classes else ydf.Task.REGRESSION,
            num_trees=self.n_estimators,
            num_threads=self.n_jobs,
            max_depth=self.max_depth + 1 if self.max_depth else -1,  # YDF counts the leaves' level
            min_examples=1,
            num_candidate_attributes=self.n_drawn(X),
            bootstrap_training_dataset=self.bootstrap,
            compute_oob_performances=False,
            winner_take_all=False,
            **self.own or {},
        )
        self.model_ = learner.train(columns(X) | {"y": y} | ({"weight": sample_weight} if weighted else {}), verbose=0)
        return self

    def predict(self, X):
        return self.model_.predict(columns(X), num_threads=self.n_jobs)

    def predict_proba(self, X):
        return super().predict_proba(X)[:, np.argsort(list(map(int, self.model_.label_classes())))]


def columns(X):
    return {f"x{index}": column for index, column in enumerate(X.T.astype("float32", order="C"))}


class LightgbmForest(OtherForest):
    """It draws 63% of the rows in place of a bootstrap, and grows a tree for each class where there are over two."""

    def fit(self, X, y, sample_weight=None):
        import lightgbm

        objective = {0: "regression", 2: "binary"}.get(self.classes, "multiclass")
        settings = {
            "objective": objective,
            "num_class": self.classes if objective == "multiclass" else 1,
            "max_depth": self.max_depth,
            "num_leaves": 2**self.max_depth,
            "min_data_in_leaf": 1,
            "feature_fraction_bynode": self.n_drawn(X) / X.shape[1],
            "learning_rate": 1.0,
            "num_threads": self.n_jobs,
            "verbose": -1,
        }
        if self.bootstrap:
            settings |= {"boosting": "rf", "bagging_fraction": 0.632, "bagging_freq": 1}
        self.model_ = lightgbm.train(settings, lightgbm.Dataset(X, y, weight=sample_weight), self.n_estimators)
        return self

    def predict(self, X):
        return self.model_.predict(X, num_threads=self.n_jobs)
