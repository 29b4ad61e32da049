"""Cross-fitted ridge regressions, one for each fold and arm, set up once for any number of outcomes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from netlift_estimator._stats.columns import Rows, Standardised, chunks
from netlift_estimator._stats.groups import grouped, renumbered
from netlift_estimator._stats.study import FOLDS, Floats, Ints, Study
from netlift_estimator._stats.trees import LEAF_SCALE, Trees

RIDGE_PENALTY = 50.0
_OTHER_FOLDS = 1 - np.eye(FOLDS)


class Design:
    """The sessions by fold and then arm, so that each one's are neighbours. Arrays follow that order."""

    def __init__(self, study: Study, covariates: Standardised) -> None:
        count = study.arm_count
        self.order, blocks = grouped(study.fold.astype(np.intp) * count + study.arm, FOLDS * count)
        self.blocks = [blocks[fold * count : (fold + 1) * count] for fold in range(FOLDS)]
        """By fold and arm."""
        self.folds = [slice(own[0].start, own[-1].stop) for own in self.blocks]
        self.importance = study.importance[self.order]
        self._study = study
        self._columns: Floats | None = self._made(covariates)

    @property
    def columns(self) -> Floats:
        """A row for the intercept, and one for each covariate."""
        if self._columns is None:
            self._columns = self._made(Standardised(self._study.covariates, self._study.importance))
        return self._columns

    def forget(self) -> None:
        """Frees the `columns` until they are next read."""
        self._columns = None

    def _made(self, covariates: Standardised) -> Floats:
        columns = np.ones((1 + covariates.width, len(self.order)))
        covariates.at(self.order, out=columns[1:].T)
        return columns

    def unsorted(self, values: Floats, rows: Rows = slice(None)) -> Floats:
        """Those of the study's `rows`."""
        place = np.empty_like(self.order)
        place[self.order] = np.arange(len(place))
        return values.take(place[rows], axis=0)


class Ridge:
    """Solves (X'WX + penalty) b = X'WY, leaving the intercept free. Arrays are in the design's order."""

    def __init__(self, design: Design, arms: list[int], trees: Sequence[Trees] = ()) -> None:
        self.design, self.arms = design, arms
        self._products = [each.products[design.order].T for each in trees if each.products.size]
        self._leaves = [_Leaves.of(design, trees, fold) for fold in range(FOLDS)]
        squares = np.array([[self._squares(own[arm]) for arm in arms] for own in design.blocks])
        self._inverses = [
            _penalised_inverse(self._with_leaves(each, fold))
            for fold, each in enumerate(np.tensordot(_OTHER_FOLDS, squares, 1))
        ]

    @property
    def _parts(self) -> list[Floats]:
        return [self.design.columns, *self._products]

    def predictions(self, values: Floats, arms: Sequence[int]) -> Floats:
        """(n, `arms`): what is expected of `values` under each arm, from the other folds."""
        predicted, places = np.empty((len(values), len(arms))), [self.arms.index(arm) for arm in arms]
        for rows, leaves, every in zip(self.design.folds, self._leaves, self._solved(values), strict=True):
            coefficients, own = every[places].T, predicted[rows]
            width = len(self.design.columns)
            np.matmul(self.design.columns[:, rows].T, coefficients[:width], out=own)
            for part in self._products:
                own += part[:, rows].T @ coefficients[width : width + len(part)]
                width += len(part)
            if leaves:
                own += (leaves.members @ coefficients[width:]).take(leaves.group[rows], axis=0)
        return predicted

    def _solved(self, values: Floats) -> list[Floats]:
        """By fold, (arms, columns)."""
        weighted = self.design.importance * values
        blocks = [own[arm] for own in self.design.blocks for arm in self.arms]
        sums = np.hstack([[part[:, rows] @ weighted[rows] for rows in blocks] for part in self._parts])
        training = (_OTHER_FOLDS @ sums.reshape(FOLDS, -1)).reshape(FOLDS, len(self.arms), -1)
        solved = []
        for fold, (own, leaves) in enumerate(zip(training, self._leaves, strict=True)):
            if leaves:
                own = np.hstack([own, self._by_group(weighted, fold, leaves) @ leaves.members])
            solved.append((self._inverses[fold] @ own[:, :, None])[:, :, 0])
        return solved

    def _squares(self, rows: slice) -> Floats:
        """X'WX."""
        width = sum(map(len, self._parts))
        total = np.zeros((width, width))
        for chunk in chunks(rows.stop - rows.start):
            columns = np.vstack([part[:, rows][:, chunk] for part in self._parts])
            columns *= np.sqrt(self.design.importance[rows][chunk])
            total += columns @ columns.T
        return total

    def _with_leaves(self, squares: Floats, fold: int) -> Floats:
        if (leaves := self._leaves[fold]) is None:
            return squares
        weighted = (self.design.importance * column for part in self._parts for column in part)
        crossed = np.stack([self._by_group(each, fold, leaves) @ leaves.members for each in weighted], axis=1)
        own = [
            (leaves.members.T @ (leaves.members * sizes[:, None])).toarray()
            for sizes in self._by_group(self.design.importance, fold, leaves)
        ]
        return np.block([[squares, crossed], [crossed.swapaxes(1, 2), np.array(own)]])

    def _by_group(self, values: Floats, fold: int, leaves: "_Leaves") -> Floats:
        """(arms, groups): the sums of `values` outside `fold`."""
        sums = np.zeros((len(self.arms), leaves.members.shape[0]))
        for other, own in enumerate(self.design.blocks):
            for at, arm in enumerate(self.arms if other != fold else ()):
                sums[at] += np.bincount(leaves.group[own[arm]], values[own[arm]], sums.shape[1])
        return sums


class _Leaves(NamedTuple):
    """A fold's trees as columns. The sessions of a group share their leaf in every tree."""

    group: Ints
    members: csr_array
    """(groups, leaves)."""

    @staticmethod
    def of(design: Design, trees: Sequence[Trees], fold: int) -> "_Leaves | None":
        if not (grown := [tree for each in trees for tree in each.leaves[fold]]):
            return None
        group = np.zeros(len(design.order), dtype=np.intp)
        for tree in grown:
            group = renumbered(group * len(tree.shares) + tree.leaf)
        example = np.empty(group.max() + 1, dtype=np.intp)
        example[group] = np.arange(len(group))
        flags = [tree.leaf[example, None] == np.arange(len(tree.shares)) for tree in grown]
        narrow = group.astype(np.min_scalar_type(len(example)))
        return _Leaves(narrow[design.order], csr_array(np.hstack(flags)) * LEAF_SCALE)


def _penalised_inverse(squares: Floats) -> Floats:
    """Of each arm's X'WX. An arm that has no session to learn from predicts 0."""
    penalised = squares + RIDGE_PENALTY * np.eye(squares.shape[1])
    penalised[:, 0, 0] = np.where(squares[:, 0, 0] > 0, squares[:, 0, 0], 1.0)
    return np.asarray(np.linalg.inv(penalised), dtype=np.float64)
