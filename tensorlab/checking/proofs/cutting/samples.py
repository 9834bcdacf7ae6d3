"""A value for each node, from one run on random inputs. It only suggests which nodes are worth comparing."""

from __future__ import annotations

import math
from contextlib import suppress

import ml_dtypes
import numpy as np

from tensorlab.backends.program import Program, Step, array_dims, check_size, holds_numbers
from tensorlab.backends.reference.machine import Hooks, Reference
from tensorlab.checking.hints import Hints
from tensorlab.checking.proofs.cutting.nodes import Node, upwards
from tensorlab.checking.proofs.work import LimitError
from tensorlab.checking.values import FLOAT_STYLES, RandomValues
from tensorlab.ir import MemRefType, Op, RunError, Type, UnsupportedError
from tensorlab.ir.machine import Array

MAX_BYTES = 4 << 30
_MAX_STEPS = 100_000
_OPEN_SIZE = 3
_COMPARED = 256


def some_shape(type: Type) -> tuple[int, ...]:
    return tuple(_OPEN_SIZE if size is None else size for size in array_dims(type) or ())


class Samples:
    def __init__(self, program: Program, function: Op, hints: Hints, is_strict: bool) -> None:
        self.program, self.function, self.is_strict = program, function, is_strict
        self._random = RandomValues(hints, False, np.random.default_rng(0))
        self._found: dict[Node, Array] = {}
        self._computed: set[Node] = set()
        self._largest: dict[Node, float] = {}
        self._bytes = 0

    def of(self, root: Node) -> Array | None:
        """`None` if its op could not run. For a constant node, it is the true value."""
        for node in () if root in self._found else upwards([root], self._found.__contains__):
            if node not in self._found:
                self._found[node] = value = self._run(node)
                self._bytes += 0 if node.is_constant else getattr(value, "nbytes", 0)
                if self._bytes > MAX_BYTES:
                    raise LimitError(f"the programs' values take more than {MAX_BYTES >> 30} GiB.")
        return self._found[root] if root in self._computed else None

    def _run(self, node: Node) -> Array:
        env = {value: self._found[each] for value, each in node.inputs.items()}
        is_exact = not node.is_constant or self._computed.issuperset(node.inputs.values())
        if node.op and is_exact and not any(x is None for x in env.values()):
            machine = Reference(self.program, Hooks(budget=_MAX_STEPS))
            machine.function, machine.env = self.function, env if node.is_constant else self._without_nan(env)
            with suppress(RunError, UnsupportedError), np.errstate(all="ignore"), machine.running(node.op):
                step = Step(node.op)
                if isinstance(value := machine.apply(step, step.read(machine.env))[node.at], np.ndarray | np.generic):
                    self._computed.add(node)
                    return np.asarray(value)[()]
        if not holds_numbers(node.type) or isinstance(node.type, MemRefType):
            return None
        check_size(shape := some_shape(node.type), node.type.dtype)
        self._computed.update([node] * (node.op is None))
        if node.is_float and len(shape) < 2:
            return self._random.ordinary(node.type, shape, FLOAT_STYLES.index("normal"), [shape])
        return self._random.ordinary(node.type, shape, FLOAT_STYLES.index("columns") * node.is_float, [shape])

    @staticmethod
    def _without_nan(env: dict[Array, Array]) -> dict[Array, Array]:
        """A random variance may be negative, and the NaN would make all that follows look alike."""
        return {value: np.where(x == x, x, x.dtype.type(0.7))[()] if (x != x).any() else x for value, x in env.items()}

    def has_a_number(self, node: Node) -> bool:
        return (x := self.of(node)) is not None and bool((x == x).any())

    def look_alike(self, a: Node, b: Node, unknown: bool) -> bool:
        """`unknown` is the answer if there is no telling."""
        if (x := self.of(a)) is None or (y := self.of(b)) is None:
            return unknown
        if x.shape != y.shape or not a.is_float:
            return np.array_equal(x, y)
        slack = 0 if self.is_strict else math.sqrt(ml_dtypes.finfo(a.type.dtype).eps)
        if a not in self._largest:
            self._largest[a] = float(np.abs(x).max(initial=0))
        # Each node meets all those of its type, and one element tells most of them apart.
        if x.size and abs(float(x.flat[0]) - float(y.flat[0])) > 2 * slack * self._largest[a]:
            return False
        return all(_are_close(x.flat[::step], y.flat[::step], slack) for step in (x.size // _COMPARED | 1, 1))


def _are_close(x: Array, y: Array, slack: float) -> bool:
    if not (is_finite := np.isfinite(x)).any():
        return not np.isfinite(y).any()
    x, y = (each[is_finite].astype(np.float64) for each in (x, y))
    small = np.quantile(np.abs(x[x != 0]), 0.1) if x.any() else 0  # The largest may be a mask.
    return bool((np.abs(x - y) <= slack * (np.abs(x) + small)).all())
