"""Work out a shift report, whichever way the ratios were given."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy.special import ndtr

from ..._inputs.rows import collected, row_count
from ..._inputs.tables import Schema
from ..._typing import Array, Indices
from ...ratios import overlap
from ...ratios.support import UNSUPPORTED
from ..train.learnt import LearntRatio, Options, auc, learn_ratio, positions, separation
from ..train.levels import is_identifier
from ..train.samples import CannotLearnError, Rows, group_codes, group_shares
from . import findings
from .balance import FeatureBalance, Histogram, columns_of, compare
from .reference import Reference, Summary
from .report import ShiftReport

_DISJOINT_GAP = 0.9


class Learner(Protocol):
    """A fitted `LikelihoodRatioEstimator`."""

    ratio_: LearntRatio
    clip_: tuple[float, float]


class _Ratios(NamedTuple):
    """The ratios of the held calibration rows and of the target's, and how far they overfit."""

    calibration: Array
    target: Array
    optimism: float = 0.0

    def auc(self, source_weights: Array, target_weights: Array) -> float:
        samples = self.calibration, self.target, source_weights, target_weights
        return float(ndtr(separation(*samples) - self.optimism)) if self.optimism else auc(*samples)


class _Target(NamedTuple):
    X: Any
    groups: Indices | None
    shares: Array


class _Comparison(NamedTuple):
    """The best ratios to be had for this target, and each column's balance."""

    ratios: _Ratios
    summary: Summary
    columns: Indices
    cells: Any
    balance: tuple[FeatureBalance, ...]


def diagnose(
    reference: Reference,
    X_target: Any,
    *,
    calibration_ratios: Array | None,
    target_ratios: Array | None,
    learner: Learner | None = None,
    test_masses: Array | None = None,
    tails: int = 2,
    target_groups: Any = None,
    left_out: Mapping[Hashable, str] | None = None,
) -> ShiftReport:
    """Judge the unclipped ratios in use, against ones learnt for this very target if rows are held.

    Without `calibration_ratios` the system is unweighted, and the report shows what weighting
    would do. `learner` is where the ratios came from, if they were learnt. `test_masses` are the
    system's own for the target rows. `left_out` says why the ratio does not read some columns.
    """
    X_target, left_out = collected(X_target), left_out or {}
    if not reference.size or not (size := row_count(X_target, "X_target")):
        raise ValueError("diagnose needs at least one calibration row and one row in X_target")
    groups = group_codes(target_groups, "target_groups", size)
    target = _Target(X_target, groups, np.ones(size) * group_shares(groups))
    learnt, clip = (learner.ratio_, learner.clip_) if learner else (None, (0.0, np.inf))
    options = learnt.options if learnt else Options()
    options = options._replace(ignore=(*options.ignore, *left_out))
    own = learnt if learnt and learnt.has_target(X_target) else None
    given = None
    if calibration_ratios is not None and target_ratios is not None:
        given = _Ratios(
            reference.held(calibration_ratios), target_ratios, own.optimism if own else 0.0
        )
    compared = _compare(reference, target, given, own, options)
    fresh, balance, schema = compared.ratios, compared.balance, compared.summary.schema

    units, held = reference.shares.sum(), reference.held(reference.shares)
    ours, theirs = _in_use(fresh, calibration_ratios, target_ratios)
    masses = overlap.masses_among(
        ours, theirs, units, held if len(ours) < reference.size else reference.shares
    )
    if test_masses is not None:  # Unless the figures are for ratios other than the system's own.
        masses = np.maximum(
            test_masses, 0.0 * masses if given and clip == (0.0, np.inf) else masses
        )
    worth, unbounded = (
        reference.effective_size(ours),
        overlap.share_unbounded(masses, 2 * overlap.TAIL / tails),
    )

    is_weighted, has_rows = calibration_ratios is not None, reference.rows is not None
    weights = held * reference.held(ours / ours.max()) if is_weighted else held
    evidence = min(worth if is_weighted else units, overlap.effective_size(weights))
    noise = np.sqrt(1 / evidence + 1 / target.shares.sum())
    if (groups is None) != (reference.groups is None):  # The other side may be clustered alike.
        noise *= np.sqrt(max(reference.size / units, size / target.shares.sum()))
    domain_auc, left = fresh.auc(held, target.shares), fresh.auc(weights, target.shares)
    far = overlap.share_without_overlap(fresh.calibration, fresh.target, units, held, target.shares)
    if not has_rows and balance:  # The ratios may be stale, so one column may show more than they.
        largest = balance[0].before
        domain_auc = max(domain_auc, 0.5 + (largest - 1.5 * noise) / 2, 0.5)
        left, far = (
            left if own else max(left, 1 - left),
            far or largest * (largest >= _DISJOINT_GAP),
        )

    categories = {schema.name(at) for at, kind in enumerate(schema.kinds) if kind == "category"}
    found = [
        *findings.mismatches(balance, categories, left, noise, is_weighted, own is not None),
        *findings.shortages(worth, unbounded, tails, reference.groups is not None),
        *(findings.doubts(learnt) if learnt else ()),
    ]
    verdict: overlap.Verdict = "no overlap" if far else "weak" if found else "ok"
    found = [findings.no_overlap(far, balance)] if far else found or [findings.ALL_IS_WELL]
    uncompared = []
    if has_rows:
        source = schema.read_in_place(reference.rows, "X", compared.columns)
        if domain_auc > 0.6 and groups is None and reference.groups is None:
            numbers = compared.columns[np.array(schema.kinds)[compared.columns] != "category"]
            found += findings.repeats(source, compared.cells, numbers)
        if options.classifier is None:
            uncompared = _uncompared(
                compared, source, (reference.held(reference.groups), groups), options
            )
    names = map(schema.name, positions(schema, left_out, "left_out"))
    clipped = float(np.mean((theirs < clip[0]) | (theirs > clip[1])))
    found += findings.notes(uncompared, dict(zip(names, left_out.values(), strict=True)), clipped)

    codes, messages = zip(*found, strict=True)
    n_groups = None if reference.groups is None else round(units)
    figures = (
        worth,
        float(domain_auc),
        balance,
        reference.size,
        ours,
        theirs,
        masses,
        tails,
        n_groups,
    )
    return ShiftReport(verdict, messages, codes, *figures)


