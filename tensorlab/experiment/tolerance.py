"""When two floating-point results count as the same."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np

from tensorlab.ir import ComplexType, FloatType, Module, Op, Uses, Value, all_ops, free_values
from tensorlab.ir.uses import symbols_used

_LOOSEST = 0.04
_MAX_LESSONS = 64


@dataclass(frozen=True, eq=False)
class Mismatch:
    """An output that differs, and the index of its worst element, unless it differs as a whole."""

    name: str
    expected: Any
    got: Any
    index: tuple[int, ...] | None = None
    count: int = 1


class Comparison(NamedTuple):
    mismatch: Mismatch | None
    error: float = 0
    """The largest difference, relative to the magnitude of the expected values."""
    compared: int = 0
    """How many elements were evidence. A NaN is none."""


def is_inexact(array: Any) -> bool:
    return hasattr(array, "dtype") and array.dtype.kind not in "biuOSU"


def widened(array: Any) -> Any:
    return np.asarray(array, np.complex128 if array.dtype.kind == "c" else np.float64)


def precisions_of(module: Module, entry: Op) -> dict[str, float]:
    """The rounding unit of the coarsest float behind each result. Under "" is that of the whole program."""
    precisions = {"": _coarsest([*module.walk()], entry.body.args)}
    if len(entry.regions[0].blocks) > 1 or any(op.decl.effects for op in entry.walk()):
        return precisions
    uses = Uses(entry)
    for position, result in enumerate(entry.body.terminator.operands):
        values, ops = {result: None}, []
        for value in (pending := [result]):
            if op := uses.definition(value):
                ops += all_ops([op])
                pending += [each for each in free_values(op) if each not in values]
                values.update(dict.fromkeys(pending[len(values) :]))
        callees = [op for op in module.ops if op is not entry] if any(map(symbols_used, ops)) else []
        precisions[f"result {position}"] = _coarsest([*ops, *all_ops(callees)], values)
    return precisions


def _coarsest(ops: Iterable[Op], values: Iterable[Value]) -> float:
    scalars = {value.type.scalar for value in (*values, *(result for op in ops for result in op.results))}
    floats = [each for each in scalars if isinstance(each, FloatType | ComplexType) and each.storage is not None]
    return max((float(ml_dtypes.finfo(each.dtype).eps) for each in floats), default=float(np.finfo(np.float64).eps))


class Tolerance:
    """An element may be off by `rtol` times its own magnitude plus the typical magnitude of its output.

    Rounding errors follow the sizes of the terms of a sum, and not that of the sum, which may be near
    zero. The typical magnitude stands in for those. With `atol`, it is NumPy's `allclose` instead.
    """

    def __init__(
        self, precisions: Mapping[str, float], terms: int, strict: bool, rtol: float | None, atol: float | None
    ) -> None:
        self.precisions, self.terms, self.strict, self.atol = precisions, terms, strict, atol
        self._given_rtol = rtol
        self.is_exact = rtol == 0
        self._typical: dict[str, float] = {}
        self._lessons = 0

    def epsilon_of(self, name: str) -> float:
        return self.precisions.get(name, self.precisions[""])

    def rtol_of(self, name: str, edgy: bool) -> float:
        """Two thirds of the digits, and fewer for a very long sum.

        Equal and extreme values make rounding errors add up. They are there to find gross faults, so they get more.
        """
        if self._given_rtol is not None:
            return self._given_rtol
        epsilon = self.epsilon_of(name)
        rtol = epsilon ** (2 / 3) * max(1, math.sqrt(self.terms) / 64)
        return float(min(max(rtol, epsilon ** (1 / 3) / 4 if edgy else 0), _LOOSEST))

    def learn(self, outputs: Mapping[str, Any]) -> None:
        """Notes the smallest typical magnitude that each output has on ordinary inputs."""
        self._lessons += 1
        for name, output in outputs.items() if self._lessons <= _MAX_LESSONS else ():
            if is_inexact(output) and (typical := _typical(np.abs(widened(output)))):
                self._typical[name] = min(typical, self._typical.get(name, math.inf))

    def compare(
        self, expected: Mapping[str, Any], got: Mapping[str, Any], edgy: bool, slack: Mapping[str, Any] | None = None
    ) -> Comparison:
        """`slack` is a further allowance for each element of some outputs."""
        error, compared = 0.0, 0
        for name in {**expected, **got}:
            a, b = expected.get(name), got.get(name)
            if a is None or b is None or np.shape(a) != np.shape(b):
                return Comparison(Mismatch(name, a, b))
            if is_inexact(a) and is_inexact(b):
                each = self._floats(name, a, b, self.rtol_of(name, edgy), (slack or {}).get(name, 0))
            else:
                each = _exactly(name, a, b)
            if each.mismatch:
                return each
            error, compared = max(error, each.error), compared + each.compared
        return Comparison(None, error, compared)

    def _floats(self, name: str, expected: Any, got: Any, rtol: float, slack: Any) -> Comparison:
        if expected.dtype == got.dtype and expected.tobytes() == got.tobytes():
            return Comparison(None, 0, int(np.count_nonzero(expected == expected)))
        if (
            expected.size == 1
            and 0 < (gap := abs(expected.item() - got.item())) <= rtol * abs(expected.item()) < math.inf
        ):
            return Comparison(None, gap / abs(expected.item()), 1)  # The common case of an exhaustive check, quickly.
        with np.errstate(all="ignore"):
            a, b = widened(expected), widened(got)
            sizes, gaps, is_nan = np.abs(a), np.abs(a - b), np.isnan(a)
            scale = sizes + max(_typical(sizes), self._typical.get(name, 0))
            allowed = rtol * scale + slack if self.atol is None else rtol * sizes + self.atol
            # XLA flushes the numbers below f32's smallest normal one to zero. Narrower types lose digits sooner.
            info = ml_dtypes.finfo(expected.dtype)
            allowed = allowed + (max(2 * float(info.smallest_subnormal), min(float(info.tiny), 1e-37)) if rtol else 0)
            right = np.where(np.isfinite(a), gaps <= allowed, a == b)
            right |= is_nan & np.isnan(b) if self.strict else is_nan
            for x, y in [(a.real, b.real), (a.imag, b.imag)] if self.strict else ():
                right &= ~((x == 0) & (y == 0) & (np.signbit(x) != np.signbit(y)))
            errors = np.nan_to_num(np.where(np.isfinite(a) & (gaps != 0), gaps / scale, 0), nan=np.inf, posinf=np.inf)
        if right.all():
            return Comparison(None, float(errors.max(initial=0)), int(a.size - is_nan.sum()))
        worst = np.unravel_index(np.argmax(np.where(right, -1, errors)), a.shape)
        return Comparison(Mismatch(name, expected, got, tuple(map(int, worst)), int((~right).sum())))


def _exactly(name: str, expected: Any, got: Any) -> Comparison:
    wrong = np.asarray(expected) != np.asarray(got)
    if not wrong.any():
        return Comparison(None, 0, wrong.size if hasattr(expected, "dtype") else 1)
    return Comparison(Mismatch(name, expected, got, tuple(map(int, np.argwhere(wrong)[0])), int(wrong.sum())))


def _typical(sizes: Any) -> float:
    """The median of the distinct sizes, which the one huge value of a mask does not move. Zeros do not count."""
    sizes = np.unique(sizes[np.isfinite(sizes) & (sizes > 0)])
    return float(sizes[(len(sizes) - 1) // 2]) if len(sizes) else 0
