"""Looking inside an ensemble: its members' spread, and what they predict out of bag.

Other libraries promise nothing of their insides, so each reading is checked against the model's
own output before it is used.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn.ensemble import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.feature_selection import SelectorMixin, VarianceThreshold
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import Pipeline
from sklearn.tree import DecisionTreeRegressor, ExtraTreeRegressor
from sklearn.utils import check_array, get_tags

from ..._inputs.rows import row_count, take_rows
from ..._typing import Array, Indices, Mask, Vector
from .calls import layers

_FORESTS = RandomForestRegressor, ExtraTreesRegressor, RandomForestClassifier, ExtraTreesClassifier
_LONE_MEMORISERS = DecisionTreeRegressor, ExtraTreeRegressor, KNeighborsRegressor
#: Members' outputs that are held at a time.
_CHUNK_OUTPUTS = 1 << 21


class Ensemble:
    """A trained ensemble, with the pipeline steps that come before it."""

    def __init__(self, model: Any) -> None:
        self._whole, self._steps = model, []
        for self.model in layers(model):
            if isinstance(self.model, Pipeline):
                steps = (step for _, step in self.model.steps[:-1])
                self._steps += [step for step in steps if step not in (None, "passthrough")]
            elif hasattr(self.model, "regressor_"):
                break  # its members predict another label

    @property
    def has_members(self) -> bool:
        """Whether several members each predict the label; boosting's stages do not."""
        members = getattr(self.model, "estimators_", None)
        return isinstance(members, list) and len(members) > 1

    @property
    def is_bagged(self) -> bool:
        """Whether members were trained on samples of the rows."""
        sampled = getattr(self.model, "bootstrap", False) or (
            getattr(self.model, "max_samples", None) not in (None, 1.0)
        )
        return self.has_members and sampled and hasattr(type(self.model), "estimators_samples_")

    def averages_members(self, X: Any) -> bool:
        """Check on a few rows that the model's own output is the mean of its members'."""
        few = take_rows(X, np.arange(min(row_count(X), 50)))
        is_classifier = hasattr(self.model, "classes_")
        own = self._whole.predict_proba(few) if is_classifier else self._whole.predict(few)
        mean = self.members(few).mean(axis=0)
        tolerance = 1e-5 * np.ptp(mean) + 1e-9 * np.abs(mean).max()
        return np.shape(own) == mean.shape and bool(np.abs(own - mean).max() <= tolerance)

    def has_fair_bags(self) -> bool:
        """Say whether a row's absence from a bag keeps its label from that member.

        A step before the ensemble must not have learnt from the labels or resampled the rows, and
        every row must have had the same chance of each bag.
        """
        if any(map(_may_read_labels, self._steps)):
            return False
        absent = self._absences(0)
        counts, share, rows = absent.sum(axis=0), absent.mean(), absent.shape[1]
        return bool(counts.var() <= len(absent) * share * (1 - share) * (1 + 5 * np.sqrt(2 / rows)))

    def was_trained_on(self, X: Any) -> bool:
        """Tell whether these are the training rows in their order, by the rows in trees' leaves."""
        if not self.is_bagged or not hasattr(self.model.estimators_[0], "tree_"):
            return False
        bags = [np.unique(bag) for bag in self.model.estimators_samples_[:2]]
        if max(bag[-1] for bag in bags) >= row_count(X):
            return False
        for at, bag in enumerate(bags):
            member, inputs = self.model.estimators_[at], self._transformed(take_rows(X, bag))
            if type(self.model) in _FORESTS:
                leaves = self.model.apply(inputs)[:, at]
            else:
                leaves = member.apply(self._own_columns(inputs, at))
            tree = member.tree_
            counts = np.where(tree.children_left < 0, tree.n_node_samples, 0)
            if not np.array_equal(np.bincount(leaves, minlength=len(counts)), counts):
                return False
        return True

    def memorised(self, X: Any, y: Vector) -> Mask:
        """Find rows that trained a tree, a forest or a neighbour model, by their very labels in it.

        Only labels that seldom repeat can show that.
        """
        found, rows = np.zeros(len(y), bool), len(y)
        has_leaves = type(self.model) in (*_FORESTS[:2], *_LONE_MEMORISERS)
        if not has_leaves or y.ndim > 1 or len(values := np.unique(y)) < max(0.8 * rows, 10):
            return found
        # Labels on a grid are met by chance as often as the next label up is.
        others = values[(values.searchsorted(y) + 1) % len(values)]

        def matches(at: Indices) -> tuple[Any, Any]:
            part = take_rows(X, at)
            outputs = self.members(part) if self.has_members else self._whole.predict(part)
            own, other = (
                np.isclose(np.reshape(outputs, (-1, len(at))), each[at], 1e-7, 0)
                for each in (y, others)
            )
            return own.any(axis=0), other.any(axis=0)

        own, other = matches(np.arange(0, rows, 1 + rows // 500))
        if own.sum() > 3 + 2 * other.sum():
            for at in np.array_split(np.arange(rows), 1 + rows // 10_000):
                found[at] = matches(at)[0]
        return found

    def out_of_bag_errors(self, X: Any, y: Vector) -> Array:
        """Return each training row's absolute residual, or one minus its class's probability."""
        mean = self.out_of_bag(X)[0]
        if mean.ndim == 1:
            return np.asarray(np.abs(y - mean))
        return np.asarray(1 - (mean * (y[:, None] == self.model.classes_)).sum(axis=1))

    def spread(self, X: Any) -> Array:
        """Return the standard deviation of a regression ensemble's predictions, (m,)."""
        return np.concatenate([outputs.std(axis=0) for _, outputs in self._chunks(X)])

    def out_of_bag(self, X: Any, positions: Indices | None = None) -> tuple[Array, Array]:
        """Return the mean and spread of the members that never saw each training row.

        `positions` are the rows' places in the training set, if they are not all of it in order.
        The results are (n,) for a regressor and (n, classes) for a classifier, and NaN for a row
        that every member saw.
        """
        positions = np.arange(row_count(X)) if positions is None else positions
        absent, means, spreads = self._absences(int(positions.max()) + 1), [], []
        for rows, outputs in self._chunks(X):
            shares = absent[:, positions[rows]].astype(np.float64)
            counts = shares.sum(axis=0)
            shares /= np.where(counts > 0, counts, np.nan)
            average: Callable[[Array], Array] = partial(np.einsum, "kn,kn...->n...", shares)
            means.append(average(outputs))
            spreads.append(np.sqrt(average(np.square(outputs - means[-1]))))
        return np.concatenate(means), np.concatenate(spreads)

    def members(self, X: Any) -> Array:
        """Return each member's predictions, (members, m), or probabilities, with a third axis."""
        model, X = self.model, self._transformed(X)
        is_classifier = hasattr(model, "classes_")
        if type(model) in _FORESTS:
            # The forest checks its input once, where each tree would check it again.
            values = (member.tree_.value[:, 0] for member in model.estimators_)
            pairs = zip(values, model.apply(X).T, strict=True)
            outputs = np.array([value.take(leaves, axis=0) for value, leaves in pairs])
            return outputs if is_classifier else outputs[..., 0]
        rows = row_count(X)
        found: list[Array] = []
        for at, member in enumerate(model.estimators_):
            inputs = self._own_columns(X, at)
            if not is_classifier:
                found.append(np.asarray(member.predict(inputs), np.float64).reshape(-1))
                continue
            found.append(votes := np.zeros((rows, len(model.classes_))))
            if hasattr(member, "predict_proba"):
                votes[:, member.classes_.astype(np.intp)] = member.predict_proba(inputs)
            else:
                votes[np.arange(rows), member.predict(inputs)] = 1.0
        return np.array(found)

    def _chunks(self, X: Any) -> Iterator[tuple[Indices, Array]]:
        width = len(self.model.estimators_) * len(getattr(self.model, "classes_", [0]))
        total, step = row_count(X), 1 + _CHUNK_OUTPUTS // width
        for start in range(0, total, step):
            rows = np.arange(start, min(start + step, total))
            yield rows, self.members(X if len(rows) == total else take_rows(X, rows))

    def _absences(self, rows: int) -> Mask:
        """Return whether each member's bag lacks each training row, for at least so many rows."""
        bags = self.model.estimators_samples_
        absent = np.ones((len(bags), max(rows, *(bag.max() + 1 for bag in bags))), bool)
        for own, bag in zip(absent, bags, strict=True):
            own[bag] = False
        return absent

    def _transformed(self, X: Any) -> Any:
        for step in self._steps:
            X = X if hasattr(step, "fit_resample") else step.transform(X)
        return X

    def _own_columns(self, X: Any, member: int) -> Any:
        if (subsets := getattr(self.model, "estimators_features_", None)) is None:
            return X
        matrix = check_array(X, accept_sparse="csr", dtype=None, ensure_all_finite=False)
        return matrix[:, subsets[member]]


def _may_read_labels(step: Any) -> bool:
    inner = step.get_params().values() if hasattr(step, "get_params") else ()
    # Only scikit-learn's own transformers say reliably that they need no labels, selectors aside.
    return any(
        not type(part).__module__.startswith("sklearn.")
        or get_tags(part).target_tags.required
        or (isinstance(part, SelectorMixin) and not isinstance(part, VarianceThreshold))
        for part in (step, *inner)
        if hasattr(part, "fit")
    )