def _compare(
    reference: Reference,
    target: _Target,
    given: _Ratios | None,
    own: LearntRatio | None,
    options: Options,
) -> _Comparison:
    """Compare by the held rows, or else by their summary. `own` was learnt for this target."""
    ratios = given or _Ratios(np.ones(len(reference.positions)), np.ones(len(target.shares)))
    top = ratios.calibration.max()
    mean = top * np.average(ratios.calibration / top, weights=reference.held(reference.shares))
    with np.errstate(over="ignore"):
        ratios = _Ratios(
            ratios.calibration / mean, np.nan_to_num(ratios.target / mean), ratios.optimism
        )
    if reference.rows is not None:
        try:
            learnt = own or _relearnt(reference, target, options)
            ratios = _Ratios(learnt.unfenced()(reference.rows), learnt(target.X), learnt.optimism)
        except CannotLearnError:
            if given is None:
                raise
        weights = ratios.calibration if reference.weights is None else reference.weights
        summary = reference.summarised(weights, target.X)
    elif reference.summary is None:
        raise ValueError("These rows are no table, so diagnose after loading needs keep_rows=True.")
    else:
        summary = reference.summary

    ignored = positions(summary.schema, options.ignore, "ignore")
    columns = np.setdiff1d(list(summary.histograms), ignored).astype(np.int64)
    cells = summary.schema.read_in_place(target.X, "X_target", columns)
    if reference.rows is None:
        floor = summary.support.within(columns)(cells)
        ratios = ratios._replace(target=np.where(floor > 0, UNSUPPORTED, ratios.target))
    records, masses = [], target.shares[None] / target.shares.sum()
    for column, values in columns_of(cells, columns):
        ours, texts = summary.histograms[column], partial(summary.schema.texts, target.X, column)
        if ours.kind == "words":
            theirs = Histogram.of_words(texts(), masses)
        else:
            theirs = Histogram.of(values, masses, target.groups, ours.kind == "category")
        records.append(compare(summary.schema.name(column), ours, theirs, values, texts))
    balance = tuple(sorted(records, key=lambda record: -record.before))
    return _Comparison(ratios, summary, columns, cells, balance)


def _relearnt(reference: Reference, target: _Target, options: Options) -> LearntRatio:
    if options.classifier is None:
        schema = Schema.of(reference.rows, target.X)
        keys = zip(schema.names or range(schema.width), schema.kinds, strict=True)
        others = (key for key, kind in keys if kind == "other")
        options = options._replace(ignore=(*options.ignore, *others))
    source = Rows(reference.rows, reference.held(reference.groups))
    # A fixed seed: asking the same question twice should give the same report.
    return learn_ratio(source, Rows(target.X, target.groups), options, np.random.default_rng(0))


def _in_use(fresh: _Ratios, ours: Array | None, theirs: Array | None) -> tuple[Array, Array]:
    """Fill in the ratios that are not known."""
    ours = fresh.calibration if ours is None else ours
    if theirs is None:
        # Ratios that were given for each row have a scale of their own.
        scale = (ours / ours.max()).mean() / fresh.calibration.mean()
        with np.errstate(over="ignore"):
            theirs = np.nan_to_num(fresh.target * scale * ours.max())
    return ours.copy(), theirs.copy()


def _uncompared(
    compared: _Comparison,
    source: Any,
    groups: tuple[Indices | None, Indices | None],
    options: Options,
) -> list[str]:
    """Name the identifiers, and the columns that hold vectors or records."""
    schema, histograms, _ = compared.summary
    others = np.flatnonzero(np.array(schema.kinds) == "other")
    columns = np.setdiff1d(others, positions(schema, options.ignore, "ignore")).tolist()
    for at in compared.columns.tolist():
        if histograms[at].kind == "category":
            columns += [at] * is_identifier(source[:, at], compared.cells[:, at], groups=groups)
    return list(map(schema.name, columns))
