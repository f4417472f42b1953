import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import ensemble, linear_model, preprocessing
from sklearn.base import clone, is_classifier
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier, XGBRegressor

from shiftcps._inputs.tables import Schema
from shiftcps._io import decode, encode
from shiftcps.export.embedding import embed
from shiftcps.export.features import UnsupportedError
from shiftcps.serving.learner import Learner

WORDS, NUMBERS = ["region", "smsa"], ["education", "experience"]
FEW = {"n_estimators": 8}
QUIET = FEW | {"verbose": -1, "n_jobs": 1}


def encoded(model, encoder=None, scaler=None):
    encoder = encoder or preprocessing.OneHotEncoder(handle_unknown="ignore")
    numbers = make_pipeline(SimpleImputer(), scaler or preprocessing.StandardScaler())
    words = make_pipeline(SimpleImputer(strategy="most_frequent"), encoder)
    return make_pipeline(make_column_transformer((numbers, NUMBERS), (words, WORDS)), model)


def copy_of(model, X):
    predict = model.predict_proba if is_classifier(model) else model.predict
    schema = Schema.of(X)
    of_quantiles = "quantile_alpha" in model.get_params()
    part = decode(encode(embed(model, predict, schema, X, of_quantiles=of_quantiles).to_part()))
    ordered = np.sort if of_quantiles else np.asarray
    return (
        lambda rows: ordered(predict(rows)),
        lambda rows: ordered(Learner.from_part(part).evaluate(schema.read(rows))),
    )


ORDINAL = preprocessing.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
RARE = preprocessing.OneHotEncoder(handle_unknown="infrequent_if_exist", max_categories=3)
MODELS = [
    LGBMRegressor(**QUIET),
    LGBMRegressor(objective="poisson", **QUIET),
    LGBMRegressor(boosting_type="rf", subsample=0.5, subsample_freq=1, **QUIET),
    LGBMClassifier(**QUIET),
    XGBRegressor(enable_categorical=True, max_cat_to_onehot=1, **FEW),
    XGBRegressor(enable_categorical=True, objective="reg:quantileerror", quantile_alpha=[0.1, 0.9]),
    XGBClassifier(enable_categorical=True, **FEW),
    ensemble.HistGradientBoostingRegressor(max_iter=8, loss="gamma"),
    ensemble.HistGradientBoostingClassifier(max_iter=8),
    encoded(XGBRegressor(**FEW), ORDINAL, preprocessing.MinMaxScaler()),
    encoded(ensemble.RandomForestRegressor(min_samples_leaf=5, **FEW), ORDINAL),
    encoded(ensemble.ExtraTreesClassifier(min_samples_leaf=5, **FEW), RARE),
    encoded(ensemble.GradientBoostingClassifier(**FEW), None, preprocessing.MaxAbsScaler()),
    encoded(DecisionTreeClassifier(max_depth=5)),
    encoded(linear_model.Ridge(), preprocessing.TargetEncoder(), preprocessing.RobustScaler()),
    encoded(linear_model.LogisticRegression(), RARE),
    TransformedTargetRegressor(LGBMRegressor(**QUIET), func=np.log1p, inverse_func=np.expm1),
    GridSearchCV(encoded(linear_model.Ridge()), {"ridge__alpha": [1, 9]}, cv=2),
]


@pytest.mark.parametrize("model", MODELS, ids=lambda model: " ".join(str(model).split())[-50:])
def test_a_copy_agrees_on_missing_cells_new_categories_and_far_rows(wages, model):
    X, y, new = wages
    for labels in [y > 500, np.digitize(y, [400, 700])] if is_classifier(model) else [y]:
        predict, copy = copy_of(clone(model).fit(X, labels), X)
        # XGBoost takes a new category for its neighbour in the alphabet, and a copy as missing.
        known = new.assign(region=new.region.cat.remove_categories("abroad"))
        expected = predict(known if hasattr(model, "get_booster") else new).reshape(len(new), -1)
        # Only XGBoost's softmax, which is in float32, is not repeated to the last digits.
        precision = 1e-6 if isinstance(model, XGBClassifier) else 1e-9
        np.testing.assert_allclose(copy(new), expected, precision, atol=1e-14)


def test_a_copy_has_no_answer_where_the_model_has_none(wages):
    X, y, new = wages
    strict = make_column_transformer(
        (preprocessing.OneHotEncoder(), WORDS), remainder="passthrough"
    )
    refused = new.isna().any(axis=1) | (new.region == "abroad")
    for model in (linear_model.Ridge(), ensemble.GradientBoostingRegressor(**FEW)):
        _, copy = copy_of(make_pipeline(strict, model).fit(X, y), X)
        np.testing.assert_array_equal(np.isnan(copy(new)[:, 0]), refused)


class Doubled(linear_model.Ridge):
    def predict(self, X):
        return 2 * super().predict(X)


class ZeroForMissing(ensemble.HistGradientBoostingRegressor):
    def predict(self, X):
        return super().predict(pd.DataFrame(X).fillna(0))


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (Doubled(), "predicts otherwise"),
        (ZeroForMissing(max_iter=8), "predicts otherwise"),
        (LGBMRegressor(linear_tree=True, **QUIET), "predicts otherwise|could not be read"),
        (LGBMRegressor(zero_as_missing=True, **QUIET), "zeros for missing"),
        (XGBRegressor(missing=-999, **FEW), "-999 for a missing"),
        (KNeighborsRegressor(), "neither linear"),
        (make_pipeline(preprocessing.SplineTransformer(), Doubled()), "SplineTransformer"),
    ],
)
def test_a_model_that_cannot_be_copied_is_refused(wages, model, reason):
    X, y = wages[0][NUMBERS], wages[1]
    with pytest.raises(UnsupportedError, match=reason):
        copy_of(clone(model).fit(X, y), X)
