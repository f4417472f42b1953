from sklearn.linear_model import Ridge
from sklearn.utils.estimator_checks import parametrize_with_checks

from shiftcps import WeightedConformalRegressor


@parametrize_with_checks([WeightedConformalRegressor(Ridge())])
def test_scikit_learn_checks(estimator, check):
    check(estimator)
