"""Making a counterexample as plain as it can be, so that a person can see what matters in it."""

from __future__ import annotations

from collections.abc import Container, Iterator

import numpy as np

from tensorlab.checking.arrays import is_inexact
from tensorlab.checking.trials import FEW_PROBES, Judge, Trial
from tensorlab.ir.machine import Array

_BUDGET = 150_000
_MAX_ATTEMPTS = 600
_MAX_ELEMENTS = 1 << 15


def is_worth_shrinking(trial: Trial) -> bool:
    return 4 * trial.cost <= _BUDGET


def shrunk(trial: Trial, judge: Judge, fixed: Container[int]) -> Trial:
    """Tries simpler values for one argument at a time, and keeps each that still shows a difference."""
    if not is_worth_shrinking(trial):
        return trial
    # If the difference is gross it must stay so, and not dwindle to one that barely exceeds the tolerance.
    gross = trial if trial.edgy else judge(trial.args, True, FEW_PROBES)
    simplest = _simplest(gross if gross.outcome == "differ" else trial, judge, fixed)
    confirmed = trial if simplest.args is trial.args else judge(simplest.args, trial.edgy)
    return confirmed if confirmed.outcome == "differ" else trial


def _simplest(trial: Trial, judge: Judge, fixed: Container[int]) -> Trial:
    limit, attempts, improved = judge.spent + _BUDGET, 0, True
    while improved:
        improved = False
        for at in (at for at in range(len(trial.args)) if at not in fixed):
            for simpler in _simpler(trial.args[at]):
                if judge.spent > limit or (attempts := attempts + 1) > _MAX_ATTEMPTS:
                    return trial
                attempt = judge((*trial.args[:at], simpler, *trial.args[at + 1 :]), trial.edgy, FEW_PROBES)
                if attempt.outcome == "differ" and _not_finite(attempt) <= _not_finite(trial):
                    trial, improved = attempt, True
                    break
    return trial


def _not_finite(trial: Trial) -> int:
    """Zeros are plain, but not if they fill the results with divisions by zero."""
    outputs = (trial.mismatch.expected, trial.mismatch.got) if trial.mismatch else ()
    return sum(int((~np.isfinite(output)).sum()) for output in outputs if is_inexact(output))


def _simpler(value: Array) -> Iterator[Array]:
    """Candidates, from the boldest. Each is strictly plainer than the value, so that shrinking ends."""
    if not isinstance(value, np.ndarray | np.generic) or not value.size:
        return
    array: Array = np.asarray(value)
    if array.size > _MAX_ELEMENTS:
        yield from [np.zeros_like(array), np.ones_like(array)] if (array != array.flat[0]).any() else ()
        return
    with np.errstate(all="ignore"):
        zeros, ones = np.zeros_like(array), np.ones_like(array)
        wholes = [zeros, ones, ones + ones, np.full_like(array, array.flat[0])]
        if is_inexact(array):
            wholes += [np.sign(array), np.round(array) + zeros, np.round(array.astype(complex).real, 1)]
        elif array.dtype.kind != "b":
            wholes += [np.sign(array), array % 64, array // 2, array - np.sign(array)]
        candidates = [np.asarray(whole).astype(array.dtype) for whole in wholes]
        places = np.flatnonzero(array)
        for parts in (2, 4, 8) if array.ndim else ():
            for part in np.array_split(places, parts) if len(places) >= parts else ():
                candidates.append(array.copy())
                candidates[-1].flat[part] = 0
        candidates += [(array > 0).astype(array.dtype)] if array.ndim and array.dtype.kind != "c" else []
        plainer = [each[()] for each in candidates if _complexity(each) < _complexity(array)]
    yield from plainer


def _complexity(array: Array) -> tuple[Array, ...]:
    numbers = array.astype(np.complex128).ravel()
    digits = sum(np.count_nonzero(np.abs(np.round(numbers, places) - numbers) > 1e-6) for places in (0, 1))
    negative = np.count_nonzero(np.signbit(numbers.real))
    return (
        np.count_nonzero(~np.isfinite(numbers)),
        digits,
        min(len(np.unique(numbers)), 3),
        np.abs(np.nan_to_num(numbers)).sum(),
        negative,
    )
