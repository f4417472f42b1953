"""Cross-fit the user's own classifier, on rows in the form in which they were given."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import logit, logsumexp
from sklearn.base import clone

from ..._inputs.rows import collected, row_count, stack_rows, take_rows
from ..._inputs.tables import Schema
from ..._typing import Array, Indices
from ...ratios.maps import Projection
from ...ratios.support import Support
from .limits import link
from .logistic import Logistic, z_score
from .samples import CannotLearnError, Pooled
from .support import learn_support
from .wide import standardiser

_FOLDS = 5
#: The floor, as a share of the source's rows, where a tenth of the target is out of their range.
_CROSSED = 0.1 / 3


@dataclass(frozen=True)
class ClassifierRatio:
    """Five clones of a classifier, so that no row's ratio comes from having been memorised.

    Without groups, the folds are thin `stripes` across the space of cells, and a row is scored by
    the clone that trained on the other four: rounding seldom moves it to another. A group is no
    function of the cells, so with groups each clone trains on one fold, and their median counts.
    """

    schema: Schema
    #: No rows, in the container that the members were trained on.
    container: Any
    members: tuple[Any, ...]
    priors: Array
    stripes: Projection | None
    least_probability: float
    support: Support
    line: tuple[float, float] = (0.0, 1.0)
    link: tuple[Array, Array] = (np.zeros(1), np.zeros(1))

    def __call__(self, X: Any, argument: str = "X") -> Array:
        """Return the (m,) ratios of the rows."""
        cells = self.schema.read(X, argument)
        scores = np.zeros(cells.shape[0])
        if self.members and len(scores):
            rows = self.schema.align(collected(X), argument)
            if type(rows) is not type(self.container) or not hasattr(rows, "columns"):
                rows = stack_rows(self.container, rows)
            folds = None if self.stripes is None else _stripe_folds(self.stripes, cells)
            scores = self.line[0] + self.line[1] * np.nanmedian(self.scores(rows, folds), axis=0)
        return np.asarray(np.maximum(np.exp(np.interp(scores, *self.link)), self.support(cells)))

    def scores(self, rows: Any, folds: Indices | None) -> Array:
        """Return each member's log ratio of every row, or one row of those of the rows' folds."""
        scores = np.empty((_FOLDS if folds is None else 1, row_count(rows)))
        for k, member in enumerate(self.members):
            at = np.arange(scores.shape[1]) if folds is None else np.flatnonzero(folds == k)
            if len(at):
                p = np.asarray(member.predict_proba(take_rows(rows, at)), float)[:, 1]
                if np.isnan(p).any():
                    raise ValueError(f"The classifier gave NaN for row {at[np.isnan(p).argmax()]}.")
                p = p.clip(self.least_probability, 1 - self.least_probability)
                scores[k % len(scores), at] = logit(p) - self.priors[k]
        return scores


def train_classifier(
    classifier: Any, schema: Schema, pooled: Pooled, rng: np.random.Generator
) -> tuple[ClassifierRatio, Array | None]:
    """Train on the pooled rows. Also return their held-out log ratios, if those differ.

    Recalibration on held-out scores shrinks an overconfident classifier towards a constant ratio,
    and undoes any class weights.
    """
    is_target, stripes, folds = pooled.is_target, None, None
    if pooled.source.groups is None and pooled.target.groups is None:
        stripes, folds = _stripes(pooled, rng)
        trains = folds != np.arange(_FOLDS)[:, None]
    else:
        trains = pooled.folds(_FOLDS, rng) == np.arange(_FOLDS)[:, None]
    rows = stack_rows(*(take_rows(schema.align(each.X), each.rows) for each in pooled.samples))
    members, priors, support = [], [], _unlearnable(schema, pooled)
    for mask in trains:
        at = _resampled(mask * pooled.weights, rng)
        if len(np.unique(is_target[at])) < 2:
            raise CannotLearnError(f"A classifier needs {_FOLDS} groups in each of the samples.")
        members.append(_seeded_clone(classifier, rng))
        members[-1].fit(take_rows(rows, at), is_target[at].astype(int))
        priors.append(logit(is_target[at].mean()))

    # A forest says exactly 0 or 1, which no sample of this size can show.
    least, container = 0.5 / len(pooled), _emptied(take_rows(rows, np.arange(0)))
    ratio = ClassifierRatio(
        schema, container, tuple(members), np.array(priors), stripes, least, support
    )
    scores = ratio.scores(rows, folds)
    scores = scores[0] if stripes else np.nanmedian(np.where(trains, np.nan, scores), axis=0)
    problem, design = Logistic(is_target, pooled.weights), np.array([np.ones(len(scores)), scores])
    slope = problem.fit(design, np.array([1e-6, 0.1]), np.zeros(2), pooled.prior)[1]
    centred = scores - np.average(scores, weights=pooled.weights)
    if slope <= 0 or z_score(pooled.masses * centred, pooled.clusters) < 2:
        return replace(ratio, members=(), stripes=None), None
    # Log-loss shrinks a noisy model's signal along with its noise, so undo half of that.
    intercept = problem.fit(
        design[:1], np.array([1e-6]), np.zeros(1), pooled.prior + slope * scores
    )[0]
    source, raised = scores[~is_target], max(slope, np.sqrt(slope))
    intercept += logsumexp(slope * source) - logsumexp(raised * source)
    scores = intercept + raised * scores
    return replace(
        ratio, line=(intercept, raised), link=link(pooled, scores)
    ), None if stripes else scores


def _stripes(pooled: Pooled, rng: np.random.Generator) -> tuple[Projection, Indices]:
    """Find stripes that leave both samples well represented outside every fold.

    Hiding a point mass would hide its ratio, so its many copies are dealt out among the folds.
    """
    frame, scale = standardiser(pooled, np.arange(pooled.source.cells.shape[1]))
    frame = replace(frame, low=frame.centre - 1e4 * scale, high=frame.centre + 1e4 * scale)
    for attempt in range(20):
        weights = rng.uniform(20, 40, (1, len(scale))) * 1.5**attempt / scale
        stripes = replace(frame, weights=weights)
        own = np.concatenate([_stripe_folds(stripes, s.chosen(s.cells)) for s in pooled.samples])
        folds = np.where(pooled.is_atom, pooled.clusters % _FOLDS, own)
        if all(np.bincount(folds[side]).max() <= len(folds[side]) / 2 for side in pooled.sides):
            return stripes, folds
    raise CannotLearnError("X_source or X_target has too few distinct rows to learn a ratio.")


def _stripe_folds(stripes: Projection, cells: Any) -> Indices:
    # The offset keeps a row at the centre, which is a common value, off the edge of a stripe.
    return np.asarray((stripes(cells)[0] + 0.5) % _FOLDS).astype(np.int64) % _FOLDS


def _resampled(weights: Array, rng: np.random.Generator) -> Indices:
    """Repeat rows in proportion to their weights, since not every classifier takes weights."""
    ends = np.floor(weights.cumsum() + rng.uniform(0.01, 0.99))
    return np.repeat(np.arange(len(weights)), np.diff(ends, prepend=0).astype(np.int64))


def _unlearnable(schema: Schema, pooled: Pooled) -> Support:
    """Keep the fences that the target stays within, since no classifier can learn those.

    Where the target crosses one, the classifier decides, for it may leave that column out.
    """
    columns = np.flatnonzero(np.isin(schema.kinds, ["number", "time", "duration"]))
    fence = partial(learn_support, pooled.source.cells, schema.kinds, columns)
    alone = fence(groups=pooled.source.groups)
    both = fence(groups=pooled.source.groups, target=pooled.target.cells)
    is_crossed = np.maximum(both.floor, both.missing) > _CROSSED * len(pooled.source.weights)
    is_crossed[: len(alone.columns)] = False
    return alone.within(np.setdiff1d(columns, both.columns[is_crossed]))


def _emptied(rows: Any) -> Any:
    """Drop the levels that a pandas frame still lists when it has no rows."""
    if hasattr(rows, "select_dtypes"):
        levelled = dict.fromkeys(rows.select_dtypes("category"), "category")
        return rows.astype(dict.fromkeys(levelled, object)).astype(levelled).reset_index(drop=True)
    return rows


def _seeded_clone(classifier: Any, rng: np.random.Generator) -> Any:
    """Clone a classifier, seeding any part that would draw from NumPy's global state."""
    member = clone(classifier, safe=False)
    if hasattr(member, "get_params"):
        for name, value in member.get_params().items():
            if name.rpartition("__")[2] == "random_state" and value is None:
                member.set_params(**{name: int(rng.integers(2**31))})
    return member
