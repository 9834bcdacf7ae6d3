"""Lets a proof follow an op that has only a JAX rule: the rule is traced, and its jaxpr runs on unknown numbers."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import numpy as np

from tensorlab.backends.evaluator import Evaluator
from tensorlab.backends.jax.staging import is_traced
from tensorlab.backends.jax.tracing import Tracing
from tensorlab.checking.proofs.jaxprs.interpreter import Interpreter
from tensorlab.checking.proofs.jaxprs.steps import is_known
from tensorlab.dialects._jax_settings import reference_settings
from tensorlab.dialects._xla import for_import
from tensorlab.ir import MemRefType, Op, UnsupportedError, Value
from tensorlab.ir.declaration import Meaning
from tensorlab.ir.machine import Array


class _Recording(Tracing):
    """Keeps the faults of one op, so that their conditions can become results of its jaxpr."""

    def __init__(self, around: Evaluator, op: Op) -> None:
        super().__init__(around.program, [])
        self.op, self.function, self.subject = op, around.function, op
        self.faults: list[tuple[Callable[..., None], Array, str]] = []
        self.around = around

    def _record(self, report: Callable[..., None], condition: Array, message: str) -> None:
        if not is_traced(condition) and not np.any(condition):
            return
        if self.scopes or self.op is not self.subject:
            raise UnsupportedError("may be undefined inside a JAX rule, where a proof cannot follow that.")
        self.faults.append((report, condition, message.replace("{}", "?")))

    def fail_if(self, condition: Array, message: str, *details: object) -> None:
        self._record(self.around.fail_if, condition, message)

    def undefined_if(self, condition: Array, message: str, *details: object) -> None:
        self._record(self.around.undefined_if, condition, message)

    def poison_if(self, condition: Array, message: str, *details: object) -> None:
        self._record(self.around.poison_if, condition, message)

    def _refuse(self, *args: Any, **options: Any) -> Any:
        raise UnsupportedError("has an effect inside a JAX rule, where a proof cannot follow it.")

    print = allocate = hold = apart = _refuse


def run_jax_rule(
    machine: Any,
    op: Op,
    meaning: Meaning,
    operands: Sequence[Array],
    scope: Mapping[Value, Array],
    interpreter: Interpreter | None = None,
) -> Array:
    """What the meaning gives for the op. `scope` has the other values that its regions use.

    The machine is an `Evaluator`, which is told of the faults. Without an interpreter, it must say if it `is_strict`.
    """
    scope = {**scope, **dict(zip(op.operands, operands, strict=True))}
    if any(isinstance(value.type, MemRefType) for value in scope):
        raise UnsupportedError("has only a meaning on JAX, where a proof cannot follow memory.")
    leaves, tree = jax.tree.flatten([*scope.values()])
    unknown = {at: x for at, x in enumerate(leaves) if hasattr(x, "dtype") and not is_known(x)}
    recording = _Recording(machine, op)

    def traced(tracers: dict[int, Array]) -> Array:
        values = jax.tree.unflatten(tree, [tracers.get(at, x) for at, x in enumerate(leaves)])
        recording.env = dict(zip(scope, values, strict=True))
        given = meaning(recording, op, *(recording.env[operand] for operand in op.operands))
        return given, [condition for _, condition, _ in recording.faults]

    try:
        # XLA will not run this, so its faults need no work-arounds.
        with for_import(), reference_settings(), np.errstate(all="ignore"):
            types = {at: jax.ShapeDtypeStruct(x.shape, x.dtype) for at, x in unknown.items()}
            jaxpr, shapes = jax.make_jaxpr(traced, return_shape=True)(types)
            results = (interpreter or Interpreter(machine.is_strict)).run(jaxpr, *unknown.values())
    except jax.errors.JAXTypeError as error:
        raise UnsupportedError("needs to know a value that depends on the arguments.") from error
    given, conditions = jax.tree.unflatten(jax.tree.structure(shapes), results)
    for (report, _, message), condition in zip(recording.faults, conditions, strict=True):
        report(condition, message)
    return given
