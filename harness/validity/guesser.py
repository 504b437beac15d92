"""A guesser that never sees a rule's examples. It learns from other episodes how batches betray selectors.

It is told the action, and any clause that a last patch shows. It lists the selectors that the batch suggests,
scores them with a log-linear model, and bets on the choice of files with the most weight behind it.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations, product
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.sparse import csr_array

from rulekeep.validity.batches import SLOTS, Batch

Array: TypeAlias = NDArray[Any]

FOLDS = 5
_RIVALS = 250
"""How many wrong selectors stand for all of a batch's, in training."""
_TABLE = 1024
"""The most values that one feature can have."""
_FEATURES = 12
_RIDGE = 2.0
_ONES = np.array([number.bit_count() for number in range(1 << 16)])


def passes(batches: Sequence[Batch]) -> list[bool]:
    """Whether each batch is guessed by a guesser that was trained on the other folds."""
    rng = np.random.default_rng(0)
    samples = [_sample(batch, rng) for batch in batches]
    folds = [
        _train([rows for n, rows in enumerate(samples) if rows and n % FOLDS != fold])
        for fold in range(FOLDS)
    ]
    return [_guess(batch, folds[n % FOLDS]) == batch.changed for n, batch in enumerate(batches)]


def _guess(batch: Batch, weights: Array) -> int | None:
    choices, features = _selectors(batch)
    if not len(choices):
        return None
    distinct, which = np.unique(choices, return_inverse=True)
    return int(distinct[np.bincount(which, np.exp(weights[features].sum(1))).argmax()])


def _sample(batch: Batch, rng: np.random.Generator) -> tuple[Array, Array, Array] | None:
    """Some selectors' features, whether each is right, and how many it stands for."""
    choices, features = _selectors(batch)
    right, wrong = (rng.permutation(np.flatnonzero((choices == batch.changed) == s)) for s in (True, False))
    if not (len(right) and len(wrong)):
        return None
    kept = [(rows[:_RIVALS], len(rows)) for rows in (right, wrong)]
    rows = np.concatenate([rows for rows, _ in kept])
    counts = np.concatenate([np.full(len(rows), total / len(rows)) for rows, total in kept])
    return features[rows].astype(np.int16), choices[rows] == batch.changed, counts


def _train(samples: Sequence[tuple[Array, Array, Array]]) -> Array:
    """The weights under which the right choices are likeliest."""
    weights = np.zeros(_FEATURES * _TABLE)
    if not samples:
        return weights
    features, right, counts = map(np.concatenate, zip(*samples, strict=True))
    owner = np.repeat(np.arange(len(samples)), [len(sample[1]) for sample in samples])
    starts = np.arange(0, features.size + 1, features.shape[1])
    table = csr_array((np.ones(features.size), features.ravel(), starts), (len(features), len(weights)))

    def loss(weights: Array) -> tuple[float, Array]:
        odds = counts * np.exp(np.clip(table @ weights, -60, 60))
        total, good = np.bincount(owner, odds), np.bincount(owner, odds * right)
        slope = table.T @ (odds / total[owner] - odds * right / good[owner])
        return np.log(total / good).sum() + _RIDGE * weights @ weights, slope + 2 * _RIDGE * weights

    found: Array = minimize(loss, weights, jac=True, method="L-BFGS-B", options={"maxiter": 40}).x
    return found


def _ones(bits: Array) -> Array:
    counts: Array = _ONES[bits & 0xFFFF] + _ONES[bits >> 16 & 0xFFFF]
    return counts


def _join(form: int, a: Array, b: Array, c: Array | None = None) -> Array:
    """Forms 0 and 1 are all "and" and all "or". Forms 2 and 3 join `a` so to the others, joined otherwise."""
    rest = b if c is None else b & c if form in (0, 3) else b | c
    joined: Array = a | rest if form % 2 else a & rest
    return joined


def _formulas(batch: Batch) -> Iterator[tuple[int, Array]]:
    """Each form, with the rows of conditions that it can join: no two on one part of a file."""
    slots, size = [condition.slot for condition in batch.conditions], batch.clauses
    sets = [
        each
        for each in combinations(range(len(slots)), size)
        if len({slots[at] for at in each}) == size and (not batch.patched or each[0] == 0)
    ]
    rows = np.array(sets, dtype=int).reshape(-1, size)
    yield from ((form, rows) for form in range(min(size, 2)))
    if size == 3:
        turned = np.concatenate([np.roll(rows, turn, 1) for turn in range(3)])
        yield from ((form, turned) for form in (2, 3))


def _selectors(batch: Batch) -> tuple[Array, Array]:
    """The files that each selector picks, and its features. Only those in which every clause counts."""
    full, size = (1 << batch.size) - 1, batch.clauses
    slot, meets, gap = np.array(batch.conditions, dtype=int).reshape(-1, 3).T
    lean = abs(2 * _ones(meets) - batch.size)
    skew = abs(2 * _ones(meets[:, None] ^ meets) - batch.size)
    rank = ((slot[:, None] == slot) & (lean < lean[:, None])).sum(1).clip(0, 3)
    ties = ((slot[:, None] == slot) & (lean == lean[:, None])).sum(1).clip(0, 3)
    # How far a condition is from independent of the most even condition on each other part.
    peers = (slot[:, None] != slot) & (rank == 0)
    tangle = (2 * (skew * peers).sum(1) // peers.sum(1).clip(1)).clip(0, 15)
    choices, tables = [], []
    for form, rows in _formulas(batch):
        signs = np.array(list(product((0, 1), repeat=size)))
        at, sign = np.repeat(rows, len(signs), 0).T, np.tile(signs, (len(rows), 1)).T
        terms = meets[at] ^ sign * full
        picked = _join(form, *terms) if size > 1 else terms[0]
        flips = (terms ^ full * (np.arange(size) == place)[:, None] for place in range(size))
        decides = np.array([picked ^ (_join(form, *each) if size > 1 else each[0]) for each in flips])
        kept = ((decides & picked != 0) & (decides & ~picked != 0)).all(0)
        at, sign, terms, picked, decides = (a[..., kept] for a in (at, sign, terms, picked, decides))
        ordered = np.isin(slot[at], (SLOTS.index("date"), SLOTS.index("size")))
        role = form * 2 + (form > 1) * (np.arange(size) > 0)[:, None]
        columns = [
            (role * 2 + sign) * 2 + ordered,
            (slot[at] * 2 + sign) * 8 + gap[at],
            slot[at] * 32 + batch.family,
            (slot[at] * 2 + sign) * 33 + _ones(terms) * 32 // batch.size,
            ((slot[at] * 4 + rank[at]) * 4 + ties[at]) * 2 + sign,
            tangle[at] * 16 + lean[at].clip(0, 15),
            (role * 8 + _ones(decides & picked).clip(0, 7)) * 8 + _ones(decides & ~picked).clip(0, 7),
            skew[at, np.roll(at, 1, 0)] * 4 + form,
            [form * 33 + _ones(picked)],
            [(form * 4 + (sign * ~ordered).sum(0)) * 4 + ordered.sum(0)],
            *(
                [(batch.family * 5 + min(odd.bit_count(), 4)) * 5 + _ones(picked & odd).clip(0, 4)]
                for odd in (batch.capitalised, batch.accompanied)
            ),
        ]
        choices.append(picked)
        tables.append(np.vstack([np.add(column, n * _TABLE) for n, column in enumerate(columns)]).T)
    return np.concatenate(choices), np.concatenate(tables)
