import pickle
from dataclasses import replace

import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor

from shiftcps._io import decode, encode
from shiftcps._trees import Nodes, Trees, sklearn_nodes

pytestmark = pytest.mark.usefixtures("default_backend")
CELLS = np.array([-np.inf, -2.0, -0.0, 0.0, 0.5, 1.0, 3.0, 2.0**52, np.inf, np.nan])


def random_tree(rng, splits, width):
    left, right, open_ends = np.full(2 * splits + 1, -1), np.full(2 * splits + 1, -1), [0]
    for split in range(splits):
        node = open_ends.pop(rng.integers(len(open_ends)))
        left[node], right[node] = rng.permutation([2 * split + 1, 2 * split + 2])
        open_ends += [2 * split + 1, 2 * split + 2]
    size = len(left)
    sets = {n: rng.choice(CELLS[:-1], 3) for n in np.flatnonzero(left >= 0) if rng.random() < 0.4}
    feature, threshold = rng.integers(0, 3, size), rng.choice(CELLS[:-1], size)
    values = rng.normal(size=(size, width))
    return Nodes(feature, threshold, left, right, rng.random(size) < 0.5, values, sets)


def naive(tree, row):
    node = 0
    while tree.left[node] >= 0:
        cell = row[tree.feature[node]]
        if np.isnan(cell):
            left = tree.missing_left[node]
        elif node in tree.categories:
            left = cell in tree.categories[node]
        else:
            left = cell <= tree.threshold[node]
        node = tree.left[node] if left else tree.right[node]
    return tree.values[node]


@pytest.mark.parametrize("width", [1, 5])
def test_sums_equal_a_naive_walk_whatever_the_batch(width):
    rng = np.random.default_rng(width)
    forest = [random_tree(rng, splits, width) for splits in [0, 1, 30, 63, 64, 200] * 3]
    cells = rng.choice(CELLS, (150, 3))
    expected = np.array([sum(naive(tree, row) for tree in forest) for row in cells])
    trees = pickle.loads(pickle.dumps(Trees.from_part(decode(encode(Trees.of(forest).to_part())))))
    for rows in (0, 1, 7, 33, 150):
        np.testing.assert_array_equal(trees.sums(cells[:rows]), expected[:rows])
    many = np.tile(cells, (30, 1))
    np.testing.assert_array_equal(trees.sums(many), np.tile(expected, (30, 1)))
    np.testing.assert_allclose(trees.values[trees.leaves(many)].sum(axis=1), trees.sums(many))
    with pytest.raises(ValueError, match="reads 3 columns"):
        trees.sums(cells[:, :2])


def test_a_forest_is_copied_with_its_float32_rounding():
    rng = np.random.default_rng(0)
    X = 1e6 + rng.normal(size=(300, 2))
    y = X[:, 0] - X[:, 1]
    X[::7, 0] = np.nan
    forest = RandomForestRegressor(3, random_state=0).fit(X, y)
    trees = Trees.of(sklearn_nodes(member.tree_, columns=[2, 0]) for member in forest)
    rows = np.vstack([X, 1e6 + rng.integers(-64, 64, (2000, 2)) / 32])  # ties between float32s
    cells = np.column_stack([rows[:, 1], np.zeros(len(rows)), rows[:, 0]])
    np.testing.assert_allclose(trees.sums(cells)[:, 0] / 3, forest.predict(rows), atol=1e-12)


def test_a_booster_is_copied_with_missing_values_and_categories():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.integers(0, 40, 900), rng.normal(size=900)])
    X[rng.random(X.shape) < 0.1] = np.nan
    y = np.nan_to_num(X[:, 0] % 3, nan=1) + np.nan_to_num(X[:, 1], nan=4)
    booster = HistGradientBoostingRegressor(max_iter=9, categorical_features=[0]).fit(X, y)
    known = {0: np.arange(40.0)}
    trees = Trees.of(sklearn_nodes(tree, categories=known) for (tree,) in booster._predictors)
    X[:50, 0] = 77
    sums = trees.sums(X)[:, 0] + booster._baseline_prediction.item()
    np.testing.assert_allclose(sums, booster.predict(X))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"left": [1, 0]}, "cyclic"),
        ({"roots": [-2], "left": [1, 0]}, "cyclic"),
        ({"left": [1, -9]}, "out of range"),
        ({"left": [2**31 - 1, -2]}, "out of range"),
        ({"right": [1, -3]}, "shared"),
        ({"feature": [0, -1]}, "negative column"),
        ({"threshold": [0.0, np.nan]}, "NaN"),
        ({"threshold": [0.0]}, "length"),
        ({"category_counts": [2**31 - 1, 0]}, "length"),
        ({"values": np.zeros((3, 0))}, "length"),
        ({"values": np.full((3, 1), np.inf)}, "not finite"),
    ],
)
def test_inconsistent_arrays_are_refused(changes, message):
    trees = Trees([0], [0, 0], [0, 1], [1, -2], [-1, -3], [0, 0], [0, 0], [], np.zeros((3, 1)))
    with pytest.raises(ValueError, match=message):
        replace(trees, **changes)
