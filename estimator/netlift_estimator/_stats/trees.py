"""Boosted regression trees on what a linear model has missed. Their leaves become further columns of it.

Refitting the linear model undoes the trees' shrinkage, and lets every outcome share one set of trees.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import product
from operator import attrgetter
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtri

from netlift_estimator._stats.columns import Standardised
from netlift_estimator._stats.groups import renumbered
from netlift_estimator._stats.screening import suspects
from netlift_estimator._stats.study import FOLDS, Floats, Ints, Study, moments, standardised
from netlift_estimator._stats.subsample import subsample

if TYPE_CHECKING:
    from sklearn.tree import DecisionTreeRegressor

FEWEST_SESSIONS = 300
MOST_TRAINING_SESSIONS = 30_000
MOST_SCREENED = 100_000
MOST_SCREENED_FOR_SHARE = 30_000
"""A pattern that has to explain a share of the variance shows in fewer sessions."""
MOST_INDICES = 2
ROUNDS = 3
MOST_LEAVES = 24
SMALLEST_LEAF = 25
"""For each target, or an arm would be missing from some leaves by chance."""
SPLIT_BY_CHANCE = 0.001
LEAF_SCALE = 6.0
"""Lightens the penalty on leaves, so that a large one in which an arm never came up shows as no overlap."""
WILDEST_FACTOR = 3.0
"""In standard deviations."""


class Leaves(NamedTuple):
    """Of one tree."""

    leaf: NDArray[np.uint8]
    """Each session's."""
    shares: Floats
    """Each leaf's, of the sessions."""

    @staticmethod
    def of(node: Ints) -> "Leaves":
        leaf = renumbered(node)
        return Leaves(leaf.astype(np.uint8), np.bincount(leaf) / len(leaf))


@dataclass(frozen=True, slots=True)
class Trees:
    """One set for each fold, grown without it."""

    products: Floats
    """(n, pairs) of the covariates that the trees split on, as steps follow a smooth curve only roughly."""
    leaves: list[list[Leaves]]
    """By fold and tree."""
    found: Floats
    """(n, targets): the sum of the trees of the session's fold."""
    covariate: int
    """The one that has most to do with what they found."""

    def width(self, fold: int) -> int:
        return int(self.products.shape[1]) + sum(len(tree.shares) for tree in self.leaves[fold])

    def fill(self, columns: Floats, fold: int, rows: Ints) -> None:
        """Writes the products and the fold's centred leaves into `columns`, of which there are `width`."""
        start = self.products.shape[1]
        columns[:, :start] = self.products[rows]
        for leaf, shares in self.leaves[fold]:
            own = columns[:, start : start + len(shares)].T
            np.subtract(leaf[rows] == np.arange(len(shares))[:, None], shares[:, None], out=own)
            own *= LEAF_SCALE
            start += len(shares)


