"""Work out a shift report, whichever way the ratios were given."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy.special import ndtr
from sklearn.neighbors import NearestNeighbors

from ..._inputs.rows import collected, dense, row_count
from ..._inputs.tables import Schema
from ..._reports import Finding
from ..._typing import Array, Indices
from ...ratios import overlap
from ...ratios.model import read_columns
from ..train.learnt import LearntRatio, Options, Rows, auc, learn_ratio, positions, separation
from ..train.levels import is_identifier
from ..train.samples import CannotLearnError, group_codes, group_shares
from .balance import FeatureBalance, Histogram, columns_of, compare
from .reference import Reference, Summary
from .report import ShiftReport

_ENOUGH_TARGET_ROWS = 50
_TOLERATED_GAP = 0.1
_DISJOINT_GAP = 0.9
_ALL_IS_WELL = Finding(
    "ok",
    "The calibration rows can stand in for the target. Coverage holds if Y given X is unchanged, "
    "which only labels can show: evaluate on some when you have them.",
)
_REPEATED = Finding(
    "repeated_rows",
    "The rows come in clumps, as the visits of one patient do, and each clump looks like a shift. "
    "If so, give groups= and target_groups=.",
)


class Learner(Protocol):
    """A fitted `LikelihoodRatioEstimator`."""

    ratio_: LearntRatio
    clip_: tuple[float, float]


class _Ratios(NamedTuple):
    calibration: Array
    target: Array
    optimism: float = 0.0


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
    shares = np.ones(size) * group_shares(groups)
    learnt, is_weighted = learner and learner.ratio_, calibration_ratios is not None
    given = None
    if calibration_ratios is not None and target_ratios is not None:
        given = _Ratios(reference.held(calibration_ratios), target_ratios)
    options = learnt.options if learnt else Options()
    options = options._replace(ignore=(*options.ignore, *left_out))

    if reference.rows is not None:
        fresh = _fresh_ratios(reference, Rows(X_target, groups), given, learnt, options)
        summary = reference.summarised(
            fresh.calibration if reference.weights is None else reference.weights, X_target
        )
    elif reference.summary is None:
        raise ValueError("These rows are no table, so diagnose after loading needs keep_rows=True.")
    else:
        summary = reference.summary
    schema = summary.schema
    columns = np.setdiff1d(
        list(summary.histograms), positions(schema, options.ignore, "ignore")
    ).astype(np.int64)
    cells = read_columns(schema, X_target, "X_target", columns)
    balance = _balance(summary, X_target, cells, columns, shares, groups)
    largest = balance[0].before if balance else 0.0
    if reference.rows is None:
        fresh = given or _Ratios(np.ones(len(reference.positions)), np.ones(size))
        top = fresh.calibration.max()
        scale = np.average(fresh.calibration / top, weights=reference.held(reference.shares))
        with np.errstate(over="ignore"):
            floor = summary.support.within(columns)(cells)
            fresh = _Ratios(
                fresh.calibration / top / scale,
                np.maximum(np.nan_to_num(fresh.target / top / scale), floor),
            )
        if learnt and given and learnt.has_target(X_target):
            fresh = fresh._replace(optimism=learnt.optimism)

    used = _in_use(fresh, calibration_ratios, target_ratios)
    units, held_shares = reference.shares.sum(), reference.held(reference.shares)
    used_shares = reference.shares if len(used.calibration) == reference.size else held_shares
    masses = overlap.masses_among(used.calibration, used.target, units, used_shares)
    clip = learner.clip_ if learner else (0.0, np.inf)
    clipped = np.mean((used.target < clip[0]) | (used.target > clip[1]))
    if test_masses is not None:
        as_they_are = given is not None and clip == (0.0, np.inf)
        masses = np.ones(size) * (test_masses if as_they_are else np.maximum(masses, test_masses))
    worth = reference.effective_size(used.calibration)

    weights = None if calibration_ratios is None else reference.held(calibration_ratios)
    evidence = reference.effective_size(np.ones(reference.size) if weights is None else weights)
    evidence = min(
        evidence, overlap.effective_size(held_shares * (1.0 if weights is None else weights))
    )
    noise = np.sqrt(1 / evidence + 1 / shares.sum())
    if (groups is None) != (reference.groups is None):  # The other side may be clustered alike.
        noise *= np.sqrt(max(reference.size / units, size / shares.sum()))
    left = _auc(fresh, held_shares * (1.0 if weights is None else weights / weights.max()), shares)
    findings = [
        *_mismatches(balance, left, noise, is_weighted),
        *_shortages(
            worth,
            overlap.share_unbounded(masses, 2 * overlap.TAIL / tails),
            tails,
            reference.groups is not None,
        ),
    ]
    if learnt and learnt.n_target < _ENOUGH_TARGET_ROWS:
        message = (
            f"The ratio was learnt from only {learnt.n_target} target rows or groups, which can "
            "hide a large shift. Give more as X_target: they need no labels."
        )
        findings.append(Finding("few_target_rows", message))
    verdict: overlap.Verdict = "weak" if findings else "ok"
    far = overlap.share_without_overlap(fresh.calibration, fresh.target, units, held_shares, shares)
    if far := far or (largest if reference.rows is None and largest >= _DISJOINT_GAP else 0.0):
        moved = [
            item.feature for item in balance[:3] if item.before > max(_TOLERATED_GAP, largest / 2)
        ]
        advice = f" Look first at {_names(moved)}." if moved else ""
        verdict, findings = "no overlap", [Finding("no_overlap", no_overlap_message(far) + advice)]
    domain_auc = _auc(fresh, held_shares, shares)
    if reference.rows is None:  # One column alone tells the samples apart this well.
        domain_auc = max(domain_auc, 0.5 + max(largest - 1.5 * noise, 0) / 2)

    findings = findings or [_ALL_IS_WELL]
    if reference.rows is not None:
        source = read_columns(schema, reference.rows, "X", columns)
        if (
            domain_auc > 0.6
            and groups is None
            and reference.groups is None
            and _clumped(schema, source, cells, columns)
        ):
            findings.append(_REPEATED)
        if options.classifier is None:
            findings += _uncompared(
                summary, source, cells, (reference.held(reference.groups), groups), options
            )
    for column, why in zip(positions(schema, left_out, "left_out"), left_out.values(), strict=True):
        findings.append(Finding("left_out", f"The ratio leaves out {schema.name(column)!r}: {why}"))
    if clipped:
        message = (
            f"clip changes the ratios of {clipped:.1%} of the target rows, which weakens the "
            "guarantee. These figures are from before clipping."
        )
        findings.append(Finding("clipped", message))
    codes, messages = zip(*findings, strict=True)
    n_groups = None if reference.groups is None else round(units)
    return ShiftReport(
        verdict,
        messages,
        codes,
        worth,
        domain_auc,
        balance,
        reference.size,
        *used[:2],
        masses,
        tails,
        n_groups,
    )


def no_overlap_message(share: float) -> str:
    """Say what a lack of overlap means and what to do about it."""
    return (
        f"There is no overlap for {share:.0%} of the target rows: they lie where the source has "
        "almost no rows, and no weighting can calibrate them. Label some target rows and give them "
        "as y_target. If the cause is a column that does not bear on the label, such as an "
        "identifier or a date, drop it, or name it in LikelihoodRatioEstimator(ignore=...)."
    )


def _fresh_ratios(
    reference: Reference,
    target: Rows,
    given: _Ratios | None,
    learnt: LearntRatio | None,
    options: Options,
) -> _Ratios:
    """Return ratios learnt for this target, or those in use where none can be learnt."""
    if given and learnt and learnt.has_target(target.X):
        return _Ratios(
            learnt.unfenced()(reference.rows), learnt(target.X, "X_target"), learnt.optimism
        )
    if options.classifier is None:
        kinds = np.array(Schema.of(reference.rows, target.X).kinds)
        options = options._replace(
            ignore=(*options.ignore, *np.flatnonzero(kinds == "other").tolist())
        )
    try:
        # A fixed seed: asking the same question twice should give the same report.
        source = Rows(reference.rows, reference.held(reference.groups))
        ratio = learn_ratio(source, target, options, np.random.default_rng(0))
    except CannotLearnError:
        if given is None:
            raise
        top = given.calibration.max()
        return _Ratios(given.calibration / top, given.target / top)
    return _Ratios(ratio(reference.rows), ratio(target.X), ratio.optimism)


def _in_use(fresh: _Ratios, calibration: Array | None, target: Array | None) -> _Ratios:
    """Fill in the ratios that are not known."""
    calibration = fresh.calibration if calibration is None else calibration
    if target is None:
        # Ratios that were given for each row have a scale of their own.
        top = calibration.max()
        with np.errstate(over="ignore"):
            target = np.nan_to_num(
                fresh.target * ((calibration / top).mean() / fresh.calibration.mean()) * top
            )
    return _Ratios(calibration.copy(), target.copy())


def _balance(
    summary: Summary, X: Any, cells: Any, columns: Indices, shares: Array, groups: Indices | None
) -> tuple[FeatureBalance, ...]:
    """Return the balance of each feature, the one that moved most first."""
    records, masses = [], shares[None] / shares.sum()
    for column, values in columns_of(cells, columns):
        source, texts = (
            summary.histograms[column],
            partial(summary.schema.texts, X, column, "X_target"),
        )
        if source.kind == "words":
            target = Histogram.of_words(texts(), masses)
        else:
            target = Histogram.of(values, masses, groups, source.kind == "category")
        records.append(compare(summary.schema.name(column), source, target, values, texts))
    return tuple(sorted(records, key=lambda record: -record.before))


def _auc(ratios: _Ratios, source_weights: Array, target_weights: Array) -> float:
    """Return the chance that a target row outscores a source row that the ratio has not seen."""
    samples = ratios.calibration, ratios.target, source_weights, target_weights
    return float(ndtr(separation(*samples) - ratios.optimism)) if ratios.optimism else auc(*samples)


def _mismatches(
    balance: tuple[FeatureBalance, ...], auc_left: float, noise: float, is_weighted: bool
) -> Iterator[Finding]:
    """Find differences from the target that weighting leaves, beyond sampling noise."""
    # The Dvoretzky-Kiefer-Wolfowitz bound, at 0.2% over all the features.
    limit = max(_TOLERATED_GAP, noise * np.sqrt(np.log(1000 * max(len(balance), 1)) / 2))
    off = [item.feature for item in balance if (item.after if is_weighted else item.before) > limit]
    # A change of correlation moves no single feature, but a classifier sees it.
    if not off and abs(auc_left - 0.5) <= max(_TOLERATED_GAP / 2, 3.5 * noise / np.sqrt(12)):
        return
    where = f" in {_names(off[:3])}" if off else ""
    yield Finding(
        "recalibrate",
        f"After weighting, the calibration rows still differ from this target{where}, so coverage "
        "may be off. If the ratios were not learnt for this target, call retarget(X_target). If "
        "they were, give more rows or another classifier."
        if is_weighted
        else f"The target differs from the calibration rows{where}, and the predictions are not "
        "weighted. Call retarget(X_target).",
    )


def _shortages(worth: float, unbounded: float, tails: int, has_groups: bool) -> Iterator[Finding]:
    units = "groups" if has_groups else "rows"
    if worth < overlap.ENOUGH_EFFECTIVE_ROWS:
        yield Finding(
            "too_few_rows",
            f"The calibration {units} are worth only {worth:.0f} unweighted ones, so 90% coverage "
            f"can be off by about {0.3 / np.sqrt(worth):.0%}. Calibrate on more {units}, above all "
            "ones like the target's.",
        )
    if unbounded > overlap.TOLERATED_UNBOUNDED:
        answer = "an unbounded 90% interval" if tails == 2 else "a 90% set that holds every class"
        yield Finding(
            "unbounded",
            f"{unbounded:.0%} of the target rows have too few calibration {units} like them, and "
            f"get {answer}. Label more rows like those, use fewer bins or folds if there are any, "
            "or lower the confidence.",
        )


def _clumped(schema: Schema, source: Any, target: Any, columns: Indices) -> bool:
    """Tell whether a row's nearest neighbour is in its own sample far more often than its 30th.

    Under a smooth shift the two are about as likely to be.
    """
    numbers = columns[np.array(schema.kinds)[columns] != "category"][:200]
    points = np.nan_to_num(
        np.vstack([dense(part[:5000][:, numbers]) for part in (source, target)])
    ).clip(-1e100, 1e100)
    if not len(numbers) or len(points) < 100:
        return False
    points = (points - points.mean(axis=0)) / (points.std(axis=0) + 1e-300)
    is_target = np.arange(len(points)) >= source.shape[0]
    asked = slice(None, None, 1 + len(points) // 500)
    near = (
        NearestNeighbors(n_neighbors=36, algorithm="brute").fit(points).kneighbors(points[asked])[1]
    )
    strangers = is_target[near] != is_target[asked, None]
    return bool(strangers[:, 1].mean() < strangers[:, 26:].mean() / 2 - 0.02)


def _uncompared(
    summary: Summary, source: Any, target: Any, groups: tuple[Indices | None, ...], options: Options
) -> Iterator[Finding]:
    schema, histograms, _ = summary
    ignored = positions(schema, options.ignore, "ignore")
    names = [
        schema.name(at)
        for at, kind in enumerate(schema.kinds)
        if kind in ("other", "category")
        and at not in ignored
        and (
            (at not in histograms and kind == "other")
            or (
                at in histograms
                and histograms[at].kind == "category"
                and is_identifier(source[:, at], target[:, at], groups)
            )
        )
    ]
    if names:
        yield Finding(
            "not_compared",
            f"Values are too seldom repeated to compare in {_names(names[:10])}. That is right for "
            "an identifier. If they are dates or numbers that bear on the label, convert them.",
        )


def _names(features: list[str]) -> str:
    return ", ".join(map(repr, features))
