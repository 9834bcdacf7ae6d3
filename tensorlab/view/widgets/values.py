"""A run of a program, kept as a small summary of each value."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tensorlab.backends.reference.interpreter import interpret
from tensorlab.backends.reference.machine import Hooks
from tensorlab.backends.reference.memory import Buffer
from tensorlab.backends.reference.poison import Poison
from tensorlab.backends.signature import Signature
from tensorlab.ir import Error, Module, Op, Value, Values, all_ops

MOST_STEPS = 500_000
_MAP_SHAPE = 16, 32
_SPREADING = frozenset({"broadcast", "layout", "cast"})


@dataclass(slots=True)
class Summary:
    """What a value held, over all the times that it was computed. Complex numbers count by their magnitude."""

    runs: int = 0
    count: int = 0
    nans: int = 0
    infinities: int = 0
    undefined: int = 0
    """Elements that are poison, or memory that was never written. They count as nothing else."""
    low: float = math.inf
    high: float = -math.inf
    total: float = 0
    """Like `low` and `high`, of the finite elements."""
    sample: Any = None
    """A small matrix for a heat map: of the first run that had a NaN, or else of the first."""
    sampled_run: int = 0
    shape: tuple[int, ...] = ()
    """That of the sampled run."""

    @property
    def finite(self) -> int:
        return self.count - self.nans - self.infinities - self.undefined

    def add(self, array: Any, undefined: Any = None) -> bool:
        """Takes in one more run, and says whether it has a NaN."""
        self.runs += 1
        self.count += array.size
        nans_before, known = self.nans, array
        if undefined is not None:
            undefined = np.broadcast_to(undefined, array.shape)
            known = array[~undefined]
            self.undefined += array.size - known.size
        if known.size == 1 and math.isfinite(number := known.item()):  # Scalar loops make millions of these.
            self.low, self.high, self.total = min(self.low, number), max(self.high, number), self.total + number
        elif known.size:
            self._add_many(known)
        if self.runs == 1 or nans_before == 0 < self.nans:
            self.sample = _shrunk(array if undefined is None else np.where(undefined, 0, array))
            self.sampled_run, self.shape = self.runs, array.shape
        return self.nans > nans_before

    def _add_many(self, array: Any) -> None:
        if not (is_finite := np.isfinite(array)).all():
            nans = int(np.isnan(array).sum())
            self.nans += nans
            self.infinities += array.size - int(is_finite.sum()) - nans
            array = array[is_finite]
        if array.size:
            self.low, self.high = min(self.low, array.min().item()), max(self.high, array.max().item())
            self.total += float(array.sum(dtype=np.float64))


def _shrunk(array: Any) -> Any:
    """The last axis across and the others down. A cell has its block's most extreme element, so no NaN is lost."""
    if not array.size:
        return None
    array = array.squeeze()
    matrix = array.reshape(-1, array.shape[-1] if array.ndim else 1)
    if matrix.shape[0] <= _MAP_SHAPE[0] and matrix.shape[1] <= _MAP_SHAPE[1]:
        return matrix.copy()
    high = low = matrix
    for axis, most in enumerate(_MAP_SHAPE):
        if (size := matrix.shape[axis]) > most:
            starts = np.arange(most) * size // most
            high, low = np.maximum.reduceat(high, starts, axis), np.minimum.reduceat(low, starts, axis)
    return np.where(high >= -low.astype(float), high, low)


def _as_numbers(data: Any) -> Any:
    """An array of one of NumPy's own real types, or `None` for what is no array, such as a token."""
    if not isinstance(data, np.ndarray | np.generic | int | float):
        return None
    array = np.asarray(data)
    if array.dtype.kind == "b":
        return array.view(np.uint8)
    if array.dtype.kind == "c":
        return np.abs(array)
    if array.dtype.kind in "iu" or array.dtype in (np.float32, np.float64):
        return array
    return array.astype(np.float32) if np.can_cast(array.dtype, np.float32) else None


def _has_nan(data: Any) -> bool:
    array = _as_numbers(data)
    return array is not None and bool(np.isnan(array).any())


class Recording:
    """Runs a module on the reference backend. Arguments that do not fit raise; any later error is kept in `error`."""

    def __init__(self, module: Module, inputs: tuple[Any, ...], entry: str | None) -> None:
        signature = Signature(module, entry)
        arguments = signature.convert(signature.leaves(inputs))
        self.summaries: dict[Value, Summary] = {}
        self.with_nans: dict[Op, None] = {}
        """The ops that gave a NaN, in the order in which they first did."""
        given = zip(signature.function.body.args, arguments, strict=True)
        self.input_with_nan = next((value for value, data in given if _has_nan(data)), None)
        self.ends_with_nan = False
        """Whether a result has one, or a memref argument that was written."""
        self.error: Error | None = None
        self._results = {result for op in all_ops([module.op]) for result in op.results}
        self._readers: dict[Value, Op | None] = dict.fromkeys(signature.function.body.args)
        self._buffers: dict[Value, Buffer] = {}
        self._fills: dict[Op, Any] = {}
        with np.errstate(all="ignore"):
            for at, (value, data) in enumerate(zip(signature.function.body.args, arguments, strict=True)):
                self._note(value, Buffer(data) if at in signature.memrefs else data)
            try:
                outcome = interpret(signature, arguments, Hooks(budget=MOST_STEPS, observe=self._observe))
                self.ends_with_nan = any(map(_has_nan, [*outcome.results, *outcome.written.values()]))
            except Error as error:
                self.error = type(error)(error.message, error.location)  # Its traceback would hold every array.
            for value, buffer in self._buffers.items():
                if not buffer.freed:
                    self._add(value, buffer.array, buffer.unset)
        self._buffers, self._fills = {}, {}

    @property
    def first_nan(self) -> Op | None:
        return next(iter(self.with_nans), None)

    def _observe(self, op: Op, operands: Sequence[Any], results: Values) -> None:
        for value, data in dict(zip(op.operands, operands, strict=True)).items():
            # A block's argument is seen only as an operand. One of its users speaks for all.
            if type(data) is Buffer or (value not in self._results and self._readers.setdefault(value, op) is op):
                self._note(value, data)
        nans = [self._note(value, data) for value, data in zip(op.results, results, strict=True)]
        if not any(nans):
            return
        # JAX spreads a constant NaN into a fill for reads out of bounds. It counts only once an op picks it.
        spreads = len(operands) == 1 and not _SPREADING.isdisjoint(op.decl.traits)
        if "constant" in op.decl.traits or (spreads and any(operands[0] is x for x in self._fills.values())):
            self._fills[op] = results[0]
        else:
            self.with_nans[op] = None

    def _note(self, value: Value, data: Any) -> bool:
        """Memory keeps changing, so it is summarised when the run is over."""
        if type(data) is Buffer:
            self._buffers[value] = data
            return False
        return self._add(value, data.value, data.mask) if type(data) is Poison else self._add(value, data)

    def _add(self, value: Value, data: Any, undefined: Any = None) -> bool:
        if (array := _as_numbers(data)) is None:
            return False
        if value not in self.summaries:
            self.summaries[value] = Summary()
        return self.summaries[value].add(array, undefined)