def grow(
    study: Study,
    covariates: Standardised,
    among: Ints,
    rows: Ints,
    fitted: Floats,
    residuals: Floats,
    least_share: float = 0.0,
) -> Trees | None:
    """Trees on the columns `among` the covariates, or None if the linear model shows no fault.

    `fitted` is that model's prediction for every session, and `residuals` are its errors in `rows`.
    """
    if len(rows) < FEWEST_SESSIONS or not len(among) or not residuals.size:
        return None
    importance = study.importance[rows]
    # A rule may cut a sum of covariates, which splits on one at a time would only approach.
    leading = np.argsort(-fitted[rows].var(axis=0), kind="stable")[:MOST_INDICES]
    straight = standardised(fitted[:, leading], study.importance)
    most = MOST_SCREENED_FOR_SHARE if least_share else MOST_SCREENED
    screened = subsample(np.arange(len(rows)), study.time[rows], most)
    candidates = np.hstack([covariates.at(rows[screened]).T[among].T, straight[rows[screened]]])
    pairs = suspects(candidates, residuals[screened], importance[screened], least_share)
    if not len(pairs):
        return None
    del candidates

    def candidate(at: int) -> Floats:
        return covariates.column(among[at]) if at < len(among) else straight[:, at - len(among)]

    own, named = pairs[(pairs < len(among)).all(axis=1)], np.unique(pairs[pairs < len(among)])
    terms = np.ones((len(fitted), 1 + len(named) + len(leading) + len(own)), order="F")
    _, values, lines, products = np.split(terms, np.cumsum([1, len(named), len(leading)]), axis=1)
    lines[:] = straight
    for column, at in zip(values.T, named, strict=True):
        column[:] = candidate(at)
    for column, pair in zip(products.T, own, strict=True):
        for at in pair:
            column *= np.clip(candidate(at), -WILDEST_FACTOR, WILDEST_FACTOR)
    deviation = moments(residuals, importance)[1]
    scale = np.where(deviation > 0, deviation, 1)
    observed, residuals = (fitted[rows] + residuals) / scale, residuals / scale
    observed -= observed.mean(axis=0)

    shuffled = np.random.default_rng(0).permutation(len(rows))
    leaves, found = [], np.zeros(fitted.shape)
    for fold in range(FOLDS):
        drawn = shuffled[study.fold[rows[shuffled]] != fold][:MOST_TRAINING_SESSIONS]
        training, held_out = rows[drawn], study.fold == fold
        curved = terms @ np.linalg.lstsq(terms[training], observed[np.ix_(drawn, leading)])[0]
        indices = np.hstack([straight, standardised(curved, study.importance)])
        # Offered together, a smooth index would win the first split and blur a sharp rule. And a rule
        # alone takes fewer leaves than what a line leaves of it.
        starts = product((values, indices), (observed[drawn], residuals[drawn]))
        trees = list(_boosted(starts, values, training, importance[drawn]))
        leaves.append([Leaves.of(tree.node) for tree in trees])
        found[held_out] = sum(tree.values[tree.node[held_out]] for tree in trees)
    clearest = candidate(pairs[0, 0])
    likeness = np.abs([clearest @ candidate(at) for at in range(len(among))])
    return Trees(standardised(products, study.importance), leaves, found, int(among[likeness.argmax()]))


class _Candidate(NamedTuple):
    loss: float
    """With a price for each leaf."""
    model: "DecisionTreeRegressor"
    inputs: Floats
    left: Floats
    """The errors in training."""


class _Tree(NamedTuple):
    node: Ints
    """Each session's leaf."""
    values: Floats
    """By node, its prediction."""


def _boosted(
    starts: Iterable[tuple[Floats, Floats]], values: Floats, training: Ints, weight: Floats
) -> Iterator[_Tree]:
    """The best tree for any inputs and targets of `starts`, then trees on `values` for what is left."""
    for _ in range(ROUNDS if len(training) >= 2 * SMALLEST_LEAF else 0):
        grown = [_tree(inputs, training, targets, weight) for inputs, targets in starts if inputs.size]
        best = min(grown, key=attrgetter("loss"), default=None)
        if best is None or best.model.get_n_leaves() == 1:
            return
        yield _Tree(best.model.apply(best.inputs), best.model.tree_.value[:, :, 0])
        starts = [(values, best.left)]


def _tree(inputs: Floats, training: Ints, targets: Floats, weight: Floats) -> _Candidate:
    """It is grown and then pruned, since an interaction shows only at its second split."""
    # Importing scikit-learn takes about a second, which studies that a line fits need not pay.
    from sklearn.tree import DecisionTreeRegressor

    width = targets.shape[1]
    price = float(chdtri(width, SPLIT_BY_CHANCE) / width / weight.sum())
    known = inputs[training].astype(np.float32)
    tree = DecisionTreeRegressor(
        max_leaf_nodes=MOST_LEAVES, min_samples_leaf=SMALLEST_LEAF * width, ccp_alpha=price, random_state=0
    ).fit(known, targets, sample_weight=weight)
    left = targets - tree.tree_.value[tree.apply(known), :, 0]
    loss = np.average(left**2, axis=0, weights=weight).mean() + price * tree.get_n_leaves()
    return _Candidate(float(loss), tree, inputs, left)
